//! Keeps one requester from using up the thread that reads the port.
//!
//! Answers on that thread are first come, first served, so a flood would delay everybody behind it.
//! A requester that asks far more than the others is sent to the fair queue instead, where its
//! excess costs only a read. One that is alone harms nobody, and keeps the fast path.

use std::time::Duration;

use rsm_wire::Lid;

const WINDOW: Duration = Duration::from_secs(1);
/// Requests in one window that are never too many.
const BURST: u64 = 1024;
/// How many times the mean of the others a requester may ask.
const FACTOR: u64 = 16;

#[derive(Default)]
pub(super) struct Shares {
    window_ends: Duration,
    by_lid: Vec<u32>,
    requesters: Vec<Lid>,
    total: u64,
}

impl Shares {
    /// Counts a request, and says whether it is within its requester's share.
    #[inline]
    pub(super) fn admit(&mut self, now: Duration, lid: Lid) -> bool {
        if now >= self.window_ends {
            self.by_lid.resize(1 << 16, 0);
            self.requesters
                .drain(..)
                .for_each(|lid| self.by_lid[usize::from(lid.0)] = 0);
            (self.window_ends, self.total) = (now.saturating_add(WINDOW), 0);
        }
        let count = &mut self.by_lid[usize::from(lid.0)];
        if *count == 0 {
            self.requesters.push(lid);
        }
        *count = count.saturating_add(1);
        self.total += 1;
        let (own, others) = (u64::from(*count), self.requesters.len() as u64 - 1);
        own <= BURST || own * others <= FACTOR * (self.total - own)
    }
}
