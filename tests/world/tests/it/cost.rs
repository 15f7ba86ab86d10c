//! Cost follows the change. Each bound counts the SMPs that reach a device.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_manager::Command;
use rsm_topology::End;
use rsm_wire::{AttributeId, Gid, Lid, PKey};
use rsm_world::{World, broadcast, group, ms, policy, secs};

use crate::support::{DEFAULT_FOR_ALL, hosts, sets, tenant, up_with};

/// With no periodic sweep, every SMP is the change's.
const QUIET: &str = "sweep_interval 0";

#[derive(Debug, PartialEq, Eq)]
struct Cost {
    smps: u64,
    sets: u64,
}

/// Counts until the idle work is done too. What a manager at rest sends in that time, to keep its
/// lease, is left out.
#[track_caller]
fn cost(world: &mut World, change: impl FnOnce(&mut World)) -> Cost {
    let totals = |world: &mut World| {
        world.check_after(secs(20));
        let counters = world.sim.counters();
        (counters.all_smps(), counters.all_sets())
    };
    let (rested, before) = (totals(world), totals(world));
    change(world);
    let after = totals(world);
    // One beat more may fall into the second span, or come before its first Set.
    let heartbeats = before.0 - rested.0 + 1;
    assert!(heartbeats <= 100, "{heartbeats} SMPs at rest");
    Cost {
        smps: (after.0 - before.0).saturating_sub(heartbeats),
        sets: after.1 - before.1,
    }
}

fn switches(world: &World) -> u64 {
    world.sim.fabric().topology().switches().count() as u64
}

/// 100 tenants of two hosts each among the first 16.
fn many_tenants(world: &World) -> String {
    let lines = (0..100).map(|index| {
        let [one, other] = [index % 16, (index + 5) % 16].map(|host| format!("h{host}"));
        tenant(world, 0x100 + index, &[&one, &other])
    });
    DEFAULT_FOR_ALL.to_owned() + &String::from_iter(lines)
}

#[test]
fn a_reload_that_changes_nothing_sends_nothing() {
    let (options, partitions) = (
        format!("{QUIET};qos TRUE"),
        many_tenants(&World::cold("ft3:4")),
    );
    let mut world = up_with("ft3:4", &options, &partitions);
    // Routes with a history, which a fresh start need not give.
    world.sim.pull(world.end("leaf1_0:3"));
    let cost = cost(&mut world, |world| {
        world.command(0, Command::Reload(policy(&options, &partitions)));
    });
    assert_eq!(cost, Cost { smps: 0, sets: 0 });
}

#[test]
fn a_sighup_that_changes_nothing_reads_each_port_once() {
    let options = format!("{QUIET};qos TRUE");
    let mut world = up_with("ft3:8", &options, &many_tenants(&World::cold("ft3:8")));
    let cost = cost(&mut world, |world| {
        world.command(0, Command::Reload(Arc::clone(&world.managers[0].policy)));
        world.command(0, Command::Sweep);
    });
    // A NodeInfo across each cable, each PortInfo, description and SwitchInfo, and a twentieth more.
    let topology = world.sim.fabric().topology();
    let ports = topology
        .nodes
        .iter()
        .map(|node| u64::from(node.port_count()));
    let reads = (topology.cables().count() + topology.nodes.len()) as u64
        + ports.sum::<u64>()
        + 2 * switches(&world);
    assert!(
        cost.sets == 0 && cost.smps <= reads + reads / 20,
        "{cost:?}, for {reads}"
    );
}

#[test]
fn a_host_that_is_added_to_a_partition_costs_its_table_and_its_switch_ports() {
    for spec in ["ft3:4", "ft3:8"] {
        let plan = World::cold(spec);
        let with = |members| many_tenants(&plan) + &tenant(&plan, 0x11, members);
        let (before, after) = (with(&["h3", "h9"]), with(&["h3", "h9", "h14"]));
        let mut world = up_with(spec, QUIET, &before);
        for partitions in [after, before] {
            let cost = cost(&mut world, |world| {
                world.command(0, Command::Reload(policy(QUIET, &partitions)));
            });
            // One block at each end, and room to make sure of who is there.
            assert!(cost.sets == 2 && cost.smps <= 8, "{spec}: {cost:?}");
        }
    }
}

#[test]
fn a_reload_of_one_setting_writes_only_where_it_applies() {
    let mut world = World::up("ft3:4", QUIET);
    let routes = world.routes();
    let options = format!("{QUIET};leaf_head_of_queue_lifetime 12");
    let cost = cost(&mut world, |world| {
        world.command(0, Command::Reload(policy(&options, "")));
    });
    // One for each host's switch port.
    assert!(cost.sets == 16 && cost.smps <= 16, "{cost:?}");
    assert!(world.routes() == routes);
}

#[test]
fn a_host_that_restarts_costs_its_switchs_ports_and_no_route() {
    for (spec, radix) in [("ft3:4", 4), ("ft3:8", 8)] {
        let mut world = World::up(spec, QUIET);
        let blocks = sets(&world, AttributeId::LINEAR_FORWARDING_TABLE);
        let cost = cost(&mut world, |world| world.reset(world.node("h9")));
        assert!(cost.smps <= 30 + 2 * radix, "{spec}: {cost:?}");
        assert_eq!(sets(&world, AttributeId::LINEAR_FORWARDING_TABLE), blocks);
    }
}

#[test]
fn hosts_that_boot_together_each_cost_little_more_than_their_own_set_up() {
    let mut world = World::cold("ft3:8");
    let mut late = hosts(&world).split_off(1);
    fastrand::Rng::with_seed(1).shuffle(&mut late);
    late.iter().for_each(|host| world.sim.power_off(host.node));
    world.start("h0", QUIET);
    let cost = cost(&mut world, |world| {
        for &host in &late {
            world.reset(host.node);
            world.join(host, broadcast(PKey::DEFAULT), true);
            world.run(ms(2));
        }
    });
    // A table block in each of the 80 switches for each host would be more.
    assert!(cost.smps <= 69 * late.len() as u64, "{cost:?}");
}

/// Gives each host `each` groups of its own, which it shares with the host `step` further on.
fn join_pairs(world: &mut World, each: usize, step: usize) -> Vec<(Gid, [End; 2])> {
    let hosts = hosts(world);
    let groups = (0..each * hosts.len()).map(|index| {
        let members = [index, index ^ step].map(|host| hosts[host % hosts.len()]);
        (group(index as u16), members)
    });
    let groups = Vec::from_iter(groups);
    for &(mgid, members) in &groups {
        members
            .iter()
            .for_each(|&host| world.join(host, mgid, true));
        world.run(ms(1));
    }
    world.check_after(secs(2));
    groups
}

/// Manager 0 dies and loses its log, and the hosts leave their groups unheard. Returns the MLIDs that they had.
fn die_with_groups(world: &mut World, groups: &[(Gid, [End; 2])]) -> Vec<Lid> {
    let mlids = groups
        .iter()
        .map(|&(mgid, [host, _])| world.mlid(host, mgid));
    let mlids = mlids.map(Option::unwrap).collect();
    world.kill(0);
    world.managers[0].stored_log = Default::default();
    for &(mgid, members) in groups {
        members.iter().for_each(|&host| world.leave(host, mgid));
    }
    mlids
}

#[track_caller]
fn assert_only_members_hear(world: &World, mlids: &[Lid], members: &BTreeMap<Lid, [End; 2]>) {
    for &mlid in mlids {
        let allowed = BTreeSet::from_iter(members.get(&mlid).into_iter().flatten());
        for sender in hosts(world) {
            let reached = world.sim.fabric().flood(sender, mlid).unwrap();
            assert!(
                reached.iter().all(|end| allowed.contains(end)),
                "a stale tree takes {mlid} from {sender:?} to {reached:?}"
            );
        }
    }
}

#[test]
fn a_restart_after_many_groups_writes_little_and_leaves_no_tree_to_a_stranger() {
    let restart = |each| {
        let mut world = World::up("ft2:8", QUIET);
        let groups = join_pairs(&mut world, each, 21);
        let mut mlids = Vec::new();
        let cost = cost(&mut world, |world| {
            mlids = die_with_groups(world, &groups);
            world.launch(0);
        });
        (world, mlids, cost.sets)
    };
    let ((.., usual), (mut world, mlids, sets)) = (restart(0), restart(16));
    assert!(sets <= 2 * usual, "{sets} Sets against {usual}");
    assert_only_members_hear(&world, &mlids, &BTreeMap::new());

    // New groups of other hosts take some of the old MLIDs, and uncover their neighbours.
    let groups = join_pairs(&mut world, 3, 1).into_iter();
    let members = groups.map(|(mgid, members)| (world.mlid(members[0], mgid).unwrap(), members));
    assert_only_members_hear(&world, &mlids, &members.collect());
}

#[test]
fn no_inherited_tree_reaches_a_stranger_where_switches_take_no_multicast_top() {
    let mut world = World::up("ft2:4", "use_mfttop FALSE");
    let groups = join_pairs(&mut world, 16, 5);
    let mlids = die_with_groups(&mut world, &groups);
    world.launch(0);
    world.run(secs(20));
    assert_only_members_hear(&world, &mlids, &BTreeMap::new());
}

#[test]
fn reading_inherited_trees_back_is_no_sweep() {
    let options = format!("{QUIET};use_mfttop FALSE");
    let mut world = World::up("ft3:8", &options);
    join_pairs(&mut world, 8, 1);
    world.kill(0);
    world.launch(0);
    world.run(ms(1500));
    world.managers[0].events.clear();
    let before = world.sim.counters().all_smps();
    world.run(secs(3));
    assert!(world.sim.counters().all_smps() > before + 2000);
    assert_eq!(world.managers[0].sweeps().count(), 0);
}

#[test]
fn a_takeover_writes_no_more_for_a_group_for_each_host() {
    let takeover = |each| {
        let mut world = World::up("ft3:8", &format!("{QUIET};sm_priority 5"));
        world.start("h77", QUIET);
        world.check_after(secs(3));
        join_pairs(&mut world, each, 85);
        (cost(&mut world, |world| world.kill(0)), switches(&world))
    };
    let ((usual, switches), (cost, _)) = (takeover(0), takeover(1));
    // The 128 groups fill five blocks, which are read and found right.
    assert!(
        cost.sets <= usual.sets && cost.smps <= usual.smps + 5 * switches,
        "{cost:?} against {usual:?}"
    );
}

#[test]
fn a_restart_reads_no_trees_in_switches_that_no_group_used() {
    let restart = |each| {
        let mut world = World::up("ft3:8", QUIET);
        // Both members of each group are on one of the 32 leaves.
        join_pairs(&mut world, each, 1);
        let restart = |world: &mut World| {
            world.kill(0);
            world.launch(0);
        };
        cost(&mut world, restart).smps
    };
    // The 1,024 groups fill 33 blocks.
    let (usual, with_groups) = (restart(0), restart(8));
    assert!(
        with_groups <= usual + 32 * 33 + 256,
        "{with_groups} SMPs against {usual}"
    );
}

#[test]
fn a_cable_costs_nothing_for_the_groups_that_do_not_use_it() {
    let repair = |each| {
        let mut world = World::up("ft2:8", QUIET);
        // Both members of each group are on one leaf.
        join_pairs(&mut world, each, 1);
        cost(&mut world, |world| _ = world.sim.pull(world.end("leaf3:5")))
    };
    let (usual, with_groups) = (repair(0), repair(8));
    assert!(
        with_groups.sets == usual.sets && with_groups.smps <= usual.smps + usual.smps / 2,
        "{with_groups:?} against {usual:?}"
    );
}
