use std::time::Duration;

use rsm_engine::*;
use rsm_wire::{AttributeId, Class, Mad, Method, Smp};

use crate::support::*;

const RETRY: Retry = Retry {
    timeout: Duration::from_millis(200),
    retries: 2,
};

fn begin(engine: &mut Engine<u32>, request: impl AsRef<[u8]>, token: u32) -> Mad {
    engine
        .request(START, host(2), request.as_ref(), RETRY, token)
        .unwrap();
    sent(engine)[0]
}

fn token_for(engine: &mut Engine<u32>, reply: impl AsRef<[u8]>) -> Option<u32> {
    match engine.handle_mad(START, host(2), reply.as_ref())? {
        Input::Reply { token, .. } => Some(token),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_reply_is_taken_once_whatever_the_kernel_put_in_the_upper_half_of_its_id() {
    let mut engine = engine(Limits::default());
    let request = begin(&mut engine, get(1, 0), 5);
    let reply =
        answer(request.as_bytes()).with_transaction_id(request.transaction_id() | 0xABCD << 32);
    assert_eq!(token_for(&mut engine, reply), Some(5));
    assert_eq!(token_for(&mut engine, reply), None);
    assert_eq!(engine.counters().dropped(DropReason::LateReply), 1);
    assert_eq!((engine.pool().in_use(), engine.poll_timeout()), (0, None));
}

#[test]
fn a_request_is_tried_once_more_than_its_retries_and_each_try_outlasts_the_kernels_timer() {
    let mut engine = engine(Limits::default());
    let (request, mut last) = (begin(&mut engine, get(1, 0), 5), START);
    for _ in 0..RETRY.retries {
        let due = engine.poll_timeout().unwrap();
        assert!(due > last + RETRY.timeout * 9 / 8 + Duration::from_millis(10));
        assert_eq!(engine.advance(due - Duration::from_nanos(1)), None);
        assert_eq!(sent(&mut engine), []);
        assert_eq!(engine.advance(due), None);
        assert_eq!(sent(&mut engine), [request]);
        last = due;
    }
    assert_eq!(
        engine.advance(engine.poll_timeout().unwrap()),
        Some(Input::TimedOut { token: 5 })
    );
    assert_eq!(engine.pool().in_use(), 0);
}

#[test]
fn the_transports_word_of_expiry_brings_the_next_try_at_once() {
    let mut engine = engine(Limits::default());
    let request = begin(&mut engine, get(1, 0), 5);
    let header = &request.as_bytes()[..24];
    for _ in 0..RETRY.retries {
        assert_eq!(engine.handle_expired(START, header), None);
        assert_eq!(sent(&mut engine), [request]);
    }
    // An undeliverable reply of ours may have any ID.
    assert_eq!(
        engine.handle_expired(START, answer(header).as_bytes()),
        None
    );
    assert_eq!(
        engine.handle_expired(START, header),
        Some(Input::TimedOut { token: 5 })
    );
}

#[test]
fn a_late_reply_does_not_hit_the_request_that_has_its_slot_now() {
    let mut engine = engine(Limits::default());
    let old = begin(&mut engine, get(1, 0), 1);
    assert_eq!(engine.cancel(Handle(old.transaction_id() as u32)), Some(1));
    let new = begin(&mut engine, get(1, 0), 2);
    assert_eq!(token_for(&mut engine, answer(old.as_bytes())), None);
    assert_eq!(token_for(&mut engine, answer(new.as_bytes())), Some(2));
}

#[test]
fn an_smp_is_not_answered_by_another_class_or_attribute() {
    let mut engine = engine(Limits::default());
    let request = begin(
        &mut engine,
        Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0),
        5,
    );
    let reply = answer(request.as_bytes());
    assert_eq!(
        token_for(&mut engine, reply.with_class(Class::SUBNET_DIRECTED)),
        None
    );
    assert_eq!(
        token_for(&mut engine, reply.with_attribute(AttributeId::PORT_INFO)),
        None
    );
    assert_eq!(token_for(&mut engine, &reply.as_bytes()[..100]), None);
    assert_eq!(token_for(&mut engine, reply), Some(5));
}

#[test]
fn a_full_pool_and_a_message_with_no_header_are_errors() {
    let mut engine = engine(Limits::default());
    let mut request = |mad: &[u8]| {
        engine
            .request(START, host(2), mad, RETRY, 0)
            .map_err(|error| error.kind())
    };
    assert_eq!(request(&[1; 23]), Err(ErrorKind::Invalid));
    for _ in 0..Pool::CAPACITY {
        request(get(1, 0).as_bytes()).unwrap();
    }
    assert_eq!(request(get(1, 0).as_bytes()), Err(ErrorKind::Busy));
}

#[test]
fn every_request_ends_once_on_a_wire_that_loses_doubles_and_reorders() {
    for seed in 0..20 {
        let (mut random, mut engine) = (fastrand::Rng::with_seed(seed), engine(Limits::default()));
        let (mut now, mut begun, mut ended, mut wire) = (START, 0, Vec::new(), Vec::<Mad>::new());
        while begun < 300 || engine.poll_timeout().is_some() {
            if begun < 300 && random.bool() {
                engine
                    .request(
                        now,
                        host(2),
                        get(1, 0).with_modifier(begun).as_bytes(),
                        RETRY,
                        begun,
                    )
                    .unwrap();
                begun += 1;
            }
            for request in sent(&mut engine) {
                wire.extend(std::iter::repeat_n(
                    answer(request.as_bytes()),
                    random.usize(..3),
                ));
            }
            if !wire.is_empty() && random.bool() {
                let reply = wire.swap_remove(random.usize(..wire.len()));
                let token = token_for(&mut engine, reply);
                assert!(
                    token.is_none_or(|token| token == reply.modifier()),
                    "seed {seed}"
                );
                ended.extend(token);
            }
            now += Duration::from_millis(random.u64(..40));
            while let Some(Input::TimedOut { token }) = engine.advance(now) {
                ended.push(token);
            }
        }
        ended.sort_unstable();
        assert_eq!(ended, Vec::from_iter(0..300), "seed {seed}");
        assert!(engine.counters().get(Count::Timeouts) > 0 && engine.pool().in_use() == 0);
    }
}

#[test]
fn a_try_that_a_busy_port_refuses_is_not_lost_and_a_port_that_stays_busy_ends_it() {
    for (busy_rounds, reach_the_wire) in [(1..2, 3), (0..usize::MAX, 0)] {
        let (cable, mut engine) = (Cable::new(), engine(Limits::default()));
        let mut driver = cable.drive(&mut engine).unwrap();
        engine
            .request(START, host(2), get(1, 0).as_bytes(), RETRY, 5)
            .unwrap();
        let rounds = (0..10).position(|round| {
            *cable.failure.lock() = busy_rounds.contains(&round).then_some(ErrorKind::Busy);
            driver.flush(&mut engine).unwrap();
            engine.advance(engine.poll_timeout().unwrap()).is_some()
        });
        let refused = engine.counters().dropped(DropReason::SendFailed) as usize;
        assert_eq!(rounds.unwrap() + 1 - refused, reach_the_wire);
    }
}
