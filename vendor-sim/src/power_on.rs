//! The state that a device starts in, and how a link trains.

use rsm_topology as topology;
use rsm_wire::{
    Capabilities, Capabilities2, Gid, Mtu, NodeDescription, NodeInfo, PhysicalState, PortInfo,
    PortState, Speed, SwitchInfo, VirtualLanes, Width,
};

use crate::{Node, Port};

const ADAPTER_PKEYS: u16 = 128;
const PORT0_PKEYS: u16 = 8;
const ENFORCEMENT_PKEYS: u16 = 32;
const ADAPTER_GUIDS: u8 = 32;
const UNICAST_LIDS: u16 = 0xC000;
const MULTICAST_LIDS: u16 = 0x3FFF;
pub(crate) const ARBITRATION_ENTRIES: u8 = 8;

/// A node with every link down and no LID. It supports the speeds of its fastest cable.
pub(crate) fn node(plan: &topology::Node) -> Node {
    let top = plan.links().map(|(_, link)| link.speed).max();
    let top = top.unwrap_or(Speed::QDR);
    let info = NodeInfo::default()
        .with_base_version(1)
        .with_class_version(1)
        .with_node_type(plan.node_type)
        .with_port_count(plan.port_count())
        .with_system_guid(plan.system_guid)
        .with_node_guid(plan.guid)
        .with_partition_cap(if plan.is_switch() {
            PORT0_PKEYS
        } else {
            ADAPTER_PKEYS
        })
        .with_device_id(plan.device_id)
        .with_vendor_id(plan.vendor_id);
    let ports = (0..).zip(&plan.ports).map(|(number, port)| Port {
        info: port_info(plan, number, top),
        guid: port.guid,
        agent: Default::default(),
        pkeys: None,
        tables: None,
        counts: None,
        reregistrations: 0,
        pulled: false,
        agentless: false,
    });
    Node {
        info,
        description: NodeDescription::new(&plan.description),
        ports: ports.collect(),
        counter_model: Default::default(),
        switch: switch_info(plan),
        unicast: Vec::new(),
        multicast: Vec::new(),
        powered: true,
        faults: Vec::new(),
    }
}

fn switch_info(plan: &topology::Node) -> SwitchInfo {
    if !plan.is_switch() {
        return SwitchInfo::default();
    }
    SwitchInfo::default()
        .with_linear_fdb_cap(UNICAST_LIDS)
        .with_multicast_fdb_cap(MULTICAST_LIDS)
        .with_optimized_sl_to_vl(1)
        .with_partition_enforcement_cap(ENFORCEMENT_PKEYS)
        .with_inbound_enforcement_cap(true)
        .with_outbound_enforcement_cap(true)
        .with_enhanced_port0(plan.enhanced_port0)
}

fn port_info(plan: &topology::Node, number: usize, top: Speed) -> PortInfo {
    let cable = plan.ports[number].link;
    let widths = Width::X1.0 | Width::X4.0 | cable.map_or(0, |link| link.width.0);
    let [base, extended, extended2] = split((2u16 << top.0) - 1);
    let mut info = PortInfo::default()
        .with_state(PortState::DOWN)
        .with_physical_state(PhysicalState::POLLING)
        .with_link_down_default_state(PhysicalState::POLLING)
        .with_width_supported(widths)
        .with_width_enabled(widths)
        .with_width_active(Width::X4)
        .with_speed_supported(base)
        .with_speed_enabled(base)
        .with_speed_active(1)
        .with_speed_ext_supported(extended)
        .with_speed_ext_enabled(extended)
        .with_speed_ext2_supported(extended2)
        .with_speed_ext2_enabled(extended2)
        .with_mtu_cap(Mtu::B4096)
        .with_neighbor_mtu(Mtu::B256)
        .with_vl_cap(VirtualLanes::EIGHT)
        .with_operational_vls(VirtualLanes::ONE)
        .with_vl_arbitration_high_cap(ARBITRATION_ENTRIES)
        .with_vl_arbitration_low_cap(ARBITRATION_ENTRIES);
    if plan.is_switch() && number != 0 {
        return info;
    }
    let has_2x = plan.links().any(|(_, link)| link.width == Width::X2);
    let second = capabilities2(top, has_2x);
    info.set_capabilities(capabilities(plan, top, second));
    info.set_capabilities2(second);
    info.set_gid_prefix(Gid::DEFAULT_PREFIX);
    info.set_guid_cap(if plan.is_switch() { 1 } else { ADAPTER_GUIDS });
    info.set_response_time(16);
    if plan.is_switch() {
        show_link(&mut info, Width::X4, top);
        if !plan.enhanced_port0 {
            info.set_state(PortState::ACTIVE);
            info.set_neighbor_mtu(info.mtu_cap());
            info.set_vl_arbitration_high_cap(0);
            info.set_vl_arbitration_low_cap(0);
        }
    }
    info
}

fn capabilities(plan: &topology::Node, top: Speed, second: Capabilities2) -> Capabilities {
    let mut mask = Capabilities::TRAP
        | Capabilities::SYSTEM_IMAGE_GUID
        | Capabilities::CAPABILITY_NOTICE
        | Capabilities::SL_MAPPING;
    mask.set(Capabilities::CLIENT_REREGISTER, !plan.is_switch());
    mask.set(Capabilities::MULTICAST_FDB_TOP, plan.is_switch());
    mask.set(Capabilities::EXTENDED_SPEEDS, top >= Speed::FDR);
    mask.set(Capabilities::MASK_2, !second.is_empty());
    mask
}

fn capabilities2(top: Speed, has_2x: bool) -> Capabilities2 {
    let mut mask = Capabilities2::empty();
    mask.set(Capabilities2::WIDTH_2X, has_2x || top >= Speed::HDR);
    mask.set(
        Capabilities2::HDR | Capabilities2::PORT_INFO_EXTENDED,
        top >= Speed::HDR,
    );
    mask.set(Capabilities2::NDR, top >= Speed::NDR);
    mask.set(
        Capabilities2::XDR | Capabilities2::EXTENDED_SPEEDS_2,
        top >= Speed::XDR,
    );
    mask
}

/// A mask with a bit for each [`Speed`], as PortInfo's three fields.
fn split(speeds: u16) -> [u8; 3] {
    [speeds & 7, speeds >> 3 & 15, speeds >> 7 & 1].map(|field| field as u8)
}

fn enabled_speeds(info: &PortInfo) -> u8 {
    info.speed_enabled() & 7 | (info.speed_ext_enabled() & 15) << 3 | info.speed_ext2_enabled() << 7
}

/// The widest and fastest link that both ports enable and the cable carries.
pub(crate) fn train(a: &PortInfo, b: &PortInfo, cable: &topology::Link) -> Option<(Width, Speed)> {
    let widths = a.width_enabled() & b.width_enabled();
    let speeds = enabled_speeds(a) & enabled_speeds(b);
    let width = (Width::ALL.into_iter())
        .rfind(|width| widths & width.0 != 0 && width.lanes() <= cable.width.lanes())?;
    let speed = (Speed::ALL.into_iter())
        .rfind(|speed| speeds >> speed.0 & 1 != 0 && *speed <= cable.speed)?;
    Some((width, speed))
}

/// Makes `info` that of a port whose link has just trained.
pub(crate) fn show_link(info: &mut PortInfo, width: Width, speed: Speed) {
    // Each older field shows the fastest speed that it can.
    let [base, ..] = split(1 << speed.min(Speed::QDR).0);
    let [_, extended, _] = split(1 << speed.min(Speed::NDR).0);
    info.set_speed_active(base);
    info.set_speed_ext_active(extended);
    info.set_speed_ext2_active((speed == Speed::XDR).into());
    info.set_width_active(width);
    info.set_state(PortState::INIT);
    info.set_physical_state(PhysicalState::LINK_UP);
}
