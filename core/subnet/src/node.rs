//! Nodes, ports and switch tables.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rsm_wire::{
    Guid, GuidInfo, Lid, MulticastBlock, NO_ROUTE, NodeDescription, NodeInfo, NodeType, PKey,
    PortInfo, PortState, Rate, SlToVl, Speed, SwitchInfo, VlArbitration,
};

use crate::shared::Slots;

/// A node's place in [`Nodes`]. It holds while the node stays; afterwards another may take it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId {
    pub node: NodeId,
    pub number: u8,
}

impl NodeId {
    pub fn port(self, number: u8) -> PortId {
        PortId { node: self, number }
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// As seen through the first port found; [`Node::info_through`] gives another port's.
    pub info: NodeInfo,
    pub description: NodeDescription,
    /// By port number. `None` for an adapter's port 0, and for ports that were not reached.
    pub ports: Vec<Option<Port>>,
    pub switch: Option<Switch>,
}

#[derive(Clone, Debug, Default)]
pub struct Port {
    /// 0 on a switch's external ports.
    pub guid: Guid,
    /// As the device last reported it, M_Key included.
    pub info: PortInfo,
    pub peer: Option<PortId>,
    /// The P_Key table by index, up to its last entry in use. `None` if it was never read or written.
    pub pkeys: Option<Arc<[PKey]>>,
    /// The GUIDInfo blocks that were written, by block number.
    pub guid_blocks: Vec<(u8, GuidInfo)>,
    /// For packets that leave by this port, from any input. `None` if it was never written.
    pub sl_to_vl: Option<SlToVl>,
    /// The arbitration blocks that were written, by block number (1 to 4).
    pub vl_arbitration: Option<Arc<[(u8, VlArbitration)]>>,
}

#[derive(Clone, Debug, Default)]
pub struct Switch {
    pub info: SwitchInfo,
    /// The output port by LID, in whole blocks of 64.
    pub table: Arc<[u8]>,
    /// The SL by destination LID for traffic that enters here, where routing uses several lanes.
    pub service_levels: Option<Arc<[u8]>>,
    /// By block and 16-port position. Blocks that are absent hold zeroes.
    pub multicast: Arc<BTreeMap<(u16, u8), MulticastBlock>>,
}

/// A port in a multicast group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub port: Guid,
    /// False for a port that only sends.
    pub receives: bool,
}

impl Node {
    pub fn guid(&self) -> Guid {
        self.info.node_guid()
    }

    pub fn is_switch(&self) -> bool {
        self.info.node_type() == NodeType::SWITCH
    }

    pub fn port(&self, number: u8) -> Option<&Port> {
        self.ports.get(usize::from(number))?.as_ref()
    }

    pub fn port_mut(&mut self, number: u8) -> Option<&mut Port> {
        self.ports.get_mut(usize::from(number))?.as_mut()
    }

    /// The known ports, with their numbers.
    pub fn known_ports(&self) -> impl Iterator<Item = (u8, &Port)> {
        (0..=u8::MAX)
            .zip(&self.ports)
            .filter_map(|(number, port)| Some((number, port.as_ref()?)))
    }

    /// The ports that take LIDs: port 0 of a switch, and every port of any other node.
    pub fn end_ports(&self) -> impl Iterator<Item = (u8, &Port)> {
        let limit = if self.is_switch() { 1 } else { usize::MAX };
        self.known_ports()
            .take(limit)
            .filter(|&(number, _)| self.end_port_of(number) == number)
    }

    /// The port that holds the LID, keys and capabilities of port `number`.
    pub fn end_port_of(&self, number: u8) -> u8 {
        if self.is_switch() { 0 } else { number }
    }

    /// NodeInfo as a request through port `number` reads it.
    pub fn info_through(&self, number: u8) -> NodeInfo {
        match self.port(number) {
            Some(port) if !self.is_switch() => {
                self.info.with_port_guid(port.guid).with_local_port(number)
            }
            _ => self.info,
        }
    }

    pub fn speed(&self, number: u8) -> Option<Speed> {
        Some(
            self.port(number)?
                .info
                .speed(&self.port(self.end_port_of(number))?.info),
        )
    }

    pub fn rate(&self, number: u8) -> Option<Rate> {
        Some(Rate::of_link(
            self.port(number)?.info.width_active(),
            self.speed(number)?,
        ))
    }
}

impl Port {
    /// The LIDs that an end port answers to.
    pub fn lids(&self) -> impl Iterator<Item = Lid> + use<> {
        let base = self.info.lid();
        let count = if base.is_unicast() {
            1 << self.info.lmc()
        } else {
            0
        };
        (base.0..)
            .take(count)
            .map(Lid)
            .filter(|lid| lid.is_unicast())
    }

    pub fn is_active(&self) -> bool {
        self.info.state() == PortState::ACTIVE
    }

    /// The keys in the P_Key table.
    pub fn keys(&self) -> impl Iterator<Item = PKey> {
        self.pkeys
            .iter()
            .flat_map(|table| table.iter().copied())
            .filter(|key| key.is_valid())
    }
}

impl Switch {
    pub fn output_port(&self, lid: Lid) -> Option<u8> {
        self.table
            .get(usize::from(lid.0))
            .copied()
            .filter(|&port| port != NO_ROUTE)
    }
}

/// Nodes by ID. A clone shares every node until it is changed.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    slots: Slots<Arc<Node>>,
    len: usize,
}

impl Nodes {
    pub fn insert(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.index_limit() as u32);
        self.replace(id, Some(node));
        id
    }

    pub fn remove(&mut self, id: NodeId) {
        self.replace(id, None);
    }

    pub(crate) fn replace(&mut self, id: NodeId, node: Option<Node>) -> Option<Arc<Node>> {
        self.len += usize::from(node.is_some());
        let old = std::mem::replace(self.slots.slot(id.index()), node.map(Arc::new));
        self.len -= usize::from(old.is_some());
        old
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.slots.get(id.index()).map(Arc::as_ref)
    }

    fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.slots.slot(id.index()).as_mut().map(Arc::make_mut)
    }

    pub fn port(&self, id: PortId) -> Option<&Port> {
        self.get(id.node)?.port(id.number)
    }

    pub fn port_mut(&mut self, id: PortId) -> Option<&mut Port> {
        self.get_mut(id.node)?.port_mut(id.number)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (self.slots.iter()).map(|(index, node)| (NodeId(index as u32), node.as_ref()))
    }

    /// The IDs under which the two do not share a node. For a clone, the cost follows what changed.
    pub fn unshared(&self, other: &Self) -> impl Iterator<Item = NodeId> {
        let address = |nodes: &Self, id| nodes.get(id).map(std::ptr::from_ref);
        (self.slots.unshared(&other.slots))
            .map(|index| NodeId(index as u32))
            .filter(move |&id| address(self, id) != address(other, id))
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &Node, &Switch)> {
        self.iter()
            .filter_map(|(id, node)| Some((id, node, node.switch.as_ref()?)))
    }

    pub fn end_ports(&self) -> impl Iterator<Item = (PortId, &Port)> {
        self.iter().flat_map(|(id, node)| {
            node.end_ports()
                .map(move |(number, port)| (id.port(number), port))
        })
    }

    /// Each cable once, its lower end first.
    pub fn links(&self) -> impl Iterator<Item = (PortId, PortId)> {
        self.iter()
            .flat_map(|(id, node)| {
                node.known_ports()
                    .filter_map(move |(number, port)| Some((id.port(number), port.peer?)))
            })
            .filter(|(near, far)| near < far)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// One more than the highest index in use, for arrays indexed by [`NodeId::index`].
    pub fn index_limit(&self) -> usize {
        self.slots.last().map_or(0, |index| index + 1)
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.get(id).expect("no node has this ID")
    }
}

impl IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.get_mut(id).expect("no node has this ID")
    }
}
