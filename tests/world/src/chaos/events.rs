//! What can happen in a storm.

use std::time::Duration;

use rsm_manager::Command;
use rsm_topology::{End, Link};
use rsm_vendor_sim::{Conditions, Fault, Lie};
use rsm_wire::{AttributeId, PKey};

use super::{Chaos, fabrics};
use crate::{Disk, broadcast, group, ms, policy};

type Event = fn(&mut Chaos);

/// Each kind of event, with its weight.
const EVENTS: [(usize, Event); 13] = [
    (5, Chaos::pull),
    (5, Chaos::restore),
    (1, Chaos::flap),
    (1, Chaos::swap_cables),
    (4, Chaos::reset),
    (1, Chaos::power_off),
    (3, Chaos::break_device),
    (1, Chaos::heal_device),
    (3, Chaos::spoil_wire),
    (6, Chaos::upset_manager),
    (2, Chaos::change_disk),
    (1, Chaos::change_partitions),
    (4, Chaos::change_groups),
];

const WRITTEN: [AttributeId; 5] = [
    AttributeId::PORT_INFO,
    AttributeId::SWITCH_INFO,
    AttributeId::PKEY_TABLE,
    AttributeId::LINEAR_FORWARDING_TABLE,
    AttributeId::MULTICAST_FORWARDING_TABLE,
];

impl Chaos {
    pub(super) fn strike(&mut self) {
        let events = EVENTS
            .iter()
            .flat_map(|&(weight, event)| std::iter::repeat_n(event, weight));
        self.pick(events).unwrap()(self);
    }

    pub(super) fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(Vec::from_iter(items))
    }

    fn any_cable(&mut self) -> End {
        self.pick(self.cables()).unwrap()
    }

    /// A switch, as often as not.
    pub(super) fn any_node(&mut self) -> usize {
        let wants_switch = self.random.bool();
        let ends = self.world.end_ports().into_iter();
        self.pick(ends.filter(|end| (end.port == 0) == wants_switch))
            .unwrap()
            .node
    }

    pub(super) fn node_name(&self, node: usize) -> &str {
        &self.world.sim.fabric().topology().nodes[node].name
    }

    fn pull(&mut self) {
        let end = self.any_cable();
        log::info!("pull {}", self.world.name(end));
        self.world.sim.pull(end);
    }

    fn restore(&mut self) {
        let mut pulled = self.cables();
        pulled.retain(|&end| self.world.sim.fabric().is_pulled(end));
        if let Some(end) = self.pick(pulled) {
            log::info!("restore {}", self.world.name(end));
            self.world.sim.restore(end);
        }
    }

    fn flap(&mut self) {
        let (end, count) = (self.any_cable(), self.random.u8(1..10));
        log::info!("flap {} {count} times", self.world.name(end));
        for _ in 0..count {
            self.world.sim.pull(end);
            self.world.run(ms(self.random.u64(..20)));
            self.world.sim.restore(end);
            self.world.run(ms(self.random.u64(..200)));
        }
    }

    fn swap_cables(&mut self) {
        let ends = [self.any_cable(), self.any_cable()];
        let links = ends.map(|end| self.world.sim.fabric().topology().port(end).link.unwrap());
        if ends[0] != ends[1] {
            for (index, end) in ends.into_iter().enumerate() {
                let peer = links[1 - index].peer;
                log::info!(
                    "connect {} to {}",
                    self.world.name(end),
                    self.world.name(peer)
                );
                self.world.sim.connect(
                    end,
                    Link {
                        peer,
                        ..links[index]
                    },
                );
            }
        }
    }

    fn reset(&mut self) {
        let node = self.any_node();
        log::info!("reset {}", self.node_name(node));
        self.world.reset(node);
    }

    fn power_off(&mut self) {
        let node = self.any_node();
        log::info!("switch {} off", self.node_name(node));
        for manager in 0..self.world.managers.len() {
            if self.world.managers[manager].end.node == node && !self.spares_processes {
                self.world.kill(manager);
            }
        }
        self.world.sim.power_off(node);
    }

    fn break_device(&mut self) {
        let (node, other) = (self.any_node(), self.any_node());
        let fault = match self.random.u8(..8) {
            0 | 1 => Fault::Silent,
            2 => Fault::Refuses(self.pick(WRITTEN).unwrap()),
            3 => Fault::Forgets(self.pick(WRITTEN).unwrap()),
            4 => Fault::Babbles(ms(self.random.u64(20..200))),
            5 => Fault::LosesTraps,
            6 => Fault::HasGuid(self.world.sim.fabric().topology().nodes[other].guid),
            _ => Fault::Lies(
                self.pick([
                    Lie::PortNumber,
                    Lie::NodeType,
                    Lie::ZeroGuid,
                    Lie::LinearTop,
                    Lie::WrongAttribute,
                ])
                .unwrap(),
            ),
        };
        let has_manager = self
            .world
            .managers
            .iter()
            .any(|manager| manager.end.node == node);
        let is_new_device = matches!(fault, Fault::HasGuid(_));
        if is_new_device && has_manager || !self.world.sim.fabric().nodes()[node].is_powered() {
            return;
        }
        log::info!("{} has the fault {fault:?}", self.node_name(node));
        self.world.sim.inject(node, fault);
        if fault == Fault::Forgets(AttributeId::PORT_INFO) {
            self.forgetful.push((node, self.world.now()));
        }
        if is_new_device {
            self.world.reset(node);
        }
    }

    fn heal_device(&mut self) {
        let nodes = self.world.sim.fabric().nodes().iter().enumerate();
        let faulty: Vec<_> = nodes
            .filter(|(_, node)| !node.faults().is_empty())
            .map(|(index, _)| index)
            .collect();
        if let Some(node) = self.pick(faulty) {
            self.heal(node);
        }
    }

    pub(super) fn heal(&mut self, node: usize) {
        let device = &self.world.sim.fabric().nodes()[node];
        if device.faults().is_empty() {
            return;
        }
        log::info!("heal {}", self.node_name(node));
        // A device gets another GUID only with a restart.
        let restarts = device.is_powered()
            && device
                .faults()
                .iter()
                .any(|fault| matches!(fault, Fault::HasGuid(_)));
        self.world.sim.heal(node);
        if restarts {
            self.world.reset(node);
        }
    }

    fn spoil_wire(&mut self) {
        let conditions = Conditions {
            loss: self.pick([0.0, 0.01, 0.05, 0.2, 0.5]).unwrap(),
            duplication: self.pick([0.0, 0.1]).unwrap(),
            delay: Duration::from_micros(self.random.u64(10..1000)),
            // The last is later than the managers' timeout.
            jitter: ms(self.pick([0, 1, 20, 300]).unwrap()),
            agent_time: Duration::from_micros(self.random.u64(..1000)),
        };
        log::info!("{conditions:?}");
        self.world.sim.set_conditions(conditions);
    }

    fn upset_manager(&mut self) {
        let index = self.random.usize(..self.world.managers.len());
        let manager = &mut self.world.managers[index];
        let what = if !manager.is_running() {
            if !self.world.sim.fabric().nodes()[manager.end.node].is_powered() {
                return;
            }
            self.world.launch(index);
            "starts"
        } else if std::mem::take(&mut manager.is_frozen) {
            "thaws"
        } else {
            self.upset_running_manager(index)
        };
        log::info!("m{index} {what}");
    }

    fn upset_running_manager(&mut self, index: usize) -> &'static str {
        let manager = &mut self.world.managers[index];
        match self.random.u8(if self.spares_processes { 3 } else { 0 }..8) {
            0 => {
                self.world.kill(index);
                "is killed"
            }
            1 => {
                self.world.kill(index);
                self.world.launch(index);
                "is killed and starts again"
            }
            2 => {
                self.world.command(index, Command::Stop);
                "is told to stop"
            }
            3 => {
                self.world.command(index, Command::HandOver);
                "is told to hand over"
            }
            4 => {
                self.world.command(index, Command::Sweep);
                "is told to sweep"
            }
            5 => {
                manager.is_frozen = true;
                "freezes"
            }
            6 => {
                manager.cannot_send = true;
                "cannot send"
            }
            _ => {
                manager.plan_time = ms(self.random.u64(..2000));
                "routes at another speed"
            }
        }
    }

    pub(super) fn change_disk(&mut self) {
        let slow = [5, 300, 900, 3000].map(|time| Disk::Takes(ms(time)));
        let disks = [Disk::SOUND, Disk::Fails, Disk::Hangs].into_iter();
        let disk = self.pick(disks.chain(slow)).unwrap();
        let index = self.random.usize(..self.world.managers.len());
        log::info!("the disk of m{index}: {disk:?}");
        self.world.managers[index].disk = disk;
    }

    fn change_partitions(&mut self) {
        let partitions = fabrics::partitions(&mut self.random, self.world.sim.fabric().topology());
        log::info!("reload with other partitions");
        for (index, options) in self.options.iter().enumerate() {
            self.world.managers[index].is_frozen = false;
            self.world
                .command(index, Command::Reload(policy(options, &partitions)));
        }
    }

    pub(super) fn change_groups(&mut self) {
        for _ in 0..self.random.u8(1..8) {
            let hosts = self
                .world
                .end_ports()
                .into_iter()
                .filter(|end| end.port != 0);
            let host = self.pick(hosts).unwrap();
            let mgid = match self.random.u16(..7) {
                number @ ..3 => group(number),
                3 => broadcast(PKey::DEFAULT),
                number => broadcast(PKey(number - 3)),
            };
            match self.random.u8(..6) {
                0 | 1 => self.world.leave(host, mgid),
                kind => self.world.join(host, mgid, kind != 2),
            }
        }
        log::info!("hosts join and leave groups");
    }
}
