//! LIDs, GUIDs and cables that are not where they were.

use std::time::Duration;

use rsm_config::{Config, Stored};
use rsm_manager::{Command, ProblemKind};
use rsm_topology::{End, Link, Topology};
use rsm_vendor_sim::Fault;
use rsm_wire::{Guid, Lid, PortState};
use rsm_world::{World, group, logged, ms, policy, secs};

use crate::support::{
    BLUE, BLUE_HOSTS, assert_named, cabled, hosts, problem, reregistrations, state,
};

const TWO_HALVES: &str = "h0:1-s0:1 h1:1-s0:2 h2:1-s1:1 h3:1-s1:2 s0:3-s1:3";

/// Many moments within the first sweep of `ft2:4`, and a little past it.
fn moments() -> impl Iterator<Item = Duration> {
    let mut world = World::cold("ft2:4");
    world.start("h0", "");
    let whole = world.run_until(secs(1), "the subnet", |world| world.is_whole(0));
    (0..110).map(move |percent| whole * percent / 100)
}

fn swap_cables(world: &mut World, ends: [End; 2]) {
    let links = ends.map(|end| world.sim.fabric().topology().port(end).link.unwrap());
    world.sim.connect(ends[0], links[1]);
    world.sim.connect(ends[1], links[0]);
}

#[test]
fn halves_that_had_a_master_each_become_one_subnet() {
    for winner in 0..2 {
        let mut world = World::new(cabled(TWO_HALVES), 0);
        let bridge = world.end("s0:3");
        world.sim.pull(bridge);
        world.start("h0", &format!("sm_priority {}", 1 - winner));
        world.start("h3", &format!("sm_priority {winner}"));
        for host in ["h1", "h2"] {
            world.join(world.end(host), group(1), true);
        }
        world.check_after(secs(2));
        let (lids, registered) = (world.lids(), reregistrations(&world));
        assert!(world.managers.iter().all(|manager| manager.is_master()));
        assert_eq!(lids.values().filter(|&&lid| lid == Lid(1)).count(), 2);
        let halves = [0, 1].map(|manager| world.reach(world.managers[manager].end));

        world.sim.restore(bridge);
        world.check_after(secs(3));
        assert!(
            halves[winner]
                .iter()
                .all(|&end| world.lid(end) == lids[&end])
        );
        for ((host, now), before) in hosts(&world)
            .into_iter()
            .zip(reregistrations(&world))
            .zip(registered)
        {
            assert!(now > before || halves[winner].contains(&host));
        }
    }
}

#[test]
fn a_fabric_that_is_cut_and_joined_again_keeps_its_lids() {
    let mut world = World::new(cabled(TWO_HALVES), 0);
    world.start("h0", "");
    world.start("h3", "");
    world.check_after(secs(12));
    let (lids, bridge) = (world.lids(), world.end("s0:3"));
    world.sim.pull(bridge);
    world.check_after(secs(6));
    world.sim.restore(bridge);
    world.check_after(secs(3));
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_switch_that_resets_at_any_stage_gets_its_tables_before_its_ports_go_active() {
    for moment in moments() {
        for name in ["leaf0", "leaf2", "spine0"] {
            let mut world = World::cold("ft2:4");
            log::info!("{name} resets after {moment:?}");
            world.install(world.end("h0"), policy("", BLUE_HOSTS));
            world.launch(0);
            world.run(moment);
            let (node, hosts) = (world.node(name), hosts(&world));
            world.reset(node);
            world.watch(secs(15), |world| {
                let fabric = world.sim.fabric();
                for port in (1..=4)
                    .map(|port| End { node, port })
                    .filter(|&port| state(world, port) == PortState::ACTIVE)
                {
                    assert!(
                        fabric.nodes()[node].route(world.lid(hosts[0])).is_some(),
                        "{} has no routes",
                        world.name(port)
                    );
                    let guards_host = hosts.contains(&fabric.peer(port).unwrap());
                    assert!(
                        !guards_host || fabric.port(port).pkeys().contains(&BLUE),
                        "{} has no keys",
                        world.name(port)
                    );
                }
            });
            world.check();
        }
    }
}

#[test]
fn a_host_that_restarts_at_any_stage_gets_its_keys_before_it_goes_active() {
    for moment in moments() {
        let mut world = World::cold("ft2:4");
        log::info!("h5 resets after {moment:?}");
        world.install(world.end("h0"), policy("", BLUE_HOSTS));
        world.launch(0);
        world.run(moment);
        let host = world.end("h5");
        world.reset(host.node);
        world.watch(secs(3), |world| {
            assert!(
                state(world, host) != PortState::ACTIVE
                    || world.sim.fabric().port(host).pkeys().contains(&BLUE)
            );
        });
        world.check();
    }
}

#[test]
fn two_hosts_with_one_lid_and_a_guid2lid_that_is_cut_off() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    let [other, holder, known] = ["h2", "h6", "h4"].map(|name| topology.find_end(name).unwrap());
    for end in [other, holder] {
        topology.port_mut(end).lid = Lid(9);
    }
    let mut world = World::new(topology, 0);
    let folder = tempfile::tempdir().unwrap();
    let [first, second, third] = [holder, known, other].map(|end| world.guid(end));
    let text = format!("{first} 0x0009 0x0009\n\n{second} 0x0020 0x0020\n\n{third} 0x00");
    std::fs::write(folder.path().join("guid2lid"), text).unwrap();

    world.install(world.end("h0"), policy("", ""));
    world.managers[0].stored = Stored::load(folder.path()).0;
    world.launch(0);
    world.check_after(secs(2));
    assert_eq!(
        [holder, known].map(|end| world.lid(end)),
        [Lid(9), Lid(0x20)]
    );
    assert_eq!(world.managers[0].stored.lids.len(), 14);
}

#[test]
fn a_newcomer_does_not_take_a_lid_that_is_in_use_or_kept_for_another() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    let [late, owner, absent, blank] =
        ["h2", "h6", "h4", "h3"].map(|name| topology.find_end(name).unwrap());
    for end in [late, owner] {
        topology.port_mut(end).lid = Lid(9);
    }
    let mut world = World::new(topology, 0);
    world.sim.pull(late);
    world.sim.pull(blank);
    world.start("h0", "");
    world.check_after(secs(1));
    world.sim.power_off(absent.node);
    world.check_after(secs(1));
    world.sim.restore(late);
    world.sim.restore(blank);
    world.check_after(secs(1));
    world.reset(absent.node);
    world.check_after(secs(1));
    assert_eq!(world.lid(owner), Lid(9));
}

#[test]
fn after_a_power_cut_the_stored_lids_return() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    topology.port_mut(End { node: 3, port: 1 }).lid = Lid(77);
    let mut world = World::new(topology, 0);
    world.start("h0", "");
    world.check_after(secs(1));
    let lids = world.lids();
    world.kill(0);
    lids.keys().for_each(|end| world.reset(end.node));
    world.launch(0);
    world.check_after(secs(1));
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_newcomer_with_a_known_guid_is_isolated_and_named() {
    for (newcomer, original) in [
        ("h1:1", "h6"),
        ("h6:1", "h1"),
        ("h5:1", "h0"),
        ("spine1:1", "spine0"),
        ("spine0:1", "spine1"),
        ("h5:1", "leaf3"),
    ] {
        let mut world = World::cold("ft2:4");
        log::info!("{newcomer} poses as {original}");
        let newcomer = world.end(newcomer);
        world.sim.power_off(newcomer.node);
        world.start("h0", "");
        world.check_after(secs(1));
        let guid = world.sim.fabric().topology().nodes[world.node(original)].guid;
        world.sim.inject(newcomer.node, Fault::HasGuid(guid));
        world.reset(newcomer.node);
        world.outcasts.push(newcomer.node);
        for _first_run_and_restart in 0..2 {
            world.check_after(secs(40));
            assert_eq!(state(&world, newcomer), PortState::INIT);
            assert_named(&world, newcomer, &[ProblemKind::DuplicateGuid]);
            assert!(
                problem(&world, ProblemKind::DuplicateGuid)
                    .text
                    .contains(&guid.to_string())
            );
            world.kill(0);
            world.launch(0);
        }
    }
}

#[test]
fn a_guid_returns_to_its_owner_when_the_device_that_bore_it_has_changed_unseen() {
    for (poser, owner) in [("h1", "leaf3"), ("spine1", "h6")] {
        let mut world = World::cold("ft2:4");
        let (poser, owner) = (world.node(poser), world.node(owner));
        let guid = world.sim.fabric().topology().nodes[owner].guid;
        world.sim.inject(poser, Fault::HasGuid(guid));
        world.sim.power_off(owner);
        world.start("h0", "");
        world.run(secs(2));
        world.sim.heal(poser);
        world.reset(owner);
        world.check_after(secs(5));
        assert_eq!(world.managers[0].status().problems, []);
    }
}

#[test]
fn a_cable_that_moves_in_mid_sweep_is_no_duplicate_guid() {
    for moment in moments() {
        for ports in [
            ["leaf0:2", "leaf3:1"],
            ["leaf0:3", "leaf0:4"],
            ["leaf1:3", "leaf2:4"],
        ] {
            let mut world = World::cold("ft2:4");
            log::info!("{ports:?} swap cables after {moment:?}");
            world.start("h0", "");
            world.run(moment);
            let ends = ports.map(|name| world.end(name));
            swap_cables(&mut world, ends);
            world.check_after(secs(25));
            assert_eq!(logged("duplicate"), [""; 0]);
        }
    }
}

#[test]
fn hosts_that_swap_cables_in_mid_sweep_end_with_their_own_keys() {
    for moment in moments() {
        let mut world = World::cold("ft2:4");
        let ends = ["h2", "h6"].map(|name| world.end(name));
        let tenant = format!(
            "Default=0x7fff : ALL=full ; blue=0x11 : {}=full ;",
            world.guid(ends[0])
        );
        world.install(world.end("h0"), policy("", &tenant));
        world.launch(0);
        world.run(moment);
        swap_cables(&mut world, ends);
        world.check_after(secs(5));
    }
}

#[test]
fn hosts_that_swap_cables_while_being_told_to_register_again_keep_their_lids() {
    let mut world = World::up("ft2:4", "");
    let lids = world.lids();
    world.kill(0);
    world.managers[0].plan_time = secs(1);
    world.launch(0);
    world.run(ms(500));
    let ends = ["h2", "h6"].map(|name| world.end(name));
    for end in ends {
        let switch = world.sim.fabric().peer(end).unwrap().node;
        world.sim.inject(switch, Fault::LosesTraps);
    }
    swap_cables(&mut world, ends);
    world.run_until(secs(1), "a Set that goes astray", |world| {
        world.lid(ends[0]) == lids[&ends[1]]
    });
    world.check_after(secs(15));
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_host_that_takes_anothers_place_at_any_stage_of_its_set_up_keeps_its_own_lid() {
    for moment in (0..150).map(|step| Duration::from_micros(20 * step)) {
        let mut world = World::up("ft2:4", "");
        log::info!("h6 replaces h2 after {moment:?}");
        let (lids, [leaver, mover]) = (world.lids(), ["h2", "h6"].map(|name| world.end(name)));
        let link = world.sim.fabric().topology().port(leaver).link.unwrap();
        world.sim.pull(mover);
        world.run(ms(100));
        world.reset(leaver.node);
        world.run(moment);
        world.sim.connect(mover, link);
        world.check_after(secs(5));
        assert_eq!(world.lid(mover), lids[&mover]);
    }
}

#[test]
fn a_host_that_moves_to_another_switch_keeps_its_lid() {
    let mut world = World::new(cabled(TWO_HALVES), 0);
    world.start("h0", "");
    world.check_after(secs(1));
    let host = world.end("h1");
    let link = Link {
        peer: world.end("s1:7"),
        ..world.sim.fabric().topology().port(host).link.unwrap()
    };
    world.sim.connect(host, link);
    world.check_after(ms(100));
    assert_eq!(logged("duplicate"), [""; 0]);
}

fn stop_promptly(world: &mut World) {
    world.command(0, Command::Stop);
    world.run_until(ms(10), "the exit", |world| !world.managers[0].is_running());
}

#[test]
fn a_stop_in_mid_sweep_is_prompt_and_the_next_run_finishes_the_job() {
    for moment in moments().step_by(2) {
        let mut world = World::cold("ft2:4");
        world.start("h0", "");
        world.run(moment);
        stop_promptly(&mut world);
        world.launch(0);
        world.check_after(secs(2));
    }
}

#[test]
fn a_stop_does_not_wait_for_routing_or_for_a_silent_device() {
    let obstacles: [fn(&mut World); 2] = [
        |world| world.managers[0].plan_time = secs(60),
        |world| world.sim.inject(world.node("spine0"), Fault::Silent),
    ];
    for obstacle in obstacles {
        let mut world = World::cold("ft2:4");
        world.start("h0", "");
        obstacle(&mut world);
        world.run(ms(100));
        assert!(!world.is_whole(0));
        stop_promptly(&mut world);
    }
}

#[test]
fn a_reload_leaves_an_option_that_needs_a_restart_and_says_so() {
    let mut world = World::up("ft2:4", "");
    let config = Config::parse("partition_config_file (null)\nlmc 2\nsubnet_timeout 12").unwrap();
    let policy = world.managers[0].policy.reload(config).unwrap();
    assert!(policy.findings.iter().any(|finding| {
        finding
            .to_string()
            .contains("a restart is needed to change lmc")
    }));
    world.command(0, Command::Reload(policy.into()));
    world.check_after(secs(1));
    let info = world.sim.fabric().port(world.end("h5")).info();
    assert_eq!((info.lmc(), info.subnet_timeout()), (0, 12));
}

#[test]
fn no_lid_moves_while_the_other_halfs_master_is_busy() {
    let mut world = World::new(cabled(TWO_HALVES), 0);
    let bridge = world.end("s0:3");
    world.sim.pull(bridge);
    world.start("h0", "sm_priority 1");
    world.start("h3", "");
    world.check_after(secs(2));
    let lids = world.lids();
    world.managers[1].is_frozen = true;
    world.sim.restore(bridge);
    world.watch(secs(10), |world| assert_eq!(world.lids(), lids));
    world.managers[1].is_frozen = false;
    world.check_after(secs(10));
}

#[test]
fn a_switch_whose_guid_changes_twice_within_a_sweep_keeps_its_lid() {
    let (one, another) = (Guid(0x77_0000), Guid(0x77_0001));
    let hosts_guid = Topology::generate("ft2:4").unwrap().nodes[6].guid;
    for moment in (0..100).map(|step| Duration::from_micros(40 * step)) {
        for (name, poses) in [
            ("leaf0", [(one, secs(1)), (one, moment)]),
            ("leaf0", [(hosts_guid, secs(1)), (one, moment)]),
            ("leaf0", [(one, moment), (another, secs(1))]),
            ("leaf2", [(one, moment), (another, moment)]),
        ] {
            let mut world = World::up("ft2:4", "");
            log::info!("{name} poses as {poses:?}");
            let (lids, node) = (world.lids(), world.node(name));
            for (guid, time) in poses {
                world.sim.inject(node, Fault::HasGuid(guid));
                world.reset(node);
                world.run(time);
                world.sim.heal(node);
            }
            world.reset(node);
            world.check_after(secs(20));
            assert_eq!(world.lids(), lids);
        }
    }
}
