//! What differs between the cables of two fabrics.

use std::collections::{HashMap, HashSet};
use std::fmt;

use rsm_wire::{Guid, Printable, Rate};
use serde::{Serialize, Serializer};

use crate::{Cabling, End, Link, Node, Topology};

/// How a fabric's cables differ from those of an earlier one. Nodes are matched by GUID, or by name
/// where the earlier one is no dump. Each cable that differs is in one list. It displays as one line a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Changes {
    pub missing: Vec<[Plug; 2]>,
    pub new: Vec<[Plug; 2]>,
    pub moved: Vec<Moved>,
    pub slower: Vec<Slower>,
    pub replaced: Vec<Replaced>,
}

/// A switch that holds most of the cables of one that is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Replaced {
    pub was: Plug,
    pub now: Plug,
}

/// A port, named so that one can walk to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plug {
    #[serde(serialize_with = "as_text")]
    pub node: Guid,
    pub description: String,
    pub port: u8,
}

/// A cable of which one end stayed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Moved {
    pub end: Plug,
    pub from: Plug,
    pub to: Plug,
}

/// A cable that is in its place, at a lower rate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Slower {
    pub ends: [Plug; 2],
    pub was: String,
    pub now: String,
}

impl Plug {
    fn of(node: &Node, port: u8) -> Self {
        Self {
            node: node.guid,
            description: node.label().to_owned(),
            port,
        }
    }
}

fn as_text<S: Serializer>(guid: &Guid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(guid)
}

/// A port's identity in any fabric.
type Key = (Guid, u8);

struct Cables<'a> {
    topology: &'a Topology,
    links: HashMap<Key, Link>,
}

impl<'a> Cables<'a> {
    fn of(topology: &'a Topology) -> Self {
        let links = topology
            .nodes
            .iter()
            .flat_map(|node| node.links().map(|(port, link)| ((node.guid, port), link)));
        let links = links.collect();
        Self { topology, links }
    }

    fn key(&self, end: End) -> Key {
        (self.topology.nodes[end.node].guid, end.port)
    }

    fn plug(&self, end: End) -> Plug {
        Plug::of(&self.topology.nodes[end.node], end.port)
    }

    /// The cable that joins two ports, if one does.
    fn between(&self, a: Key, b: Key) -> Option<&Link> {
        self.links.get(&a).filter(|link| self.key(link.peer) == b)
    }

    /// The cables that `other` lacks, each with a host's end first.
    fn lacking_in(&self, other: &Self) -> Vec<[End; 2]> {
        let cables = self.topology.cables().map(|(end, link)| {
            let is_switch = |end: End| self.topology.nodes[end.node].is_switch();
            match is_switch(end) && !is_switch(link.peer) {
                true => [link.peer, end],
                false => [end, link.peer],
            }
        });
        cables
            .filter(|&[a, b]| other.between(self.key(a), self.key(b)).is_none())
            .collect()
    }
}

impl Changes {
    pub fn between(before: &Topology, after: &Topology) -> Self {
        let (mut before, mut changes) = (before.clone(), Self::default());
        let names = after.names();
        for node in before
            .nodes
            .iter_mut()
            .filter(|node| !node.is_named_by_guid())
        {
            if let Some(found) = names.lone_node(node.label()) {
                node.guid = after.nodes[found].guid;
            }
        }
        let replacements: HashMap<_, _> = Cabling::of(&before)
            .replacements(after)
            .into_iter()
            .collect();
        for node in &mut before.nodes {
            if let Some(now) = replacements.get(&node.guid).map(|&now| &after.nodes[now]) {
                changes.replaced.push(Replaced {
                    was: Plug::of(node, 0),
                    now: Plug::of(now, 0),
                });
                node.guid = now.guid;
            }
        }
        let (before, after) = (Cables::of(&before), Cables::of(after));
        let mut missing = before.lacking_in(&after);
        // The ends of the new cables that a move accounts for.
        let mut explained = HashSet::new();
        // First ends first: when two hosts swap ports, it is the hosts that moved.
        for stayed in [0, 1] {
            missing.retain(|ends| {
                let (end, from) = (ends[stayed], ends[1 - stayed]);
                let key = before.key(end);
                let Some(link) = after.links.get(&key).filter(|_| !explained.contains(&key)) else {
                    return true;
                };
                explained.extend([key, after.key(link.peer)]);
                changes.moved.push(Moved {
                    end: before.plug(end),
                    from: before.plug(from),
                    to: after.plug(link.peer),
                });
                false
            });
        }
        changes.missing = missing
            .into_iter()
            .map(|ends| ends.map(|end| before.plug(end)))
            .collect();
        let new = after.lacking_in(&before).into_iter();
        let new = new.filter(|ends| !explained.contains(&after.key(ends[0])));
        changes.new = new.map(|ends| ends.map(|end| after.plug(end))).collect();

        let rate = |link: &Link| Rate::of_link(link.width, link.speed);
        for (end, now) in after.topology.cables() {
            let was = before.between(after.key(end), after.key(now.peer));
            if let Some(was) = was.filter(|was| rate(&now) < rate(was)) {
                let ends = [after.plug(end), after.plug(now.peer)];
                changes.slower.push(Slower {
                    ends,
                    was: was.rate_name(),
                    now: now.rate_name(),
                });
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Plug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "\"{}\" ({}) port {}",
            Printable(&self.description),
            self.node,
            self.port
        )
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return writeln!(f, "The cables are the same.");
        }
        for Replaced { was, now } in &self.replaced {
            writeln!(f, "replaced: {was} by {now}")?;
        }
        for [a, b] in &self.missing {
            writeln!(f, "missing: {a} to {b}")?;
        }
        for [a, b] in &self.new {
            writeln!(f, "new: {a} to {b}")?;
        }
        for Moved { end, from, to } in &self.moved {
            writeln!(f, "moved: {end} led to {from}, and now leads to {to}")?;
        }
        for Slower {
            ends: [a, b],
            was,
            now,
        } in &self.slower
        {
            writeln!(f, "slower: {a} to {b} was {was}, and is now {now}")?;
        }
        Ok(())
    }
}
