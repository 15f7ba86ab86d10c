//! How packets travel.

use rsm_topology::End;
use rsm_vendor_sim::Discard;
use rsm_wire::{
    Address, AttributeId, Guid, Lid, Method, MulticastBlock, NodeInfo, PKey, PKeyBlock, SlToVl,
    SwitchInfo, VirtualLanes,
};

use crate::bench::{A, B, Bench, LEFT, RIGHT, TRUNK, WAIT, directed};

#[test]
fn a_directed_route_records_its_way_back_and_only_switches_forward() {
    let mut bench = Bench::routed();
    let reply = bench.get(B.node, AttributeId::NODE_INFO, 0).unwrap();
    assert_eq!(reply.return_path()[1..4], [1, 3, 1]);
    assert_eq!((reply.returning(), reply.hop_pointer()), (true, 0));
    for path in [&[1, 2, 4, 1][..], &[1, 9], &[1, 0], &[1, 200]] {
        let smp = directed(Method::GET, AttributeId::NODE_INFO, 0, path);
        assert_eq!(bench.ask(Address::DIRECTED, smp), None, "{path:?}");
    }
}

#[test]
fn the_kernel_refuses_malformed_directed_routes() {
    let mut bench = Bench::routed();
    let good = directed(Method::GET, AttributeId::NODE_INFO, 0, &[1]);
    for bad in [
        directed(Method::GET, AttributeId::NODE_INFO, 0, &[2]),
        good.with_hop_pointer(1),
        good.with_hop_count(64),
        good.with_returning(true),
        good.with_dr_slid(Lid(0)),
        good.with_method(Method::GET_RESPONSE).with_hop_pointer(2),
        good.with_method(Method::GET_RESPONSE).with_returning(true),
    ] {
        let sent = (bench.sim).send(bench.manager, &Address::DIRECTED, bad.as_bytes(), WAIT);
        assert!(sent.is_err(), "{bad:?}");
    }
}

#[test]
fn a_directed_route_can_begin_or_end_by_lid() {
    let mut bench = Bench::routed();
    let get = |path: &[u8]| directed(Method::GET, AttributeId::NODE_INFO, 0, path);
    for (to, smp) in [
        (Address::smp(Lid(3)), get(&[4]).with_dr_slid(Lid(1))),
        (Address::DIRECTED, get(&[1]).with_dr_dlid(Lid(4))),
    ] {
        let node = NodeInfo::read_padded(&bench.ask(to, smp).unwrap().data());
        assert_eq!(node.node_guid(), Guid(0x40));
    }
}

#[test]
fn lid_routed_smps_follow_the_tables_from_init_on() {
    let mut bench = Bench::routed();
    assert!((1..=4).all(|lid| bench.reaches(lid)) && !bench.reaches(5));
    bench.set_routes(RIGHT, [3, 3, 0, 3]);
    assert!(!bench.reaches(4), "a loop");
    bench.set_routes(RIGHT, [3, 3, 4, 0]);
    assert!(!bench.reaches(3) && !bench.reaches(4), "the wrong ports");
    bench.set_routes(RIGHT, [3, 3, 0, 4]);
    let top = SwitchInfo::default().with_linear_fdb_top(Lid(3));
    bench.set(LEFT, AttributeId::SWITCH_INFO, 0, top);
    assert!(bench.reaches(3) && !bench.reaches(4), "above the top");
}

#[test]
fn data_needs_active_links_and_a_lane_in_use() {
    let trace = |bench: &Bench| bench.sim.fabric().trace(A, Lid(4), 5, PKey::DEFAULT);
    assert_eq!(trace(&Bench::routed()), Err(Discard::NotActive(A)));
    let mut bench = Bench::active();
    assert_eq!(trace(&bench).unwrap().len(), 3);
    bench.set(
        LEFT,
        AttributeId::SL_TO_VL_TABLE,
        1 << 8 | 2,
        SlToVl::new([1; 16]),
    );
    assert_eq!(trace(&bench), Err(Discard::NoLane(TRUNK)));
    for (node, port) in [(LEFT, 2), (RIGHT, 3)] {
        bench.edit(node, port, |info| {
            info.with_operational_vls(VirtualLanes::TWO)
        });
    }
    let lanes: Vec<u8> = trace(&bench).unwrap().iter().map(|hop| hop.lane).collect();
    assert_eq!(lanes, [0, 1, 0]);
}

#[test]
fn end_ports_and_enforcing_switch_ports_keep_partitions_apart() {
    let mut bench = Bench::active();
    let trace = |bench: &Bench, key| bench.sim.fabric().trace(A, Lid(4), 0, PKey(key)).err();
    let limited = PKeyBlock::from_iter([PKey(0x11)]);
    bench.set(B.node, AttributeId::PKEY_TABLE, 0, limited);
    assert_eq!(trace(&bench, 0x8011), None);
    assert_eq!(trace(&bench, 0x0011), Some(Discard::Partition(B)));
    assert_eq!(trace(&bench, 0xFFFF), Some(Discard::Partition(B)));

    let edge = End {
        node: LEFT,
        port: 1,
    };
    bench.set(LEFT, AttributeId::PKEY_TABLE, 1 << 16, limited);
    bench.edit(LEFT, 1, |info| info.with_enforce_inbound(true));
    assert_eq!(trace(&bench, 0x8011), Some(Discard::Partition(edge)));
    bench.edit(LEFT, 1, |info| info.with_enforce_inbound(false));
    bench.edit(LEFT, 2, |info| info.with_enforce_outbound(true));
    assert_eq!(trace(&bench, 0x8011), Some(Discard::Partition(TRUNK)));
}

#[test]
fn multicast_follows_the_masks_up_to_the_top() {
    let mut bench = Bench::active();
    let mlid = Lid(0xC001);
    for (node, mask) in [(LEFT, 0b0110), (RIGHT, 0b1_1001)] {
        let block = MulticastBlock::from_iter([0, mask]);
        bench.set(node, AttributeId::MULTICAST_FORWARDING_TABLE, 0, block);
    }
    let switch = End {
        node: RIGHT,
        port: 0,
    };
    assert_eq!(bench.sim.fabric().flood(A, mlid), Ok(vec![switch, B]));
    assert_eq!(bench.sim.fabric().flood(switch, mlid), Ok(vec![A, B]));
    let top = SwitchInfo::default().with_multicast_fdb_top(Lid(0xC000));
    bench.set(RIGHT, AttributeId::SWITCH_INFO, 0, top);
    assert_eq!(bench.sim.fabric().flood(A, mlid), Ok(vec![]));
}
