//! A bounded queue in which requesters take turns, and each one's requests keep their order.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use rsm_wire::{Lid, MAD_SIZE};

use super::Context;
use super::receiver::Receiver;
use crate::counters::worth_logging;
use crate::threads::Watch;
use crate::{Count, DropReason, Limits, Port, Request, Wrapper};

/// How many emptied lanes keep their memory for the next requester.
const SPARE_LANES: usize = 16;

/// The requesters whose turn is next. `None` wakes a worker to end.
type Turns = (
    Sender<Option<Lid>>,
    crossbeam_channel::Receiver<Option<Lid>>,
);

struct Job {
    receiver: Arc<Receiver>,
    request: Wrapper,
    arrived: Duration,
}

fn packets(mad: &[u8]) -> usize {
    mad.len().div_ceil(MAD_SIZE)
}

#[derive(Default)]
struct Lanes {
    /// A requester has a lane while its turn is in the channel, or a worker has its request.
    by_requester: HashMap<Lid, VecDeque<Job>>,
    spare: Vec<VecDeque<Job>>,
    packets: usize,
}

pub(super) struct Queue {
    pub(super) name: String,
    lanes: Mutex<Lanes>,
    /// How many lanes there are, for a look without the lock.
    open_lanes: AtomicUsize,
    /// Made with the first request, since most queues never get one.
    turns: OnceLock<Turns>,
    most_turns: usize,
    closed: AtomicBool,
}

impl Queue {
    pub(super) fn new(name: String, limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            name,
            lanes: Mutex::default(),
            open_lanes: AtomicUsize::new(0),
            turns: Default::default(),
            // One for each lane that waits or is being served, and one to end each worker.
            most_turns: limits.queue + 2 * limits.workers.max(1),
            closed: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.open_lanes.load(Acquire) != 0
    }

    /// Whether a request of this requester waits or is being served.
    #[inline]
    pub(super) fn holds(&self, requester: Lid) -> bool {
        self.is_busy() && self.lanes.lock().by_requester.contains_key(&requester)
    }

    pub(super) fn push(&self, context: &Context, receiver: &Arc<Receiver>, request: &Request<'_>) {
        let Err(reason) = self.admit(&context.limits, receiver, request) else {
            context.counters.add(Count::Queued);
            return;
        };
        self.note_drop(context, reason, request.from.lid);
    }

    fn admit(
        &self,
        limits: &Limits,
        receiver: &Arc<Receiver>,
        request: &Request<'_>,
    ) -> Result<(), DropReason> {
        let (requester, size) = (request.from.lid, packets(request.mad));
        let lanes = &mut *self.lanes.lock();
        let free = limits.queue - lanes.packets;
        if size > free {
            return Err(if size > limits.queue {
                DropReason::TooLarge
            } else {
                DropReason::QueueFull
            });
        }
        if let Some(lane) = lanes.by_requester.get(&requester) {
            // Nobody holds more than is left, so busy requesters always leave room for a new one.
            if lane.len() >= limits.per_requester
                || lane
                    .iter()
                    .map(|job| packets(job.request.bytes()))
                    .sum::<usize>()
                    + size
                    >= free
            {
                return Err(DropReason::OverShare);
            }
            if lane.iter().any(|job| {
                job.request.bytes() == request.mad && job.request.address == request.from
            }) {
                return Err(DropReason::Duplicate);
            }
        }
        let mut job = Job {
            receiver: Arc::clone(receiver),
            request: Wrapper::new(request.from),
            arrived: request.now,
        };
        job.request.set(request.mad);
        lanes.packets += size;
        let lane = lanes.by_requester.entry(requester).or_insert_with(|| {
            self.open_lanes.fetch_add(1, Release);
            self.give_turn(Some(requester));
            lanes.spare.pop().unwrap_or_default()
        });
        lane.push_back(job);
        Ok(())
    }

    /// Serves one request on the caller's thread, and says whether there was one.
    pub(super) fn run_one(&self, context: &Context, now: Duration, reply: &mut Wrapper) -> bool {
        let Some(Ok(Some(requester))) = self.turns.get().map(|(_, turns)| turns.try_recv()) else {
            return false;
        };
        self.serve(context, requester, now, reply);
        self.end_turn(requester);
        true
    }

    /// A worker's life.
    pub(super) fn work(&self, context: &Context, watch: &Watch) {
        while let Some(Ok(Some(requester))) = self.turns.get().map(|(_, turns)| turns.recv())
            && !self.closed.load(Acquire)
        {
            let mut reply = Wrapper::new(Default::default());
            let arrived =
                watch.during(|| self.serve(context, requester, context.link.now(), &mut reply));
            if let Some(arrived) = arrived.filter(|_| !reply.bytes().is_empty()) {
                match context
                    .link
                    .send(&reply.address, reply.bytes(), Duration::ZERO)
                {
                    Ok(()) => context
                        .counters
                        .add_latency(context.link.now().saturating_sub(arrived)),
                    Err(error) => context.counters.add_send_failure(&reply.address, &error),
                }
            }
            self.end_turn(requester);
            // A handler may have left work for the engine's owner.
            let _ = context.link.wake();
        }
    }

    pub(super) fn close(&self, workers: usize) {
        self.closed.store(true, Release);
        (0..workers).for_each(|_| self.give_turn(None));
    }

    /// Takes the requester's oldest request, and returns when it arrived unless it is shed.
    fn serve(
        &self,
        context: &Context,
        requester: Lid,
        now: Duration,
        reply: &mut Wrapper,
    ) -> Option<Duration> {
        let job = {
            let mut lanes = self.lanes.lock();
            let job = lanes.by_requester.get_mut(&requester)?.pop_front()?;
            lanes.packets -= packets(job.request.bytes());
            job
        };
        if now.saturating_sub(job.arrived) > context.limits.stale_after {
            self.note_drop(context, DropReason::Stale, requester);
            return None;
        }
        reply.address = job.request.address;
        let request = Request {
            mad: job.request.bytes(),
            from: job.request.address,
            now: job.arrived,
            may_block: true,
        };
        job.receiver.serve(context, &request, reply);
        Some(job.arrived)
    }

    fn end_turn(&self, requester: Lid) {
        let mut lanes = self.lanes.lock();
        if lanes
            .by_requester
            .get(&requester)
            .is_some_and(|lane| !lane.is_empty())
        {
            return self.give_turn(Some(requester));
        }
        let emptied = lanes.by_requester.remove(&requester);
        if lanes.spare.len() < SPARE_LANES {
            lanes.spare.extend(emptied);
        }
        self.open_lanes.fetch_sub(1, Release);
    }

    fn give_turn(&self, turn: Option<Lid>) {
        let sent = self
            .turns
            .get_or_init(|| bounded(self.most_turns))
            .0
            .try_send(turn);
        debug_assert!(sent.is_ok(), "the channel has room for every lane");
    }

    fn note_drop(&self, context: &Context, reason: DropReason, requester: Lid) {
        let nth = context.counters.add_drop(reason);
        if reason != DropReason::Duplicate && worth_logging(nth) {
            log::warn!(
                "{}: overloaded; dropped a request from LID {requester} ({}, {nth} so far)",
                self.name,
                reason.label()
            );
        }
    }
}
