//! The thread that brings the log to `intent.db`, so that a slow or full disk delays no MAD.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use rsm_engine::Result;

use super::intent::Intent;
use crate::worker::Worker;

/// How soon a write that failed is tried again.
const RETRY: Duration = Duration::from_secs(5);

pub(crate) struct Saver {
    /// Dropped before the worker, which then makes its last write.
    wake: Sender<()>,
    failure: Arc<Mutex<Option<String>>>,
    _worker: Worker,
}

impl Saver {
    pub(crate) fn start(intent: Intent) -> Result<Self> {
        let ((wake, woken), failure) = (bounded(1), Arc::<Mutex<Option<_>>>::default());
        let outcome = Arc::clone(&failure);
        let worker = Worker::spawn("log", move || {
            loop {
                let call = woken.recv_timeout(RETRY);
                if call != Err(RecvTimeoutError::Timeout) || outcome.lock().is_some() {
                    let error = intent.save().err();
                    *outcome.lock() =
                        error.map(|error| format!("cannot store the manager's state in {error}"));
                }
                if call == Err(RecvTimeoutError::Disconnected) {
                    return;
                }
            }
        })?;
        Ok(Self {
            wake,
            failure,
            _worker: worker,
        })
    }

    pub(crate) fn save(&self) {
        let _ = self.wake.try_send(());
    }

    pub(crate) fn failure(&self) -> Option<String> {
        self.failure.lock().clone()
    }
}
