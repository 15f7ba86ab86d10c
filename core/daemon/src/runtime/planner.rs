//! The thread that routes, while the port's thread goes on answering.

use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};
use rsm_engine::{Error, ErrorKind, Result};
use rsm_manager::{Job, Planned};

use crate::worker::Worker;

pub(crate) struct Planner {
    /// Dropped before the worker, which ends it.
    jobs: Sender<Job>,
    results: Receiver<Planned>,
    outstanding: usize,
    worker: Worker,
}

impl Planner {
    pub(crate) fn start() -> Result<Self> {
        let ((jobs, queue), (done, results)) = (unbounded::<Job>(), unbounded());
        let work = move || _ = queue.iter().try_for_each(|job| done.send(job.run()).ok());
        Ok(Self {
            jobs,
            results,
            outstanding: 0,
            worker: Worker::spawn("planner", work)?,
        })
    }

    pub(crate) fn submit(&mut self, job: Job) {
        self.outstanding += 1;
        // A dead thread shows in `poll`.
        let _ = self.jobs.send(job);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.outstanding > 0
    }

    pub(crate) fn poll(&mut self) -> Result<Option<Planned>> {
        if !self.is_busy() {
            return Ok(None);
        }
        match self.results.try_recv() {
            Ok(planned) => {
                self.outstanding -= 1;
                Ok(Some(planned))
            }
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(Error::new(
                ErrorKind::Panicked,
                "the thread that routes has panicked",
            )),
        }
    }
}

impl Drop for Planner {
    fn drop(&mut self) {
        if self.is_busy() {
            self.worker.abandon();
        }
    }
}
