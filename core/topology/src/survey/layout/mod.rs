//! Where each switch goes in a picture. `rsm route --svg` and the live page share it.

mod flat;
mod labels;
mod tree;

use super::view::Survey;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub shape: Shape,
    /// The name of each pod of a tree, layer of a torus, or group of a dragonfly. Never just one.
    pub pods: Vec<String>,
    /// Every switch. In a tree, those of a tier are in their order from the left.
    pub spots: Vec<Spot>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Tree,
    /// A torus or a mesh.
    Grid,
    Rings,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spot {
    /// An index into [`crate::Topology::nodes`].
    pub node: usize,
    /// Short, safe to print, and unlike any other.
    pub label: String,
    /// 1 for a leaf, and for every switch where there is no tree.
    pub tier: usize,
    /// An index into [`Layout::pods`].
    pub pod: Option<usize>,
    /// Neighbours in a tier that belong together, such as a rail or a chassis, have one number.
    pub run: usize,
    /// What its run is called. It may be empty.
    pub run_name: String,
    /// From the left and from the top, in units of about the distance between neighbours. In a
    /// tree each tier has its own unit, and spans from 0 to 1.
    pub x: f64,
    pub y: f64,
}

impl Survey<'_> {
    pub fn layout(&self) -> Layout {
        let mut switches = self.switches.clone();
        switches.sort_by_cached_key(|&id| (labels::natural(&self.name(id)), id));
        let is_tree = switches.len() < 2 || switches.iter().any(|&id| self.tier[id] > 1);
        let mut layout = match is_tree {
            true => tree::lay_out(self, &switches),
            false => flat::lay_out(self, &switches),
        };
        labels::give(self.fabric, &mut layout.spots);
        layout
    }
}

/// The sets that `next` joins, in the order of `members`, and each in that order too.
fn components<I: IntoIterator<Item = usize>>(
    members: &[usize],
    next: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    let mut set_of = vec![None; members.iter().max().map_or(0, |last| last + 1)];
    members.iter().for_each(|&id| set_of[id] = Some(usize::MAX));
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for &start in members {
        let mut waiting = vec![start];
        while let Some(id) = waiting.pop() {
            if let Some(Some(set @ usize::MAX)) = set_of.get_mut(id) {
                *set = sets.len();
                waiting.extend(next(id));
            }
        }
        match sets.get_mut(set_of[start].unwrap_or_default()) {
            Some(set) => set.push(start),
            None => sets.push(vec![start]),
        }
    }
    sets
}

/// By node, the index of its set.
fn index_by_node(survey: &Survey<'_>, sets: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut indexes = vec![None; survey.fabric.nodes.len()];
    for (index, set) in sets.iter().enumerate() {
        set.iter().for_each(|&id| indexes[id] = Some(index));
    }
    indexes
}
