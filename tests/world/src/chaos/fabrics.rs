//! Random fabrics, and random partitions for them.

use std::fmt::Write;

use fastrand::Rng;
use rsm_topology::{End, Node, Topology};
use rsm_wire::{Guid, NodeType, Speed, Width};

/// A small fabric of a regular shape, with some of the oddities that real ones have.
pub(super) fn topology(random: &mut Rng) -> (String, Topology) {
    let shape = match random.u8(..8) {
        0 | 1 => format!("ft2:{}", random.choice([4, 6]).unwrap()),
        2 => "ft3:4".to_owned(),
        3 => format!("torus:{}x{}", random.u8(1..=4), random.u8(2..=3)),
        4 => format!("dragonfly:{},1,{}", random.u8(1..=3), random.u8(1..=2)),
        _ => format!(
            "random:{},{},{}",
            random.u8(3..=12),
            random.choice([2, 4]).unwrap(),
            random.u8(1..=2)
        ),
    };
    let spec = format!(
        "{shape},cut={},seed={}",
        random.choice([0.0, 0.0, 0.1]).unwrap(),
        random.u16(..)
    );
    let mut topology = Topology::generate(&spec).unwrap();
    let switches: Vec<_> = topology.switches().map(|(node, _)| node).collect();
    for &node in &switches {
        topology.nodes[node].enhanced_port0 = random.u8(..4) == 0;
    }
    let mut new_port = |topology: &mut Topology| {
        let node = *random.choice(&switches).unwrap();
        let ports = &mut topology.nodes[node].ports;
        ports.push(rsm_topology::Port {
            link: None,
            ..ports[0]
        });
        (
            End {
                node,
                port: (ports.len() - 1) as u8,
            },
            random.u8(..4),
            random.choice(Speed::ALL).unwrap(),
        )
    };
    for number in 0..3 {
        let (end, kind, speed) = new_port(&mut topology);
        let (other, ..) = new_port(&mut topology);
        match kind {
            // A stray cable, which may be a loopback or run beside another.
            0 => topology.link(end, other, Width::X4, speed),
            1 => {
                let node = topology.nodes.len();
                let guid = Guid(0x50_0000 + 4 * number);
                topology.nodes.push(Node::new(
                    NodeType::ADAPTER,
                    &format!("dual{number}"),
                    guid,
                    2,
                ));
                topology.link(end, End { node, port: 1 }, Width::X4, Speed::EDR);
                topology.link(other, End { node, port: 2 }, Width::X4, Speed::EDR);
            }
            _ => {}
        }
    }
    (spec, topology)
}

/// A partitions.conf with up to three tenants. All hosts are full members of the default partition.
/// Each partition has a broadcast group.
pub(super) fn partitions(random: &mut Rng, topology: &Topology) -> String {
    let mut text = "Default=0x7fff, ipoib : ALL=full ;\n".to_owned();
    for tenant in 1..=3 {
        if random.bool() {
            continue;
        }
        write!(text, "tenant{tenant}={tenant:#x}, ipoib : SELF=limited").unwrap();
        for port in topology.hosts().flat_map(|(_, node)| &node.ports[1..]) {
            if let Some(membership) = random
                .choice([None, Some("limited"), Some("full")])
                .unwrap()
            {
                write!(text, ", {}={membership}", port.guid).unwrap();
            }
        }
        text.push_str(" ;\n");
    }
    text
}
