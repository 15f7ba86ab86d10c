//! What Linux sends, with its component masks. ClassPortInfo belongs to a plugin.

use rsm_wire::*;

use crate::query::{delete, get, records, set};
use crate::rig::{BROADCAST, Rig, mgid};

const ALL_IPV6_NODES: Gid = Gid(0xFF12_601B_FFFF << 80 | 1);

/// The path from host 1 to host 6, with no component echoed.
fn expected_path(rig: &Rig) -> PathRecord {
    rig.pair(1, 6)
        .with_source_lid(rig.lid(1))
        .with_destination_lid(rig.lid(6))
        .with_reversible(true)
        .with_pkey(PKey::DEFAULT)
        .with_mtu_selector(Selector::EXACTLY)
        .with_mtu(Mtu::B4096)
        .with_rate_selector(Selector::EXACTLY)
        .with_rate(Rate(16))
        .with_lifetime_selector(Selector::EXACTLY)
        .with_lifetime(18)
}

fn asked_path(rig: &Rig) -> PathRecord {
    rig.pair(1, 6)
        .with_path_count(1)
        .with_pkey(PKey::DEFAULT)
        .with_reversible(true)
}

fn join_broadcast(rig: &mut Rig, host: usize) -> McMemberRecord {
    let asked = rig.member(host, BROADCAST, 1).with_q_key(0);
    rig.one(host, set(0x10083, asked)).unwrap()
}

#[test]
fn ipoib_gets_one_path_whatever_the_lmc() {
    for options in ["", "lmc 2"] {
        let mut rig = Rig::with(options, "");
        let path = rig.one(1, get(0x340C, asked_path(&rig).with_traffic_class(96)));
        assert_eq!(path, Ok(expected_path(&rig).with_traffic_class(96)));
    }
}

#[test]
fn rdma_cm_is_never_refused_over_its_service_or_class() {
    const SERVICE: u64 = 0x0106_4853;
    let mut rig = Rig::new();
    let asked = asked_path(&rig)
        .with_service_id(SERVICE)
        .with_qos_class(77)
        .with_traffic_class(8);
    let expected = expected_path(&rig).with_service_id(SERVICE);
    assert_eq!(
        rig.one(1, get(0x780F, asked)),
        Ok(expected.with_qos_class(77)),
        "IPv4"
    );
    assert_eq!(
        rig.one(1, get(0x3C0F, asked)),
        Ok(expected.with_traffic_class(8)),
        "IPv6"
    );
}

#[test]
fn a_path_to_oneself_has_no_lifetime() {
    let path = Rig::new().path(3, 3).unwrap();
    assert_eq!(
        (path.lifetime(), path.rate(), path.mtu()),
        (0, Rate(16), Mtu::B4096)
    );
}

#[test]
fn the_broadcast_group_is_there_in_advance_with_no_file_or_an_empty_one() {
    for partitions in ["", "\n", "# nothing yet\r\n"] {
        let mut rig = Rig::with("", partitions);
        let expected = rig
            .member(1, BROADCAST, 1)
            .with_mlid(Lid(0xC000))
            .with_mtu_selector(Selector::EXACTLY)
            .with_mtu(Mtu(4))
            .with_rate_selector(Selector::EXACTLY)
            .with_rate(Rate(3))
            .with_lifetime_selector(Selector::EXACTLY)
            .with_lifetime(18)
            .with_scope(2);
        assert_eq!(join_broadcast(&mut rig, 1), expected);
    }
}

#[test]
fn ipoib_creates_other_groups_like_the_broadcast_group() {
    for state in [1, 8] {
        let mut rig = Rig::new();
        let asked = join_broadcast(&mut rig, 1)
            .with_mgid(ALL_IPV6_NODES)
            .with_join_state(state);
        let joined = rig.one(1, set(0x173F7, asked.with_mlid(Lid(0))));
        assert_eq!(joined, Ok(asked.with_mlid(Lid(0xC001))));
    }
}

#[test]
fn rdma_cm_creates_a_group_with_the_fewest_components() {
    let mut rig = Rig::new();
    let asked = rig.member(1, mgid(1), 1).with_q_key(0x0123_4567);
    let group = rig.one(1, set(0x130C7, asked)).unwrap();
    assert_eq!(
        (group.mgid(), group.mlid(), group.q_key()),
        (mgid(1), Lid(0xC001), 0x0123_4567)
    );
    assert_eq!(
        (group.mtu(), group.rate(), group.scope()),
        (Mtu::B4096, Rate(16), 2)
    );
    for component in [0x4, 0x40, 0x80, 0x1000, 0x2000] {
        let lacking = set(0x130C7 & !component, asked.with_mgid(mgid(2)));
        assert_eq!(rig.one(1, lacking), Err(Status::INSUFFICIENT_COMPONENTS));
    }
}

#[test]
fn a_leave_drops_only_the_states_that_it_names() {
    let mut rig = Rig::new();
    rig.join(1, mgid(1), 1).unwrap();
    assert_eq!(rig.join(1, mgid(1), 8).unwrap().join_state(), 9);
    assert_eq!(rig.leave(1, mgid(1), 1).unwrap().join_state(), 8);
    assert_eq!(rig.leave(1, mgid(1), 1), Err(Status::REQUEST_INVALID));
    assert_eq!(rig.sa.counters().members, 1);
    assert_eq!(rig.leave(1, mgid(1), 8).unwrap().join_state(), 0);
}

#[test]
fn a_resent_request_gets_the_same_reply_and_changes_nothing() {
    let mut rig = Rig::new();
    let requests = [
        (set(0x130C7, rig.member(1, mgid(1), 1)), 2),
        (set(0x130C7, rig.member(1, Gid(0), 1)), 3),
        (delete(0x10003, rig.member(1, mgid(1), 1)), 2),
    ];
    for (id, (request, groups)) in (1..).zip(requests) {
        let [first, second] = [(); 2].map(|()| {
            rig.deliver(1, request.mad().with_transaction_id(id).as_bytes());
            rig.reply()
        });
        records::<McMemberRecord>(&first).unwrap();
        assert_eq!(first, second);
        assert_eq!(rig.sa.counters().groups, groups);
    }
}

#[test]
fn a_reply_goes_to_the_address_as_it_was_received() {
    let mut rig = Rig::new();
    let mut from = Address::gsi(rig.lid(1));
    (from.qp, from.sl, from.pkey_index) = (77, 3, Some(2));
    from.global = Some(GlobalRoute {
        gid: rig.gid(1),
        ..GlobalRoute::default()
    });
    for query in [get(0xC, rig.pair(1, 6)), crate::query::all()] {
        rig.engine.handle_mad(rig.now, from, query.mad().as_bytes());
        rig.engine.advance(rig.now);
        assert_eq!(rig.engine.poll_transmit().unwrap().to, &from);
    }
}
