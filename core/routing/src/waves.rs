//! The order of writes. The blocks of one wave land in any order, so while it is in flight each of
//! its switches may act on either table. A block joins the first wave in which that is safe.

use std::sync::Arc;

use rayon::prelude::*;
use rsm_wire::NO_ROUTE;

use crate::fabric::Target;
use crate::graph::{Graph, NONE};
use crate::tables::{Entries, changed_blocks};
use crate::verify::MAX_HOPS;
use crate::{BLOCK, Block};

/// Turning a route round takes a wave for each of its switches.
const MOST_WAVES: usize = 2 * MAX_HOPS as usize;

/// What a wave must not cause. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Harm {
    ForwardingLoop,
    LostRoute,
    IllegalTurn,
}

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Waiting,
    InFlight,
    Done,
}

/// The waves, and how many blocks of the last ones could not be ordered.
pub(crate) fn order(
    graph: &Graph,
    ranks: Option<&[u32]>,
    targets: &[Target],
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
) -> (Vec<Vec<Block>>, usize) {
    let mut changed = vec![Vec::new(); new.first().map_or(0, |table| table.len() / BLOCK)];
    for (switch, (old, new)) in old.iter().zip(new).enumerate() {
        changed_blocks(old, new).for_each(|block| changed[block].push(switch));
    }
    // Blocks of different numbers share no LID, so each number has waves of its own.
    let order_block = |(block, switches): (usize, Vec<usize>)| {
        // Where no switch has a route yet, there is none to disturb.
        let is_blank = |table: &Arc<[u8]>| {
            table
                .iter()
                .skip(block * BLOCK)
                .take(BLOCK)
                .all(|&port| port == NO_ROUTE)
        };
        if switches.is_empty() || old.iter().all(is_blank) {
            return (
                Vec::from_iter((!switches.is_empty()).then_some(switches)),
                0,
            );
        }
        let first =
            |block: usize| targets.partition_point(|each| usize::from(each.lid) < block * BLOCK);
        let mut change = Change {
            graph,
            ranks,
            old,
            new,
            targets: &targets[first(block)..first(block + 1)],
            writes: vec![Write::Waiting; graph.switches()],
            seen: vec![0; graph.switches()],
            search: 0,
            stack: Vec::new(),
        };
        change.waves(switches)
    };
    let by_block: Vec<_> = changed
        .into_par_iter()
        .enumerate()
        .map(order_block)
        .collect();
    let (mut all, mut unordered) = (Vec::new(), 0);
    for (block, (waves, forced)) in (0..).zip(by_block) {
        unordered += forced;
        all.resize(all.len().max(waves.len()), Vec::new());
        for (wave, switches) in all.iter_mut().zip(waves) {
            wave.extend(switches.into_iter().map(|switch| Block { switch, block }));
        }
    }
    (all, unordered)
}

/// The change of one block on all switches.
struct Change<'a> {
    graph: &'a Graph,
    ranks: Option<&'a [u32]>,
    old: &'a [Arc<[u8]>],
    new: &'a [Arc<[u8]>],
    targets: &'a [Target],
    writes: Vec<Write>,
    /// By switch: the last search that came by.
    seen: Vec<u32>,
    search: u32,
    stack: Vec<usize>,
}

impl Change<'_> {
    fn waves(&mut self, mut waiting: Vec<usize>) -> (Vec<Vec<usize>>, usize) {
        let mut waves = Vec::new();
        while !waiting.is_empty() {
            let cares = [Harm::IllegalTurn, Harm::LostRoute, Harm::ForwardingLoop];
            let cares = &cares[cares.len() * waves.len() / MOST_WAVES..];
            let wave = cares.iter().find_map(|&care| {
                let wave: Vec<usize> = waiting
                    .extract_if(.., |switch| self.send(*switch, care))
                    .collect();
                (!wave.is_empty()).then_some(wave)
            });
            let Some(wave) = wave else {
                let forced = waiting.len();
                waves.push(waiting);
                return (waves, forced);
            };
            for &switch in &wave {
                self.writes[switch] = Write::Done;
            }
            waves.push(wave);
        }
        (waves, 0)
    }

    /// Adds a switch to the wave in flight, if that does no such harm.
    fn send(&mut self, switch: usize, care: Harm) -> bool {
        let is_safe = self
            .targets
            .iter()
            .all(|target| self.is_safe(switch, target, care));
        if is_safe {
            self.writes[switch] = Write::InFlight;
        }
        is_safe
    }

    /// The ports that a switch may be using.
    #[inline]
    fn ports(&self, switch: usize, lid: u16) -> [u8; 2] {
        match self.writes[switch] {
            Write::Waiting => [self.old.port(switch, lid); 2],
            Write::InFlight => [self.old.port(switch, lid), self.new.port(switch, lid)],
            Write::Done => [self.new.port(switch, lid); 2],
        }
    }

    fn is_safe(&mut self, switch: usize, target: &Target, care: Harm) -> bool {
        let (graph, lid) = (self.graph, target.lid);
        let (old, new) = (self.old.port(switch, lid), self.new.port(switch, lid));
        let channel = graph.behind(switch, new) as usize;
        if old == new || channel == NONE as usize {
            return true;
        }
        if care >= Harm::IllegalTurn && target.is_host() && !self.is_legal(channel, lid) {
            return false;
        }
        match self.explore(graph.channels[channel].to(), switch, target) {
            None => true,
            Some(Harm::LostRoute) => {
                care < Harm::LostRoute || self.explore(switch, usize::MAX, target).is_some()
            }
            Some(_) => false,
        }
    }

    /// Whether the turns onto and off a new entry keep to the ranks.
    fn is_legal(&self, channel: usize, lid: u16) -> bool {
        let Some(ranks) = self.ranks else {
            return true;
        };
        let (graph, rank) = (self.graph, ranks[channel]);
        let (from, to) = (graph.channels[channel].from(), graph.channels[channel].to());
        let rank_of = |switch, port| ranks.get(graph.behind(switch, port) as usize).copied();
        let falls = |port| rank_of(to, port).is_some_and(|next| next < rank);
        let feeds = |held: usize| {
            let before = graph.channels[held];
            ranks[held] > rank && self.ports(before.from(), lid).contains(&before.port)
        };
        let rises = rank_of(from, self.old.port(from, lid)).is_some_and(|old| old <= rank);
        !self.ports(to, lid).into_iter().any(falls) && (rises || !graph.entering(from).any(feeds))
    }

    /// The worst that can befall a packet from `start`, where meeting `origin` closes a loop.
    fn explore(&mut self, start: usize, origin: usize, target: &Target) -> Option<Harm> {
        self.search += 1;
        self.stack.clear();
        self.stack.push(start);
        let (mut harm, mut arrives) = (None, false);
        while let Some(at) = self.stack.pop() {
            if at == origin {
                return Some(Harm::ForwardingLoop);
            }
            if std::mem::replace(&mut self.seen[at], self.search) == self.search {
                continue;
            }
            let ports = self.ports(at, target.lid);
            for &port in &ports[usize::from(ports[0] == ports[1])..] {
                match self
                    .graph
                    .channels
                    .get(self.graph.behind(at, port) as usize)
                {
                    Some(channel) => self.stack.push(channel.to()),
                    None if (at, port) == (target.switch, target.port) => arrives = true,
                    None => harm = Some(Harm::LostRoute),
                }
            }
        }
        if arrives { harm } else { Some(Harm::LostRoute) }
    }
}
