//! Keeps a link that flaps or fails out of use until it is calm, and tells a device that babbles.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rsm_wire::{Guid, Lid};

/// A port by node GUID and number, which outlasts its node's stay in the model.
pub(crate) type PortKey = (Guid, u8);

/// A link that goes down this often, never resting for [`CALM`], is damped.
const FLAPS: u32 = 5;
pub(crate) const CALM: Duration = Duration::from_secs(15);
/// Routes leave a link after this many of traps 129 to 131, each soon after the last, until it is quiet.
const ERRORS: u32 = 10;
const SOON: Duration = Duration::from_secs(5);
pub(crate) const QUIET: Duration = Duration::from_secs(60);
/// A device that sends more traps than this in one period is babbling.
pub(crate) const TRAP_LIMIT: u32 = 100;
pub(crate) const TRAP_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Damper {
    /// How often each port went down, and when it will count as calm.
    flaps: BTreeMap<PortKey, (u32, Duration)>,
    /// How many errors each port has reported in a row, and when the last came.
    errors: BTreeMap<PortKey, (u32, Duration)>,
}

impl Damper {
    pub(crate) fn note_flap(&mut self, now: Duration, port: PortKey) {
        let (count, calm_at) = self.flaps.entry(port).or_default();
        *count = if *calm_at <= now && *count < FLAPS {
            1
        } else {
            count.saturating_add(1)
        };
        *calm_at = now + CALM;
    }

    /// Says whether the port has just come to count as failing.
    pub(crate) fn note_error(&mut self, now: Duration, port: PortKey) -> bool {
        let (count, last) = self.errors.entry(port).or_default();
        let is_in_a_row = *count >= ERRORS || now <= *last + SOON;
        (*count, *last) = (
            if is_in_a_row {
                count.saturating_add(1)
            } else {
                1
            },
            now,
        );
        *count == ERRORS
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = PortKey> {
        let failing = self
            .errors
            .iter()
            .filter(|(_, (count, _))| *count >= ERRORS);
        failing.map(|(&port, _)| port)
    }

    /// Forgets the errors of ports that are quiet, and says whether one of those was failing.
    pub(crate) fn forgive(&mut self, now: Duration) -> bool {
        let before = self.failing().count();
        self.errors.retain(|_, (_, last)| now < *last + QUIET);
        self.failing().count() < before
    }

    /// Damps `to` for as long as `from`.
    pub(crate) fn spread(&mut self, from: PortKey, to: PortKey) {
        let record = self.flaps.get(&from).copied();
        self.flaps.extend(record.map(|record| (to, record)));
    }

    pub(crate) fn is_damped(&self, port: PortKey) -> bool {
        self.flaps
            .get(&port)
            .is_some_and(|&(count, _)| count >= FLAPS)
    }

    pub(crate) fn damped(&self) -> impl Iterator<Item = PortKey> {
        self.flaps
            .keys()
            .copied()
            .filter(|&port| self.is_damped(port))
    }

    pub(crate) fn next_release(&self) -> Option<Duration> {
        self.flaps
            .values()
            .filter(|(count, _)| *count >= FLAPS)
            .map(|&(_, calm_at)| calm_at)
            .chain(self.failing().map(|port| self.errors[&port].1 + QUIET))
            .min()
    }

    /// Forgets the ports that are calm, and returns those of them that were damped.
    pub(crate) fn release(&mut self, now: Duration) -> Vec<PortKey> {
        let calm = self.flaps.extract_if(.., |_, (_, calm_at)| *calm_at <= now);
        calm.filter(|(_, (count, _))| *count >= FLAPS)
            .map(|(port, _)| port)
            .collect()
    }
}

/// Traps by source, in this period and the one before.
#[derive(Default)]
pub(crate) struct TrapRates {
    counts: BTreeMap<Lid, u32>,
    /// Those that were over the limit in the last period.
    earlier: BTreeSet<Lid>,
}

impl TrapRates {
    /// Says whether the source babbles.
    pub(crate) fn note(&mut self, source: Lid) -> bool {
        let count = self.counts.entry(source).or_default();
        *count = count.saturating_add(1);
        *count > TRAP_LIMIT || self.earlier.contains(&source)
    }

    /// Says whether the next period matters.
    pub(crate) fn end_period(&mut self) -> bool {
        self.earlier = self.over_limit().collect();
        self.counts.clear();
        !self.earlier.is_empty()
    }

    fn over_limit(&self) -> impl Iterator<Item = Lid> {
        let over = self.counts.iter().filter(|&(_, &count)| count > TRAP_LIMIT);
        over.map(|(&lid, _)| lid)
    }

    pub(crate) fn babblers(&self) -> BTreeSet<Lid> {
        (self.over_limit().chain(self.earlier.iter().copied())).collect()
    }
}
