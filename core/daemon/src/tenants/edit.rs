//! What an order makes of the tenants, or why it is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_config::{Enforcement, Member, Policy, Tenant, TenantSettings, Tenants};
use rsm_wire::{Guid, Mtu, PKey, Printable, Rate};

use super::members::title;
use crate::api::{Admission, Error, Membership, PartitionKey, Removal, Result};
use crate::fabric::Live;

/// In all tenants together.
const MOST_MEMBERS: usize = 262_144;
const LONGEST_NAME: usize = 64;

/// What was done to one partition.
pub(crate) struct Edit {
    pub(crate) key: PKey,
    pub(crate) name: String,
    /// Whether the order was to add, and not to remove.
    pub(crate) admits: bool,
    /// The ports that must hold their keys before the order has taken effect.
    pub(crate) ports: Vec<Guid>,
    pub(crate) added: Vec<Guid>,
    pub(crate) changed: Vec<Guid>,
    pub(crate) removed: Vec<Guid>,
    /// What became of the partition itself, if anything did.
    pub(crate) fate: Option<&'static str>,
}

fn invalid(cause: String) -> Error {
    Error::Invalid { cause }
}

fn refused(cause: String) -> Error {
    Error::Partition { cause }
}

/// The key that a name stands for, in the file or among the tenants. A key stands for itself.
pub(crate) fn find_key(policy: &Policy, tenants: &Tenants, name: &str) -> Result<Option<PKey>> {
    let name = name.trim();
    if name
        .get(..2)
        .is_some_and(|start| start.eq_ignore_ascii_case("0x"))
    {
        let key = name
            .parse()
            .map_err(|why| invalid(format!("\"{}\": {why}", Printable(name))));
        return key.map(|PartitionKey(key)| Some(key));
    }
    let filed = policy
        .partitions()
        .filter_map(|it| policy.filed_partition(it.key));
    let filed = filed.map(|it| (it.key, &it.name));
    let ordered = tenants.iter().filter(|(_, tenant)| tenant.exists());
    let all = filed.chain(ordered.map(|(&key, tenant)| (key, &tenant.settings.name)));
    let fitting = all.filter(|(_, own)| !own.is_empty() && own.eq_ignore_ascii_case(name));
    match *Vec::from_iter(BTreeSet::from_iter(fitting.map(|(key, _)| key))) {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        [one, other, ..] => Err(Error::Name {
            cause: format!(
                "several partitions are called \"{}\"; give a key, such as {} or {}",
                Printable(name),
                PartitionKey(one),
                PartitionKey(other)
            ),
        }),
    }
}

/// It follows from the name, so that managers which are apart give two tenants one key only by a
/// rare chance. A key that was given up comes last, since a host that is cut off may still hold it.
fn free_key(policy: &Policy, tenants: &Tenants, name: &str) -> Result<PKey> {
    const KEYS: u32 = 0x7FFE;
    let mix = |sum: u32, byte: u8| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let start = name.to_ascii_lowercase().bytes().fold(0x811C_9DC5, mix) % KEYS;
    let keys = (0..KEYS).map(|step| PKey(1 + ((start + step) % KEYS) as u16));
    let mut keys = keys.filter(|&key| policy.filed_partition(key).is_none());
    let is_unused = |key: &PKey| {
        (tenants.get(key)).is_none_or(|it| it.settings.name.eq_ignore_ascii_case(name))
    };
    (keys.clone().find(is_unused))
        .or_else(|| keys.find(|key| !tenants[key].exists()))
        .ok_or_else(|| refused("every P_Key is in use; remove a partition".into()))
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    let is_a_number = name.bytes().all(|letter| letter.is_ascii_digit());
    match name.len() <= LONGEST_NAME && name.chars().all(is_plain) && !is_a_number {
        true => Ok(()),
        false => Err(invalid(format!(
            "a partition's name is up to {LONGEST_NAME} letters, digits, `_`, `-` and `.`, and not digits alone; a key begins with 0x"
        ))),
    }
}

fn check_values(order: &Admission, policy: &Policy) -> Result<()> {
    if let Some(bytes) = order.mtu.filter(|&bytes| Mtu::from_bytes(bytes).is_none()) {
        let text = format!("{bytes} is no MTU; give 256, 512, 1024, 2048 or 4096 bytes");
        return Err(invalid(text));
    }
    if let Some(mbps) = (order.mbps).filter(|&mbps| Rate::all().all(|rate| rate.mbps() != mbps)) {
        let rates = BTreeSet::from_iter(Rate::all().map(|rate| rate.mbps()));
        let gbps = |mbps: u32| (f64::from(mbps) / 1e3).to_string();
        return Err(invalid(format!(
            "{} Gb/s is no rate; give one of {}",
            gbps(mbps),
            Vec::from_iter(rates.into_iter().map(gbps)).join(", ")
        )));
    }
    match order.sl {
        Some(16..) => Err(invalid("an SL is from 0 to 15".into())),
        Some(1..) if !policy.config.qos => Err(refused(
            "an SL other than 0 needs QoS; write `qos TRUE` in every manager's options, and reload"
                .into(),
        )),
        _ => Ok(()),
    }
}

impl Live {
    /// `hosts` are the ports that the order's names stand for.
    pub(crate) fn admit(
        &self,
        tenants: &mut Tenants,
        order: &Admission,
        hosts: &BTreeSet<Guid>,
    ) -> Result<Edit> {
        check_values(order, &self.policy)?;
        let (key, name) = self.key_to_join(tenants, order)?;
        if let Some((_, cause)) = self.policy.clashes(tenants).find(|clash| clash.0 == key) {
            return Err(refused(cause));
        }
        let mut tenant = match tenants.get(&key) {
            Some(tenant) if tenant.exists() => Tenant::clone(tenant),
            former => Tenant {
                settings: TenantSettings {
                    name,
                    generation: former.map_or(0, |it| it.settings.generation.wrapping_add(1)),
                    ..TenantSettings::default()
                },
                ..Tenant::default()
            },
        };
        let settings = &mut tenant.settings;
        settings.is_filed |=
            self.policy.states_partitions() && self.policy.filed_partition(key).is_some();
        settings.ipoib = order.ipoib.unwrap_or(settings.ipoib);
        settings.mtu = order.mtu.or(settings.mtu);
        settings.mbps = order.mbps.or(settings.mbps);
        settings.sl = order.sl.or(settings.sl);

        let ports = order.ports.iter().map(|it| (it.port_guid, it.membership));
        let joining = BTreeMap::from_iter(hosts.iter().map(|&guid| (guid, None)).chain(ports));
        if joining.contains_key(&Guid(0)) {
            return Err(invalid("no port has the GUID 0".into()));
        }
        let before: BTreeMap<Guid, Member> = tenant
            .members()
            .map(|(guid, it)| (guid, it.clone()))
            .collect();
        if order.replaces {
            tenant.listed.retain(|guid, _| joining.contains_key(guid));
        }
        let rivals = claims_on_index0(tenants, key, &joining, order.index0 == Some(true));
        for (&guid, membership) in &joining {
            self.check_room(guid, key)?;
            let (old, rival) = (before.get(&guid), rivals.get(&guid).copied());
            let claim = old.and_then(|old| old.index0);
            let member = Member {
                tenant: tenant.settings.name.clone(),
                generation: tenant.settings.generation,
                is_full: match membership.or(order.membership) {
                    Some(membership) => membership == Membership::Full,
                    None => old.is_none_or(|old| old.is_full),
                },
                index0: match order.index0 {
                    Some(true) if claim <= rival => {
                        Some(rival.map_or(0, |it| it.saturating_add(1)))
                    }
                    Some(false) => None,
                    _ => claim,
                },
            };
            tenant.listed.insert(guid, member);
        }
        let others = tenants.iter().filter(|(other, _)| **other != key);
        if others.map(|(_, it)| it.listed.len()).sum::<usize>() + tenant.listed.len() > MOST_MEMBERS
        {
            let text = format!("all partitions together may have {MOST_MEMBERS} members by order");
            return Err(refused(text));
        }
        Ok(Edit {
            admits: true,
            ..self.replace(tenants, key, tenant, joining.into_keys())
        })
    }

    /// With the name that it gets if it is new.
    fn key_to_join(&self, tenants: &Tenants, order: &Admission) -> Result<(PKey, String)> {
        let typed = order.partition.trim();
        let name_of = |key| {
            let filed = self.policy.filed_partition(key).map(|it| &it.name);
            let ordered = tenants.get(&key).filter(|tenant| tenant.exists());
            filed.or(ordered.map(|it| &it.settings.name)).cloned()
        };
        match (find_key(&self.policy, tenants, typed)?, order.pkey) {
            (Some(key), Some(given)) if given.0 != key => Err(refused(format!(
                "\"{}\" has the key {}, not {given}",
                Printable(typed),
                PartitionKey(key)
            ))),
            (Some(key), _) => Ok((key, name_of(key).unwrap_or_default())),
            (None, given) => {
                check_name(typed)?;
                let chosen = || free_key(&self.policy, tenants, typed);
                let key = given.map_or_else(chosen, |given| Ok(given.0))?;
                match name_of(key) {
                    Some(name) => Err(refused(format!(
                        "the key is that of {}; name that partition, or give another key",
                        title(&name, key)
                    ))),
                    None => Ok((key, typed.into())),
                }
            }
        }
    }

    /// A key for which there is no room would push another out.
    fn check_room(&self, guid: Guid, key: PKey) -> Result<()> {
        let (subnet, policy) = (&self.subnet, &self.policy);
        let Some(id) = subnet.port_by_guid(guid) else {
            return Ok(());
        };
        let keys = policy.keys_for(&self.facts(guid));
        if keys.iter().any(|held| held.base() == key) {
            return Ok(());
        }
        let own = (id, subnet.nodes()[id.node].info.partition_cap().max(1));
        // A switch need not check a host that is in every partition.
        let others = policy.partitions().len() - usize::from(policy.partition(key).is_some());
        let is_checked = policy.config.part_enforce != Enforcement::Off && keys.len() < others;
        let near = subnet.port(id).and_then(|port| port.peer).and_then(|near| {
            let info = subnet.nodes()[near.node].switch.as_ref()?.info;
            let checks = info.inbound_enforcement_cap() || info.outbound_enforcement_cap();
            let room = info.partition_enforcement_cap();
            (is_checked && checks && room > 0).then_some((near, room))
        });
        let mut tables = [own].into_iter().chain(near);
        match tables.find(|&(_, room)| keys.len() >= room.into()) {
            Some((full, room)) => Err(refused(format!(
                "the P_Key table of {} is full, with {room} keys; take {} out of another partition first",
                self.place(full),
                self.place(id).name
            ))),
            None => Ok(()),
        }
    }

    /// `hosts` are the ports that the order's names stand for.
    pub(crate) fn remove(
        &self,
        tenants: &mut Tenants,
        order: &Removal,
        hosts: &BTreeSet<Guid>,
    ) -> Result<Edit> {
        let name = order.partition.trim();
        // So that a removal which did not take effect in time can be given again.
        let former = || {
            let mut all = tenants.iter().filter(|_| !name.is_empty());
            Some(
                *all.find(|(_, it)| it.settings.name.eq_ignore_ascii_case(name))?
                    .0,
            )
        };
        let key = find_key(&self.policy, tenants, name)?.or_else(former);
        let key = key.ok_or_else(|| unknown(name))?;
        let leaving = BTreeSet::from_iter(
            hosts
                .iter()
                .copied()
                .chain(order.ports.iter().map(|port| port.0)),
        );
        let is_whole = order.hosts.is_empty() && order.ports.is_empty();
        let mut tenant = tenants.get(&key).map(|it| Tenant::clone(it));
        let is_default = key == PKey::DEFAULT.base();
        let was_ordered = |guid| {
            tenant
                .as_ref()
                .is_some_and(|it| it.listed.contains_key(guid))
        };
        let filed = leaving.iter().find(|&guid| {
            self.policy.file_admits(&self.facts(*guid), key) && !(is_default && was_ordered(guid))
        });
        let kept = match filed {
            Some(guid) => Some(format!(
                "{guid} is a member of {} by the partitions file",
                self.title(key)
            )),
            None => (is_whole
                && self.policy.filed_partition(key).is_some()
                && self.policy.clashes(tenants).all(|clash| clash.0 != key))
            .then(|| format!("the partitions file defines {}", self.title(key))),
        };
        match kept {
            Some(_) if is_default => {
                return Err(refused(
                    "every port is in the default partition, to reach the manager; `--limited` restricts one there".into(),
                ));
            }
            Some(why) => {
                let text = format!(
                    "{why}, and no order takes that back; change the file on every manager, and reload"
                );
                return Err(refused(text));
            }
            None => {}
        }
        let holders = self.subnet.nodes().end_ports().filter(|_| is_whole);
        let holders = holders.filter(|(_, port)| {
            let near = port.peer.and_then(|near| self.subnet.port(near));
            let mut held = [*port].into_iter().chain(near).flat_map(|it| it.keys());
            held.any(|held| held.base() == key)
        });
        let ports = leaving
            .iter()
            .copied()
            .chain(holders.map(|(_, port)| port.guid));
        let Some(mut tenant) = tenant.take() else {
            return Ok(self.edit(key, None, None, ports));
        };
        tenant
            .listed
            .retain(|guid, _| !is_whole && !leaving.contains(guid));
        if is_whole || order.drops_empty && tenant.members().next().is_none() {
            (tenant.settings.is_removed, tenant.listed) = (true, BTreeMap::new());
        }
        Ok(self.replace(tenants, key, tenant, ports))
    }

    fn replace(
        &self,
        tenants: &mut Tenants,
        key: PKey,
        tenant: Tenant,
        ports: impl Iterator<Item = Guid>,
    ) -> Edit {
        let edit = self.edit(
            key,
            tenants.get(&key).map(AsRef::as_ref),
            Some(&tenant),
            ports,
        );
        tenants.insert(key, Arc::new(tenant));
        edit
    }

    fn edit(
        &self,
        key: PKey,
        old: Option<&Tenant>,
        new: Option<&Tenant>,
        ports: impl Iterator<Item = Guid>,
    ) -> Edit {
        let [before, after] =
            [old, new].map(|it| BTreeMap::from_iter(it.into_iter().flat_map(Tenant::members)));
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for (guid, member) in &after {
            match before.get(guid) {
                None => added.push(*guid),
                Some(earlier) if earlier != member => changed.push(*guid),
                Some(_) => {}
            }
        }
        let removed = Vec::from_iter(before.keys().copied().filter(|it| !after.contains_key(it)));
        let filed = self.policy.filed_partition(key);
        let name = filed.map(|it| &it.name).or(new.map(|it| &it.settings.name));
        let [old, new] = [old, new].map(|it| it.filter(|it| it.exists()).map(|it| &it.settings));
        let plain =
            |it: &TenantSettings| !it.ipoib && (it.mtu, it.mbps, it.sl) == (None, None, None);
        Edit {
            key,
            name: name.cloned().unwrap_or_default(),
            admits: false,
            ports: BTreeSet::from_iter(ports.chain(removed.iter().copied()))
                .into_iter()
                .collect(),
            fate: match (old, new) {
                (None, Some(_)) if filed.is_none() => Some("made"),
                (Some(_), None) if filed.is_none() => Some("removed"),
                (None, Some(only)) | (Some(only), None) if plain(only) => None,
                _ => (old != new).then_some("settings changed"),
            },
            added,
            changed,
            removed,
        }
    }
}

impl Edit {
    pub(crate) fn title(&self) -> String {
        title(&self.name, self.key)
    }
}

pub(crate) fn unknown(name: &str) -> Error {
    Error::Name {
        cause: format!(
            "there is no partition \"{}\"; `rsm partition list` shows them",
            Printable(name.trim())
        ),
    }
}

/// The highest that other tenants have on each of these ports.
fn claims_on_index0<T>(
    tenants: &Tenants,
    key: PKey,
    ports: &BTreeMap<Guid, T>,
    matters: bool,
) -> BTreeMap<Guid, u32> {
    let mut claims = BTreeMap::new();
    let others = tenants
        .iter()
        .filter(|(other, _)| matters && **other != key);
    for (guid, member) in others.flat_map(|(_, tenant)| tenant.members()) {
        if let Some(claim) = member.index0.filter(|_| ports.contains_key(&guid)) {
            let highest = claims.entry(guid).or_insert(claim);
            *highest = claim.max(*highest);
        }
    }
    claims
}
