//! Service records and their leases.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use rsm_replica::{Class, Key, Kind, Log};
use rsm_subnet::Subnet;
use rsm_wire::{Gid, Guid, PKey, ServiceRecord, Status};

use crate::aliases::Aliases;
use crate::limits::{MAX_SERVICES, MAX_SERVICES_PER_NODE};
use crate::reply::{Outcome, Reply};
use crate::request::Request;

const SERVICE_ID: u64 = 1;
const GID: u64 = 1 << 1;
const PKEY: u64 = 1 << 2;
const LEASE: u64 = 1 << 4;
const FOR_EVER: u32 = u32::MAX;

/// By identity: the record without its key, and the payer.
pub(crate) const SERVICE: Kind = Kind(Class::Learnt, "service");
pub(crate) const SERVICE_KEY: Kind = Kind(Class::Secret, "service_key");

/// The ID, the port or alias, and the partition.
type Identity = (u64, Guid, PKey);

struct Service {
    record: ServiceRecord,
    expires: Option<Duration>,
    /// The node whose allowance it counts against.
    payer: Guid,
}

#[derive(Default)]
pub(crate) struct Services {
    records: BTreeMap<Identity, Service>,
    paid: HashMap<Guid, usize>,
    next_purge: Option<Duration>,
    /// Those that differ from the log.
    pub unsaved: BTreeSet<Identity>,
}

fn identity(record: &ServiceRecord) -> Identity {
    (record.service_id(), record.gid().guid(), record.pkey())
}

impl Service {
    /// The record with what is left of its lease, unless that has run out.
    fn at(&self, now: Duration) -> Option<ServiceRecord> {
        let Some(expires) = self.expires else {
            return Some(self.record);
        };
        let left = expires
            .saturating_sub(now)
            .as_nanos()
            .div_ceil(1_000_000_000);
        (left > 0).then(|| self.record.with_lease(left as u32))
    }
}

impl Services {
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn register(
        &mut self,
        request: &Request<'_>,
        aliases: &Aliases,
    ) -> Outcome<ServiceRecord> {
        let (mut record, mask) = (request.record::<ServiceRecord>(), request.mask());
        if !mask.has(SERVICE_ID | GID) {
            return Err(Status::REQUEST_INVALID);
        }
        let owner = aliases.resolve(request.subnet, record.gid().guid());
        let owner = owner.ok_or(Status::INVALID_GID)?;
        if !request.may_act_for(owner) {
            return Err(Status::DENIED);
        }
        let pkey = record.pkey();
        if mask.has(PKEY)
            && pkey.is_valid()
            && !(owner.holds(pkey) && request.requester.holds(pkey))
        {
            return Err(Status::REQUEST_INVALID);
        }
        if !mask.has(LEASE) {
            record.set_lease(FOR_EVER);
        }
        let payer = match self.records.get(&identity(&record)) {
            Some(renewed) => renewed.payer,
            None => self.charge(request)?,
        };
        let lease = Duration::from_secs(record.lease().into());
        let expires = (record.lease() != FOR_EVER).then(|| request.now + lease);
        self.purge_by(expires);
        let service = Service {
            record,
            expires,
            payer,
        };
        self.records.insert(identity(&record), service);
        self.unsaved.insert(identity(&record));
        Ok(as_shown(record, request))
    }

    fn charge(&mut self, request: &Request<'_>) -> Outcome<Guid> {
        let payer = request.requester.node.guid();
        let paid = self.paid.get(&payer).copied().unwrap_or(0);
        if paid >= MAX_SERVICES_PER_NODE || self.len() >= MAX_SERVICES {
            return Err(Status::NO_RESOURCES);
        }
        self.paid.insert(payer, paid + 1);
        Ok(payer)
    }

    pub(crate) fn delete(
        &mut self,
        request: &Request<'_>,
        aliases: &Aliases,
    ) -> Outcome<ServiceRecord> {
        let identity = identity(&request.record());
        let service = self.records.get(&identity).ok_or(Status::NO_RECORDS)?;
        let record = service.at(request.now).ok_or(Status::NO_RECORDS)?;
        let allowed = match aliases.resolve(request.subnet, identity.1) {
            Some(owner) => request.may_act_for(owner),
            None => request.is_trusted() || service.payer == request.requester.node.guid(),
        };
        if !allowed {
            return Err(Status::DENIED);
        }
        refund(&mut self.paid, service.payer);
        self.records.remove(&identity);
        self.unsaved.insert(identity);
        Ok(as_shown(record, request))
    }

    pub(crate) fn query(
        &self,
        request: &Request<'_>,
        aliases: &Aliases,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        let wanted = request.record::<ServiceRecord>().service_id();
        let (first, last) = match request.mask().given(SERVICE_ID, wanted) {
            Some(id) => (id, id),
            None => (0, u64::MAX),
        };
        let ids = (first, Guid(0), PKey(0))..=(last, Guid(u64::MAX), PKey(u16::MAX));
        let matcher = request.matcher::<ServiceRecord>(LEASE);
        let is_visible = |gid: Gid, pkey: PKey| {
            let owner = aliases.resolve(request.subnet, gid.guid());
            owner.is_some_and(|owner| request.requester.sees(owner))
                && (!pkey.is_valid() || request.requester.holds(pkey))
        };
        self.records
            .range(ids)
            .filter_map(|(_, service)| service.at(request.now))
            .filter(|record| matcher.matches(record) && is_visible(record.gid(), record.pkey()))
            .try_for_each(|record| reply.push(as_shown(record, request)))
    }

    pub(crate) fn next_purge(&self) -> Option<Duration> {
        self.next_purge
    }

    /// Purges fall on whole seconds, so that many short leases cannot keep the SA scanning.
    fn purge_by(&mut self, expires: Option<Duration>) {
        let second = expires.map(|time| Duration::from_secs(time.as_secs() + 1));
        self.next_purge = [self.next_purge, second].into_iter().flatten().min();
    }

    pub(crate) fn purge(&mut self, now: Duration) {
        if self.next_purge.take_if(|due| *due <= now).is_some() {
            self.retain(|service| service.at(now).is_some());
            self.purge_by(
                self.records
                    .values()
                    .filter_map(|service| service.expires)
                    .min(),
            );
        }
    }

    /// Applications do not register again after a link has been down, so the services of absent
    /// ports stay, unseen, for as long as there is plenty of room.
    pub(crate) fn forget_absent(&mut self, subnet: &Subnet, aliases: &Aliases) {
        if self.len() > MAX_SERVICES / 2 {
            self.retain(|service| {
                aliases
                    .resolve(subnet, service.record.gid().guid())
                    .is_some()
            });
        }
    }

    fn retain(&mut self, keep: impl Fn(&Service) -> bool) {
        for (identity, service) in self.records.extract_if(.., |_, service| !keep(service)) {
            refund(&mut self.paid, service.payer);
            self.unsaved.insert(identity);
        }
    }

    pub(crate) fn save(&mut self, log: &mut Log) {
        for identity @ (id, guid, pkey) in std::mem::take(&mut self.unsaved) {
            let (name, service) = ((id, guid.0, pkey.0), self.records.get(&identity));
            let open = service.map(|it| (it.record.with_key(0).as_bytes().to_vec(), it.payer.0));
            log.note(
                SERVICE.key_of(&name),
                open,
                service.and_then(|it| it.expires),
            );
            let key = service.map(|it| it.record.key()).filter(|&key| key != 0);
            log.note(SERVICE_KEY.key_of(&name), key, None);
        }
    }

    pub(crate) fn restate(&mut self, key: &Key) {
        let name = SERVICE.name_of(key).or(SERVICE_KEY.name_of(key));
        (self.unsaved).extend(name.map(|(id, guid, pkey)| (id, Guid(guid), PKey(pkey))));
    }

    pub(crate) fn restore(&mut self, log: &Log) {
        for (_, entry) in log.list(SERVICE).take(MAX_SERVICES) {
            let Some((bytes, payer)) = entry.value::<(Vec<u8>, u64)>() else {
                continue;
            };
            let record = ServiceRecord::read_padded(&bytes);
            let identity @ (id, guid, pkey) = identity(&record);
            let key = log.get(&SERVICE_KEY.key_of(&(id, guid.0, pkey.0)));
            let service = Service {
                record: record.with_key(key.and_then(|key| key.value()).unwrap_or(0)),
                expires: entry.ends_at,
                payer: Guid(payer),
            };
            self.purge_by(service.expires);
            *self.paid.entry(service.payer).or_default() += 1;
            if let Some(double) = self.records.insert(identity, service) {
                refund(&mut self.paid, double.payer);
            }
        }
    }
}

fn refund(paid: &mut HashMap<Guid, usize>, payer: Guid) {
    if let Some(count) = paid.remove(&payer).filter(|&count| count > 1) {
        paid.insert(payer, count - 1);
    }
}

fn as_shown(record: ServiceRecord, request: &Request<'_>) -> ServiceRecord {
    if request.is_trusted() {
        record
    } else {
        record.with_key(0)
    }
}
