//! Takes a caller's own SMPs through the window.

use std::collections::HashMap;
use std::time::Duration;

use rsm_config::Config;
use rsm_wire::{Address, Class, DirectedPath, Method, Smp, Status};

use super::{Batch, Failure, Request, Share, Target, Window};
use crate::api::{Output, Ticket};
use crate::model::JobId;

/// Sends a list of Gets and Sets as a manager would: few to one device, fewer in all after a loss,
/// and no more to a device that has not answered. It is driven as a [`crate::Manager`] is.
pub struct Courier {
    window: Window,
    /// By job: where its requests stand in the list.
    places: Vec<Vec<usize>>,
    unfinished: usize,
    requests: Vec<Smp>,
    replies: Vec<Option<Smp>>,
}

/// The SMP at that place in the list is no Get or Set, or has too many hops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSmp(pub usize);

impl Courier {
    /// The LID-routed ones go to `address`.
    pub fn new(config: &Config, requests: Vec<Smp>, address: Address) -> Result<Self, BadSmp> {
        let (mut jobs, mut batches) = (HashMap::new(), Vec::<(Batch, Vec<usize>)>::new());
        for (place, smp) in requests.iter().enumerate() {
            let (target, request) = parse(smp, address).ok_or(BadSmp(place))?;
            let job = *jobs.entry((target.path, target.m_key)).or_insert_with(|| {
                let (requests, is_hasty) = Default::default();
                batches.push((
                    Batch {
                        target,
                        requests,
                        is_hasty,
                    },
                    Vec::new(),
                ));
                batches.len() - 1
            });
            batches[job].0.requests.push(request);
            batches[job].1.push(place);
        }
        let (mut window, mut places) = (Window::default(), Vec::new());
        window.configure(config);
        for (batch, of_batch) in batches {
            window.submit(JobId(places.len()), Share::Front, batch);
            places.push(of_batch);
        }
        Ok(Self {
            window,
            unfinished: places.len(),
            places,
            replies: vec![None; requests.len()],
            requests,
        })
    }

    /// Only requests.
    pub fn poll_output(&mut self, now: Duration) -> Option<Output> {
        while self.window.next_overdue(now).is_some() {}
        (self.window.next_due(now)).or_else(|| Some(self.window.next(now, Share::Front)?.1))
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.window.deadline()
    }

    pub fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        let Some(progress) = self.window.complete(now, ticket, reply) else {
            return;
        };
        let Some(answers) = progress.answers else {
            return;
        };
        self.unfinished -= 1;
        for (&place, answer) in self.places[progress.job.0].iter().zip(answers) {
            let request = &self.requests[place];
            self.replies[place] = match answer {
                Ok(data) => Some(request.reply(Status::SUCCESS).with_data(data)),
                Err(Failure::Refused(status)) => Some(request.reply(status)),
                Err(Failure::Silent | Failure::Unsent) => None,
            };
        }
    }

    /// The reply to each, once all are in or given up.
    pub fn replies(&self) -> Option<&[Option<Smp>]> {
        (self.unfinished == 0).then_some(&self.replies)
    }
}

fn parse(smp: &Smp, address: Address) -> Option<(Target, Request)> {
    let target = match smp.class() {
        Class::SUBNET_DIRECTED => {
            let ports = smp.initial_path();
            let path = DirectedPath::through(ports[1..].get(..smp.hop_count().into())?)?;
            Target::directed(path, smp.m_key())
        }
        Class::SUBNET_LID_ROUTED => Target {
            path: None,
            address,
            m_key: smp.m_key(),
        },
        _ => return None,
    };
    let request = match smp.method() {
        Method::GET => Request::get(smp.attribute(), smp.modifier()),
        Method::SET => Request::set(smp.attribute(), smp.modifier(), smp.data()),
        _ => return None,
    };
    Some((target, request))
}
