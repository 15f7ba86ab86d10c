//! What Linux's MAD layer does and IB_MGT does not: choosing packets by binding, and RMPP.
//!
//! ```text
//! library's thread -> Intake -+-> inbox -> Port::receive
//!                             |     ^
//!       Port::send -----------+-> worker (RMPP, refusals) -> IB_MGT
//! ```
//!
//! Nothing is sent from inside a callback, which the library may not allow.

use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::RwLock;
use rsm_plugin::Binding;
use rsm_wire::{Address, Mad, Method, RmppHeader, RmppType, Smp, Status, oui_of};

use crate::ib_mgt::Handles;
use crate::rmpp::{Output, Rmpp};

/// The most messages that wait in the inbox, or for the worker.
pub(crate) const QUEUE_LENGTH: usize = 16_384;

pub(crate) type Message = (Address, Vec<u8>);

pub(crate) enum Work {
    Send(Message),
    Packet(Address, Mad),
    Refuse(Address, Mad),
    Stop,
}

pub(crate) struct Intake {
    pub(crate) bindings: RwLock<Vec<Binding>>,
    /// The upper half of our requests' transaction IDs.
    pub(crate) tag: u32,
    pub(crate) inbox: Sender<Message>,
    pub(crate) worker: Sender<Work>,
}

impl Intake {
    pub(crate) fn take(&self, from: Address, mad: Mad) {
        let header = RmppHeader::read_padded(mad.as_bytes());
        let is_rmpp = header.class().has_rmpp() && header.active();
        let is_control = is_rmpp && header.rmpp_type() != RmppType::DATA;
        let wants = |binding: &&Binding| {
            binding.class == mad.class()
                && if is_control {
                    true
                } else if mad.method().is_response() {
                    (mad.transaction_id() >> 32) as u32 == self.tag
                } else {
                    binding.version == mad.class_version()
                        && binding.takes(mad.method())
                        && (!binding.class.has_oui() || binding.oui == oui_of(mad.as_bytes()))
                }
        };
        let binding = self.bindings.read().iter().find(wants).copied();
        let queued = match binding {
            Some(binding) if binding.rmpp && is_rmpp => {
                self.worker.try_send(Work::Packet(from, mad)).is_ok()
            }
            Some(_) => self.inbox.try_send((from, mad.as_bytes().to_vec())).is_ok(),
            None if matches!(mad.method(), Method::GET | Method::SET) => {
                self.worker.try_send(Work::Refuse(from, mad)).is_ok()
            }
            None => true,
        };
        if !queued {
            log::debug!(
                "dropped a MAD from LID {}: {QUEUE_LENGTH} are waiting",
                from.lid
            );
        }
    }
}

/// Runs until [`Work::Stop`].
pub(crate) fn work(handles: &Handles, queue: &Receiver<Work>, inbox: &Sender<Message>) {
    let start = Instant::now();
    let mut rmpp = Rmpp::default();
    let transmit = |to: &Address, mad: Mad| {
        if let Err(error) = handles.of(mad.class()).send(to, mad) {
            log::debug!("a packet to LID {} is lost: {error}", to.lid);
        }
    };
    loop {
        let work = match rmpp.poll_timeout() {
            Some(due) => queue.recv_deadline(start + due),
            None => queue.recv().map_err(RecvTimeoutError::from),
        };
        let now = start.elapsed();
        match work {
            Ok(Work::Send((to, message))) => {
                if !rmpp.send(now, &to, message) {
                    log::warn!(
                        "dropped a message to LID {}: too many transfers are under way",
                        to.lid
                    );
                }
            }
            Ok(Work::Packet(from, packet)) => rmpp.handle_packet(now, &from, &packet),
            Ok(Work::Refuse(from, request)) => transmit(&from, refusal(request)),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Work::Stop) | Err(RecvTimeoutError::Disconnected) => return,
        }
        rmpp.handle_timeout(now);
        while let Some(output) = rmpp.poll_output() {
            match output {
                Output::Transmit(to, packet) => transmit(&to, packet),
                Output::Deliver(from, message) => {
                    if inbox.try_send((from, message)).is_err() {
                        log::debug!(
                            "dropped a message from LID {}: {QUEUE_LENGTH} are waiting",
                            from.lid
                        );
                    }
                }
            }
        }
    }
}

/// The answer to a Get or a Set that nobody takes.
fn refusal(request: Mad) -> Mad {
    let mut reply = Mad::from(Smp::from(request).reply(Status::BAD_ATTRIBUTE));
    if request.class().has_rmpp() {
        reply.as_bytes_mut()[24..RmppHeader::SIZE].fill(0);
    }
    reply
}
