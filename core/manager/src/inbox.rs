//! What arrived from outside and waits for the procedure in hand. Repeats merge.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rsm_wire::{Guid, GuidInfo, Lid};

use crate::election::Order;
use crate::survey::Depth;

/// How long doubtful news waits, so that a flood of it costs one sweep.
const DELAY: Duration = Duration::from_secs(1);
/// A device that sends more traps than this in one period is babbling.
pub(crate) const TRAP_LIMIT: u32 = 100;
pub(crate) const TRAP_PERIOD: Duration = Duration::from_secs(10);

/// What a sweep is to look at.
#[derive(Default)]
pub(crate) struct Agenda {
    /// By node GUID.
    pub(crate) visits: BTreeMap<Guid, Depth>,
    /// Nodes to which a Set had to be sent again, so that a stale copy may have landed later.
    pub(crate) suspects: BTreeSet<Guid>,
    pub(crate) light: bool,
    pub(crate) heavy: bool,
    /// Whether to read back even the tables that devices have confirmed.
    pub(crate) audit: bool,
    pub(crate) ask_managers: bool,
}

impl Agenda {
    pub(crate) fn visit(&mut self, node: Guid, depth: Depth) {
        let wanted = self.visits.entry(node).or_insert(depth);
        *wanted = depth.max(*wanted);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.visits.is_empty()
            && self.suspects.is_empty()
            && !(self.light || self.heavy || self.ask_managers)
    }

    pub(crate) fn doubt_everything(&mut self) {
        (self.heavy, self.audit, self.ask_managers) = (true, true, true);
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other
            .visits
            .into_iter()
            .for_each(|(node, depth)| self.visit(node, depth));
        self.suspects.extend(other.suspects);
        self.light |= other.light;
        self.heavy |= other.heavy;
        self.audit |= other.audit;
        self.ask_managers |= other.ask_managers;
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    pub(crate) urgent: Agenda,
    delayed: Agenda,
    pub(crate) delayed_until: Option<Duration>,
    pub(crate) order: Option<Order>,
    pub(crate) hand_over: bool,
    pub(crate) stop: bool,
    pub(crate) traps: TrapRates,
    /// GUID blocks to write, by port and block.
    pub(crate) aliases: BTreeMap<(Guid, u8), GuidInfo>,
}

impl Inbox {
    pub(crate) fn has_orders(&self) -> bool {
        self.order.is_some() || self.hand_over
    }

    pub(crate) fn clear_for_new_role(&mut self) {
        *self = Self {
            order: self.order,
            stop: self.stop,
            ..Self::default()
        };
    }

    /// The agenda for a sweep in a second or less.
    pub(crate) fn later(&mut self, now: Duration) -> &mut Agenda {
        self.delayed_until.get_or_insert(now + DELAY);
        &mut self.delayed
    }

    /// All that is due.
    pub(crate) fn take_agenda(&mut self, now: Duration) -> Agenda {
        if self.delayed_until.take_if(|until| *until <= now).is_some() {
            self.urgent.absorb(std::mem::take(&mut self.delayed));
        }
        std::mem::take(&mut self.urgent)
    }

    /// A heavy sweep stays due, as whoever asked for it waits for one that starts afterwards.
    pub(crate) fn take_mid_sweep(&mut self, now: Duration) -> Agenda {
        let mut agenda = self.take_agenda(now);
        self.urgent.heavy = std::mem::take(&mut agenda.heavy);
        self.urgent.audit = std::mem::take(&mut agenda.audit);
        agenda
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rate {
    Calm,
    BeginsToBabble,
    Babbling,
}

/// Traps by source, in this period and the one before.
#[derive(Default)]
pub(crate) struct TrapRates {
    period: u64,
    counts: BTreeMap<Lid, u32>,
    earlier: BTreeMap<Lid, u32>,
}

impl TrapRates {
    fn advance(&mut self, now: Duration) {
        let period = now.as_secs() / TRAP_PERIOD.as_secs();
        for _ in (self.period..period).take(2) {
            self.earlier = std::mem::take(&mut self.counts);
        }
        self.period = period;
    }

    pub(crate) fn note(&mut self, now: Duration, source: Lid) -> Rate {
        self.advance(now);
        let count = self.counts.entry(source).or_default();
        *count = count.saturating_add(1);
        match *count {
            _ if self
                .earlier
                .get(&source)
                .is_some_and(|&count| count > TRAP_LIMIT) =>
            {
                Rate::Babbling
            }
            ..=TRAP_LIMIT => Rate::Calm,
            count if count == TRAP_LIMIT + 1 => Rate::BeginsToBabble,
            _ => Rate::Babbling,
        }
    }

    pub(crate) fn babblers(&mut self, now: Duration) -> BTreeSet<Lid> {
        self.advance(now);
        let counts = self.counts.iter().chain(&self.earlier);
        counts
            .filter(|&(_, &count)| count > TRAP_LIMIT)
            .map(|(&lid, _)| lid)
            .collect()
    }
}
