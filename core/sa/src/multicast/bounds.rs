//! What the subnet allows a group, kept up at the cost of the nodes that change.

use std::collections::BTreeMap;

use rsm_subnet::{Node, NodeId, PortId, Subnet};
use rsm_wire::{Mtu, NodeType, Rate};

use super::ALL_MLIDS;
use crate::end_port::EndPort;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bounds {
    /// The multicast LIDs that every switch has room for.
    pub mlids: usize,
    /// What every adapter can carry.
    pub mtu: Mtu,
    pub rate: Rate,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            mlids: ALL_MLIDS,
            mtu: Mtu::B4096,
            rate: Rate::at_most(u32::MAX),
        }
    }
}

impl Bounds {
    /// What one node's own ports and tables allow.
    fn of(subnet: &Subnet, id: NodeId, node: &Node) -> Self {
        let is_adapter = |node: &Node| node.info.node_type() == NodeType::ADAPTER;
        let leads_to_adapter = |peer: PortId| subnet.nodes().get(peer.node).is_some_and(is_adapter);
        let mut bounds = Self::default();
        for (number, port) in node.known_ports() {
            let is_host = is_adapter(node) && EndPort::of(subnet, id.port(number)).is_some();
            if is_host {
                bounds.rate = bounds
                    .rate
                    .min(node.rate(number).unwrap_or(Rate::at_most(0)));
            }
            let mtu = port.info.mtu_cap();
            if mtu.bytes().is_some() && (is_host || port.peer.is_some_and(leads_to_adapter)) {
                bounds.mtu = bounds.mtu.min(mtu);
            }
        }
        // A switch with no multicast table forwards by default ports, or not at all: it is no bound.
        let entries = node
            .switch
            .as_ref()
            .map(|switch| switch.info.multicast_fdb_cap());
        if let Some(entries @ 1..) = entries {
            bounds.mlids = bounds.mlids.min(entries.into());
        }
        bounds
    }

    fn and(self, other: &Self) -> Self {
        Self {
            mlids: self.mlids.min(other.mlids),
            mtu: self.mtu.min(other.mtu),
            rate: self.rate.min(other.rate),
        }
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    by_node: BTreeMap<NodeId, Bounds>,
    /// How many nodes set each bounds. A fabric has few kinds of device.
    counts: BTreeMap<Bounds, usize>,
    pub(super) bounds: Bounds,
}

impl Survey {
    pub(crate) fn follow(&mut self, subnet: &Subnet, changed: &[NodeId]) {
        for &id in changed {
            if let Some(old) = self.by_node.remove(&id) {
                self.counts.entry(old).and_modify(|count| *count -= 1);
            }
            if let Some(node) = subnet.nodes().get(id) {
                let new = Bounds::of(subnet, id, node);
                self.by_node.insert(id, new);
                *self.counts.entry(new).or_default() += 1;
            }
        }
        self.counts.retain(|_, count| *count > 0);
        self.bounds = self.counts.keys().fold(Bounds::default(), Bounds::and);
    }
}
