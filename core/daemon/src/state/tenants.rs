//! Tenants in the store: a record for each key and one for each member, so that what two managers
//! were told while apart can be merged.

use std::sync::Arc;

use rsm_config::{Member, Tenant, TenantSettings, Tenants};
use rsm_wire::{Guid, PKey};

use super::intent::{self, Change, Intent, Record};
use crate::api::PartitionKey;

/// Its name is the key.
impl Record for TenantSettings {
    const KIND: &str = "partition";
}

/// Its name is the key and the port GUID.
impl Record for Member {
    const KIND: &str = "member";
}

fn member_name(key: PKey, port: Guid) -> String {
    format!("{} {port}", PartitionKey(key))
}

pub(super) fn load(store: &Intent) -> Result<Tenants, intent::Error> {
    let key = |name: &str| Some(name.parse::<PartitionKey>().ok()?.0);
    let tenant = |(name, settings): (String, TenantSettings)| {
        let listed = Default::default();
        Some((key(&name)?, Arc::new(Tenant { settings, listed })))
    };
    let mut tenants = Tenants::from_iter(store.list()?.into_iter().filter_map(tenant));
    for (name, member) in store.list::<Member>()? {
        if let Some((partition, port)) = name.split_once(' ')
            && let Some(tenant) = key(partition).and_then(|key| tenants.get_mut(&key))
            && let Ok(port) = port.parse()
        {
            Arc::make_mut(tenant).listed.insert(port, member);
        }
    }
    Ok(tenants)
}

/// The tenant and those members of it that an order has named.
pub(super) fn restate(change: &Change<'_>, key: PKey, ports: &[Guid]) {
    change.restate::<TenantSettings>(&PartitionKey(key).to_string());
    ports
        .iter()
        .for_each(|&port| change.restate::<Member>(&member_name(key, port)));
}

/// Stores how `new` differs from `old`, of which it has every key.
pub(super) fn save(change: &Change<'_>, old: &Tenants, new: &Tenants) -> Result<(), intent::Cause> {
    for (&key, tenant) in new.iter().filter(|&(key, it)| old.get(key) != Some(it)) {
        let before = old.get(&key);
        if before.is_none_or(|before| before.settings != tenant.settings) {
            change.put(&PartitionKey(key).to_string(), &tenant.settings)?;
        }
        let earlier = before.into_iter().flat_map(|before| before.listed.keys());
        for &port in earlier.filter(|port| !tenant.listed.contains_key(port)) {
            change.remove::<Member>(&member_name(key, port))?;
        }
        for (&port, member) in &tenant.listed {
            if before.and_then(|before| before.listed.get(&port)) != Some(member) {
                change.put(&member_name(key, port), member)?;
            }
        }
    }
    Ok(())
}
