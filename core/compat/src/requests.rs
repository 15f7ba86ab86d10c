//! Requests that wait for their reply, as the program knows them.
//!
//! A transport may replace the upper half of a transaction ID, so the lower half alone must tell
//! the requests of all agents apart. It is the program's own unless another agent is using that.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rsm_engine::{Port, Retry, Sent, TransactionId, Transactions};
use rsm_wire::{Address, Header};

use crate::agents::Agent;
use crate::boundary::{INVALID, Result};
use crate::descriptor::Message;

fn set_transaction_id(mad: &mut [u8], id: u64) {
    mad[8..16].copy_from_slice(&id.to_be_bytes());
}

pub(crate) struct Requester {
    pub(crate) agent: Arc<Agent>,
    /// As the program sees it: the agent's number, and its own lower half.
    transaction_id: u64,
}

impl Requester {
    pub(crate) fn message(&self, timed_out: bool, address: Address, mut mad: Vec<u8>) -> Message {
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
    pub(crate) waiting: Transactions<Sent<Requester>>,
    /// The same by class and the program's transaction ID.
    in_flight: HashSet<(u8, u64)>,
}

impl Requests {
    /// Gives the request its transaction ID for the wire and, if it has a timeout, keeps it.
    pub(crate) fn start(
        &mut self,
        agent: Arc<Agent>,
        to: Address,
        mad: &mut [u8],
        now: Duration,
        retry: Retry,
    ) -> Result {
        let mut id = TransactionId::of(mad);
        let upper = u64::from(agent.number) << 32;
        let transaction_id = upper | u64::from(id.number);
        if self.in_flight.contains(&(id.class, transaction_id)) {
            return Err(INVALID);
        }
        if self.waiting.get(id).is_some() {
            id = self.waiting.spare_id(id.class);
        }
        set_transaction_id(mad, upper | u64::from(id.number));
        if !retry.timeout.is_zero() {
            let (mad, owner) = (
                mad.to_vec(),
                Requester {
                    agent,
                    transaction_id,
                },
            );
            self.in_flight.insert((id.class, transaction_id));
            self.waiting.begin(id, now, retry, Sent { to, mad, owner });
        }
        Ok(())
    }

    pub(crate) fn end(&mut self, id: TransactionId) -> Option<Requester> {
        let owner = self.waiting.end(id)?.owner;
        self.in_flight.remove(&(id.class, owner.transaction_id));
        Some(owner)
    }

    pub(crate) fn cancel(&mut self, agent: &Agent) {
        let all = self.waiting.iter();
        let own = all.filter(|(_, sent)| sent.owner.agent.number == agent.number);
        for id in Vec::from_iter(own.map(|(id, _)| id)) {
            self.end(id);
        }
    }

    /// Sends the next try, or else gives the request's header back to the program.
    pub(crate) fn try_again(&mut self, port: &dyn Port, id: TransactionId, now: Duration) {
        if let Some((Sent { to, mut mad, owner }, _)) = self.waiting.repeat(port, id, now) {
            self.in_flight.remove(&(id.class, owner.transaction_id));
            mad.truncate(Header::SIZE);
            owner
                .agent
                .descriptor
                .push(owner.message(true, to, mad), true);
        }
    }
}
