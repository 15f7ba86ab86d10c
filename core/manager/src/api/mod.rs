//! What goes into a manager, and what comes out.

mod plan;
mod status;

use std::sync::Arc;
use std::time::Duration;

use rsm_config::{Policy, Stored};
use rsm_routing::{External, Intent};
use rsm_subnet::{PassiveLock, Subnet};
use rsm_wire::{Address, Guid, GuidInfo, Lid, Notice, SmState, Smp};

pub(crate) use plan::Start;
pub use plan::{Job, Planned, routing_options};
pub use status::*;

/// What a manager starts from.
#[derive(Clone, Default)]
pub struct Setup {
    pub policy: Arc<Policy>,
    /// What an earlier run stored.
    pub stored: Stored,
    /// Sends no Set, does not take IsSM, and lists what it would change in its status.
    pub dry_run: bool,
    /// Where snapshots are published.
    pub lock: PassiveLock,
    /// The routing engines that plugins offer.
    pub routers: Vec<Arc<dyn External>>,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// Reads every port again, and mends what differs.
    Sweep,
    /// As [`Self::Sweep`], and then reads every table back in idle time.
    Audit,
    /// Replaces what was ordered of the routes.
    Intend(Intent),
    /// Heals the routes now, and not in paced steps.
    Reroute,
    /// Replaces the policy, and writes the difference.
    Reload(Arc<Policy>),
    /// As [`Self::Reload`] for a policy that differs only in its tenants. It routes nothing.
    Repartition(Arc<Policy>),
    /// Replaces the stored state, which was read again.
    Restore(Stored),
    /// Adds the LIDs and keys that another master gave out.
    Learn(Stored),
    /// Answers [`Output::Consult`].
    Consulted(Guid),
    /// Makes the best standby master, and leaves it so until it fails or [`Self::TakeOver`].
    HandOver,
    /// Ends a handover: this manager stands for election again.
    TakeOver,
    /// Hands over if there is a standby, and then yields [`Event::Stopped`].
    Stop,
    /// Changes one port's place in a multicast tree. `None` takes it out.
    SetMember {
        mlid: Lid,
        port: Guid,
        receives: Option<bool>,
    },
    /// Answers [`Output::FindMute`]: these hosts are told again to register.
    Remind(Vec<Guid>),
    /// Writes a block of a port's GUID table.
    SetAliasGuids {
        port: Guid,
        block: u8,
        guids: GuidInfo,
    },
}

/// Names a command. A later command has a higher number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Order(pub u64);

/// Names a request until its one [`crate::Manager::handle_reply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u32);

#[derive(Debug)]
pub enum Output {
    /// A transaction. The caller gives it an ID, and sends it up to `retries` more times.
    Request {
        ticket: Ticket,
        to: Address,
        smp: Smp,
        timeout: Duration,
        retries: u8,
    },
    /// The request is not to be sent, or sent again, and its reply is not wanted.
    Cancel(Ticket),
    /// An SMP to send once, as it is.
    Send {
        to: Address,
        smp: Smp,
    },
    /// Work for another thread: [`Job::run`], then [`crate::Manager::handle_planned`].
    Plan(Job),
    /// What the next run should start from. [`crate::Manager::handle_stored`] answers it.
    Store {
        serial: u64,
        stored: Stored,
    },
    /// These hosts were in groups, and have been told to register. Which have asked the SA nothing?
    FindMute(Vec<(Guid, Lid)>),
    /// This port has had another master meanwhile, and will be told to register again.
    Doubt(Guid),
    /// The manager at that port may know more than this one. Nothing is written until the answer.
    Consult(Guid),
    SetIsSm(bool),
    Event(Event),
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The role changed. A new master must be told of every multicast member and alias GUID.
    Role(SmState),
    /// A snapshot is in the passive lock. The SA may answer from a master's first one on.
    Published(Arc<Subnet>),
    /// A master's sweep ended, a light one too. A dry run has one sweep.
    Swept(Arc<SweepReport>),
    /// A trap that was repressed, and did not come from a babbling device.
    Trap(Notice),
    /// A cable came into use or left it. The first sweep reports none.
    Link { ends: [Place; 2], up: bool },
    /// An end port came into the subnet or left it. The first sweep reports none.
    Port {
        place: Place,
        guid: Guid,
        lid: Lid,
        up: bool,
    },
    /// [`crate::Manager::problems`] may give another list.
    ProblemsChanged,
    /// The manager has done all that it can for every order up to this one.
    Settled(Order),
    /// The manager writes nothing and will not be master. The text gives the cause and the cure.
    Withheld(String),
    /// Nothing follows.
    Stopped,
}
