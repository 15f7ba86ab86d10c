//! Where a manager stores its LIDs, its keys and its log, which may be slow or broken.

use std::collections::VecDeque;
use std::time::Duration;

use rsm_config::Stored;
use rsm_replica::{Delta, Log};

use crate::secs;

/// A write that has had no answer for this long counts as hanging.
const PATIENCE: Duration = secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disk {
    /// Each write is durable after this time.
    Takes(Duration),
    /// Each write fails at once.
    Fails,
    /// No write ends, until the disk is changed.
    Hangs,
}

impl Disk {
    pub const SOUND: Self = Self::Takes(Duration::ZERO);
}

struct Write {
    serial: u64,
    stored: Stored,
    asked: Duration,
}

/// The writes of one process. They die with it.
#[derive(Default)]
pub(crate) struct Writes {
    /// The one in hand, and then the newest, which stands for all between.
    waiting: VecDeque<Write>,
    began: Duration,
    has_failed: bool,
    /// Whether one has failed or hung since [`Self::forget_trouble`].
    had_trouble: bool,
}

impl Writes {
    pub(crate) fn ask(&mut self, now: Duration, serial: u64, stored: Stored) {
        if self.waiting.is_empty() {
            self.began = now;
        }
        let replaced = self.waiting.drain(self.waiting.len().min(1)..).next();
        self.waiting.push_back(Write {
            serial,
            stored,
            asked: replaced.map_or(now, |write| write.asked),
        });
    }

    pub(crate) fn next_due(&self, disk: Disk) -> Option<Duration> {
        self.waiting.front()?;
        match disk {
            Disk::Takes(time) => Some(self.began + time),
            Disk::Fails => Some(self.began),
            Disk::Hangs => None,
        }
    }

    /// Ends the write in hand. Returns its serial number, and what is now durable.
    pub(crate) fn finish(&mut self, now: Duration, disk: Disk) -> Option<(u64, Option<Stored>)> {
        self.has_failed = disk == Disk::Fails;
        self.had_trouble = self.is_troubled(now);
        self.began = now;
        let write = self.waiting.pop_front()?;
        Some((write.serial, (!self.has_failed).then_some(write.stored)))
    }

    /// Whether the manager has had cause to go on without the disk.
    pub(crate) fn is_troubled(&self, now: Duration) -> bool {
        let hangs = |write: &Write| now >= write.asked + PATIENCE;
        self.has_failed || self.had_trouble || self.waiting.front().is_some_and(hangs)
    }

    pub(crate) fn forget_trouble(&mut self) {
        self.had_trouble = false;
    }
}

/// One process's writes of its log. A failed one is tried again.
#[derive(Default)]
pub(crate) struct Saves {
    in_hand: Option<(Duration, Delta)>,
    is_asked_again: bool,
}

impl Saves {
    const RETRY: Duration = secs(5);

    pub(crate) fn ask(&mut self, now: Duration, log: &Log, stored: &Log) {
        self.is_asked_again = self.in_hand.is_some();
        (self.in_hand).get_or_insert_with(|| (now, log.delta(stored.known())));
    }

    pub(crate) fn next_due(&self, disk: Disk) -> Option<Duration> {
        let (began, _) = self.in_hand.as_ref()?;
        match disk {
            Disk::Takes(time) => Some(*began + time),
            Disk::Fails => Some(*began + Self::RETRY),
            Disk::Hangs => None,
        }
    }

    pub(crate) fn finish(&mut self, now: Duration, disk: Disk, log: &Log, stored: &mut Log) {
        if let Some((_, delta)) = self.in_hand.take().filter(|_| disk != Disk::Fails) {
            stored.merge(delta);
            stored.take_news();
        }
        if self.is_asked_again || disk == Disk::Fails {
            self.ask(now, log, stored);
        }
    }
}
