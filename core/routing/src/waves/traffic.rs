//! Who sends to which LID, and the turns that their packets take, whether or not they arrive.

use std::sync::Arc;

use crate::Fabric;
use crate::fabric::Target;
use crate::graph::Graph;
use crate::tables::Entries;
use crate::usage::Usage;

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

    pub(super) fn turns(&self, tables: &[Arc<[u8]>]) -> Usage<'a> {
        let (graph, mut turns) = (self.graph, Usage::new(self.graph));
        let mut seen = vec![0; graph.switches()];
        for &Target { lid, .. } in self.targets {
            self.follow(
                lid,
                |at| tables.port(at, lid),
                |at, held| {
                    let next = graph.behind(at, tables.port(at, lid)) as usize;
                    if let Some(held) = held.filter(|_| next < graph.channels.len()) {
                        turns.add(held, next, 1);
                    }
                    std::mem::replace(&mut seen[at], lid) != lid
                },
            );
        }
        turns
    }
}
