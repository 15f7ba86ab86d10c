//! Drains, jobs and healing, as they are asked for and shown.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Place, Time};

/// A switch, whose `place` has port 0, or a cable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Drain {
    pub place: Place,
    pub far: Option<Place>,
    /// The name in the order, which ends the drain even when the fabric no longer knows it.
    pub ordered_as: String,
    pub since: Time,
}

impl fmt::Display for Drain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = &self.place;
        match &self.far {
            Some(far) => write!(f, "the cable from {place} to {far}"),
            None => write!(f, "the switch \"{}\" ({})", place.name, place.node_guid),
        }
    }
}

/// What a drain costs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Drained {
    /// Whether the switches are known to hold the new routes, so that it is safe to unplug.
    pub is_held: bool,
    pub drains: Vec<Drain>,
    pub blocks: usize,
    /// Table entries that are cleared for a moment, which loses packets.
    pub withdrawn_entries: usize,
    /// Whether some groups may lose packets for a moment, while their trees move.
    pub pauses_multicast: bool,
    pub random_bandwidth_before: f64,
    pub random_bandwidth: f64,
    /// All of that, in lines.
    pub text: String,
}

/// Who sends to whom in a job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Traffic {
    /// `pattern` is `ring`, `tree` or `all-to-all`.
    Hosts { hostlist: String, pattern: String },
    /// `text` has a sender and a receiver on each line. `file` is for messages.
    Flows { file: String, text: String },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnnouncedJob {
    pub name: String,
    /// The pattern and the hostlist, or the file.
    pub traffic: String,
    pub flows: usize,
    pub since: Time,
    /// The mean part of its demand that a flow gets, in a model in which all the jobs run and share
    /// each link equally. Only a master knows it.
    pub flow_bandwidth: Option<f64>,
}

impl fmt::Display for AnnouncedJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {} flows", self.name, self.traffic, self.flows)?;
        if let Some(share) = self.flow_bandwidth {
            write!(f, " get {share:.3} of what they ask")?;
        }
        write!(f, "; since {:.0}", self.since.0)
    }
}
