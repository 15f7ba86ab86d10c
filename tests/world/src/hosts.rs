//! Hosts that join multicast groups. Each asks until it is answered, and after that only when a
//! manager tells it to register again, or its port has been out of use.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_plugin::Binding;
use rsm_topology::End;
use rsm_vendor_sim::{ClientId, Simulator};
use rsm_wire::{
    Address, AttributeId, Class, Gid, Lid, Mad, McMemberRecord, Method, Mtu, PKey, PortState, Rate,
    SaHeader, Selector, Status,
};

/// The component masks that Linux's IPoIB sends.
const JOIN: u64 = 0x173F7;
const LEAVE: u64 = 0x10003;
const FULL_MEMBER: u8 = 1;
const SEND_ONLY_FULL_MEMBER: u8 = 8;

const TICK: Duration = Duration::from_millis(500);

/// The MGID of a group in the default partition, which the first join creates.
pub fn group(number: u8) -> Gid {
    Gid(0xFF12 << 112 | 0xBEEF << 8 | u128::from(number))
}

#[derive(Default)]
pub(crate) struct Hosts {
    hosts: BTreeMap<End, Host>,
    next_tick: Duration,
    asked: u32,
}

struct Host {
    client: ClientId,
    reregistrations: u32,
    interests: BTreeMap<Gid, Interest>,
}

#[derive(Clone, Copy)]
pub(crate) struct Interest {
    pub(crate) receives: bool,
    pub(crate) is_leaving: bool,
    /// Known once the join has succeeded.
    pub(crate) mlid: Option<Lid>,
    transaction: u32,
}

pub(crate) fn attach_to_sa(sim: &mut Simulator, end: End) -> ClientId {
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
            reregistrations: 0,
            interests: BTreeMap::new(),
        });
        let interest = Interest {
            receives,
            is_leaving: false,
            mlid: None,
            transaction: 0,
        };
        host.interests.entry(mgid).or_insert(interest);
    }

    pub(crate) fn leave(&mut self, end: End, mgid: Gid) {
        if let Some(interest) = self
            .hosts
            .get_mut(&end)
            .and_then(|host| host.interests.get_mut(&mgid))
        {
            *interest = Interest {
                is_leaving: true,
                mlid: None,
                transaction: 0,
                ..*interest
            };
        }
    }

    pub(crate) fn interests(&self, end: End) -> impl Iterator<Item = (Gid, Interest)> {
        let interests = self
            .hosts
            .get(&end)
            .into_iter()
            .flat_map(|host| &host.interests);
        interests.map(|(mgid, interest)| (*mgid, *interest))
    }

    pub(crate) fn next_due(&self) -> Option<Duration> {
        (!self.hosts.is_empty()).then_some(self.next_tick)
    }

    pub(crate) fn tick(&mut self, sim: &mut Simulator) {
        self.next_tick = sim.now() + TICK;
        for (&end, host) in &mut self.hosts {
            host.read_replies(sim);
            let port = sim.fabric().port(end);
            let (info, reregistrations) = (*port.info(), port.reregistrations());
            let is_told =
                std::mem::replace(&mut host.reregistrations, reregistrations) != reregistrations;
            if is_told || info.state() != PortState::ACTIVE {
                host.interests
                    .values_mut()
                    .for_each(|interest| interest.mlid = None);
            }
            if info.state() != PortState::ACTIVE {
                continue;
            }
            let gid = Gid::new(info.gid_prefix(), sim.fabric().topology().port(end).guid);
            for (&mgid, interest) in host
                .interests
                .iter_mut()
                .filter(|(_, interest)| interest.mlid.is_none())
            {
                self.asked += 1;
                interest.transaction = self.asked;
                let manager = Address::gsi(info.master_sm_lid());
                sim.send(
                    host.client,
                    &manager,
                    interest.request(mgid, gid).as_bytes(),
                    TICK,
                )
                .unwrap();
            }
        }
    }
}

impl Host {
    fn read_replies(&mut self, sim: &mut Simulator) {
        while let Some(mail) = sim.take(self.client) {
            let header = SaHeader::read_padded(&mail.bytes);
            self.interests.retain(|_, interest| {
                if mail.expired || interest.transaction != header.transaction_id() as u32 {
                    return true;
                }
                if !interest.is_leaving && header.status() == Status::SUCCESS {
                    interest.mlid =
                        Some(McMemberRecord::read_padded(&mail.bytes[SaHeader::SIZE..]).mlid());
                }
                !interest.is_leaving
            });
        }
    }
}

impl Interest {
    fn request(&self, mgid: Gid, port: Gid) -> Mad {
        let (method, mask) = if self.is_leaving {
            (Method::DELETE, LEAVE)
        } else {
            (Method::SET, JOIN)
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
            .with_pkey(PKey::DEFAULT)
            .with_join_state(if self.receives {
                FULL_MEMBER
            } else {
                SEND_ONLY_FULL_MEMBER
            });
        Mad::join(header.with_transaction_id(self.transaction.into()), record)
    }
}
