//! The sole owner of all the parts, and the way in and out.

mod admission;
mod dispatch;
mod fellows;
mod handover;
mod inheritance;
mod requests;
mod roles;
mod tenants;
mod timers;
mod turn;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_routing::Routing;
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, AttributeId, Class, Guid, Lid, Method, SmState, Smp};
use slab::Slab;

use self::admission::Records;
use self::dispatch::Running;
use self::timers::{Timer, Timers};
use crate::api::{
    Change, Command, Event, Order, Output, Place, Planned, Problem, Progress, RoutingInUse, Setup,
    Status, Ticket,
};
use crate::election::{Electorate, Lease, Role};
use crate::jobs::Keyring;
use crate::merge::Merge;
use crate::model::{Audit, Depth, Model, Need, PortKey, TrapRates};
use crate::publish::Publisher;
use crate::report::{Journal, LinkLog, Problems};
use crate::rollout::{Planner, Rollout};
use crate::smp::Window;
use crate::want::{Seat, Want, Wishes};

/// One subnet manager.
///
/// After any input (`handle_*`, [`Self::command`], [`Self::advance`]), call [`Self::poll_output`]
/// until it is empty, and then [`Self::poll_timeout`]. Times count from any fixed moment.
pub struct Manager {
    now: Duration,
    policy: Arc<Policy>,
    is_dry: bool,
    /// Whether it is a dry run that ends when it has seen the fabric.
    only_surveys: bool,
    role: Role,
    /// This manager's port, which is known even while the model is wiped.
    identity: (Guid, Lid),
    /// Whether it was told to hand over. It then shows as not active, or a lower master would hand
    /// straight back.
    is_deferring: bool,
    /// Whether it has seen the fabric whole, and so knows whether it may rule it.
    has_discovered: bool,
    has_stood_by: bool,
    is_cut_off: bool,
    electorate: Electorate,
    lease: Lease,
    model: Model,
    term: Term,
    planner: Planner,
    records: Records,
    keyring: Keyring,
    window: Window,
    jobs: Slab<Running>,
    timers: Timers,
    traps: TrapRates,
    publisher: Publisher,
    journal: Journal,
    link_log: LinkLog,
    problems: Problems,
    changes: Vec<Change>,
    ordered: Order,
    /// The last order that somebody may wait for.
    awaited: Option<Order>,
    outputs: VecDeque<Output>,
    /// Whether anything has happened since the last turn.
    is_stirred: bool,
}

/// What ends with a role.
#[derive(Default)]
struct Term {
    wishes: Wishes,
    rollout: Rollout,
    may_write: bool,
    /// Whether the fabric has been seen whole, so that the other managers can be asked.
    has_surveyed: bool,
    has_admitted: bool,
    /// Whether no switch had routes when it began.
    was_cold: bool,
    /// Whether its first sweep has ended. Until then, what comes up is no news.
    has_swept: bool,
    /// How often hosts have been reminded to register.
    reminders: u32,
    /// Whether routing has waited long enough for the survey.
    is_impatient: bool,
    /// A heavy sweep that waits for the one in hand, and whether tables are read back after it.
    heavy: Option<bool>,
    /// Doubtful news, which waits so that a flood of it costs little. `None` stands for every switch.
    later: BTreeMap<Option<PortKey>, (Option<Depth>, Option<Audit>)>,
    /// How many switches the patrol has passed.
    patrolled: usize,
}

impl Manager {
    /// The requests that belong to [`Self::handle_request`].
    pub const CLAIMS: &[(Class, Method, AttributeId)] = &[
        (Class::SUBNET_LID_ROUTED, Method::GET, AttributeId::SM_INFO),
        (Class::SUBNET_LID_ROUTED, Method::SET, AttributeId::SM_INFO),
        (Class::SUBNET_LID_ROUTED, Method::TRAP, AttributeId::NOTICE),
        (Class::SUBNET_DIRECTED, Method::GET, AttributeId::SM_INFO),
        (Class::SUBNET_DIRECTED, Method::SET, AttributeId::SM_INFO),
        (Class::SUBNET_DIRECTED, Method::TRAP, AttributeId::NOTICE),
    ];

    pub fn new(setup: Setup, now: Duration) -> Self {
        let mut manager = Self {
            now,
            policy: setup.policy,
            is_dry: setup.dry_run,
            only_surveys: false,
            role: Role::NotActive,
            identity: Default::default(),
            is_deferring: false,
            has_discovered: false,
            has_stood_by: false,
            is_cut_off: false,
            electorate: Electorate::default(),
            lease: Lease::default(),
            model: Model::default(),
            term: Term::default(),
            planner: Planner::default(),
            records: Records::new(setup.stored),
            keyring: Keyring::default(),
            window: Window::default(),
            jobs: Slab::new(),
            timers: Timers::default(),
            traps: TrapRates::default(),
            publisher: Publisher {
                lock: setup.lock,
                ..Publisher::default()
            },
            journal: Journal::default(),
            link_log: LinkLog::default(),
            problems: Problems::default(),
            changes: Vec::new(),
            ordered: Order::default(),
            awaited: None,
            outputs: VecDeque::new(),
            is_stirred: true,
        };
        manager.planner.routers = setup.routers;
        manager.configure();
        manager.start();
        manager
    }

    /// A manager that only discovers the fabric, from time zero, and publishes one snapshot.
    pub fn surveyor(policy: Arc<Policy>, lock: PassiveLock) -> Self {
        let setup = Setup {
            policy,
            lock,
            dry_run: true,
            ..Setup::default()
        };
        Self {
            only_surveys: true,
            ..Self::new(setup, Duration::ZERO)
        }
    }

    /// Once a surveyor is done: the ports whose far devices it could not take in.
    pub fn left_out(&self) -> Option<Vec<Place>> {
        let troubled = self
            .model
            .health
            .iter()
            .filter(|(_, health)| health.is_given_up());
        let places = troubled.map(|(&station, _)| self.model.place(&self.policy, station));
        (self.role == Role::Resting).then(|| places.collect())
    }

    fn configure(&mut self) {
        self.window.configure(&self.policy.config);
        self.lease.configure(&self.policy.config);
        self.keyring = Keyring::new(&self.policy.config, &self.records.stored);
    }

    fn want(&self) -> Want<'_> {
        let (wishes, routing) = (&self.term.wishes, self.term.rollout.routing.as_deref());
        Want {
            model: &self.model,
            policy: &self.policy,
            wishes,
            routing,
        }
    }

    fn merge(&mut self) -> Merge<'_> {
        let (wishes, routing) = (&self.term.wishes, self.term.rollout.routing.as_deref());
        Merge {
            model: &mut self.model,
            now: self.now,
            policy: &self.policy,
            wishes,
            routing,
        }
    }

    fn emit(&mut self, event: Event) {
        self.outputs.push_back(Output::Event(event));
    }

    /// The lease is checked here, and so before any input is believed or any Set leaves.
    pub fn advance(&mut self, now: Duration) {
        self.now = now.max(self.now);
        if self.role.is_surveying()
            && !self.is_dry
            && !self.is_cut_off
            && self.lease.lapses(self.now)
        {
            self.lapse();
        }
    }

    pub fn handle_request(&mut self, now: Duration, from: Address, mad: &[u8]) {
        self.advance(now);
        if self.role != Role::Stopped && !self.is_dry {
            self.is_stirred = true;
            self.answer(from, &Smp::read_padded(mad));
        }
    }

    /// `None` if the request timed out or could not be sent.
    pub fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        self.advance(now);
        self.journal.counters.timeouts += u64::from(reply.is_none());
        if let Some(progress) = self.window.complete(self.now, ticket, reply) {
            self.follow_job(progress);
        }
    }

    pub fn handle_planned(&mut self, now: Duration, planned: Planned) {
        self.advance(now);
        self.is_stirred = true;
        self.take_routes(planned);
    }

    /// Answers [`Output::Store`], and every earlier one: the write is durable, or has failed.
    pub fn handle_stored(&mut self, now: Duration, serial: u64, is_stored: bool) {
        self.advance(now);
        self.is_stirred = true;
        self.records.note_answer(serial, is_stored);
    }

    pub fn command(&mut self, now: Duration, command: Command) -> Order {
        self.advance(now);
        (self.ordered.0, self.is_stirred) = (self.ordered.0 + 1, true);
        if !matches!(
            command,
            Command::SetMember { .. }
                | Command::SetAliasGuids { .. }
                | Command::Remind(_)
                | Command::Learn(_)
                | Command::Consulted(_)
        ) {
            self.awaited = Some(self.ordered);
        }
        match command {
            Command::Sweep => self.term.heavy = self.term.heavy.max(Some(false)),
            Command::Audit => self.term.heavy = Some(true),
            Command::Reload(policy) => self.reload(policy),
            Command::Repartition(policy) => self.repartition(policy),
            Command::Intend(intent) => {
                self.planner.intent = intent;
                self.model.need_routes(Need::Switches);
            }
            Command::Reroute => self.planner.is_hurried = self.role.is_master(),
            Command::Restore(stored) => {
                self.records.stored = stored;
                self.configure();
            }
            Command::Learn(learnt) => self.learn(learnt),
            Command::Consulted(guid) => self.electorate.note_consulted(guid),
            Command::Remind(ports) => self.remind(&ports),
            Command::HandOver => self.abdicate(),
            Command::TakeOver => self.stand_again(),
            Command::Stop => self.stop(),
            Command::SetMember {
                mlid,
                port,
                receives,
            } => self.seat(mlid, port, receives),
            Command::SetAliasGuids { port, block, guids } => {
                self.term.wishes.aliases.insert((port, block), guids);
                self.model
                    .find_port(port)
                    .into_iter()
                    .for_each(|id| self.model.stir(id));
            }
        }
        self.ordered
    }

    /// Only what is wanted changes, so nothing is read, and only the difference is written.
    fn reload(&mut self, policy: Arc<Policy>) {
        let old = std::mem::replace(&mut self.policy, policy);
        self.configure();
        self.review_managers();
        self.problems.unmatched = None;
        let model = &mut self.model;
        model.stir_all();
        model.need_routes(Need::Switches);
        model.news.nodes.extend(model.ids());
        model.news.problems = true;
        let periods = |policy: &Policy| {
            (
                policy.config.sweep_interval,
                policy.config.m_key_lease_period,
                policy.config.m_key,
            )
        };
        if self.role.is_master() && periods(&old) != periods(&self.policy) {
            self.set_period(Timer::Sweep);
            self.set_period(Timer::KeyLeases);
        }
    }

    fn seat(&mut self, mlid: Lid, port: Guid, receives: Option<bool>) {
        let model = &self.model;
        let at = model.find_port(port).and_then(|end| {
            if end.number == 0 {
                Some(end)
            } else {
                model.peer(end)
            }
        });
        let at = at
            .filter(|at| model.is_switch(at.node))
            .map(|at| model.key(at));
        if port == self.identity.0 {
            let unseated = &mut self.term.wishes.unseated;
            unseated.remove(&mlid);
            unseated.extend(receives.filter(|_| at.is_none()).map(|it| (mlid, it)));
        }
        // It may come back with its link still Active, and must then join again.
        if let Some(host) = self.model.cut_off.get_mut(&port) {
            host.was_member = true;
        }
        let (trees, planting) = (&mut self.term.wishes.trees, &mut self.term.rollout.planting);
        if mlid.is_multicast() {
            let blocks = trees.blocks;
            trees.seat(
                mlid.0 - Lid::FIRST_MULTICAST.0,
                port,
                at.zip(receives).map(|(at, receives)| Seat { at, receives }),
            );
            self.model.news.has_unknown_cells |= trees.blocks > blocks;
            planting.follow(&mut self.model, trees, self.ordered);
        }
    }

    /// Does what can be done now, and returns the next thing for the caller to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        loop {
            if let Some(output) = self
                .window
                .next_due(self.now)
                .or_else(|| self.outputs.pop_front())
            {
                return Some(output);
            }
            if self.role == Role::Stopped {
                return None;
            }
            self.fire_timers();
            if std::mem::take(&mut self.is_stirred) {
                self.turn();
            } else if let Some(request) = self.next_request() {
                return Some(request);
            } else if !self.is_stirred {
                return None;
            }
        }
    }

    /// When [`Self::advance`] is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let deadlines = self.timers.next().into_iter().chain(self.window.deadline());
        deadlines.min().filter(|_| self.role != Role::Stopped)
    }

    /// The last moment at which a Set of this manager's may leave, or leave again.
    pub fn lease_end(&self) -> Option<Duration> {
        self.lease.end()
    }

    /// Whether the snapshot may lack something that is about to be true.
    pub fn is_changing(&self) -> bool {
        self.journal.started().is_some()
    }

    /// The number of the last command.
    pub fn last_order(&self) -> Order {
        self.ordered
    }

    /// Whether the tree of `mlid` is in every switch that answers, as it was wanted after `order`.
    pub fn has_planted(&self, order: Order, mlid: Lid) -> bool {
        let group = mlid.0.wrapping_sub(Lid::FIRST_MULTICAST.0);
        self.term
            .rollout
            .planting
            .has_planted(&self.model, order, group)
    }

    /// What is wrong now.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.list.clone()
    }

    /// The devices that do not hold what is wanted now.
    pub fn lagging(&self) -> Vec<Place> {
        let want = self.want();
        let ends = self.term.rollout.lagging(&want).into_iter();
        let places = ends.map(|end| self.model.place(&self.policy, end));
        let places = places.chain(want.cut_off_with_revoked_keys());
        places.take_while(|_| self.role.is_master()).collect()
    }

    pub fn status(&self) -> Status {
        let role = self.role.state();
        Status {
            role,
            is_up: role == SmState::MASTER && self.journal.was_whole,
            guid: self.identity.0,
            lid: self.identity.1,
            priority: self.policy.config.sm_priority,
            other_managers: self.electorate.others(),
            census: self.publisher.census,
            routing: self.routing().map(|routing| RoutingInUse {
                engine: routing.engine.clone(),
                why: routing.reason.clone(),
                lanes: routing.lanes,
            }),
            last_sweep: self.journal.last_sweep.clone(),
            problems: self.problems(),
            counters: self.journal.counters,
            changes: self.changes.clone(),
        }
    }

    /// `None` between sweeps.
    pub fn progress(&self) -> Option<Progress> {
        let (phase, smps) = self.journal.progress()?;
        Some(Progress {
            phase,
            nodes: self.model.len(),
            smps,
        })
    }

    /// The routes that this master last wrote or adopted, or is writing.
    pub fn routing(&self) -> Option<Arc<Routing>> {
        self.term.rollout.routing.clone()
    }
}
