//! One of the transport's ports, shared by all descriptors of the process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rsm_engine::{Retry, TransactionId, receive_whole};
use rsm_plugin::{Binding, ErrorKind, Port, Received};
use rsm_wire::{Address, AttributeId, Class, Header};

use crate::agents::Agents;
use crate::boundary::{Errno, INVALID, Result, spawn};
use crate::descriptor::{Descriptor, Message};
use crate::issm::IsSm;
use crate::requests::Requests;

/// How long a caller of `umad_recv` receives for itself before it leaves that to our thread.
const CALLER_TURN: Duration = Duration::from_millis(5);
/// How soon our thread receives again after the callers have stopped.
const STAND_BY: Duration = Duration::from_millis(2);
const IDLE_WAIT: Duration = Duration::from_secs(1);

/// It lives as long as the process, as a device does.
pub(crate) struct SharedPort {
    pub(crate) transport: Arc<dyn Port>,
    pub(crate) is_sm: IsSm,
    start: Instant,
    state: Mutex<State>,
    earlier_deadline: Condvar,
    /// Whoever holds it is the one thread that receives.
    buffer: Mutex<Vec<u8>>,
    receiver: OnceLock<Result<Thread>>,
    caller_waits: AtomicBool,
    caller_turns: AtomicU32,
    broken: AtomicBool,
}

#[derive(Default)]
struct State {
    agents: Agents,
    requests: Requests,
    /// When the timer thread will next look.
    alarm: Option<Duration>,
}

impl SharedPort {
    pub(crate) fn new(transport: Arc<dyn Port>) -> Self {
        Self {
            transport,
            is_sm: IsSm::default(),
            start: Instant::now(),
            state: Mutex::default(),
            earlier_deadline: Condvar::new(),
            buffer: Mutex::default(),
            receiver: OnceLock::new(),
            caller_waits: AtomicBool::new(false),
            caller_turns: AtomicU32::new(0),
            broken: AtomicBool::new(false),
        }
    }

    /// Starts the port's threads, unless they run.
    pub(crate) fn start(&'static self) -> Result {
        let started = self.receiver.get_or_init(|| {
            spawn("rsm-umad-timer", || self.run_timers())?;
            spawn("rsm-umad", || self.run_receiver())
        });
        started.as_ref().map(drop).map_err(|errno| *errno)
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken.load(Relaxed)
    }

    pub(crate) fn register(&self, descriptor: &Arc<Descriptor>, binding: Binding) -> Result<u32> {
        self.state
            .lock()
            .agents
            .register(&*self.transport, descriptor, binding)
    }

    /// Ends one agent or, with no `id`, all of the descriptor's.
    pub(crate) fn unregister(&self, descriptor: &Arc<Descriptor>, id: Option<u32>) -> Result {
        let mut state = self.state.lock();
        let gone = state.agents.unregister(&*self.transport, descriptor, id);
        gone.iter().for_each(|agent| state.requests.cancel(agent));
        if gone.is_empty() && id.is_some() {
            Err(INVALID)
        } else {
            Ok(())
        }
    }

    pub(crate) fn send(
        &self,
        descriptor: &Arc<Descriptor>,
        agent: u32,
        to: Address,
        mad: &[u8],
        mut retry: Retry,
    ) -> Result {
        if Header::read_padded(mad).attribute() == AttributeId::PORT_INFO {
            self.is_sm.notice_close(&*self.transport);
        }
        let mut state = self.state.lock();
        let agent = Arc::clone(state.agents.get(descriptor, agent).ok_or(INVALID)?);
        let mut mad = agent.outgoing(mad)?;
        state.agents.allow_sending(&*self.transport, &mad)?;
        if Header::read_padded(&mad).method().is_response() {
            retry.timeout = Duration::ZERO;
        } else {
            state
                .requests
                .start(agent, to, &mut mad, self.start.elapsed(), retry)?;
        }
        let next = state.requests.waiting.next_deadline();
        if next.is_some_and(|next| state.alarm.is_none_or(|alarm| next < alarm)) {
            state.alarm = next;
            self.earlier_deadline.notify_one();
        }
        drop(state);
        let sent = self.transport.send(&to, &mad, retry.timeout);
        if sent.is_err() && !retry.timeout.is_zero() {
            self.state.lock().requests.end(TransactionId::of(&mad));
        }
        sent.map_err(Errno::from)
    }

    /// A transport need not have timers of its own.
    fn run_timers(&self) {
        let mut state = self.state.lock();
        loop {
            let now = self.start.elapsed();
            while let Some(id) = state.requests.waiting.due(now) {
                state.requests.try_again(&*self.transport, id, now);
            }
            state.alarm = state.requests.waiting.next_deadline();
            match state.alarm {
                Some(alarm) => {
                    _ = self
                        .earlier_deadline
                        .wait_until(&mut state, self.start + alarm)
                }
                None => self.earlier_deadline.wait(&mut state),
            }
        }
    }

    /// Keeps descriptors readable for programs that poll them, and stands by while callers of
    /// `umad_recv` receive for themselves, which saves a thread hop for each MAD.
    fn run_receiver(&self) {
        while !self.is_broken() {
            self.receive(&mut self.buffer.lock(), IDLE_WAIT, None);
            let mut standing_by = self.caller_waits.swap(false, Relaxed);
            while standing_by {
                self.caller_turns.store(1, Relaxed);
                thread::park_timeout(STAND_BY);
                standing_by = self.caller_turns.load(Relaxed) > 1;
            }
        }
    }

    /// Receives on the caller's thread for a moment, until the descriptor holds a message. The
    /// caller must then inspect the descriptor.
    pub(crate) fn receive_for(&self, descriptor: &Descriptor, patience: Duration) {
        let Some(mut buffer) = self.buffer.try_lock() else {
            self.caller_waits.fetch_or(!patience.is_zero(), Relaxed);
            return;
        };
        self.caller_turns.fetch_add(1, Relaxed);
        let (start, turn) = (Instant::now(), patience.min(CALLER_TURN));
        let mut left = Some(turn);
        while let Some(wait) = left.filter(|_| !self.is_broken()) {
            self.receive(&mut buffer, wait, Some(descriptor));
            if !descriptor.is_empty() {
                return;
            }
            left = turn.checked_sub(start.elapsed());
        }
        drop(buffer);
        if let (Some(Ok(receiver)), false) = (self.receiver.get(), patience.is_zero()) {
            self.caller_turns.store(0, Relaxed);
            receiver.unpark();
        }
    }

    fn receive(&self, buffer: &mut Vec<u8>, wait: Duration, reader: Option<&Descriptor>) {
        match receive_whole(&*self.transport, buffer, wait) {
            Ok(Received::Mad { from, len }) if len >= Header::SIZE => {
                self.deliver(from, &buffer[..len], reader)
            }
            Ok(Received::Expired { .. }) if !Header::read_padded(buffer).method().is_response() => {
                let (id, now) = (TransactionId::of(buffer), self.start.elapsed());
                self.state
                    .lock()
                    .requests
                    .try_again(&*self.transport, id, now);
            }
            Ok(Received::TooLarge { len }) => {
                log::warn!("dropped a message of {len} bytes, which is over the limit")
            }
            Ok(_) => {}
            Err(error) if matches!(error.kind(), ErrorKind::Closed | ErrorKind::Panicked) => {
                if !self.broken.swap(true, Relaxed) {
                    log::error!("{error}");
                }
                self.state
                    .lock()
                    .agents
                    .descriptors()
                    .for_each(Descriptor::set_broken);
            }
            Err(error) => {
                log::warn!("{error}");
                thread::sleep(wait);
            }
        }
    }

    fn deliver(&self, from: Address, mad: &[u8], reader: Option<&Descriptor>) {
        let mut state = self.state.lock();
        let (agent, message) = if Header::read_padded(mad).method().is_response() {
            let id = TransactionId::of(mad);
            let fits = state.requests.waiting.get(id).is_some_and(|sent| {
                id.class == Class::SUBNET_DIRECTED.0 || self.came_back_as_sent(&sent.to, &from)
            });
            let Some(request) = fits.then(|| state.requests.end(id)).flatten() else {
                return;
            };
            let message = request.message(false, from, request.agent.incoming(mad));
            (request.agent, message)
        } else if let Some(agent) = state.agents.taker_of(mad) {
            let message = Message {
                agent: agent.id,
                timed_out: false,
                address: from,
                mad: agent.incoming(mad),
            };
            (Arc::clone(agent), message)
        } else {
            return;
        };
        drop(state);
        let is_readers = reader.is_some_and(|reader| std::ptr::eq(reader, &*agent.descriptor));
        agent.descriptor.push(message, !is_readers);
    }

    /// A reply has a GRH only if its request had, and goes to the LID that the request came from.
    fn came_back_as_sent(&self, to: &Address, from: &Address) -> bool {
        let differing = u32::from(to.path_bits ^ from.path_bits);
        let lmc = || self.transport.attributes().map_or(0, |port| port.lmc);
        to.global.is_some() == from.global.is_some()
            && (differing == 0 || differing.trailing_zeros() >= lmc().into())
    }
}
