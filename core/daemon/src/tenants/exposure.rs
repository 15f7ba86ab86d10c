//! Tenants that the default partition joins.

use std::collections::BTreeMap;

use rsm_topology::Servers;
use rsm_wire::{Guid, NodeType, PKey};

use crate::fabric::Live;

/// Every port is in the default partition, so a full member of it can talk to any.
pub(crate) struct Exposure {
    pub(crate) servers: Servers,
    /// Whether tenants were ordered, and there are several to keep apart.
    pub(crate) needs_action: bool,
    pub(crate) text: String,
    pub(crate) cure: String,
}

impl Live {
    /// Of the members of one partition, or of all.
    pub(crate) fn exposure(&self, only: Option<PKey>) -> Option<Exposure> {
        let (policy, default) = (&self.policy, PKey::DEFAULT.base());
        let is_wanted = |key| key != default && only.is_none_or(|only| only == key);
        let mut exposed = BTreeMap::<Guid, Option<String>>::new();
        let rolls = policy.rolls(is_wanted, |guid| self.facts(guid));
        let tenants = policy.partitions().len() - 1;
        for &guid in rolls.values().flat_map(|roll| roll.ports.keys()) {
            exposed.entry(guid).or_insert_with(|| {
                let facts = self.facts(guid);
                let keys = policy.keys_for(&facts);
                // One that serves every tenant, as storage does, is meant to reach them all.
                let is_shared = tenants > 1 && keys.len() > tenants;
                let is_a_host = facts.node_type == NodeType::ADAPTER && !facts.is_self;
                (is_a_host && !is_shared && keys.contains(&PKey::DEFAULT))
                    .then(|| self.server_of(guid))
            });
        }
        let servers: Servers = exposed.values().flatten().map(String::as_str).collect();
        let mut ordered = policy.tenants().iter();
        (servers.count > 0).then(|| Exposure {
            needs_action: tenants > 1 && ordered.any(|(&key, it)| key != default && it.exists()),
            text: format!(
                "tenants are not isolated: {} of their servers can reach any host, as full members of the default partition",
                servers.count
            ),
            cure: "put `Default=0x7fff, ipoib : ALL=limited, SELF=full;` in every manager's partitions file and reload, \
                   or run `rsm partition add default --limited HOSTS` for the hosts of every tenant"
                .into(),
            servers,
        })
    }
}
