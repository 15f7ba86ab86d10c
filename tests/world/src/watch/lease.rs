//! A manager whose lease has lapsed sends no Set.

use std::time::Duration;

use rsm_wire::{AttributeId, Header};

use crate::manager::is_write;
use crate::secs;

/// What one process has heard from the fabric, and asked of it.
#[derive(Default)]
pub(crate) struct Lease {
    is_watched: bool,
    heard: Duration,
    /// The requests since it woke, until one is answered. What it finds in its queue proves nothing.
    unanswered: Option<Vec<u32>>,
    /// The master that took over while it slept, until it has asked some manager.
    pub(crate) must_ask: Option<usize>,
}

impl Lease {
    pub(crate) const LENGTH: Duration = secs(2);

    pub(crate) fn new(is_watched: bool) -> Self {
        Self {
            is_watched,
            ..Self::default()
        }
    }

    /// The process runs again, after a pause longer than the lease.
    pub(crate) fn wake(&mut self, successor: Option<usize>) {
        self.unanswered = Some(Vec::new());
        self.must_ask = successor;
    }

    pub(crate) fn hear(&mut self, now: Duration, mad: &[u8]) {
        self.heard = now;
        self.unanswered.take_if(|asked| {
            let header = Header::read_padded(mad);
            header.method().is_response() && asked.contains(&(header.transaction_id() as u32))
        });
    }

    /// Judges a MAD as it leaves.
    pub(crate) fn judge(&mut self, now: Duration, mad: &[u8]) {
        let header = Header::read_padded(mad);
        if !self.is_watched || !header.class().is_smp() || header.method().is_response() {
            return;
        }
        (self.must_ask).take_if(|_| header.attribute() == AttributeId::SM_INFO);
        if is_write(mad) {
            assert!(
                now <= self.heard + Self::LENGTH,
                "the lease has lapsed: a Set leaves {:?} after the manager last heard from the fabric",
                now - self.heard
            );
            assert!(
                self.unanswered.is_none(),
                "the lease has lapsed: a Set leaves a manager that has woken, and has had no answer since"
            );
            assert!(
                self.must_ask.is_none(),
                "the lease has lapsed: a Set leaves a manager that has woken, and has not asked the new master"
            );
        }
        if let Some(asked) = &mut self.unanswered {
            asked.push(header.transaction_id() as u32);
        }
    }
}
