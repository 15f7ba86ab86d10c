//! The receiving side: segments are taken in order, and any other draws an ACK of what has come.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rsm_wire::{Address, MAD_SIZE, Mad, RmppHeader, RmppType};

use super::{
    Fault, Key, MAX_HELD, MAX_REQUEST, MAX_TRANSFERS, Output, Rmpp, answer_to, control, refusal,
};

const WINDOW: u32 = 16;
/// How long a sender may be silent, and how long it may go on for want of our last ACK.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Reassembly {
    from: Address,
    /// The first segment's headers, and the data so far.
    message: Vec<u8>,
    received: u32,
    window: u32,
    pub(super) deadline: Duration,
}

/// The latest whole transfers: each one's last segment, and when it is forgotten.
#[derive(Default)]
pub(super) struct Finished {
    transfers: BTreeMap<Key, (u32, Duration)>,
    order: VecDeque<Key>,
}

impl Finished {
    fn add(&mut self, now: Duration, key: Key, last: u32) {
        if self.transfers.insert(key, (last, now + PATIENCE)).is_none() {
            self.order.push_back(key);
        }
        if self.order.len() > MAX_TRANSFERS
            && let Some(oldest) = self.order.pop_front()
        {
            self.transfers.remove(&oldest);
        }
    }

    fn last_segment(&self, now: Duration, key: Key) -> Option<u32> {
        let &(last, until) = self.transfers.get(&key)?;
        (now < until).then_some(last)
    }
}

impl Rmpp {
    pub(super) fn handle_data(
        &mut self,
        now: Duration,
        key: Key,
        from: &Address,
        packet: &Mad,
    ) -> Result<(), Fault> {
        let header = RmppHeader::read_padded(packet.as_bytes());
        let number = header.segment();
        if number == 0 || header.first() != (number == 1) {
            return Err(Fault::BadSegment);
        }
        let ack =
            |segment, window| control(from, answer_to(&header), RmppType::ACK, 0, segment, window);
        let limit = if key.is_response {
            MAX_HELD
        } else {
            MAX_REQUEST
        };

        if !self.incoming.contains_key(&key) {
            // A request that starts again is a retry, whose answer was lost.
            let is_retry = number == 1 && !key.is_response;
            if let (false, Some(last)) = (is_retry, self.finished.last_segment(now, key)) {
                self.outputs.push_back(ack(last, last));
                return Ok(());
            }
            if number != 1 {
                return Ok(());
            }
            if self.incoming.len() >= MAX_TRANSFERS || header.length_or_window() as usize > limit {
                return Err(Fault::NoResources);
            }
        }
        let reassembly = self.incoming.entry(key).or_insert(Reassembly {
            from: *from,
            message: Vec::new(),
            received: 0,
            window: 1,
            deadline: now,
        });
        let in_order = number == reassembly.received + 1;
        if in_order {
            let bytes = contents(packet, &header)?;
            if reassembly.message.len() + bytes.len() > limit
                || self.incoming_bytes + bytes.len() > MAX_HELD
            {
                return Err(Fault::NoResources);
            }
            self.incoming_bytes += bytes.len();
            reassembly.message.extend_from_slice(bytes);
            reassembly.received = number;
            reassembly.deadline = now + PATIENCE;
        }

        if in_order && header.last() {
            self.outputs.push_back(ack(number, reassembly.window));
            self.finished.add(now, key, number);
            let whole = self.take_incoming(key);
            self.outputs
                .extend(whole.map(|whole| Output::Deliver(whole.from, whole.message)));
            return Ok(());
        }
        if reassembly.received == reassembly.window {
            reassembly.window += WINDOW;
        } else if in_order {
            return Ok(());
        }
        self.outputs
            .push_back(ack(reassembly.received, reassembly.window));
        self.check_by(now + PATIENCE);
        Ok(())
    }

    pub(super) fn abandon_stalled(&mut self, now: Duration) {
        for (_, stalled) in self
            .incoming
            .extract_if(.., |_, reassembly| reassembly.deadline <= now)
        {
            self.incoming_bytes -= stalled.message.len();
            let header = answer_to(&RmppHeader::read_padded(&stalled.message));
            self.outputs
                .push_back(refusal(&stalled.from, header, Fault::TooSlow));
        }
    }

    pub(super) fn take_incoming(&mut self, key: Key) -> Option<Reassembly> {
        let reassembly = self.incoming.remove(&key)?;
        self.incoming_bytes -= reassembly.message.len();
        Some(reassembly)
    }
}

/// What a segment adds to its message: headers only from the first, and no padding from the last.
fn contents<'a>(packet: &'a Mad, header: &RmppHeader) -> Result<&'a [u8], Fault> {
    let data_offset = header.class().data_offset();
    let end = match header.last() {
        true => RmppHeader::SIZE.saturating_add(header.length_or_window() as usize),
        false => MAD_SIZE,
    };
    if !(data_offset..=MAD_SIZE).contains(&end) {
        return Err(Fault::BadLength);
    }
    Ok(&packet.as_bytes()[if header.first() { 0 } else { data_offset }..end])
}
