//! A thread that cannot delay a stop for long.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rsm_engine::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it joins the thread, or leaves one that is still busy after [`PATIENCE`].
pub(crate) struct Worker {
    thread: Option<JoinHandle<()>>,
    ended: Receiver<()>,
}

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let thread = thread::Builder::new().name(name.into()).spawn(body);
    thread.map_err(|error| Error::from(error).context(format!("cannot start the {name} thread")))
}

impl Worker {
    pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let (running, ended) = bounded(0);
        let thread = spawn(name, move || {
            body();
            drop(running);
        })?;
        Ok(Self {
            thread: Some(thread),
            ended,
        })
    }

    /// Does not wait for work whose result nobody needs.
    pub(crate) fn abandon(&mut self) {
        self.thread = None;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take()
            && self.ended.recv_timeout(PATIENCE) != Err(RecvTimeoutError::Timeout)
        {
            let _ = thread.join();
        }
    }
}
