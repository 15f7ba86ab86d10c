//! One node, and what is believed of each of its attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_routing::BLOCK;
use rsm_subnet::PortId;
use rsm_wire::{
    AttributeId, DirectedPath, Guid, GuidInfo, Lid, NO_ROUTE, NodeDescription, NodeInfo, NodeType,
    PKey, PortInfo, PortState, SlToVl, SwitchInfo, VlArbitration,
};

use super::belief::{Belief, Cell, Cells, Doubt, Table};
use super::station::Station;

/// A part of a device that is believed, written and blamed as one. Ports are named by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Item {
    Port(u8),
    /// SwitchInfo's top LID and packet lifetime.
    Settings,
    Routes(u16),
    Keys(u8),
    LaneMap(u8),
    Arbitration(u8),
    Aliases {
        port: u8,
        block: u8,
    },
    Cell(Cell),
    MulticastTop,
}

impl Item {
    pub(crate) fn attribute(self) -> AttributeId {
        match self {
            Self::Port(_) => AttributeId::PORT_INFO,
            Self::Settings | Self::MulticastTop => AttributeId::SWITCH_INFO,
            Self::Routes(_) => AttributeId::LINEAR_FORWARDING_TABLE,
            Self::Keys(_) => AttributeId::PKEY_TABLE,
            Self::LaneMap(_) => AttributeId::SL_TO_VL_TABLE,
            Self::Arbitration(_) => AttributeId::VL_ARBITRATION_TABLE,
            Self::Aliases { .. } => AttributeId::GUID_INFO,
            Self::Cell(_) => AttributeId::MULTICAST_FORWARDING_TABLE,
        }
    }

    pub(crate) fn port(self) -> Option<u8> {
        match self {
            Self::Port(port)
            | Self::Keys(port)
            | Self::LaneMap(port)
            | Self::Arbitration(port)
            | Self::Aliases { port, .. } => Some(port),
            _ => None,
        }
    }

    /// The item that stands for all which fail together, so that one fault is blamed once.
    pub(crate) fn class(self) -> Self {
        match self {
            Self::Routes(_) => Self::Routes(0),
            Self::Cell(_) => Self::Cell((0, 0)),
            Self::LaneMap(_) => Self::LaneMap(0),
            Self::Arbitration(_) => Self::Arbitration(0),
            Self::Aliases { port, .. } => Self::Aliases { port, block: 0 },
            item => item,
        }
    }

    /// Whether a switch would forward wrongly without it.
    pub(crate) fn is_vital(self) -> bool {
        matches!(self, Self::Port(0) | Self::Settings | Self::Routes(_))
    }
}

pub(crate) struct Device {
    pub(crate) info: NodeInfo,
    pub(crate) description: NodeDescription,
    /// By number. An adapter has only the ports that a cable leads to.
    pub(crate) ports: Vec<Option<Box<Port>>>,
    pub(crate) switch: Option<Box<Switch>>,
    /// For a switch and the manager's own adapter, while known cables lead there.
    pub(crate) way: Option<Box<Way>>,
    /// By number, for the same two.
    pub(super) stations: Vec<Station>,
}

#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub(crate) path: DirectedPath,
    /// The port that the last hop leaves by.
    pub(crate) entry: Option<PortId>,
    /// The hops that are in doubt, and then all hops.
    pub(super) cost: (u8, u8),
}

#[derive(Default)]
pub(crate) struct Switch {
    pub(crate) info: Belief<SwitchInfo>,
    /// Whether its ports have been read, rather than inferred from its neighbours.
    pub(crate) is_read: bool,
    /// Whether its PortStateChange may have been cleared with its ports unread.
    pub(crate) has_unread_change: bool,
    /// Whether it was found with routes, which a new master may keep.
    pub(crate) has_inherited_routes: bool,
    /// How far those have been read.
    pub(crate) blocks_read: u16,
    /// The Sets of blocks that were not confirmed, and may have landed or not.
    pub(crate) unsure_blocks: BTreeMap<u16, [u8; BLOCK]>,
    /// Some switches take these two and show another value. They are asked once.
    pub(crate) given_life_time: Option<u8>,
    pub(crate) given_multicast_top: Option<Lid>,
    pub(crate) table: Table,
    pub(crate) cells: Cells,
    /// The multicast blocks that may differ from what is wanted; `None` for all of them.
    pub(crate) stirred_blocks: Option<BTreeSet<u16>>,
}

pub(crate) type Arbitration = Arc<[(u8, VlArbitration)]>;

#[derive(Default)]
pub(crate) struct Port {
    /// 0 on a switch's external ports.
    pub(crate) guid: Guid,
    /// With the M_Key that the port demands, even where it hides it.
    pub(crate) info: Belief<PortInfo>,
    pub(crate) peer: Option<PortId>,
    /// Up to the last entry in use.
    pub(crate) keys: Belief<Option<Arc<[PKey]>>>,
    /// `None` where the tables of its inputs differ.
    pub(crate) lane_map: Belief<Option<SlToVl>>,
    pub(crate) arbitration: Belief<Option<Arbitration>>,
    pub(crate) aliases: BTreeMap<u8, Belief<GuidInfo>>,
    /// An end port's assigned base LID.
    pub(crate) lid: Lid,
    pub(crate) standing: Standing,
    /// A hash of what was asked and what the device made of it, so that it is not asked again.
    pub(crate) settled: u32,
    /// Whether its clients have been told to register with this master.
    pub(crate) is_told: bool,
    /// The last master's LID, if this one has all that was registered with that one.
    pub(crate) spared_from: Option<Lid>,
    /// Whether it came with tenants' keys that no policy speaks of.
    pub(crate) keeps_keys: bool,
    /// Whether it was last found to hold all that is wanted, apart from its state.
    pub(crate) is_set_up: bool,
    /// Whether it is to be compared with what is wanted.
    pub(crate) is_stirred: bool,
}

/// How far an end port has come into the subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    #[default]
    Found,
    /// Its LID is on its way to the store.
    Assigned,
    /// It may be written and routed.
    Admitted,
    /// The switches lead to it.
    Routed,
    /// It is in the snapshot.
    Serving,
}

impl Device {
    pub(super) fn new(info: NodeInfo) -> Self {
        let is_switch = info.node_type() == NodeType::SWITCH;
        let numbers = 0..=info.port_count();
        Self {
            info,
            description: NodeDescription::default(),
            ports: numbers.map(|_| is_switch.then(Box::default)).collect(),
            switch: is_switch.then(Box::default),
            way: None,
            stations: Vec::new(),
        }
    }

    pub(crate) fn guid(&self) -> Guid {
        self.info.node_guid()
    }

    pub(crate) fn port(&self, number: u8) -> Option<&Port> {
        self.ports.get(usize::from(number))?.as_deref()
    }

    pub(crate) fn port_mut(&mut self, number: u8) -> Option<&mut Port> {
        self.ports.get_mut(usize::from(number))?.as_deref_mut()
    }

    pub(crate) fn known_ports(&self) -> impl Iterator<Item = (u8, &Port)> {
        let ports = (0..=u8::MAX).zip(&self.ports);
        ports.filter_map(|(number, port)| Some((number, port.as_deref()?)))
    }

    pub(crate) fn belief(&mut self, item: Item) -> Option<&mut dyn Doubt> {
        Some(match item {
            Item::Port(number) => &mut self.port_mut(number)?.info,
            Item::Keys(number) => &mut self.port_mut(number)?.keys,
            Item::LaneMap(number) => &mut self.port_mut(number)?.lane_map,
            Item::Arbitration(number) => &mut self.port_mut(number)?.arbitration,
            Item::Aliases { port, block } => self.port_mut(port)?.aliases.entry(block).or_default(),
            Item::Settings | Item::MulticastTop => &mut self.switch.as_mut()?.info,
            Item::Routes(block) => self.switch.as_mut()?.table.belief(block),
            Item::Cell(cell) => self.switch.as_mut()?.cells.belief(cell),
        })
    }
}

impl Switch {
    /// Its table, without the entries that it may hold otherwise.
    pub(crate) fn sure_table(&self) -> Arc<[u8]> {
        let mut table = Arc::clone(self.table.last());
        for (&block, sent) in &self.unsure_blocks {
            let held = Arc::make_mut(&mut table)
                .iter_mut()
                .skip(usize::from(block) * BLOCK);
            (held.zip(sent).filter(|(held, sent)| *held != *sent))
                .for_each(|(held, _)| *held = NO_ROUTE);
        }
        table
    }
}

impl Port {
    pub(crate) fn state(&self) -> PortState {
        self.info.last().state()
    }

    /// Has its tables read or written again before they are trusted.
    pub(crate) fn doubt_tables(&mut self) {
        self.keys.doubt();
        self.lane_map.doubt();
        self.arbitration.doubt();
        self.aliases.values_mut().for_each(Doubt::doubt);
    }
}
