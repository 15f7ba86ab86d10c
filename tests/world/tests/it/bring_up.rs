//! From cold to every port Active.

use std::collections::BTreeSet;

use rsm_manager::{ChangeKind, Command, ProblemKind, SweepKind};
use rsm_topology::{End, Topology};
use rsm_vendor_sim::Conditions;
use rsm_wire::{
    AttributeId, Capabilities, Lid, Method, Mtu, PKey, PortState, SaHeader, VirtualLanes,
};
use rsm_world::{World, group, logged, ms, policy, secs};

use crate::support::{
    BLUE, BLUE_HOSTS, assert_all_hosts_talk, assert_named, cabled, hosts, path, problem, state,
};

/// Brings the fabric up with no Set that a device refuses and no SMP that it has no room for.
#[track_caller]
fn comes_up(topology: Topology, manager: &str, options: &str) -> World {
    let mut world = World::new(topology, 0);
    world.start(manager, options);
    world.check_after(secs(1));
    assert!(world.is_whole(0));
    assert_eq!(logged("SUBNET UP").len(), 1);
    assert_eq!(world.sweep(0), 0, "Sets in the second sweep");
    let counters = world.sim.counters();
    assert!(counters.refusals.is_empty(), "{:?}", counters.refusals);
    assert_eq!((counters.lost, counters.m_key_violations), (0, 0));
    assert_eq!(world.managers[0].status().problems, []);
    world
}

#[test]
fn regular_shapes() {
    for spec in [
        "ft2:8",
        "ft3:6",
        "ft3:6,cut=0.1,seed=1",
        "torus:4x3x3",
        "dragonfly:4,2,2",
        "random:24,4,2",
    ] {
        assert_all_hosts_talk(&comes_up(Topology::generate(spec).unwrap(), "h0", ""));
    }
}

#[test]
fn every_engine_and_qos() {
    for options in [
        "routing_engine ftree",
        "routing_engine updn",
        "routing_engine minhop",
        "routing_engine dfsssp;qos TRUE",
        "qos TRUE",
    ] {
        let mut world = comes_up(Topology::generate("ft2:6").unwrap(), "h0", options);
        world.reset(world.node("leaf3"));
        world.check_after(secs(1));
        assert_all_hosts_talk(&world);
    }
}

#[test]
fn on_several_lanes_each_port_reaches_the_manager_on_the_sl_of_its_path() {
    let torus = Topology::generate("torus:5x5").unwrap();
    let mut levels = std::collections::BTreeSet::new();
    for seat in ["h0", "h7", "h18"] {
        let mut world = comes_up(torus.clone(), seat, "routing_engine dfsssp;qos TRUE");
        for host in world.end_ports().into_iter().filter(|end| end.port != 0) {
            let name = world.name(host);
            let level = world.sim.fabric().port(host).info().master_sm_sl();
            assert_eq!(level, path(&mut world, &name, seat).unwrap().sl(), "{name}");
            levels.insert(level);
        }
    }
    assert!(levels.len() > 1, "{levels:?}");
}

#[test]
fn an_aggregation_node_has_routes_and_no_weight() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    let node = topology.nodes.iter_mut().find(|node| node.name == "h7");
    node.unwrap().description = "Mellanox Technologies Aggregation Node".into();
    let offline = rsm_routing::fabric_of(&topology, 0).unwrap();
    let world = comes_up(topology, "h0", "");
    assert_all_hosts_talk(&world);
    let live = world.managers[0].stack().manager().routing().unwrap();
    for fabric in [&offline, &*live.fabric] {
        assert_eq!(fabric.switches.iter().map(|it| it.weight()).sum::<u32>(), 7);
    }
}

#[test]
fn two_hosts_back_to_back() {
    assert_all_hosts_talk(&comes_up(cabled("h0:1-h1:2"), "h0", ""));
}

#[test]
fn an_adapter_cabled_to_itself() {
    comes_up(cabled("h0:1-h0:2"), "h0:1", "");
}

#[test]
fn a_manager_on_port_0_of_a_switch() {
    for enhanced in [false, true] {
        let mut topology = Topology::generate("ft2:4").unwrap();
        topology
            .nodes
            .iter_mut()
            .for_each(|node| node.enhanced_port0 = enhanced && node.is_switch());
        let mut world = comes_up(topology, "spine1", "");
        assert!(path(&mut world, "h0", "h7").is_some());
    }
}

#[test]
fn a_switch_with_no_cable() {
    let mut topology = cabled("s0:1-s0:2");
    topology.unlink(End { node: 0, port: 1 });
    comes_up(topology, "s0", "");
}

#[test]
fn dual_port_adapters_the_managers_own_among_them() {
    for manager in ["h0:1", "h0:2"] {
        let cables = "h0:1-s0:1 h0:2-s1:1 h1:1-s0:2 h1:2-s0:3 h2:2-s1:2 s0:9-s1:9";
        let world = comes_up(cabled(cables), manager, "");
        assert_eq!(world.managers[0].status().census.host_ports, 5);
    }
}

#[test]
fn an_adapter_does_not_lead_into_its_other_subnet() {
    let world = comes_up(
        cabled("h0:1-s0:1 h1:1-s0:2 h1:2-s1:1 h0:2-s1:2"),
        "h0:1",
        "",
    );
    for port in ["h0:2", "h1:2", "s1"] {
        assert_eq!(world.lid(world.end(port)), Lid(0), "{port}");
    }
}

#[test]
fn parallel_and_loopback_cables() {
    let cables = "h0:1-s0:1 h1:1-s0:2 h2:1-s1:1 h3:1-s1:2 s0:3-s1:4 s0:4-s1:3 s0:5-s0:6 s1:7-s1:8";
    let world = comes_up(cabled(cables), "h0", "");
    let exit =
        |host| world.sim.fabric().nodes()[world.node("s0")].route(world.lid(world.end(host)));
    assert_ne!(exit("h2"), exit("h3"), "both cables carry traffic");
}

fn one_switch(hosts: u8) -> Topology {
    cabled(&String::from_iter(
        (0..hosts).map(|host| format!("h{host}:1-s0:{} ", host + 1)),
    ))
}

#[test]
fn a_full_switch_of_65_ports() {
    let mut world = comes_up(one_switch(65), "h64", "");
    hosts(&world)
        .into_iter()
        .for_each(|host| world.join(host, group(0), true));
    world.check_after(secs(2));
}

#[test]
fn hosts_on_spines() {
    let cables = "h0:1-s0:1 h1:1-s1:1 h2:1-s2:1 h3:1-spine0:9 h4:1-spine1:9 \
        s0:2-spine0:1 s0:3-spine1:1 s1:2-spine0:2 s1:3-spine1:2 s2:2-spine0:3 s2:3-spine1:3";
    let mut world = comes_up(cabled(cables), "h3", "");
    assert!(path(&mut world, "h3", "h4").is_some());
}

#[test]
fn what_lies_past_63_hops_is_named_and_the_rest_comes_up() {
    let chain: String = (0..64)
        .map(|switch| format!("s{switch}:2-s{}:1 ", switch + 1))
        .collect();
    let mut world = World::new(cabled(&format!("h0:1-s0:1 {chain}")), 0);
    world.start("h0", "");
    world.outcasts.push(world.node("s63"));
    world.check_after(secs(2));
    assert_named(&world, world.end("s62:2"), &[ProblemKind::OverLimit]);
}

#[test]
fn ports_keep_the_lids_that_they_hold() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    let held = [("h0", 700), ("h5", 1), ("leaf2", 2), ("spine0", 0x1234)];
    for (name, lid) in held {
        topology.port_mut(topology.find_end(name).unwrap()).lid = Lid(lid);
    }
    let world = comes_up(topology.clone(), "h0", "");
    assert_eq!(
        held.map(|(name, _)| world.lid(world.end(name))),
        held.map(|(_, lid)| Lid(lid))
    );
    let world = comes_up(topology, "h0", "reassign_lids TRUE");
    assert_eq!(world.lids().into_values().max(), Some(Lid(14)));
}

#[test]
fn a_lid_that_a_switch_cannot_hold_is_replaced() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    topology.port_mut(End { node: 3, port: 1 }).lid = Lid(64);
    let mut world = World::new(topology, 0);
    world.sim.limit_switch(world.node("spine1"), 64);
    world.start("h0", "");
    world.check_after(secs(1));
    assert!(world.is_whole(0));
}

#[test]
fn one_port_more_than_there_are_lids_is_named_and_the_rest_is_managed() {
    let mut world = World::new(one_switch(63), 0);
    world.sim.limit_switch(world.node("s0"), 64);
    world.start("h62", "");
    world.run(secs(2));
    let problem = problem(&world, ProblemKind::OverLimit);
    assert!(problem.text.contains("LID"), "{problem}");
    let left_out: Vec<_> = hosts(&world)
        .into_iter()
        .filter(|&host| world.lid(host) == Lid(0))
        .collect();
    assert_eq!(left_out.len(), 1);
    assert!(!world.is_whole(0));
    world.outcasts.push(left_out[0].node);
    world.check_after(secs(60));
}

#[test]
fn lmc_gives_a_host_routes_over_different_spines() {
    let world = comes_up(Topology::generate("ft2:8").unwrap(), "h0", "lmc 2");
    let (leaf, base) = (
        &world.sim.fabric().nodes()[world.node("leaf0")],
        world.lid(world.end("h31")),
    );
    assert_eq!(
        BTreeSet::from_iter((0..4).map(|path| leaf.route(Lid(base.0 + path)))).len(),
        4
    );
}

#[test]
fn both_ends_agree_on_the_smaller_mtu_and_lanes_and_paths_say_so() {
    let mut world = World::new(
        cabled("h0:1-s0:1 h1:1-s0:2 s0:3-s1:3 h2:1-s1:1 h3:1-s1:2"),
        0,
    );
    world
        .sim
        .limit_port(world.end("s1:3"), Mtu::B2048, VirtualLanes(2));
    world
        .sim
        .limit_port(world.end("h3"), Mtu::B512, VirtualLanes::ONE);
    world.start("h0", "max_op_vls 3");
    world.check_after(secs(1));
    let mtus = ["h1", "h2", "h3"].map(|to| path(&mut world, "h0", to).unwrap().mtu());
    assert_eq!(mtus, [Mtu::B4096, Mtu::B2048, Mtu::B512]);
}

#[test]
fn no_host_is_active_before_it_has_its_keys_and_routes() {
    let mut world = World::cold("ft2:4");
    world.install(world.end("h0"), policy("", BLUE_HOSTS));
    world.launch(0);
    let (hosts, leaf) = (hosts(&world), world.node("leaf3"));
    world.watch(secs(1), |world| {
        let fabric = world.sim.fabric();
        for &host in hosts
            .iter()
            .filter(|&&host| state(world, host) == PortState::ACTIVE)
        {
            let guard = fabric.port(fabric.peer(host).unwrap());
            assert!(guard.info().enforce_inbound() && guard.pkeys().contains(&BLUE));
            assert!(fabric.port(host).pkeys().contains(&BLUE));
            assert!(fabric.nodes()[leaf].route(world.lid(host)).is_some());
        }
    });
    world.check();
}

#[test]
fn the_sa_lists_every_node() {
    let mut world = World::up("ft2:4", "");
    let header = SaHeader::request(Method::GET_TABLE, AttributeId::NODE_RECORD, 0);
    let (header, records) = world.ask_sa(world.end("h7"), header, []).unwrap();
    let records = records.chunks(usize::from(header.attribute_offset()) * 8);
    let mut listed: Vec<_> = records
        .map(|record| Lid(u16::from_be_bytes([record[0], record[1]])))
        .collect();
    listed.sort();
    assert_eq!(
        listed,
        Vec::from_iter(BTreeSet::from_iter(world.lids().into_values()))
    );
}

#[test]
fn periodic_sweeps_are_light_and_obey_the_interval() {
    for (options, kind, count) in [
        ("", SweepKind::Light, 6),
        ("sweep_interval 20", SweepKind::Light, 3),
        ("sweep_interval 0", SweepKind::Light, 0),
        ("force_heavy_sweep TRUE", SweepKind::Heavy, 6),
    ] {
        let mut world = World::up("ft2:4", options);
        world.run(secs(4));
        world.managers[0].events.clear();
        let sets = world.sim.counters().all_sets();
        world.run(secs(60));
        assert_eq!(
            Vec::from_iter(world.managers[0].sweeps().map(|sweep| sweep.kind)),
            vec![kind; count],
            "{options}"
        );
        assert_eq!(world.sim.counters().all_sets(), sets);
    }
}

#[test]
fn smps_are_pipelined_unless_max_wire_smps_forbids_it() {
    let mean_in_flight = |options| {
        let mut world = World::cold("ft2:12");
        world.sim.set_conditions(Conditions {
            delay: ms(1),
            ..Conditions::default()
        });
        world.start("h0", options);
        let took = world.run_until(secs(60), "the subnet", |world| world.is_whole(0));
        2.0 * world.sim.counters().all_smps() as f64 / took.as_millis() as f64
    };
    let (wide, narrow) = (mean_in_flight(""), mean_in_flight("max_wire_smps 2"));
    assert!(wide > 10.0 && narrow < 2.1, "{wide} and {narrow}");
}

#[test]
fn a_slow_agent_is_never_sent_more_than_it_can_hold() {
    let mut world = World::new(one_switch(65), 0);
    world.sim.set_conditions(Conditions {
        agent_time: ms(1),
        ..World::CALM_WIRE
    });
    world.start("h0", "lmc 3");
    world.check_after(secs(1));
    assert_eq!(world.sim.counters().lost, 0);
}

#[test]
fn a_dry_run_writes_nothing_and_says_what_it_would() {
    let mut world = World::up("ft2:4", "");
    world.kill(0);
    world.reset(world.node("h3"));
    let sets = world.sim.counters().all_sets();
    world.managers[0].dry_run = true;
    world.launch(0);
    let own = world.end("h0");
    world.watch(secs(30), |world| {
        assert!(
            !world
                .sim
                .fabric()
                .port(own)
                .info()
                .capabilities()
                .contains(Capabilities::IS_SM)
        )
    });
    assert_eq!(world.sim.counters().all_sets(), sets);
    let changes = world.managers[0].status().changes;
    let lids = changes
        .iter()
        .filter(|change| change.kind == ChangeKind::Lid)
        .map(|change| &change.place.name);
    assert_eq!(Vec::from_iter(lids), ["h3"], "{changes:#?}");
}

#[test]
fn a_reload_changes_keys_and_keeps_the_indexes_of_those_that_stay() {
    let mut world = World::cold("ft2:4");
    let tenants = |others: &str| {
        policy(
            "",
            &format!("Default=0x7fff : ALL=full ; {others} b=0x2 : ALL_CAS=full ;"),
        )
    };
    world.install(world.end("h0"), tenants("a=0x1 : ALL_CAS=full ;"));
    world.launch(0);
    world.check_after(secs(1));
    let index = |world: &World| {
        world
            .sim
            .fabric()
            .port(world.end("h5"))
            .pkeys()
            .iter()
            .position(|&key| key == PKey(0x8002))
    };
    let before = index(&world);
    world.command(0, Command::Reload(tenants("")));
    world.watch(secs(1), assert_all_hosts_talk);
    world.check();
    assert_eq!(index(&world), before);
}
