//! Spanning trees for multicast groups.
//!
//! Each switch's parent is above it in the up/down order, so a packet climbs its tree and then
//! descends, as a unicast packet does, and the two together close no credit loop.

use std::collections::VecDeque;
use std::sync::Arc;

use rsm_wire::Lid;

use crate::acyclic::Acyclic;
use crate::graph::{Graph, NONE};
use crate::usage::Usage;
use crate::{Exit, Fabric};

/// The trees of one fabric. A tree that did not change is the same `Arc` as before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forest {
    trees: Vec<Arc<Tree>>,
}

/// It spans each island of switches. A group uses the part that joins its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    parents: Vec<Option<(u8, usize, u8)>>,
}

impl Tree {
    /// A switch's port towards its parent, the parent's index, and the parent's port. `None` at a root.
    pub fn parent(&self, switch: usize) -> Option<(u8, usize, u8)> {
        *self.parents.get(switch)?
    }

    /// `descents` holds, by switch, the channel from its parent or `NONE`.
    fn new(graph: &Graph, descents: &[u32]) -> Self {
        let link = |&descent: &u32| {
            let down = graph.channels.get(descent as usize)?;
            Some((graph.channels[down.back()].port, down.from(), down.port))
        };
        Self {
            parents: descents.iter().map(link).collect(),
        }
    }

    /// Tells `take` of each link that a packet may hold, and of a port that it then asks for.
    pub(crate) fn for_each_turn(&self, mut take: impl FnMut(Exit, u8)) {
        let mut ends = Vec::with_capacity(2 * self.parents.len());
        for (child, link) in self.parents.iter().enumerate() {
            if let Some((own, parent, port)) = *link {
                let (below, above) = (
                    Exit {
                        switch: child,
                        port: own,
                    },
                    Exit {
                        switch: parent,
                        port,
                    },
                );
                ends.extend([(below, above), (above, below)]);
            }
        }
        ends.sort_unstable_by_key(|(near, _)| near.switch);
        for links in ends.chunk_by(|a, b| a.0.switch == b.0.switch) {
            for (entry, held) in links {
                for (next, _) in links.iter().filter(|(next, _)| next != entry) {
                    take(*held, next.port);
                }
            }
        }
    }
}

/// What trees grow on.
pub(crate) struct Ground<'a> {
    /// For its GUIDs and frozen switches.
    pub(crate) fabric: &'a Fabric,
    pub(crate) graph: &'a Graph,
    pub(crate) heights: &'a [usize],
    pub(crate) old: Option<(&'a Fabric, &'a Forest)>,
}

impl Forest {
    /// Groups are spread over this many trees, by MLID modulo this number.
    pub const TREES: usize = 8;

    /// The tree of a group. `None` for a LID that is no MLID.
    pub fn tree(&self, mlid: Lid) -> Option<&Tree> {
        let tree = self.trees.get(usize::from(mlid.0) % Self::TREES)?;
        mlid.is_multicast().then_some(tree)
    }

    /// Each tree once, but for those that `known` has in the same place.
    pub(crate) fn distinct<'a>(
        &'a self,
        known: Option<&'a Self>,
    ) -> impl Iterator<Item = &'a Tree> {
        let is_new = move |&(at, tree): &(usize, &Arc<Tree>)| {
            let is_it = |other: &Arc<Tree>| Arc::ptr_eq(tree, other);
            !self.trees[..at].iter().any(is_it)
                && !known
                    .and_then(|known| known.trees.get(at))
                    .is_some_and(is_it)
        };
        self.trees
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(_, tree)| &**tree)
    }

    pub(crate) fn add_turns(&self, usage: &mut Usage) {
        let graph = usage.graph;
        for tree in self.distinct(None) {
            tree.for_each_turn(|held, port| {
                let held = graph.behind(held.switch, held.port) as usize;
                usage.add(
                    held,
                    graph.behind(graph.channels[held].to(), port) as usize,
                    1,
                );
            });
        }
    }

    /// These trees with no link to the switches that are `left_out`.
    pub(crate) fn without(&self, left_out: impl Fn(usize) -> bool) -> Self {
        let cut = |tree: &Arc<Tree>| {
            let link = |child| {
                tree.parent(child)
                    .filter(|link| !left_out(child) && !left_out(link.1))
            };
            let parents = (0..tree.parents.len()).map(link).collect();
            Arc::new(Tree { parents })
        };
        Self {
            trees: self.trees.iter().map(cut).collect(),
        }
    }

    /// The links that lie between hosts, and that the old trees have too.
    pub(crate) fn lasting(&self, ground: &Ground) -> Self {
        let common = |(number, tree): (usize, &Arc<Tree>)| {
            let old = Tree::new(ground.graph, &ground.old_descents(number));
            // By switch: how many switches with hosts its branch holds.
            let (mut below, mut all) = (vec![0; tree.parents.len()], 0);
            for source in (0..below.len()).filter(|&at| ground.fabric.switches[at].hosts() > 0) {
                all += 1;
                std::iter::successors(Some(source), |&at| Some(tree.parent(at)?.1))
                    .for_each(|at| below[at] += 1);
            }
            let link = |child: usize| {
                let (own, parent, port) = tree.parent(child)?;
                let is_old = old.parent(child) == tree.parent(child)
                    || old.parent(parent) == Some((port, child, own));
                (is_old && (1..all).contains(&below[child])).then_some((own, parent, port))
            };
            let parents = (0..below.len()).map(link).collect();
            Arc::new(Tree { parents })
        };
        Self {
            trees: self.trees.iter().enumerate().map(common).collect(),
        }
    }

    /// Keeps each old link that still leads up. With `is_single`, all groups share one tree, which
    /// leaves the most turns to unicast.
    pub(crate) fn grow(ground: &Ground, is_single: bool) -> Self {
        let graph = ground.graph;
        let descends = |channel: usize| {
            let channel = graph.channels[channel];
            ground.heights[channel.from()] > ground.heights[channel.to()]
        };
        let tops = ground.tops();
        let grow = |number: usize| {
            let mut descents = ground.old_descents(number);
            for descent in descents.iter_mut().filter(|descent| **descent != NONE) {
                if !descends(*descent as usize) {
                    *descent = NONE;
                }
            }
            if descents.iter().filter(|&&descent| descent == NONE).count() > tops.len() {
                let fresh = ground.search(&tops, number, descends, |_| true, |_| true);
                for (descent, fresh) in descents
                    .iter_mut()
                    .zip(fresh)
                    .filter(|each| *each.0 == NONE)
                {
                    *descent = fresh;
                }
            }
            ground.share(number, Tree::new(graph, &descents))
        };
        let trees = match is_single {
            true => vec![grow(0); Self::TREES],
            false => (0..Self::TREES).map(grow).collect(),
        };
        Self { trees }
    }

    /// One tree for all groups that closes no cycle with `turns`, for routes in no up/down order.
    pub(crate) fn fit(ground: &Ground, turns: &mut Acyclic) -> Option<Self> {
        let (graph, tops, old) = (ground.graph, ground.tops(), ground.old_descents(0));
        // By switch: the channels by which the tree leaves it so far.
        let (mut links, mut needed) = (vec![Vec::<usize>::new(); graph.switches()], Vec::new());
        let joins = |descent: usize| {
            let channel = graph.channels[descent];
            needed.clear();
            for &other in &links[channel.from()] {
                needed.extend([
                    (graph.channels[other].back(), descent),
                    (channel.back(), other),
                ]);
            }
            let fits = turns.admit(&needed);
            if fits {
                links[channel.from()].push(descent);
                links[channel.to()].push(channel.back());
            }
            fits
        };
        let is_old =
            |descent: usize| [descent as u32, NONE].contains(&old[graph.channels[descent].to()]);
        let descents = ground.search(&tops, 0, |_| true, is_old, joins);
        let roots = descents.iter().filter(|&&descent| descent == NONE).count();
        (roots == tops.len()).then(|| Self {
            trees: vec![ground.share(0, Tree::new(graph, &descents)); Self::TREES],
        })
    }
}

impl Ground<'_> {
    /// The highest switch of each island.
    fn tops(&self) -> Vec<usize> {
        let mut tops = vec![None; self.graph.switches()];
        for (switch, &island) in self.graph.islands.iter().enumerate() {
            tops[island] = tops[island].max(Some((self.heights[switch], switch)));
        }
        tops.iter().flatten().map(|top| top.1).collect()
    }

    /// By switch: the channel from its old parent, if that cable is still there.
    fn old_descents(&self, number: usize) -> Vec<u32> {
        let descent = |switch: usize| {
            let (fabric, forest) = self.old?;
            let guid = self.fabric.switches[switch].guid;
            let is_in_place = fabric
                .switches
                .get(switch)
                .is_some_and(|old| old.guid == guid);
            let was = if is_in_place {
                switch
            } else {
                fabric.find(guid)?
            };
            let (own, parent, port) = forest.trees.get(number)?.parent(was)?;
            let climb = self
                .graph
                .channels
                .get(self.graph.behind(switch, own) as usize)?;
            let is_same = self.fabric.switches[climb.to()].guid == fabric.switches[parent].guid
                && self.graph.channels[climb.back()].port == port;
            is_same.then_some(climb.back)
        };
        (0..self.graph.switches())
            .map(|switch| descent(switch).unwrap_or(NONE))
            .collect()
    }

    fn share(&self, number: usize, tree: Tree) -> Arc<Tree> {
        let old = self.old.and_then(|(_, forest)| forest.trees.get(number));
        old.filter(|old| ***old == tree)
            .map_or_else(|| Arc::new(tree), Arc::clone)
    }

    /// By switch: the channel that first reaches it from the tops, breadth first, among those that
    /// `joins` takes. Each number tries the ports in another order, and so on a fat tree all
    /// branches of one tree meet at one top switch. Slow cables and frozen parents come last.
    fn search(
        &self,
        tops: &[usize],
        number: usize,
        is_allowed: impl Fn(usize) -> bool,
        is_liked: impl Fn(usize) -> bool,
        mut joins: impl FnMut(usize) -> bool,
    ) -> Vec<u32> {
        let graph = self.graph;
        let (mut descents, mut is_joined) =
            (vec![NONE; graph.switches()], vec![false; graph.switches()]);
        let (mut ready, mut put_off) = (VecDeque::from(tops.to_vec()), VecDeque::new());
        tops.iter().for_each(|&top| is_joined[top] = true);
        let mut offers = Vec::new();
        loop {
            offers.clear();
            if let Some(parent) = ready.pop_front() {
                let is_frozen = self.fabric.switches[parent].is_frozen;
                for climb in &graph.channels[graph.entering(parent)] {
                    let descent = climb.back();
                    if is_joined[climb.from()] || !is_allowed(descent) {
                        continue;
                    }
                    match is_frozen || graph.drag[descent] > 0.0 || !is_liked(descent) {
                        true => put_off.push_back(descent),
                        false => offers.push(descent),
                    }
                }
                let first = number % offers.len().max(1);
                offers.rotate_left(first);
            } else if let Some(descent) = put_off.pop_front() {
                offers.push(descent);
            } else {
                return descents;
            }
            for &descent in &offers {
                let child = graph.channels[descent].to();
                if !is_joined[child] && joins(descent) {
                    (descents[child], is_joined[child]) = (descent as u32, true);
                    ready.push_back(child);
                }
            }
        }
    }
}
