//! Laying and cutting cables, and the directed routes that follow. The cost follows the switches
//! whose routes change.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use rsm_routing::is_aggregation_node;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{DirectedPath, PortState};

use super::device::{Standing, Way};
use super::graph::{Absent, CutOff, Former, Model, Need};
use super::station::{Depth, Urgency};

impl Model {
    /// The path to the device at a station.
    pub(crate) fn path(&self, station: PortId) -> Option<DirectedPath> {
        let path = self.get(station.node)?.way.as_ref()?.path;
        match station.number {
            0 => Some(path),
            number => path.then(number).filter(|_| self.forwards(station)),
        }
    }

    /// An adapter sends only through the port that the manager runs on.
    fn forwards(&self, near: PortId) -> bool {
        self.is_switch(near.node) || self.local == Some(near)
    }

    /// The last device that the path to a station crosses.
    pub(crate) fn before(&self, station: PortId) -> Option<NodeId> {
        match station.number {
            0 => Some(self.get(station.node)?.way.as_ref()?.entry?.node),
            _ => Some(station.node),
        }
    }

    fn is_entry(&self, near: PortId, far: PortId) -> bool {
        (self[far.node].way.as_ref()).is_some_and(|way| way.entry == Some(near))
    }

    /// Whether directed routes reach `near` through its own cable.
    pub(crate) fn is_entered_by(&self, near: PortId) -> bool {
        self.peer(near).is_some_and(|far| self.is_entry(far, near))
    }

    pub(crate) fn set_local(&mut self, local: PortId) {
        self.local = Some(local);
        self[local.node].way = Some(Box::new(Way {
            path: DirectedPath::LOCAL,
            entry: None,
            cost: (0, 0),
        }));
        self.visit(local.node.port(0), Depth::Deep, Urgency::Now);
    }

    /// Cables two ports that have no cable.
    pub(crate) fn lay(&mut self, near: PortId, far: PortId) {
        for (end, other) in [(near, far), (far, near)] {
            if let Some(port) = self.port_mut(end) {
                port.peer = Some(other);
            }
            self.claims.remove(&end);
            self.formerly.remove(&end);
            self.news.nodes.insert(end.node);
            if let Some(health) = self.health.get_mut(&end) {
                (health.verdict, self.news.problems) = (None, true);
                health.note_answer();
            }
        }
        [near, far].into_iter().for_each(|end| self.stir(end));
        // Any other host that moves is admitted anew, and gets its routes then.
        let is_own = self.local.is_some_and(|own| {
            [near, far].contains(&own) && self.standing(own) >= Standing::Admitted
        });
        if self.is_trunk(near) || is_own {
            self.need_routes(Need::Switches);
        }
        self.spread([near.node, far.node], &BTreeSet::new());
    }

    /// Takes the cable out of `near`. A host goes with its cable, but leaves its routes for a while.
    pub(crate) fn cut(&mut self, now: Duration, near: PortId) -> Option<PortId> {
        let far = self.peer(near)?;
        if self.is_trunk(near) {
            self.need_routes(Need::Switches);
        }
        let (mut orphans, mut hosts) = (Vec::new(), Vec::new());
        for (end, other) in [(near, far), (far, near)] {
            let former = Former {
                port: self.key(other),
                description: self[other.node].description,
                was_entry: self.is_entry(end, other),
            };
            orphans.extend(former.was_entry.then_some(other.node));
            if self.station_of(other) == Some(end) {
                hosts.push(other);
                let absent = self.resident(end).map(|it| Absent {
                    left_at: Some(now),
                    ..it
                });
                self.absent.extend(absent.map(|absent| (end, absent)));
            }
            if self.forwards(end) {
                self.formerly.insert(end, former);
            }
        }
        for end in [near, far] {
            self.port_mut(end)?.peer = None;
            self.vacate(end);
            self.stir(end);
            self.news.nodes.insert(end.node);
        }
        self.news.has_losses = true;
        hosts.into_iter().for_each(|host| self.remove_port(host));
        self.find_other_ways(orphans);
        Some(far)
    }

    /// The host at a switch port that routing is to know of.
    pub(crate) fn resident(&self, near: PortId) -> Option<Absent> {
        let host = self.peer(near).filter(|far| !self.is_switch(far.node));
        let host = host
            .filter(|&far| self.is_switch(near.node) && self.standing(far) >= Standing::Admitted);
        let present = host.and_then(|far| {
            Some(Absent {
                guid: self.port(far)?.guid,
                lid: self.lid(far),
                rate: self.rate(far),
                is_aggregation_node: is_aggregation_node(&self[far.node].description.text()),
                left_at: None,
            })
        });
        present.or_else(|| self.absent.get(&near).copied())
    }

    /// Removes an end port with all its cables, and returns the stations that led to it.
    pub(crate) fn evict(&mut self, now: Duration, end: PortId) -> Vec<PortId> {
        let cables = self.cables(end.node);
        let cables: Vec<_> = cables
            .filter(|&(near, _)| self.end_port_of(near) == end)
            .collect();
        for &(near, far) in &cables {
            let host = self
                .port(far)
                .filter(|_| end.number == 0 && self.agent(near) == Some(far));
            let host = host.filter(|host| host.state() == PortState::ACTIVE);
            if let Some((guid, Some(keys))) = host.map(|it| (it.guid, it.keys.last().clone())) {
                let host = CutOff {
                    node: self[far.node].info,
                    port: far.number,
                    description: self[far.node].description,
                    keys,
                    since: now,
                    was_member: false,
                };
                self.cut_off.insert(guid, host);
            }
            self.cut(now, near);
        }
        if self.port(end).is_some() {
            self.remove_port(end);
            self.need_routes(Need::Switches);
        }
        let stations = cables.into_iter().map(|(_, far)| far);
        stations
            .filter(|&far| self.station(far).is_some())
            .collect()
    }

    /// Removes what no cable leads to any more.
    pub(crate) fn prune(&mut self, now: Duration) {
        while let Some(id) = self.stranded.pop_first() {
            self.evict(now, id.port(0));
        }
    }

    pub(crate) fn has_stranded(&self) -> bool {
        !self.stranded.is_empty()
    }

    /// Finds the paths to a switch and behind it again, as its health has changed.
    pub(crate) fn reconsider(&mut self, id: NodeId) {
        if self.before(id.port(0)).is_some() {
            self.find_other_ways(vec![id]);
        }
    }

    fn find_other_ways(&mut self, mut open: Vec<NodeId>) {
        let mut orphans = BTreeSet::new();
        while let Some(id) = open.pop() {
            let behind = self
                .cables(id)
                .filter(|&(near, far)| self.is_entry(near, far));
            open.extend(behind.map(|(_, far)| far.node));
            orphans.insert(id);
        }
        for &id in &orphans {
            self[id].way = None;
            self.stranded.insert(id);
            self.news.has_broken_paths = true;
        }
        let border = orphans.iter().flat_map(|&id| self.cables(id));
        let border: BTreeSet<_> = border.map(|(_, far)| far.node).collect();
        self.spread(border, &orphans);
    }

    /// Offers the neighbours of these nodes paths through them, and so on outward.
    fn spread(&mut self, from: impl IntoIterator<Item = NodeId>, orphans: &BTreeSet<NodeId>) {
        let cost = |model: &Self, id: NodeId| Some(model.get(id)?.way.as_ref()?.cost);
        let mut open: BinaryHeap<_> = (from.into_iter())
            .filter_map(|id| Some(Reverse((cost(self, id)?, id))))
            .collect();
        while let Some(Reverse((so_far @ (doubts, hops), id))) = open.pop() {
            if cost(self, id) != Some(so_far) {
                continue;
            }
            let is_unsound = self
                .health(id.port(0))
                .is_some_and(|it| !it.is_responsive());
            for near in (1..=self[id].info.port_count()).map(|number| id.port(number)) {
                let Some(far) = self.peer(near).filter(|far| self.is_switch(far.node)) else {
                    continue;
                };
                let health = self.health(far.node.port(0));
                let is_shunned = health.is_some_and(|it| it.shunned_entry == Some(near));
                let offer = (
                    doubts + u8::from(is_unsound) + u8::from(is_shunned),
                    hops + 1,
                );
                let held = cost(self, far.node);
                if held.is_none_or(|held| offer < held)
                    && let Some(path) = self.path(near)
                {
                    let entry = Some(near);
                    self[far.node].way = Some(Box::new(Way {
                        path,
                        entry,
                        cost: offer,
                    }));
                    self.stranded.remove(&far.node);
                    open.push(Reverse((offer, far.node)));
                    if held.is_none() && !orphans.contains(&far.node) {
                        self.wake(far.node);
                    }
                }
            }
        }
    }

    /// Anything may have happened to a switch that was out of reach.
    fn wake(&mut self, id: NodeId) {
        self.visit(id.port(0), Depth::Examine, Urgency::Now);
        for number in 1..=self[id].info.port_count() {
            self.amend(id.port(number), |_| {});
        }
    }
}
