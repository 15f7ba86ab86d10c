//! The thread that reads the port. It alone touches the [`Stack`].

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crossbeam_channel::Receiver;
use rsm_config::Policy;
use rsm_engine::{Error, Limits, Listeners, Registry, Result};
use rsm_manager::{Command, Event, Order, ProblemKind, Setup};
use rsm_subnet::PassiveLock;
use rsm_wire::SmState;

use super::ledger::Ledger;
use super::planner::Planner;
use super::port::{LocalPort, OpenPort};
use crate::api::{self, HostKind, Problem, Role, Status, Totals};
use crate::bus::Bus;
use crate::options::plugin_options;
use crate::plugins::routing_engines;
use crate::replication::Duty;
use crate::stack::{Output, Stack};
use crate::state::cabling::Review;
use crate::state::intent::Intent;
use crate::state::keeper::{self, Keeper};
use crate::state::orders::Orders;
use crate::state::problems::Source;
use crate::state::saver::Saver;

/// How often problems and waiting calls are looked at. So a storm costs no more than a drizzle.
const REVIEW: Duration = Duration::from_millis(100);
/// How long a stop may spend on handing over.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

/// How long a standby that may become master waits for its files.
const REREAD_PATIENCE: Duration = Duration::from_millis(500);

/// Reads the files again within a time, given the policy in force.
pub(crate) type Reread = Box<dyn Fn(Arc<Policy>, Duration) -> Result<Policy, String> + Send>;

/// Says whether it is done. If not, it is run again after news, and at each review.
pub(crate) type Call = Box<dyn FnMut(&mut Runner) -> bool + Send>;

pub(crate) struct Runner {
    /// First, so that IsSM goes before anything else is waited for.
    port: LocalPort,
    pub(crate) stack: Stack,
    pub(crate) ledger: Ledger,
    registry: Registry,
    lock: PassiveLock,
    planner: Planner,
    keeper: Option<Keeper>,
    saver: Option<Saver>,
    intent: Intent,
    orders: Orders,
    reread: Reread,
    waiting: Vec<Call>,
    is_dry_run: bool,
    /// Whether an event has come that a waiting call may want.
    has_news: bool,
    problems_changed: bool,
    /// As last logged.
    store_failure: Option<String>,
    /// Set by the order to stop.
    stop_by: Option<Duration>,
    has_stopped: bool,
}

impl Runner {
    pub(crate) fn new(
        open_port: OpenPort,
        mut setup: Setup,
        registry: &Registry,
        state_folder: Option<PathBuf>,
        (intent, orders): (Intent, Orders),
        mut bus: Bus,
        reread: Reread,
    ) -> Result<Self> {
        let (policy, lock, is_dry_run) =
            (Arc::clone(&setup.policy), setup.lock.clone(), setup.dry_run);
        let options = plugin_options(&policy.config);
        setup.stored = state_folder
            .as_deref()
            .map(keeper::load)
            .unwrap_or_default();
        let loaded = setup.stored.clone();
        setup.routers = routing_engines(registry, &options)?;
        let listeners = (!is_dry_run)
            .then(|| registry.listeners(&options))
            .transpose()?;
        let seed = RandomState::new().hash_one(()) as u32;
        let mut stack = Stack::resume(setup, registry, seed, Duration::ZERO, intent.log().clone())?;
        let waker = open_port.waker.clone();
        let port = LocalPort::open(open_port, &mut stack)?;
        if !is_dry_run && !policy.config.once {
            stack.start_services(
                registry,
                lock.clone(),
                state_folder.clone(),
                Some((port.start(), waker.clone())),
            )?;
            bus.services = stack.services.reach().clone();
        }
        let counters = Arc::clone(stack.engine.counters());
        let listen = |listeners| {
            Listeners::start(listeners, &Limits::default(), Some(lock.clone()), counters)
        };
        bus.listeners = listeners.map(listen).transpose()?;
        let mut runner = Self {
            port,
            stack,
            ledger: Ledger::new(policy, bus),
            registry: registry.clone(),
            lock,
            planner: Planner::start(&waker)?,
            saver: (!is_dry_run && state_folder.is_some())
                .then(|| Saver::start(intent.clone()))
                .transpose()?,
            intent,
            keeper: state_folder
                .filter(|_| !is_dry_run)
                .map(|folder| Keeper::start(folder, loaded, waker))
                .transpose()?,
            orders: Orders::default(),
            reread,
            waiting: Vec::new(),
            is_dry_run,
            has_news: false,
            problems_changed: false,
            store_failure: None,
            stop_by: None,
            has_stopped: false,
        };
        // Before the first routing, which would else put traffic back on what was drained.
        if orders != runner.orders {
            runner.follow(orders);
        }
        // Here, so that a port which another manager holds fails the start.
        runner.obey_stack()?;
        Ok(runner)
    }

    /// Returns once the manager has stopped, or cannot go on.
    pub(crate) fn run(&mut self, calls: &Receiver<Call>, pulse: &AtomicU64) -> Result<()> {
        let mut review_at = Duration::ZERO;
        loop {
            pulse.fetch_add(1, Ordering::Relaxed);
            let now = self.port.now();
            self.stack.advance_manager(now);
            while let Some(planned) = self.planner.poll()? {
                self.stack.handle_planned(now, planned);
            }
            if let Some((serial, is_stored)) = self.keeper.as_mut().and_then(Keeper::poll) {
                self.stack.handle_stored(now, serial, is_stored);
            }
            self.obey_stack()?;
            if self.has_stopped || self.stop_by.is_some_and(|limit| now >= limit) {
                self.port.finish(&mut self.stack);
                let withheld = self
                    .ledger
                    .withheld
                    .take()
                    .filter(|_| self.stop_by.is_none());
                return withheld.map_or(Ok(()), |why| Err(Error::invalid(why)));
            }
            if now >= review_at {
                (review_at, self.has_news) = (now + REVIEW, true);
                self.review_problems();
            }
            let has_news = std::mem::take(&mut self.has_news);
            if has_news {
                let waiting = std::mem::take(&mut self.waiting);
                waiting.into_iter().for_each(|call| self.serve(call));
            }
            let was_called = calls.try_recv().map(|call| self.serve(call)).is_ok();
            if has_news || was_called {
                self.obey_stack()?;
            }
            // Every other thread wakes this one when it has something.
            let has_more = self.has_news || self.has_stopped || !calls.is_empty();
            let until = if has_more { now } else { review_at };
            let until = self
                .stack
                .poll_own_timeout()
                .map_or(until, |due| due.min(until));
            self.port.read(&mut self.stack, until)?;
        }
    }

    fn serve(&mut self, mut call: Call) {
        if !call(self) {
            self.waiting.push(call);
        }
    }

    pub(crate) fn command(&mut self, command: Command) -> Order {
        let now = self.port.now();
        if matches!(command, Command::Stop) {
            self.stop_by.get_or_insert(now + STOP_PATIENCE);
            self.stack.services.hush();
        }
        self.stack.command(now, command)
    }

    pub(crate) fn orders(&self) -> &Orders {
        &self.orders
    }

    pub(crate) fn follow(&mut self, orders: Orders) -> Order {
        let before = std::mem::replace(&mut self.orders, orders);
        self.orders.refresh(&self.intent);
        let (policy, tenants) = (&mut self.ledger.policy, &self.orders.tenants);
        if policy.tenants() != tenants {
            *policy = Arc::new(policy.with_tenants(tenants));
        }
        let order = self.command(Command::Repartition(Arc::clone(&self.ledger.policy)));
        match before.steers_as(&self.orders) {
            true => order,
            false => self.intend(),
        }
    }

    pub(crate) fn is_fed(&self) -> bool {
        self.stack.is_fed(self.port.now())
    }

    fn do_duty(&mut self, duty: Duty) {
        match duty {
            Duty::Save => self.saver.iter().for_each(Saver::save),
            Duty::Follow => _ = self.follow(self.orders.clone()),
            Duty::Review => self.has_news = true,
        }
    }

    fn intend(&mut self) -> Order {
        self.command(Command::Intend(self.intent()))
    }

    /// The operator's orders and the services' advice.
    fn intent(&self) -> rsm_routing::Intent {
        let (mut intent, cables) = (self.orders.intent(), self.stack.services.avoided_cables());
        intent.avoided_cables = cables.iter().map(|end| (end.node, end.port)).collect();
        intent
    }

    pub(crate) fn status(&mut self) -> Status {
        let totals = |manager| Totals {
            manager,
            sa: self.stack.sa().counters(),
            engine: Arc::clone(self.stack.engine.counters()),
            reloads: self.ledger.reloads,
            service_problem_kinds: (self.stack.services.reach().services())
                .flat_map(|service| service.problem_kinds.clone())
                .collect(),
        };
        let manager = self.stack.manager().status();
        let totals = totals(manager.counters);
        let is_current =
            self.is_dry_run || self.ledger.role == Role::Master && self.port.failure().is_none();
        let seen_at = (!is_current).then_some(self.ledger.seen_at);
        // Some problems end with time alone.
        self.problems_changed = true;
        let problems = self.problems(|_| true);
        let routing = self.stack.manager().routing();
        Status {
            healing: routing.map(|routing| routing.healing()),
            drains: self.orders.drains.values().cloned().collect(),
            jobs: self.orders.jobs.len(),
            ..Status::new(
                manager,
                self.port.now(),
                seen_at,
                self.is_dry_run,
                problems,
                totals,
            )
        }
    }

    pub(crate) fn problems(&mut self, is_wanted: impl Fn(&Problem) -> bool) -> Vec<Problem> {
        self.review_problems();
        self.ledger.problems.of(is_wanted)
    }

    /// Raises what is missing, and `failure`, which is that of the store.
    pub(crate) fn take_review(&mut self, review: Arc<Review>, failure: Option<Problem>) {
        let before = std::mem::replace(&mut *self.stack.review.lock(), Arc::clone(&review));
        self.problems_changed |= before.gaps != review.gaps;
        let missing = review.problems(&self.problems(|_| true), &self.intent());
        self.ledger
            .raise(Source::Cabling, missing.into_iter().chain(failure));
    }

    /// Fails while no sweep can end.
    pub(crate) fn check_reach(&mut self) -> api::Result<()> {
        let kinds = [HostKind::PORT_LOST.name, ProblemKind::LocalLinkDown.name()];
        let found = self.problems(|problem| kinds.contains(&&*problem.kind));
        found.last().map_or(Ok(()), |problem| {
            let cure = Some(&*problem.cure).filter(|cure| !cure.is_empty());
            let cause = cure.map_or(problem.to_string(), |cure| format!("{problem}; {cure}"));
            Err(api::Error::CutOff { cause })
        })
    }

    fn hear_services(&mut self) {
        let news = self.stack.services.news();
        let (naming, subnet) = (self.stack.naming(), self.lock.current());
        for (service, note) in news.notes {
            self.ledger.announce(naming.note(&subnet, service, &note));
        }
        if news.cables_changed {
            let cables = self.stack.services.avoided_cables();
            log::info!("services advise routes to avoid {} cables", cables.len());
            self.intend();
        }
        if news.problems_changed {
            let found = self.stack.services.problems();
            self.ledger.raise(
                Source::Services,
                found.map(|found| naming.problem(&subnet, found)),
            );
        }
    }

    fn review_problems(&mut self) {
        self.hear_services();
        if std::mem::take(&mut self.problems_changed) {
            let found = self.stack.manager().problems().into_iter();
            let found = self
                .stack
                .review
                .lock()
                .name_devices(found.map(Problem::from));
            self.ledger.raise(Source::Manager, found);
        }
        let store_failure = self.keeper.as_ref().and_then(Keeper::failure);
        let store_failure = store_failure.or_else(|| self.saver.as_ref()?.failure());
        match &store_failure {
            same if *same == self.store_failure => {}
            Some(failure) => log::warn!("{failure}"),
            None => log::info!("LIDs and keys are stored again"),
        }
        self.store_failure = store_failure;
        let lone = |kind: HostKind, text: Option<&str>| text.map(|text| kind.problem("", text));
        let port = lone(HostKind::PORT_LOST, self.port.failure().as_deref());
        let store = lone(HostKind::STATE_NOT_STORED, self.store_failure.as_deref());
        let joins = self.stack.sa().refused_joins(self.port.now());
        let joins = joins.iter().map(|join| {
            let subject = format!("{} {}", join.port_guid, join.mgid);
            HostKind::REFUSED_JOIN.problem(&subject, &join.to_string())
        });
        let others = self.stack.replication_problems(self.port.now());
        self.ledger.raise(Source::Replication, others);
        let plugins = self.registry.ailing_plugins().into_iter();
        let plugins = plugins.chain(self.stack.services.ailing());
        let plugins =
            plugins.map(|ailing| HostKind::PLUGIN.problem(&ailing.plugin, &ailing.to_string()));
        let policy = Arc::clone(&self.ledger.policy);
        let clashes = policy
            .clashes(policy.tenants())
            .map(|(key, cause)| Problem {
                cure: "until then the tenant's members do not hold the key".into(),
                ..HostKind::CONFLICT.problem(&key.to_string(), &cause)
            });
        self.ledger.raise(
            Source::Host,
            joins.chain(port).chain(store).chain(plugins).chain(clashes),
        );
    }

    /// Does what the stack asks for, and sends. The manager checks its write lease against the
    /// time that it is given, so that is read afresh, and nothing slow stands before the sending.
    fn obey_stack(&mut self) -> Result<()> {
        loop {
            let now = self.port.now();
            let output = self.stack.poll_output(now);
            self.port.send(&mut self.stack)?;
            match (output, &mut self.keeper) {
                (None, _) => return Ok(()),
                (Some(Output::Plan(job)), _) => self.planner.submit(*job),
                (Some(Output::Store { serial, stored }), Some(keeper)) => {
                    keeper.store(serial, stored)
                }
                (Some(Output::Store { serial, .. }), None) => {
                    self.stack.handle_stored(now, serial, true)
                }
                (Some(Output::SetIsSm(on)), _) => self.port.set_is_sm(on)?,
                (Some(Output::Duty(duty)), _) => self.do_duty(duty),
                (Some(Output::Event(event)), _) => self.hear(&event),
            }
        }
    }

    pub(crate) fn hear(&mut self, event: &Event) {
        let was_standby = self.ledger.role == Role::Standby;
        self.ledger.record(self.port.now(), event);
        self.has_stopped |= matches!(event, Event::Stopped);
        self.problems_changed |= matches!(event, Event::ProblemsChanged);
        self.has_news |= matches!(event, Event::Role(_) | Event::Swept(_) | Event::Settled(_));
        if was_standby && matches!(event, Event::Role(SmState::MASTER | SmState::DISCOVERING)) {
            self.catch_up();
        }
    }

    /// Before any write, or a key that was revoked while this manager stood by would come back.
    fn catch_up(&mut self) {
        let read = (self.reread)(Arc::clone(&self.ledger.policy), REREAD_PATIENCE);
        // A refusal is logged, and is a problem.
        let _ = self.take_reload(read);
        // The master's guid2lid may have been copied here too.
        if self.ledger.policy.config.honor_guid2lid_file
            && let Some(keeper) = &self.keeper
        {
            self.command(Command::Restore(keeper::load(keeper.folder())));
        }
    }

    /// Puts what was read in force, or else keeps the last good policy.
    pub(crate) fn take_reload(
        &mut self,
        read: Result<Policy, String>,
    ) -> api::Result<(Order, Arc<Policy>)> {
        match read.map(|files| Arc::new(files.with_tenants(&self.orders.tenants))) {
            Ok(policy) => {
                log::info!("reloaded the configuration");
                self.ledger.accept_reload(Arc::clone(&policy));
                Ok((self.command(Command::Reload(Arc::clone(&policy))), policy))
            }
            Err(cause) => {
                cause.lines().for_each(|line| log::error!("{line}"));
                log::error!("the reload is refused, and the last good policy stays");
                self.ledger.refuse_reload(&cause);
                Err(api::Error::ReloadRefused { cause })
            }
        }
    }
}
