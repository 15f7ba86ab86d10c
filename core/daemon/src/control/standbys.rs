//! What the other managers mean for an order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_replica::{Conflict, Known};

use super::{Control, as_master, done};
use crate::api::{
    Detail, Error, HostKind, Problem, Response, Result, Role, Severity, WAIT_SECONDS,
};
use crate::runtime::Runner;
use crate::state::intent;

/// How often a standby looks at its files, and how much longer than that takes it rests at least.
const REREADING: (Duration, u32) = (Duration::from_secs(5), 50);
/// How long a standby gets to find that its files have changed as the master's have.
const COMPARING_SECONDS: u32 = 3;

impl Control {
    /// Every order that is stored goes through here. `store` runs once this manager has all that the
    /// others know, and the order counts once every standby has it or is named as behind.
    pub(super) fn replicated<T>(&self, store: impl FnOnce() -> Result<T>) -> Result<T> {
        let role = self.0.calls.call(|runner| match runner.ledger.role {
            // Its master would hear of the order only after it was acknowledged.
            role @ Role::Standby if runner.is_fed() => Err(Error::NotMaster { role }),
            role => Ok(role),
        })??;
        if role != Role::Master {
            return store();
        }
        self.await_standbys(
            Known::default(),
            |role| Error::NotMaster { role },
            Error::NotReady,
        )?;
        let value = store()?;
        let writes = self.0.intent.log().lock().known().clone();
        self.await_standbys(writes, |_| Error::NotShared, Error::NotShared)?;
        Ok(value)
    }

    fn await_standbys(&self, writes: Known, deposed: fn(Role) -> Error, late: Error) -> Result<()> {
        self.wait(WAIT_SECONDS, move |runner, is_late| {
            match runner.ledger.role {
                _ if runner.stack.has_shared(&writes) => Ok(Some(())),
                Role::Master if is_late => Err(late.clone()),
                Role::Master => Ok(None),
                role => Err(deposed(role)),
            }
        })
    }

    /// A standby reads its files when it takes over, so those are what the master must be told of.
    /// Returns once the daemon has ended.
    pub(crate) fn watch_files(&self) {
        let (mut events, mut due) = (self.events(Some(0)), Instant::now() + REREADING.0);
        while let Ok(event) = events.next(due.saturating_duration_since(Instant::now())) {
            let is_doubt = event.as_ref().is_some_and(|event| {
                matches!(&event.detail, Detail::Problem { raised: true, problem }
                    if problem.kind == HostKind::POLICY_DIFFERS.name)
            });
            let began = Instant::now();
            if is_doubt || began >= due {
                let _ = self.compare_files();
                due = Instant::now() + REREADING.0.max(began.elapsed() * REREADING.1);
            }
        }
    }

    fn compare_files(&self) -> Result<()> {
        let standbys = |runner: &mut Runner| {
            (runner.ledger.role == Role::Standby).then(|| Arc::clone(&runner.ledger.policy))
        };
        let Some(running) = self.0.calls.call(standbys)? else {
            return Ok(());
        };
        let flags = self.0.flags.lock().clone();
        // It would keep its last good policy.
        let next = flags.reload(&running);
        let digests = next
            .as_ref()
            .unwrap_or(&running)
            .digests(running.config.sm_key);
        self.0.calls.call(move |runner| {
            if standbys(runner).is_some_and(|policy| Arc::ptr_eq(&policy, &running)) {
                runner.stack.foresee_policy(digests);
            }
        })
    }

    /// Fails if a handover could change what the fabric holds.
    pub(super) fn check_policies(&self) -> Result<()> {
        self.wait(COMPARING_SECONDS, |runner, is_late| {
            as_master(runner)?;
            let others = runner.stack.manager().other_managers();
            // One of another kind would take every tenant's key away.
            let has_tenants = runner.ledger.policy.tenants().values().any(|it| it.members().next().is_some());
            let is_foreign = |problem: &Problem| {
                problem.kind == HostKind::STANDBY_BEHIND.name && problem.severity == Severity::Advice
            };
            let found = runner.problems(|problem| {
                (problem.kind == HostKind::POLICY_DIFFERS.name || has_tenants && is_foreign(problem))
                    && (others.iter()).any(|other| other.guid.to_string() == problem.subject)
            });
            match found.first() {
                Some(problem) if is_foreign(problem) => Err(Error::Partition {
                    cause: format!("{problem}, and would take the tenants' keys away; put them in its partitions file, and hand over with --force"),
                }),
                Some(problem) if is_late => Err(Error::PolicyDiffers { cause: problem.to_string() }),
                Some(_) => Ok(None),
                None => Ok((is_late || runner.stack.has_shared(&Known::default())).then_some(())),
            }
        })
    }

    /// `rsm ctl dismiss`.
    pub(super) fn dismiss(&self) -> Result<Response> {
        self.0.calls.call(as_master)??;
        let count = self.replicated(|| {
            let log = self.0.intent.log().lock();
            let keys = Vec::from_iter(log.list(Conflict::KIND).map(|(key, _)| key.clone()));
            drop(log);
            let remove = |change: &intent::Change<'_>| {
                Ok((keys
                    .into_iter()
                    .map(|key| usize::from(change.remove_key(key))))
                .sum::<usize>())
            };
            Ok(self.0.intent.change(remove)?)
        })?;
        log::info!("conflicts dismissed: {count}");
        Ok(done(format!("conflicts dismissed: {count}")))
    }
}

impl From<intent::Error> for Error {
    fn from(error: intent::Error) -> Self {
        let cause = error.to_string();
        Self::NotStored { cause }
    }
}
