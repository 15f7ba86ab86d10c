//! The devices, and the cables between them.

use std::collections::VecDeque;

use rsm_topology::{End, Link, Topology};
use rsm_wire::{Capabilities, Capabilities2, PhysicalState, PortState};

use crate::{Change, Node, Port, power_on};

const VIRTUALIZATION: Capabilities2 = Capabilities2::from_bits_retain(0x0004);

/// The hardware as it stands. Checks read it to judge a manager by what it did.
///
/// Methods panic when given a node or port that the topology lacks.
#[derive(Clone, Debug)]
pub struct Fabric {
    pub(crate) topology: Topology,
    pub(crate) nodes: Vec<Node>,
    /// Switches that owe a trap for a link that came or went.
    pub(crate) link_changes: Vec<usize>,
    pub(crate) journal: Option<VecDeque<Change>>,
}

impl Fabric {
    /// Every cabled port starts in Init, with the LID that the topology gives it.
    pub(crate) fn new(topology: Topology) -> Self {
        let mut fabric = Self {
            nodes: topology.nodes.iter().map(power_on::node).collect(),
            topology,
            link_changes: Vec::new(),
            journal: None,
        };
        for (node, plan) in fabric.nodes.iter_mut().zip(&fabric.topology.nodes) {
            for (port, plan) in node.ports.iter_mut().zip(&plan.ports) {
                port.info.set_lid(plan.lid);
                port.info.set_lmc(plan.lmc);
            }
        }
        for node in 0..fabric.nodes.len() {
            fabric.train_all(node);
        }
        fabric.link_changes = Vec::new();
        fabric
    }

    /// The names and cables. A pulled cable is still listed.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// In the topology's order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn port(&self, end: End) -> &Port {
        &self.nodes[end.node].ports[usize::from(end.port)]
    }

    /// The port that holds the LID and the keys for `end`: port 0 on a switch, else `end` itself.
    pub fn owner(&self, end: End) -> End {
        if self.nodes[end.node].is_switch() {
            End { port: 0, ..end }
        } else {
            end
        }
    }

    /// The far end of a link that is up. Any port number may be asked for.
    pub fn peer(&self, end: End) -> Option<End> {
        let port = self.nodes[end.node].ports.get(usize::from(end.port))?;
        let link = self.topology.port(end).link?;
        port.is_up().then_some(link.peer)
    }

    /// Whether somebody has pulled the port's cable.
    pub fn is_pulled(&self, end: End) -> bool {
        self.port(end).pulled
    }

    pub(crate) fn port_mut(&mut self, end: End) -> &mut Port {
        &mut self.nodes[end.node].ports[usize::from(end.port)]
    }

    pub(crate) fn set_pulled(&mut self, end: End, pulled: bool) -> bool {
        let Some(link) = self.topology.port(end).link else {
            return false;
        };
        self.port_mut(end).pulled = pulled;
        self.port_mut(link.peer).pulled = pulled;
        if pulled {
            self.drop_link(end);
        } else {
            self.train(end);
        }
        true
    }

    pub(crate) fn connect(&mut self, end: End, link: Link) {
        for end in [end, link.peer] {
            self.set_pulled(end, true);
        }
        self.topology.link(end, link.peer, link.width, link.speed);
        self.record(Change::Cabled([end, link.peer]));
        self.set_pulled(end, false);
    }

    pub(crate) fn power_off(&mut self, node: usize) {
        self.nodes[node].powered = false;
        for port in 1..=self.nodes[node].info.port_count() {
            self.drop_link(End { node, port });
        }
    }

    /// The node forgets all that a manager wrote. What is not in the device stays: its faults,
    /// its cables, and the programs on it.
    pub(crate) fn power_on(&mut self, node: usize) {
        self.power_off(node);
        self.record(Change::Restarted(node));
        let mut fresh = power_on::node(&self.topology.nodes[node]);
        let old = &mut self.nodes[node];
        fresh.faults = std::mem::take(&mut old.faults);
        fresh.counter_model = old.counter_model;
        fresh.switch.set_linear_fdb_cap(old.switch.linear_fdb_cap());
        for (port, old) in fresh.ports.iter_mut().zip(&old.ports) {
            let is_sm = old.info.capabilities() & Capabilities::IS_SM;
            port.info.set_capabilities(port.info.capabilities() | is_sm);
            port.info.set_mtu_cap(old.info.mtu_cap());
            port.info.set_vl_cap(old.info.vl_cap());
            port.pulled = old.pulled;
            port.reregistrations = old.reregistrations;
            if old.info.valid_capabilities2().contains(VIRTUALIZATION) {
                port.offer_virtual_ports();
            }
            if old.agentless {
                port.remove_agent();
            }
        }
        *old = fresh;
        self.train_all(node);
    }

    fn train_all(&mut self, node: usize) {
        for port in 1..=self.nodes[node].info.port_count() {
            self.train(End { node, port });
        }
    }

    /// Takes the link of `end` down at both ends.
    pub(crate) fn drop_link(&mut self, end: End) {
        let Some(peer) = self.peer(end) else { return };
        self.record(Change::LinkDown([end, peer]));
        for end in [end, peer] {
            self.port_mut(end).count(rsm_wire::Counter::LinkDowns, 1);
            let info = &mut self.port_mut(end).info;
            info.set_state(PortState::DOWN);
            info.set_physical_state(PhysicalState::POLLING);
            info.set_speed_ext_active(0);
            info.set_speed_ext2_active(0);
            self.note_change(end.node);
        }
    }

    /// Brings the link of `end` to Init, if it is down and nothing keeps it so.
    pub(crate) fn train(&mut self, end: End) {
        let Some(link) = self.topology.port(end).link else {
            return;
        };
        let is_ready = |end: End| {
            let port = self.port(end);
            let is_polling = port.info.physical_state() == PhysicalState::POLLING;
            self.nodes[end.node].powered && !port.pulled && is_polling
        };
        if !is_ready(end) || !is_ready(link.peer) {
            return;
        }
        let (near, far) = (&self.port(end).info, &self.port(link.peer).info);
        if let Some((width, speed)) = power_on::train(near, far, &link) {
            for end in [end, link.peer] {
                power_on::show_link(&mut self.port_mut(end).info, width, speed);
                self.note_change(end.node);
            }
        }
    }

    fn note_change(&mut self, node: usize) {
        if self.nodes[node].is_switch() {
            self.nodes[node].switch.set_port_state_change(true);
            self.link_changes.push(node);
        }
    }
}

impl Port {
    pub(crate) fn offer_virtual_ports(&mut self) {
        let info = &mut self.info;
        info.set_capabilities(info.capabilities() | Capabilities::MASK_2);
        info.set_capabilities2(info.capabilities2() | VIRTUALIZATION);
    }

    pub(crate) fn remove_agent(&mut self) {
        self.agentless = true;
        // Alias GUIDs are a feature of firmware.
        self.info.set_guid_cap(1);
    }
}
