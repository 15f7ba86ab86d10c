//! Managers are killed, split and merged amid orders and joins. All follows from one seed.
//!
//! The judge knows only what an operator would: which value each order replaced, which orders were
//! acknowledged, and what the managers hold and say in the end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use rsm_manager::Command;
use rsm_replica::Known;
use rsm_topology::{End, Topology};
use rsm_vendor_sim::Conditions;
use rsm_wire::{PKey, SmState};

use crate::{Disk, World, broadcast, group, ms, policy, secs};

const CALM: Duration = secs(45);
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

type Event = fn(&mut Schism);

const EVENTS: [(usize, Event); 7] = [
    (10, Schism::order),
    (4, Schism::change_groups),
    (6, Schism::upset_manager),
    (3, Schism::split),
    (2, Schism::merge),
    (1, Schism::spoil_wire),
    (1, Schism::change_disk),
];

struct Order {
    name: &'static str,
    /// Unique; `None` for a removal.
    value: Option<String>,
    replaced: Option<String>,
    /// The manager, its start and its term, while the caller waits.
    waits_at: Option<(usize, u32, Known)>,
    is_acknowledged: bool,
}

/// How much there was to judge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trials {
    pub acknowledged: usize,
    pub conflicts: usize,
    /// New masters whose first write was held against another manager's orders.
    pub first_writes: usize,
    pub kills: usize,
    pub splits: usize,
}

impl std::ops::AddAssign for Trials {
    fn add_assign(&mut self, other: Self) {
        self.acknowledged += other.acknowledged;
        self.conflicts += other.conflicts;
        self.first_writes += other.first_writes;
        self.kills += other.kills;
        self.splits += other.splits;
    }
}

pub struct Schism {
    world: World,
    random: Rng,
    judge: Judge,
}

#[derive(Default)]
struct Judge {
    orders: Vec<Order>,
    trials: Trials,
    /// By manager: its count of terms, when the last began, and its Sets until then.
    terms: BTreeMap<usize, (u32, Duration, Option<u64>)>,
    /// When managers were last kept from each other.
    upset_at: Duration,
}

impl Schism {
    pub fn run(seed: u64) -> Trials {
        let mut random = Rng::with_seed(seed);
        let spec = random.choice(["ft2:4", "torus:2x2", "torus:1x3"]).unwrap();
        let mut world = World::new(Topology::generate(spec).unwrap(), seed);
        let mut seats = world.end_ports();
        seats.retain(|end| end.port != 0);
        random.shuffle(&mut seats);
        let key = random.choice(["", "sm_key 0x5ec2e7;m_key 0x5eed"]).unwrap();
        for end in seats.into_iter().take(random.usize(2..=3)) {
            let options = format!("sm_priority {};{key}", random.u8(..3));
            log::info!("a manager on {} of {spec}: {options}", world.name(end));
            let manager = world.install(end, policy(&options, ""));
            world.launch(manager);
        }
        let mut schism = Self {
            world,
            random,
            judge: Judge::default(),
        };
        schism.pause();
        for _ in 0..3 {
            for _ in 0..schism.random.u8(5..=25) {
                let events = EVENTS.iter();
                let events = events.flat_map(|&(weight, event)| std::iter::repeat_n(event, weight));
                schism.pick(events).unwrap()(&mut schism);
                schism.pause();
            }
            schism.calm();
        }
        schism.merge();
        for manager in 0..schism.world.managers.len() {
            if !schism.world.managers[manager].is_running() {
                schism.world.launch(manager);
            }
        }
        schism.calm();
        schism.judge.conclude(&schism.world)
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(Vec::from_iter(items))
    }

    /// From 10 µs to 10 s, and as often as not long enough for an election.
    fn pause(&mut self) {
        let least = if self.random.bool() { -5.0 } else { -0.5 };
        let seconds = 10f64.powf(least + self.random.f64() * (1.0 - least));
        self.pass(Duration::from_secs_f64(seconds));
    }

    fn pass(&mut self, time: Duration) {
        let judge = &mut self.judge;
        self.world.watch(time, |world| judge.look(world));
    }

    /// Each part of the fabric must then be sound, and its managers must agree.
    fn calm(&mut self) {
        log::info!("calm");
        self.world.sim.set_conditions(World::CALM_WIRE);
        for manager in &mut self.world.managers {
            (manager.is_frozen, manager.disk) = (false, Disk::SOUND);
            manager.events.clear();
        }
        self.pass(CALM);
        self.world.check();
        let (world, managers) = (&self.world, self.world.managers.iter().enumerate());
        for (index, master) in managers.clone().filter(|(_, it)| it.is_master()) {
            let (part, orders) = (world.reach(master.end), master.orders());
            let others =
                (managers.clone()).filter(|(_, it)| it.is_running() && part.contains(&it.end));
            for (other, manager) in others {
                assert_eq!(manager.orders(), orders, "m{other} and its master m{index}");
            }
        }
        let waiting = self.judge.orders.iter().any(|it| it.waits_at.is_some());
        assert!(!waiting, "an order is still not acknowledged");
    }

    fn order(&mut self) {
        let managers = self.world.managers.iter().enumerate();
        let takers = managers.filter(|(_, it)| {
            !it.is_frozen && it.is_master() && it.stack().has_shared(&Known::default())
        });
        // Each half of a fabric has an operator of its own.
        for manager in Vec::from_iter(takers.map(|(index, _)| index)) {
            let name = self.pick(NAMES).unwrap();
            let replaced = self.world.managers[manager].orders().remove(name);
            let is_removal = replaced.is_some() && self.random.u8(..3) == 0;
            // Some need many frames.
            let length = self.pick([0, 0, 300, 3000]).unwrap();
            let filling = String::from_iter((0..length).map(|_| self.random.alphabetic()));
            let number = self.judge.orders.len();
            let value = (!is_removal).then(|| format!("<{number}>{filling}"));
            log::info!("order {number} to m{manager}: {name}, removal {is_removal}");
            let writes = self.world.order(manager, name, value.as_deref());
            self.judge.orders.push(Order {
                name,
                value,
                replaced,
                waits_at: Some((manager, self.world.managers[manager].terms, writes)),
                is_acknowledged: false,
            });
        }
    }

    fn change_groups(&mut self) {
        log::info!("hosts join and leave groups");
        for _ in 0..self.random.u8(1..6) {
            let ends = self.world.end_ports().into_iter();
            let host = self.pick(ends.filter(|end| end.port != 0)).unwrap();
            let mgids = [group(0), group(1), broadcast(PKey::DEFAULT)];
            match (self.pick(mgids).unwrap(), self.random.u8(..6)) {
                (mgid, 0 | 1) => self.world.leave(host, mgid),
                (mgid, kind) => self.world.join(host, mgid, kind != 2),
            }
        }
    }

    fn upset_manager(&mut self) {
        let index = self.random.usize(..self.world.managers.len());
        let (world, manager) = (&mut self.world, index);
        if !world.managers[index].is_running() {
            log::info!("m{index} starts");
            return world.launch(manager);
        } else if std::mem::take(&mut world.managers[index].is_frozen) {
            return log::info!("m{index} thaws");
        }
        let fates = [
            "is killed",
            "is killed",
            "restarts",
            "stops",
            "hands over",
            "freezes",
        ];
        let fate = self.random.choice(fates).unwrap();
        log::info!("m{index} {fate}");
        match fate {
            "stops" => _ = world.command(manager, Command::Stop),
            "hands over" => _ = world.command(manager, Command::HandOver),
            "freezes" => world.managers[index].is_frozen = true,
            _ => {
                self.judge.trials.kills += 1;
                world.kill(manager);
            }
        }
        if fate == "restarts" {
            world.launch(manager);
        }
    }

    fn trunks(&self) -> Vec<(End, End)> {
        let topology = self.world.sim.fabric().topology();
        let cables = topology.cables().map(|(end, link)| (end, link.peer));
        let is_switch = |end: &End| topology.nodes[end.node].is_switch();
        Vec::from_iter(cables.filter(|(near, far)| is_switch(near) && is_switch(far)))
    }

    fn split(&mut self) {
        let nodes = 0..self.world.sim.fabric().nodes().len();
        let sides = Vec::from_iter(nodes.map(|_| self.random.bool()));
        for (near, far) in self.trunks() {
            if sides[near.node] != sides[far.node] {
                log::info!("pull {}", self.world.name(near));
                self.world.sim.pull(near);
            }
        }
        self.judge.trials.splits += 1;
        self.judge.upset_at = self.world.now();
    }

    fn merge(&mut self) {
        log::info!("every cable is put back");
        for (near, _) in self.trunks() {
            // A host that was cut off counts itself a member until it is told to register again.
            if self.world.sim.fabric().is_pulled(near) {
                self.world.doubts.note_stall();
            }
            self.world.sim.restore(near);
        }
        self.judge.upset_at = self.world.now();
    }

    fn spoil_wire(&mut self) {
        let conditions = Conditions {
            loss: self.pick([0.0, 0.02, 0.2]).unwrap(),
            duplication: self.pick([0.0, 0.1]).unwrap(),
            jitter: ms(self.pick([0, 1, 20]).unwrap()),
            ..World::CALM_WIRE
        };
        log::info!("{conditions:?}");
        self.world.sim.set_conditions(conditions);
    }

    fn change_disk(&mut self) {
        let disks = [
            Disk::Takes(ms(5)),
            Disk::Takes(ms(900)),
            Disk::Fails,
            Disk::Hangs,
        ];
        let (disk, index) = (
            self.pick(disks).unwrap(),
            self.random.usize(..self.world.managers.len()),
        );
        log::info!("the disk of m{index}: {disk:?}");
        self.world.managers[index].disk = disk;
    }
}

impl Judge {
    fn look(&mut self, world: &World) {
        if world.sim.conditions().loss > 0.0 || world.managers.iter().any(|it| it.is_frozen) {
            self.upset_at = world.now();
        }
        for order in &mut self.orders {
            let Some((index, term, writes)) = &order.waits_at else {
                continue;
            };
            let master = &world.managers[*index];
            if master.terms != *term {
                order.waits_at = None;
            } else if master.has_acknowledged(writes) {
                check_standbys(world, *index, writes);
                (order.waits_at, order.is_acknowledged) = (None, true);
            }
        }
        for (index, manager) in world.managers.iter().enumerate() {
            let fresh = (manager.terms, world.now(), Some(manager.sets_sent));
            let term = self.terms.entry(index).or_insert(fresh);
            if term.0 != manager.terms {
                *term = fresh;
            }
            let began = term.1;
            if term.2.take_if(|sets| *sets < manager.sets_sent).is_some() && manager.is_master() {
                self.check_first_write(world, index, began);
            }
        }
    }

    /// A new master has the orders of every manager that was there to be asked.
    fn check_first_write(&mut self, world: &World, index: usize, began: Duration) {
        let (master, part) = (
            &world.managers[index],
            world.reach(world.managers[index].end),
        );
        let others = world.managers.iter().filter(|other| {
            other.is_running()
                && other.end != master.end
                && part.contains(&other.end)
                && other.started() + secs(1) < began
                && self.upset_at + secs(20) < began
        });
        let replaced = BTreeSet::from_iter(self.orders.iter().flat_map(|it| &it.replaced));
        for other in others {
            self.trials.first_writes += 1;
            let (own, said) = (master.orders(), conflicts(world, index));
            for (name, value) in other.orders() {
                assert!(
                    own.get(&name) == Some(&value)
                        || replaced.contains(&value)
                        || said.contains(label(&value)),
                    "m{index} writes without the order {}",
                    label(&value)
                );
            }
        }
    }

    fn conclude(&self, world: &World) -> Trials {
        let master = world.managers.iter().position(|it| it.is_master()).unwrap();
        let (held, said) = (world.managers[master].orders(), conflicts(world, master));
        // From the last order back, since each is accounted for by those that replaced it.
        let mut accounted = BTreeSet::new();
        for (number, order) in self.orders.iter().enumerate().rev() {
            let stands = held.get(order.name);
            let is_accounted = match &order.value {
                Some(value) => {
                    stands == Some(value)
                        || said.contains(label(value))
                        || accounted.contains(value)
                }
                None => stands != order.replaced.as_ref(),
            };
            assert!(
                is_accounted || !order.is_acknowledged,
                "order {number} was acknowledged, and is lost in silence"
            );
            accounted.extend(order.replaced.as_ref().filter(|_| is_accounted));
        }
        Trials {
            acknowledged: self.orders.iter().filter(|it| it.is_acknowledged).count(),
            conflicts: said.lines().count(),
            ..self.trials
        }
    }
}

fn label(value: &str) -> &str {
    value.split_inclusive('>').next().unwrap()
}

fn conflicts(world: &World, manager: usize) -> String {
    let found = world.problems_of_replication(manager, "conflict");
    found.iter().map(|text| format!("{text}\n")).collect()
}

/// Each standby that the master knows has the order, or is named.
fn check_standbys(world: &World, index: usize, writes: &Known) {
    let master = &world.managers[index];
    let named = world
        .problems_of_replication(index, "standby_behind")
        .concat();
    let known = master.status().other_managers;
    for known in known.iter().filter(|it| it.role == SmState::STANDBY) {
        let mut managers = world.managers.iter();
        let other = managers
            .find(|it| world.guid(it.end) == known.guid)
            .unwrap();
        // One that has just restarted has lost what it had not stored.
        let is_live = other.is_running() && other.started() + secs(2) < world.now();
        assert!(
            !is_live
                || other.stack().log().lock().known().covers_all(writes)
                || named.contains(&known.place.to_string()),
            "m{index} acknowledges an order that the standby at {} lacks",
            known.place
        );
    }
}
