//! The PortInfo that each port should hold, and the Set that gives it.

use std::hash::{DefaultHasher, Hash, Hasher};

use rsm_config::{Config, Policy};
use rsm_subnet::PortId;
use rsm_wire::{
    AttributeId, Capabilities, Field, Mtu, PhysicalState, PortInfo, PortState, Status, VirtualLanes,
};

use super::lmc_of;
use super::pass::Setback;
use super::qos::kind_of;
use crate::ChangeKind;
use crate::context::Context;
use crate::fabric::Fabric;
use crate::smps::port_modifier;
use crate::window::Failure;

/// The value of LinkSpeedExtEnabled that turns extended speeds off.
const NO_EXTENDED_SPEEDS: u8 = 30;

/// From what both ends could do. OperationalVLs as found says nothing on a cold fabric.
pub(crate) fn agreed_lanes(fabric: &Fabric, config: &Config, port: PortId) -> VirtualLanes {
    let cap = |port| fabric.info(port).vl_cap();
    let caps = cap(port).min(fabric.peer(port).map_or(VirtualLanes::FIFTEEN, cap));
    caps.min(VirtualLanes(config.max_op_vls.unwrap_or(5)))
        .max(VirtualLanes::ONE)
}

fn agreed_mtu(fabric: &Fabric, port: PortId) -> Mtu {
    let cap = |port| fabric.info(port).mtu_cap();
    cap(port)
        .min(fabric.peer(port).map_or(Mtu::B4096, cap))
        .clamp(Mtu::B256, Mtu::B4096)
}

/// Whether a port has a link's settings and states. A switch's base port 0 has not.
pub(super) fn is_link(fabric: &Fabric, port: PortId) -> bool {
    port.number != 0
        || fabric.nodes[port.node]
            .switch
            .as_ref()
            .is_some_and(|switch| switch.info.enhanced_port0())
}

pub(super) fn modifier_of(fabric: &Fabric, port: PortId) -> u32 {
    port_modifier(port.number, &fabric.info(fabric.end_port_of(port)))
}

/// It asks for no change of state.
pub(super) fn wanted(fabric: &Fabric, policy: &Policy, port: PortId) -> PortInfo {
    corrected(fabric, policy, port, fabric.info(port))
}

fn corrected(fabric: &Fabric, policy: &Policy, port: PortId, held: PortInfo) -> PortInfo {
    let config = &policy.config;
    let mut info = held.unchanging();
    if fabric.end_port_of(port) == port {
        info.set_m_key(config.m_key.unwrap_or_default().expose());
        info.set_m_key_protection(config.m_key_protection_level);
        info.set_m_key_lease_period(config.m_key_lease_period);
        info.set_gid_prefix(config.subnet_prefix);
        info.set_lid(fabric.notes(port).lid);
        info.set_lmc(lmc_of(fabric, config, port));
        info.set_master_sm_lid(
            fabric
                .local
                .map(|local| fabric.notes(local).lid)
                .unwrap_or_default(),
        );
        info.set_master_sm_sl(config.sm_sl);
        info.set_subnet_timeout(config.subnet_timeout);
    } else {
        set_switch_port(fabric, config, port, held, &mut info);
    }
    if is_link(fabric, port) {
        info.set_neighbor_mtu(agreed_mtu(fabric, port));
        info.set_operational_vls(agreed_lanes(fabric, config, port));
        if config.qos {
            info.set_vl_high_limit(policy.qos_tables(kind_of(fabric, port)).high_limit);
        }
    }
    if port.number != 0 {
        info.set_local_phy_errors(config.local_phy_errors_threshold);
        info.set_overrun_errors(config.overrun_errors_threshold);
        if held.link_down_default_state() != PhysicalState::POLLING {
            info.set_link_down_default_state(PhysicalState::POLLING);
        }
    }
    info
}

fn set_switch_port(
    fabric: &Fabric,
    config: &Config,
    port: PortId,
    held: PortInfo,
    info: &mut PortInfo,
) {
    let is_edge = !fabric.is_trunk(port);
    info.set_hoq_life(if is_edge {
        config.leaf_head_of_queue_lifetime
    } else {
        config.head_of_queue_lifetime
    });
    info.set_vl_stall_count(if is_edge {
        config.leaf_vl_stall_count
    } else {
        config.vl_stall_count
    });
    if let Some(switch) = &fabric.nodes[port.node].switch {
        let enforces = is_edge
            && !config.no_partition_enforcement
            && switch.info.partition_enforcement_cap() > 0;
        info.set_enforce_inbound(
            enforces && config.part_enforce.inbound() && switch.info.inbound_enforcement_cap(),
        );
        info.set_enforce_outbound(
            enforces && config.part_enforce.outbound() && switch.info.outbound_enforcement_cap(),
        );
    }
    // 0 leaves a mask as it is, and the code `all` has the port itself enable what it supports.
    let mask = |forced: u8, all: u8, supported: u8, enabled: u8| {
        if forced & supported == enabled {
            0
        } else if forced == all {
            all
        } else {
            forced & supported
        }
    };
    info.set_width_enabled(mask(
        config.force_link_width,
        0xFF,
        held.width_supported(),
        held.width_enabled(),
    ));
    info.set_speed_enabled(mask(
        config.force_link_speed,
        0x0F,
        held.speed_supported(),
        held.speed_enabled(),
    ));
    if fabric
        .info(port.node.port(0))
        .capabilities()
        .contains(Capabilities::EXTENDED_SPEEDS)
    {
        info.set_speed_ext_enabled(
            match (config.force_link_speed_ext, held.speed_ext_enabled()) {
                (NO_EXTENDED_SPEEDS, 0 | NO_EXTENDED_SPEEDS) => 0,
                (NO_EXTENDED_SPEEDS, _) => NO_EXTENDED_SPEEDS,
                (forced, enabled) => mask(forced, 0x1F, held.speed_ext_supported(), enabled),
            },
        );
    }
}

/// A hash of how a port differs from what is wanted; 0 if it does not.
fn difference(fabric: &Fabric, policy: &Policy, port: PortId, held: PortInfo) -> u64 {
    let (wanted, held) = (corrected(fabric, policy, port, held), held.unchanging());
    if wanted == held {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    let bytes = wanted.as_bytes().iter().zip(held.as_bytes()).enumerate();
    bytes
        .filter(|(_, (wanted, held))| wanted != held)
        .for_each(|byte| byte.hash(&mut hasher));
    hasher.finish()
}

/// Some devices take a field and read it back unchanged. They are asked once.
pub(super) fn is_wrong(fabric: &Fabric, policy: &Policy, port: PortId, held: PortInfo) -> bool {
    ![0, fabric.notes(port).settled].contains(&difference(fabric, policy, port, held))
}

pub(super) fn needs_set(fabric: &Fabric, policy: &Policy, port: PortId) -> bool {
    is_wrong(fabric, policy, port, fabric.info(port))
}

/// Whether a Set would change the lanes or the MTU, which must be agreed before a link is armed.
pub(super) fn changes_link(fabric: &Fabric, policy: &Policy, port: PortId) -> bool {
    let link = |info: PortInfo| (info.neighbor_mtu(), info.operational_vls());
    needs_set(fabric, policy, port) && link(wanted(fabric, policy, port)) != link(fabric.info(port))
}

/// The fields in which `asked` calls for something other than `held`.
fn differing_fields(asked: PortInfo, held: PortInfo) -> impl Iterator<Item = &'static Field> {
    let differs = move |field: &Field, held: PortInfo| {
        field.number(asked.as_bytes()) != field.number(held.as_bytes())
    };
    PortInfo::FIELDS
        .iter()
        .filter(move |field| differs(field, held) && differs(field, held.unchanging()))
}

fn note_changes(cx: &Context, port: PortId, asked: PortInfo, held: PortInfo) {
    // A call to register again is no setting.
    let asked = asked.with_client_reregister(false);
    for field in differing_fields(asked, held).take_while(|_| cx.dry_run) {
        let kind = match field.name {
            "lid" | "lmc" => ChangeKind::Lid,
            "state" => ChangeKind::PortState,
            _ => ChangeKind::PortSettings,
        };
        let [from, to] = [held, asked].map(|info| field.text(info.as_bytes()).unwrap_or_default());
        cx.note_change(port, kind, || match field.name {
            "m_key" => "m_key changes".to_owned(),
            name => format!("{name} {from} becomes {to}"),
        });
    }
}

/// Writes the wanted settings, with whatever `amend` adds.
pub(super) async fn set_port(
    cx: &Context,
    policy: &Policy,
    port: PortId,
    amend: impl Fn(PortInfo) -> PortInfo,
) -> Result<(), Setback> {
    let (settings, held, modifier) = {
        let fabric = cx.fabric.borrow();
        (
            wanted(&fabric, policy, port),
            fabric.info(port),
            modifier_of(&fabric, port),
        )
    };
    let asked = amend(settings);
    note_changes(cx, port, asked, held);
    let setback = Setback::at(port, "a Set of its PortInfo");
    let mut answer = cx
        .set(port, AttributeId::PORT_INFO, modifier, asked)
        .await
        .map(PortInfo::from);
    if let Err(Failure::Refused(_)) = answer
        && asked.state() >= PortState::ARMED
    {
        // A port refuses the state that it is in already, after a lost reply or on seeing traffic.
        let again = cx
            .set(port, AttributeId::PORT_INFO, modifier, settings)
            .await
            .map(PortInfo::from);
        answer = again
            .ok()
            .filter(|info| info.state() >= asked.state())
            .ok_or(())
            .or(answer);
    }
    let is_end_port = cx.fabric.borrow().end_port_of(port) == port;
    let is_taken = |info: &PortInfo| {
        (!is_end_port || (info.lid(), info.master_sm_lid()) == (asked.lid(), asked.master_sm_lid()))
            && (asked.state() < PortState::ARMED || info.state() >= asked.state())
    };
    let (status, now_held) = match answer {
        Ok(info) if is_taken(&info) => {
            confirm(&mut cx.fabric.borrow_mut(), policy, port, info);
            return Ok(());
        }
        Ok(info) => (Status::INVALID_VALUE, info),
        // A device applies the fields that it finds valid, so the rest are those at fault.
        Err(Failure::Refused(status)) => (
            status,
            cx.get_port(&cx.target(port).map_err(&setback)?, modifier)
                .await
                .map_err(&setback)?,
        ),
        Err(failure) => return Err(setback(failure)),
    };
    let fields: Vec<_> = differing_fields(asked.with_client_reregister(false), now_held)
        .map(|field| field.name)
        .collect();
    let what = if fields.is_empty() {
        "a Set of its PortInfo".to_owned()
    } else {
        format!("a Set of PortInfo's {}", fields.join(", "))
    };
    let is_vital = port.number == 0 && now_held.lid() != asked.lid();
    Err(Setback {
        port,
        failure: Failure::Refused(status),
        what,
        is_vital,
    })
}

fn confirm(fabric: &mut Fabric, policy: &Policy, id: PortId, mut info: PortInfo) {
    let Some(port) = fabric.nodes.port_mut(id) else {
        return;
    };
    // A dry run's answer is its own request.
    if info.state() == PortState::NO_CHANGE {
        info.set_state(port.info.state());
    }
    if info.link_down_default_state() == PhysicalState::NO_CHANGE {
        info.set_link_down_default_state(port.info.link_down_default_state());
    }
    // The reply hides a new key from the old one that asked.
    if info.m_key() == 0 && info.m_key_protection() != 0 {
        info.set_m_key(policy.config.m_key.unwrap_or_default().expose());
    }
    let has_fallen = info.state() < port.info.state();
    port.info = info.with_client_reregister(false);
    if has_fallen {
        fabric.notes_mut(id).doubt();
    }
    fabric.notes_mut(id).settled = difference(fabric, policy, id, fabric.info(id));
}
