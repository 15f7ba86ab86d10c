//! Bad wires, bad devices and floods of traps.

use rsm_manager::{Command, ProblemKind, SweepKind};
use rsm_topology::Topology;
use rsm_vendor_sim::{Conditions, Fault};
use rsm_wire::{
    Address, AttributeId, Method, PKey, PKeyBlock, PortState, SmState, Smp, SwitchInfo,
};
use rsm_world::{World, logged, ms, policy, secs};

use crate::support::{
    BLUE, BLUE_HOSTS, assert_all_hosts_talk, assert_named, carries, path, problem, state,
};

#[test]
fn the_subnet_comes_up_over_a_bad_wire() {
    let calm = World::CALM_WIRE;
    let wires = [
        Conditions { loss: 0.1, ..calm },
        Conditions {
            duplication: 0.5,
            ..calm
        },
        Conditions {
            jitter: ms(50),
            ..calm
        },
        // A fifth of the replies come after the timeout.
        Conditions {
            jitter: ms(150),
            ..calm
        },
        Conditions {
            agent_time: ms(20),
            ..calm
        },
        Conditions {
            loss: 0.05,
            duplication: 0.1,
            jitter: ms(120),
            ..calm
        },
    ];
    for (wire, seed) in wires
        .into_iter()
        .flat_map(|wire| (0..5).map(move |seed| (wire, seed)))
    {
        let mut world = World::new(Topology::generate("ft2:6").unwrap(), seed);
        log::info!("seed {seed}, {wire:?}");
        world.sim.set_conditions(wire);
        world.start("h0", "");
        world.check_after(secs(120));
    }
}

#[test]
fn traps_are_repressed_and_a_burst_of_them_is_merged() {
    let mut world = World::up("ft2:12", "");
    world.managers[0].events.clear();
    world.sim.power_off(world.node("spine5"));
    world.run(ms(50));
    assert_all_hosts_talk(&world);
    world.check_after(secs(3));
    assert!(world.sim.counters().traps >= 12);
    assert_eq!(world.sim.unrepressed_traps(), 0);
    let repairs = world.managers[0]
        .sweeps()
        .filter(|sweep| sweep.sets > 0)
        .count();
    assert!(repairs <= 3, "{repairs} sweeps for 12 traps");
}

#[test]
fn a_flapping_link_is_damped_and_named_starves_nobody_and_returns() {
    for name in ["leaf2:3", "h5:1"] {
        let mut world = World::up("ft2:4", "");
        let cable = world.end(name);
        let flap = |world: &mut World, times| {
            for _ in 0..times {
                world.sim.pull(cable);
                world.run(ms(100));
                world.sim.restore(cable);
                world.run(ms(100));
            }
        };
        flap(&mut world, 10);
        assert_named(&world, cable, &[ProblemKind::Flapping]);
        let (routes, lines) = (world.routes(), logged("").len());
        flap(&mut world, 300);
        assert!(world.routes() == routes && state(&world, cable) == PortState::INIT);
        assert!(logged("").len() < lines + 20, "the log is flooded");

        world.reset(world.node("h7"));
        flap(&mut world, 1);
        assert!(carries(&world, world.end("h0"), world.end("h7")));
        world.check_after(secs(30));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_damped_host_that_is_moved_to_another_port_returns() {
    let mut world = World::up("ft2:4", "");
    let host = world.end("h5");
    for _ in 0..10 {
        world.sim.pull(host);
        world.run(ms(100));
        world.sim.restore(host);
        world.run(ms(100));
    }
    let link = world
        .sim
        .fabric()
        .topology()
        .port(world.end("h7"))
        .link
        .unwrap();
    world.sim.connect(host, link);
    world.check_after(secs(30));
}

#[test]
fn a_set_from_a_dead_master_that_lands_late_is_undone() {
    let mut world = World::up("ft2:4", "");
    let cable = world.end("leaf2:3");
    world.managers[0].plan_time = ms(100);
    world.sim.pull(cable);
    world.run(ms(50));
    world.sim.set_conditions(Conditions {
        delay: ms(150),
        ..World::CALM_WIRE
    });
    world.run(ms(60));
    world.kill(0);
    world.sim.set_conditions(World::CALM_WIRE);
    world.sim.restore(cable);
    world.sim.pull(world.end("leaf2:4"));
    world.managers[0].plan_time = ms(1);
    world.launch(0);
    world.run(secs(1));
    assert!(
        !carries(&world, world.end("h0"), world.end("h4"))
            || !carries(&world, world.end("h4"), world.end("h0"))
    );
    world.check_after(secs(10));
}

#[test]
fn a_stray_set_that_changes_a_master_lid_or_a_key_is_undone() {
    for name in ["h5", "leaf2", "h0"] {
        for attribute in [AttributeId::PORT_INFO, AttributeId::PKEY_TABLE] {
            let mut world = World::up("ft2:4", "");
            let (stranger, end) = (world.end("h3"), world.end(name));
            let held = |world: &World| {
                let port = world.sim.fabric().port(end);
                (port.info().master_sm_lid(), port.pkeys().to_vec())
            };
            let before = held(&world);
            let set = Smp::lid_routed(Method::SET, attribute, 0);
            let set = if attribute == AttributeId::PORT_INFO {
                let info = world.sim.fabric().port(end).info().unchanging();
                set.with_payload(info.with_master_sm_lid(world.lid(stranger)))
            } else {
                set.with_payload(PKeyBlock::from_iter([PKey::DEFAULT, BLUE]))
            };
            world.ask_agent(stranger, Address::smp(world.lid(end)), set);
            assert_ne!(held(&world), before);
            world.check_after(secs(15));
            assert_eq!(held(&world), before);
        }
    }
}

#[test]
fn a_stray_set_that_changes_a_switchs_lifetimes_is_undone() {
    let mut world = World::up("ft2:4", "");
    let (stranger, trunk) = (world.end("h3"), world.end("leaf2:3"));
    let switch = Address::smp(world.lid(world.end("leaf2")));
    let read = |world: &mut World| {
        let get = Smp::lid_routed(Method::GET, AttributeId::SWITCH_INFO, 0);
        let reply = world.ask_agent(stranger, switch, get).unwrap();
        let port = *world.sim.fabric().port(trunk).info();
        (SwitchInfo::read_padded(&reply.data()), port)
    };
    world.run(secs(15));
    let before @ (info, port) = read(&mut world);
    for set in [
        Smp::lid_routed(Method::SET, AttributeId::SWITCH_INFO, 0)
            .with_payload(info.with_life_time(3)),
        Smp::lid_routed(Method::SET, AttributeId::PORT_INFO, 3)
            .with_payload(port.unchanging().with_hoq_life(3)),
    ] {
        world.ask_agent(stranger, switch, set);
        assert_ne!(read(&mut world), before);
        world.check_after(secs(15));
        assert_eq!(read(&mut world), before);
    }
}

#[test]
fn a_babbler_is_named_costs_little_and_hides_no_real_change() {
    for name in ["leaf2", "h5"] {
        let mut world = World::up("ft2:4", "");
        let babbler = world.node(name);
        world.sim.inject(babbler, Fault::Babbles(ms(2)));
        world.run(secs(2));
        let (smps, lines) = (world.sim.counters().all_smps(), logged("").len());
        world.run(secs(20));
        assert_eq!(
            problem(&world, ProblemKind::Babbling).place.unwrap().name,
            name
        );
        let cost = world.sim.counters().all_smps() - smps;
        assert!(cost < 1000, "10,000 traps cost {cost} SMPs");
        assert!(logged("").len() < lines + 20, "the log is flooded");

        world.reset(world.node("h4"));
        world.check_after(secs(2));
        world.sim.heal(babbler);
        world.check_after(secs(30));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_silent_device_is_named_and_comes_up_when_it_speaks() {
    for cable in ["h5:1", "spine0:1", "leaf3:3"] {
        let mut world = World::cold("ft2:4");
        let cable = world.end(cable);
        world.sim.inject(cable.node, Fault::Silent);
        world.outcasts.push(cable.node);
        world.start("h0", "");
        world.check_after(secs(5));
        assert_named(&world, cable, &[ProblemKind::Silent]);
        world.sim.heal(cable.node);
        world.outcasts.clear();
        world.check_after(secs(30));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn devices_that_recover_together_all_return_at_the_next_retry() {
    let mut world = World::cold("ft2:8");
    world.sim.inject(
        world.node("h31"),
        Fault::Lies(rsm_vendor_sim::Lie::NodeType),
    );
    world.outcasts.push(world.node("h31"));
    (1..31).for_each(|host| world.sim.inject(host, Fault::Silent));
    world.start("h0", "");
    world.run(secs(100));
    (1..31).for_each(|host| world.sim.heal(host));
    world.check_after(secs(20));
}

#[test]
fn a_switch_that_falls_silent_is_routed_around() {
    let mut world = World::up("ft2:4", "");
    let cable = world.end("spine0:1");
    world.sim.inject(cable.node, Fault::Silent);
    world.outcasts.push(cable.node);
    world.watch(secs(40), assert_all_hosts_talk);
    world.check();
    let named = problem(&world, ProblemKind::Silent).place.unwrap();
    assert_eq!(named.name, "spine0");
    let fabric = world.sim.fabric();
    for (near, far) in fabric
        .topology()
        .cables()
        .flat_map(|(near, link)| [(near, link.peer), (link.peer, near)])
    {
        let table = fabric.nodes()[near.node].unicast_table();
        let carried = table.iter().filter(|&&port| port == near.port).count();
        assert!(
            far.node != cable.node || carried <= 1,
            "only its own LID leads there"
        );
    }
}

#[test]
fn a_silent_host_does_not_slow_repairs_beside_it() {
    let mut world = World::cold("ft2:4");
    world.sim.inject(world.node("h5"), Fault::Silent);
    world.start("h0", "");
    let (from, to) = (world.end("h0"), world.end("h4"));
    for _ in 0..20 {
        world.run(ms(16_700));
        world.reset(to.node);
        world.run_until(ms(100), "the host", |world| carries(world, from, to));
    }
}

#[test]
fn a_sweep_that_is_asked_for_in_mid_sweep_is_a_sweep_of_its_own() {
    let mut world = World::up("ft2:4", "");
    world.managers[0].plan_time = secs(1);
    world.sim.pull(world.end("leaf2:3"));
    world.run(ms(500));
    // The sweep in hand has this to deal with too.
    world.sim.pull(world.end("h5"));
    world.managers[0].events.clear();
    world.command(0, Command::Sweep);
    world.check_after(secs(8));
    let kinds = Vec::from_iter(world.managers[0].sweeps().map(|sweep| sweep.kind));
    assert_eq!(kinds[..2], [SweepKind::Repair, SweepKind::Heavy]);
}

#[test]
fn the_manager_waits_for_its_own_link_and_outlives_its_loss() {
    let mut world = World::cold("ft2:4");
    let own = world.end("h0");
    world.sim.pull(own);
    world.start("h0", "");
    world.run(secs(30));
    assert_eq!(world.managers[0].role(), Some(SmState::DISCOVERING));
    problem(&world, ProblemKind::LocalLinkDown);
    world.sim.restore(own);
    world.check_after(secs(2));

    for outage in [ms(1), secs(3), secs(100)] {
        let before = (world.lids(), world.routes());
        world.sim.pull(own);
        world.run(outage);
        world.sim.restore(own);
        world.check_after(secs(3));
        assert!((world.lids(), world.routes()) == before);
        assert!(path(&mut world, "h7", "h0").is_some());
    }
}

#[test]
fn the_managers_own_adapter_resets() {
    let mut world = World::up("ft2:4", "");
    world.reset(world.node("h0"));
    world.check_after(secs(3));
}

#[test]
fn a_transport_that_fails_for_a_while_costs_no_lid_or_route() {
    let mut world = World::up("ft2:4", "");
    let before = (world.lids(), world.routes());
    world.managers[0].cannot_send = true;
    world.watch(secs(60), assert_all_hosts_talk);
    world.managers[0].cannot_send = false;
    world.watch(secs(15), assert_all_hosts_talk);
    world.check();
    assert!((world.lids(), world.routes()) == before);
}

#[test]
fn a_switch_that_resets_while_routes_are_planned_is_set_up_again() {
    let mut world = World::up("ft2:4", "");
    world.managers[0].plan_time = secs(2);
    world.sim.pull(world.end("leaf3:3"));
    world.run(secs(1));
    world.reset(world.node("leaf1"));
    world.check_after(secs(20));
}

#[test]
fn an_own_adapter_that_shows_no_guid_is_not_asked_without_a_pause() {
    let mut world = World::up("ft2:4", "");
    let (own, lie) = (world.node("h0"), rsm_vendor_sim::Lie::ZeroGuid);
    world.sim.inject(own, Fault::Lies(lie));
    let before = world.sim.counters().all_smps();
    world.command(0, Command::Reload(policy("", BLUE_HOSTS)));
    world.run(secs(1));
    let smps = world.sim.counters().all_smps() - before;
    assert!(smps < 1000, "{smps} SMPs");
    world.sim.heal(own);
    world.check_after(secs(10));
}
