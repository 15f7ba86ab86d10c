//! What must hold once the fabric is calm. The checks share no code with the manager's verifier.

mod lids;
mod multicast;
mod partitions;
mod routes;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rsm_config::Policy;
use rsm_manager::Event;
use rsm_topology::End;
use rsm_vendor_sim::Fabric;
use rsm_wire::{PortState, SmState};

pub(crate) use lids::Ledger;
pub use routes::{forwarding_loop, has_credit_loop};

use crate::{Manager, World, secs};

/// The end ports that working cables join, and the one master that they must have.
struct Island<'a> {
    world: &'a World,
    fabric: &'a Fabric,
    ends: BTreeSet<End>,
    master: &'a Manager,
}

impl World {
    /// Waits for the sweeps in hand, and judges each part of the fabric that has a manager.
    #[track_caller]
    pub fn check(&mut self) {
        self.run_until(
            secs(60),
            "managers that rest and hold no MAD wrapper",
            |world| {
                world
                    .managers
                    .iter()
                    .all(|manager| manager.is_frozen || manager.is_idle())
            },
        );
        let mut ledger = std::mem::take(&mut self.ledger);
        let mut sound = BTreeSet::new();
        for island in self.islands() {
            island.check_ports();
            island.check_lids(&mut ledger);
            island.check_routes();
            island.check_partitions();
            island.check_multicast();
            sound.extend(island.ends);
        }
        self.ledger = ledger;
        self.clear_doubts(&sound);
    }

    /// Judges this master's ports, routes and trees as they stand, whatever it is still doing.
    #[track_caller]
    pub fn check_traffic(&mut self, master: usize) {
        self.catch_up();
        let island = Island {
            world: self,
            fabric: self.sim.fabric(),
            ends: self.reach(self.managers[master].end),
            master: &self.managers[master],
        };
        island.check_ports();
        island.check_routes();
        island.check_multicast();
    }

    /// The managers that no other outranks within their part of the fabric.
    pub(crate) fn rightful_masters(&self) -> Vec<usize> {
        let rank = |manager: &Manager| {
            (
                manager.policy.config.sm_priority,
                Reverse(self.guid(manager.end)),
            )
        };
        let is_best = |manager: &Manager| {
            let ends = self.reach(manager.end);
            self.candidates()
                .all(|(_, other)| !ends.contains(&other.end) || rank(other) <= rank(manager))
        };
        self.candidates()
            .filter(|(_, manager)| is_best(manager))
            .map(|(index, _)| index)
            .collect()
    }

    /// The managers that take part in elections, and have a link.
    fn candidates(&self) -> impl Iterator<Item = (usize, &Manager)> {
        self.managers.iter().enumerate().filter(|(_, manager)| {
            let is_active = manager
                .role()
                .is_some_and(|role| role != SmState::NOT_ACTIVE);
            let has_link = manager.end.port == 0 || self.peer(manager.end).is_some();
            is_active
                && has_link
                && !(manager.is_frozen
                    || manager.dry_run
                    || self.outcasts.contains(&manager.end.node))
        })
    }

    fn peer(&self, end: End) -> Option<End> {
        self.sim
            .fabric()
            .peer(end)
            .filter(|peer| !self.outcasts.contains(&peer.node))
    }

    /// The ports with working cables that belong to an end port.
    fn cables(&self, end: End) -> impl Iterator<Item = (End, End)> {
        let count = self.sim.fabric().topology().nodes[end.node].port_count();
        let numbers = if end.port == 0 {
            1..=count
        } else {
            end.port..=end.port
        };
        numbers
            .map(move |port| End { port, ..end })
            .filter_map(|near| Some((near, self.peer(near)?)))
    }

    /// The end ports that working cables join to `start`.
    pub fn reach(&self, start: End) -> BTreeSet<End> {
        self.reach_without(start, None)
    }

    /// The same, were the cable in `pulled` gone.
    pub(crate) fn reach_without(&self, start: End, pulled: Option<End>) -> BTreeSet<End> {
        let (mut ends, mut open) = (BTreeSet::from([start]), vec![start]);
        while let Some(end) = open.pop() {
            let neighbours = self
                .cables(end)
                .filter(|&(near, far)| pulled != Some(near) && pulled != Some(far))
                .map(|(_, far)| self.sim.fabric().owner(far));
            open.extend(neighbours.filter(|far| ends.insert(*far)));
        }
        ends
    }

    fn islands(&self) -> Vec<Island<'_>> {
        let island = |best: usize| {
            let ends = self.reach(self.managers[best].end);
            let present: Vec<_> = self
                .candidates()
                .filter(|(_, manager)| ends.contains(&manager.end))
                .collect();
            let roles: Vec<_> = present
                .iter()
                .map(|(index, manager)| (index, manager.role()))
                .collect();
            let with_role = |role| {
                present
                    .iter()
                    .filter(move |(_, manager)| manager.role() == Some(role))
            };
            let counts = [SmState::MASTER, SmState::STANDBY].map(|role| with_role(role).count());
            assert_eq!(
                counts,
                [1, present.len() - 1],
                "one master, and the rest standby: {roles:?}"
            );
            let (_, master) = with_role(SmState::MASTER).next().unwrap();
            assert!(
                self.managers[best].is_master()
                    || present.iter().any(|(_, manager)| manager.has_yielded),
                "manager {best} outranks the master: {roles:?}"
            );
            Island {
                world: self,
                fabric: self.sim.fabric(),
                ends,
                master,
            }
        };
        self.rightful_masters().into_iter().map(island).collect()
    }

    /// Whether the manager's last sweep said that the subnet is whole.
    pub fn is_whole(&self, manager: usize) -> bool {
        let mut events = self.managers[manager].events.iter().rev();
        let last = events.find(|event| matches!(event, Event::Swept(_) | Event::Role(_)));
        matches!(last, Some(Event::Swept(report)) if report.whole)
    }
}

impl Island<'_> {
    fn policy(&self) -> &Policy {
        &self.master.policy
    }

    fn name(&self, end: End) -> String {
        self.world.name(end)
    }

    fn hosts(&self) -> impl Iterator<Item = End> + Clone {
        self.ends.iter().copied().filter(|end| end.port != 0)
    }

    fn check_ports(&self) {
        let config = &self.policy().config;
        for &end in &self.ends {
            let (info, name) = (self.fabric.port(end).info(), self.name(end));
            assert_eq!(info.state(), PortState::ACTIVE, "the state of {name}");
            assert_eq!(
                info.master_sm_lid(),
                self.world.lid(self.master.end),
                "the master's LID in {name}"
            );
            assert_eq!(
                info.gid_prefix(),
                config.subnet_prefix,
                "the prefix of {name}"
            );
            let key = config.m_key.unwrap_or_default().expose();
            let keys = (
                key,
                config.m_key_protection_level,
                config.m_key_lease_period,
            );
            assert_eq!(
                (
                    info.m_key(),
                    info.m_key_protection(),
                    info.m_key_lease_period()
                ),
                keys,
                "the M_Key of {name}"
            );
            for (near, far) in self.world.cables(end) {
                let (info, other) = (self.fabric.port(near).info(), self.fabric.port(far).info());
                let name = || self.name(near);
                assert_eq!(info.state(), PortState::ACTIVE, "the state of {}", name());
                assert_eq!(
                    info.neighbor_mtu(),
                    info.mtu_cap().min(other.mtu_cap()),
                    "the MTU of {}",
                    name()
                );
                let lanes = info
                    .vl_cap()
                    .min(other.vl_cap())
                    .0
                    .min(config.max_op_vls.unwrap_or(5));
                let lanes = match self.world.doubts.may_keep_stray_lanes(near) {
                    true => lanes.min(other.operational_vls().0).max(1),
                    false => lanes,
                };
                assert_eq!(info.operational_vls().0, lanes, "the lanes of {}", name());
            }
        }
    }
}
