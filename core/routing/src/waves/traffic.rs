//! Who sends to which LID, and the turns that their packets take, whether or not they arrive.

use std::collections::HashMap;
use std::sync::Arc;

use crate::fabric::Target;
use crate::graph::Graph;
use crate::tables::Entries;
use crate::usage::Usage;
use crate::{BLOCK, Fabric};

pub(crate) struct Traffic<'a> {
    /// With drained cables too, since old routes use them.
    pub(crate) graph: &'a Graph,
    pub(super) targets: &'a [Target],
    manager: u16,
    with_hosts: Vec<usize>,
    all: Vec<usize>,
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(fabric: &Fabric, graph: &'a Graph, targets: &'a [Target]) -> Self {
        let all = 0..graph.switches();
        Self {
            graph,
            targets,
            manager: fabric.manager.0,
            with_hosts: all
                .clone()
                .filter(|&at| fabric.switches[at].hosts() > 0)
                .collect(),
            all: all.collect(),
        }
    }

    /// Follows the packets for `lid`, until `is_new` refuses a switch. It is also told the channel
    /// by which they came.
    #[inline]
    pub(super) fn follow(
        &self,
        lid: u16,
        port: impl Fn(usize) -> u8,
        mut is_new: impl FnMut(usize, Option<usize>) -> bool,
    ) {
        for &source in if lid == self.manager {
            &self.all
        } else {
            &self.with_hosts
        } {
            let (mut at, mut held) = (source, None);
            while is_new(at, held) {
                let next = self.graph.behind(at, port(at)) as usize;
                let Some(channel) = self.graph.channels.get(next) else {
                    break;
                };
                (at, held) = (channel.to(), Some(next));
            }
        }
    }

    /// Tells `take` of each LID's turns.
    fn for_each_turn(&self, tables: &[Arc<[u8]>], mut take: impl FnMut(u16, usize, usize)) {
        let (graph, mut seen) = (self.graph, vec![0; self.graph.switches()]);
        for &Target { lid, .. } in self.targets {
            self.follow(
                lid,
                |at| tables.port(at, lid),
                |at, held| {
                    let next = graph.behind(at, tables.port(at, lid)) as usize;
                    if let Some(held) = held.filter(|_| next < graph.channels.len()) {
                        take(lid, held, next);
                    }
                    std::mem::replace(&mut seen[at], lid) != lid
                },
            );
        }
    }

    pub(super) fn turns(&self, tables: &[Arc<[u8]>]) -> Usage<'a> {
        let mut turns = Usage::new(self.graph);
        self.for_each_turn(tables, |_, held, next| turns.add(held, next, 1));
        turns
    }

    /// By block number: a bit for each LID whose packets take a turn that these ranks forbid.
    pub(super) fn out_of_order(&self, tables: &[Arc<[u8]>], ranks: &[u32]) -> HashMap<usize, u64> {
        let mut masks = HashMap::new();
        self.for_each_turn(tables, |lid, held, next| {
            if ranks[held] > ranks[next] {
                *masks.entry(usize::from(lid) / BLOCK).or_default() |=
                    1 << (usize::from(lid) % BLOCK);
            }
        });
        masks
    }
}
