//! A link of its own for every flow of a permutation on a whole fat tree.
//!
//! Without its lowest tier, a fat tree falls into planes, and each switch of that tier has a cable
//! into every plane. Flows that leave one switch, or arrive at one, need different planes: that is
//! an edge colouring of a bipartite graph, which always exists (König). Each plane is a fat tree again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flows::Flow;
use crate::graph::Graph;

/// A plane, and which of a switch's cables into it.
type Colour = (usize, usize);

/// By flow. `None` where the fabric lacks the cable that its colour needs, or is no tree.
pub(super) fn paths(graph: &Graph, flows: &[Flow]) -> Vec<Option<Vec<usize>>> {
    let most = graph.hosts.iter().copied().max().unwrap_or(0);
    let is_leaf = |&at: &usize| 2 * graph.hosts[at] > most || graph.hosts[at] > 1;
    let tiers = graph.distances(&Vec::from_iter((0..graph.switches()).filter(is_leaf)));
    // By flow: the climbs so far from each end.
    let mut climbs: Vec<Option<[Vec<usize>; 2]>> = flows
        .iter()
        .map(|flow| {
            (tiers[flow.source] == 0 && tiers[flow.target.switch] == 0).then(Default::default)
        })
        .collect();
    let mut planes = planes_from(graph, &tiers, 0);
    for tier in 0.. {
        let mut by_plane: BTreeMap<usize, Vec<(usize, [usize; 2])>> = BTreeMap::new();
        for (flow, climbs) in climbs.iter().enumerate() {
            let Some(climbs) = climbs else { continue };
            let starts = [flows[flow].source, flows[flow].target.switch];
            let ends = [0, 1].map(|side| {
                climbs[side]
                    .last()
                    .map_or(starts[side], |&at| graph.channels[at].to())
            });
            if ends[0] != ends[1] {
                by_plane
                    .entry(planes[ends[0]])
                    .or_default()
                    .push((flow, ends));
            }
        }
        if by_plane.is_empty() {
            break;
        }
        planes = planes_from(graph, &tiers, tier + 1);
        for members in by_plane.values() {
            let switches: BTreeSet<usize> = members.iter().flat_map(|member| member.1).collect();
            let cables: BTreeMap<usize, _> = switches
                .into_iter()
                .map(|at| (at, cables_up(graph, &tiers, &planes, at)))
                .collect();
            let palette: BTreeSet<Colour> =
                cables.values().flat_map(BTreeMap::keys).copied().collect();
            let palette = Vec::from_iter(palette);
            let chosen = colour_edges(members.iter().map(|member| member.1), palette.len().max(1));
            for (&(flow, ends), colour) in members.iter().zip(chosen) {
                let cable = |end: usize| cables[&end].get(palette.get(colour)?).copied();
                match (&mut climbs[flow], ends.map(cable)) {
                    (Some([up, down]), [Some(near), Some(far)]) => {
                        up.push(near);
                        down.push(far);
                    }
                    (climbs, _) => *climbs = None,
                }
            }
        }
    }
    let join = |[up, down]: [Vec<usize>; 2]| {
        up.into_iter()
            .chain(down.iter().rev().map(|&at| graph.channels[at].back()))
            .collect()
    };
    climbs.into_iter().map(|climbs| climbs.map(join)).collect()
}

/// By switch: the lowest index among those that it is joined to within the tiers from `lowest` up.
fn planes_from(graph: &Graph, tiers: &[u32], lowest: u32) -> Vec<usize> {
    let mut planes = vec![usize::MAX; graph.switches()];
    for start in 0..planes.len() {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if tiers[at] >= lowest && planes[at] == usize::MAX {
                planes[at] = start;
                pending.extend(graph.neighbours(at));
            }
        }
    }
    planes
}

fn cables_up(
    graph: &Graph,
    tiers: &[u32],
    planes: &[usize],
    switch: usize,
) -> BTreeMap<Colour, usize> {
    let mut cables = BTreeMap::new();
    for channel in graph.leaving(switch) {
        let far = graph.channels[channel].to();
        if tiers[far] > tiers[switch] {
            let earlier = cables.range((planes[far], 0)..(planes[far] + 1, 0)).count();
            cables.insert((planes[far], earlier), channel);
        }
    }
    cables
}

/// A colour for each edge of a bipartite graph. Edges that share an end differ, or, where an end has
/// more edges than there are colours, use each colour about equally.
fn colour_edges(edges: impl Iterator<Item = [usize; 2]>, colours: usize) -> Vec<usize> {
    // An end with too many edges is split into several, each with a row of `holders`.
    let mut open: HashMap<(usize, usize), (usize, usize)> = HashMap::new();
    let mut holders: Vec<Option<usize>> = Vec::new();
    let (mut rows, mut chosen) = (Vec::<[usize; 2]>::new(), Vec::<usize>::new());
    for (edge, ends) in edges.enumerate() {
        let own = [0, 1].map(|side| {
            let (row, count) = open.entry((side, ends[side])).or_default();
            if *count % colours == 0 {
                *row = holders.len();
                holders.resize(*row + colours, None);
            }
            *count += 1;
            *row
        });
        let [free, other] = own.map(|row| {
            holders[row..][..colours]
                .iter()
                .position(Option::is_none)
                .unwrap_or(0)
        });
        // Swapping two colours along the path from the second end frees the first end's colour there too.
        let (mut row, mut colour, mut path) = (own[1], free, Vec::new());
        while let Some(next) = holders[row + colour] {
            path.push(next);
            (row, colour) = (rows[next][0] + rows[next][1] - row, free + other - colour);
        }
        for &next in &path {
            rows[next]
                .iter()
                .for_each(|row| holders[row + chosen[next]] = None);
            chosen[next] = free + other - chosen[next];
        }
        rows.push(own);
        chosen.push(free);
        for next in path.into_iter().chain([edge]) {
            rows[next]
                .iter()
                .for_each(|row| holders[row + chosen[next]] = Some(next));
        }
    }
    chosen
}
