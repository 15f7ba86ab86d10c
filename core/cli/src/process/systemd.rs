//! What systemd is told: readiness, a status line, and that the manager lives.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

/// Outside systemd it does nothing.
pub(super) fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        log::warn!("cannot reach systemd: {error}");
    }
}

pub(super) struct Watchdog {
    /// A third of the time after which systemd takes the service for hung.
    pub(super) interval: Duration,
    next: Instant,
}

impl Watchdog {
    pub(super) fn from_environment() -> Option<Self> {
        let limit = sd_notify::watchdog_enabled().filter(|limit| !limit.is_zero())?;
        Some(Self {
            interval: limit / 3,
            next: Instant::now(),
        })
    }

    /// Feeds it if that is due and `is_alive` agrees.
    pub(super) fn feed(&mut self, is_alive: impl FnOnce() -> bool) {
        if Instant::now() >= self.next && is_alive() {
            self.next = Instant::now() + self.interval;
            notify(&[NotifyState::Watchdog]);
        }
    }
}
