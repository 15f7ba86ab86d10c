//! Makes a fabric of a file's lines, and checks that they agree with each other.

use std::collections::{HashMap, HashSet};

use rsm_wire::{Guid, NodeType, Speed, Width};

use super::line::{Line, NodeLine, PortLine, Setting};
use crate::error::quoted;
use crate::model::GuidCounter;
use crate::{End, Error, MAX_NODES, MAX_PORTS_IN_ALL, Node, Topology};

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) file: usize,
    pub(super) line: usize,
}

/// One end's account of a cable.
struct Claim {
    place: Place,
    end: End,
    peer: String,
    peer_port: u8,
    peer_guid: Option<Guid>,
    width: Option<Width>,
    speed: Option<Speed>,
}

/// The settings that hold for the next node only.
#[derive(Default)]
struct NextNode {
    guid_given: bool,
    system_guid: Option<Guid>,
    port_guid: Option<Guid>,
}

#[derive(Default)]
pub(super) struct Assembly {
    files: Vec<String>,
    topology: Topology,
    /// Where each node is defined.
    places: Vec<Place>,
    by_name: HashMap<String, usize>,
    by_guid: HashMap<Guid, usize>,
    port_total: usize,
    claims: Vec<Claim>,
    claim_at: HashMap<End, usize>,
    origin: Option<Guid>,
    /// The first line that seems to give a cable, in a form that is not read.
    unread_cable: Option<Place>,

    next: NextNode,
    /// By node type: the last GUID stated, and the counter that runs on from it.
    guids: HashMap<NodeType, (u64, GuidCounter)>,
    vendor_id: u32,
    device_id: u16,
    width: Option<Width>,
    speed: Option<Speed>,
}

impl Assembly {
    pub(super) fn add_file(&mut self, name: String) -> usize {
        self.files.push(name);
        self.files.len() - 1
    }

    pub(super) fn file_count(&self) -> usize {
        self.files.len()
    }

    pub(super) fn fault(&self, place: Place, problem: String) -> Error {
        Error::Line {
            file: self.files[place.file].clone(),
            line: place.line,
            problem,
        }
    }

    pub(super) fn add(&mut self, line: Line<'_>, place: Place) -> Result<(), String> {
        match line {
            Line::Node(node) => return self.add_node(&node, place),
            Line::Port(port) => return self.add_port(&port, place),
            Line::Setting(setting) => self.set(setting),
            Line::Origin(guid) => self.origin = Some(guid),
            Line::Include(_) | Line::Other => {}
        }
        Ok(())
    }

    pub(super) fn note_unread_cable(&mut self, place: Place) {
        self.unread_cable.get_or_insert(place);
    }

    /// Nodes with no cable between them are a file in some other format.
    fn require_a_cable(&self) -> Result<(), Error> {
        let (place, cause) = match (self.unread_cable, self.places.get(1)) {
            _ if !self.claims.is_empty() => return Ok(()),
            (Some(place), _) => (place, "this cable's line does not start with [PORT]"),
            (None, Some(&place)) => (place, "no cable leads to this node or any other"),
            (None, None) => return Ok(()),
        };
        let expected =
            "expected an ibsim net file or what `ibnetdiscover` prints, and not ibsim's `dump`";
        Err(self.fault(place, format!("{cause}; {expected}")))
    }

    fn guids_for(&mut self, node_type: NodeType) -> &mut (u64, GuidCounter) {
        let first = GuidCounter::first_for(node_type);
        self.guids.entry(node_type).or_insert((first.next, first))
    }

    fn set(&mut self, setting: Setting) {
        match setting {
            Setting::Vendor(id) => self.vendor_id = id,
            Setting::Device(id) => self.device_id = id,
            Setting::SystemGuid(guid) => self.next.system_guid = Some(guid),
            Setting::Width(width) => self.width = Some(width),
            Setting::Speed(speed) => self.speed = Some(speed),
            Setting::NextGuid {
                node_type,
                value,
                relative,
                port_guid,
            } => {
                let (base, counter) = self.guids_for(node_type);
                if relative {
                    counter.next = base.wrapping_add(value);
                } else {
                    (*base, counter.next) = (value, value);
                }
                self.next.guid_given = true;
                self.next.port_guid = port_guid;
            }
        }
    }

    fn add_node(&mut self, line: &NodeLine<'_>, place: Place) -> Result<(), String> {
        let index = self.topology.nodes.len();
        self.port_total += usize::from(line.port_count);
        if index == MAX_NODES {
            return Err(format!("the fabric has more than {MAX_NODES} nodes"));
        }
        if self.port_total > MAX_PORTS_IN_ALL {
            return Err(format!("the fabric has more than {MAX_PORTS_IN_ALL} ports"));
        }
        if let Some(first) = self.by_name.insert(line.name.to_owned(), index) {
            return Err(format!(
                "node {} was defined on line {} already; does the file hold two dumps?",
                quoted(line.name),
                self.places[first].line
            ));
        }

        let next = std::mem::take(&mut self.next);
        let guid = match guid_in_name(line.name) {
            Some(guid) if !next.guid_given => guid,
            _ => self
                .guids_for(line.node_type)
                .1
                .take(line.node_type, line.port_count),
        };
        if let Some(first) = self.by_guid.insert(guid, index) {
            return Err(format!(
                "node {} has GUID {:#018x}, as {} on line {} does",
                quoted(line.name),
                guid.0,
                quoted(&self.topology.nodes[first].name),
                self.places[first].line
            ));
        }

        let mut node = Node::new(line.node_type, line.name, guid, line.port_count);
        node.description = line.description.unwrap_or(line.name).to_owned();
        node.system_guid = next.system_guid.unwrap_or(guid);
        (node.vendor_id, node.device_id) = (self.vendor_id, self.device_id);
        if node.is_switch() {
            node.enhanced_port0 = line.enhanced_port0;
            (node.ports[0].lid, node.ports[0].lmc) = (line.lids.base, line.lids.lmc);
            for port in &mut node.ports {
                port.guid = next.port_guid.unwrap_or(guid);
            }
        }
        self.topology.nodes.push(node);
        self.places.push(place);
        Ok(())
    }

    fn add_port(&mut self, line: &PortLine<'_>, place: Place) -> Result<(), String> {
        let number = line.number;
        let node = self.topology.nodes.len().checked_sub(1).ok_or(
            "a port comes before any Switch or Ca line; is the start of the file missing?",
        )?;
        let end = End { node, port: number };
        let owner = &mut self.topology.nodes[node];
        if number > owner.port_count() {
            return Err(no_such_port(owner, number));
        }
        if let Some(first) = self.claim_at.insert(end, self.claims.len()) {
            return Err(format!(
                "port {number} of {} was cabled on line {} already",
                quoted(&owner.name),
                self.claims[first].place.line
            ));
        }
        owner.ports[usize::from(number)].has_fdr10 = line.has_fdr10;
        if !owner.is_switch() {
            let port = &mut owner.ports[usize::from(number)];
            port.guid = line.guid.unwrap_or(port.guid);
            (port.lid, port.lmc) = (line.lids.base, line.lids.lmc);
        }
        self.claims.push(Claim {
            place,
            end,
            peer: line.peer.to_owned(),
            peer_port: line.peer_port,
            peer_guid: line.peer_guid,
            width: line.width.or(self.width),
            speed: line.speed.or(self.speed),
        });
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Topology, Error> {
        if self.topology.nodes.is_empty() {
            return Err(Error::File {
                file: self.files.swap_remove(0),
                problem: "no Switch or Ca line found; expected an ibsim net file, or what \
                    `ibnetdiscover` prints without -p or -l"
                    .into(),
            });
        }
        self.require_a_cable()?;
        // A missing node explains every other fault of a cut-off file, so it is named first.
        let mut lost = self
            .claims
            .iter()
            .filter(|claim| !self.by_name.contains_key(&claim.peer));
        if let Some(first) = lost.next() {
            let mut others: HashSet<&str> = lost.map(|claim| claim.peer.as_str()).collect();
            others.remove(first.peer.as_str());
            let others = match others.len() {
                0 => String::new(),
                count => format!(" (nor {count} more)"),
            };
            let problem = format!(
                "port {} leads to node {}, which the file does not define{others}; is it cut off?",
                first.end.port,
                quoted(&first.peer),
            );
            return Err(self.fault(first.place, problem));
        }
        for index in 0..self.claims.len() {
            self.lay_cable(index)
                .map_err(|problem| self.fault(self.claims[index].place, problem))?;
        }
        self.settle_port_guids()?;
        Ok(self.topology)
    }

    fn lay_cable(&mut self, index: usize) -> Result<(), String> {
        let claim = &self.claims[index];
        let peer = End {
            node: self.by_name[&claim.peer],
            port: claim.peer_port,
        };
        let far_node = &self.topology.nodes[peer.node];
        if peer.port > far_node.port_count() {
            return Err(no_such_port(far_node, peer.port));
        }
        if peer == claim.end {
            return Err(format!("port {} is cabled to itself", peer.port));
        }
        let cable = || {
            format!(
                "port {} leads to {}[{}]",
                claim.end.port,
                quoted(&claim.peer),
                peer.port
            )
        };
        let Some(&answer) = self.claim_at.get(&peer) else {
            return Err(format!(
                "{}, but that node (line {}) does not list the port; a cable needs both ends",
                cable(),
                self.places[peer.node].line
            ));
        };
        let answer = &self.claims[answer];
        if (self.by_name[&answer.peer], answer.peer_port) != (claim.end.node, claim.end.port) {
            return Err(format!(
                "{}, but line {} cables that port to {}[{}]",
                cable(),
                answer.place.line,
                quoted(&answer.peer),
                answer.peer_port
            ));
        }

        if let Some(guid) = claim.peer_guid.filter(|_| !far_node.is_switch()) {
            self.topology.port_mut(peer).guid = guid;
        }
        // Where the ends differ, the link trains to the lesser. ibsim's default is 4x SDR.
        let width = claim
            .width
            .into_iter()
            .chain(answer.width)
            .min_by_key(|width| width.lanes());
        let speed = claim.speed.into_iter().chain(answer.speed).min();
        self.topology.link(
            claim.end,
            peer,
            width.unwrap_or(Width::X4),
            speed.unwrap_or(Speed::SDR),
        );
        Ok(())
    }

    /// Refuses a port GUID used twice, finds the origin, and keeps the GUIDs made up for
    /// uncabled ports, which no dump shows, clear of the real ones.
    fn settle_port_guids(&mut self) -> Result<(), Error> {
        let mut owners = HashMap::new();
        let mut uncabled = Vec::new();
        for (node, owner) in self.topology.nodes.iter().enumerate() {
            let numbers = if owner.is_switch() {
                0..=0
            } else {
                1..=owner.port_count()
            };
            for end in numbers.map(|port| End { node, port }) {
                let port = self.topology.port(end);
                if end.port != 0 && port.link.is_none() {
                    uncabled.push(end);
                } else if let Some(first) = owners.insert(port.guid, end) {
                    let problem = format!(
                        "port {} of {} has GUID {:#018x}, as port {} of {} (line {}) does",
                        end.port,
                        quoted(&owner.name),
                        port.guid.0,
                        first.port,
                        quoted(&self.topology.nodes[first.node].name),
                        self.places[first.node].line
                    );
                    return Err(self.fault(self.places[node], problem));
                }
            }
        }
        self.topology.origin = self.origin.and_then(|guid| owners.get(&guid).copied());

        // The locally administered range of EUI-64.
        let mut spare = 0x0200_0000_0000_0000;
        for end in uncabled {
            let port = self.topology.port_mut(end);
            while owners.contains_key(&port.guid) {
                spare += 1;
                port.guid = Guid(spare);
            }
            owners.insert(port.guid, end);
        }
        Ok(())
    }
}

fn no_such_port(node: &Node, number: u8) -> String {
    format!(
        "{} has {} ports, and so no port {number}",
        quoted(&node.name),
        node.port_count()
    )
}

/// `ibnetdiscover` names a node after its GUID, which serves when the `caguid=` lines were removed.
fn guid_in_name(name: &str) -> Option<Guid> {
    let (kind, digits) = name.split_once('-')?;
    let guid = u64::from_str_radix(digits, 16).ok()?;
    (kind.len() == 1 && digits.len() == 16).then_some(Guid(guid))
}
