//! The checks can fail: each test spoils a sound fabric behind the manager's back.

use rsm_manager::Command;
use rsm_wire::{
    Address, AttributeId, DirectedPath, Lid, Method, MulticastBlock, PKey, PKeyBlock, PortInfo,
    Smp, Status,
};
use rsm_world::{Judged, World, forwarding_loop, group, secs};

use crate::support::{BLUE, BLUE_HOSTS, cabled};

/// Four switches in a ring. Port 2 leads clockwise, and port 1 to a host.
fn ring() -> World {
    let cables = "h0:1-s0:1 h1:1-s1:1 h2:1-s2:1 h3:1-s3:1 s0:2-s1:3 s1:2-s2:3 s2:2-s3:3 s3:2-s0:3";
    let mut world = World::new(cabled(cables), 0);
    world.start("h0", "sweep_interval 0;sweep_on_trap FALSE");
    for host in ["h0", "h1"] {
        world.join(world.end(host), group(0), true);
    }
    world.run(secs(2));
    world
}

/// Checked once, so that a failure afterwards is the test's own doing.
fn checked_ring() -> World {
    let mut world = ring();
    let first = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.check()));
    assert!(first.is_ok(), "the ring was spoilt from the start");
    world
}

fn write(
    world: &mut World,
    path: &[u8],
    attribute: AttributeId,
    modifier: u32,
    data: impl AsRef<[u8]>,
) {
    let smp = Smp::directed(
        Method::SET,
        attribute,
        modifier,
        &DirectedPath::through(path).unwrap(),
    );
    let reply = world.ask_agent(world.end("h0"), Address::DIRECTED, smp.with_payload(data));
    assert_eq!(reply.unwrap().status(), Status::SUCCESS);
}

fn set_route(world: &mut World, switch: usize, host: usize, port: u8) {
    let node = &world.sim.fabric().nodes()[world.node(&format!("s{switch}"))];
    let mut block = node.unicast_table()[..64].to_vec();
    block[usize::from(world.lid(world.end(&format!("h{host}"))).0)] = port;
    write(
        world,
        &[1, 2, 2, 2][..=switch],
        AttributeId::LINEAR_FORWARDING_TABLE,
        0,
        block,
    );
}

fn edit(world: &mut World, name: &str, path: &[u8], change: impl FnOnce(PortInfo) -> PortInfo) {
    let info = world.sim.fabric().port(world.end(name)).info().unchanging();
    write(world, path, AttributeId::PORT_INFO, 1, change(info));
}

#[test]
#[should_panic(expected = "the state of")]
fn a_port_that_is_not_active() {
    let mut world = checked_ring();
    world.sim.pull(world.end("h2"));
    world.sim.restore(world.end("h2"));
    world.check();
}

#[test]
#[should_panic(expected = "share LID")]
fn a_lid_twice() {
    let mut world = checked_ring();
    let lid = world.lid(world.end("h2"));
    edit(&mut world, "h1", &[1, 2, 1], |info| info.with_lid(lid));
    world.check();
}

#[test]
#[should_panic(expected = "the LID of h1:1 changed")]
fn a_lid_that_moved() {
    let mut world = checked_ring();
    edit(&mut world, "h1", &[1, 2, 1], |info| info.with_lid(Lid(60)));
    world.check();
}

#[test]
#[should_panic(expected = "the route to LID")]
fn a_forwarding_loop() {
    let mut world = checked_ring();
    assert_eq!(forwarding_loop(&world), None);
    set_route(&mut world, 0, 2, 2);
    set_route(&mut world, 1, 2, 3);
    assert_eq!(
        forwarding_loop(&world).unwrap().0,
        world.lid(world.end("h2"))
    );
    world.check();
}

/// It could close a loop with the routes of the LID's next owner.
#[test]
fn a_route_to_a_lid_that_nobody_has_is_found_and_erased() {
    let mut world = checked_ring();
    let gone = world.lid(world.end("h2"));
    let held = world.sim.fabric().nodes()[world.node("s0")].unicast_table()[..64].to_vec();
    world.sim.pull(world.end("s1:2"));
    world.sim.pull(world.end("s3:3"));
    world.command(0, Command::Sweep);
    world.run(secs(2));
    let route = |world: &World| world.sim.fabric().nodes()[world.node("s0")].route(gone);
    assert_eq!(route(&world), None);
    let mut block = world.sim.fabric().nodes()[world.node("s0")].unicast_table()[..64].to_vec();
    block[usize::from(gone.0)] = held[usize::from(gone.0)];
    write(
        &mut world,
        &[1],
        AttributeId::LINEAR_FORWARDING_TABLE,
        0,
        block,
    );
    assert_ne!(route(&world), None);
    world.command(0, Command::Audit);
    world.run(secs(2));
    assert_eq!(route(&world), None);
}

#[test]
#[should_panic(expected = "credit loop")]
fn routes_that_all_go_clockwise() {
    let mut world = checked_ring();
    for switch in 0..4 {
        for ahead in 1..4 {
            set_route(&mut world, switch, (switch + ahead) % 4, 2);
        }
    }
    world.check();
}

#[test]
#[should_panic(expected = "the P_Keys of h1:1")]
fn a_key_too_many() {
    let mut world = checked_ring();
    write(
        &mut world,
        &[1, 2, 1],
        AttributeId::PKEY_TABLE,
        0,
        PKeyBlock::from_iter([PKey::DEFAULT, BLUE]),
    );
    world.check();
}

#[test]
#[should_panic(expected = "a packet with")]
fn a_switch_port_that_enforces_nothing() {
    let mut world = checked_ring();
    let tenant = rsm_world::policy(
        "",
        &format!(
            "Default=0x7fff : ALL=full ; blue=0x11 : SELF=full, {}=full ;",
            world.guid(world.end("h2"))
        ),
    );
    world.command(0, rsm_manager::Command::Reload(tenant));
    world.run(secs(1));
    edit(&mut world, "s1:1", &[1, 2], |info| {
        info.with_enforce_inbound(false)
    });
    world.check();
}

#[test]
#[should_panic(expected = "who hears")]
fn a_tree_that_reaches_a_stranger() {
    let mut world = checked_ring();
    for hops in 1..=3 {
        write(
            &mut world,
            &[1, 2, 2][..hops],
            AttributeId::MULTICAST_FORWARDING_TABLE,
            0,
            MulticastBlock::from_iter([0b0110; 32]),
        );
    }
    world.check();
}

#[test]
#[should_panic(expected = "one master")]
fn two_masters() {
    let mut world = checked_ring();
    world.managers[0].is_frozen = true;
    world.start("h2", "ignore_other_sm TRUE");
    world.run(secs(1));
    world.managers[0].is_frozen = false;
    world.check();
}

#[test]
fn the_rules_of_every_step_apply_to_a_sound_fabric() {
    let mut world = World::cold("ft2:4");
    world.install(world.end("h0"), rsm_world::policy("", BLUE_HOSTS));
    for host in ["h1", "h6"] {
        world.join(world.end(host), group(0), true);
    }
    world.launch(0);
    world.check_after(secs(1));
    let Judged {
        activations,
        key_writes,
        table_writes,
        joins,
    } = world.judged;
    // 16 links, of which data may take one end to Active; 8 hosts and their switch ports; 2 joins; 6 switches.
    assert!(activations >= 16 && key_writes == 16 && joins >= 2 && table_writes >= 6);
}

#[test]
#[should_panic(expected = "its LID is stored")]
fn a_lid_that_is_not_on_the_disk() {
    let mut world = World::up("ft2:4", "");
    world.managers[0].stored.lids.clear();
    world.reset(world.node("h5"));
    world.run(secs(1));
}

#[test]
#[should_panic(expected = "a credit loop is closed")]
fn a_loop_that_stands_at_a_table_write() {
    let cables = "h0:1-s0:1 h1:1-s1:1 h2:1-s2:1 s0:2-s1:3 s1:2-s2:3 s2:2-s0:3";
    let mut world = World::new(cabled(cables), 0);
    world.start("h0", "sweep_interval 0;use_mfttop FALSE");
    world.run(secs(2));
    // The checks of a calm fabric look for no tree this far up.
    for hops in 1..=3 {
        let (table, masks) = (AttributeId::MULTICAST_FORWARDING_TABLE, [0b1100; 32]);
        write(
            &mut world,
            &[1, 2, 2][..hops],
            table,
            8,
            MulticastBlock::from_iter(masks),
        );
    }
    world.check();
    world.join(world.end("h2"), group(0), true);
    world.run(secs(1));
}
