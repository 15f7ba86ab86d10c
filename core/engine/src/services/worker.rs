//! The service's end of its line: it takes calls in order, and keeps the timers.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rsm_plugin::{Command, Event, EventKind};

use super::Settings;
use crate::condition::Condition;
use crate::counters::worth_logging;
use crate::desk::Desk;
use crate::host::ServicePlugin;
use crate::page::Page;
use crate::threads::Watch;
use crate::{Count, Counters, Error, ErrorKind, Result};

pub(super) enum Call {
    /// Starts the service, or gives it new options.
    Configure(Arc<Settings>),
    Replies(Vec<(u64, Option<Vec<u8>>)>),
    /// After the number that were dropped just before it.
    Event(u64, Arc<Event>),
    /// Each is skipped once whoever asked has given up.
    Command(Command, Instant, Sender<Result<String>>),
    Scrape(Instant, Sender<Vec<u8>>),
    End,
}

pub(super) struct Worker {
    pub(super) plugin: Option<ServicePlugin>,
    pub(super) desk: Desk,
    pub(super) calls: Receiver<Call>,
    pub(super) missed: Arc<AtomicU64>,
    pub(super) condition: Arc<Condition>,
    pub(super) watch: Arc<Watch>,
    pub(super) counters: Arc<Counters>,
    pub(super) failures: u64,
}

impl Worker {
    /// On a thread of its own, by the time since `start`.
    pub(super) fn run(mut self, start: Instant) {
        loop {
            let call = match self.desk.next_timer() {
                Some((due, _)) => self.calls.recv_timeout(due.saturating_sub(start.elapsed())),
                None => self.calls.recv().map_err(RecvTimeoutError::from),
            };
            self.desk.now = start.elapsed();
            match call {
                Ok(Call::End) | Err(RecvTimeoutError::Disconnected) => return,
                Ok(call) => self.take(call),
                Err(RecvTimeoutError::Timeout) => {}
            }
            self.desk.now = start.elapsed();
            self.fire_timers();
        }
    }

    /// On the caller's thread and time.
    pub(super) fn catch_up(&mut self, now: Duration) {
        self.desk.now = now;
        while let Ok(call) = self.calls.try_recv() {
            self.take(call);
        }
        self.fire_timers();
    }

    fn fire_timers(&mut self) {
        while let Some((_, timer)) = (self.desk.next_timer()).filter(|next| next.0 <= self.desk.now)
        {
            self.desk.cancel_timer(timer);
            self.tell(|plugin, desk| plugin.on_timer(desk, timer));
        }
    }

    fn take(&mut self, call: Call) {
        match call {
            Call::Configure(settings) => self.configure(&settings),
            Call::Replies(replies) => {
                for (token, reply) in replies {
                    self.desk.unanswered -= 1;
                    self.tell(|plugin, desk| plugin.on_reply(desk, token, reply.as_deref()));
                }
            }
            Call::Event(missed, event) => {
                self.tell_missed(missed);
                self.tell(|plugin, desk| plugin.on_event(desk, &event));
            }
            Call::Command(command, deadline, answer) if Instant::now() < deadline => {
                let _ = answer.send(self.ask(|plugin, desk| plugin.on_command(desk, &command)));
            }
            Call::Scrape(deadline, answer) if Instant::now() < deadline => {
                self.tell(|plugin, desk| {
                    let mut page = Page::default();
                    plugin.on_scrape(desk, &mut page)?;
                    page.finish().map(|text| _ = answer.send(text))
                })
            }
            Call::Command(..) | Call::Scrape(..) | Call::End => {}
        }
        if self.calls.is_empty() {
            self.tell_missed(self.missed.swap(0, SeqCst));
        }
    }

    fn configure(&mut self, settings: &Settings) {
        self.desk.resolver.clone_from(&settings.resolver);
        let (registry, name) = (&settings.registry, self.desk.info.name.clone());
        if self.plugin.is_some() {
            let own = registry.options_of(&name);
            let refusal = self.ask(|plugin, desk| plugin.reconfigure(desk, &settings.options, own));
            *self.condition.refused_options.lock() = refusal.err();
        } else if self.condition.panic.get().is_none() {
            let made = self
                .watch
                .during(|| registry.service(&name, &settings.options));
            let started = made.and_then(|plugin| {
                self.plugin = Some(plugin);
                self.ask(ServicePlugin::start)
            });
            if started.is_err() {
                self.end();
            }
            *self.condition.failed_start.lock() = started.err();
        }
        if let Some(ailing) = self.condition.diagnose() {
            self.counters.add(Count::PluginErrors);
            log::error!("{ailing}");
        }
    }

    fn end(&mut self) {
        self.watch.during(|| self.plugin = None);
        self.desk.clear();
    }

    fn ask<T>(
        &mut self,
        call: impl FnOnce(&mut ServicePlugin, &mut Desk) -> Result<T>,
    ) -> Result<T> {
        let Some(plugin) = &mut self.plugin else {
            let cause = "it does not run; `rsm status` says why";
            return Err(Error::new(ErrorKind::Unavailable, cause));
        };
        let result = self.watch.during(|| call(plugin, &mut self.desk));
        if let Err(error) = &result
            && error.kind() == ErrorKind::Panicked
        {
            let _ = self.condition.panic.set(error.clone());
            self.end();
        }
        result
    }

    /// As [`Self::ask`], where nobody but the log hears of a failure.
    fn tell(&mut self, call: impl FnOnce(&mut ServicePlugin, &mut Desk) -> Result<()>) {
        if self.plugin.is_some()
            && let Err(error) = self.ask(call)
        {
            self.counters.add(Count::PluginErrors);
            self.failures += 1;
            if self.plugin.is_some() && worth_logging(self.failures) {
                let (name, nth) = (&self.desk.info.name, self.failures);
                log::warn!("service {name}: {error} (failure {nth})");
            }
        }
    }

    fn tell_missed(&mut self, missed: u64) {
        if missed > 0 {
            let mut event = Event::new(
                EventKind::Missed(missed),
                format!("{missed} events were missed"),
            );
            event.topic = "missed".into();
            event.time += self.desk.wall_time();
            self.tell(|plugin, desk| plugin.on_event(desk, &event));
        }
    }
}
