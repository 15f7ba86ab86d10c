//! Multicast masks on their way to the switches, and the joins that wait for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_routing::Routing;
use rsm_subnet::NodeId;
use rsm_wire::Guid;

use crate::api::Order;
use crate::diff;
use crate::model::{Health, Item, Model};
use crate::want::{GROUPS, Trees};

#[derive(Default)]
pub(crate) struct Planting {
    /// Switches whose masks are behind, and the first order that they may lack.
    owed: BTreeMap<Guid, Order>,
    /// Switches that may hold parts of other trees. Parts of two trees can form a loop, so the old
    /// ports go before any new one comes.
    pruning: BTreeSet<Guid>,
    is_pruning: bool,
    /// Those that cannot be pruned, and so are sent nothing.
    walled: BTreeSet<Guid>,
}

/// Whether anything is gained by waiting for a switch.
fn is_awaited(model: &Model, switch: Guid) -> bool {
    model.find(switch).is_some_and(|id| {
        let is_stuck =
            |it: &Health| it.has_missed() || it.bars(Item::Settings) || it.bars(Item::Cell((0, 0)));
        !model.health(id.port(0)).is_some_and(is_stuck) && model[id].way.is_some()
    })
}

fn is_stale(model: &Model, trees: &Trees, switch: Guid) -> bool {
    (model.find(switch)).is_some_and(|id| diff::may_hold_other_masks(model, trees, id))
}

impl Planting {
    /// Has the switches follow what has changed in the trees by `order`.
    pub(crate) fn follow(&mut self, model: &mut Model, trees: &mut Trees, order: Order) {
        for (switch, block) in std::mem::take(&mut trees.changed) {
            if let Some(id) = model.find(switch) {
                model.stir_block(id, block);
                self.owed.entry(switch).or_insert(order);
            }
        }
    }

    pub(super) fn prune(&mut self, model: &mut Model, id: NodeId) {
        model.stir_station(id.port(0));
        self.pruning.insert(model[id].guid());
        self.is_pruning = true;
    }

    /// If so, not even a new member's tree grows for now.
    pub(super) fn hold(&mut self, must_wait: bool) {
        self.is_pruning |= must_wait;
    }

    /// Moves the trees to these routes. With `is_paused`, no group uses any link between switches.
    pub(super) fn replant(
        &mut self,
        (model, trees): (&mut Model, &mut Trees),
        order: Order,
        routing: &Arc<Routing>,
        is_paused: bool,
    ) {
        let mut walled = self.walled.clone();
        let switches = routing.fabric.switches.iter();
        walled.extend(switches.take_while(|_| is_paused).map(|it| it.guid));
        trees.follow(routing, walled);
        self.follow(model, trees, order);
        // One that was behind already may have parts of old trees too.
        for id in Vec::from_iter(self.owed.keys().filter_map(|&switch| model.find(switch))) {
            self.prune(model, id);
        }
    }

    /// Walls off the switches that keep old masks. Says whether any is new.
    pub(super) fn raise_walls(
        &mut self,
        model: &Model,
        trees: &Trees,
        is_frozen: impl Fn(NodeId) -> bool,
    ) -> bool {
        let troubled = model.health.keys().filter(|it| it.number == 0);
        let unwritable =
            troubled.filter(|it| is_frozen(it.node) || model.bars(**it, Item::Cell((0, 0))));
        let unwritable = unwritable.map(|it| model[it.node].guid());
        let unpruned = unwritable.filter(|switch| self.pruning.remove(switch));
        let before = self.walled.len();
        (self.walled).extend(unpruned.filter(|&switch| is_stale(model, trees, switch)));
        self.walled.len() > before
    }

    /// Frees the switches that have lost their old masks. Says whether there are any.
    pub(super) fn lower_walls(&mut self, model: &Model, trees: &Trees) -> bool {
        let before = self.walled.len();
        self.walled.retain(|&switch| is_stale(model, trees, switch));
        self.walled.len() < before
    }

    pub(super) fn walled(&self) -> &BTreeSet<Guid> {
        &self.walled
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
            self.pruning.clear();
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

    /// The switch holds the masks that are wanted for now.
    pub(super) fn note_settled(&mut self, switch: Guid) {
        self.pruning.remove(&switch);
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
