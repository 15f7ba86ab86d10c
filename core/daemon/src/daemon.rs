//! Starting a manager on a real port, asking it things, and stopping it.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded, unbounded};
use rsm_config::Policy;
use rsm_engine::{Error, ErrorKind, Port, Registry, Result};
use rsm_manager::{Command, ProblemKind, Progress};
use rsm_routing::Routing;
use rsm_subnet::{PassiveLock, Subnet};

use crate::runner::{Call, Runner};
use crate::{Events, Status, worker};

/// How long the port's thread may take to get to a call.
const CALL_PATIENCE: Duration = Duration::from_secs(10);

/// What a daemon starts from.
#[derive(Clone, Default)]
pub struct Settings {
    pub policy: Arc<Policy>,
    /// Gives the receivers, routing engines and listeners.
    pub registry: Registry,
    /// Sends no Set, takes no request and stores nothing.
    pub dry_run: bool,
    /// Where guid2lid and guid2mkey are, if anywhere.
    pub state_folder: Option<PathBuf>,
    /// Subscribe before the start, to miss nothing.
    pub events: Events,
}

/// A running manager. Dropping it stops it.
pub struct Daemon {
    handle: Handle,
    thread: Option<JoinHandle<Result<()>>>,
}

/// Reaches a daemon from any thread. Once that has ended, calls fail with [`ErrorKind::Closed`].
#[derive(Clone)]
pub struct Handle {
    calls: Sender<Call>,
    lock: PassiveLock,
    events: Events,
}

impl Daemon {
    /// Returns once the port is bound. `open_port` is called again whenever the port has failed.
    pub fn start(
        open_port: impl FnMut() -> Result<Arc<dyn Port>> + Send + 'static,
        settings: Settings,
    ) -> Result<Self> {
        let ((calls, queue), (started, has_started)) = (unbounded(), bounded(1));
        let handle = Handle {
            calls,
            lock: PassiveLock::default(),
            events: settings.events.clone(),
        };
        let (lock, closer) = (handle.lock.clone(), CloseOnDrop(handle.events.clone()));
        // A manager cannot move between threads, so it is made on its own.
        let thread = worker::spawn("manager", move || {
            let _closer = closer;
            let runner = Runner::new(Box::new(open_port), settings, lock)?;
            let _ = started.send(());
            runner.run(&queue)
        })?;
        let mut daemon = Self {
            handle,
            thread: Some(thread),
        };
        if has_started.recv().is_err() {
            daemon.end()?;
        }
        Ok(daemon)
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Hands over to a standby if there is one, and closes the port. An error is what ended the
    /// daemon before.
    pub fn stop(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else {
            return Ok(());
        };
        match self.handle.command(Command::Stop) {
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(error),
            _ => thread.join().unwrap_or_else(|_| {
                Err(Error::new(
                    ErrorKind::Panicked,
                    "the manager's thread has panicked",
                ))
            }),
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}

/// Tells subscribers of the end, even after a panic.
struct CloseOnDrop(Events);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Handle {
    /// The newest snapshot. It is empty until this manager has been master.
    pub fn subnet(&self) -> Arc<Subnet> {
        self.lock.current()
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    pub fn status(&self) -> Result<Status> {
        self.call(|runner| runner.status())
    }

    /// How far the sweep in hand has come.
    pub fn progress(&self) -> Result<Option<Progress>> {
        self.call(|runner| runner.stack.manager().progress())
    }

    /// The routes in use.
    pub fn routing(&self) -> Result<Option<Arc<Routing>>> {
        self.call(|runner| runner.stack.manager().routing())
    }

    /// Why no sweep can end for now, if that is so.
    pub fn obstacle(&self) -> Result<Option<String>> {
        self.call(|runner| {
            runner.port_failure().or_else(|| {
                let problems = runner.stack.manager().status().problems;
                let down = problems
                    .iter()
                    .find(|problem| problem.kind == ProblemKind::LocalLinkDown);
                down.map(ToString::to_string)
            })
        })
    }

    /// Asks for a heavy sweep, and returns the time on the clock of [`Status::uptime`].
    pub fn sweep(&self) -> Result<Duration> {
        self.command(Command::Sweep)
    }

    /// Replaces the policy, and sweeps.
    pub fn reload(&self, policy: Arc<Policy>) -> Result<()> {
        self.command(Command::Reload(policy)).map(drop)
    }

    /// Asks the best standby to become master.
    pub fn hand_over(&self) -> Result<()> {
        self.command(Command::HandOver).map(drop)
    }

    fn command(&self, command: Command) -> Result<Duration> {
        self.call(|runner| runner.command(command))
    }

    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Runner) -> T + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = bounded(1);
        // If the daemon has ended, the call is dropped, and `answer` with it.
        let _ = self
            .calls
            .send(Box::new(move |runner| drop(answer.send(call(runner)))));
        answered
            .recv_timeout(CALL_PATIENCE)
            .map_err(|error| match error {
                RecvTimeoutError::Disconnected => {
                    Error::new(ErrorKind::Closed, "the manager has stopped")
                }
                RecvTimeoutError::Timeout => Error::new(
                    ErrorKind::TimedOut,
                    format!("the manager has been stuck for {CALL_PATIENCE:?}; see its log"),
                ),
            })
    }
}
