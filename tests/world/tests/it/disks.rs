//! A LID is stored before it is relied on, and a bad disk never stops the fabric.

use rsm_wire::PortState;
use rsm_world::{Disk, World, ms, policy, secs};

use crate::support::{assert_all_hosts_talk, carries, hosts, state};

fn starting_with(disk: Disk) -> World {
    let mut world = World::cold("ft2:4");
    world.sim.pull(world.end("h5"));
    world.install(world.end("h0"), policy("", ""));
    world.managers[0].disk = disk;
    world.launch(0);
    world
}

#[test]
fn a_host_that_was_active_has_its_lid_after_a_crash_and_a_power_cut() {
    for crash in [5, 100, 299, 301, 320, 700].map(ms) {
        let mut world = starting_with(Disk::Takes(ms(300)));
        world.run(crash);
        let mut active = hosts(&world);
        active.retain(|&host| state(&world, host) == PortState::ACTIVE);
        assert!(crash < ms(700) || active.len() == 7, "the disk is done");
        let before = world.lids();
        world.kill(0);
        // A first start would now number the hosts otherwise.
        world.sim.restore(world.end("h5"));
        before.keys().for_each(|end| world.reset(end.node));
        world.launch(0);
        world.check_after(secs(2));
        for host in active {
            assert_eq!(world.lid(host), before[&host], "{}", world.name(host));
        }
    }
}

#[test]
fn a_disk_that_fails_or_hangs_delays_a_new_host_by_a_second_at_most() {
    for (disk, bound) in [
        (Disk::Fails, ms(50)),
        (Disk::Hangs, ms(1050)),
        (Disk::Takes(secs(20)), ms(1050)),
    ] {
        let mut world = starting_with(disk);
        world.run(bound);
        world.check_traffic(0);
        world.sim.restore(world.end("h5"));
        world.run(bound);
        assert_all_hosts_talk(&world);
        world.check_after(secs(60));
    }
}

#[test]
fn a_write_in_hand_delays_no_repair_and_no_host_whose_lid_is_stored() {
    let mut world = starting_with(Disk::SOUND);
    world.check_after(secs(1));
    world.managers[0].disk = Disk::Hangs;
    world.sim.restore(world.end("h5"));
    world.run(ms(10));
    world.sim.pull(world.end("leaf1:3"));
    world.reset(world.node("h2"));
    world.run(ms(20));
    let mut others = hosts(&world);
    others.retain(|&host| host != world.end("h5"));
    for (&from, &to) in others
        .iter()
        .flat_map(|from| others.iter().map(move |to| (from, to)))
    {
        assert!(carries(&world, from, to), "{from:?} to {to:?}");
    }
}

#[test]
fn all_is_stored_once_a_disk_that_hung_returns() {
    let mut world = starting_with(Disk::Hangs);
    world.run(secs(5));
    world.sim.restore(world.end("h5"));
    world.check_after(secs(5));
    world.managers[0].disk = Disk::SOUND;
    world.run(secs(1));
    for (end, lid) in world.lids() {
        assert_eq!(world.managers[0].stored.lids[&world.guid(end)], (lid, lid));
    }
}
