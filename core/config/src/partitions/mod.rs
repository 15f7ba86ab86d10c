//! Partitions: which P_Keys each port holds, and which multicast groups exist in advance.

mod groups;
mod parse;

use std::collections::{BTreeMap, HashMap};

use rsm_wire::{Guid, NodeType, PKey};

pub use groups::Group;

/// What the policy needs to know of an end port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortFacts {
    /// The port's GUID; for a switch, that of port 0.
    pub port_guid: Guid,
    /// The kind of its node.
    pub node_type: NodeType,
    /// Whether this manager runs on it.
    pub is_self: bool,
}

/// A partition, merged from all its definitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The first name that it was given, which may be empty.
    pub name: String,
    /// Its key, without the membership bit.
    pub key: PKey,
    /// The SL of its paths, unless the QoS policy gives another.
    pub sl: u8,
}

/// Ports named by what they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortClass {
    All,
    Of(NodeType),
    Manager,
}

impl PortClass {
    pub(crate) fn contains(self, port: &PortFacts) -> bool {
        match self {
            Self::All => true,
            Self::Of(node_type) => port.node_type == node_type,
            Self::Manager => port.is_self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Membership {
    Limited,
    Full,
    Both,
}

/// One mention of some ports in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Grant {
    key: PKey,
    /// Its place in the file, since a later mention overrides an earlier one.
    order: u32,
    membership: Membership,
    at_index_0: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Partitions {
    pub(crate) by_key: BTreeMap<PKey, Partition>,
    pub(crate) groups: Vec<Group>,
    to_classes: Vec<(PortClass, Grant)>,
    to_ports: HashMap<Guid, Vec<Grant>>,
}

impl Partitions {
    fn grants(&self, port: &PortFacts) -> impl Iterator<Item = &Grant> {
        let by_class = self
            .to_classes
            .iter()
            .filter(|(class, _)| class.contains(port));
        by_class
            .map(|(_, grant)| grant)
            .chain(self.to_ports.get(&port.port_guid).into_iter().flatten())
    }

    /// The partitions that `port` is in, in no order and perhaps repeated.
    pub(crate) fn of(&self, port: &PortFacts) -> impl Iterator<Item = PKey> {
        self.grants(port).map(|grant| grant.key)
    }

    pub(crate) fn keys_for(&self, port: &PortFacts, allow_both: bool) -> Vec<PKey> {
        let default = PKey::DEFAULT.base();
        let mut grants: Vec<_> = self.grants(port).collect();
        let first = grants
            .iter()
            .filter(|grant| grant.at_index_0)
            .max_by_key(|grant| grant.order);
        let first = first.map_or(default, |grant| grant.key);
        // OpenSM fills a table in the order of the keys' low bytes, and jobs may rely on the indexes.
        grants.sort_by_key(|grant| {
            (
                grant.key != first,
                grant.key != default,
                grant.key.0.swap_bytes(),
                grant.order,
            )
        });

        let mut keys = Vec::new();
        for mentions in grants.chunk_by(|a, b| a.key == b.key) {
            let key = mentions[0].key;
            let counted = if allow_both {
                mentions
            } else {
                &mentions[mentions.len() - 1..]
            };
            let any_but = |membership| counted.iter().any(|grant| grant.membership != membership);
            let full = any_but(Membership::Limited) || port.is_self && key == default;
            let limited = any_but(Membership::Full) && (allow_both || !full);
            let mut pair = [limited.then_some(key), full.then_some(key.full())];
            if key == first || key == default {
                pair.reverse();
            }
            keys.extend(pair.into_iter().flatten());
        }
        keys
    }
}
