//! What a Set of PortInfo may change (IBA vol. 1, 14.2.5.6).

use rsm_wire::{
    Capabilities, Capabilities2, Mtu, PhysicalState, PortInfo, PortState, VirtualLanes,
};

use crate::Refusal;

const ALL_WIDTHS: u8 = 255;
const ALL_SPEEDS: u8 = 15;
const ALL_EXTENDED_SPEEDS: u8 = 31;
const NO_EXTENDED_SPEEDS: u8 = 30;

/// Which of PortInfo's fields a port has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A port of an adapter or a router, or an enhanced port 0: addresses and a link.
    End,
    /// Addresses, and no link.
    BasePort0,
    /// A link, and no addresses.
    SwitchExternal,
}

/// `port` after a Set of `wanted`. `owner` is the port that holds the capability masks.
pub(crate) fn merged(
    mut port: PortInfo,
    wanted: &PortInfo,
    role: Role,
    owner: &PortInfo,
) -> Result<PortInfo, Refusal> {
    if role != Role::SwitchExternal {
        merge_addresses(&mut port, wanted)?;
    }
    if role == Role::BasePort0 {
        Refusal::unless(wanted.lmc() == 0, "a base port 0 has no LMC")?;
        Refusal::unless(
            wanted.state() == PortState::NO_CHANGE
                && wanted.physical_state() == PhysicalState::NO_CHANGE,
            "a base port 0 has no state to set",
        )?;
        return Ok(port);
    }
    merge_states(&mut port, wanted)?;
    merge_speeds(&mut port, wanted, owner)?;
    merge_lanes(&mut port, wanted)?;
    if role == Role::SwitchExternal {
        port.set_enforce_inbound(wanted.enforce_inbound());
        port.set_enforce_outbound(wanted.enforce_outbound());
        port.set_filter_raw_inbound(wanted.filter_raw_inbound());
        port.set_filter_raw_outbound(wanted.filter_raw_outbound());
    }
    Ok(port)
}

fn merge_addresses(port: &mut PortInfo, wanted: &PortInfo) -> Result<(), Refusal> {
    Refusal::unless(wanted.lid().is_unicast(), "LID is not a unicast LID")?;
    Refusal::unless(
        wanted.lid().0.is_multiple_of(1 << wanted.lmc()),
        "LID is not a multiple of 2^LMC",
    )?;
    Refusal::unless(
        wanted.master_sm_lid().is_unicast(),
        "MasterSMLID is not a unicast LID",
    )?;
    Refusal::unless(
        !wanted.client_reregister()
            || port
                .capabilities()
                .contains(Capabilities::CLIENT_REREGISTER),
        "the port does not take ClientReregister",
    )?;
    port.set_m_key(wanted.m_key());
    port.set_m_key_protection(wanted.m_key_protection());
    port.set_m_key_lease_period(wanted.m_key_lease_period());
    port.set_gid_prefix(wanted.gid_prefix());
    port.set_lid(wanted.lid());
    port.set_lmc(wanted.lmc());
    port.set_master_sm_lid(wanted.master_sm_lid());
    port.set_master_sm_sl(wanted.master_sm_sl());
    port.set_subnet_timeout(wanted.subnet_timeout());
    port.set_client_reregister(wanted.client_reregister());
    // A counter can only be cleared.
    if wanted.m_key_violations() == 0 {
        port.set_m_key_violations(0);
    }
    if wanted.p_key_violations() == 0 {
        port.set_p_key_violations(0);
    }
    if wanted.q_key_violations() == 0 {
        port.set_q_key_violations(0);
    }
    Ok(())
}

fn merge_states(port: &mut PortInfo, wanted: &PortInfo) -> Result<(), Refusal> {
    match (port.state(), wanted.state()) {
        (_, PortState::NO_CHANGE) => {}
        (_, PortState::DOWN)
        | (PortState::INIT, PortState::ARMED)
        | (PortState::ARMED, PortState::ACTIVE) => port.set_state(wanted.state()),
        _ => return Err(Refusal::invalid("PortState cannot follow the present one")),
    }
    match wanted.physical_state() {
        PhysicalState::NO_CHANGE => {}
        PhysicalState::SLEEP | PhysicalState::POLLING | PhysicalState::DISABLED => {
            Refusal::unless(
                wanted.state() <= PortState::DOWN,
                "PortPhysicalState cannot be set together with Armed or Active",
            )?;
            port.set_physical_state(wanted.physical_state());
            port.set_state(PortState::DOWN);
        }
        _ => {
            return Err(Refusal::invalid(
                "PortPhysicalState can only be set to Sleep, Polling or Disabled",
            ));
        }
    }
    match wanted.link_down_default_state() {
        PhysicalState::NO_CHANGE => {}
        state @ (PhysicalState::SLEEP | PhysicalState::POLLING) => {
            port.set_link_down_default_state(state);
        }
        _ => {
            return Err(Refusal::invalid(
                "LinkDownDefaultState is neither Sleep nor Polling",
            ));
        }
    }
    Ok(())
}

fn merge_speeds(port: &mut PortInfo, wanted: &PortInfo, owner: &PortInfo) -> Result<(), Refusal> {
    /// The new value of a mask of enabled widths or speeds.
    fn enabled(wanted: u8, present: u8, supported: u8, all: u8) -> Option<u8> {
        match wanted {
            0 => Some(present),
            _ if wanted == all => Some(supported),
            _ => (wanted & !supported == 0).then_some(wanted),
        }
    }

    let widths = enabled(
        wanted.width_enabled(),
        port.width_enabled(),
        port.width_supported(),
        ALL_WIDTHS,
    );
    port.set_width_enabled(widths.ok_or(Refusal::invalid("LinkWidthEnabled is not supported"))?);
    let speeds = enabled(
        wanted.speed_enabled(),
        port.speed_enabled(),
        port.speed_supported(),
        ALL_SPEEDS,
    );
    port.set_speed_enabled(speeds.ok_or(Refusal::invalid("LinkSpeedEnabled is not supported"))?);
    if owner.capabilities().contains(Capabilities::EXTENDED_SPEEDS) {
        let speeds = match wanted.speed_ext_enabled() {
            NO_EXTENDED_SPEEDS => Some(0),
            mask => enabled(
                mask,
                port.speed_ext_enabled(),
                port.speed_ext_supported(),
                ALL_EXTENDED_SPEEDS,
            ),
        };
        port.set_speed_ext_enabled(
            speeds.ok_or(Refusal::invalid("LinkSpeedExtEnabled is not supported"))?,
        );
    }
    let has_xdr = owner
        .valid_capabilities2()
        .contains(Capabilities2::EXTENDED_SPEEDS_2);
    if has_xdr && wanted.speed_ext2_enabled() != 0 {
        port.set_speed_ext2_enabled(wanted.speed_ext2_enabled() & port.speed_ext2_supported());
    }
    Ok(())
}

fn merge_lanes(port: &mut PortInfo, wanted: &PortInfo) -> Result<(), Refusal> {
    Refusal::unless(
        (Mtu::B256..=port.mtu_cap()).contains(&wanted.neighbor_mtu()),
        "NeighborMTU is zero or above MTUCap",
    )?;
    Refusal::unless(
        wanted.operational_vls() <= port.vl_cap(),
        "OperationalVLs is above VLCap",
    )?;
    port.set_neighbor_mtu(wanted.neighbor_mtu());
    if wanted.operational_vls() != VirtualLanes::NO_CHANGE {
        port.set_operational_vls(wanted.operational_vls());
    }
    port.set_vl_high_limit(wanted.vl_high_limit());
    port.set_vl_stall_count(wanted.vl_stall_count());
    port.set_hoq_life(wanted.hoq_life());
    port.set_local_phy_errors(wanted.local_phy_errors());
    port.set_overrun_errors(wanted.overrun_errors());
    Ok(())
}
