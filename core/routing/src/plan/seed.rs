//! First routes, at a constant cost for each table entry.
//!
//! Each host gets a *trunk*: the least busy path from its switch half-way towards the other hosts.
//! Every switch that can join the trunk does. On a fat tree the trunk climbs to a top switch, so
//! each link on the way down serves one host alone, which is the optimum.

use std::ops::Range;

use rayon::prelude::*;

use super::{Plan, Stranded};
use crate::fabric::Target;
use crate::graph::{Graph, NONE};
use crate::intent::Precedence;
use crate::shortest::{Shortest, scatter};
use crate::tree::Tree;
use crate::verify::TASK_SIZE;

/// The ways to one switch, and where among them a trunk may run.
struct Survey {
    ways: Shortest,
    /// The switches that a trunk may end at.
    ends: Vec<usize>,
    /// The channels that lead home from those, farthest first.
    steps: Vec<usize>,
}

impl Survey {
    fn new(graph: &Graph) -> Self {
        Self {
            ways: Shortest::new(graph),
            ends: Vec::new(),
            steps: Vec::new(),
        }
    }

    fn make(&mut self, graph: &Graph, ranks: &[u32], targets: &[Target]) {
        let ways = &mut self.ways;
        ways.search(graph, ranks, targets[0].switch);
        self.ends.clear();
        self.steps.clear();
        if !targets.iter().any(|each| each.is_weighty) {
            return;
        }
        ways.spread(graph, |_, _, _| {});
        let switches = ways.order.iter().map(|&switch| switch as usize);
        // A few far hosts must not pull the trunk beyond where most routes meet.
        let (others, mut passed) = (ways.transit[ways.home], 0.0);
        let far = switches.clone().skip(1).find(|&switch| {
            passed += graph.hosts[switch] as f32;
            passed >= 0.8 * others
        });
        let length = far.map_or(0, |switch| ways.distance[switch] / 2);
        let near = switches.take_while(|&switch| ways.distance[switch] <= length);
        let mut near: Vec<usize> = near.collect();
        let rim = near.iter().filter(|&&at| ways.distance[at] == length);
        let busiest = rim.clone().map(|&at| ways.transit[at]).fold(0.0, f32::max);
        self.ends
            .extend(rim.filter(|&&at| ways.transit[at] >= busiest / 8.0));
        near.retain(|&at| ways.distance[at] < length);
        for &switch in self.ends.iter().chain(near.iter().rev()) {
            let choices = ways.choices(graph, switch).iter();
            self.steps.extend(choices.map(|&channel| channel as usize));
        }
    }
}

/// What seeding carries from one LID to the next.
struct Seeder {
    tree: Tree,
    shunned: Vec<f32>,
    /// By LID offset and switch: the routes that enter it.
    entered: Vec<Vec<u32>>,
    /// By switch: its links, counting the slow ones for less.
    capacity: Vec<f32>,
    /// By switch: the cheapest trunk so far, as its price, its end, and its last channel.
    best: Vec<(f32, u32, u32)>,
    trunk: Vec<usize>,
    /// By switch: the round in which it last joined a trunk. In that round it may choose again.
    joined: Vec<u32>,
    round: u32,
}

impl Plan<'_> {
    /// Routes `targets` and leaves the other LIDs alone.
    pub(crate) fn seed(
        &mut self,
        targets: &[Target],
        precedence: &Precedence,
    ) -> Result<(), Stranded> {
        let (last, first) = targets
            .iter()
            .partition(|each| precedence.is_last(each.guid));
        self.seed_in_turn(first, precedence)?;
        self.seed_in_turn(last, precedence)
    }

    fn seed_in_turn(
        &mut self,
        mut targets: Vec<Target>,
        precedence: &Precedence,
    ) -> Result<(), Stranded> {
        if targets.is_empty() {
            return Ok(());
        }
        let (graph, turn) = (self.graph, |target: &Target| {
            (precedence.of(target.guid), target.guid)
        });
        targets.sort_by_key(|each| (each.switch, !each.is_weighty, each.offset, turn(each)));
        let mut groups: Vec<&[Target]> = targets.chunk_by(|a, b| a.switch == b.switch).collect();
        // Jobs number their hosts in GUID order, so neighbours in that order get different trunks.
        groups.sort_by_key(|group| (!group[0].is_weighty, turn(&group[0])));

        let mut seeder = Seeder::new(self);
        let ranks = self.ranks.clone();
        if groups.len() * graph.channels.len() < 4 * TASK_SIZE {
            let mut survey = Survey::new(graph);
            return groups.iter().try_for_each(|group| {
                survey.make(graph, &ranks, group);
                seeder.route_group(self, &survey, group)
            });
        }
        // Surveys depend on no load, so the other cores make the next batch meanwhile.
        let size = (4 * rayon::current_num_threads()).clamp(16, 64);
        let surveys = || Vec::from_iter((0..size).map(|_| Survey::new(graph)));
        let (mut ready, mut coming) = (surveys(), surveys());
        let mut batch: &[&[Target]] = &[];
        for next in groups.chunks(size).chain([&[][..]]) {
            let (routed, ()) = rayon::join(
                || {
                    let mut work = ready.iter().zip(batch);
                    work.try_for_each(|(survey, group)| seeder.route_group(self, survey, group))
                },
                || {
                    let work = coming.par_iter_mut().zip(next);
                    work.for_each(|(survey, group)| survey.make(graph, &ranks, group));
                },
            );
            routed?;
            std::mem::swap(&mut ready, &mut coming);
            batch = next;
        }
        Ok(())
    }
}

impl Seeder {
    fn new(plan: &Plan) -> Self {
        let graph = plan.graph;
        let entering = || (0..graph.switches()).map(|switch| graph.entering(switch));
        let sum = |loads: &Vec<u32>| entering().map(|all| loads[all].iter().sum()).collect();
        let capacity = |all: Range<usize>| graph.slowness[all].iter().map(|by| by.recip()).sum();
        Self {
            tree: Tree::new(graph),
            shunned: vec![0.0; graph.switches()],
            entered: plan.loads.iter().map(sum).collect(),
            capacity: entering().map(capacity).collect(),
            best: vec![(0.0, NONE, NONE); graph.switches()],
            trunk: Vec::new(),
            joined: vec![0; graph.switches()],
            round: 0,
        }
    }

    fn route_group(
        &mut self,
        plan: &mut Plan,
        survey: &Survey,
        targets: &[Target],
    ) -> Result<(), Stranded> {
        for layer in targets.chunk_by(|a, b| (a.is_weighty, a.offset) == (b.is_weighty, b.offset)) {
            // Another host chooses first at each offset, so none is left with its sibling's trunk.
            let (late, early) = layer.split_at(usize::from(layer[0].offset) % layer.len());
            for target in early.iter().chain(late) {
                self.route(plan, survey, target)?;
            }
        }
        Ok(())
    }

    fn route(&mut self, plan: &mut Plan, survey: &Survey, target: &Target) -> Result<(), Stranded> {
        let (graph, offset) = (plan.graph, usize::from(target.offset));
        plan.shun_siblings(target, &mut self.tree, &mut self.shunned);
        self.tree.clear(target.switch);
        if target.is_weighty {
            self.lay_trunk(plan, survey, offset);
            self.join_trunk(plan, &survey.ways, offset);
        }
        let tree = &mut self.tree;
        let key = target.guid.0.wrapping_add(u64::from(target.offset) << 56);
        for &switch in &survey.ways.order {
            let switch = switch as usize;
            if tree.is_attached(switch) {
                continue;
            }
            let choices = survey.ways.choices(graph, switch);
            let distance = u64::from(survey.ways.distance[switch]);
            let mut place = scatter(key ^ distance << 48, choices.len());
            for _ in choices {
                let channel = choices[place] as usize;
                if tree.admits(graph.channels[channel].to(), plan.ranks[channel]) {
                    tree.attach(switch, channel, &plan.ranks);
                    break;
                }
                place = if place + 1 < choices.len() {
                    place + 1
                } else {
                    0
                };
            }
        }
        let price = |channel, _| plan.price(channel, plan.loads[offset][channel]);
        if !tree.complete(graph, &plan.ranks, price) {
            return Err(Stranded);
        }
        plan.commit(target, tree);
        if target.is_weighty {
            let all = self.entered[offset].iter_mut().zip(&tree.flow);
            for ((entered, flow), hosts) in all.zip(&graph.hosts) {
                *entered += flow - hosts;
            }
        }
        Ok(())
    }

    /// Ties go to the end with the lowest GUID, which makes all pods of a tree choose alike.
    fn lay_trunk(&mut self, plan: &Plan, survey: &Survey, offset: usize) {
        let (graph, home) = (plan.graph, survey.ways.home);
        for &step in &survey.steps {
            self.best[graph.channels[step].to()] = (f32::INFINITY, NONE, NONE);
            self.best[graph.channels[step].from()] = (f32::INFINITY, NONE, NONE);
        }
        for &end in &survey.ends {
            self.best[end] = (0.0, end as u32, NONE);
        }
        for &step in &survey.steps {
            let (from, to) = (graph.channels[step].from(), graph.channels[step].to());
            let (so_far, end, last) = self.best[from];
            if last != NONE && plan.ranks[last as usize] > plan.ranks[step] {
                continue;
            }
            let busy = self.entered[offset][from] as f32 / self.capacity[from];
            let link = plan.price(step, plan.loads[offset][step]);
            let price = so_far + busy + self.shunned[from] + link;
            if price.is_finite() && (price, end) < (self.best[to].0, self.best[to].1) {
                self.best[to] = (price, end, step as u32);
            }
        }
        self.trunk.clear();
        let mut last = self.best[home].2;
        while let Some(channel) = graph.channels.get(last as usize)
            && !survey.steps.is_empty()
        {
            self.tree.attach(channel.from(), last as usize, &plan.ranks);
            self.trunk.push(channel.from());
            last = self.best[channel.from()].2;
        }
    }

    /// Attaches what lies behind the trunk's end, then what lies behind its nearer switches.
    fn join_trunk(&mut self, plan: &Plan, ways: &Shortest, offset: usize) {
        let (graph, tree, ranks) = (plan.graph, &mut self.tree, &plan.ranks);
        let price = |channel: usize| plan.price(channel, plan.loads[offset][channel]);
        for &start in self.trunk.iter().rev() {
            self.round += 1;
            let (mut at, mut done) = (start, tree.order.len());
            loop {
                for index in graph.entering(at) {
                    let from = graph.channels[index].from();
                    if ways.distance[from] != ways.distance[at] + 1
                        || !tree.admits(at, ranks[index])
                    {
                        continue;
                    }
                    if !tree.is_attached(from) {
                        tree.attach(from, index, ranks);
                        self.joined[from] = self.round;
                    } else if self.joined[from] == self.round
                        && price(index) < price(tree.next[from] as usize)
                    {
                        tree.redirect(from, index, ranks);
                    }
                }
                let waiting = &tree.order[done..];
                let Some(skipped) = waiting.iter().position(|&at| ways.relays[at as usize]) else {
                    break;
                };
                at = waiting[skipped] as usize;
                done += skipped + 1;
            }
        }
    }
}
