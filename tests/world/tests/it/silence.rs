//! A device that does not answer delays no other, and loses no traffic by it.

use std::time::Duration;

use rsm_manager::{Command, ProblemKind};
use rsm_topology::End;
use rsm_vendor_sim::{Discard, Fault};
use rsm_world::{World, group, ms, policy, secs};

use crate::support::{
    BLUE, DEFAULT_FOR_ALL, assert_all_hosts_talk, assert_named, carries, hosts, only_problem, path,
    tenant, told, up_with,
};

/// The fabric has been up for a second, so the light sweep comes 9 s into a silence.
const SILENCES: [Duration; 6] = [ms(50), ms(500), ms(1300), ms(9100), ms(9900), secs(30)];

/// From pulling a cable of `ft3:8` until every pair of hosts that used it talks again.
fn repair_time(world: &mut World) -> Duration {
    let hosts = hosts(world);
    let pairs = hosts
        .iter()
        .flat_map(|&from| hosts.iter().map(move |&to| (from, to)));
    let mut broken: Vec<(End, End)> = pairs.collect();
    broken.retain(|&(from, to)| carries(world, from, to));
    world.sim.pull(world.end("leaf5_1:5"));
    broken.retain(|&(from, to)| !carries(world, from, to));
    assert!(!broken.is_empty());
    let all_talk = |world: &World| broken.iter().all(|&(from, to)| carries(world, from, to));
    world.run_until(secs(60), "the repair", all_talk)
}

#[track_caller]
fn assert_repairs_are_as_fast(upset: fn(&mut World)) {
    let calm = repair_time(&mut World::up("ft3:8", ""));
    for silence in SILENCES {
        let mut world = World::up("ft3:8", "");
        upset(&mut world);
        world.run(silence);
        let took = repair_time(&mut world);
        assert!(
            took <= 3 * calm,
            "{silence:?} into the silence, the repair takes {took:?} against {calm:?}"
        );
    }
}

#[test]
fn four_silent_switches_slow_no_repair_elsewhere() {
    assert_repairs_are_as_fast(|world| {
        for core in 0..4 {
            let node = world.node(&format!("core3_{core}"));
            world.sim.inject(node, Fault::Silent);
        }
    });
}

#[test]
fn a_booting_host_slows_no_repair_elsewhere() {
    assert_repairs_are_as_fast(|world| {
        world.sim.inject(world.node("h40"), Fault::Silent);
        world.reset(world.node("h40"));
    });
}

#[test]
fn silent_devices_slow_no_other_hosts_start() {
    for silence in SILENCES {
        let mut world = World::up("ft2:8", "");
        for name in ["spine3", "leaf6", "h5", "h9"] {
            world.sim.inject(world.node(name), Fault::Silent);
        }
        world.reset(world.node("h9"));
        world.run(silence);
        // It shares a leaf with a silent host.
        let (master, host) = (world.end("h0"), world.end("h8"));
        world.reset(host.node);
        world.run_until(ms(20), "the host", |world| {
            carries(world, master, host) && carries(world, host, master)
        });
    }
}

#[test]
fn silent_devices_slow_no_cold_start_by_more_than_one_request() {
    let mut world = World::cold("ft2:8");
    for name in ["spine2", "spine3", "h5", "h9", "h30"] {
        world.sim.inject(world.node(name), Fault::Silent);
        world.outcasts.push(world.node(name));
    }
    world.start("h0", "");
    // Any of them might be a master, so the first request to each must run out.
    world.run(ms(1100));
    world.check_traffic(0);
}

#[test]
fn a_host_whose_agent_falls_silent_is_named_and_its_traffic_goes_on() {
    let mut world = World::up("ft2:4", "");
    let (host, other) = (world.end("h5"), world.end("h1"));
    for member in [host, other] {
        world.join(member, group(0), true);
    }
    world.check_after(secs(1));
    world.sim.inject(host.node, Fault::Silent);
    world.command(0, Command::Sweep);
    let mlid = world.mlid(other, group(0)).unwrap();
    world.watch(secs(60), |world| {
        assert_all_hosts_talk(world);
        assert_eq!(world.sim.fabric().flood(other, mlid), Ok(vec![host]));
    });
    assert_named(&world, host, &[ProblemKind::Silent]);
    assert!(path(&mut world, "h1", "h5").is_some());

    world.sim.pull(world.end("leaf2:3"));
    world.run(ms(100));
    assert_all_hosts_talk(&world);
    world.sim.heal(host.node);
    world.check_after(secs(30));
    assert_eq!(world.managers[0].status().problems, []);
}

#[test]
fn a_silent_host_loses_a_revoked_key_at_its_switch() {
    let with = |members| DEFAULT_FOR_ALL.to_owned() + &tenant(&World::cold("ft2:4"), 0x11, members);
    let mut world = up_with("ft2:4", "", &with(&["h1", "h5"]));
    let (host, other) = (world.end("h5"), world.end("h1"));
    world.sim.inject(host.node, Fault::Silent);
    world.command(0, Command::Sweep);
    world.run(secs(5));
    world.command(0, Command::Reload(policy("", &with(&["h1"]))));
    world.run(ms(100));
    let fabric = world.sim.fabric();
    assert_eq!(
        fabric.trace(host, world.lid(other), 0, BLUE),
        Err(Discard::Partition(fabric.peer(host).unwrap()))
    );
    assert!(carries(&world, host, other));
}

#[test]
fn a_silent_switch_is_one_problem_and_its_hosts_traffic_goes_on() {
    for name in ["leaf2", "spine1"] {
        let mut world = World::up("ft2:8", "");
        world.sim.inject(world.node(name), Fault::Silent);
        for _ in 0..60 {
            world.run(secs(1));
            assert_all_hosts_talk(&world);
        }
        let problem = only_problem(&world);
        assert_eq!(problem.kind, ProblemKind::Silent);
        assert!(told(&[problem]).contains(name));
        world.sim.heal(world.node(name));
        world.check_after(secs(30));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_manager_that_starts_beside_a_silent_switch_cuts_off_nobody() {
    let cases = [
        ("ft2:4", "leaf2"),
        ("ft2:4", "spine1"),
        ("ft3:4", "leaf2_1"),
        ("torus:3x3", "sw2_2"),
    ];
    for ((spec, name), forgets) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut world = World::up(spec, "lmc 1");
        let (lids, late) = (world.lids(), world.end("h1"));
        world.sim.inject(world.node(name), Fault::Silent);
        world.kill(0);
        if forgets {
            world.managers[0].stored = Default::default();
        }
        world.launch(0);
        world.watch(secs(5), assert_all_hosts_talk);
        assert!(world.managers[0].is_master());

        // A host with no LID takes none that lies behind the switch.
        world.reset(late.node);
        world.run(secs(1));
        assert_all_hosts_talk(&world);
        world.sim.heal(world.node(name));
        // A switch that joins a torus may change the order of its routes, which is a counted loss.
        if spec.starts_with("ft") {
            world.watch(secs(15), assert_all_hosts_talk);
        }
        world.check_after(secs(30));
        assert_eq!(world.lids(), lids);
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_route_that_ends_short_of_the_silent_switch_is_not_spared() {
    for (silent, other) in [("spine0", "spine1"), ("spine1", "spine0")] {
        let mut world = World::up("ft2:4", "");
        let (gone, other) = (world.end("h5"), world.node(other));
        let lid = world.lid(gone);
        world.kill(0);
        world.sim.pull(gone);
        world.sim.inject(world.node(silent), Fault::Silent);
        assert!(world.sim.fabric().nodes()[other].route(lid).is_some());
        world.launch(0);
        world.run(secs(10));
        assert_eq!(world.sim.fabric().nodes()[other].route(lid), None);
    }
}

#[test]
fn a_silent_switch_that_was_never_seen_may_go_for_good() {
    let mut world = World::up("ft2:8", "");
    let (leaf, lid) = (world.node("leaf2"), world.lid(world.end("h9")));
    let spine = world.node("spine0");
    world.sim.inject(leaf, Fault::Silent);
    world.kill(0);
    world.launch(0);
    world.run(secs(10));
    assert!(world.sim.fabric().nodes()[spine].route(lid).is_some());
    world.sim.power_off(leaf);
    world.check_after(secs(5));
    assert_eq!(world.sweep(0), 0);
}

#[test]
fn a_sweep_waits_for_a_switch_that_was_left_out() {
    let mut world = World::cold("ft2:4");
    let leaf = world.node("leaf2");
    world.sim.inject(leaf, Fault::Silent);
    world.start("h0", "");
    world.run(secs(40));
    world.sim.heal(leaf);
    world.settle(0, Command::Sweep);
    assert_all_hosts_talk(&world);
}

#[test]
fn a_host_that_is_cut_off_with_a_revoked_key_is_named() {
    let with = |members| DEFAULT_FOR_ALL.to_owned() + &tenant(&World::cold("ft2:4"), 0x11, members);
    let mut world = up_with("ft2:4", "", &with(&["h1", "h4", "h5"]));
    let uplinks = ["leaf2:3", "leaf2:4"].map(|name| world.end(name));
    assert!(uplinks.into_iter().all(|end| world.sim.pull(end)));
    world.run(secs(1));
    let lagging = |world: &World| {
        Vec::from_iter(
            world.managers[0]
                .stack()
                .manager()
                .lagging()
                .into_iter()
                .map(|it| it.name),
        )
    };
    assert_eq!(lagging(&world), [""; 0]);
    world.command(0, Command::Reload(policy("", &with(&["h1", "h4"]))));
    world.run(secs(1));
    assert_eq!(lagging(&world), ["h5"]);
    assert!(uplinks.into_iter().all(|end| world.sim.restore(end)));
    world.check_after(secs(2));
    assert_eq!(lagging(&world), [""; 0]);
}

#[test]
fn beside_any_silent_switch_of_a_mesh_any_cable_is_repaired() {
    let spec = "random:8,4,1";
    let topology = World::cold(spec).sim.fabric().topology().clone();
    let is_switch = |end: End| topology.nodes[end.node].is_switch();
    let trunks =
        (topology.cables()).filter(|(near, link)| is_switch(*near) && is_switch(link.peer));
    let trunks = Vec::from_iter(trunks.map(|(near, _)| near));
    for (silent, _) in topology.switches().skip(1) {
        let mut world = World::up(spec, "");
        (hosts(&world).into_iter()).for_each(|host| world.join(host, group(0), true));
        world.check_after(secs(1));
        world.sim.inject(silent, Fault::Silent);
        world.outcasts.push(silent);
        world.check_after(secs(15));
        for &near in &trunks {
            world.sim.pull(near);
            world.run(ms(1100));
            world.check_traffic(0);
            world.sim.restore(near);
            world.check_after(secs(20));
        }
    }
}
