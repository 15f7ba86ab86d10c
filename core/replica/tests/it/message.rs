//! The stream's bytes.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rsm_replica::{Class, Frame, Kind, Known, Log, Message, Output, Refusal, Replica, Trouble};
use rsm_wire::{Guid, Smp};

const NOW: Duration = Duration::from_secs(10);
const ORDER: Kind = Kind(Class::Order, "job");

fn push(body: &[u8]) -> Message {
    let mut log = Log::new(5);
    log.put(ORDER.key(b"a"), Some(body.into()), Some(NOW * 3));
    Message::Push {
        basis: 9,
        delta: log.delta(&Known::default()),
        vouch: None,
    }
}

fn wrapped(rest: &[u8]) -> Vec<u8> {
    let mut crc = Crc::new();
    crc.update(rest);
    let head = [rest.len() as u32 + 8, crc.sum()].map(u32::to_be_bytes);
    [head.as_flattened(), rest].concat()
}

#[test]
fn version_1_has_these_bytes() {
    let rest = [
        &[0, 2, 9][..],
        &[1, 1, 5, 1, 0],
        &[1, 6, 0, b'j', b'o', b'b', 0, b'a', 1, 5, 1, 0],
        &[1, 2, b'{', b'}', 1, 0xA0, 0x9C, 1, 0],
    ];
    let bytes = wrapped(&rest.concat());
    assert_eq!(push(b"{}").encode(NOW), Ok(bytes.clone()));
    assert_eq!(Message::decode(&bytes, NOW), Ok(push(b"{}")));
}

#[test]
fn a_flipped_bit_or_a_cut_is_refused() {
    for message in [push(b"{}"), push(&[7; 5000])] {
        let bytes = message.encode(NOW).unwrap();
        assert_eq!(Message::decode(&bytes, NOW), Ok(message));
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Message::decode(&damaged, NOW).is_err());
            assert!(Message::decode(&bytes[..bit / 8], NOW).is_err());
        }
    }
}

#[test]
fn what_is_too_large_on_the_wire_or_inflated_is_refused() {
    assert_eq!(Message::decode(&[2, 0, 0, 1], NOW), Err(Refusal::TooLarge));
    // A block that a full flush ends can be repeated.
    let mut deflater = DeflateEncoder::new(Vec::new(), Compression::fast());
    deflater.write_all(&[0; 1 << 20]).unwrap();
    deflater.flush().unwrap();
    let rest = [&[1][..], &deflater.get_ref().repeat(129)].concat();
    assert_eq!(
        Message::decode(&wrapped(&rest), NOW),
        Err(Refusal::TooLarge)
    );
}

#[test]
fn a_manager_of_another_version_takes_nothing_and_is_named() {
    let logs = [1, 2].map(|nonce| Arc::new(parking_lot::Mutex::new(Log::new(nonce))));
    logs[0].lock().note(ORDER.key(b"a"), Some(1), None);
    let [mut master, mut standby] = logs.clone().map(|log| Replica::new(log, 0));
    let of_version_2 = |frame: Frame| {
        let smp = frame.onto(Smp::default());
        let mut data = smp.data();
        data[16] = 2;
        Frame::read(&smp.with_data(data)).unwrap()
    };
    master.consult(Guid(2));
    while let Some(output) = master.poll_output(NOW, None) {
        if let Output::Send(ticket, frame) = output {
            let reply = standby.handle_frame(NOW, Guid(1), &of_version_2(frame));
            master.handle_reply(NOW, ticket, Ok(of_version_2(reply)));
        }
    }
    assert!(master.troubles().eq([(Guid(2), Trouble::Version(2))]));
    assert_eq!(logs[1].lock().known(), &Known::default());
}
