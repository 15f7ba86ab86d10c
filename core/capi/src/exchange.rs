//! Requests and messages on a port that has no engine, shared by any number of threads.
//!
//! There is no thread here. Of the callers that wait, one reads the port and repeats the requests
//! that are due, and leaves each message where its owner will look.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rsm_engine::{
    Error, ErrorKind, Port, Retry, Sent, TransactionId, Transactions, Waker, receive_whole,
};
use rsm_plugin::Received;
use rsm_plugin::abi::{RSM_ERROR_BUSY, RSM_MAX_MESSAGE};
use rsm_wire::{Address, Header, MAD_SIZE};

use crate::alarm::Alarm;
use crate::status::{Failure, Outcome, RSM_ERROR_REJECTED, fail};

const MOST_REQUESTS: usize = 16_384;
/// What may wait for a receive call, in bytes. Past it, new messages are dropped.
const MOST_QUEUED: usize = 2 * RSM_MAX_MESSAGE;

pub(crate) enum Fate {
    Arrived,
    TimedOut,
    /// The port refused a repeat of the request.
    Refused(Error),
    /// The peer did not take a response.
    NotTaken,
}

/// A message from the wire, or one of ours that failed.
pub(crate) struct Message {
    pub(crate) fate: Fate,
    pub(crate) address: Address,
    pub(crate) mad: Vec<u8>,
}

/// Who takes what becomes of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Taker {
    /// The thread that waits for this very reply.
    Requester,
    /// The thread that has the [`Errand`].
    Errand,
    Inbox,
}

#[derive(Default)]
struct State {
    pending: Transactions<Sent<Taker>>,
    awaited: BTreeMap<TransactionId, Option<Message>>,
    inbox: VecDeque<Message>,
    errand: VecDeque<Message>,
    queued: usize,
    dropped: u64,
    late_reads: usize,
    /// How many receives that find nothing should return at once.
    wakes: usize,
}

pub(crate) struct Exchange {
    port: Arc<dyn Port>,
    waker: Waker,
    alarm: Alarm,
    state: Mutex<State>,
    changed: Condvar,
    /// Held by the thread that reads the port.
    buffer: Mutex<Vec<u8>>,
    /// Held with the [`Errand`]. Two at once would only crowd the fabric.
    errand: Mutex<()>,
    start: Instant,
}

/// Many requests of one thread, whose replies it takes as they come.
pub(crate) struct Errand<'a> {
    exchange: &'a Exchange,
    _turn: MutexGuard<'a, ()>,
}

impl Errand<'_> {
    pub(crate) fn ask(&mut self, to: Address, mad: &[u8], retry: Retry) -> Outcome<TransactionId> {
        self.exchange.ask(to, mad, retry, Taker::Errand)
    }

    pub(crate) fn cancel(&mut self, id: TransactionId) {
        self.exchange.state.lock().pending.end(id);
    }

    pub(crate) fn next(&mut self, wait: Duration) -> Outcome<Option<(TransactionId, Message)>> {
        let message = self.exchange.wait(wait, |state| state.errand.pop_front())?;
        Ok(message.map(|message| (TransactionId::of(&message.mad), message)))
    }
}

impl Drop for Errand<'_> {
    fn drop(&mut self) {
        let state = &mut *self.exchange.state.lock();
        let own = state
            .pending
            .iter()
            .filter(|(_, sent)| sent.owner == Taker::Errand);
        for id in Vec::from_iter(own.map(|(id, _)| id)) {
            state.pending.end(id);
        }
        state.errand.clear();
    }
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
    fn is_in_use(&self, id: TransactionId) -> bool {
        self.pending.get(id).is_some() || self.awaited.contains_key(&id)
    }

    fn deliver(&mut self, taker: Taker, fate: Fate, address: Address, mad: Vec<u8>) {
        let message = Message { fate, address, mad };
        if taker == Taker::Requester {
            self.awaited
                .insert(TransactionId::of(&message.mad), Some(message));
        } else if taker == Taker::Errand {
            self.errand.push_back(message);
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
        let request = is_reply.then(|| self.pending.end(TransactionId::of(mad)));
        let taker = request.flatten().map_or(Taker::Inbox, |sent| sent.owner);
        self.deliver(taker, Fate::Arrived, address, mad.to_vec());
    }

    fn try_again(&mut self, port: &dyn Port, id: TransactionId, now: Duration) {
        if let Some((sent, error)) = self.pending.repeat(port, id, now) {
            let fate = error.map_or(Fate::TimedOut, Fate::Refused);
            self.deliver(sent.owner, fate, sent.to, sent.mad);
        }
    }
}

fn cost(message: &Message) -> usize {
    message.mad.len().max(MAD_SIZE)
}

impl Exchange {
    pub(crate) fn new(port: Arc<dyn Port>, waker: Waker, alarm: Alarm) -> Self {
        Self {
            port,
            waker,
            alarm,
            state: Mutex::default(),
            changed: Condvar::new(),
            buffer: Mutex::default(),
            errand: Mutex::default(),
            start: Instant::now(),
        }
    }

    pub(crate) fn errand(&self) -> Errand<'_> {
        Errand {
            exchange: self,
            _turn: self.errand.lock(),
        }
    }

    /// Forgets every request and message.
    pub(crate) fn clear(&self) {
        let mut state = self.state.lock();
        *state = State::default();
        self.stir(&state);
    }

    pub(crate) fn wake(&self) {
        let mut state = self.state.lock();
        state.wakes += 1;
        self.stir(&state);
    }

    /// Has every thread that waits look at the state again.
    fn stir(&self, state: &State) {
        if self.buffer.is_locked() {
            self.waker.wake();
        }
        self.changed.notify_all();
        self.set_alarm(state);
    }

    fn set_alarm(&self, state: &State) {
        self.alarm.set(|| match state.inbox.is_empty() {
            true => Some(
                state
                    .pending
                    .next_deadline()?
                    .saturating_sub(self.start.elapsed()),
            ),
            false => Some(Duration::ZERO),
        });
    }

    /// Sends a message. What becomes of a request is for [`Self::receive`] to tell.
    pub(crate) fn send(&self, to: Address, mad: &[u8], retry: Option<Retry>) -> Outcome {
        match retry {
            Some(retry) => self.ask(to, mad, retry, Taker::Inbox).map(drop),
            None => self.port.send(&to, mad, Duration::ZERO).map_err(rejection),
        }
    }

    /// Sends a request, and waits for what becomes of it.
    pub(crate) fn request(&self, to: Address, mad: &[u8], retry: Retry) -> Outcome<Message> {
        let id = self.ask(to, mad, retry, Taker::Requester)?;
        let answer = self.wait(Duration::MAX, |state| {
            state
                .awaited
                .get_mut(&id)
                .map_or(Some(None), |slot| slot.take().map(Some))
        });
        let mut state = self.state.lock();
        state.awaited.remove(&id);
        state.pending.end(id);
        answer?
            .flatten()
            .ok_or_else(|| Failure::new(RSM_ERROR_BUSY, "an engine has taken the port"))
    }

    /// The next message that no [`Self::request`] waits for.
    pub(crate) fn receive(&self, wait: Duration) -> Outcome<Option<Message>> {
        let taken = self.wait(wait, |state| {
            let Some(message) = state.inbox.pop_front() else {
                state.wakes = state.wakes.checked_sub(1)?;
                return Some(None);
            };
            state.queued -= cost(&message);
            Some(Some(message))
        });
        Ok(taken?.flatten())
    }

    /// Makes `message` the next that is received.
    pub(crate) fn put_back(&self, message: Message) {
        let mut state = self.state.lock();
        state.queued += cost(&message);
        state.inbox.push_front(message);
        self.stir(&state);
    }

    fn ask(&self, to: Address, mad: &[u8], retry: Retry, owner: Taker) -> Outcome<TransactionId> {
        let mut state = self.state.lock();
        if state.pending.iter().len() >= MOST_REQUESTS {
            return fail(
                RSM_ERROR_BUSY,
                format!("{MOST_REQUESTS} requests are in flight already; receive some replies"),
            );
        }
        let (mut id, mut mad) = (TransactionId::of(mad), mad.to_vec());
        if id.number == 0 {
            id = state.pending.spare_id(id.class);
            mad[12..16].copy_from_slice(&id.number.to_be_bytes());
        }
        if state.is_in_use(id) {
            return fail(
                RSM_ERROR_BUSY,
                format!(
                    "transaction {:#x} is still in flight; give each request its own ID, or 0",
                    id.number
                ),
            );
        }
        self.port
            .send(&to, &mad, retry.timeout)
            .map_err(rejection)?;
        if owner == Taker::Requester {
            state.awaited.insert(id, None);
        }
        let first = state.pending.next_deadline();
        state
            .pending
            .begin(id, self.start.elapsed(), retry, Sent { to, mad, owner });
        if state.pending.next_deadline() != first {
            self.stir(&state);
        }
        Ok(id)
    }

    fn wait<T>(
        &self,
        wait: Duration,
        mut take: impl FnMut(&mut State) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let until = self.start.elapsed().saturating_add(wait);
        let mut state = self.state.lock();
        let mut has_looked = false;
        loop {
            let (taken, left) = (take(&mut state), until.saturating_sub(self.start.elapsed()));
            if taken.is_some() || (has_looked && left.is_zero()) {
                self.set_alarm(&state);
                return Ok(taken);
            }
            has_looked = true;
            match self.buffer.try_lock() {
                Some(mut buffer) => {
                    let read = self.read(&mut state, &mut buffer, left);
                    self.set_alarm(&state);
                    self.changed.notify_all();
                    read?;
                }
                None => _ = self.changed.wait_for(&mut state, left),
            }
        }
    }

    /// Takes one message from the port, and deals with the deadlines that have passed.
    fn read(
        &self,
        state: &mut MutexGuard<'_, State>,
        buffer: &mut Vec<u8>,
        wait: Duration,
    ) -> Outcome {
        let port = &*self.port;
        let due = state.pending.next_deadline().unwrap_or(Duration::MAX);
        let wait = wait.min(due.saturating_sub(self.start.elapsed()));
        let received = MutexGuard::unlocked(state, || receive_whole(port, buffer, wait))?;
        let now = self.start.elapsed();
        match received {
            Received::Mad { from, len } => state.arrive(from, &buffer[..len]),
            Received::Expired { to, len } if Header::read_padded(buffer).method().is_response() => {
                state.deliver(Taker::Inbox, Fate::NotTaken, to, buffer[..len].to_vec());
            }
            Received::Expired { .. } => state.try_again(port, TransactionId::of(buffer), now),
            Received::TooLarge { len } => {
                log::warn!("dropped a message of {len} bytes, which is over the limit")
            }
            Received::Nothing => {}
        }
        // A caller that was away may have its replies waiting in the port, so those are read first.
        state.late_reads = if due <= now { state.late_reads + 1 } else { 0 };
        if received == Received::Nothing || state.late_reads > MOST_REQUESTS {
            while let Some(id) = state.pending.due(now) {
                state.try_again(port, id, now);
            }
        }
        Ok(())
    }
}
