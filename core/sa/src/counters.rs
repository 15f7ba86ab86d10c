//! Figures for the metrics.

use std::sync::atomic::{AtomicU64, Ordering};

/// The first group only grows; the second is as of now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Requests answered, with any status.
    pub answered: u64,
    /// Answers with an error status, other than "no records".
    pub errors: u64,
    /// Answers of "no resources": a table or a host was over its limit.
    pub over_limit: u64,
    /// Requests dropped for a wrong SA_Key.
    pub dropped_bad_key: u64,
    /// Requests dropped because this manager was not master.
    pub dropped_not_master: u64,
    /// Requests dropped because no port in the snapshot has the sender's LID.
    pub dropped_unknown_lid: u64,
    pub joins_refused: u64,
    pub reports_sent: u64,
    /// Reports that found no room. While the whole queue is full, a notice counts once.
    pub reports_dropped: u64,

    pub groups: usize,
    /// The multicast LIDs that every switch has room for.
    pub group_capacity: usize,
    pub members: usize,
    pub services: usize,
    pub subscriptions: usize,
    pub alias_guids: usize,
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    /// Adds one, and returns the new count.
    pub(crate) fn bump(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What every thread counts without a lock.
#[derive(Default)]
pub(crate) struct Tallies {
    pub answered: Count,
    pub errors: Count,
    pub over_limit: Count,
    pub bad_key: Count,
    pub not_master: Count,
    pub unknown_lid: Count,
}
