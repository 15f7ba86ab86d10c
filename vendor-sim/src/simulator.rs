//! The simulator's clock, its queue of events, and the faults that a caller brings about.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_topology::{End, Link, Topology};
use rsm_wire::{AttributeId, Guid, Mtu, VirtualLanes};

use crate::kernel::Kernel;
use crate::under_way::{Event, Load, Packet, Timer, Traps};
use crate::{Change, Conditions, Fabric, Fault};

/// The most packets under way at once; more are lost.
const MOST_IN_FLIGHT: usize = 200_000;

/// A fabric and the programs attached to it, on the caller's time.
///
/// Call [`Self::advance`] with the time, then [`Self::send`] or change the fabric, and then
/// [`Self::take`] what has arrived. Come back by [`Self::poll_timeout`]. The same calls with the
/// same seed give the same results.
///
/// Methods panic when given a node or port that the topology lacks.
pub struct Simulator {
    pub(crate) fabric: Fabric,
    pub(crate) kernel: Kernel,
    pub(crate) traps: Traps,
    pub(crate) conditions: Conditions,
    pub(crate) load: Load,
    pub(crate) counters: Counters,
    pub(crate) random: fastrand::Rng,
    pub(crate) now: Duration,
    /// By node: when its agent has answered all that it holds.
    pub(crate) busy_until: Vec<Duration>,
    events: BTreeMap<Timer, Event>,
    scheduled: u64,
}

/// What the devices have seen since the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Gets that reached an agent, by attribute.
    pub gets: BTreeMap<AttributeId, u64>,
    /// Sets that reached an agent, by attribute.
    pub sets: BTreeMap<AttributeId, u64>,
    /// Sets that an agent found wrong, by cause.
    pub refusals: BTreeMap<&'static str, u64>,
    pub m_key_violations: u64,
    /// Gets and Sets of port counters.
    pub counter_reads: u64,
    pub counter_clears: u64,
    /// Traps sent, repeats included.
    pub traps: u64,
    /// Packets lost by [`Conditions`].
    pub lost: u64,
    /// Packets that had no way to their destination, or that nobody there wanted.
    pub discarded: u64,
}

impl Counters {
    pub fn all_sets(&self) -> u64 {
        self.sets.values().sum()
    }

    pub fn all_smps(&self) -> u64 {
        self.gets.values().sum::<u64>() + self.all_sets()
    }
}

impl Simulator {
    /// A fabric that has just been switched on, at time zero.
    pub fn new(topology: Topology, seed: u64) -> Self {
        Self {
            busy_until: vec![Duration::ZERO; topology.nodes.len()],
            fabric: Fabric::new(topology),
            kernel: Kernel::default(),
            traps: Traps::default(),
            conditions: Conditions::default(),
            load: Load::default(),
            counters: Counters::default(),
            random: fastrand::Rng::with_seed(seed),
            now: Duration::ZERO,
            events: BTreeMap::new(),
            scheduled: 0,
        }
    }

    pub fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    /// Does all that is due by `now`, in order. Time never runs backwards.
    pub fn advance(&mut self, now: Duration) {
        while let Some(due) = self.poll_timeout().filter(|due| *due <= now.max(self.now)) {
            self.now = self.now.max(due);
            match self.events.first_entry().filter(|next| next.key().0 == due) {
                Some(next) => match next.remove() {
                    Event::Arrive(packet) => self.carry(packet),
                    Event::RepeatTrap(end, number) => self.send_trap(end, number),
                    Event::Babble(node) => self.babble(node),
                },
                None => self.kernel.expire_next(),
            }
        }
        self.now = self.now.max(now);
    }

    /// When [`Self::advance`] next has something to do.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let event = self.events.first_key_value().map(|((due, _), _)| *due);
        event.into_iter().chain(self.kernel.next_expiry()).min()
    }

    pub fn conditions(&self) -> Conditions {
        self.conditions
    }

    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
    }

    /// Pulls the port's cable. Returns whether it has one.
    pub fn pull(&mut self, end: End) -> bool {
        self.change(|fabric| fabric.set_pulled(end, true))
    }

    /// Puts a pulled cable back. Returns whether the port has one.
    pub fn restore(&mut self, end: End) -> bool {
        self.change(|fabric| fabric.set_pulled(end, false))
    }

    /// Lays a cable, in place of any that the two ports held. Neither may be port 0.
    pub fn connect(&mut self, end: End, link: Link) {
        self.change(|fabric| fabric.connect(end, link));
    }

    /// Takes all of a node's links down, until it is [reset](Self::reset).
    pub fn power_off(&mut self, node: usize) {
        self.forget_traps(node);
        self.change(|fabric| fabric.power_off(node));
    }

    /// Restarts a node: it forgets its LIDs, keys and tables, and its links come up in Init.
    pub fn reset(&mut self, node: usize) {
        self.forget_traps(node);
        self.change(|fabric| fabric.power_on(node));
    }

    /// Adds a fault to a node. It outlasts a reset.
    pub fn inject(&mut self, node: usize, fault: Fault) {
        let faults = &mut self.fabric.nodes[node].faults;
        faults.retain(|old| match (old, fault) {
            (Fault::Babbles(_), Fault::Babbles(_)) => false,
            _ => *old != fault,
        });
        faults.push(fault);
        self.fabric.record(Change::Broke(node, fault));
        if let Fault::Babbles(_) = fault {
            self.babble(node);
            self.advance(self.now);
        }
    }

    /// Ends all of a node's faults.
    pub fn heal(&mut self, node: usize) {
        self.fabric.nodes[node].faults.clear();
    }

    /// Makes a port one that supports only this MTU and these lanes. Call it before a manager runs.
    pub fn limit_port(&mut self, end: End, mtu: Mtu, lanes: VirtualLanes) {
        let info = &mut self.fabric.port_mut(end).info;
        *info = info.with_mtu_cap(mtu).with_vl_cap(lanes);
    }

    /// Makes a switch one whose table holds only this many LIDs. Call it before a manager runs.
    pub fn limit_switch(&mut self, node: usize, lids: u16) {
        self.fabric.nodes[node].switch.set_linear_fdb_cap(lids);
    }

    /// Makes an adapter's port say that it supports virtual functions. Call it before a manager runs.
    pub fn offer_virtual_ports(&mut self, end: End) {
        self.fabric.port_mut(end).offer_virtual_ports();
    }

    /// Moves a node to another chassis, which it reports by trap 145.
    pub fn set_system_guid(&mut self, node: usize, guid: Guid) {
        self.fabric.topology.nodes[node].system_guid = guid;
        self.fabric.nodes[node].info.set_system_guid(guid);
        let port = self.fabric.topology.nodes[node].management_port();
        self.report_system_guid(End { node, port }, guid);
        self.advance(self.now);
    }

    /// Leaves the SMPs of an end port to the programs attached there. They reach the hardware
    /// through [`Self::read_device`] and [`Self::write_device`].
    pub fn remove_agent(&mut self, end: End) {
        self.fabric.port_mut(self.fabric.owner(end)).remove_agent();
    }

    /// Changes the hardware, and sends the traps that follow.
    pub(crate) fn change<T>(&mut self, change: impl FnOnce(&mut Fabric) -> T) -> T {
        self.accrue();
        let result = change(&mut self.fabric);
        self.raise_link_traps();
        self.advance(self.now);
        result
    }

    pub(crate) fn schedule(&mut self, after: Duration, event: Event) -> Timer {
        self.scheduled += 1;
        let timer = (self.now.saturating_add(after), self.scheduled);
        self.events.insert(timer, event);
        timer
    }

    pub(crate) fn cancel(&mut self, timer: Timer) {
        self.events.remove(&timer);
    }

    /// Puts a packet on the wire, `after` from now.
    pub(crate) fn launch(&mut self, packet: Packet, after: Duration) {
        if self.is_local(&packet) {
            self.schedule(after, Event::Arrive(packet));
            return;
        }
        let conditions = self.conditions;
        if self.random.f64() < conditions.loss || self.events.len() >= MOST_IN_FLIGHT {
            self.counters.lost += 1;
            return;
        }
        let copy = (self.random.f64() < conditions.duplication).then(|| packet.clone());
        for packet in copy.into_iter().chain([packet]) {
            let jitter = conditions.jitter.mul_f64(self.random.f64());
            let time = after
                .saturating_add(conditions.delay)
                .saturating_add(jitter);
            self.schedule(time, Event::Arrive(packet));
        }
    }
}
