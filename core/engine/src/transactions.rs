//! Our own requests that wait for a reply: their deadlines and their tries.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rsm_wire::{Address, Header};

use crate::{Error, ErrorKind, Port};

/// How long to wait for each try, and how many more tries follow the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    pub timeout: Duration,
    pub retries: u32,
}

impl Retry {
    pub fn new(timeout: Duration, retries: impl Into<u32>) -> Self {
        let retries = retries.into();
        Self { timeout, retries }
    }
}

/// A class, and the half of a transaction ID that transports leave alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransactionId {
    pub class: u8,
    pub number: u32,
}

impl TransactionId {
    #[inline]
    pub fn of(mad: &[u8]) -> Self {
        let header = Header::read_padded(mad);
        Self {
            class: header.class().0,
            number: header.transaction_id() as u32,
        }
    }
}

struct Transaction<T> {
    request: T,
    deadline: Duration,
    /// `retries` counts down.
    retry: Retry,
    /// Whether the transport refused the last try, or the one before it.
    refused: [bool; 2],
}

/// What follows a try that got no reply.
pub(crate) enum Next<'a, T> {
    Again(&'a T, Duration),
    GiveUp(T),
}

/// The one table of transactions, under the engine, librsm's ports and the stand-in for libibumad.
pub struct Transactions<T> {
    waiting: BTreeMap<TransactionId, Transaction<T>>,
    deadlines: BTreeSet<(Duration, TransactionId)>,
    last_spare: u32,
}

impl<T> Default for Transactions<T> {
    fn default() -> Self {
        Self {
            waiting: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            last_spare: 0,
        }
    }
}

/// Linux rounds a timer up to a tick of at most 10 ms, fires it up to an eighth late, and refuses
/// another try until then. It reports the expiry, so this deadline is for transports that do not.
fn deadline(now: Duration, timeout: Duration) -> Duration {
    let grace = timeout / 7 + Duration::from_millis(20);
    now.saturating_add(timeout).saturating_add(grace)
}

impl<T> Transactions<T> {
    /// Starts the wait for a first try. `id` is not in use.
    pub fn begin(&mut self, id: TransactionId, now: Duration, mut retry: Retry, request: T) {
        // To a transport, no timeout means that no reply is wanted.
        retry.timeout = retry.timeout.max(Duration::from_millis(1));
        let (deadline, refused) = (deadline(now, retry.timeout), [false; 2]);
        self.deadlines.insert((deadline, id));
        self.waiting.insert(
            id,
            Transaction {
                request,
                deadline,
                retry,
                refused,
            },
        );
    }

    pub fn get(&self, id: TransactionId) -> Option<&T> {
        Some(&self.waiting.get(&id)?.request)
    }

    pub(crate) fn timeout(&self, id: TransactionId) -> Option<Duration> {
        Some(self.waiting.get(&id)?.retry.timeout)
    }

    pub fn end(&mut self, id: TransactionId) -> Option<T> {
        let ended = self.waiting.remove(&id)?;
        self.deadlines.remove(&(ended.deadline, id));
        Some(ended.request)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (TransactionId, &T)> {
        self.waiting.iter().map(|(&id, found)| (id, &found.request))
    }

    /// An ID that is not in use. They run downwards, away from those of a caller that counts up.
    pub fn spare_id(&mut self, class: u8) -> TransactionId {
        loop {
            self.last_spare = self.last_spare.wrapping_sub(1);
            let id = TransactionId {
                class,
                number: self.last_spare,
            };
            if id.number != 0 && !self.waiting.contains_key(&id) {
                return id;
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// A transaction whose try has run out.
    pub fn due(&self, now: Duration) -> Option<TransactionId> {
        let &(deadline, id) = self.deadlines.first()?;
        (deadline <= now).then_some(id)
    }

    /// Ends a try, and starts the wait for the next if one is left.
    pub(crate) fn expire(&mut self, id: TransactionId, now: Duration) -> Option<Next<'_, T>> {
        if self.waiting.get(&id)?.retry.retries == 0 {
            return self.end(id).map(Next::GiveUp);
        }
        let found = self.waiting.get_mut(&id)?;
        self.deadlines.remove(&(found.deadline, id));
        found.deadline = deadline(now, found.retry.timeout);
        self.deadlines.insert((found.deadline, id));
        found.retry.retries -= 1;
        found.refused = [false, found.refused[0]];
        Some(Next::Again(&found.request, found.retry.timeout))
    }

    /// Gives back a try that the transport refused because the last was still on its way. Of several
    /// in a row only the first is given back, so a transaction always ends.
    pub(crate) fn refund(&mut self, id: TransactionId) {
        if let Some(found) = self.waiting.get_mut(&id) {
            let is_first = found.refused == [false; 2];
            found.retry.retries = found.retry.retries.saturating_add(is_first.into());
            found.refused[0] = true;
        }
    }
}

/// A request as it was sent, for an owner that has a port and no engine.
pub struct Sent<O> {
    pub to: Address,
    pub mad: Vec<u8>,
    pub owner: O,
}

impl<O> Transactions<Sent<O>> {
    /// Ends a try, and sends the next. If that ends the transaction, it returns the request, with
    /// the port's error unless the tries are used up.
    pub fn repeat(
        &mut self,
        port: &dyn Port,
        id: TransactionId,
        now: Duration,
    ) -> Option<(Sent<O>, Option<Error>)> {
        let error = match self.expire(id, now)? {
            Next::GiveUp(sent) => return Some((sent, None)),
            Next::Again(sent, timeout) => port.send(&sent.to, &sent.mad, timeout).err()?,
        };
        if error.kind() == ErrorKind::Busy {
            self.refund(id);
            return None;
        }
        Some((self.end(id)?, Some(error)))
    }
}
