//! Reads one switch, or the manager's own adapter, and looks through its ports. It changes no model.

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{
    AttributeId, Lid, Method, NodeDescription, NodeInfo, PortInfo, PortState, Status, SwitchInfo,
};

use super::Depth;
use super::probe::{Sight, probe, read_adapter_port, read_description, read_end_port};
use crate::context::Context;
use crate::fabric::is_up;
use crate::smps::{Target, on_device, port_modifier};
use crate::window::Failure;

pub(super) struct Findings {
    pub(super) description: Option<NodeDescription>,
    pub(super) switch: Option<SwitchFindings>,
    /// In port order.
    pub(super) ports: Vec<(u8, PortInfo, Sight)>,
}

pub(super) struct SwitchFindings {
    pub(super) info: SwitchInfo,
    pub(super) port0: PortInfo,
    /// Whether it said that some port had changed.
    pub(super) had_change: bool,
}

/// `None` if a poll shows that nothing changed.
pub(super) async fn visit(
    cx: &Context,
    id: NodeId,
    depth: Depth,
) -> Result<Option<Findings>, Failure> {
    let (known, own_port, is_new) = {
        let fabric = cx.fabric.borrow();
        let own_port = fabric
            .local
            .filter(|local| local.node == id)
            .unwrap_or(id.port(0));
        (fabric.nodes[id].info, own_port, !fabric.device(id).examined)
    };
    let mut target = cx.target(own_port)?;
    let (switch, mut ports);
    if own_port.number == 0 {
        let Some(found) = read_switch(cx, &mut target, id, depth == Depth::Poll && !is_new).await?
        else {
            return Ok(None);
        };
        // Switches of one tier are cabled alike, and in step they would all probe one neighbour.
        let mut numbers = Vec::from_iter(1..=known.port_count());
        numbers.rotate_left(id.index() % usize::from(known.port_count()));
        ports = on_device(numbers, async |number| {
            let modifier = port_modifier(number, &found.port0);
            let info = cx.get_port(&target, modifier).await?;
            look_through(cx, &target, id.port(number), modifier, info, depth).await
        })
        .await?;
        ports.sort_by_key(|&(number, ..)| number);
        switch = Some(found);
    } else {
        let before = cx.fabric.borrow().info(own_port);
        let info = read_adapter_port(cx, &mut target, own_port.number, &before).await?;
        if depth == Depth::Poll && info == before {
            return Ok(None);
        }
        let modifier = port_modifier(own_port.number, &info);
        (switch, ports) = (
            None,
            vec![look_through(cx, &target, own_port, modifier, info, depth).await?],
        );
    }
    let description = if is_new || depth == Depth::Deep {
        Some(read_description(cx, &target).await?)
    } else {
        None
    };
    // Last, so that a cable which moved at any time before cannot pass another device off as this one.
    let reached = NodeInfo::read_padded(&cx.get(&target, AttributeId::NODE_INFO, 0).await?);
    if reached.node_guid() != known.node_guid() {
        return Err(Failure::Silent);
    }
    Ok(Some(Findings {
        description,
        switch,
        ports,
    }))
}

async fn read_switch(
    cx: &Context,
    target: &mut Target,
    id: NodeId,
    only_if_changed: bool,
) -> Result<Option<SwitchFindings>, Failure> {
    let mut info = SwitchInfo::read_padded(&cx.get(target, AttributeId::SWITCH_INFO, 0).await?);
    // Some switches start with a top that no Set may carry back.
    if info.linear_fdb_top() > Lid::LAST_UNICAST {
        info.set_linear_fdb_top(Lid(0));
    }
    let had_change = info.port_state_change();
    let known = cx.fabric.borrow().nodes[id]
        .switch
        .as_ref()
        .map(|switch| switch.info.with_port_state_change(false));
    if only_if_changed && known == Some(info) {
        return Ok(None);
    }
    if info.linear_fdb_cap() < 2 {
        return Err(Failure::Refused(Status::INVALID_VALUE));
    }
    let mut port0 = read_end_port(cx, target, 0).await?;
    // The bit belongs to the master, unless the fabric has never had one.
    let is_cold = info.linear_fdb_top().0 == 0 && !cx.fabric.borrow().seems_managed;
    if had_change && !cx.dry_run && (cx.is_master() || is_cold) {
        let clear = target.smp(Method::SET, AttributeId::SWITCH_INFO, 0);
        match cx.insist(&clear.with_payload(info)).await {
            // A switch that takes no Set is named when it has to take one.
            Ok(_) | Err(Failure::Refused(_)) => info.set_port_state_change(false),
            Err(failure) => return Err(failure),
        }
        if port0.lid().0 != 0 {
            // A reset just before would show nowhere else, as the Set has put the old top back.
            port0 = read_end_port(cx, target, 0).await?;
        }
    }
    Ok(Some(SwitchFindings {
        info,
        port0,
        had_change,
    }))
}

async fn look_through(
    cx: &Context,
    from: &Target,
    near: PortId,
    modifier: u32,
    mut info: PortInfo,
    depth: Depth,
) -> Result<(u8, PortInfo, Sight), Failure> {
    let is_wanted = {
        let fabric = cx.fabric.borrow();
        if fabric.peer(near).is_some() {
            let is_in_doubt = info.state() != PortState::ACTIVE || !fabric.is_active(near);
            (depth == Depth::Deep || is_in_doubt) && from.path.then(near.number).is_some()
        } else {
            fabric.is_unexplored(near)
        }
    };
    let sight = if is_wanted && is_up(&info) {
        probe(cx, from, near, modifier, &mut info).await?
    } else {
        Sight::NotProbed
    };
    Ok((near.number, info, sight))
}
