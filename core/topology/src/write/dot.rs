//! Graphviz.

use std::fmt::{Formatter, Result};

use rsm_wire::Printable;

use crate::{Node, Topology};

/// Graphviz expands backslash codes and HTML entities even inside quotes.
fn label(node: &Node) -> String {
    let text = Printable(node.label()).to_string();
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

pub(super) fn write(topology: &Topology, out: &mut Formatter<'_>) -> Result {
    writeln!(out, "graph fabric {{")?;
    for node in &topology.nodes {
        let shape = if node.is_switch() { "box" } else { "ellipse" };
        writeln!(
            out,
            "  \"{}\" [shape={shape}, label=\"{}\"];",
            node.guid,
            label(node)
        )?;
    }
    for (end, link) in topology.cables() {
        // Graphviz draws an edge's first end higher, which is where a host's switch belongs.
        let (top, bottom) = match topology.nodes[end.node].is_switch()
            && !topology.nodes[link.peer.node].is_switch()
        {
            true => (end, link.peer),
            false => (link.peer, end),
        };
        writeln!(
            out,
            "  \"{}\" -- \"{}\" [taillabel={}, headlabel={}, tooltip=\"{}\"];",
            topology.nodes[top.node].guid,
            topology.nodes[bottom.node].guid,
            top.port,
            bottom.port,
            link.rate_name()
        )?;
    }
    writeln!(out, "}}")
}
