//! Events on their way to listeners, each of which has a queue and a thread of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};
use rsm_plugin::{Event, EventKind};
use rsm_subnet::PassiveLock;

use crate::condition::Condition;
use crate::counters::worth_logging;
use crate::threads::{PATIENCE, Thread, Watch, Watchdog};
use crate::{Count, Counters, DropReason, ErrorKind, Limits, ListenerPlugin, Result};

/// An event, after the number that were dropped just before it.
type Delivery = (u64, Arc<Event>);

struct Line {
    name: String,
    events: Sender<Delivery>,
    missed: Arc<AtomicU64>,
    thread: Thread,
    /// A panic ends the thread and the instance, and must still be known.
    _condition: Arc<Condition>,
}

/// The running listeners. Dropping it gives them a second to hear what is queued.
#[derive(Default)]
pub struct Listeners {
    lines: Vec<Line>,
    counters: Arc<Counters>,
    watchdog: Option<Watchdog>,
}

impl Listeners {
    pub fn start(
        plugins: Vec<ListenerPlugin>,
        limits: &Limits,
        subnet: Option<PassiveLock>,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let mut listeners = Self {
            lines: Vec::new(),
            counters,
            watchdog: None,
        };
        for plugin in plugins {
            let name = format!("listener {}", plugin.info().name);
            let (events, queue) = bounded(limits.events);
            let ear = Ear {
                plugin,
                subnet: subnet.clone(),
                missed: Arc::default(),
                watch: Watch::new(name.clone(), "it may miss events"),
                counters: Arc::clone(&listeners.counters),
                failures: 0,
            };
            let start = || Watchdog::start(limits.stuck_after, Arc::clone(&listeners.counters));
            listeners
                .watchdog
                .get_or_insert_with(start)
                .watch(&ear.watch);
            let condition = Arc::clone(ear.plugin.condition());
            condition.follow(&ear.watch);
            let missed = Arc::clone(&ear.missed);
            let thread = Thread::spawn(&name, move || _ = ear.listen(&queue))?;
            listeners.lines.push(Line {
                name,
                events,
                missed,
                thread,
                _condition: condition,
            });
        }
        Ok(listeners)
    }

    /// Whether nobody listens, so that making events is wasted work.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Queues an event for every listener that has room. It never waits.
    pub fn publish(&self, event: Event) {
        let event = Arc::new(event);
        for line in &self.lines {
            let missed = line.missed.swap(0, SeqCst);
            if line
                .events
                .try_send((missed, Arc::clone(&event)))
                .is_err_and(|error| error.is_full())
            {
                line.missed.fetch_add(missed + 1, SeqCst);
                let nth = self.counters.add_drop(DropReason::SlowListener);
                if worth_logging(nth) {
                    log::warn!(
                        "{} has fallen behind ({nth} events have been dropped)",
                        line.name
                    );
                }
            }
        }
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        let threads: Vec<_> = self.lines.drain(..).map(|line| line.thread).collect();
        let deadline = Instant::now() + PATIENCE;
        threads
            .into_iter()
            .for_each(|thread| thread.join_by(deadline));
    }
}

/// The listener's end of a line.
struct Ear {
    plugin: ListenerPlugin,
    subnet: Option<PassiveLock>,
    missed: Arc<AtomicU64>,
    watch: Arc<Watch>,
    counters: Arc<Counters>,
    failures: u64,
}

impl Ear {
    /// Returns when the line is closed, or the plugin has panicked.
    fn listen(mut self, queue: &Receiver<Delivery>) -> Option<()> {
        for (missed, event) in queue {
            self.tell_missed(missed)?;
            self.tell(&event)?;
            if queue.is_empty() {
                self.tell_missed(self.missed.swap(0, SeqCst))?;
            }
        }
        None
    }

    fn tell_missed(&mut self, missed: u64) -> Option<()> {
        if missed == 0 {
            return Some(());
        }
        self.tell(&Event::new(
            EventKind::Missed(missed),
            format!("{missed} events were missed"),
        ))
    }

    fn tell(&mut self, event: &Event) -> Option<()> {
        let subnet = self.subnet.as_ref().map(PassiveLock::current);
        let Err(error) = self
            .watch
            .during(|| self.plugin.on_event(event, subnet.as_deref()))
        else {
            return Some(());
        };
        self.counters.add(Count::PluginErrors);
        self.failures += 1;
        if error.kind() == ErrorKind::Panicked {
            return None;
        }
        if worth_logging(self.failures) {
            log::warn!(
                "listener {}: {error} (failure {})",
                self.plugin.info().name,
                self.failures
            );
        }
        Some(())
    }
}
