use rsm_wire::{
    Guid, Lid, Mtu, NO_ROUTE, NodeDescription, NodeType, PortInfo, PortState, Rate, Speed, Width,
};

use crate::abi::{RSM_NO_NODE, RsmSubnetNode, RsmSubnetPath, RsmSubnetPort};
use crate::bridge::{Growable, Snapshot, field_of, subnet_table};
use crate::{Fabric, Peer, Result, Router, Subnet, Switch, Tables};

const MOST_HOPS: u32 = 64;

/// A subnet that a test lays out. Every cable is Active, at 100 Gb/s.
///
/// Nodes are numbered from 0 as they are added. The first host holds the manager.
#[derive(Clone, Debug, Default)]
pub struct TestSubnet {
    nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
struct Node {
    name: String,
    is_switch: bool,
    /// By port number.
    peers: Vec<Option<(u32, u8)>>,
    table: Vec<u8>,
}

fn rate() -> Rate {
    Rate::of_link(Width::X4, Speed::EDR)
}

impl TestSubnet {
    /// A subnet with no nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a switch with no routes, and returns its index.
    pub fn add_switch(&mut self, name: &str, ports: u8) -> u32 {
        self.add(name, true, ports)
    }

    /// Adds an adapter with one port, cabled to a node's port, and returns its index.
    pub fn add_host(&mut self, name: &str, to: (u32, u8)) -> u32 {
        let host = self.add(name, false, 1);
        self.link((host, 1), to);
        host
    }

    /// Lays a cable between two ports, each a node's index and a number.
    ///
    /// # Panics
    /// If there is no such port, or it has a cable.
    #[track_caller]
    pub fn link(&mut self, one: (u32, u8), other: (u32, u8)) {
        for ((node, number), far) in [(one, other), (other, one)] {
            let peer = &mut self.nodes[node as usize].peers[usize::from(number)];
            assert!(
                number != 0 && peer.is_none(),
                "port {number} of node {node} is not free"
            );
            *peer = Some(far);
        }
    }

    /// A node's LID.
    pub fn lid(&self, node: u32) -> Lid {
        Lid(node as u16 + 1)
    }

    /// The GUID of a node, and of its port.
    pub fn guid(&self, node: u32) -> Guid {
        Guid(0x0200_0000_0000_0001 + u64::from(node))
    }

    /// The subnet as a receiver, a listener or a service sees it.
    pub fn view(&self) -> Subnet<'_> {
        // SAFETY: the view borrows `self`, which the table points to.
        unsafe { Subnet::from_table(subnet_table(self)) }
    }

    /// The subnet as a router sees it.
    pub fn fabric(&self) -> Fabric {
        let switches = Vec::from_iter(self.indexes(true));
        let peer = |peer: &Option<(u32, u8)>| {
            peer.map_or(Peer::None, |(node, port)| {
                match switches.binary_search(&node) {
                    Ok(index) => Peer::Switch {
                        index,
                        port,
                        rate: rate(),
                    },
                    Err(_) => Peer::Host {
                        guid: self.guid(node),
                        lid: self.lid(node),
                        lmc: 0,
                        rate: rate(),
                    },
                }
            })
        };
        let switch = |&index: &u32| {
            let node = &self.nodes[index as usize];
            let ports = node.peers.iter().map(peer).collect();
            Switch::new(
                self.guid(index),
                node.name.clone(),
                self.lid(index),
                0,
                ports,
            )
        };
        let manager = self.indexes(false).next().map(|host| self.lid(host));
        Fabric::new(
            switches.iter().map(switch).collect(),
            manager.unwrap_or_default(),
        )
    }

    /// Has `router` replace the switches' tables. [`Subnet::path`] then says where routes lead.
    pub fn route(&mut self, router: &mut impl Router) -> Result<()> {
        let (fabric, table_len) = (self.fabric(), (self.nodes.len() + 1).next_multiple_of(64));
        let mut switches = Vec::from_iter(self.nodes.iter_mut().filter(|node| node.is_switch));
        let mut in_use = Vec::new();
        for switch in &mut switches {
            switch.table.resize(table_len, NO_ROUTE);
            in_use.extend(&switch.table);
        }
        let mut entries = vec![NO_ROUTE; in_use.len()];
        router.route(
            &fabric,
            &mut Tables {
                entries: &mut entries,
                in_use: &in_use,
                table_len,
            },
        )?;
        for (switch, table) in switches.into_iter().zip(entries.chunks(table_len)) {
            switch.table.copy_from_slice(table);
        }
        Ok(())
    }

    fn add(&mut self, name: &str, is_switch: bool, ports: u8) -> u32 {
        self.nodes.push(Node {
            name: NodeDescription::new(name).to_string(),
            is_switch,
            peers: vec![None; usize::from(ports) + 1],
            table: Vec::new(),
        });
        self.nodes.len() as u32 - 1
    }

    fn indexes(&self, of_switches: bool) -> impl Iterator<Item = u32> {
        let nodes = (0..).zip(&self.nodes);
        nodes.filter_map(move |(index, node)| (node.is_switch == of_switches).then_some(index))
    }

    /// The port that has a node's LID.
    fn end_port(&self, node: u32) -> Option<RsmSubnetPort> {
        self.port(node, (!self.nodes.get(node as usize)?.is_switch).into())
    }
}

impl Snapshot for TestSubnet {
    fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    fn index_limit(&self) -> u32 {
        self.node_count()
    }

    fn node(&self, index: u32) -> Option<RsmSubnetNode> {
        let node = self.nodes.get(index as usize)?;
        let node_type = if node.is_switch {
            NodeType::SWITCH
        } else {
            NodeType::ADAPTER
        };
        Some(RsmSubnetNode {
            guid: self.guid(index).0,
            system_guid: self.guid(index).0,
            node_type: node_type.0,
            port_count: (node.peers.len() - 1) as u8,
            description: field_of(&node.name),
            ..Growable::empty()
        })
    }

    fn port(&self, index: u32, number: u8) -> Option<RsmSubnetPort> {
        let node = self
            .nodes
            .get(index as usize)
            .filter(|node| node.is_switch || number != 0)?;
        let peer = *node.peers.get(usize::from(number))?;
        let state = if peer.is_some() || number == 0 {
            PortState::ACTIVE
        } else {
            PortState::DOWN
        };
        let (peer_node, peer_number) = peer.unwrap_or((RSM_NO_NODE, 0));
        let info = PortInfo::default()
            .with_lid(self.lid(index))
            .with_state(state);
        Some(RsmSubnetPort {
            guid: self.guid(index).0,
            node: index,
            peer_node,
            lid: self.lid(index).0,
            number,
            peer_number,
            state: state.0,
            rate: rate().0,
            port_info: *info.as_bytes(),
            ..Growable::empty()
        })
    }

    fn port_by_lid(&self, lid: u16) -> Option<RsmSubnetPort> {
        self.end_port(lid.checked_sub(self.lid(0).0)?.into())
    }

    fn port_by_guid(&self, guid: u64) -> Option<RsmSubnetPort> {
        self.end_port(guid.checked_sub(self.guid(0).0)?.try_into().ok()?)
    }

    fn forward(&self, node: u32, lid: u16) -> Option<u8> {
        let port = self.nodes.get(node as usize)?.table.get(usize::from(lid));
        port.copied().filter(|&port| port != NO_ROUTE)
    }

    fn path(&self, from: u16, to: u16) -> Option<RsmSubnetPath> {
        let (mut at, goal) = (self.port_by_lid(from)?.node, self.port_by_lid(to)?.node);
        for hops in 0..=MOST_HOPS {
            let node = &self.nodes[at as usize];
            let exit = match node.is_switch {
                true => self.forward(at, to)?,
                // An adapter sends only its own packets.
                false => u8::from(hops == 0 && at != goal),
            };
            if exit == 0 {
                let (mtu, rate) = (Mtu::B4096.0, rate().0);
                return (at == goal).then(|| RsmSubnetPath {
                    hops,
                    mtu,
                    rate,
                    ..Growable::empty()
                });
            }
            at = (*node.peers.get(usize::from(exit))?)?.0;
        }
        None
    }
}
