//! Keeps a link that flaps out of use until it is calm.

use std::collections::BTreeMap;
use std::time::Duration;

use super::PortKey;

/// A link that goes down this often, never resting for [`CALM`], is damped.
const FLAPS: u32 = 5;
pub(crate) const CALM: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Damper {
    /// How often each port went down, and when it will count as calm.
    flaps: BTreeMap<PortKey, (u32, Duration)>,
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
