//! The time for which a master may take it that no other has replaced it.

use std::time::Duration;

use rsm_config::Config;

const LENGTH: Duration = Duration::from_secs(2);

/// Each answer from the fabric renews it. Once it is revoked, nothing is written until the manager's
/// own port, the switches and the other managers have been asked.
#[derive(Default)]
pub(crate) struct Lease {
    until: Duration,
    length: Duration,
    pub(crate) is_revoked: bool,
    /// Whether it ran out, so that another master may have come and gone.
    pub(crate) has_lapsed: bool,
    /// Whether it stands by the clock alone, so that an answer must come before the next write.
    pub(crate) is_dormant: bool,
}

impl Lease {
    /// It is shorter than the patience of a standby that has the same options.
    pub(crate) fn configure(&mut self, config: &Config) {
        let one_poll = u64::from(config.transaction_timeout)
            * (u64::from(config.transaction_retries) + 1)
            + u64::from(config.sminfo_polling_timeout.unwrap_or(0));
        let patience = config
            .polling_retry_number
            .map(|polls| one_poll.saturating_mul(polls.max(1).into()));
        let shorter = patience.map(|millis| Duration::from_millis(millis) * 3 / 4);
        self.length = shorter.map_or(LENGTH, |shorter| shorter.clamp(LENGTH / 8, LENGTH));
    }

    pub(crate) fn begin(&mut self, now: Duration) {
        (self.until, self.is_revoked, self.has_lapsed) = (now + self.length, false, false);
    }

    /// An answer proves nothing of the time after its request.
    pub(crate) fn renew(&mut self, asked_at: Duration) {
        self.until = self.until.max(asked_at + self.length);
        self.is_dormant = false;
    }

    pub(crate) fn doze(&mut self, now: Duration) {
        (self.until, self.is_dormant) = (now + self.length, true);
    }

    /// Says whether it has just run out.
    pub(crate) fn lapses(&mut self, now: Duration) -> bool {
        let lapses = now > self.until;
        if lapses {
            (self.until, self.is_revoked, self.has_lapsed) = (now + self.length, true, true);
        }
        lapses
    }

    /// The last moment at which a Set may leave.
    pub(crate) fn end(&self) -> Option<Duration> {
        (!self.is_revoked).then_some(self.until)
    }

    /// How often an idle master must hear from its port.
    pub(crate) fn heartbeat(&self) -> Duration {
        self.length / 3
    }
}
