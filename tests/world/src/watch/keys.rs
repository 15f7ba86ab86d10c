//! No port is given a key that neither the old policy nor the new one gives it.

use rsm_config::{Policy, PortFacts};
use rsm_topology::End;
use rsm_wire::PKey;

use crate::World;

/// A full member's key covers the limited one.
pub(super) fn covers(keys: &[PKey], key: PKey) -> bool {
    keys.contains(&key) || keys.contains(&key.full())
}

impl World {
    /// The keys of an end port under a manager on `master`.
    pub(crate) fn keys_by(&self, policy: &Policy, master: End, end: End) -> Vec<PKey> {
        policy.keys_for(&PortFacts {
            port_guid: self.guid(end),
            node_type: self.sim.fabric().topology().nodes[end.node].node_type,
            is_self: end == master,
        })
    }

    /// The keys of an end port by each policy that the manager has had since the last check.
    pub(super) fn keys_by_each(&self, manager: usize, end: End) -> Vec<Vec<PKey>> {
        let manager = &self.managers[manager];
        let policies = manager.recent_policies().iter();
        policies
            .map(|policy| self.keys_by(policy, manager.end, end))
            .collect()
    }

    /// Says whether the rule applied.
    pub(super) fn judge_keys(&self, writer: usize, port: End, gained: &[PKey]) -> bool {
        let fabric = self.sim.fabric();
        let is_host = |end: &End| !fabric.nodes()[end.node].is_switch();
        let guarded = fabric.topology().port(port).link.map(|link| link.peer);
        let owner = match fabric.owner(port) == port {
            true => Some(port),
            false => guarded.filter(is_host),
        };
        let Some(owner) = owner.filter(|end| !self.doubts.has_moved(end.node)) else {
            return false;
        };
        if !self.is_alone(writer) {
            return false;
        }
        let given = self.keys_by_each(writer, owner).concat();
        for &key in gained {
            assert!(
                covers(&given, key),
                "{} is given the key {key}, which no policy gives to {}",
                self.name(port),
                self.name(owner)
            );
        }
        true
    }
}
