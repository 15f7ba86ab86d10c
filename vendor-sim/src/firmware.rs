//! A device's attributes, as its agent reads and writes them.

use rsm_sma::{Attribute, Device, Refusal, padded};
use rsm_topology::End;
use rsm_wire::{
    AttributeId, Capabilities2, GuidInfo, Lid, MulticastBlock, NO_ROUTE, PKey, PKeyBlock,
    PhysicalState, PortInfo, PortInfoExtended, PortState, SlToVl, Speed, SwitchInfo, VlArbitration,
};

use crate::node::PORTS_PER_MASK;
use crate::power_on::ARBITRATION_ENTRIES;
use crate::{Change, Fabric, Fault, Node, Port};

const LIDS_PER_BLOCK: usize = 64;
const ALL_OUTPUT_PORTS: u32 = 1 << 16;
const ALL_INPUT_PORTS: u32 = 1 << 17;
const MELLANOX: u32 = 0x02C9;
/// Mellanox's own attribute, which alone shows FDR10.
const EXTENDED_PORT_INFO: AttributeId = AttributeId(0xFF90);

/// One node, entered through the port `at`.
pub(crate) struct Firmware<'a> {
    pub(crate) fabric: &'a mut Fabric,
    pub(crate) at: End,
}

impl Device for Firmware<'_> {
    fn read(&mut self, attribute: AttributeId, modifier: u32) -> Result<Attribute, Refusal> {
        let node = self.node();
        let owner = self.fabric.port(self.fabric.owner(self.at));
        Ok(match attribute {
            AttributeId::NODE_INFO => {
                let info = node.info.with_local_port(self.at.port);
                padded(info.with_port_guid(owner.guid))
            }
            AttributeId::NODE_DESCRIPTION => node.description.0,
            AttributeId::PORT_INFO => {
                let port = self.fabric.port(self.numbered(modifier)?);
                padded(port.info.with_local_port(self.at.port))
            }
            AttributeId::GUID_INFO => guids(owner, modifier),
            AttributeId::PKEY_TABLE => {
                let keys = self.fabric.port(self.selected(modifier >> 16)?).pkeys();
                let before = usize::from(modifier as u16) * PKeyBlock::ENTRIES;
                padded(keys.iter().copied().skip(before).collect::<PKeyBlock>())
            }
            AttributeId::SL_TO_VL_TABLE => {
                let (input, output) = self.lane_ports(modifier)?;
                padded(self.fabric.port(output).lanes(input))
            }
            AttributeId::VL_ARBITRATION_TABLE => {
                let (end, table) = self.arbitration_table(modifier)?;
                padded(self.fabric.port(end).arbitration()[table])
            }
            EXTENDED_PORT_INFO => self.extended_port_info(modifier)?,
            PortInfoExtended::ATTRIBUTE
                if owner
                    .info
                    .valid_capabilities2()
                    .contains(Capabilities2::PORT_INFO_EXTENDED) =>
            {
                let port = self.fabric.port(self.numbered(modifier)?);
                let has_reed_solomon = port.is_up() && port.info.speed(&owner.info) >= Speed::HDR;
                let info = PortInfoExtended::default().with_has_fec_mode(true);
                padded(info.with_fec_mode(if has_reed_solomon { 4 } else { 0 }))
            }
            _ if !node.is_switch() => return Err(Refusal::UNSUPPORTED),
            AttributeId::SWITCH_INFO => padded(node.switch),
            AttributeId::LINEAR_FORWARDING_TABLE => {
                let block = node.unicast.get(unicast_start(node, modifier)?..);
                *(block.and_then(<[u8]>::first_chunk)).unwrap_or(&[NO_ROUTE; LIDS_PER_BLOCK])
            }
            AttributeId::MULTICAST_FORWARDING_TABLE => {
                let masks = multicast_places(node, modifier)?
                    .map(|place| node.multicast.get(place).copied().unwrap_or(0));
                padded(masks.collect::<MulticastBlock>())
            }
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
            AttributeId::PORT_INFO => self.write_port(self.numbered(modifier)?, (*data).into()),
            AttributeId::GUID_INFO => self.write_guids(modifier, data),
            AttributeId::PKEY_TABLE => self.write_pkeys(modifier, (*data).into()),
            AttributeId::SL_TO_VL_TABLE => self.write_lanes(modifier, SlToVl::read_padded(data)),
            AttributeId::VL_ARBITRATION_TABLE => {
                let (end, table) = self.arbitration_table(modifier)?;
                let entries = VlArbitration::from(*data).entries();
                self.fabric.port_mut(end).tables_mut().arbitration[table] =
                    entries.take(ARBITRATION_ENTRIES.into()).collect();
                Ok(())
            }
            EXTENDED_PORT_INFO => self.extended_port_info(modifier).map(drop),
            _ if !self.node().is_switch() => Err(Refusal::UNSUPPORTED),
            AttributeId::SWITCH_INFO => {
                let (node, info) = (self.node(), SwitchInfo::read_padded(data));
                let groups = node.multicast.len().div_ceil(node.masks_per_group());
                let mlids = (Lid::FIRST_MULTICAST.0..=u16::MAX).take(groups);
                let lids = (0..node.unicast.len() as u16).chain(mlids);
                (self.fabric).reroute(self.at.node, lids, |node| write_switch(node, info))
            }
            AttributeId::LINEAR_FORWARDING_TABLE => {
                let first = unicast_start(self.node(), modifier)? as u16;
                let lids = (first..=u16::MAX).take(LIDS_PER_BLOCK);
                let write = |node: &mut Node| write_unicast(node, modifier, data);
                self.fabric.reroute(self.at.node, lids, write)
            }
            AttributeId::MULTICAST_FORWARDING_TABLE => {
                let before = usize::from(modifier as u16) * MulticastBlock::ENTRIES;
                let mlids = (Lid::FIRST_MULTICAST.0..=u16::MAX).skip(before);
                let write = |node: &mut Node| write_multicast(node, modifier, (*data).into());
                (self.fabric).reroute(self.at.node, mlids.take(MulticastBlock::ENTRIES), write)
            }
            _ => Err(Refusal::UNSUPPORTED),
        }
    }
}

impl Firmware<'_> {
    fn node(&self) -> &Node {
        &self.fabric.nodes[self.at.node]
    }

    fn node_mut(&mut self) -> &mut Node {
        &mut self.fabric.nodes[self.at.node]
    }

    /// The port with this number; on an adapter, 0 is the one entered.
    fn numbered(&self, port: u32) -> Result<End, Refusal> {
        let exists = port <= self.node().info.port_count().into();
        Refusal::unless(exists, "the node has no such port")?;
        Ok(match port as u8 {
            0 => self.fabric.owner(self.at),
            port => End { port, ..self.at },
        })
    }

    /// The port that a table's modifier means. An adapter ignores the number.
    fn selected(&self, port: u32) -> Result<End, Refusal> {
        self.numbered(if self.node().is_switch() { port } else { 0 })
    }

    fn lane_ports(&self, modifier: u32) -> Result<(u8, End), Refusal> {
        let input = self.selected(modifier >> 8 & 0xFF)?.port;
        let input = if self.node().is_switch() { input } else { 0 };
        Ok((input, self.selected(modifier & 0xFF)?))
    }

    fn arbitration_table(&self, modifier: u32) -> Result<(End, usize), Refusal> {
        let end = self.selected(modifier & 0xFFFF)?;
        let capacity = self.fabric.port(end).info.vl_arbitration_low_cap();
        match modifier >> 16 {
            1 if capacity > 0 => Ok((end, 0)),
            3 if capacity > 0 => Ok((end, 1)),
            _ => Err(Refusal::invalid("the block is past the arbitration table")),
        }
    }

    fn extended_port_info(&self, port: u32) -> Result<Attribute, Refusal> {
        let topology = &self.fabric.topology;
        let plan = &topology.nodes[self.at.node];
        if plan.vendor_id != MELLANOX && !plan.ports.iter().any(|port| port.has_fdr10) {
            return Err(Refusal::UNSUPPORTED);
        }
        let end = self.numbered(port)?;
        let is_supported = topology.port(end).has_fdr10.into();
        let is_active = topology.runs_fdr10(end) && self.fabric.port(end).is_up();
        // LinkSpeedSupported, LinkSpeedEnabled and LinkSpeedActive.
        let mut data = [0; 64];
        [data[7], data[11], data[15]] = [is_supported, is_supported, is_active.into()];
        Ok(data)
    }

    fn write_port(&mut self, end: End, mut new: PortInfo) -> Result<(), Refusal> {
        let old = self.fabric.port(end).info;
        if new.state() == PortState::ACTIVE && old.state() == PortState::ARMED {
            let peer = self.fabric.peer(end).map(|peer| self.fabric.port(peer));
            Refusal::unless(
                peer.is_none_or(|peer| peer.info.state() >= PortState::ARMED),
                "the other end of the link is not Armed yet",
            )?;
        }
        let port = self.fabric.port_mut(end);
        let reregisters = new.client_reregister();
        port.reregistrations += u32::from(reregisters);
        new.set_client_reregister(false);
        // An agent in another process wrote this from a copy, and the link may have moved since.
        let is_next = old.state() >= PortState::INIT && new.state().0 == old.state().0 + 1;
        port.info = new
            .with_state(if is_next { new.state() } else { old.state() })
            .with_physical_state(old.physical_state())
            .with_capabilities(old.capabilities());
        if is_next && new.state() == PortState::ACTIVE {
            self.fabric.record(Change::Activated(end));
        }
        if reregisters {
            self.fabric.record(Change::Reregister(end));
        }
        if new.state() == PortState::DOWN {
            self.retrain(end, new.physical_state() == PhysicalState::DISABLED);
        }
        Ok(())
    }

    fn retrain(&mut self, end: End, disabled: bool) {
        if end.port == 0 {
            return self.fabric.port_mut(end).info.set_state(PortState::INIT);
        }
        self.fabric.drop_link(end);
        let state = if disabled {
            PhysicalState::DISABLED
        } else {
            PhysicalState::POLLING
        };
        self.fabric.port_mut(end).info.set_physical_state(state);
        self.fabric.train(end);
    }

    fn write_guids(&mut self, block: u32, data: &Attribute) -> Result<(), Refusal> {
        let port = self.fabric.port_mut(self.fabric.owner(self.at));
        let block = block as usize;
        let exists = block * GuidInfo::ENTRIES < port.info.guid_cap().into();
        Refusal::unless(exists, "the block is past GUIDCap")?;
        let blocks = &mut port.tables_mut().guids;
        blocks.resize(blocks.len().max(block + 1), [0; 64]);
        blocks[block] = *data;
        Ok(())
    }

    fn write_pkeys(&mut self, modifier: u32, block: PKeyBlock) -> Result<(), Refusal> {
        let end = self.selected(modifier >> 16)?;
        let start = usize::from(modifier as u16) * PKeyBlock::ENTRIES;
        let exists = start == 0 || start < self.node().info.partition_cap().into();
        Refusal::unless(exists, "the block is past the P_Key table")?;
        let port = self.fabric.port_mut(end);
        let mut keys = port.pkeys().to_vec();
        keys.resize(keys.len().max(start + PKeyBlock::ENTRIES), PKey(0));
        (keys[start..].iter_mut().zip(block.entries())).for_each(|(key, new)| *key = new);
        while keys.pop_if(|key| *key == PKey(0)).is_some() {}
        let is_new = |key: &PKey| key.is_valid() && !port.pkeys().contains(key);
        let gained = block.entries().filter(is_new).collect();
        port.pkeys = Some(keys.into());
        self.fabric.record(Change::Keys { port: end, gained });
        Ok(())
    }

    fn write_lanes(&mut self, modifier: u32, lanes: SlToVl) -> Result<(), Refusal> {
        let (input, output) = self.lane_ports(modifier)?;
        let node = self.node_mut();
        Refusal::unless(
            modifier & (ALL_INPUT_PORTS | ALL_OUTPUT_PORTS) == 0
                || !node.faults.contains(&Fault::RefusesWildcards),
            "the switch takes SL-to-VL tables only port by port",
        )?;
        let last = if node.is_switch() {
            node.info.port_count()
        } else {
            0
        };
        let range = |wildcard: u32, port: u8| {
            if last != 0 && modifier & wildcard != 0 {
                0..=usize::from(last)
            } else {
                usize::from(port)..=usize::from(port)
            }
        };
        for port in &mut node.ports[range(ALL_OUTPUT_PORTS, output.port)] {
            let by_input = &mut port.tables_mut().lanes;
            by_input.resize(usize::from(last) + 1, SlToVl::default());
            by_input[range(ALL_INPUT_PORTS, input)].fill(lanes);
        }
        Ok(())
    }
}

fn guids(port: &Port, block: u32) -> Attribute {
    let stored = (port.tables.as_deref()).and_then(|tables| tables.guids.get(block as usize));
    let mut guids = GuidInfo::from(stored.copied().unwrap_or([0; 64]));
    if block == 0 {
        guids.set(0, port.guid);
    }
    padded(guids)
}

fn write_switch(node: &mut Node, new: SwitchInfo) -> Result<(), Refusal> {
    let info = &mut node.switch;
    Refusal::unless(
        new.linear_fdb_top().0 < info.linear_fdb_cap(),
        "LinearFDBTop is past LinearFDBCap",
    )?;
    let top = new.multicast_fdb_top();
    Refusal::unless(
        top == Lid(0) || top == Lid::LAST_UNICAST || top.is_multicast(),
        "MulticastFDBTop is no multicast LID",
    )?;
    Refusal::unless(
        top == info.multicast_fdb_top() || !node.faults.contains(&Fault::RefusesMulticastTop),
        "the switch takes no MulticastFDBTop",
    )?;
    info.set_linear_fdb_top(new.linear_fdb_top());
    info.set_multicast_fdb_top(top);
    info.set_default_port(new.default_port());
    info.set_default_multicast_primary_port(new.default_multicast_primary_port());
    info.set_default_multicast_not_primary_port(new.default_multicast_not_primary_port());
    info.set_life_time(new.life_time());
    info.set_port_state_change(info.port_state_change() && !new.port_state_change());
    // Room for the whole table at once, since doubling would waste up to as much again.
    let length = (usize::from(new.linear_fdb_top().0) + 1).next_multiple_of(LIDS_PER_BLOCK);
    (node.unicast).reserve_exact(length.saturating_sub(node.unicast.len()));
    Ok(())
}

fn unicast_start(node: &Node, block: u32) -> Result<usize, Refusal> {
    let blocks = usize::from(node.switch.linear_fdb_cap()) / LIDS_PER_BLOCK;
    Refusal::unless((block as usize) < blocks, "the block is past LinearFDBCap")?;
    Ok(block as usize * LIDS_PER_BLOCK)
}

fn write_unicast(node: &mut Node, block: u32, data: &Attribute) -> Result<(), Refusal> {
    let start = unicast_start(node, block)?;
    let end = start + LIDS_PER_BLOCK;
    node.unicast.resize(node.unicast.len().max(end), NO_ROUTE);
    node.unicast[start..end].copy_from_slice(data);
    Ok(())
}

/// Where the masks of one block lie in [`Node::multicast`].
fn multicast_places(
    node: &Node,
    modifier: u32,
) -> Result<impl Iterator<Item = usize> + use<>, Refusal> {
    let (position, stride) = ((modifier >> 28) as usize, node.masks_per_group());
    let first = (modifier & 0x0FFF_FFFF) as usize * MulticastBlock::ENTRIES;
    Refusal::unless(
        position < stride && first < node.switch.multicast_fdb_cap().into(),
        "the block or the group of ports is past the multicast table",
    )?;
    Ok((first..first + MulticastBlock::ENTRIES).map(move |group| group * stride + position))
}

fn write_multicast(node: &mut Node, modifier: u32, block: MulticastBlock) -> Result<(), Refusal> {
    let places = multicast_places(node, modifier)?;
    let ports = node.ports.len() - (modifier >> 28) as usize * PORTS_PER_MASK;
    let existing = u16::MAX >> PORTS_PER_MASK.saturating_sub(ports);
    for (place, mask) in places.zip(block.entries()) {
        if place >= node.multicast.len() && mask != 0 {
            node.multicast.resize(place + 1, 0);
        }
        if let Some(stored) = node.multicast.get_mut(place) {
            *stored = mask & existing;
        }
    }
    Ok(())
}
