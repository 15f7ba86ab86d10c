//! The engine, the manager and the SA of one port, with no socket, thread or clock.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsm_config::{Policy, Stored};
use rsm_engine::{Claim, Engine, Handle, Input, Limits, Registry, Result, Retry, Transmit};
use rsm_manager::{self as manager, Command, Event, Job, Manager, Order, Planned, Setup, Ticket};
use rsm_plugin::Binding;
use rsm_replica::{Digests, Known, Log, SharedLog};
use rsm_sa::Sa;
use rsm_wire::{Address, Guid, SmState, Smp};

use crate::api::Problem;
use crate::grants::Grants;
use crate::options::{plugin_options, retry_of};
use crate::replication::{Duty, Errand, Parts, Replication};
use crate::services::Hosting;
use crate::state::cabling::Review;

/// Whom a transaction belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Manager(Ticket),
    /// To the subscriber on that port.
    Report(Guid),
    Service(rsm_engine::ServiceTicket),
    Replication(Errand),
}

impl From<Errand> for Token {
    fn from(errand: Errand) -> Self {
        Self::Replication(errand)
    }
}

/// What a [`Stack`] needs of its host.
#[derive(Debug)]
pub enum Output {
    /// Work for another thread: [`Job::run`], then [`Stack::handle_planned`].
    Plan(Box<Job>),
    /// What the next run should start from. [`Stack::handle_stored`] answers it.
    Store {
        serial: u64,
        stored: Stored,
    },
    SetIsSm(bool),
    Duty(Duty),
    Event(Event),
}

/// A whole subnet manager that takes MADs and the time.
///
/// After each `handle_*`, [`Self::command`] and [`Self::advance`], drain [`Self::poll_output`] and
/// then [`Self::poll_transmit`]. Call `advance` at [`Self::poll_timeout`].
pub struct Stack {
    pub(crate) engine: Engine<Token>,
    manager: Manager,
    sa: Sa,
    pub(crate) policy: Arc<Policy>,
    /// The newest that a daemon has made.
    pub(crate) review: Arc<Mutex<Arc<Review>>>,
    is_master: bool,
    pub(crate) services: rsm_engine::Services,
    pub(crate) hosting: Option<Hosting>,
    /// By ticket: the manager's requests that are under way.
    requests: Vec<Option<Handle>>,
    grants: Grants,
    replication: Replication,
}

impl Stack {
    /// The registry gives `class-port-info` and every loaded receiver. `seed` varies the
    /// transaction IDs.
    pub fn new(setup: Setup, registry: &Registry, seed: u32, now: Duration) -> Result<Self> {
        Self::resume(setup, registry, seed, now, Arc::new(Log::new(seed).into()))
    }

    /// As [`Self::new`], with the log that an earlier run stored.
    pub fn resume(
        setup: Setup,
        registry: &Registry,
        seed: u32,
        now: Duration,
        log: SharedLog,
    ) -> Result<Self> {
        let policy = Arc::clone(&setup.policy);
        let limits = Limits {
            stale_after: match policy.config.max_msg_fifo_timeout {
                0 => Duration::MAX,
                milliseconds => Duration::from_millis(milliseconds.into()),
            },
            ..Limits::default()
        };
        let mut engine = Engine::new(limits, seed, Some(setup.lock.clone()));
        let sa = Sa::new(setup.lock.clone(), Arc::clone(&policy));
        // A dry run takes no requests, so it can share a port with the real manager.
        if !setup.dry_run {
            let claim =
                |&(class, method, attribute)| Claim::new(class, Smp::VERSION, &[method], attribute);
            let claims: Vec<_> = Manager::CLAIMS.iter().map(claim).collect();
            engine.claim("the manager", &claims)?;
            sa.register(&mut engine)?;
            let options = plugin_options(&policy.config);
            for receiver in registry.receivers(&["class-port-info"], &options)? {
                engine.add_receiver(receiver)?;
            }
        }
        Ok(Self {
            engine,
            replication: Replication::new(log, seed, &policy),
            manager: Manager::new(setup, now),
            sa,
            policy,
            review: Arc::default(),
            is_master: false,
            services: Default::default(),
            hosting: None,
            requests: Vec::new(),
            grants: Grants::default(),
        })
    }

    /// What the port must bind.
    pub fn bindings(&self) -> Vec<Binding> {
        self.engine.bindings()
    }

    pub fn handle_mad(&mut self, now: Duration, from: Address, mad: &[u8]) {
        if let Some(input) = self.engine.handle_mad(now, from, mad) {
            self.handle_input(now, input);
        }
    }

    /// Takes the transport's word that a try at `mad` will get no reply.
    pub fn handle_expired(&mut self, now: Duration, mad: &[u8]) {
        if let Some(input) = self.engine.handle_expired(now, mad) {
            self.handle_input(now, input);
        }
    }

    pub fn handle_planned(&mut self, now: Duration, planned: Planned) {
        self.manager.handle_planned(now, planned);
    }

    /// Answers [`Output::Store`], and every earlier one: the write is durable, or has failed.
    pub fn handle_stored(&mut self, now: Duration, serial: u64, is_stored: bool) {
        self.manager.handle_stored(now, serial, is_stored);
    }

    pub fn command(&mut self, now: Duration, command: Command) -> Order {
        if let Command::Reload(policy) = &command {
            self.policy = Arc::clone(policy);
            self.sa.reload(Arc::clone(policy));
            self.foresee_policy(policy.digests(policy.config.sm_key));
            self.reconfigure_services();
            self.engine.reconfigure(&plugin_options(&policy.config));
        }
        if let Command::Repartition(policy) = &command {
            self.policy = Arc::clone(policy);
            self.sa.reload(Arc::clone(policy));
        }
        self.manager.command(now, command)
    }

    pub fn advance(&mut self, now: Duration) {
        while let Some(input) = self.engine.advance(now) {
            self.handle_input(now, input);
        }
        self.advance_manager(now);
    }

    pub fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.serve(now, None);
        self.manager.advance(now);
        loop {
            if let Some(duty) = self.replication.poll_duty(now, &mut self.manager, &self.sa) {
                return Some(Output::Duty(duty));
            }
            while let Some(output) = self.manager.poll_output() {
                if let Some(output) = self.obey_manager(now, output) {
                    self.follow_manager();
                    return Some(output);
                }
            }
            self.follow_manager();
            // All of them, so that the manager writes a burst of changes together.
            let replies = Vec::from_iter(std::iter::from_fn(|| self.sa.poll_reply(now)));
            let told = self.manager.last_order();
            while let Some(output) = self.sa.poll_output(now) {
                self.obey_sa(now, output);
            }
            let order = self.manager.last_order();
            replies
                .into_iter()
                .for_each(|reply| self.grants.hold(now, reply, order));
            // Before the answers, so that no host is granted what a standby has had no word of.
            let parts = Parts {
                engine: &mut self.engine,
                manager: &mut self.manager,
                sa: &self.sa,
                policy: &self.policy,
            };
            if !self.replication.pump(now, parts) && order == told {
                let engine = &mut self.engine;
                self.grants.release(now, &self.manager, |reply| {
                    engine.send(reply.address, reply.bytes())
                });
                return None;
            }
        }
    }

    fn follow_manager(&mut self) {
        self.sa.set_changing(self.manager.is_changing());
        self.sa.set_paused(self.manager.is_yielding());
        self.engine
            .lease_sets(self.manager.lease_end().unwrap_or_default());
    }

    /// The engine's name for a request of the manager's.
    fn request(&mut self, ticket: Ticket) -> &mut Option<Handle> {
        let index = ticket.0 as usize;
        self.requests
            .resize(self.requests.len().max(index + 1), None);
        &mut self.requests[index]
    }

    pub fn poll_transmit(&mut self) -> Option<Transmit<'_>> {
        self.engine.poll_transmit()
    }

    /// When there is next something to do. It may be in the past.
    pub fn poll_timeout(&self) -> Option<Duration> {
        earliest(self.engine.poll_timeout(), self.poll_own_timeout())
    }

    pub fn manager(&self) -> &Manager {
        &self.manager
    }

    pub fn sa(&self) -> &Sa {
        &self.sa
    }

    pub fn log(&self) -> &SharedLog {
        self.replication.log()
    }

    /// Whether it is master, and every other manager holds these writes or is named as behind.
    pub fn has_shared(&self, writes: &Known) -> bool {
        self.manager.is_unopposed() && self.replication.has_shared(writes)
    }

    /// Whether a master keeps its log up to date.
    pub(crate) fn is_fed(&self, now: Duration) -> bool {
        self.replication.is_fed(now)
    }

    /// Tells other managers of these digests in place of the policy's, until the next reload or role.
    pub(crate) fn foresee_policy(&mut self, digests: Digests) {
        self.replication.configure(&self.policy, digests);
    }

    /// Standbys that are behind, policies that differ, and conflicts.
    pub fn replication_problems(&self, now: Duration) -> Vec<Problem> {
        self.replication.problems(now, &self.manager)
    }

    pub fn engine(&self) -> &Engine<Token> {
        &self.engine
    }

    /// As [`Self::poll_timeout`], where a driver keeps the engine's time.
    pub(crate) fn poll_own_timeout(&self) -> Option<Duration> {
        let sa = earliest(self.sa.poll_timeout(), self.grants.deadline());
        earliest(
            earliest(self.manager.poll_timeout(), sa),
            earliest(
                self.services.poll_timeout(),
                self.replication.poll_timeout(),
            ),
        )
    }

    pub(crate) fn advance_manager(&mut self, now: Duration) {
        self.manager.advance(now);
    }

    pub(crate) fn handle_input(&mut self, now: Duration, input: Input<'_, Token>) {
        let (token, reply) = match input {
            Input::Request { from, mad } => {
                return match self.replication.answer(now, &self.manager, mad) {
                    Some(reply) => self.engine.send(from, reply.as_bytes()),
                    None => self.manager.handle_request(now, from, mad),
                };
            }
            Input::Reply { token, mad, .. } => (token, Some(mad)),
            Input::TimedOut { token } => (token, None),
        };
        match token {
            Token::Manager(ticket) => {
                *self.request(ticket) = None;
                self.manager.handle_reply(now, ticket, reply);
            }
            Token::Report(port) => self.sa.handle_report_end(port, reply.is_some()),
            Token::Service(ticket) => self.services.handle_reply(ticket, reply),
            Token::Replication(errand) => {
                (self.replication).handle_reply(now, errand, reply, &self.sa)
            }
        }
    }

    fn obey_manager(&mut self, now: Duration, output: manager::Output) -> Option<Output> {
        match output {
            manager::Output::Request {
                ticket,
                to,
                smp,
                timeout,
                retries,
            } => {
                let (retry, token) = (Retry::new(timeout, retries), Token::Manager(ticket));
                match self.engine.request(now, to, smp.as_bytes(), retry, token) {
                    Ok(handle) => *self.request(ticket) = Some(handle),
                    Err(_) => self.manager.handle_reply(now, ticket, None),
                }
                None
            }
            manager::Output::Cancel(ticket) => {
                let handle = self.request(ticket).take()?;
                self.engine.cancel(handle);
                None
            }
            manager::Output::Send { to, smp } => {
                self.engine.send(to, smp.as_bytes());
                None
            }
            manager::Output::FindMute(mut ports) => {
                ports.retain(|&(_, lid)| !self.sa.has_heard(lid));
                let ports = ports.into_iter().map(|(port, _)| port).collect();
                self.manager.command(now, Command::Remind(ports));
                None
            }
            manager::Output::Doubt(port) => {
                self.sa.doubt(port);
                None
            }
            manager::Output::Plan(job) => Some(Output::Plan(Box::new(job))),
            manager::Output::Store { serial, stored } => {
                self.replication.note_stored_lids();
                Some(Output::Store { serial, stored })
            }
            manager::Output::Consult(peer) => {
                self.replication.consult(&self.manager, peer);
                None
            }
            manager::Output::SetIsSm(on) => Some(Output::SetIsSm(on)),
            manager::Output::Event(event) => {
                self.replication
                    .hear(now, &event, &mut self.manager, &self.sa);
                self.tell_sa(now, &event);
                self.serve(now, Some(&event));
                Some(Output::Event(event))
            }
        }
    }

    fn tell_sa(&mut self, now: Duration, event: &Event) {
        match event {
            Event::Role(_) | Event::Stopped => {
                self.is_master = matches!(event, Event::Role(SmState::MASTER));
                // A new master stays silent until it has a snapshot of its own.
                self.sa.set_master(false);
                self.grants = Grants::default();
                self.foresee_policy(self.policy.digests(self.policy.config.sm_key));
            }
            Event::Published(_) if self.is_master && !self.sa.is_master() => {
                self.replication.start_sa(&mut self.manager, &self.sa);
                // At once, or the manager would clear the trees that it has inherited.
                while let Some(output) = self.sa.poll_output(now) {
                    self.obey_sa(now, output);
                }
            }
            Event::Published(_) => self.sa.handle_published(),
            Event::Trap(notice) => self.sa.handle_trap(*notice),
            &Event::Port { lid, up: false, .. } => self.sa.forget_hearing(lid),
            _ => {}
        }
    }

    fn obey_sa(&mut self, now: Duration, output: rsm_sa::Output) {
        match output {
            rsm_sa::Output::Member {
                mlid,
                port,
                receives,
            } => {
                self.manager.command(
                    now,
                    Command::SetMember {
                        mlid,
                        port,
                        receives,
                    },
                );
            }
            rsm_sa::Output::AliasGuids { port, block, guids } => {
                self.manager
                    .command(now, Command::SetAliasGuids { port, block, guids });
            }
            rsm_sa::Output::Report { port, to, mad } => {
                let retry = retry_of(&self.policy.config);
                let begun =
                    self.engine
                        .request(now, to, mad.as_bytes(), retry, Token::Report(port));
                if begun.is_err() {
                    self.sa.handle_report_end(port, false);
                }
            }
        }
    }
}

fn earliest(one: Option<Duration>, other: Option<Duration>) -> Option<Duration> {
    one.into_iter().chain(other).min()
}
