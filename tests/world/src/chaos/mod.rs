//! Random fabrics through random faults. All that happens follows from one seed.

mod events;
mod fabrics;
mod repair;
mod silence;

use std::time::Duration;

use fastrand::Rng;
use rsm_manager::{Command, ProblemKind};
use rsm_topology::End;
use rsm_vendor_sim::Fault;
use rsm_wire::{Mtu, VirtualLanes};

use crate::{Disk, World, policy, secs};

/// Long enough for a damped link to return, or for a light sweep and the retries after it.
const CALM: Duration = secs(45);
/// The least bandwidth, as a share of what a fresh start on the same cables gives.
const LEAST_BALANCE: f64 = 0.95;
/// More runs of writes than this show managers that answer each other's writes without a pause.
const MOST_TERMS: usize = 200;

pub struct Chaos {
    pub world: World,
    /// How many faults and other events there have been.
    pub events: u64,
    /// How many repairs have been timed.
    pub repairs: u64,
    /// The lowest [`World::balance`] after any calm.
    pub worst_balance: f64,
    /// Whether managers are never stopped or killed, so that a leak would add up.
    pub spares_processes: bool,
    random: Rng,
    /// The nodes that have ignored Sets of PortInfo in this storm, and since when.
    forgetful: Vec<(usize, Duration)>,
    /// Each manager's options.
    options: Vec<String>,
}

impl Chaos {
    /// A random fabric, on which one to three managers start at about the same time.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (spec, topology) = fabrics::topology(&mut random);
        let partitions = fabrics::partitions(&mut random, &topology);
        let mut world = World::new(topology, seed);
        for (end, _) in Vec::from_iter(world.sim.fabric().topology().cables()) {
            if random.u8(..8) == 0 {
                world
                    .sim
                    .limit_port(end, Mtu(random.u8(4..=5)), VirtualLanes(random.u8(1..=5)));
            }
        }
        let mut shared = format!("lmc {}", random.choice([0, 0, 0, 1, 2]).unwrap());
        if random.u8(..3) == 0 {
            shared += &format!(";m_key 0x5eed;m_key_protection_level {}", random.u8(..=2));
        }
        let mut seats = world.end_ports();
        random.shuffle(&mut seats);
        let mut chaos_options = Vec::new();
        for end in seats.into_iter().take(random.usize(1..=3)) {
            let options = format!("{shared};sm_priority {}", random.u8(..3));
            log::info!("a manager on {} of {spec}: {options}", world.name(end));
            world.install(end, policy(&options, &partitions));
            chaos_options.push(options);
        }
        let mut chaos = Self {
            world,
            events: 0,
            repairs: 0,
            worst_balance: 1.0,
            spares_processes: false,
            random,
            forgetful: Vec::new(),
            options: chaos_options,
        };
        if chaos.random.bool() {
            chaos.change_disk();
        }
        if chaos.random.bool() {
            chaos.change_groups();
        }
        for manager in 0..chaos.options.len() {
            chaos.world.launch(manager);
            chaos.pause();
        }
        chaos
    }

    /// The whole run of one seed: storms and calms, and last a fabric that is mended throughout.
    pub fn run(seed: u64) -> Self {
        let mut chaos = Self::new(seed);
        for _ in 0..4 {
            chaos.storm();
            let keeps_silence = chaos.random.u8(..3) == 0;
            chaos.calm(keeps_silence);
            if keeps_silence || chaos.random.u8(..4) == 0 {
                chaos.time_a_repair();
            }
        }
        chaos.mend();
        chaos
    }

    pub fn storm(&mut self) {
        for _ in 0..self.random.u8(1..=12) {
            self.strike();
            self.events += 1;
            self.pause();
        }
    }

    /// Anything from 10 µs to 10 s, so that faults meet every stage of a sweep and of an election.
    fn pause(&mut self) {
        let seconds = 10f64.powf(self.random.f64() * 6.0 - 5.0);
        self.world.run(Duration::from_secs_f64(seconds));
    }

    /// Ends the faults, waits and checks. What is unplugged, off or dead stays so, and so do the disks.
    fn calm(&mut self, keeps_silence: bool) {
        log::info!("calm");
        self.world.sim.set_conditions(World::CALM_WIRE);
        let nodes = self.world.sim.fabric().nodes().iter().enumerate();
        let silent = nodes.filter(|(_, node)| node.faults().contains(&Fault::Silent));
        let silent = Vec::from_iter(silent.map(|(index, _)| index));
        for node in 0..self.world.sim.fabric().nodes().len() {
            self.heal(node);
        }
        // One that has ignored a call to register and asked something else seems to have obeyed.
        for (node, since) in self.forgetful.drain(..) {
            self.world.hosts.register_if_heard(node, since);
        }
        self.world.outcasts.clear();
        if keeps_silence {
            self.keep_silent(silent);
        }
        for manager in &mut self.world.managers {
            (manager.is_frozen, manager.cannot_send) = (false, false);
            manager.events.clear();
        }
        self.world.check_after(CALM);
        for manager in self.world.managers.iter().filter(|it| it.is_running()) {
            let terms = manager.stack().log().lock().known().stamps().count();
            assert!(
                terms <= MOST_TERMS,
                "the log has changed hands {terms} times"
            );
        }
        // A silent switch keeps its old routes, so the balance and the census say little.
        if !self.world.outcasts.is_empty() {
            return;
        }
        for master in 0..self.world.managers.len() {
            let end = self.world.managers[master].end;
            if self.world.managers[master].is_master() && self.world.reach(end).len() > 1 {
                let balance = self.balance(master);
                assert!(
                    balance >= LEAST_BALANCE,
                    "the routes give {balance:.2} of a fresh start's bandwidth"
                );
                self.worst_balance = self.worst_balance.min(balance);
                assert!(
                    self.world.is_whole(master),
                    "the subnet is not whole: {:?}",
                    self.world.managers[master].status().problems
                );
            }
        }
    }

    /// Healing may find no safe step. The master must then say so, and a reroute must cure it.
    fn balance(&mut self, master: usize) -> f64 {
        let (manager, balance) = (&self.world.managers[master], self.world.balance(master));
        let problems = manager.status().problems;
        let is_owned_up = problems.iter().any(|it| it.kind == ProblemKind::Routing);
        if balance >= LEAST_BALANCE || !is_owned_up {
            return balance;
        }
        self.world.command(master, Command::Reroute);
        self.world.check_after(CALM);
        self.world.balance(master)
    }

    /// Puts everything back. After the calm, a sweep must find nothing to write.
    pub fn mend(&mut self) {
        log::info!("mend everything");
        for end in self.cables() {
            self.world.sim.restore(end);
        }
        for node in 0..self.world.sim.fabric().nodes().len() {
            if !self.world.sim.fabric().nodes()[node].is_powered() {
                self.world.reset(node);
            }
        }
        for manager in 0..self.world.managers.len() {
            self.world.managers[manager].disk = Disk::SOUND;
            if !self.world.managers[manager].is_running() {
                self.world.launch(manager);
            }
        }
        self.calm(false);
        for master in 0..self.world.managers.len() {
            if self.world.managers[master].is_master() {
                assert_eq!(
                    self.world.sweep(master),
                    0,
                    "Sets in a sweep of a quiet fabric"
                );
            }
        }
    }

    fn cables(&self) -> Vec<End> {
        self.world
            .sim
            .fabric()
            .topology()
            .cables()
            .map(|(end, _)| end)
            .collect()
    }
}
