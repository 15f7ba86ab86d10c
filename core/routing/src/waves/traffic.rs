//! Who sends to which LID, and the turns that their packets take, whether or not they arrive.
//! A set of lanes has a bit for each.

use std::collections::HashMap;
use std::sync::Arc;

use crate::acyclic::Lanes;
use crate::fabric::Target;
use crate::graph::Graph;
use crate::tables::Entries;
use crate::usage::Usage;
use crate::{BLOCK, Fabric, Forest};

#[derive(Clone)]
pub(crate) struct Traffic<'a> {
    pub(super) fabric: &'a Fabric,
    /// With drained cables too, since old routes use them.
    pub(crate) graph: &'a Graph,
    pub(super) targets: &'a [Target],
    /// By first and last switch. Without these, all is on lane 0.
    pub(crate) lanes: Option<Vec<Vec<u8>>>,
    with_hosts: Vec<usize>,
    all: Vec<usize>,
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(fabric: &'a Fabric, graph: &'a Graph, targets: &'a [Target]) -> Self {
        let all = 0..graph.switches();
        Self {
            fabric,
            graph,
            targets,
            lanes: None,
            with_hosts: all
                .clone()
                .filter(|&at| fabric.switches[at].hosts() > 0)
                .collect(),
            all: all.collect(),
        }
    }

    pub(super) fn target(&self, lid: u16) -> Option<&'a Target> {
        let place = self.targets.binary_search_by_key(&lid, |each| each.lid);
        self.targets.get(place.ok()?)
    }

    /// Follows the packets for `lid`, until `is_new` refuses a switch. It is also told their lane,
    /// and the channel by which they came.
    #[inline]
    pub(super) fn follow(
        &self,
        lid: u16,
        port: impl Fn(usize) -> u8,
        mut is_new: impl FnMut(usize, u8, Option<usize>) -> bool,
    ) {
        let home = self.target(lid).map(|target| target.switch);
        for &source in if lid == self.fabric.manager.0 {
            &self.all
        } else {
            &self.with_hosts
        } {
            let lane = match &self.lanes {
                Some(lanes) => home.map_or(0, |home| lanes[source][home]),
                None => 1,
            };
            let (mut at, mut held) = (source, None);
            while is_new(at, lane, held) {
                let next = self.graph.behind(at, port(at)) as usize;
                let Some(channel) = self.graph.channels.get(next) else {
                    break;
                };
                (at, held) = (channel.to(), Some(next));
            }
        }
    }

    /// Tells `take` of the lane and the two channels of each turn on the way to these LIDs.
    pub(crate) fn for_each_turn(
        &self,
        tables: &(impl Entries + ?Sized),
        lids: impl Iterator<Item = u16>,
        mut take: impl FnMut(u16, (u8, usize, usize)),
    ) {
        let (graph, mut seen) = (self.graph, vec![0; self.graph.switches()]);
        for lid in lids {
            seen.fill(0);
            self.follow(
                lid,
                |at| tables.port(at, lid),
                |at, lane, held| {
                    let next = graph.behind(at, tables.port(at, lid)) as usize;
                    if let Some(held) = held.filter(|_| next < graph.channels.len()) {
                        take(lid, (lane, held, next));
                    }
                    let is_new = lane & !seen[at] != 0;
                    seen[at] |= lane;
                    is_new
                },
            );
        }
    }

    /// By lane, of which there is at least one.
    fn turns_by_lane(&self, tables: &[Arc<[u8]>]) -> Vec<Usage<'a>> {
        let lanes = self.lanes.iter().flatten().flatten();
        let count = lanes.fold(1, |all, lane| all | lane).ilog2() + 1;
        let mut turns = Vec::from_iter((0..count).map(|_| Usage::new(self.graph)));
        self.for_each_turn(tables, lids(tables), |_, (lane, held, next)| {
            turns[lane.trailing_zeros() as usize].add(held, next, 1)
        });
        turns
    }

    /// Those on lane 0.
    pub(crate) fn turns(&self, tables: &[Arc<[u8]>]) -> Usage<'a> {
        self.turns_by_lane(tables).swap_remove(0)
    }

    /// The turns of these tables and trees, ready for more. `None` if they hold a credit loop.
    pub(crate) fn guard(
        &self,
        tables: &[Arc<[u8]>],
        trees: &Forest,
        ranks: &[u32],
    ) -> Option<Lanes<'a>> {
        let mut turns = self.turns_by_lane(tables);
        trees.add_turns(&mut turns[0]);
        Lanes::new(turns, ranks)
    }

    /// By block number: a bit for each LID whose packets take a turn that these ranks forbid.
    pub(super) fn out_of_order(&self, tables: &[Arc<[u8]>], ranks: &[u32]) -> HashMap<usize, u64> {
        let mut masks = HashMap::new();
        self.for_each_turn(tables, lids(tables), |lid, (_, held, next)| {
            if ranks[held] > ranks[next] {
                *masks.entry(usize::from(lid) / BLOCK).or_default() |=
                    1 << (usize::from(lid) % BLOCK);
            }
        });
        masks
    }
}

/// All that the tables have room for, since hosts go on sending to a LID that has gone.
pub(super) fn lids(tables: &[Arc<[u8]>]) -> impl Iterator<Item = u16> + use<> {
    (1..super::length(tables)).map(|lid| lid as u16)
}
