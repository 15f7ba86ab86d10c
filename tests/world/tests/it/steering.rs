//! Drains, jobs, healing and failing links in a running manager. Every table write is judged.

use std::time::Duration;

use fastrand::Rng;
use rsm_manager::{Command, ProblemKind};
use rsm_routing::{Healing, Intent, Job, Pattern, cut_off};
use rsm_topology::End;
use rsm_wire::{AttributeId, PKey, TrapNumber};
use rsm_world::{World, group, ms, secs};

use crate::support::{assert_all_hosts_talk, assert_named, hosts, problems_of, sets};

fn with_a_group_of_all(spec: &str) -> World {
    let mut world = World::up(spec, "");
    for host in hosts(&world) {
        world.join(host, group(0), true);
    }
    world.check_after(secs(1));
    world
}

/// Whether unicast between hosts leaves by a port that `is_meant`.
fn carries_unicast(world: &World, is_meant: impl Fn(End) -> bool) -> bool {
    let (fabric, hosts) = (world.sim.fabric(), hosts(world));
    let mut pairs = (hosts.iter()).flat_map(|from| hosts.iter().map(move |to| (*from, *to)));
    pairs.any(|(from, to)| {
        let hops = fabric.trace(from, world.lid(to), 0, PKey::DEFAULT).unwrap();
        hops.iter().any(|hop| is_meant(hop.from))
    })
}

fn withdrawn(world: &World) -> u64 {
    world.managers[0].status().counters.routes_withdrawn
}

#[test]
fn drains_jobs_and_healing_lose_no_unicast_packet() {
    let shapes = [
        "ft3:4",
        "ft2:6",
        "torus:4x4",
        "dragonfly:3,1,1",
        "random:14,4,1",
    ];
    for (seed, shape) in (0..).zip(shapes.repeat(3)) {
        let mut world = with_a_group_of_all(&format!("{shape},seed={seed}"));
        let (mut random, mut intent) = (Rng::with_seed(seed), Intent::default());
        let topology = world.sim.fabric().topology().clone();
        let is_switch = |end: End| topology.nodes[end.node].is_switch();
        let trunks = topology
            .cables()
            .filter(|(end, link)| is_switch(*end) && is_switch(link.peer));
        let trunks = Vec::from_iter(trunks.map(|(end, _)| end));
        for _ in 0..12 {
            let (mut wanted, end) = (intent.clone(), *random.choice(&trunks).unwrap());
            let guid = topology.nodes[end.node].guid;
            match random.u8(..6) {
                0 => _ = wanted.drained_switches.insert(guid),
                1 => _ = wanted.drained_cables.pop_first(),
                2 => {
                    let mut servers = hosts(&world);
                    random.shuffle(&mut servers);
                    let servers = Vec::from_iter(servers.iter().map(|&it| vec![world.guid(it)]));
                    wanted.jobs = vec![Job::new("a".into(), &servers, Pattern::Ring).unwrap()];
                }
                _ => _ = wanted.drained_cables.insert((guid, end.port)),
            }
            let routing = world.managers[0].stack().manager().routing().unwrap();
            if !cut_off(&routing.fabric, &wanted).is_empty() {
                continue;
            }
            intent = wanted;
            world.settle(0, Command::Intend(intent.clone()));
            let is_drained = |exit: End| {
                let guid = topology.nodes[exit.node].guid;
                intent.drained_switches.contains(&guid)
                    || intent.drained_cables.contains(&(guid, exit.port))
            };
            assert_eq!(withdrawn(&world), 0, "{shape}, seed {seed}");
            assert!(!carries_unicast(&world, is_drained), "{shape}, seed {seed}");
            let mlid = world.mlid(hosts(&world)[0], group(0)).unwrap();
            for (node, switch) in world.sim.fabric().nodes().iter().enumerate() {
                assert!(
                    !switch
                        .multicast_ports(mlid)
                        .any(|port| is_drained(End { node, port }))
                );
            }
            world.check_after(secs(random.u64(..12)));
        }
        world.settle(0, Command::Intend(Intent::default()));
        world.check_after(secs(30));
        assert_eq!(withdrawn(&world), 0, "{shape}, seed {seed}");
        assert!(world.balance(0) >= 0.97, "{shape}, seed {seed}");
    }
}

/// No order of mask writes can move a tree with neither a loop nor a gap, so the gap must be short.
#[test]
fn multicast_pauses_only_while_its_own_tree_is_written() {
    let mut world = with_a_group_of_all("ft3:6");
    let members = hosts(&world);
    let mlid = world.mlid(members[0], group(0)).unwrap();
    let topology = world.sim.fabric().topology().clone();
    let mut moves = 0;
    for (node, switch) in topology
        .switches()
        .filter(|(_, it)| !it.name.starts_with("leaf"))
    {
        let is_in_tree = world.sim.fabric().nodes()[node]
            .multicast_ports(mlid)
            .count()
            > 0;
        let mut intent = Intent::default();
        intent.drained_switches.insert(switch.guid);
        world.command(0, Command::Intend(intent));
        let mut gap: Option<[Duration; 2]> = None;
        world.watch(ms(100), |world| {
            let reached = world.sim.fabric().flood(members[0], mlid).unwrap();
            if reached.len() + 1 < members.len() {
                gap.get_or_insert([world.now(); 2])[1] = world.now();
            }
        });
        let pause = gap.map_or(Duration::ZERO, |[first, last]| last - first);
        // A new up/down order has the tree wait for the waves, and otherwise it takes two rounds of Sets.
        let routing = world.managers[0].stack().manager().routing().unwrap();
        let round = 2 * (World::CALM_WIRE.delay + World::CALM_WIRE.jitter);
        assert!(pause < 2 * round || routing.is_reordered, "{pause:?}");
        assert!(gap.is_none() || is_in_tree, "{}", switch.name);
        moves += usize::from(is_in_tree);
        world.settle(0, Command::Intend(Intent::default()));
        world.check_after(ms(100));
    }
    assert!(moves > 0);
}

#[test]
fn routes_leave_a_link_that_reports_errors_and_return_when_it_is_quiet() {
    let mut world = World::up("ft2:4", "");
    let (cable, before) = (world.end("leaf1:3"), world.routes());
    let far = world.sim.fabric().peer(cable).unwrap();
    let is_used = |world: &World| carries_unicast(world, |exit| exit == cable || exit == far);
    let report = |world: &mut World, count: u16, pause: Duration| {
        for number in 0..count {
            world.sim.report_errors(cable, TrapNumber(129 + number % 3));
            world.run(pause);
        }
    };
    report(&mut world, 20, secs(6));
    report(&mut world, 9, secs(4));
    assert_eq!(world.routes(), before);
    report(&mut world, 1, secs(50));
    assert!(!is_used(&world));
    assert_named(&world, cable, &[ProblemKind::FailingLink]);
    report(&mut world, 1, secs(59));
    assert!(!is_used(&world));
    world.check_after(secs(2));
    assert!(is_used(&world) && problems_of(&world, 0, "link_errors").is_empty());
    assert_eq!((world.routes(), withdrawn(&world)), (before, 0));
}

#[test]
fn a_link_that_reports_errors_stays_in_use_if_it_is_the_only_way() {
    let mut world = World::up("ft2:4", "");
    world.sim.pull(world.end("leaf1:4"));
    for _ in 0..12 {
        for port in ["leaf1:3", "leaf1:1", "h5"] {
            world
                .sim
                .report_errors(world.end(port), TrapNumber::LINK_INTEGRITY);
            world.run(ms(100));
        }
    }
    world.check_after(secs(1));
    assert_all_hosts_talk(&world);
    assert_eq!(problems_of(&world, 0, "link_errors").len(), 3);
}

#[test]
fn poor_routes_heal_with_no_order_unless_rebalance_is_off() {
    for rebalances in [true, false] {
        let mut world = World::up("ft3:8", "");
        let mut intent = Intent::default();
        let switches = world.sim.fabric().topology().switches().map(|(_, it)| it);
        let half = switches.filter(|it| it.name.starts_with("core") && it.guid.0 % 2 == 0);
        intent.drained_switches.extend(half.map(|it| it.guid));
        world.settle(0, Command::Intend(intent));
        // The next manager knows nothing of the drains.
        world.kill(0);
        let manager = world.start("h1", if rebalances { "" } else { "rebalance FALSE" });
        world.run(secs(1));
        assert!(world.balance(manager) < 0.8);
        let mut has_shown_progress = false;
        world.watch(secs(29), |world| {
            let routing = world.managers[manager].stack().manager().routing();
            has_shown_progress |= matches!(routing.unwrap().healing(), Healing::Moving { .. });
        });
        assert_eq!(
            (world.balance(manager) >= 0.97, has_shown_progress),
            (rebalances, rebalances)
        );
        let written = sets(&world, AttributeId::LINEAR_FORWARDING_TABLE);
        world.check_after(secs(120));
        assert_eq!(sets(&world, AttributeId::LINEAR_FORWARDING_TABLE), written);
    }
}
