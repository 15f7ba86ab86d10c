//! Procedures for one device. Each owns what it needs, sees no model, and returns what it found.

mod peers;
mod visit;
mod write;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rsm_wire::{AttributeId, Guid, NodeInfo, Status};

pub(crate) use peers::{Heard, acknowledge, ask, hand_over};
pub(crate) use visit::{
    Findings, Keyring, Known, Neighbour, examine, find_own_port, probe, switch_info,
};
pub(crate) use write::{Checks, Reply, write};

use crate::smp::{Answer, Batch, Failure, Request, Target};

pub(crate) enum Outcome {
    OwnPort(Result<Neighbour, Fault>),
    Examined(Result<Findings, Fault>),
    Probed(Result<Neighbour, Fault>),
    /// One reply for each step, unless a check failed.
    Written(Result<Vec<Reply>, Fault>),
    Asked(Heard),
    /// The manager that took the handover, if any did.
    HandedOver(Option<Guid>),
    Acknowledged,
}

/// Why a job brought nothing.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Silent,
    /// What it said, or that it would not be read.
    Untrue(String),
    /// Another device answered.
    Astray,
    /// The switch says that a port has changed.
    Stale,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(status) => Self::unreadable(status),
            Failure::Silent | Failure::Unsent => Self::Silent,
        }
    }
}

impl Fault {
    fn unreadable(status: Status) -> Self {
        Self::Untrue(format!("cannot be read ({status})"))
    }
}

enum Mail {
    Asks(Batch),
    Answers(Vec<Answer>),
}

/// A job's way to its device.
pub(crate) struct Line {
    target: Target,
    mail: Rc<Cell<Option<Mail>>>,
}

impl Line {
    async fn send(&self, requests: Vec<Request>, is_hasty: bool) -> Vec<Answer> {
        let target = self.target;
        self.mail.set(Some(Mail::Asks(Batch {
            target,
            requests,
            is_hasty,
        })));
        poll_fn(|_| match self.mail.take() {
            Some(Mail::Answers(answers)) => Poll::Ready(answers),
            other => {
                self.mail.set(other);
                Poll::Pending
            }
        })
        .await
    }

    async fn one(&self, request: Request) -> Answer {
        self.send(vec![request], false).await[0]
    }

    async fn get(&self, attribute: AttributeId, modifier: u32) -> Answer {
        self.one(Request::get(attribute, modifier)).await
    }

    async fn all(&self, requests: Vec<Request>) -> Result<Vec<[u8; 64]>, Failure> {
        self.send(requests, false).await.into_iter().collect()
    }

    async fn node_info(&self) -> Result<NodeInfo, Failure> {
        let data = self.get(AttributeId::NODE_INFO, 0).await?;
        Ok(NodeInfo::read_padded(&data))
    }
}

/// A job in progress. Its owner resumes it with the answers to its last batch, so it needs no waker.
pub(crate) struct Task {
    future: Pin<Box<dyn Future<Output = Outcome>>>,
    mail: Rc<Cell<Option<Mail>>>,
}

pub(crate) enum Next {
    Asks(Batch),
    Done(Outcome),
}

impl Task {
    pub(crate) fn new<F: Future<Output = Outcome> + 'static>(
        target: Target,
        job: impl FnOnce(Line) -> F,
    ) -> Self {
        let mail = Rc::<Cell<_>>::default();
        let line = Line {
            target,
            mail: Rc::clone(&mail),
        };
        Self {
            future: Box::pin(job(line)),
            mail,
        }
    }

    pub(crate) fn resume(&mut self, answers: Option<Vec<Answer>>) -> Next {
        self.mail.set(answers.map(Mail::Answers));
        let poll = self
            .future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        match (poll, self.mail.take()) {
            (Poll::Ready(outcome), _) => Next::Done(outcome),
            (Poll::Pending, Some(Mail::Asks(batch))) => Next::Asks(batch),
            (Poll::Pending, _) => unreachable!("a job waits only for its batch"),
        }
    }
}
