//! Which ports each multicast LID must reach. Groups share LIDs, and aliases share ports.

use std::collections::{HashMap, VecDeque};

use rsm_wire::{Guid, Lid};

#[derive(Clone, Copy, Default)]
struct Memberships {
    sending: u32,
    receiving: u32,
}

impl Memberships {
    fn receives(self) -> Option<bool> {
        (self.sending + self.receiving > 0).then_some(self.receiving > 0)
    }

    fn count(&mut self, receives: bool) -> &mut u32 {
        match receives {
            true => &mut self.receiving,
            false => &mut self.sending,
        }
    }
}

#[derive(Default)]
pub(crate) struct Trees {
    ports: HashMap<(Lid, Guid), Memberships>,
    /// In order, so that a LID's old members leave before its next group's come.
    news: VecDeque<(Lid, Guid, Option<bool>)>,
}

impl Trees {
    /// Changes one of a port's memberships. Each side says whether it receives, if it exists.
    pub(super) fn change(&mut self, mlid: Lid, port: Guid, old: Option<bool>, new: Option<bool>) {
        let held = self.ports.entry((mlid, port)).or_default();
        let before = held.receives();
        if let Some(old) = old {
            *held.count(old) -= 1;
        }
        if let Some(new) = new {
            *held.count(new) += 1;
        }
        let after = held.receives();
        if after.is_none() {
            self.ports.remove(&(mlid, port));
        }
        if before != after {
            self.news.push_back((mlid, port, after));
        }
    }

    pub(crate) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub(crate) fn next_news(&mut self) -> Option<(Lid, Guid, Option<bool>)> {
        self.news.pop_front()
    }
}
