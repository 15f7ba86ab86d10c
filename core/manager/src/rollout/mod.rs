//! Brings routes into force, and decides what may be written when.
//!
//! A routing's new cables open first, then its waves go, and last its new hosts are let in.

mod describe;
mod gates;
mod planner;
mod planting;
mod waves;

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_routing::{BLOCK, Peer, Routing};
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Guid, Lid, NO_ROUTE};

pub(crate) use gates::{Terms, port_steps};
pub(crate) use planner::Planner;

use self::describe::{Premises, is_open, is_stuck, is_usable, lids_of};
use self::planting::Planting;
use self::waves::Waves;
use crate::api::Order;
use crate::diff::{self, Step};
use crate::model::{Depth, Model, Need, Standing, Switch, Urgency};
use crate::want::{Trees, Want};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    New,
    Opening,
    Waves,
    #[default]
    Done,
}

#[derive(Default)]
pub(crate) struct Rollout {
    /// The routes in force, or on their way.
    pub(crate) routing: Option<Arc<Routing>>,
    /// Whether hosts have been let in yet, and so whether there is a snapshot.
    pub(crate) has_served: bool,
    /// How many blocks of the tables that switches came with are worth reading.
    pub(crate) inherited_blocks: Option<u16>,
    pub(crate) planting: Planting,
    stage: Stage,
    premises: Premises,
    waves: Waves,
    may_release: bool,
    is_multicast_paused: bool,
    /// Whether other routes are being planned from what the switches hold now.
    is_superseded: bool,
    /// Whether a repair is being planned, which counts on closed cables staying so.
    is_planning: bool,
    /// Whether an earlier master's trees must go before service, as they keep to its routes' order.
    fells_trees: bool,
    /// Whether the order changes. Old trees and new routes, or new trees and old routes, could then
    /// close a credit loop together, so the old trees go first and the new come last.
    is_reordering: bool,
    /// Whether a cable was kept closed for a plan or for old trees.
    has_held_cables: bool,
    /// The routed switches that lack something without which they would forward wrongly.
    behind: BTreeSet<Guid>,
    /// Admitted end ports that wait for routes.
    unrouted: BTreeSet<PortId>,
    may_let_in: bool,
}

impl Rollout {
    pub(crate) fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub(crate) fn expect(&mut self, end: PortId) {
        self.unrouted.insert(end);
        self.may_let_in = true;
    }

    fn reopen(&mut self, premises: Premises) {
        (self.premises, self.stage, self.may_let_in) = (premises, Stage::New, true);
        self.is_superseded = false;
    }

    fn adopt(
        &mut self,
        model: &mut Model,
        routing: Arc<Routing>,
        waves: Waves,
        premises: Option<Premises>,
    ) {
        let old = self.routing.replace(Arc::clone(&routing));
        if !model.unseen.is_empty() {
            let routed = BTreeSet::from_iter(lids_of(&routing.fabric));
            // Routes that are spared keep to no new order, so they stay only while they may be needed.
            let may_hide = model.blind_links().next().is_some();
            let ports = model.devices().flat_map(|(_, device)| device.known_ports());
            let held = ports.map(|(_, port)| port.info.last());
            let held = held.flat_map(|info| (info.lid().0..=u16::MAX).take(1 << info.lmc()));
            let held = BTreeSet::from_iter(held.map(Lid));
            (model.unseen).retain(|lid| !routed.contains(lid) && (may_hide || held.contains(lid)));
        }
        self.waves = waves;
        let premises = premises.unwrap_or_else(|| std::mem::take(&mut self.premises));
        if !self.has_served && (!self.waves.is_done() || !premises.opening.is_empty()) {
            self.fells_trees |= self.prune_inherited_trees(model, model.switch_ids());
        }
        self.is_reordering = routing.is_reordered || self.fells_trees && !self.has_served;
        // A switch that returns with its links in use may still copy by a tree of any order.
        if let Some(old) = old.as_ref().filter(|_| !self.waves.is_done()) {
            let switches = routing.fabric.switches.iter();
            let new = switches.filter(|it| old.fabric.find(it.guid).is_none());
            let mut returning = Vec::from_iter(new.filter_map(|it| model.find(it.guid)));
            returning.retain(|id| model.is_in_use(id.port(0)));
            self.is_reordering |= self.prune_inherited_trees(model, returning);
        }
        self.reopen(premises);
        self.behind
            .retain(|&switch| routing.fabric.find(switch).is_some());
        for (switch, table) in routing.fabric.switches.iter().zip(&routing.tables) {
            let was_routed = old.as_ref().is_some_and(|old| {
                old.fabric
                    .find(switch.guid)
                    .is_some_and(|at| !old.fabric.switches[at].is_frozen)
            });
            if let Some(id) = model.find(switch.guid)
                && !(was_routed
                    && model
                        .switch(id)
                        .is_some_and(|it| Arc::ptr_eq(it.table.last(), table)))
            {
                self.behind.insert(switch.guid);
                model.stir_station(id.port(0));
            }
        }
        for near in Vec::from_iter(
            self.premises
                .opening
                .iter()
                .filter_map(|&key| model.find_key(key)),
        ) {
            [near]
                .into_iter()
                .chain(model.peer(near))
                .for_each(|end| model.nudge(end));
        }
        if routing.lanes > 1 || old.is_some_and(|old| old.lanes > 1) {
            model.news.nodes.extend(model.switch_ids());
            model.stir_all();
        }
    }

    /// The place in the routing of a switch whose table is to be written.
    fn index(&self, model: &Model, id: NodeId) -> Option<(&Routing, usize)> {
        let routing = self.routing.as_deref()?;
        Some((routing, routing.fabric.find(model[id].guid())?))
    }

    fn is_frozen(&self, model: &Model, id: NodeId) -> bool {
        self.index(model, id)
            .is_some_and(|(routing, index)| routing.fabric.switches[index].is_frozen)
    }

    /// Whether the routes count on the cable at a switch's port.
    fn uses(&self, model: &Model, near: PortId) -> bool {
        let (Some((routing, index)), Some(far)) = (self.index(model, near.node), model.peer(near))
        else {
            return false;
        };
        match routing.fabric.switches[index].peer(near.number) {
            Peer::Switch { index, port, .. } => {
                (routing.fabric.switches[index].guid, port) == model.key(far)
            }
            Peer::Host { guid, lid, .. } => model
                .port(far)
                .is_some_and(|it| (it.guid, it.lid) == (guid, lid)),
            _ => false,
        }
    }

    /// The writes of a switch's forwarding table that may go now.
    pub(crate) fn route_steps(&self, want: &Want, id: NodeId, steps: &mut Vec<Step>) {
        let (Some((routing, index)), Some(switch)) =
            (self.index(want.model, id), want.model.switch(id))
        else {
            return;
        };
        let (table, blocks) = (&routing.tables[index], want.wishes.blocks());
        if routing.fabric.switches[index].is_frozen
            || self.waves.is_done() && switch.table.is(table, blocks)
        {
            return;
        }
        let is_in_use = want.model.is_in_use(id.port(0));
        let is_unread = |block: u16| switch.table.last().len() <= usize::from(block) * BLOCK;
        for block in 0..blocks {
            // Every block up to the top is written, or an earlier route would remain in it.
            let last = table
                .get(usize::from(block) * BLOCK..)
                .and_then(<[u8]>::first_chunk);
            let wanted = match self.waves.staged(index, block) {
                // Routing took a block that was never read for empty, but it may well be in use.
                Some((_, false)) if is_in_use && is_unread(block) => continue,
                Some((entries, _)) => entries,
                None => last.unwrap_or(&[NO_ROUTE; BLOCK]),
            };
            steps.extend(diff::routes(
                switch,
                block,
                &want.model.sparing(id, block, wanted),
            ));
        }
    }

    /// Whether something that the routes count on has failed them.
    fn is_blocked(&self, model: &Model) -> bool {
        let is_patient = !self.has_served;
        let last = self
            .premises
            .opening
            .last()
            .filter(|_| self.stage == Stage::Opening);
        let is_lost = |&key| {
            model
                .find_key(key)
                .is_none_or(|near| !self.uses(model, near) || !is_usable(model, near, is_patient))
        };
        let is_failing = |&switch: &Guid| {
            model
                .find(switch)
                .is_none_or(|id| is_stuck(model, id, is_patient) || model[id].way.is_none())
        };
        let awaited = || {
            self.behind
                .iter()
                .filter(|switch| !self.premises.stuck.contains(switch))
        };
        last.is_some_and(is_lost)
            || awaited().next().is_some() && awaited().all(is_failing)
            || !self.is_pruned() && self.unpruned().all(is_failing)
    }

    /// The routed switches whose old trees must go first.
    fn unpruned(&self) -> impl Iterator<Item = &Guid> {
        let fabric = self.routing.as_ref().map(|routing| &routing.fabric);
        self.planting
            .unpruned()
            .filter(move |&&switch| fabric.is_some_and(|it| it.find(switch).is_some()))
    }

    fn is_pruned(&self) -> bool {
        self.unpruned().next().is_none()
    }

    /// The blocks to read before routes count on a switch: those that it may have taken
    /// unheard, and all of one that forwards by routes which were never seen.
    fn unread_blocks(&self, model: &Model, id: NodeId) -> Vec<u16> {
        let Some(switch) = model.switch(id) else {
            return Vec::new();
        };
        if !switch.unsure_blocks.is_empty() {
            return Vec::from_iter(switch.unsure_blocks.keys().copied());
        }
        let top = switch.info.last().linear_fdb_top().min(Lid::LAST_UNICAST);
        let limit = self.inherited_blocks.filter(|_| self.routing.is_none());
        let blocks = switch.blocks_read..(top.0 / BLOCK as u16 + 1).min(limit.unwrap_or(u16::MAX));
        let is_stranger = switch.has_inherited_routes
            && !blocks.is_empty()
            && (self.index(model, id).is_none() || self.is_frozen(model, id))
            && model.is_in_use(id.port(0));
        Vec::from_iter(blocks.take_while(|_| is_stranger))
    }

    /// Whether new routes may be planned from what the switches hold now.
    pub(crate) fn may_replan(&self, want: &Want) -> bool {
        let model = want.model;
        // A write that is due would land under the plan, which would then take it back.
        let is_due = |id: NodeId| {
            let mut steps = Vec::new();
            if self.behind.contains(&model[id].guid()) {
                self.route_steps(want, id, &mut steps);
            }
            !steps.is_empty()
        };
        let is_in_flux = |(id, switch): (NodeId, &Switch)| {
            (!self.unread_blocks(model, id).is_empty()
                || !switch.table.last().is_empty() && is_due(id))
                && model.standing(id.port(0)) >= Standing::Admitted
                && model[id].way.is_some()
                && !is_stuck(model, id, false)
        };
        (self.is_done() || self.is_superseded || self.is_blocked(model))
            && !model.switches().any(is_in_flux)
    }

    /// Takes the routing as far as what devices have confirmed allows.
    pub(crate) fn advance(
        &mut self,
        model: &mut Model,
        trees: &mut Trees,
        order: Order,
        is_planning: bool,
    ) {
        self.is_planning = is_planning;
        if !self.holds_cables() && std::mem::take(&mut self.has_held_cables) {
            model
                .switch_ids()
                .into_iter()
                .for_each(|id| model.nudge_links(id));
        }
        let Some(routing) = self.routing.clone() else {
            return;
        };
        let has_thawed = |&switch: &Guid| {
            model
                .find(switch)
                .is_some_and(|id| !is_stuck(model, id, !self.has_served))
        };
        let has_thawed = self.premises.stuck.iter().any(has_thawed);
        if !is_planning && (has_thawed || !self.is_superseded && self.is_blocked(model)) {
            model.need_routes(Need::Switches);
        }
        self.follow_trees(model, trees, order, &routing);
        if self.stage == Stage::Opening && !self.is_superseded {
            let opening = &mut self.premises.opening;
            while opening
                .pop_if(|key| {
                    model
                        .find_key(*key)
                        .is_some_and(|near| is_open(model, near))
                })
                .is_some()
            {}
            if opening.is_empty() {
                (self.stage, self.may_release) = (Stage::Waves, true);
            }
        }
        if self.stage == Stage::Waves
            && !(self.is_superseded || self.awaits_pruning())
            && std::mem::take(&mut self.may_release)
        {
            for switch in self
                .waves
                .release()
                .into_iter()
                .map(|index| routing.fabric.switches[index].guid)
            {
                self.behind.insert(switch);
                model
                    .find(switch)
                    .into_iter()
                    .for_each(|id| model.stir_station(id.port(0)));
            }
        }
        self.follow_trees(model, trees, order, &routing);
        self.is_reordering &= self.stage == Stage::Opening || !self.waves.is_done();
        if !self.is_reordering && self.is_pruned() {
            self.planting.grow(model);
        }
        let is_written = self
            .behind
            .iter()
            .all(|switch| self.premises.stuck.contains(switch));
        if self.stage == Stage::Waves && self.waves.is_done() && is_written {
            self.stage = Stage::Done;
        }
        // A switch that was only late will have its routes in a moment.
        let is_in_doubt = |&switch: &Guid| {
            model
                .find(switch)
                .is_some_and(|id| !is_stuck(model, id, true))
        };
        if self.may_let_in
            && self.is_done()
            && is_written
            && !self.premises.stuck.iter().any(is_in_doubt)
        {
            self.let_in(model);
        }
    }

    /// Moves the trees when the routes are new, a pause has ended, or a wall has come or gone.
    fn follow_trees(
        &mut self,
        model: &mut Model,
        trees: &mut Trees,
        order: Order,
        routing: &Arc<Routing>,
    ) {
        let is_paused = routing.pauses_multicast && !self.waves.is_done();
        let is_new = self.stage == Stage::New;
        let mut has_moved =
            std::mem::replace(&mut self.is_multicast_paused, is_paused) != is_paused || is_new;
        let mut has_raised = false;
        loop {
            if has_moved {
                self.planting
                    .replant((model, trees), order, routing, is_paused);
            }
            let is_frozen = |id| {
                let at = routing.fabric.find(model[id].guid());
                at.is_some_and(|at| routing.fabric.switches[at].is_frozen)
            };
            has_moved = self.planting.raise_walls(model, trees, is_frozen);
            has_raised |= has_moved;
            // A wall makes its neighbours' masks stale, so two could take turns for ever.
            has_moved |= !has_raised && self.planting.lower_walls(model, trees);
            if !has_moved {
                break;
            }
            model.need_routes(Need::Switches);
        }
        if is_new {
            // A walled switch still sends by its old tree, which is harmless once nothing passes through it.
            self.is_reordering |= !self.planting.walled().is_empty() && !self.waves.is_done();
            self.planting.hold(self.is_reordering);
            self.stage = Stage::Opening;
        }
    }

    /// The manager's own link opens first, or a host's first request would find no SA.
    fn let_in(&mut self, model: &mut Model) {
        let Some(local) = model.local else { return };
        let own = [Some(local), model.peer(local)];
        let is_hopeless = |end: &PortId| {
            let health = model
                .station_of(*end)
                .and_then(|station| model.health(station));
            health.is_some_and(|it| it.has_missed() || it.blames().next().is_some())
        };
        let is_shut = model.is_link(local)
            && !model.is_active(local)
            && (local.number == 0 || own[1].is_some());
        self.may_let_in = is_shut && !own.iter().flatten().any(is_hopeless);
        let ends = match self.may_let_in {
            true => Vec::from_iter(own.into_iter().flatten().map(|end| model.end_port_of(end))),
            false => Vec::from_iter(self.unrouted.iter().copied()),
        };
        if !std::mem::replace(&mut self.has_served, true) {
            self.begin_service(model);
        }
        for end in ends {
            let near = model.peer(end).filter(|near| model.is_switch(near.node));
            let is_routed = match model.is_switch(end.node) {
                true => self.index(model, end.node).is_some(),
                false => near.is_none_or(|near| self.uses(model, near)),
            };
            match model
                .port_mut(end)
                .filter(|port| port.standing == Standing::Admitted)
            {
                Some(_) if !is_routed => continue,
                Some(port) => {
                    port.standing = Standing::Routed;
                    [end]
                        .into_iter()
                        .chain(model.peer(end))
                        .for_each(|end| model.nudge(end));
                    model.promote(end);
                    // It could not send a trap until now.
                    if end.number == 0 {
                        model.visit(end, Depth::Poll, Urgency::Sweep);
                    }
                }
                None => {}
            }
            self.unrouted.remove(&end);
        }
    }

    fn holds_cables(&self) -> bool {
        self.is_planning || self.awaits_pruning()
    }

    fn awaits_pruning(&self) -> bool {
        self.is_reordering && !self.is_pruned()
    }

    /// Says whether there are any.
    fn prune_inherited_trees(&mut self, model: &mut Model, mut switches: Vec<NodeId>) -> bool {
        let may_have_trees = |id| {
            let is_unread = model.switch(id).is_some_and(|it| !it.cells.is_blank);
            diff::multicast_bound(model, id).map_or(is_unread, |blocks| blocks > 0)
        };
        switches.retain(|&id| may_have_trees(id));
        (switches.iter()).for_each(|&id| self.planting.prune(model, id));
        !switches.is_empty()
    }

    /// What an earlier master left is dealt with now: its trees, and the links of unknown devices.
    fn begin_service(&mut self, model: &mut Model) {
        self.prune_inherited_trees(model, model.switch_ids());
        for id in model.switch_ids() {
            model.stir_station(id.port(0));
        }
        for end in Vec::from_iter(model.health.keys().copied().chain(model.local)) {
            model.stir(end);
        }
    }
}
