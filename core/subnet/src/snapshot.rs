//! One snapshot of the subnet, and its indexes.

use rsm_wire::{Guid, Lid, SmInfo};

use crate::shared::{ByGuid, Slots};
use crate::{Node, NodeId, Nodes, Port, PortId};

/// A subnet manager in the subnet. Its `info` holds no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownManager {
    pub lid: Lid,
    pub info: SmInfo,
}

/// A clone shares the nodes and the indexes, so the next snapshot costs what [`Self::put`] changes.
#[derive(Clone, Debug, Default)]
pub struct Subnet {
    nodes: Nodes,
    by_lid: Slots<PortId>,
    by_port_guid: ByGuid<PortId>,
    by_node_guid: ByGuid<NodeId>,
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
        let mut subnet = Self {
            nodes: nodes.clone(),
            local,
            prefix,
            ..Self::default()
        };
        nodes.iter().for_each(|(id, node)| subnet.index(id, node));
        subnet
    }

    /// Adds, replaces or removes a node.
    pub fn put(&mut self, id: NodeId, node: Option<Node>) {
        let is_named_alike = (self.nodes.get(id).zip(node.as_ref()))
            .is_some_and(|(old, new)| old.guid() == new.guid() && names(old).eq(names(new)));
        if !is_named_alike {
            if let Some(old) = self.nodes.replace(id, None) {
                self.unindex(id, &old);
            }
            node.iter().for_each(|node| self.index(id, node));
        }
        self.nodes.replace(id, node);
    }

    fn index(&mut self, id: NodeId, node: &Node) {
        self.by_node_guid.insert(node.guid(), id);
        for (number, port) in node.end_ports() {
            self.by_port_guid.insert(port.guid, id.port(number));
            for lid in port.lids() {
                *self.by_lid.slot(lid.0.into()) = Some(id.port(number));
            }
        }
    }

    fn unindex(&mut self, id: NodeId, node: &Node) {
        self.by_node_guid.remove(node.guid(), id);
        for (number, port) in node.end_ports() {
            self.by_port_guid.remove(port.guid, id.port(number));
            for lid in port.lids() {
                (self.by_lid.slot(lid.0.into())).take_if(|holder| *holder == id.port(number));
            }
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
        self.by_lid.get(lid.0.into()).copied()
    }

    pub fn port_by_guid(&self, guid: Guid) -> Option<PortId> {
        self.by_port_guid.get(guid)
    }

    pub fn node_by_guid(&self, guid: Guid) -> Option<NodeId> {
        self.by_node_guid.get(guid)
    }

    /// The base LID of the end port that `id` belongs to.
    pub fn lid_of(&self, id: PortId) -> Option<Lid> {
        let node = self.nodes.get(id.node)?;
        Some(node.port(node.end_port_of(id.number))?.info.lid())
    }

    /// The highest LID in use.
    pub fn top_lid(&self) -> Lid {
        Lid(self.by_lid.last().unwrap_or(0) as u16)
    }
}

/// All that the indexes hold of a node's ports.
fn names(node: &Node) -> impl Iterator<Item = (u8, Guid, Lid, u8)> {
    (node.end_ports()).map(|(number, port)| (number, port.guid, port.info.lid(), port.info.lmc()))
}
