//! Puts work on the agenda, and takes it off.

use rsm_subnet::{NodeId, PortId};

use super::graph::{Model, is_up};
use super::station::{Audit, Depth, Queue, Station, Urgency};

/// Probes through one switch at a time, which keeps them from meeting at one neighbour.
const PROBES: u8 = 4;

impl Model {
    pub(crate) fn station(&self, id: PortId) -> Option<&Station> {
        self.get(id.node)?.stations.get(usize::from(id.number))
    }

    /// Changes a station, and queues whatever work it then has.
    pub(crate) fn amend(&mut self, id: PortId, change: impl FnOnce(&mut Station)) {
        let device = self.devices.get_mut(id.node.index());
        let Some(station) = device.and_then(|it| it.stations.get_mut(usize::from(id.number)))
        else {
            return;
        };
        change(station);
        if station.is_audited && (station.is_stirred || station.is_in_doubt()) {
            station.is_audited = false;
            self.agenda.cancelled.extend(station.job);
        }
        let visits = station.visit.map(|(_, urgency)| Queue::Visits(urgency));
        for queue in visits.into_iter().chain([Queue::Writes, Queue::Audits]) {
            let bit = 1 << queue.index();
            if station.job.is_none() && station.queued & bit == 0 && station.has_work(queue) {
                station.queued |= bit;
                self.agenda.queues[queue.index()].push_back(id);
            }
        }
    }

    /// The next station at which that kind of work can start. Those passed over are queued again
    /// when their job ends, their path returns or a probe beside them ends.
    pub(crate) fn next_in(&mut self, queue: Queue) -> Option<PortId> {
        while let Some(id) = self.agenda.queues[queue.index()].pop_front() {
            let Some(device) = self.devices.get_mut(id.node.index()) else {
                continue;
            };
            let Some(station) = device.stations.get_mut(usize::from(id.number)) else {
                continue;
            };
            station.queued &= !(1 << queue.index());
            let can_start = station.job.is_none() && station.has_work(queue);
            let is_probe = id.number != 0 && matches!(queue, Queue::Visits(_));
            let probes = device.stations.iter().filter(|other| other.holds_probe);
            if can_start && device.way.is_some() && !(is_probe && probes.count() >= PROBES.into()) {
                return Some(id);
            }
        }
        None
    }

    /// Lets the next probe through the same switch start.
    pub(crate) fn release_probe(&mut self, id: PortId) {
        if !self.station(id).is_some_and(|station| station.holds_probe) {
            return;
        }
        self.amend(id, |station| station.holds_probe = false);
        let stations = (0..=u8::MAX).zip(&self[id.node].stations).skip(1);
        let waiting = stations.filter(|(_, it)| it.job.is_none() && it.visit.is_some());
        let waiting = waiting.filter(|(_, it)| it.queued & 0b111 == 0);
        // The most urgent, and among those the next in turn.
        let rank = |&(number, it): &(u8, &Station)| {
            (
                it.visit.map(|(_, urgency)| urgency),
                id.number.wrapping_sub(number),
            )
        };
        if let Some((number, _)) = waiting.max_by_key(rank) {
            self.amend(id.node.port(number), |_| {});
        }
    }

    pub(crate) fn visit(&mut self, id: PortId, depth: Depth, urgency: Urgency) {
        self.amend(id, |station| {
            let (deep, urgent) = station.visit.unwrap_or((depth, urgency));
            station.visit = Some((deep.max(depth), urgent.max(urgency)));
        });
    }

    /// Polls each switch on the way to a station: if a cable there has gone, that finds it.
    pub(crate) fn poll_path(&mut self, id: PortId) {
        let mut next = self.before(id);
        while let Some(node) = next {
            if !self.has_missed(node.port(0)) {
                self.visit(node.port(0), Depth::Poll, Urgency::Now);
            }
            next = self.before(node.port(0));
        }
    }

    /// Has a port compared with what is wanted, as that or the port has changed.
    pub(crate) fn stir(&mut self, id: PortId) {
        if let Some(port) = self.port_mut(id) {
            port.is_set_up = false;
        }
        self.nudge(id);
    }

    /// Has a port's state considered again, as something that it waited for has happened.
    pub(crate) fn nudge(&mut self, id: PortId) {
        if let Some(port) = self.port_mut(id) {
            port.is_stirred = true;
        }
        if let Some(station) = self.station_of(id) {
            self.stir_station(station);
        }
    }

    /// Nudges both ends of each link of a node that is not Active yet.
    pub(crate) fn nudge_links(&mut self, id: NodeId) {
        let cables = self.cables(id).chain([(id.port(0), id.port(0))]);
        let idle = cables.filter(|&(near, far)| {
            self.is_link(near) && !(self.is_active(near) && self.is_active(far))
        });
        for (near, far) in idle.collect::<Vec<_>>() {
            self.nudge(near);
            self.nudge(far);
        }
    }

    pub(crate) fn nudge_neighbours(&mut self, id: NodeId) {
        for (_, far) in Vec::from_iter(self.cables(id)) {
            self.nudge(far);
        }
    }

    pub(crate) fn stir_station(&mut self, id: PortId) {
        self.amend(id, |station| station.is_stirred = true);
    }

    pub(crate) fn stir_block(&mut self, id: NodeId, block: u16) {
        if let Some(blocks) = self
            .switch_mut(id)
            .and_then(|it| it.stirred_blocks.as_mut())
        {
            blocks.insert(block);
        }
        self.stir_station(id.port(0));
    }

    pub(crate) fn stir_node(&mut self, id: NodeId) {
        (0..=self[id].info.port_count()).for_each(|number| self.stir(id.port(number)));
    }

    pub(crate) fn stir_all(&mut self) {
        self.ids().into_iter().for_each(|id| self.stir_node(id));
    }

    /// Whether a port has a link, and nothing says what is at its far end or why it is not in use.
    fn is_unexplained(&self, id: PortId) -> bool {
        is_up(&self.info(id))
            && self.peer(id).is_none()
            && self
                .health(id)
                .is_none_or(|health| health.retry_at.is_none())
            && !self.damper.is_damped(self.key(id))
    }

    /// Has a device read back, and for a switch its hosts too.
    pub(crate) fn audit(&mut self, id: PortId, audit: Audit) {
        let last = if id.number == 0 && audit != Audit::Inherited {
            self[id.node].info.port_count()
        } else {
            id.number
        };
        for id in (id.number..=last).map(|number| id.node.port(number)) {
            if self.agent(id).is_some() {
                self.amend(id, |station| station.audit = station.audit.max(Some(audit)));
            } else if self.is_unexplained(id) {
                self.visit(id, Depth::Examine, Urgency::Idle);
            }
        }
    }

    pub(crate) fn cancel(&mut self, id: PortId) {
        let job = self.station(id).and_then(|station| station.job);
        self.agenda.cancelled.extend(job);
    }
}
