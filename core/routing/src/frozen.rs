//! Routes round switches whose tables cannot be changed.
//!
//! The engines know nothing of them. Their tables are laid over the result, so a thaw brings back
//! just what the engine wanted.

use std::sync::Arc;

use rsm_wire::{Guid, NO_ROUTE};

use crate::fabric::{Exit, Target};
use crate::graph::Graph;
use crate::plan::Plan;
use crate::tables::Entries;
use crate::tree::Tree;
use crate::{Fabric, Forest, Peer};

/// What frozen switches do to the routes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hindrance {
    /// One has an entry that leads on by an illegal turn.
    pub(crate) strays: bool,
    /// Another switch is left without a route.
    pub(crate) strands: bool,
}

/// Mends the LIDs for which a frozen switch holds another port than `plan` wants. With `is_strict`,
/// packets that would go on by an illegal turn are dropped at the next switch, and none is sent
/// through one frozen switch to another.
pub(crate) fn go_round(
    plan: &mut Plan,
    targets: &[Target],
    whole: &Fabric,
    held: &[Arc<[u8]>],
    is_strict: bool,
) -> Hindrance {
    let (graph, mut hindrance) = (plan.graph, Hindrance::default());
    let mut tree = Tree::new(graph);
    let frozen = Vec::from_iter((0..held.len()).filter(|&at| whole.switches[at].is_frozen));
    for target in targets {
        let entry = |&switch: &usize| Exit {
            switch,
            port: held.port(switch, target.lid),
        };
        let mut pins: Vec<Exit> = frozen.iter().map(entry).collect();
        // A frozen switch may not know its own host yet, and would send its packets round again.
        let is_bounced = |pin: &Exit| {
            pin.switch == target.switch
                && matches!(
                    whole.switches[pin.switch].peer(pin.port),
                    Peer::Switch { .. }
                )
        };
        if pins.iter().any(is_bounced) || is_strict && is_walled_in(whole, graph, target.switch) {
            plan.remove_load(target, &mut tree);
            plan.tables.erase(target.lid);
            continue;
        }
        if pins
            .iter()
            .all(|pin| plan.tables.port(pin.switch, target.lid) == pin.port)
        {
            continue;
        }
        while plan.pin(target, &pins, &mut tree).is_err() {
            let strays = pins.iter().filter(|pin| !tree.is_attached(pin.switch));
            let onward = strays.filter_map(|pin| {
                graph
                    .channels
                    .get(graph.behind(pin.switch, pin.port) as usize)
            });
            let mut catchers: Vec<usize> = onward.map(|channel| channel.to()).collect();
            catchers.retain(|&switch| tree.is_attached(switch));
            hindrance.strays |= !catchers.is_empty();
            let mut loose =
                std::iter::successors(tree.stranded(graph, 0), |&at| tree.stranded(graph, at + 1));
            hindrance.strands |= loose.any(|at| !frozen.contains(&at));
            catchers.retain(|&switch| pins.iter().all(|pin| pin.switch != switch));
            if !is_strict || catchers.is_empty() {
                break;
            }
            pins.extend(catchers.into_iter().map(|switch| Exit {
                switch,
                port: NO_ROUTE,
            }));
        }
    }
    hindrance
}

/// Whether a frozen switch can be reached only through others.
pub(crate) fn is_walled_in(whole: &Fabric, graph: &Graph, switch: usize) -> bool {
    let is_frozen = |at: usize| whole.switches[at].is_frozen;
    is_frozen(switch) && graph.neighbours(switch).all(is_frozen)
}

/// The frozen switches that should be drained: all if they `strand` another, or else those that a
/// tree passes through. No loop can hold a link to or from a switch that nothing passes through.
pub(crate) fn in_the_way(fabric: &Fabric, trees: &Forest, strand: bool) -> Vec<Guid> {
    let switches = &fabric.switches;
    let is_parent = |frozen: usize| {
        let mut links = (trees.distinct(None))
            .flat_map(|tree| (0..switches.len()).filter_map(|at| tree.parent(at)));
        links.any(|(_, parent, _)| parent == frozen)
    };
    let chosen =
        (0..switches.len()).filter(|&at| switches[at].is_frozen && (strand || is_parent(at)));
    chosen.map(|at| switches[at].guid).collect()
}
