//! A snapshot as a table of C calls.

use std::ptr;

use rsm_plugin::abi::{RSM_NO_NODE, RsmSubnet, RsmSubnetNode, RsmSubnetPath, RsmSubnetPort};
use rsm_plugin::bridge::{self, Growable, Snapshot, field_of};
use rsm_subnet::{NodeId, PortId, Subnet};
use rsm_wire::{Guid, Lid};

#[repr(transparent)]
struct Lent(Subnet);

/// The calls that read `subnet`, from any thread. They may be made only while it stays where it is.
#[inline]
pub fn subnet_table(subnet: &Subnet) -> RsmSubnet {
    // SAFETY: `Lent` is `repr(transparent)`.
    bridge::subnet_table(unsafe { &*ptr::from_ref(subnet).cast::<Lent>() })
}

/// Lends `body` a snapshot as a Rust plugin sees it.
pub fn with_plugin_view<T>(subnet: &Subnet, body: impl FnOnce(rsm_plugin::Subnet<'_>) -> T) -> T {
    // SAFETY: the snapshot is borrowed for longer than `body` can keep the view.
    body(unsafe { rsm_plugin::Subnet::from_table(subnet_table(subnet)) })
}

impl Snapshot for Lent {
    fn node_count(&self) -> u32 {
        self.0.nodes().len() as u32
    }

    fn index_limit(&self) -> u32 {
        self.0.nodes().index_limit() as u32
    }

    fn node(&self, index: u32) -> Option<RsmSubnetNode> {
        let node = self.0.nodes().get(NodeId(index))?;
        Some(RsmSubnetNode {
            guid: node.guid().0,
            system_guid: node.info.system_guid().0,
            node_type: node.info.node_type().0,
            port_count: node.info.port_count(),
            description: field_of(&node.description.to_string()),
            ..Growable::empty()
        })
    }

    fn port(&self, node: u32, number: u8) -> Option<RsmSubnetPort> {
        describe(&self.0, NodeId(node).port(number))
    }

    fn port_by_lid(&self, lid: u16) -> Option<RsmSubnetPort> {
        describe(&self.0, self.0.port_by_lid(Lid(lid))?)
    }

    fn port_by_guid(&self, guid: u64) -> Option<RsmSubnetPort> {
        describe(&self.0, self.0.port_by_guid(Guid(guid))?)
    }

    fn forward(&self, node: u32, lid: u16) -> Option<u8> {
        self.0
            .nodes()
            .get(NodeId(node))?
            .switch
            .as_ref()?
            .output_port(Lid(lid))
    }

    fn path(&self, from: u16, to: u16) -> Option<RsmSubnetPath> {
        let path = self.0.path(self.0.port_by_lid(Lid(from))?, Lid(to))?;
        Some(RsmSubnetPath {
            hops: path.hops.into(),
            mtu: path.mtu.0,
            rate: path.rate.0,
            ..Growable::empty()
        })
    }
}

fn describe(subnet: &Subnet, id: PortId) -> Option<RsmSubnetPort> {
    let node = subnet.nodes().get(id.node)?;
    let (port, end) = (
        node.port(id.number)?,
        node.port(node.end_port_of(id.number))?,
    );
    Some(RsmSubnetPort {
        guid: end.guid.0,
        node: id.node.0,
        peer_node: port.peer.map_or(RSM_NO_NODE, |peer| peer.node.0),
        lid: end.info.lid().0,
        number: id.number,
        peer_number: port.peer.map_or(0, |peer| peer.number),
        lmc: end.info.lmc(),
        state: port.info.state().0,
        rate: node.rate(id.number)?.0,
        port_info: *port.info.with_m_key(0).as_bytes(),
        ..Growable::empty()
    })
}
