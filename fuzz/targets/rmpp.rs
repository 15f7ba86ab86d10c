//! RMPP in user space. One side sends messages to the other over a wire that the input disturbs.
//! While packets are only lost, doubled or late, what is delivered is what was sent. Whatever
//! happens, nothing is held for ever.
#![no_main]

use std::collections::VecDeque;
use std::time::Duration;

use rsm_vendor_mlx::rmpp::{MAX_HELD, Output, Rmpp};
use rsm_wire::{Address, AttributeId, Class, Lid, Mad, Method, SaHeader};

const PEER: Address = Address::gsi(Lid(1));

#[derive(Default)]
struct Wire {
    sides: [Rmpp; 2],
    /// Each packet with the side that it goes to.
    packets: VecDeque<(usize, Mad)>,
    sent: Vec<Vec<u8>>,
    is_forged: bool,
    now: Duration,
}

impl Wire {
    fn send(&mut self, kind: u8, len: usize) {
        let class = [
            Class::SUBNET_ADMINISTRATION,
            Class(0x30),
            Class::DEVICE_MANAGEMENT,
        ][usize::from(kind) % 3];
        let method = if kind & 4 == 0 {
            Method::GET_TABLE_RESPONSE
        } else {
            Method::GET_MULTI
        };
        let header = SaHeader::request(method, AttributeId::PATH_RECORD, 0)
            .with_class(class)
            .with_rmpp_active(true);
        let mut message = header
            .with_transaction_id(self.sent.len() as u64)
            .as_bytes()
            .to_vec();
        message.resize(class.data_offset(), 0);
        message.extend((0..len).map(|at| (at % 251) as u8));
        self.sides[usize::from(kind >> 3 & 1)].send(self.now, &PEER, message.clone());
        self.sent.push(message);
    }

    fn deliver(&mut self) {
        if let Some((side, packet)) = self.packets.pop_front() {
            self.sides[side].handle_packet(self.now, &PEER, &packet);
        }
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.sides
            .iter_mut()
            .for_each(|side| side.handle_timeout(self.now));
    }

    fn collect(&mut self) {
        for (side, rmpp) in self.sides.iter_mut().enumerate() {
            assert!(rmpp.held_bytes() <= 2 * MAX_HELD);
            while let Some(output) = rmpp.poll_output() {
                match output {
                    Output::Transmit(_, packet) => self.packets.push_back((1 - side, packet)),
                    Output::Deliver(_, message) if !self.is_forged => {
                        let sent = &self.sent[Mad::read_padded(&message).transaction_id() as usize];
                        assert_eq!((&message[..24], &message[36..]), (&sent[..24], &sent[36..]));
                    }
                    Output::Deliver(..) => {}
                }
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut wire = Wire::default();
    for &[step, first, second] in data.as_chunks().0 {
        match step % 8 {
            0 => wire.send(
                step >> 3,
                usize::from(first % 32) << 8 | usize::from(second),
            ),
            1 => drop(wire.packets.pop_front()),
            2 => wire.packets.extend(wire.packets.front().copied()),
            3 => wire
                .packets
                .rotate_left(wire.packets.len().min(first.into())),
            4 => wire.pass(Duration::from_millis(u64::from(first) * u64::from(second))),
            5 => {
                if let Some((_, packet)) = wire.packets.front_mut() {
                    packet.as_bytes_mut()[usize::from(first % 64)] = second;
                    wire.is_forged = true;
                }
            }
            _ => (0..=first % 32).for_each(|_| wire.deliver()),
        }
        wire.collect();
    }
    for _ in 0..32 {
        wire.pass(Duration::from_secs(60));
    }
    assert!(
        wire.sides
            .iter()
            .all(|side| side.held_bytes() == 0 && side.poll_timeout().is_none())
    );
});
