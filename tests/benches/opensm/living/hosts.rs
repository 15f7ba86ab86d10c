//! Hosts that join multicast groups, with the requests that IPoIB sends.

use std::time::Duration;

use rsm_plugin::Binding;
use rsm_topology::End;
use rsm_vendor_sim::{ClientId, Simulator};
use rsm_wire::{
    Address, AttributeId, Class, Gid, Mad, McMemberRecord, Method, PKey, SaHeader, Status,
};

pub(super) const BROADCAST: Gid = Gid(0xFF12_401B_FFFF << 80 | 0xFFFF_FFFF);
const JOIN_BROADCAST: u64 = 0x10083;
const CREATE: u64 = 0x130C7;
/// How soon a join that was refused or lost is sent again.
const RETRY: Duration = Duration::from_millis(500);

/// A group that only this host joins.
pub(super) fn own_group(host: End) -> Gid {
    Gid(0xFF12 << 112 | 0xBEEF << 32 | host.node as u128)
}

struct Join {
    host: End,
    mgid: Gid,
    client: ClientId,
    sent: Duration,
}

/// The joins that have not been granted.
#[derive(Default)]
pub(super) struct Joins {
    open: Vec<Join>,
    serial: u64,
    pub(super) refused: u32,
}

impl Joins {
    pub(super) fn are_done(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn ask(&mut self, sim: &mut Simulator, host: End, mgid: Gid) {
        let client = sim.attach(host);
        let binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
        sim.bind(client, &binding).unwrap();
        let mut join = Join {
            host,
            mgid,
            client,
            sent: sim.now(),
        };
        join.send(sim, &mut self.serial);
        self.open.push(join);
    }

    pub(super) fn poll(&mut self, sim: &mut Simulator) {
        self.open.retain_mut(|join| {
            if let Some(answer) = sim.take(join.client).filter(|mail| !mail.expired) {
                if SaHeader::read_padded(&answer.bytes).status() == Status::SUCCESS {
                    sim.detach(join.client);
                    return false;
                }
                self.refused += 1;
            }
            if sim.now() > join.sent + RETRY {
                join.send(sim, &mut self.serial);
            }
            true
        });
    }
}

impl Join {
    fn send(&mut self, sim: &mut Simulator, serial: &mut u64) {
        *serial += 1;
        self.sent = sim.now();
        let port = sim.attributes(self.host);
        let mask = if self.mgid == BROADCAST {
            JOIN_BROADCAST
        } else {
            CREATE
        };
        let header = SaHeader::request(Method::SET, AttributeId::MC_MEMBER_RECORD, mask);
        let record = McMemberRecord::default()
            .with_mgid(self.mgid)
            .with_port_gid(Gid::new(port.gid_prefix, port.port_guid))
            .with_q_key(0x1234)
            .with_pkey(PKey::DEFAULT)
            .with_join_state(1);
        let request = Mad::join(header.with_transaction_id(*serial), record);
        let (to, wait) = (Address::gsi(port.sm_lid), Duration::from_secs(60));
        sim.send(self.client, &to, request.as_bytes(), wait)
            .unwrap();
    }
}
