//! Puts what jobs found into the model, and settles who is who.

mod cables;
mod readings;
mod steps;

use std::time::Duration;

use rsm_config::Policy;
use rsm_routing::Routing;
use rsm_subnet::PortId;
use rsm_wire::DirectedPath;

pub(crate) use steps::differing_fields;

use crate::api::ProblemKind;
use crate::jobs::Fault;
use crate::model::{Depth, Model, Need, Urgency, Verdict};
use crate::want::{Want, Wishes};

pub(crate) struct Merge<'a> {
    pub(crate) model: &'a mut Model,
    pub(crate) now: Duration,
    pub(crate) policy: &'a Policy,
    pub(crate) wishes: &'a Wishes,
    pub(crate) routing: Option<&'a Routing>,
}

impl Merge<'_> {
    fn want(&self) -> Want<'_> {
        let Self {
            policy,
            wishes,
            routing,
            ..
        } = *self;
        Want {
            model: self.model,
            policy,
            wishes,
            routing,
        }
    }

    /// The device at a station has answered.
    fn hear(&mut self, station: PortId) {
        if self
            .model
            .health(station)
            .is_some_and(|health| !health.is_responsive())
        {
            self.model.health_mut(station).note_answer();
            self.reconsider(station);
            if let Some(end) = self.model.agent(station) {
                self.model.stir_node(end.node);
            }
        }
    }

    fn reconsider(&mut self, station: PortId) {
        if station.number == 0 {
            self.model.reconsider(station.node);
            self.model.nudge_neighbours(station.node);
        }
    }

    /// The device at a station is late, although the one before it has answered since.
    pub(crate) fn suspect(&mut self, station: PortId) {
        if self
            .model
            .health(station)
            .is_none_or(|health| health.is_responsive())
        {
            self.model.health_mut(station).is_suspect = true;
            self.reconsider(station);
        }
    }

    pub(crate) fn fail(&mut self, station: PortId, fault: Fault) {
        let is_own = self.model.own_station() == Some(station);
        let trunk = self
            .model
            .peer(station)
            .filter(|_| self.model.is_trunk(station));
        match (fault, trunk) {
            (Fault::Stale, _) => self.model.visit(station, Depth::Examine, Urgency::Now),
            _ if is_own => self.miss(station),
            (Fault::Astray, _) => self.doubt_the_way(station),
            // The switch has a record of its own, and only a link in use can be taken on trust.
            (Fault::Silent, Some(far)) if self.model.is_active(station) => {
                self.model
                    .visit(far.node.port(0), Depth::Poll, Urgency::Sweep);
            }
            (Fault::Silent, Some(_)) => {
                self.unplug(station);
                self.miss(station);
            }
            (Fault::Silent, None) => self.miss(station),
            (Fault::Untrue(untruth), _) => {
                let verdict = Verdict {
                    kind: ProblemKind::Lying,
                    text: format!("{untruth}; it is left out"),
                    cure: "restart the device, or replace it",
                };
                self.bar(station, &verdict);
            }
        }
    }

    fn miss(&mut self, station: PortId) {
        let entry = self.model[station.node]
            .way
            .as_ref()
            .and_then(|way| way.entry);
        let health = self.model.health_mut(station);
        let was_silent = health.is_silent();
        health.note_miss(self.now);
        health.shunned_entry = entry.filter(|_| station.number == 0);
        if !health.is_silent() {
            self.model.visit(station, Depth::Examine, Urgency::Now);
            if let Some(before) = self.model.before(station) {
                self.model.visit(before.port(0), Depth::Poll, Urgency::Now);
            }
        } else {
            self.model.claims.remove(&station);
            if !was_silent {
                self.model.stir(station);
            }
            if !was_silent && station.number == 0 {
                self.model.need_routes(Need::Switches);
            }
        }
        self.reconsider(station);
    }

    pub(crate) fn note_too_far(&mut self, station: PortId) {
        let text = format!(
            "is more than {} hops away; it is left out",
            DirectedPath::MAX_HOPS
        );
        let cure = "move the manager, or add a shorter way";
        self.bar(
            station,
            &Verdict {
                kind: ProblemKind::OverLimit,
                text,
                cure,
            },
        );
    }

    /// Has a station read again, with each cable on the way there.
    fn doubt_the_way(&mut self, station: PortId) {
        self.model.visit(station, Depth::Examine, Urgency::Now);
        self.model.poll_path(station);
        let mut next = station.node;
        while let Some(entry) = self.model[next].way.as_ref().and_then(|way| way.entry) {
            self.model.visit(entry, Depth::Examine, Urgency::Now);
            next = entry.node;
        }
    }

    /// Leaves out the device at a station, and has it tried again later through each of its cables.
    pub(crate) fn bar(&mut self, station: PortId, verdict: &Verdict) {
        let stations = match station.number {
            0 => self.model.evict(self.now, station),
            _ => {
                self.unplug(station);
                vec![station]
            }
        };
        for station in stations {
            self.model.claims.remove(&station);
            let health = self.model.health_mut(station);
            health.note_answer();
            health.condemn(self.now, verdict.clone());
            self.model.stir(station);
        }
    }
}
