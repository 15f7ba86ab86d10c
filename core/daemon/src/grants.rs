//! Answers to joins, held until their trees are written: a sender transmits the moment that it has one.

use std::collections::VecDeque;
use std::time::Duration;

use rsm_engine::Wrapper;
use rsm_manager::{Manager, Order};
use rsm_sa::LateReply;
use rsm_wire::Lid;

/// Longer than it takes to find a switch silent, and shorter than the 3 s for which Linux waits.
const LONGEST_HOLD: Duration = Duration::from_secs(2);
/// Past this, the oldest go at once.
const MOST_HELD: usize = 16_384;

#[derive(Default)]
pub(crate) struct Grants(VecDeque<Grant>);

struct Grant {
    message: Wrapper,
    tree: Option<Lid>,
    /// The last change that the manager had been told of.
    order: Order,
    until: Duration,
}

impl Grants {
    pub(crate) fn hold(&mut self, now: Duration, reply: LateReply, order: Order) {
        self.0.push_back(Grant {
            message: reply.message,
            tree: reply.tree,
            order,
            until: now + LONGEST_HOLD,
        });
    }

    pub(crate) fn release(
        &mut self,
        now: Duration,
        manager: &Manager,
        mut send: impl FnMut(&Wrapper),
    ) {
        let mut excess = self.0.len().saturating_sub(MOST_HELD);
        self.0.retain(|grant| {
            let is_free = excess > 0
                || now >= grant.until
                || grant
                    .tree
                    .is_none_or(|mlid| manager.has_planted(grant.order, mlid));
            excess = excess.saturating_sub(1);
            if is_free {
                send(&grant.message);
            }
            !is_free
        });
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.0.front().map(|grant| grant.until)
    }
}
