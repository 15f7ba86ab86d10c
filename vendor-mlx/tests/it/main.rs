//! RMPP on virtual time. The tests against the stand-in libraries are in the workspace's `tests/`.

use std::time::Duration;

use rsm_vendor_mlx::rmpp::{MAX_REQUEST, MAX_TRANSFERS, Output, Rmpp};
use rsm_wire::{Address, AttributeId, Lid, Mad, Method, RmppHeader, RmppType, SaHeader, Segments};

const ENDS: [Address; 2] = [Address::gsi(Lid(1)), Address::gsi(Lid(2))];
const START: Duration = Duration::ZERO;

fn message(method: Method, id: u64, data: usize) -> Vec<u8> {
    let header = SaHeader::request(method, AttributeId::NODE_RECORD, 5)
        .with_transaction_id(id)
        .with_rmpp_active(true);
    let data = (0..data).map(|index| (index % 251) as u8);
    header.as_bytes().iter().copied().chain(data).collect()
}

fn segment(message: &[u8], number: u32) -> Mad {
    Segments::of(message).unwrap().get(number).unwrap()
}

fn edited(mut packet: Mad, edit: impl FnOnce(RmppHeader) -> RmppHeader) -> Mad {
    let header = edit(RmppHeader::read_padded(packet.as_bytes()));
    packet.as_bytes_mut()[..RmppHeader::SIZE].copy_from_slice(header.as_bytes());
    packet
}

/// The type, status, segment and window or length of each packet that is due.
fn transmitted(rmpp: &mut Rmpp) -> Vec<(RmppType, u8, u32, u32)> {
    let packets = std::iter::from_fn(|| rmpp.poll_output()).filter_map(|output| match output {
        Output::Transmit(_, packet) => Some(RmppHeader::read_padded(packet.as_bytes())),
        Output::Deliver(..) => None,
    });
    packets
        .map(|packet| {
            (
                packet.rmpp_type(),
                packet.rmpp_status(),
                packet.segment(),
                packet.length_or_window(),
            )
        })
        .collect()
}

/// Sends from one end to the other until both are idle. `copies` says how many of each packet arrive,
/// and `pick` which of those in flight comes next. Returns what was delivered.
fn transfer(
    message: &[u8],
    mut copies: impl FnMut() -> usize,
    mut pick: impl FnMut(usize) -> usize,
) -> Vec<Vec<u8>> {
    let mut ends = [Rmpp::default(), Rmpp::default()];
    let (mut now, mut wire, mut delivered) = (START, Vec::new(), Vec::new());
    assert!(ends[0].send(now, &ENDS[1], message.to_vec()));
    loop {
        for (from, end) in ends.iter_mut().enumerate() {
            end.handle_timeout(now);
            while let Some(output) = end.poll_output() {
                match output {
                    Output::Transmit(_, packet) => wire.extend(vec![(from, packet); copies()]),
                    Output::Deliver(_, whole) => delivered.push(whole),
                }
            }
        }
        if !wire.is_empty() {
            let (from, packet) = wire.remove(pick(wire.len()));
            ends[1 - from].handle_packet(now, &ENDS[from], &packet);
        } else if let Some(due) = ends.iter().filter_map(Rmpp::poll_timeout).min() {
            now = due;
        } else {
            assert_eq!(ends.map(|end| end.held_bytes()), [0, 0]);
            return delivered;
        }
    }
}

#[track_caller]
fn assert_arrived_once(delivered: &[Vec<u8>], message: &[u8]) {
    assert_eq!(delivered.len(), 1);
    assert_eq!(
        (&delivered[0][..24], &delivered[0][36..]),
        (&message[..24], &message[36..])
    );
}

#[test]
fn every_length_arrives_exactly() {
    for data in (0..=401).chain([3400, 3401, 6600, 100_000]) {
        let message = message(Method::GET_TABLE_RESPONSE, 1, data);
        let mut packets = 0;
        let count = || {
            packets += 1;
            1
        };
        assert_arrived_once(&transfer(&message, count, |_| 0), &message);
        let segments = data.div_ceil(200).max(1);
        assert_eq!(
            packets,
            segments + 1 + (segments - 1).div_ceil(16),
            "{data}"
        );
    }
}

#[test]
fn loss_doubling_and_reordering_change_nothing() {
    for seed in 0..100 {
        let (mut fate, mut order) = (
            fastrand::Rng::with_seed(seed),
            fastrand::Rng::with_seed(!seed),
        );
        let message = message(Method::GET_TABLE_RESPONSE, seed, fate.usize(..12_000));
        let copies = || [0, 2].get(fate.usize(..10)).copied().unwrap_or(1);
        let pick = |in_flight: usize| usize::from(in_flight > 1 && order.u8(..10) == 0);
        assert_arrived_once(&transfer(&message, copies, pick), &message);
    }
}

#[test]
fn a_peer_that_falls_silent_is_given_up_by_both_ends() {
    let mut left = 5_usize;
    let copies = || {
        left = left.saturating_sub(1);
        left.min(1)
    };
    assert!(transfer(&message(Method::GET_TABLE_RESPONSE, 1, 9000), copies, |_| 0).is_empty());
}

#[test]
fn the_sender_obeys_the_window_and_turns_a_request_round() {
    let request = message(Method::GET_MULTI, 1, 810);
    let ack = |number, window| {
        edited(segment(&request, 2), |header| {
            header
                .with_method(Method::GET_MULTI_RESPONSE)
                .with_rmpp_type(RmppType::ACK)
                .with_segment(number)
                .with_length_or_window(window)
        })
    };
    let data = |number, length| (RmppType::DATA, 0, number, length);
    let mut rmpp = Rmpp::default();
    rmpp.send(START, &ENDS[1], request.clone());
    assert_eq!(transmitted(&mut rmpp), [data(1, 810 + 5 * 20)]);
    for (ack, expected) in [
        (ack(1, 3), vec![data(2, 0), data(3, 0)]),
        (ack(1, 3), vec![]),
        (ack(3, 64), vec![data(4, 0), data(5, 10 + 20)]),
        (ack(5, 64), vec![(RmppType::ACK, 0, 0, 1)]),
    ] {
        rmpp.handle_packet(START, &ENDS[1], &ack);
        assert_eq!(transmitted(&mut rmpp), expected);
    }
    for (ack, status) in [(ack(2, 9), 123), (ack(1, 0), 122)] {
        rmpp.send(START, &ENDS[1], request.clone());
        rmpp.handle_packet(START, &ENDS[1], &ack);
        assert_eq!(
            transmitted(&mut rmpp)[1..],
            [(RmppType::ABORT, status, 0, 0)]
        );
        assert_eq!(rmpp.held_bytes(), 0);
    }
}

#[test]
fn a_malformed_segment_ends_its_transfer_with_the_standards_status() {
    let request = message(Method::GET_MULTI, 1, 300);
    type Edit = fn(RmppHeader) -> RmppHeader;
    let faults: [(Edit, u8); 7] = [
        (|header| header.with_length_or_window(221), 119),
        (|header| header.with_length_or_window(19), 119),
        (|header| header.with_first(true), 120),
        (|header| header.with_segment(0), 120),
        (|header| header.with_rmpp_type(RmppType(9)), 121),
        (|header| header.with_rmpp_status(1), 124),
        (|header| header.with_rmpp_version(2), 125),
    ];
    for (fault, status) in faults {
        let mut rmpp = Rmpp::default();
        rmpp.handle_packet(START, &ENDS[0], &segment(&request, 1));
        rmpp.handle_packet(START, &ENDS[0], &edited(segment(&request, 2), fault));
        assert_eq!(
            transmitted(&mut rmpp),
            [(RmppType::ACK, 0, 1, 17), (RmppType::ABORT, status, 0, 0)]
        );
        assert_eq!(rmpp.held_bytes(), 0);
    }
}

#[test]
fn a_repeated_request_is_delivered_again_and_a_repeated_reply_is_not() {
    for (method, deliveries) in [(Method::GET_MULTI, 2), (Method::GET_TABLE_RESPONSE, 1)] {
        let mut rmpp = Rmpp::default();
        for _ in 0..2 {
            rmpp.handle_packet(START, &ENDS[0], &segment(&message(method, 1, 8), 1));
        }
        assert_eq!(
            std::iter::from_fn(|| rmpp.poll_output()).count(),
            2 + deliveries
        );
    }
}

#[test]
fn strangers_cannot_fill_the_memory() {
    let stop = (RmppType::STOP, 1, 0, 0);
    let mut rmpp = Rmpp::default();
    let long = message(Method::GET_MULTI, 1, MAX_REQUEST);
    rmpp.handle_packet(START, &ENDS[0], &segment(&long, 1));
    assert_eq!(transmitted(&mut rmpp), [stop]);

    // The first segment need not announce a length.
    rmpp.handle_packet(
        START,
        &ENDS[0],
        &edited(segment(&long, 1), |header| header.with_length_or_window(0)),
    );
    for number in 2..=Segments::of(&long).unwrap().count() {
        rmpp.handle_packet(START, &ENDS[0], &segment(&long, number));
    }
    assert_eq!(
        (transmitted(&mut rmpp).pop(), rmpp.held_bytes()),
        (Some(stop), 0)
    );

    for id in 0..=MAX_TRANSFERS as u64 {
        rmpp.handle_packet(
            START,
            &ENDS[0],
            &segment(&message(Method::GET_MULTI, id, 300), 1),
        );
    }
    assert_eq!(
        (transmitted(&mut rmpp).pop(), rmpp.held_bytes()),
        (Some(stop), MAX_TRANSFERS * 256)
    );
    rmpp.handle_timeout(rmpp.poll_timeout().unwrap());
    assert_eq!((rmpp.held_bytes(), rmpp.poll_timeout()), (0, None));
}
