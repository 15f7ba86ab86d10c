//! The last write to each key. One difference and one merge serve the stream, the store, and two
//! halves of a fabric that meet again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::known::{Known, Stamp, Term};
use crate::record::{Class, Entry, Key, Kind, encode};

/// The tombstones that are kept beyond the number of live records. Those of orders show conflicts.
const SPARE_TOMBSTONES: [usize; 2] = [65_536, 256];

/// Whoever holds the lock waits for nothing.
pub type SharedLog = Arc<Mutex<Log>>;

#[derive(Clone, Debug, Default)]
pub struct Log {
    entries: BTreeMap<Key, Entry>,
    by_stamp: BTreeSet<(Stamp, Key)>,
    known: Known,
    /// Tombstones up to here may have been dropped.
    floor: Known,
    /// For orders and for the rest: the live records, and the tombstones.
    counts: [[usize; 2]; 2],
    nonce: u32,
    term: Option<Term>,
    edition: u64,
    merges: u64,
    news: BTreeSet<Key>,
}

/// What one log has that another lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delta {
    pub known: Known,
    /// If this is given, the entries are all that the log has, and it has dropped these tombstones.
    pub floor: Option<Known>,
    pub entries: Vec<(Key, Entry)>,
}

/// Two managers that were apart took different orders for one record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub kind: String,
    pub name: String,
    /// Whether the order that stands is a removal.
    pub is_removed: bool,
    /// The start of the record that was dropped.
    pub dropped: String,
}

impl Conflict {
    /// Named by the stamp of the write that was dropped.
    pub const KIND: Kind = Kind(Class::Learnt, "conflict");
    const QUOTED: usize = 1024;
}

fn shelf(key: &Key) -> usize {
    usize::from(key.class() != Class::Order)
}

impl Log {
    /// `nonce` must differ from that of every other process.
    pub fn new(nonce: u32) -> Self {
        Self {
            nonce,
            ..Self::default()
        }
    }

    pub fn known(&self) -> &Known {
        &self.known
    }

    pub fn floor(&self) -> &Known {
        &self.floor
    }

    /// Rises with every change.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    /// Rises whenever a merge changes an order.
    pub fn merges(&self) -> u64 {
        self.merges
    }

    /// The keys that merges have changed.
    pub fn take_news(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.news)
    }

    /// A live record.
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key).filter(|entry| entry.body.is_some())
    }

    /// The live records of a kind.
    pub fn list(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Entry)> {
        let rest = self.entries.range(kind.key(&[])..);
        rest.take_while(move |(key, _)| kind.name(key).is_some())
            .filter(|(_, entry)| entry.body.is_some())
    }

    /// As [`Self::list`], for what [`Self::note`] wrote. Records of another shape are left out.
    pub fn notes<N: DeserializeOwned, V: DeserializeOwned>(
        &self,
        kind: Kind,
    ) -> impl Iterator<Item = (N, V)> {
        (self.list(kind)).filter_map(move |(key, entry)| kind.name_of(key).zip(entry.value()))
    }

    /// Writes a value, or with `None` removes it.
    pub fn note(&mut self, key: Key, value: Option<impl Serialize>, ends_at: Option<Duration>) {
        self.put(key, value.map(|value| encode(&value).into()), ends_at);
    }

    /// Writes a body, or with `None` removes it. A write that changes nothing is not made.
    pub fn put(&mut self, key: Key, body: Option<Arc<[u8]>>, ends_at: Option<Duration>) {
        let held = self.get(&key);
        if held.map_or((&None, ends_at), |held| (&held.body, held.ends_at)) != (&body, ends_at) {
            self.write(key, body, ends_at);
            self.prune();
        }
    }

    /// Writes a record again as it is, so that a merge meets it as a rival of another's change.
    pub fn restate(&mut self, key: Key) {
        if let Some(entry) = self.get(&key).cloned() {
            self.write(key, entry.body, entry.ends_at);
        }
    }

    /// Writes the secrets again, for managers from which they were withheld.
    pub(crate) fn restate_secrets(&mut self) {
        let secrets = (self.entries.iter())
            .filter(|(key, entry)| key.class() == Class::Secret && entry.body.is_some());
        for (key, entry) in Vec::from_iter(secrets.map(|(key, it)| (key.clone(), it.clone()))) {
            self.write(key, entry.body, entry.ends_at);
        }
    }

    /// Numbers a write above all that this log has seen.
    fn next_stamp(&mut self) -> Stamp {
        let newest = self.known.stamps().next_back().map(|stamp| stamp.term);
        self.term.take_if(|own| Some(*own) < newest);
        let term = *self.term.get_or_insert(Term {
            number: newest.map_or(0, |term| term.number).saturating_add(1),
            nonce: self.nonce,
        });
        let sequence = self.known.last_of(term).saturating_add(1);
        let stamp = Stamp { term, sequence };
        self.known.extend([stamp]);
        self.edition += 1;
        stamp
    }

    fn write(&mut self, key: Key, body: Option<Arc<[u8]>>, ends_at: Option<Duration>) {
        let stamp = self.next_stamp();
        let entry = Entry {
            stamp,
            origin: stamp,
            body,
            ends_at,
        };
        self.set(&key, Some(entry));
    }

    fn set(&mut self, key: &Key, entry: Option<Entry>) {
        let counts = &mut self.counts[shelf(key)];
        if let Some(old) = self.entries.remove(key) {
            counts[usize::from(old.body.is_none())] -= 1;
            self.by_stamp.remove(&(old.stamp, key.clone()));
        }
        if let Some(entry) = entry {
            counts[usize::from(entry.body.is_none())] += 1;
            self.by_stamp.insert((entry.stamp, key.clone()));
            self.entries.insert(key.clone(), entry);
        }
    }

    /// Drops the older half of the tombstones, once there are too many.
    fn prune(&mut self) {
        for (index, spare) in SPARE_TOMBSTONES.into_iter().enumerate() {
            let [live, dead] = self.counts[index];
            if dead <= live + spare {
                continue;
            }
            let is_dead = |(_, key): &&(Stamp, Key)| shelf(key) == index && self.get(key).is_none();
            let oldest = self.by_stamp.iter().filter(is_dead).take(dead / 2);
            for (stamp, key) in Vec::from_iter(oldest.cloned()) {
                self.floor.extend([stamp]);
                self.set(&key, None);
            }
        }
    }

    /// What a log lacks that has seen `theirs`.
    pub fn delta(&self, theirs: &Known) -> Delta {
        if !theirs.covers_all(&self.floor) {
            return self.whole();
        }
        let (first, ahead) = (Kind(Class::Order, "").key(&[]), self.known.beyond(theirs));
        let of_term = |Stamp { term, sequence }| {
            let bound = |sequence: u64| {
                let sequence = sequence.saturating_add(1);
                (Stamp { term, sequence }, first.clone())
            };
            let (from, to) = (bound(theirs.last_of(term)), bound(sequence));
            self.by_stamp.range((Included(from), Excluded(to)))
        };
        let keys = ahead.stamps().flat_map(of_term).map(|(_, key)| key);
        Delta {
            known: self.known.clone(),
            floor: None,
            entries: Vec::from_iter(keys.map(|key| (key.clone(), self.entries[key].clone()))),
        }
    }

    pub fn whole(&self) -> Delta {
        Delta {
            known: self.known.clone(),
            floor: Some(self.floor.clone()),
            entries: self.entries.clone().into_iter().collect(),
        }
    }

    /// Takes in another log's delta against this one's [`Self::known`], or against less.
    pub fn merge(&mut self, delta: Delta) {
        if self.known.covers_all(&delta.known) {
            return;
        }
        let mut changes = BTreeMap::new();
        if let Some(floor) = &delta.floor {
            // What it has seen and no longer has, it has removed.
            let kept = BTreeSet::from_iter(delta.entries.iter().map(|(key, _)| key));
            let gone = (self.entries.iter())
                .filter(|(key, own)| delta.known.covers(own.stamp) && !kept.contains(key));
            changes.extend(gone.map(|(key, _)| (key.clone(), None)));
            // These leave no tombstones, so whoever has seen less must be sent everything too.
            let floor = if changes.is_empty() {
                floor
            } else {
                &delta.known
            };
            self.floor.extend(floor.stamps());
        }
        let unseen = (delta.entries.into_iter()).filter(|(_, it)| !self.known.covers(it.stamp));
        changes.extend(unseen.map(|(key, entry)| (key, Some(entry))));
        self.known.extend(delta.known.stamps());
        self.edition += 1;
        for (key, theirs) in changes {
            let own = self.entries.get(&key).cloned();
            let before = own.as_ref().and_then(|own| own.body.clone());
            match (own, theirs) {
                (Some(own), Some(theirs)) if !delta.known.covers(own.stamp) => {
                    self.settle(&key, [own, theirs])
                }
                (_, theirs) => self.set(&key, theirs),
            }
            if self.get(&key).and_then(|now| now.body.as_ref()) != before.as_ref() {
                self.merges += u64::from(key.class() == Class::Order);
                self.news.insert(key);
            }
        }
        self.prune();
    }

    /// Chooses between two writes that knew nothing of each other: the removal of an order, or else
    /// the later term's. The choice is a new write, so that it replaces both everywhere.
    fn settle(&mut self, key: &Key, mut rivals: [Entry; 2]) {
        let [own, theirs] = &rivals;
        // Two managers have made the same choice. If each wrote it anew, they would never stop.
        if own.origin == theirs.origin {
            let (stamp, own) = (own.stamp.max(theirs.stamp), own.clone());
            return self.set(key, Some(Entry { stamp, ..own }));
        }
        let is_order = key.class() == Class::Order;
        rivals.sort_by_key(|entry| (is_order && entry.body.is_none(), entry.origin));
        let [dropped, kept] = rivals;
        if let Some(body) = dropped.body.as_ref()
            && is_order
            && dropped.body != kept.body
        {
            let (text, (kind, name)) = (|it| String::from_utf8_lossy(it).into_owned(), key.parts());
            let conflict = Conflict {
                kind: text(kind),
                name: text(name),
                is_removed: kept.body.is_none(),
                dropped: text(&body[..body.len().min(Conflict::QUOTED)]),
            };
            let key = Conflict::KIND.key_of(&dropped.stamp);
            self.write(key.clone(), Some(encode(&conflict).into()), None);
            self.news.insert(key);
        }
        let stamp = self.next_stamp();
        self.set(key, Some(Entry { stamp, ..kept }));
    }
}
