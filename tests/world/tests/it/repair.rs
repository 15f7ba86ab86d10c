//! After a change: read little, move little, and keep the balance.

use std::collections::{BTreeSet, VecDeque};

use rsm_manager::{Event, SweepKind};
use rsm_topology::End;
use rsm_vendor_sim::{Fault, Simulator};
use rsm_wire::{AttributeId, PKey};
use rsm_world::{World, forwarding_loop, group, has_credit_loop, ms, secs};

use crate::support::{assert_all_hosts_talk, carries, hosts, path, sets};

fn trunks(world: &World) -> Vec<End> {
    let fabric = world.sim.fabric();
    let cables = fabric.topology().cables().map(|(end, _)| end);
    cables.filter(|&end| fabric.owner(end).port == 0).collect()
}

#[test]
fn a_pulled_uplink_moves_only_the_routes_that_used_it() {
    let mut world = World::up("ft2:8", "");
    let (cable, hosts) = (world.end("leaf3:6"), hosts(&world));
    let ways = |world: &World| -> Vec<_> {
        let pairs = hosts
            .iter()
            .flat_map(|&from| hosts.iter().map(move |&to| (from, to)));
        pairs
            .map(|(from, to)| {
                world
                    .sim
                    .fabric()
                    .trace(from, world.lid(to), 0, PKey::DEFAULT)
                    .unwrap()
            })
            .collect()
    };
    let before = ways(&world);
    world.sim.pull(cable);
    world.check_after(ms(100));
    for (old, new) in before.iter().zip(ways(&world)) {
        let broke = old.iter().any(|hop| hop.from == cable || hop.to == cable);
        assert_eq!(*old != new, broke, "{old:?} became {new:?}");
        assert_eq!(old.len(), new.len());
    }
    assert!(world.balance(0) > 0.95);
}

#[test]
fn a_trap_has_only_the_switches_concerned_read_and_only_changed_blocks_written() {
    let mut world = World::up("ft3:8", "");
    let (routes, counted) = (world.routes(), world.sim.counters().clone());
    let blocks = sets(&world, AttributeId::LINEAR_FORWARDING_TABLE);
    world.managers[0].events.clear();
    world.sim.pull(world.end("spine5_1:6"));
    world.check_after(secs(2));
    assert!(
        world.managers[0]
            .sweeps()
            .all(|sweep| sweep.kind == SweepKind::Repair)
    );

    let moved = world
        .routes()
        .into_iter()
        .filter(|(entry, port)| routes.get(entry) != Some(port));
    let changed = BTreeSet::from_iter(moved.map(|((switch, lid), _)| (switch, lid.0 / 64)));
    assert_eq!(
        sets(&world, AttributeId::LINEAR_FORWARDING_TABLE) - blocks,
        changed.len() as u64
    );
    let ports_read =
        world.sim.counters().gets[&AttributeId::PORT_INFO] - counted.gets[&AttributeId::PORT_INFO];
    assert!(
        ports_read <= 3 * 18,
        "{ports_read} ports were read; the two switches have 18, and all 720"
    );
}

#[test]
fn old_and_new_tables_together_hold_no_loop() {
    for spec in ["ft2:6", "ft3:4", "torus:3x3", "random:10,4,1"] {
        let mut world = World::up(spec, "");
        let (hosts, is_tree) = (hosts(&world), spec.starts_with("ft"));
        for cable in trunks(&world) {
            for change in [Simulator::pull, Simulator::restore] {
                change(&mut world.sim, cable);
                let mut judged = 0;
                world.watch(ms(100), |world| {
                    let written = sets(world, AttributeId::LINEAR_FORWARDING_TABLE);
                    if std::mem::replace(&mut judged, written) != written {
                        assert_eq!(forwarding_loop(world), None, "{spec}");
                        assert!(!is_tree || !has_credit_loop(world, &hosts), "{spec}");
                    }
                });
                world.check_after(secs(3));
            }
        }
    }
}

#[test]
fn a_link_that_returns_interrupts_nobody() {
    let mut world = World::up("ft2:6", "");
    let cable = world.end("leaf2:5");
    world.sim.pull(cable);
    world.check_after(secs(1));
    world.sim.restore(cable);
    world.watch(secs(1), assert_all_hosts_talk);
    world.check();
    assert!(world.balance(0) > 0.99);
}

#[test]
fn balance_does_not_drift_over_hundreds_of_events() {
    for spec in ["ft3:6", "torus:4x3"] {
        let mut world = World::up(spec, "");
        let (trunks, mut random) = (trunks(&world), fastrand::Rng::with_seed(1));
        let switches: Vec<_> = world
            .sim
            .fabric()
            .topology()
            .switches()
            .map(|(node, _)| node)
            .collect();
        let mut pulled = VecDeque::new();
        for event in 0..300 {
            if event % 20 == 19 {
                world.reset(*random.choice(&switches).unwrap());
            } else if pulled.len() < 3 {
                pulled.push_back(*random.choice(&trunks).unwrap());
                world.sim.pull(pulled[pulled.len() - 1]);
            } else {
                world.sim.restore(pulled.pop_front().unwrap());
            }
            world.run(secs(2));
        }
        pulled
            .into_iter()
            .for_each(|end| _ = world.sim.restore(end));
        world.check_after(secs(30));
        assert!(world.balance(0) > 0.98, "{spec}: {}", world.balance(0));
    }
}

#[test]
fn switches_that_come_late_are_as_balanced_as_in_a_fresh_start() {
    for (spec, late) in [
        ("ft2:8", "leaf5"),
        ("ft2:8", "spine2"),
        ("ft3:4", "spine2_0 spine2_1 leaf2_0 leaf2_1"),
    ] {
        let mut world = World::cold(spec);
        late.split(' ')
            .for_each(|name| world.sim.power_off(world.node(name)));
        world.start("h0", "");
        world.check_after(secs(1));
        late.split(' ')
            .for_each(|name| world.reset(world.node(name)));
        world.check_after(secs(1));
        assert!(world.balance(0) > 0.98, "{late}: {}", world.balance(0));
    }
}

#[test]
fn a_host_that_joins_or_leaves_moves_no_other_route() {
    for spec in ["ft2:8", "torus:3x3"] {
        let mut world = World::cold(spec);
        let (newcomer, leaver) = (world.end("h5"), world.end("h10"));
        world.sim.pull(newcomer);
        world.start("h0", "");
        world.check_after(secs(1));
        let mut routes = world.routes();
        routes.retain(|&(_, lid), _| lid != world.lid(leaver));
        world.sim.restore(newcomer);
        world.check_after(secs(1));
        world.sim.pull(leaver);
        world.check_after(secs(1));
        let now = world.routes();
        assert!(
            routes
                .iter()
                .all(|(entry, port)| now.get(entry) == Some(port)),
            "{spec}"
        );
        assert!(path(&mut world, "h0", "h5").is_some() && path(&mut world, "h0", "h10").is_none());
    }
}

#[test]
fn paths_are_answered_while_routes_are_being_planned() {
    let mut world = World::up("ft2:4", "");
    world.managers[0].plan_time = secs(5);
    world.sim.pull(world.end("leaf3:3"));
    world.run(ms(100));
    let asked = world.now();
    assert!(path(&mut world, "h1", "h0").is_some());
    assert!(world.now() - asked < ms(1));
    world.check_after(secs(5));
}

#[test]
fn a_light_sweep_finds_the_change_whose_trap_was_lost() {
    let mut world = World::up("ft2:4", "");
    for switch in ["leaf2", "spine0"] {
        world.sim.inject(world.node(switch), Fault::LosesTraps);
    }
    world.sim.pull(world.end("leaf2:3"));
    world.run(secs(5));
    assert!(
        hosts(&world)
            .into_iter()
            .any(|to| !carries(&world, world.end("h4"), to))
    );
    world.check_after(secs(6));
}

#[test]
fn listeners_hear_of_each_link_and_port_once() {
    let mut world = World::up("ft2:4", "");
    let host = world.end("h5");
    for (change, is_up) in [Simulator::pull, Simulator::restore]
        .into_iter()
        .zip([false, true])
    {
        world.managers[0].events.clear();
        change(&mut world.sim, host);
        world.check_after(secs(1));
        let heard = world.managers[0]
            .events
            .iter()
            .filter_map(|event| match event {
                Event::Link { ends, up } => {
                    Some(("link", ends.iter().any(|end| end.name == "h5"), *up))
                }
                Event::Port { place, up, .. } => Some(("port", place.name == "h5", *up)),
                _ => None,
            });
        let mut heard: Vec<_> = heard.collect();
        heard.sort();
        assert_eq!(heard, [("link", true, is_up), ("port", true, is_up)]);
    }
}

#[test]
fn multicast_trees_follow_members_and_cables() {
    let mut world = World::up("ft3:4", "");
    for (host, receives) in [("h1", true), ("h6", true), ("h15", true), ("h9", false)] {
        world.join(world.end(host), group(0), receives);
    }
    world.check_after(secs(2));
    let written = sets(&world, AttributeId::MULTICAST_FORWARDING_TABLE);
    world.join(world.end("h7"), group(0), true);
    world.check_after(secs(2));
    assert_eq!(
        sets(&world, AttributeId::MULTICAST_FORWARDING_TABLE) - written,
        1,
        "h7 shares a leaf with h6"
    );
    for cable in trunks(&world) {
        for change in [Simulator::pull, Simulator::restore] {
            change(&mut world.sim, cable);
            world.check_after(secs(3));
        }
    }
    hosts(&world)
        .into_iter()
        .for_each(|host| world.leave(host, group(0)));
    world.check_after(secs(2));
}
