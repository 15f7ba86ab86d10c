use std::marker::PhantomData;

use rsm_wire::{Guid, Lid, Mtu, NodeType, PortInfo, PortState, Rate};

use crate::abi::{RSM_NO_NODE, RsmSubnet, RsmSubnetNode, RsmSubnetPath, RsmSubnetPort};
use crate::bridge::{Growable, text_of};

/// One snapshot of the subnet, which does not change while it is borrowed. No call waits.
///
/// Nodes have indexes, which hold for this snapshot only.
#[derive(Clone, Copy)]
pub struct Subnet<'a> {
    raw: RsmSubnet,
    borrowed: PhantomData<&'a ()>,
}

/// A node of the subnet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubnetNode {
    /// Its index in this snapshot.
    pub index: u32,
    /// Its GUID.
    pub guid: Guid,
    /// The GUID of the chassis.
    pub system_guid: Guid,
    /// Adapter, switch or router.
    pub node_type: NodeType,
    /// Its highest port number.
    pub port_count: u8,
    /// Its description, safe to print.
    pub description: String,
}

/// A port of the subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubnetPort {
    /// Its node's index.
    pub node: u32,
    /// Its number.
    pub number: u8,
    /// Its GUID; on a switch, that of port 0.
    pub guid: Guid,
    /// Its base LID; on a switch, that of port 0.
    pub lid: Lid,
    /// It answers to 2^LMC LIDs.
    pub lmc: u8,
    /// Its logical state.
    pub state: PortState,
    /// The link's rate.
    pub rate: Rate,
    /// The node index and the port number at the other end of its cable.
    pub peer: Option<(u32, u8)>,
    /// Its PortInfo, with the M_Key zeroed.
    pub info: PortInfo,
}

/// The way from one LID to another, along the tables that the switches have confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubnetPath {
    /// How many cables it crosses.
    pub hops: u32,
    /// The smallest MTU.
    pub mtu: Mtu,
    /// The slowest rate.
    pub rate: Rate,
}

/// Calls one of the snapshot's look-ups, and yields its output if it found something.
macro_rules! look_up {
    ($subnet:ident.$call:ident($($argument:expr),*) -> $empty:expr) => {{
        let (call, mut output) = ($subnet.raw.$call?, $empty);
        // SAFETY: the snapshot lives for `'a` and stays on this thread; `output` has its size set.
        let found = unsafe { call($subnet.raw.context, $($argument,)* &mut output) };
        (found != 0).then_some(output)
    }};
}

impl Subnet<'_> {
    /// # Safety
    /// `raw` is null, or keeps the contract of [`RsmSubnet`] while the result lives.
    #[doc(hidden)]
    pub unsafe fn from_raw(raw: *const RsmSubnet) -> Option<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null()).then(|| unsafe { Self::from_table(RsmSubnet::read(raw)) })
    }

    /// # Safety
    /// `raw` keeps its contract while the result lives.
    #[doc(hidden)]
    pub unsafe fn from_table(raw: RsmSubnet) -> Self {
        let borrowed = PhantomData;
        Self { raw, borrowed }
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> u32 {
        // SAFETY: the snapshot lives for `'a` and stays on this thread.
        self.raw
            .node_count
            .map_or(0, |count| unsafe { count(self.raw.context) })
    }

    /// Every node.
    pub fn nodes(&self) -> impl Iterator<Item = SubnetNode> {
        // SAFETY: the snapshot lives for `'a` and stays on this thread.
        let limit = self
            .raw
            .index_limit
            .map_or(0, |limit| unsafe { limit(self.raw.context) });
        (0..limit).filter_map(|index| self.node(index))
    }

    /// The node at an index.
    pub fn node(&self, index: u32) -> Option<SubnetNode> {
        look_up!(self.node(index) -> RsmSubnetNode::empty()).map(|node| SubnetNode {
            index,
            guid: Guid(node.guid),
            system_guid: Guid(node.system_guid),
            node_type: NodeType(node.node_type),
            port_count: node.port_count,
            description: text_of(&node.description),
        })
    }

    /// A node's port, if the manager reached it.
    pub fn port(&self, node: u32, number: u8) -> Option<SubnetPort> {
        look_up!(self.port(node, number) -> RsmSubnetPort::empty()).map(port)
    }

    /// The port that answers to a LID.
    pub fn port_by_lid(&self, lid: Lid) -> Option<SubnetPort> {
        look_up!(self.port_by_lid(lid.0) -> RsmSubnetPort::empty()).map(port)
    }

    /// The port with a GUID.
    pub fn port_by_guid(&self, guid: Guid) -> Option<SubnetPort> {
        look_up!(self.port_by_guid(guid.0) -> RsmSubnetPort::empty()).map(port)
    }

    /// The port by which the switch at index `node` forwards `lid`.
    pub fn forward(&self, node: u32, lid: Lid) -> Option<u8> {
        look_up!(self.forward(node, lid.0) -> 0)
    }

    /// The way between two LIDs, if packets would arrive.
    pub fn path(&self, from: Lid, to: Lid) -> Option<SubnetPath> {
        look_up!(self.path(from.0, to.0) -> RsmSubnetPath::empty()).map(|path| SubnetPath {
            hops: path.hops,
            mtu: Mtu(path.mtu),
            rate: Rate(path.rate),
        })
    }
}

fn port(raw: RsmSubnetPort) -> SubnetPort {
    SubnetPort {
        node: raw.node,
        number: raw.number,
        guid: Guid(raw.guid),
        lid: Lid(raw.lid),
        lmc: raw.lmc,
        state: PortState(raw.state),
        rate: Rate(raw.rate),
        peer: (raw.peer_node != RSM_NO_NODE).then_some((raw.peer_node, raw.peer_number)),
        info: raw.port_info.into(),
    }
}
