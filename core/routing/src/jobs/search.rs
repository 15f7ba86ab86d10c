//! Paths for flows: each that shares a link moves, again and again, to its least loaded path.

use std::ops::Range;

use super::flows::{Flow, share};
use crate::graph::{Graph, NONE};
use crate::shortest::Shortest;

/// The search ends after this many passes that gain nothing, or once it has visited `EFFORT` channels.
const PATIENCE: usize = 64;
const EFFORT: usize = 1 << 26;
/// Sums of demands are not exact.
const SLACK: f32 = 1e-2;
/// A flow of this demand or more is in the way of others.
const LARGE: f32 = 0.5;
/// What it costs to share a link with a flow that is held up already, against one that is not.
const SPOILT: f32 = 0.5;
/// Chance in a link's price, which breaks ties.
const NOISE: f32 = 1e-6;
/// The same in every fourth pass that gains nothing, which shakes flows out of a dead end.
const HEAT: f32 = 1.2;
/// Ties go to the lower switch. Flows that are packed together leave whole paths free for later jobs.
const PACKING: f32 = 0.05;
const PACKING_PASSES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    Fixed,
    ForGain,
    /// It may also move to a path that is no better, which can make room for another.
    Any,
}

pub(super) struct Search<'a> {
    graph: &'a Graph,
    ranks: &'a [u32],
    flows: &'a [Flow],
    /// By flow: its channels, or none.
    pub(super) paths: Vec<Vec<usize>>,
    freedom: Vec<Freedom>,
    /// The flows to each LID.
    groups: Vec<Range<usize>>,
    loads: Vec<f32>,
    /// By channel: whether its one flow is held up elsewhere anyway, as of the start of the pass.
    is_spoilt: Vec<bool>,
    /// By switch, for the LID in hand: the channel that flows leave by, and how many they are.
    taken: Vec<(usize, u32)>,
    /// By switch: the cheapest way from the source so far, as its price and last channel.
    best: Vec<(f32, u32)>,
    random: fastrand::Rng,
    /// Whether large flows that are alone on their links move too, to make room.
    is_shuffling: bool,
    /// The chance in a link's price in this pass.
    heat: f32,
}

impl<'a> Search<'a> {
    pub(super) fn new(graph: &'a Graph, ranks: &'a [u32], flows: &'a [Flow]) -> Self {
        let mut end = 0;
        let groups = flows
            .chunk_by(|a, b| a.target.lid == b.target.lid)
            .map(|group| {
                end += group.len();
                end - group.len()..end
            });
        Self {
            graph,
            ranks,
            flows,
            paths: vec![Vec::new(); flows.len()],
            freedom: vec![Freedom::Any; flows.len()],
            groups: groups.collect(),
            loads: vec![0.0; graph.channels.len()],
            is_spoilt: vec![false; graph.channels.len()],
            taken: vec![(0, 0); graph.switches()],
            best: vec![(f32::INFINITY, NONE); graph.switches()],
            is_shuffling: false,
            heat: NOISE,
            random: fastrand::Rng::with_seed(1),
        }
    }

    /// Gives each flow that has no path the one offered, if that is legal and agrees with the
    /// other flows to its LID.
    pub(super) fn offer(&mut self, mut path_of: impl FnMut(usize) -> Option<Vec<usize>>) {
        for group in self.groups.clone() {
            self.with_group(group.clone(), |search| {
                for flow in group {
                    let agrees = |&at: &usize| {
                        let (channel, count) = search.taken[search.graph.channels[at].from()];
                        count == 0 || channel == at
                    };
                    if search.paths[flow].is_empty()
                        && let Some(path) = path_of(flow)
                        && path.is_sorted_by_key(|&at| search.ranks[at])
                        && path.iter().all(agrees)
                    {
                        search.put(flow, path);
                    }
                }
            });
        }
    }

    /// The flows that have a path by now keep it, or leave it only for a gain.
    pub(super) fn settle(&mut self, may_gain: bool) {
        for (freedom, _) in self
            .freedom
            .iter_mut()
            .zip(&self.paths)
            .filter(|each| !each.1.is_empty())
        {
            *freedom = if may_gain {
                Freedom::ForGain
            } else {
                Freedom::Fixed
            };
        }
    }

    pub(super) fn bandwidth(&self) -> f64 {
        let placed = self
            .flows
            .iter()
            .zip(&self.paths)
            .filter(|each| !each.1.is_empty());
        placed
            .map(|(flow, path)| f64::from(flow.demand) * share(path, &self.loads))
            .sum()
    }

    /// Only the flows to every `stride`th LID move.
    pub(super) fn improve(&mut self, stride: usize) {
        let mut best = (self.bandwidth(), self.paths.clone(), self.loads.clone());
        let (mut ways, mut surveyed) = (Shortest::new(self.graph), None);
        let (mut effort, mut idle, mut passes) = (0, 0, 0);
        while idle < PATIENCE && effort < EFFORT {
            let (mut has_tried, mut has_gained) = (false, false);
            self.heat = if idle % 4 == 1 { HEAT } else { NOISE };
            self.is_spoilt.fill(false);
            for flow in 0..self.flows.len() {
                if self.flows[flow].demand >= LARGE && self.is_crowded(flow) {
                    self.paths[flow]
                        .iter()
                        .for_each(|&at| self.is_spoilt[at] = true);
                }
            }
            passes += 1;
            self.is_shuffling = self.is_shuffling && passes < PACKING_PASSES
                || (0..self.flows.len())
                    .any(|flow| self.freedom[flow] == Freedom::Any && self.is_crowded(flow));
            for group in self.groups.clone().into_iter().step_by(stride) {
                if !group.clone().any(|flow| self.wants_to_move(flow)) {
                    continue;
                }
                let home = self.flows[group.start].target.switch;
                if surveyed.replace(home) != Some(home) {
                    ways.search(self.graph, self.ranks, home);
                    effort += self.graph.channels.len();
                }
                self.with_group(group.clone(), |search| {
                    for flow in group {
                        if search.wants_to_move(flow) {
                            has_gained |= search.reconsider(flow, &ways, &mut effort);
                            has_tried |= search.freedom[flow] == Freedom::Any;
                        }
                    }
                });
            }
            idle = if has_gained || has_tried {
                idle + 1
            } else {
                PATIENCE
            };
            let bandwidth = self.bandwidth();
            if bandwidth >= best.0 {
                idle = if bandwidth > best.0 { 0 } else { idle };
                best = (bandwidth, self.paths.clone(), self.loads.clone());
            }
        }
        (_, self.paths, self.loads) = best;
    }

    fn is_crowded(&self, flow: usize) -> bool {
        let is_crowded = |&at: &usize| self.loads[at] * (1.0 + self.graph.drag[at]) > 1.0 + SLACK;
        self.paths[flow].iter().any(is_crowded)
    }

    fn wants_to_move(&self, flow: usize) -> bool {
        let Flow {
            source,
            target,
            demand,
            ..
        } = self.flows[flow];
        let is_unhappy = self.paths[flow].is_empty() || self.is_crowded(flow);
        source != target.switch
            && match self.freedom[flow] {
                Freedom::Fixed => false,
                Freedom::ForGain => is_unhappy,
                Freedom::Any => is_unhappy || self.is_shuffling && demand >= LARGE,
            }
    }

    /// Runs `work` with `taken` filled in for these flows.
    fn with_group(&mut self, group: Range<usize>, work: impl FnOnce(&mut Self)) {
        for &at in self.paths[group.clone()].iter().flatten() {
            let taken = &mut self.taken[self.graph.channels[at].from()];
            *taken = (at, taken.1 + 1);
        }
        work(self);
        for &at in self.paths[group].iter().flatten() {
            self.taken[self.graph.channels[at].from()].1 = 0;
        }
    }

    fn put(&mut self, flow: usize, path: Vec<usize>) {
        for &at in &path {
            self.loads[at] += self.flows[flow].demand;
            let taken = &mut self.taken[self.graph.channels[at].from()];
            *taken = (at, taken.1 + 1);
        }
        self.paths[flow] = path;
    }

    fn price(&self, channel: usize) -> f32 {
        let is_cheap = self.is_spoilt[channel] && self.loads[channel] <= 1.0 + SLACK;
        self.loads[channel].max(0.0)
            * if is_cheap { SPOILT } else { 1.0 }
            * self.graph.slowness[channel]
            + self.graph.drag[channel]
            + PACKING * self.graph.channels[channel].to as f32 / self.graph.switches() as f32
    }

    /// Returns whether the flow gained.
    fn reconsider(&mut self, flow: usize, ways: &Shortest, effort: &mut usize) -> bool {
        let old = std::mem::take(&mut self.paths[flow]);
        for &at in &old {
            self.loads[at] -= self.flows[flow].demand;
            self.taken[self.graph.channels[at].from()].1 -= 1;
        }
        let new = self.cheapest(self.flows[flow].source, ways, effort);
        let cost = |path: &[usize]| match path.is_empty() {
            true => f32::MAX,
            false => path.iter().map(|&at| self.price(at)).sum(),
        };
        let gain = cost(&old) - cost(&new);
        let least = if self.freedom[flow] == Freedom::Any {
            -self.heat
        } else {
            SLACK
        };
        self.put(flow, if gain > least { new } else { old });
        gain > SLACK
    }

    /// Among the shortest legal paths. One that meets another flow to its LID goes on with that.
    fn cheapest(&mut self, source: usize, ways: &Shortest, effort: &mut usize) -> Vec<usize> {
        let graph = self.graph;
        let (mut queue, mut done, mut end) = (vec![source], 0, (f32::INFINITY, source));
        self.best[source] = (0.0, NONE);
        while let Some(&at) = queue.get(done) {
            done += 1;
            let (so_far, last) = self.best[at];
            let least_rank = self.ranks.get(last as usize).copied().unwrap_or(0);
            if at == ways.home || self.taken[at].1 > 0 {
                let is_legal = self
                    .tail(at)
                    .next()
                    .is_none_or(|next| self.ranks[next] >= least_rank);
                let price = so_far + self.tail(at).map(|next| self.price(next)).sum::<f32>();
                if is_legal && price < end.0 {
                    end = (price, at);
                }
                continue;
            }
            for &next in ways
                .choices(graph, at)
                .iter()
                .filter(|&&next| self.ranks[next as usize] >= least_rank)
            {
                let to = graph.channels[next as usize].to();
                let price = so_far + self.price(next as usize) + self.heat * self.random.f32();
                queue.extend((self.best[to].1 == NONE).then_some(to));
                if price < self.best[to].0 {
                    self.best[to] = (price, next);
                }
                *effort += 1;
            }
        }
        let mut path = Vec::new();
        if end.0.is_finite() {
            let into = |switch: usize| {
                Some(self.best[switch].1 as usize).filter(|&at| at != NONE as usize)
            };
            path.extend(std::iter::successors(into(end.1), |&at| {
                into(graph.channels[at].from())
            }));
            path.reverse();
            path.extend(self.tail(end.1));
        }
        for at in queue {
            self.best[at] = (f32::INFINITY, NONE);
        }
        path
    }

    /// The channels by which other flows go home from this switch.
    fn tail(&self, switch: usize) -> impl Iterator<Item = usize> + '_ {
        let from = |switch: usize| {
            Some(self.taken[switch])
                .filter(|taken| taken.1 > 0)
                .map(|taken| taken.0)
        };
        std::iter::successors(from(switch), move |&at| from(self.graph.channels[at].to()))
    }
}
