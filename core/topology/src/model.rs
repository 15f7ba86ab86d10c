//! Nodes, ports and the cables between them.

use rsm_wire::{Guid, Lid, NodeType, Speed, Width};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sample::Sampler;

/// The most nodes in a fabric. One subnet has LIDs for 49,151.
pub const MAX_NODES: usize = 1 << 17;
/// The most ports on one node: port 255 means "no route" in a forwarding table.
pub const MAX_PORTS: u8 = 254;
/// The most ports on all nodes together.
pub const MAX_PORTS_IN_ALL: usize = 1 << 22;

/// A fabric's hardware. Every cable is recorded at both of its ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    /// In the order of the file or the generator.
    pub nodes: Vec<Node>,
    /// The port that the dump was taken from, where it says so.
    pub origin: Option<End>,
}

/// A switch, channel adapter or router.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Unique in the fabric: `h0`, or `S-0002c9020040c7a8` in a dump.
    pub name: String,
    /// The node description, unescaped. It need not be unique.
    pub description: String,
    #[serde(with = "GuidNumber")]
    pub guid: Guid,
    #[serde(with = "GuidNumber")]
    pub system_guid: Guid,
    #[serde(with = "NodeTypeNumber")]
    pub node_type: NodeType,
    pub vendor_id: u32,
    pub device_id: u16,
    pub enhanced_port0: bool,
    /// By port number. Only a switch really has a port 0.
    pub ports: Vec<Port>,
}

/// One port. A switch's ports share one GUID, and only its port 0 has a LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    #[serde(with = "GuidNumber")]
    pub guid: Guid,
    /// A unicast LID, or 0.
    #[serde(with = "LidNumber")]
    pub lid: Lid,
    pub lmc: u8,
    pub link: Option<Link>,
    /// Whether it can run FDR10, Mellanox's own speed, which the standard attributes show as QDR.
    pub has_fdr10: bool,
}

/// A cable, as seen from one end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub peer: End,
    #[serde(with = "WidthNumber")]
    pub width: Width,
    #[serde(with = "SpeedNumber")]
    pub speed: Speed,
}

/// A port's place in a [`Topology`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct End {
    /// An index into [`Topology::nodes`].
    pub node: usize,
    pub port: u8,
}

/// The model travels between processes as it is, with these as bare numbers. The JSON for users
/// is [`crate::Format::Json`].
macro_rules! numbers {
    ($($name:ident($number:ty) = $type:literal,)*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(remote = $type)]
        struct $name($number);
    )*};
}

numbers! {
    GuidNumber(u64) = "Guid",
    LidNumber(u16) = "Lid",
    NodeTypeNumber(u8) = "NodeType",
    WidthNumber(u8) = "Width",
    SpeedNumber(u8) = "Speed",
}

impl Node {
    /// A node with no cables and no LIDs. An adapter's port GUIDs count up from its own.
    pub fn new(node_type: NodeType, name: &str, guid: Guid, port_count: u8) -> Self {
        let step = u64::from(node_type != NodeType::SWITCH);
        let port = |number: u8| Port {
            guid: Guid(guid.0.wrapping_add(step * u64::from(number))),
            lid: Lid(0),
            lmc: 0,
            link: None,
            has_fdr10: false,
        };
        Self {
            name: name.to_owned(),
            description: name.to_owned(),
            guid,
            system_guid: guid,
            node_type,
            vendor_id: 0,
            device_id: 0,
            enhanced_port0: false,
            ports: (0..=port_count).map(port).collect(),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.node_type == NodeType::SWITCH
    }

    /// What people call it: its description, or its name if that is blank.
    pub fn label(&self) -> &str {
        match self.description.trim() {
            "" => &self.name,
            description => description,
        }
    }

    /// The number of physical ports, which leaves out port 0.
    pub fn port_count(&self) -> u8 {
        self.ports.len().saturating_sub(1) as u8
    }

    /// The cabled ports, by number.
    pub fn links(&self) -> impl Iterator<Item = (u8, Link)> + '_ {
        (0..=u8::MAX)
            .zip(&self.ports)
            .filter_map(|(number, port)| Some((number, port.link?)))
    }

    /// Where a program on this node sits: port 0 of a switch, or else the first cabled port.
    pub fn management_port(&self) -> u8 {
        if self.is_switch() {
            return 0;
        }
        self.links().next().map_or(1, |(number, _)| number)
    }
}

impl Topology {
    /// # Panics
    /// If the fabric has no such port.
    pub fn port(&self, end: End) -> &Port {
        &self.nodes[end.node].ports[usize::from(end.port)]
    }

    /// # Panics
    /// If the fabric has no such port.
    pub fn port_mut(&mut self, end: End) -> &mut Port {
        &mut self.nodes[end.node].ports[usize::from(end.port)]
    }

    /// Whether the port's cable runs at FDR10.
    pub fn runs_fdr10(&self, end: End) -> bool {
        let port = self.port(end);
        let link = port
            .link
            .filter(|link| port.has_fdr10 && link.speed == Speed::QDR);
        link.is_some_and(|link| self.port(link.peer).has_fdr10)
    }

    /// The switches, with their indexes.
    pub fn switches(&self) -> impl Iterator<Item = (usize, &Node)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter(|(_, node)| node.is_switch())
    }

    /// The adapters and routers, with their indexes.
    pub fn hosts(&self) -> impl Iterator<Item = (usize, &Node)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter(|(_, node)| !node.is_switch())
    }

    /// Every cable once, from its lower end.
    pub fn cables(&self) -> impl Iterator<Item = (End, Link)> + '_ {
        let ends = self.nodes.iter().enumerate().flat_map(|(node, owner)| {
            let links = owner.links();
            links.map(move |(port, link)| (End { node, port }, link))
        });
        ends.filter(|(end, link)| *end < link.peer)
    }

    /// Where a program sits when nobody chose: on the first cabled adapter, or else the first node.
    pub fn default_end(&self) -> Option<End> {
        let is_a_servers =
            |node: &Node| node.links().next().is_some() && !node.is_aggregation_node();
        let adapter = self.hosts().find(|(_, node)| is_a_servers(node));
        let (node, owner) = adapter.or(self.nodes.first().map(|first| (0, first)))?;
        let port = owner.management_port();
        Some(End { node, port })
    }

    /// Lays a cable, after pulling any that the two ports held.
    pub fn link(&mut self, a: End, b: End, width: Width, speed: Speed) {
        self.unlink(a);
        self.unlink(b);
        for (end, peer) in [(a, b), (b, a)] {
            self.port_mut(end).link = Some(Link { peer, width, speed });
        }
    }

    /// Pulls a port's cable and returns it.
    pub fn unlink(&mut self, end: End) -> Option<Link> {
        let owner = self.nodes.get_mut(end.node)?;
        let link = owner.ports.get_mut(usize::from(end.port))?.link.take()?;
        self.port_mut(link.peer).link = None;
        Some(link)
    }

    /// Pulls this fraction of the cables between switches, chosen by the seed.
    pub fn cut(&mut self, fraction: f64, seed: u64) {
        let is_switch = |end: End| self.nodes[end.node].is_switch();
        let trunks: Vec<End> = self
            .cables()
            .filter(|(end, link)| is_switch(*end) && is_switch(link.peer))
            .map(|(end, _)| end)
            .collect();
        self.cut_among(&trunks, fraction, seed);
    }

    pub(crate) fn cut_among(&mut self, cables: &[End], fraction: f64, seed: u64) {
        let count = (fraction * cables.len() as f64).round_ties_even() as usize;
        for chosen in Sampler::new(seed).sample(cables.len(), count) {
            self.unlink(cables[chosen]);
        }
    }
}

/// Hands out GUIDs as ibsim does, so that one file gives one fabric on either simulator.
pub(crate) struct GuidCounter {
    pub(crate) next: u64,
}

impl GuidCounter {
    pub(crate) fn first_for(node_type: NodeType) -> Self {
        let next = match node_type {
            NodeType::SWITCH => 0x20_0000,
            NodeType::ROUTER => 0x30_0000,
            _ => 0x10_0000,
        };
        Self { next }
    }

    pub(crate) fn take(&mut self, node_type: NodeType, port_count: u8) -> Guid {
        let guid = Guid(self.next);
        let port_guids = match node_type {
            NodeType::SWITCH => 0,
            _ => u64::from(port_count),
        };
        self.next = self.next.wrapping_add(1 + port_guids);
        guid
    }
}
