//! Subscriptions to notices, and the Reports that carry them (IBA vol. 1, 13.4.11).

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rsm_replica::{Class, Key, Kind, Log};
use rsm_subnet::Subnet;
use rsm_wire::{
    Address, AttributeId, Gid, GlobalRoute, Guid, InformInfo, InformInfoRecord, Lid, Mad, Method,
    Notice, PKey, SaHeader, Status, TrapNumber,
};

use crate::end_port::EndPort;
use crate::limits::MAX_SUBSCRIPTIONS_PER_PORT;
use crate::outbox::Outbox;
use crate::reply::{Outcome, Reply};
use crate::request::Request;

const SECURITY: u8 = 2;
const SUBNET_MANAGEMENT: u8 = 3;
const CLASS_MANAGER: u32 = 4;
const ANY_TRAP: u16 = 0xFFFF;

/// By port and number.
pub(crate) const SUBSCRIPTION: Kind = Kind(Class::Learnt, "subscription");
/// By the same: the SA_Key that the subscriber showed.
pub(crate) const TRUST: Kind = Kind(Class::Secret, "trust");
/// The InformInfo, and the subscriber's LID, SL and global route. Indexes into the old master's own
/// tables would mean nothing to the next.
type Saved = (Vec<u8>, u16, u8, Option<(u128, u8, u8, u32)>);

/// What a notice is about, which decides who may hear of it.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Port(EndPort<'a>),
    Group(PKey),
}

struct Subscription {
    info: InformInfo,
    address: Address,
    trusted: bool,
}

#[derive(Default)]
pub(crate) struct Subscriptions {
    /// By the subscriber's port and the record's number.
    records: BTreeMap<(Guid, u16), Subscription>,
    /// The same keys after the trap's number, so that a notice costs only those who may want it.
    by_trap: BTreeSet<(u16, (Guid, u16))>,
    pub outbox: Outbox,
    pub queued: u64,
    pub dropped: u64,
    /// Those that differ from the log.
    pub unsaved: BTreeSet<(Guid, u16)>,
}

impl Subscription {
    /// Whether all but the trap's number suits it.
    fn wants(&self, notice: &Notice, subject: Subject<'_>) -> bool {
        let info = &self.info;
        let is_or_any = |wanted: u32, found: u32, any: u32| wanted == found || wanted == any;
        let of_its_kind = (info.is_generic() != 0) == notice.is_generic()
            && is_or_any(info.kind().into(), notice.kind().into(), 0xFFFF)
            && is_or_any(info.producer(), notice.producer(), 0xFF_FFFF);
        let from_the_sa = notice.is_generic() && notice.producer() == CLASS_MANAGER;
        let lids = info.first_lid()..=info.last_lid().max(info.first_lid());
        let from_its_source = match info.gid() {
            Gid(0) => {
                info.first_lid() == Lid::PERMISSIVE
                    || lids.contains(&notice.issuer_lid())
                    || matches!(subject, Subject::Port(end) if lids.contains(&end.lid()))
            }
            gid => gid == notice.issuer_gid() || from_the_sa && gid == notice.subject_gid(),
        };
        of_its_kind && from_its_source && (self.trusted || !is_about_security(notice))
    }
}

fn is_violation(trap: TrapNumber) -> bool {
    (TrapNumber::BAD_M_KEY.0..=TrapNumber::BAD_P_KEY_AT_SWITCH.0).contains(&trap.0)
}

fn is_about_security(notice: &Notice) -> bool {
    notice.kind() == SECURITY || notice.is_generic() && is_violation(notice.trap())
}

fn asks_for_violations(info: &InformInfo) -> bool {
    info.is_generic() != 0 && is_violation(info.trap())
}

impl Subscriptions {
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    /// Subscribes or unsubscribes. Reports go to the queue pair that the request came from.
    pub(crate) fn set(&mut self, request: &Request<'_>) -> Outcome<InformInfo> {
        let asked = request.record::<InformInfo>();
        let info = asked.with_subscribe(1).with_qp(request.from.qp);
        let port = request.requester.guid();
        let own = || self.records.range((port, 0)..=(port, u16::MAX));
        let same = own()
            .find(|(_, held)| held.info.with_response_time(0) == info.with_response_time(0))
            .map(|(&key, _)| key);
        match (asked.subscribe(), same) {
            (0, Some(key)) => self.remove(key),
            (1, _) if request.is_trusted() || !asks_for_violations(&asked) => {
                let mut keys = (0..MAX_SUBSCRIPTIONS_PER_PORT as u16).map(|number| (port, number));
                let key = same.or_else(|| keys.find(|key| !self.records.contains_key(key)));
                let (address, trusted) = (*request.from, request.is_trusted());
                let subscription = Subscription {
                    info,
                    address,
                    trusted,
                };
                self.insert(key.ok_or(Status::NO_RESOURCES)?, subscription);
            }
            _ => return Err(Status::REQUEST_INVALID),
        }
        Ok(asked)
    }

    pub(crate) fn query(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
        let matcher = request.matcher::<InformInfoRecord>(0);
        let is_visible = |port| {
            EndPort::by_guid(request.subnet, port).is_some_and(|end| request.requester.sees(end))
        };
        self.records
            .iter()
            .filter(|((port, _), _)| is_visible(*port))
            .map(|(&(port, number), held)| {
                let qp = if request.is_trusted() {
                    held.info.qp()
                } else {
                    0
                };
                InformInfoRecord::default()
                    .with_subscriber(request.gid(port))
                    .with_number(number)
                    .with_info(held.info.with_qp(qp))
            })
            .filter(|record| matcher.matches(record))
            .try_for_each(|record| reply.push(record))
    }

    /// Reports one of the SA's own traps, 64 to 67.
    pub(crate) fn announce(
        &mut self,
        subnet: &Subnet,
        trap: TrapNumber,
        gid: Gid,
        subject: Subject<'_>,
    ) {
        let Some(issuer) = subnet.local.and_then(|id| EndPort::of(subnet, id)) else {
            return;
        };
        let notice = Notice::generic(trap, SUBNET_MANAGEMENT, CLASS_MANAGER, issuer.lid())
            .with_issuer_gid(Gid::new(subnet.prefix, issuer.guid()))
            .with_subject_gid(gid);
        self.report(subnet, &notice, subject);
    }

    /// Reports a trap that a device sent.
    pub(crate) fn forward(&mut self, subnet: &Subnet, mut notice: Notice) {
        let Some(issuer) = EndPort::by_lid(subnet, notice.issuer_lid()) else {
            return;
        };
        notice.set_issuer_gid(Gid::new(subnet.prefix, issuer.guid()));
        if notice.is_generic() && notice.trap() == TrapNumber::BAD_M_KEY {
            // The key that was tried may well be right for another port.
            notice.as_bytes_mut()[24..32].fill(0);
        }
        self.report(subnet, &notice, Subject::Port(issuer));
    }

    fn report(&mut self, subnet: &Subnet, notice: &Notice, subject: Subject<'_>) {
        let of = |trap| (trap, (Guid(0), 0))..=(trap, (Guid(u64::MAX), u16::MAX));
        let keys = [ANY_TRAP, notice.trap().0].map(|trap| self.by_trap.range(of(trap)));
        let mut told = HashSet::new();
        for (_, key) in keys.into_iter().flatten() {
            let (port, held) = (key.0, &self.records[key]);
            let listener = (port, held.address.qp);
            if told.contains(&listener) || !held.wants(notice, subject) {
                continue;
            }
            let subscriber = EndPort::by_guid(subnet, port).filter(|end| match subject {
                Subject::Port(other) => end.sees(other),
                Subject::Group(pkey) => end.holds(pkey),
            });
            let Some(subscriber) = subscriber else {
                continue;
            };
            told.insert(listener);
            let mut to = held.address;
            to.q_key = Address::GSI_Q_KEY;
            if subnet.port_by_lid(to.lid) != Some(subscriber.id) {
                to.lid = subscriber.lid();
            }
            if self.outbox.push(port, to, *notice) {
                self.queued += 1;
                continue;
            }
            self.dropped += 1;
            // Else a whole cluster that goes down would cost ports times subscribers.
            if self.outbox.is_full() {
                return;
            }
        }
    }

    fn insert(&mut self, key: (Guid, u16), subscription: Subscription) {
        self.remove(key);
        self.by_trap.insert((subscription.info.trap().0, key));
        self.records.insert(key, subscription);
    }

    fn remove(&mut self, key: (Guid, u16)) {
        self.unsaved.insert(key);
        if let Some(held) = self.records.remove(&key) {
            self.by_trap.remove(&(held.info.trap().0, key));
        }
    }

    pub(crate) fn drop_port(&mut self, port: Guid) {
        while let Some((&key, _)) = self.records.range((port, 0)..=(port, u16::MAX)).next() {
            self.remove(key);
        }
        self.outbox.forget(port);
    }

    /// The key that subscribers showed is no longer the SA_Key.
    pub(crate) fn end_trust(&mut self) {
        for held in self.records.values_mut() {
            held.trusted = false;
        }
        self.unsaved.extend(self.records.keys());
    }

    pub(crate) fn ports(&self) -> BTreeSet<Guid> {
        self.records.keys().map(|key| key.0).collect()
    }

    pub(crate) fn save(&mut self, log: &mut Log, sa_key: rsm_config::Key) {
        for (port, number) in std::mem::take(&mut self.unsaved) {
            let (name, held) = ((port.0, number), self.records.get(&(port, number)));
            let saved = held.map(|Subscription { info, address, .. }| -> Saved {
                let global = (address.global)
                    .map(|it| (it.gid.0, it.hop_limit, it.traffic_class, it.flow_label));
                (info.as_bytes().to_vec(), address.lid.0, address.sl, global)
            });
            log.note(SUBSCRIPTION.key_of(&name), saved, None);
            let shown = held.filter(|it| it.trusted).map(|_| sa_key.expose());
            log.note(TRUST.key_of(&name), shown, None);
        }
    }

    pub(crate) fn restate(&mut self, key: &Key) {
        let name = SUBSCRIPTION.name_of(key).or(TRUST.name_of(key));
        (self.unsaved).extend(name.map(|(port, number)| (Guid(port), number)));
    }

    pub(crate) fn restore(
        &mut self,
        log: &Log,
        sa_key: rsm_config::Key,
        is_in_use: impl Fn(Guid) -> bool,
    ) {
        let saved = log.notes::<(u64, u16), Saved>(SUBSCRIPTION);
        for (name, (info, lid, sl, global)) in saved.filter(|it| is_in_use(Guid(it.0.0))) {
            let (info, mut address) = (InformInfo::read_padded(&info), Address::gsi(Lid(lid)));
            (address.qp, address.sl) = (info.qp(), sl & 0xF);
            address.global =
                global.map(|(gid, hop_limit, traffic_class, flow_label)| GlobalRoute {
                    gid: Gid(gid),
                    gid_index: 0,
                    hop_limit,
                    traffic_class,
                    flow_label,
                });
            let shown = log.get(&TRUST.key_of(&name)).and_then(|it| it.value());
            let subscription = Subscription {
                info,
                address,
                trusted: shown == Some(sa_key.expose()),
            };
            self.insert((Guid(name.0), name.1), subscription);
        }
    }

    /// The next Report, with no transaction ID yet.
    pub(crate) fn next_report(&mut self) -> Option<(Guid, Address, Mad)> {
        let (port, to, notice) = self.outbox.pop()?;
        let header = SaHeader::request(Method::REPORT, AttributeId::NOTICE, 0);
        let header = header.with_attribute_offset((Notice::SIZE / 8) as u16);
        Some((port, to, Mad::join(header, notice)))
    }
}
