//! No link goes Active before the keys, LIDs and tables that govern it are in the devices.

use rsm_config::{Enforcement, Policy};
use rsm_topology::End;
use rsm_wire::PKey;

use super::keys::covers;
use crate::World;

fn checks_senders(policy: &Policy) -> bool {
    let config = &policy.config;
    matches!(config.part_enforce, Enforcement::Both | Enforcement::In)
        && !config.no_partition_enforcement
}

/// One end of a link that a manager has just made Active.
struct Gate<'a> {
    world: &'a World,
    writer: usize,
    near: End,
    far: End,
}

impl World {
    /// Says whether the rule applied.
    pub(super) fn judge_activation(&self, writer: usize, port: End) -> bool {
        let Some(peer) = self.sim.fabric().peer(port) else {
            return false;
        };
        let is_overwritten = |end: End| self.doubts.is_overwritten(end.node);
        if !self.is_alone(writer) || is_overwritten(port) || is_overwritten(peer) {
            return false;
        }
        for (near, far) in [(port, peer), (peer, port)] {
            let gate = Gate {
                world: self,
                writer,
                near,
                far,
            };
            gate.judge();
        }
        true
    }
}

impl Gate<'_> {
    #[track_caller]
    fn require(&self, holds: bool, what: &str) {
        let name = || self.world.name(self.near);
        assert!(holds, "the link of {} is Active before {what}", name());
    }

    fn is_switch(&self, end: End) -> bool {
        self.world.sim.fabric().nodes()[end.node].is_switch()
    }

    fn judge(&self) {
        let fabric = self.world.sim.fabric();
        let info = fabric.port(fabric.owner(self.near)).info();
        self.require(
            info.lid().is_unicast() && info.master_sm_lid().is_unicast(),
            "it has a LID and a master",
        );
        // A cable between switches must be Active before routes move onto it, so it waits for none.
        if !self.is_switch(self.near) {
            self.judge_routes();
            self.judge_keys();
            self.judge_record();
        }
    }

    fn judge_routes(&self) {
        let (world, host) = (self.world, self.near);
        let (fabric, lid) = (world.sim.fabric(), world.lid(host));
        let told = fabric.port(host).info().master_sm_lid();
        // A repair may clear entries for a moment, which it counts, while that Set is on its way.
        let routing = world.managers[self.writer].stack().manager().routing();
        let is_clearing = routing.is_some_and(|it| it.withdrawn > 0 || it.verdict.stalled > 0)
            && !world.is_steady(self.writer);
        if self.is_switch(self.far) && !is_clearing {
            let switch = &fabric.nodes()[self.far.node];
            self.require(
                switch.route(lid) == Some(self.far.port) && switch.route(told).is_some(),
                "its switch has routes to it and to the master",
            );
        }
        if world.is_steady(self.writer) {
            let master = world.managers[self.writer].end;
            self.require(
                fabric.follow(host, told) == Ok(master) && fabric.follow(master, lid) == Ok(host),
                "the tables lead from it to the master and back",
            );
        }
    }

    fn judge_keys(&self) {
        let (world, fabric) = (self.world, self.world.sim.fabric());
        let given = world.keys_by_each(self.writer, self.near);
        let is_given = |key| given.iter().any(|keys| covers(keys, key));
        let is_right = |held: &[PKey], capacity: usize| {
            let mut valid = held.iter().copied().filter(|key| key.is_valid());
            let is_owed = |key: &&PKey| given.iter().all(|keys| covers(keys, **key));
            let is_full = valid.clone().count() >= capacity;
            valid.all(is_given)
                && (is_full
                    || given[0]
                        .iter()
                        .filter(is_owed)
                        .all(|&key| covers(held, key)))
        };
        let held = fabric.port(self.near).pkeys();
        let node = &fabric.nodes()[self.near.node];
        self.require(
            is_right(held, node.info().partition_cap().into()),
            "the host has its keys and no others",
        );
        let policies = world.managers[self.writer].recent_policies();
        if !self.is_switch(self.far) || !policies.iter().all(|policy| checks_senders(policy)) {
            return;
        }
        let guard = fabric.port(self.far);
        let is_guarded = if guard.info().enforce_inbound() {
            let switch = fabric.nodes()[self.far.node].switch_info();
            is_right(guard.pkeys(), switch.partition_enforcement_cap().into())
        } else {
            // A host that is in every partition has nothing to be kept from.
            (policies.iter()).any(|policy| policy.partitions().all(|each| is_given(each.key)))
        };
        self.require(is_guarded, "its switch port admits its keys and no others");
    }

    fn judge_record(&self) {
        let (world, manager) = (self.world, &self.world.managers[self.writer]);
        let stored = manager.stored.lids.get(&world.guid(self.near));
        self.require(
            stored.is_some_and(|&(first, _)| first == world.lid(self.near))
                || manager.has_disk_trouble(world.now()),
            "its LID is stored",
        );
    }
}
