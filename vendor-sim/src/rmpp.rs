//! Where a program that runs RMPP itself meets one that leaves it to the kernel. Between two of the
//! second kind a message crosses the fabric whole.

use std::collections::VecDeque;

use rsm_topology::End;
use rsm_wire::{Lid, MAD_SIZE, Mad, Method, RmppHeader, RmppType};

const WINDOW: u32 = 64;
/// Past either limit the transfer that was silent longest is forgotten.
const MOST_TRANSFERS: usize = 256;
const MOST_BYTES: usize = 256 << 20;

struct Transfer {
    /// The receiver, the sender, the class and the transaction.
    name: (End, Lid, u8, u64),
    received: u32,
    message: Vec<u8>,
}

/// The messages that kernels have received in part, the latest last.
#[derive(Default)]
pub(crate) struct Reassemblies(VecDeque<Transfer>);

impl Reassemblies {
    /// Takes a packet for a program that leaves RMPP to the kernel. Returns the ACK to send, and the
    /// message once it is whole.
    pub(crate) fn take(
        &mut self,
        end: End,
        sender: Lid,
        bytes: Vec<u8>,
    ) -> (Option<Mad>, Option<Vec<u8>>) {
        let header = RmppHeader::read_padded(&bytes);
        if header.rmpp_type() != RmppType::DATA {
            return (None, None);
        }
        // Only what was sent in segments is padded to a packet, and waits for an ACK.
        let length = RmppHeader::SIZE + header.length_or_window() as usize;
        if bytes.len() != MAD_SIZE || header.first() && header.last() && length == MAD_SIZE {
            return (None, Some(bytes));
        }
        let name = (end, sender, header.class().0, header.transaction_id());
        let place = self.0.iter().rposition(|transfer| transfer.name == name);
        let fresh = (header.segment() == 1).then(|| Transfer {
            name,
            received: 0,
            message: Vec::new(),
        });
        let Some(mut transfer) = place.and_then(|place| self.0.remove(place)).or(fresh) else {
            return (None, None);
        };
        let start = if transfer.received == 0 {
            0
        } else {
            header.class().data_offset()
        };
        let data = bytes.get(start..if header.last() { length } else { MAD_SIZE });
        let data = data.filter(|_| header.segment() == transfer.received + 1);
        transfer.received += u32::from(data.is_some());
        transfer.message.extend(data.unwrap_or_default());
        let ack = header
            .with_method(Method(header.method().0 ^ 0x80))
            .with_rmpp_type(RmppType::ACK)
            .with_first(false)
            .with_last(false)
            .with_segment(transfer.received)
            .with_length_or_window(transfer.received + WINDOW);
        let ack = Some(Mad::join(ack, []));
        if data.is_some() && header.last() {
            return (ack, Some(transfer.message));
        }
        self.0.push_back(transfer);
        let held =
            |all: &VecDeque<Transfer>| all.iter().map(|one| one.message.len()).sum::<usize>();
        while self.0.len() > MOST_TRANSFERS || held(&self.0) > MOST_BYTES {
            self.0.pop_front();
        }
        (ack, None)
    }
}
