use std::time::SystemTime;

use rsm_wire::{Guid, Lid, Notice, SmState};

use crate::{Options, Result, Subnet};

/// Hears of events, on a thread of its own: a slow listener misses events, and stalls nobody.
pub trait Listener: Send + Sized + 'static {
    /// Makes the listener, or says what is wrong with its options.
    fn new(options: &Options) -> Result<Self>;

    /// Takes one event. `subnet` is the subnet as it is now, which may be later than the event.
    fn on_event(&mut self, event: &Event, subnet: Option<Subnet<'_>>) -> Result<()>;
}

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The same in one line, safe to print.
    pub text: String,
    /// When it happened.
    pub time: SystemTime,
    /// A problem's or note's kind; or else `role`, `sweep`, `trap`, `link`, `port` or `missed`.
    pub topic: String,
}

impl Event {
    /// An event, and the line that describes it.
    pub fn new(kind: EventKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            time: SystemTime::UNIX_EPOCH,
            topic: String::new(),
        }
    }
}

/// One end of a cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkEnd {
    /// The node's GUID.
    pub node: Guid,
    /// The port's number.
    pub port: u8,
}

/// What an [`Event`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A sweep has brought the subnet up.
    SubnetUp,
    /// A link appeared.
    LinkUp(LinkEnd, LinkEnd),
    /// A link was lost.
    LinkDown(LinkEnd, LinkEnd),
    /// The end port with this GUID and LID came into service.
    PortUp(Guid, Lid),
    /// The end port with this GUID and LID left.
    PortDown(Guid, Lid),
    /// A trap arrived.
    Trap(Notice),
    /// The manager's role changed.
    Role(SmState),
    /// This listener fell behind, and so many events were dropped.
    Missed(u64),
    /// A problem began, perhaps at a port and its cable's other end. Only services hear it.
    Problem(Option<LinkEnd>, Option<LinkEnd>),
    /// A problem ended. Only services hear it.
    ProblemEnded(Option<LinkEnd>, Option<LinkEnd>),
    /// Another service's note. Only services hear it.
    Note(Option<LinkEnd>, Option<LinkEnd>),
    /// Something that only the text describes.
    Other,
}
