//! Runs an engine on an open port, on the caller's thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_plugin::{Binding, Received};
use rsm_wire::{Address, Class, Header, SaHeader, Smp};

use crate::dispatch::Link;
use crate::{
    Count, Counters, DropReason, Engine, ErrorKind, Input, Port, Result, TransactionId,
    receive_whole,
};

/// How many messages are read after a deadline has passed, in case the reply is among them.
const READS_PAST_DEADLINE: u32 = 1024;

/// An open port and a real clock. The engine's workers may use the port until this is dropped.
pub struct Driver {
    port: Arc<dyn Port>,
    link: Link,
    start: Instant,
    now: Duration,
    buffer: Vec<u8>,
    bound: Vec<Binding>,
    late_reads: u32,
    counters: Arc<Counters>,
}

impl Driver {
    /// Replies to read before the next SMPs go out. Each SMP of a burst costs less than one alone.
    pub const BURST: usize = 32;
    /// Others send these classes to a port with IsSM, and ibsim crashes a process that gets a class
    /// which it has not bound.
    pub const BEFORE_IS_SM: [Binding; 3] = [
        Binding::new(Class::SUBNET_LID_ROUTED, Smp::VERSION),
        Binding::new(Class::SUBNET_DIRECTED, Smp::VERSION),
        Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION),
    ];

    /// Binds the engine's claims. The engine's time is the time since `start`.
    ///
    /// To move an engine to a port that was opened again, drop its driver and make another.
    pub fn new<T>(port: Arc<dyn Port>, engine: &mut Engine<T>, start: Instant) -> Result<Self> {
        let mut driver = Self {
            link: engine.dispatcher.attach(Arc::clone(&port), start),
            port,
            start,
            now: start.elapsed(),
            buffer: Vec::new(),
            bound: Vec::new(),
            late_reads: 0,
            counters: Arc::clone(engine.counters()),
        };
        driver.bind(engine)?;
        Ok(driver)
    }

    /// Binds the claims that were added since. A class that only plugins claim, and that the port
    /// refuses, is a warning: the kernel owns some, such as the connection manager's.
    pub fn bind<T>(&mut self, engine: &Engine<T>) -> Result<()> {
        for binding in engine.bindings() {
            if self.bound.contains(&binding) {
                continue;
            }
            if let Err(error) = self.bind_one(binding) {
                let (names, only_plugins) = engine.dispatcher.claimants(&binding);
                let error = error.context(format!(
                    "{names} cannot take class {} version {}",
                    binding.class, binding.version
                ));
                if !only_plugins {
                    return Err(error);
                }
                self.counters.add(Count::PluginErrors);
                log::warn!("{error}");
            }
        }
        Ok(())
    }

    /// Sets or clears IsSM.
    pub fn set_is_sm(&mut self, on: bool) -> Result<()> {
        if on {
            (Self::BEFORE_IS_SM.into_iter()).try_for_each(|client| self.bind_client(client))?;
        }
        self.port.set_is_sm(on)
    }

    /// Whether the port has accepted any claim.
    pub fn takes_requests(&self) -> bool {
        self.bound.iter().any(|bound| bound.methods != 0)
    }

    pub fn port(&self) -> &Arc<dyn Port> {
        &self.port
    }

    /// Reads the clock.
    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Sends what the engine has, waits until `until` at most for one message or one timeout, and
    /// lets receivers answer. Returns the time, and what the owner must see, which is often nothing.
    ///
    /// On a [`Lookout`](crate::Lookout), another thread can end the wait. An
    /// error is the port's: [`ErrorKind::Closed`] asks for it to be opened again.
    pub fn turn<T>(
        &mut self,
        engine: &mut Engine<T>,
        until: Duration,
    ) -> Result<(Duration, Option<Input<'_, T>>)> {
        self.flush(engine)?;
        self.read(engine, until)
    }

    /// As [`Self::turn`], but what the engine has to send may stay queued.
    pub fn read<T>(
        &mut self,
        engine: &mut Engine<T>,
        until: Duration,
    ) -> Result<(Duration, Option<Input<'_, T>>)> {
        self.now = self.now();
        let deadline = engine.poll_timeout().unwrap_or(Duration::MAX);
        // If this thread was held up, the reply may be waiting: read before giving up on it.
        if deadline > self.now {
            self.late_reads = 0;
        } else if self.late_reads < READS_PAST_DEADLINE {
            self.late_reads += 1;
        } else {
            return self.advance(engine);
        }
        let wait = until.min(deadline).saturating_sub(self.now);
        let received = receive_whole(&*self.port, &mut self.buffer, wait)?;
        self.now = self.now();
        let input = match received {
            Received::Mad { from, len } => {
                let served = self.counters.get(Count::Served);
                // Out of `self` for a moment, since the input borrows it while the reply is sent.
                let buffer = std::mem::take(&mut self.buffer);
                let input = engine
                    .handle_mad(self.now, from, &buffer[..len])
                    .map(|input| with_mad(input, &[]));
                self.buffer = buffer;
                if input.is_none() {
                    self.flush(engine)?;
                    if self.counters.get(Count::Served) != served {
                        self.counters.add_latency(self.now() - self.now);
                    }
                }
                input.map(|input| with_mad(input, &self.buffer[..len]))
            }
            Received::Expired { len, .. } => engine.handle_expired(self.now, &self.buffer[..len]),
            Received::TooLarge { .. } => {
                self.counters.add_drop(DropReason::TooLarge);
                None
            }
            Received::Nothing => return self.advance(engine),
        };
        Ok((self.now, input))
    }

    /// Sends what the engine has. A message that the port refuses counts as lost, unless the port is
    /// only busy with a request's last try.
    pub fn flush<T>(&mut self, engine: &mut Engine<T>) -> Result<()> {
        while let Some(transmit) = engine.poll_transmit() {
            match self.send(transmit.to, transmit.mad, transmit.reply_within) {
                Ok(()) => {}
                Err(error) if matches!(error.kind(), ErrorKind::Closed | ErrorKind::Panicked) => {
                    return Err(error);
                }
                Err(error) => {
                    self.counters.add_send_failure(transmit.to, &error);
                    if error.kind() == ErrorKind::Busy && !transmit.reply_within.is_zero() {
                        let id = TransactionId::of(transmit.mad);
                        engine.handle_busy(id);
                    }
                }
            }
        }
        Ok(())
    }

    fn advance<T>(
        &mut self,
        engine: &mut Engine<T>,
    ) -> Result<(Duration, Option<Input<'static, T>>)> {
        let input = engine.advance(self.now);
        self.flush(engine)?;
        Ok((self.now, input))
    }

    fn send(&mut self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        let header = Header::read_padded(mad);
        // A refusal of an unknown version goes out through the binding that its request came by.
        if !(header.method().is_response()
            && self.bound.iter().any(|bound| bound.class == header.class()))
        {
            self.bind_client(Binding::client_for(mad))?;
        }
        self.port.send(to, mad, reply_within)
    }

    fn bind_client(&mut self, client: Binding) -> Result<()> {
        if self.bound.iter().any(|bound| bound.shares_class(&client)) {
            return Ok(());
        }
        self.bind_one(client)
    }

    fn bind_one(&mut self, binding: Binding) -> Result<()> {
        let is_rival = |bound: &Binding| bound.shares_class(&binding) && bound.oui != binding.oui;
        let is_beside = (self.bound.iter()).any(|bound| is_rival(bound) && bound.methods != 0);
        match is_beside {
            true => self.port.bind_beside(&binding)?,
            false => self.port.bind(&binding)?,
        }
        self.bound
            .retain(|bound| !bound.shares_class(&binding) || is_beside && is_rival(bound));
        self.bound.push(binding);
        Ok(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.link.detach(&self.port);
    }
}

fn with_mad<'a, T>(input: Input<'_, T>, mad: &'a [u8]) -> Input<'a, T> {
    match input {
        Input::Reply { token, from, .. } => Input::Reply { token, from, mad },
        Input::Request { from, .. } => Input::Request { from, mad },
        Input::TimedOut { token } => Input::TimedOut { token },
    }
}
