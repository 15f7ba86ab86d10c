//! Devices that lack a feature, or were left otherwise by another manager.

use rsm_manager::Severity;
use rsm_topology::End;
use rsm_vendor_sim::Fault;
use rsm_wire::{
    Address, AttributeId, DirectedPath, Guid, GuidInfo, GuidInfoRecord, Method, NodeInfo, SaHeader,
    Smp, VirtualLanes,
};
use rsm_world::{World, group, ms, secs, warnings};

use crate::support::{
    assert_all_hosts_talk, carries, only_problem, problems_of, restart_with, told,
};

#[track_caller]
fn assert_restarts_promptly(world: &mut World, name: &str) {
    let (master, host) = (world.end("h0"), world.end(name));
    world.reset(host.node);
    world.run_until(ms(100), "the host", |world| carries(world, master, host));
}

/// The fault is one problem and one warning, which name the device and the option.
#[track_caller]
fn assert_named_once(world: &World, name: &str, option: &str) {
    let said = told(&[only_problem(world)]);
    assert!(said.contains(name) && said.contains(option), "{said}");
    assert_eq!(warnings(name).len(), 1, "{:#?}", warnings(name));
}

#[test]
fn a_switch_that_refuses_the_multicast_top_is_named_once_and_used() {
    for name in ["leaf2", "spine0"] {
        let mut world = World::cold("ft2:4");
        world
            .sim
            .inject(world.node(name), Fault::RefusesMulticastTop);
        world.start("h0", "");
        for number in 0..40 {
            for host in ["h1", "h4", "h7"] {
                world.join(world.end(host), group(number), true);
            }
            world.run(ms(30));
        }
        world.check_traffic(0);
        assert_restarts_promptly(&mut world, "h5");
        world.check_after(secs(60));
        assert_named_once(&world, name, "use_mfttop");

        restart_with(&mut world, "use_mfttop FALSE", "");
        world.check_after(secs(2));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_host_that_refuses_its_sl_to_vl_table_is_named_once_and_used() {
    let mut world = World::cold("ft2:4");
    let fault = Fault::Refuses(AttributeId::SL_TO_VL_TABLE);
    world.sim.inject(world.node("h5"), fault);
    world.start("h0", "qos TRUE");
    world.run(ms(100));
    world.check_traffic(0);
    assert_restarts_promptly(&mut world, "h4");
    world.check_after(secs(60));
    assert_named_once(&world, "h5", "qos");
    assert_restarts_promptly(&mut world, "h5");
}

#[test]
fn use_optimized_slvl_false_writes_the_tables_port_by_port() {
    let mut world = World::cold("ft2:4");
    let switches = world.end_ports().into_iter().filter(|end| end.port == 0);
    let switches = Vec::from_iter(switches.map(|end| end.node));
    for &node in &switches {
        world.sim.inject(node, Fault::RefusesWildcards);
    }
    world.start("h0", "qos TRUE;use_optimized_slvl FALSE");
    world.run(secs(1));
    let refusals = &world.sim.counters().refusals;
    assert!(refusals.is_empty(), "{refusals:?}");
    world.check();
    for node in switches {
        for (input, port) in (0..=4).flat_map(|input| (1..=4).map(move |port| (input, port))) {
            assert_eq!(
                world.sim.fabric().port(End { node, port }).lane(input, 3),
                3
            );
        }
    }
}

#[test]
fn trap_145_updates_the_system_image_guid() {
    const BY_LID: u64 = 1;
    for name in ["h5", "leaf2"] {
        let mut world = World::up("ft2:4", "sweep_interval 0");
        let end = world.end(name);
        world.sim.set_system_guid(end.node, Guid(0xC0_0515));
        world.check_after(ms(100));
        assert_eq!(world.sim.unrepressed_traps(), 0);
        let header = SaHeader::request(Method::GET, AttributeId::NODE_RECORD, BY_LID);
        let asked = world.lid(end).0.to_be_bytes();
        let (_, record) = world.ask_sa(world.end("h1"), header, asked).unwrap();
        let info = NodeInfo::read_padded(&record[4..]);
        assert_eq!(info.system_guid(), Guid(0xC0_0515), "{name}");
    }
}

#[test]
fn an_alias_whose_set_goes_unanswered_is_written_later() {
    for fault in [Fault::Ignores(AttributeId::GUID_INFO), Fault::Silent] {
        let mut world = World::up("ft2:4", "");
        let (host, alias) = (world.end("h5"), Guid(0xA11A5));
        world.sim.inject(host.node, fault);
        let record = GuidInfoRecord::default()
            .with_lid(world.lid(host))
            .with_guids(GuidInfo::from_iter([Guid(0), alias]));
        let header = SaHeader::request(Method::SET, AttributeId::GUID_INFO_RECORD, 0x23);
        world.ask_sa(host, header, record);
        world.run(secs(5));
        world.sim.heal(host.node);
        world.check_after(secs(30));
        let get = Smp::directed(Method::GET, AttributeId::GUID_INFO, 0, &DirectedPath::LOCAL);
        let held = world.ask_agent(host, Address::DIRECTED, get).unwrap();
        assert_eq!(GuidInfo::from(held.data()).get(1), alias, "{fault:?}");
    }
}

fn lanes(world: &World, name: &str) -> [VirtualLanes; 2] {
    let (fabric, end) = (world.sim.fabric(), world.end(name));
    [end, fabric.peer(end).unwrap()].map(|end| fabric.port(end).info().operational_vls())
}

#[test]
fn active_links_keep_their_lanes_where_nothing_asks_for_more() {
    let mut world = World::up("ft2:4", "max_op_vls 2");
    restart_with(&mut world, "", "");
    world.watch(secs(30), assert_all_hosts_talk);
    assert!(world.is_whole(0));
    assert_eq!(world.sweep(0), 0, "Sets in the second sweep");
    world.reset(world.node("h4"));
    world.run(secs(1));
    assert_all_hosts_talk(&world);
    for name in ["h0", "h5", "leaf2:3"] {
        assert_eq!(lanes(&world, name), [VirtualLanes(2); 2], "{name}");
    }
    assert_eq!(lanes(&world, "h4"), [VirtualLanes::EIGHT; 2]);
}

#[test]
fn active_links_get_the_lanes_that_qos_or_the_options_ask_for() {
    for options in ["qos TRUE", "max_op_vls 4", "max_op_vls 1"] {
        let mut world = World::up("ft2:4", "max_op_vls 2");
        restart_with(&mut world, options, "");
        world.check_after(secs(5));
    }
}

#[test]
fn a_port_with_virtual_functions_is_reported_as_advice() {
    let mut world = World::cold("ft2:4");
    world.sim.offer_virtual_ports(world.end("h5"));
    world.start("h0", "");
    world.check_after(secs(1));
    assert!(world.is_whole(0));
    let problems = problems_of(&world, 0, "virtual_ports");
    assert!(told(&problems).contains("h5"), "no virtual_ports names it");
    assert_eq!(only_problem(&world).kind.severity(), Severity::Advice);
    world.sim.pull(world.end("h5"));
    world.check_after(secs(1));
    assert_eq!(problems_of(&world, 0, "virtual_ports"), []);
}
