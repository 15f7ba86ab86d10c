//! Traps, a bad wire and bad devices.

use std::time::Duration;

use rsm_vendor_sim::{Conditions, Fault, Lie};
use rsm_wire::{
    Address, AttributeId, Guid, Header, Lid, Method, NodeInfo, Smp, Status, SwitchInfo,
};

use crate::bench::{A, B, Bench, LEFT, PATHS, RIGHT, TRUNK, WAIT, directed};

const MILLISECOND: Duration = Duration::from_millis(1);

#[test]
fn a_trap_repeats_until_it_is_repressed_with_its_id_and_the_key() {
    let mut bench = Bench::routed();
    bench.edit(RIGHT, 0, |info| info.with_m_key(9));
    bench.sim.pull(B);
    let first = bench.drain().pop().unwrap();
    assert_eq!(
        (first.address.lid, &first.bytes[68..70]),
        (Lid(3), &[0, 128][..])
    );
    let repress = Smp::read_padded(&first.bytes).reply(Status::SUCCESS);
    for (repress, repeats) in [
        (repress, 1),
        (repress.with_m_key(9).with_transaction_id(999), 1),
        (repress.with_m_key(9), 0),
    ] {
        let sim = &mut bench.sim;
        (sim.send(
            bench.manager,
            &first.address,
            repress.as_ref(),
            Duration::ZERO,
        ))
        .unwrap();
        bench.wait(Duration::from_secs(1));
        assert_eq!(bench.drain(), vec![first.clone(); repeats]);
    }
    assert_eq!(bench.sim.poll_timeout(), None);
}

#[test]
fn a_trap_whose_route_is_cut_arrives_when_the_cable_is_back() {
    let mut bench = Bench::routed();
    let senders = |bench: &mut Bench| Vec::from_iter(bench.drain().iter().map(|t| t.address.lid.0));
    bench.sim.pull(TRUNK);
    assert_eq!(senders(&mut bench), [2]);
    bench.sim.inject(LEFT, Fault::LosesTraps);
    bench.sim.restore(TRUNK);
    assert_eq!(senders(&mut bench), [3]);
}

/// The low transaction ID bits of the replies to `count` requests sent at once.
fn replies(conditions: Conditions, count: usize) -> Vec<u32> {
    let mut bench = Bench::routed();
    bench.sim.set_conditions(conditions);
    let bare = bench.sim.attach_bare(A);
    for id in 0..count as u64 {
        let smp = directed(Method::GET, AttributeId::NODE_INFO, 0, PATHS[3]);
        let smp = smp.with_transaction_id(id);
        (bench.sim.send(bare, &Address::DIRECTED, smp.as_ref(), WAIT)).unwrap();
    }
    bench.wait(2 * conditions.delay - conditions.delay / 100);
    assert!(conditions.delay.is_zero() || bench.sim.peek(bare).is_none());
    bench.wait(WAIT);
    let all = std::iter::from_fn(|| bench.sim.take(bare));
    all.map(|got| Header::read_padded(&got.bytes).transaction_id() as u32)
        .collect()
}

#[test]
fn the_wire_loses_doubles_delays_and_reorders_by_the_seed() {
    let with = |change: fn(&mut Conditions)| {
        let mut conditions = Conditions::default();
        change(&mut conditions);
        let arrived = replies(conditions, 1000);
        assert_eq!(arrived, replies(conditions, 1000));
        arrived
    };
    assert_eq!(
        with(|wire| wire.delay = MILLISECOND),
        Vec::from_iter(0..1000)
    );
    assert!((750..870).contains(&with(|wire| wire.loss = 0.1).len()));
    assert!((1150..1280).contains(&with(|wire| wire.duplication = 0.1).len()));
    let shuffled = with(|wire| wire.jitter = MILLISECOND);
    assert!(shuffled.len() == 1000 && !shuffled.is_sorted());
    assert_eq!(with(|wire| wire.agent_time = MILLISECOND), [0, 1, 2, 3, 4]);
}

#[test]
fn a_silent_switch_forwards_and_a_dead_one_does_not() {
    let mut bench = Bench::routed();
    bench.sim.inject(RIGHT, Fault::Silent);
    assert!(!bench.reaches(3) && bench.reaches(4));
    bench.sim.heal(RIGHT);
    assert!(bench.reaches(3));
    bench.sim.power_off(RIGHT);
    bench.sim.restore(TRUNK);
    assert!(!bench.reaches(3) && !bench.reaches(4));
}

#[test]
fn a_faulty_device_refuses_or_forgets_a_set() {
    for (fault, status) in [
        (
            Fault::Refuses(AttributeId::PORT_INFO),
            Status::INVALID_VALUE,
        ),
        (Fault::Forgets(AttributeId::PORT_INFO), Status::SUCCESS),
    ] {
        let mut bench = Bench::routed();
        bench.sim.inject(B.node, fault);
        assert_eq!(bench.edit(B.node, 1, |info| info.with_lid(Lid(9))), status);
        assert_eq!(bench.port(B.node, 1).lid(), Lid(4));
    }
}

#[test]
fn a_faulty_device_lies_about_who_it_is() {
    let seen = |fault| {
        let mut bench = Bench::routed();
        bench.sim.inject(B.node, fault);
        NodeInfo::read_padded(&bench.get(B.node, AttributeId::NODE_INFO, 0).unwrap().data())
    };
    assert_eq!(seen(Fault::Lies(Lie::PortNumber)).local_port(), 3);
    assert_eq!(seen(Fault::Lies(Lie::NodeType)).node_type().name(), None);
    assert_eq!(seen(Fault::Lies(Lie::ZeroGuid)).node_guid(), Guid(0));
    let twin = seen(Fault::HasGuid(Guid(0x10)));
    assert_eq!(
        (twin.node_guid(), twin.port_guid()),
        (Guid(0x10), Guid(0x11))
    );
}

#[test]
fn a_babbler_sends_traps_until_it_is_healed() {
    let mut bench = Bench::routed();
    bench.sim.inject(LEFT, Fault::Babbles(10 * MILLISECOND));
    bench.wait(95 * MILLISECOND);
    assert_eq!(bench.drain().len(), 10);
    bench.sim.heal(LEFT);
    bench.wait(95 * MILLISECOND);
    assert_eq!(bench.drain().len(), 0);
}

#[test]
fn a_faulty_device_ignores_a_set_and_answers_the_rest() {
    let mut bench = Bench::routed();
    bench
        .sim
        .inject(B.node, Fault::Ignores(AttributeId::GUID_INFO));
    let set = directed(Method::SET, AttributeId::GUID_INFO, 1, PATHS[B.node]);
    let set = set.with_payload([7; 8]);
    assert!(bench.ask(Address::DIRECTED, set).is_none());
    let held = bench.get(B.node, AttributeId::GUID_INFO, 1).unwrap();
    assert_eq!(held.data(), [0; 64]);
}

#[test]
fn a_faulty_switch_refuses_what_it_advertises() {
    let top = SwitchInfo::default().with_linear_fdb_top(Lid(4));
    for (fault, attribute, plain, advertised) in [
        (
            Fault::RefusesMulticastTop,
            AttributeId::SWITCH_INFO,
            (0, top),
            (0, top.with_multicast_fdb_top(Lid::FIRST_MULTICAST)),
        ),
        (
            Fault::RefusesWildcards,
            AttributeId::SL_TO_VL_TABLE,
            (0x0102, top),
            (0x3_0000, top),
        ),
    ] {
        let mut bench = Bench::routed();
        bench.sim.inject(LEFT, fault);
        let mut set = |node, (modifier, data)| bench.set(node, attribute, modifier, data);
        assert_eq!(set(LEFT, plain), Status::SUCCESS);
        assert_eq!(set(LEFT, advertised), Status::INVALID_VALUE);
        assert_eq!(set(RIGHT, advertised), Status::SUCCESS);
    }
}

#[test]
fn a_new_system_guid_is_reported_by_trap_145() {
    let mut bench = Bench::routed();
    bench.sim.set_system_guid(B.node, Guid(0x77));
    let trap = bench.drain().pop().unwrap().bytes;
    assert_eq!(trap[68..70], [0, 145]);
    assert_eq!(trap[76..88], [0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x77]);
    bench.sim.reset(B.node);
    let reply = bench.get(B.node, AttributeId::NODE_INFO, 0).unwrap();
    assert_eq!(
        NodeInfo::read_padded(&reply.data()).system_guid(),
        Guid(0x77)
    );
}

#[test]
fn a_port_offers_virtual_ports_after_a_reset_too() {
    let mut bench = Bench::routed();
    let offers = |bench: &mut Bench| bench.port(B.node, 1).valid_capabilities2().bits() & 4 != 0;
    assert!(!offers(&mut bench));
    bench.sim.offer_virtual_ports(B);
    bench.sim.reset(B.node);
    assert!(offers(&mut bench));
}
