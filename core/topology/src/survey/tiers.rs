//! Which way is up.

use std::collections::{BTreeSet, VecDeque};

/// Each node's tier: 1 for a leaf, and 0 for what is no switch. In a fabric that is no tree, every
/// switch is in tier 1.
///
/// `trunks` holds each switch's neighbour once for each cable, and `hosts` its count of host ports.
pub(super) fn of(switches: &[usize], trunks: &[Vec<usize>], hosts: &[usize]) -> Vec<usize> {
    // A management host on a spine does not make it a leaf.
    let mut by_host = Vec::from_iter(switches.iter().flat_map(|&id| vec![hosts[id]; hosts[id]]));
    by_host.sort_unstable();
    let usual = by_host.get(by_host.len() / 2).copied().unwrap_or(0);
    let leaves = switches.iter().copied().filter(|&id| 2 * hosts[id] > usual);
    let mut queue = VecDeque::from_iter(leaves);
    let (mut distance, mut tier) = (vec![0; trunks.len()], vec![0; trunks.len()]);
    queue.iter().for_each(|&leaf| distance[leaf] = 1);
    while let Some(id) = queue.pop_front() {
        let nearer = |id: usize| {
            let neighbours = trunks[id].iter().copied();
            BTreeSet::from_iter(neighbours.filter(|&other| distance[other] + 1 == distance[id]))
        };
        // A leaf with few hosts or none seems to lie above its spines, but is cabled as a leaf is.
        let is_twin = |parents: &BTreeSet<usize>, first: usize| {
            nearer(first).into_iter().any(|lower| {
                let shared = trunks[lower].iter().filter(|other| parents.contains(other));
                2 * BTreeSet::from_iter(shared).len() > parents.len()
            })
        };
        let parents = nearer(id);
        tier[id] = match parents.first() {
            Some(&first) if distance[id] > 2 => {
                let descends = tier[first] < distance[first] || is_twin(&parents, first);
                if descends {
                    tier[first].max(2) - 1
                } else {
                    distance[id]
                }
            }
            _ => distance[id],
        };
        for &other in &trunks[id] {
            if distance[other] == 0 {
                distance[other] = distance[id] + 1;
                queue.push_back(other);
            }
        }
    }
    let leaves = switches.iter().filter(|&&id| distance[id] == 1);
    let far_ends = Vec::from_iter(leaves.flat_map(|&id| &trunks[id]));
    let level = far_ends.iter().filter(|&&&other| distance[other] == 1);
    let is_flat = 3 * level.count() > far_ends.len();
    for &id in switches {
        tier[id] = if is_flat { 1 } else { tier[id].max(1) };
    }
    tier
}
