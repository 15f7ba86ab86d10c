//! The one resolver: nodes and ports by the names that people type.

mod description;
mod error;
mod hostlist;
mod resolver;

pub use description::{is_aggregation_node, server_name};
pub use error::NameError;
pub use hostlist::{expand_hostlist, fold_hostlist};
pub(crate) use resolver::split_port;
pub use resolver::{Card, EndPort, Names, Pick, guid_of};

use std::borrow::Cow;

use rsm_wire::{Guid, NodeType, Printable};

use crate::{End, Node, Topology};

/// Whether a switch that is in no fabric now would answer to `name`.
pub fn is_called(description: &str, guid: Guid, name: &str) -> bool {
    let switch = Node::new(NodeType::SWITCH, description, guid, 0);
    Names::from_iter([switch.card(0)]).has(name)
}

impl Node {
    /// See [`server_name`]. A switch is in no server.
    pub fn server(&self) -> Option<&str> {
        server_name(&self.description).filter(|_| !self.is_switch())
    }

    /// What stands for an adapter's server in a hostlist.
    pub fn server_or_guid(&self) -> Cow<'_, str> {
        self.server()
            .map_or_else(|| self.guid.to_string().into(), Cow::from)
    }

    /// A name for a sentence, which is safe to print: the short form, or else the description with
    /// the GUID, since a maker's text tells no two nodes apart.
    pub fn short_name(&self) -> String {
        let card = self.card(0);
        let is_one_word = !self.label().contains(char::is_whitespace);
        let name = card
            .short_form()
            .or(is_one_word.then(|| self.label().into()));
        match name {
            Some(name) => Printable(&name).to_string(),
            None => format!("\"{}\" ({})", Printable(self.label()), self.guid),
        }
    }

    /// As in a dump, whose GUIDs are real.
    pub(crate) fn is_named_by_guid(&self) -> bool {
        resolver::guid_of(&self.name) == Some(self.guid.0)
    }

    pub fn is_aggregation_node(&self) -> bool {
        !self.is_switch() && is_aggregation_node(&self.description)
    }

    fn card(&self, node: usize) -> Card<'_> {
        let mut numbers = match self.is_switch() {
            true => vec![0],
            false => (1..=self.port_count()).collect(),
        };
        numbers.sort_by_key(|&number| number != self.management_port());
        let end_port = |number: u8| {
            let port = self.ports.get(usize::from(number))?;
            Some(EndPort {
                number,
                guid: port.guid,
                lid: port.lid,
                lmc: port.lmc,
            })
        };
        Card {
            node,
            name: self.name.as_str().into(),
            description: self.description.as_str().into(),
            guid: self.guid,
            system_guid: self.system_guid,
            is_switch: self.is_switch(),
            port_count: self.port_count(),
            end_ports: numbers.into_iter().filter_map(end_port).collect(),
        }
    }
}

impl Topology {
    /// The resolver for this fabric. Keep it, to look several names up.
    pub fn names(&self) -> Names<'_> {
        let nodes = self.nodes.iter().enumerate();
        nodes.map(|(index, node)| node.card(index)).collect()
    }

    /// See [`Names::node`].
    pub fn find(&self, name: &str) -> Result<usize, NameError> {
        self.names().node(name)
    }

    /// See [`Names::port`].
    pub fn find_end(&self, name: &str) -> Result<End, NameError> {
        self.names().port(name)
    }
}
