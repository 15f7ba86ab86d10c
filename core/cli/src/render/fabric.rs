//! A snapshot as the fabric model that files and comparisons use.

use rsm_config::Policy;
use rsm_subnet::{NodeId, PortId, Subnet};
use rsm_topology::{End, Node, Topology};
use rsm_wire::{NodeType, Speed};

/// The nodes of a snapshot, switches first and in GUID order, so that equal fabrics print alike.
pub(crate) struct LiveFabric {
    pub(crate) topology: Topology,
    ids: Vec<NodeId>,
}

impl LiveFabric {
    /// Names from the policy's node-name-map replace descriptions.
    pub(crate) fn new(subnet: &Subnet, policy: &Policy) -> Self {
        let nodes = subnet.nodes();
        let mut ids: Vec<NodeId> = nodes.iter().map(|(id, _)| id).collect();
        ids.sort_by_key(|&id| (!nodes[id].is_switch(), nodes[id].guid()));
        let mut places = vec![0; nodes.index_limit()];
        let mut topology = Topology::default();
        for (place, &id) in ids.iter().enumerate() {
            places[id.index()] = place;
            topology.nodes.push(describe(
                &nodes[id],
                policy.node_names.get(&nodes[id].guid()),
            ));
        }
        let end = |id: PortId| End {
            node: places[id.node.index()],
            port: id.number,
        };
        for (near, far) in nodes.links() {
            if let (Some(port), Some(_)) = (nodes.port(near), nodes.port(far)) {
                let speed = nodes[near.node].speed(near.number).unwrap_or(Speed::SDR);
                topology.link(end(near), end(far), port.info.width_active(), speed);
            }
        }
        topology.origin = subnet.local.filter(|&id| nodes.port(id).is_some()).map(end);
        Self { topology, ids }
    }

    pub(crate) fn port_id(&self, end: End) -> PortId {
        self.ids[end.node].port(end.port)
    }
}

fn describe(found: &rsm_subnet::Node, own_name: Option<&String>) -> Node {
    let info = found.info;
    let letter = match info.node_type() {
        NodeType::SWITCH => 'S',
        NodeType::ROUTER => 'R',
        _ => 'H',
    };
    let name = format!("{letter}-{:016x}", found.guid().0);
    let mut node = Node::new(info.node_type(), &name, found.guid(), info.port_count());
    node.description = own_name.map_or_else(|| found.description.text().into(), String::clone);
    node.system_guid = info.system_guid();
    node.vendor_id = info.vendor_id();
    node.device_id = info.device_id();
    node.enhanced_port0 = found
        .switch
        .as_ref()
        .is_some_and(|switch| switch.info.enhanced_port0());
    for (number, port) in (0..=u8::MAX).zip(&mut node.ports) {
        let owner = found.end_port_of(number);
        let Some(known) = found.port(owner) else {
            continue;
        };
        port.guid = known.guid;
        if owner == number && known.info.lid().is_unicast() {
            (port.lid, port.lmc) = (known.info.lid(), known.info.lmc());
        }
    }
    node
}
