//! Reports that wait to be sent. Each port has one under way at most, and ports take turns.

use std::collections::{HashMap, HashSet, VecDeque};

use rsm_wire::{Address, Guid, Notice};

use crate::limits::{MAX_QUEUED_REPORTS, MAX_QUEUED_REPORTS_PER_PORT, MAX_REPORTS_IN_FLIGHT};

/// Ports that are served alike.
#[derive(Default)]
struct Lane {
    /// Those that have Reports waiting and none under way, each once.
    turns: VecDeque<Guid>,
    in_flight: HashSet<Guid>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    by_port: HashMap<Guid, VecDeque<(Address, Notice)>>,
    len: usize,
    prompt: Lane,
    /// For the ports in `silent`. It never takes more than half of the places.
    slow: Lane,
    /// Ports whose last Report got no answer.
    silent: HashSet<Guid>,
}

impl Outbox {
    pub(crate) fn is_full(&self) -> bool {
        self.len == MAX_QUEUED_REPORTS
    }

    /// Says whether there was room.
    pub(crate) fn push(&mut self, port: Guid, to: Address, notice: Notice) -> bool {
        let waiting = self.by_port.get(&port).map_or(0, VecDeque::len);
        if self.is_full() || waiting == MAX_QUEUED_REPORTS_PER_PORT {
            return false;
        }
        let queue = self.by_port.entry(port).or_default();
        queue.push_back((to, notice));
        self.len += 1;
        let is_busy = self.prompt.in_flight.contains(&port) || self.slow.in_flight.contains(&port);
        if waiting == 0 && !is_busy {
            self.line_up(port);
        }
        true
    }

    fn line_up(&mut self, port: Guid) {
        match self.silent.contains(&port) {
            true => self.slow.turns.push_back(port),
            false => self.prompt.turns.push_back(port),
        }
    }

    fn is_slow_lane_s_turn(&self) -> bool {
        !self.slow.turns.is_empty() && self.slow.in_flight.len() < MAX_REPORTS_IN_FLIGHT / 2
    }

    pub(crate) fn can_send(&self) -> bool {
        self.prompt.in_flight.len() + self.slow.in_flight.len() < MAX_REPORTS_IN_FLIGHT
            && (!self.prompt.turns.is_empty() || self.is_slow_lane_s_turn())
    }

    /// The next Report, which is under way until [`Self::finish`].
    pub(crate) fn pop(&mut self) -> Option<(Guid, Address, Notice)> {
        let lane = match self.can_send().then(|| self.is_slow_lane_s_turn())? {
            true => &mut self.slow,
            false => &mut self.prompt,
        };
        let port = lane.turns.pop_front()?;
        let waiting = self.by_port.get_mut(&port)?;
        let (to, notice) = waiting.pop_front()?;
        if waiting.is_empty() {
            self.by_port.remove(&port);
        }
        lane.in_flight.insert(port);
        self.len -= 1;
        Some((port, to, notice))
    }

    pub(crate) fn finish(&mut self, port: Guid, was_answered: bool) {
        if !self.prompt.in_flight.remove(&port) && !self.slow.in_flight.remove(&port) {
            return;
        }
        match was_answered {
            true => self.silent.remove(&port),
            false => self.silent.insert(port),
        };
        if self.by_port.contains_key(&port) {
            self.line_up(port);
        }
    }

    /// Drops what waits for a port that has gone.
    pub(crate) fn forget(&mut self, port: Guid) {
        self.silent.remove(&port);
        if let Some(waiting) = self.by_port.remove(&port) {
            self.len -= waiting.len();
            for lane in [&mut self.prompt, &mut self.slow] {
                lane.turns.retain(|&other| other != port);
            }
        }
    }

    /// Drops all that waits. The Reports under way keep their places until they end.
    pub(crate) fn emptied(self) -> Self {
        let emptied = |lane| Lane {
            turns: VecDeque::new(),
            ..lane
        };
        Self {
            prompt: emptied(self.prompt),
            slow: emptied(self.slow),
            ..Self::default()
        }
    }
}
