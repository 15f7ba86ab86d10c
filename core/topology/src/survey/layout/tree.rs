//! Tiers, sorted by pod and then by rail below, and by plane above.

use std::collections::{BTreeMap, BTreeSet};

use rsm_wire::Printable;

use super::labels::{family_name, if_distinct, natural, numbered};
use super::{Layout, Shape, Spot, components, index_by_node};
use crate::survey::finding::{commonest, grouped, tally};
use crate::survey::rails::device;
use crate::survey::view::Survey;

/// The gaps after a run and after a pod, in switches, for each root of their size.
const RUN_GAP: f64 = 0.4;
const POD_GAP: f64 = 0.5;

/// `switches` are in the order of their names.
pub(super) fn lay_out(survey: &Survey<'_>, switches: &[usize]) -> Layout {
    let joined = |is_member: &dyn Fn(usize) -> bool| {
        let mut members = Vec::from_iter(
            switches
                .iter()
                .copied()
                .filter(|&id| is_member(survey.tier[id])),
        );
        members.sort_by_key(|&id| survey.tier[id]);
        components(&members, |id| survey.trunks[id].iter().copied())
    };
    let leaves =
        |set: &Vec<usize>| Vec::from_iter(set.iter().copied().filter(|&id| survey.tier[id] == 1));
    let top = switches
        .iter()
        .map(|&id| survey.tier[id])
        .max()
        .unwrap_or(1);

    // A block is leaves and the spines that join them. A pod with rails has a block for each.
    let blocks = joined(&|tier| tier <= 2);
    let mut pods = pods_of(survey, &blocks);
    if pods.len() < 2 {
        pods.clear();
    }
    let planes = joined(&|tier| tier > 1);
    let [block_of, pod_of, plane_of] =
        [&blocks, &pods, &planes].map(|sets| index_by_node(survey, sets));
    let block_rails = Vec::from_iter(blocks.iter().map(|block| rail_of(survey, block)));
    let plane_names = if_distinct(
        planes
            .iter()
            .map(|plane| family_name(survey, plane))
            .collect(),
    );
    let has_rails = tally(switches.iter().map(|&id| rail_of(survey, &[id])))
        .into_keys()
        .filter(|rail| !rail.is_empty())
        .count()
        > 1;

    let run = |id: usize| {
        let block = block_of[id].filter(|_| blocks.len() > pods.len().max(1));
        let plane = plane_of[id].filter(|&plane| pod_of[id].is_none() && planes[plane].len() > 1);
        match (block, plane) {
            (Some(block), _) if has_rails => (block_rails[block].clone(), block),
            (Some(block), _) => (String::new(), block),
            (_, Some(plane)) if planes.len() > 1 => (plane_names[plane].clone(), plane),
            _ if has_rails && survey.tier[id] == 1 => (rail_of(survey, &[id]), 0),
            _ => (String::new(), 0),
        }
    };
    let mut spots = Vec::from_iter(switches.iter().map(|&node| {
        let (tier, (run_name, run)) = (survey.tier[node], run(node));
        let y = (top - tier) as f64;
        Spot {
            node,
            tier,
            pod: pod_of[node],
            run,
            run_name,
            y,
            ..Spot::default()
        }
    }));
    spots.sort_by_cached_key(|spot| (spot.tier, spot.pod, natural(&spot.run_name), spot.run));
    let mut runs = 0;
    for tier in spots.chunk_by_mut(|a, b| a.tier == b.tier) {
        spread(tier, &mut runs);
    }
    Layout {
        shape: Shape::Tree,
        pods: numbered(survey, "Pod", &Vec::from_iter(pods.iter().map(leaves))),
        spots,
    }
}

/// Sets `x`, and numbers the runs.
fn spread(tier: &mut [Spot], runs: &mut usize) {
    let mut x = 0.0;
    for pod in tier.chunk_by_mut(|a, b| a.pod == b.pod) {
        let margin = POD_GAP * (pod.len() as f64).sqrt() / 2.0;
        x += margin;
        for run in pod.chunk_by_mut(|a, b| (a.run, &a.run_name) == (b.run, &b.run_name)) {
            let gap = RUN_GAP * (run.len() as f64).sqrt();
            for spot in run {
                (spot.x, spot.run) = (x + 0.5 + gap / 2.0, *runs);
                x += 1.0;
            }
            (x, *runs) = (x + gap, *runs + 1);
        }
        x += margin;
    }
    tier.iter_mut().for_each(|spot| spot.x /= x);
}

/// Joins the blocks that hold mostly the same servers.
fn pods_of(survey: &Survey<'_>, blocks: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let servers = Vec::from_iter(blocks.iter().map(|block| {
        let adapters = block.iter().flat_map(|&id| &survey.hosts[id]);
        BTreeSet::from_iter(adapters.filter_map(|&id| survey.fabric.nodes[id].server()))
    }));
    let homes = servers.iter().enumerate();
    let homes =
        grouped(homes.flat_map(|(block, names)| names.iter().map(move |&name| (name, block))));
    let shared = tally(
        homes
            .values()
            .flat_map(|blocks| blocks[1..].iter().map(|&other| (blocks[0], other))),
    );
    let twins = shared
        .into_iter()
        .filter(|&((a, b), count)| 2 * count > servers[a].len().max(servers[b].len()));
    let twins: BTreeMap<usize, Vec<usize>> =
        grouped(twins.flat_map(|((a, b), _)| [(a, b), (b, a)]));
    let all = Vec::from_iter(0..blocks.len());
    let pods = components(&all, |block| twins.get(&block).cloned().unwrap_or_default());
    let switches = |pod: Vec<usize>| {
        pod.into_iter()
            .flat_map(|block| blocks[block].clone())
            .collect()
    };
    pods.into_iter().map(switches).collect()
}

/// The name that most adapters on these switches have in their servers, such as `mlx5_2`.
fn rail_of(survey: &Survey<'_>, switches: &[usize]) -> String {
    let adapters = switches.iter().flat_map(|&id| &survey.hosts[id]);
    let named = adapters
        .map(|&id| &survey.fabric.nodes[id])
        .filter(|node| node.server().is_some());
    match commonest(named.clone().map(device)) {
        Some((rail, count)) if count > 1 && 2 * count > named.count() => {
            Printable(rail).to_string()
        }
        _ => String::new(),
    }
}
