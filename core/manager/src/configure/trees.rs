//! Spanning trees of the switches, and the part of one that a multicast group needs.

use std::collections::{BTreeMap, VecDeque};

use rsm_subnet::{Member, NodeId, PortId};

use crate::fabric::Fabric;

/// Groups are spread over at most this many roots.
const MOST_TREES: usize = 8;

/// By node index.
pub(super) struct Tree(Vec<Option<Branch>>);

/// The cable to a switch's parent, near end first, and the switch's depth.
type Branch = (Option<(PortId, PortId)>, u32);

impl Tree {
    /// Breadth first from `roots`, in port order.
    fn grow(fabric: &Fabric, roots: impl IntoIterator<Item = NodeId>) -> Self {
        let mut tree = vec![None; fabric.nodes.index_limit()];
        let mut queue: VecDeque<_> = roots.into_iter().map(|root| (root, 0)).collect();
        queue
            .iter()
            .for_each(|(root, _)| tree[root.index()] = Some((None, 0)));
        while let Some((id, depth)) = queue.pop_front() {
            for (near, far) in fabric
                .cables(id)
                .filter(|&(_, far)| fabric.is_switch(far.node))
            {
                if tree[far.node.index()].is_none() {
                    tree[far.node.index()] = Some((Some((far, near)), depth + 1));
                    queue.push_back((far.node, depth + 1));
                }
            }
        }
        Self(tree)
    }

    fn depth(&self, id: NodeId) -> Option<u32> {
        Some(self.0.get(id.index()).copied()??.1)
    }

    /// Rooted at the switches furthest from any host. In a fat tree those are spines, and the trees
    /// then go up and down as unicast routes do.
    pub(super) fn forest(fabric: &Fabric) -> Vec<Self> {
        let mut switches: Vec<_> = fabric.nodes.switches().map(|(id, ..)| id).collect();
        switches.sort_by_key(|&id| fabric.nodes[id].guid());
        let has_hosts = |&id: &NodeId| {
            fabric
                .cables(id)
                .any(|(_, far)| !fabric.is_switch(far.node))
        };
        let from_hosts = Self::grow(fabric, switches.iter().copied().filter(has_hosts));
        let height = switches.iter().filter_map(|&id| from_hosts.depth(id)).max();
        let count = if height > Some(0) { MOST_TREES } else { 1 };
        let roots = switches
            .into_iter()
            .filter(|&id| from_hosts.depth(id) == height)
            .take(count);
        roots.map(|root| Self::grow(fabric, [root])).collect()
    }

    /// The switch ports that must forward a group: those with a receiver beyond them and any member
    /// behind them.
    pub(super) fn exits(&self, fabric: &Fabric, members: &[Member]) -> Vec<PortId> {
        let mut exits = Vec::new();
        // The members and receivers below each switch, deepest last.
        let mut below = BTreeMap::<(u32, NodeId), [usize; 2]>::new();
        let mut total = [0; 2];
        for member in members {
            let attachment = fabric.find_port(member.port).and_then(|port| {
                if port.number == 0 {
                    Some(port)
                } else {
                    fabric.peer(port)
                }
            });
            let Some((port, depth)) =
                attachment.and_then(|port| Some((port, self.depth(port.node)?)))
            else {
                continue;
            };
            exits.extend(member.receives.then_some(port));
            for counts in [below.entry((depth, port.node)).or_default(), &mut total] {
                *counts = [counts[0] + 1, counts[1] + usize::from(member.receives)];
            }
        }
        while let Some(((depth, id), [members, receivers])) = below.pop_last() {
            let Some((Some((up, down)), _)) = self.0[id.index()] else {
                continue;
            };
            exits.extend((total[1] > receivers).then_some(up));
            exits.extend((total[0] > members && receivers > 0).then_some(down));
            let parent = below.entry((depth - 1, down.node)).or_default();
            *parent = [parent[0] + members, parent[1] + receivers];
        }
        exits
    }
}
