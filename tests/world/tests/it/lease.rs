//! A master that was frozen writes nothing stale when it wakes.

use std::time::Duration;

use rsm_manager::Command;
use rsm_world::{World, ms, policy, secs};

use crate::support::assert_all_hosts_talk;

/// From before the first trap of a repair to past its last Set.
fn moments() -> impl Iterator<Item = Duration> {
    (0..26).map(|step| Duration::from_micros(80 * step))
}

#[test]
fn a_master_that_wakes_after_a_takeover_writes_nothing_stale() {
    for moment in moments() {
        let mut world = World::up("ft2:4", "sm_priority 5");
        log::info!("frozen {moment:?} into a repair");
        world.start("h7", "");
        world.check_after(secs(3));
        let first = world.end("leaf2:3");
        world.sim.pull(first);
        world.run(moment);
        world.managers[0].is_frozen = true;
        world.check_after(secs(70));

        // The routes that it was writing now lead into a pulled cable.
        world.sim.restore(first);
        world.run(secs(1));
        world.sim.pull(world.end("leaf2:4"));
        world.check_after(secs(3));
        world.managers[0].is_frozen = false;
        world.watch(secs(20), assert_all_hosts_talk);
        world.check();
    }
}

#[test]
fn a_master_that_wakes_beside_a_better_one_sends_no_set_at_all() {
    for moment in moments() {
        let mut world = World::up("ft2:4", "");
        world.start("h7", "");
        world.check_after(secs(3));
        world.sim.pull(world.end("leaf2:3"));
        world.run(moment);
        world.managers[0].is_frozen = true;
        world.run(secs(70));
        world.command(1, Command::Reload(policy("sm_priority 9", "")));
        world.check_after(secs(3));
        let sets = world.managers[0].sets_sent;
        world.managers[0].is_frozen = false;
        world.watch(secs(30), assert_all_hosts_talk);
        assert_eq!(world.managers[0].sets_sent, sets);
        world.check();
    }
}

#[test]
fn a_master_that_wakes_alone_finishes_its_repair_at_once() {
    for moment in moments() {
        let mut world = World::up("ft2:4", "");
        let lids = world.lids();
        world.sim.pull(world.end("leaf2:3"));
        world.run(moment);
        world.managers[0].is_frozen = true;
        world.run(secs(5));
        world.managers[0].is_frozen = false;
        world.run(ms(100));
        assert_all_hosts_talk(&world);
        world.check_after(secs(2));
        assert_eq!(world.lids(), lids);
    }
}

#[test]
fn routes_that_take_longer_than_the_lease_are_still_written() {
    let mut world = World::up("ft2:4", "");
    world.managers[0].plan_time = secs(5);
    world.sim.pull(world.end("leaf2:3"));
    world.run(ms(5100));
    assert_all_hosts_talk(&world);
}
