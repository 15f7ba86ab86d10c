//! The working model: what devices have confirmed, and what only the manager needs to know of them.

mod damping;
mod paths;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsm_config::Policy;
use rsm_subnet::{Node, NodeId, Nodes, Port, PortId, Switch};
use rsm_wire::{DirectedPath, Guid, Lid, NodeInfo, NodeType, PortInfo, PortState};

pub(crate) use damping::{CALM, Damper};

use crate::survey::Depth;
use crate::{Place, ProblemKind};

/// A port by node GUID and number, which outlasts its node's stay in the model.
pub(crate) type PortKey = (Guid, u8);

#[derive(Default)]
pub(crate) struct Fabric {
    pub(crate) nodes: Nodes,
    devices: Vec<Device>,
    by_guid: HashMap<Guid, NodeId>,
    by_port_guid: HashMap<Guid, PortId>,
    /// The manager's own port.
    pub(crate) local: Option<PortId>,
    /// Whether a cable that carried directed routes has gone.
    paths_broken: bool,
    /// Whether a cable has gone since the last snapshot.
    pub(crate) has_losses: bool,
    /// Whether the last snapshot is out of date in some other way.
    pub(crate) has_news: bool,
    /// The LinearFDBTop of every switch. It never falls, as a host that left may be back soon.
    pub(crate) top: Lid,
    /// Whether cables between switches came or went since multicast trees were last built.
    pub(crate) trunks_changed: bool,
    /// Whether some switch was found with routes, so that another manager may be at work.
    pub(crate) seems_managed: bool,
    /// Whether a sweep has configured this model. Until then, routes in the switches may be adopted.
    pub(crate) configured: bool,
    /// Whether Sets went astray before this model began, so that a port may hold another's LID.
    pub(crate) doubts_held_lids: bool,
    /// Ports found with the LID of the port that was on their cable before them.
    pub(crate) misled: BTreeSet<Guid>,
    /// Switches, and the manager's own adapter, that the survey has yet to read.
    pub(crate) visits: BTreeMap<NodeId, Depth>,
    /// Nodes that may differ from what is wanted.
    pub(crate) unsettled: BTreeSet<NodeId>,
    /// End ports that are not set up yet. Snapshots leave them out.
    pub(crate) newcomers: BTreeSet<PortId>,
    /// Ports that are neither probed nor written until the next retry.
    pub(crate) troubles: BTreeMap<PortId, Trouble>,
    /// Failed attempts to set a port up.
    pub(crate) strikes: BTreeMap<PortKey, u8>,
    /// Switches to be read back, with their hosts, when there is time.
    pub(crate) audits: BTreeSet<NodeId>,
    pub(crate) damper: Damper,
}

#[derive(Clone, Default)]
pub(crate) struct Device {
    /// Set for switches and the manager's own node, while known cables lead there.
    pub(crate) path: Option<DirectedPath>,
    /// The port that the path's last hop leaves by.
    pub(crate) entry: Option<PortId>,
    /// Whether its ports have been read, rather than inferred from its neighbours.
    pub(crate) examined: bool,
    /// Blocks of the forwarding table whose Set may or may not have landed.
    pub(crate) unsure_blocks: BTreeSet<u16>,
    /// Whether the multicast blocks that were never written are known to hold zeroes.
    pub(crate) multicast_blank: bool,
    /// The packet lifetime that it was last given.
    pub(crate) life_time: Option<u8>,
    ports: Vec<PortNotes>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PortNotes {
    /// An end port's assigned base LID.
    pub(crate) lid: Lid,
    /// A hash of what was asked and what the device made of it, so that it is not asked again.
    pub(crate) settled: u64,
    /// Whether its P_Key table must be read before it is trusted.
    pub(crate) doubt_keys: bool,
    /// The same for its QoS tables.
    pub(crate) doubt_qos: bool,
    /// How many of its P_Keys its table has no room for.
    pub(crate) keys_left_out: u16,
    /// Whether its clients have been told to register with this master.
    pub(crate) told: bool,
}

impl PortNotes {
    /// Has the port's tables read before they are trusted again.
    pub(crate) fn doubt(&mut self) {
        (self.doubt_keys, self.doubt_qos) = (true, true);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub(crate) kind: ProblemKind,
    pub(crate) text: String,
    /// Whether its retry has come, and has not ended yet.
    pub(crate) is_due: bool,
}

impl Trouble {
    pub(crate) fn new(kind: ProblemKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            is_due: false,
        }
    }
}

pub(crate) fn place(nodes: &Nodes, policy: &Policy, port: PortId) -> Place {
    let node = &nodes[port.node];
    let name = policy.node_names.get(&node.guid()).cloned();
    Place {
        name: name.unwrap_or_else(|| node.description.text().into_owned()),
        node: node.guid(),
        port: port.number,
    }
}

pub(crate) fn is_up(info: &PortInfo) -> bool {
    info.state() >= PortState::INIT
}

impl Fabric {
    pub(crate) fn device(&self, id: NodeId) -> &Device {
        &self.devices[id.index()]
    }

    pub(crate) fn device_mut(&mut self, id: NodeId) -> &mut Device {
        &mut self.devices[id.index()]
    }

    pub(crate) fn notes(&self, port: PortId) -> PortNotes {
        self.device(port.node).ports[usize::from(port.number)]
    }

    pub(crate) fn notes_mut(&mut self, port: PortId) -> &mut PortNotes {
        &mut self.device_mut(port.node).ports[usize::from(port.number)]
    }

    pub(crate) fn find(&self, node: Guid) -> Option<NodeId> {
        self.by_guid.get(&node).copied()
    }

    pub(crate) fn find_port(&self, port: Guid) -> Option<PortId> {
        self.by_port_guid.get(&port).copied()
    }

    pub(crate) fn key(&self, port: PortId) -> PortKey {
        (self.nodes[port.node].guid(), port.number)
    }

    pub(crate) fn is_switch(&self, id: NodeId) -> bool {
        self.nodes[id].is_switch()
    }

    pub(crate) fn peer(&self, port: PortId) -> Option<PortId> {
        self.nodes.port(port)?.peer
    }

    /// The port as last read; all zeroes if it never was.
    pub(crate) fn info(&self, port: PortId) -> PortInfo {
        self.nodes
            .port(port)
            .map(|port| port.info)
            .unwrap_or_default()
    }

    pub(crate) fn is_active(&self, port: PortId) -> bool {
        self.nodes.port(port).is_some_and(Port::is_active)
    }

    /// The port that holds the LID, keys and capabilities of `port`.
    pub(crate) fn end_port_of(&self, port: PortId) -> PortId {
        port.node
            .port(self.nodes[port.node].end_port_of(port.number))
    }

    pub(crate) fn holds_its_lid(&self, port: PortId) -> bool {
        self.notes(port).lid.0 != 0 && self.notes(port).lid == self.info(port).lid()
    }

    /// A trouble on a switch's port 0 concerns all its ports.
    pub(crate) fn is_troubled(&self, port: PortId) -> bool {
        self.troubles.contains_key(&port) || self.troubles.contains_key(&self.end_port_of(port))
    }

    pub(crate) fn is_trunk(&self, port: PortId) -> bool {
        self.is_switch(port.node)
            && self
                .peer(port)
                .is_some_and(|peer| self.is_switch(peer.node))
    }

    /// Whether the model has no cable at `port`, and no reason to leave one out.
    pub(crate) fn is_unexplored(&self, port: PortId) -> bool {
        self.peer(port).is_none()
            && !self.troubles.contains_key(&port)
            && !self.damper.is_damped(self.key(port))
    }

    /// A node's ports that have a cable, with the far ends.
    pub(crate) fn cables(&self, id: NodeId) -> impl Iterator<Item = (PortId, PortId)> {
        self.nodes[id]
            .known_ports()
            .filter_map(move |(number, port)| Some((id.port(number), port.peer?)))
    }

    pub(crate) fn add_node(&mut self, info: NodeInfo) -> NodeId {
        let count = usize::from(info.port_count()) + 1;
        let id = self.nodes.insert(Node {
            info,
            ports: vec![None; count],
            switch: (info.node_type() == NodeType::SWITCH).then(Switch::default),
            ..Node::default()
        });
        self.devices
            .resize(self.devices.len().max(id.index() + 1), Device::default());
        self.devices[id.index()] = Device {
            ports: vec![PortNotes::default(); count],
            ..Device::default()
        };
        self.by_guid.insert(info.node_guid(), id);
        self.trunks_changed |= self.is_switch(id);
        id
    }

    /// Enters a port of which nothing is known but `info`. Its cable stays.
    pub(crate) fn renew_port(&mut self, id: PortId, guid: Guid, info: PortInfo) {
        let old = self.nodes[id.node].ports[usize::from(id.number)]
            .take()
            .unwrap_or_default();
        self.nodes[id.node].ports[usize::from(id.number)] = Some(Port {
            guid,
            info,
            peer: old.peer,
            ..Port::default()
        });
        *self.notes_mut(id) = PortNotes::default();
        self.troubles.remove(&id);
        if self.end_port_of(id) == id {
            self.by_port_guid.remove(&old.guid);
            self.by_port_guid.insert(guid, id);
            self.newcomers.insert(id);
        }
    }

    fn remove_port(&mut self, id: PortId) {
        if let Some(port) = self.nodes[id.node].ports[usize::from(id.number)].take() {
            self.by_port_guid.remove(&port.guid);
        }
        self.newcomers.remove(&id);
        self.troubles.remove(&id);
    }

    fn remove_node(&mut self, id: NodeId) {
        for number in 0..=self.nodes[id].info.port_count() {
            self.cut(id.port(number));
            self.remove_port(id.port(number));
        }
        self.by_guid.remove(&self.nodes[id].guid());
        self.visits.remove(&id);
        self.unsettled.remove(&id);
        self.audits.remove(&id);
        self.nodes.remove(id);
    }

    /// Cables two ports that have no cable.
    pub(crate) fn link(&mut self, near: PortId, far: PortId) {
        for (end, other) in [(near, far), (far, near)] {
            self.nodes[end.node].ports[usize::from(end.number)]
                .get_or_insert_default()
                .peer = Some(other);
            self.unsettled.insert(end.node);
        }
        self.trunks_changed |= self.is_trunk(near);
        self.extend_path(near, far);
    }

    /// Takes the cable out of `near`, and returns its far end.
    pub(crate) fn cut(&mut self, near: PortId) -> Option<PortId> {
        let far = self.peer(near)?;
        self.trunks_changed |= self.is_trunk(near);
        self.has_losses = true;
        for (end, other) in [(near, far), (far, near)] {
            self.nodes.port_mut(end)?.peer = None;
            self.unsettled.insert(end.node);
            self.paths_broken |= self.device(end.node).entry == Some(other);
        }
        Some(far)
    }

    /// Leaves out the cable of `port`, or for port 0 every cable of its switch.
    pub(crate) fn bar(&mut self, port: PortId, trouble: &Trouble) {
        let cables = self
            .cables(port.node)
            .filter(|&(near, _)| port.number == 0 || near == port);
        for (near, far) in cables.collect::<Vec<_>>() {
            self.cut(near);
            self.troubles.insert(far, trouble.clone());
            self.troubles.insert(near, trouble.clone());
        }
    }

    /// Drops all belief in what a switch holds.
    pub(crate) fn forget_switch(&mut self, id: NodeId) {
        let ports: Vec<_> = self.nodes[id]
            .known_ports()
            .map(|(number, port)| (number, port.guid, port.info))
            .collect();
        for (number, guid, info) in ports {
            self.renew_port(id.port(number), guid, info);
        }
        if let Some(switch) = &mut self.nodes[id].switch {
            *switch = Switch {
                info: switch.info,
                ..Switch::default()
            };
        }
        let device = self.device_mut(id);
        (device.multicast_blank, device.life_time) = (false, None);
        (self.trunks_changed, self.has_losses) = (true, true);
        self.unsettled.insert(id);
    }

    /// Has a node's tables read back.
    pub(crate) fn doubt(&mut self, id: NodeId) {
        self.device_mut(id)
            .ports
            .iter_mut()
            .for_each(PortNotes::doubt);
        if self.is_switch(id) {
            self.audits.insert(id);
        }
        self.unsettled.insert(id);
    }

    /// Whether every device holds what is wanted, apart from the troubled ones.
    pub(crate) fn is_settled(&self) -> bool {
        self.configured && self.unsettled.is_empty()
    }

    pub(crate) fn unsettle_all(&mut self) {
        self.unsettled = self.nodes.iter().map(|(id, _)| id).collect();
    }

    /// Starts the model afresh. Which links flap is still known.
    pub(crate) fn wipe(&mut self) {
        *self = Self {
            damper: std::mem::take(&mut self.damper),
            ..Self::default()
        };
    }
}
