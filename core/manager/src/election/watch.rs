//! A standby polls the master, and tells a dead one from a busy one.

use std::time::Duration;

use rsm_config::Config;
use rsm_wire::{Guid, SmState};

use super::electorate::Answer;

const POLL: Duration = Duration::from_millis(500);
/// A master that holds its port but says nothing for this long has hung. OpenSM is silent while it routes.
const HUNG: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Watch {
    pub(crate) master: Guid,
    /// When it last answered as master.
    led_at: Duration,
    misses: u32,
}

/// Why the master may be gone, and whether it was waited for in vain.
pub(crate) type Loss = (&'static str, bool);

impl Watch {
    pub(crate) fn new(master: Guid, now: Duration) -> Self {
        Self {
            master,
            led_at: now,
            misses: 0,
        }
    }

    pub(crate) fn interval(config: &Config) -> Duration {
        (config.sminfo_polling_timeout).map_or(POLL, |millis| Duration::from_millis(millis.into()))
    }

    pub(crate) fn judge(&mut self, now: Duration, answer: Answer, config: &Config) -> Option<Loss> {
        let has_hung = now >= self.led_at + HUNG;
        match (answer, config.polling_retry_number) {
            (Answer::Manager { info, .. }, _) if info.state() == SmState::MASTER => {
                (self.led_at, self.misses) = (now, 0);
                None
            }
            (Answer::Manager { info, .. }, _) if info.state() == SmState::DISCOVERING => {
                has_hung.then_some(("does not finish discovering", true))
            }
            (Answer::Manager { .. } | Answer::Foreign(_), _) => Some(("is not master", false)),
            (_, Some(most)) => {
                self.misses += 1;
                (self.misses >= most).then_some(("has missed polling_retry_number polls", true))
            }
            (
                Answer::Silent {
                    holds_its_port: true,
                },
                None,
            ) => has_hung.then_some(("holds its port, but has been silent for a minute", true)),
            (Answer::Silent { .. }, None) => Some(("has stopped, or is out of reach", false)),
            (Answer::Nobody, None) => Some(("has stopped", false)),
        }
    }
}
