//! The main thread's loop: signals, systemd, the progress line, and the end of `--once`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{io, thread};

use anyhow::bail;
use crossbeam_channel::{Receiver, select_biased, unbounded};
use rsm_daemon::{Events, Subscription};
use rsm_manager::{Event, SweepKind};
use rsm_wire::SmState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::{flag, iterator};

use super::Running;
use super::dumps::Dumps;
use super::progress::ProgressLine;
use super::systemd::Systemd;
use crate::process::logging;

/// How often the start-up is looked at.
const START_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(10);

/// The signals that have arrived. Until a [`Supervisor`] takes over, SIGTERM still ends the process.
pub(super) struct Signals {
    handle: iterator::Handle,
    arrived: Receiver<i32>,
}

impl Signals {
    pub(super) fn new() -> io::Result<Self> {
        // With SIGXFSZ caught, a file over `ulimit -f` is an error like a full disk.
        let mut signals = iterator::Signals::new([SIGHUP, SIGUSR1, SIGXFSZ])?;
        let (handle, (sender, arrived)) = (signals.handle(), unbounded());
        let forward = move || signals.forever().try_for_each(|signal| sender.send(signal));
        thread::Builder::new()
            .name("signals".into())
            .spawn(forward)?;
        Ok(Self { handle, arrived })
    }

    /// The first of these asks for a clean stop; a second ends the process at once.
    fn catch_stops(&self) -> io::Result<()> {
        let stopping = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT] {
            flag::register_conditional_default(signal, Arc::clone(&stopping))?;
            flag::register(signal, Arc::clone(&stopping))?;
            self.handle.add_signal(signal)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Signal,
    /// The one sweep set up every port, or another manager is master.
    Done,
    Incomplete,
    /// The daemon has ended by itself. Stopping it gives the cause.
    Failure,
}

pub(super) struct Supervisor {
    signals: Signals,
    events: Subscription,
    systemd: Systemd,
    progress: Option<ProgressLine>,
    /// False for `--once` and `--dry-run`.
    stays: bool,
    is_starting: bool,
}

impl Supervisor {
    pub(super) fn new(signals: Signals, events: &Events, stays: bool) -> io::Result<Self> {
        signals.catch_stops()?;
        Ok(Self {
            signals,
            events: events.subscribe(|event| matches!(event, Event::Role(_) | Event::Swept(_))),
            systemd: Systemd::from_environment(),
            progress: ProgressLine::new(),
            stays,
            is_starting: true,
        })
    }

    /// Returns when the daemon should stop. `on_started` is called at the end of the start-up.
    pub(super) fn watch(
        mut self,
        running: &Running,
        dumps: Option<&Dumps>,
        on_started: impl FnOnce(),
    ) -> anyhow::Result<Ending> {
        // Not after the first sweep: a manager whose link is down has started, and waits for it.
        self.systemd.notify("READY=1\nSTATUS=discovering");
        let mut on_started = Some(on_started);
        let ending = loop {
            let tick = if self.is_starting {
                START_TICK
            } else {
                IDLE_TICK
            };
            let tick = tick.min(self.systemd.watchdog_interval().unwrap_or(tick));
            let ending = select_biased! {
                recv(self.signals.arrived) -> signal => self.on_signal(signal?, running),
                recv(self.events.channel()) -> event => match event {
                    Ok(event) => self.on_event(&event, dumps),
                    Err(_) => Some(Ending::Failure),
                },
                default(tick) => self.on_tick(running).map(|()| None)?,
            };
            if let Some(on_started) = on_started.take_if(|_| !self.is_starting) {
                on_started();
            }
            if let Some(ending) = ending {
                break ending;
            }
            // Only the thread that reads the port can answer, so a hang there starves the watchdog.
            self.systemd
                .feed_watchdog(|| running.daemon.progress().is_ok());
        };
        self.systemd.notify("STOPPING=1");
        Ok(ending)
    }

    fn on_signal(&self, signal: i32, running: &Running) -> Option<Ending> {
        match signal {
            // A refusal is in the log and the status.
            SIGHUP => drop(running.reload()),
            SIGUSR1 => {
                logging::reopen();
                log::info!("reopened the log");
            }
            SIGTERM | SIGINT => {
                let name = signal_hook::low_level::signal_name(signal);
                log::info!("stopping on {}", name.unwrap_or_default());
                return Some(Ending::Signal);
            }
            _ => {}
        }
        None
    }

    fn on_event(&mut self, event: &Event, dumps: Option<&Dumps>) -> Option<Ending> {
        let ending = match event {
            Event::Role(role) => {
                self.systemd.notify(&format!("STATUS={role}"));
                matches!(*role, SmState::STANDBY | SmState::NOT_ACTIVE).then_some(Ending::Done)?
            }
            Event::Swept(sweep) => {
                if let Some(dumps) =
                    dumps.filter(|_| sweep.kind != SweepKind::Light || sweep.sets > 0)
                {
                    dumps.refresh();
                }
                if sweep.whole {
                    Ending::Done
                } else {
                    Ending::Incomplete
                }
            }
            _ => return None,
        };
        self.end_start_up();
        (!self.stays).then_some(ending)
    }

    fn on_tick(&mut self, running: &Running) -> anyhow::Result<()> {
        if !self.is_starting {
            return Ok(());
        }
        // A failed daemon shows in the next turn, as the end of its events.
        if let (Some(line), Ok(Some(progress))) = (&self.progress, running.daemon.progress()) {
            line.show(progress);
        }
        if let Ok(Some(obstacle)) = running.daemon.obstacle() {
            if !self.stays {
                bail!("{obstacle}");
            }
            self.end_start_up();
        }
        Ok(())
    }

    fn end_start_up(&mut self) {
        if self.is_starting {
            (self.is_starting, self.progress) = (false, None);
            logging::end_echo();
        }
    }
}
