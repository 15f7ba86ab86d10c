//! Our own requests that wait for a reply, and their deadlines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::Handle;

/// How long to wait for each try, and how many more tries follow the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    pub timeout: Duration,
    pub retries: u32,
}

pub(crate) struct Transaction<T> {
    handle: Handle,
    deadline: Duration,
    /// `retries` counts down.
    pub(crate) retry: Retry,
    pub(crate) token: T,
}

pub(crate) struct Transactions<T> {
    by_slot: Vec<Option<Transaction<T>>>,
    /// Entries of finished transactions stay until they reach the top, which is never stale.
    deadlines: BinaryHeap<Reverse<(Duration, Handle)>>,
}

impl<T> Transactions<T> {
    pub(crate) fn new() -> Self {
        Self {
            by_slot: Vec::new(),
            deadlines: BinaryHeap::new(),
        }
    }

    pub(crate) fn begin(&mut self, handle: Handle, deadline: Duration, retry: Retry, token: T) {
        if self.by_slot.len() <= handle.slot() {
            self.by_slot.resize_with(handle.slot() + 1, || None);
        }
        self.by_slot[handle.slot()] = Some(Transaction {
            handle,
            deadline,
            retry,
            token,
        });
        self.deadlines.push(Reverse((deadline, handle)));
    }

    pub(crate) fn get(&self, handle: Handle) -> Option<&Transaction<T>> {
        self.by_slot
            .get(handle.slot())?
            .as_ref()
            .filter(|found| found.handle == handle)
    }

    pub(crate) fn end(&mut self, handle: Handle) -> Option<Transaction<T>> {
        let ended = self
            .by_slot
            .get_mut(handle.slot())?
            .take_if(|found| found.handle == handle);
        while let Some((deadline, handle)) = self.next()
            && self
                .get(handle)
                .is_none_or(|found| found.deadline != deadline)
        {
            self.deadlines.pop();
        }
        ended
    }

    /// The earliest deadline, and whose it is.
    pub(crate) fn next(&self) -> Option<(Duration, Handle)> {
        self.deadlines.peek().map(|entry| entry.0)
    }
}
