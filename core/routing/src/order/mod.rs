//! Ranks for the channels, such that every pair has a legal route and few good routes are illegal.

mod updown;

use crate::acyclic;
use crate::graph::Graph;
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

    pub(crate) fn allows(&self, turns: &Usage) -> bool {
        turns.forbidden(&self.ranks(turns.graph)) == 0.0
    }

    /// An order that allows `turns`: this one, else another up/down one, else the nearest ranks.
    /// `None` if they hold a cycle.
    pub(crate) fn bent_to(self, turns: &Usage) -> Option<Self> {
        let graph = turns.graph;
        if self.allows(turns) {
            return Some(self);
        }
        let peeled = Self::UpDown(updown::peel(
            graph,
            Some(turns),
            &updown::depths_from_hub(graph),
        ));
        if peeled.allows(turns) {
            return Some(peeled);
        }
        let sorted = acyclic::sort(&self.ranks(graph), turns)?;
        let mut ranks = vec![Vec::new(); graph.switches()];
        for (channel, rank) in graph.channels.iter().zip(sorted) {
            let (row, port) = (&mut ranks[channel.from()], usize::from(channel.port));
            row.resize(row.len().max(port + 1), 0);
            row[port] = rank;
        }
        Some(Self::Fixed(ranks))
    }

    /// By switch, for an up/down order. All but the top of each island have a higher neighbour.
    pub(crate) fn heights(&self, graph: &Graph) -> Option<Vec<usize>> {
        match self {
            Self::UpDown(rising) => Some(updown::heights(&updown::rejoin(graph, rising))),
            _ => None,
        }
    }

    /// Whether the same routes are legal in both.
    pub(crate) fn agrees_with(&self, other: &Self, graph: &Graph) -> bool {
        match (self.heights(graph), other.heights(graph)) {
            (Some(mine), Some(theirs)) => graph.channels.iter().all(|channel| {
                (mine[channel.from()] < mine[channel.to()])
                    == (theirs[channel.from()] < theirs[channel.to()])
            }),
            _ => matches!((self, other), (Self::Free, Self::Free)),
        }
    }

    /// The up/down order of these heights.
    pub(crate) fn of_heights(heights: &[usize]) -> Self {
        let mut rising: Vec<usize> = (0..heights.len()).collect();
        rising.sort_by_key(|&switch| heights[switch]);
        Self::UpDown(rising)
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

/// At most `limit` of the switches that have hosts, from all over the fabric.
fn sample(graph: &Graph, limit: usize) -> Vec<usize> {
    let mut homes: Vec<usize> = (0..graph.switches()).collect();
    homes.retain(|&switch| graph.hosts[switch] > 0);
    fastrand::Rng::with_seed(1).shuffle(&mut homes);
    homes.truncate(limit);
    homes
}
