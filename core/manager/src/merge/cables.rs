//! Which cable a probe has found, and what to do when two devices claim one GUID.

use rsm_subnet::PortId;
use rsm_wire::{NodeInfo, PortState, Printable};

use super::Merge;
use crate::api::ProblemKind;
use crate::jobs::Neighbour;
use crate::model::{Audit, Claim, Depth, Urgency, Verdict};

/// The first repetition may still meet an old reading of the holder, and the second cannot.
const LAST_ROUND: u8 = 2;

impl Merge<'_> {
    pub(crate) fn probed(&mut self, near: PortId, neighbour: &Neighbour) {
        self.hear(near);
        let node = &neighbour.node;
        let known = self.model.find_key((node.node_guid(), node.local_port()));
        let rival = self.rival(node, known);
        if let Some(far) = self.model.peer(near) {
            if Some(far) == known && rival.is_none() {
                return self.refresh(near, far, neighbour);
            }
            // The cable has moved, so the state that was read of this end may be old too.
            self.unplug(near);
            return self
                .model
                .visit(near.node.port(0), Depth::Examine, Urgency::Now);
        }
        let far_key = (node.node_guid(), node.local_port());
        if self.model.damper.is_damped(far_key) {
            // The far end may be out of the model, so only this one can bring the link back.
            self.model.claims.remove(&near);
            let near = self.model.key(near);
            return self.model.damper.spread(far_key, near);
        }
        let present = known.filter(|&far| self.model.port(far).is_some());
        match rival.or(present) {
            Some(holder)
                if (self.is_out_of_reach(holder)
                    || self.has_left_a_silent_link(holder, neighbour))
                    && (rival.is_some()
                        || holder.number != 0 && !self.model.is_switch(holder.node)) =>
            {
                let stations = self.model.evict(self.now, self.model.end_port_of(holder));
                for station in stations.into_iter().chain([near]) {
                    self.model.visit(station, Depth::Examine, Urgency::Now);
                }
            }
            Some(far) if rival.is_none() && far != near && self.may_take(near, far) => {
                self.unplug(far);
                self.lay(near, far);
            }
            Some(holder) => self.dispute(near, holder, node),
            None => {
                let end = self.model.add_port(*node, neighbour.port);
                let far = end.node.port(node.local_port());
                self.lay(near, far);
                self.refresh(near, far, neighbour);
            }
        }
    }

    fn lay(&mut self, near: PortId, far: PortId) {
        let model = &mut *self.model;
        let former = model.formerly.get(&near).filter(|former| former.was_entry);
        if model.is_switch(far.node)
            && former.is_some_and(|former| former.port.0 != model[far.node].guid())
        {
            log::warn!(
                "a cable that carried SMPs was moved, so Sets may have gone astray; reading every table back"
            );
            for station in model.head_stations() {
                model.audit(station, Audit::Whole);
            }
        }
        model.lay(near, far);
    }

    fn refresh(&mut self, near: PortId, far: PortId, neighbour: &Neighbour) {
        let model = &mut *self.model;
        if model.agent(near) != Some(far) {
            model.nudge(near);
            return model.nudge(far);
        }
        let device = &mut model[far.node];
        if (device.description, device.info.system_guid())
            != (neighbour.description, neighbour.node.system_guid())
        {
            device.description = neighbour.description;
            device.info.set_system_guid(neighbour.node.system_guid());
            model.news.nodes.insert(far.node);
        }
        // Before a port is Active, a restart need leave no trace in its PortInfo.
        if let Some(port) = model
            .port_mut(far)
            .filter(|port| port.state() != PortState::ACTIVE)
        {
            port.doubt_tables();
        }
        if neighbour.port.state() <= PortState::INIT && model.is_active(near) {
            model.visit(near.node.port(0), Depth::Examine, Urgency::Now);
        }
        model.likely_key = Some(neighbour.port.m_key())
            .filter(|&key| key != 0)
            .or(model.likely_key);
        model.stir(far);
        self.note_port(far, neighbour.port);
    }

    /// A known end port with which a node shares a GUID, and which it cannot be.
    fn rival(&self, node: &NodeInfo, known: Option<PortId>) -> Option<PortId> {
        let (model, shape) = (&*self.model, |it: &NodeInfo| {
            (it.node_type(), it.port_count())
        });
        if let Some(PortId { node: id, .. }) = known {
            let end = model.end_port_of(id.port(node.local_port()));
            if shape(&model[id].info) != shape(node) {
                return model[id]
                    .known_ports()
                    .next()
                    .map(|(number, _)| id.port(number));
            } else if model
                .port(end)
                .is_some_and(|port| port.guid != node.port_guid())
            {
                return Some(end);
            }
        }
        let holder = model.find_port(node.port_guid());
        holder.filter(|&holder| Some(holder) != known.map(|port| model.end_port_of(port)))
    }

    /// Whether the device that would confirm a port's cable cannot be asked. A link that has stayed
    /// in use vouches for a silent host.
    fn is_out_of_reach(&self, port: PortId) -> bool {
        self.model.station_of(port).is_none_or(|station| {
            let switch = station.node.port(0);
            let is_silent = |station| self.model.health(station).is_some_and(|it| it.is_silent());
            self.model.path(switch).is_none()
                || is_silent(switch)
                || is_silent(station) && !self.model.is_active(station)
        })
    }

    /// A duplicate is never given a LID, so one that brings the holder's is the holder.
    fn has_left_a_silent_link(&self, holder: PortId, claimant: &Neighbour) -> bool {
        let health = (self.model.station_of(holder)).and_then(|station| self.model.health(station));
        let lid = claimant.port.lid();
        health.is_some_and(|it| it.is_silent()) && lid.is_unicast() && lid == self.model.lid(holder)
    }

    /// Whether a switch's port may be taken to be cabled to `near`.
    fn may_take(&self, near: PortId, far: PortId) -> bool {
        let model = &*self.model;
        let Some(switch) = model.switch(far.node) else {
            // Only the manager's own port is in the model without a cable.
            return model.peer(far).is_none();
        };
        let agrees = model
            .claims
            .get(&far)
            .is_some_and(|claim| claim.holder == model.key(near));
        // A link in use has been vetted by some master.
        let is_vetted = model.is_active(near)
            && model.peer(far).is_none()
            && (!switch.is_read || model.is_active(far));
        agrees || is_vetted || self.is_out_of_reach(far)
    }

    fn dispute(&mut self, near: PortId, holder: PortId, node: &NodeInfo) {
        let model = &mut *self.model;
        let key = model.key(holder);
        let earlier = model.claims.get(&near).filter(|claim| claim.holder == key);
        // A probe that was sent for another reason did not wait for the holder to be read.
        if earlier.is_some_and(|claim| !claim.is_pursued) {
            return;
        }
        let round = earlier.map_or(0, |claim| claim.round + 1);
        model.claims.remove(&near);
        if round < LAST_ROUND {
            let claim = Claim {
                holder: key,
                round,
                is_pursued: false,
            };
            model.claims.insert(near, claim);
            let stations = self.witnesses(holder);
            let is_being_read =
                |&it: &PortId| self.model.station(it).is_some_and(|it| it.is_in_doubt());
            if round > 0 || !stations.iter().any(is_being_read) {
                for station in stations {
                    if station.number == 0 || self.model.peer(station).is_some() {
                        self.model.visit(station, Depth::Examine, Urgency::Now);
                    } else if self
                        .model
                        .health(station)
                        .is_some_and(|it| it.is_given_up())
                    {
                        // A holder that has given up on its cable would not look, and so could not agree.
                        self.model.visit(station, Depth::Examine, Urgency::Idle);
                    }
                }
            }
            return;
        }
        let end = model.end_port_of(holder);
        let one_way = model
            .health(holder)
            .filter(|it| holder.number != 0 && it.is_given_up());
        let kind = one_way.map(|it| {
            it.verdict
                .as_ref()
                .map_or(ProblemKind::Silent, |verdict| verdict.kind)
        });
        if let Some(kind) =
            kind.filter(|&kind| kind != ProblemKind::DuplicateGuid && model.peer(holder).is_none())
        {
            let text = "cannot read this switch through the cable, which is left out".to_owned();
            return self.bar(
                near,
                &Verdict {
                    kind,
                    text,
                    cure: "check the cable, and restart this switch",
                },
            );
        }
        let guid = if model[holder.node].guid() == node.node_guid() {
            node.node_guid()
        } else {
            node.port_guid()
        };
        let verdict = Verdict {
            kind: ProblemKind::DuplicateGuid,
            text: format!(
                "has a duplicate of the GUID {guid} of \"{}\"; it is isolated",
                Printable(&model.place(self.policy, end).name)
            ),
            cure: "give one of the two devices another GUID",
        };
        // After a restart the newcomer may be found first, but only the other is in use.
        match model
            .station_of(end)
            .filter(|_| model.local != Some(end) && model.is_active(near) && !model.is_in_use(end))
        {
            Some(station) => {
                self.bar(station, &verdict);
                self.model.visit(near, Depth::Examine, Urgency::Now);
            }
            None => self.bar(near, &verdict),
        }
    }

    /// The stations whose visits say whether a port is still where the model has it.
    fn witnesses(&self, holder: PortId) -> Vec<PortId> {
        let near = match self.model.station(holder) {
            Some(_) if self.model.station_of(holder) == Some(holder.node.port(0)) => Some(holder),
            _ => self.model.peer(holder),
        };
        near.into_iter()
            .flat_map(|near| [near.node.port(0), near])
            .collect()
    }

    /// Has each claimant asked again whose holder has been read since. Says whether there was any.
    pub(crate) fn pursue_claims(&mut self) -> bool {
        let is_idle = |&it: &PortId| {
            let is_unreachable = self.model.path(it).is_none();
            self.model
                .station(it)
                .is_none_or(|it| is_unreachable || !it.is_visited && it.visit.is_none())
        };
        let is_ripe = |&(near, claim): &(&PortId, &Claim)| {
            let holder = self.model.find_key(claim.holder);
            self.model.path(*near).is_some()
                && is_idle(near)
                && holder.is_none_or(|it| self.witnesses(it).iter().all(is_idle))
        };
        let ripe = Vec::from_iter(
            self.model
                .claims
                .iter()
                .filter(is_ripe)
                .map(|(&near, _)| near),
        );
        for &near in &ripe {
            (self.model.claims.entry(near)).and_modify(|claim| claim.is_pursued = true);
            self.model.visit(near, Depth::Examine, Urgency::Now);
        }
        !ripe.is_empty()
    }
}
