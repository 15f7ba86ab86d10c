//! The threads that route, while the port's thread goes on answering.

use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};
use rsm_engine::{Error, ErrorKind, Result, Waker};
use rsm_manager::{Job, Planned};

use crate::worker::Worker;

pub(crate) struct Planner {
    repairs: Lane,
    /// On one core of their own, so that a repair waits for none.
    improvements: Lane,
}

struct Lane {
    /// Dropped before the worker, which ends it.
    jobs: Sender<Job>,
    results: Receiver<Planned>,
    outstanding: usize,
    worker: Worker,
}

impl Planner {
    pub(crate) fn start(waker: &Waker) -> Result<Self> {
        Ok(Self {
            repairs: Lane::start("planner", false, waker.clone())?,
            improvements: Lane::start("healer", true, waker.clone())?,
        })
    }

    pub(crate) fn submit(&mut self, job: Job) {
        let lane = if job.is_improvement() {
            &mut self.improvements
        } else {
            &mut self.repairs
        };
        lane.outstanding += 1;
        // A dead thread shows in `poll`.
        let _ = lane.jobs.send(job);
    }

    pub(crate) fn poll(&mut self) -> Result<Option<Planned>> {
        self.repairs
            .poll()
            .transpose()
            .or_else(|| self.improvements.poll().transpose())
            .transpose()
    }
}

impl Lane {
    fn start(name: &str, keeps_to_itself: bool, waker: Waker) -> Result<Self> {
        let ((jobs, queue), (done, results)) = (unbounded::<Job>(), unbounded());
        let work = move || {
            let serve = || {
                _ = queue
                    .iter()
                    .try_for_each(|job| done.send(job.run()).ok().map(|()| waker.wake()))
            };
            if !keeps_to_itself {
                return serve();
            }
            // A thread that cannot start shows in `poll`.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
            let _ = pool.build_scoped(|thread| thread.run(), |pool| pool.install(serve));
        };
        Ok(Self {
            jobs,
            results,
            outstanding: 0,
            worker: Worker::spawn(name, work)?,
        })
    }

    fn poll(&mut self) -> Result<Option<Planned>> {
        if self.outstanding == 0 {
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

impl Drop for Lane {
    fn drop(&mut self) {
        if self.outstanding > 0 {
            self.worker.abandon();
        }
    }
}
