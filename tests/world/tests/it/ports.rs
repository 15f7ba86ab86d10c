//! Ports and links that are not what a manager hopes for.

use rsm_manager::ProblemKind;
use rsm_topology::Topology;
use rsm_vendor_sim::{Fault, Lie};
use rsm_wire::{AttributeId, Mtu, PortState, Speed, Width};
use rsm_world::{World, logged, policy, secs};

use crate::support::{BLUE_HOSTS, assert_named, cabled, path, problem, state};

fn relay(topology: &mut Topology, port: &str, width: Width, speed: Speed) {
    let end = topology.find_end(port).unwrap();
    topology.link(end, topology.port(end).link.unwrap().peer, width, speed);
}

#[test]
fn a_port_that_hides_extended_speeds_gives_its_true_rate() {
    let mut world = World::cold("ft2:4");
    for node in 0..world.sim.fabric().nodes().len() {
        world.sim.inject(node, Fault::HidesExtendedSpeeds);
    }
    world.start("h0", "");
    for _first_start_and_restart in 0..2 {
        world.check_after(secs(1));
        let path = path(&mut world, "h0", "h7").unwrap();
        assert_eq!((path.rate().mbps(), path.mtu()), (100_000, Mtu::B4096));
        assert_eq!(world.managers[0].status().problems, []);
        world.kill(0);
        world.launch(0);
    }
}

#[test]
fn a_path_has_the_rate_of_its_slowest_link_and_not_the_lowest_code() {
    let mut topology = cabled(
        "h0:1-s0:1 h1:1-s1:1 h2:1-s2:1 h3:1-s3:1 h4:1-s4:1 h5:1-s5:1 \
        s0:2-s1:3 s1:2-s2:3 s2:2-s3:3 s3:2-s4:3 s4:2-s5:3",
    );
    for port in ["h0", "h1", "h2", "h3", "h4", "h5", "s0:2"] {
        relay(&mut topology, port, Width::X4, Speed::NDR);
    }
    relay(&mut topology, "s1:2", Width::X4, Speed::EDR);
    relay(&mut topology, "s2:2", Width::X2, Speed::HDR);
    relay(&mut topology, "s3:2", Width::X1, Speed::HDR);
    relay(&mut topology, "s4:2", Width::X1, Speed::SDR);
    let mut world = World::new(topology, 0);
    world.start("h0", "");
    world.check_after(secs(1));
    let rates =
        ["h1", "h2", "h3", "h4", "h5"].map(|to| path(&mut world, "h0", to).unwrap().rate().mbps());
    assert_eq!(rates, [400_000, 100_000, 100_000, 50_000, 2_500]);
}

#[test]
fn a_link_below_its_width_is_named_and_used() {
    let mut topology = Topology::generate("ft2:4").unwrap();
    relay(&mut topology, "leaf1:3", Width::X1, Speed::EDR);
    let mut world = World::new(topology, 0);
    world.start("h0", "");
    world.check_after(secs(1));
    assert_named(&world, world.end("leaf1:3"), &[ProblemKind::SlowLink]);
}

#[test]
fn a_refused_set_is_named_and_the_subnet_is_not_called_whole() {
    for (node, attribute, name) in [
        ("h5", AttributeId::PORT_INFO, "PortInfo's lid"),
        ("h5", AttributeId::PKEY_TABLE, "P_Key"),
        ("spine1", AttributeId::SWITCH_INFO, "SwitchInfo"),
        (
            "spine1",
            AttributeId::LINEAR_FORWARDING_TABLE,
            "forwarding table",
        ),
    ] {
        for fault in [Fault::Refuses(attribute), Fault::Forgets(attribute)] {
            let mut world = World::cold("ft2:4");
            log::info!("{node} {fault:?}");
            let faulty = world.node(node);
            world.sim.inject(faulty, fault);
            world.install(world.end("h0"), policy("", BLUE_HOSTS));
            world.launch(0);
            world.outcasts.push(faulty);
            world.check_after(secs(20));
            let said = problem(&world, ProblemKind::Refused).to_string();
            let guid = world.sim.fabric().topology().nodes[faulty].guid;
            assert!(
                said.contains(&guid.to_string()) && said.contains(name),
                "{said}"
            );
            assert!(logged("SUBNET UP").is_empty() && !world.is_whole(0));

            world.sim.heal(faulty);
            world.outcasts.clear();
            world.check_after(secs(30));
            assert!(world.is_whole(0));
        }
    }
}

#[test]
fn a_node_that_lies_is_left_out_and_the_rest_comes_up() {
    for lie in [
        Lie::PortNumber,
        Lie::NodeType,
        Lie::ZeroGuid,
        Lie::WrongAttribute,
        Lie::Noise,
    ] {
        for cable in ["h5:1", "spine0:1"] {
            let mut world = World::cold("ft2:4");
            log::info!("{cable} {lie:?}");
            let cable = world.end(cable);
            world.sim.inject(cable.node, Fault::Lies(lie));
            world.outcasts.push(cable.node);
            world.start("h0", "");
            world.check_after(secs(30));
            assert_eq!(state(&world, cable), PortState::INIT);
            assert_named(&world, cable, &[ProblemKind::Lying, ProblemKind::Silent]);
        }
    }
}

#[test]
fn a_switch_that_reports_an_impossible_top_is_used() {
    let mut world = World::cold("ft2:4");
    world
        .sim
        .inject(world.node("leaf2"), Fault::Lies(Lie::LinearTop));
    world.start("h0", "");
    world.check_after(secs(30));
    assert!(world.is_whole(0));
}
