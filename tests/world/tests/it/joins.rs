//! No first packet is lost: a join is granted as soon as it can be sent, and its tree is there.

use rsm_manager::Command;
use rsm_topology::End;
use rsm_vendor_sim::Fault;
use rsm_wire::{Address, AttributeId, Gid, Mad, Method, PKey, PortState, SaHeader};
use rsm_world::{Disk, World, attach_to_sa, broadcast, group, ms, policy, secs};

use crate::support::{BLUE, DEFAULT_FOR_ALL, hosts, reregistrations, tenant, up_with};

/// Hosts repeat a request after 500 ms, so a join that is granted sooner took one.
const FIRST_TRY: std::time::Duration = ms(400);

#[track_caller]
fn wait_for_grants(world: &mut World, hosts: &[End], mgid: Gid) {
    world.run_until(FIRST_TRY, "the joins", |world| {
        hosts.iter().all(|&host| world.mlid(host, mgid).is_some())
    });
    assert_eq!(world.refused_joins(), 0, "joins were refused");
}

fn hears(world: &World, sender: End, receiver: End, mgid: Gid) -> bool {
    let mlid = world.mlid(sender, mgid).unwrap();
    let reached = world.sim.fabric().flood(sender, mlid);
    reached.unwrap().contains(&receiver)
}

#[test]
fn a_host_that_joins_the_moment_its_port_is_active_is_granted() {
    for (spec, disk) in [
        ("ft2:4", Disk::SOUND),
        ("ft3:4", Disk::Takes(ms(20))),
        ("torus:3x3", Disk::SOUND),
    ] {
        let mut world = World::cold(spec);
        let (hosts, mgid) = (hosts(&world), broadcast(PKey::DEFAULT));
        hosts.iter().for_each(|&host| world.join(host, mgid, true));
        world.install(hosts[0], policy("", ""));
        world.managers[0].disk = disk;
        world.launch(0);
        wait_for_grants(&mut world, &hosts, mgid);
        world.check_after(secs(1));

        let last = hosts[hosts.len() - 1];
        for node in [last.node, world.sim.fabric().peer(last).unwrap().node] {
            world.reset(node);
            wait_for_grants(&mut world, &hosts, mgid);
            world.check_after(secs(2));
        }
    }
}

#[test]
fn a_host_that_joins_the_moment_it_has_a_new_key_is_granted() {
    let mut world = up_with("ft3:4", "", DEFAULT_FOR_ALL);
    let (names, mgid) = (["h3", "h9", "h14"], broadcast(BLUE));
    let members = names.map(|name| world.end(name));
    members
        .iter()
        .for_each(|&host| world.join(host, mgid, true));
    // First the partition is new, and then only a member.
    for count in [2, 3] {
        let partitions = DEFAULT_FOR_ALL.to_owned() + &tenant(&world, 0x11, &names[..count]);
        world.command(0, Command::Reload(policy("", &partitions)));
        wait_for_grants(&mut world, &members[..count], mgid);
        assert!(hears(&world, members[count - 1], members[0], mgid));
        world.check_after(secs(1));
    }
}

#[test]
fn a_host_that_joins_the_moment_a_new_master_calls_it_is_granted() {
    let mut world = World::up("ft3:4", "");
    let (hosts, mgid) = (hosts(&world), group(0));
    hosts.iter().for_each(|&host| world.join(host, mgid, true));
    world.check_after(secs(1));
    let before = reregistrations(&world);
    world.kill(0);
    world.launch(0);
    world.run_until(ms(100), "the calls", |world| {
        (reregistrations(world).iter().zip(&before)).all(|(now, before)| now > before)
    });
    wait_for_grants(&mut world, &hosts, mgid);
    world.check();
}

#[test]
fn no_join_is_refused_when_hosts_boot_together() {
    for gap in [ms(0), ms(1), ms(20)] {
        let mut world = World::cold("ft2:8");
        let (mut hosts, mgid) = (hosts(&world).split_off(1), broadcast(PKey::DEFAULT));
        fastrand::Rng::with_seed(1).shuffle(&mut hosts);
        hosts.iter().for_each(|host| world.sim.power_off(host.node));
        world.start("h0", "");
        world.check_after(secs(1));
        for &host in &hosts {
            world.reset(host.node);
            world.join(host, mgid, true);
            world.run(gap);
        }
        wait_for_grants(&mut world, &hosts, mgid);
        world.check();
    }
}

#[test]
fn a_host_that_is_active_before_the_manager_hears_of_it_is_not_refused() {
    let mut world = World::up("ft2:4", "");
    let (host, mgid) = (world.end("h5"), broadcast(PKey::DEFAULT));
    let near = world.sim.fabric().peer(host).unwrap();
    let state = |world: &World, end| world.sim.fabric().port(end).info().state();
    world.reset(host.node);
    world.join(host, mgid, true);
    world.run_until(secs(1), "the switch's end", |world| {
        state(world, near) == PortState::ACTIVE
    });
    // Its agent hangs, and then any packet makes the Armed port Active.
    world.sim.inject(host.node, Fault::Silent);
    let header = SaHeader::request(Method::GET, AttributeId::CLASS_PORT_INFO, 0);
    let sender = world.end("h1");
    let client = attach_to_sa(&mut world.sim, sender);
    let (to, packet) = (Address::gsi(world.lid(host)), Mad::join(header, []));
    (world.sim.send(client, &to, packet.as_bytes(), ms(1))).unwrap();
    world.run(secs(3));
    assert_eq!(state(&world, host), PortState::ACTIVE);
    world.sim.heal(host.node);
    world.run_until(secs(30), "the join", |it| it.mlid(host, mgid).is_some());
    assert_eq!(world.refused_joins(), 0);
}

#[test]
fn a_sender_that_transmits_the_moment_it_is_answered_finds_its_tree() {
    for receives in [false, true] {
        let mut world = World::up("ft3:4", "");
        let first = world.end("h1");
        for (number, second) in (0..).zip(hosts(&world).split_off(2)) {
            let mgid = group(number);
            world.join(first, mgid, true);
            world.run(ms(10));
            world.join(second, mgid, receives);
            wait_for_grants(&mut world, &[second], mgid);
            assert!(hears(&world, second, first, mgid));
            assert_eq!(hears(&world, first, second, mgid), receives);
        }
    }
}

#[test]
fn a_silent_switch_delays_no_join_whose_tree_avoids_it() {
    // Before the manager can know, while it waits for an answer, and once it has given up.
    for silence in [ms(1), ms(9200), secs(30)] {
        let mut world = World::up("ft2:4", "");
        let [first, second] = ["h1", "h2"].map(|name| world.end(name));
        world.sim.inject(world.node("leaf3"), Fault::Silent);
        world.run(silence);
        for host in [first, second] {
            world.join(host, group(0), true);
            world.run_until(ms(10), "the answer", |world| {
                world.mlid(host, group(0)).is_some()
            });
        }
        assert!(hears(&world, second, first, group(0)));
    }
}

#[test]
fn a_silent_switch_on_the_tree_holds_no_join_for_longer_than_linux_waits() {
    let mut world = World::up("ft2:4", "");
    let [near, behind, joiner] = ["h1", "h6", "h2"].map(|name| world.end(name));
    world.join(behind, group(0), true);
    world.check_after(secs(1));
    world.sim.inject(world.node("leaf3"), Fault::Silent);
    for host in [near, joiner] {
        world.join(host, group(0), true);
        world.run_until(secs(3), "the answer", |world| {
            world.mlid(host, group(0)).is_some()
        });
    }
    assert_eq!(world.refused_joins(), 0);
    assert!(hears(&world, joiner, near, group(0)));
    world.sim.heal(world.node("leaf3"));
    world.check_after(secs(30));
}

#[test]
fn a_host_that_confirms_the_call_to_register_and_ignores_it_returns_to_its_groups() {
    let mut world = World::up("ft2:4", "");
    let [other, deaf] = ["h1", "h6"].map(|name| world.end(name));
    for host in [other, deaf] {
        world.join(host, group(0), true);
    }
    world.check_after(secs(1));
    world
        .sim
        .inject(deaf.node, Fault::Forgets(AttributeId::PORT_INFO));
    world.kill(0);
    world.launch(0);
    world.run(secs(2));
    world.sim.heal(deaf.node);
    world.check_after(secs(45));
}
