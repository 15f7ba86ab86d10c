//! The part of a device's diff that may be sent now. Each gate looks only at the device and its
//! neighbours: a link goes Active when the keys, LIDs and tables that govern it are confirmed.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{PortInfo, PortState};

use super::Rollout;
use crate::diff::{self, Step};
use crate::jobs::Checks;
use crate::model::{Item, Model, Port, Standing, Switch};
use crate::want::Want;

#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) may_write: bool,
    /// Whether to read what would otherwise be written unseen.
    pub(crate) is_dry: bool,
}

#[derive(Default)]
pub(crate) struct Decision {
    pub(crate) steps: Vec<Step>,
    pub(crate) checks: Checks,
    /// Whether the steps bring all of the switch's multicast masks up to date.
    pub(crate) plants_all: bool,
    /// The ports that were looked at, and whether each is set up.
    ports: Vec<(PortId, bool)>,
    is_behind: bool,
    /// Whether no multicast step is left for now.
    is_planted: bool,
    /// Whether none is left for a retry either.
    lacks_no_mask: bool,
}

/// All that a port lacks, apart from its state.
pub(crate) fn port_steps(
    want: &Want,
    id: PortId,
    port: &Port,
    is_dry: bool,
    steps: &mut Vec<Step>,
) {
    let model = want.model;
    diff::keys(want, id, port, steps);
    diff::qos(
        want,
        id,
        port,
        |is_confirmed| is_dry && !is_confirmed,
        steps,
    );
    let Some(&held) = port.info.confirmed() else {
        return steps.push(Step::get_port(model, id));
    };
    let wanted = diff::settings(want, id, port);
    if model.end_port_of(id) != id {
        // The other settings ride on the Set that arms the port.
        let wanted = wanted
            .filter(|&wanted| held.state() != PortState::INIT || diff::changes_link(wanted, held));
        return steps.extend(wanted.map(|wanted| Step::set_port(model, id, wanted)));
    }
    diff::aliases(want, id, port, steps);
    let registers = want.must_register(id);
    if wanted.is_some() || registers {
        let retrains = wanted.is_some_and(|wanted| diff::retrains(id, wanted, held));
        let info = wanted
            .unwrap_or_else(|| want.port_info(id, held))
            .with_client_reregister(registers);
        steps.push(Step::set_port(
            model,
            id,
            if retrains {
                info.with_state(PortState::DOWN)
            } else {
                info
            },
        ));
    }
}

/// Links come up without these, so that one refusal holds up nothing else.
fn is_optional(item: Item) -> bool {
    matches!(
        item,
        Item::LaneMap(_) | Item::Arbitration(_) | Item::Aliases { .. }
    )
}

impl Rollout {
    pub(crate) fn decide(&self, want: &Want, station: PortId, terms: Terms) -> Decision {
        let (model, mut decision) = (want.model, Decision::default());
        let Some(end) = model.agent(station) else {
            return decision;
        };
        let standing = model.standing(end);
        let stirred = model[end.node]
            .known_ports()
            .filter(|(_, port)| port.is_stirred);
        let stirred = stirred.map(|(number, port)| (end.node.port(number), port));
        let stirred = Vec::from_iter(stirred.filter(|&(id, _)| model.end_port_of(id) == end));
        if standing == Standing::Found {
            decision
                .ports
                .extend(stirred.iter().map(|&(id, _)| (id, false)));
            self.read_inheritance(want, end, &mut decision.steps);
            decision.is_behind = true;
        } else {
            for &(id, port) in &stirred {
                let is_set_up =
                    port.is_set_up || self.set_up(want, id, port, terms, &mut decision.steps);
                decision.ports.push((id, is_set_up));
            }
            self.tables(want, end.node, &mut decision);
            for (&(id, port), &(_, is_set_up)) in stirred.iter().zip(&decision.ports) {
                if let Some(state) = self.next_state(model, id, is_set_up, decision.is_behind) {
                    let info = match port.peer.is_some() || id == end {
                        true => want.port_info(id, *port.info.last()),
                        false => port.info.last().unchanging(),
                    };
                    decision
                        .steps
                        .push(Step::set_port(model, id, info.with_state(state)));
                    let switch = model.switch(id.node).map(|it| *it.info.last());
                    match (state, model.is_trunk(id)) {
                        (PortState::ARMED, true) => decision.checks.switch_after = switch,
                        (PortState::ACTIVE, false) => decision.checks.switch_before = switch,
                        _ => {}
                    }
                }
            }
        }
        let may_write = terms.may_write && standing >= Standing::Admitted;
        let health = model.health(station);
        let is_held = |step: &Step| {
            step.is_set() && !may_write
                || health.is_some_and(|it| it.has_missed() || it.bars(step.item))
        };
        decision.plants_all &= may_write;
        decision.steps.retain(|step| !is_held(step));
        if !may_write {
            decision.checks = Checks::default();
        }
        let gives_keys = decision
            .steps
            .iter()
            .any(|step| step.is_set() && matches!(step.item, Item::Keys(_)));
        decision.checks.identity = model.port(end).filter(|_| gives_keys).map(|port| port.guid);
        decision
    }

    /// Whether a host's keys must be read before anything is written: with no policy, they may be
    /// all that keeps tenants apart.
    pub(crate) fn awaits_keys(want: &Want, end: PortId) -> bool {
        let is_unread = want
            .model
            .port(end)
            .is_some_and(|port| port.keys.last().is_none());
        end.number != 0
            && is_unread
            && want.model.is_active(end)
            && !want.policy.states_partitions()
    }

    /// The blocks that are yet to be read of a table which may be kept.
    pub(crate) fn unread_routes(&self, model: &Model, end: PortId) -> Option<Range<u16>> {
        let is_of_this_subnet = self.routing.is_none() || !model.unseen.is_empty();
        let switch =
            (model.switch(end.node)).filter(|it| it.has_inherited_routes && is_of_this_subnet)?;
        let blocks = switch.info.last().linear_fdb_top().0 / rsm_routing::BLOCK as u16 + 1;
        Some(switch.blocks_read..blocks.min(self.inherited_blocks?))
    }

    /// Reads what a new master may have to keep.
    fn read_inheritance(&self, want: &Want, end: PortId, steps: &mut Vec<Step>) {
        if Self::awaits_keys(want, end) {
            steps.extend(diff::read_keys(want, end));
        }
        if let Some(unread) = self.unread_routes(want.model, end) {
            steps.extend(unread.map(Step::get_routes));
            // The first block has the broadcast groups, and so shows which hosts have clients.
            let hosts = want
                .model
                .cables(end.node)
                .filter(|(_, far)| !want.model.is_switch(far.node));
            let cells =
                BTreeSet::from_iter(hosts.map(|(near, _)| Item::Cell((0, near.number / 16))));
            steps.extend(
                diff::inherited_cells(want, end.node)
                    .into_iter()
                    .filter(|step| cells.contains(&step.item)),
            );
        }
    }

    /// Says whether the port lacks nothing.
    fn set_up(
        &self,
        want: &Want,
        id: PortId,
        port: &Port,
        terms: Terms,
        steps: &mut Vec<Step>,
    ) -> bool {
        let (model, is_end_port) = (want.model, want.model.end_port_of(id) == id);
        let far = port.peer.map(|far| (far, model.standing(far)));
        if !is_end_port && far.is_none_or(|(_, standing)| standing == Standing::Found) {
            return false;
        }
        let mut lacking = Vec::new();
        port_steps(want, id, port, terms.is_dry, &mut lacking);
        let is_set_up = lacking
            .iter()
            .all(|step| is_optional(step.item) && model.bars(id, step.item));
        let is_in_use = is_end_port && id.number != 0 && port.state() == PortState::ACTIVE;
        for mut step in lacking {
            match (step.item, step.value) {
                // A host that is given a key uses it at once, so its switch port must let it through.
                (Item::Keys(_), Some(_))
                    if is_in_use && far.is_some_and(|(far, _)| is_awaited(model, far)) =>
                {
                    continue;
                }
                // A host that is told of a new master asks it at once, so the SA must know the host.
                (Item::Port(_), Some(value))
                    if is_in_use && (port.standing < Standing::Routed || !self.has_served) =>
                {
                    let (wanted, held) = (
                        PortInfo::from(value).with_client_reregister(false),
                        port.info.last(),
                    );
                    let moves = (wanted.lid(), wanted.lmc()) != (held.lid(), held.lmc())
                        || wanted.state() == PortState::DOWN;
                    if !(moves
                        || model.local == Some(id) && diff::settings(want, id, port).is_some())
                    {
                        continue;
                    }
                    step = Step::set_port(model, id, wanted);
                }
                _ => {}
            }
            steps.push(step);
        }
        is_set_up
    }

    fn tables(&self, want: &Want, id: NodeId, decision: &mut Decision) {
        let Some(switch) = want.model.switch(id) else {
            return;
        };
        let before = decision.steps.len();
        self.route_steps(want, id, &mut decision.steps);
        // A higher top would bring into force what another manager left above the old one.
        let stale = diff::blocks_above_top(want, switch);
        let settings = diff::switch_settings(want, switch).filter(|_| stale.is_empty());
        let unread = self
            .unread_blocks(want.model, id)
            .into_iter()
            .map(Step::get_routes);
        for step in stale.into_iter().chain(unread).chain(settings) {
            if decision.steps[before..]
                .iter()
                .all(|it| it.item != step.item)
            {
                decision.steps.push(step);
            }
        }
        let port0 = want.model.port(id.port(0));
        let has_its_lid =
            port0.is_some_and(|it| it.info.confirmed().is_some_and(|held| held.lid() == it.lid));
        // A frozen switch is sent no routes, and after a reset it has none.
        let is_blank = switch.table.last().is_empty() && self.is_frozen(want.model, id);
        decision.is_behind = decision.steps.len() > before || !has_its_lid || is_blank;
        if self.has_served || self.fells_trees {
            self.masks(want, id, switch, decision);
        }
    }

    fn masks(&self, want: &Want, id: NodeId, switch: &Switch, decision: &mut Decision) {
        let (mut steps, is_pruning) = (Vec::new(), self.planting.is_pruning());
        let is_barred = |item| want.model.bars(id.port(0), item);
        let mut top = None;
        if !want.policy.config.disable_multicast {
            steps = diff::cells(want, id, switch, is_pruning);
            top = diff::multicast_top(want, id, switch, !is_pruning);
            // Neither a link of the switch nor a new order may meet masks that it has from before.
            let is_closed = !want.model.is_in_use(id.port(0));
            if !switch.cells.is_blank && (is_closed || self.has_served && self.is_reordering) {
                let mut unread = diff::inherited_cells(want, id);
                unread.retain(|step| top.is_none() && steps.iter().all(|it| it.item != step.item));
                steps.append(&mut unread);
                decision.is_behind |=
                    is_closed && steps.iter().chain(&top).any(|it| !is_barred(it.item));
            }
        }
        decision.is_planted = steps.is_empty() && (top.is_none() || is_barred(Item::MulticastTop));
        (decision.plants_all, decision.lacks_no_mask) =
            (!is_pruning, steps.is_empty() && top.is_none());
        // The top's Set carries the linear top too, and must not bring unwritten blocks into force.
        let is_free = decision.steps.iter().all(|it| it.item != Item::Settings)
            && !steps.iter().any(|it| is_barred(it.item));
        decision.plants_all &= top.is_none() || is_free;
        decision
            .steps
            .extend(steps.into_iter().chain(top.filter(|_| is_free)));
    }

    fn next_state(
        &self,
        model: &Model,
        id: PortId,
        is_set_up: bool,
        is_behind: bool,
    ) -> Option<PortState> {
        let (state, standing) = (model.state(id), model.standing(id));
        let Some(far) = model
            .peer(id)
            .or((id.number == 0 && model.is_link(id)).then_some(id))
        else {
            return (self.has_served && self.must_isolate(model, id)).then_some(PortState::DOWN);
        };
        let is_sure = |end: PortId| {
            let stations = [Some(end), model.station_of(end)].into_iter().flatten();
            !stations
                .filter_map(|it| model.station(it))
                .any(|it| it.is_in_doubt())
        };
        let far_is_set_up = far == id || model.port(far).is_some_and(|it| it.is_set_up);
        if !(is_set_up && far_is_set_up && state < PortState::ACTIVE && is_sure(id) && is_sure(far))
        {
            return None;
        }
        if state == PortState::INIT {
            return (model.standing(far) >= Standing::Admitted).then_some(PortState::ARMED);
        }
        let is_ready = |end: PortId| {
            self.index(model, end.node).is_some() && !self.behind.contains(&model[end.node].guid())
        };
        let is_ready_here = !is_behind && self.index(model, id.node).is_some();
        let may_open = match (model.is_switch(id.node), model.is_switch(far.node)) {
            _ if far == id => is_ready_here,
            (true, true) => {
                is_ready_here && is_ready(far) && self.uses(model, id) && !self.holds_cables()
            }
            (true, false) => {
                is_ready_here && model.standing(far) >= Standing::Routed && leads_to(model, id, far)
            }
            // The switch's end goes first, so that the way is open when the host sees Active.
            (false, true) => {
                standing >= Standing::Routed && model.is_active(far) && leads_to(model, far, id)
            }
            (false, false) => standing.min(model.standing(far)) >= Standing::Routed,
        };
        (state == PortState::ARMED && model.state(far) >= PortState::ARMED && may_open)
            .then_some(PortState::ACTIVE)
    }

    /// A device that is left out would keep its LID and its partitions whatever the policy says. Its
    /// link starts again and rests in Init, where it carries the SMPs of a retry and nothing else.
    pub(crate) fn must_isolate(&self, model: &Model, id: PortId) -> bool {
        id.number != 0
            && model.is_switch(id.node)
            && model.peer(id).is_none()
            && model.state(id) > PortState::INIT
            && model.health(id).is_some_and(|health| health.is_given_up())
            && !model.keeps_in_use(id)
    }

    /// Takes note of what a decision has found.
    pub(crate) fn record(&mut self, model: &mut Model, station: PortId, decision: &Decision) {
        let (holds_cables, mut waiting) = (self.holds_cables(), Vec::new());
        for &(id, is_set_up) in &decision.ports {
            let Some(port) = model.port_mut(id) else {
                continue;
            };
            self.has_held_cables |= holds_cables && port.state() == PortState::ARMED;
            let is_news = is_set_up && !port.is_set_up;
            (port.is_set_up, port.is_stirred) = (is_set_up, false);
            if let Some(far) = port.peer.filter(|_| is_news)
                && model.port(far).is_some_and(|far| {
                    !far.is_set_up && !model.is_trunk(id) || far.state() != PortState::ACTIVE
                })
            {
                waiting.push(far);
            }
        }
        // Last, as a cable may join two ports of this switch.
        waiting.into_iter().for_each(|far| model.nudge(far));
        let (guid, routed) = (model[station.node].guid(), self.index(model, station.node));
        let routed = routed.map(|(routing, index)| (Arc::clone(&routing.tables[index]), index));
        let Some(switch) = model.switch(station.node).filter(|_| station.number == 0) else {
            return;
        };
        if let Some((_, index)) = routed {
            self.may_release |= self.waves.confirm(index, |block, entries| {
                switch.table.confirmed(block) == Some(&model.sparing(station.node, block, entries))
            });
        }
        let Some(switch) = model.switch_mut(station.node) else {
            return;
        };
        if decision.is_planted {
            self.planting.note_settled(guid);
            if decision.plants_all && decision.lacks_no_mask {
                switch.stirred_blocks = Some(BTreeSet::new());
            }
        }
        let Some((table, _)) = routed else { return };
        if decision.is_behind {
            self.behind.insert(guid);
        } else {
            switch.table.share(&table);
            if self.behind.remove(&guid) {
                model.news.nodes.insert(station.node);
                model.nudge_links(station.node);
            }
        }
    }
}

/// Whether a switch's table leads to the host at `near`, and from there to the manager.
fn leads_to(model: &Model, near: PortId, host: PortId) -> bool {
    let is_closed = |exit: PortId| model.is_trunk(exit) && !model.is_active(exit);
    model.exit(near.node, model.lid(host)) == Some(near)
        && (model.exit(near.node, model.own_lid())).is_some_and(|exit| !is_closed(exit))
}

/// Whether a switch port has yet to be written, and is likely to be.
fn is_awaited(model: &Model, near: PortId) -> bool {
    let health = model.health(near.node.port(0));
    model.is_switch(near.node)
        && model.port(near).is_some_and(|port| !port.is_set_up)
        && health.is_none_or(|it| it.is_responsive() && it.blames().next().is_none())
}

impl Rollout {
    /// The end ports that lack something, and the ports whose devices cannot be seen although they send.
    pub(crate) fn lagging(&self, want: &Want) -> Vec<PortId> {
        let (model, mut steps, mut ends) = (want.model, Vec::new(), Vec::new());
        for (id, device) in model.devices() {
            for (near, port) in device
                .known_ports()
                .map(|(number, port)| (id.port(number), port))
            {
                let end = model.end_port_of(near);
                let is_cabled = port
                    .peer
                    .is_some_and(|far| model.standing(far) >= Standing::Admitted);
                steps.clear();
                if model.standing(near) < Standing::Admitted {
                    continue;
                } else if !port.is_set_up && (near == end || is_cabled)
                    || model
                        .health(model.station_of(near).unwrap_or(near))
                        .is_some()
                        && is_cabled
                {
                    port_steps(want, near, port, false, &mut steps);
                }
                if let Some(switch) = device.switch.as_ref().filter(|_| near == end) {
                    steps.extend(diff::switch_settings(want, switch));
                    self.route_steps(want, id, &mut steps);
                }
                if port.peer.is_none()
                    && near != end
                    && port.state() == PortState::ACTIVE
                    && model.health(near).is_some()
                {
                    ends.push(near);
                } else if !steps.is_empty()
                    || near == end && is_cabled && port.state() != PortState::ACTIVE
                {
                    ends.push(end);
                }
            }
        }
        ends.sort();
        ends.dedup();
        ends
    }
}
