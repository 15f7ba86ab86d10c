//! Devices that stay silent through a calm.

use std::collections::BTreeSet;

use rsm_topology::End;
use rsm_vendor_sim::Fault;

use super::Chaos;

impl Chaos {
    /// Leaves the `silent` nodes so, and silences one more, as far as the checks can do without them.
    pub(super) fn keep_silent(&mut self, mut silent: Vec<usize>) {
        silent.push(self.any_node());
        for node in silent {
            if !self.world.outcasts.contains(&node) && self.cast_out(node) {
                log::info!("{} stays silent", self.node_name(node));
                self.world.sim.inject(node, Fault::Silent);
            }
        }
    }

    /// What each manager's port is cabled to.
    fn reaches(&self) -> Vec<BTreeSet<End>> {
        let managers = self.world.managers.iter();
        managers.map(|each| self.world.reach(each.end)).collect()
    }

    /// A silent switch still forwards, so one that joins two parts of the fabric is not as if absent.
    /// Says whether the node is an outcast now.
    fn cast_out(&mut self, node: usize) -> bool {
        let before = self.reaches();
        self.world.outcasts.push(node);
        let fabric = self.world.sim.fabric();
        let hangs_on_it =
            |end: &End| end.node == node || fabric.peer(*end).is_some_and(|far| far.node == node);
        let loses_no_more = (before.iter().zip(self.reaches()))
            .all(|(before, after)| before.difference(&after).all(hangs_on_it));
        let spares_managers = !(self.world.managers.iter()).any(|each| hangs_on_it(&each.end));
        let is_outcast = loses_no_more && spares_managers;
        if !is_outcast {
            self.world.outcasts.pop();
        }
        is_outcast
    }
}
