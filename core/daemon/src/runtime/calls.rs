//! How other threads reach the port's thread.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use rsm_engine::Waker;

use super::runner::{Call, Runner};
use crate::api::{Error, Result};

/// How long the port's thread may take to get to a call.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Calls {
    queue: Sender<Call>,
    pub(crate) waker: Waker,
    /// Rises at each turn of the port's thread.
    pub(crate) pulse: Arc<AtomicU64>,
    /// What ended that thread, if it was not told to end.
    pub(crate) failure: Arc<OnceLock<String>>,
}

impl Calls {
    pub(crate) fn new() -> (Self, Receiver<Call>) {
        let (queue, receiver) = unbounded();
        let calls = Self {
            queue,
            waker: Waker::default(),
            pulse: Arc::default(),
            failure: Arc::default(),
        };
        (calls, receiver)
    }

    pub(crate) fn turns(&self) -> u64 {
        self.pulse.load(Ordering::Relaxed)
    }

    pub(crate) fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Runner) -> T + Send + 'static,
    ) -> Result<T> {
        let mut call = Some(call);
        self.until(Duration::ZERO, move |runner, _| {
            Ok(call.take().map(|call| call(runner)))
        })
    }

    /// Runs `probe` whenever the manager has had news, until it gives a value or fails. It is told
    /// when `limit` has passed, and must then do one of the two.
    pub(crate) fn until<T: Send + 'static>(
        &self,
        limit: Duration,
        mut probe: impl FnMut(&mut Runner, bool) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        let ((answer, answered), deadline) = (bounded(1), Instant::now() + limit);
        // If the daemon has ended, the call is dropped, and `answer` with it.
        let _ = self.queue.send(Box::new(move |runner| {
            let outcome = probe(runner, Instant::now() >= deadline).transpose();
            outcome.map(|outcome| answer.send(outcome)).is_some()
        }));
        self.waker.wake();
        answered
            .recv_deadline(deadline + PATIENCE)
            .map_err(|error| match error {
                RecvTimeoutError::Disconnected => Error::Stopped {
                    cause: self.failure.get().cloned(),
                },
                RecvTimeoutError::Timeout => Error::NotAnswering {
                    seconds: PATIENCE.as_secs(),
                },
            })?
    }
}
