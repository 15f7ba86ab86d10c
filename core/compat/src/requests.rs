//! Requests that wait for their reply.
//!
//! A transport may replace the upper half of a transaction ID, so the lower half alone must tell
//! the requests of all agents apart. It is the program's own unless another agent is using that.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_wire::{Address, Header};

use crate::agents::Agent;
use crate::boundary::{INVALID, Result};
use crate::descriptor::Message;

/// A class, and the lower half of a transaction ID on the wire.
pub(crate) type Key = (u8, u32);

pub(crate) fn key_of(mad: &[u8]) -> Key {
    let header = Header::read_padded(mad);
    (header.class().0, header.transaction_id() as u32)
}

pub(crate) fn set_transaction_id(mad: &mut [u8], id: u64) {
    mad[8..16].copy_from_slice(&id.to_be_bytes());
}

/// What goes to the transport.
#[derive(Clone)]
pub(crate) struct Attempt {
    pub(crate) to: Address,
    pub(crate) mad: Vec<u8>,
    pub(crate) timeout: Duration,
}

pub(crate) struct Request {
    pub(crate) agent: Arc<Agent>,
    pub(crate) attempt: Attempt,
    /// As the program sees it: the agent's number, and its own lower half.
    transaction_id: u64,
    retries: u32,
    deadline: Instant,
}

impl Request {
    pub(crate) fn answered(&self, from: Address, reply: &[u8]) -> Message {
        self.message(false, from, self.agent.incoming(reply))
    }

    fn timed_out(&self) -> Message {
        self.message(
            true,
            self.attempt.to,
            self.attempt.mad[..Header::SIZE].to_vec(),
        )
    }

    fn message(&self, timed_out: bool, address: Address, mut mad: Vec<u8>) -> Message {
        set_transaction_id(&mut mad, self.transaction_id);
        Message {
            agent: self.agent.id,
            timed_out,
            address,
            mad,
        }
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    waiting: HashMap<Key, Request>,
    /// The same by class and the program's transaction ID.
    in_flight: HashSet<(u8, u64)>,
    deadlines: BTreeSet<(Instant, Key)>,
    spare_id: u32,
}

impl Requests {
    /// Gives the request its transaction ID for the wire and, if it has a timeout, keeps it.
    pub(crate) fn start(
        &mut self,
        agent: Arc<Agent>,
        attempt: &mut Attempt,
        retries: u32,
    ) -> Result {
        let (class, own) = key_of(&attempt.mad);
        let upper = u64::from(agent.number) << 32;
        let transaction_id = upper | u64::from(own);
        if self.in_flight.contains(&(class, transaction_id)) {
            return Err(INVALID);
        }
        let mut key = (class, own);
        while self.waiting.contains_key(&key) {
            self.spare_id = self.spare_id.wrapping_sub(1);
            key.1 = self.spare_id;
        }
        set_transaction_id(&mut attempt.mad, upper | u64::from(key.1));
        if !attempt.timeout.is_zero() {
            let deadline = Instant::now() + attempt.timeout;
            self.insert(
                key,
                Request {
                    agent,
                    attempt: attempt.clone(),
                    transaction_id,
                    retries,
                    deadline,
                },
            );
        }
        Ok(())
    }

    fn insert(&mut self, key: Key, request: Request) {
        self.in_flight.insert((key.0, request.transaction_id));
        self.deadlines.insert((request.deadline, key));
        self.waiting.insert(key, request);
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Request> {
        self.waiting.get(&key)
    }

    pub(crate) fn remove(&mut self, key: Key) -> Option<Request> {
        let request = self.waiting.remove(&key)?;
        self.in_flight.remove(&(key.0, request.transaction_id));
        self.deadlines.remove(&(request.deadline, key));
        Some(request)
    }

    pub(crate) fn cancel(&mut self, agent: &Agent) {
        let own = self
            .waiting
            .iter()
            .filter(|(_, request)| request.agent.number == agent.number);
        for key in Vec::from_iter(own.map(|(key, _)| *key)) {
            self.remove(key);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// Reports the requests that have run out, and returns those to be sent again.
    pub(crate) fn expire(&mut self, now: Instant) -> Vec<Attempt> {
        let mut again = Vec::new();
        while let Some(&(deadline, key)) = self.deadlines.first()
            && deadline <= now
            && let Some(mut request) = self.remove(key)
        {
            if request.retries == 0 {
                request.agent.descriptor.push(request.timed_out(), true);
                continue;
            }
            request.retries -= 1;
            request.deadline = now + request.attempt.timeout;
            again.push(request.attempt.clone());
            self.insert(key, request);
        }
        again
    }
}
