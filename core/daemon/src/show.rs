//! All that a snapshot says of some nodes, or of the routes among a job's servers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rsm_manager::ProblemKind;
use rsm_sa::Sa;
use rsm_subnet::{NodeId, PortId};
use rsm_topology::{Pick, is_aggregation_node, server_name};
use rsm_wire::{Guid, Printable};

use crate::api::{
    Absent, Finding, Group, Job, JobLink, Place, Result, Shown, ShownNode, ShownPort,
};
use crate::fabric::Live;
use crate::roster::{Roster, Seen, Selection};

impl Live {
    /// `findings` are all the doctor's. Also gives a name for the same nodes that holds no stranger.
    pub(crate) fn show(
        &self,
        name: &str,
        seen: &[Seen],
        sa: &Sa,
        mut findings: Vec<Finding>,
    ) -> Result<(Shown, String)> {
        let roster = Roster::new(self, seen);
        let Selection {
            present: picks,
            absent,
            strangers,
        } = roster.select(name)?;
        if let ([], [], [stranger, ..]) = (&*picks, &*absent, &*strangers) {
            let shown = lost(name, findings).ok_or_else(|| roster.unknown(stranger))?;
            return Ok((shown, name.into()));
        }
        let nodes = self.subnet.nodes();
        let mut ports = Vec::from_iter(picks.iter().flat_map(|&pick| self.ports_of(pick)));
        let servers = self.servers(&ports);
        let job = (servers.len() > 1).then(|| self.job(&servers, &findings));
        // A cable is shown from both its ends.
        if let [Pick { port: Some(_), .. }] = *picks {
            ports.extend(ports.first().and_then(|&id| nodes.port(id)?.peer));
        }
        let routes = job.iter().flat_map(|(_, used)| used);
        let near = Vec::from_iter(ports.iter().chain(routes).copied());
        let far = near.iter().filter_map(|&id| nodes.port(id)?.peer);
        let key = |id: PortId| (nodes[id.node].guid(), id.number);
        let mut concerned: HashSet<_> = near.iter().copied().chain(far).map(key).collect();
        // What ails a leaf as a whole ails its servers.
        let leaves = servers
            .iter()
            .flatten()
            .filter_map(|&id| nodes.port(id)?.peer);
        concerned.extend(
            ports
                .iter()
                .copied()
                .chain(leaves)
                .map(|id| key(id.node.port(0))),
        );
        concerned.extend(
            absent
                .iter()
                .flat_map(|(_, leaf)| [leaf.port, 0].map(|port| (leaf.node_guid, port))),
        );
        findings.retain(|finding| {
            let mut places = finding.places.iter();
            places.any(|place| concerned.contains(&(place.node_guid, place.port)))
        });
        let shown = ports.chunk_by(|a, b| a.node == b.node).map(|ports| {
            let Place {
                name, node_guid, ..
            } = self.place(ports[0]);
            ShownNode {
                name,
                node_guid,
                is_switch: nodes[ports[0].node].is_switch(),
                ports: ports
                    .iter()
                    .filter_map(|&id| self.shown_port(id, sa))
                    .collect(),
            }
        });
        let guids = ports.iter().map(|id| nodes[id.node].guid());
        let guids = guids.chain(absent.iter().map(|(adapter, _)| Guid(adapter.guid)));
        let known = match strangers.is_empty() {
            true => name.into(),
            false => Vec::from_iter(guids.map(|guid| guid.to_string())).join(","),
        };
        let absent = absent
            .iter()
            .map(|(it, leaf)| (&it.description, Some(leaf.clone())));
        let absent = absent.chain(strangers.iter().map(|name| (name, None)));
        let absent = absent.map(|(name, last_seen_on)| Absent {
            name: Printable(name).to_string(),
            last_seen_on,
        });
        let shown = Shown {
            nodes: shown.collect(),
            absent: absent.collect(),
            job: job.map(|(job, _)| job),
            findings,
            ..Shown::default()
        };
        Ok((shown, known))
    }

    fn ports_of(&self, pick: Pick) -> Vec<PortId> {
        let id = NodeId(pick.node as u32);
        let all = self.subnet.nodes()[id]
            .known_ports()
            .map(|(number, _)| id.port(number));
        pick.port
            .map_or_else(|| all.collect(), |number| vec![id.port(number)])
    }

    fn shown_port(&self, id: PortId, sa: &Sa) -> Option<ShownPort> {
        let (node, port) = (&self.subnet.nodes()[id.node], self.subnet.port(id)?);
        let is_an_end = node.end_port_of(id.number) == id.number;
        let groups = is_an_end.then(|| sa.groups_of(port.guid));
        let group = |(mgid, mlid): (rsm_wire::Gid, rsm_wire::Lid)| Group {
            mgid: mgid.to_string(),
            mlid: mlid.0,
        };
        Some(ShownPort {
            port: id.number,
            state: port.info.state().to_string(),
            lid: is_an_end.then(|| port.info.lid().0),
            link: port.peer.map(|_| self.rate_name(id)),
            far: port.peer.map(|far| self.place(far)),
            keys: port.keys().map(|key| format!("{:#06x}", key.0)).collect(),
            groups: groups.into_iter().flatten().map(group).collect(),
        })
    }

    /// The cabled ports of each server, in the order given; or none, if a switch is among them.
    fn servers(&self, ports: &[PortId]) -> Vec<Vec<PortId>> {
        let (mut servers, mut indexes) = (Vec::<Vec<_>>::new(), HashMap::new());
        for &id in ports {
            let node = &self.subnet.nodes()[id.node];
            let description = self.name_of(node);
            if node.is_switch() || is_aggregation_node(&description) {
                return Vec::new();
            }
            if node.port(id.number).is_some_and(|port| port.peer.is_some()) {
                let name = server_name(&description)
                    .map_or_else(|| node.guid().to_string(), str::to_owned);
                let index = *indexes.entry(name).or_insert(servers.len());
                servers.resize(indexes.len(), Vec::new());
                servers[index].push(id);
            }
        }
        servers
    }

    /// With the ports by which its routes leave.
    fn job(&self, servers: &[Vec<PortId>], findings: &[Finding]) -> (Job, BTreeSet<PortId>) {
        let (subnet, nodes) = (&self.subnet, self.subnet.nodes());
        let (mut flows, mut unrouted) = (BTreeMap::<PortId, usize>::new(), Vec::new());
        for rail in 0..servers.iter().map(Vec::len).max().unwrap_or(0) {
            let ring = Vec::from_iter(servers.iter().filter_map(|ports| ports.get(rail)));
            for (&&from, &&to) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                match subnet.lid_of(to).and_then(|lid| subnet.route(from, lid)) {
                    Some(hops) => hops
                        .iter()
                        .for_each(|hop| *flows.entry(hop.from).or_default() += 1),
                    None => unrouted.push([self.place(from), self.place(to)]),
                }
            }
        }
        let ports = servers.concat();
        let used = self.exits_among(&ports);
        let rate = |id: PortId| nodes[id.node].rate(id.number);
        let mut rates = Vec::from_iter(ports.iter().map(|&id| rate(id)));
        rates.sort_unstable();
        let slow = findings
            .iter()
            .filter(|finding| finding.kind == ProblemKind::SlowLink.name());
        let slow: HashSet<_> = slow
            .flat_map(|finding| &finding.places)
            .map(|place| (place.node_guid, place.port))
            .collect();
        let is_slow = |&&id: &&PortId| {
            rate(id) < rates[rates.len() / 2] || slow.contains(&(nodes[id.node].guid(), id.number))
        };
        let far = |id: PortId| nodes.port(id).and_then(|port| port.peer).unwrap_or(id);
        let link = |&id: &PortId| JobLink {
            from: self.place(id),
            to: self.place(far(id)),
            link: self.rate_name(id),
            flows: flows.get(&id).copied().unwrap_or(0),
        };
        let cables = Vec::from_iter(
            used.iter()
                .copied()
                .filter(|&id| id < far(id) || !used.contains(&far(id))),
        );
        let mut shared = Vec::from_iter(flows.keys().filter(|id| flows[id] > 1).map(link));
        shared.sort_by_key(|link| Reverse(link.flows));
        let job = Job {
            servers: servers.len(),
            cables: cables.len(),
            slow: cables.iter().filter(is_slow).map(link).collect(),
            shared,
            unrouted,
        };
        (job, used)
    }

    /// The routes to one port form a tree, so each switch is visited once for each.
    fn exits_among(&self, ports: &[PortId]) -> BTreeSet<PortId> {
        let (subnet, nodes) = (&self.subnet, self.subnet.nodes());
        let next = |id: PortId| Some(nodes.port(id)?.peer?.node);
        let leaves = BTreeSet::from_iter(ports.iter().filter_map(|&id| next(id)));
        let mut visited_for = vec![None; nodes.index_limit()];
        let mut is_used = vec![[false; 256]; nodes.index_limit()];
        let mut exits = BTreeSet::from_iter(ports.iter().copied());
        for lid in ports.iter().filter_map(|&id| subnet.lid_of(id)) {
            for &leaf in &leaves {
                let mut at = Some(leaf);
                while let Some(id) =
                    at.filter(|id| visited_for[id.index()].replace(lid) != Some(lid))
                {
                    let exit = nodes[id]
                        .switch
                        .as_ref()
                        .and_then(|switch| switch.output_port(lid));
                    at = exit.and_then(|exit| next(id.port(exit)));
                    if let Some(exit) = exit.filter(|_| at.is_some())
                        && !std::mem::replace(&mut is_used[id.index()][usize::from(exit)], true)
                    {
                        exits.insert(id.port(exit));
                    }
                }
            }
        }
        exits
    }
}

/// A node that is gone has only its findings.
fn lost(name: &str, mut findings: Vec<Finding>) -> Option<Shown> {
    findings.retain(|finding| {
        finding
            .places
            .iter()
            .any(|place| rsm_topology::is_called(&place.name, place.node_guid, name))
    });
    (!findings.is_empty()).then(|| Shown {
        findings,
        ..Shown::default()
    })
}
