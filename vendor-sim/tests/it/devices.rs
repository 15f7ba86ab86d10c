//! What devices take and refuse.

use rsm_topology::End;
use rsm_vendor_sim::Fault;
use rsm_wire::{
    Address, AttributeId, Guid, GuidInfo, Lid, Method, MulticastBlock, PKey, PKeyBlock,
    PhysicalState, PortInfo, PortState, SlToVl, Speed, Status, SwitchInfo, VlArbitration, Width,
};

use crate::bench::{A, B, Bench, LEFT, PATHS, RIGHT, TRUNK, WAIT, directed};

const BIT_31: u32 = PortInfo::EXTENDED_SPEEDS_MODIFIER;
const OK: Status = Status::SUCCESS;
const INVALID: Status = Status::INVALID_VALUE;

#[test]
fn every_width_and_speed_reads_back() {
    for (width, speed) in Width::ALL.into_iter().cycle().zip(Speed::ALL) {
        let mut bench = Bench::cold(width, speed);
        let (host, owner, port) = (bench.port(0, 1), bench.port(LEFT, 0), bench.port(LEFT, 2));
        assert_eq!((host.width_active(), host.speed(&host)), (width, speed));
        assert_eq!((port.width_active(), port.speed(&owner)), (width, speed));
        let reply = bench.get(LEFT, AttributeId::PORT_INFO, BIT_31 | 2).unwrap();
        assert_eq!(reply.status() == OK, speed >= Speed::FDR, "{speed}");
    }
}

#[test]
fn a_port_can_pose_as_qdr_without_bit_31() {
    let mut bench = Bench::cold(Width::X4, Speed::NDR);
    bench.sim.inject(B.node, Fault::HidesExtendedSpeeds);
    let speeds = [1, BIT_31 | 1].map(|modifier| bench.port(B.node, modifier));
    assert_eq!(
        speeds.map(|info| info.speed(&info)),
        [Speed::QDR, Speed::NDR]
    );
}

#[test]
fn a_link_goes_active_only_when_both_ends_are_armed() {
    let mut bench = Bench::routed();
    let mut step = |node, port, state| bench.edit(node, port, |info| info.with_state(state));
    assert_eq!(step(LEFT, 2, PortState::ACTIVE), INVALID);
    assert_eq!(step(LEFT, 2, PortState::ARMED), OK);
    assert_eq!(step(LEFT, 2, PortState::ACTIVE), INVALID);
    assert_eq!(step(RIGHT, 3, PortState::ARMED), OK);
    assert_eq!(step(LEFT, 2, PortState::ACTIVE), OK);
    assert_eq!(step(LEFT, 9, PortState::ARMED), INVALID, "no cable");
    assert_eq!(step(LEFT, 0, PortState::ARMED), INVALID, "base port 0");
    assert_eq!(step(RIGHT, 3, PortState::DOWN), OK);
    assert_eq!(bench.port(LEFT, 2).state(), PortState::INIT);
}

#[test]
fn a_port_that_is_written_back_as_read_is_refused() {
    let mut bench = Bench::routed();
    let read = bench.port(B.node, 1);
    assert_eq!(bench.set(B.node, AttributeId::PORT_INFO, 1, read), INVALID);
    let unchanging = read.unchanging();
    assert_eq!(bench.set(B.node, AttributeId::PORT_INFO, 1, unchanging), OK);
    assert_eq!(bench.port(B.node, 1), read);
    let status = bench.set(B.node, AttributeId::PORT_INFO, 2, unchanging);
    assert_eq!(status, INVALID, "through the other port");
}

#[test]
fn a_link_trains_to_what_is_enabled_and_stays_down_when_disabled() {
    let mut bench = Bench::active();
    bench.edit(LEFT, 2, |info| {
        (info.with_width_enabled(1).with_speed_ext_enabled(30))
            .with_physical_state(PhysicalState::POLLING)
    });
    let (owner, far) = (bench.port(RIGHT, 0), bench.port(RIGHT, 3));
    assert_eq!(
        (far.width_active(), far.speed(&owner)),
        (Width::X1, Speed::QDR)
    );
    bench.edit(LEFT, 2, |info| {
        info.with_physical_state(PhysicalState::DISABLED)
    });
    bench.sim.restore(TRUNK);
    assert_eq!(bench.get(RIGHT, AttributeId::NODE_INFO, 0), None);
    bench.edit(LEFT, 2, |info| {
        info.with_physical_state(PhysicalState::POLLING)
    });
    assert_eq!(bench.port(RIGHT, 3).state(), PortState::INIT);
}

#[test]
fn port_state_change_is_cleared_by_writing_one() {
    let mut bench = Bench::routed();
    let info = |bench: &Bench| *bench.sim.fabric().nodes()[LEFT].switch_info();
    assert!(!info(&bench).port_state_change());
    bench.sim.pull(TRUNK);
    for (written, left) in [(false, true), (true, false)] {
        let new = info(&bench).with_port_state_change(written);
        bench.set(LEFT, AttributeId::SWITCH_INFO, 0, new);
        assert_eq!(info(&bench).port_state_change(), left);
    }
}

#[test]
fn tables_read_back_and_end_at_their_capacity() {
    use AttributeId as Id;
    let mut bench = Bench::routed();
    let keys = PKeyBlock::from_iter([PKey(0x7FFF), PKey(0), PKey(0x8011)]);
    let lanes = SlToVl::new([3; 16]);
    let weights = VlArbitration::from_iter([0x0140; 8]);
    let masks = MulticastBlock::from_iter([0, 0b1_0001]);
    let aliases = GuidInfo::from_iter([Guid(7); 8]);
    let cases: [(usize, Id, u32, u32, &[u8]); 9] = [
        (3, Id::PKEY_TABLE, 3, 4, keys.as_ref()),
        (1, Id::PKEY_TABLE, 20 << 16, 21 << 16, keys.as_ref()),
        (1, Id::PKEY_TABLE, 2 << 16, 2 << 16 | 1, keys.as_ref()),
        (1, Id::SL_TO_VL_TABLE, 1 << 8 | 2, 21, lanes.as_ref()),
        (
            3,
            Id::VL_ARBITRATION_TABLE,
            3 << 16,
            4 << 16,
            weights.as_ref(),
        ),
        (
            1,
            Id::VL_ARBITRATION_TABLE,
            1 << 16 | 2,
            1 << 16,
            weights.as_ref(),
        ),
        (1, Id::LINEAR_FORWARDING_TABLE, 767, 768, &[5; 64]),
        (
            1,
            Id::MULTICAST_FORWARDING_TABLE,
            1 << 28 | 2,
            2 << 28,
            masks.as_ref(),
        ),
        (3, Id::GUID_INFO, 3, 4, aliases.as_ref()),
    ];
    for (node, id, modifier, beyond, data) in cases {
        assert_eq!(bench.set(node, id, modifier, data), OK, "{id}");
        let read = bench.get(node, id, modifier).unwrap().data();
        assert_eq!(&read[..data.len()], data, "{id}");
        assert_eq!(bench.set(node, id, beyond, data), INVALID, "{id}");
    }
    assert_eq!(bench.sim.fabric().port(TRUNK).lane(3, 0), 0);
    bench.set(LEFT, Id::SL_TO_VL_TABLE, 1 << 17 | 2, lanes);
    assert_eq!(bench.sim.fabric().port(TRUNK).lane(3, 0), 3);
    bench.set(B.node, Id::GUID_INFO, 0, aliases);
    let first = GuidInfo::from(bench.get(B.node, Id::GUID_INFO, 0).unwrap().data());
    assert_eq!((first.get(0), first.get(1)), (Guid(0x41), Guid(7)));
    let top = SwitchInfo::default().with_linear_fdb_top(Lid(0xC000));
    assert_eq!(bench.set(LEFT, Id::SWITCH_INFO, 0, top), INVALID);
}

#[test]
fn client_reregister_is_counted_and_not_kept() {
    let mut bench = Bench::routed();
    bench.edit(B.node, 1, |info| info.with_client_reregister(true));
    assert_eq!(bench.sim.fabric().port(B).reregistrations(), 1);
    assert!(!bench.port(B.node, 1).client_reregister());
}

#[test]
fn a_switch_guards_all_its_ports_with_the_key_of_port_0() {
    let mut bench = Bench::routed();
    bench.edit(RIGHT, 0, |info| info.with_m_key(9));
    let block = directed(
        Method::SET,
        AttributeId::LINEAR_FORWARDING_TABLE,
        0,
        PATHS[RIGHT],
    );
    bench.post(Address::DIRECTED, block);
    let [trap] = &bench.drain()[..] else {
        panic!("expected trap 256 and no reply");
    };
    assert_eq!(
        (trap.address.lid, &trap.bytes[68..70]),
        (Lid(3), &[1, 0][..])
    );
    assert!(bench.reaches(4));
    bench.m_key = 9;
    assert!(bench.ask(Address::DIRECTED, block).is_some());
    assert!(!bench.reaches(4));
}

#[test]
fn a_reset_switch_knows_nothing() {
    let mut bench = Bench::active();
    bench.edit(RIGHT, 0, |info| info.with_m_key(9).with_m_key_protection(2));
    bench.sim.reset(RIGHT);
    let owner = bench.port(RIGHT, 0);
    assert_eq!((owner.lid(), owner.m_key()), (Lid(0), 0));
    let fabric = bench.sim.fabric();
    assert_eq!(fabric.nodes()[RIGHT].route(Lid(1)), None);
    let states = [A, TRUNK, B].map(|end: End| fabric.port(end).info().state());
    assert_eq!(
        states,
        [PortState::ACTIVE, PortState::INIT, PortState::INIT]
    );
    assert_eq!(fabric.port(B).info().lid(), Lid(4));
}

#[test]
fn no_smp_makes_a_device_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut answered = 0;
    for _ in 0..200 {
        let mut bench = Bench::active();
        for _ in 0..100 {
            let attribute = AttributeId(random.u16(0x10..0x22));
            let modifier = random.u32(..) & [0, 0x1F, 0x3_1F1F, !0][random.usize(..4)];
            let mut smp = directed(
                Method(random.u8(1..3)),
                attribute,
                modifier,
                PATHS[random.usize(..4)],
            );
            random.fill(&mut smp.as_bytes_mut()[64..128]);
            smp.as_bytes_mut()[random.usize(32..256)] = random.u8(..);
            if (bench
                .sim
                .send(bench.manager, &Address::DIRECTED, smp.as_bytes(), WAIT))
            .is_ok()
            {
                bench.wait(WAIT);
                answered += bench.drain().iter().filter(|got| !got.expired).count();
            }
        }
    }
    assert!(answered > 15_000, "{answered}");
}

#[test]
fn fdr10_shows_in_the_vendors_attribute_while_the_link_is_up() {
    const EXTENDED_PORT_INFO: AttributeId = AttributeId(0xFF90);
    let mut topology = Bench::cold(Width::X4, Speed::QDR)
        .sim
        .fabric()
        .topology()
        .clone();
    let far = topology.port(TRUNK).link.unwrap().peer;
    for end in [TRUNK, far] {
        topology.port_mut(end).has_fdr10 = true;
    }
    let mut bench = Bench::on(topology);
    let speeds = |bench: &mut Bench, port| {
        let data = bench.get(LEFT, EXTENDED_PORT_INFO, port).unwrap().data();
        [data[7], data[11], data[15]]
    };
    assert_eq!(
        [speeds(&mut bench, 1), speeds(&mut bench, 2)],
        [[0; 3], [1; 3]]
    );
    bench.sim.pull(TRUNK);
    assert_eq!(speeds(&mut bench, 2), [1, 1, 0]);
    assert_eq!(
        bench.get(0, EXTENDED_PORT_INFO, 1).unwrap().status(),
        Status::BAD_ATTRIBUTE
    );
}
