//! Where each switch goes in the picture.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use rsm_routing::{Fabric, Peer};

pub(super) const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 96.0;
/// The tiers together take about this height, as long as each has `LEAST_RISE`.
const HEIGHT: f64 = 520.0;
const LEAST_RISE: f64 = 70.0;
const MOST_RISE: f64 = 300.0;
/// The gap between two groups in a tier, in switches.
const GAP: f64 = 0.6;

pub(super) struct Spot {
    pub(super) x: f64,
    pub(super) y: f64,
    /// The distance to the next switch.
    pub(super) room: f64,
    /// The direction in which a name can run clear of the cables, in degrees clockwise from east.
    pub(super) outward: Option<f64>,
}

pub(super) struct Placement {
    /// By switch.
    pub(super) spots: Vec<Spot>,
    /// Each tier's height and size, from the leaves up. Empty for a ring.
    pub(super) tiers: Vec<(f64, usize)>,
    pub(super) height: f64,
}

/// Heights count down from 0.
pub(super) fn place(fabric: &Fabric) -> Placement {
    let far = |peer: &Peer| match *peer {
        Peer::Switch { index, .. } => Some(index),
        _ => None,
    };
    let switches = fabric.switches.iter();
    let neighbours: Vec<Vec<usize>> = switches
        .map(|each| each.ports.iter().filter_map(far).collect())
        .collect();
    let tiers = tiers(fabric, &neighbours);
    match tiers.iter().max() {
        Some(0) | None => in_a_ring(tiers.len()),
        Some(&top) => in_rows(fabric, &neighbours, &tiers, top),
    }
}

/// Hops from the nearest leaf. One host does not make a leaf: spines often have an aggregation node.
fn tiers(fabric: &Fabric, neighbours: &[Vec<usize>]) -> Vec<usize> {
    let hosts: Vec<u32> = fabric.switches.iter().map(|each| each.hosts()).collect();
    let most = hosts.iter().copied().max().unwrap_or(0);
    let is_full = |at: usize| 4 * hosts[at] > most;
    let first = hops_from(neighbours, is_full);
    // A leaf with few hosts turns up beyond its spines, at a dead end.
    let wiring = |at: usize| BTreeSet::from_iter(&neighbours[at]);
    let is_stray_leaf = |at: usize| {
        let cousins = neighbours[at]
            .iter()
            .take(1)
            .flat_map(|&spine| &neighbours[spine]);
        let mut leaves = cousins.filter(|&&other| is_full(other));
        match first[at] {
            0 | 1 => false,
            2 => leaves.any(|&leaf| wiring(at).is_subset(&wiring(leaf))),
            _ => {
                neighbours[at].iter().all(|&next| first[next] < first[at])
                    && (hosts[at] > 1 || wiring(at).len() == 1)
            }
        }
    };
    hops_from(neighbours, |at| is_full(at) || is_stray_leaf(at))
}

/// 0 where there is no way.
fn hops_from(neighbours: &[Vec<usize>], is_start: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut hops = vec![None; neighbours.len()];
    let mut level: Vec<usize> = (0..hops.len()).filter(|&at| is_start(at)).collect();
    for count in 0..hops.len() {
        level.retain(|&at| hops[at].is_none() && hops[at].replace(count).is_none());
        level = level
            .iter()
            .flat_map(|&at| &neighbours[at])
            .copied()
            .collect();
    }
    hops.into_iter().map(Option::unwrap_or_default).collect()
}

/// For each switch of the chosen tiers, the lowest index that cables within those tiers join it to.
fn groups(neighbours: &[Vec<usize>], is_inside: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut groups = vec![usize::MAX; neighbours.len()];
    for start in 0..groups.len() {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if groups[at] == usize::MAX && is_inside(at) {
                groups[at] = start;
                pending.extend(&neighbours[at]);
            }
        }
    }
    groups
}

/// The lower tiers are sorted by pod, and the top one by the plane that each switch belongs to.
fn in_rows(fabric: &Fabric, neighbours: &[Vec<usize>], tiers: &[usize], top: usize) -> Placement {
    let pods: Vec<Vec<usize>> = (1..=top)
        .map(|limit| groups(neighbours, |at| tiers[at] <= limit))
        .collect();
    let planes = groups(neighbours, |at| tiers[at] > 0);
    let family = |at: usize| -> Vec<usize> {
        pods.iter()
            .rev()
            .map(|pods| pods[at])
            .take_while(|&pod| pod != usize::MAX)
            .collect()
    };
    let rise = (HEIGHT / top as f64).clamp(LEAST_RISE, MOST_RISE);
    let mut spots: Vec<(usize, Spot)> = Vec::new();
    let mut rows = Vec::new();
    for tier in 0..=top {
        let members = (0..tiers.len()).filter(|&at| tiers[at] == tier);
        let plane = |at: usize| if tier > 1 { planes[at] } else { 0 };
        // Shorter names first, so that leaf9 comes before leaf10.
        let name = |at: usize| (fabric.switches[at].name.len(), &fabric.switches[at].name);
        let within = |at: usize| {
            if tier > 0 && tier < top {
                planes[at]
            } else {
                0
            }
        };
        let mut row: Vec<_> = members
            .map(|at| ((family(at), plane(at)), (within(at), name(at)), at))
            .collect();
        row.sort_unstable();
        let runs = row.chunk_by(|a, b| a.0 == b.0);
        let gap = GAP * (row.len() as f64 / runs.clone().count().max(1) as f64).sqrt();
        let room = (WIDTH - 1.5 * MARGIN) / (row.len() as f64 + gap * runs.clone().count() as f64);
        let y = (top - tier) as f64 * rise;
        let outward = [(0, 90.0), (top, -90.0)]
            .into_iter()
            .find(|side| side.0 == tier);
        let mut x = MARGIN + room * (1.0 + gap) / 2.0;
        for run in runs {
            for &(_, _, at) in run {
                spots.push((
                    at,
                    Spot {
                        x,
                        y,
                        room,
                        outward: outward.map(|side| side.1),
                    },
                ));
                x += room;
            }
            x += room * gap;
        }
        rows.push((y, row.len()));
    }
    spots.sort_by_key(|each| each.0);
    Placement {
        spots: spots.into_iter().map(|each| each.1).collect(),
        tiers: rows,
        height: top as f64 * rise,
    }
}

/// For a fabric with hosts on every switch. GUID order tends to follow the racks.
fn in_a_ring(count: usize) -> Placement {
    let radius = (60.0 + 10.0 * count as f64).min(380.0);
    let spot = |index: usize| {
        let angle = TAU * index as f64 / count as f64 - TAU / 2.0;
        Spot {
            x: WIDTH / 2.0 + radius * angle.cos(),
            y: radius + radius * angle.sin(),
            room: (TAU * radius / count as f64).min(20.0),
            outward: Some(angle.to_degrees()),
        }
    };
    Placement {
        spots: (0..count).map(spot).collect(),
        tiers: Vec::new(),
        height: 2.0 * radius,
    }
}
