//! Why a request was not met.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Place, Role};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Error {
    #[error("the manager has stopped{}", cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default())]
    Stopped { cause: Option<String> },
    #[error("the manager is not answering, after {seconds} s; it is frozen or stuck: see its log")]
    NotAnswering { seconds: u64 },
    #[error("the manager serves {clients} such clients already; end one, or ask again later")]
    Busy { clients: usize },
    #[error("the manager does not know this request; it may be another version of rsm")]
    UnknownRequest,
    #[error("this manager is {role}, not master; `rsm status` names the others")]
    NotMaster { role: Role },
    #[error("this manager is {role}; give the order to the master, which is on {master}")]
    OtherMaster { role: Role, master: Place },
    #[error("the first sweep has not ended; ask again soon")]
    NotReady,
    /// The manager's own port cannot reach the fabric.
    #[error("{cause}")]
    CutOff { cause: String },
    #[error("{cause}")]
    Name { cause: String },
    /// No service has the name, or it has no such command.
    #[error("{cause}")]
    ServiceUsage { cause: String },
    #[error("{cause}")]
    Service { cause: String },
    #[error("this manager serves no page; start it with --http ADDRESS")]
    NoPage,
    #[error("this fabric is not simulated")]
    NotSimulated,
    /// The simulator has refused a command.
    #[error("{cause}")]
    Simulator { cause: String },
    #[error("{port} has no LID")]
    NoLid { port: Place },
    #[error("no route leads from {from} to {to}; `rsm status` shows what is wrong")]
    NoRoute { from: Place, to: Place },
    #[error(
        "{from} and {to} share no partition in which either is a full member, so they cannot talk"
    )]
    NoSharedPartition { from: Place, to: Place },
    #[error("the reload is refused, and the last good policy stays\n{cause}")]
    ReloadRefused { cause: String },
    #[error("the manager became {role} before the fabric held the change")]
    RoleChanged { role: Role },
    #[error(
        "the fabric does not hold the change after {seconds} s; the manager keeps trying{}",
        listed(devices)
    )]
    NotHeld { seconds: u32, devices: Vec<Place> },
    #[error("the order is not taken, since it cannot be stored in {cause}")]
    NotStored { cause: String },
    #[error(
        "this manager has stored the order, but could not give it to the others; ask the master whether it holds"
    )]
    NotShared,
    #[error("{cause}; give both the same files and reload both, or hand over with --force")]
    PolicyDiffers { cause: String },
    #[error("without it, these hosts would be cut off: {}", some_of(hosts))]
    WouldCutOff { hosts: Vec<String> },
    /// The routes cannot be as ordered.
    #[error("{cause}")]
    Routing { cause: String },
    /// An order's value is out of range.
    #[error("{cause}")]
    Invalid { cause: String },
    /// The partitions cannot be as ordered.
    #[error("{cause}")]
    Partition { cause: String },
    #[error("no standby manager is known, so this one stays master")]
    NoStandby,
    #[error("this manager is still {role} after {seconds} s; see its log")]
    RoleKept { seconds: u32, role: Role },
}

const SHOWN: usize = 20;

fn some_of(names: &[String]) -> String {
    let shown = names[..names.len().min(SHOWN)].join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more, which --json lists"),
    }
}

fn listed(devices: &[Place]) -> String {
    let lines = devices.iter().take(SHOWN);
    let lines: String = lines.map(|place| format!("\n  {place}")).collect();
    match devices.len() {
        0 => lines,
        1..=SHOWN => format!(". These lag:{lines}"),
        count => format!(". {count} lag, which --json lists. The first:{lines}"),
    }
}

impl From<rsm_topology::NameError> for Error {
    fn from(error: rsm_topology::NameError) -> Self {
        let cause = error.to_string();
        Self::Name { cause }
    }
}

impl From<rsm_routing::NamedError> for Error {
    fn from(error: rsm_routing::NamedError) -> Self {
        let cause = error.to_string();
        Self::Name { cause }
    }
}
