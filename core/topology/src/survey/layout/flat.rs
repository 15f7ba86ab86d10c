//! Fabrics with hosts on every switch: a grid for a torus, and else a ring for each clique.

use std::collections::{BTreeSet, HashSet};
use std::f64::consts::TAU;

use super::labels::numbered;
use super::{Layout, Shape, Spot, components, index_by_node};
use crate::survey::finding::grouped;
use crate::survey::view::Survey;

/// More than this fill a disc.
const MOST_IN_A_RING: usize = 64;

/// `switches` are in the order of their names.
pub(super) fn lay_out(survey: &Survey<'_>, switches: &[usize]) -> Layout {
    let mut layout = as_grid(survey, switches).unwrap_or_else(|| as_rings(survey, switches));
    let least = |of: fn(&Spot) -> f64| layout.spots.iter().map(of).fold(f64::MAX, f64::min);
    let (left, top) = (least(|spot| spot.x), least(|spot| spot.y));
    for spot in &mut layout.spots {
        (spot.x, spot.y) = (spot.x - left, spot.y - top);
    }
    if layout.pods.len() == 1 {
        layout.pods.clear();
        layout.spots.iter_mut().for_each(|spot| spot.pod = None);
    }
    layout
}

fn spot(node: usize, pod: usize, x: f64, y: f64) -> Spot {
    Spot {
        node,
        tier: 1,
        pod: Some(pod),
        x,
        y,
        ..Spot::default()
    }
}

/// The two longest dimensions make a layer, and the layers lie side by side.
fn as_grid(survey: &Survey<'_>, switches: &[usize]) -> Option<Layout> {
    let mut axes = axes(survey, switches)?;
    axes.sort_by_key(|(size, _)| *size);
    let [others @ .., (rows, row_of), (columns, column_of)] = &*axes else {
        return None;
    };
    let layer_of = |id: usize| Vec::from_iter(others.iter().map(|(_, place)| place[id]));
    let layers = grouped(switches.iter().map(|&id| (layer_of(id), id)));
    let (width, height) = (*columns as f64 + 0.8, *rows as f64 + 1.0);
    let across = (1.2 * layers.len() as f64 * height / width)
        .sqrt()
        .round()
        .max(1.0) as usize;
    let (mut spots, mut taken) = (Vec::new(), HashSet::new());
    for (layer, members) in layers.values().enumerate() {
        for &id in members {
            let (column, row) = (column_of[id]?, row_of[id]?);
            taken.insert((layer, column, row)).then_some(())?;
            let x = (layer % across) as f64 * width + column as f64;
            spots.push(spot(
                id,
                layer,
                x,
                (layer / across) as f64 * height + row as f64,
            ));
        }
    }
    Some(Layout {
        shape: Shape::Grid,
        pods: numbered(survey, "Layer", &Vec::from_iter(layers.into_values())),
        spots,
    })
}

/// Each dimension's size, and each switch's place in it. A torus is cabled with the same ports for
/// a dimension throughout, so the slices across one are what stays joined without those ports.
fn axes(survey: &Survey<'_>, switches: &[usize]) -> Option<Vec<(usize, Vec<Option<usize>>)>> {
    let trunks = |id: usize| {
        let links = survey.fabric.nodes[id].links();
        let links = links.filter(|(_, link)| survey.fabric.nodes[link.peer.node].is_switch());
        links.map(|(port, link)| (usize::from(port), link.peer))
    };
    let mut mates = vec![BTreeSet::new(); 256];
    for &id in switches {
        // Parallel cables are of one dimension.
        for parallel in grouped(trunks(id).map(|(port, far)| (far.node, (port, far.port)))).values()
        {
            for &(port, far) in parallel {
                mates[port].extend([usize::from(far), parallel[0].0]);
                mates[parallel[0].0].insert(port);
            }
        }
    }
    let ports = Vec::from_iter((0..mates.len()).filter(|&port| !mates[port].is_empty()));
    let axis = |own: Vec<usize>| {
        let across = |id| {
            trunks(id)
                .filter(|(port, _)| !own.contains(port))
                .map(|(_, far)| far.node)
        };
        let slices = components(switches, across);
        let slice_of = index_by_node(survey, &slices);
        let beside = |slice: &Vec<usize>| {
            let far = slice
                .iter()
                .flat_map(|&id| &survey.trunks[id])
                .filter_map(|&id| slice_of[id]);
            BTreeSet::from_iter(far.filter(|&other| Some(other) != slice_of[slice[0]]))
        };
        let beside = Vec::from_iter(slices.iter().map(beside));
        (slices.len() > 1 && beside.iter().all(|others| others.len() <= 2)).then_some(())?;
        let mut starts = Vec::from_iter(0..slices.len());
        starts.sort_by_key(|&slice| beside[slice].len());
        let order = walk(&starts, |slice| beside[slice].iter().copied().collect());
        let slices = Vec::from_iter(order.into_iter().map(|slice| slices[slice].clone()));
        Some((slices.len(), index_by_node(survey, &slices)))
    };
    components(&ports, |port| mates[port].clone())
        .into_iter()
        .map(axis)
        .collect()
}

/// Depth first, so that neighbours follow each other.
fn walk(members: &[usize], next: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut left, mut order) = (
        HashSet::<usize>::from_iter(members.iter().copied()),
        Vec::new(),
    );
    let mut waiting = Vec::from_iter(members.iter().rev().copied());
    while let Some(id) = waiting.pop() {
        if left.remove(&id) {
            order.push(id);
            waiting.extend(next(id).into_iter().rev());
        }
    }
    order
}

fn as_rings(survey: &Survey<'_>, switches: &[usize]) -> Layout {
    let near = Vec::from_iter(
        survey
            .trunks
            .iter()
            .map(|far| BTreeSet::from_iter(far.iter().copied())),
    );
    // Two switches of a dragonfly's group have all the rest of it as neighbours in common.
    let mates = |id: usize| {
        let common = |&far: &usize| (near[id].intersection(&near[far]).count(), far);
        let common = Vec::from_iter(near[id].iter().map(common));
        let most = common.iter().map(|each| each.0).max().unwrap_or(0);
        common
            .into_iter()
            .filter(move |each| 2 * each.0 > most)
            .map(|each| each.1)
    };
    let mut groups = components(switches, mates);
    let sizes = Vec::from_iter(groups.iter().map(Vec::len));
    let (smallest, largest) = (
        sizes.iter().min().unwrap_or(&0),
        *sizes.iter().max().unwrap_or(&0),
    );
    if *smallest < 3 || 2 * smallest < largest || groups.len() == 1 {
        groups = vec![walk(switches, |id| near[id].iter().copied().collect())];
    }
    let reach = (0..largest)
        .map(|at| around(at, largest))
        .map(|(x, y)| x.hypot(y));
    let apart = 2.0 * reach.fold(0.0, f64::max) + 2.2;
    let mut spots = Vec::new();
    for (pod, group) in groups.iter().enumerate() {
        let centre = around(pod, groups.len());
        for (at, &id) in group.iter().enumerate() {
            let (x, y) = around(at, group.len());
            spots.push(spot(id, pod, apart * centre.0 + x, apart * centre.1 + y));
        }
    }
    Layout {
        shape: Shape::Rings,
        pods: numbered(survey, "Group", &groups),
        spots,
    }
}

/// One of `count` points that are about 1 apart: on a ring, or as the seeds of a sunflower.
fn around(index: usize, count: usize) -> (f64, f64) {
    let (radius, turns) = match count {
        ..=1 => (0.0, 0.0),
        2..=MOST_IN_A_RING => (
            0.5 / (TAU / 2.0 / count as f64).sin(),
            index as f64 / count as f64,
        ),
        _ => (0.62 * (index as f64 + 0.5).sqrt(), 0.381_966 * index as f64),
    };
    let (sine, cosine) = (TAU * turns).sin_cos();
    (-radius * cosine, -radius * sine)
}
