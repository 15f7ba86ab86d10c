//! Expected cables, held against a fabric.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use rsm_wire::{Guid, Printable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{End, NameError, Node, Servers, Topology, server_name};

/// Its JSON is stored, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
pub struct Cabling {
    pub(super) nodes: Vec<Known>,
    /// Each end's node is an index into `nodes`.
    pub(super) cables: Vec<[End; 2]>,
}

#[derive(Deserialize, JsonSchema)]
struct Unchecked {
    nodes: Vec<Known>,
    cables: Vec<[End; 2]>,
}

impl TryFrom<Unchecked> for Cabling {
    type Error = &'static str;

    fn try_from(Unchecked { nodes, cables }: Unchecked) -> Result<Self, Self::Error> {
        match cables.iter().flatten().all(|end| end.node < nodes.len()) {
            true => Ok(Self { nodes, cables }),
            false => Err("a cable leads to a node that is not listed"),
        }
    }
}

/// A node that is expected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Known {
    pub name: String,
    /// Without one, it is whichever node has the name.
    pub guid: Option<u64>,
    /// Whether an operator has said that its cables are right.
    pub is_accepted: bool,
    /// What was last seen on its ports, but for switches.
    #[serde(default)]
    pub adapters: Vec<Adapter>,
}

/// A port of a server's adapter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Adapter {
    pub switch_port: u8,
    pub description: String,
    pub guid: u64,
    pub port: u8,
    pub port_guid: u64,
}

/// One thing that is not as expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub kind: GapKind,
    /// The node with port 0, or the two ends of the cable. A node known only by name has GUID 0.
    pub places: Vec<(String, Guid, u8)>,
    /// The ports of the fabric that should lead to it.
    pub ports: Vec<End>,
    /// Those that a lost node had.
    pub servers: Servers,
    /// Safe to print, and to follow the first place.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    Node,
    Replaced,
    Cable,
}

/// By expected node, the node of the fabric that stands for it.
type Matching = Vec<Option<usize>>;

impl Cabling {
    /// A fabric's cables between switches, as an operator accepts them.
    pub fn of(fabric: &Topology) -> Self {
        let mut cabling = Self::default();
        cabling.learn(fabric);
        cabling
            .nodes
            .iter_mut()
            .for_each(|known| known.is_accepted = true);
        cabling
    }

    pub fn nodes(&self) -> &[Known] {
        &self.nodes
    }

    pub fn cable_count(&self) -> usize {
        self.cables.len()
    }

    /// Fails on a name that fits several nodes, two names of one node, or a port that its node
    /// lacks; and if no name fits at all, as then it is another fabric's plan.
    pub fn check(&self, fabric: &Topology) -> Result<(), NameError> {
        let (names, matching) = (fabric.names(), self.identify(fabric));
        let (mut seen, fits) = (HashMap::new(), matching.iter().any(Option::is_some));
        for (known, found) in self.nodes.iter().zip(&matching) {
            match (found, known.guid) {
                (None, None) if !fits || names.has(&known.name) => _ = names.node(&known.name)?,
                (None, Some(guid)) if !fits => _ = names.node(&Guid(guid).to_string())?,
                (Some(found), _) => {
                    if let Some(other) = seen.insert(found, &known.name) {
                        return Err(NameError::SameNode(other.clone(), known.name.clone()));
                    }
                }
                (None, _) => {}
            }
        }
        let mut ends = self.cables.iter().flatten();
        ends.try_for_each(|end| match matching[end.node].map(|id| &fabric.nodes[id]) {
            Some(node) if end.port > node.port_count() => Err(NameError::NoSuchPort {
                node: node.short_name(),
                port: end.port.into(),
                first: 1,
                last: node.port_count(),
            }),
            _ => Ok(()),
        })
    }

    /// The nodes of the fabric whose cables an operator has accepted.
    pub fn accepted_in(&self, fabric: &Topology) -> HashSet<usize> {
        let pairs = self.nodes.iter().zip(self.matching(fabric).0);
        pairs
            .filter_map(|(known, found)| found.filter(|_| known.is_accepted))
            .collect()
    }

    /// Adds each cable between switches whose ports are free. Says whether anything changed.
    pub fn learn(&mut self, fabric: &Topology) -> bool {
        let (matching, replaced) = self.matching(fabric);
        // Until that is accepted, the switch that was replaced may come back.
        let stand_ins: HashSet<usize> = replaced
            .iter()
            .filter_map(|&known| matching[known])
            .collect();
        let pairs = matching
            .iter()
            .enumerate()
            .filter_map(|(known, found)| Some(((*found)?, known)));
        let mut indexes: HashMap<usize, usize> = pairs.collect();
        let taken: HashSet<End> = self
            .cables
            .iter()
            .flatten()
            .filter_map(|&end| placed(&matching, end))
            .collect();
        let before = self.cables.len();
        for (end, link) in fabric.cables() {
            let is_new = |end: End| {
                fabric.nodes[end.node].is_switch()
                    && !taken.contains(&end)
                    && !stand_ins.contains(&end.node)
            };
            if end.node != link.peer.node && is_new(end) && is_new(link.peer) {
                let cable = [end, link.peer].map(|end| {
                    let node = *indexes.entry(end.node).or_insert_with(|| {
                        let guid = Some(fabric.nodes[end.node].guid.0);
                        self.nodes.push(Known {
                            guid,
                            ..Known::default()
                        });
                        self.nodes.len() - 1
                    });
                    End { node, ..end }
                });
                self.cables.push(cable);
            }
        }
        // A fabric of one switch has no such cable, but has servers to remember.
        if let [(only, switch)] = *Vec::from_iter(fabric.switches().take(2)) {
            indexes.entry(only).or_insert_with(|| {
                self.nodes.push(Known {
                    guid: Some(switch.guid.0),
                    ..Known::default()
                });
                self.nodes.len() - 1
            });
        }
        let mut has_changed = self.cables.len() > before;
        for (&found, &known) in &indexes {
            has_changed |= self.nodes[known].refresh(&fabric.nodes[found], fabric);
        }
        self.forget_moved(fabric, &indexes) || has_changed
    }

    /// Takes over an adapter from an earlier record, unless another has been seen on its port.
    pub fn remember(&mut self, switch: (&str, Guid), adapter: &Adapter) {
        let is_it = |known: &&mut Known| {
            known.guid == Some(switch.1.0) || known.name.eq_ignore_ascii_case(switch.0)
        };
        if let Some(Known { adapters, .. }) = self.nodes.iter_mut().find(is_it)
            && let Err(place) =
                adapters.binary_search_by_key(&adapter.switch_port, |it| it.switch_port)
        {
            adapters.insert(place, adapter.clone());
        }
    }

    /// Forgets where adapters were that are elsewhere now, or whose names others have taken.
    fn forget_moved(&mut self, fabric: &Topology, indexes: &HashMap<usize, usize>) -> bool {
        let (mut places, mut names) = (HashMap::new(), HashSet::new());
        for node in fabric.nodes.iter().filter(|node| !node.is_switch()) {
            for (port, link) in node.links() {
                let port_guid = node.ports[usize::from(port)].guid.0;
                places.insert(port_guid, link.peer);
                names.extend(node.server().map(|_| (node.label(), port)));
            }
        }
        let mut has_changed = false;
        for (index, known) in self.nodes.iter_mut().enumerate() {
            let has_moved = |adapter: &mut Adapter| match places.get(&adapter.port_guid) {
                Some(now) => {
                    (indexes.get(&now.node), now.port) != (Some(&index), adapter.switch_port)
                }
                None => names.contains(&(&*adapter.description, adapter.port)),
            };
            has_changed |= known.adapters.extract_if(.., has_moved).count() > 0;
        }
        has_changed
    }

    /// One for a node that is gone or replaced, and one for each other cable that is not in place.
    pub fn gaps(&self, fabric: &Topology) -> Vec<Gap> {
        let (matching, replaced) = self.matching(fabric);
        let place = |known: usize, port| match matching[known].map(|id| &fabric.nodes[id]) {
            Some(node) => (node.label().to_owned(), node.guid, port),
            None => (
                self.nodes[known].name.clone(),
                Guid(self.nodes[known].guid.unwrap_or(0)),
                port,
            ),
        };
        let (mut gaps, mut loose_ends) = (Vec::new(), vec![Vec::new(); self.nodes.len()]);
        for &(mut cable) in &self.cables {
            // Told from the end that has another cable now, or else from the leaf.
            cable.sort_by_key(|&end| {
                let now = placed(&matching, end).and_then(|end| peer(fabric, end));
                (now.is_none(), self.nodes[end.node].adapters.is_empty())
            });
            let [a, b] = cable;
            let (near, far) = match (placed(&matching, a), placed(&matching, b)) {
                (Some(near), Some(far)) => (near, far),
                (near, far) => {
                    loose_ends[a.node].extend(far);
                    loose_ends[b.node].extend(near);
                    continue;
                }
            };
            let name = |end: End| format!("{}:{}", fabric.nodes[end.node].short_name(), end.port);
            let text = match (peer(fabric, near), peer(fabric, far)) {
                (Some(now), _) if now == far => continue,
                (Some(now), _) => format!(
                    "it is cabled to {}, but {} is expected",
                    name(now),
                    name(far)
                ),
                _ => format!("its cable to {} is missing", name(far)),
            };
            gaps.push(Gap {
                kind: GapKind::Cable,
                places: vec![place(a.node, a.port), place(b.node, b.port)],
                ports: vec![near, far],
                servers: Servers::default(),
                text,
            });
        }
        let mut neighbours = vec![Vec::new(); self.nodes.len()];
        for &[a, b] in &self.cables {
            neighbours[a.node].push(b.node);
            neighbours[b.node].push(a.node);
        }
        // A plan may list adapters too. One that is lost with its switch is no fault of its own.
        let is_lost_with_its_switch = |index: usize| {
            let is_lost_switch =
                |&far: &usize| matching[far].is_none() && neighbours[far].len() > 2;
            matching[index].is_none()
                && neighbours[index].len() <= 2
                && neighbours[index].iter().all(is_lost_switch)
        };
        for (index, (known, ports)) in self.nodes.iter().zip(loose_ends).enumerate() {
            if matching[index].is_none() && !is_lost_with_its_switch(index) {
                let planned = neighbours[index]
                    .iter()
                    .filter(|&&far| is_lost_with_its_switch(far));
                let planned = planned.filter_map(|&far| server_name(&self.nodes[far].name));
                let seen = known.adapters.iter().map(Adapter::server_or_guid);
                let servers = Vec::from_iter(seen.chain(planned.map(Cow::from)));
                gaps.push(Gap {
                    kind: GapKind::Node,
                    places: vec![place(index, 0)],
                    ports,
                    servers: servers.iter().map(AsRef::as_ref).collect(),
                    text: "it is missing, with all its cables".into(),
                });
            }
        }
        gaps.extend(replaced.into_iter().map(|index| {
            let (name, guid) = (Printable(&self.nodes[index].name), self.nodes[index].guid);
            let guid = guid
                .map(|guid| format!(" ({})", Guid(guid)))
                .unwrap_or_default();
            Gap {
                kind: GapKind::Replaced,
                places: vec![place(index, 0)],
                ports: Vec::new(),
                servers: Servers::default(),
                text: format!("it has replaced \"{name}\"{guid}"),
            }
        }));
        gaps
    }

    /// Each switch that another has replaced: its GUID, and the other's index.
    pub(crate) fn replacements(&self, fabric: &Topology) -> Vec<(Guid, usize)> {
        let (matching, replaced) = self.matching(fabric);
        let pair = |index: usize| Some((Guid(self.nodes[index].guid?), matching[index]?));
        replaced.into_iter().filter_map(pair).collect()
    }

    fn identify(&self, fabric: &Topology) -> Matching {
        let guids = fabric
            .nodes
            .iter()
            .enumerate()
            .map(|(id, node)| (node.guid.0, id));
        let guids: HashMap<u64, usize> = guids.collect();
        let names = std::cell::LazyCell::new(|| fabric.names());
        let find = |known: &Known| match known.guid {
            Some(guid) => guids.get(&guid).copied(),
            None => names.lone_node(&known.name),
        };
        self.nodes.iter().map(find).collect()
    }

    /// A stranger that holds most of a lost switch's cables has replaced it. Those are listed too.
    fn matching(&self, fabric: &Topology) -> (Matching, Vec<usize>) {
        let mut matching = self.identify(fabric);
        let mut is_known: HashSet<usize> = matching.iter().flatten().copied().collect();
        let (mut votes, mut cables) = (BTreeMap::<_, usize>::new(), vec![0; self.nodes.len()]);
        for (lost, far) in self.cables.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
            if let (None, Some(far)) = (matching[lost.node], placed(&matching, far)) {
                cables[lost.node] += 1;
                if let Some(now) =
                    peer(fabric, far).filter(|now| fabric.nodes[now.node].is_switch())
                {
                    *votes.entry((lost.node, now.node)).or_default() += 1;
                }
            }
        }
        let mut replaced = Vec::new();
        for ((lost, stranger), count) in votes {
            if 2 * count > cables[lost] && is_known.insert(stranger) {
                matching[lost] = Some(stranger);
                replaced.push(lost);
            }
        }
        (matching, replaced)
    }
}

impl Known {
    /// Says whether anything changed.
    fn refresh(&mut self, node: &Node, fabric: &Topology) -> bool {
        let mut has_changed = self.guid == Some(node.guid.0) && self.name != node.label();
        if has_changed {
            self.name = node.label().to_owned();
        }
        for (switch_port, link) in node.links() {
            let host = &fabric.nodes[link.peer.node];
            let place = (self.adapters).binary_search_by_key(&switch_port, |it| it.switch_port);
            let old = place.ok().map(|index| &self.adapters[index]);
            // A server that boots has no name for a while.
            let is_known = old.is_some_and(|old| {
                (old.guid, old.port) == (host.guid.0, link.peer.port)
                    && (host.server().is_none() || old.description == host.label())
            });
            if is_known || host.is_switch() || host.is_aggregation_node() {
                continue;
            }
            let adapter = Adapter {
                switch_port,
                description: host.label().to_owned(),
                guid: host.guid.0,
                port: link.peer.port,
                port_guid: fabric.port(link.peer).guid.0,
            };
            match place {
                Ok(index) => self.adapters[index] = adapter,
                Err(index) => self.adapters.insert(index, adapter),
            }
            has_changed = true;
        }
        has_changed
    }
}

impl Adapter {
    /// As [`Node::server_or_guid`].
    pub fn server_or_guid(&self) -> Cow<'_, str> {
        server_name(&self.description).map_or_else(|| Guid(self.guid).to_string().into(), Cow::from)
    }
}

fn placed(matching: &Matching, end: End) -> Option<End> {
    matching[end.node].map(|node| End { node, ..end })
}

fn peer(fabric: &Topology, end: End) -> Option<End> {
    Some(
        fabric.nodes[end.node]
            .ports
            .get(usize::from(end.port))?
            .link?
            .peer,
    )
}
