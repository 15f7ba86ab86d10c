//! A fabric from a file or a spec, with no manager to hand out LIDs.

use rsm_topology::{End, Topology, is_aggregation_node};
use rsm_wire::{Lid, Rate};

use crate::{Error, Fabric, Peer, Switch};

/// Gives each host `2^lmc` LIDs and each switch one. A port keeps the LID that the topology
/// gives it where that fits. The manager sits where programs do by default.
pub fn fabric_of(topology: &Topology, lmc: u8) -> Result<Fabric, Error> {
    let lids = assign_lids(topology, lmc)?;
    let lid = |end: End| lids[end.node][usize::from(end.port)];
    let mut nodes: Vec<usize> = topology.switches().map(|(node, _)| node).collect();
    nodes.sort_by_key(|&node| topology.nodes[node].guid);
    let mut indexes = vec![None; topology.nodes.len()];
    for (index, &node) in nodes.iter().enumerate() {
        indexes[node] = Some(index);
    }
    let switch = |&node: &usize| {
        let owner = &topology.nodes[node];
        let mut ports = vec![Peer::None; owner.ports.len()];
        for (number, link) in owner.links() {
            let (far, rate) = (link.peer, Rate::of_link(link.width, link.speed));
            ports[usize::from(number)] = match indexes[far.node] {
                Some(index) => Peer::Switch {
                    index,
                    port: far.port,
                    rate,
                },
                None => Peer::Host {
                    guid: topology.port(far).guid,
                    lid: lid(far),
                    lmc,
                    rate,
                },
            };
        }
        let own = lid(End { node, port: 0 });
        let mut switch = Switch::new(owner.guid, owner.description.clone(), own, 0, ports);
        let aggregators = owner.links().filter(|(_, link)| {
            let far = &topology.nodes[link.peer.node];
            !far.is_switch() && is_aggregation_node(&far.description)
        });
        switch.weightless_ports = aggregators.map(|(port, _)| port).collect();
        switch
    };
    let manager = topology.default_end().map_or(Lid(0), lid);
    Ok(Fabric::new(nodes.iter().map(switch).collect(), manager))
}

/// By node and port.
fn assign_lids(topology: &Topology, lmc: u8) -> Result<Vec<Vec<Lid>>, Error> {
    if lmc > 7 {
        return Err(Error::Fabric(format!("LMC {lmc} is more than 7")));
    }
    let hosts = topology.hosts().flat_map(|(node, owner)| {
        let ports = owner.links();
        ports.map(move |(port, _)| (End { node, port }, 1 << lmc))
    });
    let switches = topology.switches();
    let ends = hosts.chain(switches.map(|(node, _)| (End { node, port: 0 }, 1)));
    let nodes = topology.nodes.iter();
    let mut lids: Vec<_> = nodes.map(|node| vec![Lid(0); node.ports.len()]).collect();
    let mut free = vec![true; usize::from(Lid::LAST_UNICAST.0) + 1];
    free[0] = false;
    let limit = free.len();
    let mut take = |end: End, base: usize, count: usize| {
        let range = free.get_mut(base..base + count);
        let range = range.filter(|range| base.is_multiple_of(count) && !range.contains(&false));
        range.map(|range| {
            range.fill(false);
            lids[end.node][usize::from(end.port)] = Lid(base as u16);
        })
    };
    let held = |end: End| usize::from(topology.port(end).lid.0);
    let waiting: Vec<(End, usize)> = ends
        .filter(|&(end, count)| take(end, held(end), count).is_none())
        .collect();
    let (mut single, mut ranged) = (1..limit, 1..limit);
    for (end, count) in waiting {
        let bases = if count == 1 { &mut single } else { &mut ranged };
        bases
            .find_map(|base| take(end, base, count))
            .ok_or_else(|| {
                Error::Fabric(format!(
                    "it needs more than the {} LIDs of one subnet; use fewer nodes or a lower LMC",
                    Lid::LAST_UNICAST
                ))
            })?;
    }
    Ok(lids)
}
