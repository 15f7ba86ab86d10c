//! The fabric as the page draws it. What is lost stays in its place, so that it can be shown.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use rsm_config::Policy;
use rsm_daemon::api::Place;
use rsm_subnet::Subnet;
use rsm_topology::{End, Link, Node, Shape, Topology};
use rsm_wire::{Guid, PKey, Printable, Rate};
use serde_json::json;

use super::board::{Board, Table};

/// How long a lost cable is shown after the last finding on it. Servers come and go, so the doctor
/// may say nothing of theirs.
const TRUNK_MEMORY: Duration = Duration::from_secs(5);
const HOST_MEMORY: Duration = Duration::from_secs(24 * 3600);

pub(super) type Plug = (Guid, u8);

struct Cable {
    id: u32,
    far: Plug,
    link: Link,
    /// When it was last in the fabric or in a finding, if it is not in the fabric now.
    lost_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Chart {
    /// With the number that the page knows it by. Their own cables are not used.
    nodes: HashMap<Guid, (u32, Node)>,
    present: HashSet<Guid>,
    /// By the lesser end.
    cables: BTreeMap<Plug, Cable>,
    /// For each end, the lesser one.
    ends: HashMap<Plug, Plug>,
    next_id: u32,
    /// Whether the switches must be placed again.
    pub(super) is_reshaped: bool,
}

impl Chart {
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn learn(&mut self, fabric: Topology, now: Instant) {
        let plug = |end: End| (fabric.nodes[end.node].guid, end.port);
        for cable in self.cables.values_mut() {
            cable.lost_at.get_or_insert(now);
        }
        // An aggregation node is inside its switch.
        let is_real = |end: End| !fabric.nodes[end.node].is_aggregation_node();
        for (end, link) in fabric
            .cables()
            .filter(|&(end, link)| is_real(end) && is_real(link.peer))
        {
            self.lay([plug(end), plug(link.peer)], link, None);
        }
        self.present.clear();
        for node in fabric
            .nodes
            .into_iter()
            .filter(|node| !node.is_aggregation_node())
        {
            self.present.insert(node.guid);
            let known = self.nodes.get(&node.guid);
            self.is_reshaped |= known.is_none_or(|known| known.1.description != node.description);
            let id = known.map(|known| known.0).unwrap_or_else(|| self.new_id());
            self.nodes.insert(node.guid, (id, node));
        }
    }

    fn new_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id
    }

    fn lay(&mut self, mut ends: [Plug; 2], link: Link, lost_at: Option<Instant>) {
        ends.sort_unstable();
        if let Some(cable) = self
            .cables
            .get_mut(&ends[0])
            .filter(|cable| cable.far == ends[1])
        {
            (cable.link, cable.lost_at) = (link, lost_at);
            return;
        }
        ends.iter().for_each(|&end| self.remove(end));
        self.ends.extend(ends.map(|end| (end, ends[0])));
        let (id, far) = (self.new_id(), ends[1]);
        self.cables.insert(
            ends[0],
            Cable {
                id,
                far,
                link,
                lost_at,
            },
        );
        self.is_reshaped = true;
    }

    fn remove(&mut self, end: Plug) {
        if let Some(near) = self.ends.get(&end).copied()
            && let Some(cable) = self.cables.remove(&near)
        {
            self.ends.remove(&near);
            self.ends.remove(&cable.far);
            self.is_reshaped = true;
        }
    }

    /// Shows a cable that the doctor remembers from before this run.
    pub(super) fn recall(&mut self, places: [&Place; 2], now: Instant) {
        let ends = places.map(|place| (place.node_guid, place.port));
        let is_free = |end: &Plug| {
            end.1 != 0 && self.nodes.contains_key(&end.0) && !self.ends.contains_key(end)
        };
        if ends.iter().all(is_free) {
            let peer = End { node: 0, port: 0 };
            let (width, speed) = Default::default();
            self.lay(ends, Link { peer, width, speed }, Some(now));
        }
    }

    /// `named` are the places of all findings and drains.
    pub(super) fn forget(&mut self, named: &HashSet<Plug>, now: Instant) {
        let is_switch = |end: &Plug| {
            self.nodes
                .get(&end.0)
                .is_some_and(|node| node.1.is_switch())
        };
        let is_named = |end: &Plug| {
            named.contains(end) || !self.present.contains(&end.0) && named.contains(&(end.0, 0))
        };
        let mut expired = Vec::new();
        for (&near, cable) in &mut self.cables {
            let (Some(lost_at), ends) = (&mut cable.lost_at, [near, cable.far]) else {
                continue;
            };
            let memory = if ends.iter().all(is_switch) {
                TRUNK_MEMORY
            } else {
                HOST_MEMORY
            };
            if ends.iter().any(is_named) {
                *lost_at = now;
            } else if now - *lost_at > memory {
                expired.push(near);
            }
        }
        expired.iter().for_each(|&end| self.remove(end));
    }

    /// The cable's number, and its Gb/s.
    pub(super) fn cable_at(&self, end: Plug) -> Option<(u32, f64)> {
        let near = *self.ends.get(&end)?;
        let cable = self.cables.get(&near)?;
        Some((cable.id, gbps(cable.link)))
    }

    pub(super) fn id_of_port(&self, subnet: &Subnet, port: Guid) -> Option<u32> {
        let node = subnet.nodes()[subnet.port_by_guid(port)?.node].guid();
        Some(self.nodes.get(&node)?.0)
    }

    /// The adapters that hold each P_Key but the default one, by its name.
    pub(super) fn tenants(&self, subnet: &Subnet, policy: &Policy) -> Table {
        let mut tenants = BTreeMap::<u16, Vec<u32>>::new();
        for (_, node) in subnet.nodes().iter().filter(|(_, node)| !node.is_switch()) {
            let keys = node.end_ports().flat_map(|(_, port)| port.keys());
            for key in keys
                .map(|key| key.0 & 0x7fff)
                .filter(|&key| key != 0 && key != PKey::DEFAULT.0 & 0x7fff)
            {
                tenants
                    .entry(key)
                    .or_default()
                    .extend(self.nodes.get(&node.guid()).map(|node| node.0));
            }
        }
        let own_name = |key: u16| {
            policy
                .partition(PKey(key))
                .map(|it| Printable(&it.name).to_string())
        };
        let mut taken = HashSet::new();
        let named = tenants.into_iter().map(|(key, members)| {
            let name = own_name(key).filter(|name| !name.is_empty() && taken.insert(name.clone()));
            (name.unwrap_or(format!("{key:#06x}")), members)
        });
        named.collect()
    }

    pub(super) fn draw(&mut self, board: &mut Board) {
        if std::mem::take(&mut self.is_reshaped) {
            let cabled = HashSet::<Guid>::from_iter(self.ends.keys().map(|end| end.0));
            self.nodes
                .retain(|guid, _| cabled.contains(guid) || self.present.contains(guid));
            self.lay_out(board);
        }
        let node = |(id, node): &(u32, Node)| {
            let (description, short) = (Printable(node.label()).to_string(), node.short_name());
            let name = if node.is_switch() && !short.starts_with('"') {
                short
            } else {
                description
            };
            let is_up = self.present.contains(&node.guid);
            (
                *id,
                (
                    format!("{:x}", node.guid.0),
                    name,
                    node.server().map(str::to_owned),
                    u8::from(is_up),
                ),
            )
        };
        board.set("nodes", self.nodes.values().map(node).collect());
        let id = |end: Plug| self.nodes.get(&end.0).map(|node| node.0);
        let cables = self.cables.iter().map(|(&near, cable)| {
            let ends = (id(near), near.1, id(cable.far), cable.far.1);
            (
                cable.id,
                (
                    ends.0,
                    ends.1,
                    ends.2,
                    ends.3,
                    gbps(cable.link) as f32,
                    u8::from(cable.lost_at.is_none()),
                ),
            )
        });
        board.set("cables", cables.collect());
    }

    fn lay_out(&self, board: &mut Board) {
        let mut nodes = Vec::from_iter(self.nodes.values());
        nodes.sort_unstable_by_key(|node| node.1.guid);
        let bare = |(_, node): &&(u32, Node)| {
            let mut node = node.clone();
            node.ports.iter_mut().for_each(|port| port.link = None);
            node
        };
        let mut fabric = Topology {
            nodes: nodes.iter().map(bare).collect(),
            origin: None,
        };
        let end = |(guid, port): Plug| {
            let node = nodes.binary_search_by_key(&guid, |node| node.1.guid).ok()?;
            (port <= nodes[node].1.port_count()).then_some(End { node, port })
        };
        for (&near, cable) in &self.cables {
            if let Some((near, far)) = end(near).zip(end(cable.far)) {
                fabric.link(near, far, cable.link.width, cable.link.speed);
            }
        }
        let layout = fabric.survey().layout();
        let round = |figure: f64| (figure * 1e4).round() / 1e4;
        let spots = layout.spots.iter().map(|spot| {
            let row = (
                &spot.label,
                spot.tier,
                spot.pod,
                spot.run,
                &spot.run_name,
                round(spot.x),
                round(spot.y),
            );
            (nodes[spot.node].0, row)
        });
        board.set("spots", spots.collect());
        let shape = match layout.shape {
            Shape::Tree => "tree",
            Shape::Grid => "grid",
            Shape::Rings => "rings",
        };
        board.set(
            "layout",
            Table::from_iter([("shape", json!(shape)), ("pods", json!(layout.pods))]),
        );
    }
}

fn gbps(link: Link) -> f64 {
    f64::from(Rate::of_link(link.width, link.speed).mbps()) / 1000.0
}
