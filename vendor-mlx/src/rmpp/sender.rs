//! The sending side: a window of segments, sent again from the last ACK when time runs out.

use std::time::Duration;

use rsm_wire::{Address, Method, RmppHeader, RmppType, Segments};

use super::{Fault, Key, MAX_HELD, MAX_TRANSFERS, Output, Rmpp, control, refusal};

/// It doubles with each try, so that a loss is mended within a client's usual 200 ms and a slow
/// client still has 6 s.
const FIRST_WAIT: Duration = Duration::from_millis(25);
const RESENDS: u32 = 7;

pub(super) struct Transfer {
    to: Address,
    message: Vec<u8>,
    count: u32,
    acknowledged: u32,
    /// The last segment that the receiver has room for.
    window: u32,
    sent: u32,
    /// Since the last progress.
    resends: u32,
    pub(super) deadline: Duration,
}

impl Transfer {
    fn header(&self) -> RmppHeader {
        RmppHeader::read_padded(&self.message)
    }

    /// The segments after `after`, as far as the window allows.
    fn transmit(&mut self, now: Duration, after: u32, outputs: &mut impl Extend<Output>) {
        self.sent = self.window.min(self.count);
        self.deadline = now + FIRST_WAIT * (1 << self.resends);
        let segments = Segments::of(&self.message);
        let packets = (after + 1..=self.sent).filter_map(|number| segments?.get(number));
        outputs.extend(packets.map(|packet| Output::Transmit(self.to, packet)));
    }
}

impl Rmpp {
    /// Starts to send a whole message. Returns false if it is no active RMPP message, or there is no
    /// room for it. One that is already on its way is not started again.
    pub fn send(&mut self, now: Duration, to: &Address, message: Vec<u8>) -> bool {
        let Some(count) = Segments::of(&message).map(|segments| segments.count()) else {
            return false;
        };
        let key = Key::new(to, &RmppHeader::read_padded(&message));
        if self.outgoing.contains_key(&key) {
            return true;
        }
        if self.outgoing.len() >= MAX_TRANSFERS || self.outgoing_bytes + message.len() > MAX_HELD {
            return false;
        }
        self.outgoing_bytes += message.len();
        let mut transfer = Transfer {
            to: *to,
            message,
            count,
            acknowledged: 0,
            window: 1,
            sent: 0,
            resends: 0,
            deadline: now,
        };
        transfer.transmit(now, 0, &mut self.outputs);
        self.check_by(transfer.deadline);
        self.outgoing.insert(key, transfer);
        true
    }

    pub(super) fn handle_ack(
        &mut self,
        now: Duration,
        key: Key,
        ack: &RmppHeader,
    ) -> Result<(), Fault> {
        let Some(transfer) = self.outgoing.get_mut(&key) else {
            return Ok(());
        };
        let (segment, window) = (ack.segment(), ack.length_or_window());
        if window < segment {
            return Err(Fault::WindowTooSmall);
        }
        if segment > transfer.sent {
            return Err(Fault::SegmentTooBig);
        }
        if segment == transfer.count {
            // The sender of a request turns the transfer round by acknowledging segment 0.
            if !key.is_response && transfer.header().method() != Method::SEND {
                self.outputs.push_back(control(
                    &transfer.to,
                    transfer.header(),
                    RmppType::ACK,
                    0,
                    0,
                    1,
                ));
            }
            self.take_outgoing(key);
        } else if segment > transfer.acknowledged
            || (segment == transfer.acknowledged && window > transfer.window)
        {
            if segment > transfer.acknowledged {
                transfer.resends = 0;
            }
            transfer.acknowledged = segment;
            transfer.window = transfer.window.max(window);
            transfer.transmit(now, transfer.sent, &mut self.outputs);
            let deadline = transfer.deadline;
            self.check_by(deadline);
        }
        Ok(())
    }

    pub(super) fn resend_due(&mut self, now: Duration) {
        self.outgoing.retain(|_, transfer| {
            if transfer.deadline > now {
                return true;
            }
            if transfer.resends == RESENDS {
                self.outputs.push_back(refusal(
                    &transfer.to,
                    transfer.header(),
                    Fault::TooManyRetries,
                ));
                self.outgoing_bytes -= transfer.message.len();
                return false;
            }
            transfer.resends += 1;
            transfer.transmit(now, transfer.acknowledged, &mut self.outputs);
            true
        });
    }

    pub(super) fn take_outgoing(&mut self, key: Key) {
        if let Some(transfer) = self.outgoing.remove(&key) {
            self.outgoing_bytes -= transfer.message.len();
        }
    }
}
