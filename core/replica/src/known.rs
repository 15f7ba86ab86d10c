//! How writes are numbered, and which of them a log has seen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A run of writes by one process. Its number is above all that the process had seen; the nonce
/// tells apart those that two halves of a fabric begin at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Term {
    pub number: u32,
    pub nonce: u32,
}

/// Names one write. Sequences count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub term: Term,
    pub sequence: u64,
}

/// The last write of each term, which stands for all before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known(BTreeMap<Term, u64>);

impl Known {
    pub fn covers(&self, stamp: Stamp) -> bool {
        stamp.sequence <= self.last_of(stamp.term)
    }

    pub fn covers_all(&self, other: &Self) -> bool {
        other.stamps().all(|stamp| self.covers(stamp))
    }

    pub fn stamps(&self) -> impl DoubleEndedIterator<Item = Stamp> {
        (self.0.iter()).map(|(&term, &sequence)| Stamp { term, sequence })
    }

    pub(crate) fn last_of(&self, term: Term) -> u64 {
        self.0.get(&term).copied().unwrap_or(0)
    }

    /// The terms in which this is ahead.
    pub(crate) fn beyond(&self, other: &Self) -> Self {
        self.stamps().filter(|&it| !other.covers(it)).collect()
    }
}

impl Extend<Stamp> for Known {
    fn extend<I: IntoIterator<Item = Stamp>>(&mut self, stamps: I) {
        for stamp in stamps {
            if !self.covers(stamp) {
                self.0.insert(stamp.term, stamp.sequence);
            }
        }
    }
}

impl FromIterator<Stamp> for Known {
    fn from_iter<I: IntoIterator<Item = Stamp>>(stamps: I) -> Self {
        let mut known = Self::default();
        known.extend(stamps);
        known
    }
}
