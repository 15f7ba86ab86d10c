//! Alias GUIDs: the further names that a port's virtual functions go by.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsm_replica::{Class, Key, Kind, Log};
use rsm_subnet::Subnet;
use rsm_wire::{Guid, GuidInfo, GuidInfoRecord, Method, Status};

use crate::end_port::EndPort;
use crate::reply::Outcome;
use crate::request::Request;

const LID_AND_BLOCK: u64 = 0b11;
const FIRST_GUID: u64 = 1 << 4;
/// The OpenFabrics OUI, which begins each GUID that the SA chooses.
const OUI: u64 = 0x00_1405 << 40;

/// By port and index: the alias.
pub(crate) const ALIAS: Kind = Kind(Class::Learnt, "alias");

#[derive(Default)]
pub(crate) struct Aliases {
    /// By port and index in its GUID table.
    by_slot: BTreeMap<(Guid, usize), Guid>,
    owners: HashMap<Guid, Guid>,
    /// Blocks that the ports do not have yet.
    unwritten: BTreeSet<(Guid, u8)>,
    serial: u64,
    /// The slots that differ from the log.
    pub unsaved: BTreeSet<(Guid, usize)>,
}

/// An alias that came or went.
pub(crate) struct AliasChange {
    pub port: Guid,
    pub alias: Guid,
    pub added: bool,
}

impl Aliases {
    pub(crate) fn len(&self) -> usize {
        self.owners.len()
    }

    /// The port that has `guid`, as its own or as an alias.
    pub(crate) fn resolve<'a>(&self, subnet: &'a Subnet, guid: Guid) -> Option<EndPort<'a>> {
        EndPort::by_guid(subnet, guid).or_else(|| EndPort::by_guid(subnet, self.owner(guid)?))
    }

    pub(crate) fn owner(&self, alias: Guid) -> Option<Guid> {
        self.owners.get(&alias).copied()
    }

    pub(crate) fn of_port(&self, port: Guid) -> impl Iterator<Item = Guid> {
        let slots = self.by_slot.range((port, 0)..=(port, usize::MAX));
        slots.map(|(_, &alias)| alias)
    }

    pub(crate) fn block(&self, port: Guid, block: u8) -> GuidInfo {
        let first = usize::from(block) * GuidInfo::ENTRIES;
        let guid = |index| match index {
            0 => port,
            _ => self
                .by_slot
                .get(&(port, index))
                .copied()
                .unwrap_or_default(),
        };
        (first..first + GuidInfo::ENTRIES).map(guid).collect()
    }

    /// Carries out a Set or a Delete. In the reply, 0 marks a GUID that was not accepted.
    pub(crate) fn write(
        &mut self,
        request: &Request<'_>,
        changes: &mut Vec<AliasChange>,
    ) -> Outcome<GuidInfoRecord> {
        let (record, mask) = (request.record::<GuidInfoRecord>(), request.mask());
        if !mask.has(LID_AND_BLOCK) {
            return Err(Status::INSUFFICIENT_COMPONENTS);
        }
        let owner = EndPort::by_lid(request.subnet, record.lid()).ok_or(Status::REQUEST_INVALID)?;
        if !request.may_act_for(owner) {
            return Err(Status::DENIED);
        }
        let (port, block) = (owner.guid(), record.block());
        let first = usize::from(block) * GuidInfo::ENTRIES;
        let capacity = usize::from(owner.port.info.guid_cap());
        if first >= capacity || block == 0 && mask.has(FIRST_GUID) {
            return Err(Status::REQUEST_INVALID);
        }
        let is_set = request.header.method() == Method::SET;
        let mut refused = Vec::new();
        for entry in (0..GuidInfo::ENTRIES).filter(|entry| mask.has(FIRST_GUID << entry)) {
            let slot = (port, first + entry);
            let (held, asked) = (self.by_slot.get(&slot).copied(), record.guids().get(entry));
            let new = match (is_set, asked) {
                (false, _) => None,
                // A repeated request keeps the GUID that the first one got.
                (true, _) if held.is_some_and(|held| asked == held || asked.0 == 0) => continue,
                (true, _) if slot.1 >= capacity || self.is_taken(request.subnet, asked) => {
                    refused.push(entry);
                    continue;
                }
                (true, Guid(0)) => Some(self.choose(request)),
                (true, _) => Some(asked),
            };
            if let Some(alias) = self.by_slot.remove(&slot) {
                self.owners.remove(&alias);
                changes.push(AliasChange {
                    port,
                    alias,
                    added: false,
                });
            }
            if let Some(alias) = new {
                self.by_slot.insert(slot, alias);
                self.owners.insert(alias, port);
                changes.push(AliasChange {
                    port,
                    alias,
                    added: true,
                });
            }
            self.unwritten.insert((port, block));
            self.unsaved.insert(slot);
        }
        let mut guids = self.block(port, block);
        refused
            .into_iter()
            .for_each(|entry| guids.set(entry, Guid(0)));
        let reply = GuidInfoRecord::default().with_lid(record.lid());
        Ok(reply.with_block(block).with_guids(guids))
    }

    fn is_taken(&self, subnet: &Subnet, guid: Guid) -> bool {
        self.owners.contains_key(&guid) || subnet.port_by_guid(guid).is_some()
    }

    /// It ends, since all the ports' tables together hold fewer than 2^24 GUIDs.
    fn choose(&mut self, request: &Request<'_>) -> Guid {
        let prefix = OUI | u64::from(request.policy.config.sm_assigned_guid) << 32;
        loop {
            self.serial += 1;
            let guid = Guid(prefix | self.serial & 0xFF_FFFF);
            if !self.is_taken(request.subnet, guid) {
                return guid;
            }
        }
    }

    /// Drops those of a port's aliases that `goes` picks.
    pub(crate) fn drop_of(&mut self, port: Guid, goes: impl Fn(Guid) -> bool) {
        let slots = (port, 0)..=(port, usize::MAX);
        for ((_, index), alias) in self.by_slot.extract_if(slots, |_, alias| goes(*alias)) {
            self.owners.remove(&alias);
            let block = (index / GuidInfo::ENTRIES) as u8;
            self.unwritten.insert((port, block));
            self.unsaved.insert((port, index));
        }
    }

    pub(crate) fn ports(&self) -> BTreeSet<Guid> {
        self.by_slot.keys().map(|slot| slot.0).collect()
    }

    pub(crate) fn save(&mut self, log: &mut Log) {
        for (port, index) in std::mem::take(&mut self.unsaved) {
            let alias = self.by_slot.get(&(port, index)).map(|alias| alias.0);
            log.note(ALIAS.key_of(&(port.0, index as u8)), alias, None);
        }
    }

    pub(crate) fn restate(&mut self, key: &Key) {
        let slot = ALIAS.name_of::<(u64, u8)>(key);
        (self.unsaved).extend(slot.map(|(port, index)| (Guid(port), index.into())));
    }

    pub(crate) fn restore(&mut self, log: &Log, is_in_use: impl Fn(Guid) -> bool) {
        for ((port, index), alias) in log.notes::<(u64, u8), u64>(ALIAS) {
            let (port, alias) = (Guid(port), Guid(alias));
            if index > 0 && is_in_use(port) && !self.owners.contains_key(&alias) {
                self.by_slot.insert((port, index.into()), alias);
                self.owners.insert(alias, port);
                (self.unwritten).insert((port, index / GuidInfo::ENTRIES as u8));
            }
        }
    }

    pub(crate) fn has_unwritten(&self) -> bool {
        !self.unwritten.is_empty()
    }

    pub(crate) fn next_unwritten(&mut self) -> Option<(Guid, u8)> {
        self.unwritten.pop_first()
    }
}
