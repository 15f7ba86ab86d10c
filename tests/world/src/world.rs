//! The fabric, the programs on it, and the clock that they share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_manager::{Command, Order};
use rsm_plugin::Binding;
use rsm_topology::{End, Topology};
use rsm_vendor_sim::{ClientId, Conditions, Simulator};
use rsm_wire::{Address, Gid, Guid, Lid, Mad, SaHeader, Smp};

use crate::check::Ledger;
use crate::hosts::{Hosts, attach_to_sa};
use crate::watch::{Doubts, Judged, Mended, Waits};
use crate::{Manager, logbook, policy};

/// More steps than this at one instant mean that a manager spins.
const MOST_STEPS_AT_ONCE: u32 = 1_000_000;

/// With fewer nodes, routing takes less time than waking other threads for it.
const SMALL_FABRIC: usize = 1000;

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub struct World {
    pub sim: Simulator,
    pub managers: Vec<Manager>,
    /// Nodes that a manager must do without. Checks take them for absent.
    pub outcasts: Vec<usize>,
    /// Whether each Set and each answer to a join is judged. A benchmark turns it off.
    pub is_watched: bool,
    pub judged: Judged,
    pub(crate) doubts: Doubts,
    pub(crate) waits: Waits,
    pub(crate) mended: Mended,
    pub(crate) hosts: Hosts,
    pub(crate) ledger: Ledger,
    random: fastrand::Rng,
    steps_at_once: u32,
}

impl World {
    /// A wire that loses nothing. It takes time, so that things can happen in mid-sweep.
    pub const CALM_WIRE: Conditions = Conditions {
        loss: 0.0,
        duplication: 0.0,
        delay: Duration::from_micros(20),
        jitter: Duration::from_micros(20),
        agent_time: Duration::from_micros(2),
    };

    /// A fabric that has just been switched on, with no manager.
    pub fn new(topology: Topology, seed: u64) -> Self {
        logbook::open();
        if topology.nodes.len() < SMALL_FABRIC && rayon::current_thread_index().is_none() {
            let this_thread = rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .use_current_thread();
            std::mem::forget(this_thread.build().unwrap());
        }
        let mut sim = Simulator::new(topology, seed);
        sim.set_conditions(Self::CALM_WIRE);
        sim.keep_journal();
        Self {
            sim,
            managers: Vec::new(),
            outcasts: Vec::new(),
            is_watched: true,
            judged: Judged::default(),
            doubts: Doubts::default(),
            waits: Waits::default(),
            mended: Mended::default(),
            hosts: Hosts::default(),
            ledger: Ledger::default(),
            random: fastrand::Rng::with_seed(seed),
            steps_at_once: 0,
        }
    }

    /// As [`Self::new`], from a spec.
    pub fn cold(spec: &str) -> Self {
        Self::new(Topology::generate(spec).unwrap(), 0)
    }

    /// A fabric that manager 0, on `h0`, has brought up.
    #[track_caller]
    pub fn up(spec: &str, options: &str) -> Self {
        let mut world = Self::cold(spec);
        world.start("h0", options);
        world.check_after(secs(1));
        world
    }

    pub fn now(&self) -> Duration {
        self.sim.now()
    }

    /// The port that `NODE` or `NODE:PORT` means.
    #[track_caller]
    pub fn end(&self, name: &str) -> End {
        self.sim.fabric().topology().find_end(name).unwrap()
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> usize {
        self.end(name).node
    }

    pub fn name(&self, end: End) -> String {
        format!(
            "{}:{}",
            self.sim.fabric().topology().nodes[end.node].name,
            end.port
        )
    }

    pub fn guid(&self, end: End) -> Guid {
        self.sim.fabric().topology().port(end).guid
    }

    pub fn lid(&self, end: End) -> Lid {
        self.sim.fabric().port(end).info().lid()
    }

    /// The ports that take LIDs.
    pub fn end_ports(&self) -> Vec<End> {
        let nodes = self.sim.fabric().topology().nodes.iter().enumerate();
        let ports = nodes.flat_map(|(node, plan)| {
            let numbers = if plan.is_switch() {
                0..=0
            } else {
                1..=plan.port_count()
            };
            numbers.map(move |port| End { node, port })
        });
        ports.collect()
    }

    pub fn lids(&self) -> BTreeMap<End, Lid> {
        self.end_ports()
            .into_iter()
            .map(|end| (end, self.lid(end)))
            .collect()
    }

    /// Every route in use, by switch and LID.
    pub fn routes(&self) -> BTreeMap<(usize, Lid), u8> {
        let nodes = self.sim.fabric().nodes().iter().enumerate();
        let routes = nodes.flat_map(|(index, node)| {
            let lids = (1..=node.switch_info().linear_fdb_top().0).map(Lid);
            lids.filter_map(move |lid| Some(((index, lid), node.route(lid)?)))
        });
        routes.collect()
    }

    /// Installs a manager, and returns its index in [`Self::managers`].
    pub fn install(&mut self, end: End, policy: Arc<Policy>) -> usize {
        self.managers.push(Manager::new(end, policy));
        self.managers.len() - 1
    }

    /// Installs a manager with these options, and starts it.
    #[track_caller]
    pub fn start(&mut self, port: &str, options: &str) -> usize {
        let manager = self.install(self.end(port), policy(options, ""));
        self.launch(manager);
        manager
    }

    /// Starts an installed manager from what it has stored.
    pub fn launch(&mut self, manager: usize) {
        let (seed, is_watched) = (self.random.u32(..), self.is_watched);
        self.with_manager(manager, |manager, sim| manager.start(sim, seed, is_watched));
    }

    /// As `kill -9`.
    pub fn kill(&mut self, manager: usize) {
        self.with_manager(manager, Manager::kill);
    }

    pub fn command(&mut self, manager: usize, command: Command) -> Order {
        self.with_manager(manager, |manager, sim| manager.command(sim, command))
    }

    /// Gives an order, and runs until the manager calls it settled. Says how long that took.
    #[track_caller]
    pub fn settle(&mut self, manager: usize, command: Command) -> Duration {
        let order = self.command(manager, command);
        self.run_until(secs(60), "the order to be settled", |world| {
            world.managers[manager].settled >= order
        })
    }

    pub(crate) fn with_manager<T>(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut Manager, &mut Simulator) -> T,
    ) -> T {
        self.catch_up();
        self.run_manager(index, call)
    }

    fn run_manager<T>(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut Manager, &mut Simulator) -> T,
    ) -> T {
        logbook::stamp(self.now(), Some(index));
        let result = call(&mut self.managers[index], &mut self.sim);
        logbook::stamp(self.now(), None);
        self.look();
        result
    }

    /// Takes in what the caller has done to the fabric and the managers.
    pub(crate) fn catch_up(&mut self) {
        self.look();
        for index in 0..self.managers.len() {
            if self.managers[index].is_frozen || self.managers[index].cannot_send {
                self.doubts.note_stall();
            }
            if self.managers[index].has_overslept(self.sim.now()) {
                let successor = self.successor(index);
                (self.managers[index].lease().into_iter()).for_each(|it| it.wake(successor));
            }
            let awaited = self.managers[index].lease().and_then(|it| it.must_ask);
            if awaited.is_some_and(|other| !self.can_ask(index, other)) {
                (self.managers[index].lease().into_iter()).for_each(|it| it.must_ask = None);
            }
        }
    }

    /// Another master that this one knows of. One that was no master holds nothing stale, and goes
    /// through an election like one that starts.
    fn successor(&self, index: usize) -> Option<usize> {
        let known = self.managers[index].status().other_managers;
        let is_known = |other: &Manager| known.iter().any(|it| it.guid == self.guid(other.end));
        (0..self.managers.len()).find(|&other| {
            [index, other]
                .iter()
                .all(|&each| self.managers[each].is_master())
                && is_known(&self.managers[other])
                && self.can_ask(index, other)
        })
    }

    /// It cannot ask one that is dead, that no cable leads to, or that a lossy wire hides.
    fn can_ask(&self, index: usize, other: usize) -> bool {
        let (asker, other) = (&self.managers[index], &self.managers[other]);
        other.is_running()
            && self.sim.conditions().loss == 0.0
            && self.reach(asker.end).contains(&other.end)
    }

    /// How often any manager has become master or ceased to be.
    pub(crate) fn terms(&self) -> u32 {
        self.managers.iter().map(|manager| manager.terms).sum()
    }

    /// Restarts a node. Unlike [`Simulator::reset`], it lets the checks know.
    pub fn reset(&mut self, node: usize) {
        self.ledger.note_reset(node);
        self.sim.reset(node);
    }

    /// Has a host join a group, to receive or only to send, and stay in it whatever happens.
    pub fn join(&mut self, host: End, mgid: Gid, receives: bool) {
        self.hosts.join(&mut self.sim, host, mgid, receives);
    }

    pub fn leave(&mut self, host: End, mgid: Gid) {
        self.hosts.leave(host, mgid);
    }

    /// The MLID that the host was given, once its join has been granted.
    pub fn mlid(&self, host: End, mgid: Gid) -> Option<Lid> {
        let mut interests = self.hosts.interests(host);
        interests.find(|(each, _)| *each == mgid)?.1.mlid
    }

    /// How many joins have been refused, rightly or not.
    pub fn refused_joins(&self) -> u64 {
        self.hosts.refusals
    }

    /// Sends an SMP from a port, and waits a second at most for the reply.
    pub fn ask_agent(&mut self, from: End, to: Address, smp: Smp) -> Option<Smp> {
        let client = self.sim.attach(from);
        self.sim
            .bind(client, &Binding::new(smp.class(), Smp::VERSION))
            .unwrap();
        self.ask(client, to, smp.as_bytes())
            .map(|reply| Smp::read_padded(&reply))
    }

    /// Asks the SA of a host's master, and waits a second at most for the header and records.
    pub fn ask_sa(
        &mut self,
        from: End,
        header: SaHeader,
        record: impl AsRef<[u8]>,
    ) -> Option<(SaHeader, Vec<u8>)> {
        let client = attach_to_sa(&mut self.sim, from);
        let to = Address::gsi(self.sim.fabric().port(from).info().master_sm_lid());
        let mut reply = self.ask(client, to, Mad::join(header, record).as_bytes())?;
        Some((
            SaHeader::read_padded(&reply),
            reply.split_off(SaHeader::SIZE),
        ))
    }

    fn ask(&mut self, client: ClientId, to: Address, mad: &[u8]) -> Option<Vec<u8>> {
        self.sim.send(client, &to, mad, secs(1)).unwrap();
        self.run_until(secs(1), "a reply or an expiry", |world| {
            world.sim.peek(client).is_some()
        });
        let mail = self.sim.take(client);
        self.sim.detach(client);
        mail.filter(|mail| !mail.expired).map(|mail| mail.bytes)
    }

    /// Does the next thing that is due by `limit`. If there is none, it moves to `limit` and says no.
    fn step(&mut self, limit: Duration) -> bool {
        let before = self.now();
        let managers = self.managers.iter().enumerate();
        let manager = managers
            .filter_map(|(index, manager)| Some((manager.next_due(&self.sim)?, index)))
            .min();
        let (wire, hosts) = (self.sim.poll_timeout(), self.hosts.next_due());
        let due = [wire, manager.map(|(due, _)| due), hosts]
            .into_iter()
            .flatten()
            .min();
        let due = due.filter(|due| *due <= limit);
        self.sim.advance(due.unwrap_or(limit));
        logbook::stamp(self.now(), None);
        match manager {
            _ if due.is_none() || due == wire => self.look(),
            Some((at, index)) if due == Some(at) => self.run_manager(index, Manager::step),
            _ => self.hosts.tick(&mut self.sim),
        }
        let is_instant = self.sim.conditions().delay.is_zero();
        self.steps_at_once = if self.now() == before && !is_instant {
            self.steps_at_once + 1
        } else {
            0
        };
        assert!(self.steps_at_once < MOST_STEPS_AT_ONCE, "time stands still");
        due.is_some()
    }

    pub fn run(&mut self, time: Duration) {
        self.watch(time, |_| {});
    }

    /// Runs for `time`, and calls `look` after every packet and timer.
    pub fn watch(&mut self, time: Duration, mut look: impl FnMut(&Self)) {
        self.catch_up();
        let limit = self.now() + time;
        while self.step(limit) {
            look(self);
        }
    }

    /// Runs until `holds`, which must take `time` at most, and says how long it took.
    #[track_caller]
    pub fn run_until(
        &mut self,
        time: Duration,
        what: &str,
        mut holds: impl FnMut(&Self) -> bool,
    ) -> Duration {
        self.catch_up();
        let start = self.now();
        while !holds(self) {
            assert!(
                self.step(start + time),
                "waited {time:?} in vain for {what}"
            );
        }
        self.now() - start
    }

    /// Runs for `time`, and then checks.
    #[track_caller]
    pub fn check_after(&mut self, time: Duration) {
        self.run(time);
        self.check();
    }

    /// Has a master read the whole fabric again, and says how many Sets reached a device.
    #[track_caller]
    pub fn sweep(&mut self, manager: usize) -> u64 {
        let heavy_sweeps = |world: &Self| world.managers[manager].status().counters.heavy_sweeps;
        let (sweeps, sets) = (heavy_sweeps(self), self.sim.counters().all_sets());
        self.command(manager, Command::Sweep);
        self.run_until(secs(60), "a heavy sweep", |world| {
            world.managers[manager].is_idle() && heavy_sweeps(world) > sweeps
        });
        self.sim.counters().all_sets() - sets
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            logbook::print();
        }
    }
}
