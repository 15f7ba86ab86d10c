//! Reads back what devices have confirmed. A doubled Set, one that a moved cable led astray, or
//! another manager's can land later and leave no other trace.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_routing::BLOCK;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Capabilities, PortInfo};

use super::port_info::{is_wrong, modifier_of};
use super::tables::{read_table, shows};
use super::{multicast, partitions};
use crate::context::Context;
use crate::smps::each_device;
use crate::survey::Depth;
use crate::window::Failure;

/// The switches that one errand reads back.
const BATCH: usize = 16;

/// Reads back a few doubted switches with their hosts, and calls for a sweep if one differs.
///
/// A device that does not answer is for the next sweep to find.
pub(crate) async fn audit(cx: &Context) {
    let batch = Vec::from_iter(cx.fabric.borrow().audits.iter().copied().take(BATCH));
    each_device(batch, async |id: NodeId| {
        audit_tables(cx, id).await;
        for port in ports_around(cx, id) {
            if port_differs(cx, port).await == Ok(true) {
                let fabric = &mut *cx.fabric.borrow_mut();
                fabric.notes_mut(port).doubt();
                let agenda = &mut cx.inbox.borrow_mut().urgent;
                agenda.visit(fabric.key(port).0, Depth::Deep);
            }
        }
        cx.fabric.borrow_mut().audits.remove(&id);
    })
    .await;
}

async fn audit_tables(cx: &Context, id: NodeId) {
    let known = cx.fabric.borrow().nodes[id]
        .switch
        .as_ref()
        .map(|switch| Arc::clone(&switch.table))
        .unwrap_or_default();
    let held = read_table(cx, id, known.len() / BLOCK)
        .await
        .unwrap_or_default();
    let multicast_differs = multicast::audit(cx, id).await.unwrap_or(false);
    let fabric = &mut *cx.fabric.borrow_mut();
    let lids = known.iter().zip(held).enumerate();
    let wrong: BTreeSet<_> = lids
        .take(usize::from(fabric.top.0) + 1)
        .skip(1)
        .filter(|&(_, (&known, held))| !shows(held, known))
        .map(|(lid, _)| (lid / BLOCK) as u16)
        .collect();
    if multicast_differs || !wrong.is_empty() {
        fabric.device_mut(id).unsure_blocks.extend(wrong);
        let agenda = &mut cx.inbox.borrow_mut().urgent;
        agenda.visit(fabric.nodes[id].guid(), Depth::Examine);
    }
}

/// A switch's port 0, its cabled ports and its hosts.
fn ports_around(cx: &Context, id: NodeId) -> Vec<PortId> {
    let fabric = cx.fabric.borrow();
    let hosts = fabric.cables(id).map(|(_, far)| far);
    std::iter::once(id.port(0))
        .chain(fabric.cables(id).map(|(near, _)| near))
        .chain(hosts.filter(|far| !fabric.is_switch(far.node)))
        .filter(|&port| !fabric.is_troubled(port))
        .collect()
}

async fn port_differs(cx: &Context, port: PortId) -> Result<bool, Failure> {
    let modifier = modifier_of(&cx.fabric.borrow(), port);
    let held = cx.get_port(&cx.target(port)?, modifier).await?;
    let has_drifted = {
        let fabric = &cx.fabric.borrow();
        let is_manager = |info: PortInfo| info.capabilities().contains(Capabilities::IS_SM);
        is_wrong(fabric, &cx.policy(), port, held)
            || is_manager(held) != is_manager(fabric.info(port))
    };
    Ok(has_drifted || partitions::differs(cx, port).await?)
}
