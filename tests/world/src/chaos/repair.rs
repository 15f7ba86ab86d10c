//! One fault in a calm fabric, which must be mended in time whatever else is wrong.

use std::time::Duration;

use rsm_topology::End;

use super::Chaos;
use crate::ms;

/// A request that was crossing the cable takes 0.8 s to fail, and a trap is repeated after 1 s.
const BOUND: Duration = ms(1100);

impl Chaos {
    /// Pulls a cable that the fabric can spare, or restarts a host.
    pub(super) fn time_a_repair(&mut self) {
        let managers = &self.world.managers;
        let Some(master) = managers.iter().position(|manager| manager.is_master()) else {
            return;
        };
        let reach = self.world.reach(managers[master].end);
        let has_happened = match self.random.bool() {
            true => self.pull_spare_cable(|end| reach.contains(&End { port: 0, ..end })),
            false => self.restart_host(reach.into_iter().collect()),
        };
        if has_happened {
            log::info!("the repair has {BOUND:?}");
            let plan_time = std::mem::replace(&mut self.world.managers[master].plan_time, ms(1));
            self.world.run(BOUND);
            self.world.check_traffic(master);
            self.world.managers[master].plan_time = plan_time;
            self.repairs += 1;
        }
    }

    fn pull_spare_cable(&mut self, is_managed: impl Fn(End) -> bool) -> bool {
        let fabric = self.world.sim.fabric();
        let mut trunks = self.cables();
        trunks.retain(|&end| is_managed(end) && fabric.peer(end).is_some_and(&is_managed));
        let Some(end) = self.pick(trunks) else {
            return false;
        };
        let far = self.world.sim.fabric().peer(end).unwrap();
        let [near_side, far_side] = [end, far].map(|end| End { port: 0, ..end });
        let is_spare = (self.world.reach_without(near_side, Some(end))).contains(&far_side);
        if is_spare {
            log::info!("pull {}", self.world.name(end));
            self.world.sim.pull(end);
        }
        is_spare
    }

    fn restart_host(&mut self, mut ends: Vec<End>) -> bool {
        let managers = &self.world.managers;
        // A host with two ports may be in another master's hands too.
        let has_one_port =
            |node: usize| self.world.sim.fabric().nodes()[node].info().port_count() == 1;
        ends.retain(|end| {
            end.port != 0
                && has_one_port(end.node)
                && managers.iter().all(|manager| manager.end.node != end.node)
                && (self.world.sim.fabric().peer(*end))
                    .is_some_and(|far| self.world.sim.fabric().owner(far).port == 0)
        });
        let Some(host) = self.pick(ends) else {
            return false;
        };
        log::info!("reset {}", self.node_name(host.node));
        self.world.reset(host.node);
        true
    }
}
