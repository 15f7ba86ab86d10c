//! Ranks from an order of the switches: a route climbs, then descends, and never climbs again.
//!
//! If every switch but the top one has a neighbour above it, all pairs have such a route.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::graph::Graph;
use crate::usage::Usage;

pub(super) fn heights(rising: &[usize]) -> Vec<usize> {
    let mut heights = vec![0; rising.len()];
    for (height, &switch) in rising.iter().enumerate() {
        heights[switch] = height;
    }
    heights
}

/// Lowers each switch that has lost its last neighbour above, just far enough to have one again.
pub(super) fn rejoin(graph: &Graph, rising: &[usize]) -> Vec<usize> {
    let heights = heights(rising);
    let (mut seen, mut order) = (vec![false; rising.len()], Vec::new());
    let mut frontier = BinaryHeap::new();
    for &top in rising.iter().rev() {
        if !std::mem::replace(&mut seen[top], true) {
            frontier.push(heights[top]);
        }
        while let Some(height) = frontier.pop() {
            order.push(rising[height]);
            for next in graph.neighbours(rising[height]) {
                if !std::mem::replace(&mut seen[next], true) {
                    frontier.push(heights[next]);
                }
            }
        }
    }
    order.reverse();
    order
}

/// Ranks for switches that are listed from the lowest to the top.
pub(super) fn ranks(graph: &Graph, rising: &[usize]) -> Vec<u32> {
    let heights = heights(rising);
    let below = |switch: usize| {
        let heights = &heights;
        let entering = graph.entering(switch);
        entering.filter(move |&at| heights[graph.channels[at].from()] < heights[switch])
    };
    let climbs = rising.iter().flat_map(|&switch| below(switch));
    let descents = rising.iter().rev().flat_map(|&switch| below(switch));
    let mut ranks = vec![0; graph.channels.len()];
    let descents = descents.map(|channel| graph.channels[channel].back());
    for (rank, channel) in (0..).zip(climbs.chain(descents)) {
        ranks[channel] = rank;
    }
    ranks
}

/// Hops from each island's best-connected leaf. With a leaf on top, every route of a whole fat tree
/// is legal, and top switches reach each other through that leaf.
pub(super) fn depths_from_hub(graph: &Graph) -> Vec<u32> {
    let most_hosts = graph.hosts.iter().copied().max().unwrap_or(0);
    let merit = |switch: usize| {
        let mut neighbours: Vec<usize> = graph.neighbours(switch).collect();
        neighbours.sort_unstable();
        neighbours.dedup();
        let is_leaf = 2 * graph.hosts[switch] > most_hosts;
        (is_leaf, neighbours.len(), Reverse(switch))
    };
    let mut hubs = vec![None; graph.switches()];
    for (switch, &island) in graph.islands.iter().enumerate() {
        hubs[island] = hubs[island].max(Some(merit(switch)));
    }
    let hubs: Vec<usize> = hubs.iter().flatten().map(|best| best.2.0).collect();
    graph.distances(&hubs)
}

pub(super) fn deepest_first(depths: &[u32]) -> Vec<usize> {
    let mut rising: Vec<usize> = (0..depths.len()).collect();
    rising.sort_by_key(|&switch| Reverse((depths[switch], switch)));
    rising
}

/// Lists the switches from the lowest up. Placing a switch forbids the turns through it between
/// those that are not placed yet, so each step takes the one that forbids the least `usage`, the
/// deepest among equals, and never one that would cut the rest in two.
pub(super) fn peel(graph: &Graph, usage: Option<&Usage>, depths: &[u32]) -> Vec<usize> {
    let count = graph.switches();
    let mut costs = vec![0u64; count];
    for (held, _, weight) in usage.iter().flat_map(|usage| usage.all()) {
        costs[graph.channels[held].to()] += u64::from(weight);
    }
    let (mut placed, mut needed) = (vec![false; count], vec![false; count]);
    let mut waiting = deepest_first(depths);
    let mut rising = Vec::with_capacity(count);
    let mut marks = Marks(vec![0; count], 0);
    loop {
        let free = (0..waiting.len()).filter(|&place| !needed[waiting[place]]);
        let Some(place) = free.min_by_key(|&place| costs[waiting[place]]) else {
            return rising;
        };
        let switch = waiting[place];
        placed[switch] = true;
        if !marks.neighbours_stay_joined(graph, &placed, switch) {
            (placed[switch], needed[switch]) = (false, true);
            continue;
        }
        rising.push(waiting.remove(place));
        placed[switch] = false;
        for held in graph.leaving(switch) {
            let (next, back) = (graph.channels[held].to(), graph.channels[held].back());
            // A switch stops being needed only when the last one behind it is placed.
            needed[next] = false;
            let Some(usage) = usage.filter(|_| !placed[next]) else {
                continue;
            };
            for other in graph.entering(next) {
                if !placed[graph.channels[other].from()] {
                    let out = graph.channels[other].back();
                    let gone = u64::from(usage.get(held, out)) + u64::from(usage.get(other, back));
                    costs[next] -= gone;
                }
            }
        }
        placed[switch] = true;
    }
}

/// Marks by switch, which a new number clears.
struct Marks(Vec<u32>, u32);

impl Marks {
    fn neighbours_stay_joined(&mut self, graph: &Graph, placed: &[bool], switch: usize) -> bool {
        let Self(marks, last) = self;
        *last += 2;
        let (sought, seen) = (*last - 1, *last);
        let (mut missing, mut queue) = (0, Vec::new());
        for next in graph.neighbours(switch).filter(|&next| !placed[next]) {
            if queue.is_empty() {
                queue.push(next);
                marks[next] = seen;
            } else if marks[next] < sought {
                marks[next] = sought;
                missing += 1;
            }
        }
        let mut done = 0;
        while missing > 0
            && let Some(&at) = queue.get(done)
        {
            done += 1;
            for next in graph.neighbours(at) {
                if !placed[next] && marks[next] != seen {
                    missing -= usize::from(marks[next] == sought);
                    marks[next] = seen;
                    queue.push(next);
                }
            }
        }
        missing == 0
    }
}
