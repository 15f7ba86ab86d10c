//! SL-to-VL and arbitration tables, for the QoS options and for routes on several lanes.

use rsm_config::{LaneWeight, PortKind};
use rsm_subnet::PortId;
use rsm_wire::{Capabilities, NodeType, SlToVl, VirtualLanes, VlArbitration};

use super::Want;
use crate::model::Arbitration;

impl Want<'_> {
    pub(super) fn kind_of(&self, port: PortId) -> PortKind {
        match self.model[port.node].info.node_type() {
            NodeType::SWITCH if port.number == 0 => PortKind::SwitchPort0,
            NodeType::SWITCH => PortKind::SwitchExternal,
            NodeType::ROUTER => PortKind::Router,
            _ => PortKind::Adapter,
        }
    }

    fn has_qos(&self, port: PortId) -> bool {
        (self.policy.config.qos || self.routing_lanes() > 1) && self.model.is_link(port)
    }

    /// Folds a lane onto those that the link has, as OpenSM does.
    fn folder(&self, port: PortId) -> impl Fn(u8) -> u8 + use<> {
        let mask = self.lanes(port).count().next_power_of_two() - 1;
        move |lane| {
            if lane == SlToVl::DROP {
                lane
            } else {
                lane & mask
            }
        }
    }

    pub(crate) fn lane_map(&self, port: PortId) -> Option<SlToVl> {
        if !self.has_qos(port) {
            return None;
        }
        let (model, kind) = (self.model, self.kind_of(port));
        let has_table = kind == PortKind::SwitchExternal
            && model.info(port).vl_cap() > VirtualLanes::ONE
            || (model.info(model.end_port_of(port)).capabilities())
                .contains(Capabilities::SL_MAPPING);
        let mut lanes = self.policy.qos_tables(kind).sl2vl;
        // The routes are free of credit loops only if these SLs keep to their own lanes.
        for sl in (0..self.routing_lanes()).filter(|_| self.routing_lanes() > 1) {
            lanes[usize::from(sl)] = sl;
        }
        has_table.then(|| SlToVl::new(lanes.map(self.folder(port))))
    }

    /// By block number: 1 and 2 for low priority, 3 and 4 for high.
    pub(crate) fn arbitration(&self, port: PortId) -> Option<Arbitration> {
        let info = self.model.info(port);
        if !self.has_qos(port) || info.vl_cap() <= VirtualLanes::ONE {
            return None;
        }
        let (tables, fold) = (
            self.policy.qos_tables(self.kind_of(port)),
            &self.folder(port),
        );
        let blocks = |first: u8, capacity: u8, entries: &'_ [LaneWeight]| {
            let entries = &entries[..entries.len().min(capacity.into())];
            let block = move |number: u8| {
                let entries = entries
                    .iter()
                    .skip(usize::from(number) * VlArbitration::ENTRIES);
                let entries =
                    entries.map(|entry| u16::from_be_bytes([fold(entry.lane), entry.weight]));
                (first + number, entries.collect())
            };
            Vec::from_iter((0..capacity.div_ceil(VlArbitration::ENTRIES as u8).min(2)).map(block))
        };
        let low = blocks(1, info.vl_arbitration_low_cap(), &tables.vlarb_low);
        let high = blocks(3, info.vl_arbitration_high_cap(), &tables.vlarb_high);
        Some(low.into_iter().chain(high).collect())
    }
}
