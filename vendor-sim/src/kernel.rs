//! What Linux's MAD layer does between a port and the programs on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rsm_plugin::{Binding, Error, ErrorKind, Result};
use rsm_topology::End;
use rsm_wire::{Address, Class, Header, MAD_SIZE, RmppHeader, RmppType, oui_of};

use crate::rmpp::Reassemblies;

const MOST_BINDINGS: usize = 32;
/// Past either limit, what arrives for a program that does not read is dropped.
const MOST_QUEUED: usize = 200_000;
const MOST_QUEUED_BYTES: usize = 256 << 20;
/// The most requests of one program that wait for replies.
const MOST_WAITING: usize = 200_000;

/// A program attached to a port. The number is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(u32);

/// What a client receives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The sender, or where an expired request was sent.
    pub address: Address,
    /// A whole message, or the header of an expired request.
    pub bytes: Vec<u8>,
    /// Whether it is a request of the client's own that got no reply in time.
    pub expired: bool,
}

#[derive(Default)]
pub(crate) struct Kernel {
    clients: BTreeMap<ClientId, Client>,
    by_port: BTreeSet<(End, ClientId)>,
    /// Those whose inbox has filled since it was last empty.
    ready: BTreeSet<ClientId>,
    waiting: BTreeMap<Transaction, Waiting>,
    expiries: BTreeSet<(Duration, Transaction)>,
    attached: u32,
    pub(crate) reassemblies: Reassemblies,
}

pub(crate) struct Client {
    pub(crate) end: End,
    pub(crate) is_sm: bool,
    /// Whether its next wait ends at once.
    pub(crate) is_woken: bool,
    is_bare: bool,
    bindings: Vec<Binding>,
    inbox: VecDeque<Delivery>,
    inbox_bytes: usize,
    waiting: usize,
}

/// A transaction ID, whose upper half is the client, and a class.
type Transaction = (u64, u8);

struct Waiting {
    deadline: Duration,
    to: Address,
    header: Header,
}

impl Kernel {
    pub(crate) fn attach(&mut self, end: End, is_bare: bool) -> ClientId {
        self.attached += 1;
        let id = ClientId(self.attached);
        let client = Client {
            end,
            is_sm: false,
            is_woken: false,
            is_bare,
            bindings: Vec::new(),
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            waiting: 0,
        };
        self.clients.insert(id, client);
        self.by_port.insert((end, id));
        id
    }

    pub(crate) fn detach(&mut self, id: ClientId) {
        if let Some(client) = self.clients.remove(&id) {
            self.by_port.remove(&(client.end, id));
            self.ready.remove(&id);
            let first = u64::from(id.0) << 32;
            let own = (first, 0)..=(first | u64::from(u32::MAX), u8::MAX);
            for (transaction, waiting) in self.waiting.extract_if(own, |_, _| true) {
                self.expiries.remove(&(waiting.deadline, transaction));
            }
        }
    }

    pub(crate) fn client(&self, id: ClientId) -> Result<&Client> {
        self.clients.get(&id).ok_or_else(closed)
    }

    pub(crate) fn client_mut(&mut self, id: ClientId) -> Result<&mut Client> {
        self.clients.get_mut(&id).ok_or_else(closed)
    }

    pub(crate) fn clients_at(&self, end: End) -> impl Iterator<Item = (ClientId, &Client)> {
        let ids = (self.by_port).range((end, ClientId(0))..=(end, ClientId(u32::MAX)));
        ids.map(|(_, id)| (*id, &self.clients[id]))
    }

    pub(crate) fn bind(&mut self, id: ClientId, new: &Binding, is_beside: bool) -> Result<()> {
        let (class, version) = (new.class, new.version);
        let refuse = |why: &str| Err(Error::invalid(format!("class {class} {why}")));
        if !matches!(class.0, 0x01..=0x4F | 0x81) {
            return refuse("is not a class that can be bound");
        }
        if new.rmpp && !class.has_rmpp() {
            return refuse("has no RMPP");
        }
        if class.has_oui() && new.oui == 0 {
            return refuse("needs a vendor's OUI");
        }
        let is_alike = |old: &Binding| (old.class, old.version) == (class, version);
        let others = self.clients_at(self.client(id)?.end);
        let mut held = (others.filter(|(other, _)| *other != id)).flat_map(|(_, c)| &c.bindings);
        if held.any(|old| is_alike(old) && old.oui == new.oui && old.methods & new.methods != 0) {
            return Err(Error::new(
                ErrorKind::Busy,
                format!("another program on this port takes these requests of class {class}"),
            ));
        }
        drop(held);
        let bindings = &mut self.client_mut(id)?.bindings;
        bindings.retain(|old| !is_alike(old) || is_beside && old.oui != new.oui);
        if bindings.len() >= MOST_BINDINGS {
            return refuse("would be one more than the 32 that a program can bind");
        }
        bindings.push(*new);
        Ok(())
    }

    pub(crate) fn unbind(&mut self, id: ClientId, class: Class, version: u8) -> Result<()> {
        let bindings = &mut self.client_mut(id)?.bindings;
        bindings.retain(|binding| (binding.class, binding.version) != (class, version));
        Ok(())
    }

    /// Checks a client's message, and returns it as it goes on the wire.
    pub(crate) fn submit(
        &mut self,
        id: ClientId,
        to: &Address,
        mad: &[u8],
        deadline: Option<Duration>,
    ) -> Result<Vec<u8>> {
        let client = self.client(id)?;
        let rmpp =
            RmppHeader::read(mad).map_err(|_| Error::invalid("a MAD has at least 36 bytes"))?;
        let class = rmpp.class();
        let of_class = client.bindings.iter().filter(|bound| bound.class == class);
        let binding = of_class.min_by_key(|bound| bound.misfit(mad));
        if binding.is_none() && !client.is_bare {
            return Err(Error::invalid(format!("class {class} is not bound")));
        }
        let is_segmented = binding.map_or(class.has_rmpp(), |bound| bound.rmpp) && rmpp.active();
        if mad.len() > MAD_SIZE && !is_segmented {
            return Err(Error::invalid("a MAD of over 256 bytes needs RMPP"));
        }
        let mut bytes = mad.to_vec();
        if is_segmented {
            mark_as_reassembled(&mut bytes, rmpp);
        } else {
            bytes.resize(MAD_SIZE, 0);
        }
        if client.is_bare || rmpp.method().is_response() {
            return Ok(bytes);
        }
        let transaction @ (transaction_id, _) = transaction(id, mad);
        let is_own_segment = class.has_rmpp() && rmpp.active() && !is_segmented;
        if !is_own_segment && self.waiting.contains_key(&transaction) {
            return Err(Error::new(
                ErrorKind::Busy,
                "a request with this class and transaction ID is still in flight",
            ));
        }
        let header = Header::read_padded(&bytes).with_transaction_id(transaction_id);
        bytes[..Header::SIZE].copy_from_slice(header.as_bytes());
        if let Some(deadline) = deadline.filter(|_| !self.waiting.contains_key(&transaction)) {
            let client = self.client_mut(id)?;
            if client.waiting == MOST_WAITING {
                let message =
                    format!("{MOST_WAITING} requests of this program wait for replies already");
                return Err(Error::new(ErrorKind::Busy, message));
            }
            client.waiting += 1;
            let waiting = Waiting {
                deadline,
                to: *to,
                header,
            };
            self.waiting.insert(transaction, waiting);
            self.expiries.insert((deadline, transaction));
        }
        Ok(bytes)
    }

    /// Queues a message for the client at `end` that it is for, or gives it back.
    pub(crate) fn deliver(
        &mut self,
        end: End,
        address: Address,
        bytes: Vec<u8>,
    ) -> Result<(), Vec<u8>> {
        let header = Header::read_padded(&bytes);
        let taker = if header.method().is_response() {
            (self.requester(end, &address, &header)).or_else(|| self.reassembler(end, &bytes))
        } else {
            self.responder(end, &header, &bytes)
        };
        let bare = || self.clients_at(end).find(|(_, client)| client.is_bare);
        let Some(id) = taker.or_else(|| bare().map(|(id, _)| id)) else {
            return Err(bytes);
        };
        let delivery = Delivery {
            address,
            bytes,
            expired: false,
        };
        self.enqueue(id, delivery);
        Ok(())
    }

    /// Whether a program on the port has bound this request.
    pub(crate) fn is_claimed(&self, end: End, bytes: &[u8]) -> bool {
        self.responder(end, &Header::read_padded(bytes), bytes)
            .is_some()
    }

    /// Whether the client that an RMPP packet is for leaves RMPP to the kernel.
    pub(crate) fn runs_rmpp_for(&self, end: End, bytes: &[u8]) -> Option<bool> {
        let header = RmppHeader::read(bytes).ok();
        let header = header.filter(|header| header.class().has_rmpp() && header.active())?;
        let named = match header.method().is_response() {
            true => Some(ClientId((header.transaction_id() >> 32) as u32)),
            false => self.responder(end, &Header::read_padded(bytes), bytes),
        };
        let clients = self
            .clients_at(end)
            .filter(|&(id, client)| Some(id) == named || client.is_bare);
        let (_, client) = clients.min_by_key(|(_, client)| client.is_bare)?;
        let mut bindings = client.bindings.iter();
        Some(bindings.find(|bound| bound.class == header.class())?.rmpp)
    }

    /// The client that still waits for this reply, which ends its wait.
    fn requester(&mut self, end: End, from: &Address, reply: &Header) -> Option<ClientId> {
        let transaction = (reply.transaction_id(), reply.class().0);
        let id = ClientId((reply.transaction_id() >> 32) as u32);
        let Waiting { to, .. } = self.waiting.get(&transaction)?;
        let is_as_asked = reply.class().is_smp()
            || to.global.is_some() == from.global.is_some() && to.path_bits == from.path_bits;
        if !is_as_asked || self.clients.get(&id)?.end != end {
            return None;
        }
        self.end_wait(transaction);
        Some(id)
    }

    /// Whose request this is, and whether it still waits for the reply.
    pub(crate) fn sender_of(&self, transaction_id: u64, class: Class) -> (ClientId, bool) {
        let waits = self.waiting.contains_key(&(transaction_id, class.0));
        (ClientId((transaction_id >> 32) as u32), waits)
    }

    pub(crate) fn abandon(&mut self, id: ClientId, request: &[u8]) {
        self.end_wait(transaction(id, request));
    }

    fn end_wait(&mut self, transaction: Transaction) -> Option<Waiting> {
        let waiting = self.waiting.remove(&transaction)?;
        self.expiries.remove(&(waiting.deadline, transaction));
        self.clients
            .get_mut(&ClientId((transaction.0 >> 32) as u32))?
            .waiting -= 1;
        Some(waiting)
    }

    /// The client that runs RMPP by itself, and so takes the segments of a reply at any time.
    fn reassembler(&self, end: End, bytes: &[u8]) -> Option<ClientId> {
        let segment = RmppHeader::read_padded(bytes);
        let id = ClientId((segment.transaction_id() >> 32) as u32);
        let client = self.clients.get(&id).filter(|client| client.end == end)?;
        let is_raw = |bound: &Binding| bound.class == segment.class() && !bound.rmpp;
        let is_segment = segment.class().has_rmpp() && segment.active();
        (is_segment && client.bindings.iter().any(is_raw)).then_some(id)
    }

    fn responder(&self, end: End, request: &Header, bytes: &[u8]) -> Option<ClientId> {
        let takes = |binding: &Binding| {
            (binding.class, binding.version) == (request.class(), request.class_version())
                && binding.takes(request.method())
                && (!binding.class.has_oui() || binding.oui == oui_of(bytes))
        };
        let mut clients = self.clients_at(end);
        let (id, _) = clients.find(|(_, client)| client.bindings.iter().any(takes))?;
        Some(id)
    }

    fn enqueue(&mut self, id: ClientId, delivery: Delivery) {
        let Some(client) = self.clients.get_mut(&id) else {
            return;
        };
        if client.inbox.len() < MOST_QUEUED && client.inbox_bytes < MOST_QUEUED_BYTES {
            if client.inbox.is_empty() {
                self.ready.insert(id);
            }
            client.inbox_bytes += delivery.bytes.len();
            client.inbox.push_back(delivery);
        }
    }

    pub(crate) fn peek(&self, id: ClientId) -> Option<&Delivery> {
        self.clients.get(&id)?.inbox.front()
    }

    pub(crate) fn take(&mut self, id: ClientId) -> Option<Delivery> {
        let client = self.clients.get_mut(&id)?;
        let delivery = client.inbox.pop_front()?;
        client.inbox_bytes -= delivery.bytes.len();
        Some(delivery)
    }

    pub(crate) fn poll_ready(&mut self) -> Option<ClientId> {
        self.ready.pop_first()
    }

    pub(crate) fn next_expiry(&self) -> Option<Duration> {
        self.expiries.first().map(|(deadline, _)| *deadline)
    }

    /// Ends the wait that is due first.
    pub(crate) fn expire_next(&mut self) {
        let Some((_, transaction)) = self.expiries.pop_first() else {
            return;
        };
        if let Some(Waiting { to, header, .. }) = self.end_wait(transaction) {
            let delivery = Delivery {
                address: to,
                bytes: header.as_bytes().to_vec(),
                expired: true,
            };
            self.enqueue(ClientId((transaction.0 >> 32) as u32), delivery);
        }
    }
}

fn transaction(id: ClientId, request: &[u8]) -> Transaction {
    let header = Header::read_padded(request);
    (
        u64::from(id.0) << 32 | header.transaction_id() & u64::from(u32::MAX),
        header.class().0,
    )
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the simulated port has been closed")
}

/// Gives a whole message the RMPP header of its first segment, which is what a receiver sees.
fn mark_as_reassembled(bytes: &mut [u8], header: RmppHeader) {
    let header = header
        .with_rmpp_version(1)
        .with_rmpp_type(RmppType::DATA)
        .with_first(true)
        .with_last(bytes.len() <= MAD_SIZE)
        .with_segment(1)
        .with_length_or_window((bytes.len() - RmppHeader::SIZE) as u32);
    bytes[..RmppHeader::SIZE].copy_from_slice(header.as_bytes());
}
