//! The stream between managers: messages, and frames into a standby and into a master.
#![no_main]

use std::sync::Arc;
use std::time::Duration;

use rsm_replica::{Class, Frame, Kind, Log, Message, Output, Replica};
use rsm_wire::{Guid, Smp};

const NOW: Duration = Duration::from_secs(100);

fn log(nonce: u32) -> Log {
    let mut log = Log::new(nonce);
    for (class, name) in [(Class::Order, 1), (Class::Learnt, 2), (Class::Secret, 3)] {
        log.note(Kind(class, "a").key(&[name]), Some(nonce), None);
    }
    log
}

/// With a true length and checksum, which a fuzzer would never find.
fn wrapped(rest: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(rest);
    let head = [rest.len() as u32 + 8, crc.sum()].map(u32::to_be_bytes);
    [head.as_flattened(), rest].concat()
}

/// Whatever is accepted reads back the same, and leaves a log that can be written and passed on.
fn message(rest: &[u8]) {
    let Ok(message) = Message::decode(&wrapped(rest), NOW) else {
        return;
    };
    let again = message.encode(NOW).and_then(|it| Message::decode(&it, NOW));
    assert_eq!(again.as_ref(), Ok(&message));
    if let Message::Offer { delta, .. } | Message::Push { delta, .. } = message {
        let (mut own, mut copy) = (log(1), log(1));
        own.merge(delta);
        own.note(Kind(Class::Order, "a").key(&[1]), Some(7), None);
        copy.merge(own.delta(copy.known()));
        assert_eq!(copy.whole().entries, own.whole().entries);
    }
}

/// Each of the input's frames takes the place of a request or a reply. Afterwards the two agree.
fn frames(data: &[u8]) {
    let logs = [1, 2].map(|nonce| Arc::new(parking_lot::Mutex::new(log(nonce))));
    let [mut master, mut standby] = logs.clone().map(|log| Replica::new(log, 0));
    let mut strays = data.chunks_exact(50).map(|bytes| {
        let mut data = [0; 64];
        data[16..].copy_from_slice(&bytes[2..]);
        let smp = Smp::default().with_modifier(0x7200_0000 | u32::from(bytes[1]));
        (bytes[0], Frame::read(&smp.with_data(data)))
    });
    master.consult(Guid(2));
    let (mut now, mut calm) = (NOW, 0);
    while calm < 4 {
        now += Duration::from_secs(31);
        calm += u32::from(strays.len() == 0);
        while let Some(output) = master.poll_output(now, None) {
            let Output::Send(ticket, request) = output else {
                continue;
            };
            let reply = match strays.next() {
                Some((0, Some(stray))) => stray,
                Some((_, Some(stray))) => standby.handle_frame(now, Guid(1), &stray),
                _ => standby.handle_frame(now, Guid(1), &request),
            };
            master.handle_reply(now, ticket, Ok(reply));
        }
    }
    assert_eq!(master.troubles().count(), 0);
    let [own, theirs] = logs.map(|log| log.lock().known().clone());
    assert_eq!(own, theirs);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = Message::decode(data, NOW);
    message(data);
    frames(data);
});
