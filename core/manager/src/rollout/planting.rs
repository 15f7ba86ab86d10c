//! Multicast masks on their way to the switches, and the joins that wait for them.

use std::collections::{BTreeMap, BTreeSet};

use rsm_wire::Guid;

use crate::api::Order;
use crate::model::Model;
use crate::want::{GROUPS, Trees};

#[derive(Default)]
pub(crate) struct Planting {
    /// Switches whose masks are behind, and the first order that they may lack.
    owed: BTreeMap<Guid, Order>,
    /// Switches that may hold parts of other trees. Parts of two trees can form a loop, so the old
    /// ports go before any new one comes.
    pruning: BTreeSet<Guid>,
    is_pruning: bool,
    /// Those that pruning went on without, until they have caught up.
    unpruned: BTreeSet<Guid>,
}

/// Whether anything is gained by waiting for a switch.
fn is_awaited(model: &Model, switch: Guid) -> bool {
    (model.find(switch)).is_some_and(|id| !model.has_missed(id.port(0)) && model[id].way.is_some())
}

impl Planting {
    /// Has the switches follow what has changed in the trees by `order`.
    pub(crate) fn follow(
        &mut self,
        model: &mut Model,
        trees: &mut Trees,
        order: Order,
        is_replanted: bool,
    ) {
        for (switch, block) in std::mem::take(&mut trees.changed) {
            if let Some(id) = model.find(switch) {
                model.stir_block(id, block);
                self.owed.entry(switch).or_insert(order);
                if is_replanted {
                    self.prune(switch);
                }
            }
        }
    }

    pub(super) fn prune(&mut self, switch: Guid) {
        self.pruning.insert(switch);
        self.is_pruning = true;
    }

    /// If so, not even a new member's tree grows for now.
    pub(super) fn hold(&mut self, must_wait: bool) {
        self.is_pruning |= must_wait;
    }

    /// Whether a switch may hold masks of trees that are no more.
    pub(super) fn may_hold_old_trees(&self, model: &Model, switch: Guid) -> bool {
        let held = model.find(switch).and_then(|id| model.switch(id));
        self.pruning.contains(&switch)
            || self.unpruned.contains(&switch)
            || held.is_some_and(|it| !it.cells.is_blank && it.stirred_blocks.is_none())
    }

    /// Whether masks may only lose ports for now.
    pub(super) fn is_pruning(&self) -> bool {
        self.is_pruning
    }

    pub(super) fn unpruned(&self) -> impl Iterator<Item = &Guid> {
        self.pruning.iter()
    }

    /// Lets masks gain ports again, once the old ones have gone.
    pub(super) fn grow(&mut self, model: &mut Model) {
        if self.is_pruning {
            self.is_pruning = false;
            self.unpruned.append(&mut self.pruning);
            self.unpruned.retain(|&switch| model.find(switch).is_some());
            for id in model.switch_ids() {
                if model.switch(id).is_some_and(|it| {
                    it.stirred_blocks
                        .as_ref()
                        .is_none_or(|blocks| !blocks.is_empty())
                }) {
                    model.stir_station(id.port(0));
                }
            }
            self.owed.retain(|&switch, _| model.find(switch).is_some());
        }
    }

    /// The switch has nothing more to be written for now.
    pub(super) fn note_settled(&mut self, switch: Guid) {
        self.pruning.remove(&switch);
        self.unpruned.remove(&switch);
        if !self.is_pruning {
            self.owed.remove(&switch);
        }
    }

    /// The switch holds what was wanted as of `order`.
    pub(crate) fn note_written(&mut self, switch: Guid, order: Order) {
        self.owed
            .entry(switch)
            .and_modify(|since| *since = Order(order.0 + 1).max(*since));
    }

    /// Whether the tree of `group` was written as of `order`, in every switch that answers.
    pub(crate) fn has_planted(&self, model: &Model, order: Order, group: u16) -> bool {
        let holds_it_up = |(&switch, &since): (&Guid, &Order)| {
            let blocks = model
                .find(switch)
                .and_then(|id| model.switch(id)?.stirred_blocks.as_ref());
            let is_concerned = blocks.is_none_or(|blocks| blocks.contains(&(group / GROUPS)));
            since <= order && is_concerned && is_awaited(model, switch)
        };
        !self.owed.iter().any(holds_it_up)
    }
}
