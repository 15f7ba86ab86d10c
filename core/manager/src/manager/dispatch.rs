//! Starts jobs as the window has room, and hands their results to the model.

use std::rc::Rc;
use std::time::Duration;

use rsm_subnet::PortId;
use rsm_wire::{DirectedPath, Guid, PortState};

use super::Manager;
use super::timers::Timer;
use crate::api::{Order, Output, SweepKind};
use crate::diff::{self, Step};
use crate::election::{Contest, Role};
use crate::jobs::{self, Checks, Known, Line, Next, Outcome, Task};
use crate::model::{Audit, Depth, Item, JobId, PortKey, Queue, Urgency};
use crate::rollout::Terms;
use crate::smp::{Answer, Progress, Share, Target};

/// Visits that start ahead of jobs which are waiting to send.
const MOST_VISITS: usize = 64;

pub(super) struct Running {
    task: Task,
    pub(super) purpose: Purpose,
    /// By GUID, as its node may leave and another take the ID.
    station: Option<PortKey>,
    path: Option<DirectedPath>,
    share: Share,
    started: Duration,
    /// Since when it has waited too long. Nothing but a sweep's report then waits for it.
    pub(super) late_since: Option<Duration>,
    /// Until when it may yet find a device that holds a LID, or another master.
    pub(super) hides_until: Duration,
}

#[derive(Clone)]
pub(super) enum Purpose {
    OwnPort,
    Visit(Depth, Urgency),
    /// `planted` is the order as of which it brings a switch's trees up to date.
    Write {
        steps: Rc<[Step]>,
        planted: Option<Order>,
    },
    Audit(Rc<[Step]>, Audit),
    Ask(Guid),
    HandOver,
    Acknowledge,
}

impl Purpose {
    pub(super) fn is_about_the_fabric(&self) -> bool {
        !matches!(self, Self::OwnPort | Self::HandOver | Self::Acknowledge)
    }
}

impl Manager {
    pub(super) fn target(&self, station: PortId) -> Option<Target> {
        let model = &self.model;
        let (guess, end) = (
            self.keyring.guess(model.likely_key),
            model.agent(station).or(model.peer(station)),
        );
        Some(Target::directed(
            model.path(station)?,
            end.map_or(guess, |end| model.m_key_of(end, guess)),
        ))
    }

    pub(super) fn spawn<F: Future<Output = Outcome> + 'static>(
        &mut self,
        purpose: Purpose,
        station: Option<PortId>,
        target: Target,
        job: impl FnOnce(Line) -> F,
    ) -> JobId {
        let health = station.and_then(|station| self.model.health(station));
        let share = match purpose {
            _ if health.is_some_and(|it| it.has_missed() || it.is_given_up()) => Share::Slow,
            Purpose::Audit(..) | Purpose::Visit(_, Urgency::Sweep) => Share::Back,
            _ => Share::Front,
        };
        let id = JobId(self.jobs.insert(Running {
            task: Task::new(target, job),
            purpose,
            station: station.map(|station| self.model.key(station)),
            path: target.path,
            share,
            started: self.now,
            late_since: (share == Share::Slow).then_some(self.now),
            hides_until: Duration::ZERO,
        }));
        self.resume(id, None);
        id
    }

    fn resume(&mut self, id: JobId, answers: Option<Vec<Answer>>) {
        let job = &mut self.jobs[id.0];
        job.late_since.take_if(|_| job.share != Share::Slow);
        match job.task.resume(answers) {
            Next::Asks(batch) => self.window.submit(id, job.share, batch),
            Next::Done(outcome) => self.finish(id, outcome),
        }
    }

    pub(super) fn station_of(&self, job: &Running) -> Option<PortId> {
        self.model.find_key(job.station?)
    }

    pub(super) fn follow_job(&mut self, progress: Progress) {
        progress
            .heard
            .into_iter()
            .for_each(|asked_at| self.lease.renew(asked_at));
        if let Some(station) = self
            .station_of(&self.jobs[progress.job.0])
            .filter(|_| progress.was_resent)
        {
            self.later(Some(station), None, Some(Audit::Whole));
        }
        if progress.answers.is_some() {
            self.resume(progress.job, progress.answers);
            self.drop_cancelled();
        }
    }

    /// The next request, from a job in hand or from a new one. The most pressing goes first.
    pub(super) fn next_request(&mut self) -> Option<Output> {
        loop {
            let is_surveying = self.window.has_room() && self.jobs.len() < MOST_VISITS;
            if is_surveying && self.start_from(&[Queue::Visits(Urgency::Now)])
                || self.start_from(&[Queue::Visits(Urgency::Idle)])
            {
                continue;
            }
            if let Some(request) = self.send(Share::Front).or_else(|| self.send(Share::Slow)) {
                return Some(request);
            }
            if !self.window.has_room() {
                return None;
            }
            if self.lease.is_dormant && !self.model.agenda.is_empty(Queue::Writes) {
                if self.jobs.is_empty() {
                    self.read_own_port(Urgency::Idle);
                }
                if self.start_from(&[Queue::Visits(Urgency::Now), Queue::Visits(Urgency::Idle)]) {
                    continue;
                }
            } else if self.start_from(&[Queue::Visits(Urgency::Now), Queue::Writes]) {
                continue;
            }
            // What the last decisions have made possible comes before idle work.
            if self.is_stirred {
                return None;
            }
            if let Some(request) = self.send(Share::Back) {
                return Some(request);
            }
            if !self.start_from(&[Queue::Visits(Urgency::Sweep), Queue::Audits]) {
                return None;
            }
        }
    }

    fn send(&mut self, share: Share) -> Option<Output> {
        let (id, request) = self.window.next(self.now, share)?;
        let is_visit = match self.jobs[id.0].purpose {
            Purpose::Audit(..) | Purpose::Visit(_, Urgency::Idle) => None,
            ref purpose => Some(!matches!(purpose, Purpose::Write { .. })),
        };
        if let Output::Request { smp, .. } = &request {
            self.journal.count(self.now, smp, is_visit);
        }
        Some(request)
    }

    /// Says whether a job has started.
    fn start_from(&mut self, queues: &[Queue]) -> bool {
        for &queue in queues {
            self.is_stirred |= !self.model.agenda.is_empty(queue);
            while let Some(station) = self.model.next_in(queue) {
                let job = match queue {
                    Queue::Visits(_) => self.start_visit(station),
                    Queue::Writes if self.only_surveys => None,
                    Queue::Writes => self.start_write(station),
                    Queue::Audits => self.start_audit(station),
                };
                if job.is_some() {
                    self.model.amend(station, |it| {
                        (it.job, it.is_visited, it.is_audited) = (
                            job,
                            matches!(queue, Queue::Visits(_)),
                            queue == Queue::Audits,
                        );
                    });
                    return true;
                }
            }
        }
        false
    }

    fn start_visit(&mut self, station: PortId) -> Option<JobId> {
        let (depth, urgency) = self.model.station(station)?.visit?;
        self.model.amend(station, |it| it.visit = None);
        let (model, ring, is_dry) = (&self.model, self.keyring.clone(), self.is_dry);
        // A silent switch's ports are unread, though its neighbours may have shown their cables.
        if station.number != 0
            && model.state(station) < PortState::INIT
            && model.peer(station).is_none()
        {
            return None;
        }
        let Some(target) = self.target(station) else {
            self.merge().note_too_far(station);
            return None;
        };
        let agent = model
            .agent(station)
            .and_then(|end| Some((end, model.port(end)?)));
        let entry = model[station.node].way.as_ref()?.entry;
        let is_new = match station.number {
            0 => model
                .switch(station.node)
                .map_or(agent?.1.state() == PortState::NO_CHANGE, |it| !it.is_read),
            _ => model.peer(station).is_none(),
        };
        let is_in_use = if station.number == 0 {
            entry.is_none_or(|it| model.is_active(it))
        } else {
            model.is_active(station)
        };
        let hides_until = match urgency {
            Urgency::Now if is_dry || is_new && is_in_use => Duration::MAX,
            Urgency::Now
                if (!self.term.has_admitted || self.lease.has_lapsed)
                    && !model.has_missed(station) =>
            {
                self.now + self.window.timeout()
            }
            _ => Duration::ZERO,
        };
        let purpose = Purpose::Visit(depth, urgency);
        let id = if station.number == 0 {
            let (end, port) = agent?;
            let has_change = model
                .switch(end.node)
                .is_some_and(|it| it.has_unread_change);
            let depth = if has_change {
                depth.max(Depth::Examine)
            } else {
                depth
            };
            let may_clear = self.term.may_write && self.term.has_admitted;
            // The bit belongs to the master, unless the fabric has never had one.
            let is_cold = !model.seems_managed
                && self.role.is_surveying()
                && !is_dry
                && !self.lease.is_revoked;
            let known = Known {
                node: model[end.node].info,
                entry: entry
                    .and_then(|entry| model.peer(entry))
                    .map(|port| port.number),
                end_port: (end.number, *port.info.last()),
                port_guid: port.guid,
                switch: model.switch(end.node).map(|switch| *switch.info.last()),
                is_strange: is_new || model.has_missed(station),
                may_clear: [may_clear || is_cold, may_clear],
            };
            self.spawn(purpose, Some(station), target, async move |line| {
                Outcome::Examined(jobs::examine(line, ring, known, depth).await)
            })
        } else {
            let known = agent.map(|(_, port)| (port.guid, *port.info.last()));
            self.spawn(purpose, Some(station), target, async move |line| {
                Outcome::Probed(jobs::probe(line, ring, known, is_dry).await)
            })
        };
        let holds_probe = station.number != 0 && self.jobs[id.0].late_since.is_none();
        self.jobs[id.0].hides_until = hides_until;
        self.model.amend(station, |it| it.holds_probe = holds_probe);
        if urgency != Urgency::Idle && self.role.is_master() {
            self.journal.begin(SweepKind::Repair, self.now);
        }
        Some(id)
    }

    fn start_write(&mut self, station: PortId) -> Option<JobId> {
        self.model.amend(station, |it| it.is_stirred = false);
        let terms = Terms {
            may_write: self.term.may_write,
            is_dry: self.is_dry,
        };
        let decision = self.term.rollout.decide(&self.want(), station, terms);
        self.term
            .rollout
            .record(&mut self.model, station, &decision);
        let end = self
            .model
            .agent(station)
            .filter(|_| !decision.steps.is_empty() && self.role.is_surveying())?;
        let target = self.target(station)?;
        for step in decision.steps.iter().filter(|step| step.is_set()) {
            self.model[end.node]
                .belief(step.item)
                .into_iter()
                .for_each(|belief| belief.send());
            // A switch that has no table yet forwards nothing either way.
            if let (Item::Routes(block), Some(sent)) = (step.item, step.value)
                && let Some(switch) = self.model.switch_mut(end.node)
                && !switch.table.last().is_empty()
            {
                switch.unsure_blocks.insert(block, sent);
            }
        }
        // Joins and healing go on all day, and are no sweep.
        let is_routine = |step: &Step| match step.item {
            Item::Routes(_) => step.is_set() && self.planner.is_healing(),
            item => matches!(
                item,
                Item::Cell(_) | Item::MulticastTop | Item::Aliases { .. }
            ),
        };
        if self.role.is_master() && !decision.steps.iter().all(is_routine) {
            self.journal.begin(SweepKind::Repair, self.now);
        }
        let steps: Rc<[Step]> = decision.steps.into();
        let purpose = Purpose::Write {
            steps: Rc::clone(&steps),
            planted: decision.plants_all.then_some(self.ordered),
        };
        Some(self.spawn_steps(purpose, station, target, decision.checks, steps))
    }

    fn start_audit(&mut self, station: PortId) -> Option<JobId> {
        let audit = self.model.station(station)?.audit?;
        self.model.amend(station, |it| it.audit = None);
        let end = self
            .model
            .agent(station)
            .filter(|_| self.role.is_master() && !self.model.has_missed(station))?;
        let (steps, target): (Rc<[Step]>, _) = (
            diff::audit(&self.want(), end, audit).into(),
            self.target(station)?,
        );
        let identity = self
            .model
            .port(end)
            .filter(|_| audit != Audit::Inherited)
            .map(|port| port.guid);
        let (purpose, checks) = (
            Purpose::Audit(Rc::clone(&steps), audit),
            Checks {
                identity,
                ..Checks::default()
            },
        );
        (!steps.is_empty()).then(|| self.spawn_steps(purpose, station, target, checks, steps))
    }

    fn spawn_steps(
        &mut self,
        purpose: Purpose,
        station: PortId,
        target: Target,
        checks: Checks,
        steps: Rc<[Step]>,
    ) -> JobId {
        self.spawn(purpose, Some(station), target, async move |line| {
            Outcome::Written(jobs::write(line, checks, steps).await)
        })
    }

    /// Frees a job's station, and returns it if the job still had it.
    fn retire(&mut self, id: JobId) -> (Running, Option<PortId>) {
        let job = self.jobs.remove(id.0);
        self.is_stirred = true;
        self.model.agenda.cancelled.retain(|&other| other != id);
        let station = self
            .station_of(&job)
            .filter(|&it| self.model.station(it).is_some_and(|it| it.job == Some(id)));
        if let Some(station) = station {
            self.model.amend(station, |it| {
                (it.job, it.is_visited, it.is_audited) = (None, false, false)
            });
            self.model.release_probe(station);
        }
        (job, station)
    }

    fn finish(&mut self, id: JobId, outcome: Outcome) {
        let (job, station) = self.retire(id);
        match (outcome, station, &job.purpose) {
            (Outcome::OwnPort(found), ..) => self.found_own_port(found),
            (Outcome::Asked(heard), _, &Purpose::Ask(guid)) => self.hear(guid, heard),
            (Outcome::HandedOver(heir), ..) => self.handed_over(heir),
            (Outcome::Examined(Ok(findings)), Some(station), _) => {
                let own = self.model.local.map(|local| self.model.info(local));
                self.merge().examined(station.node, findings);
                self.suspect_those_behind(station, job.started);
                if let Some(before) = own.filter(|_| self.model.own_station() == Some(station)) {
                    self.judge_own_port(before);
                }
            }
            (Outcome::Probed(Ok(neighbour)), Some(station), _) => {
                self.merge().probed(station, &neighbour)
            }
            (
                Outcome::Written(Ok(replies)),
                Some(station),
                Purpose::Write { steps, .. } | Purpose::Audit(steps, _),
            ) => {
                let is_whole = self.merge().written(station, steps, &replies);
                if let Purpose::Write {
                    planted: Some(order),
                    ..
                } = job.purpose
                    && let Some((switch, 0)) = job.station.filter(|_| is_whole)
                {
                    self.term.rollout.planting.note_written(switch, order);
                }
                // A cell that is read may show that more are in use.
                self.model.news.has_unknown_cells |=
                    matches!(job.purpose, Purpose::Audit(_, Audit::Inherited)) && !is_whole;
            }
            (
                Outcome::Examined(Err(fault))
                | Outcome::Probed(Err(fault))
                | Outcome::Written(Err(fault)),
                Some(station),
                _,
            ) => {
                if matches!(job.purpose, Purpose::Visit(..)) {
                    self.model.presume_change(station);
                }
                self.merge().fail(station, fault);
            }
            _ => {}
        }
        station
            .into_iter()
            .for_each(|station| self.leave(station, &job.purpose));
    }

    /// What a job has left unanswered is unknown, and what it wrote is compared again.
    fn leave(&mut self, station: PortId, purpose: &Purpose) {
        let (Purpose::Write { steps, .. }, Some(end)) = (
            purpose,
            self.model
                .get(station.node)
                .and_then(|_| self.model.agent(station)),
        ) else {
            return;
        };
        for step in steps.iter() {
            self.model[end.node]
                .belief(step.item)
                .into_iter()
                .for_each(|belief| belief.abandon());
            step.item
                .port()
                .into_iter()
                .for_each(|number| self.model.stir(end.node.port(number)));
        }
        self.model.stir_station(station);
    }

    /// Ends a job, and has its work done again if it is still wanted.
    pub(super) fn cancel(&mut self, id: JobId, is_wanted: bool) {
        self.window.cancel(id);
        let (job, station) = self.retire(id);
        match (&job.purpose, station) {
            (&Purpose::Ask(guid), _) => {
                self.electorate.abandon(guid);
                // Only an answer sets the time of the next poll.
                if matches!(
                    self.role,
                    Role::Standby(_) | Role::Master(Contest::Outwaiting { .. })
                ) {
                    self.timers.at_latest(Timer::Election, self.now);
                }
            }
            (&Purpose::Visit(depth, urgency), Some(station)) if is_wanted => {
                self.model.presume_change(station);
                self.model.visit(station, depth, urgency);
            }
            (&Purpose::Audit(_, audit), Some(station)) => self
                .model
                .amend(station, |it| it.audit = it.audit.max(Some(audit))),
            (Purpose::Write { .. }, Some(station)) => {
                self.leave(station, &job.purpose);
                // A Set that is on the wire may land after the one that replaces it.
                self.later(Some(station), None, Some(Audit::Whole));
            }
            _ => {}
        }
    }

    pub(super) fn cancel_where(&mut self, test: impl Fn(&Self, &Running) -> bool) {
        let chosen = self.jobs.iter().filter(|(_, job)| test(self, job));
        Vec::from_iter(chosen.map(|(id, _)| JobId(id)))
            .into_iter()
            .for_each(|id| self.cancel(id, true));
    }

    /// Ends the jobs of devices that have gone, and those on paths that have changed.
    pub(super) fn drop_cancelled(&mut self) {
        while let Some(id) = self.model.agenda.cancelled.pop() {
            self.cancel(id, false);
        }
        if std::mem::take(&mut self.model.news.has_broken_paths) {
            self.cancel_where(Self::is_off_its_path);
        }
    }

    fn is_off_its_path(&self, job: &Running) -> bool {
        job.station.is_some() && self.station_of(job).and_then(|it| self.model.path(it)) != job.path
    }

    /// A late job holds up nothing, and has the switches on its way asked whether they are there.
    pub(super) fn note_overdue(&mut self) {
        while let Some(id) = self.window.next_overdue(self.now) {
            let job = &mut self.jobs[id.0];
            if job.late_since.is_some() {
                continue;
            }
            (job.late_since, self.is_stirred) = (Some(self.now), true);
            if job.hides_until > self.now && job.hides_until < Duration::MAX {
                self.timers.at_latest(Timer::Turn, job.hides_until);
            }
            let job = &self.jobs[id.0];
            let Some(station) = self.station_of(job).filter(|_| self.role.is_surveying()) else {
                continue;
            };
            if self.is_off_its_path(job) {
                self.cancel(id, true);
            } else if let Purpose::Ask(guid) = job.purpose {
                if self.term.has_admitted && !self.lease.is_revoked {
                    self.electorate.excuse(&self.model, guid);
                }
            } else {
                self.model.release_probe(station);
                self.model.poll_path(station);
            }
        }
    }

    /// The switches just past one that has answered are at fault if they were late before it was asked.
    fn suspect_those_behind(&mut self, answered: PortId, asked_at: Duration) {
        let late = self.jobs.iter().filter(|(_, job)| {
            job.late_since.is_some_and(|since| since <= asked_at)
                && !matches!(job.purpose, Purpose::Ask(_))
        });
        let stations = late.filter_map(|(_, job)| self.station_of(job));
        let behind =
            stations.filter(|&it| it.number == 0 && self.model.before(it) == Some(answered.node));
        Vec::from_iter(behind)
            .into_iter()
            .for_each(|station| self.merge().suspect(station));
    }
}
