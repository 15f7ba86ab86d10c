//! Hosts that join multicast groups as IPoIB does: the moment that the port is Active and holds the
//! key. Each asks until it is granted, and after that only when a manager tells it to register
//! again, or its port has lost its link or the key.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rsm_plugin::Binding;
use rsm_topology::End;
use rsm_vendor_sim::{Change, ClientId, Simulator};
use rsm_wire::{
    Address, AttributeId, Class, Gid, Lid, Mad, McMemberRecord, Method, Mtu, PKey, PortState, Rate,
    SaHeader, Selector, Status,
};

/// The component masks that Linux's IPoIB sends.
const JOIN: u64 = 0x173F7;
const JOIN_BROADCAST: u64 = 0x10083;
const LEAVE: u64 = 0x10003;
const FULL_MEMBER: u8 = 1;
const SEND_ONLY_FULL_MEMBER: u8 = 8;

const BROADCAST: u128 = 0xFF12_401B << 96 | 0xFFFF_FFFF;
const PKEY_SHIFT: u32 = 80;

/// How often a host repeats what has not been granted.
const TICK: Duration = Duration::from_millis(500);

/// The MGID of a group in the default partition, which the first join creates.
pub fn group(number: u16) -> Gid {
    Gid(0xFF12 << 112 | 0xBEEF << 16 | u128::from(number))
}

/// The MGID of a partition's broadcast group, which its flag `ipoib` creates.
pub fn broadcast(pkey: PKey) -> Gid {
    Gid(BROADCAST | u128::from(pkey.full().0) << PKEY_SHIFT)
}

/// The partition whose broadcast group this is.
fn partition_of(mgid: Gid) -> Option<PKey> {
    let pkey = PKey((mgid.0 >> PKEY_SHIFT) as u16);
    (broadcast(pkey) == mgid).then_some(pkey)
}

#[derive(Default)]
pub(crate) struct Hosts {
    hosts: BTreeMap<End, Host>,
    by_client: BTreeMap<ClientId, End>,
    /// Those that have something new to ask, if their ports allow it.
    stirred: BTreeSet<End>,
    /// Those that have asked since the last tick.
    waiting: BTreeSet<End>,
    /// The one whose mail is being read.
    reading: Option<End>,
    next_tick: Duration,
    asked: u32,
    pub(crate) refusals: u64,
}

struct Host {
    client: ClientId,
    interests: BTreeMap<Gid, Interest>,
    /// By group: whether the last request was a leave, and when it was sent.
    sent: BTreeMap<Gid, (bool, Duration)>,
}

impl Hosts {
    /// Has the hosts of a node register again by themselves, if they have asked anything since `then`.
    pub(crate) fn register_if_heard(&mut self, node: usize, then: Duration) {
        let heard = self
            .hosts
            .iter()
            .filter(|(end, host)| end.node == node && host.sent.values().any(|it| it.1 >= then));
        for end in Vec::from_iter(heard.map(|(&end, _)| end)) {
            self.notice(&Change::Reregister(end));
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Interest {
    pub(crate) pkey: PKey,
    pub(crate) receives: bool,
    pub(crate) is_leaving: bool,
    /// Known once the join has succeeded.
    pub(crate) mlid: Option<Lid>,
    /// When the request was first sent.
    pub(crate) asked: Duration,
    /// All managers' terms so far, when it was granted.
    pub(crate) term: u32,
    /// Of the request that awaits its answer. A repeat keeps it, as Linux's does.
    transaction: Option<u32>,
}

/// The answer to a join.
pub(crate) struct Answer {
    pub(crate) host: End,
    pub(crate) mgid: Gid,
    pub(crate) from: Lid,
    pub(crate) status: Status,
    pub(crate) interest: Interest,
}

pub fn attach_to_sa(sim: &mut Simulator, end: End) -> ClientId {
    let client = sim.attach(end);
    let mut binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
    binding.rmpp = true;
    sim.bind(client, &binding).unwrap();
    client
}

impl Hosts {
    /// Does nothing if the host is in the group, or still leaving it.
    pub(crate) fn join(&mut self, sim: &mut Simulator, end: End, mgid: Gid, receives: bool) {
        let host = self.hosts.entry(end).or_insert_with(|| Host {
            client: attach_to_sa(sim, end),
            interests: BTreeMap::new(),
            sent: BTreeMap::new(),
        });
        self.by_client.insert(host.client, end);
        host.interests.entry(mgid).or_insert(Interest {
            pkey: partition_of(mgid).unwrap_or(PKey::DEFAULT),
            receives,
            is_leaving: false,
            mlid: None,
            asked: Duration::ZERO,
            term: 0,
            transaction: None,
        });
        self.stirred.insert(end);
    }

    pub(crate) fn leave(&mut self, end: End, mgid: Gid) {
        let host = self.hosts.get_mut(&end);
        if let Some(interest) = host.and_then(|host| host.interests.get_mut(&mgid)) {
            interest.is_leaving = true;
            interest.start_again();
            self.stirred.insert(end);
        }
    }

    pub(crate) fn have_joined(&self) -> bool {
        !self.hosts.is_empty()
    }

    pub(crate) fn interests(&self, end: End) -> impl Iterator<Item = (Gid, Interest)> {
        let host = self.hosts.get(&end).into_iter();
        host.flat_map(|host| &host.interests)
            .map(|(mgid, interest)| (*mgid, *interest))
    }

    /// The hosts whose joins of the group have been granted.
    pub(crate) fn members(&self, mgid: Gid) -> impl Iterator<Item = (End, Interest)> {
        let hosts = self.hosts.iter();
        let interests =
            hosts.filter_map(move |(&end, host)| Some((end, *host.interests.get(&mgid)?)));
        interests.filter(|(_, interest)| interest.mlid.is_some())
    }

    pub(crate) fn notice(&mut self, change: &Change) {
        let (ends, forgets) = match change {
            Change::LinkDown(ends) => (&ends[..], true),
            Change::Reregister(end) => (std::slice::from_ref(end), true),
            Change::Activated(end) | Change::SawData(end) | Change::Keys { port: end, .. } => {
                (std::slice::from_ref(end), false)
            }
            _ => return,
        };
        for end in ends {
            if let Some(host) = self.hosts.get_mut(end) {
                self.stirred.insert(*end);
                if forgets {
                    host.interests.values_mut().for_each(Interest::start_again);
                }
            }
        }
    }

    pub(crate) fn react(&mut self, sim: &mut Simulator) {
        while let Some(end) = self.stirred.pop_first() {
            self.ask(sim, end, false);
        }
    }

    pub(crate) fn next_due(&self) -> Option<Duration> {
        (!self.waiting.is_empty()).then_some(self.next_tick)
    }

    pub(crate) fn tick(&mut self, sim: &mut Simulator) {
        for end in std::mem::take(&mut self.waiting) {
            self.ask(sim, end, true);
        }
    }

    fn ask(&mut self, sim: &mut Simulator, end: End, repeats: bool) {
        let (now, info) = (sim.now(), *sim.fabric().port(end).info());
        let gid = Gid::new(info.gid_prefix(), sim.fabric().topology().port(end).guid);
        let host = self.hosts.get_mut(&end).unwrap();
        for (&mgid, interest) in &mut host.interests {
            if info.state() != PortState::ACTIVE || !interest.has_key(sim, end) {
                interest.start_again();
                continue;
            }
            if interest.mlid.is_some() || interest.transaction.is_some() && !repeats {
                continue;
            }
            if self.waiting.is_empty() {
                self.next_tick = now + TICK;
            }
            self.waiting.insert(end);
            // A late copy of a join would undo the leave behind it, and no SA could tell.
            let could_be_overtaken = |&(was_leave, at): &(bool, Duration)| {
                was_leave != interest.is_leaving && now < at + TICK
            };
            if host.sent.get(&mgid).is_some_and(could_be_overtaken) {
                continue;
            }
            host.sent.insert(mgid, (interest.is_leaving, now));
            if interest.transaction.is_none() {
                self.asked += 1;
                (interest.transaction, interest.asked) = (Some(self.asked), now);
            }
            let (to, request) = (info.master_sm_lid(), interest.request(mgid, gid));
            sim.abandon(host.client, request.as_bytes());
            sim.send(host.client, &Address::gsi(to), request.as_bytes(), TICK)
                .unwrap();
        }
    }

    /// Reads the hosts' mail, as far as the next answer to a join.
    pub(crate) fn poll_answer(&mut self, sim: &mut Simulator, term: u32) -> Option<Answer> {
        loop {
            let Some(end) = self.reading else {
                self.reading = self.by_client.get(&sim.poll_ready()?).copied();
                continue;
            };
            let host = self.hosts.get_mut(&end).unwrap();
            let Some(mail) = sim.take(host.client) else {
                self.reading = None;
                continue;
            };
            let header = SaHeader::read_padded(&mail.bytes);
            let awaited = Some(header.transaction_id() as u32);
            let mut interests = host.interests.iter_mut().filter(|_| !mail.expired);
            let Some((&mgid, interest)) = interests.find(|(_, each)| each.transaction == awaited)
            else {
                continue;
            };
            if interest.is_leaving {
                host.interests.remove(&mgid);
                continue;
            }
            interest.transaction = None;
            if header.status() == Status::SUCCESS {
                let record = McMemberRecord::read_padded(&mail.bytes[SaHeader::SIZE..]);
                (interest.mlid, interest.term) = (Some(record.mlid()), term);
            } else {
                self.refusals += 1;
            }
            return Some(Answer {
                host: end,
                mgid,
                from: mail.address.lid,
                status: header.status(),
                interest: *interest,
            });
        }
    }
}

impl Interest {
    pub(crate) fn has_key(&self, sim: &Simulator, end: End) -> bool {
        let mut keys = sim.fabric().port(end).pkeys().iter();
        keys.any(|key| key.full() == self.pkey)
    }

    fn start_again(&mut self) {
        (self.mlid, self.transaction) = (None, None);
    }

    fn request(&self, mgid: Gid, port: Gid) -> Mad {
        let (method, mask) = match partition_of(mgid) {
            _ if self.is_leaving => (Method::DELETE, LEAVE),
            Some(_) => (Method::SET, JOIN_BROADCAST),
            None => (Method::SET, JOIN),
        };
        let header = SaHeader::request(method, AttributeId::MC_MEMBER_RECORD, mask);
        let record = McMemberRecord::default()
            .with_mgid(mgid)
            .with_port_gid(port)
            .with_q_key(0x1234)
            .with_mtu_selector(Selector::EXACTLY)
            .with_mtu(Mtu::B2048)
            .with_rate_selector(Selector::EXACTLY)
            .with_rate(Rate::at_most(10_000))
            .with_pkey(self.pkey)
            .with_join_state(if self.receives {
                FULL_MEMBER
            } else {
                SEND_ONLY_FULL_MEMBER
            });
        let transaction = self.transaction.unwrap_or_default();
        Mad::join(header.with_transaction_id(transaction.into()), record)
    }
}
