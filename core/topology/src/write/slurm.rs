//! Slurm's `topology.conf`, for its tree plugin.
//!
//! There a switch has either hosts or other switches below it, there is no cycle, and a job can
//! span only hosts that share a switch somewhere above them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt::{Formatter, Result};

use super::dump::guid_name;
use crate::{Node, Topology};

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn host_name(node: &Node) -> Option<&str> {
    node.server().filter(|name| name.chars().all(is_plain))
}

/// Each switch's description where that is unique, or else its GUID. Hosts get an empty name.
fn switch_names(topology: &Topology) -> Vec<String> {
    let mut names = vec![String::new(); topology.nodes.len()];
    let mut uses = HashMap::<String, usize>::new();
    for (index, node) in topology.switches() {
        let name = node.description.trim().replace(|c| !is_plain(c), "_");
        *uses.entry(name.clone()).or_default() += 1;
        names[index] = name;
    }
    for (index, node) in topology.switches() {
        let name = &names[index];
        let reserved = name == ROOT || name.ends_with(HOSTS) || name.starts_with("S-");
        if name.is_empty() || reserved || uses[name] > 1 {
            names[index] = guid_name(node);
        }
    }
    names
}

/// The switch that is made up when no real one is above all hosts.
const ROOT: &str = "fabric";
/// Ends the name of the leaf that is made up for the hosts of a spine.
const HOSTS: &str = "-hosts";

struct Tree<'a> {
    hosts: Vec<BTreeSet<&'a str>>,
    below: Vec<BTreeSet<usize>>,
    /// The switches that lead to a host, lowest tier first.
    order: Vec<usize>,
}

impl<'a> Tree<'a> {
    fn of(topology: &'a Topology) -> Self {
        let nodes = &topology.nodes;
        let peers = |index: usize| nodes[index].links().map(|(_, link)| link.peer.node);
        let switch_peers = |index| peers(index).filter(|&peer| nodes[peer].is_switch());
        let is_host =
            |&peer: &usize| !nodes[peer].is_switch() && !nodes[peer].is_aggregation_node();
        let mut adapters = vec![0; nodes.len()];
        // Slurm wants a server under one leaf. That of its first adapter keeps servers to one rail.
        let mut homes = HashMap::new();
        for (index, _) in topology.switches() {
            for peer in peers(index).filter(is_host) {
                adapters[index] += 1;
                if let Some(name) = host_name(&nodes[peer]) {
                    let place = (&nodes[peer].description, index);
                    let home = homes.entry(name).or_insert(place);
                    *home = place.min(*home);
                }
            }
        }
        let mut hosts = vec![BTreeSet::new(); nodes.len()];
        for (name, (_, index)) in homes {
            hosts[index].insert(name);
        }
        // A spine may hold a few hosts, but fewer than the leaves beside it.
        let is_leaf = |&index: &usize| {
            adapters[index] > 0 && switch_peers(index).all(|peer| adapters[peer] <= adapters[index])
        };
        let mut queue: VecDeque<usize> = (0..nodes.len()).filter(is_leaf).collect();
        let mut tiers: HashMap<usize, usize> = queue.iter().map(|&leaf| (leaf, 0)).collect();
        let mut below = vec![BTreeSet::<usize>::new(); nodes.len()];
        let mut order = Vec::new();
        while let Some(switch) = queue.pop_front() {
            // A leaf with no hosts is cabled like another leaf, and joins nothing that is apart.
            let is_beside = |other: &usize| {
                below[switch]
                    .iter()
                    .all(|&lower| below[lower].contains(other))
            };
            let twin = below[switch]
                .first()
                .and_then(|&lower| below[lower].iter().find(|other| is_beside(other)));
            if twin.is_some() && adapters[switch] == 0 {
                continue;
            }
            order.push(switch);
            let next_tier = tiers[&switch] + 1;
            for peer in switch_peers(switch) {
                let tier = tiers.entry(peer).or_insert_with(|| {
                    queue.push_back(peer);
                    next_tier
                });
                if *tier == next_tier {
                    below[peer].insert(switch);
                }
            }
        }
        let mut kept = BTreeSet::new();
        order.retain(|&switch| {
            below[switch].retain(|lower| kept.contains(lower));
            !(hosts[switch].is_empty() && below[switch].is_empty()) && kept.insert(switch)
        });
        Self {
            hosts,
            below,
            order,
        }
    }

    /// The switches with none above them, unless the highest is above every host already.
    fn loose_tops(&self) -> Vec<usize> {
        let mut covered: BTreeSet<usize> = self.order.last().copied().into_iter().collect();
        for switch in self.order.iter().rev() {
            if covered.contains(switch) {
                covered.extend(&self.below[*switch]);
            }
        }
        let switches = self.order.iter().copied();
        if switches
            .clone()
            .all(|switch| self.hosts[switch].is_empty() || covered.contains(&switch))
        {
            return Vec::new();
        }
        let lower: BTreeSet<usize> = self
            .order
            .iter()
            .flat_map(|&switch| &self.below[switch])
            .copied()
            .collect();
        switches.filter(|switch| !lower.contains(switch)).collect()
    }
}

pub(super) fn write(topology: &Topology, out: &mut Formatter<'_>) -> Result {
    writeln!(
        out,
        "# topology.conf for Slurm's topology/tree, generated by rsm"
    )?;
    let unnamed = topology
        .hosts()
        .filter(|(_, node)| host_name(node).is_none());
    if let count @ 1.. = unnamed.count() {
        writeln!(
            out,
            "# Adapters left out, since their description holds no host name: {count}"
        )?;
    }
    let (names, tree) = (switch_names(topology), Tree::of(topology));
    for &switch in &tree.order {
        let name = &names[switch];
        let hosts = Vec::from_iter(tree.hosts[switch].iter().copied()).join(",");
        let mut below: Vec<String> = tree.below[switch]
            .iter()
            .map(|&lower| names[lower].clone())
            .collect();
        if below.is_empty() {
            writeln!(out, "SwitchName={name} Nodes={hosts}")?;
            continue;
        }
        if !hosts.is_empty() {
            writeln!(out, "SwitchName={name}{HOSTS} Nodes={hosts}")?;
            below.push(format!("{name}{HOSTS}"));
        }
        writeln!(out, "SwitchName={name} Switches={}", below.join(","))?;
    }
    let tops: Vec<&str> = tree
        .loose_tops()
        .into_iter()
        .map(|top| names[top].as_str())
        .collect();
    if !tops.is_empty() {
        writeln!(out, "# No real switch is above all hosts.")?;
        writeln!(out, "SwitchName={ROOT} Switches={}", tops.join(","))?;
    }
    Ok(())
}
