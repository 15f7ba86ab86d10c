//! SL-to-VL and arbitration tables, for the QoS options and for routes on several lanes.

use std::sync::Arc;

use rsm_config::{LaneWeight, Policy, PortKind};
use rsm_subnet::PortId;
use rsm_wire::{AttributeId, Capabilities, NodeType, SlToVl, VirtualLanes, VlArbitration};

use super::pass::{Pass, Setback};
use super::port_info::is_link;
use super::{Interrupted, agreed_lanes};
use crate::context::Context;
use crate::fabric::Fabric;
use crate::{ChangeKind, Phase};

/// The modifier bit by which a switch that allows it takes one table for every input port.
const ALL_INPUTS: u32 = 1 << 17;

type Arbitration = Arc<[(u8, VlArbitration)]>;

pub(super) fn kind_of(fabric: &Fabric, port: PortId) -> PortKind {
    match fabric.nodes[port.node].info.node_type() {
        NodeType::SWITCH if port.number == 0 => PortKind::SwitchPort0,
        NodeType::SWITCH => PortKind::SwitchExternal,
        NodeType::ROUTER => PortKind::Router,
        _ => PortKind::Adapter,
    }
}

pub(super) async fn write(
    pass: &mut Pass<'_, '_>,
    ports: &[PortId],
    routing_lanes: u8,
) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    if !policy.config.qos && routing_lanes <= 1 {
        return Ok(());
    }
    let task = async |port| {
        write_map(cx, &policy, port, routing_lanes).await?;
        write_arbitration(cx, &policy, port).await?;
        cx.fabric.borrow_mut().notes_mut(port).doubt_qos = false;
        Ok(())
    };
    pass.each_port(Phase::Links, &pass.select(ports, |_, _| true), task)
        .await
}

/// Folds a lane onto those that the link has, as OpenSM does.
fn fold(fabric: &Fabric, policy: &Policy, port: PortId, lane: u8) -> u8 {
    let lanes = if is_link(fabric, port) {
        agreed_lanes(fabric, &policy.config, port)
    } else {
        fabric.info(port).operational_vls()
    };
    if lane == SlToVl::DROP {
        lane
    } else {
        lane & (lanes.count().next_power_of_two() - 1)
    }
}

fn wanted_map(fabric: &Fabric, policy: &Policy, port: PortId, routing_lanes: u8) -> Option<SlToVl> {
    let kind = kind_of(fabric, port);
    let has_table = match kind {
        PortKind::SwitchExternal if fabric.info(port).vl_cap() > VirtualLanes::ONE => true,
        PortKind::SwitchPort0 if !is_link(fabric, port) => false,
        _ => fabric
            .info(fabric.end_port_of(port))
            .capabilities()
            .contains(Capabilities::SL_MAPPING),
    };
    let mut lanes = policy.qos_tables(kind).sl2vl;
    // The routes are free of credit loops only if these SLs keep to their own lanes.
    (0..routing_lanes)
        .filter(|_| routing_lanes > 1)
        .for_each(|sl| lanes[usize::from(sl)] = sl);
    has_table.then(|| SlToVl::new(lanes.map(|lane| fold(fabric, policy, port, lane))))
}

/// Whether a port still holds the tables that it confirmed. They are read only if they are in doubt.
async fn still_holds(
    cx: &Context,
    port: PortId,
    attribute: AttributeId,
    tables: impl Iterator<Item = (u32, impl AsRef<[u8]>)>,
) -> bool {
    let Some(target) = cx
        .target(port)
        .ok()
        .filter(|_| cx.fabric.borrow().notes(port).doubt_qos)
    else {
        return true;
    };
    for (modifier, table) in tables {
        if !cx
            .get(&target, attribute, modifier)
            .await
            .is_ok_and(|held| held.starts_with(table.as_ref()))
        {
            return false;
        }
    }
    true
}

async fn write_map(
    cx: &Context,
    policy: &Policy,
    port: PortId,
    routing_lanes: u8,
) -> Result<(), Setback> {
    const MAP: AttributeId = AttributeId::SL_TO_VL_TABLE;
    let Some(map) = wanted_map(&cx.fabric.borrow(), policy, port, routing_lanes) else {
        return Ok(());
    };
    let (is_confirmed, inputs, output, takes_all) = {
        let node = &cx.fabric.borrow().nodes[port.node];
        let is_confirmed = node
            .port(port.number)
            .is_some_and(|held| held.sl_to_vl == Some(map));
        match &node.switch {
            Some(switch) => (
                is_confirmed,
                node.info.port_count(),
                port.number.into(),
                switch.info.optimized_sl_to_vl() & 1 != 0,
            ),
            None => (is_confirmed, 0, 0, false),
        }
    };
    let each_input = (0..=inputs).map(|input| u32::from(input) << 8 | output);
    if is_confirmed
        && still_holds(
            cx,
            port,
            MAP,
            each_input.clone().map(|modifier| (modifier, map)),
        )
        .await
    {
        return Ok(());
    }
    cx.note_change(port, ChangeKind::Qos, || {
        "its SL-to-VL table is written".to_owned()
    });
    for modifier in if takes_all {
        vec![ALL_INPUTS | output]
    } else {
        each_input.collect()
    } {
        cx.set(port, MAP, modifier, map)
            .await
            .map_err(Setback::at(port, "a Set of its SLtoVLMappingTable"))?;
    }
    if let Some(port) = cx.fabric.borrow_mut().nodes.port_mut(port) {
        port.sl_to_vl = Some(map);
    }
    Ok(())
}

fn wanted_arbitration(fabric: &Fabric, policy: &Policy, port: PortId) -> Option<Arbitration> {
    let (info, tables) = (fabric.info(port), policy.qos_tables(kind_of(fabric, port)));
    let blocks = |first: u8, capacity: u8, entries: &[LaneWeight]| {
        let entries: Vec<_> = entries
            .iter()
            .take(capacity.into())
            .map(|entry| u16::from_be_bytes([fold(fabric, policy, port, entry.lane), entry.weight]))
            .collect();
        let blocks = 0..capacity.div_ceil(VlArbitration::ENTRIES as u8).min(2);
        blocks
            .map(|block| {
                (
                    first + block,
                    entries
                        .iter()
                        .copied()
                        .skip(usize::from(block) * VlArbitration::ENTRIES)
                        .collect(),
                )
            })
            .collect::<Vec<_>>()
    };
    let has_tables = is_link(fabric, port) && info.vl_cap() > VirtualLanes::ONE;
    has_tables.then(|| {
        [
            blocks(1, info.vl_arbitration_low_cap(), &tables.vlarb_low),
            blocks(3, info.vl_arbitration_high_cap(), &tables.vlarb_high),
        ]
        .concat()
        .into()
    })
}

async fn write_arbitration(cx: &Context, policy: &Policy, port: PortId) -> Result<(), Setback> {
    const TABLE: AttributeId = AttributeId::VL_ARBITRATION_TABLE;
    let Some(blocks) = wanted_arbitration(&cx.fabric.borrow(), policy, port) else {
        return Ok(());
    };
    let tables = blocks
        .iter()
        .map(|&(block, entries)| (u32::from(block) << 16 | u32::from(port.number), entries));
    let is_confirmed = cx
        .fabric
        .borrow()
        .nodes
        .port(port)
        .is_some_and(|held| held.vl_arbitration.as_ref() == Some(&blocks));
    if is_confirmed && still_holds(cx, port, TABLE, tables.clone()).await {
        return Ok(());
    }
    cx.note_change(port, ChangeKind::Qos, || {
        "its VL arbitration tables are written".to_owned()
    });
    for (modifier, entries) in tables {
        cx.set(port, TABLE, modifier, entries)
            .await
            .map_err(Setback::at(port, "a Set of its VLArbitrationTable"))?;
    }
    if let Some(port) = cx.fabric.borrow_mut().nodes.port_mut(port) {
        port.vl_arbitration = Some(blocks);
    }
    Ok(())
}
