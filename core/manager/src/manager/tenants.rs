//! A change of tenants, which concerns only the ports whose keys it changes.

use std::sync::Arc;

use rsm_config::Policy;
use rsm_subnet::PortId;
use rsm_wire::Guid;

use super::Manager;
use crate::api::Place;
use crate::diff;
use crate::model::Standing;
use crate::want::{Want, is_isolating};

impl Manager {
    pub(super) fn repartition(&mut self, policy: Arc<Policy>) {
        let old = std::mem::replace(&mut self.policy, policy);
        let (want, model) = (self.want(), &self.model);
        let before = Want {
            policy: &old,
            ..self.want()
        };
        let ports = model
            .devices()
            .flat_map(|(id, device)| device.known_ports().map(move |(number, _)| id.port(number)));
        let ends = ports.filter(|&id| model.end_port_of(id) == id);
        let changed = Vec::from_iter(ends.filter(|&end| {
            let Some(keys) = want.keys_of(end) else {
                return true;
            };
            // Whether such a switch port checks keys depends on how many partitions there are.
            let overflows = |near| keys.len() > want.key_capacity(near);
            model.peer(end).is_some_and(overflows) || before.keys_of(end) != Some(keys)
        }));
        for end in changed {
            if let Some(port) = self.model.port_mut(end) {
                let held = port.keys.last().as_deref().unwrap_or_default();
                port.keeps_keys &= is_isolating(held, &self.policy);
            }
            for id in [end].into_iter().chain(self.model.peer(end)) {
                self.model.stir(id);
                self.model.news.nodes.insert(id.node);
            }
        }
        self.model.news.problems = true;
    }

    /// Those of these end ports, and of their switch ports, that do not hold the keys that are wanted.
    pub fn lagging_keys(&self, ports: &[Guid]) -> Vec<Place> {
        let (want, model) = (self.want(), &self.model);
        let lags = |&id: &PortId| {
            let Some(port) = model.port(id) else {
                return false;
            };
            let (mut steps, info) = (Vec::new(), model.info(id));
            diff::keys(&want, id, port, &mut steps);
            let wanted = want.port_info(id, info);
            !steps.is_empty()
                || port.keeps_keys && !self.policy.states_partitions()
                || (wanted.enforce_inbound(), wanted.enforce_outbound())
                    != (info.enforce_inbound(), info.enforce_outbound())
        };
        let ends = ports.iter().filter_map(|&guid| model.find_port(guid));
        let ends = ends.filter(|&end| model.standing(end) >= Standing::Admitted);
        let both = ends.flat_map(|end| [end].into_iter().chain(model.peer(end)));
        let places = both.filter(lags).map(|id| model.place(&self.policy, id));
        places.collect()
    }
}
