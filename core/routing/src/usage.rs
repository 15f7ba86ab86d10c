//! A weight for every turn from one channel to another.

use crate::graph::{Graph, NONE};
use crate::shortest::{Shortest, scatter};
use crate::turns::Turns;

pub(crate) struct Usage<'a> {
    pub(crate) graph: &'a Graph,
    /// By channel: where the weights of its turns start. They lie in the order of `Graph::leaving`.
    first: Vec<usize>,
    weights: Vec<u32>,
}

impl<'a> Usage<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        let mut first = vec![0];
        for (index, channel) in graph.channels.iter().enumerate() {
            first.push(first[index] + graph.entering(channel.to()).len());
        }
        let weights = vec![0; first[graph.channels.len()]];
        Self {
            graph,
            first,
            weights,
        }
    }

    /// Each of these turns that the graph has, with a weight of 1.
    pub(crate) fn of_turns(graph: &'a Graph, turns: Option<&Turns>) -> Self {
        let mut usage = Self::new(graph);
        for (held, channel) in graph.channels.iter().enumerate() {
            let ports = turns
                .into_iter()
                .flat_map(|turns| turns.after(channel.exit()));
            for next in ports
                .map(|port| graph.behind(channel.to(), port))
                .filter(|&next| next != NONE)
            {
                usage.add(held, next as usize, 1);
            }
        }
        usage
    }

    /// The turns that host traffic to the switches `homes` would take on shortest paths, and the
    /// weight of all that traffic.
    pub(crate) fn of_shortest_paths(graph: &'a Graph, homes: &[usize]) -> (Self, f64) {
        /// Keeps the fractions of a route that many equal paths leave on each.
        const SCALE: f32 = 64.0;
        let (mut usage, mut ways) = (Self::new(graph), Shortest::new(graph));
        let (free, mut total) = (vec![0; graph.channels.len()], 0.0);
        for &home in homes {
            let scale = SCALE * graph.hosts[home] as f32;
            ways.search(graph, &free, home);
            ways.spread(graph, |ways, channel, share| {
                // One turn stands for all that could follow, to keep the work to one a channel.
                let choices = ways.choices(graph, graph.channels[channel].to());
                let key = (home as u64) << 32 | channel as u64;
                if let Some(&next) = choices.get(scatter(key, choices.len())) {
                    usage.add(channel, next as usize, (share * scale) as u32 + 1);
                }
            });
            total += f64::from(ways.transit[home] * scale);
        }
        (usage, total)
    }

    #[inline]
    fn slot(&self, held: usize, next: usize) -> usize {
        let next = self.graph.channels[next];
        self.first[held] + next.back() - self.graph.entering(next.from()).start
    }

    #[inline]
    pub(crate) fn get(&self, held: usize, next: usize) -> u32 {
        self.weights[self.slot(held, next)]
    }

    #[inline]
    pub(crate) fn remove(&mut self, held: usize, next: usize, weight: u32) {
        let slot = self.slot(held, next);
        self.weights[slot] -= weight;
    }

    #[inline]
    pub(crate) fn add(&mut self, held: usize, next: usize, weight: u32) {
        let slot = self.slot(held, next);
        self.weights[slot] = self.weights[slot].saturating_add(weight);
    }

    /// The channels that follow `held` with some weight, and that weight.
    #[inline]
    pub(crate) fn after(&self, held: usize) -> impl Iterator<Item = (usize, u32)> + '_ {
        let weights = &self.weights[self.first[held]..self.first[held + 1]];
        let leaving = self.graph.leaving(self.graph.channels[held].to());
        let turns = leaving.zip(weights.iter().copied());
        turns.filter(|&(_, weight)| weight > 0)
    }

    /// Every turn that has some weight, and that weight.
    pub(crate) fn all(&self) -> impl Iterator<Item = (usize, usize, u32)> + '_ {
        let channels = 0..self.graph.channels.len();
        channels.flat_map(|held| self.after(held).map(move |(next, sum)| (held, next, sum)))
    }

    /// The weight of the turns that these ranks forbid.
    pub(crate) fn forbidden(&self, ranks: &[u32]) -> f64 {
        let falling = self.all().filter(|turn| ranks[turn.0] > ranks[turn.1]);
        falling.map(|turn| f64::from(turn.2)).sum()
    }
}
