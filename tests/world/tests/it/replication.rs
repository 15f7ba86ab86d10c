//! What a failover, a restart and a merge keep.

use std::time::Duration;

use rsm_engine::Count;
use rsm_manager::Command;
use rsm_plugin::Binding;
use rsm_replica::{Class as RecordClass, Kind};
use rsm_topology::{End, Topology};
use rsm_wire::{
    Address, AttributeId, Class, DirectedPath, Gid, Guid, GuidInfo, GuidInfoRecord, InformInfo,
    Lid, McMemberRecord, Method, Mtu, PKey, SaHeader, Selector, ServiceRecord, SmState, Smp,
    Status, TrapNumber,
};
use rsm_world::{Disk, World, broadcast, group, ms, policy, secs};

use crate::support::{DEFAULT_FOR_ALL, cabled, hosts, reregistrations, restart_with, sets};

const PRIVATE: &str = "sm_key 0x5ec2e7;sa_key 0x5a";
const SERVICE_KEY: u128 = 0x5EC2E7;
const ALIAS: Guid = Guid(0xA11A5);

/// Manager 0 on h0 is master, and manager 1 on h7 stands by.
fn pair(spec: &str, options: &str) -> World {
    let mut world = World::up(spec, &format!("sm_priority 5;{options}"));
    world.start("h7", options);
    world.check_after(secs(3));
    world
}

/// Says how long the acknowledgement took.
#[track_caller]
fn order(world: &mut World, manager: usize, name: &str, value: Option<&str>) -> Duration {
    let writes = world.order(manager, name, value);
    world.run_until(secs(5), "the acknowledgement", |world| {
        world.managers[manager].has_acknowledged(&writes)
    })
}

fn orders(world: &World, manager: usize) -> String {
    let orders = world.managers[manager].orders().into_iter();
    Vec::from_iter(orders.map(|(name, value)| format!("{name}={value}"))).join(" ")
}

#[track_caller]
fn set(world: &mut World, host: &str, attribute: AttributeId, mask: u64, record: impl AsRef<[u8]>) {
    let header = SaHeader::request(Method::SET, attribute, mask);
    let (reply, _) = world.ask_sa(world.end(host), header, record).unwrap();
    assert_eq!(reply.status(), Status::SUCCESS);
}

fn gid(world: &World, host: &str) -> Gid {
    Gid::new(Gid::DEFAULT_PREFIX, world.guid(world.end(host)))
}

/// One of each kind, none of which a host of this world would ever make again. The group's MLID
/// is not the lowest free one.
fn register(world: &mut World) {
    for number in [1, 2] {
        world.join(world.end("h1"), group(number), true);
        world.run(ms(10));
    }
    let member = McMemberRecord::default()
        .with_mgid(group(3))
        .with_port_gid(gid(world, "h3"))
        .with_pkey(PKey::DEFAULT)
        .with_join_state(1);
    set(world, "h3", AttributeId::MC_MEMBER_RECORD, 0x130C7, member);
    world.leave(world.end("h1"), group(1));
    let service = ServiceRecord::default()
        .with_service_id(7)
        .with_gid(gid(world, "h4"))
        .with_lease(100)
        .with_key(SERVICE_KEY);
    set(world, "h4", AttributeId::SERVICE_RECORD, 0x33, service);
    let alias = GuidInfoRecord::default()
        .with_lid(world.lid(world.end("h5")))
        .with_guids(GuidInfo::from_iter([Guid(0), ALIAS]));
    set(world, "h5", AttributeId::GUID_INFO_RECORD, 0x23, alias);
    let new_groups = InformInfo::default()
        .with_first_lid(Lid::PERMISSIVE)
        .with_is_generic(1)
        .with_subscribe(1)
        .with_kind(0xFFFF)
        .with_trap(TrapNumber::GROUP_CREATED)
        .with_producer(0xFF_FFFF);
    set(world, "h6", AttributeId::INFORM_INFO, 0, new_groups);
    world.run(secs(1));
}

fn table(world: &mut World, attribute: AttributeId, key: u64) -> Vec<u8> {
    let header = SaHeader::request(Method::GET_TABLE, attribute, 0).with_sm_key(key);
    world.ask_sa(world.end("h2"), header, []).unwrap().1
}

fn registrations(world: &mut World, key: u64) -> [Vec<u8>; 3] {
    let attributes = [
        AttributeId::MC_MEMBER_RECORD,
        AttributeId::GUID_INFO_RECORD,
        AttributeId::INFORM_INFO_RECORD,
    ];
    attributes.map(|attribute| table(world, attribute, key))
}

fn service(world: &mut World, key: u64) -> Option<ServiceRecord> {
    ServiceRecord::read(&table(world, AttributeId::SERVICE_RECORD, key)).ok()
}

#[test]
fn after_a_kill_or_a_restart_all_is_there_though_no_host_registers_again() {
    for restarts in [false, true] {
        let mut world = match restarts {
            true => World::up("ft2:4", PRIVATE),
            false => pair("ft2:4", PRIVATE),
        };
        register(&mut world);
        order(&mut world, 0, "drain", Some("spine0"));
        let before = registrations(&mut world, 0x5A);
        assert!(before.iter().all(|table| !table.is_empty()));
        world.run(secs(29));
        world.kill(0);
        if restarts {
            world.launch(0);
        }
        let heir = usize::from(!restarts);
        world.run(secs(40));
        assert!(registrations(&mut world, 0x5A) == before);
        assert_eq!(orders(&world, heir), "drain=spine0");
        let kept = service(&mut world, 0x5A).unwrap();
        assert_eq!((kept.lease(), kept.key()), (30, SERVICE_KEY));

        let listener = world.sim.attach(world.end("h6"));
        let binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
        let binding = binding.with_methods(&[Method::REPORT]);
        world.sim.bind(listener, &binding).unwrap();
        world.join(world.end("h2"), group(9), true);
        world.run_until(secs(1), "a Report", |it| it.sim.peek(listener).is_some());
        // The gap among the MLIDs is used first.
        world.run(secs(31));
        assert_eq!(world.mlid(world.end("h2"), group(9)), Some(Lid(0xC001)));
        assert_eq!(service(&mut world, 0x5A), None);
    }
}

fn assert_all_hear(world: &World, members: &[End], mlids: &[Lid]) {
    for (&sender, &mlid) in members
        .iter()
        .flat_map(|it| mlids.iter().map(move |mlid| (it, mlid)))
    {
        let reached = world.sim.fabric().flood(sender, mlid).unwrap();
        assert_eq!(
            reached.len(),
            members.len() - 1,
            "who hears {sender:?} on {mlid}"
        );
    }
}

#[test]
fn multicast_never_pauses_and_no_member_is_told_to_register_again() {
    for spec in ["ft2:4", "ft3:4", "torus:3x3", "dragonfly:2,2,1"] {
        let mut world = pair(spec, "");
        let mut members = hosts(&world);
        members.retain(|host| host.node % 3 == 0 || *host == world.managers[1].end);
        let mgids = Vec::from_iter((0..3).map(group).chain([broadcast(PKey::DEFAULT)]));
        for &mgid in &mgids {
            (members.iter()).for_each(|&host| world.join(host, mgid, true));
        }
        world.check_after(secs(1));
        let mlids = Vec::from_iter(mgids.iter().map(|&it| world.mlid(members[0], it).unwrap()));
        let told = |world: &World| {
            let ports = members.iter().map(|&host| world.sim.fabric().port(host));
            Vec::from_iter(ports.map(|port| port.reregistrations()))
        };
        let before = told(&world);
        type Step = (usize, fn(&mut World));
        let steps: [Step; 4] = [
            (1, |world| world.kill(0)),
            (0, |world| world.launch(0)),
            (1, |world| _ = world.command(0, Command::HandOver)),
            (0, |world| _ = world.command(1, Command::Stop)),
        ];
        for (master, step) in steps {
            step(&mut world);
            world.watch(secs(6), |world| assert_all_hear(world, &members, &mlids));
            world.check();
            assert!(world.managers[master].is_master());
            assert_eq!(told(&world), before, "on {spec}");
        }
    }
}

#[test]
fn no_join_is_forgotten_whenever_the_master_dies() {
    for delay in (0..400).step_by(7) {
        let mut world = pair("ft2:4", "");
        let members = ["h1", "h3", "h5"].map(|host| world.end(host));
        (members.iter()).for_each(|&host| world.join(host, group(0), true));
        world.check_after(secs(1));
        for host in members {
            world.join(host, group(1), true);
            world.run(Duration::from_micros(delay / 4));
        }
        world.run(Duration::from_micros(delay));
        world.kill(0);
        world.check_after(secs(5));
    }
}

#[test]
fn a_standby_that_may_have_missed_a_join_has_hosts_register_again() {
    let mut world = pair("ft2:4", "");
    let members = ["h1", "h3"].map(|host| world.end(host));
    (members.iter()).for_each(|&host| world.join(host, group(0), true));
    world.check_after(secs(1));
    world.managers[1].is_frozen = true;
    world.run(secs(2));
    (members.iter()).for_each(|&host| world.join(host, group(1), true));
    world.run(ms(10));
    let before = reregistrations(&world);
    world.kill(0);
    world.managers[1].is_frozen = false;
    world.check_after(secs(5));
    let after = reregistrations(&world);
    assert!(after.iter().zip(before).all(|(now, then)| *now == then + 1));
}

#[test]
fn a_push_that_waited_for_a_frozen_standby_spares_no_host() {
    let mut world = pair("ft2:4", "");
    let (host, standby) = (world.end("h1"), world.managers[1].end);
    world.join(host, group(0), true);
    world.check_after(secs(1));
    world.managers[1].is_frozen = true;
    world.run_until(secs(2), "a push", |world| {
        world.managers[1].has_mail(&world.sim)
    });
    world.sim.pull(standby);
    world.join(host, group(1), true);
    world.run(secs(20));
    world.kill(0);
    world.sim.restore(standby);
    world.managers[1].is_frozen = false;
    world.check_after(secs(10));
}

#[test]
fn a_member_that_an_old_store_wrongly_has_goes_once_its_host_has_registered_again() {
    let mut world = World::up("ft2:4", "");
    let host = world.end("h3");
    (0..2).for_each(|number| world.join(host, group(number), true));
    world.check_after(secs(1));
    world.managers[0].disk = Disk::Hangs;
    world.leave(host, group(1));
    world.check_after(secs(1));
    world.kill(0);
    world.managers[0].disk = Disk::SOUND;
    world.launch(0);
    let groups = |world: &World| {
        world.managers[0]
            .stack()
            .sa()
            .groups_of(world.guid(host))
            .len()
    };
    world.run(secs(1));
    assert_eq!(groups(&world), 2);
    world.check_after(secs(21));
    assert_eq!(groups(&world), 1);
}

#[test]
fn a_failover_soon_after_a_restart_spares_the_hosts_that_have_registered_again() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    register(&mut world);
    let host = world.end("h3");
    world.join(host, group(0), true);
    world.run(secs(1));
    restart_with(&mut world, "sm_priority 5", "");
    world.start("h7", "");
    world.run(secs(3));
    let before = world.sim.fabric().port(host).reregistrations();
    world.kill(0);
    world.run(secs(5));
    assert_eq!(world.sim.fabric().port(host).reregistrations(), before);
    let doubted = world.managers[1]
        .stack()
        .sa()
        .doubted_groups_of(world.guid(host));
    assert_eq!(doubted, [group(3)]);
}

#[test]
fn a_stored_group_does_not_keep_out_hosts_that_now_ask_for_another_mtu() {
    let mut world = World::up("ft2:4", "");
    let member = |world: &World, mtu| {
        McMemberRecord::default()
            .with_mgid(group(3))
            .with_port_gid(gid(world, "h3"))
            .with_mtu_selector(Selector::EXACTLY)
            .with_mtu(mtu)
            .with_pkey(PKey::DEFAULT)
            .with_join_state(1)
    };
    for mtu in [Mtu::B2048, Mtu::B4096] {
        let record = member(&world, mtu);
        set(
            &mut world,
            "h3",
            AttributeId::MC_MEMBER_RECORD,
            0x130F7,
            record,
        );
        world.run(secs(1));
        restart_with(&mut world, "", "");
        world.run(secs(1));
    }
}

#[test]
fn an_absent_host_has_its_lid_back_from_the_next_master() {
    let mut world = pair("ft2:4", "");
    let (absent, lids) = (["h1", "h2"].map(|host| world.end(host)), world.lids());
    for host in absent {
        world.sim.pull(host);
        world.reset(host.node);
    }
    world.check_after(secs(2));
    assert_eq!(world.managers[1].stored, world.managers[0].stored);
    world.kill(0);
    world.check_after(secs(5));
    for host in absent.into_iter().rev() {
        world.sim.restore(host);
        world.check_after(secs(2));
    }
    assert_eq!(world.lids(), lids);
}

#[test]
fn an_order_waits_for_a_live_standby_and_a_slow_one_is_named_and_holds_nothing_up() {
    let mut world = pair("ft2:4", "");
    assert!(order(&mut world, 0, "a", Some("1")) < ms(1));
    assert_eq!(orders(&world, 1), "a=1");
    let behind = |world: &World| world.problems_of_replication(0, "standby_behind").concat();
    assert_eq!(behind(&world), "");

    world.managers[1].is_frozen = true;
    let host = world.end("h3");
    world.join(host, group(0), true);
    world.run_until(ms(1), "the join", |it| it.mlid(host, group(0)).is_some());
    assert!(order(&mut world, 0, "b", Some("2")) <= secs(1));
    assert!(behind(&world).contains("\"h7\"") && behind(&world).contains("slow"));
    assert!(order(&mut world, 0, "c", Some("3")) < ms(1));

    world.managers[1].is_frozen = false;
    world.check_after(secs(2));
    assert_eq!((&*behind(&world), &*orders(&world, 1)), ("", "a=1 b=2 c=3"));
    world.kill(1);
    world.run(secs(2));
    assert!(behind(&world).contains("\"h7\"") && behind(&world).contains("has stopped"));
    assert!(order(&mut world, 0, "d", Some("4")) < ms(1));
}

#[test]
fn a_manager_with_old_state_gets_the_newer_before_it_writes() {
    // After a power cut no port has a LID, and no switch a route.
    for is_cold in [false, true] {
        let mut world = pair("ft2:4", "");
        order(&mut world, 0, "member", Some("h1"));
        world.kill(0);
        world.check_after(secs(5));
        order(&mut world, 1, "member", None);
        order(&mut world, 1, "drain", Some("spine0"));
        if is_cold {
            world.kill(1);
            (0..world.sim.fabric().nodes().len()).for_each(|node| world.reset(node));
            world.launch(1);
        }
        let before = sets(&world, AttributeId::PORT_INFO);
        world.launch(0);
        assert_eq!(orders(&world, 0), "member=h1");
        world.run_until(secs(5), "a write", |it| {
            sets(it, AttributeId::PORT_INFO) > before
        });
        assert_eq!(orders(&world, 0), "drain=spine0");
        world.check_after(secs(3));
    }
}

/// Two switches with a manager each, and one cable between them.
fn halves() -> (World, End) {
    let fabric: Topology = cabled("h0:1-s0:1 h1:1-s0:2 s0:3-s1:3 h2:1-s1:1 h3:1-s1:2");
    let mut world = World::new(fabric, 0);
    world.start("h0", "sm_priority 5");
    world.start("h2", "");
    world.check_after(secs(3));
    let cable = world.end("s0:3");
    (world, cable)
}

#[test]
fn two_halves_keep_both_their_orders_and_name_what_they_cannot() {
    let (mut world, cable) = halves();
    for name in ["edited", "removed", "torn"] {
        order(&mut world, 0, name, Some("old"));
    }
    world.sim.pull(cable);
    world.check_after(secs(10));
    for (manager, name, value) in [
        (0, "left", Some("1")),
        (1, "right", Some("2")),
        (1, "removed", None),
        (0, "edited", Some("early")),
        (1, "edited", Some("late")),
        (0, "torn", None),
        (1, "torn", Some("revived")),
        (0, "same", Some("3")),
        (1, "same", Some("3")),
    ] {
        order(&mut world, manager, name, value);
    }
    world.sim.restore(cable);
    world.check_after(secs(30));
    for manager in 0..2 {
        assert_eq!(orders(&world, manager), "edited=late left=1 right=2 same=3");
        let said = world.problems_of_replication(manager, "conflict");
        assert!(said.len() == 2, "{said:?}");
        assert!(
            said[0].ends_with("order edited; the later one stands, and this was dropped: early")
        );
        assert!(said[1].ends_with("order torn; the removal stands, and this was dropped: revived"));
    }
}

#[test]
fn state_goes_only_to_the_right_key_and_secrets_only_under_a_private_one() {
    const SECRETS: [Kind; 2] = [
        Kind(RecordClass::Secret, "m_key"),
        Kind(RecordClass::Secret, "service_key"),
    ];
    for (key, shares_secrets) in [("", false), ("sm_key 0", false), ("sm_key 0x77", true)] {
        let mut world = pair("ft2:4", &format!("m_key 0x5eed;{key}"));
        register(&mut world);
        for kind in SECRETS {
            let held = [0, 1].map(|it| world.managers[it].stack().log().lock().list(kind).count());
            assert!(held[0] > 0 && held[1] == held[0] * usize::from(shares_secrets));
        }
    }

    let mut world = pair("ft2:4", "sm_key 0x77");
    order(&mut world, 0, "drain", Some("spine0"));
    // It trusts everybody, and nobody trusts it.
    let stranger = world.start("h4", "sm_key 0");
    world.run(secs(15));
    assert_eq!(world.managers[stranger].role(), Some(SmState::STANDBY));
    assert_eq!(orders(&world, stranger), "");
    // The first frame of a call, by hand: with another key it is an SMInfo like any other.
    let reply_to = |world: &mut World, key: u64| {
        let mut data = [0; 64];
        data[8..16].copy_from_slice(&key.to_be_bytes());
        (data[7], data[16], data[20]) = (9, 1, 8);
        let path = DirectedPath::through(&[1, 1]).unwrap();
        let get = Smp::directed(Method::GET, AttributeId::SM_INFO, 0x7200_0001, &path);
        let reply = world.ask_agent(world.end("h1"), Address::DIRECTED, get.with_data(data));
        rsm_replica::Frame::read(&reply.unwrap()).is_some()
    };
    assert!(reply_to(&mut world, 0x77) && !reply_to(&mut world, 1));
}

#[test]
fn a_policy_that_differs_is_named_on_both_until_it_is_the_same() {
    let mut world = pair("ft2:4", "");
    let said = |world: &World| {
        [0, 1].map(|it| world.problems_of_replication(it, "policy_differs").concat())
    };
    assert_eq!(said(&world), ["", ""]);
    let mut reload = |manager: usize, options: &str, partitions: &str| {
        world.command(manager, Command::Reload(policy(options, partitions)));
        world.run(secs(2));
        said(&world)
    };
    let [master, standby] = reload(0, "sm_priority 5", DEFAULT_FOR_ALL);
    assert!(
        master.contains("\"h7\"") && master.ends_with("in the partitions file"),
        "{master}"
    );
    assert!(standby.contains("\"h0\"") && standby.ends_with("in the partitions file"));
    let retyped = "# ours\r\nDefault = 0x7fff,ipoib :\tALL=full;\r\n";
    let both = reload(1, "subnet_timeout 19", retyped);
    assert!(
        both.iter()
            .all(|it| it.ends_with("policy, in the option subnet_timeout")),
        "{both:?}"
    );
    assert_eq!(reload(1, "log_flags 7", retyped), ["", ""]);
}

#[test]
fn an_idle_pair_costs_one_frame_a_second_and_writes_no_disk() {
    let mut world = pair("ft2:4", "sweep_interval 0");
    let count = |world: &World| {
        let master = &world.managers[0];
        let requests = master.stack().engine().counters().get(Count::Requests);
        (
            requests - master.status().counters.gets,
            master.stored_log.edition(),
        )
    };
    let before = count(&world);
    world.run(secs(100));
    assert!(count(&world).0 <= before.0 + 100 && count(&world).1 == before.1);
}
