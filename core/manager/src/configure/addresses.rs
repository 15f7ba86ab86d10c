//! Gives end ports their LIDs, keys and master.

use std::cell::RefCell;
use std::sync::Arc;

use rsm_config::Policy;
use rsm_subnet::PortId;
use rsm_wire::{Capabilities, PortInfo, PortState};

use super::Interrupted;
use super::pass::{Pass, Setback};
use super::port_info::{changes_link, needs_set, set_port, wanted};
use crate::context::Context;
use crate::fabric::Fabric;
use crate::{Output, Phase};

/// Every end port but the hosts that are in use as they are, which wait for [`tell_active_hosts`].
pub(super) async fn write(pass: &mut Pass<'_, '_>, ports: &[PortId]) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    let is_in_use = |fabric: &Fabric, port: PortId| {
        let (wanted, held) = (wanted(fabric, &policy, port), fabric.info(port));
        port.number != 0
            && fabric.is_active(port)
            && (wanted.lid(), wanted.lmc()) == (held.lid(), held.lmc())
            && !changes_link(fabric, &policy, port)
    };
    let ports = pass.select(ports, |fabric, port| {
        needs_writing(fabric, &policy, port)
            && (!is_in_use(fabric, port) || fabric.local == Some(port))
    });
    let result = write_all(pass, &ports).await;
    let fabric = cx.fabric.borrow();
    if let Some(local) = fabric.local {
        cx.identity
            .set((cx.identity.get().0, fabric.info(local).lid()));
    }
    result
}

pub(super) async fn tell_active_hosts(
    pass: &mut Pass<'_, '_>,
    ports: &[PortId],
) -> Result<(), Interrupted> {
    let policy = Arc::clone(&pass.policy);
    let late = pass.select(ports, |fabric, port| needs_writing(fabric, &policy, port));
    pass.cx.fabric.borrow_mut().has_news |= !late.is_empty();
    write_all(pass, &late).await?;
    store_keys(pass.cx, ports);
    Ok(())
}

fn needs_writing(fabric: &Fabric, policy: &Policy, port: PortId) -> bool {
    fabric.notes(port).lid.0 != 0
        && (needs_set(fabric, policy, port) || must_register(fabric, policy, port))
}

/// Without this, a new master's groups stay empty while hosts believe that they have joined.
fn must_register(fabric: &Fabric, policy: &Policy, port: PortId) -> bool {
    let held = fabric.info(port);
    held.capabilities()
        .contains(Capabilities::CLIENT_REREGISTER)
        && !policy.config.no_clients_rereg
        && (!fabric.notes(port).told
            || held.master_sm_lid() != wanted(fabric, policy, port).master_sm_lid())
}

async fn write_all(pass: &mut Pass<'_, '_>, ports: &[PortId]) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    let retraining = RefCell::new(Vec::new());
    let task = async |port: PortId| -> Result<(), Setback> {
        let (registers, retrains) = {
            let fabric = cx.fabric.borrow();
            let held = fabric.info(port);
            let changes_lanes = needs_set(&fabric, &policy, port)
                && held.operational_vls() != wanted(&fabric, &policy, port).operational_vls();
            // The manager's own port is told last, with the other hosts that are in use.
            let is_early = fabric.is_active(port)
                && port.number != 0
                && fabric.newcomers.contains(&port)
                && fabric.holds_its_lid(port);
            // An adapter takes other lanes into use only when its link starts again.
            (
                must_register(&fabric, &policy, port) && !is_early,
                port.number != 0 && held.state() > PortState::INIT && changes_lanes,
            )
        };
        let state = if retrains {
            PortState::DOWN
        } else {
            PortState::NO_CHANGE
        };
        set_port(cx, &policy, port, |info: PortInfo| {
            info.with_client_reregister(registers).with_state(state)
        })
        .await?;
        cx.fabric.borrow_mut().notes_mut(port).told |= registers;
        retraining
            .borrow_mut()
            .extend((retrains && !cx.dry_run).then_some(port));
        Ok(())
    };
    let result = pass.each_port(Phase::Lids, ports, task).await;
    retraining
        .into_inner()
        .into_iter()
        .for_each(|port| pass.hold_back(port));
    result
}

/// After the Sets: until then the old keys must stay on record, and the new one is in the options.
fn store_keys(cx: &Context, ports: &[PortId]) {
    let (fabric, stored) = (cx.fabric.borrow(), &mut *cx.stored.borrow_mut());
    let mut has_changed = false;
    for port in ports
        .iter()
        .filter(|&&port| fabric.end_port_of(port) == port)
        .filter_map(|&port| fabric.nodes.port(port))
    {
        has_changed |= match port.info.m_key() {
            0 => stored.m_keys.remove(&port.guid).is_some(),
            key => {
                let key = rsm_config::Key::new(key);
                stored.m_keys.insert(port.guid, key) != Some(key)
            }
        };
    }
    if has_changed && !cx.dry_run {
        let lids = &stored.lids;
        stored.m_keys.retain(|guid, _| lids.contains_key(guid));
        cx.output(Output::Store {
            serial: cx.stores.replace(cx.stores.get() + 1),
            stored: stored.clone(),
        });
    }
}
