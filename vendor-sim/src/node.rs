//! What one simulated device holds.

use rsm_sma::{Agent, Attribute};
use rsm_wire::{
    Guid, Lid, NO_ROUTE, NodeDescription, NodeInfo, NodeType, PKey, PortInfo, PortState, SlToVl,
    SwitchInfo, VlArbitration,
};

use crate::performance::Counts;
use crate::{CounterModel, Fault};

/// How many ports one word of a multicast mask covers.
pub(crate) const PORTS_PER_MASK: usize = 16;

/// A switch, adapter or router, as the manager has left it.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) info: NodeInfo,
    pub(crate) description: NodeDescription,
    /// By port number. Only a switch uses entry 0.
    pub(crate) ports: Vec<Port>,
    pub(crate) switch: SwitchInfo,
    /// By LID, as far as it has been written.
    pub(crate) unicast: Vec<u8>,
    /// By multicast LID and then group of 16 ports, as far as it has been written.
    pub(crate) multicast: Vec<u16>,
    pub(crate) powered: bool,
    pub(crate) faults: Vec<Fault>,
    pub(crate) counter_model: CounterModel,
}

/// One port. Its tables take no room until they are written.
#[derive(Clone, Debug)]
pub struct Port {
    pub(crate) info: PortInfo,
    pub(crate) guid: Guid,
    pub(crate) agent: Agent,
    /// The P_Key table without its empty tail; `None` as after a reset.
    pub(crate) pkeys: Option<Box<[PKey]>>,
    pub(crate) tables: Option<Box<Tables>>,
    pub(crate) counts: Option<Box<Counts>>,
    pub(crate) reregistrations: u32,
    pub(crate) pulled: bool,
    pub(crate) agentless: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub(crate) guids: Vec<Attribute>,
    /// By input port; an adapter has one.
    pub(crate) lanes: Vec<SlToVl>,
    /// Low and high priority.
    pub(crate) arbitration: [VlArbitration; 2],
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.info.node_type() == NodeType::SWITCH
    }

    pub fn info(&self) -> &NodeInfo {
        &self.info
    }

    pub fn is_powered(&self) -> bool {
        self.powered
    }

    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// All zero unless it is a switch.
    pub fn switch_info(&self) -> &SwitchInfo {
        &self.switch
    }

    /// The linear forwarding table, as far as it has been written.
    pub fn unicast_table(&self) -> &[u8] {
        &self.unicast
    }

    /// The port by which the switch sends on a unicast packet.
    pub fn route(&self, lid: Lid) -> Option<u8> {
        let port = *self.unicast.get(usize::from(lid.0))?;
        (lid <= self.switch.linear_fdb_top() && port != NO_ROUTE).then_some(port)
    }

    /// The ports that the switch copies a multicast packet to.
    pub fn multicast_ports(&self, mlid: Lid) -> impl Iterator<Item = u8> + '_ {
        let masks = self.masks(mlid);
        let ports = (0..=self.info.port_count()).take(masks.len() * PORTS_PER_MASK);
        ports.filter(move |&port| {
            let port = usize::from(port);
            masks[port / PORTS_PER_MASK] >> (port % PORTS_PER_MASK) & 1 != 0
        })
    }

    /// The masks in force for a multicast LID, without the empty ones at the end.
    pub(crate) fn masks(&self, mlid: Lid) -> &[u16] {
        // A top of 0 is how a manager that does not know the field leaves it.
        let top = self.switch.multicast_fdb_top();
        let served = mlid.is_multicast() && (top == Lid(0) || mlid <= top);
        let row = usize::from(mlid.0.wrapping_sub(Lid::FIRST_MULTICAST.0)) * self.masks_per_group();
        let rest = self.multicast.get(row..).filter(|_| served).unwrap_or(&[]);
        let mut masks = rest.iter().take(self.masks_per_group());
        &rest[..masks.rposition(|&mask| mask != 0).map_or(0, |at| at + 1)]
    }

    pub(crate) fn masks_per_group(&self) -> usize {
        self.ports.len().div_ceil(PORTS_PER_MASK)
    }
}

impl Port {
    pub fn info(&self) -> &PortInfo {
        &self.info
    }

    /// Whether the link has trained, so that SMPs cross it.
    pub fn is_up(&self) -> bool {
        self.info.state() >= PortState::INIT
    }

    /// Whether `lid` is one of the port's.
    pub fn owns(&self, lid: Lid) -> bool {
        let lmc = self.info.lmc();
        self.info.lid().is_unicast() && lid.0 >> lmc == self.info.lid().0 >> lmc
    }

    /// The P_Key table by index, without its empty tail.
    pub fn pkeys(&self) -> &[PKey] {
        self.pkeys.as_deref().unwrap_or(&[PKey::DEFAULT])
    }

    /// The lane on which `sl` leaves this port. On an adapter `input` is 0.
    pub fn lane(&self, input: u8, sl: u8) -> u8 {
        self.lanes(input).lane(sl)
    }

    /// The low-priority and the high-priority arbitration table.
    pub fn arbitration(&self) -> [VlArbitration; 2] {
        let tables = self.tables.as_deref();
        tables.map(|tables| tables.arbitration).unwrap_or_default()
    }

    /// How often a manager has told the port's clients to register again.
    pub fn reregistrations(&self) -> u32 {
        self.reregistrations
    }

    pub(crate) fn lanes(&self, input: u8) -> SlToVl {
        let tables = self.tables.as_deref();
        let lanes = tables.and_then(|tables| tables.lanes.get(usize::from(input)));
        lanes.copied().unwrap_or_default()
    }

    pub(crate) fn tables_mut(&mut self) -> &mut Tables {
        self.tables.get_or_insert_default()
    }
}
