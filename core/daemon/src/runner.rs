//! The thread that reads the port. It alone touches the [`Stack`].

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rsm_engine::{Driver, Error, ErrorKind, Limits, Listeners, Port, Result};
use rsm_manager::{Command, Event, Setup};
use rsm_subnet::PassiveLock;
use rsm_wire::SmState;

use crate::keeper::{self, Keeper};
use crate::planner::Planner;
use crate::{
    Events, Output, Settings, Stack, Status, Trouble, TroubleKind, events, plugin_options,
    routing_engines,
};

/// Nothing interrupts a wait on a port, so other threads' news waits this long at most.
const IDLE_WAIT: Duration = Duration::from_millis(25);
/// The same while the planner or a worker is about to have news.
const BUSY_WAIT: Duration = Duration::from_millis(1);
/// Replies that are read before the next SMPs go out. Each SMP of a burst costs less than one alone.
const BURST: usize = 32;
/// How often a port that failed is opened again.
const REOPEN_INTERVAL: Duration = Duration::from_millis(500);
/// How long a stop may spend on handing over.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
/// How long it then waits for the replies in flight.
const LAST_REPLIES: Duration = Duration::from_millis(100);

pub(crate) type Call = Box<dyn FnOnce(&mut Runner) + Send>;
pub(crate) type OpenPort = Box<dyn FnMut() -> Result<Arc<dyn Port>> + Send>;

enum Connection {
    Open(Driver),
    Lost { cause: Error, next_try: Duration },
}

pub(crate) struct Runner {
    /// First, so that IsSM goes before anything else is waited for.
    connection: Connection,
    open_port: OpenPort,
    pub(crate) stack: Stack,
    start: Instant,
    planner: Planner,
    keeper: Option<Keeper>,
    listeners: Listeners,
    events: Events,
    is_sm: bool,
    is_standby: bool,
    stop_by: Duration,
}

impl Runner {
    pub(crate) fn new(
        mut open_port: OpenPort,
        settings: Settings,
        lock: PassiveLock,
    ) -> Result<Self> {
        let Settings {
            policy,
            registry,
            dry_run,
            state_folder,
            events,
        } = settings;
        let stored = state_folder
            .as_deref()
            .map(keeper::load)
            .unwrap_or_default();
        let options = plugin_options(&policy.config);
        let routers = routing_engines(&registry, &options)?;
        let listeners = if dry_run {
            Vec::new()
        } else {
            registry.listeners(&options)?
        };
        let setup = Setup {
            policy,
            stored: stored.clone(),
            dry_run,
            lock: lock.clone(),
            routers,
        };
        let seed = RandomState::new().hash_one(()) as u32;
        let mut stack = Stack::new(setup, &registry, seed, Duration::ZERO)?;
        let counters = Arc::clone(stack.engine.counters());
        let (port, start) = (open_port()?, Instant::now());
        let driver =
            Driver::new(port, &mut stack.engine, start).map_err(|error| match error.kind() {
                ErrorKind::Busy => {
                    error.context("another subnet manager seems to run on this port")
                }
                _ => error,
            })?;
        let mut runner = Self {
            connection: Connection::Open(driver),
            open_port,
            stack,
            start,
            planner: Planner::start()?,
            keeper: state_folder
                .filter(|_| !dry_run)
                .map(|folder| Keeper::start(folder, stored))
                .transpose()?,
            listeners: Listeners::start(listeners, &Limits::default(), Some(lock), counters)?,
            events,
            is_sm: false,
            is_standby: false,
            stop_by: Duration::MAX,
        };
        // Here, so that a port which another manager holds fails the start.
        runner.drain(start.elapsed())?;
        Ok(runner)
    }

    /// Returns once the manager has stopped, or cannot go on.
    pub(crate) fn run(mut self, calls: &Receiver<Call>) -> Result<()> {
        let mut now = self.start.elapsed();
        loop {
            self.stack.advance_manager(now);
            if let Some(planned) = self.planner.poll()? {
                self.stack.handle_planned(now, planned);
            }
            // Read first: a worker that ends after this has its work seen in the next turn.
            let expects_news = self.stack.engine.workers_are_busy();
            self.drain(now)?;
            if now >= self.stop_by {
                self.finish();
                return Ok(());
            }
            if let Ok(call) = calls.try_recv() {
                call(&mut self);
                self.drain(self.start.elapsed())?;
            }
            let is_busy = expects_news || self.planner.is_busy() || !calls.is_empty();
            let until = now + if is_busy { BUSY_WAIT } else { IDLE_WAIT };
            now = self.turn(
                self.stack
                    .poll_own_timeout()
                    .map_or(until, |due| due.min(until)),
            )?;
        }
    }

    /// Returns the time on the manager's clock.
    pub(crate) fn command(&mut self, command: Command) -> Duration {
        let now = self.start.elapsed();
        if matches!(command, Command::Stop) {
            self.stop_by = self.stop_by.min(now + STOP_PATIENCE);
        }
        self.stack.command(now, command);
        now
    }

    pub(crate) fn status(&self) -> Status {
        let uptime = self.start.elapsed();
        let trouble = |kind, text| Trouble { kind, text };
        let port = self
            .port_failure()
            .map(|text| trouble(TroubleKind::PortLost, text));
        let state = self.keeper.as_ref().and_then(Keeper::failure);
        let state = state.map(|text| trouble(TroubleKind::StateNotStored, text));
        Status {
            uptime,
            manager: self.stack.manager().status(),
            sa: self.stack.sa().counters(),
            refused_joins: self.stack.sa().refused_joins(uptime),
            engine: Arc::clone(self.stack.engine.counters()),
            troubles: port.into_iter().chain(state).collect(),
        }
    }

    pub(crate) fn port_failure(&self) -> Option<String> {
        match &self.connection {
            Connection::Open(_) => None,
            Connection::Lost { cause, .. } => Some(format!("the local port has failed: {cause}")),
        }
    }

    /// Does what the stack asks for.
    fn drain(&mut self, now: Duration) -> Result<()> {
        while let Some(output) = self.stack.poll_output(now) {
            match output {
                Output::Plan(job) => self.planner.submit(job),
                Output::Store { stored, .. } => {
                    if let Some(keeper) = &self.keeper {
                        keeper.store(stored);
                    }
                }
                Output::SetIsSm(on) => self.set_is_sm(on)?,
                Output::Event(event) => self.announce(&event),
            }
        }
        Ok(())
    }

    fn announce(&mut self, event: &Event) {
        match event {
            Event::Stopped => self.stop_by = Duration::ZERO,
            Event::Role(role) => self.follow_role(*role),
            _ => {}
        }
        self.events.publish(event);
        if !self.listeners.is_empty()
            && let Some(event) = events::for_listeners(event)
        {
            self.listeners.publish(event);
        }
    }

    /// The master's guid2lid may have been copied here while this manager stood by.
    fn follow_role(&mut self, role: SmState) {
        let was_standby = std::mem::replace(&mut self.is_standby, role == SmState::STANDBY);
        if was_standby
            && self.stack.policy.config.honor_guid2lid_file
            && let Some(keeper) = &self.keeper
        {
            self.command(Command::Restore(keeper::load(keeper.folder())));
        }
    }

    fn set_is_sm(&mut self, on: bool) -> Result<()> {
        self.is_sm = on;
        let Connection::Open(driver) = &mut self.connection else {
            return Ok(());
        };
        match driver.set_is_sm(on) {
            Err(error) if on && error.kind() != ErrorKind::Closed => Err(error),
            Err(error) => self.lose_port(error),
            Ok(()) => Ok(()),
        }
    }

    /// Waits for messages until `until`, and returns the time.
    fn turn(&mut self, until: Duration) -> Result<Duration> {
        let Connection::Open(driver) = &mut self.connection else {
            return Ok(self.turn_without_port(until));
        };
        send_and_read(driver, &mut self.stack, until)
            .or_else(|error| self.lose_port(error).map(|()| self.start.elapsed()))
    }

    /// Sends the last messages, and reads the replies that are on their way: ibsim crashes a process
    /// that gets one after it has closed its port.
    fn finish(&mut self) {
        let Connection::Open(driver) = &mut self.connection else {
            return;
        };
        let (engine, until) = (&mut self.stack.engine, driver.now() + LAST_REPLIES);
        // The port is about to be closed, so a failure only ends the wait.
        let mut works = driver.flush(engine).is_ok();
        while works && engine.poll_timeout().is_some() && driver.now() < until {
            works = driver.turn(engine, until).is_ok();
        }
    }

    fn lose_port(&mut self, cause: Error) -> Result<()> {
        if cause.kind() == ErrorKind::Panicked {
            return Err(cause);
        }
        log::error!("the local port has failed: {cause}; opening it again");
        let next_try = self.start.elapsed() + REOPEN_INTERVAL;
        self.connection = Connection::Lost { cause, next_try };
        Ok(())
    }

    /// To the manager, this is a fabric that loses everything.
    fn turn_without_port(&mut self, until: Duration) -> Duration {
        while self.stack.poll_transmit().is_some() {}
        std::thread::sleep(until.saturating_sub(self.start.elapsed()));
        let now = self.start.elapsed();
        self.stack.advance(now);
        if matches!(self.connection, Connection::Lost { next_try, .. } if now >= next_try) {
            self.connection = match self.reopen() {
                Ok(driver) => {
                    log::info!("the local port is open again");
                    self.stack.command(now, Command::Sweep);
                    Connection::Open(driver)
                }
                Err(cause) => Connection::Lost {
                    cause,
                    next_try: now + REOPEN_INTERVAL,
                },
            };
        }
        now
    }

    fn reopen(&mut self) -> Result<Driver> {
        let mut driver = Driver::new((self.open_port)()?, &mut self.stack.engine, self.start)?;
        if self.is_sm {
            driver.set_is_sm(true)?;
        }
        Ok(driver)
    }
}

/// Only the first message is waited for.
fn send_and_read(driver: &mut Driver, stack: &mut Stack, until: Duration) -> Result<Duration> {
    driver.flush(&mut stack.engine)?;
    let mut time = until;
    for _ in 0..BURST {
        let (now, input) = driver.read(&mut stack.engine, time)?;
        time = now;
        let Some(input) = input else { break };
        stack.handle_input(now, input);
    }
    Ok(time)
}
