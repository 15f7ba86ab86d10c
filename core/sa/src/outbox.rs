//! Reports that wait to be sent. Ports take turns, so one that never answers holds up few others.

use std::collections::{HashMap, VecDeque};

use rsm_wire::{Address, Guid, Notice};

use crate::limits::{MAX_QUEUED_REPORTS, MAX_QUEUED_REPORTS_PER_PORT};

#[derive(Default)]
pub(crate) struct Outbox {
    by_port: HashMap<Guid, VecDeque<(Address, Notice)>>,
    /// The ports that have Reports waiting, each once.
    turns: VecDeque<Guid>,
    len: usize,
}

impl Outbox {
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len == MAX_QUEUED_REPORTS
    }

    /// Says whether there was room.
    pub(crate) fn push(&mut self, port: Guid, to: Address, notice: Notice) -> bool {
        let waiting = self.by_port.get(&port).map_or(0, VecDeque::len);
        if self.is_full() || waiting == MAX_QUEUED_REPORTS_PER_PORT {
            return false;
        }
        if waiting == 0 {
            self.turns.push_back(port);
        }
        self.by_port
            .entry(port)
            .or_default()
            .push_back((to, notice));
        self.len += 1;
        true
    }

    pub(crate) fn pop(&mut self) -> Option<(Address, Notice)> {
        let port = self.turns.pop_front()?;
        let mut waiting = self.by_port.remove(&port)?;
        let report = waiting.pop_front();
        if !waiting.is_empty() {
            self.by_port.insert(port, waiting);
            self.turns.push_back(port);
        }
        self.len -= 1;
        report
    }
}
