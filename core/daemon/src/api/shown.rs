//! What `rsm show` says.

use rsm_wire::Guid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::diagnosis::Finding;
use super::values::{AsText, Place};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Shown {
    pub nodes: Vec<ShownNode>,
    /// What the name stands for that is not in the fabric now.
    pub absent: Vec<Absent>,
    /// For several servers.
    pub job: Option<Job>,
    /// The doctor's, as far as they concern these nodes or the job's routes.
    pub findings: Vec<Finding>,
    /// What these two services answer to `show`: their JSON, or else text, such as why they cannot.
    /// A job has no counters.
    pub counters: Option<Value>,
    pub history: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Absent {
    /// An adapter's description, or else the name as it was given.
    pub name: String,
    /// The switch port on which it was last seen, if it ever was.
    pub last_seen_on: Option<Place>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShownNode {
    pub name: String,
    #[serde(with = "AsText")]
    pub node_guid: Guid,
    pub is_switch: bool,
    pub ports: Vec<ShownPort>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShownPort {
    pub port: u8,
    pub state: String,
    pub lid: Option<u16>,
    /// Width and speed, such as `4xEDR`.
    pub link: Option<String>,
    pub far: Option<Place>,
    /// P_Keys, such as `0x8011`. The top bit is full membership.
    pub keys: Vec<String>,
    pub groups: Vec<Group>,
}

/// A multicast group.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub mgid: String,
    pub mlid: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub servers: usize,
    /// The cables on the routes between any two of its ports.
    pub cables: usize,
    /// Those that are slower than most of its adapters' links, or that the doctor calls slow.
    pub slow: Vec<JobLink>,
    /// Those that carry several flows of a ring through its servers, rail by rail and in the order
    /// given. The most flows first.
    pub shared: Vec<JobLink>,
    /// The flows of that ring that have no route.
    pub unrouted: Vec<[Place; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobLink {
    pub from: Place,
    pub to: Place,
    pub link: String,
    /// Of the ring, in this direction.
    pub flows: usize,
}
