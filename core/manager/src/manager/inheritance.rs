//! What a new master must know of the fabric before its first write, and keeps though it cannot see it.

use std::collections::BTreeSet;

use rsm_routing::BLOCK;
use rsm_subnet::PortId;
use rsm_wire::Lid;

use super::Manager;
use crate::model::{Absent, Need};

impl Manager {
    /// Says whether what the fabric holds has been read. `ports` are all that were found.
    pub(super) fn inherit(&mut self, ports: &[PortId]) -> bool {
        if let Some(problem) = self.withheld().filter(|_| !self.is_dry) {
            self.withhold(&problem);
            return false;
        }
        let model = &mut self.model;
        let held = BTreeSet::from_iter(ports.iter().map(|&end| model.info(end).lid()));
        if self.term.rollout.inherited_blocks.is_none() {
            let stored = self.records.stored.lids.values().map(|range| range.1);
            let last = match model.blind_links().next() {
                Some(_) => Some(Lid::LAST_UNICAST),
                None => stored
                    .chain(held.iter().copied().filter(|lid| lid.is_unicast()))
                    .max(),
            };
            self.term.rollout.inherited_blocks =
                Some(last.unwrap_or_default().0 / BLOCK as u16 + 1);
            let switches = model
                .switches()
                .filter(|(_, switch)| switch.has_inherited_routes);
            let switches = Vec::from_iter(switches.map(|(id, _)| id));
            switches
                .iter()
                .for_each(|id| model.stir_station(id.port(0)));
            if !switches.is_empty() {
                return false;
            }
        }
        self.term.was_cold = !model.seems_managed;
        self.keep_the_unseen(ports);
        true
    }

    /// The tables show which LIDs lie behind a silent device. One port's worth is a host, which is
    /// routed like any other. The rest keep the routes that they have.
    fn keep_the_unseen(&mut self, ports: &[PortId]) {
        let (model, count) = (&mut self.model, 1 << self.policy.config.lmc);
        let mut held = BTreeSet::new();
        for info in ports.iter().map(|&end| model.info(end)) {
            held.extend((info.lid().0..=u16::MAX).take(1 << info.lmc()).map(Lid));
        }
        let behind = |near: PortId| {
            let table = model.switch(near.node).map(|switch| switch.table.last());
            let entries = (0..)
                .map(Lid)
                .zip(table.into_iter().flat_map(|it| it.iter()));
            let lids = entries.filter(|&(_, &port)| port == near.number);
            (near, Vec::from_iter(lids.map(|(lid, _)| lid)))
        };
        let links = Vec::from_iter(model.blind_links().map(behind));
        for (near, lids) in &links {
            let is_shared = |lid| {
                links
                    .iter()
                    .any(|(other, lids)| other != near && lids.contains(lid))
            };
            let host = lids.first().copied().filter(|first| {
                first.0 % count == 0
                    && lids.iter().map(|lid| lid.0).eq(first.0..first.0 + count)
                    && !lids.iter().any(|lid| held.contains(lid) || is_shared(lid))
            });
            let Some(lid) = host else {
                model
                    .unseen
                    .extend(lids.iter().filter(|lid| !held.contains(lid)));
                continue;
            };
            let mut stored = self.records.stored.lids.iter();
            let owner = stored
                .find(|(_, range)| range.0 == lid)
                .map(|(&guid, _)| guid);
            let host = Absent {
                guid: owner
                    .filter(|&it| model.find_port(it).is_none())
                    .unwrap_or_default(),
                lid,
                rate: model.rate(*near),
                is_aggregation_node: false,
                left_at: None,
            };
            model.absent.insert(*near, host);
        }
    }

    /// Takes away the routes to what was never seen, once no silent device can hide it.
    pub(super) fn forget_the_unseen(&mut self) {
        let model = &mut self.model;
        if !model.unseen.is_empty() && model.blind_links().next().is_none() {
            model.unseen.clear();
            model.need_routes(Need::Switches);
            (model.switch_ids().into_iter()).for_each(|id| model.stir_station(id.port(0)));
            self.is_stirred = true;
        }
    }
}
