//! A fabric seen as tiers of switches, with servers below them.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::finding::Servers;
use super::tiers;
use crate::{End, Topology};

pub struct Survey<'a> {
    pub(super) fabric: &'a Topology,
    pub(super) switches: Vec<usize>,
    /// By node: a switch's neighbour on each cable to another switch.
    pub(super) trunks: Vec<Vec<usize>>,
    /// By node: a switch's adapters, once for each cable.
    pub(super) hosts: Vec<Vec<usize>>,
    /// The cabled ports of adapters, without aggregation nodes.
    pub(super) host_ports: Vec<End>,
    pub(super) tier: Vec<usize>,
    /// By switch, as far as they were asked for. The spines of one pod share theirs.
    below: RefCell<HashMap<usize, Rc<Servers>>>,
}

impl Topology {
    pub fn survey(&self) -> Survey<'_> {
        let none = vec![Vec::new(); self.nodes.len()];
        let (mut trunks, mut hosts, mut host_ports) = (none.clone(), none, Vec::new());
        for (node, owner) in self.nodes.iter().enumerate() {
            for (port, link) in owner.links() {
                let far = link.peer.node;
                match (owner.is_switch(), self.nodes[far].is_switch()) {
                    (true, true) if far != node => trunks[node].push(far),
                    (false, is_on_a_switch) if !owner.is_aggregation_node() => {
                        host_ports.push(End { node, port });
                        hosts[far].extend(is_on_a_switch.then_some(node));
                    }
                    _ => {}
                }
            }
        }
        let switches = Vec::from_iter(self.switches().map(|(id, _)| id));
        let counts = Vec::from_iter(hosts.iter().map(Vec::len));
        Survey {
            fabric: self,
            tier: tiers::of(&switches, &trunks, &counts),
            switches,
            trunks,
            hosts,
            host_ports,
            below: RefCell::default(),
        }
    }
}

impl Survey<'_> {
    /// How many servers there are, and how many adapters that are in none.
    pub fn census(&self) -> (usize, usize) {
        let ids = BTreeSet::from_iter(self.host_ports.iter().map(|end| end.node));
        let names = Vec::from_iter(ids.iter().filter_map(|&id| self.fabric.nodes[id].server()));
        (BTreeSet::from_iter(&names).len(), ids.len() - names.len())
    }

    /// The servers that a fault at this port hurts: those below the lower end of its cable.
    pub fn servers_behind(&self, end: End) -> Servers {
        let port = self.fabric.nodes[end.node].ports.get(usize::from(end.port));
        let far = port.and_then(|port| port.link).map(|link| link.peer.node);
        self.servers_below([end.node].into_iter().chain(far))
    }

    /// Those below the lowest of these nodes.
    pub fn servers_below(&self, nodes: impl IntoIterator<Item = usize>) -> Servers {
        let nodes = Vec::from_iter(nodes);
        let Some(&lowest) = nodes.iter().min_by_key(|&&id| self.tier[id]) else {
            return Servers::default();
        };
        let level = nodes
            .into_iter()
            .filter(|&id| self.tier[id] == self.tier[lowest]);
        match self.tier[lowest] {
            0 => self.servers_of(level.filter(|&id| !self.fabric.nodes[id].is_aggregation_node())),
            1 => self.servers_on(level),
            _ => Servers::clone(&self.pod_of(lowest)),
        }
    }

    fn pod_of(&self, top: usize) -> Rc<Servers> {
        let mut below = self.below.borrow_mut();
        if !below.contains_key(&top) {
            let (mut pod, mut waiting) = (BTreeSet::from([top]), vec![top]);
            while let Some(id) = waiting.pop() {
                let inside = self.trunks[id]
                    .iter()
                    .filter(|&&far| self.tier[far] <= self.tier[top]);
                waiting.extend(inside.filter(|&&far| pod.insert(far)));
            }
            let servers = Rc::new(self.servers_on(pod.iter().copied()));
            let tops = pod
                .into_iter()
                .filter(|&id| self.tier[id] == self.tier[top]);
            below.extend(tops.map(|id| (id, Rc::clone(&servers))));
        }
        Rc::clone(&below[&top])
    }

    pub(super) fn servers_on(&self, switches: impl IntoIterator<Item = usize>) -> Servers {
        self.servers_of(
            switches
                .into_iter()
                .flat_map(|id| self.hosts[id].iter().copied()),
        )
    }

    pub(super) fn servers_of(&self, adapters: impl IntoIterator<Item = usize>) -> Servers {
        let names = adapters
            .into_iter()
            .map(|id| self.fabric.nodes[id].server_or_guid());
        Vec::from_iter(names).iter().map(AsRef::as_ref).collect()
    }

    pub(super) fn name(&self, node: usize) -> String {
        self.fabric.nodes[node].short_name()
    }

    pub(super) fn port_name(&self, end: End) -> String {
        format!("{}:{}", self.name(end.node), end.port)
    }

    /// The other end of a port that has a cable.
    pub(super) fn far(&self, end: End) -> End {
        self.fabric.port(end).link.map_or(end, |link| link.peer)
    }
}

pub(super) fn whole(node: usize) -> End {
    End { node, port: 0 }
}
