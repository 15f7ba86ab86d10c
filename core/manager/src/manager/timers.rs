//! Every deadline of a manager, and what happens at it.

use std::time::Duration;

use rsm_wire::Guid;

use super::Manager;
use crate::api::{Output, SweepKind};
use crate::diff;
use crate::model::{Audit, Depth, Item, Need, Standing, Urgency};

/// The switches that are read back after each periodic sweep.
const PATROL: usize = 16;
/// A host keeps its routes for longer than it takes to restart, so that a restart moves none.
const ABSENCE: Duration = Duration::from_secs(600);
/// How many of an earlier master's multicast cells are read back in a second.
const SCRUBBED: usize = 1024;
/// Hosts that have not registered are told again this often, at pauses that double from the first.
const REMINDERS: u32 = 5;
pub(super) const FIRST_REMINDER: Duration = Duration::from_secs(4);
/// How often a master that should hand over is reminded.
pub(super) const NUDGE: Duration = Duration::from_secs(5);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
    /// The next step of the role in hand.
    Election,
    /// Reads the manager's own port: no trap reports that its link has gone.
    Heartbeat,
    Sweep,
    /// A port whose M_Key lease runs out loses its protection, unless it has seen the key meanwhile.
    KeyLeases,
    Retry,
    Damper,
    Later,
    TrapPeriod,
    Scrub,
    /// A host may confirm the call to register again, and ignore it.
    Reminder,
    /// Routing stops waiting for the survey.
    Patience,
    /// Problems and links that came up in mid-sweep are told.
    Report,
    /// Something that a turn looks at may have become due.
    Turn,
}

const ALL: [Timer; 13] = [
    Timer::Election,
    Timer::Heartbeat,
    Timer::Sweep,
    Timer::KeyLeases,
    Timer::Retry,
    Timer::Damper,
    Timer::Later,
    Timer::TrapPeriod,
    Timer::Scrub,
    Timer::Reminder,
    Timer::Patience,
    Timer::Report,
    Timer::Turn,
];

#[derive(Default)]
pub(super) struct Timers {
    deadlines: [Option<Duration>; ALL.len()],
    earliest: Option<Duration>,
}

impl Timers {
    pub(super) fn set(&mut self, timer: Timer, deadline: Option<Duration>) {
        if std::mem::replace(&mut self.deadlines[timer as usize], deadline) != deadline {
            self.earliest = self.deadlines.iter().flatten().min().copied();
        }
    }

    /// Sets it, unless it is set for sooner.
    pub(super) fn at_latest(&mut self, timer: Timer, deadline: Duration) {
        let held = self.deadlines[timer as usize];
        self.set(
            timer,
            Some(held.map_or(deadline, |held| held.min(deadline))),
        );
    }

    pub(super) fn is_set(&self, timer: Timer) -> bool {
        self.deadlines[timer as usize].is_some()
    }

    pub(super) fn next(&self) -> Option<Duration> {
        self.earliest
    }

    fn take_due(&mut self, now: Duration) -> Option<Timer> {
        let earliest = self.earliest.filter(|&earliest| earliest <= now)?;
        let timer = ALL
            .into_iter()
            .find(|&timer| self.deadlines[timer as usize] == Some(earliest))?;
        self.set(timer, None);
        Some(timer)
    }
}

impl Manager {
    pub(super) fn set_period(&mut self, timer: Timer) {
        let config = &self.policy.config;
        let period = match timer {
            Timer::Sweep => Duration::from_secs(config.sweep_interval.into()),
            Timer::KeyLeases if self.keyring.guess(None) == 0 => Duration::ZERO,
            Timer::KeyLeases => Duration::from_secs(config.m_key_lease_period.into()) / 2,
            Timer::Heartbeat if !self.role.is_surveying() => NUDGE,
            _ => self.lease.heartbeat(),
        };
        self.timers.set(
            timer,
            (!period.is_zero() && !self.is_dry).then(|| self.now + period),
        );
    }

    /// With sweeps off and nobody to take over, a master need only know that it was not frozen.
    fn beat(&mut self) {
        let is_alone = self.term.may_write && self.electorate.guids().is_empty();
        if is_alone && self.policy.config.sweep_interval == 0 && self.jobs.is_empty() {
            self.lease.doze(self.now);
        } else {
            self.read_own_port(Urgency::Idle);
        }
    }

    pub(super) fn fire_timers(&mut self) {
        self.note_overdue();
        while let Some(timer) = self.timers.take_due(self.now) {
            self.is_stirred = true;
            if matches!(timer, Timer::Heartbeat | Timer::Sweep | Timer::KeyLeases) {
                self.set_period(timer);
            }
            match timer {
                Timer::Election => self.election_is_due(),
                Timer::Heartbeat => self.beat(),
                Timer::Sweep => self.sweep_lightly(),
                Timer::KeyLeases => _ = self.term.heavy.get_or_insert(false),
                Timer::Retry => self.retry(Urgency::Idle),
                Timer::Damper => {
                    for (node, _) in self.model.damper.release(self.now) {
                        let id = self.model.find(node);
                        id.into_iter().for_each(|id| {
                            self.model.visit(id.port(0), Depth::Examine, Urgency::Now)
                        });
                    }
                    if self.model.damper.forgive(self.now) {
                        self.model.need_routes(Need::Switches);
                    }
                    self.model.news.problems = true;
                }
                Timer::Later => self.do_what_waited(),
                Timer::TrapPeriod => {
                    if self.traps.end_period() {
                        self.timers
                            .set(timer, Some(self.now + crate::model::TRAP_PERIOD));
                    }
                    self.model.news.problems = true;
                }
                Timer::Scrub => self.scrub(),
                Timer::Reminder => {
                    let members = std::mem::take(&mut self.model.members).into_iter();
                    let with_lid = |port| Some((port, self.model.lid(self.model.find_port(port)?)));
                    (self.outputs)
                        .push_back(Output::FindMute(members.filter_map(with_lid).collect()));
                }
                Timer::Patience => self.term.is_impatient = true,
                Timer::Report => self.report(),
                Timer::Turn => {}
            }
        }
    }

    /// A switch shows its addresses only to a closer look, which an idle master need not take.
    pub(super) fn read_own_port(&mut self, urgency: Urgency) {
        let depth = if urgency == Urgency::Idle && self.role.is_surveying() {
            Depth::Poll
        } else {
            Depth::Examine
        };
        (self.model.own_station().into_iter())
            .for_each(|own| self.model.visit(own, depth, urgency));
    }

    /// Visits every switch that answers, and the manager's own adapter.
    pub(super) fn visit_switches(&mut self, depth: Depth, urgency: Urgency) {
        let model = &mut self.model;
        for station in model.head_stations() {
            if !model.has_missed(station) {
                model.visit(station, depth, urgency);
            }
        }
    }

    fn sweep_lightly(&mut self) {
        if self.policy.config.force_heavy_sweep {
            self.term.heavy.get_or_insert(false);
        } else if self.term.has_admitted {
            self.journal.begin(SweepKind::Light, self.now);
            self.visit_switches(Depth::Poll, Urgency::Sweep);
            self.electorate.canvass(false);
        }
        let (model, now) = (&mut self.model, self.now);
        let stations = model.head_stations().into_iter().skip(self.term.patrolled);
        let round = (stations.take(PATROL))
            .map(|station| model.audit(station, Audit::Patrol))
            .count();
        self.term.patrolled = if round < PATROL {
            0
        } else {
            self.term.patrolled + PATROL
        };
        model.cut_off.retain(|_, host| now < host.since + ABSENCE);
        let gone = model.absent.extract_if(.., |_, host| {
            host.left_at.is_some_and(|then| now >= then + ABSENCE)
        });
        if gone.count() > 0 || self.planner.error.is_some() {
            model.need_routes(Need::Hosts);
        }
    }

    /// Reads every port, and every cable from one of its ends.
    pub(super) fn sweep_heavily(&mut self, audits: bool) {
        self.journal.begin(SweepKind::Heavy, self.now);
        self.visit_switches(Depth::Deep, Urgency::Sweep);
        self.retry(Urgency::Sweep);
        self.electorate.canvass(false);
        let model = &mut self.model;
        for id in model.ids() {
            for (near, far) in Vec::from_iter(model.cables(id)) {
                let is_unseen = model.agent(near).is_some()
                    || near < far
                        && model.is_trunk(near)
                        && !model.is_entered_by(near)
                        && !model.is_entered_by(far);
                if is_unseen && !model.has_missed(near) && !model.has_missed(far.node.port(0)) {
                    model.visit(near, Depth::Deep, Urgency::Sweep);
                }
            }
            if audits && model.station(id.port(0)).is_some() {
                model.audit(id.port(0), Audit::Whole);
            }
        }
        if self.planner.error.is_some() {
            model.need_routes(Need::Switches);
        }
    }

    /// Tries again the troubled devices that are due, or for a sweep all of them.
    fn retry(&mut self, urgency: Urgency) {
        let (model, now, is_sweep) = (&mut self.model, self.now, urgency != Urgency::Idle);
        let due = model
            .health
            .iter()
            .filter(|(_, health)| health.retry_at.is_some_and(|at| is_sweep || at <= now));
        for station in Vec::from_iter(due.map(|(&station, _)| station)) {
            let is_busy = model.station(station).is_some_and(|it| it.is_visited);
            let health = model.health_mut(station);
            health.begin_retry(now);
            if health.is_given_up() && (is_sweep || !is_busy) {
                model.visit(station, Depth::Examine, urgency);
            } else if let Some(end) = model.agent(station) {
                model.stir_node(end.node);
                if station.number == 0 {
                    model.need_routes(Need::Switches);
                }
            }
        }
        model.news.problems = true;
    }

    pub(super) fn remind(&mut self, ports: &[Guid]) {
        for &port in ports {
            self.recall(port);
            self.model.members.insert(port);
        }
        self.term.reminders += 1;
        let goes_on = !self.model.members.is_empty() && self.term.reminders < REMINDERS;
        self.timers.set(
            Timer::Reminder,
            goes_on.then(|| self.now + FIRST_REMINDER * (1 << self.term.reminders)),
        );
    }

    /// Has a station looked at in a second or less.
    pub(super) fn later(
        &mut self,
        station: Option<rsm_subnet::PortId>,
        depth: Option<Depth>,
        audit: Option<Audit>,
    ) {
        let wanted = self
            .term
            .later
            .entry(station.map(|it| self.model.key(it)))
            .or_default();
        *wanted = (wanted.0.max(depth), wanted.1.max(audit));
        self.timers.at_latest(Timer::Later, self.now + SECOND);
    }

    fn do_what_waited(&mut self) {
        for (key, (depth, audit)) in std::mem::take(&mut self.term.later) {
            let Some(key) = key else {
                self.visit_switches(Depth::Poll, Urgency::Sweep);
                continue;
            };
            if let Some(station) = self.model.find_key(key) {
                depth
                    .into_iter()
                    .for_each(|depth| self.model.visit(station, depth, Urgency::Sweep));
                self.model
                    .amend(station, |it| it.audit = it.audit.max(audit));
            }
        }
    }

    /// Reads back the multicast cells that an earlier master may have left, a second's worth at a time.
    fn scrub(&mut self) {
        let mut left = SCRUBBED;
        for id in self.model.switch_ids() {
            let is_worth = self.model.standing(id.port(0)) >= Standing::Admitted
                && !self.policy.config.disable_multicast;
            let is_barred = self.model.bars(id.port(0), Item::Cell((0, 0)));
            let cells = if is_worth {
                diff::inherited_cells(&self.want(), id).len()
            } else {
                0
            };
            if cells > 0 {
                self.timers.set(Timer::Scrub, Some(self.now + SECOND));
                if left == 0 {
                    break;
                } else if !self.model.has_missed(id.port(0)) && !is_barred {
                    self.model.audit(id.port(0), Audit::Inherited);
                    left = left.saturating_sub(cells);
                }
            }
        }
    }
}
