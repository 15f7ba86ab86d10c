//! What the manager says of losses, and of the orders that it was given.

use rsm_manager::Command;
use rsm_topology::End;
use rsm_vendor_sim::Fault;
use rsm_wire::AttributeId;
use rsm_world::{World, logged, ms, policy, secs, warnings};

use crate::support::{BLUE, BLUE_HOSTS, hosts};

#[test]
fn sixteen_lost_leaves_are_one_warning_that_lists_them() {
    let mut world = World::up("ft3:8", "");
    let names = (4..8).flat_map(|pod| (0..4).map(move |leaf| format!("leaf{pod}_{leaf}")));
    let names = Vec::from_iter(names);
    for name in &names {
        world.sim.power_off(world.node(name));
    }
    world.check_after(secs(30));
    let warnings = warnings("");
    assert_eq!(warnings.len(), 1, "one warning: {warnings:#?}");
    assert!(
        names.iter().all(|name| warnings[0].contains(name)),
        "{warnings:?}"
    );
}

#[test]
fn no_lost_link_goes_unlogged() {
    let mut world = World::up("ft2:12", "");
    let uplinks = (0..12).flat_map(|leaf| (7..=8).map(move |port| format!("leaf{leaf}:{port}")));
    let cables = uplinks.chain((10..40).map(|host| format!("h{host}")));
    let cables = Vec::from_iter(cables.map(|name| world.end(&name)));
    let earlier = logged("").len();
    for &cable in &cables {
        world.sim.pull(cable);
    }
    world.check_after(secs(2));
    let (lines, topology) = (logged("").split_off(earlier), world.sim.fabric().topology());
    let place = |end: End| {
        let node = &topology.nodes[end.node];
        format!("\"{}\" ({}) port {}", node.name, node.guid, end.port)
    };
    for cable in cables {
        let ends = [cable, topology.port(cable).link.unwrap().peer].map(place);
        let names_both = |line: &String| ends.iter().all(|end| line.contains(end));
        assert!(lines.iter().any(names_both), "no line names {ends:?}");
    }
}

/// The hosts that lack the tenant's key, or whose switch ports do.
fn without_blue(world: &World) -> Vec<String> {
    let fabric = world.sim.fabric();
    let has_key = |end: End| fabric.port(end).pkeys().contains(&BLUE);
    let hosts = hosts(world).into_iter();
    let lacking = hosts.filter(|&host| !has_key(host) || !has_key(fabric.peer(host).unwrap()));
    lacking.map(|host| world.name(host)).collect()
}

fn lagging(world: &World) -> Vec<String> {
    let places = world.managers[0].stack().manager().lagging().into_iter();
    let mut names = Vec::from_iter(places.map(|place| place.name));
    names.dedup();
    names
}

#[test]
fn a_reload_is_settled_when_the_devices_hold_it_and_no_sooner() {
    let mut world = World::up("ft2:4", "");
    let took = world.settle(0, Command::Reload(policy("", BLUE_HOSTS)));
    assert!(took < ms(20), "{took:?}");
    assert_eq!(without_blue(&world), [""; 0]);
    assert_eq!(lagging(&world), [""; 0]);
}

#[test]
fn a_reload_is_settled_without_a_device_that_lags_and_names_it() {
    for (name, fault, lacking) in [
        ("h5", Fault::Silent, &["h5:1"][..]),
        ("h5", Fault::Refuses(AttributeId::PKEY_TABLE), &["h5:1"]),
        ("h5", Fault::Forgets(AttributeId::PKEY_TABLE), &["h5:1"]),
        ("leaf2", Fault::Silent, &["h4:1", "h5:1"]),
    ] {
        let mut world = World::up("ft2:4", "");
        log::info!("{name} {fault:?}");
        world.sim.inject(world.node(name), fault);
        let took = world.settle(0, Command::Reload(policy("", BLUE_HOSTS)));
        assert!(took < secs(2), "{took:?}");
        assert_eq!(without_blue(&world), lacking);
        assert_eq!(lagging(&world), [name]);

        world.sim.heal(world.node(name));
        world.check_after(secs(30));
        assert_eq!(lagging(&world), [""; 0]);
    }
}

#[test]
fn a_sweep_is_settled_when_what_it_found_is_mended() {
    let mut world = World::up("ft2:4", "sweep_on_trap FALSE;sweep_interval 0");
    world.sim.pull(world.end("leaf2:3"));
    world.reset(world.node("h7"));
    world.managers[0].plan_time = ms(300);
    world.settle(0, Command::Sweep);
    world.check_traffic(0);
}

#[test]
fn a_standby_settles_its_orders_too() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    let standby = world.start("h7", "");
    world.check_after(secs(3));
    for command in [Command::Reload(policy("", BLUE_HOSTS)), Command::Sweep] {
        assert!(world.settle(standby, command) < secs(1));
    }
    assert_eq!(world.managers[standby].sets_sent, 0);
}
