//! Tenants stay apart, whatever files are missing and however small the tables are.

use rsm_manager::{Command, Event};
use rsm_vendor_sim::Discard;
use rsm_wire::{PKey, SmState};
use rsm_world::{World, logged, policy, secs, warnings};

use crate::support::{
    BLUE, BLUE_HOSTS, DEFAULT_FOR_ALL, assert_all_hosts_talk, names_key, problems_of, restart_with,
    tenant, told, up_with,
};

const ALL_LIMITED: &str = "Default=0x7fff : ALL=limited, SELF=full ;";

fn withheld(world: &World, manager: usize) -> Option<&str> {
    let mut events = world.managers[manager].events.iter();
    events.find_map(|event| match event {
        Event::Withheld(text) => Some(text.as_str()),
        _ => None,
    })
}

/// `count` partitions from 0x101 on, each of these hosts, after the default one.
fn tenants(count: u16, members: &[&str]) -> String {
    let world = World::cold("ft2:4");
    let lines = (0x101..).take(count.into());
    DEFAULT_FOR_ALL.to_owned() + &String::from_iter(lines.map(|key| tenant(&world, key, members)))
}

#[test]
fn with_no_partitions_file_a_manager_writes_nothing_over_isolation_and_says_why() {
    for (partitions, key) in [
        (BLUE_HOSTS.to_owned(), BLUE),
        (ALL_LIMITED.to_owned(), PKey::DEFAULT),
        (tenants(1, &["h5"]), PKey(0x101)),
    ] {
        for file in ["", "# nothing yet\n\n"] {
            let mut world = up_with("ft2:4", "", &partitions);
            let sets = world.sim.counters().all_sets();
            restart_with(&mut world, "", file);
            world.run(secs(30));
            assert_eq!(world.sim.counters().all_sets(), sets, "Sets were sent");
            assert!(!world.managers[0].is_master());
            let text = withheld(&world, 0).expect("no Withheld");
            assert!(
                names_key(text, key) && text.contains("partitions"),
                "{text}"
            );
        }
    }
}

#[test]
fn a_line_that_says_so_drops_every_tenant() {
    let mut world = up_with("ft2:4", "", BLUE_HOSTS);
    restart_with(&mut world, "", DEFAULT_FOR_ALL);
    world.check_after(secs(1));
    restart_with(&mut world, "", "");
    world.check_after(secs(1));
    assert_eq!(withheld(&world, 0), None);
}

#[test]
fn a_standby_with_no_partitions_file_says_so_and_never_takes_over() {
    for priority in [0, 15] {
        let mut world = up_with("ft2:4", "sm_priority 5", BLUE_HOSTS);
        let options = format!("sm_priority {priority}");
        let standby = world.start("h7", &options);
        world.run(secs(30));
        let said = told(&problems_of(&world, standby, "keys_withheld"));
        assert!(names_key(&said, BLUE), "no keys_withheld names it: {said}");
        assert!(world.managers[0].is_master());

        world.command(0, Command::Stop);
        world.watch(secs(120), |world| {
            assert!(!world.managers[standby].is_master());
        });
        assert_eq!(world.managers[standby].sets_sent, 0);

        world.command(standby, Command::Reload(policy(&options, BLUE_HOSTS)));
        world.check_after(secs(20));
        assert_eq!(world.managers[standby].role(), Some(SmState::MASTER));
        assert_eq!(problems_of(&world, standby, "keys_withheld"), []);
    }
}

#[test]
fn a_standby_strips_no_keys_that_were_given_after_its_start() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    let standby = world.start("h7", "");
    world.check_after(secs(5));
    world.command(0, Command::Reload(policy("sm_priority 5", BLUE_HOSTS)));
    world.run(secs(1));
    world.kill(0);
    world.run(secs(120));
    assert_eq!(world.managers[standby].sets_sent, 0);
    let said = told(&problems_of(&world, standby, "keys_withheld"));
    assert!(names_key(&said, BLUE), "{said}");
}

#[test]
fn a_removed_tenants_index_is_not_given_to_the_next() {
    let with = |key: u16| format!("{DEFAULT_FOR_ALL} t={key:#x} : ALL_CAS=full ;");
    let mut world = up_with("ft2:4", "", &with(0x11));
    let mut used = Vec::new();
    for key in [0x11, 0x22, 0x33] {
        world.command(0, Command::Reload(policy("", &with(key))));
        world.check_after(secs(1));
        let keys = world.sim.fabric().port(world.end("h5")).pkeys();
        let index = keys.iter().position(|held| held.base() == PKey(key));
        assert!(!used.contains(&index), "{key:#x} has the index {index:?}");
        used.push(index);
        world.command(0, Command::Reload(policy("", DEFAULT_FOR_ALL)));
        world.command(0, Command::Sweep);
        world.check_after(secs(30));
    }
}

/// A fabric whose `h5` has more keys than its switch port lists.
fn crowded(options: &str, partitions: &str) -> World {
    let mut world = World::cold("ft2:4");
    world.install(world.end("h0"), policy(options, partitions));
    world.launch(0);
    world.run(secs(2));
    assert_all_hosts_talk(&world);
    assert!(world.is_whole(0), "the subnet is not up");
    assert_eq!(world.sweep(0), 0, "Sets in the second sweep");
    world
}

fn passage(world: &World, key: PKey) -> Result<(), Discard> {
    let (from, to) = (world.end("h5"), world.lid(world.end("h6")));
    world.sim.fabric().trace(from, to, 0, key).map(drop)
}

#[track_caller]
fn assert_stops_at_the_switch(world: &World, key: PKey) {
    let guard = world.sim.fabric().peer(world.end("h5")).unwrap();
    assert_eq!(passage(world, key), Err(Discard::Partition(guard)));
}

const FOREIGN: PKey = PKey(0x8777);

fn foreign_tenant() -> String {
    tenant(&World::cold("ft2:4"), FOREIGN.base().0, &["h1", "h2"])
}

#[test]
fn a_switch_port_with_no_room_goes_on_enforcing_and_the_dropped_keys_are_named() {
    let world = crowded("", &(tenants(40, &["h5"]) + &foreign_tenant()));
    let (fabric, host) = (world.sim.fabric(), world.end("h5"));
    assert_stops_at_the_switch(&world, FOREIGN);
    let listed = fabric.port(fabric.peer(host).unwrap()).pkeys();
    let keys = fabric
        .port(host)
        .pkeys()
        .iter()
        .filter(|key| key.is_valid());
    let (kept, dropped): (Vec<PKey>, Vec<PKey>) = keys.partition(|key| listed.contains(key));
    assert_eq!((kept.len(), dropped.len()), (32, 9));
    let said = told(&problems_of(&world, 0, "keys_dropped"));
    assert!(said.contains("h5"), "{said}");
    assert!(dropped.iter().all(|&key| names_key(&said, key)), "{said}");
}

#[test]
fn a_host_in_every_partition_needs_no_guard_until_there_is_one_more() {
    let partitions = tenants(40, &["h5", "h6"]);
    let mut world = crowded("", &partitions);
    for key in (0x101..).take(40) {
        assert_eq!(passage(&world, PKey(key).full()), Ok(()), "{key:#x}");
    }
    assert_eq!(world.managers[0].status().problems, []);

    let one_more = partitions + &foreign_tenant();
    world.command(0, Command::Reload(policy("", &one_more)));
    world.run(secs(1));
    assert_stops_at_the_switch(&world, FOREIGN);
    assert_ne!(problems_of(&world, 0, "keys_dropped"), []);
}

#[test]
fn limited_twins_of_full_keys_are_left_out_of_a_switch_port() {
    let partitions = tenants(20, &["h5", "h6"]).replace("=full", "=both") + &foreign_tenant();
    let world = crowded("allow_both_pkeys TRUE", &partitions);
    for key in (0x101..).take(20).map(PKey) {
        assert_eq!(passage(&world, key.full()), Ok(()), "{key}");
        assert_eq!(passage(&world, key), Ok(()), "{key}");
    }
    assert_stops_at_the_switch(&world, FOREIGN);
    assert_eq!(world.managers[0].status().problems, []);
}

#[test]
fn twelve_partitions_of_all_come_up_though_a_switch_holds_eight_keys() {
    let lines = (1..=11).map(|key| format!("p{key}={key:#x} : ALL=full ;\n"));
    let partitions = DEFAULT_FOR_ALL.to_owned() + &String::from_iter(lines);
    let mut world = up_with("ft2:4", "", &partitions);
    assert!(world.is_whole(0), "the subnet is not up");
    assert_eq!(logged("SUBNET UP").len(), 1);
    let keys = world.sim.fabric().port(world.end("leaf2")).pkeys();
    assert_eq!((keys.len(), keys[0]), (8, PKey::DEFAULT));
    assert_eq!(world.sweep(0), 0, "Sets in the second sweep");
}

#[test]
fn a_member_that_is_a_node_guid_or_matches_no_port_is_named() {
    let mut world = up_with("ft2:4", "", DEFAULT_FOR_ALL);
    let node = world.sim.fabric().topology().nodes[world.node("h5")].guid;
    let (away, present) = (world.end("h6"), world.guid(world.end("h1")));
    world.sim.pull(away);
    world.run(secs(1));
    let strangers = [node, rsm_wire::Guid(0xABCD_0001), world.guid(away)];
    let [first, second, third] = strangers;
    let partitions =
        format!("{DEFAULT_FOR_ALL} blue=0x11 : {first}, {second}, {third}, {present} ;");
    world.command(0, Command::Reload(policy("", &partitions)));
    world.check_after(secs(1));
    let is_named = |world: &World, guid: rsm_wire::Guid| {
        told(&problems_of(world, 0, "unmatched_member")).contains(&guid.to_string())
    };
    for guid in strangers {
        assert!(is_named(&world, guid), "no problem names {guid}");
        assert_ne!(warnings(&guid.to_string()), [""; 0]);
    }
    assert!(!is_named(&world, present));
    assert!(!(world.sim.fabric().port(world.end("h5")).pkeys()).contains(&BLUE.base()));

    world.sim.restore(away);
    world.check_after(secs(1));
    assert!(is_named(&world, node) && !is_named(&world, third));
    world.command(0, Command::Reload(policy("", DEFAULT_FOR_ALL)));
    world.check_after(secs(1));
    assert_eq!(world.managers[0].status().problems, []);
}
