//! Logs that write apart and merge in any order.

use std::collections::BTreeMap;

use fastrand::Rng;
use rsm_replica::{Class, Conflict, Key, Kind, Log};

const ORDER: Kind = Kind(Class::Order, "order");
const LEARNT: Kind = Kind(Class::Learnt, "learnt");

fn contents(log: &Log) -> BTreeMap<Key, Vec<u8>> {
    let entries = log.whole().entries.into_iter();
    (entries.filter_map(|(key, entry)| Some((key, entry.body?.to_vec())))).collect()
}

fn pull(logs: &mut [Log], to: usize, from: usize) {
    let delta = logs[from].delta(logs[to].known());
    logs[to].merge(delta);
}

#[test]
fn logs_agree_once_each_has_heard_of_all_whatever_tombstones_they_have_dropped() {
    for seed in 0..40 {
        let (mut random, mut logs) = (Rng::with_seed(seed), [1, 2, 3].map(Log::new));
        for step in 0..300u32 {
            let (log, other) = (random.usize(..3), random.usize(..3));
            let key = random
                .choice([ORDER, LEARNT])
                .unwrap()
                .key(&[random.u8(..8)]);
            match random.u8(..40) {
                ..20 => logs[log].note(key, random.bool().then_some(step), None),
                20 => (0..400u32).for_each(|number| {
                    let key = LEARNT.key_of(&(step, number));
                    logs[log].note(key.clone(), Some(0), None);
                    logs[log].put(key, None, None);
                }),
                _ => pull(&mut logs, log, other),
            }
        }
        for (to, from) in [(0, 1), (0, 2), (1, 0), (2, 0)] {
            pull(&mut logs, to, from);
        }
        assert!(
            logs.iter().all(|log| contents(log) == contents(&logs[0])),
            "seed {seed}"
        );
        assert!(logs.iter().all(|log| log.known() == logs[0].known()));
        assert!(logs[0].whole().entries.len() < 500);
    }
}

#[test]
fn a_record_whose_tombstone_was_dropped_does_not_come_back() {
    let mut logs = [1, 2].map(Log::new);
    logs[0].note(LEARNT.key(b"old"), Some(1), None);
    pull(&mut logs, 1, 0);
    logs[1].note(ORDER.key(b"meanwhile"), Some(2), None);
    logs[0].put(LEARNT.key(b"old"), None, None);
    for number in 0..1000u32 {
        logs[0].note(LEARNT.key_of(&number), Some(0), None);
        logs[0].put(LEARNT.key_of(&number), None, None);
    }
    let entries = logs[0].whole().entries;
    assert!(entries.iter().all(|(key, _)| *key != LEARNT.key(b"old")));
    pull(&mut logs, 0, 1);
    pull(&mut logs, 1, 0);
    for log in &logs {
        assert_eq!(contents(log), [(ORDER.key(b"meanwhile"), vec![4])].into());
        assert_eq!(log.list(Conflict::KIND).count(), 0);
    }
}

#[test]
fn a_delta_holds_only_the_last_write_to_what_has_changed() {
    let mut logs = [1, 2].map(Log::new);
    (0..100u8).for_each(|name| logs[0].note(ORDER.key(&[name]), Some(0), None));
    pull(&mut logs, 1, 0);
    for value in [0, 1, 2] {
        logs[0].note(ORDER.key(&[7]), Some(value), None);
        logs[0].note(ORDER.key(&[8]), Some(0), None);
    }
    let delta = logs[0].delta(logs[1].known());
    let [(key, entry)] = &delta.entries[..] else {
        panic!("{delta:?}")
    };
    assert_eq!((key, entry.value()), (&ORDER.key(&[7]), Some(2)));
}

#[test]
fn a_removal_is_passed_on_even_if_its_sender_owns_up_to_no_dropped_tombstone() {
    let mut logs = [1, 2, 3].map(Log::new);
    logs[0].note(LEARNT.key(b"old"), Some(1), None);
    pull(&mut logs, 1, 0);
    pull(&mut logs, 2, 0);
    logs[0].put(LEARNT.key(b"old"), None, None);
    let mut bare = logs[0].whole();
    bare.entries.clear();
    logs[1].merge(bare);
    pull(&mut logs, 2, 1);
    assert_eq!(contents(&logs[2]), BTreeMap::new());
}

#[test]
fn a_value_that_a_merge_chose_does_not_outrank_the_write_that_replaced_it() {
    let (key, mut logs) = (ORDER.key(b"a"), [1, 2, 3].map(Log::new));
    logs[0].note(key.clone(), Some(1), None);
    logs[1].note(key.clone(), Some(2), None);
    let before = logs[1].whole();
    logs[1].put(key.clone(), None, None);
    logs[1].note(key.clone(), Some(3), None);
    pull(&mut logs, 2, 0);
    logs[2].merge(before);
    pull(&mut logs, 2, 1);
    assert_eq!(logs[2].get(&key).unwrap().value(), Some(3));
}

#[test]
fn two_logs_that_settle_a_conflict_at_once_come_to_rest() {
    let (key, mut logs) = (ORDER.key(b"a"), [1, 2].map(Log::new));
    logs[0].note(key.clone(), Some(1), None);
    logs[1].note(key.clone(), Some(2), None);
    for _ in 0..3 {
        let crossing = [(0, 1), (1, 0)].map(|(to, from)| logs[from].delta(logs[to].known()));
        (logs.iter_mut().zip(crossing)).for_each(|(log, delta)| log.merge(delta));
    }
    assert_eq!(logs[0].whole(), logs[1].whole());
    assert_eq!(logs[0].get(&key).unwrap().value(), Some(2));
    assert_eq!(logs[0].list(Conflict::KIND).count(), 1);
}
