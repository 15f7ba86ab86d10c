//! The nodes that have been seen, since a question is often about one that is gone.

use std::collections::{BTreeSet, HashMap};

use rsm_plugin::wire::{Guid, NodeType};
use rsm_plugin::{Host, LinkEnd, Result};

#[derive(Default)]
pub(crate) struct Names {
    pub(crate) by_node: HashMap<Guid, String>,
    /// Of this run: where each port GUID is, and which nodes are switches.
    pub(crate) ports: HashMap<Guid, LinkEnd>,
    pub(crate) switches: BTreeSet<Guid>,
}

/// Nodes and ports. Port 0 stands for a whole node.
pub(crate) struct Selection(BTreeSet<LinkEnd>);

impl Selection {
    pub(crate) fn holds(&self, end: LinkEnd) -> bool {
        self.0.contains(&end) || self.0.contains(&LinkEnd { port: 0, ..end })
    }
}

impl Names {
    /// Takes up the snapshot, and puts the names that are new, or all of them, into `changed`.
    pub(crate) fn follow(&mut self, host: &Host, all: bool, changed: &mut HashMap<Guid, String>) {
        let Some(subnet) = host.subnet() else { return };
        for node in subnet.nodes() {
            let name = host.name_of(node.guid).unwrap_or(node.description);
            if all || self.by_node.get(&node.guid) != Some(&name) {
                changed.insert(node.guid, name.clone());
                self.by_node.insert(node.guid, name);
            }
            let is_switch = node.node_type == NodeType::SWITCH;
            self.switches.extend(is_switch.then_some(node.guid));
            let numbers = if is_switch {
                0..=0
            } else {
                1..=node.port_count
            };
            let ports = numbers.filter_map(|number| subnet.port(node.index, number));
            self.ports.extend(ports.map(|port| {
                (
                    port.guid,
                    LinkEnd {
                        node: node.guid,
                        port: port.number,
                    },
                )
            }));
        }
    }

    pub(crate) fn of(&self, node: Guid) -> &str {
        self.by_node.get(&node).map_or("", String::as_str)
    }

    /// What the name means now, and the nodes that once had it as their description, its first
    /// word, or their GUID.
    pub(crate) fn select(&self, host: &Host, name: &str) -> Result<Selection> {
        let numbered = name
            .rsplit_once(':')
            .and_then(|(node, port)| Some((node, port.parse().ok()?)));
        let mut remembered = BTreeSet::new();
        for (text, port) in [(name, 0)].into_iter().chain(numbered) {
            let (text, guid) = (text.trim(), text.trim().parse::<Guid>().ok());
            let fits = |(node, known): &(&Guid, &String)| {
                let first_word = known.split(' ').next().unwrap_or_default();
                Some(**node) == guid
                    || known.eq_ignore_ascii_case(text)
                    || first_word.eq_ignore_ascii_case(text)
            };
            remembered.extend(
                self.by_node
                    .iter()
                    .filter(fits)
                    .map(|(&node, _)| LinkEnd { node, port }),
            );
        }
        match host.select(name) {
            Err(error) if remembered.is_empty() => return Err(error),
            present => remembered.extend(present.unwrap_or_default()),
        }
        Ok(Selection(remembered))
    }
}
