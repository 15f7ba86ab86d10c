//! What follows any news: admit, plan, roll out, publish, and see whether the manager is at rest.

use std::time::Duration;

use super::Manager;
use super::dispatch::{Purpose, Running};
use super::timers::{FIRST_REMINDER, Timer};
use crate::api::{Event, Output, Phase, Planned, SweepKind};
use crate::election::Role;
use crate::model::{self, Depth, Queue, Standing, Urgency};
use crate::publish::View;
use crate::report::{self, Problems};
use crate::want::Want;

/// How long a repair waits for a survey that keeps finding more.
const PATIENCE: Duration = Duration::from_millis(200);
/// A fabric that never rests gets a report this often.
const LONGEST_SWEEP: Duration = Duration::from_secs(10);
/// Gains wait this long for the next snapshot, so that a flood of them costs few.
const SNAPSHOT_PAUSE: Duration = Duration::from_millis(1);
const REPORT_PAUSE: Duration = Duration::from_millis(250);

impl Manager {
    pub(super) fn turn(&mut self) {
        self.drop_cancelled();
        self.follow_managers();
        (self.outputs).extend(self.model.news.strays.drain(..).map(Output::Doubt));
        if let Some(local) = self.model.local {
            self.identity.1 = self.model.info(local).lid();
        }
        if self.role.is_surveying() && !self.is_cut_off {
            self.survey();
        }
        self.drop_cancelled();
        if std::mem::take(&mut self.model.news.problems) {
            let retries = self
                .model
                .health
                .values()
                .filter_map(|health| health.retry_at);
            let is_surveying = self.role.is_surveying();
            self.timers
                .set(Timer::Retry, retries.min().filter(|_| is_surveying));
            self.timers
                .set(Timer::Damper, self.model.damper.next_release());
            self.timers
                .at_latest(Timer::Report, self.now + REPORT_PAUSE);
        }
        let is_at_rest = self.is_at_rest();
        if self.role.is_master() {
            self.publish_changes(is_at_rest);
        }
        if is_at_rest {
            self.rest();
        }
        let is_overlong = self
            .journal
            .started()
            .is_some_and(|then| self.now >= then + LONGEST_SWEEP);
        if is_overlong
            && self.term.rollout.has_served
            && self.role.is_master()
            && self.term.heavy.is_some()
        {
            self.end_sweep();
        }
        if self.role.is_master()
            && self.journal.started().is_none()
            && let Some(audits) = self.term.heavy.take()
        {
            self.sweep_heavily(audits);
        } else if is_at_rest
            && !self.planner.is_hurried
            && let Some(order) = self.awaited.take()
        {
            self.emit(Event::Settled(order));
        }
    }

    /// Whether no visit that routing should wait for is due or running in good time.
    pub(super) fn is_quiet(&self) -> bool {
        let is_urgent = |job: &Running| {
            matches!(job.purpose, Purpose::Visit(_, Urgency::Now)) && job.late_since.is_none()
        };
        self.model.local.is_some()
            && self.model.agenda.is_empty(Queue::Visits(Urgency::Now))
            && !self.jobs.iter().any(|(_, job)| is_urgent(job))
    }

    fn survey(&mut self) {
        let model = &self.model;
        let waits = model.news.routes.is_some()
            || !model.applicants.is_empty()
            || !model.claims.is_empty()
            || model.has_stranded()
            || self.lease.is_revoked;
        let is_quiet =
            (waits || !self.role.is_master()) && self.is_quiet() && !self.merge().pursue_claims();
        if is_quiet || !waits {
            self.term.is_impatient = false;
            self.timers.set(Timer::Patience, None);
        } else if self.term.rollout.has_served && !self.term.is_impatient {
            self.timers.at_latest(Timer::Patience, self.now + PATIENCE);
        }
        if is_quiet && self.model.has_stranded() {
            self.model.prune(self.now);
            self.drop_cancelled();
            self.follow_managers();
        }
        let has_seen_all = is_quiet && self.has_seen_all();
        if is_quiet && !has_seen_all {
            let ends = self.jobs.iter().map(|(_, job)| job.hides_until);
            let next = ends
                .filter(|&end| end > self.now && end < Duration::MAX)
                .min();
            next.into_iter()
                .for_each(|end| self.timers.at_latest(Timer::Turn, end));
        }
        if self.only_surveys {
            if has_seen_all {
                self.end_sweep();
            }
            return;
        }
        self.elect(has_seen_all);
        if !(self.term.may_write || self.is_dry && self.has_discovered) {
            return;
        }
        // Hosts may come in ahead of the survey, but what lies behind a new switch may be another's.
        let is_impatient = self.term.is_impatient;
        let are_hosts =
            || self.model.applicants.iter().all(|end| end.number != 0) && self.has_seen_all();
        if !self.model.applicants.is_empty() && (has_seen_all || is_impatient && are_hosts()) {
            self.admit();
        }
        if !self.role.is_surveying() {
            return;
        }
        if self.term.has_admitted && !self.is_dry {
            for id in std::mem::take(&mut self.model.uncleared) {
                self.model.visit(id.port(0), Depth::Examine, Urgency::Now);
            }
        }
        self.follow_store();
        if self.model.local.is_some_and(|own| {
            self.model
                .peer(own)
                .is_some_and(|far| self.model.is_switch(far.node))
        }) {
            for (mlid, receives) in std::mem::take(&mut self.term.wishes.unseated) {
                self.seat(mlid, self.identity.0, Some(receives));
            }
        }
        self.roll_out();
        if is_impatient || is_quiet && self.is_quiet() {
            self.plan();
        }
        self.heal();
    }

    fn roll_out(&mut self) {
        let (rollout, trees) = (&mut self.term.rollout, &mut self.term.wishes.trees);
        if !self.is_dry {
            rollout.advance(
                &mut self.model,
                trees,
                self.ordered,
                self.planner.is_repairing(),
            );
        }
    }

    fn plan(&mut self) {
        let is_ready = self
            .model
            .local
            .is_some_and(|local| self.model.standing(local) >= Standing::Admitted);
        let Some(need) = self
            .model
            .news
            .routes
            .filter(|_| is_ready && !self.planner.is_repairing())
        else {
            return;
        };
        if self.planner.due(need) > self.now {
            return self.timers.at_latest(Timer::Turn, self.planner.due(need));
        }
        if !self.is_dry && !self.term.rollout.may_replan(&self.want()) {
            return;
        }
        (
            self.model.news.routes,
            self.term.is_impatient,
            self.is_stirred,
        ) = (None, false, true);
        let routing = self.term.rollout.routing.clone();
        let want = Want {
            model: &self.model,
            policy: &self.policy,
            wishes: &self.term.wishes,
            routing: routing.as_deref(),
        };
        if let Some(job) = self
            .planner
            .plan(self.now, need, &want, &mut self.term.rollout)
        {
            self.journal.begin(SweepKind::Repair, self.now);
            self.journal.note(self.now, Phase::Route, 0);
            self.outputs.push_back(Output::Plan(job));
        }
    }

    fn heal(&mut self) {
        let is_calm =
            self.term.rollout.is_done() && self.model.news.routes.is_none() && !self.is_dry;
        let Some(routing) = self.term.rollout.routing.clone().filter(|_| is_calm) else {
            return;
        };
        match self.planner.heal_at(&routing, self.policy.config.rebalance) {
            Some(due) if due > self.now => self.timers.at_latest(Timer::Turn, due),
            Some(_) => self
                .outputs
                .push_back(Output::Plan(self.planner.heal(routing))),
            None => {}
        }
    }

    pub(super) fn take_routes(&mut self, planned: Planned) {
        if self.planner.is_repairing() {
            self.journal.note(self.now, Phase::Route, 0);
        }
        let old = self.term.rollout.routing.clone();
        let Some(routing) =
            self.planner
                .deliver(self.now, planned, &mut self.model, &mut self.term.rollout)
        else {
            return;
        };
        self.journal.counters.routing_fallbacks +=
            u64::from(routing.fell_back && old.as_ref().is_none_or(|old| !old.fell_back));
        let is_news =
            old.is_none_or(|old| old.engine != routing.engine || old.adopted != routing.adopted);
        let level = if is_news {
            log::Level::Info
        } else {
            log::Level::Debug
        };
        log::log!(
            level,
            "routing engine {}: {}",
            routing.engine,
            routing.reason
        );
        let frozen = routing.fabric.switches.iter().filter(|it| it.is_frozen);
        log::debug!(
            "{} switches, {} waves, {} routes stalled, reordered: {}, frozen: {:?}",
            routing.tables.len(),
            routing.waves.len(),
            routing.verdict.stalled,
            routing.is_reordered,
            Vec::from_iter(frozen.map(ToString::to_string))
        );
        self.journal.counters.routes_withdrawn += routing.withdrawn as u64;
        if routing.withdrawn > 0 {
            log::warn!(
                "{} table entries are cleared for a moment, since no other order of writes is free of loops",
                routing.withdrawn
            );
        }
    }

    /// Whether all has been done that can be, apart from retries and reading back.
    fn is_at_rest(&self) -> bool {
        let model = &self.model;
        let is_busy = |job: &Running| {
            let station = self
                .station_of(job)
                .and_then(|station| model.station(station));
            let is_awaited = station.is_some_and(|it| {
                it.is_stirred && job.late_since.is_none()
                    || it
                        .visit
                        .is_some_and(|(_, urgency)| urgency != Urgency::Idle)
            });
            match job.purpose {
                Purpose::Audit(..) | Purpose::Visit(_, Urgency::Idle) => is_awaited,
                Purpose::Ask(_) | Purpose::Acknowledge => false,
                _ => true,
            }
        };
        let is_deciding = match self.role {
            Role::Master(_) => !self.term.may_write,
            Role::Discovering { .. } if self.is_dry => !self.has_discovered,
            Role::Discovering { .. } => return self.journal.started().is_none(),
            _ => return true,
        };
        !is_deciding
            && [
                Queue::Visits(Urgency::Now),
                Queue::Visits(Urgency::Sweep),
                Queue::Writes,
            ]
            .into_iter()
            .all(|it| model.agenda.is_empty(it))
            && model.news.routes.is_none()
            && !self.planner.is_repairing()
            && !self.records.is_awaited()
            && !self.is_stirred
            && !self.jobs.iter().any(|(_, job)| is_busy(job))
            && self.applicants().is_empty()
    }

    fn rest(&mut self) {
        self.model
            .health
            .values_mut()
            .for_each(model::Health::forget_unwanted);
        self.model.health.retain(|_, health| !health.is_clear());
        if self.role.is_master() {
            self.store_keys();
            self.forget_the_unseen();
            if std::mem::take(&mut self.model.news.has_unknown_cells)
                && !self.timers.is_set(Timer::Scrub)
            {
                self.timers.set(Timer::Scrub, Some(self.now));
            }
        }
        if self.journal.started().is_some() {
            self.end_sweep();
        } else if self.timers.is_set(Timer::Report) {
            self.report();
        }
    }

    pub(super) fn end_sweep(&mut self) {
        if self.is_dry {
            self.publish();
            if !self.only_surveys {
                self.changes = report::changes(&self.want(), &self.term.rollout);
            }
            self.role = Role::Resting;
            self.cancel_where(|_, _| true);
            if self.only_surveys {
                self.journal.abort();
                return;
            }
        }
        self.report();
        let is_routed = self.planner.error.is_none() && self.term.rollout.routing.is_some();
        let (problems, census) = match self.is_dry {
            true => (&[][..], None),
            false => (&self.problems.list[..], Some(self.publisher.census)),
        };
        let report = self.journal.finish(self.now, is_routed, problems, census);
        if !std::mem::replace(&mut self.term.has_swept, true) && self.role.is_master() {
            self.model.news.has_members = !self.model.members.is_empty();
            // Any manager that finds a cold fabric clears PortStateChange, and no switch could send a
            // trap then. So where there is another, a cable may have come or moved with no trace.
            if self.term.was_cold && !self.electorate.guids().is_empty()
                || self.model.may_lack_changes
            {
                self.term.heavy.get_or_insert(false);
            }
        }
        if std::mem::take(&mut self.model.news.has_members) {
            self.term.reminders = 0;
            (self.timers).set(Timer::Reminder, Some(self.now + FIRST_REMINDER));
        }
        self.emit(Event::Swept(report));
    }

    fn publish_changes(&mut self, is_at_rest: bool) {
        let news = &self.model.news;
        if !self.term.rollout.has_served || news.nodes.is_empty() && self.publisher.is_current {
            return;
        }
        let due = self.publisher.published_at + SNAPSHOT_PAUSE;
        // The SA must hear of a loss before the host is back.
        if is_at_rest || news.has_losses || !self.publisher.is_current || due <= self.now {
            self.publish();
        } else {
            self.timers.at_latest(Timer::Turn, due);
        }
    }

    pub(super) fn publish(&mut self) {
        let mut changed = std::mem::take(&mut self.model.news.nodes);
        if !self.publisher.is_current {
            changed.extend(self.model.ids());
        }
        (self.model.news.has_losses, self.publisher.published_at) = (false, self.now);
        let (model, policy, routing) = (
            &self.model,
            &*self.policy,
            self.term.rollout.routing.as_deref(),
        );
        let view = View {
            model,
            policy,
            routing,
            is_masters: self.role.is_master(),
        };
        let managers = self.electorate.known_managers(model, self.own_info());
        let mut events = self.publisher.publish(&view, &changed, managers);
        events.retain(|event| {
            self.term.has_swept
                || !matches!(
                    event,
                    Event::Link { up: true, .. } | Event::Port { up: true, .. }
                )
        });
        let want = Want {
            model,
            policy,
            routing,
            wishes: &self.term.wishes,
        };
        if self.problems.follow(&want, &changed) || events.len() > 1 {
            self.timers
                .at_latest(Timer::Report, self.now + REPORT_PAUSE);
        }
        self.journal.is_noteworthy |= events.len() > 1;
        for event in events {
            self.link_log.note(&event);
            self.emit(event);
        }
    }

    /// Logs the links that came and went, and brings the problems up to date.
    pub(super) fn report(&mut self) {
        self.timers.set(Timer::Report, None);
        self.link_log.flush();
        let (wishes, routing) = (&self.term.wishes, self.term.rollout.routing.as_deref());
        let want = Want {
            model: &self.model,
            policy: &self.policy,
            wishes,
            routing,
        };
        let mut problems = self.problems.of_fabric(&want);
        if self.is_cut_off {
            problems = vec![Problems::cut_off()];
        } else if self.publisher.is_current {
            problems.extend(self.problems.of_members(&want));
        }
        problems.extend(Problems::of_routes(&want, self.planner.error.as_ref()));
        problems.extend(self.electorate.problems(&self.policy.config));
        let subnet = self.publisher.lock.current();
        for lid in self.traps.babblers() {
            let port = subnet
                .port_by_lid(lid)
                .map(|port| (&subnet.nodes()[port.node], port.number));
            let place = port.map(|(node, number)| {
                model::place(&self.policy, (node.guid(), number), &node.description)
            });
            problems.push(Problems::babbler(place, lid));
        }
        if self.problems.record(problems) {
            self.emit(Event::ProblemsChanged);
        }
    }
}
