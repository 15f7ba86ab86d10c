//! The devices by GUID, and the cables between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{
    Capabilities, Guid, Lid, NO_ROUTE, NodeDescription, NodeInfo, PKey, PortInfo, PortState, Rate,
};
use slab::Slab;

use super::damping::{Damper, PortKey};
use super::device::{Device, Item, Port, Standing, Switch};
use super::health::Health;
use super::station::{Agenda, Station};
use crate::api::Place;

#[derive(Default)]
pub(crate) struct Model {
    pub(super) devices: Slab<Device>,
    by_guid: HashMap<Guid, NodeId>,
    by_port_guid: HashMap<Guid, PortId>,
    /// The manager's own port.
    pub(crate) local: Option<PortId>,
    pub(crate) agenda: Agenda,
    /// By station; most have none.
    pub(crate) health: BTreeMap<PortId, Health>,
    pub(crate) damper: Damper,
    /// End ports that wait for a LID.
    pub(crate) applicants: BTreeSet<PortId>,
    /// Stations whose device says that it is a port which the model has elsewhere.
    pub(crate) claims: BTreeMap<PortId, Claim>,
    /// What was last cabled to ports that have no cable now.
    pub(crate) formerly: BTreeMap<PortId, Former>,
    /// Hosts that keep their routes although they are not in the model, by switch port.
    pub(crate) absent: BTreeMap<PortId, Absent>,
    /// The LIDs that lay behind silent devices when this master began. Their entries stay as they are.
    pub(crate) unseen: BTreeSet<Lid>,
    /// Hosts that were in use when their switch was lost, by port GUID. They may still talk.
    pub(crate) cut_off: BTreeMap<Guid, CutOff>,
    /// Switches that no known cable leads to.
    pub(super) stranded: BTreeSet<NodeId>,
    /// Switches whose PortStateChange was left for the master of the time.
    pub(crate) uncleared: BTreeSet<NodeId>,
    /// Whether some switch was found with routes, so that another manager may be at work.
    pub(crate) seems_managed: bool,
    /// Whether a manager went during the survey. It may have been master, and cleared PortStateChange.
    pub(crate) may_lack_changes: bool,
    /// How many multicast blocks an earlier master is known to have used.
    pub(crate) inherited_blocks: u16,
    /// The host ports that its trees led to, or that were cut off from their groups. They should register when they are told.
    pub(crate) members: BTreeSet<Guid>,
    /// The M_Key that the last new device answered to.
    pub(crate) likely_key: Option<u64>,
    /// By host port and index: the P_Keys that were taken away, which a queue pair may still name.
    pub(crate) former_keys: HashMap<Guid, Vec<PKey>>,
    pub(crate) news: News,
}

/// What has changed since those who follow the model last looked.
#[derive(Default)]
pub(crate) struct News {
    /// For the snapshot.
    pub(crate) nodes: BTreeSet<NodeId>,
    pub(crate) has_losses: bool,
    /// For routing.
    pub(crate) routes: Option<Need>,
    /// End ports that may have gained or lost IsSM, by GUID.
    pub(crate) managers: BTreeSet<Guid>,
    /// End ports whose M_Key may not be on record.
    pub(crate) m_keys: BTreeSet<Guid>,
    /// Whether running jobs may be on paths that no longer work.
    pub(crate) has_broken_paths: bool,
    /// Whether an earlier master's multicast trees may have come into force.
    pub(crate) has_unknown_cells: bool,
    /// Ports in service that name another master, by GUID.
    pub(crate) strays: Vec<Guid>,
    /// Whether hosts that were in groups have come back.
    pub(crate) has_members: bool,
    pub(crate) problems: bool,
}

/// Why routes are to be planned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Only new hosts wait.
    Hosts,
    Switches,
}

/// A moved cable and a duplicate GUID look alike at first. It is a duplicate only if the claim
/// stands after the holder has been read again.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) holder: PortKey,
    /// How often the claimant has repeated it.
    pub(crate) round: u8,
    /// Whether the holder has been read in this round, and the claimant asked again.
    pub(crate) is_pursued: bool,
}

#[derive(Clone)]
pub(crate) struct Former {
    pub(crate) port: PortKey,
    pub(crate) description: NodeDescription,
    /// Whether directed routes went through the cable.
    pub(crate) was_entry: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Absent {
    pub(crate) guid: Guid,
    pub(crate) lid: Lid,
    pub(crate) rate: Rate,
    pub(crate) is_aggregation_node: bool,
    /// `None` while its link is Active and its agent silent.
    pub(crate) left_at: Option<Duration>,
}

pub(crate) struct CutOff {
    pub(crate) node: NodeInfo,
    pub(crate) port: u8,
    pub(crate) description: NodeDescription,
    pub(crate) keys: Arc<[PKey]>,
    pub(crate) since: Duration,
    pub(crate) was_member: bool,
}

pub(crate) fn is_up(info: &PortInfo) -> bool {
    info.state() >= PortState::INIT
}

pub(crate) fn place(policy: &Policy, port: PortKey, description: &NodeDescription) -> Place {
    let name = policy.node_names.get(&port.0).cloned();
    Place {
        name: name.unwrap_or_else(|| description.text().into_owned()),
        node: port.0,
        port: port.1,
    }
}

impl Index<NodeId> for Model {
    type Output = Device;

    fn index(&self, id: NodeId) -> &Device {
        &self.devices[id.index()]
    }
}

impl IndexMut<NodeId> for Model {
    fn index_mut(&mut self, id: NodeId) -> &mut Device {
        &mut self.devices[id.index()]
    }
}

impl Model {
    pub(crate) fn len(&self) -> usize {
        self.devices.len()
    }

    pub(crate) fn get(&self, id: NodeId) -> Option<&Device> {
        self.devices.get(id.index())
    }

    pub(crate) fn devices(&self) -> impl Iterator<Item = (NodeId, &Device)> {
        (self.devices.iter()).map(|(index, device)| (NodeId(index as u32), device))
    }

    pub(crate) fn ids(&self) -> Vec<NodeId> {
        self.devices().map(|(id, _)| id).collect()
    }

    pub(crate) fn switches(&self) -> impl Iterator<Item = (NodeId, &Switch)> {
        (self.devices()).filter_map(|(id, device)| Some((id, device.switch.as_deref()?)))
    }

    pub(crate) fn switch_ids(&self) -> Vec<NodeId> {
        self.switches().map(|(id, _)| id).collect()
    }

    pub(crate) fn switch(&self, id: NodeId) -> Option<&Switch> {
        self.get(id)?.switch.as_deref()
    }

    pub(crate) fn switch_mut(&mut self, id: NodeId) -> Option<&mut Switch> {
        self.devices.get_mut(id.index())?.switch.as_deref_mut()
    }

    pub(crate) fn is_switch(&self, id: NodeId) -> bool {
        self.switch(id).is_some()
    }

    /// The ports that take LIDs.
    pub(crate) fn end_ports(&self) -> impl Iterator<Item = (PortId, &Port)> {
        self.devices().flat_map(|(id, device)| {
            let count = device.switch.as_ref().map_or(usize::MAX, |_| 1);
            let ports = device.known_ports().take(count);
            ports.map(move |(number, port)| (id.port(number), port))
        })
    }

    pub(crate) fn find(&self, node: Guid) -> Option<NodeId> {
        self.by_guid.get(&node).copied()
    }

    pub(crate) fn find_key(&self, (node, number): PortKey) -> Option<PortId> {
        Some(self.find(node)?.port(number))
    }

    pub(crate) fn find_port(&self, port: Guid) -> Option<PortId> {
        self.by_port_guid.get(&port).copied()
    }

    pub(crate) fn key(&self, id: PortId) -> PortKey {
        (self[id.node].guid(), id.number)
    }

    pub(crate) fn place(&self, policy: &Policy, id: PortId) -> Place {
        place(policy, self.key(id), &self[id.node].description)
    }

    pub(crate) fn port(&self, id: PortId) -> Option<&Port> {
        self.get(id.node)?.port(id.number)
    }

    pub(crate) fn port_mut(&mut self, id: PortId) -> Option<&mut Port> {
        self.devices.get_mut(id.node.index())?.port_mut(id.number)
    }

    pub(crate) fn peer(&self, id: PortId) -> Option<PortId> {
        self.port(id)?.peer
    }

    /// The port as last read; all zeroes if it never was.
    pub(crate) fn info(&self, id: PortId) -> PortInfo {
        self.port(id).map(|it| *it.info.last()).unwrap_or_default()
    }

    pub(crate) fn state(&self, id: PortId) -> PortState {
        self.port(id).map_or(PortState::NO_CHANGE, Port::state)
    }

    pub(crate) fn is_active(&self, id: PortId) -> bool {
        self.state(id) == PortState::ACTIVE
    }

    /// Whether any link of an end port carries traffic.
    pub(crate) fn is_in_use(&self, end: PortId) -> bool {
        let mut cables = self.cables(end.node);
        cables.any(|(near, _)| self.end_port_of(near) == end && self.is_active(near))
    }

    /// The port that holds the LID, keys and capabilities of `id`.
    pub(crate) fn end_port_of(&self, id: PortId) -> PortId {
        let number = if self.is_switch(id.node) {
            0
        } else {
            id.number
        };
        id.node.port(number)
    }

    pub(crate) fn standing(&self, id: PortId) -> Standing {
        let end = self.port(self.end_port_of(id));
        end.map(|port| port.standing).unwrap_or_default()
    }

    pub(crate) fn lid(&self, id: PortId) -> Lid {
        let end = self.port(self.end_port_of(id));
        end.map(|port| port.lid).unwrap_or_default()
    }

    pub(crate) fn own_station(&self) -> Option<PortId> {
        Some(self.local?.node.port(0))
    }

    /// Each switch and the manager's own adapter. Every other station is a port of one of these.
    pub(crate) fn head_stations(&self) -> Vec<PortId> {
        let own = self.own_station().filter(|it| !self.is_switch(it.node));
        let switches = self.switches().map(|(id, _)| id.port(0));
        switches.chain(own).collect()
    }

    pub(crate) fn own_lid(&self) -> Lid {
        self.local.map(|local| self.lid(local)).unwrap_or_default()
    }

    pub(crate) fn rate(&self, id: PortId) -> Rate {
        let info = self.info(id);
        Rate::of_link(
            info.width_active(),
            info.speed(&self.info(self.end_port_of(id))),
        )
    }

    pub(crate) fn is_trunk(&self, id: PortId) -> bool {
        self.is_switch(id.node) && self.peer(id).is_some_and(|far| self.is_switch(far.node))
    }

    /// Whether a port has a link's settings and states. A switch's base port 0 has not.
    pub(crate) fn is_link(&self, id: PortId) -> bool {
        id.number != 0 || (self.switch(id.node)).is_some_and(|it| it.info.last().enhanced_port0())
    }

    /// A node's ports that have a cable, with the far ends.
    pub(crate) fn cables(&self, id: NodeId) -> impl Iterator<Item = (PortId, PortId)> {
        let ports = self[id].known_ports();
        ports.filter_map(move |(number, port)| Some((id.port(number), port.peer?)))
    }

    /// The station whose jobs read and write a port.
    pub(crate) fn station_of(&self, id: PortId) -> Option<PortId> {
        if self.is_switch(id.node) || self.local == Some(id) {
            return Some(id.node.port(0));
        }
        self.peer(id)
    }

    /// The end port that a station's jobs read and write, if it is known and has no other station.
    pub(crate) fn agent(&self, station: PortId) -> Option<PortId> {
        match station.number {
            0 if self.is_switch(station.node) => Some(station),
            0 => self.local.filter(|local| local.node == station.node),
            _ => (self.peer(station)).filter(|&far| self.station_of(far) == Some(station)),
        }
    }

    pub(crate) fn health(&self, station: PortId) -> Option<&Health> {
        self.health.get(&station)
    }

    pub(crate) fn health_mut(&mut self, station: PortId) -> &mut Health {
        self.news.problems = true;
        self.health.entry(station).or_default()
    }

    /// Whether the device at a station has failed to answer, so that nothing waits for it.
    pub(crate) fn has_missed(&self, station: PortId) -> bool {
        self.health(station).is_some_and(Health::has_missed)
    }

    /// The switch ports that carry traffic to a device which has never answered.
    pub(crate) fn blind_links(&self) -> impl Iterator<Item = PortId> {
        let silent = self.health.iter().filter(|(_, health)| health.is_silent());
        (silent.map(|(&near, _)| near))
            .filter(|&near| near.number != 0 && self.is_active(near) && self.peer(near).is_none())
    }

    /// Whether what lies behind a switch port keeps its routes, although it cannot be seen.
    pub(crate) fn keeps_in_use(&self, near: PortId) -> bool {
        let is_blind = self.is_active(near) && self.health(near).is_some_and(Health::is_silent);
        (self.absent.get(&near)).is_some_and(|host| host.left_at.is_none())
            || is_blind && !self.unseen.is_empty()
    }

    /// The port by which a switch was last known to send to a LID.
    pub(crate) fn exit(&self, id: NodeId, lid: Lid) -> Option<PortId> {
        let port = *self.switch(id)?.table.last().get(usize::from(lid.0))?;
        (port != NO_ROUTE).then(|| id.port(port))
    }

    /// Whether a device is not to be written that item for now.
    pub(crate) fn bars(&self, id: PortId, item: Item) -> bool {
        let health = self.station_of(id).and_then(|station| self.health(station));
        health.is_some_and(|health| health.bars(item))
    }

    /// The M_Key that a port demands, or else `guess`.
    pub(crate) fn m_key_of(&self, id: PortId, guess: u64) -> u64 {
        Some(self.info(self.end_port_of(id)).m_key())
            .filter(|&key| key != 0)
            .unwrap_or(guess)
    }

    /// Lets an end port into the snapshot, once others can reach it.
    pub(crate) fn promote(&mut self, end: PortId) {
        if let Some(port) = self.port_mut(end)
            && port.standing == Standing::Routed
            && port.lid == port.info.last().lid()
            && (end.number == 0 || port.state() == PortState::ACTIVE && port.keys.last().is_some())
        {
            port.standing = Standing::Serving;
            let guid = port.guid;
            let neighbours: Vec<_> = self.cables(end.node).map(|(_, far)| far.node).collect();
            self.news
                .nodes
                .extend(neighbours.into_iter().chain([end.node]));
            self.news.m_keys.insert(guid);
        }
    }

    /// A visit that was cut short may have cleared PortStateChange, so the next takes it as set.
    pub(crate) fn presume_change(&mut self, station: PortId) {
        if let Some(switch) = self
            .switch_mut(station.node)
            .filter(|_| station.number == 0)
        {
            switch.has_unread_change = true;
        }
    }

    pub(crate) fn need_routes(&mut self, need: Need) {
        self.news.routes = self.news.routes.max(Some(need));
    }

    /// Enters an end port, and its node if that is new. `info` holds the M_Key that it answers to.
    pub(crate) fn add_port(&mut self, node: NodeInfo, info: PortInfo) -> PortId {
        let id = self.find(node.node_guid()).unwrap_or_else(|| {
            let id = NodeId(self.devices.insert(Device::new(node)) as u32);
            self.by_guid.insert(node.node_guid(), id);
            id
        });
        let end = self.end_port_of(id.port(node.local_port()));
        let mut port = Port {
            guid: node.port_guid(),
            ..Port::default()
        };
        port.info.confirm(info);
        self[id].ports[usize::from(end.number)] = Some(Box::new(port));
        if self.is_switch(id) || self.local.is_none() {
            self[id].stations = vec![Station::default(); self[id].ports.len()];
        }
        self.by_port_guid.insert(node.port_guid(), end);
        if (self.cut_off.remove(&node.port_guid())).is_some_and(|it| it.was_member) {
            self.members.insert(node.port_guid());
            self.news.has_members = true;
        }
        self.applicants.insert(end);
        if info.capabilities().contains(Capabilities::IS_SM) {
            self.news.managers.insert(node.port_guid());
        }
        self.news.nodes.insert(id);
        end
    }

    /// Removes an end port that has no cable, and its node with the last.
    pub(super) fn remove_port(&mut self, end: PortId) {
        let id = end.node;
        if let Some(port) = self[id].ports[usize::from(end.number)].take() {
            self.by_port_guid.remove(&port.guid);
            self.news.managers.insert(port.guid);
        }
        self.applicants.remove(&end);
        self.news.nodes.insert(id);
        self.news.has_losses = true;
        if self.is_switch(id) || self[id].known_ports().next().is_none() {
            for station in (0..=self[id].info.port_count()).map(|number| id.port(number)) {
                self.vacate(station);
                self.formerly.remove(&station);
                self.absent.remove(&station);
            }
            self.stranded.remove(&id);
            self.uncleared.remove(&id);
            let device = self.devices.remove(id.index());
            self.by_guid.remove(&device.guid());
        }
    }

    /// Forgets the device that was at a station.
    pub(crate) fn vacate(&mut self, station: PortId) {
        self.cancel(station);
        self.amend(station, |it| {
            (it.visit, it.audit, it.is_visited) = (None, None, false)
        });
        self.claims.remove(&station);
        self.news.problems |= self.health.remove(&station).is_some();
    }

    /// Starts afresh. What no device can tell is still known.
    pub(crate) fn wipe(&mut self) {
        *self = Self {
            damper: std::mem::take(&mut self.damper),
            former_keys: std::mem::take(&mut self.former_keys),
            likely_key: self.likely_key,
            ..Self::default()
        };
    }
}
