//! One reading of every port.
//!
//! An agent gets one request until it has answered, and then a few at a time. Its first silence ends
//! its part in the round, so it costs one place among the outstanding requests.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use rsm_plugin::wire::{
    Address, AttributeId, ClassPortInfo, CounterMad, CounterSet, CounterSlot, CounterSupport,
    Method, PKey, PortInfoExtended, Smp, Status,
};
use rsm_plugin::{Host, Result};
use slab::Slab;

use crate::agent::{Agent, Agents};
use crate::settings::Settings;

const PER_AGENT: u8 = 4;
const MOST_REDIRECTIONS: u8 = 3;

/// A port is its place in the agent's list.
#[derive(Clone, Copy)]
enum Step {
    Capabilities,
    /// PortCounters of all ports together. If that shows nothing, neither would any port.
    Sum,
    FecMode(usize),
    Read(usize, CounterSet),
    Clear(usize, CounterSet, u64),
    /// Shows what a clear did, which no reply to it can be trusted to.
    ReadBack(usize, CounterSet),
}

#[derive(Default)]
struct Visit {
    /// Each with the times that it has been redirected.
    steps: VecDeque<(Step, u8)>,
    outstanding: u8,
    has_answered: bool,
}

pub(crate) struct Round {
    pub(crate) began: Duration,
    /// Tells its replies from those of a round that was given up.
    serial: u32,
    /// By agent.
    visits: Vec<Visit>,
    unvisited: Vec<usize>,
    outstanding: Slab<(usize, Step, u8)>,
    pub(crate) clears: u64,
}

/// The counters that are taken from this set: each from the widest that holds it.
fn slots(set: CounterSet, support: CounterSupport) -> impl Iterator<Item = CounterSlot> {
    let wide = CounterSet::Extended
        .slots(support)
        .filter(|_| set == CounterSet::Basic);
    let wide = wide.fold(0_u32, |mask, slot| mask | 1 << slot.counter as u32);
    set.slots(support)
        .filter(move |slot| wide & 1 << slot.counter as u32 == 0)
}

impl Visit {
    fn read_all(&mut self, agent: &Agent, set: CounterSet) {
        self.steps
            .extend((0..agent.ports.len()).map(|port| (Step::Read(port, set), 0)));
    }

    fn plan(&mut self, agent: &Agent) {
        let Some(support) = agent.support else {
            return self.steps.push_back((Step::Capabilities, 0));
        };
        let has = |set| slots(set, support).next().is_some();
        if has(CounterSet::Basic)
            && support.contains(CounterSupport::ALL_PORTS)
            && agent.ports.len() > 1
        {
            self.steps.push_back((Step::Sum, 0));
        } else if has(CounterSet::Basic) {
            self.read_all(agent, CounterSet::Basic);
        }
        if has(CounterSet::Extended) {
            self.read_all(agent, CounterSet::Extended);
        }
        let linked = agent
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.link.is_some());
        let fec = linked.filter_map(|(place, port)| match port.fec {
            None => agent.has_fec_modes.then_some(Step::FecMode(place)),
            Some(set) => Some(Step::Read(place, set?)),
        });
        self.steps.extend(fec.map(|step| (step, 0)));
    }
}

fn request(agent: &Agent, step: Step) -> (Address, CounterMad) {
    let number = |port: usize| agent.ports[port].number;
    let mad = match step {
        Step::FecMode(port) => {
            let smp = Smp::lid_routed(
                Method::GET,
                PortInfoExtended::ATTRIBUTE,
                number(port).into(),
            );
            return (
                Address::smp(agent.lid),
                CounterMad::read_padded(smp.as_bytes()),
            );
        }
        Step::Capabilities => CounterMad::get(AttributeId::CLASS_PORT_INFO, 0),
        Step::Sum => CounterMad::get(CounterSet::Basic.attribute(), CounterMad::ALL_PORTS),
        Step::Read(port, set) | Step::ReadBack(port, set) => {
            CounterMad::get(set.attribute(), number(port))
        }
        Step::Clear(port, set, select) => CounterMad::clear(set, number(port), select),
    };
    (agent.redirection.unwrap_or(Address::gsi(agent.lid)), mad)
}

/// Only within the subnet and the default partition, where the manager is sure to be.
fn redirection(info: &ClassPortInfo) -> Option<Address> {
    let mut to = Address::gsi(info.redirect_lid());
    (to.qp, to.q_key, to.sl) = (
        info.redirect_qp(),
        info.redirect_q_key(),
        info.redirect_sl(),
    );
    (to.lid.is_unicast() && to.qp != 0 && info.redirect_pkey().full() == PKey::DEFAULT)
        .then_some(to)
}

impl Round {
    pub(crate) fn begin(
        serial: u32,
        agents: &mut Agents,
        host: &Host,
        settings: &Settings,
    ) -> Result<Self> {
        let mut unvisited = Vec::from_iter(
            (0..agents.0.len())
                .rev()
                .filter(|&agent| agents.0[agent].is_present),
        );
        // They are taken from the end, so those that were silent come last.
        unvisited.sort_by_key(|&agent| !agents.0[agent].was_silent);
        for agent in &mut agents.0 {
            (agent.was_silent, agent.has_refused) = (false, false);
            agent
                .ports
                .iter_mut()
                .for_each(|port| port.is_fresh = false);
            if !settings.asks_capabilities {
                agent.support.get_or_insert_default();
            }
        }
        let mut round = Self {
            began: host.now(),
            serial,
            visits: agents.0.iter().map(|_| Visit::default()).collect(),
            unvisited,
            outstanding: Slab::new(),
            clears: 0,
        };
        round.visit_more(agents, host, settings).map(|()| round)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.outstanding.is_empty()
    }

    fn visit_more(&mut self, agents: &Agents, host: &Host, settings: &Settings) -> Result<()> {
        while self.outstanding.len() < settings.most_outstanding
            && let Some(index) = self.unvisited.pop()
        {
            self.visits[index].plan(&agents.0[index]);
            self.send(index, &agents.0[index], host, settings)?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        index: usize,
        agent: &Agent,
        host: &Host,
        settings: &Settings,
    ) -> Result<()> {
        let visit = &mut self.visits[index];
        let has_room = |visit: &Visit, total| {
            visit.has_answered && visit.outstanding < PER_AGENT && total < settings.most_outstanding
        };
        while (visit.outstanding == 0 || has_room(visit, self.outstanding.len()))
            && let Some((step, redirections)) = visit.steps.pop_front()
        {
            let (to, mad) = request(agent, step);
            let key = self.outstanding.insert((index, step, redirections));
            host.request(u64::from(self.serial) << 32 | key as u64, to, mad)?;
            visit.outstanding += 1;
        }
        if visit.outstanding == 0 {
            *visit = Visit::default();
        }
        Ok(())
    }

    pub(crate) fn take_reply(
        &mut self,
        agents: &mut Agents,
        host: &Host,
        settings: &Settings,
        token: u64,
        reply: Option<&[u8]>,
    ) -> Result<()> {
        if token >> 32 != u64::from(self.serial) {
            return Ok(());
        }
        let (index, step, redirections) = self.outstanding.remove(token as u32 as usize);
        let (agent, visit) = (&mut agents.0[index], &mut self.visits[index]);
        visit.outstanding -= 1;
        visit.has_answered |= reply.is_some();
        match (step, reply.map(CounterMad::read_padded)) {
            (Step::FecMode(port), reply) => {
                let set = reply.and_then(|reply| fec_set(agent, &reply));
                agent.ports[port].fec = reply.map(|_| set);
                visit
                    .steps
                    .extend(set.map(|set| (Step::Read(port, set), 0)));
            }
            (_, Some(reply)) if reply.status() == Status::REDIRECT => {
                let info = ClassPortInfo::read_padded(&reply.as_bytes()[CounterMad::DATA..]);
                let may_follow = settings.follows_redirection && redirections < MOST_REDIRECTIONS;
                agent.redirection = redirection(&info).filter(|_| may_follow);
                if agent.redirection.is_some() {
                    visit.steps.push_front((step, redirections + 1));
                } else {
                    (agent.has_refused, visit.steps) = (true, VecDeque::new());
                }
            }
            (Step::Clear(port, set, _), _) => {
                self.clears += 1;
                visit.steps.push_front((Step::ReadBack(port, set), 0));
            }
            // Some devices that have FEC say nothing of its counters.
            (Step::Read(port, CounterSet::FireCode | CounterSet::ReedSolomon), None) => {
                agent.ports[port].fec = None
            }
            (_, None) => (agent.was_silent, agent.redirection) = (true, None),
            (_, Some(reply)) => take(agent, visit, host, step, &reply),
        }
        if agent.was_silent {
            visit.steps.clear();
        }
        self.send(index, agent, host, settings)?;
        self.visit_more(agents, host, settings)
    }
}

fn fec_set(agent: &Agent, reply: &CounterMad) -> Option<CounterSet> {
    let info = PortInfoExtended::read_padded(&reply.as_bytes()[CounterMad::DATA..]);
    match info.fec_mode() {
        _ if reply.status() != Status::SUCCESS || !info.has_fec_mode() => None,
        1 => Some(CounterSet::FireCode),
        2 | 4 if agent.support?.contains(CounterSupport::RS_FEC) => Some(CounterSet::ReedSolomon),
        _ => None,
    }
}

fn take(agent: &mut Agent, visit: &mut Visit, host: &Host, step: Step, reply: &CounterMad) {
    let (support, asked) = (agent.support.unwrap_or_default(), request(agent, step).1);
    let is_good = reply.status() == Status::SUCCESS && reply.attribute() == asked.attribute();
    let wall_time = host.wall_time().duration_since(SystemTime::UNIX_EPOCH);
    let wall_second = wall_time.unwrap_or_default().as_secs() as u32;
    match step {
        Step::Capabilities if reply.status() == Status::BUSY => agent.has_refused = true,
        Step::Capabilities => {
            let info = ClassPortInfo::read_padded(&reply.as_bytes()[CounterMad::DATA..]);
            let bits = u64::from(info.capability_mask2()) << 16 | u64::from(info.capability_mask());
            agent.support = Some(CounterSupport::from_bits_truncate(if is_good {
                bits
            } else {
                0
            }));
            visit.plan(agent);
        }
        Step::Sum => {
            let slots = Vec::from_iter(slots(CounterSet::Basic, support));
            if !is_good
                || slots
                    .iter()
                    .flat_map(|&slot| reply.values(slot))
                    .any(|sum| sum != 0)
            {
                return visit.read_all(agent, CounterSet::Basic);
            }
            for port in &mut agent.ports {
                port.begin_reading(host.now());
                slots
                    .iter()
                    .for_each(|slot| port.take(slot.counter, 0, wall_second));
            }
        }
        Step::Read(place, set) | Step::ReadBack(place, set)
            if is_good && reply.port() == asked.port() =>
        {
            let (port, mut nearly_full) = (&mut agent.ports[place], 0);
            port.begin_reading(host.now());
            for slot in slots(set, support) {
                let (sum, most) = reply
                    .values(slot)
                    .fold((0, 0), |(sum, most), value| (sum + value, value.max(most)));
                port.take(slot.counter, sum, wall_second);
                if most >= slot.limit() - slot.limit() / 4 {
                    nearly_full |= slot.select;
                }
            }
            if nearly_full != 0 && matches!(step, Step::Read(..)) {
                // At once, since what is counted until then is lost.
                visit
                    .steps
                    .push_front((Step::Clear(place, set, nearly_full), 0));
            }
        }
        // A device may refuse a port that has no link, such as the other half of one that can split.
        Step::Read(port, _) => agent.has_refused |= agent.ports[port].link.is_some(),
        _ => {}
    }
}
