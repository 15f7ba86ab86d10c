//! Puts a visit's findings into the model.

use std::time::Duration;

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{NodeInfo, NodeType, PortInfo, PortState, Printable};

use super::probe::{Neighbour, Sight};
use super::visit::{Findings, SwitchFindings};
use super::{Claim, ClaimStage, Depth, Survey};
use crate::ProblemKind;
use crate::fabric::{Fabric, Trouble, is_up};

impl Survey {
    pub(super) fn merge(
        &mut self,
        fabric: &mut Fabric,
        now: Duration,
        id: NodeId,
        findings: Findings,
    ) {
        if let Some(description) = findings.description {
            fabric.nodes[id].description = description;
        }
        let mut unexplained = false;
        if let Some(switch) = findings.switch {
            unexplained = switch.had_change;
            // Sets that follow a reset can hide it in all but this.
            let has_lost_every_link = switch.had_change
                && findings
                    .ports
                    .iter()
                    .all(|(_, info, _)| info.state() <= PortState::INIT)
                && fabric
                    .cables(id)
                    .any(|(near, _)| fabric.info(near).state() > PortState::INIT);
            merge_switch(fabric, id, &switch, has_lost_every_link);
        }
        for (number, info, sight) in findings.ports {
            let near = id.port(number);
            unexplained &= !merge_port(fabric, now, near, info);
            let claim = self.claims.remove(&near);
            match sight {
                // Its trouble kept it from being probed, and has just been forgotten.
                Sight::NotProbed if is_up(&info) && fabric.is_unexplored(near) => {
                    fabric.queue(id, Depth::Examine);
                }
                Sight::NotProbed => {}
                Sight::Trouble(trouble) => {
                    // The far end leads here, and would lay the cable again at once.
                    let entry = fabric.device(id).entry;
                    if let Some(far) = cut_and_tell(fabric, near).filter(|&far| Some(far) == entry)
                    {
                        fabric.troubles.insert(far, trouble.clone());
                    }
                    fabric.troubles.insert(near, trouble);
                }
                Sight::Found(_) if fabric.damper.is_damped(fabric.key(near)) => {}
                Sight::Found(neighbour) => self.join(fabric, near, &neighbour, claim),
            }
        }
        if unexplained {
            // A damped link stays in Init, so a quick flap leaves no other trace.
            let guid = fabric.nodes[id].guid();
            for port in fabric
                .damper
                .damped()
                .filter(|port| port.0 == guid)
                .collect::<Vec<_>>()
            {
                fabric.damper.note_flap(now, port);
            }
        }
        fabric.device_mut(id).examined = true;
        fabric.unsettled.insert(id);
    }

    fn join(
        &mut self,
        fabric: &mut Fabric,
        near: PortId,
        neighbour: &Neighbour,
        earlier: Option<Claim>,
    ) {
        let info = &neighbour.node;
        let known = fabric
            .find(info.node_guid())
            .map(|id| id.port(info.local_port()));
        if let Some(before) = fabric.peer(near).filter(|&peer| Some(peer) != known) {
            if fabric.configured
                && fabric.notes(fabric.end_port_of(before)).lid == neighbour.port.lid()
            {
                fabric.misled.insert(info.port_guid());
            }
            let was_path = cut_and_tell(fabric, near)
                .is_some_and(|old| fabric.device(old.node).entry == Some(near));
            self.rerouted |= was_path && info.node_type() == NodeType::SWITCH;
            // It may have taken Sets that were meant for the device before it.
            known.into_iter().for_each(|far| fabric.doubt(far.node));
        }
        let rival = rival(fabric, info, known);
        if known == Some(near) || rival.is_some() {
            cut_and_tell(fabric, near);
            if rival.is_none_or(|rival| self.claim(near, rival, earlier)) {
                fabric.troubles.insert(near, duplicate(fabric, neighbour));
            }
            return;
        }
        let is_new = fabric.peer(near).is_none();
        let far_key = (info.node_guid(), info.local_port());
        if is_new && fabric.damper.is_damped(far_key) {
            // The far end may be out of the model, so only this one can bring the link back.
            return fabric.damper.spread(far_key, fabric.key(near));
        }
        let far = known.unwrap_or_else(|| fabric.add_node(*info).port(info.local_port()));
        if is_new {
            if !self.may_take(fabric, near, far) {
                return self.dispute(fabric, near, far, neighbour, earlier);
            }
            self.claims.remove(&far);
            fabric.troubles.remove(&far);
            cut_and_tell(fabric, far);
        }
        let end = fabric.end_port_of(far);
        if fabric.is_switch(far.node) {
            match fabric.nodes.port_mut(end) {
                Some(port0) if neighbour.port.m_key() != 0 && is_new => {
                    port0.info.set_m_key(neighbour.port.m_key())
                }
                Some(_) => {}
                None => fabric.renew_port(end, info.port_guid(), neighbour.port),
            }
            // A link comes up only if both its ends are written.
            if !fabric.is_active(near) {
                fabric.unsettled.insert(far.node);
            }
            let seems_stale = fabric.device(far.node).examined
                && fabric.info(near).state() < fabric.info(far).state();
            if is_new || seems_stale && self.read_again.insert(far) {
                fabric.queue(far.node, Depth::Examine);
            }
        } else {
            fabric.nodes[far.node].description = neighbour.description;
            let was_active = fabric.is_active(far);
            match fabric.nodes.port_mut(far) {
                Some(port)
                    if port.guid == info.port_guid()
                        && port.info.state() <= neighbour.port.state()
                        && (was_active || !is_new) =>
                {
                    port.info = neighbour.port;
                    // Before a port is Active, a restart need leave no trace in its PortInfo.
                    if !was_active {
                        fabric.notes_mut(far).doubt();
                    }
                    // It may be another device than the one that was told under this GUID.
                    fabric.notes_mut(far).told &= !is_new;
                }
                // Its link trained again, perhaps because the host restarted.
                _ => {
                    fabric.renew_port(far, info.port_guid(), neighbour.port);
                    fabric.has_losses |= was_active;
                }
            }
            fabric.unsettled.insert(far.node);
        }
        if is_new {
            fabric.link(near, far);
        }
    }

    /// Whether `far` is free to be cabled to `near`, or has itself said that it is.
    fn may_take(&self, fabric: &mut Fabric, near: PortId, far: PortId) -> bool {
        let agrees = self.claims.get(&far).is_some_and(|claim| claim.far == near);
        let is_read = fabric.is_switch(far.node) && fabric.device(far.node).examined;
        if agrees || !is_read && fabric.peer(far).is_none() {
            return true;
        }
        fabric.mend_paths();
        fabric.path(far).is_none()
    }

    /// Notes that the device at `near` claims to be `far`. Says whether it still does so after
    /// `far` has been read again.
    fn claim(&mut self, near: PortId, far: PortId, earlier: Option<Claim>) -> bool {
        let stage = earlier
            .filter(|claim| claim.far == far)
            .map_or(ClaimStage::Made, |claim| claim.stage);
        if stage != ClaimStage::ClaimantAsked {
            self.claims.insert(near, Claim { far, stage });
        }
        stage == ClaimStage::ClaimantAsked
    }

    fn dispute(
        &mut self,
        fabric: &mut Fabric,
        near: PortId,
        far: PortId,
        neighbour: &Neighbour,
        earlier: Option<Claim>,
    ) {
        if !self.claim(near, far, earlier) {
            return;
        }
        // It works in one direction only, so the far end cannot agree.
        if let Some(Trouble {
            kind: kind @ (ProblemKind::Silent | ProblemKind::Lying),
            ..
        }) = fabric.troubles.get(&far)
        {
            let text = "the cable is left out, as this device cannot be read through it";
            fabric.troubles.insert(near, Trouble::new(*kind, text));
            return;
        }
        let trouble = duplicate(fabric, neighbour);
        let holder = fabric.end_port_of(far);
        let holder_is_in_use = fabric.local == Some(holder)
            || fabric
                .cables(far.node)
                .any(|(end, _)| fabric.end_port_of(end) == holder && fabric.is_active(end));
        // After a restart the newcomer may be found first, but only the other is in use.
        if fabric.is_active(near) && !holder_is_in_use {
            fabric.bar(holder, &trouble);
            fabric.queue(near.node, Depth::Examine);
        } else {
            fabric.troubles.insert(near, trouble);
        }
    }
}

/// A known end port with which a node shares a GUID, and which it cannot be.
fn rival(fabric: &Fabric, info: &NodeInfo, known: Option<PortId>) -> Option<PortId> {
    let shape = |info: &NodeInfo| (info.node_type(), info.port_count());
    if let Some(PortId { node, .. }) = known
        && shape(&fabric.nodes[node].info) != shape(info)
    {
        let first = fabric.nodes[node].end_ports().next();
        return Some(node.port(first.map_or(0, |(number, _)| number)));
    }
    fabric
        .find_port(info.port_guid())
        .filter(|&holder| Some(holder) != known.map(|port| fabric.end_port_of(port)))
}

fn duplicate(fabric: &Fabric, neighbour: &Neighbour) -> Trouble {
    let info = &neighbour.node;
    let (guid, holder) = match fabric.find(info.node_guid()) {
        Some(holder) => (info.node_guid(), Some(holder)),
        None => (
            info.port_guid(),
            fabric.find_port(info.port_guid()).map(|port| port.node),
        ),
    };
    let name = holder
        .map(|holder| fabric.nodes[holder].description.text())
        .unwrap_or_default();
    let text = format!(
        "the {} cabled here has a duplicate of the GUID {guid} of \"{}\"; it is isolated",
        info.node_type(),
        Printable(&name)
    );
    Trouble::new(ProblemKind::DuplicateGuid, text)
}

/// Cuts the cable of `near`, and has its far end read again.
fn cut_and_tell(fabric: &mut Fabric, near: PortId) -> Option<PortId> {
    let far = fabric.cut(near)?;
    fabric.queue_with_path(far, Depth::Examine);
    Some(far)
}

fn merge_switch(fabric: &mut Fabric, id: NodeId, found: &SwitchFindings, seems_reset: bool) {
    let port0 = id.port(0);
    let addresses = |info: &PortInfo| (info.lid(), info.master_sm_lid());
    let top = found.info.linear_fdb_top();
    let is_as_left = addresses(&fabric.info(port0)) == addresses(&found.port0)
        && fabric.nodes[id]
            .switch
            .as_ref()
            .is_some_and(|switch| switch.info.linear_fdb_top() == top);
    fabric.seems_managed |= top.0 != 0;
    if !fabric.device(id).examined {
        fabric.device_mut(id).multicast_blank = top.0 == 0;
    } else if seems_reset || !is_as_left {
        // It was reset, or another manager has written to it.
        fabric.forget_switch(id);
    }
    let known = fabric.nodes[id].switch.as_ref();
    if known.is_some_and(|switch| switch.info.life_time() != found.info.life_time()) {
        fabric.device_mut(id).life_time = None;
    }
    let node = &mut fabric.nodes[id];
    if let Some(switch) = &mut node.switch {
        switch.info = found.info;
    }
    if let Some(port) = node.port_mut(0) {
        port.info = found.port0;
    }
}

/// Says whether the port's link went down or came up.
fn merge_port(fabric: &mut Fabric, now: Duration, near: PortId, info: PortInfo) -> bool {
    let (before, peer) = (
        fabric.nodes.port(near).map(|port| (port.guid, port.info)),
        fabric.peer(near),
    );
    let (guid, before) = before.unwrap_or_default();
    let fell = info.state() < before.state() && info.state() <= PortState::INIT
        || !is_up(&info) && peer.is_some();
    let changed = fell || is_up(&info) != is_up(&before);
    match fabric.nodes.port_mut(near) {
        Some(port) if !fell => port.info = info,
        _ => fabric.renew_port(near, guid, info),
    }
    // A flap counts once, at whichever end is read first. The manager's own link is never damped.
    let flapped = peer.filter(|&far| {
        fell && (!is_up(&info) || fabric.info(far).state() > PortState::INIT)
            && fabric.local != Some(near)
            && fabric.local != Some(far)
    });
    let key = fabric.key(near);
    if let Some(far) = flapped {
        let far = fabric.key(far);
        fabric.damper.note_flap(now, far);
    }
    if flapped.is_some() || changed && fabric.damper.is_damped(key) {
        fabric.damper.note_flap(now, key);
    }
    if !is_up(&info) || fell && fabric.damper.is_damped(key) {
        cut_and_tell(fabric, near);
    }
    changed
}
