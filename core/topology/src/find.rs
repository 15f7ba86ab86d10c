//! Nodes and ports by the names that users type.

use crate::error::quoted;
use crate::{End, Error, Node, Topology};

impl Topology {
    /// The index of the node with this name, description, node or port GUID, or host name (the
    /// first word of a description), tried in that order.
    pub fn find(&self, name: &str) -> Result<usize, Error> {
        let digits = name.strip_prefix("0x").or(name.strip_prefix("0X"));
        let digits = digits.or((name.len() == 16).then_some(name));
        let guid = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let rules: [&dyn Fn(&Node) -> bool; 5] = [
            &|node| node.name == name,
            &|node| node.description.trim() == name.trim(),
            &|node| Some(node.guid.0) == guid,
            &|node| node.ports.iter().any(|port| Some(port.guid.0) == guid),
            &|node| node.description.split_whitespace().next() == Some(name),
        ];
        for rule in rules {
            let mut matches = (0..self.nodes.len()).filter(|&index| rule(&self.nodes[index]));
            match (matches.next(), matches.next()) {
                (None, _) => {}
                (Some(only), None) => return Ok(only),
                (Some(first), Some(second)) => {
                    return Err(Error::Lookup(format!(
                        "{} nodes are called {}; name one, such as {} or {}",
                        2 + matches.count(),
                        quoted(name),
                        quoted(&self.nodes[first].name),
                        quoted(&self.nodes[second].name),
                    )));
                }
            }
        }
        let example = self.nodes.first().map_or("", |node| &node.name);
        Err(Error::Lookup(format!(
            "the fabric has no node {}; give a name such as {}, a description or a GUID",
            quoted(name),
            quoted(example),
        )))
    }

    /// The port meant by `NODE:PORT` or `NODE[PORT]`. A bare node means the port with that GUID
    /// or else its [`Node::management_port`].
    pub fn find_end(&self, text: &str) -> Result<End, Error> {
        let whole = self.find(text);
        if let Ok(node) = whole {
            let owner = &self.nodes[node];
            let guid = u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
            let named = (1..=owner.port_count())
                .find(|&port| Some(owner.ports[usize::from(port)].guid.0) == guid)
                .filter(|_| !owner.is_switch());
            let port = named.unwrap_or(owner.management_port());
            return Ok(End { node, port });
        }
        let split = match text.strip_suffix(']') {
            Some(open) => open.rsplit_once('['),
            None => text.rsplit_once(':'),
        };
        let Some((name, Ok(port))) = split.map(|(name, port)| (name, port.parse::<u32>())) else {
            return whole.map(|node| End { node, port: 0 });
        };
        let node = self.find(name.trim_matches('"'))?;
        let owner = &self.nodes[node];
        let (first, last) = (u8::from(!owner.is_switch()), owner.port_count());
        match u8::try_from(port) {
            Ok(port) if (first..=last).contains(&port) => Ok(End { node, port }),
            _ => Err(Error::Lookup(format!(
                "{} has no port {port}; its ports are {first} to {last}",
                quoted(&owner.name)
            ))),
        }
    }
}
