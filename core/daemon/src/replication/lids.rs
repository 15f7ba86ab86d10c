//! The contents of guid2lid and guid2mkey, in the log.

use std::collections::{BTreeMap, BTreeSet};

use rsm_config::Stored;
use rsm_replica::{Class, Key, Kind, Log};
use rsm_wire::{Guid, Lid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// By port GUID: the first and last LID.
const LIDS: Kind = Kind(Class::Learnt, "lids");
const M_KEY: Kind = Kind(Class::Secret, "m_key");

pub(super) fn save(stored: &Stored, log: &mut Log) {
    save_kind(log, LIDS, &stored.lids, |(first, last)| (first.0, last.0));
    save_kind(log, M_KEY, &stored.m_keys, |key| key.expose());
}

fn save_kind<T, V: Serialize + DeserializeOwned + PartialEq>(
    log: &mut Log,
    kind: Kind,
    wanted: &BTreeMap<Guid, T>,
    value: impl Fn(&T) -> V,
) {
    let mut held = BTreeMap::<u64, V>::from_iter(log.notes(kind));
    for (guid, value) in wanted.iter().map(|(guid, it)| (guid.0, Some(value(it)))) {
        if held.remove(&guid) != value {
            log.note(kind.key_of(&guid), value, None);
        }
    }
    (held.keys()).for_each(|guid| log.put(kind.key_of(guid), None, None));
}

/// The LIDs and keys that are among the news. A LID that was given up shows by its next owner.
pub(super) fn learnt(log: &Log, news: &BTreeSet<Key>) -> Option<Stored> {
    let mut found = Stored::default();
    for (key, entry) in news.iter().filter_map(|key| Some((key, log.get(key)?))) {
        if let Some((guid, (first, last))) = LIDS.name_of(key).zip(entry.value()) {
            found.lids.insert(Guid(guid), (Lid(first), Lid(last)));
        } else if let Some((guid, bits)) = M_KEY.name_of(key).zip(entry.value()) {
            found.m_keys.insert(Guid(guid), rsm_config::Key::new(bits));
        }
    }
    let mut sound = Stored::default();
    sound.fill_from(&found);
    (sound != Stored::default()).then_some(sound)
}
