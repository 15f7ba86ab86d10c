//! Takes the manager from role to role, as the electorate's answers and its orders call for.

use std::time::Duration;

use rsm_wire::{DirectedPath, Guid, PortInfo, PortState, SmInfo, SmState};

use super::dispatch::Purpose;
use super::timers::{NUDGE, Timer, Timers};
use super::{Manager, Term};
use crate::api::{Event, Output, Problem, ProblemKind, SweepKind};
use crate::election::{Answer, Contest, Role, Watch, rank};
use crate::jobs::{self, Fault, Heard, Neighbour, Outcome};
use crate::model::{Depth, Urgency, is_up};
use crate::report::withheld;
use crate::smp::Target;
use crate::want::Want;

/// How often a manager whose port has no link looks again.
const LINK_POLL: Duration = Duration::from_millis(500);
/// How long a higher standby gets to notice that there is no master.
const GRACE: Duration = Duration::from_secs(2);
/// How soon a manager that has yet to decide is asked again.
pub(super) const UNDECIDED: Duration = Duration::from_millis(250);
const YIELD_POLL: Duration = Duration::from_millis(100);
/// How often a manager that may not rule looks for one that does.
pub(super) const WITHHELD_POLL: Duration = Duration::from_secs(10);

impl Manager {
    /// Without the key.
    pub(super) fn own_info(&self) -> SmInfo {
        // With no policy of its own, it must see the ports' keys before it may be handed the subnet.
        let is_cold = self.model.local.is_some_and(|local| {
            matches!(self.model.state(local), PortState::DOWN | PortState::INIT)
        });
        let is_unsure = !self.has_discovered && !self.policy.states_partitions() && !is_cold;
        let state = match self.role {
            // The heir may ask at once, and must not find two masters.
            Role::Master(Contest::HandingOver { .. }) if !self.is_deferring => SmState::STANDBY,
            Role::Master(Contest::HandingOver { .. }) => SmState::NOT_ACTIVE,
            Role::Master(_) => SmState::MASTER,
            _ if self.is_deferring || is_unsure || self.is_withheld() => SmState::NOT_ACTIVE,
            role => role.state(),
        };
        let counters = self.journal.counters;
        SmInfo::default()
            .with_guid(self.identity.0)
            .with_activity_count((self.now.as_secs() + counters.gets + counters.sets) as u32)
            .with_priority(self.policy.config.sm_priority)
            .with_state(state)
    }

    pub(super) fn is_withheld(&self) -> bool {
        !self.policy.states_partitions()
            && self
                .problems
                .list
                .iter()
                .any(|it| it.kind == ProblemKind::KeysWithheld)
    }

    pub(super) fn start(&mut self) {
        if !self.is_dry {
            self.outputs.push_back(Output::SetIsSm(true));
        }
        let is_inactive = self.policy.config.sm_inactive && !self.is_dry;
        self.assume(
            if is_inactive {
                Role::NotActive
            } else {
                Role::DISCOVERING
            },
            true,
        );
    }

    /// With `wipes`, nothing that was believed counts any more.
    pub(super) fn assume(&mut self, role: Role, wipes: bool) {
        match role {
            _ if self.is_dry => {}
            Role::Standby(watch) => log::info!(
                "standby, watching the manager at {}",
                self.electorate.name(watch.master)
            ),
            _ => log::info!("{}", role.state()),
        }
        self.link_log.flush();
        (self.role, self.term, self.is_stirred) = (role, Term::default(), true);
        (self.journal.was_whole, self.publisher.is_current) = (false, false);
        self.timers = Timers::default();
        self.traps = Default::default();
        self.planner.forget();
        self.problems.clear();
        if !self.is_dry {
            self.emit(Event::Role(role.state()));
        }
        if wipes {
            self.discover();
        }
        self.set_period(Timer::Heartbeat);
        match role {
            Role::Master(_) => {
                self.is_deferring = false;
                self.set_period(Timer::Sweep);
                self.set_period(Timer::KeyLeases);
            }
            Role::Standby(_) => {
                self.has_stood_by = true;
                self.cancel_where(|_, job| !matches!(job.purpose, Purpose::Acknowledge));
                self.journal.abort();
                self.publish();
                self.report();
                self.read_own_port(Urgency::Idle);
                self.timers.set(
                    Timer::Election,
                    Some(self.now + Watch::interval(&self.policy.config)),
                );
            }
            _ => {}
        }
    }

    /// Starts the model afresh. Even a manager that is not active must know its GUID, to answer SMInfo.
    fn discover(&mut self) {
        self.cancel_where(|_, job| !matches!(job.purpose, Purpose::Acknowledge));
        self.model.wipe();
        self.electorate.restart();
        self.term.has_surveyed = false;
        self.lease.begin(self.now);
        if self.role.is_surveying() {
            self.journal.begin(SweepKind::Heavy, self.now);
        } else {
            self.journal.abort();
        }
        let ring = self.keyring.clone();
        let target = Target::directed(DirectedPath::LOCAL, ring.guess(self.model.likely_key));
        self.spawn(Purpose::OwnPort, None, target, async |line| {
            Outcome::OwnPort(jobs::find_own_port(line, ring).await)
        });
    }

    pub(super) fn found_own_port(&mut self, found: Result<Neighbour, Fault>) {
        let Ok(Neighbour { node, port, .. }) = found else {
            return self.lose_own_port();
        };
        self.identity.0 = node.port_guid();
        if self.role.is_surveying() {
            let local = self.model.add_port(node, port);
            self.model.set_local(local);
        }
    }

    fn lose_own_port(&mut self) {
        if self.role.is_master() || matches!(self.role, Role::Standby(_)) {
            return self.assume(Role::DISCOVERING, true);
        }
        self.cancel_where(|_, _| true);
        self.model.agenda = Default::default();
        self.electorate.forget_all();
        let is_news = self.role.is_surveying() && !std::mem::replace(&mut self.is_cut_off, true);
        if self.is_dry {
            return self.end_sweep();
        } else if is_news {
            self.publisher.is_current = false;
            self.publish();
            self.report();
        }
        self.journal.abort();
        self.timers = Timers::default();
        self.timers.set(Timer::Election, Some(self.now + LINK_POLL));
    }

    /// `before` is what was believed until this reading.
    pub(super) fn judge_own_port(&mut self, before: PortInfo) {
        let Some(local) = self.model.local else {
            return;
        };
        let info = self.model.info(local);
        let master = info.master_sm_lid();
        let names_another = master.is_unicast()
            && ![before.master_sm_lid(), self.model.own_lid()].contains(&master);
        match self.role {
            Role::Standby(watch) => {
                let (own, answer) = (self.own_info(), self.electorate.answer(watch.master));
                let outranks = matches!(answer, Some(Answer::Manager { info, trusts_us: true }) if rank(&own) > rank(&info));
                if outranks && own.state() == SmState::STANDBY {
                    self.nudge(master);
                }
            }
            _ if local.number != 0 && !is_up(&info) => self.lose_own_port(),
            Role::Master(_) if names_another && self.lease.has_lapsed => {
                log::warn!("another master has been at work meanwhile");
                self.assume(Role::DISCOVERING, true);
            }
            Role::Master(_)
                if self.term.has_admitted && (names_another || info.state() < before.state()) =>
            {
                self.revoke()
            }
            _ if std::mem::take(&mut self.is_cut_off) => {
                self.lease.begin(self.now);
                self.set_period(Timer::Heartbeat);
            }
            _ => {}
        }
    }

    /// The manager has had no time, or no answer, for so long that a standby may have taken over.
    pub(super) fn lapse(&mut self) {
        if self.role.is_master() {
            log::warn!("the write lease has lapsed; asking the other managers before any write");
            self.revoke();
        } else {
            self.role = Role::DISCOVERING;
            self.discover();
        }
    }

    fn revoke(&mut self) {
        (self.lease.is_revoked, self.term.may_write, self.is_stirred) = (true, false, true);
        self.cancel_where(|_, job| job.purpose.is_about_the_fabric());
        self.electorate.canvass(true);
        self.read_own_port(Urgency::Now);
        self.visit_switches(Depth::Poll, Urgency::Now);
    }

    /// Has every port looked at again for IsSM, and every manager asked, as the options have changed.
    pub(super) fn review_managers(&mut self) {
        let ports = self.model.end_ports().filter(|(_, port)| {
            port.info
                .last()
                .capabilities()
                .contains(rsm_wire::Capabilities::IS_SM)
        });
        let guids = Vec::from_iter(ports.map(|(_, port)| port.guid));
        self.model.news.managers.extend(guids);
        self.electorate.canvass(false);
        self.stand_by_again();
        // A reload may have brought the policy that it waits for.
        if matches!(self.role, Role::Discovering { .. })
            && self.term.has_surveyed
            && self.journal.started().is_none()
        {
            self.assume(Role::DISCOVERING, true);
        }
    }

    pub(super) fn follow_managers(&mut self) {
        if self
            .model
            .own_station()
            .and_then(|own| self.model.health(own))
            .is_some_and(|it| it.is_silent())
        {
            self.model.health.clear();
            return self.lose_own_port();
        }
        for guid in std::mem::take(&mut self.model.news.managers) {
            let has_gone = (self.electorate).follow(&self.model, &self.policy, guid, self.is_dry);
            self.model.may_lack_changes |= has_gone && !self.role.is_master();
        }
    }

    /// Asks the managers that are due. One that cannot be reached is out of reach to a standby.
    fn ask_managers(&mut self) {
        let model = &self.model;
        let station = |guid| {
            model
                .station_of(model.find_port(guid)?)
                .filter(|&it| model.path(it).is_some())
        };
        let due = self.electorate.take_due(|guid| station(guid).is_some());
        for (guid, station) in Vec::from_iter(
            due.into_iter()
                .filter_map(|guid| Some((guid, station(guid)?))),
        ) {
            let (Some(target), Some(port)) = (self.target(station), self.model.find_port(guid))
            else {
                continue;
            };
            let counts_polls = matches!(self.role, Role::Standby(_))
                && self.policy.config.polling_retry_number.is_some();
            let number = (!counts_polls).then_some(port.number);
            self.spawn(
                Purpose::Ask(guid),
                Some(station),
                target,
                async move |line| Outcome::Asked(jobs::ask(&line, guid, number).await),
            );
        }
    }

    pub(super) fn hear(&mut self, guid: Guid, heard: Heard) {
        let ruler = self.term.rollout.has_served.then(|| self.own_info());
        let answer = self
            .electorate
            .hear(&self.model, &self.policy, guid, heard, ruler);
        self.model.news.problems = true;
        self.model
            .news
            .nodes
            .extend(self.model.local.map(|local| local.node));
        match &mut self.role {
            Role::Standby(watch) if watch.master == guid => {
                match watch.judge(self.now, answer, &self.policy.config) {
                    None => self.timers.set(
                        Timer::Election,
                        Some(self.now + Watch::interval(&self.policy.config)),
                    ),
                    Some((cause, is_given_up)) => {
                        log::warn!("the manager at {} {cause}", self.electorate.name(guid));
                        if is_given_up {
                            self.electorate.give_up_on(guid);
                        }
                        self.assume(Role::DISCOVERING, true);
                    }
                }
            }
            &mut Role::Master(Contest::Outwaiting { rival, until, .. }) if rival == guid => {
                let may_be_at_work = match answer {
                    Answer::Manager { info, .. } => {
                        info.state() == SmState::MASTER && rank(&info) < rank(&self.own_info())
                    }
                    answer => {
                        answer
                            == Answer::Silent {
                                holds_its_port: true,
                            }
                    }
                };
                if may_be_at_work && self.now < until {
                    return self
                        .timers
                        .set(Timer::Election, Some(self.now + YIELD_POLL));
                } else if may_be_at_work {
                    self.electorate.give_up_on(rival);
                }
                // A new term, since hosts may have left their groups through the other master.
                self.assume(Role::MASTER, true);
            }
            _ => {}
        }
    }

    pub(super) fn election_is_due(&mut self) {
        match self.role {
            Role::Parting => self.end(),
            Role::NotActive => self.discover(),
            Role::Discovering { .. } if self.is_cut_off || self.is_withheld() => self.discover(),
            Role::Standby(Watch { master, .. }) => self.poll(master),
            Role::Master(Contest::Outwaiting {
                rival,
                until,
                nudge_at,
            }) => {
                if let Some(port) = self.model.find_port(rival).filter(|_| self.now >= nudge_at) {
                    self.role = Role::Master(Contest::Outwaiting {
                        rival,
                        until,
                        nudge_at: self.now + NUDGE,
                    });
                    self.nudge(self.model.info(port).lid());
                }
                self.poll(rival);
            }
            _ => self.electorate.canvass(!self.role.is_master()),
        }
    }

    fn poll(&mut self, guid: Guid) {
        let station = self
            .model
            .find_port(guid)
            .and_then(|port| self.model.station_of(port));
        if station.and_then(|it| self.model.path(it)).is_none() || !self.electorate.ask(guid) {
            return self.hear(
                guid,
                Heard::Silence {
                    holds_its_port: false,
                },
            );
        }
        self.ask_managers();
    }

    /// Decides who leads, as far as the survey allows, and so whether this manager may write.
    pub(super) fn elect(&mut self, has_seen_all: bool) {
        if has_seen_all && !self.term.has_admitted {
            // Those that were known before the model was wiped may have gone.
            self.model.news.managers.extend(self.electorate.guids());
            self.follow_managers();
        }
        if has_seen_all && !std::mem::replace(&mut self.term.has_surveyed, true) && !self.is_dry {
            self.judge_policy();
        }
        if self.term.has_surveyed {
            self.ask_managers();
        }
        let is_informed = self.term.has_surveyed && !self.electorate.blocks();
        match self.role {
            Role::Discovering { .. } if self.is_dry => self.has_discovered |= is_informed,
            Role::Discovering { grace_ends }
                if is_informed && !self.timers.is_set(Timer::Election) =>
            {
                self.choose_role(grace_ends.unwrap_or(self.now + GRACE))
            }
            Role::Master(Contest::Abdicating) if is_informed && !self.electorate.is_asking() => {
                self.is_deferring = true;
                self.hand_over(None, self.electorate.standbys());
            }
            Role::Master(Contest::None | Contest::Abdicating)
                if is_informed && self.electorate.has_news =>
            {
                self.contest()
            }
            _ => {}
        }
        if self.lease.is_revoked && has_seen_all && is_informed && !self.is_own_port_in_doubt() {
            (self.lease.is_revoked, self.lease.has_lapsed) = (false, false);
        }
        let is_unopposed = matches!(self.role, Role::Master(Contest::None | Contest::Abdicating));
        let may_write = is_unopposed
            && self.term.has_surveyed
            && !self.electorate.blocks()
            && !self.electorate.has_news
            && !self.lease.is_revoked;
        if may_write {
            self.consult();
        }
        let may_write = may_write && !self.electorate.is_consulting();
        if !std::mem::replace(&mut self.term.may_write, may_write)
            && may_write
            && self.term.has_admitted
        {
            self.model.stir_all();
        }
    }

    fn is_own_port_in_doubt(&self) -> bool {
        let own = self
            .model
            .own_station()
            .and_then(|own| self.model.station(own));
        own.is_none_or(|own| own.is_in_doubt())
    }

    /// Sees, before any other manager is asked, whether this one may ever rule the fabric.
    fn judge_policy(&mut self) {
        self.has_discovered = true;
        if self.withheld().is_some() || self.is_withheld() {
            let want = Want {
                model: &self.model,
                policy: &self.policy,
                wishes: &self.term.wishes,
                routing: None,
            };
            self.problems
                .follow(&want, &self.model.ids().into_iter().collect());
            self.report();
        }
    }

    pub(super) fn withheld(&self) -> Option<Problem> {
        withheld(&self.want(), self.model.end_ports().map(|(end, _)| end))
    }

    fn choose_role(&mut self, grace_ends: Duration) {
        let own = self.own_info().with_state(SmState::DISCOVERING);
        if let Some(leader) = self.electorate.leader(&self.model, &own) {
            self.assume(Role::Standby(Watch::new(leader, self.now)), false);
        } else if self.electorate.rival(&own).is_some() && self.now < grace_ends {
            self.role = Role::Discovering {
                grace_ends: Some(grace_ends),
            };
            self.timers.set(Timer::Election, Some(self.now + UNDECIDED));
        } else if let Some(problem) = self.withheld() {
            self.withhold(&problem);
        } else {
            // Past the grace, this manager becomes master only to hand over at once. Another manager
            // may have cleared the switches' PortStateChange since they were read.
            self.assume(Role::MASTER, !self.electorate.guids().is_empty());
        }
    }
}
