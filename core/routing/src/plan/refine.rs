//! Better routes: take out those to one LID, find the cheapest given all others, and repeat.

use rayon::prelude::*;

use super::Plan;
use crate::fabric::Target;
use crate::graph::NONE;
use crate::tree::Tree;
use crate::usage::Usage;

/// New routes must be cheaper by this share, so that rounding and ties move nothing.
const MARGIN: f64 = 1e-4;
/// Refining ends when this many LIDs in a row have together gained less than `WORTHWHILE`.
const WINDOW: usize = 96;
const WORTHWHILE: f64 = 1e-3;
/// Refining also ends after this many passes, or once it has visited `EFFORT` channels for each
/// table entry and `LEAST_EFFORT` in all.
const PASSES: usize = 8;
const EFFORT: usize = 8;
const LEAST_EFFORT: usize = 1 << 27;
/// From this many channels on, `BATCH` LIDs are tried at once. Neither depends on the cores.
const LARGE: usize = 4096;
const BATCH: usize = 16;
/// The part of a link's price that is let off for routes that also share the next link.
const REBATE: f32 = 0.9;

/// The routes on each turn. A flow is as slow as its worst link, so sharing two links in a row
/// with the same flow is less bad than sharing each with another.
struct Company<'a> {
    turns: Usage<'a>,
}

impl<'a> Company<'a> {
    fn of(plan: &Plan<'a>, targets: &[&Target], tree: &mut Tree) -> Self {
        let mut company = Self {
            turns: Usage::new(plan.graph),
        };
        for target in targets {
            tree.read(plan.graph, &plan.ranks, &plan.tables, target);
            tree.count_flows(plan.graph);
            company.add(tree);
        }
        company
    }

    fn add(&mut self, tree: &Tree) {
        for (held, next, flow) in tree.turns(self.turns.graph) {
            self.turns.add(held, next, flow);
        }
    }

    fn remove(&mut self, tree: &Tree) {
        for (held, next, flow) in tree.turns(self.turns.graph) {
            self.turns.remove(held, next, flow);
        }
    }

    /// What comes off the price of `held` before `next`. The routes of `own` do not count.
    #[inline]
    fn rebate(&self, held: usize, next: u32, own: &Tree) -> f32 {
        if next == NONE {
            return 0.0;
        }
        let channel = self.turns.graph.channels[held];
        let mut routes = self.turns.get(held, next as usize);
        if own.next[channel.from()] == held as u32 && own.next[channel.to()] == next {
            routes -= own.flow[channel.from()];
        }
        REBATE * routes as f32 * self.turns.graph.slowness[held]
    }
}

/// The routes to one LID as they are, and as they could be.
struct Attempt {
    old: Tree,
    new: Tree,
    complete: bool,
    shunned: Vec<f32>,
    prices: Vec<f32>,
}

impl Attempt {
    fn make(&mut self, plan: &Plan, company: Option<&Company>, target: &Target) {
        let (graph, loads) = (plan.graph, &plan.loads[usize::from(target.offset)]);
        plan.shun_siblings(target, &mut self.new, &mut self.shunned);
        self.old.read(graph, &plan.ranks, &plan.tables, target);
        self.old.count_flows(graph);
        self.prices.clear();
        let prices = loads.iter().enumerate();
        self.prices
            .extend(prices.map(|(channel, &load)| plan.price(channel, load)));
        for (channel, flow) in self.old.flows() {
            self.prices[channel] = plan.price(channel, loads[channel] - flow);
        }
        if target.offset > 0 {
            for (price, channel) in self.prices.iter_mut().zip(&graph.channels) {
                *price += self.shunned[channel.to()];
            }
        }
        self.new.clear(target.switch);
        let prices = &self.prices[..];
        self.complete = match company {
            None => self.new.complete(graph, &plan.ranks, |at, _| prices[at]),
            Some(company) => self.new.complete(graph, &plan.ranks, |at, next| {
                prices[at] - company.rebate(at, next, &self.old)
            }),
        };
        self.new.count_flows(graph);
    }
}

impl Plan<'_> {
    /// Improves the routes to `targets`, and leaves the other LIDs alone.
    pub(crate) fn refine(&mut self, targets: &[Target]) {
        let graph = self.graph;
        let mut hosts: Vec<&Target> = targets.iter().filter(|each| each.is_weighty).collect();
        hosts.sort_by_key(|host| (host.offset, host.guid));
        if hosts.is_empty() || graph.channels.is_empty() {
            return;
        }
        let effort = LEAST_EFFORT.max(EFFORT * graph.switches() * hosts.len());
        let attempts_each = effort as f64 / (graph.channels.len() * hosts.len()) as f64;
        let is_large = graph.channels.len() >= LARGE;
        let size = if is_large { BATCH } else { 1 };
        let attempt = |_| Attempt {
            old: Tree::new(graph),
            new: Tree::new(graph),
            complete: false,
            shunned: vec![0.0; graph.switches()],
            prices: Vec::new(),
        };
        let mut attempts: Vec<Attempt> = (0..size).map(attempt).collect();
        let mut random = fastrand::Rng::with_seed(1);
        // A LID keeps away from its lower siblings, so those must have come to rest.
        for layer in hosts.chunk_by_mut(|a, b| a.offset == b.offset) {
            random.shuffle(layer);
            let mut company = (!is_large).then(|| Company::of(self, layer, &mut attempts[0].old));
            let width = layer.len().div_ceil(layer.len().div_ceil(WINDOW));
            let allowed = attempts_each * layer.len() as f64 / width as f64;
            let windows = (0..PASSES).flat_map(|_| layer.chunks(width));
            for window in windows.take(allowed.ceil() as usize) {
                let (before, after) = self.refine_window(window, &mut company, &mut attempts);
                if before - after <= WORTHWHILE * before {
                    break;
                }
            }
        }
    }

    /// Returns what the routes cost before and after.
    fn refine_window(
        &mut self,
        targets: &[&Target],
        company: &mut Option<Company>,
        attempts: &mut [Attempt],
    ) -> (f64, f64) {
        let (mut before, mut after) = (0.0, 0.0);
        for batch in targets.chunks(attempts.len()) {
            if let [target] = batch {
                attempts[0].make(self, company.as_ref(), target);
            } else {
                let work = attempts.par_iter_mut().zip(batch);
                work.for_each(|(attempt, target)| attempt.make(self, company.as_ref(), target));
            }
            for (attempt, target) in attempts.iter().zip(batch) {
                let (old, new) = self.keep_better(attempt, company, target);
                before += old;
                after += new;
            }
        }
        (before, after)
    }

    /// Prices both trees again, since others of the batch may have moved meanwhile.
    fn keep_better(
        &mut self,
        attempt: &Attempt,
        company: &mut Option<Company>,
        target: &Target,
    ) -> (f64, f64) {
        let offset = usize::from(target.offset);
        for (channel, flow) in attempt.old.flows() {
            self.loads[offset][channel] -= flow;
        }
        let cost = |tree: &Tree| -> f64 {
            let each = tree.flows().map(|(channel, flow)| {
                let price = self.price(channel, self.loads[offset][channel]);
                let shunned = attempt.shunned[self.graph.channels[channel].to()];
                let next = tree.next[self.graph.channels[channel].to()];
                let rebate = company
                    .as_ref()
                    .map_or(0.0, |company| company.rebate(channel, next, &attempt.old));
                f64::from(price + shunned - rebate) * f64::from(flow)
            });
            each.sum()
        };
        let (old, new) = (cost(&attempt.old), cost(&attempt.new));
        let hops = f64::from(self.hop_price) * f64::from(self.graph.all_hosts);
        if attempt.complete && old - new > MARGIN * old.min(hops) {
            self.add_load(target, &attempt.new);
            if let Some(company) = company {
                company.remove(&attempt.old);
                company.add(&attempt.new);
            }
            attempt.new.write(self.graph, &mut self.tables, target);
            (old, new)
        } else {
            self.add_load(target, &attempt.old);
            (old, old)
        }
    }
}
