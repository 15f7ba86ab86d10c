//! The nodes that a manager would publish for a fabric, with shortest routes.

use std::collections::VecDeque;

use rsm_config::{Policy, PortFacts};
use rsm_subnet::{Node, NodeId, Nodes, Port, Switch};
use rsm_topology::{Link, Topology};
use rsm_wire::{
    Capabilities, Capabilities2, Lid, Mtu, NO_ROUTE, NodeDescription, NodeInfo, PortInfo,
    PortState, Speed, SwitchInfo,
};

pub(crate) const MLIDS: u16 = 1024;

/// The base LID of the node with that index.
pub(crate) fn lid(node: usize, lmc: u8) -> Lid {
    Lid((node as u16 + 1) << lmc)
}

/// The nodes keep their indexes, and the manager is on the first.
pub(crate) fn nodes(fabric: &Topology, policy: &Policy) -> Nodes {
    let mut nodes = Nodes::default();
    for (index, table) in tables(fabric, policy.config.lmc).into_iter().enumerate() {
        let node = &fabric.nodes[index];
        let ports = node.ports.iter().enumerate().map(|(number, port)| {
            let mut made = port.link.map_or(Port::default(), cabled);
            made.info.set_mtu_cap(Mtu::B4096);
            if node.is_switch() == (number == 0) {
                made.guid = port.guid;
                made.info = addressed(made.info, index, node.is_switch(), policy.config.lmc);
                let facts = PortFacts {
                    port_guid: port.guid,
                    node_type: node.node_type,
                    is_self: index == 0,
                };
                made.pkeys = Some(policy.keys_for(&facts).into());
            }
            (node.is_switch() || port.link.is_some()).then_some(made)
        });
        nodes.insert(Node {
            info: NodeInfo::default()
                .with_node_type(node.node_type)
                .with_port_count(node.port_count())
                .with_node_guid(node.guid)
                .with_port_guid(node.guid)
                .with_partition_cap(64),
            description: NodeDescription::new(&node.description),
            ports: ports.collect(),
            switch: node.is_switch().then(|| Switch {
                info: SwitchInfo::default().with_multicast_fdb_cap(MLIDS),
                table: table.into(),
                ..Switch::default()
            }),
        });
    }
    nodes
}

fn addressed(info: PortInfo, index: usize, is_switch: bool, lmc: u8) -> PortInfo {
    info.with_lid(lid(index, lmc))
        .with_lmc(if is_switch { 0 } else { lmc })
        .with_guid_cap(32)
        .with_capabilities(Capabilities::EXTENDED_SPEEDS | Capabilities::MASK_2)
        .with_capabilities2(Capabilities2::from_bits_retain(0x1C30))
}

fn cabled(link: Link) -> Port {
    let info = PortInfo::default()
        .with_state(PortState::ACTIVE)
        .with_width_active(link.width)
        .with_speed_active(1 << link.speed.min(Speed::QDR).0)
        .with_speed_ext_active(1 << link.speed.min(Speed::NDR).0 >> Speed::FDR.0)
        .with_speed_ext2_active((link.speed == Speed::XDR).into());
    Port {
        info,
        peer: Some(NodeId(link.peer.node as u32).port(link.peer.port)),
        ..Port::default()
    }
}

/// Each node's output port by LID, from a search outwards from each destination.
fn tables(fabric: &Topology, lmc: u8) -> Vec<Vec<u8>> {
    let size = usize::from(lid(fabric.nodes.len(), lmc).0).next_multiple_of(64);
    let mut tables = vec![vec![NO_ROUTE; size]; fabric.nodes.len()];
    for (destination, node) in fabric.nodes.iter().enumerate() {
        let first = usize::from(lid(destination, lmc).0);
        let lids = first..first + if node.is_switch() { 1 } else { 1 << lmc };
        tables[destination][lids.clone()].fill(0);
        let mut queue = VecDeque::from([destination]);
        while let Some(near) = queue.pop_front() {
            for (_, Link { peer, .. }) in fabric.nodes[near].links() {
                if fabric.nodes[peer.node].is_switch() && tables[peer.node][first] == NO_ROUTE {
                    tables[peer.node][lids.clone()].fill(peer.port);
                    queue.push_back(peer.node);
                }
            }
        }
    }
    tables
}
