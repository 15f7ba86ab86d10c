//! The receiver dispatcher: who gets a request, on which thread, and what is dropped.

mod claims;
mod link;
mod queue;
mod receiver;
mod shares;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_plugin::Binding;
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, Class, Header};

pub use claims::{check_clashes, describe_claim};
pub(crate) use link::Link;
pub use receiver::refusal;

use crate::threads::{PATIENCE, Thread, Watch, Watchdog};
use crate::{Claim, Counters, DropReason, Options, Port, ReceiverPlugin, Result, Wrapper};
use claims::Claims;
use queue::Queue;
use receiver::{Code, Receiver, refuse};
use shares::Shares;

/// A request, as the host's own receivers and gates see it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The whole message: at least a header, and at least 256 bytes of an SMP.
    pub mad: &'a [u8],
    pub from: Address,
    /// When it arrived.
    pub now: Duration,
    /// False on the thread that reads the port, where long work must be deferred.
    pub may_block: bool,
}

/// What a [`Handler`] did with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The reply is ready; an empty one sends nothing.
    Done,
    /// Call again on a worker, with [`Request::may_block`] set.
    Defer,
}

/// A receiver that is part of the host, such as an SA record.
///
/// It is first called on the thread that reads the port, unless the requester has requests queued
/// or is asking far more than the others. Either way one requester's requests come in order.
pub trait Handler: Send + Sync + 'static {
    /// `reply` starts empty, and addressed to the requester.
    fn handle(&self, request: &Request<'_>, reply: &mut Wrapper) -> Outcome;
}

impl<F: Fn(&Request<'_>, &mut Wrapper) -> Outcome + Send + Sync + 'static> Handler for F {
    fn handle(&self, request: &Request<'_>, reply: &mut Wrapper) -> Outcome {
        self(request, reply)
    }
}

/// The bounds of the queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The threads of each queue, started with its first request.
    pub workers: usize,
    /// What one queue holds, in packets of 256 bytes.
    pub queue: usize,
    /// How many requests of one LID a queue holds.
    pub per_requester: usize,
    /// A request that has waited longer is shed.
    pub stale_after: Duration,
    /// The watchdog names a call that takes longer.
    pub stuck_after: Duration,
    /// How many events wait for one listener.
    pub events: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workers: 2,
            queue: 16_384,
            per_requester: 256,
            stale_after: Duration::from_secs(3),
            stuck_after: Duration::from_secs(2),
            events: 65_536,
        }
    }
}

pub(crate) enum Target {
    Owner,
    Handler(Arc<dyn Handler>),
    Plugin(ReceiverPlugin),
}

#[derive(PartialEq, Eq)]
pub(crate) enum Fate {
    ForOwner,
    Handled,
}

/// What the threads that run receivers share.
struct Context {
    limits: Limits,
    subnet: Option<PassiveLock>,
    link: Link,
    counters: Arc<Counters>,
}

struct Route {
    receiver: Arc<Receiver>,
    queue: usize,
    /// Set if it may run on the thread that reads the port.
    inline: Option<Arc<Watch>>,
}

type Gate = Box<dyn Fn(&Request<'_>) -> bool + Send>;

/// The queue that the host's own receivers share.
const HOST_QUEUE: usize = 0;

pub(crate) struct Dispatcher {
    claims: Claims,
    /// By claimant; `None` for the engine's owner.
    routes: Vec<Option<Route>>,
    queues: Vec<(Arc<Queue>, Vec<Thread>)>,
    gates: Vec<(Class, Gate)>,
    shares: Shares,
    context: Arc<Context>,
    /// Set once there is a real port, and with it threads.
    watchdog: Option<Watchdog>,
}

impl Dispatcher {
    pub(crate) fn new(
        limits: Limits,
        subnet: Option<PassiveLock>,
        counters: Arc<Counters>,
    ) -> Self {
        Self {
            claims: Claims::default(),
            routes: Vec::new(),
            queues: vec![(
                Queue::new("the host's receivers".into(), &limits),
                Vec::new(),
            )],
            gates: Vec::new(),
            shares: Shares::default(),
            context: Arc::new(Context {
                limits,
                subnet,
                link: Link::default(),
                counters,
            }),
            watchdog: None,
        }
    }

    pub(crate) fn add(&mut self, name: &str, claims: &[Claim], target: Target) -> Result<()> {
        self.claims.add(name, claims)?;
        let who = format!("receiver {name}");
        let (code, queue, inline) = match target {
            Target::Owner => {
                self.routes.push(None);
                return Ok(());
            }
            Target::Handler(handler) => (Code::Handler(handler), HOST_QUEUE, true),
            Target::Plugin(plugin) => {
                self.queues
                    .push((Queue::new(who.clone(), &self.context.limits), Vec::new()));
                let inline = plugin.info().never_blocks;
                (Code::Plugin(plugin), self.queues.len() - 1, inline)
            }
        };
        let inline = inline.then(|| {
            Watch::new(
                who,
                "it promised never to block, and holds up the whole port until it returns",
            )
        });
        if let (Some(watchdog), Some(watch)) = (&self.watchdog, &inline) {
            watchdog.watch(watch);
        }
        let receiver = Arc::new(Receiver::new(name, code));
        inline.iter().for_each(|watch| receiver.follow(watch));
        self.routes.push(Some(Route {
            receiver,
            queue,
            inline,
        }));
        Ok(())
    }

    pub(crate) fn set_gate(&mut self, class: Class, gate: Gate) {
        self.gates.retain(|(gated, _)| *gated != class);
        self.gates.push((class, gate));
    }

    pub(crate) fn reconfigure(&self, host: &Options) {
        for route in self.routes.iter().flatten() {
            let Some(plugin) = route.receiver.plugin() else {
                continue;
            };
            let (receiver, context, host) = (
                Arc::clone(&route.receiver),
                Arc::clone(&self.context),
                host.clone(),
            );
            let Some(watchdog) = &self.watchdog else {
                receiver.reconfigure(&context, &host);
                continue;
            };
            let name = format!("the reload of receiver {}", plugin.info().name);
            let watch = Watch::new(name.clone(), "it may keep its old options");
            watchdog.watch(&watch);
            receiver.follow(&watch);
            let call = move || watch.during(|| receiver.reconfigure(&context, &host));
            // A receiver that is stuck may hold a lock that this call needs.
            match Thread::spawn(&name, call) {
                Ok(thread) => thread.join_by(Instant::now() + PATIENCE),
                Err(error) => log::error!("{error}"),
            }
        }
    }

    pub(crate) fn bindings(&self) -> Vec<Binding> {
        self.claims.bindings()
    }

    /// The names behind a binding, and whether they are all plugins.
    pub(crate) fn claimants(&self, binding: &Binding) -> (String, bool) {
        let claimants = self.claims.claimants(binding);
        let is_plugin = |claimant: usize| {
            self.routes[claimant]
                .as_ref()
                .is_some_and(|route| route.queue != HOST_QUEUE)
        };
        let names: Vec<_> = claimants
            .iter()
            .map(|&claimant| self.claims.name(claimant))
            .collect();
        (names.join(", "), claimants.into_iter().all(is_plugin))
    }

    /// From now on workers run the queues, and send their replies through `port`.
    pub(crate) fn attach(&mut self, port: Arc<dyn Port>, start: Instant) -> Link {
        self.context.link.attach(port, start);
        if self.watchdog.is_none() {
            let watchdog = Watchdog::start(
                self.context.limits.stuck_after,
                Arc::clone(&self.context.counters),
            );
            self.routes
                .iter()
                .flatten()
                .filter_map(|route| route.inline.as_ref())
                .for_each(|watch| watchdog.watch(watch));
            self.watchdog = Some(watchdog);
            for queue in 0..self.queues.len() {
                self.start_workers(queue);
            }
        }
        self.context.link.clone()
    }

    /// Leaves any answer that is ready now in `reply`.
    #[inline]
    pub(crate) fn dispatch(
        &mut self,
        header: &Header,
        request: &Request<'_>,
        reply: &mut Wrapper,
    ) -> Fate {
        let counters = &self.context.counters;
        if self
            .gates
            .iter()
            .any(|(class, admits)| *class == header.class() && !admits(request))
        {
            counters.add_drop(DropReason::Refused);
            return Fate::Handled;
        }
        let claimant = match self.claims.find(header, request.mad) {
            Ok(claimant) => claimant,
            Err(status) => {
                counters.add_drop(DropReason::Unclaimed);
                refuse(request.mad, status, reply);
                return Fate::Handled;
            }
        };
        let Some(route) = &mut self.routes[claimant] else {
            return Fate::ForOwner;
        };
        let queue = &self.queues[route.queue].0;
        if let Some(watch) = &route.inline
            && self.shares.admit(request.now, request.from.lid)
            && !queue.holds(request.from.lid)
        {
            let outcome = watch.during(|| route.receiver.serve(&self.context, request, reply));
            if watch.was_stuck() && route.receiver.plugin().is_some() {
                log::warn!(
                    "receiver {} has blocked, so from now on it runs on a worker",
                    self.claims.name(claimant)
                );
                route.inline = None;
            }
            if outcome == Outcome::Done {
                return Fate::Handled;
            }
        }
        queue.push(&self.context, &route.receiver, request);
        let queue = route.queue;
        self.start_workers(queue);
        Fate::Handled
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.queues.iter().any(|(queue, _)| queue.is_busy())
    }

    /// Whether requests are queued, and there are no workers to take them.
    #[inline]
    pub(crate) fn has_work_for_owner(&self) -> bool {
        self.watchdog.is_none() && self.is_busy()
    }

    pub(crate) fn run_one(&self, now: Duration, reply: &mut Wrapper) {
        self.queues
            .iter()
            .any(|(queue, _)| queue.run_one(&self.context, now, reply));
    }

    fn start_workers(&mut self, index: usize) {
        let (Some(watchdog), (queue, workers)) = (&self.watchdog, &mut self.queues[index]) else {
            return;
        };
        while workers.len() < self.context.limits.workers.max(1) && queue.is_busy() {
            let watch = Watch::new(queue.name.clone(), "its requests wait, or are dropped");
            watchdog.watch(&watch);
            let routes = self
                .routes
                .iter()
                .flatten()
                .filter(|route| route.queue == index);
            routes.for_each(|route| route.receiver.follow(&watch));
            let (shared, context) = (Arc::clone(queue), Arc::clone(&self.context));
            match Thread::spawn(&queue.name, move || shared.work(&context, &watch)) {
                Ok(worker) => workers.push(worker),
                Err(error) => return log::error!("{error}"),
            }
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.queues
            .iter()
            .for_each(|(queue, workers)| queue.close(workers.len()));
        let deadline = Instant::now() + PATIENCE;
        self.queues
            .drain(..)
            .flat_map(|(_, workers)| workers)
            .for_each(|worker| worker.join_by(deadline));
    }
}
