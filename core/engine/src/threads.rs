//! Threads that run other people's code: a watchdog for them, and an end that cannot hang.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use crate::{Count, Counters, Error, Result};

/// How long threads get to finish when their owner is dropped.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Thread {
    handle: JoinHandle<()>,
    ended: Receiver<()>,
}

impl Thread {
    pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let (running, ended) = bounded(0);
        let handle = thread::Builder::new().name(name.to_owned()).spawn(move || {
            body();
            drop(running);
        });
        let handle = handle.map_err(|error| {
            Error::from(error).context(format!("cannot start a thread for {name}"))
        })?;
        Ok(Self { handle, ended })
    }

    /// Joins the thread, or leaves it behind at `deadline`.
    pub(crate) fn join_by(self, deadline: Instant) {
        if self.ended.recv_deadline(deadline) == Err(RecvTimeoutError::Timeout) {
            log::warn!(
                "{} is still busy, and is left behind",
                self.handle.thread().name().unwrap_or_default()
            );
        } else {
            let _ = self.handle.join();
        }
    }
}

/// The calls that one thread makes into one receiver, listener or router.
#[derive(Default)]
pub(crate) struct Watch {
    who: String,
    consequence: &'static str,
    /// Odd during a call. Only the calling thread writes it.
    calls: AtomicU64,
    /// What `calls` was when a call was last found stuck.
    stuck_at: AtomicU64,
}

impl Watch {
    pub(crate) fn new(who: String, consequence: &'static str) -> Arc<Self> {
        Arc::new(Self {
            who,
            consequence,
            ..Self::default()
        })
    }

    #[inline]
    pub(crate) fn during<T>(&self, call: impl FnOnce() -> T) -> T {
        let before = self.calls.load(Relaxed);
        self.calls.store(before + 1, Relaxed);
        let result = call();
        self.calls.store(before + 2, Relaxed);
        result
    }

    #[inline]
    pub(crate) fn was_stuck(&self) -> bool {
        self.stuck_at.load(Relaxed) != 0
    }

    pub(crate) fn is_stuck(&self) -> bool {
        let calls = self.calls.load(Relaxed);
        calls % 2 == 1 && calls == self.stuck_at.load(Relaxed)
    }

    pub(crate) fn mark_stuck(&self) {
        self.stuck_at.store(self.calls.load(Relaxed), Relaxed);
    }
}

/// Names a call that does not return. It samples, so the calls themselves never read a clock.
pub(crate) struct Watchdog {
    running: Option<(Sender<Weak<Watch>>, Thread)>,
}

/// A call is stuck once so many samples in a row have seen it. Counting samples, not time, keeps
/// a process that was stopped and continued from blaming anybody.
const SAMPLES: u32 = 4;

impl Watchdog {
    pub(crate) fn start(limit: Duration, counters: Arc<Counters>) -> Self {
        let (sender, new) = unbounded::<Weak<Watch>>();
        let thread = Thread::spawn("watchdog", move || {
            let mut watched = Vec::new();
            loop {
                match new.recv_timeout(limit / SAMPLES) {
                    Ok(watch) => watched.push((watch, 0, 0)),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => watched.retain_mut(|(watch, last, seen)| {
                        let Some(watch) = watch.upgrade() else {
                            return false;
                        };
                        let calls = watch.calls.load(Relaxed);
                        *seen = if calls == *last && calls % 2 == 1 {
                            u32::saturating_add(*seen, 1)
                        } else {
                            0
                        };
                        *last = calls;
                        if *seen == SAMPLES {
                            watch.mark_stuck();
                            counters.add(Count::PluginErrors);
                            log::warn!(
                                "{} has been stuck in one call for {limit:?}; {}",
                                watch.who,
                                watch.consequence
                            );
                        }
                        true
                    }),
                }
            }
        });
        let thread = thread.inspect_err(|error| log::warn!("{error}")).ok();
        Self {
            running: thread.map(|thread| (sender, thread)),
        }
    }

    pub(crate) fn watch(&self, watch: &Arc<Watch>) {
        if let Some((sender, _)) = &self.running {
            let _ = sender.send(Arc::downgrade(watch));
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            thread.join_by(Instant::now() + PATIENCE);
        }
    }
}
