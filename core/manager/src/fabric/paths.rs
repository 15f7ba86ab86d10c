//! Directed routes to the nodes of the model, and which nodes are still within reach.

use std::collections::VecDeque;

use rsm_subnet::{NodeId, PortId};
use rsm_wire::DirectedPath;

use super::Fabric;
use crate::survey::Depth;

impl Fabric {
    /// The path to the agent of `port`. An adapter's port is reached only through its own cable.
    pub(crate) fn path(&self, port: PortId) -> Option<DirectedPath> {
        if self.is_switch(port.node) || self.local == Some(port) {
            return self.device(port.node).path;
        }
        self.path_through(self.peer(port)?)
    }

    /// The path to whatever is cabled to `port`.
    pub(crate) fn path_through(&self, port: PortId) -> Option<DirectedPath> {
        let forwards = self.is_switch(port.node) || self.local == Some(port);
        self.device(port.node)
            .path
            .filter(|_| forwards)?
            .then(port.number)
    }

    /// Gives a switch that has no path one through the cable from `near`, and says whether it did.
    pub(super) fn extend_path(&mut self, near: PortId, far: PortId) -> bool {
        if !self.is_switch(far.node) || self.device(far.node).path.is_some() {
            return false;
        }
        let path = self.path_through(near);
        let device = self.device_mut(far.node);
        (device.path, device.entry) = (path, path.and(Some(near)));
        // A switch that was cut off may bring others back with it.
        let has_other_cables = self.cables(far.node).nth(1).is_some();
        self.paths_broken |= has_other_cables;
        path.is_some()
    }

    /// Finds the shortest paths again if one has broken.
    pub(crate) fn mend_paths(&mut self) {
        let Some(local) = self.local.filter(|_| self.paths_broken) else {
            return;
        };
        let queued = self.visits.keys().map(|&id| (id, self.device(id).path));
        let queued: Vec<_> = queued.collect();
        for device in &mut self.devices {
            (device.path, device.entry) = (None, None);
        }
        self.device_mut(local.node).path = Some(DirectedPath::LOCAL);
        let mut queue = VecDeque::from([local.node]);
        while let Some(id) = queue.pop_front() {
            for (near, far) in self.cables(id).collect::<Vec<_>>() {
                if self.extend_path(near, far) {
                    queue.push_back(far.node);
                }
            }
        }
        self.paths_broken = false;
        // Cables often go together, so a new path is in doubt too.
        for (id, before) in queued {
            if self.device(id).path != before {
                self.queue_with_path(id.port(0), Depth::Poll);
            }
        }
    }

    /// Removes what no cable leads to any more.
    pub(crate) fn prune(&mut self) {
        self.mend_paths();
        if !self.has_losses {
            return;
        }
        let lost: Vec<_> = self
            .nodes
            .end_ports()
            .map(|(id, _)| id)
            .filter(|&id| self.path(id).is_none())
            .collect();
        for port in lost {
            if !self.is_switch(port.node) {
                self.cut(port);
                self.remove_port(port);
            }
            if self.is_switch(port.node) || self.nodes[port.node].known_ports().next().is_none() {
                self.remove_node(port.node);
            }
        }
    }

    /// The node whose visit reads `port`.
    pub(crate) fn visitor(&self, port: PortId) -> Option<NodeId> {
        if self.is_switch(port.node) || self.local == Some(port) {
            return Some(port.node);
        }
        self.peer(port).map(|peer| peer.node)
    }

    pub(crate) fn queue(&mut self, id: NodeId, depth: Depth) {
        if self.is_switch(id) || self.local.is_some_and(|local| local.node == id) {
            let wanted = self.visits.entry(id).or_insert(depth);
            *wanted = depth.max(*wanted);
        }
    }

    /// Queues the visit that reads `port`, behind a poll of each switch on the way there: if a
    /// cable of the path has gone, that finds it without waiting for a timeout.
    pub(crate) fn queue_with_path(&mut self, port: PortId, depth: Depth) {
        let (mut next, mut depth) = (self.visitor(port), depth);
        while let Some(id) = next {
            self.queue(id, depth);
            (next, depth) = (self.device(id).entry.map(|entry| entry.node), Depth::Poll);
        }
    }

    /// Queues the visits that read all of a node's end ports.
    pub(crate) fn queue_node(&mut self, id: NodeId, depth: Depth) {
        for number in self.nodes[id]
            .end_ports()
            .map(|(number, _)| number)
            .collect::<Vec<_>>()
        {
            self.queue_with_path(id.port(number), depth);
        }
    }

    pub(crate) fn queue_all(&mut self, depth: Depth) {
        let switches = self.nodes.switches().map(|(id, ..)| id);
        for id in switches
            .chain(self.local.map(|local| local.node))
            .collect::<Vec<_>>()
        {
            self.queue(id, depth);
        }
    }

    /// Takes the queued visits nearest to the manager. Those further off may lie behind a change.
    pub(crate) fn take_nearest_visits(&mut self) -> Vec<(NodeId, Depth)> {
        self.mend_paths();
        let devices = &self.devices;
        let hops = |id: &NodeId| devices[id.index()].path.map(|path| path.ports().len());
        let nearest = self.visits.keys().filter_map(hops).min();
        self.visits
            .extract_if(.., |id, _| nearest.is_some() && hops(id) == nearest)
            .collect()
    }
}
