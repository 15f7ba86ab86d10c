//! The local port, which is opened again whenever it fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_engine::{Driver, Error, ErrorKind, Lookout, Port, Result, Waker};
use rsm_manager::Command;

use crate::stack::Stack;

/// How often a port that failed is opened again.
const REOPEN_INTERVAL: Duration = Duration::from_millis(500);
/// How long a stop waits for the replies in flight.
const LAST_REPLIES: Duration = Duration::from_millis(100);

/// Opens the port, each time so that `waker` ends its waits.
pub(crate) struct OpenPort {
    pub(crate) open: Box<dyn FnMut() -> Result<Arc<dyn Port>> + Send>,
    pub(crate) waker: Waker,
}

impl OpenPort {
    fn open(&mut self) -> Result<Arc<dyn Port>> {
        Ok(Lookout::new((self.open)()?, self.waker.clone()))
    }
}

pub(super) struct LocalPort {
    driver: Result<Driver>,
    open: OpenPort,
    start: Instant,
    next_try: Duration,
    is_sm: bool,
}

impl LocalPort {
    pub(super) fn open(mut open: OpenPort, stack: &mut Stack) -> Result<Self> {
        let (port, start) = (open.open()?, Instant::now());
        let driver =
            Driver::new(port, &mut stack.engine, start).map_err(|error| match error.kind() {
                ErrorKind::Busy => {
                    error.context("another subnet manager seems to run on this port")
                }
                _ => error,
            })?;
        Ok(Self {
            driver: Ok(driver),
            open,
            start,
            next_try: Duration::ZERO,
            is_sm: false,
        })
    }

    /// The manager's clock.
    pub(super) fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub(super) fn start(&self) -> Instant {
        self.start
    }

    pub(super) fn failure(&self) -> Option<String> {
        let cause = self.driver.as_ref().err()?;
        Some(format!("the local port has failed: {cause}"))
    }

    pub(super) fn set_is_sm(&mut self, on: bool) -> Result<()> {
        self.is_sm = on;
        match self.driver.as_mut().map(|driver| driver.set_is_sm(on)) {
            Ok(Err(error)) if on && error.kind() != ErrorKind::Closed => Err(error),
            Ok(Err(error)) => self.lose(error),
            _ => Ok(()),
        }
    }

    /// To the manager, a failed port is a fabric that loses everything.
    pub(super) fn send(&mut self, stack: &mut Stack) -> Result<()> {
        let Ok(driver) = &mut self.driver else {
            while stack.poll_transmit().is_some() {}
            return Ok(());
        };
        driver
            .flush(&mut stack.engine)
            .or_else(|error| self.lose(error))
    }

    /// Waits until `until` for one message or a wake, and takes those that wait behind it.
    pub(super) fn read(&mut self, stack: &mut Stack, mut until: Duration) -> Result<()> {
        let Ok(driver) = &mut self.driver else {
            self.open.waker.sleep(until.saturating_sub(self.now()));
            stack.advance(self.now());
            self.reopen(stack);
            return Ok(());
        };
        for _ in 0..Driver::BURST {
            match driver.read(&mut stack.engine, until) {
                Ok((now, Some(input))) => {
                    stack.handle_input(now, input);
                    until = now;
                }
                Ok((_, None)) => break,
                Err(error) => return self.lose(error),
            }
        }
        Ok(())
    }

    /// Reads the replies that are on their way: ibsim crashes a process that gets one after it has
    /// closed its port.
    pub(super) fn finish(&mut self, stack: &mut Stack) {
        let Ok(driver) = &mut self.driver else {
            return;
        };
        let (engine, until) = (&mut stack.engine, driver.now() + LAST_REPLIES);
        // The port is about to be closed, so a failure only ends the wait.
        let mut works = true;
        while works && engine.poll_timeout().is_some() && driver.now() < until {
            works = driver.turn(engine, until).is_ok();
        }
    }

    fn lose(&mut self, cause: Error) -> Result<()> {
        if cause.kind() == ErrorKind::Panicked {
            return Err(cause);
        }
        log::error!("the local port has failed: {cause}; opening it again");
        (self.driver, self.next_try) = (Err(cause), self.now() + REOPEN_INTERVAL);
        Ok(())
    }

    fn reopen(&mut self, stack: &mut Stack) {
        if self.now() < self.next_try {
            return;
        }
        self.next_try = self.now() + REOPEN_INTERVAL;
        self.driver = self.open.open().and_then(|port| {
            let mut driver = Driver::new(port, &mut stack.engine, self.start)?;
            if self.is_sm {
                driver.set_is_sm(true)?;
            }
            Ok(driver)
        });
        if self.driver.is_ok() {
            log::info!("the local port is open again");
            stack.command(self.now(), Command::Sweep);
        }
    }
}
