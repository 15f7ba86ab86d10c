//! Routes for announced traffic, laid over the engine's.
//!
//! A flow's path is kept nowhere but in the tables, so it lasts through repairs, healing and
//! restarts for as long as it works, and the engine's route is back when the job has gone.

mod colouring;
mod flows;
mod search;

use std::sync::Arc;

pub use self::flows::job_bandwidths;
use self::flows::{Flow, flows};
use self::search::Search;
use crate::Job;
use crate::fabric::Exit;
use crate::layout::{Layout, Method, Site, trace};
use crate::plan::Plan;
use crate::quality::bandwidths;
use crate::tables::Entries;
use crate::tree::Tree;
use crate::verify::Judge;

pub(crate) struct Orders<'a> {
    pub(crate) jobs: &'a [Job],
    /// Those whose routes are in `held`.
    pub(crate) running: &'a [Job],
    pub(crate) held: &'a [Arc<[u8]>],
    /// Whether a running job's flow may move for a gain, as it may when a cable has returned.
    pub(crate) may_gain: bool,
    pub(crate) is_replan: bool,
}

/// The share of its bandwidth that all other traffic keeps when a job is added.
const LEFT_TO_OTHERS: f64 = 0.97;

/// The tables of `layout` with the jobs' routes. Where those cost other traffic too much, ever
/// fewer of them are moved.
pub(crate) fn lay(layout: &Layout, method: &Method, orders: &Orders) -> Vec<Arc<[u8]>> {
    let (site, base) = (&*layout.site, &layout.routes.tables);
    let laid = |stride: usize| {
        let mut plan = layout.reopen(method);
        lay_some(&mut plan, site, base, orders, stride);
        plan.tables.finish()
    };
    if !orders.is_replan && orders.jobs.iter().all(|job| orders.running.contains(job)) {
        return laid(1);
    }
    let bandwidth = |tables: &[Arc<[u8]>]| {
        Judge::new(&site.fabric, tables, None).map_or(0.0, |judge| {
            bandwidths(&judge, &site.targets).random_bandwidth
        })
    };
    let least = LEFT_TO_OTHERS * bandwidth(base);
    let mut attempts = [1, 2, 4, 8].into_iter().map(laid);
    attempts
        .find(|tables| bandwidth(tables) >= least)
        .unwrap_or_else(|| laid(usize::MAX))
}

/// `plan` holds the engine's tables, which are `base`. The flows to every `stride`th LID may move.
fn lay_some(plan: &mut Plan, site: &Site, base: &[Arc<[u8]>], orders: &Orders, stride: usize) {
    let (graph, ranks) = (plan.graph, plan.ranks.clone());
    let is_running: Vec<bool> = orders
        .jobs
        .iter()
        .map(|job| orders.running.contains(job))
        .collect();
    let flows = flows(&site.targets, orders.jobs);
    let traced = |tables: &[Arc<[u8]>], flow: &Flow| {
        let mut path = Vec::new();
        trace(graph, tables, flow.source, &flow.target, &mut path).then_some(path)
    };
    let mut search = Search::new(graph, &ranks, &flows);
    search.offer(|flow| traced(orders.held, &flows[flow]).filter(|_| is_running[flows[flow].job]));
    search.settle(orders.may_gain || orders.is_replan);
    search.offer(|flow| traced(base, &flows[flow]));
    search.improve(stride);
    if orders.is_replan && stride == 1 {
        let (mut anew, mut coloured) = (
            Search::new(graph, &ranks, &flows),
            colouring::paths(graph, &flows),
        );
        anew.offer(|flow| coloured[flow].take());
        anew.offer(|flow| traced(base, &flows[flow]));
        anew.improve(stride);
        if anew.bandwidth() > search.bandwidth() {
            search = anew;
        }
    }

    let (mut tree, mut first) = (Tree::new(graph), 0);
    for group in flows.chunk_by(|a, b| a.target.lid == b.target.lid) {
        let (target, paths) = (&group[0].target, &search.paths[first..][..group.len()]);
        first += group.len();
        let mut pins: Vec<Exit> = paths
            .iter()
            .flatten()
            .map(|&at| graph.channels[at].exit())
            .collect();
        pins.sort_unstable();
        pins.dedup();
        let mut changed = pins.clone();
        changed.retain(|pin| base.port(pin.switch, target.lid) != pin.port);
        for pin in &changed {
            plan.tables.set(pin.switch, target.lid, pin.port);
        }
        let is_legal = |pin: &Exit| {
            let rank = ranks[graph.behind(pin.switch, pin.port) as usize];
            graph.entering(pin.switch).all(|held| {
                let before = graph.channels[held];
                ranks[held] <= rank || plan.tables.port(before.from(), target.lid) != before.port
            })
        };
        if !changed.iter().all(is_legal) && plan.pin(target, &pins, &mut tree).is_err() {
            // Other hosts need these switches to send as they did.
            for switch in 0..base.len() {
                plan.tables
                    .set(switch, target.lid, base.port(switch, target.lid));
            }
        }
    }
}
