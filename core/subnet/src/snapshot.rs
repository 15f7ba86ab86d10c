//! One snapshot of the subnet, and its indexes.

use std::collections::HashMap;

use rsm_wire::{Guid, Lid, SmInfo};

use crate::{NodeId, Nodes, Port, PortId};

/// A subnet manager in the subnet. Its `info` holds no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownManager {
    pub lid: Lid,
    pub info: SmInfo,
}

#[derive(Clone, Debug, Default)]
pub struct Subnet {
    nodes: Nodes,
    by_lid: Vec<Option<PortId>>,
    by_port_guid: HashMap<Guid, PortId>,
    by_node_guid: HashMap<Guid, NodeId>,
    /// The manager's own port.
    pub local: Option<PortId>,
    pub prefix: u64,
    /// Every manager found, this one included.
    pub managers: Vec<KnownManager>,
    /// Grows with each snapshot that a manager publishes.
    pub generation: u64,
}

impl Subnet {
    pub fn new(nodes: Nodes, local: Option<PortId>, prefix: u64) -> Self {
        let mut by_lid = Vec::new();
        let mut by_port_guid = HashMap::with_capacity(nodes.len());
        for (id, port) in nodes.end_ports() {
            by_port_guid.insert(port.guid, id);
            for lid in port.lids().map(|lid| usize::from(lid.0)) {
                by_lid.resize(by_lid.len().max(lid + 1), None);
                by_lid[lid] = Some(id);
            }
        }
        let by_node_guid = nodes.iter().map(|(id, node)| (node.guid(), id)).collect();
        Self {
            nodes,
            by_lid,
            by_port_guid,
            by_node_guid,
            local,
            prefix,
            ..Self::default()
        }
    }

    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub fn port(&self, id: PortId) -> Option<&Port> {
        self.nodes.port(id)
    }

    /// The end port that answers to `lid`, which may be any of its LMC LIDs.
    pub fn port_by_lid(&self, lid: Lid) -> Option<PortId> {
        *self.by_lid.get(usize::from(lid.0))?
    }

    pub fn port_by_guid(&self, guid: Guid) -> Option<PortId> {
        self.by_port_guid.get(&guid).copied()
    }

    pub fn node_by_guid(&self, guid: Guid) -> Option<NodeId> {
        self.by_node_guid.get(&guid).copied()
    }

    /// The base LID of the end port that `id` belongs to.
    pub fn lid_of(&self, id: PortId) -> Option<Lid> {
        let node = self.nodes.get(id.node)?;
        Some(node.port(node.end_port_of(id.number))?.info.lid())
    }

    /// The highest LID in use.
    pub fn top_lid(&self) -> Lid {
        Lid(self.by_lid.len().saturating_sub(1) as u16)
    }
}
