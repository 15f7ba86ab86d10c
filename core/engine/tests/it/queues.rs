//! The fair queue, on virtual time. A transaction ID is a LID times 10,000 plus a count.

use std::sync::Arc;
use std::time::Duration;

use rsm_engine::*;

use crate::support::*;

const QUICK: u16 = 1;
const SLOW: u16 = 2;

fn serving(limits: Limits) -> Engine<u32> {
    let handler = |request: &Request<'_>, reply: &mut Wrapper| {
        let answer = answer(request.mad);
        if answer.attribute().0 == SLOW && !request.may_block {
            return Outcome::Defer;
        }
        reply.set(answer);
        Outcome::Done
    };
    let mut engine = engine(limits);
    engine
        .add_handler("tables", &[claim(QUICK), claim(SLOW)], Arc::new(handler))
        .unwrap();
    engine
}

fn offer(engine: &mut Engine<u32>, attribute: u16, ids: impl IntoIterator<Item = u64>) {
    for id in ids {
        engine.handle_mad(
            START,
            host((id / 10_000) as u16),
            get(attribute, id).as_bytes(),
        );
    }
}

fn ids(engine: &mut Engine<u32>) -> Vec<u64> {
    sent(engine)
        .iter()
        .map(|reply| reply.transaction_id())
        .collect()
}

#[test]
fn requesters_take_turns() {
    let mut engine = serving(Limits::default());
    offer(&mut engine, SLOW, [10_001, 10_002, 10_003, 20_001, 20_002]);
    assert_eq!(engine.poll_timeout(), Some(START));
    engine.advance(START);
    assert_eq!(ids(&mut engine), [10_001, 20_001, 10_002, 20_002, 10_003]);
    assert_eq!(engine.poll_timeout(), None);
}

#[test]
fn a_quick_request_overtakes_only_other_requesters() {
    let mut engine = serving(Limits::default());
    offer(&mut engine, SLOW, [10_001]);
    offer(&mut engine, QUICK, [10_002, 20_001]);
    engine.advance(START);
    assert_eq!(ids(&mut engine), [20_001, 10_001, 10_002]);
}

#[test]
fn a_flood_leaves_room_for_a_newcomer() {
    let mut engine = serving(Limits {
        queue: 64,
        per_requester: 40,
        ..Limits::default()
    });
    offer(
        &mut engine,
        SLOW,
        (10_000..11_000).chain(20_000..21_000).chain([30_000]),
    );
    engine.advance(START);
    let answered = ids(&mut engine);
    assert!(
        answered.len() <= 64 && answered[2] == 30_000,
        "{answered:?}"
    );
    assert_eq!(
        engine.counters().dropped(DropReason::OverShare),
        2_001 - answered.len() as u64
    );
}

#[test]
fn each_drop_has_its_reason() {
    let limits = Limits {
        queue: 4,
        ..Limits::default()
    };
    let mut engine = serving(limits);
    offer(
        &mut engine,
        SLOW,
        [10_000, 10_000, 20_000, 30_000, 40_000, 50_000],
    );
    engine.handle_mad(START, host(6), &[*get(SLOW, 1).as_bytes(); 5].concat());
    engine.advance(limits.stale_after + Duration::from_millis(1));
    assert_eq!(ids(&mut engine), []);
    let reasons = [
        DropReason::Duplicate,
        DropReason::QueueFull,
        DropReason::TooLarge,
        DropReason::Stale,
    ];
    assert_eq!(
        reasons.map(|reason| engine.counters().dropped(reason)),
        [1, 1, 1, 4]
    );
    assert_eq!(engine.pool().in_use(), 0);
}

#[test]
fn a_flood_loses_the_fast_path_only_while_others_are_asking() {
    let mut engine = serving(Limits::default());
    offer(&mut engine, QUICK, 10_000..12_000);
    assert_eq!(ids(&mut engine).len(), 2_000);
    offer(&mut engine, QUICK, [20_000, 12_000, 20_001]);
    assert_eq!(ids(&mut engine), [20_000, 20_001]);
    engine.advance(START);
    assert_eq!(ids(&mut engine), [12_000]);
}
