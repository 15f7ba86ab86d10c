//! RMPP in user space (IBA vol. 1, 13.6), with no I/O and no clock.
//!
//! Feed it with [`Rmpp::send`], [`Rmpp::handle_packet`] and [`Rmpp::handle_timeout`]; after each, drain
//! [`Rmpp::poll_output`]. Time is a `Duration` since any start.

mod receiver;
mod sender;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rsm_wire::{Address, Mad, Method, RmppHeader, RmppType};

use receiver::{Finished, Reassembly};
use sender::Transfer;

/// The most transfers under way in each direction.
pub const MAX_TRANSFERS: usize = 4096;
/// The most bytes that they hold together, in each direction.
pub const MAX_HELD: usize = 256 << 20;
/// The longest request that is taken. Anybody can send one, and real ones have a few KiB.
pub const MAX_REQUEST: usize = 64 << 10;

/// What the caller must do.
#[derive(Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "the large one is the common one")]
pub enum Output {
    /// Send this packet.
    Transmit(Address, Mad),
    /// A whole message has arrived.
    Deliver(Address, Vec<u8>),
}

/// The status of a STOP or an ABORT.
#[derive(Clone, Copy, Debug)]
enum Fault {
    NoResources = 1,
    TooSlow = 118,
    BadLength = 119,
    BadSegment = 120,
    BadType = 121,
    WindowTooSmall = 122,
    SegmentTooBig = 123,
    BadStatus = 124,
    BadVersion = 125,
    TooManyRetries = 126,
}

/// Names a transfer. A request and its reply differ only in `is_response`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    transaction: u64,
    lid: u16,
    qp: u32,
    gid: Option<u128>,
    class: u8,
    is_response: bool,
}

impl Key {
    fn new(peer: &Address, header: &RmppHeader) -> Self {
        Self {
            transaction: header.transaction_id(),
            lid: peer.lid.0,
            qp: peer.qp,
            gid: peer.global.map(|route| route.gid.0),
            class: header.class().0,
            is_response: header.method().0 & 0x80 != 0,
        }
    }

    /// The receiver's packets have the response bit of the data's the other way round.
    fn opposite(self) -> Self {
        Self {
            is_response: !self.is_response,
            ..self
        }
    }
}

/// Every transfer of one port.
#[derive(Default)]
pub struct Rmpp {
    outgoing: BTreeMap<Key, Transfer>,
    outgoing_bytes: usize,
    incoming: BTreeMap<Key, Reassembly>,
    incoming_bytes: usize,
    finished: Finished,
    outputs: VecDeque<Output>,
    /// No later than the earliest deadline.
    next_check: Option<Duration>,
}

impl Rmpp {
    /// Takes a packet whose RMPP header is active, and ignores any other.
    pub fn handle_packet(&mut self, now: Duration, from: &Address, packet: &Mad) {
        let header = RmppHeader::read_padded(packet.as_bytes());
        if !header.class().has_rmpp() || !header.active() {
            return;
        }
        let key = Key::new(from, &header);
        let outcome = match header.rmpp_type() {
            RmppType::STOP | RmppType::ABORT => {
                log::debug!(
                    "LID {} ended a transfer with status {}",
                    from.lid,
                    header.rmpp_status()
                );
                return self.end(key);
            }
            _ if header.rmpp_version() != 1 => Err(Fault::BadVersion),
            _ if header.rmpp_status() != 0 => Err(Fault::BadStatus),
            RmppType::DATA => self.handle_data(now, key, from, packet),
            RmppType::ACK => self.handle_ack(now, key.opposite(), &header),
            _ => Err(Fault::BadType),
        };
        if let Err(fault) = outcome {
            self.end(key);
            self.outputs
                .push_back(refusal(from, answer_to(&header), fault));
        }
    }

    /// Resends and gives up what is due.
    pub fn handle_timeout(&mut self, now: Duration) {
        if self.next_check.is_some_and(|due| due <= now) {
            self.resend_due(now);
            self.abandon_stalled(now);
            let sending = self.outgoing.values().map(|transfer| transfer.deadline);
            let receiving = self.incoming.values().map(|reassembly| reassembly.deadline);
            self.next_check = sending.chain(receiving).min();
        }
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.next_check
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// The bytes of the messages under way, in both directions.
    pub fn held_bytes(&self) -> usize {
        self.outgoing_bytes + self.incoming_bytes
    }

    fn check_by(&mut self, deadline: Duration) {
        self.next_check = Some(self.next_check.map_or(deadline, |due| due.min(deadline)));
    }

    /// Ends the transfer that the peer's packet with this key belongs to, whichever way it runs.
    fn end(&mut self, key: Key) {
        self.take_incoming(key);
        self.take_outgoing(key.opposite());
    }
}

/// The header of a packet that goes the other way.
fn answer_to(header: &RmppHeader) -> RmppHeader {
    header.with_method(Method(header.method().0 ^ 0x80))
}

fn control(
    to: &Address,
    header: RmppHeader,
    kind: RmppType,
    status: u8,
    segment: u32,
    window: u32,
) -> Output {
    let header = header
        .with_rmpp_version(1)
        .with_rmpp_type(kind)
        .with_active(true)
        .with_first(false)
        .with_last(false)
        .with_rmpp_status(status)
        .with_segment(segment)
        .with_length_or_window(window);
    Output::Transmit(*to, Mad::join(header, []))
}

fn refusal(to: &Address, header: RmppHeader, fault: Fault) -> Output {
    log::debug!("ending a transfer with LID {}: {fault:?}", to.lid);
    let kind = if matches!(fault, Fault::NoResources) {
        RmppType::STOP
    } else {
        RmppType::ABORT
    };
    control(to, header, kind, fault as u8, 0, 0)
}
