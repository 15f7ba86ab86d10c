//! JSON. GUIDs are strings, since many readers hold numbers in 53 bits.

use std::fmt::{Error, Formatter, Result};

use rsm_wire::Rate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{End, Node, Topology};

/// A fabric's nodes and cables.
#[derive(Serialize, JsonSchema)]
pub struct FabricJson<'a> {
    nodes: Vec<NodeEntry<'a>>,
    cables: Vec<CableEntry>,
}

#[derive(Serialize, JsonSchema)]
struct NodeEntry<'a> {
    guid: String,
    #[serde(rename = "type")]
    node_type: String,
    description: &'a str,
    system_guid: String,
    vendor_id: u32,
    device_id: u16,
    port_count: u8,
    /// Only those with an address: port 0 of a switch, and a host's cabled ports.
    ports: Vec<PortEntry>,
}

#[derive(Serialize, JsonSchema)]
struct PortEntry {
    port: u8,
    guid: String,
    lid: u16,
    lmc: u8,
}

#[derive(Serialize, JsonSchema)]
struct CableEntry {
    ends: [Plug; 2],
    width: String,
    speed: String,
    gbps: f64,
}

#[derive(Serialize, JsonSchema)]
struct Plug {
    node: String,
    port: u8,
}

fn entry(node: &Node) -> NodeEntry<'_> {
    let ports = (0..=u8::MAX).zip(&node.ports);
    let ports = ports.filter(|(number, port)| match node.is_switch() {
        true => *number == 0,
        false => port.link.is_some(),
    });
    let ports = ports.map(|(number, port)| PortEntry {
        port: number,
        guid: port.guid.to_string(),
        lid: port.lid.0,
        lmc: port.lmc,
    });
    NodeEntry {
        guid: node.guid.to_string(),
        node_type: node.node_type.to_string(),
        description: &node.description,
        system_guid: node.system_guid.to_string(),
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        port_count: node.port_count(),
        ports: ports.collect(),
    }
}

impl<'a> From<&'a Topology> for FabricJson<'a> {
    fn from(topology: &'a Topology) -> Self {
        let plug = |end: End| Plug {
            node: topology.nodes[end.node].guid.to_string(),
            port: end.port,
        };
        let cables = topology.cables().map(|(end, link)| CableEntry {
            ends: [plug(end), plug(link.peer)],
            width: link.width.to_string(),
            speed: link.speed.to_string(),
            gbps: f64::from(Rate::of_link(link.width, link.speed).mbps()) / 1000.0,
        });
        Self {
            nodes: topology.nodes.iter().map(entry).collect(),
            cables: cables.collect(),
        }
    }
}

pub(super) fn write(topology: &Topology, out: &mut Formatter<'_>) -> Result {
    let text = serde_json::to_string_pretty(&FabricJson::from(topology));
    writeln!(out, "{}", text.map_err(|_| Error)?)
}
