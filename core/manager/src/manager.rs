//! The way in and out.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Wake, Waker};
use std::time::Duration;

use rsm_routing::Routing;
use rsm_wire::{Address, AttributeId, Class, Method, SmState, Smp};

use crate::context::Context;
use crate::{
    Command, Event, Order, Output, Place, Planned, Problem, ProblemKind, Progress, RoutingInUse,
    Setup, Status, Ticket,
};
use crate::{election, problems, requests};

/// One subnet manager.
///
/// After any input (`handle_*`, [`Self::command`], [`Self::advance`]), call [`Self::poll_output`]
/// until it is empty, and then [`Self::poll_timeout`]. Times count from any fixed moment.
pub struct Manager {
    cx: Rc<Context>,
    /// `None` once it has stopped.
    life: Option<Pin<Box<dyn Future<Output = ()>>>>,
    stirred: Arc<Stirred>,
    waker: Waker,
    ordered: Order,
    settled: Order,
}

/// Whether anything has happened since the procedures were last polled.
struct Stirred(AtomicBool);

impl Wake for Stirred {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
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
        let cx = Rc::new(Context::new(setup, now));
        let shared = Rc::clone(&cx);
        let stirred = Arc::new(Stirred(true.into()));
        Self {
            cx,
            life: Some(Box::pin(async move { election::live(&shared).await })),
            waker: Arc::clone(&stirred).into(),
            stirred,
            ordered: Order::default(),
            settled: Order::default(),
        }
    }

    pub fn advance(&mut self, now: Duration) {
        self.cx.now.set(now.max(self.cx.now()));
        if self.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.waker.wake_by_ref();
        }
    }

    fn stir(&mut self, now: Duration) {
        self.advance(now);
        self.waker.wake_by_ref();
    }

    pub fn handle_request(&mut self, now: Duration, from: Address, mad: &[u8]) {
        self.stir(now);
        if self.life.is_some() && !self.cx.dry_run {
            requests::handle(&self.cx, from, &Smp::read_padded(mad));
        }
    }

    /// `None` if the request timed out or could not be sent.
    pub fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        self.advance(now);
        self.cx.journal.borrow_mut().counters.timeouts += u64::from(reply.is_none());
        self.cx.window.borrow_mut().complete(now, ticket, reply);
    }

    pub fn handle_planned(&mut self, now: Duration, planned: Planned) {
        self.stir(now);
        self.cx.planner.borrow_mut().deliver(planned);
    }

    /// Answers [`Output::Store`], and every earlier one: the write is durable, or has failed.
    pub fn handle_stored(&mut self, now: Duration, _serial: u64, _is_stored: bool) {
        self.advance(now);
    }

    pub fn command(&mut self, now: Duration, command: Command) -> Order {
        self.stir(now);
        self.ordered.0 += 1;
        let cx = &self.cx;
        let inbox = &mut *cx.inbox.borrow_mut();
        match command {
            Command::Sweep => inbox.urgent.doubt_everything(),
            Command::Reload(policy) => {
                cx.window.borrow_mut().configure(&policy.config);
                cx.planner.borrow_mut().reloaded = true;
                cx.policy.replace(policy);
                inbox.urgent.doubt_everything();
            }
            Command::Restore(stored) => *cx.stored.borrow_mut() = stored,
            Command::HandOver if cx.is_master() => inbox.hand_over = true,
            Command::HandOver => log::warn!("only a master can hand over"),
            Command::TakeOver => cx.electorate.borrow_mut().deferring = false,
            Command::Stop => inbox.stop = true,
            Command::SetMember {
                mlid,
                port,
                receives,
            } => cx.multicast.borrow_mut().set_member(mlid, port, receives),
            Command::SetAliasGuids { port, block, guids } => {
                inbox.aliases.insert((port, block), guids);
            }
        }
        self.ordered
    }

    fn is_at_rest(&self) -> bool {
        let cx = &self.cx;
        self.life.is_some()
            && cx.role.get() != SmState::DISCOVERING
            && !(cx.is_master()
                && (cx.journal.borrow().is_sweeping() || !cx.inbox.borrow().urgent.is_empty()))
    }

    /// What is wrong now.
    pub fn problems(&self) -> Vec<Problem> {
        let recorded = self.cx.journal.borrow().problems.clone();
        recorded
            .into_iter()
            .chain(problems::babblers(&self.cx))
            .collect()
    }

    /// The devices that do not hold what is wanted now.
    pub fn lagging(&self) -> Vec<Place> {
        let problems = self.problems().into_iter();
        problems
            .filter(|problem| matches!(problem.kind, ProblemKind::Silent | ProblemKind::Refused))
            .filter_map(|problem| problem.place)
            .collect()
    }

    /// Runs the procedures as far as they can go, and returns the next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        while self.stirred.0.swap(false, Ordering::Relaxed) {
            self.cx.wake_at.set(None);
            let task = &mut task::Context::from_waker(&self.waker);
            self.life
                .take_if(|life| life.as_mut().poll(task).is_ready());
        }
        if self.settled < self.ordered && self.is_at_rest() {
            self.settled = self.ordered;
            self.cx.emit(Event::Settled(self.settled));
        }
        let output = self.cx.outputs.borrow_mut().pop_front();
        output.or_else(|| {
            self.life
                .as_ref()
                .and_then(|_| self.cx.window.borrow_mut().next(self.cx.now()))
        })
    }

    /// When [`Self::advance`] is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let deadlines = [self.cx.wake_at.get(), self.cx.window.borrow().deadline()];
        self.life
            .as_ref()
            .and(deadlines.into_iter().flatten().min())
    }

    pub fn status(&self) -> Status {
        let cx = &self.cx;
        let (guid, lid) = cx.identity.get();
        let journal = cx.journal.borrow();
        Status {
            role: cx.role.get(),
            is_up: cx.role.get() == SmState::MASTER && journal.was_whole,
            guid,
            lid,
            priority: cx.policy().config.sm_priority,
            other_managers: cx.electorate.borrow().others(),
            census: journal.census,
            routing: self.routing().map(|routing| RoutingInUse {
                engine: routing.engine.clone(),
                why: routing.reason.clone(),
                lanes: routing.lanes,
            }),
            last_sweep: journal.last_sweep.clone(),
            problems: self.problems(),
            counters: journal.counters,
            changes: journal.changes.clone(),
        }
    }

    /// `None` between sweeps.
    pub fn progress(&self) -> Option<Progress> {
        let (phase, smps) = self.cx.journal.borrow().progress()?;
        Some(Progress {
            phase,
            nodes: self.cx.fabric.borrow().nodes.len(),
            smps,
        })
    }

    /// The routes that this master last wrote or adopted.
    pub fn routing(&self) -> Option<Arc<Routing>> {
        self.cx.planner.borrow().applied.clone()
    }
}
