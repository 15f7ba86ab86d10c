//! `--remove` and `--drain`: the fabric without some cables and nodes, and with the same LIDs.

use std::collections::HashSet;

use anyhow::{Result, bail};
use rsm_routing::{Fabric, Intent, Peer};
use rsm_topology::{End, Topology};
use rsm_wire::Printable;

/// The switches and cables that these names stand for, as drains. A host stands for its cables.
pub(super) fn parts(topology: &Topology, names: &[String]) -> Result<Intent> {
    let (resolver, mut intent) = (topology.names(), Intent::default());
    for name in names {
        for pick in resolver.select(name)? {
            let owner = &topology.nodes[pick.node];
            let ports = match pick.port {
                None if owner.is_switch() => {
                    intent.drained_switches.insert(owner.guid);
                    continue;
                }
                None => owner.links().map(|(port, _)| port).collect(),
                Some(port) => vec![port],
            };
            for port in ports {
                let near = End {
                    node: pick.node,
                    port,
                };
                let Some(link) = topology.port(near).link else {
                    bail!("{} has no cable to remove", Printable(name));
                };
                let ends = [near, link.peer].map(|end| (&topology.nodes[end.node], end.port));
                let ends = ends.into_iter().filter(|end| end.0.is_switch());
                intent
                    .drained_cables
                    .extend(ends.map(|(switch, port)| (switch.guid, port)));
            }
        }
    }
    Ok(intent)
}

/// The names of the hosts that would be cut off without these parts.
pub(super) fn cut_off(fabric: &Fabric, topology: &Topology, parts: &Intent) -> Vec<String> {
    let lost: HashSet<_> = rsm_routing::cut_off(fabric, parts).into_iter().collect();
    let hosts = topology
        .hosts()
        .filter(|(_, node)| node.ports.iter().any(|port| lost.contains(&port.guid)));
    let mut names: Vec<String> = hosts
        .map(|(_, node)| Printable(&node.description).to_string())
        .collect();
    names.sort_unstable();
    names
}

pub(super) fn remove(whole: &Fabric, parts: &Intent) -> Fabric {
    let mut fabric = whole.clone();
    let lost: Vec<usize> = parts
        .drained_switches
        .iter()
        .filter_map(|&guid| whole.find(guid))
        .collect();
    fabric
        .switches
        .retain(|switch| !parts.drained_switches.contains(&switch.guid));
    for switch in &mut fabric.switches {
        for (port, peer) in (0..=u8::MAX).zip(&mut switch.ports) {
            match peer {
                _ if parts.drained_cables.contains(&(switch.guid, port)) => *peer = Peer::None,
                Peer::Switch { index, .. } => match lost.binary_search(index) {
                    Ok(_) => *peer = Peer::None,
                    Err(before) => *index -= before,
                },
                _ => {}
            }
        }
    }
    fabric
}
