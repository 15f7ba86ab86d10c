//! One record for each device in trouble. It alone decides retries, back-off and the problem shown.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_subnet::PortId;

use super::device::Item;
use crate::api::ProblemKind;

/// Unanswered jobs in a row that make a device silent: giving a live one up costs more than waiting.
const MISSES: u8 = 2;
/// A Set fails this often, with the device read again in between, before the device is blamed.
const STRIKES: u8 = 3;
/// The pause before a retry doubles from 1 s to 2 to this power.
const LAST_ROUND: u8 = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    /// It is late with an answer, although the switch before it is not.
    pub(crate) is_suspect: bool,
    /// The cable by which it last failed to answer.
    pub(crate) shunned_entry: Option<PortId>,
    /// Why the device is left out, where silence is not the cause.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) retry_at: Option<Duration>,
    misses: u8,
    refusals: BTreeMap<Item, Refusal>,
    round: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub(crate) kind: ProblemKind,
    pub(crate) text: String,
    pub(crate) cure: &'static str,
}

#[derive(Clone, Debug, Default)]
struct Refusal {
    strikes: u8,
    text: String,
    /// Whether its retry has come, and has not failed yet.
    is_due: bool,
}

impl Health {
    /// Whether work for it may start and end promptly.
    pub(crate) fn is_responsive(&self) -> bool {
        !self.is_suspect && !self.has_missed()
    }

    pub(crate) fn has_missed(&self) -> bool {
        self.misses > 0
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.misses >= MISSES
    }

    /// Whether nothing is waited for from it.
    pub(crate) fn is_given_up(&self) -> bool {
        self.is_silent() || self.verdict.is_some()
    }

    pub(crate) fn is_clear(&self) -> bool {
        self.is_responsive() && self.verdict.is_none() && self.refusals.is_empty()
    }

    pub(crate) fn note_answer(&mut self) {
        (self.misses, self.is_suspect) = (0, false);
    }

    pub(crate) fn note_miss(&mut self, now: Duration) {
        self.misses = self.misses.saturating_add(1);
        if self.is_silent() {
            self.verdict = None;
            self.back_off(now);
        }
    }

    pub(crate) fn condemn(&mut self, now: Duration, verdict: Verdict) {
        self.verdict = Some(verdict);
        self.back_off(now);
    }

    /// Says whether the item is blamed now.
    pub(crate) fn note_refusal(&mut self, now: Duration, item: Item, text: String) -> bool {
        let refusal = self.refusals.entry(item.class()).or_default();
        let strikes = refusal.strikes.saturating_add(1);
        *refusal = Refusal {
            strikes,
            text,
            is_due: false,
        };
        if strikes >= STRIKES {
            self.back_off(now);
        }
        strikes >= STRIKES
    }

    pub(crate) fn note_taken(&mut self, item: Item) {
        self.refusals.remove(&item.class());
    }

    /// Forgets the failures of what was not asked again, as it is no longer wanted.
    pub(crate) fn forget_unwanted(&mut self) {
        self.refusals.retain(|_, refusal| refusal.is_barred());
    }

    /// Whether the item is not to be written until the next retry.
    pub(crate) fn bars(&self, item: Item) -> bool {
        (self.refusals.get(&item.class())).is_some_and(Refusal::is_barred)
    }

    pub(crate) fn bars_forwarding(&self) -> bool {
        let mut refusals = self.refusals.iter();
        refusals.any(|(item, refusal)| item.is_vital() && refusal.is_barred())
    }

    /// What it has refused too often.
    pub(crate) fn blames(&self) -> impl Iterator<Item = (Item, &str)> {
        let refusals = self.refusals.iter();
        let blamed = refusals.filter(|(_, refusal)| refusal.strikes >= STRIKES);
        blamed.map(|(&item, refusal)| (item, refusal.text.as_str()))
    }

    pub(crate) fn begin_retry(&mut self, now: Duration) {
        self.retry_at = None;
        self.back_off(now);
        (self.refusals.values_mut()).for_each(|refusal| refusal.is_due = true);
    }

    /// Retries fall on multiples of their pause, so that devices which recover together return together.
    fn back_off(&mut self, now: Duration) {
        if self.retry_at.is_none() {
            let pause = 1 << self.round;
            let soonest = now + Duration::from_millis(500);
            self.retry_at = Some(Duration::from_secs((soonest.as_secs() / pause + 1) * pause));
            self.round = LAST_ROUND.min(self.round + 1);
        }
    }
}

impl Refusal {
    fn is_barred(&self) -> bool {
        self.strikes >= STRIKES && !self.is_due
    }
}
