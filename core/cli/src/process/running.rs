//! What the main thread and the sockets' clients share.

use std::sync::Arc;

use anyhow::anyhow;
use parking_lot::Mutex;
use rsm_config::{Finding, Flags, Policy, Severity};
use rsm_daemon::Handle;

use super::log_setup;
use crate::process::logging;

pub(crate) struct Running {
    pub(crate) daemon: Handle,
    /// Locked for the whole of a reload, so that reloads take effect in order.
    flags: Mutex<Flags>,
    policy: Mutex<Arc<Policy>>,
    reloads: Mutex<Reloads>,
}

#[derive(Clone, Default)]
pub(crate) struct Reloads {
    pub(crate) accepted: u64,
    pub(crate) refused: u64,
    /// Why the last one was refused, if it was.
    pub(crate) error: Option<String>,
}

/// All that reports and metrics are made from.
pub(crate) struct Status {
    pub(crate) daemon: rsm_daemon::Status,
    pub(crate) reloads: Reloads,
}

impl Running {
    pub(super) fn new(daemon: Handle, flags: Flags, policy: Arc<Policy>) -> Self {
        Self {
            daemon,
            flags: Mutex::new(flags),
            policy: Mutex::new(policy),
            reloads: Mutex::default(),
        }
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.lock())
    }

    pub(crate) fn status(&self) -> anyhow::Result<Status> {
        Ok(Status {
            daemon: self.daemon.status()?,
            reloads: self.reloads.lock().clone(),
        })
    }

    /// Reads the files again, and sweeps. If they are refused, the last good policy stays.
    pub(crate) fn reload(&self) -> anyhow::Result<Arc<Policy>> {
        let flags = self.flags.lock();
        match flags.reload(&self.policy()) {
            Ok(policy) => {
                let policy = Arc::new(policy);
                logging::set_level(log_setup::level(&policy.config));
                log_findings(&policy.findings);
                self.daemon.reload(Arc::clone(&policy))?;
                *self.policy.lock() = Arc::clone(&policy);
                let mut reloads = self.reloads.lock();
                (reloads.accepted, reloads.error) = (reloads.accepted + 1, None);
                log::info!("reloaded the configuration");
                Ok(policy)
            }
            Err(error) => {
                const REFUSAL: &str = "the reload is refused, and the last good policy stays";
                let mut reloads = self.reloads.lock();
                reloads.refused += 1;
                reloads.error = Some(error.to_string().replace('\n', "; "));
                drop(reloads);
                log_findings(&error.findings);
                log::error!("{REFUSAL}");
                self.daemon.sweep()?;
                Err(anyhow!("{REFUSAL}\n{error}"))
            }
        }
    }
}

pub(super) fn log_findings(findings: &[Finding]) {
    for finding in findings {
        match finding.severity {
            Severity::Advice => log::info!("{finding}"),
            Severity::Warning => log::warn!("{finding}"),
            Severity::Error => log::error!("{finding}"),
        }
    }
}
