//! What is under way in a simulator: events, packets, traps and flows.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_topology::End;
use rsm_wire::{Address, Counter, Notice, PKey, TrapNumber};

/// When an event is due, and its place among those due at that time.
pub(crate) type Timer = (Duration, u64);

pub(crate) enum Event {
    Arrive(Packet),
    RepeatTrap(End, TrapNumber),
    Babble(usize),
}

/// A whole message that has left an end port.
#[derive(Clone)]
pub(crate) struct Packet {
    pub(crate) from: End,
    pub(crate) to: Address,
    pub(crate) pkey: PKey,
    pub(crate) bytes: Vec<u8>,
}

/// A port holds one trap of each number, and a newer one replaces it.
#[derive(Default)]
pub(crate) struct Traps {
    pub(crate) pending: BTreeMap<(End, u16), Pending>,
    pub(crate) babblers: BTreeMap<usize, Timer>,
    pub(crate) raised: u64,
}

pub(crate) struct Pending {
    pub(crate) transaction_id: u64,
    pub(crate) notice: Notice,
    pub(crate) timer: Timer,
}

#[derive(Default)]
pub(crate) struct Load {
    /// Bytes a second, from one end port to another.
    pub(crate) flows: BTreeMap<(End, End), f64>,
    /// Counts a second.
    pub(crate) rates: BTreeMap<(End, Counter), f64>,
    /// What has yet to make a whole count.
    pub(crate) fractions: BTreeMap<(End, Counter), f64>,
    pub(crate) counted_until: Duration,
}
