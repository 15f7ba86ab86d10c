//! Switches and cables whose loss would cut other switches off.

use std::collections::BTreeSet;

use super::finding::{Flaw, FlawKind, counted, grouped, listed};
use super::view::{Survey, whole};

/// A depth-first tree of the switches that its root reaches. A subtree is a run of `order`.
struct Tree {
    order: Vec<usize>,
    /// The rest are by place in `order`.
    parent: Vec<usize>,
    size: Vec<usize>,
    weight: Vec<usize>,
    /// The earliest place that a cable leads to from the subtree, but for those to its parent.
    reach: Vec<usize>,
}

impl Tree {
    /// `place` is by node, and `None` for all that the root reaches.
    fn grow(survey: &Survey<'_>, root: usize, place: &mut [Option<usize>]) -> Self {
        let (mut order, mut parent, mut waiting) = (Vec::new(), Vec::new(), vec![(root, 0)]);
        while let Some((id, from)) = waiting.pop() {
            if place[id].is_none() {
                place[id] = Some(order.len());
                waiting.extend(survey.trunks[id].iter().map(|&far| (far, order.len())));
                order.push(id);
                parent.push(from);
            }
        }
        let mut size = vec![1; order.len()];
        let mut weight = Vec::from_iter(order.iter().map(|&id| 1 + survey.hosts[id].len()));
        let mut reach = Vec::from_iter(0..order.len());
        for at in (1..order.len()).rev() {
            let others = survey.trunks[order[at]]
                .iter()
                .filter_map(|&far| place[far]);
            reach[at] = others
                .filter(|&far| far != parent[at])
                .fold(reach[at], usize::min);
            size[parent[at]] += size[at];
            weight[parent[at]] += weight[at];
            reach[parent[at]] = reach[parent[at]].min(reach[at]);
        }
        Self {
            order,
            parent,
            size,
            weight,
            reach,
        }
    }

    /// From here, whatever one loss cuts off is the smaller side.
    fn middle(&self) -> usize {
        let heavy = self
            .weight
            .iter()
            .rposition(|weight| 2 * weight > self.weight[0]);
        self.order[heavy.unwrap_or(0)]
    }
}

/// The flaws, and by node whether one that needs action names it.
pub(super) fn find(survey: &Survey<'_>) -> (Vec<Flaw>, Vec<bool>) {
    let (mut place, mut parts) = (vec![None; survey.trunks.len()], Vec::new());
    for &id in &survey.switches {
        if place[id].is_none() {
            parts.push(Tree::grow(survey, id, &mut place));
        }
    }
    parts.sort_by_key(|part| part.weight[0]);
    let main = parts.pop();
    let mut flaws = Vec::from_iter(parts.iter().map(|part| split(survey, &part.order)));
    place.fill(None);
    if let Some(main) = main {
        flaws.extend(hanging(
            survey,
            &Tree::grow(survey, main.middle(), &mut place),
        ));
    }
    let mut is_named = vec![false; place.len()];
    for flaw in flaws.iter().filter(|flaw| flaw.needs_action) {
        let holder = usize::from(flaw.kind == FlawKind::SinglePoint);
        flaw.places[holder..]
            .iter()
            .for_each(|end| is_named[end.node] = true);
    }
    (flaws, is_named)
}

fn hanging(survey: &Survey<'_>, tree: &Tree) -> Vec<Flaw> {
    let children = (1..tree.order.len()).filter(|&at| tree.parent[at] == 0);
    let main_child = children.max_by_key(|&at| (tree.reach[at] == 0, tree.weight[at]));
    let (mut at, mut branches, mut core) = (1, Vec::new(), tree.weight[0]);
    let has_a_ring = main_child.is_some_and(|at| tree.reach[at] == 0);
    while at < tree.order.len() {
        // A root is no obstacle to the ring that it is part of.
        let is_main = Some(at) == main_child && has_a_ring;
        if tree.reach[at] >= tree.parent[at] && !is_main {
            branches.push((
                tree.order[tree.parent[at]],
                &tree.order[at..][..tree.size[at]],
            ));
            core -= tree.weight[at];
            at += tree.size[at];
        } else {
            at += 1;
        }
    }
    let flaw = |(holder, branches): (usize, Vec<&[usize]>)| {
        let cut_off = branches.concat();
        let inside = BTreeSet::from_iter(&cut_off);
        let cables = survey.trunks[holder]
            .iter()
            .filter(|far| inside.contains(far))
            .count();
        let servers = survey.servers_on(cut_off.iter().copied());
        let names = listed(cut_off.iter().map(|&id| survey.name(id)));
        let (verb, them) = if cut_off.len() == 1 {
            ("hangs", "it")
        } else {
            ("hang", "them")
        };
        Flaw {
            kind: FlawKind::SinglePoint,
            // Where little has a second way, that is the design.
            needs_action: has_a_ring && cut_off.len() + servers.count < core && servers.count > 0,
            text: format!(
                "{names} {verb} on {} alone, by {}",
                survey.name(holder),
                counted(cables, "cable")
            ),
            cure: format!("cable {them} to a second switch as well"),
            places: [holder].into_iter().chain(cut_off).map(whole).collect(),
            servers,
        }
    };
    grouped(branches).into_iter().map(flaw).collect()
}

fn split(survey: &Survey<'_>, part: &[usize]) -> Flaw {
    let servers = survey.servers_on(part.iter().copied());
    let names = listed(part.iter().map(|&id| survey.name(id)));
    Flaw {
        kind: FlawKind::Split,
        needs_action: servers.count > 0,
        text: format!("no cable joins {names} to the rest of the fabric"),
        cure: "lay or mend the cables between the two parts".into(),
        places: part.iter().copied().map(whole).collect(),
        servers,
    }
}
