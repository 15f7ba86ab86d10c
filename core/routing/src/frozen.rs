//! Routes round switches whose tables cannot be changed.
//!
//! The engines know nothing of them. Their tables are laid over the result, so a thaw brings back
//! just what the engine wanted.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::{Exit, Target};
use crate::plan::Plan;
use crate::tables::Entries;
use crate::tree::Tree;

/// Mends the LIDs for which a frozen switch holds another port than `plan` wants. Returns whether
/// some frozen switch is left with an entry that leads on by an illegal turn; with `is_strict`,
/// the next switch drops those packets instead.
pub(crate) fn go_round(
    plan: &mut Plan,
    targets: &[Target],
    frozen: &[usize],
    held: &[Arc<[u8]>],
    is_strict: bool,
) -> bool {
    let (graph, mut is_illegal) = (plan.graph, false);
    let mut tree = Tree::new(graph);
    for target in targets {
        let entry = |&switch: &usize| Exit {
            switch,
            port: held.port(switch, target.lid),
        };
        let mut pins: Vec<Exit> = frozen.iter().map(entry).collect();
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
            is_illegal |= !catchers.is_empty();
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
    is_illegal
}
