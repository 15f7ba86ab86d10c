//! A master knows better than any other manager, and writes its own records over theirs. Two
//! masters that share a log would do so without end, so each time waits longer than the last.

use std::collections::BTreeSet;
use std::time::Duration;

use rsm_replica::Key;
use rsm_sa::Sa;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Disputes {
    /// What others have written, and this master has yet to put right.
    keys: BTreeSet<Key>,
    pause: Duration,
    paused_until: Duration,
}

impl Disputes {
    pub(super) fn add(&mut self, news: &BTreeSet<Key>) {
        self.keys.extend(news.iter().cloned());
    }

    pub(super) fn due(&self) -> Option<Duration> {
        (!self.keys.is_empty()).then_some(self.paused_until)
    }

    /// Says whether it was due.
    pub(super) fn answer_if_due(&mut self, now: Duration, sa: &Sa) -> bool {
        let Some(due) = self.due().filter(|&due| due <= now) else {
            return false;
        };
        self.pause = match now < due + LONGEST_PAUSE {
            true => (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE),
            false => FIRST_PAUSE,
        };
        self.paused_until = now + self.pause;
        self.answer(sa);
        true
    }

    pub(super) fn answer(&mut self, sa: &Sa) {
        sa.restate(&std::mem::take(&mut self.keys));
    }
}
