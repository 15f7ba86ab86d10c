//! The SMPs that wait and that are in flight. VL15 has no flow control, so the window shrinks on loss.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Duration;

use rsm_config::Config;
use rsm_wire::{Address, AttributeId, Smp, Status};
use slab::Slab;

use crate::{Output, Ticket};

pub(crate) const WIDEST: usize = 64;
const NARROWEST: usize = 4;

/// Why a request brought no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Silent,
    Refused(Status),
    /// It was not sent, because so many before it were silent that their paths are in doubt.
    Abandoned,
}

pub(crate) type Answer = Result<[u8; 64], Failure>;

struct Slot {
    to: Address,
    smp: Smp,
    sent_at: Duration,
    /// How often its device has said that it is busy.
    deferrals: u8,
    answer: Option<Answer>,
    owner: Owner,
}

enum Owner {
    Waiting(Option<Waker>),
    /// Nobody reads the answer, but the request must still go out.
    Detached,
    Gone,
}

pub(crate) struct Window {
    slots: Slab<Slot>,
    queue: VecDeque<usize>,
    /// Requests to a busy device, and when each goes back into the queue.
    resting: VecDeque<(Duration, usize)>,
    in_flight: usize,
    size: usize,
    /// Prompt answers since the size last changed.
    streak: usize,
    shrunk_at: Duration,
    /// How many more silences it takes to abandon the rest; `None` never does.
    patience: Option<u32>,
    timeout: Duration,
    retries: u8,
    fixed_size: Option<usize>,
}

impl Window {
    pub(crate) fn new(config: &Config) -> Self {
        let mut window = Self {
            slots: Slab::new(),
            queue: VecDeque::new(),
            resting: VecDeque::new(),
            in_flight: 0,
            size: WIDEST,
            streak: 0,
            shrunk_at: Duration::ZERO,
            patience: None,
            timeout: Duration::ZERO,
            retries: 0,
            fixed_size: None,
        };
        window.configure(config);
        window
    }

    pub(crate) fn configure(&mut self, config: &Config) {
        self.timeout = Duration::from_millis(config.transaction_timeout.into());
        self.retries = config.transaction_retries.try_into().unwrap_or(u8::MAX);
        self.fixed_size = config.max_wire_smps.map(|limit| match limit {
            0 => usize::MAX,
            limit => limit as usize,
        });
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn set_patience(&mut self, silences: Option<u32>) {
        self.patience = silences;
    }

    pub(crate) fn is_abandoning(&self) -> bool {
        self.patience == Some(0)
    }

    pub(crate) fn submit(&mut self, to: Address, smp: Smp) -> usize {
        self.enqueue(to, smp, Owner::Waiting(None))
    }

    pub(crate) fn submit_detached(&mut self, to: Address, smp: Smp) {
        self.enqueue(to, smp, Owner::Detached);
    }

    fn enqueue(&mut self, to: Address, smp: Smp, owner: Owner) -> usize {
        let slot = self.slots.insert(Slot {
            to,
            smp,
            sent_at: Duration::ZERO,
            deferrals: 0,
            answer: None,
            owner,
        });
        if smp.attribute() == AttributeId::SM_INFO {
            self.queue.push_front(slot);
        } else {
            self.queue.push_back(slot);
        }
        slot
    }

    pub(crate) fn poll(&mut self, slot: usize, waker: &Waker) -> Poll<Answer> {
        let slot = &mut self.slots[slot];
        if slot.answer.is_none() {
            slot.owner = Owner::Waiting(Some(waker.clone()));
        }
        slot.answer.map_or(Poll::Pending, Poll::Ready)
    }

    /// The owner of `slot` has its answer, or no longer wants one.
    pub(crate) fn release(&mut self, slot: usize) {
        if self.slots[slot].answer.is_some() {
            self.slots.remove(slot);
        } else {
            self.slots[slot].owner = Owner::Gone;
        }
    }

    /// When a request has rested long enough.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.resting.front().map(|&(until, _)| until)
    }

    /// The next request, if the window has room for it.
    pub(crate) fn next(&mut self, now: Duration) -> Option<Output> {
        while let Some((_, index)) = self.resting.pop_front_if(|(until, _)| *until <= now) {
            self.queue.push_back(index);
        }
        while self.in_flight < self.fixed_size.unwrap_or(self.size) {
            let index = self.queue.pop_front()?;
            let slot = &mut self.slots[index];
            if matches!(slot.owner, Owner::Gone) {
                self.slots.remove(index);
                continue;
            }
            slot.sent_at = now;
            self.in_flight += 1;
            return Some(Output::Request {
                ticket: Ticket(index as u32),
                to: slot.to,
                smp: slot.smp,
                timeout: self.timeout,
                retries: self.retries,
            });
        }
        None
    }

    pub(crate) fn complete(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        let index = ticket.0 as usize;
        let Some(slot) = self.slots.get(index).filter(|slot| slot.answer.is_none()) else {
            return;
        };
        let sent_at = slot.sent_at;
        let reply = reply
            .map(Smp::read_padded)
            .filter(|reply| reply.attribute() == slot.smp.attribute());
        self.in_flight = self.in_flight.saturating_sub(1);
        let Some(reply) = reply else {
            self.settle(index, Err(Failure::Silent));
            return self.lose_patience();
        };
        self.resize(now, sent_at);
        if reply.status() == Status::BUSY && self.slots[index].deferrals < self.retries {
            self.slots[index].deferrals += 1;
            return self.resting.push_back((now + self.timeout, index));
        }
        self.settle(
            index,
            match reply.status() {
                Status::SUCCESS => Ok(reply.data()),
                Status::BUSY => Err(Failure::Silent),
                status => Err(Failure::Refused(status)),
            },
        );
    }

    /// An answer that took a retry means loss. No answer at all means a dead device, which a
    /// narrow window would only make dearer.
    fn resize(&mut self, now: Duration, sent_at: Duration) {
        if now.saturating_sub(sent_at) < self.timeout {
            self.streak += 1;
            if self.streak >= self.size {
                (self.size, self.streak) = (WIDEST.min(self.size + 1), 0);
            }
        } else if sent_at >= self.shrunk_at {
            (self.size, self.streak, self.shrunk_at) = (NARROWEST.max(self.size / 2), 0, now);
        }
    }

    fn lose_patience(&mut self) {
        self.patience = self.patience.map(|left| left.saturating_sub(1));
        if self.is_abandoning() {
            while let Some(index) = self.queue.pop_front() {
                self.settle(index, Err(Failure::Abandoned));
            }
        }
    }

    fn settle(&mut self, index: usize, answer: Answer) {
        let slot = &mut self.slots[index];
        slot.answer = Some(answer);
        match &mut slot.owner {
            Owner::Waiting(waker) => waker.take().into_iter().for_each(Waker::wake),
            Owner::Detached | Owner::Gone => drop(self.slots.remove(index)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rsm_wire::{DirectedPath, Method};

    use super::*;

    fn get() -> Smp {
        Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &DirectedPath::LOCAL)
    }

    fn filled(config: &str) -> Window {
        let mut window = Window::new(&Config::parse(config).unwrap());
        (0..10_000).for_each(|_| window.submit_detached(Address::DIRECTED, get()));
        window
    }

    /// Sends all that fits at `now`, answers it after `delay`, and says how much that was.
    fn round(window: &mut Window, now: u64, delay: u64) -> usize {
        let sent: Vec<_> = std::iter::from_fn(|| window.next(Duration::from_millis(now))).collect();
        for output in &sent {
            let Output::Request { ticket, .. } = output else {
                panic!("{output:?}")
            };
            let reply = get().reply(Status::SUCCESS);
            window.complete(
                Duration::from_millis(now + delay),
                *ticket,
                Some(reply.as_bytes()),
            );
        }
        sent.len()
    }

    #[test]
    fn loss_halves_the_window_once_a_round_and_calm_widens_it() {
        let mut window = filled("");
        let lossy: Vec<_> = (0..6).map(|n| round(&mut window, n * 1000, 200)).collect();
        assert_eq!(lossy, [64, 32, 16, 8, 4, 4]);
        let calm: Vec<_> = (6..9).map(|n| round(&mut window, n * 1000, 1)).collect();
        assert_eq!(calm, [4, 5, 6]);
    }

    #[test]
    fn a_busy_device_is_asked_again_after_a_pause_until_the_retries_run_out() {
        let mut window = Window::new(&Config::parse("transaction_retries 2").unwrap());
        let slot = window.submit(Address::DIRECTED, get());
        let (mut now, mut sent_at) = (Some(Duration::ZERO), Vec::new());
        while let Some(time) = now {
            assert!(window.poll(slot, Waker::noop()).is_pending());
            while let Some(Output::Request { ticket, .. }) = window.next(time) {
                sent_at.push(time.as_millis());
                window.complete(time, ticket, Some(get().reply(Status::BUSY).as_bytes()));
            }
            now = window.deadline();
        }
        assert_eq!(sent_at, [0, 200, 400]);
        assert_eq!(
            window.poll(slot, Waker::noop()),
            Poll::Ready(Err(Failure::Silent))
        );
    }

    #[test]
    fn max_wire_smps_is_obeyed() {
        let mut window = filled("max_wire_smps 2");
        assert_eq!([round(&mut window, 0, 1), round(&mut window, 1, 1)], [2, 2]);
    }
}
