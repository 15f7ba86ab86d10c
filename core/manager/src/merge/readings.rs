//! What a reading of a port or a switch says of links and of resets.

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Capabilities, Lid, PortInfo, PortState, SwitchInfo};

use super::Merge;
use crate::diff::multicast_bound;
use crate::jobs::Findings;
use crate::model::{Depth, Doubt, Standing, Switch, Urgency, is_up};

fn addresses(info: &PortInfo) -> impl PartialEq + use<> {
    (info.lid(), info.master_sm_lid())
}

impl Merge<'_> {
    pub(crate) fn examined(&mut self, id: NodeId, mut findings: Findings) {
        self.hear(id.port(0));
        let is_presumed =
            (self.model.switch_mut(id)).is_some_and(|it| std::mem::take(&mut it.has_unread_change));
        let mut is_explained = !findings.had_change;
        findings.had_change |= is_presumed;
        let device = &mut self.model[id];
        let before = (device.description, device.info);
        device.description = findings.description.unwrap_or(device.description);
        (findings.system_guid.into_iter()).for_each(|guid| device.info.set_system_guid(guid));
        if before != (device.description, device.info) {
            self.model.news.nodes.insert(id);
        }
        if let Some(info) = findings.switch {
            self.note_switch(id, info, &findings);
        }
        for &(number, info) in &findings.ports {
            is_explained |= self.note_port(id.port(number), info);
        }
        let is_new_change = findings.had_change
            && findings
                .switch
                .is_some_and(|info| !info.port_state_change());
        // Switches of one tier are cabled alike, and in step they would all probe one neighbour.
        let (later, first) = findings
            .ports
            .split_at(id.index() % findings.ports.len().max(1));
        for &(number, _) in first.iter().chain(later).filter(|(number, _)| *number != 0) {
            self.look_through(id.port(number), findings.had_change);
            // The change may have been a neighbour's reset, which it cannot report.
            let far = self
                .model
                .peer(id.port(number))
                .filter(|far| self.model.standing(*far) >= Standing::Admitted);
            if let Some(far) = far.filter(|&far| {
                is_new_change && self.model.is_trunk(far) && !self.model.is_active(far)
            }) {
                self.model
                    .visit(far.node.port(0), Depth::Poll, Urgency::Now);
            }
        }
        if !is_explained {
            // A damped link stays in Init, so a quick flap leaves no other trace.
            let guid = self.model[id].guid();
            for port in Vec::from_iter(self.model.damper.damped().filter(|port| port.0 == guid)) {
                self.model.damper.note_flap(self.now, port);
            }
        }
        self.model.nudge_links(id);
    }

    /// Has the far end probed if it is unknown, or may have changed without a trace.
    fn look_through(&mut self, near: PortId, had_change: bool) {
        let model = &mut *self.model;
        if !is_up(&model.info(near)) || model.damper.is_damped(model.key(near)) {
            return;
        }
        let is_given_up = model
            .health(near)
            .is_some_and(|health| health.is_given_up());
        let is_sought =
            model.claims.contains_key(&near) || model.station(near).is_some_and(|it| it.is_visited);
        let is_unknown = model.peer(near).is_none() && !is_given_up && !is_sought;
        if is_unknown || had_change && !model.is_active(near) && !model.is_entered_by(near) {
            let urgency = if is_given_up {
                Urgency::Idle
            } else {
                Urgency::Now
            };
            model.visit(near, Depth::Examine, urgency);
        }
    }

    fn note_switch(&mut self, id: NodeId, info: SwitchInfo, findings: &Findings) {
        let (model, top) = (&mut *self.model, info.linear_fdb_top());
        model.seems_managed |= top.0 != 0;
        if findings.is_uncleared {
            model.uncleared.insert(id);
        }
        let Some(switch) = model.switch(id) else {
            return;
        };
        // Sets that follow a reset can hide it in all but the links that it took down.
        let has_lost_every_link = findings.had_change
            && model.standing(id.port(0)) >= Standing::Admitted
            && findings
                .ports
                .iter()
                .skip(1)
                .all(|(_, port)| port.state() <= PortState::INIT);
        let is_as_left = switch.is_read
            && !has_lost_every_link
            && (switch.info.confirmed()).is_none_or(|held| held.linear_fdb_top() == top)
            && (findings.ports.first())
                .is_none_or(|(_, port0)| self.holds_its_addresses(id.port(0), port0));
        if !is_as_left {
            if let Some(((_, read), port0)) =
                findings.ports.first().zip(self.model.port_mut(id.port(0)))
            {
                // The capabilities say what the multicast top means.
                port0.info.confirm(
                    port0
                        .info
                        .last()
                        .with_capabilities(read.capabilities() - Capabilities::IS_SM),
                );
            }
            self.forget_switch(id, info);
        }
        self.note_switch_info(id, info);
    }

    pub(super) fn holds_its_addresses(&self, port0: PortId, read: &PortInfo) -> bool {
        let held = self
            .model
            .port(port0)
            .and_then(|port| port.info.confirmed());
        held.is_none_or(|held| addresses(held) == addresses(read))
    }

    pub(super) fn note_switch_info(&mut self, id: NodeId, info: SwitchInfo) {
        let Some(switch) = self.model.switch_mut(id) else {
            return;
        };
        let held = *switch.info.last();
        if switch.info.confirmed() != Some(&info) {
            switch.info.confirm(info);
            if info.linear_fdb_top() < held.linear_fdb_top() {
                switch.table.hide_above(info.linear_fdb_top());
            }
            (switch.given_life_time).take_if(|_| held.life_time() != info.life_time());
            (switch.given_multicast_top)
                .take_if(|_| held.multicast_fdb_top() != info.multicast_fdb_top());
            self.model.news.nodes.insert(id);
            self.model.stir_station(id.port(0));
        }
    }

    /// It is new, was reset, or has been written by another manager.
    pub(super) fn forget_switch(&mut self, id: NodeId, info: SwitchInfo) {
        let (model, is_blank) = (&mut *self.model, info.linear_fdb_top().0 == 0);
        let mut switch = Switch {
            is_read: true,
            has_inherited_routes: !is_blank,
            ..Switch::default()
        };
        switch.info.confirm(info);
        // A Set of masks that crossed a reset leaves no trace but the masks.
        let is_blank = is_blank && self.wishes.trees.blocks == 0;
        switch.cells.is_blank = is_blank;
        model[id].switch = Some(Box::new(switch));
        let blocks = multicast_bound(model, id).unwrap_or(0);
        model.inherited_blocks = model.inherited_blocks.max(blocks);
        for port in model[id].ports.iter_mut().flatten() {
            port.doubt_tables();
            (port.settled, port.is_told) = (0, false);
        }
        model.news.nodes.insert(id);
        model.news.has_unknown_cells |= !is_blank;
        model.stir_node(id);
    }

    /// Says whether the port's link went down or came up. A host whose link fell is gone afterwards.
    pub(super) fn note_port(&mut self, id: PortId, info: PortInfo) -> bool {
        let model = &mut *self.model;
        let is_behind = model
            .peer(id)
            .is_some_and(|far| model.is_active(far) && model.is_trunk(id));
        // No probe follows a reset of the manager's own adapter, and no switch reports one of a
        // host that is cabled to it. So their tables are read again once they are armed.
        let is_unwatched = id.number != 0
            && model
                .station_of(id)
                .is_some_and(|it| !model.is_switch(it.node));
        let own_lid = model.own_lid();
        let Some(port) = model.port_mut(id) else {
            return false;
        };
        let has_strayed = port.standing == Standing::Serving
            && port.info.last().master_sm_lid() == own_lid
            && ![own_lid, Lid(0)].contains(&info.master_sm_lid());
        let (before, guid, peer) = (*port.info.last(), port.guid, port.peer);
        let fell = id.number != 0
            && (info.state() <= PortState::INIT && (info.state() < before.state() || is_behind)
                || !is_up(&info) && peer.is_some());
        if port.info.confirmed() == Some(&info) && !fell {
            return false;
        }
        port.info.confirm(info);
        if fell {
            port.doubt_tables();
            (port.settled, port.is_told) = (0, false);
        } else if is_unwatched
            && info.state() == PortState::ARMED
            && before.state() != PortState::ARMED
        {
            port.doubt_tables();
        }
        // A switch's hosts wait for its way to the manager.
        if info.state() == PortState::ACTIVE
            && before.state() != PortState::ACTIVE
            && model.exit(id.node, own_lid) == Some(id)
        {
            model.nudge_links(id.node);
        }
        if model.end_port_of(id) == id {
            model.news.strays.extend(has_strayed.then_some(guid));
            let changes = before.capabilities() ^ info.capabilities();
            model
                .news
                .managers
                .extend(changes.contains(Capabilities::IS_SM).then_some(guid));
            model
                .news
                .m_keys
                .extend((before.m_key() != info.m_key()).then_some(guid));
            model.likely_key = Some(info.m_key())
                .filter(|&key| key != 0)
                .or(model.likely_key);
        }
        model.news.nodes.insert(id.node);
        model.stir(id);
        // What is wanted of a port follows its far end too.
        let link = |info: PortInfo| {
            (
                info.state(),
                info.mtu_cap(),
                info.vl_cap(),
                info.operational_vls(),
            )
        };
        match peer.filter(|_| link(before) != link(info)) {
            Some(far)
                if info.state() == PortState::ACTIVE && before.state() == PortState::ARMED =>
            {
                model.nudge(far)
            }
            Some(far) => model.stir(far),
            None => {}
        }
        let changed = fell || is_up(&info) != is_up(&before);
        // The manager's own link is never damped.
        let flapped =
            peer.filter(|&far| fell && model.local != Some(id) && model.local != Some(far));
        let is_damped = changed && model.damper.is_damped(model.key(id));
        for end in flapped
            .into_iter()
            .chain((flapped.is_some() || is_damped).then_some(id))
        {
            let key = model.key(end);
            model.damper.note_flap(self.now, key);
            model.news.problems = true;
        }
        if fell {
            self.unplug(id);
            self.model.vacate(id);
            if let Some(host) = self.model.absent.get_mut(&id) {
                host.left_at.get_or_insert(self.now);
            }
        }
        changed
    }

    /// Cuts the cable of `near`, and has its far end read again.
    pub(super) fn unplug(&mut self, near: PortId) {
        let Some(far) = self.model.cut(self.now, near) else {
            return;
        };
        if let Some(port) = self.model.port_mut(far) {
            // Or the reading would count the same fall again.
            let state = port.state().min(PortState::INIT);
            port.info.confirm(port.info.last().with_state(state));
            port.info.doubt();
            port.doubt_tables();
            (port.settled, port.is_told) = (0, false);
            self.model
                .visit(far.node.port(0), Depth::Examine, Urgency::Now);
        }
    }
}
