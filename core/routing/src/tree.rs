//! The routes to one LID, which form a tree.
//!
//! A route is *legal* if the ranks of its channels never fall. Legal routes under distinct ranks
//! cannot form a credit loop; equal ranks make every route legal.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::{Exit, Target};
use crate::graph::{Graph, NONE};
use crate::tables::{Entries, Tables};

/// The rank of a channel that no route may take.
pub(crate) const BARRED: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Loose,
    Attached,
}

pub(crate) struct Tree {
    /// The destination's switch.
    pub(crate) home: usize,
    /// By switch: the channel that it sends on, or `NONE` at home and where it is loose.
    pub(crate) next: Vec<u32>,
    /// The attached switches but for home, each after the one that it sends to.
    pub(crate) order: Vec<u32>,
    /// By switch: the hosts whose packets leave it, as of `count_flows`.
    pub(crate) flow: Vec<u32>,
    /// By attached switch: the highest rank that may enter it.
    limit: Vec<u32>,
    state: Vec<State>,
    cost: Vec<f32>,
    heap: BinaryHeap<Reverse<u64>>,
    path: Vec<usize>,
}

impl Tree {
    pub(crate) fn new(graph: &Graph) -> Self {
        let count = graph.switches();
        Self {
            home: 0,
            next: vec![NONE; count],
            order: Vec::with_capacity(count),
            flow: vec![0; count],
            limit: vec![0; count],
            state: vec![State::Loose; count],
            cost: vec![0.0; count],
            heap: BinaryHeap::new(),
            path: Vec::new(),
        }
    }

    /// Leaves every switch but `home` loose.
    pub(crate) fn clear(&mut self, home: usize) {
        self.next.fill(NONE);
        self.restart(home, State::Loose);
    }

    fn restart(&mut self, home: usize, others: State) {
        self.home = home;
        self.order.clear();
        self.state.fill(others);
        (self.state[home], self.limit[home]) = (State::Attached, BARRED - 1);
        self.next[home] = NONE;
    }

    /// Takes the routes from the tables. Switches whose route is broken or illegal are loose.
    pub(crate) fn read(
        &mut self,
        graph: &Graph,
        ranks: &[u32],
        tables: &(impl Entries + ?Sized),
        to: &Target,
    ) {
        self.read_pinned(graph, ranks, tables, to, &[]);
    }

    /// The same, where the switches in `pins` send by those ports instead.
    pub(crate) fn read_pinned(
        &mut self,
        graph: &Graph,
        ranks: &[u32],
        tables: &(impl Entries + ?Sized),
        to: &Target,
        pins: &[Exit],
    ) {
        for (switch, next) in self.next.iter_mut().enumerate() {
            *next = graph.behind(switch, tables.port(switch, to.lid));
        }
        for pin in pins {
            self.next[pin.switch] = graph.behind(pin.switch, pin.port);
        }
        self.home = to.switch;
        self.arrange(graph, ranks);
    }

    /// Takes only the routes that start where `hosts` has some, legal or not, and counts their flows.
    pub(crate) fn read_flows(
        &mut self,
        graph: &Graph,
        tables: &[Arc<[u8]>],
        to: &Target,
        hosts: &[u32],
    ) {
        self.restart(to.switch, State::Unseen);
        for start in (0..hosts.len()).filter(|&at| hosts[at] > 0) {
            let mut at = start;
            while self.state[at] == State::Unseen {
                (self.state[at], self.next[at]) =
                    (State::Loose, graph.behind(at, tables.port(at, to.lid)));
                let Some(channel) = graph.channels.get(self.next[at] as usize) else {
                    break;
                };
                self.path.push(at);
                at = channel.to();
            }
            let arrives = self.is_attached(at);
            for switch in self.path.drain(..).rev().filter(|_| arrives) {
                self.state[switch] = State::Attached;
                self.order.push(switch as u32);
            }
        }
        self.count_flows_from(graph, hosts);
    }

    pub(crate) fn write(&self, graph: &Graph, tables: &mut Tables, to: &Target) {
        for (switch, &next) in self.next.iter().enumerate() {
            let port = match graph.channels.get(next as usize) {
                Some(channel) => channel.port,
                None if switch == self.home => to.port,
                None => NO_ROUTE,
            };
            tables.set(switch, to.lid, port);
        }
    }

    /// Loosens the switches whose routes cross these channels.
    pub(crate) fn loosen(&mut self, graph: &Graph, ranks: &[u32], channels: &[usize]) {
        let mut is_cut = false;
        for &channel in channels {
            let next = &mut self.next[graph.channels[channel].from()];
            if *next == channel as u32 {
                (*next, is_cut) = (NONE, true);
            }
        }
        if is_cut {
            self.arrange(graph, ranks);
        }
    }

    /// Works out the rest from `next`, and loosens the switches that do not arrive legally.
    fn arrange(&mut self, graph: &Graph, ranks: &[u32]) {
        self.restart(self.home, State::Unseen);
        for start in 0..self.next.len() {
            let mut at = start;
            while self.state[at] == State::Unseen {
                self.state[at] = State::Loose;
                let Some(channel) = graph.channels.get(self.next[at] as usize) else {
                    break;
                };
                self.path.push(at);
                at = channel.to();
            }
            while let Some(switch) = self.path.pop() {
                let channel = self.next[switch] as usize;
                if self.admits(at, ranks[channel]) {
                    self.attach(switch, channel, ranks);
                } else {
                    self.next[switch] = NONE;
                }
                at = switch;
            }
        }
    }

    #[inline]
    pub(crate) fn is_attached(&self, switch: usize) -> bool {
        self.state[switch] == State::Attached
    }

    /// Whether a route may go on from this switch after a channel of this rank.
    #[inline]
    pub(crate) fn admits(&self, switch: usize, rank: u32) -> bool {
        self.is_attached(switch) && rank <= self.limit[switch]
    }

    #[inline]
    pub(crate) fn attach(&mut self, switch: usize, channel: usize, ranks: &[u32]) {
        self.state[switch] = State::Attached;
        self.order.push(switch as u32);
        self.redirect(switch, channel, ranks);
    }

    /// Whatever sends to the switch must stay legal.
    #[inline]
    pub(crate) fn redirect(&mut self, switch: usize, channel: usize, ranks: &[u32]) {
        (self.next[switch], self.limit[switch]) = (channel as u32, ranks[channel]);
    }

    /// The first loose switch, from index `first` on, that cables join to home.
    pub(crate) fn stranded(&self, graph: &Graph, first: usize) -> Option<usize> {
        if self.order.len() + 1 == self.next.len() {
            return None;
        }
        let island = graph.islands[self.home];
        (first..self.next.len()).find(|&at| !self.is_attached(at) && graph.islands[at] == island)
    }

    pub(crate) fn count_flows(&mut self, graph: &Graph) {
        self.count_flows_from(graph, &graph.hosts);
    }

    fn count_flows_from(&mut self, graph: &Graph, hosts: &[u32]) {
        self.flow.copy_from_slice(hosts);
        for &switch in self.order.iter().rev() {
            let switch = switch as usize;
            let next = graph.channels[self.next[switch] as usize].to();
            self.flow[next] += self.flow[switch];
        }
    }

    /// The channels in use, each with its flow.
    pub(crate) fn flows(&self) -> impl Iterator<Item = (usize, u32)> + '_ {
        let switches = self.order.iter().map(|&switch| switch as usize);
        switches.map(|switch| (self.next[switch] as usize, self.flow[switch]))
    }

    /// The pairs of channels that follow each other, each with its flow, nearest to home first.
    pub(crate) fn turns<'a>(
        &'a self,
        graph: &'a Graph,
    ) -> impl Iterator<Item = (usize, usize, u32)> + 'a {
        self.flows().filter_map(|(channel, flow)| {
            let next = self.next[graph.channels[channel].to()];
            (next != NONE).then_some((channel, next as usize, flow))
        })
    }

    /// Attaches every loose switch by a legal route, the cheapest where it can. False if some
    /// switch has no legal route at all, and so stays loose.
    pub(crate) fn complete(
        &mut self,
        graph: &Graph,
        ranks: &[u32],
        price: impl Fn(usize, u32) -> f32 + Copy,
    ) -> bool {
        let mut first = 0;
        while self.stranded(graph, first).is_some() {
            self.settle(graph, ranks, price);
            while let Some(switch) = self.stranded(graph, first)
                && !self.rescue(graph, ranks, switch)
            {
                first = switch + 1;
            }
        }
        self.stranded(graph, 0).is_none()
    }

    /// The search sends all switches down the one cheapest way. This lets each of `switches` choose
    /// again among ways of the same length, where the tree's own flows add to the price.
    pub(crate) fn fan_out(
        &mut self,
        graph: &Graph,
        ranks: &[u32],
        switches: &[usize],
        price: impl Fn(usize) -> f32,
    ) {
        self.count_flows(graph);
        let mut way = Vec::new();
        for &switch in switches {
            let flow = self.flow[switch];
            if flow == 0 || !self.is_attached(switch) {
                continue;
            }
            way.splice(.., self.way(graph, self.next[switch] as usize));
            let senders = graph
                .entering(switch)
                .filter(|&at| self.next[graph.channels[at].from()] == at as u32);
            let least_rank = senders.map(|at| ranks[at]).max().unwrap_or(0);
            for &channel in &way {
                self.flow[graph.channels[channel].from()] -= flow;
            }
            let weigh = |first: usize| {
                let own =
                    |at: usize| self.flow[graph.channels[at].from()] as f32 * graph.slowness[at];
                let steps = self.way(graph, first).map(|at| price(at) + own(at));
                let (hops, cost) =
                    steps.fold((0, 0.0), |(hops, cost), step| (hops + 1, cost + step));
                (hops == way.len()).then_some((cost, first))
            };
            let is_legal = |&at: &usize| {
                ranks[at] >= least_rank && self.admits(graph.channels[at].to(), ranks[at])
            };
            let others = graph.leaving(switch).filter(is_legal);
            let choices = way
                .first()
                .copied()
                .into_iter()
                .chain(others)
                .filter_map(weigh);
            let best = choices
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(way[0], |best| best.1);
            self.redirect(switch, best, ranks);
            way.splice(.., self.way(graph, best));
            for &channel in &way {
                self.flow[graph.channels[channel].from()] += flow;
            }
        }
        self.arrange(graph, ranks);
    }

    /// The channels from `first` to home.
    fn way<'a>(&'a self, graph: &'a Graph, first: usize) -> impl Iterator<Item = usize> + 'a {
        std::iter::successors(Some(first), |&channel| {
            let next = self.next[graph.channels[channel].to()];
            (next != NONE).then_some(next as usize)
        })
    }

    /// Dijkstra's search from the attached switches outwards. `price` is given a channel and the
    /// one after it, or `NONE`.
    fn settle(&mut self, graph: &Graph, ranks: &[u32], price: impl Fn(usize, u32) -> f32) {
        self.cost.fill(f32::INFINITY);
        self.cost[self.home] = 0.0;
        for &switch in &self.order {
            let channel = self.next[switch as usize] as usize;
            let to = graph.channels[channel].to();
            self.cost[switch as usize] = self.cost[to] + price(channel, self.next[to]);
        }
        let offer = |tree: &mut Self, channel: usize, from: usize, to: usize| {
            if tree.is_attached(from) || ranks[channel] > tree.limit[to] {
                return;
            }
            let cost = tree.cost[to] + price(channel, tree.next[to]);
            if cost < tree.cost[from] {
                (tree.cost[from], tree.next[from]) = (cost, channel as u32);
                // The bits of positive floats sort as the floats do.
                let key = u64::from(cost.to_bits()) << 32 | from as u64;
                tree.heap.push(Reverse(key));
            }
        };
        let expand = |tree: &mut Self, to: usize| {
            let entering = graph.entering(to);
            for (index, channel) in entering.clone().zip(&graph.channels[entering]) {
                offer(tree, index, channel.from(), to);
            }
        };
        if self.order.is_empty() {
            expand(self, self.home);
        } else {
            for from in 0..self.next.len() {
                if !self.is_attached(from) {
                    for back in &graph.channels[graph.entering(from)] {
                        if self.is_attached(back.from()) {
                            offer(self, back.back(), from, back.from());
                        }
                    }
                }
            }
        }
        while let Some(Reverse(key)) = self.heap.pop() {
            let switch = key as u32 as usize;
            if !self.is_attached(switch) {
                self.attach(switch, self.next[switch] as usize, ranks);
                expand(self, switch);
            }
        }
    }

    /// Finds the shortest legal route from a switch that its neighbours' choices have shut out, and
    /// moves the switches on it. Each of those moves to a higher rank, so all who send to it stay
    /// legal. False if there is no such route.
    fn rescue(&mut self, graph: &Graph, ranks: &[u32], start: usize) -> bool {
        let mut lowest_arrival = vec![u32::MAX; self.next.len()];
        let mut came_by = vec![NONE; graph.channels.len()];
        let mut queue: VecDeque<usize> = graph.leaving(start).collect();
        lowest_arrival[start] = 0;
        while let Some(channel) = queue.pop_front() {
            let (at, rank) = (graph.channels[channel].to(), ranks[channel]);
            if self.admits(at, rank) {
                let mut step = channel as u32;
                while let Some(channel) = graph.channels.get(step as usize) {
                    self.next[channel.from()] = step;
                    step = came_by[step as usize];
                }
                self.arrange(graph, ranks);
                return true;
            }
            let opened = rank..lowest_arrival[at];
            for next in graph
                .leaving(at)
                .filter(|&next| opened.contains(&ranks[next]))
            {
                came_by[next] = channel as u32;
                queue.push_back(next);
            }
            lowest_arrival[at] = lowest_arrival[at].min(rank);
        }
        false
    }
}
