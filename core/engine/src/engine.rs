//! The core: MADs and the time go in; MADs, replies and deadlines come out.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rsm_plugin::Binding;
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, AttributeId, Class, Header, MAD_SIZE, Method};

use crate::dispatch::{Dispatcher, Fate, Target};
use crate::transactions::{Next, TransactionId, Transactions};
use crate::{
    Claim, Count, Counters, DropReason, Error, ErrorKind, Handle, Handler, Limits, Options, Pool,
    ReceiverPlugin, Request, Result, Retry, Wrapper,
};

/// Something for the engine's owner.
#[derive(Debug, PartialEq, Eq)]
pub enum Input<'a, T> {
    /// The reply to [`Engine::request`].
    Reply {
        token: T,
        from: Address,
        mad: &'a [u8],
    },
    /// A request that used up its tries.
    TimedOut { token: T },
    /// A request from outside that the owner took with [`Engine::claim`].
    Request { from: Address, mad: &'a [u8] },
}

/// A message to put on the wire.
#[derive(Debug)]
pub struct Transmit<'a> {
    pub to: &'a Address,
    pub mad: &'a [u8],
    /// Zero when no reply is expected.
    pub reply_within: Duration,
}

/// The pool, the transactions and the dispatcher of one port. `T` tells the owner's requests apart.
///
/// A [`Driver`](crate::Driver) runs it on a port. On virtual time, feed [`Self::handle_mad`], call
/// [`Self::advance`] at [`Self::poll_timeout`] until it yields nothing, and after every call drain
/// [`Self::poll_transmit`]. Queued requests then run inside `advance`, and no thread is started.
pub struct Engine<T> {
    pool: Pool,
    transactions: Transactions<T>,
    pub(crate) dispatcher: Dispatcher,
    outbox: VecDeque<Handle>,
    /// The wrapper behind the last [`Transmit`], if nothing else needs it.
    sent: Option<Handle>,
    lease_end: Duration,
    counters: Arc<Counters>,
}

impl<T> Engine<T> {
    /// `seed` varies the transaction IDs. `subnet` is what plugins may read, where a manager runs.
    pub fn new(limits: Limits, seed: u32, subnet: Option<PassiveLock>) -> Self {
        let counters = Arc::<Counters>::default();
        Self {
            pool: Pool::new(seed),
            transactions: Transactions::default(),
            dispatcher: Dispatcher::new(limits, subnet, Arc::clone(&counters)),
            outbox: VecDeque::new(),
            sent: None,
            lease_end: Duration::MAX,
            counters,
        }
    }

    /// Has these requests handed to the owner. Like the two calls below, it refuses a clash by name.
    pub fn claim(&mut self, name: &str, claims: &[Claim]) -> Result<()> {
        self.dispatcher.add(name, claims, Target::Owner)
    }

    /// Adds one of the host's own receivers. They share one queue, and so one order per requester.
    pub fn add_handler(
        &mut self,
        name: &str,
        claims: &[Claim],
        handler: Arc<dyn Handler>,
    ) -> Result<()> {
        self.dispatcher.add(name, claims, Target::Handler(handler))
    }

    /// Adds a plugin. It has a queue and workers of its own, so it can hold up nobody else.
    pub fn add_receiver(&mut self, receiver: ReceiverPlugin) -> Result<()> {
        let info = Arc::clone(receiver.info());
        self.dispatcher
            .add(&info.name, &info.claims, Target::Plugin(receiver))
    }

    /// Drops in silence each request of `class` that `gate` refuses, whoever claims it.
    pub fn set_gate(&mut self, class: Class, gate: impl Fn(&Request<'_>) -> bool + Send + 'static) {
        self.dispatcher.set_gate(class, Box::new(gate));
    }

    /// Gives every plugin the host's new options. A plugin that refuses them is logged.
    pub fn reconfigure(&mut self, host: &Options) {
        self.dispatcher.reconfigure(host);
    }

    /// What a port must bind for the claims so far.
    pub fn bindings(&self) -> Vec<Binding> {
        self.dispatcher.bindings()
    }

    /// Sends a request, again if need be, until a reply or a timeout brings `token` back.
    ///
    /// The engine writes the transaction ID. It fails only for a message with no header, and with
    /// [`ErrorKind::Busy`] when all of the pool is in use.
    pub fn request(
        &mut self,
        now: Duration,
        to: Address,
        mad: &[u8],
        retry: Retry,
        token: T,
    ) -> Result<Handle> {
        Header::read(mad).map_err(|error| Error::invalid(error.to_string()))?;
        let (handle, wrapper) = self.enqueue(to).ok_or_else(|| {
            let limit = Pool::CAPACITY;
            Error::new(
                ErrorKind::Busy,
                format!("{limit} MADs are in flight already; wait for some replies"),
            )
        })?;
        wrapper.set(mad);
        wrapper.bytes_mut()[8..16].copy_from_slice(&u64::from(handle.0).to_be_bytes());
        let id = TransactionId::of(wrapper.bytes());
        self.counters.add(Count::Requests);
        self.transactions.begin(id, now, retry, token);
        Ok(handle)
    }

    /// After `end`, a Set that configures a device gets no further try, and times out.
    pub fn lease_sets(&mut self, end: Duration) {
        self.lease_end = end;
    }

    /// Whether a request is neither answered nor forgotten.
    pub fn awaits(&self, id: TransactionId) -> bool {
        self.transactions.get(id).is_some()
    }

    /// Forgets a request, if it still waits.
    pub fn cancel(&mut self, handle: Handle) -> Option<T> {
        let token = self.transactions.end(self.id_of(handle)?)?;
        self.pool.give_back(handle);
        Some(token)
    }

    /// Sends a message as it is, once, and expects no reply.
    pub fn send(&mut self, to: Address, mad: &[u8]) {
        if let Some((_, wrapper)) = self.enqueue(to) {
            wrapper.set(mad);
        }
    }

    /// Takes a message from the wire.
    pub fn handle_mad<'a>(
        &mut self,
        now: Duration,
        from: Address,
        mad: &'a [u8],
    ) -> Option<Input<'a, T>> {
        self.counters.add(Count::Received);
        let Some(header) = Header::read(mad).ok().filter(|header| {
            header.base_version() == 1 && (mad.len() >= MAD_SIZE || !header.class().is_smp())
        }) else {
            self.counters.add_drop(DropReason::Malformed);
            return None;
        };
        if header.method().is_response() {
            let Some(token) = self
                .waiting_for(&header)
                .and_then(|id| self.cancel(Handle(id.number)))
            else {
                self.counters.add_drop(DropReason::LateReply);
                return None;
            };
            return Some(Input::Reply { token, from, mad });
        }
        let Some((handle, reply)) = self.pool.take(from) else {
            self.counters.add_drop(DropReason::PoolEmpty);
            return None;
        };
        let request = Request {
            mad,
            from,
            now,
            may_block: false,
        };
        let fate = self.dispatcher.dispatch(&header, &request, reply);
        self.send_or_give_back(handle);
        (fate == Fate::ForOwner).then_some(Input::Request { from, mad })
    }

    /// Takes the transport's word that a try at `mad`, a request of ours, will get no reply.
    pub fn handle_expired(&mut self, now: Duration, mad: &[u8]) -> Option<Input<'static, T>> {
        let header = Header::read(mad)
            .ok()
            .filter(|header| !header.method().is_response())?;
        self.try_again(now, self.waiting_for(&header)?)
    }

    /// Takes the transport's word that it still has the last try of a request, and so did not send
    /// this one.
    pub(crate) fn handle_busy(&mut self, id: TransactionId) {
        self.transactions.refund(id);
    }

    /// Does what is due, and yields the next request that has timed out.
    pub fn advance(&mut self, now: Duration) -> Option<Input<'static, T>> {
        while self.dispatcher.has_work_for_owner() {
            let Some((handle, reply)) = self.pool.take(Address::default()) else {
                break;
            };
            self.dispatcher.run_one(now, reply);
            self.send_or_give_back(handle);
        }
        while let Some(id) = self.transactions.due(now) {
            if let Some(timed_out) = self.try_again(now, id) {
                return Some(timed_out);
            }
        }
        None
    }

    /// When [`Self::advance`] next has something to do. It may be in the past.
    pub fn poll_timeout(&self) -> Option<Duration> {
        if self.dispatcher.has_work_for_owner() && self.pool.in_use() < Pool::CAPACITY {
            return Some(Duration::ZERO);
        }
        self.transactions.next_deadline()
    }

    /// The next message to send.
    pub fn poll_transmit(&mut self) -> Option<Transmit<'_>> {
        if let Some(sent) = self.sent.take() {
            self.pool.give_back(sent);
        }
        // A request can be cancelled before it leaves.
        let handle = std::iter::from_fn(|| self.outbox.pop_front())
            .find(|&handle| self.pool.get(handle).is_some())?;
        let timeout = self
            .id_of(handle)
            .and_then(|id| self.transactions.timeout(id));
        self.sent = timeout.is_none().then_some(handle);
        let wrapper = self.pool.get(handle)?;
        Some(Transmit {
            to: &wrapper.address,
            mad: wrapper.bytes(),
            reply_within: timeout.unwrap_or_default(),
        })
    }

    /// How many requests wait for a reply.
    pub(crate) fn waiting(&self) -> usize {
        self.transactions.iter().len()
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// For an owner that borrows wrappers of its own. It must give back no others.
    pub fn pool_mut(&mut self) -> &mut Pool {
        &mut self.pool
    }

    pub fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    fn enqueue(&mut self, to: Address) -> Option<(Handle, &mut Wrapper)> {
        let taken = self.pool.take(to);
        match &taken {
            Some((handle, _)) => self.outbox.push_back(*handle),
            None => _ = self.counters.add_drop(DropReason::PoolEmpty),
        }
        taken
    }

    fn send_or_give_back(&mut self, handle: Handle) {
        if self
            .pool
            .get(handle)
            .is_some_and(|reply| !reply.bytes().is_empty())
        {
            self.outbox.push_back(handle);
        } else {
            self.pool.give_back(handle);
        }
    }

    /// The ID in a wrapper's message, if that is the wrapper's own, as in a request of ours.
    fn id_of(&self, handle: Handle) -> Option<TransactionId> {
        Some(TransactionId::of(self.pool.get(handle)?.bytes())).filter(|id| id.number == handle.0)
    }

    /// The transaction that a reply or an expired request belongs to.
    fn waiting_for(&self, header: &Header) -> Option<TransactionId> {
        let id = TransactionId::of(header.as_bytes());
        self.transactions.get(id)?;
        let asked = Header::read(self.pool.get(Handle(id.number))?.bytes()).ok()?;
        // Only the SA answers with another attribute: PathRecords, for a MultiPathRecord.
        (asked.attribute() == header.attribute() || !asked.class().is_smp()).then_some(id)
    }

    fn try_again(&mut self, now: Duration, id: TransactionId) -> Option<Input<'static, T>> {
        let handle = Handle(id.number);
        let header = Header::read_padded(self.pool.get(handle)?.bytes());
        let configures = header.class().is_smp()
            && header.method() == Method::SET
            && header.attribute() != AttributeId::SM_INFO;
        let next = match configures && now > self.lease_end {
            true => Next::GiveUp(self.transactions.end(id)?),
            false => self.transactions.expire(id, now)?,
        };
        if let Next::GiveUp(token) = next {
            self.pool.give_back(handle);
            self.counters.add(Count::Timeouts);
            return Some(Input::TimedOut { token });
        }
        self.counters.add(Count::Retries);
        self.outbox.push_back(handle);
        None
    }
}
