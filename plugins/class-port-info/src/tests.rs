use rsm_plugin::testing::TestRequest;
use rsm_plugin::wire::*;
use rsm_plugin::{Options, Receiver};

use crate::Responder;

/// Asks with every byte set that a reply must not echo.
fn ask(responder: &Responder, method: Method) -> Vec<u8> {
    let mut header = SaHeader::request(method, AttributeId::CLASS_PORT_INFO, 0)
        .with_transaction_id(0x1122_3344_5566_7788)
        .with_status(Status(0xFFFF));
    header.as_bytes_mut()[24..48].fill(0xEE);
    let request = TestRequest::new(Mad::join(header, [0xEE; 200]));
    request.send_to(responder).unwrap()
}

fn info(responder: &Responder) -> ClassPortInfo {
    ClassPortInfo::read_padded(&ask(responder, Method::GET)[SaHeader::SIZE..])
}

fn capable() -> Options {
    Options::new()
        .with("sa_capability_mask", 0x2600)
        .with("sa_capability_mask2", 0x10AA)
}

#[test]
fn the_reply_byte_for_byte() {
    let expected = [
        "01030281 00000000 1122334455667788 00010000 00000000",
        &"00".repeat(32),
        "01022600 00021510",
        &"00".repeat(24),
        "00000001 80010000",
        &"00".repeat(28),
        "80010000",
        &"00".repeat(128),
    ];
    let reply = ask(&Responder::new(&capable()).unwrap(), Method::GET);
    assert_eq!(hex::encode(reply), expected.concat().replace(' ', ""));
}

#[test]
fn every_other_method_is_an_invalid_request() {
    let responder = Responder::new(&capable()).unwrap();
    for (method, response) in [(0x02, 0x81), (0x12, 0x92), (0x14, 0x94), (0x15, 0x95)] {
        let reply = ask(&responder, Method(method));
        assert_eq!(reply[3..6], [response, 0x02, 0x00]);
        assert_eq!(SaHeader::read_padded(&reply).sm_key(), 0);
    }
}

#[test]
fn the_response_time_covers_the_transaction_timeout() {
    for (timeout, value) in [
        (0, 8),
        (1, 8),
        (2, 9),
        (33, 13),
        (34, 14),
        (200, 16),
        (268, 16),
        (269, 17),
        (4_398_046, 30),
        (4_398_047, 31),
        (u64::MAX, 31),
    ] {
        let responder =
            Responder::new(&Options::new().with("transaction_timeout", timeout)).unwrap();
        assert_eq!(info(&responder).response_time(), value, "{timeout} ms");
    }
}

#[test]
fn the_masks_follow_the_options_across_reloads() {
    let responder = Responder::new(&Options::new()).unwrap();
    for (options, masks) in [
        (Options::new().with("qos", true), (0, 0)),
        (capable().with("qos", "TRUE"), (0x2600, 0x10AA)),
        (capable().with("disable_multicast", true), (0x2400, 0x00A0)),
    ] {
        responder.reconfigure(&options).unwrap();
        let info = info(&responder);
        assert_eq!((info.capability_mask(), info.capability_mask2()), masks);
    }
}

#[test]
fn a_mask_that_does_not_fit_is_refused() {
    for (key, value) in [
        ("sa_capability_mask", 1 << 16),
        ("sa_capability_mask2", 1 << 27),
    ] {
        let error = Responder::new(&Options::new().with(key, value))
            .err()
            .unwrap();
        assert!(error.message().contains(key), "{error}");
    }
}
