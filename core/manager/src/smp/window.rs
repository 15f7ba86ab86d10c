//! The SMPs that wait and that are in flight. VL15 has no flow control, so the window shrinks on
//! loss. An SMP that is overdue leaves it for a budget of its own, so that it holds up no other device.

use std::collections::VecDeque;
use std::time::Duration;

use rsm_config::Config;
use rsm_wire::{Smp, Status};
use slab::Slab;

use super::{Answer, Batch, Failure};
use crate::api::{Output, Ticket};
use crate::model::JobId;

const WIDEST: usize = 64;
const NARROWEST: usize = 4;
/// The most SMPs in flight to one device, whose agent has few buffers.
const PER_DEVICE: u8 = 4;
/// The most overdue SMPs outside the window. Retries of failed devices may take a quarter of them.
const MOST_OVERDUE: usize = 256;
/// An SMP is overdue after twice the slowest recent answer, but never sooner than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(10);

/// What a job's SMPs count against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Share {
    Front,
    /// The window, when nothing else wants it.
    Back,
    /// The budget for devices that have failed.
    Slow,
}

struct Work {
    batch: Batch,
    answers: Vec<Answer>,
    /// The requests that have been sent, or never will be.
    sent: usize,
    in_flight: u8,
    share: Share,
    is_queued: bool,
}

struct Flight {
    /// `None` once it is cancelled.
    job: Option<JobId>,
    index: usize,
    /// Tells it from an earlier flight with its ticket.
    serial: u64,
    sent_at: Duration,
    is_in_window: bool,
    /// How often its device has said that it is busy.
    deferrals: u8,
}

/// What became of a job's batch.
pub(crate) struct Progress {
    pub(crate) job: JobId,
    /// Whether a Set took a retry, so that a copy may still land.
    pub(crate) was_resent: bool,
    /// When the request was first sent, if the device has answered it.
    pub(crate) heard: Option<Duration>,
    /// Once all are in.
    pub(crate) answers: Option<Vec<Answer>>,
}

#[derive(Default)]
pub(crate) struct Window {
    /// By job.
    works: Vec<Option<Work>>,
    /// By share: the jobs that can send.
    ready: [VecDeque<JobId>; 3],
    flights: Slab<Flight>,
    /// Tickets and serials in the order of sending, until they are overdue.
    punctual: VecDeque<(usize, u64)>,
    /// Requests to a busy device, and when each is sent again.
    resting: VecDeque<(Duration, usize, u64)>,
    cancelled: Vec<(usize, u64)>,
    serial: u64,
    in_window: usize,
    /// How much narrower than [`WIDEST`] it is.
    narrowed: usize,
    /// Prompt answers since the size last changed.
    streak: usize,
    shrunk_at: Duration,
    slowest: Duration,
    timeout: Duration,
    retries: u8,
    fixed_size: Option<usize>,
}

impl Window {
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

    pub(crate) fn has_room(&self) -> bool {
        self.in_window < self.fixed_size.unwrap_or(WIDEST - self.narrowed)
    }

    /// How many more SMPs may be in flight outside the window, where `part` of that budget may be used.
    fn has_room_outside(&self, part: usize) -> bool {
        let budget = MOST_OVERDUE.min(self.fixed_size.unwrap_or(usize::MAX).saturating_mul(4));
        self.flights.len() - self.in_window < budget / part
    }

    pub(crate) fn submit(&mut self, job: JobId, share: Share, batch: Batch) {
        self.works
            .resize_with(self.works.len().max(job.0 + 1), || None);
        self.works[job.0] = Some(Work {
            answers: vec![Err(Failure::Unsent); batch.requests.len()],
            batch,
            sent: 0,
            in_flight: 0,
            share,
            is_queued: false,
        });
        self.queue(job);
    }

    fn queue(&mut self, job: JobId) {
        if let Some(work) = &mut self.works[job.0]
            && work.can_send()
            && !std::mem::replace(&mut work.is_queued, true)
        {
            self.ready[work.share as usize].push_back(job);
        }
    }

    /// Sends none of a job's requests, and none again.
    pub(crate) fn cancel(&mut self, job: JobId) {
        let Some(work) = self.works.get_mut(job.0).and_then(Option::take) else {
            return;
        };
        self.ready[work.share as usize].retain(|&other| other != job);
        for (ticket, flight) in &mut self.flights {
            if flight.job.take_if(|owner| *owner == job).is_some() {
                self.cancelled.push((ticket, flight.serial));
            }
        }
    }

    fn flight(&self, ticket: usize, serial: u64) -> Option<&Flight> {
        self.flights
            .get(ticket)
            .filter(|flight| flight.serial == serial)
    }

    fn land(&mut self, ticket: usize) -> Flight {
        let flight = self.flights.remove(ticket);
        self.in_window -= usize::from(flight.is_in_window);
        while (self.punctual.front())
            .is_some_and(|&(ticket, serial)| self.flight(ticket, serial).is_none())
        {
            self.punctual.pop_front();
        }
        flight
    }

    /// A cancellation, or a request that has rested.
    pub(crate) fn next_due(&mut self, now: Duration) -> Option<Output> {
        while let Some((ticket, serial)) = self.cancelled.pop() {
            if self.flight(ticket, serial).is_some() {
                self.land(ticket);
                return Some(Output::Cancel(Ticket(ticket as u32)));
            }
        }
        while let Some((_, ticket, serial)) = self.resting.pop_front_if(|(until, ..)| *until <= now)
        {
            if self.flight(ticket, serial).is_some() {
                return self.request(ticket);
            }
        }
        None
    }

    /// The next request of that share, if there is room for it.
    pub(crate) fn next(&mut self, now: Duration, share: Share) -> Option<(JobId, Output)> {
        let is_in_window = share != Share::Slow;
        while if is_in_window {
            self.has_room()
        } else {
            self.has_room_outside(4)
        } {
            let job = self.ready[share as usize].pop_front()?;
            let Some(work) = self.works[job.0]
                .as_mut()
                .filter(|work| work.share == share)
            else {
                continue;
            };
            if !std::mem::take(&mut work.is_queued) || !work.can_send() {
                continue;
            }
            self.serial += 1;
            let ticket = self.flights.insert(Flight {
                job: Some(job),
                index: work.sent,
                serial: self.serial,
                sent_at: now,
                is_in_window,
                deferrals: 0,
            });
            (work.sent, work.in_flight) = (work.sent + 1, work.in_flight + 1);
            if is_in_window {
                self.in_window += 1;
                self.punctual.push_back((ticket, self.serial));
            }
            self.queue(job);
            return Some((job, self.request(ticket)?));
        }
        None
    }

    fn request(&self, ticket: usize) -> Option<Output> {
        let flight = &self.flights[ticket];
        let batch = &self.works[flight.job?.0].as_ref()?.batch;
        Some(Output::Request {
            ticket: Ticket(ticket as u32),
            to: batch.target.address,
            smp: batch.target.smp(&batch.requests[flight.index]),
            timeout: self.timeout,
            retries: if batch.is_hasty { 0 } else { self.retries },
        })
    }

    fn overdue_at(&self) -> Option<Duration> {
        let &(ticket, _) = self.punctual.front()?;
        let patience = (2 * self.slowest).max(LEAST_PATIENCE).min(self.timeout);
        Some(self.flights[ticket].sent_at + patience)
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        let rested = self.resting.front().map(|&(until, ..)| until);
        rested.into_iter().chain(self.overdue_at()).min()
    }

    /// A job with an SMP that has just become overdue.
    pub(crate) fn next_overdue(&mut self, now: Duration) -> Option<JobId> {
        while self.overdue_at()? <= now {
            let (ticket, _) = self.punctual.pop_front()?;
            while (self.punctual.front())
                .is_some_and(|&(ticket, serial)| self.flight(ticket, serial).is_none())
            {
                self.punctual.pop_front();
            }
            if self.has_room_outside(1) {
                self.flights[ticket].is_in_window = false;
                self.in_window -= 1;
            }
            if let Some(job) = self.flights[ticket].job {
                return Some(job);
            }
        }
        None
    }

    pub(crate) fn complete(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: Option<&[u8]>,
    ) -> Option<Progress> {
        let (ticket, reply) = (ticket.0 as usize, reply.map(Smp::read_padded));
        let flight = self.flights.get_mut(ticket)?;
        let is_busy = reply.is_some_and(|reply| reply.status() == Status::BUSY);
        if is_busy && flight.job.is_some() && flight.deferrals < self.retries {
            flight.deferrals += 1;
            self.resting
                .push_back((now + self.timeout, ticket, flight.serial));
            return None;
        }
        let Flight {
            job,
            index,
            sent_at,
            deferrals,
            ..
        } = self.land(ticket);
        if reply.is_some() && deferrals == 0 {
            self.resize(now, sent_at);
        }
        let (job, work) = (job?, self.works[job?.0].as_mut()?);
        let request = &work.batch.requests[index];
        work.answers[index] =
            match reply.filter(|reply| reply.attribute() == request.attribute && !is_busy) {
                Some(reply) if reply.status() == Status::SUCCESS => Ok(reply.data()),
                Some(reply) => Err(Failure::Refused(reply.status())),
                None => {
                    work.sent = work.answers.len();
                    Err(Failure::Silent)
                }
            };
        work.in_flight -= 1;
        let was_resent = request.value.is_some() && now >= sent_at + self.timeout;
        let is_done = work.in_flight == 0 && work.sent == work.answers.len();
        let answers = self.works[job.0]
            .take_if(|_| is_done)
            .map(|work| work.answers);
        self.queue(job);
        Some(Progress {
            job,
            was_resent,
            heard: reply.map(|_| sent_at),
            answers,
        })
    }

    /// An answer that took a retry means loss. No answer at all means a dead device, which a
    /// narrow window would only make dearer.
    fn resize(&mut self, now: Duration, sent_at: Duration) {
        let (took, size) = (now.saturating_sub(sent_at), WIDEST - self.narrowed);
        if took < self.timeout {
            self.slowest = took.max(self.slowest - self.slowest / 64);
            self.streak += 1;
            if self.streak >= size {
                (self.narrowed, self.streak) = (self.narrowed.saturating_sub(1), 0);
            }
        } else if sent_at >= self.shrunk_at {
            (self.narrowed, self.streak, self.shrunk_at) =
                (WIDEST - NARROWEST.max(size / 2), 0, now);
        }
    }
}

impl Work {
    fn can_send(&self) -> bool {
        self.sent < self.answers.len() && self.in_flight < PER_DEVICE
    }
}

#[cfg(test)]
mod tests {
    use rsm_wire::{AttributeId, DirectedPath};

    use super::super::{Request, Target};
    use super::*;

    fn filled(config: &str, jobs: usize, requests: usize) -> Window {
        let mut window = Window::default();
        window.configure(&Config::parse(config).unwrap());
        for job in 0..jobs {
            let batch = Batch {
                target: Target::directed(DirectedPath::LOCAL, 0),
                requests: vec![Request::get(AttributeId::NODE_INFO, 0); requests],
                is_hasty: false,
            };
            window.submit(JobId(job), Share::Front, batch);
        }
        window
    }

    fn send(window: &mut Window, now: Duration) -> Vec<(Ticket, Smp)> {
        let outputs = std::iter::from_fn(|| {
            window
                .next_due(now)
                .or_else(|| Some(window.next(now, Share::Front)?.1))
        });
        let request = |output| match output {
            Output::Request { ticket, smp, .. } => (ticket, smp),
            other => panic!("{other:?}"),
        };
        outputs.map(request).collect()
    }

    /// Sends all that fits at `now`, answers it after `delay`, and says how much that was.
    fn round(window: &mut Window, now: u64, delay: u64) -> usize {
        let sent = send(window, Duration::from_millis(now));
        for (ticket, smp) in &sent {
            let reply = smp.reply(Status::SUCCESS);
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
        let mut window = filled("", 100, 100);
        let lossy: Vec<_> = (0..6).map(|n| round(&mut window, n * 1000, 200)).collect();
        assert_eq!(lossy, [64, 32, 16, 8, 4, 4]);
        let calm: Vec<_> = (6..9).map(|n| round(&mut window, n * 1000, 1)).collect();
        assert_eq!(calm, [4, 5, 6]);
    }

    #[test]
    fn a_busy_device_is_asked_again_after_a_pause_until_the_retries_run_out() {
        let mut window = filled("transaction_retries 2", 1, 1);
        let (mut now, mut sent_at, mut answers) = (Some(Duration::ZERO), Vec::new(), None);
        while let Some(time) = now {
            window.next_overdue(time);
            for (ticket, smp) in send(&mut window, time) {
                sent_at.push(time.as_millis());
                let progress =
                    window.complete(time, ticket, Some(smp.reply(Status::BUSY).as_bytes()));
                answers = progress.and_then(|progress| progress.answers);
            }
            now = window.deadline();
        }
        assert_eq!(sent_at, [0, 200, 400]);
        assert_eq!(answers, Some(vec![Err(Failure::Silent)]));
    }

    #[test]
    fn max_wire_smps_is_obeyed() {
        let mut window = filled("max_wire_smps 2", 100, 100);
        assert_eq!([round(&mut window, 0, 1), round(&mut window, 1, 1)], [2, 2]);
    }

    #[test]
    fn overdue_smps_leave_the_window_until_their_own_budget_is_spent() {
        let mut window = filled("", 1000, 1);
        let sent = (0..7).map(|round| {
            while window.next_overdue(LEAST_PATIENCE * round).is_some() {}
            send(&mut window, LEAST_PATIENCE * round).len()
        });
        assert_eq!(Vec::from_iter(sent), [64, 64, 64, 64, 64, 0, 0]);
    }
}
