//! `--remove` and `--drain`: the fabric without some cables and nodes, and with the same LIDs.

use rsm_routing::{Fabric, Intent, Peer, host_names};
use rsm_topology::Topology;

/// The names of the hosts that would be cut off without these parts.
pub(super) fn cut_off(fabric: &Fabric, topology: &Topology, parts: &Intent) -> Vec<String> {
    host_names(topology, rsm_routing::cut_off(fabric, parts))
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
