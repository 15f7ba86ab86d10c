//! The main thread's loop: signals, systemd, the progress line, and the end of `--once`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};
use rsm_daemon::Control;
use rsm_daemon::api::{Detail, Error, Event, Request, Role};
use rsm_manager::SweepKind;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::{flag, iterator};

use super::dumps::Dumps;
use super::logging;
use super::progress::ProgressLine;
use super::systemd::{self, Watchdog};

/// How often the start-up is looked at.
const START_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(10);

/// The signals that have arrived. Until [`Self::catch_stops`], SIGTERM still ends the process.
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
    pub(super) fn catch_stops(&self) -> io::Result<()> {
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
    control: Control,
    signals: Signals,
    /// Disconnected once the daemon has ended.
    events: Receiver<Arc<Event>>,
    /// Reloads that are asked for while one waits are merged with it.
    reloads: Sender<()>,
    progress: Option<ProgressLine>,
    /// False for `--once` and `--dry-run`.
    stays: bool,
    is_starting: bool,
}

impl Supervisor {
    pub(super) fn new(signals: Signals, control: &Control, stays: bool) -> io::Result<Self> {
        let ((sender, events), mut all) = (bounded(0), control.events(Some(0)));
        thread::Builder::new()
            .name("events".into())
            .spawn(move || {
                while let Ok(event) = all.next(IDLE_TICK)
                    && event.is_none_or(|event| sender.send(event).is_ok())
                {}
            })?;
        let ((reloads, asked), daemon) = (bounded(1), control.clone());
        // Apart, so that a file which hangs does not keep SIGTERM waiting.
        thread::Builder::new()
            .name("sighup".into())
            .spawn(move || {
                for () in asked {
                    // A refusal is in the log and the status, and only a master sweeps.
                    let _ = daemon.answer(Request::Reload { wait_seconds: 0 });
                    let _ = daemon.answer(Request::Sweep {
                        wait_seconds: 0,
                        audits: false,
                    });
                }
            })?;
        Ok(Self {
            control: control.clone(),
            signals,
            events,
            reloads,
            progress: ProgressLine::new(),
            stays,
            is_starting: true,
        })
    }

    /// Returns when the daemon should stop. `on_started` is called at the end of the start-up.
    pub(super) fn watch(
        mut self,
        dumps: Option<&Dumps>,
        on_started: impl FnOnce(),
    ) -> anyhow::Result<Ending> {
        // Not after the first sweep: a manager whose link is down has started, and waits for it.
        systemd::notify(&[NotifyState::Ready, NotifyState::Status("discovering")]);
        let (mut watchdog, mut on_started) = (Watchdog::from_environment(), Some(on_started));
        let ending = loop {
            let tick = if self.is_starting {
                START_TICK
            } else {
                IDLE_TICK
            };
            let tick = watchdog
                .as_ref()
                .map_or(tick, |watchdog| tick.min(watchdog.interval));
            let ending = select_biased! {
                recv(self.signals.arrived) -> signal => self.on_signal(signal?),
                recv(self.events) -> event => match event {
                    Ok(event) => self.on_event(&event.detail, dumps),
                    Err(_) => Some(Ending::Failure),
                },
                default(tick) => self.on_tick().map(|()| None)?,
            };
            if let Some(on_started) = on_started.take_if(|_| !self.is_starting) {
                on_started();
            }
            if let Some(ending) = ending {
                break ending;
            }
            if let Some(watchdog) = &mut watchdog {
                // Only the thread that reads the port can answer, so a hang there starves it.
                watchdog.feed(|| self.control.policy().is_ok());
            }
        };
        systemd::notify(&[NotifyState::Stopping]);
        Ok(ending)
    }

    fn on_signal(&self, signal: i32) -> Option<Ending> {
        match signal {
            SIGHUP => _ = self.reloads.try_send(()),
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

    fn on_event(&mut self, event: &Detail, dumps: Option<&Dumps>) -> Option<Ending> {
        let ending = match event {
            Detail::Role { role } => {
                systemd::notify(&[NotifyState::Status(&role.to_string())]);
                matches!(role, Role::Standby | Role::NotActive).then_some(Ending::Done)?
            }
            Detail::Sweep(sweep) => {
                if let Some(dumps) =
                    dumps.filter(|_| sweep.kind != SweepKind::Light.name() || sweep.sets > 0)
                {
                    dumps.refresh();
                }
                if sweep.whole {
                    Ending::Done
                } else {
                    Ending::Incomplete
                }
            }
            // A flood of problems or lost links may have buried the two that matter here.
            Detail::Missed { .. } => {
                let status = self.control.status().ok()?;
                let by_role = self.on_event(&Detail::Role { role: status.role }, dumps);
                return by_role
                    .or_else(|| self.on_event(&Detail::Sweep(status.last_sweep?), dumps));
            }
            _ => return None,
        };
        self.end_start_up();
        (!self.stays).then_some(ending)
    }

    fn on_tick(&mut self) -> Result<(), Error> {
        if !self.is_starting {
            return Ok(());
        }
        match (self.control.progress(), &self.progress) {
            (Ok(Some(progress)), Some(line)) => line.show(progress),
            (Err(Error::CutOff { .. }), _) if self.stays => self.end_start_up(),
            (Err(error @ Error::CutOff { .. }), _) => return Err(error),
            // A failed daemon shows in the next turn, as the end of its events.
            _ => {}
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
