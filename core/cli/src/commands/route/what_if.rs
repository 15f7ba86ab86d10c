//! `--remove`: the fabric without some cables and nodes, and with the same LIDs.

use anyhow::{Result, bail};
use rsm_routing::{Fabric, Peer};
use rsm_topology::{End, Topology};
use rsm_wire::Printable;

pub(super) fn remove(whole: &Fabric, topology: &Topology, names: &[String]) -> Result<Fabric> {
    let mut fabric = whole.clone();
    let index_of = |node: usize| {
        let owner = &topology.nodes[node];
        whole.find(owner.guid).filter(|_| owner.is_switch())
    };
    let mut lost = Vec::new();
    for name in names {
        let ends: Vec<End> = if let Ok(node) = topology.find(name) {
            lost.extend(index_of(node));
            let links = topology.nodes[node].links();
            links.map(|(port, _)| End { node, port }).collect()
        } else {
            vec![topology.find_end(name)?]
        };
        for near in ends {
            let Some(link) = topology.port(near).link else {
                bail!("{} has no cable to remove", Printable(name));
            };
            for end in [near, link.peer] {
                if let Some(switch) = index_of(end.node) {
                    fabric.switches[switch].ports[usize::from(end.port)] = Peer::None;
                }
            }
        }
    }
    lost.sort_unstable();
    lost.dedup();
    for &switch in lost.iter().rev() {
        fabric.switches.remove(switch);
    }
    for peer in fabric.switches.iter_mut().flat_map(|each| &mut each.ports) {
        if let Peer::Switch { index, .. } = peer {
            *index -= lost.partition_point(|gone| gone < index);
        }
    }
    Ok(fabric)
}
