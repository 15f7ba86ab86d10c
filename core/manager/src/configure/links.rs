//! Takes links from Init through Armed to Active.

use std::sync::Arc;

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{AttributeId, PortState, SwitchInfo};

use super::pass::{Pass, Setback};
use super::port_info::{changes_link, is_link, needs_set, set_port};
use super::{Interrupted, partitions, qos};
use crate::Phase;
use crate::context::Context;
use crate::fabric::Fabric;
use crate::survey::Depth;
use crate::window::Failure;

/// Routing counts on every cable between switches, so one that will not become Active must go.
pub(super) fn bar_hopeless_trunks(fabric: &mut Fabric) -> Result<(), Interrupted> {
    let mut hopeless = Vec::new();
    for (&port, trouble) in &fabric.troubles {
        let cables = fabric
            .cables(port.node)
            .filter(|&(near, _)| port.number == 0 || near == port);
        let idle = cables.filter(|&(near, far)| {
            fabric.is_trunk(near) && !(fabric.is_active(near) && fabric.is_active(far))
        });
        hopeless.extend(idle.map(|(near, _)| (near, trouble.clone())));
    }
    for (port, trouble) in &hopeless {
        let place = format!("port {} of {}", port.number, fabric.key(*port).0);
        let text = format!(
            "the cable is left out, as {place} or its switch has a fault: {}",
            trouble.text
        );
        fabric.bar(*port, &crate::fabric::Trouble::new(trouble.kind, text));
    }
    if hopeless.is_empty() {
        Ok(())
    } else {
        Err(Interrupted)
    }
}

/// The settings of switch ports that cannot ride on the Set which arms them.
pub(super) async fn write_settings(
    pass: &mut Pass<'_, '_>,
    ports: &[PortId],
) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    let ports = pass.select(ports, |fabric, port| match fabric.info(port).state() {
        _ if fabric.end_port_of(port) == port => false,
        PortState::INIT => changes_link(fabric, &policy, port),
        _ => needs_set(fabric, &policy, port),
    });
    pass.each_port(Phase::Links, &ports, async |port| {
        set_port(cx, &policy, port, |info| info).await
    })
    .await
}

pub(super) async fn activate(
    pass: &mut Pass<'_, '_>,
    ports: &[PortId],
    lanes: u8,
) -> Result<(), Interrupted> {
    let cx = pass.cx;
    advance(pass, ports, PortState::INIT, PortState::ARMED).await?;
    let armed = pass.select(ports, |fabric, port| {
        fabric.is_switch(port.node) && fabric.info(port).state() == PortState::ARMED
    });
    let armed_hosts = pass.select(ports, |fabric, port| {
        !fabric.is_switch(port.node) && fabric.info(port).state() == PortState::ARMED
    });
    let switches = armed
        .chunk_by(|a, b| a.node == b.node)
        .map(|ports| ports[0].node)
        .filter(|_| !cx.dry_run);
    let check = async |id: NodeId| {
        check_intact(cx, id)
            .await
            .map_err(Setback::vital(id.port(0), "its SwitchInfo"))
    };
    pass.each_device(Phase::Links, switches, check).await?;
    // A switch that was reset has been forgotten, and its tables with it.
    if armed
        .iter()
        .any(|port| cx.fabric.borrow().device(port.node).life_time.is_none())
    {
        return Err(Interrupted);
    }
    partitions::write(pass, &armed_hosts).await?;
    qos::write(pass, &armed_hosts, lanes).await?;
    advance(pass, ports, PortState::ARMED, PortState::ACTIVE).await
}

async fn advance(
    pass: &mut Pass<'_, '_>,
    ports: &[PortId],
    from: PortState,
    to: PortState,
) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    let is_ready = |fabric: &Fabric, port: PortId| {
        pass.may_write(fabric, port)
            && fabric.info(port).state() >= from
            && (fabric.end_port_of(port) != port || fabric.holds_its_lid(port))
    };
    let ports = pass.select(ports, |fabric, port| {
        let far = fabric
            .peer(port)
            .or((port.number == 0 && is_link(fabric, port)).then_some(port));
        fabric.info(port).state() == from
            && is_ready(fabric, port)
            && far.is_some_and(|far| is_ready(fabric, far))
    });
    pass.each_port(Phase::Links, &ports, async |port| {
        set_port(cx, &policy, port, |info| info.with_state(to)).await
    })
    .await
}

/// A switch that was reset after its tables were written would take Armed and Active, and then
/// forward nothing. One that is reset after this check refuses Active.
async fn check_intact(cx: &Context, id: NodeId) -> Result<(), Failure> {
    let target = cx.target(id.port(0))?;
    let info = SwitchInfo::read_padded(&cx.get(&target, AttributeId::SWITCH_INFO, 0).await?);
    let mut is_intact = info.linear_fdb_top() == cx.fabric.borrow().top;
    if is_intact && info.port_state_change() {
        // The top may have been written after the reset.
        let lid = cx.get_port(&target, 0).await?.lid();
        is_intact = lid == cx.fabric.borrow().info(id.port(0)).lid();
        let fabric = &mut *cx.fabric.borrow_mut();
        let agenda = &mut cx.inbox.borrow_mut().urgent;
        // Once Active, a cable that has moved would look as if it never had.
        agenda.visit(fabric.nodes[id].guid(), Depth::Deep);
        // A host that restarted after its keys were written would take Armed and Active too.
        for (_, far) in Vec::from_iter(fabric.cables(id)) {
            if fabric.info(far).state() == PortState::ARMED && !fabric.is_switch(far.node) {
                fabric.notes_mut(far).doubt();
            }
        }
    }
    if !is_intact {
        let fabric = &mut *cx.fabric.borrow_mut();
        fabric.forget_switch(id);
        fabric.queue_node(id, Depth::Deep);
    }
    Ok(())
}
