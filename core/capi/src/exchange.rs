//! Requests and messages on a port that has no engine, shared by any number of threads.
//!
//! There is no thread here. Of the callers that wait, one reads the port and repeats the requests
//! that are due, and leaves each message where its owner will look.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rsm_engine::{Error, ErrorKind, Port, Retry};
use rsm_plugin::Received;
use rsm_plugin::abi::{RSM_ERROR_BUSY, RSM_MAX_MESSAGE};
use rsm_wire::{Address, Header, MAD_SIZE};

use crate::send::Delivery;
use crate::status::{Failure, Outcome, RSM_ERROR_REJECTED, fail};

const MOST_REQUESTS: usize = 16_384;
/// What may wait for a receive call, in bytes. Past it, new messages are dropped.
const MOST_QUEUED: usize = 2 * RSM_MAX_MESSAGE;
/// The kernel refuses another try until its own timer, which it rounds up, has run out.
const GRACE: Duration = Duration::from_millis(20);
/// How long the reader stays in the port, where it cannot hear of another thread's deadline.
const SLICE: Duration = Duration::from_millis(20);

/// A class, and the half of the transaction ID that the transport leaves alone.
type Key = (u8, u32);

fn key_of(mad: &[u8]) -> Key {
    let header = Header::read_padded(mad);
    (header.class().0, header.transaction_id() as u32)
}

pub(crate) enum Fate {
    Arrived,
    TimedOut,
    Rejected(String),
}

/// A message from the wire, or one of ours that failed.
pub(crate) struct Message {
    pub(crate) fate: Fate,
    pub(crate) address: Address,
    pub(crate) mad: Vec<u8>,
}

struct Pending {
    to: Address,
    mad: Vec<u8>,
    /// `retries` counts down.
    retry: Retry,
    deadline: Duration,
    /// Whether a thread waits for this very reply.
    is_awaited: bool,
}

#[derive(Default)]
struct State {
    pending: HashMap<Key, Pending>,
    deadlines: BTreeSet<(Duration, Key)>,
    awaited: HashMap<Key, Option<Message>>,
    inbox: VecDeque<Message>,
    queued: usize,
    dropped: u64,
    late_reads: usize,
    last_id: u32,
}

pub(crate) struct Exchange {
    state: Mutex<State>,
    changed: Condvar,
    /// Held by the thread that reads the port.
    buffer: Mutex<Vec<u8>>,
    start: Instant,
}

fn rejection(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Closed | ErrorKind::Panicked => error.into(),
        _ => Failure::new(
            RSM_ERROR_REJECTED,
            format!("the port refused the message: {error}"),
        ),
    }
}

impl State {
    fn begin(&mut self, key: Key, now: Duration, mut pending: Pending) {
        pending.deadline = now + pending.retry.timeout + GRACE;
        self.deadlines.insert((pending.deadline, key));
        self.pending.insert(key, pending);
    }

    fn end(&mut self, key: Key) -> Option<Pending> {
        let pending = self.pending.remove(&key)?;
        self.deadlines.remove(&(pending.deadline, key));
        Some(pending)
    }

    fn is_in_use(&self, key: Key) -> bool {
        self.pending.contains_key(&key) || self.awaited.contains_key(&key)
    }

    fn deliver(&mut self, is_awaited: bool, message: Message) {
        if is_awaited {
            self.awaited.insert(key_of(&message.mad), Some(message));
        } else if self.queued < MOST_QUEUED {
            self.queued += cost(&message);
            self.inbox.push_back(message);
        } else {
            self.dropped += 1;
            if self.dropped.is_power_of_two() {
                log::warn!(
                    "{} messages were dropped, since nobody calls rsm_port_receive",
                    self.dropped
                );
            }
        }
    }

    fn arrive(&mut self, address: Address, mad: &[u8]) {
        let is_reply = Header::read_padded(mad).method().is_response();
        let request = is_reply.then(|| self.end(key_of(mad))).flatten();
        let message = Message {
            fate: Fate::Arrived,
            address,
            mad: mad.to_vec(),
        };
        self.deliver(request.is_some_and(|request| request.is_awaited), message);
    }

    fn try_again(&mut self, port: &dyn Port, key: Key, now: Duration) {
        let Some(mut pending) = self.end(key) else {
            return;
        };
        let fate = match pending.retry.retries.checked_sub(1) {
            None => Fate::TimedOut,
            Some(retries) => match port.send(&pending.to, &pending.mad, pending.retry.timeout) {
                // Busy: the last try is still on its way.
                Err(error) if error.kind() != ErrorKind::Busy => {
                    Fate::Rejected(format!("the port refused a repeat of the request: {error}"))
                }
                _ => {
                    pending.retry.retries = retries;
                    return self.begin(key, now, pending);
                }
            },
        };
        self.deliver(
            pending.is_awaited,
            Message {
                fate,
                address: pending.to,
                mad: pending.mad,
            },
        );
    }
}

fn cost(message: &Message) -> usize {
    message.mad.len().max(MAD_SIZE)
}

impl Exchange {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            buffer: Mutex::new(vec![0; MAD_SIZE]),
            start: Instant::now(),
        }
    }

    /// Forgets every request and message.
    pub(crate) fn clear(&self) {
        *self.state.lock() = State::default();
    }

    /// Sends a message. What becomes of a request is for [`Self::receive`] to tell.
    pub(crate) fn send(&self, port: &dyn Port, delivery: &Delivery, mad: &[u8]) -> Outcome {
        match delivery.retry {
            Some(retry) => self
                .ask(port, delivery.to, mad.to_vec(), retry, false)
                .map(drop),
            None => port
                .send(&delivery.to, mad, Duration::ZERO)
                .map_err(rejection),
        }
    }

    /// Sends a request, and waits for what becomes of it.
    pub(crate) fn request(
        &self,
        port: &dyn Port,
        to: Address,
        mad: &[u8],
        retry: Retry,
    ) -> Outcome<Message> {
        let key = self.ask(port, to, mad.to_vec(), retry, true)?;
        let answer = self.wait(port, Duration::MAX, |state| {
            state
                .awaited
                .get_mut(&key)
                .map_or(Some(None), |slot| slot.take().map(Some))
        });
        let mut state = self.state.lock();
        state.awaited.remove(&key);
        state.end(key);
        answer?
            .flatten()
            .ok_or_else(|| Failure::new(RSM_ERROR_BUSY, "an engine has taken the port"))
    }

    /// The next message that no [`Self::request`] waits for.
    pub(crate) fn receive(&self, port: &dyn Port, wait: Duration) -> Outcome<Option<Message>> {
        self.wait(port, wait, |state| {
            let message = state.inbox.pop_front()?;
            state.queued -= cost(&message);
            Some(message)
        })
    }

    /// Makes `message` the next that is received.
    pub(crate) fn put_back(&self, message: Message) {
        let mut state = self.state.lock();
        state.queued += cost(&message);
        state.inbox.push_front(message);
        self.changed.notify_all();
    }

    fn ask(
        &self,
        port: &dyn Port,
        to: Address,
        mut mad: Vec<u8>,
        retry: Retry,
        is_awaited: bool,
    ) -> Outcome<Key> {
        let mut state = self.state.lock();
        if state.pending.len() >= MOST_REQUESTS {
            return fail(
                RSM_ERROR_BUSY,
                format!("{MOST_REQUESTS} requests are in flight already; receive some replies"),
            );
        }
        let mut key = key_of(&mad);
        if key.1 == 0 {
            while key.1 == 0 || state.is_in_use(key) {
                // Downwards from the top, away from the IDs of a caller that counts upwards.
                state.last_id = state.last_id.wrapping_sub(1);
                key.1 = state.last_id;
            }
            mad[12..16].copy_from_slice(&key.1.to_be_bytes());
        } else if state.is_in_use(key) {
            return fail(
                RSM_ERROR_BUSY,
                format!(
                    "transaction {:#x} is still in flight; give each request its own ID, or 0",
                    key.1
                ),
            );
        }
        port.send(&to, &mad, retry.timeout).map_err(rejection)?;
        if is_awaited {
            state.awaited.insert(key, None);
        }
        state.begin(
            key,
            self.start.elapsed(),
            Pending {
                to,
                mad,
                retry,
                deadline: Duration::ZERO,
                is_awaited,
            },
        );
        Ok(key)
    }

    fn wait<T>(
        &self,
        port: &dyn Port,
        wait: Duration,
        mut take: impl FnMut(&mut State) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let until = self.start.elapsed().saturating_add(wait);
        let mut state = self.state.lock();
        let mut has_looked = false;
        loop {
            let (taken, left) = (take(&mut state), until.saturating_sub(self.start.elapsed()));
            if taken.is_some() || (has_looked && left.is_zero()) {
                return Ok(taken);
            }
            has_looked = true;
            match self.buffer.try_lock() {
                Some(mut buffer) => {
                    let read = self.read(port, &mut state, &mut buffer, left.min(SLICE));
                    self.changed.notify_all();
                    read?;
                }
                None => _ = self.changed.wait_for(&mut state, left.min(SLICE)),
            }
        }
    }

    /// Takes one message from the port, and deals with the deadlines that have passed.
    fn read(
        &self,
        port: &dyn Port,
        state: &mut MutexGuard<'_, State>,
        buffer: &mut Vec<u8>,
        wait: Duration,
    ) -> Outcome {
        let due = state
            .deadlines
            .first()
            .map_or(Duration::MAX, |(deadline, _)| *deadline);
        let wait = wait.min(due.saturating_sub(self.start.elapsed()));
        let received = MutexGuard::unlocked(state, || receive_whole(port, buffer, wait))?;
        let now = self.start.elapsed();
        match received {
            Received::Mad { from, len } => state.arrive(from, &buffer[..len]),
            Received::Expired { to, len } if Header::read_padded(buffer).method().is_response() => {
                let fate = Fate::Rejected("the peer did not take a response".to_owned());
                state.deliver(
                    false,
                    Message {
                        fate,
                        address: to,
                        mad: buffer[..len].to_vec(),
                    },
                );
            }
            Received::Expired { .. } => state.try_again(port, key_of(buffer), now),
            Received::Nothing | Received::TooLarge { .. } => {}
        }
        // A caller that was away may have its replies waiting in the port, so those are read first.
        state.late_reads = if due <= now { state.late_reads + 1 } else { 0 };
        if received == Received::Nothing || state.late_reads > MOST_REQUESTS {
            while let Some(&(_, key)) = state
                .deadlines
                .first()
                .filter(|(deadline, _)| *deadline <= now)
            {
                state.try_again(port, key, now);
            }
        }
        buffer.truncate(MAD_SIZE);
        buffer.shrink_to(1 << 20);
        Ok(())
    }
}

fn receive_whole(port: &dyn Port, buffer: &mut Vec<u8>, wait: Duration) -> Result<Received, Error> {
    match port.receive(buffer, wait)? {
        Received::TooLarge { len } if len > RSM_MAX_MESSAGE => Err(Error::new(
            ErrorKind::Closed,
            format!("a message of {len} bytes, which is over the limit, blocks the port"),
        )),
        Received::TooLarge { len } => {
            buffer.resize(len, 0);
            port.receive(buffer, Duration::ZERO)
        }
        received => Ok(received),
    }
}
