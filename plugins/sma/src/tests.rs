use std::time::Duration;

use rsm_plugin::PortAttributes;
use rsm_wire::{
    AttributeId, DirectedPath, Guid, GuidInfo, Lid, Method, Mtu, NodeInfo, PKey, PKeyBlock,
    PhysicalState, PortInfo, PortState, Smp, Status, VirtualLanes,
};

use crate::stand_in::StandIn;
use crate::{Agent, Attribute, Device, Outcome, Refusal};

const KEY: u64 = 0x5EC2E7;

/// An agent on a device that counts its writes, and can refuse them.
struct Bench {
    agent: Agent,
    device: Watched,
    now: Duration,
    key: u64,
}

struct Watched {
    inner: StandIn,
    writes: usize,
    refuses: bool,
}

impl Device for Watched {
    fn read(&mut self, attribute: AttributeId, modifier: u32) -> Result<Attribute, Refusal> {
        self.inner.read(attribute, modifier)
    }

    fn write(&mut self, id: AttributeId, modifier: u32, data: &Attribute) -> Result<(), Refusal> {
        Refusal::unless(!self.refuses, "the device says no")?;
        self.writes += 1;
        self.inner.write(id, modifier, data)
    }
}

impl Bench {
    fn new() -> Self {
        let mut port = PortAttributes::default();
        (port.number, port.node_guid, port.port_guid) = (1, Guid(0x10), Guid(0x11));
        Self {
            agent: Agent::default(),
            device: Watched {
                inner: StandIn::new(&port, vec![PKey::DEFAULT; 40]),
                writes: 0,
                refuses: false,
            },
            now: Duration::ZERO,
            key: 0,
        }
    }

    /// One whose port has [`KEY`], which its sender then forgets.
    fn protected(level: u8, lease: u16) -> Self {
        let mut bench = Self::new();
        let info = (bench.settable().with_m_key(KEY))
            .with_m_key_protection(level)
            .with_m_key_lease_period(lease);
        assert_eq!(bench.set_port(info), Some(Status::SUCCESS));
        bench
    }

    fn send(&mut self, smp: Smp) -> Option<Smp> {
        match (self.agent).answer(self.now, &smp.with_m_key(self.key), &mut self.device) {
            Outcome::Done(reply) | Outcome::Refused(reply, _) => Some(reply),
            Outcome::BadKey | Outcome::Ignored => None,
        }
    }

    fn get(&mut self, attribute: AttributeId, modifier: u32) -> Option<Smp> {
        self.send(Smp::lid_routed(Method::GET, attribute, modifier))
    }

    fn set(&mut self, id: AttributeId, modifier: u32, data: impl AsRef<[u8]>) -> Option<Status> {
        let reply = self.send(Smp::lid_routed(Method::SET, id, modifier).with_payload(data));
        reply.map(|reply| reply.status())
    }

    fn set_port(&mut self, info: PortInfo) -> Option<Status> {
        self.set(AttributeId::PORT_INFO, 0, info)
    }

    fn stored(&mut self) -> PortInfo {
        self.device.read(AttributeId::PORT_INFO, 1).unwrap().into()
    }

    fn settable(&mut self) -> PortInfo {
        (self.stored().unchanging().with_lid(Lid(8))).with_master_sm_lid(Lid(1))
    }
}

#[test]
fn a_directed_reply_has_the_d_bit_and_keeps_its_route() {
    let path = DirectedPath::through(&[1, 7]).unwrap();
    let request = Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &path)
        .with_hop_pointer(3)
        .with_return_path([5; 64]);
    let reply = Bench::new().send(request).unwrap();
    assert_eq!(reply.as_bytes()[..8], [1, 0x81, 1, 0x81, 0x80, 0, 3, 2]);
    assert_eq!(reply.return_path(), [5; 64]);
    let node = NodeInfo::read_padded(&reply.data());
    assert_eq!((node.port_guid(), node.local_port()), (Guid(0x11), 1));
}

#[test]
fn a_port_that_is_up_says_link_up_and_knows_its_guid() {
    let mut bench = Bench::new();
    let reply = bench.get(AttributeId::PORT_INFO, 0).unwrap();
    assert_eq!(reply.as_bytes()[3..6], [0x81, 0, 0]);
    assert_eq!(reply.data()[33], 0x52);
    let guids = GuidInfo::from(bench.get(AttributeId::GUID_INFO, 0).unwrap().data());
    assert_eq!((guids.get(0), guids.get(1)), (Guid(0x11), Guid(0)));
}

#[test]
fn wrong_methods_versions_and_modifiers_get_their_own_status() {
    use AttributeId as Id;
    let mut bench = Bench::new();
    for (method, attribute, modifier, status) in [
        (Method::SET, Id::NODE_INFO, 0, 0x0C),
        (Method::SET, Id::NODE_DESCRIPTION, 0, 0x0C),
        (Method::SET, Id::GUID_INFO, 0, 0x0C),
        (Method::GET, Id::SWITCH_INFO, 0, 0x0C),
        (Method::GET_TABLE, Id::NODE_INFO, 0, 0x08),
        (Method::GET, Id::NODE_INFO, 1, 0x1C),
        (Method::GET, Id::GUID_INFO, 1, 0x1C),
        (Method::GET, Id::PORT_INFO, 2, 0x1C),
        (Method::GET, Id::PORT_INFO, 1 << 31 | 1, 0x1C),
        (Method::GET, Id::PKEY_TABLE, 2, 0x1C),
        (Method::SET, Id::PKEY_TABLE, 2, 0x1C),
    ] {
        let reply = bench.send(Smp::lid_routed(method, attribute, modifier));
        assert_eq!(reply.unwrap().status().0, status, "{method} {attribute}");
    }
    let future = Smp::lid_routed(Method::GET, Id::NODE_INFO, 0).with_class_version(2);
    assert_eq!(bench.send(future).unwrap().status().0, 0x04);
    for method in [Method::TRAP, Method::TRAP_REPRESS, Method::GET_RESPONSE] {
        assert_eq!(bench.send(Smp::lid_routed(method, Id::PORT_INFO, 0)), None);
    }
    assert_eq!(bench.device.writes, 0);
}

#[test]
fn one_bad_field_leaves_the_whole_port_as_it_was() {
    let mut bench = Bench::new();
    let (before, good) = (bench.stored(), bench.settable());
    for bad in [
        good.with_lid(Lid(0)),
        good.with_lid(Lid(0xC000)),
        good.with_lmc(4),
        good.with_master_sm_lid(Lid(0)),
        good.with_state(PortState::INIT),
        good.with_state(PortState::ACTIVE),
        good.with_physical_state(PhysicalState::LINK_UP),
        (good.with_state(PortState::ARMED)).with_physical_state(PhysicalState::POLLING),
        good.with_link_down_default_state(PhysicalState::DISABLED),
        good.with_neighbor_mtu(Mtu(0)),
        good.with_neighbor_mtu(Mtu::B4096),
        good.with_operational_vls(VirtualLanes::TWO),
        good.with_width_enabled(8),
        good.with_speed_enabled(3),
        good.with_client_reregister(true),
    ] {
        let request = Smp::lid_routed(Method::SET, AttributeId::PORT_INFO, 1).with_payload(bad);
        let reply = bench.send(request).unwrap();
        assert_eq!(reply.status(), Status::INVALID_VALUE, "{bad:?}");
        assert_eq!(PortInfo::from(reply.data()), before);
    }
    assert_eq!(bench.device.writes, 0);
    bench.device.refuses = true;
    assert_eq!(bench.set_port(good), Some(Status::INVALID_VALUE));
    assert_eq!(bench.stored(), before);
}

#[test]
fn a_set_keeps_what_is_writable_and_resolves_the_special_values() {
    let mut bench = Bench::new();
    let narrow = bench.settable().with_width_enabled(1);
    bench.set_port(narrow);
    let wanted = (bench.settable().with_lmc(3).with_gid_prefix(7))
        .with_master_sm_sl(2)
        .with_neighbor_mtu(Mtu::B1024)
        .with_subnet_timeout(18);
    bench.set_port(wanted.with_mtu_cap(Mtu::B4096).with_guid_cap(9));
    assert_eq!(bench.stored().unchanging(), wanted);
    assert_eq!(bench.stored().width_enabled(), 1);
    bench.set_port(wanted.with_width_enabled(255).with_speed_enabled(15));
    let stored = bench.stored();
    assert_eq!((stored.width_enabled(), stored.speed_enabled()), (3, 1));
}

#[test]
fn states_follow_one_another() {
    let mut bench = Bench::new();
    for (asked, status, after) in [
        (PortState::ARMED, Status::SUCCESS, PortState::ARMED),
        (PortState::ARMED, Status::INVALID_VALUE, PortState::ARMED),
        (PortState::ACTIVE, Status::SUCCESS, PortState::ACTIVE),
        (PortState::ACTIVE, Status::INVALID_VALUE, PortState::ACTIVE),
        (PortState::DOWN, Status::SUCCESS, PortState::INIT),
    ] {
        let info = bench.settable().with_state(asked);
        assert_eq!(bench.set_port(info), Some(status));
        assert_eq!(bench.stored().state(), after);
    }
}

#[test]
fn each_p_key_block_is_its_own_and_ends_with_the_table() {
    let mut bench = Bench::new();
    let block = PKeyBlock::from_iter([PKey(0x8011); 32]);
    assert_eq!(
        bench.set(AttributeId::PKEY_TABLE, 1, block),
        Some(Status::SUCCESS)
    );
    let [first, second] = [0, 1].map(|block| bench.get(AttributeId::PKEY_TABLE, block).unwrap());
    assert_eq!(first.data(), [0xFF; 64]);
    assert_eq!(
        PKeyBlock::from(second.data()),
        PKeyBlock::from_iter([PKey(0x8011); 8])
    );
}

#[test]
fn the_protection_level_decides_what_a_stranger_sees() {
    for (level, seen) in [(0, Some(KEY)), (1, Some(0)), (2, None), (3, None)] {
        let mut bench = Bench::protected(level, 0);
        let reply = bench.get(AttributeId::PORT_INFO, 0);
        assert_eq!(reply.map(|smp| PortInfo::from(smp.data()).m_key()), seen);
        let theft = bench.settable().with_m_key(1);
        assert_eq!(bench.set_port(theft), None);
        assert_eq!(bench.stored().m_key(), KEY);
        let violations = 1 + u16::from(seen.is_none());
        assert_eq!(bench.stored().m_key_violations(), violations);

        bench.key = KEY;
        let cleared = bench.settable().with_m_key_violations(0);
        assert_eq!(bench.set_port(cleared), Some(Status::SUCCESS));
        assert_eq!(bench.stored().m_key_violations(), 0);
    }
}

#[test]
fn the_lease_runs_from_the_first_violation_until_the_holder_shows_up() {
    let mut bench = Bench::protected(2, 10);
    let mut answers = |seconds: u64, key: u64| {
        (bench.now, bench.key) = (Duration::from_secs(seconds), key);
        bench.get(AttributeId::NODE_INFO, 0).is_some()
    };
    assert!(!answers(100, 0));
    assert!(answers(109, KEY));
    assert!(!answers(111, 0));
    assert!(!answers(120, 0));
    assert!(answers(121, 0));
    let stored = bench.stored();
    assert_eq!((stored.m_key_protection(), stored.m_key()), (0, KEY));

    let mut endless = Bench::protected(2, 0);
    assert_eq!(endless.get(AttributeId::NODE_INFO, 0), None);
    endless.now = Duration::from_secs(1 << 30);
    assert_eq!(endless.get(AttributeId::NODE_INFO, 0), None);
}

#[test]
fn random_sets_are_answered_and_a_refused_one_writes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut bench, mut accepted) = (Bench::new(), 0);
    for _ in 0..5000 {
        let mut info = bench.settable();
        for _ in 0..3 {
            info.as_bytes_mut()[random.usize(8..64)] = random.u8(..);
        }
        let writes = bench.device.writes;
        let succeeded = bench.set_port(info).unwrap() == Status::SUCCESS;
        assert_eq!(bench.device.writes - writes, usize::from(succeeded));
        accepted += usize::from(succeeded);
    }
    assert!((1000..4900).contains(&accepted), "{accepted}");
}
