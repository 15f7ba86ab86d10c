//! Each device's performance agent, and the counters of its ports.

use rsm_topology::End;
use rsm_wire::{
    Address, AttributeId, ClassPortInfo, Counter, CounterMad, CounterSet, CounterSupport, Mad,
    Method, PKey, Speed, Status,
};

use crate::{Fault, Port, Simulator};

/// Where an agent that redirects takes its requests.
const OWN_QP: u32 = 0x48;
/// Linux sends every MAD with the well-known Q_Key, whatever a program asks for.
const OWN_Q_KEY: u32 = Address::GSI_Q_KEY;

/// What a device's performance agent is like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CounterModel {
    /// It has PortCounters alone.
    Narrow,
    /// Only traffic has 64 bits.
    Mixed,
    /// Every counter has 64 bits.
    #[default]
    Wide,
    /// The same, on a queue pair of its own, to which it redirects.
    Redirecting,
}

/// A port's counts since each was cleared: as PortCounters has them, and as the other attributes do.
pub(crate) type Counts = [[u64; Counter::ALL.len()]; 2];

fn bank(set: CounterSet) -> usize {
    usize::from(set != CounterSet::Basic)
}

impl Port {
    pub(crate) fn count(&mut self, counter: Counter, more: u64) {
        for bank in self.counts.get_or_insert_default().iter_mut() {
            bank[counter as usize] = bank[counter as usize].saturating_add(more);
        }
    }
}

impl Simulator {
    /// Adds to a port's counter. Data counts words of 4 bytes.
    pub fn count(&mut self, end: End, counter: Counter, more: u64) {
        self.fabric.port_mut(end).count(counter, more);
    }

    /// Gives a node another performance agent. It outlasts a reset.
    pub fn set_counter_model(&mut self, node: usize, model: CounterModel) {
        self.fabric.nodes[node].counter_model = model;
    }

    /// Answers a Get or Set of the performance class that has reached the end port `end`.
    pub(crate) fn serve_counters(&mut self, end: End, to: &Address, bytes: &[u8]) -> Option<Mad> {
        let (node, request) = (&self.fabric.nodes[end.node], CounterMad::read_padded(bytes));
        let redirects = node.counter_model == CounterModel::Redirecting;
        let is_at_own_qp = redirects && (to.qp, to.q_key) == (OWN_QP, OWN_Q_KEY);
        if node.faults.contains(&Fault::Silent) || !(to.qp == 1 || is_at_own_qp) {
            return None;
        }
        let mut support = CounterSupport::TRANSMIT_WAIT | CounterSupport::QP1_DROPPED;
        support.set(CounterSupport::ALL_PORTS, node.is_switch());
        support.set(
            CounterSupport::EXTENDED,
            node.counter_model != CounterModel::Narrow,
        );
        support.set(
            CounterSupport::EXTENDED_ERRORS,
            redirects || node.counter_model == CounterModel::Wide,
        );
        let own = &self.fabric.port(end).info;
        support.set(CounterSupport::RS_FEC, own.top_speed(own) >= Speed::HDR);
        let info = ClassPortInfo::default()
            .with_base_version(1)
            .with_class_version(CounterMad::VERSION)
            .with_capability_mask(support.bits() as u16)
            .with_capability_mask2((support.bits() >> 16) as u32)
            .with_response_time(16);
        let reply = |status, data: &[u8]| {
            let header = request
                .with_method(Method::GET_RESPONSE)
                .with_status(status);
            Some(Mad::join(&header.as_bytes()[..CounterMad::DATA], data))
        };
        let sets = [
            CounterSet::Basic,
            CounterSet::Extended,
            CounterSet::ReedSolomon,
        ];
        let set = sets
            .into_iter()
            .find(|set| set.attribute() == request.attribute());
        let set = set.filter(|&set| match set {
            CounterSet::ReedSolomon => support.contains(CounterSupport::RS_FEC),
            _ => set.slots(support).next().is_some(),
        });
        match set {
            _ if request.class_version() != CounterMad::VERSION => reply(Status::BAD_VERSION, &[]),
            _ if redirects && !is_at_own_qp => {
                let info = info
                    .with_redirect_lid(own.lid())
                    .with_redirect_pkey(PKey::DEFAULT);
                let info = info.with_redirect_qp(OWN_QP).with_redirect_q_key(OWN_Q_KEY);
                reply(Status::REDIRECT, info.as_bytes())
            }
            Some(set) => match self.read_counters(end, &request, set, support) {
                Some(read) => reply(Status::SUCCESS, &read.as_bytes()[CounterMad::DATA..]),
                None => reply(Status::INVALID_VALUE, &[]),
            },
            None if request.attribute() == AttributeId::CLASS_PORT_INFO => {
                reply(Status::SUCCESS, info.as_bytes())
            }
            None => reply(Status::BAD_ATTRIBUTE, &[]),
        }
    }

    /// `None` if the agent has no such port.
    fn read_counters(
        &mut self,
        end: End,
        request: &CounterMad,
        set: CounterSet,
        support: CounterSupport,
    ) -> Option<CounterMad> {
        self.accrue();
        let node = &mut self.fabric.nodes[end.node];
        let numbers = match request.port() {
            CounterMad::ALL_PORTS if node.is_switch() => 1..node.ports.len(),
            port if node.is_switch() || port == end.port => port.into()..usize::from(port) + 1,
            _ => return None,
        };
        let (ports, mut reply) = (node.ports.get_mut(numbers)?, *request);
        let is_set = request.method() == Method::SET;
        let cleared = if is_set { request.select(set) } else { 0 };
        for slot in set.slots(support) {
            let mut sum = 0_u64;
            for counts in ports.iter_mut().filter_map(|port| port.counts.as_mut()) {
                let count = &mut counts[bank(set)][slot.counter as usize];
                *count *= u64::from(cleared & slot.select == 0);
                sum = sum.saturating_add(*count);
            }
            reply.set_value(slot, sum);
        }
        let tally = if is_set {
            &mut self.counters.counter_clears
        } else {
            &mut self.counters.counter_reads
        };
        *tally += 1;
        Some(reply)
    }
}
