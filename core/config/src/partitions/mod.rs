//! Partitions: which P_Keys each port holds, and which multicast groups exist in advance.

mod groups;
mod head;
mod parse;
mod rolls;
mod tenants;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsm_wire::{Guid, NodeType, PKey};

pub use groups::Group;
pub use rolls::{Roll, Standing};
pub use tenants::{Member, Tenant, TenantSettings, Tenants};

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
    /// Whether a file defines any partition.
    pub(crate) are_stated: bool,
    /// Whether the file stops in mid-line, inside a definition.
    pub(crate) may_be_cut: bool,
    /// The keys of those that the file gives none.
    pub(crate) chosen: BTreeSet<PKey>,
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

    /// Each port that is named by its GUID, with a partition that names it, in order.
    pub(crate) fn named_ports(&self) -> BTreeSet<(Guid, PKey)> {
        let named = self.to_ports.iter();
        named
            .flat_map(|(&guid, grants)| grants.iter().map(move |grant| (guid, grant.key)))
            .collect()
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
        grants.sort_by_key(|grant| (grant.key.0.swap_bytes(), grant.order));

        let mut keys = Vec::new();
        for mentions in grants.chunk_by(|a, b| a.key == b.key) {
            let Grant {
                key, membership, ..
            } = *mentions[mentions.len() - 1];
            match membership {
                Membership::Both if allow_both => keys.extend([key, key.full()]),
                Membership::Limited if !(port.is_self && key == default) => keys.push(key),
                _ => keys.push(key.full()),
            }
        }
        // Of two keys for that partition, the one that a port comes up with stays where it is.
        let position = |wanted: PKey| keys.iter().position(|&key| key == wanted);
        let order = if first == default {
            [first.full(), first]
        } else {
            [first, first.full()]
        };
        if let Some(index) = order.into_iter().find_map(position) {
            keys[..=index].rotate_right(1);
        }
        keys
    }
}
