//! What a running manager can be asked, and what it answers. It is all data, and holds no key.
//!
//! The names in its JSON are released: add to them, and never rename or remove one. Every text in
//! it is safe to print.
//!
//! The HTTP API and its OpenAPI document come from these types' schemas. A request that changes
//! nothing says so with `x-reads`, which lets it be a GET. `x-answers` names its [`Response`]s.

mod diagnosis;
mod error;
mod event;
mod partition;
mod problem;
mod shown;
mod status;
mod steering;
mod values;

use rsm_topology::{Cabling, FabricJson, Topology};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use diagnosis::{Diagnosis, Finding};
pub use error::{Error, Result};
pub use event::{Detail, Event};
pub use partition::{
    Admission, HostPort, Joining, Member, MemberClass, MemberState, Membership, Partition,
    PartitionKey, PortGuid, Reach, Removal, Repartitioned,
};
pub use problem::{HostKind, Problem};
pub use rsm_config::Severity;
pub use rsm_routing::Healing;
pub use shown::{Absent, Group, Job, JobLink, Shown, ShownNode, ShownPort};
pub use status::{Change, Manager, Phase, Reloads, Routing, Status, Sweep, Totals};
pub use steering::{AnnouncedJob, Drain, Drained, Traffic};
use values::AsText;
pub use values::{Place, Role, Time};

/// How long an order waits for the fabric, unless it is told otherwise.
pub const WAIT_SECONDS: u32 = 30;
/// The longest that it can be told to.
pub const MOST_WAIT_SECONDS: u32 = 3600;

/// An order succeeds once it has taken effect, and fails if it has not after `wait_seconds`. With
/// 0 it succeeds once it has been taken.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    #[schemars(extend("x-reads" = true, "x-answers" = ["status"]))]
    Status,
    #[schemars(extend("x-reads" = true, "x-answers" = ["topology"]))]
    Topology,
    #[schemars(extend("x-reads" = true, "x-answers" = ["diagnosis"]))]
    Doctor,
    /// `name` is anything that [`rsm_topology::Names::select`] takes. `json` is passed to the
    /// services.
    #[schemars(extend("x-reads" = true, "x-answers" = ["shown"]))]
    Show { name: String, json: bool },
    /// Replaces the expected cabling by a plan, or else by the present cables between switches.
    #[schemars(extend("x-answers" = ["expected"]))]
    Expect { plan: Option<Cabling> },
    /// Each end is anything that [`rsm_topology::Names::port`] takes.
    #[schemars(extend("x-reads" = true, "x-answers" = ["trace"]))]
    Trace { from: String, to: String },
    /// Answered by [`Detail::Following`]. A server then sends what [`crate::Control::events`] gives.
    #[schemars(extend("x-reads" = true, "x-answers" = ["event"]))]
    Events,
    /// Reads every port, and mends what differs.
    #[schemars(extend("x-answers" = ["event", "done"]))]
    Sweep {
        wait_seconds: u32,
        /// Whether every table is then read back too, in idle time.
        audits: bool,
    },
    /// Reads the files again, and writes the difference.
    #[schemars(extend("x-answers" = ["reloaded"]))]
    Reload { wait_seconds: u32 },
    /// Makes the best standby master.
    #[schemars(extend("x-answers" = ["event", "done"]))]
    Handover {
        wait_seconds: u32,
        /// Even if its policy differs.
        #[serde(default)]
        force: bool,
    },
    /// Clears the conflicts that merges have left.
    #[schemars(extend("x-answers" = ["done"]))]
    Dismiss,
    /// Ends a handover.
    #[schemars(extend("x-answers" = ["event", "done"]))]
    Takeover { wait_seconds: u32 },
    /// Moves all traffic off what `name` stands for, as in [`Request::Show`].
    #[schemars(extend("x-answers" = ["drained"]))]
    Drain {
        name: String,
        dry_run: bool,
        wait_seconds: u32,
    },
    #[schemars(extend("x-answers" = ["done"]))]
    Undrain { name: String, wait_seconds: u32 },
    /// Heals the routes now.
    #[schemars(extend("x-answers" = ["done"]))]
    Reroute { wait_seconds: u32 },
    /// Lays routes for a job's traffic. It replaces any job of that name.
    #[schemars(extend("x-answers" = ["jobs"]))]
    AddJob {
        name: String,
        traffic: Traffic,
        wait_seconds: u32,
    },
    #[schemars(extend("x-answers" = ["done"]))]
    RemoveJob { name: String, wait_seconds: u32 },
    /// Plans the routes of all jobs again, together.
    #[schemars(extend("x-answers" = ["jobs"]))]
    ReplanJobs { wait_seconds: u32 },
    #[schemars(extend("x-reads" = true, "x-answers" = ["jobs"]))]
    Jobs,
    /// Adds members, and makes the partition if need be.
    #[schemars(extend("x-answers" = ["repartitioned"]))]
    AddPartition {
        #[serde(flatten)]
        admission: Admission,
        wait_seconds: u32,
    },
    /// Takes members out or, if it names none, removes the partition.
    #[schemars(extend("x-answers" = ["repartitioned"]))]
    RemovePartition {
        #[serde(flatten)]
        removal: Removal,
        wait_seconds: u32,
    },
    #[schemars(extend("x-reads" = true, "x-answers" = ["partitions"]))]
    Partitions,
    /// `name` may be a key.
    #[schemars(extend("x-reads" = true, "x-answers" = ["partition"]))]
    Partition { name: String },
    /// Each end is a server, an adapter or a port.
    #[schemars(extend("x-reads" = true, "x-answers" = ["reach"]))]
    Reach { from: String, to: String },
    /// A command of a service plugin's own.
    #[schemars(extend("x-answers" = ["service"]))]
    Service {
        name: String,
        words: Vec<String>,
        json: bool,
    },
    /// The link that signs a browser in to the page. It holds the token.
    #[schemars(extend("x-reads" = true, "x-answers" = ["done"]))]
    Url,
    /// Gives a simulated fabric one of the commands of `rsm sim`, such as `pull leaf0:3`.
    #[schemars(extend("x-answers" = ["done"]))]
    Simulate { command: String },
    /// Holds until the next reload.
    #[schemars(extend("x-answers" = ["done"]))]
    LogLevel {
        #[serde(with = "AsText")]
        level: log::LevelFilter,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Status(Box<Status>),
    /// Its descriptions are raw text, which [`Topology::display`] escapes.
    Topology(#[schemars(with = "FabricJson<'static>")] Topology),
    Diagnosis(Diagnosis),
    Expected(Expected),
    Shown(Shown),
    Trace(Trace),
    /// One that was followed, or the one that shows an order to have taken effect.
    Event(Event),
    Reloaded(Reloaded),
    Drained(Drained),
    Jobs(Vec<AnnouncedJob>),
    Repartitioned(Repartitioned),
    Partitions(Vec<Partition>),
    Partition(Partition),
    Reach(Reach),
    Done(Done),
    /// Lines of text, or one JSON value if that was asked for.
    Service(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Expected {
    pub nodes: usize,
    pub cables: usize,
    /// What the fabric lacks of them.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reloaded {
    /// Whether the fabric is known to hold the new policy, which only a master that waited knows.
    pub is_held: bool,
    /// Warnings and advice on the files.
    pub findings: Vec<String>,
    /// The members of partitions that match no port.
    pub problems: Vec<Problem>,
    /// All of that, in lines.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub from: Place,
    pub from_lid: u16,
    pub to: Place,
    pub to_lid: u16,
    pub mtu: Option<u32>,
    pub mbps: u32,
    pub hops: Vec<Cable>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cable {
    pub from: Place,
    pub to: Place,
    /// Width and speed, such as `4xEDR`.
    pub link: String,
}
