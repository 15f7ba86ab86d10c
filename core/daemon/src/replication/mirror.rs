//! Behind a master that sends no log, a standby asks its SA for the groups.

use std::time::Duration;

use rsm_engine::Retry;
use rsm_replica::Log;
use rsm_sa::Sa;
use rsm_wire::{AttributeId, Mad, McMemberRecord, Method, SaHeader, SmState, Status};

use super::{Errand, Parts};

/// A master that has not called for this long is taken to be of another kind.
pub(super) const UNFED: Duration = Duration::from_secs(3);
const PERIOD: Duration = Duration::from_secs(5);
/// Both tries end within the period.
const RETRY: Retry = Retry {
    timeout: Duration::from_secs(2),
    retries: 1,
};
/// OpenSM is silent until its first sweep ends, so a few misses mean nothing.
const MISSES: u32 = 6;

#[derive(Default)]
pub(super) struct Mirror {
    pub(super) due: Option<Duration>,
    misses: u32,
}

impl Mirror {
    pub(super) fn after(role: SmState, now: Duration) -> Self {
        Self {
            due: (role == SmState::STANDBY).then_some(now + UNFED),
            misses: 0,
        }
    }

    pub(super) fn is_failing(&self) -> bool {
        self.misses >= MISSES
    }

    pub(super) fn ask<T: From<Errand>>(
        &mut self,
        now: Duration,
        is_fed: bool,
        parts: &mut Parts<'_, T>,
    ) {
        if self.due.is_none_or(|due| now < due) {
            return;
        }
        self.due = Some(now + PERIOD);
        let config = &parts.policy.config;
        if is_fed || config.disable_multicast {
            return self.misses = 0;
        }
        // Only a request with the SA_Key is told of members. But anybody can be master under the
        // SM_Key that everyone knows, and must not learn a private one so.
        let may_show = config.sa_key.is_public() || !config.sm_key.is_public();
        let key = if may_show { config.sa_key.expose() } else { 0 };
        let header = SaHeader::request(Method::GET_TABLE, AttributeId::MC_MEMBER_RECORD, 0);
        let mad = Mad::join(header.with_sm_key(key), []);
        if let Some(to) = parts.manager.way_to_master() {
            let (engine, token) = (&mut *parts.engine, Errand::Mirror.into());
            let _ = engine.request(now, to, mad.as_bytes(), RETRY, token);
        }
    }

    pub(super) fn handle_reply(&mut self, reply: Option<&[u8]>, sa: &Sa, log: &mut Log) {
        let table = reply.and_then(|reply| {
            let header = SaHeader::read(reply).ok()?;
            let stride = (usize::from(header.attribute_offset()) * 8).max(McMemberRecord::SIZE);
            let records = reply[SaHeader::SIZE..].chunks_exact(stride);
            (header.status() == Status::SUCCESS && self.due.is_some())
                .then(|| Vec::from_iter(records.map(McMemberRecord::read_padded)))
        });
        self.misses = self.misses.saturating_add(1);
        if let Some(table) = table {
            self.misses = 0;
            sa.mirror(&table, log);
        }
    }
}
