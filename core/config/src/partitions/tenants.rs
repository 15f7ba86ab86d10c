//! Partitions and members that were ordered at run time. They count as the last lines of the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use rsm_wire::{Guid, Mtu, PKey, Printable, Rate};
use serde::{Deserialize, Serialize};

use super::groups::GroupFlags;
use super::{Grant, Membership, Partition, Partitions};

/// By key, without the membership bit. Copies share what neither has changed.
pub type Tenants = BTreeMap<PKey, Arc<Tenant>>;

/// All that orders have said of one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tenant {
    /// Those of the partition as a whole.
    pub settings: TenantSettings,
    /// By port GUID. [`Self::members`] gives those that count.
    pub listed: BTreeMap<Guid, Member>,
}

/// Its JSON is stored, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TenantSettings {
    /// It may be empty.
    pub name: String,
    /// A key that was given up is remembered, since ports may still hold it.
    pub is_removed: bool,
    /// How many tenants have had the key before this one.
    #[serde(default)]
    pub generation: u32,
    /// Whether a file has defined the key too, so that orders alone do not explain who holds it.
    #[serde(default)]
    pub is_filed: bool,
    /// Whether it has IPoIB's broadcast group.
    pub ipoib: bool,
    /// In bytes. What is `None` is as the file has it, or else as by default.
    pub mtu: Option<u32>,
    /// The rate of its groups.
    pub mbps: Option<u32>,
    /// The SL of its paths and groups.
    pub sl: Option<u8>,
}

/// Its JSON is stored, so a field that is added needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The name and the generation of the tenant that it joined. Two managers that were apart may
    /// have given one key to two tenants, and their members must not meet.
    pub tenant: String,
    /// See `tenant`.
    #[serde(default)]
    pub generation: u32,
    /// Whether it is a full member.
    pub is_full: bool,
    /// Of a port's claims on index 0, the highest wins.
    pub index0: Option<u32>,
}

impl Tenant {
    /// Its members, by port GUID.
    pub fn members(&self) -> impl Iterator<Item = (Guid, &Member)> {
        let listed = self.listed.iter().map(|(&guid, member)| (guid, member));
        let own = (&self.settings.name, self.settings.generation);
        listed.filter(move |(_, it)| self.exists() && (&it.tenant, it.generation) == own)
    }

    /// Whether it has not been removed.
    pub fn exists(&self) -> bool {
        !self.settings.is_removed
    }
}

impl Grant {
    /// Above the place of any mention in a file.
    const ORDERED: u32 = 1 << 31;

    pub(super) fn is_ordered(&self) -> bool {
        self.order >= Self::ORDERED
    }
}

impl Partitions {
    /// Why a tenant and the file's partition of its key must not become one, if they must not.
    pub(crate) fn clash_with(&self, key: PKey, tenant: &Tenant) -> Option<String> {
        let (filed, own) = (self.by_key.get(&key)?, &tenant.settings);
        let is_one = own.is_filed
            || key == PKey::DEFAULT.base()
            || filed.name.eq_ignore_ascii_case(&own.name);
        (!is_one && !self.chosen.contains(&key) && tenant.members().next().is_some()).then(|| {
            format!(
                "the partitions file gives \"{}\" the key {key}, which is that of the tenant \"{}\"; give it another key or the tenant's name, or remove the tenant",
                Printable(&filed.name),
                Printable(&own.name)
            )
        })
    }

    /// These, which are a file's, with the tenants that do not clash.
    pub(crate) fn with_tenants(&self, tenants: &Tenants, qos: bool) -> Self {
        let mut all = self.clone();
        let is_in_force = |&(&key, tenant): &(&PKey, &Arc<Tenant>)| {
            tenant.exists() && self.clash_with(key, tenant).is_none()
        };
        for (&key, tenant) in tenants.iter().filter(is_in_force) {
            let settings = &tenant.settings;
            let name = String::new();
            let partition = (all.by_key.entry(key)).or_insert(Partition { name, key, sl: 0 });
            if partition.name.is_empty() {
                partition.name.clone_from(&settings.name);
            }
            let sl = settings.sl.filter(|_| qos);
            partition.sl = sl.unwrap_or(partition.sl);
            let filed = self.by_key.contains_key(&key).then_some(&self.groups);
            let filed = filed.into_iter().flatten().enumerate();
            let mut groups =
                Vec::from_iter(filed.filter(|(_, it)| it.pkey == key.full()).map(|it| it.0));
            if settings.ipoib && !groups.iter().any(|&at| all.groups[at].is_broadcast()) {
                let mut flags = GroupFlags::default();
                flags.sl = partition.sl;
                for group in flags.broadcast_groups(key).unwrap_or_default() {
                    groups.push(all.groups.len());
                    all.groups.push(group);
                }
            }
            for at in groups {
                let group = &mut all.groups[at];
                group.mtu = settings.mtu.and_then(Mtu::from_bytes).unwrap_or(group.mtu);
                group.rate = settings.mbps.map_or(group.rate, Rate::at_most);
                group.sl = sl.unwrap_or(group.sl);
            }
            for (guid, member) in tenant.members() {
                all.to_ports.entry(guid).or_default().push(Grant {
                    key,
                    order: Grant::ORDERED.saturating_add(member.index0.unwrap_or(0)),
                    membership: match member.is_full {
                        true => Membership::Full,
                        false => Membership::Limited,
                    },
                    at_index_0: member.index0.is_some(),
                });
            }
        }
        all
    }

    /// A key that was chosen for a file's partition must be that of the tenant with its name, and no
    /// other tenant's. If one is not, this gives the `earlier` with which to read the file again.
    pub(crate) fn making_way_for(&self, tenants: &Tenants) -> Option<Self> {
        let tenants = tenants.iter().filter(|(_, tenant)| tenant.exists());
        let chosen = self.chosen.iter().map(|key| &self.by_key[key]);
        let (fitting, clashing): (Vec<_>, Vec<_>) = chosen.partition(|filed| {
            tenants
                .clone()
                .all(|(&key, tenant)| match tenant.settings.name == filed.name {
                    true => key == filed.key || filed.name.is_empty(),
                    false => key != filed.key,
                })
        });
        (!clashing.is_empty()).then(|| {
            let ordered = tenants.map(|(&key, tenant)| Partition {
                name: tenant.settings.name.clone(),
                key,
                sl: 0,
            });
            let all = fitting.into_iter().cloned().chain(ordered);
            Self {
                by_key: all.map(|partition| (partition.key, partition)).collect(),
                ..Self::default()
            }
        })
    }
}
