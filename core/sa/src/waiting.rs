//! Requests that may be granted once the manager's writes have landed, and replies that come later.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use rsm_engine::Wrapper;
use rsm_wire::{Address, Lid};

use crate::handlers::Handler;
use crate::limits::{LONGEST_WAIT, MAX_WAITING, MAX_WAITING_PER_PORT};

/// A reply that was not given at once.
#[derive(Debug)]
pub struct LateReply {
    pub message: Wrapper,
    /// For a join: the group whose tree should be written before it is sent.
    pub tree: Option<Lid>,
}

pub(crate) struct Parked {
    pub handler: &'static Handler,
    pub from: Address,
    pub mad: Vec<u8>,
    pub since: Duration,
}

#[derive(Default)]
pub(crate) struct Waiting {
    /// In the order of their arrival.
    parked: VecDeque<Parked>,
    by_lid: HashMap<Lid, usize>,
    /// Whether something has happened that may have made one of them right.
    pub has_news: bool,
    pub replies: VecDeque<LateReply>,
}

impl Waiting {
    pub(crate) fn has_room(&self, from: Lid) -> bool {
        self.parked.len() < MAX_WAITING
            && (self.by_lid.get(&from)).is_none_or(|&count| count < MAX_WAITING_PER_PORT)
    }

    pub(crate) fn holds_any_of(&self, from: Lid) -> bool {
        self.by_lid.contains_key(&from)
    }

    pub(crate) fn park(&mut self, request: Parked) {
        *self.by_lid.entry(request.from.lid).or_default() += 1;
        self.parked.push_back(request);
    }

    pub(crate) fn due(&self) -> Option<Duration> {
        let oldest = self.parked.front().map(|first| first.since + LONGEST_WAIT);
        let is_due = !self.replies.is_empty() || self.has_news && oldest.is_some();
        is_due.then_some(Duration::ZERO).or(oldest)
    }

    /// All the requests, if they are to be tried again.
    pub(crate) fn take_due(&mut self, now: Duration) -> VecDeque<Parked> {
        let is_over = |first: &Parked| now >= first.since + LONGEST_WAIT;
        if !std::mem::take(&mut self.has_news) && !self.parked.front().is_some_and(is_over) {
            return VecDeque::new();
        }
        self.by_lid.clear();
        std::mem::take(&mut self.parked)
    }
}
