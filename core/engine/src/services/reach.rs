//! How any thread reaches the services.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use rsm_plugin::{Command, Event, EventKind};
use rsm_wire::Printable;

use super::worker::Call;
use crate::counters::worth_logging;
use crate::{Counters, DropReason, Error, ErrorKind, PluginInfo, Result};

pub(super) struct Door {
    pub(super) info: Arc<PluginInfo>,
    pub(super) calls: Sender<Call>,
    pub(super) missed: Arc<AtomicU64>,
}

/// Gives the services events, commands and scrapes. Only the wait for an answer takes time.
#[derive(Clone, Default)]
pub struct Reach {
    pub(super) doors: Arc<[Door]>,
    pub(super) role: Arc<AtomicU8>,
    pub(super) counters: Arc<Counters>,
    /// The calls that may wait for one service.
    pub(super) room: usize,
}

/// An answer that a service has yet to give.
pub struct Pending<T> {
    name: String,
    answer: Receiver<T>,
    deadline: Instant,
}

impl<T> Pending<T> {
    pub fn wait(self) -> Result<T> {
        self.answer.recv_deadline(self.deadline).map_err(|error| {
            let (kind, cause) = match error {
                RecvTimeoutError::Timeout => (ErrorKind::TimedOut, "has not answered in time"),
                RecvTimeoutError::Disconnected => (ErrorKind::Unavailable, "gave no answer"),
            };
            Error::new(
                kind,
                format!("the service {} {cause}; see the log", self.name),
            )
        })
    }
}

impl Reach {
    /// The services, in the order of their names.
    pub fn services(&self) -> impl Iterator<Item = &PluginInfo> {
        self.doors.iter().map(|door| &*door.info)
    }

    /// Queues an event for each service that has room, but for the one that it came `from`.
    pub fn publish(&self, event: Event, from: Option<&str>) {
        if let EventKind::Role(role) = event.kind {
            self.role.store(role.0, SeqCst);
        }
        let event = Arc::new(event);
        for door in self
            .doors
            .iter()
            .filter(|door| Some(&*door.info.name) != from)
        {
            if door.calls.len() < self.room {
                let missed = door.missed.swap(0, SeqCst);
                let _ = door.calls.send(Call::Event(missed, Arc::clone(&event)));
                continue;
            }
            door.missed.fetch_add(1, SeqCst);
            let nth = self.counters.add_drop(DropReason::SlowListener);
            if worth_logging(nth) {
                let name = &door.info.name;
                log::warn!("service {name} has fallen behind ({nth} events have been dropped)");
            }
        }
    }

    /// It fails only if no service has this name.
    pub fn command(
        &self,
        name: &str,
        command: Command,
        patience: Duration,
    ) -> Result<Pending<Result<String>>> {
        let door = self.doors.iter().find(|door| door.info.name == name);
        let door = door.ok_or_else(|| {
            let names = Vec::from_iter(self.services().map(|service| &*service.name)).join(", ");
            let cause = format!(
                "no service is named `{}`; these run: {names}",
                Printable(name)
            );
            Error::new(ErrorKind::NotFound, cause)
        })?;
        Ok(self.ask(door, patience, |deadline, answer| {
            Call::Command(command, deadline, answer)
        }))
    }

    /// Each service's metrics, as Prometheus's text.
    pub fn scrape(&self, patience: Duration) -> Vec<Pending<Vec<u8>>> {
        let doors = self.doors.iter();
        doors
            .map(|door| self.ask(door, patience, Call::Scrape))
            .collect()
    }

    fn ask<T>(
        &self,
        door: &Door,
        patience: Duration,
        call: impl FnOnce(Instant, Sender<T>) -> Call,
    ) -> Pending<T> {
        let ((sender, answer), deadline) = (bounded(1), Instant::now() + patience);
        if door.calls.len() < self.room {
            let _ = door.calls.send(call(deadline, sender));
        }
        let name = door.info.name.clone();
        Pending {
            name,
            answer,
            deadline,
        }
    }
}
