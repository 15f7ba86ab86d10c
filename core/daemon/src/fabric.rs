//! Questions that a snapshot answers.

use std::borrow::Cow;
use std::sync::Arc;

use rsm_config::Policy;
use rsm_subnet::{Hop, NodeId, PortId, Subnet};
use rsm_topology::{Card, End, EndPort, Names, Node, Topology};
use rsm_wire::{Lid, NodeType, Speed};

use crate::api::{Cable, Error, Place, Result, Trace};

/// A snapshot, in which names from the policy's node-name-map replace descriptions.
pub(crate) struct Live {
    pub(crate) subnet: Arc<Subnet>,
    pub(crate) policy: Arc<Policy>,
}

impl Live {
    pub(crate) fn name_of<'a>(&'a self, node: &'a rsm_subnet::Node) -> Cow<'a, str> {
        let own = self.policy.node_names.get(&node.guid());
        own.map_or_else(|| node.description.text(), Cow::from)
    }

    pub(crate) fn place(&self, id: PortId) -> Place {
        let node = &self.subnet.nodes()[id.node];
        Place::new(&self.name_of(node), node.guid(), id.number)
    }

    /// Such as `4xEDR`.
    pub(crate) fn rate_name(&self, id: PortId) -> String {
        let width = self.subnet.port(id).map(|port| port.info.width_active());
        let speed = self.subnet.nodes()[id.node].speed(id.number);
        format!("{}{}", width.unwrap_or_default(), speed.unwrap_or_default())
    }

    /// The resolver. Its numbers for nodes are their [`NodeId`]s.
    pub(crate) fn names(&self) -> Names<'_> {
        self.cards().collect()
    }

    pub(crate) fn cards(&self) -> impl Iterator<Item = Card<'_>> {
        self.subnet.nodes().iter().map(|(id, node)| {
            let mut ports = Vec::from_iter(node.end_ports());
            ports.sort_by_key(|(_, port)| port.peer.is_none());
            let ports = ports.into_iter().map(|(number, port)| EndPort {
                number,
                guid: port.guid,
                lid: port.info.lid(),
                lmc: port.info.lmc(),
            });
            let is_renamed = self.policy.node_names.contains_key(&node.guid());
            Card {
                node: id.index(),
                name: if is_renamed {
                    node.description.text()
                } else {
                    "".into()
                },
                description: self.name_of(node),
                guid: node.guid(),
                system_guid: node.info.system_guid(),
                is_switch: node.is_switch(),
                port_count: node.info.port_count(),
                end_ports: ports.collect(),
            }
        })
    }

    pub(crate) fn trace(&self, from: &str, to: &str) -> Result<Trace> {
        let (subnet, nodes, names) = (&self.subnet, self.subnet.nodes(), self.names());
        let find = |name: &str| {
            let end = names.port(name)?;
            let id = NodeId(end.node as u32).port(end.port);
            let id = id.node.port(nodes[id.node].end_port_of(id.number));
            // Each of a port's LIDs has a route of its own.
            let named = name.trim().parse().ok().map(Lid);
            let mut lids = named.into_iter().chain(subnet.lid_of(id));
            let lid = lids.find(|&lid| subnet.port_by_lid(lid) == Some(id));
            lid.map(|lid| (id, lid)).ok_or_else(|| Error::NoLid {
                port: self.place(id),
            })
        };
        let ((source, from_lid), (target, to_lid)) = (find(from)?, find(to)?);
        let (from, to) = (self.place(source), self.place(target));
        let Some((hops, path)) = subnet
            .route(source, to_lid)
            .zip(subnet.path(source, to_lid))
        else {
            return Err(Error::NoRoute { from, to });
        };
        let keys = |id| nodes.port(id)?.pkeys.as_deref();
        if let Some((own, others)) = keys(source).zip(keys(target))
            && source != target
            && !own
                .iter()
                .any(|key| others.iter().any(|&other| key.admits(other)))
        {
            return Err(Error::NoSharedPartition { from, to });
        }
        let cable = |Hop { from, to }| Cable {
            from: self.place(from),
            to: self.place(to),
            link: self.rate_name(from),
        };
        Ok(Trace {
            from,
            from_lid: from_lid.0,
            to,
            to_lid: to_lid.0,
            mtu: path.mtu.bytes(),
            mbps: path.rate.mbps(),
            hops: hops.into_iter().map(cable).collect(),
        })
    }

    /// Switches first and in GUID order, so that equal fabrics print alike.
    pub(crate) fn topology(&self) -> Topology {
        let subnet = &self.subnet;
        let nodes = subnet.nodes();
        let mut ids: Vec<NodeId> = nodes.iter().map(|(id, _)| id).collect();
        ids.sort_by_key(|&id| (!nodes[id].is_switch(), nodes[id].guid()));
        let mut places = vec![0; nodes.index_limit()];
        let mut topology = Topology::default();
        for (place, &id) in ids.iter().enumerate() {
            places[id.index()] = place;
            topology
                .nodes
                .push(describe(&nodes[id], &self.name_of(&nodes[id])));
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
        topology
    }
}

fn describe(found: &rsm_subnet::Node, description: &str) -> Node {
    let info = found.info;
    let letter = match info.node_type() {
        NodeType::SWITCH => 'S',
        NodeType::ROUTER => 'R',
        _ => 'H',
    };
    let name = format!("{letter}-{:016x}", found.guid().0);
    let mut node = Node::new(info.node_type(), &name, found.guid(), info.port_count());
    node.description = description.into();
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
