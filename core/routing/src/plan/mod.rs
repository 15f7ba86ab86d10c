//! Balanced tables under a given ranking of the channels.
//!
//! [`Plan::seed`] lays routes quickly, [`Plan::refine`] improves them, and [`Plan::mend`] changes
//! only what is broken. All of them price a channel by the routes to *other* LIDs on it: packets for
//! one host share its cable anyway, so their routes may merge at no cost.

mod polish;
mod refine;
mod seed;

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::{Exit, Target};
use crate::graph::Graph;
use crate::tables::{Entries, Tables};
use crate::tree::{BARRED, Tree};

/// A LID keeps away from the routes of this many of its port's lower LIDs.
const SIBLINGS: u8 = 7;
/// What it costs to share a switch with a sibling's route, against sharing a link with a stranger's.
const SIBLING_PRICE: f32 = 3.0;

/// What a hop costs, and a change to an entry in use, against sharing a link with one flow.
const HOP_PRICE: f32 = 0.2;
const MOVE_PRICE: f32 = 0.3;

/// Whether a route may take more hops to avoid busy links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detours {
    Allowed,
    Never,
}

/// Host-to-host routes by LID offset and channel. Jobs often use one offset alone, so each is
/// balanced by itself.
pub(crate) type Loads = Vec<Vec<u32>>;

pub(crate) struct Plan<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) ranks: Vec<u32>,
    /// Ranks under which every route is legal.
    pub(crate) free: Vec<u32>,
    pub(crate) tables: Tables,
    pub(crate) loads: Loads,
    /// What an idle link costs: a fast one, and by channel.
    hop_price: f32,
    idle_prices: Vec<f32>,
}

/// Some switch has no legal route to a LID.
#[derive(Debug)]
pub(crate) struct Stranded;

impl<'a> Plan<'a> {
    /// The loads start at zero.
    pub(crate) fn new(
        graph: &'a Graph,
        ranks: Vec<u32>,
        tables: Tables,
        targets: &[Target],
        detours: Detours,
    ) -> Self {
        let offsets = targets.iter().map(|target| usize::from(target.offset) + 1);
        let per_host = match detours {
            Detours::Allowed => HOP_PRICE,
            Detours::Never => 100.0,
        };
        let flow = graph.all_hosts.max(1) as f32;
        Self {
            graph,
            free: vec![0; ranks.len()],
            ranks,
            tables,
            loads: vec![vec![0; graph.channels.len()]; offsets.max().unwrap_or(0)],
            hop_price: per_host * flow,
            idle_prices: graph
                .drag
                .iter()
                .map(|drag| (per_host + drag) * flow)
                .collect(),
        }
    }

    /// What it costs to put one more route on a channel that has `load` already. Under a random
    /// permutation, `all_hosts` routes make one flow.
    #[inline]
    fn price(&self, channel: usize, load: u32) -> f32 {
        load as f32 * self.graph.slowness[channel] + self.idle_prices[channel]
    }

    /// Fills `shunned` with the price, by switch, of meeting the routes to a port's lower LIDs.
    fn shun_siblings(&self, target: &Target, scratch: &mut Tree, shunned: &mut [f32]) {
        shunned.fill(0.0);
        for back in 1..=target.offset.min(SIBLINGS) {
            let sibling = Target {
                lid: target.lid - u16::from(back),
                ..*target
            };
            scratch.read(self.graph, &self.ranks, &self.tables, &sibling);
            scratch.count_flows(self.graph);
            for (channel, flow) in scratch.flows() {
                shunned[self.graph.channels[channel].to()] += SIBLING_PRICE * flow as f32;
            }
        }
        shunned[target.switch] = 0.0;
    }

    /// Counts a tree's routes, whose flows must be up to date.
    pub(crate) fn add_load(&mut self, target: &Target, tree: &Tree) {
        if target.is_weighty {
            let loads = &mut self.loads[usize::from(target.offset)];
            for (channel, flow) in tree.flows() {
                loads[channel] += flow;
            }
        }
    }

    /// Takes the routes to `target` out of the count, and leaves them in `tree`.
    pub(crate) fn remove_load(&mut self, target: &Target, tree: &mut Tree) {
        tree.read(self.graph, &self.free, &self.tables, target);
        tree.count_flows(self.graph);
        if target.is_weighty {
            let loads = &mut self.loads[usize::from(target.offset)];
            for (channel, flow) in tree.flows() {
                loads[channel] = loads[channel].saturating_sub(flow);
            }
        }
    }

    /// Sends the routes to `target` by these ports, whatever becomes of them there, and mends the
    /// others round that. Their load must be counted.
    pub(crate) fn pin(
        &mut self,
        target: &Target,
        pins: &[Exit],
        tree: &mut Tree,
    ) -> Result<(), Stranded> {
        let (graph, mut lifted) = (self.graph, Vec::new());
        self.remove_load(target, tree);
        let shunned = self.shunned(target, tree);
        for pin in pins {
            for channel in graph
                .leaving(pin.switch)
                .filter(|&at| graph.channels[at].port != pin.port)
            {
                lifted.push((channel, std::mem::replace(&mut self.ranks[channel], BARRED)));
            }
        }
        tree.read_pinned(graph, &self.ranks, &self.tables, target, pins);
        let outcome = self.attach_loose(target, &shunned, tree);
        for (channel, rank) in lifted.into_iter().rev() {
            self.ranks[channel] = rank;
        }
        outcome
    }

    fn shunned(&self, target: &Target, scratch: &mut Tree) -> Vec<f32> {
        let mut shunned = vec![0.0; self.graph.switches()];
        self.shun_siblings(target, scratch, &mut shunned);
        shunned
    }

    fn commit(&mut self, target: &Target, tree: &mut Tree) {
        if target.is_weighty {
            tree.count_flows(self.graph);
            self.add_load(target, tree);
        }
        tree.write(self.graph, &mut self.tables, target);
    }

    /// Takes the routes to `target` from `start`, and finds new ones for the switches whose route
    /// is broken or illegal, or crosses one of the channels `slowed`. Their load must not be counted
    /// yet.
    pub(crate) fn mend(
        &mut self,
        target: &Target,
        start: &[Arc<[u8]>],
        slowed: &[usize],
        tree: &mut Tree,
    ) -> Result<(), Stranded> {
        let graph = self.graph;
        let shunned = self.shunned(target, tree);
        tree.read(graph, &self.ranks, start, target);
        if target.is_weighty {
            tree.loosen(graph, &self.ranks, slowed);
        }
        self.attach_loose(target, &shunned, tree)
    }

    /// Finds routes for the loose switches, and writes the tree even if some have none.
    fn attach_loose(
        &mut self,
        target: &Target,
        shunned: &[f32],
        tree: &mut Tree,
    ) -> Result<(), Stranded> {
        let (graph, loads) = (self.graph, &self.loads[usize::from(target.offset)]);
        let moving = MOVE_PRICE * graph.all_hosts.max(1) as f32;
        let stays = |index: usize| {
            let channel = graph.channels[index];
            self.tables.port(channel.from(), target.lid) == channel.port
        };
        let price = |index: usize| {
            let channel = graph.channels[index];
            let moved = if stays(index) { 0.0 } else { moving };
            // Traffic to a switch is too thin to be worth a move for balance.
            let load = if target.is_weighty { loads[index] } else { 0 };
            self.price(index, load) + shunned[channel.to()] + moved
        };
        let loose: Vec<usize> = (0..graph.switches())
            .filter(|&at| !tree.is_attached(at))
            .collect();
        let is_complete = tree.complete(graph, &self.ranks, |channel, _| price(channel));
        // Routes that all keep their ports, as round a switch that was only reset, are balanced still.
        let has_moved = |&at: &usize| {
            let held = self.tables.port(at, target.lid);
            tree.is_attached(at) && held != NO_ROUTE && !stays(tree.next[at] as usize)
        };
        let senders = loose.iter().filter(|&&at| graph.hosts[at] > 0).count();
        if target.is_weighty && senders > 1 && loose.iter().any(has_moved) {
            tree.fan_out(graph, &self.ranks, &loose, price);
        }
        self.commit(target, tree);
        is_complete.then_some(()).ok_or(Stranded)
    }
}
