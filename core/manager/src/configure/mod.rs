//! Makes the devices hold what the policy and the routes want, and writes only what differs.
//!
//! Each stage ends before the next begins: P_Keys, LIDs, tables, Armed, Active. So no link carries
//! traffic before all that governs it is confirmed.

mod addresses;
mod aliases;
mod audit;
mod isolation;
mod lids;
mod links;
mod multicast;
mod partitions;
mod pass;
mod port_info;
mod qos;
mod tables;
mod trees;

pub(crate) use audit::audit;
pub(crate) use lids::lmc_of;
pub(crate) use multicast::Multicast;
pub(crate) use pass::Interrupted;
pub(crate) use port_info::agreed_lanes;

use std::sync::Arc;

use rsm_subnet::PortId;

use self::pass::Pass;
use crate::context::Context;
use crate::fabric::Fabric;
use crate::publish::publish;
use crate::smps::Patience;
use crate::{Phase, plan};

/// After an interruption, the visits that will show its cause are queued.
pub(crate) async fn configure(
    cx: &Context,
    patience: &mut Patience<'_>,
) -> Result<(), Interrupted> {
    if !cx.fabric.borrow().is_settled() {
        let mut pass = Pass::new(cx, patience);
        set_up(&mut pass).await?;
        pass.finish()?;
    }
    if cx.fabric.borrow().has_news && !cx.dry_run {
        publish(cx);
    }
    Ok(())
}

async fn set_up(pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
    let cx = pass.cx;
    links::bar_hopeless_trunks(&mut cx.fabric.borrow_mut())?;
    lids::assign(cx, &pass.policy.config)?;
    tables::read_unknown(pass).await?;
    let lanes_before = lanes(cx);
    let pending = plan::start(cx, &pass.policy);

    // While routing runs. SwitchInfo goes first, so that a switch which takes no Set moves no route.
    tables::write_tops(pass).await?;
    let ports = unsettled_ports(&cx.fabric.borrow());
    partitions::write(pass, &ports).await?;
    addresses::write(pass, &ports).await?;

    pass.enter(Phase::Route);
    let Some(routing) = pending.finish(cx).await else {
        return Ok(());
    };
    let ports = if routing.lanes > lanes_before {
        cx.fabric.borrow_mut().unsettle_all();
        unsettled_ports(&cx.fabric.borrow())
    } else {
        ports
    };
    let mut writes = tables::Writes::new(cx, &routing);
    writes.write_unordered(pass).await?;
    qos::write(pass, &ports, routing.lanes).await?;
    links::write_settings(pass, &ports).await?;
    if writes.has_waves() {
        // The new routes may use cables that are not Active yet.
        let trunks: Vec<_> = ports
            .iter()
            .copied()
            .filter(|&port| cx.fabric.borrow().is_trunk(port))
            .collect();
        links::activate(pass, &trunks, routing.lanes).await?;
        writes.write_waves(pass).await?;
    }
    cx.planner.borrow_mut().applied = Some(Arc::clone(&routing));
    links::activate(pass, &ports, routing.lanes).await?;

    admit_newcomers(cx);
    if !cx.dry_run {
        publish(cx);
    }
    isolation::isolate(cx).await;
    // Only now can the SA answer the hosts that this makes register again.
    addresses::tell_active_hosts(pass, &ports).await?;
    cx.multicast.borrow_mut().doubt_all(&cx.fabric.borrow());
    multicast::write(pass).await?;
    if pass.is_clean() {
        cx.fabric.borrow_mut().unsettled.clear();
    }
    Ok(())
}

/// Writes the multicast trees and alias GUIDs that the SA has asked for since the last sweep.
pub(crate) async fn serve_members(cx: &Context) {
    let mut patience = Patience::new(cx);
    let mut pass = Pass::new(cx, &mut patience);
    aliases::write(cx).await;
    if multicast::write(&mut pass).await.is_err() {
        cx.fabric.borrow_mut().unsettle_all();
        cx.inbox.borrow_mut().urgent.light = true;
    } else if cx.fabric.borrow().has_news {
        publish(cx);
    }
}

fn lanes(cx: &Context) -> u8 {
    cx.planner
        .borrow()
        .applied
        .as_ref()
        .map_or(1, |routing| routing.lanes)
}

/// The end ports and cabled ports of the nodes that may differ from what is wanted, node by node.
fn unsettled_ports(fabric: &Fabric) -> Vec<PortId> {
    let ports = fabric.unsettled.iter().flat_map(|&id| {
        fabric.nodes[id]
            .known_ports()
            .map(move |(number, _)| id.port(number))
    });
    ports
        .filter(|&port| fabric.end_port_of(port) == port || fabric.peer(port).is_some())
        .collect()
}

fn admit_newcomers(cx: &Context) {
    let fabric = &mut *cx.fabric.borrow_mut();
    let is_ready = |&port: &PortId| {
        fabric.holds_its_lid(port) && (fabric.is_switch(port.node) || fabric.is_active(port))
    };
    let (ready, waiting): (Vec<_>, Vec<_>) = fabric.newcomers.iter().copied().partition(is_ready);
    // A new switch could not send a trap until now.
    cx.inbox.borrow_mut().urgent.light |= ready.iter().any(|port| port.number == 0);
    fabric.newcomers = waiting.into_iter().collect();
    fabric.configured = true;
}
