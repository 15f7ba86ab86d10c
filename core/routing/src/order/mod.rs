//! Ranks for the channels, such that every pair has a legal route and few good routes are illegal.

mod updown;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::graph::{Graph, NONE};
use crate::turns::Turns;
use crate::usage::Usage;

/// Destinations that show whether the plain order will do, and that weigh the turns if not.
const FEW: usize = 16;
const MANY: usize = 256;

/// A rule that ranks the channels of a graph, and of what is left of it after failures.
#[derive(Clone, Debug)]
pub(crate) enum Order {
    /// The switches from the lowest to the top.
    UpDown(Vec<usize>),
    /// Ranks by switch and port, which may leave some pairs without a legal route.
    Fixed(Vec<Vec<u32>>),
    /// Every route is legal, so there may be credit loops.
    Free,
}

impl Order {
    /// The up/down order that suits the traffic, and the forbidden turns on an average shortest
    /// path between hosts, which are near 0 on any fat tree.
    pub(crate) fn best(graph: &Graph) -> (Self, f64) {
        let depths = updown::depths_from_hub(graph);
        let plain = Self::UpDown(updown::deepest_first(&depths));
        if plain.loss(graph) == 0.0 {
            return (plain, 0.0);
        }
        let (usage, total) = Usage::of_shortest_paths(graph, &sample(graph, MANY));
        let peeled = Self::UpDown(updown::peel(graph, Some(&usage), &depths));
        let [plain, peeled] = [plain, peeled].map(|order| {
            let loss = usage.forbidden(&order.ranks(graph)) / total;
            (order, loss)
        });
        if peeled.1 < plain.1 { peeled } else { plain }
    }

    /// These switches on top, as far as that leaves every pair a route.
    pub(crate) fn from_roots(graph: &Graph, roots: &[usize]) -> Self {
        Self::UpDown(updown::peel(graph, None, &graph.distances(roots)))
    }

    /// The forbidden turns on an average shortest path between hosts, roughly.
    pub(crate) fn loss(&self, graph: &Graph) -> f64 {
        let (usage, total) = Usage::of_shortest_paths(graph, &sample(graph, FEW));
        usage.forbidden(&self.ranks(graph)) / total.max(1.0)
    }

    pub(crate) fn allows(&self, graph: &Graph, turns: &Turns) -> bool {
        let ranks = self.ranks(graph);
        let rises = |held| followers(graph, turns, held).all(|next| ranks[held] < ranks[next]);
        (0..ranks.len()).all(rises)
    }

    /// The order nearest to this one that allows `turns`, which must hold no cycle.
    pub(crate) fn bent_to(self, graph: &Graph, turns: &Turns) -> Self {
        if self.allows(graph, turns) {
            return self;
        }
        let (wanted, after) = (self.ranks(graph), |held| followers(graph, turns, held));
        let channels = 0..wanted.len();
        let mut waits = vec![0u32; wanted.len()];
        for next in channels.clone().flat_map(after) {
            waits[next] += 1;
        }
        let entry = |channel: usize| Reverse((wanted[channel], channel));
        let mut ready: BinaryHeap<_> = channels.filter(|&at| waits[at] == 0).map(entry).collect();
        let mut ranks = vec![Vec::new(); graph.switches()];
        for rank in 0.. {
            let Some(Reverse((_, held))) = ready.pop() else {
                break;
            };
            let exit = graph.channels[held].exit();
            let (row, port) = (&mut ranks[exit.switch], usize::from(exit.port));
            row.resize(row.len().max(port + 1), 0);
            row[port] = rank;
            for next in after(held) {
                waits[next] -= 1;
                ready.extend((waits[next] == 0).then(|| entry(next)));
            }
        }
        Self::Fixed(ranks)
    }

    /// By channel.
    pub(crate) fn ranks(&self, graph: &Graph) -> Vec<u32> {
        match self {
            Self::UpDown(rising) => updown::ranks(graph, &updown::rejoin(graph, rising)),
            Self::Fixed(ranks) => {
                let exits = graph.channels.iter().map(|channel| channel.exit());
                let rank = exits.map(|exit| ranks[exit.switch][usize::from(exit.port)]);
                rank.collect()
            }
            Self::Free => vec![0; graph.channels.len()],
        }
    }

    /// Routes stay legal from one ranking to the next while this holds still for their channels.
    pub(crate) fn descends(&self, ranks: &[u32], channel: usize) -> bool {
        matches!(self, Self::UpDown(_)) && ranks[channel] as usize >= ranks.len() / 2
    }
}

fn followers<'a>(
    graph: &'a Graph,
    turns: &'a Turns,
    held: usize,
) -> impl Iterator<Item = usize> + 'a {
    let channel = graph.channels[held];
    let all = turns
        .after(channel.exit())
        .map(move |port| graph.behind(channel.to(), port));
    all.filter(|&next| next != NONE).map(|next| next as usize)
}

/// At most `limit` of the switches that have hosts, from all over the fabric.
fn sample(graph: &Graph, limit: usize) -> Vec<usize> {
    let mut homes: Vec<usize> = (0..graph.switches()).collect();
    homes.retain(|&switch| graph.hosts[switch] > 0);
    fastrand::Rng::with_seed(1).shuffle(&mut homes);
    homes.truncate(limit);
    homes
}
