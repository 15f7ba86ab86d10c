//! What a manager says of itself and of the fabric. No key appears here.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use rsm_config::Severity;
use rsm_wire::{Guid, Lid, Printable, SmState};

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub role: SmState,
    /// Whether it is master, and its last sweep in this term set the whole subnet up.
    pub is_up: bool,
    /// This manager's port; zero until it has been read.
    pub guid: Guid,
    pub lid: Lid,
    pub priority: u8,
    pub other_managers: Vec<OtherManager>,
    pub census: Census,
    pub routing: Option<RoutingInUse>,
    /// The last sweep that found something to do.
    pub last_sweep: Option<Arc<SweepReport>>,
    pub problems: Vec<Problem>,
    pub counters: Counters,
    /// What a dry run would have written.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherManager {
    pub place: Place,
    pub guid: Guid,
    pub lid: Lid,
    pub priority: u8,
    pub role: SmState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub switches: usize,
    /// Ports of adapters and routers.
    pub host_ports: usize,
    pub links: usize,
    pub active_links: usize,
    pub lids: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutingInUse {
    pub engine: String,
    pub why: String,
    pub lanes: u8,
}

#[derive(Clone, Debug, Default)]
pub struct SweepReport {
    pub kind: SweepKind,
    /// On the caller's clock.
    pub started: Duration,
    pub took: Duration,
    /// In order. A phase that had nothing to do is left out.
    pub phases: Vec<PhaseReport>,
    pub gets: u64,
    pub sets: u64,
    /// False if some port that was found could not be set up.
    pub whole: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SweepKind {
    /// Reads every port.
    #[default]
    Heavy,
    /// Asks each switch whether a port changed.
    Light,
    /// Reads only the devices that a trap or a failure named.
    Repair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhaseReport {
    pub phase: Phase,
    pub took: Duration,
    pub smps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Discover,
    ReadTables,
    Partitions,
    Lids,
    Route,
    Tables,
    Links,
    Multicast,
}

/// How far the sweep in hand has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    /// Nodes found so far.
    pub nodes: usize,
    /// SMPs sent in this sweep so far.
    pub smps: u64,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub heavy_sweeps: u64,
    pub light_sweeps: u64,
    pub repair_sweeps: u64,
    pub gets: u64,
    pub sets: u64,
    /// SMPs that got no reply after every retry.
    pub timeouts: u64,
    pub table_blocks: u64,
    pub traps: u64,
    /// Traps from babbling devices.
    pub traps_ignored: u64,
    pub routing_fallbacks: u64,
    /// Table entries that were cleared for a moment, in place of a loop.
    pub routes_withdrawn: u64,
}

/// A port, named so that an operator can walk to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// From the node name map, or else the node's description. Raw text: display escapes it.
    pub name: String,
    pub node: Guid,
    /// 0 for a switch as a whole.
    pub port: u8,
}

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The port concerned, or the known port that leads to it.
    pub place: Option<Place>,
    /// The other end of its cable.
    pub far: Option<Place>,
    /// Safe to print.
    pub text: String,
    /// What an operator can do about it. Safe to print.
    pub cure: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProblemKind {
    /// The manager's own port has no link.
    LocalLinkDown,
    Silent,
    /// A device whose answers cannot be true.
    Lying,
    DuplicateGuid,
    /// A device that did not take a Set.
    Refused,
    /// LIDs, hops or table entries ran out.
    OverLimit,
    Flapping,
    /// A port that keeps sending traps 129 to 131.
    FailingLink,
    Babbling,
    /// A link below the width or speed that both its ends support.
    SlowLink,
    Routing,
    /// A manager with another SM_Key.
    ForeignManager,
    /// A member in the partition file that matches no port.
    UnmatchedMember,
    /// Ports hold tenants' keys, and the policy states no partitions.
    KeysWithheld,
    /// A switch port has no room for some of its host's keys.
    KeysDropped,
    /// A manager that outranks this one has appeared, and only a public key vouches for it.
    UnknownManager,
    /// Ports that support virtual functions, which stay down.
    VirtualPorts,
}

impl Problem {
    pub(crate) fn new(
        kind: ProblemKind,
        place: Option<Place>,
        text: impl Into<String>,
        cure: &str,
    ) -> Self {
        Self {
            kind,
            place,
            far: None,
            text: text.into(),
            cure: cure.to_owned(),
        }
    }
}

impl ProblemKind {
    pub fn severity(self) -> Severity {
        match self {
            Self::LocalLinkDown | Self::Refused | Self::OverLimit | Self::KeysWithheld => {
                Severity::Error
            }
            Self::SlowLink | Self::VirtualPorts => Severity::Advice,
            _ => Severity::Warning,
        }
    }
}

/// One thing that a dry run would have written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub place: Place,
    pub kind: ChangeKind,
    /// Safe to print.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChangeKind {
    Lid,
    PortState,
    PortSettings,
    SwitchSettings,
    Routes,
    Partitions,
    Qos,
}

/// Gives each variant the stable name that JSON and metric labels use.
macro_rules! names {
    ($($type:ty { $($variant:ident = $name:literal),* $(,)? })*) => {$(
        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    )*};
}

names! {
    SweepKind { Heavy = "heavy", Light = "light", Repair = "repair" }
    Phase {
        Discover = "discover", ReadTables = "read_tables", Partitions = "partitions", Lids = "lids",
        Route = "route", Tables = "tables", Links = "links", Multicast = "multicast",
    }
    ProblemKind {
        LocalLinkDown = "local_link_down", Silent = "silent", Lying = "lying",
        DuplicateGuid = "duplicate_guid", Refused = "refused", OverLimit = "over_limit",
        Flapping = "flapping", FailingLink = "link_errors", Babbling = "babbling", SlowLink = "slow_link", Routing = "routing",
        ForeignManager = "foreign_manager", UnmatchedMember = "unmatched_member",
        KeysWithheld = "keys_withheld", KeysDropped = "keys_dropped",
        UnknownManager = "unknown_manager", VirtualPorts = "virtual_ports",
    }
    ChangeKind {
        Lid = "lid", PortState = "port_state", PortSettings = "port_settings",
        SwitchSettings = "switch_settings", Routes = "routes", Partitions = "partitions", Qos = "qos",
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "\"{}\" ({}) port {}",
            Printable(&self.name),
            self.node,
            self.port
        )
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.text)
    }
}
