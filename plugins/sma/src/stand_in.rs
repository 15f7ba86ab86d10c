//! A device in memory, for a transport that has no device hook.

use rsm_plugin::PortAttributes;
use rsm_wire::{
    AttributeId, Capabilities, GuidInfo, Mtu, NodeInfo, NodeType, PKey, PKeyBlock, PhysicalState,
    PortInfo, PortState, VirtualLanes, Width,
};

use crate::{Attribute, Device, Refusal, padded};

/// An adapter that starts as the transport describes its port, and promises little: one data
/// lane, an MTU of 2,048 and 4x SDR.
pub(crate) struct StandIn {
    node: NodeInfo,
    port: PortInfo,
    pkeys: Vec<PKey>,
}

impl StandIn {
    pub(crate) fn new(port: &PortAttributes, mut pkeys: Vec<PKey>) -> Self {
        const SDR: u8 = 1;
        if pkeys.is_empty() {
            pkeys.push(PKey::DEFAULT);
        }
        let node = NodeInfo::default()
            .with_base_version(1)
            .with_class_version(1)
            .with_node_type(NodeType::ADAPTER)
            .with_port_count(port.number.max(1))
            .with_local_port(port.number.max(1))
            .with_system_guid(port.node_guid)
            .with_node_guid(port.node_guid)
            .with_port_guid(port.port_guid)
            .with_partition_cap(pkeys.len().try_into().unwrap_or(u16::MAX));
        let widths = Width::X1.0 | Width::X4.0;
        let port = PortInfo::default()
            .with_capabilities(Capabilities::SYSTEM_IMAGE_GUID)
            .with_gid_prefix(port.gid_prefix)
            .with_lid(port.lid)
            .with_lmc(port.lmc)
            .with_master_sm_lid(port.sm_lid)
            .with_master_sm_sl(port.sm_sl)
            .with_local_port(node.local_port())
            // An SMP has arrived, so the link is up.
            .with_state(port.state.max(PortState::INIT))
            .with_physical_state(PhysicalState::LINK_UP)
            .with_link_down_default_state(PhysicalState::POLLING)
            .with_width_supported(widths)
            .with_width_enabled(widths)
            .with_width_active(Width::X4)
            .with_speed_supported(SDR)
            .with_speed_enabled(SDR)
            .with_speed_active(SDR)
            .with_mtu_cap(Mtu::B2048)
            .with_neighbor_mtu(Mtu::B2048)
            .with_vl_cap(VirtualLanes::ONE)
            .with_operational_vls(VirtualLanes::ONE)
            .with_guid_cap(1);
        Self { node, port, pkeys }
    }

    fn pkeys_from(&mut self, block: u32) -> impl Iterator<Item = &mut PKey> {
        (self.pkeys.iter_mut()).skip(block as usize * PKeyBlock::ENTRIES)
    }
}

impl Device for StandIn {
    fn read(&mut self, attribute: AttributeId, modifier: u32) -> Result<Attribute, Refusal> {
        Ok(match attribute {
            AttributeId::NODE_INFO => padded(self.node),
            AttributeId::GUID_INFO => padded(GuidInfo::from_iter([self.node.port_guid()])),
            AttributeId::PORT_INFO => {
                let is_ours = modifier == self.node.local_port().into();
                Refusal::unless(is_ours, "the agent knows only its own port")?;
                padded(self.port)
            }
            AttributeId::PKEY_TABLE => padded(PKeyBlock::from_iter(
                self.pkeys_from(modifier).map(|key| *key),
            )),
            _ => return Err(Refusal::UNSUPPORTED),
        })
    }

    fn write(
        &mut self,
        attribute: AttributeId,
        modifier: u32,
        data: &Attribute,
    ) -> Result<(), Refusal> {
        match attribute {
            AttributeId::PORT_INFO => {
                // Nothing here can take the link down, so it is as if it had trained again at once.
                let port = PortInfo::from(*data).with_physical_state(PhysicalState::LINK_UP);
                self.port = port.with_state(port.state().max(PortState::INIT));
            }
            AttributeId::PKEY_TABLE => {
                let keys = self.pkeys_from(modifier);
                (keys.zip(PKeyBlock::from(*data).entries())).for_each(|(key, new)| *key = new);
            }
            _ => return Err(Refusal::UNSUPPORTED),
        }
        Ok(())
    }
}
