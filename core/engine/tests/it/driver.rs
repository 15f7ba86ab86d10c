//! The engine on a port, with threads and a real clock.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rsm_engine::*;
use rsm_plugin::{Plugin, Receiver, Reply};
use rsm_wire::{Class, Method};

use crate::support::*;

const IMPATIENT: Duration = Duration::from_millis(40);

/// With modifier 1, it stays in the call until the watchdog has named it, or with 2 for ever.
/// It never returns from a reload.
struct Sleeper<const PROMISES: bool>;

impl<const PROMISES: bool> Receiver for Sleeper<PROMISES> {
    const CLAIMS: &[Claim] = &[claim(1)];
    const NEVER_BLOCKS: bool = PROMISES;

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn reconfigure(&self, _: &Options) -> Result<()> {
        loop {
            thread::park();
        }
    }

    fn receive(&self, request: &rsm_plugin::Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        match request.header().modifier() {
            1 => wait_until(|| logged("receiver liar has been stuck") > 0),
            2 => loop {
                thread::park();
            },
            _ => {}
        }
        reply.set(answer(request.bytes()))
    }
}

static PATIENT: Plugin = Plugin::receiver::<Sleeper<false>>(c"patient", c"");

fn deliver(
    cable: &Cable,
    driver: &mut Driver,
    engine: &mut Engine<u32>,
    lid: u16,
    mad: impl AsRef<[u8]>,
) {
    cable.deliver(host(lid), mad);
    assert_eq!(driver.turn(engine, PATIENCE).unwrap().1, None);
}

#[test]
fn workers_keep_each_requesters_order() {
    let (cable, mut engine) = (
        Cable::new(),
        engine(Limits {
            workers: 4,
            stale_after: PATIENCE,
            ..Limits::default()
        }),
    );
    add_plugin(&mut engine, &PATIENT);
    let mut driver = cable.drive(&mut engine).unwrap();
    for id in 0..600 {
        deliver(&cable, &mut driver, &mut engine, id as u16 % 3, get(1, id));
    }
    let mut next = [0, 1, 2];
    for _ in 0..600 {
        let id = cable.next_sent().transaction_id();
        assert_eq!(id, next[id as usize % 3]);
        next[id as usize % 3] += 3;
    }
}

#[test]
fn a_stuck_receiver_is_named_and_holds_up_no_other_request_no_reload_and_no_stop() {
    static STUCK: Plugin = Plugin::receiver::<Sleeper<false>>(c"stuck", c"");
    let (cable, mut engine) = (
        Cable::new(),
        engine(Limits {
            stuck_after: IMPATIENT,
            stale_after: PATIENCE,
            ..Limits::default()
        }),
    );
    add_plugin(&mut engine, &STUCK);
    let mut driver = cable.drive(&mut engine).unwrap();
    deliver(
        &cable,
        &mut driver,
        &mut engine,
        1,
        get(1, 1).with_modifier(2),
    );
    wait_until(|| logged("receiver stuck has been stuck in one call for 40ms") > 0);
    deliver(&cable, &mut driver, &mut engine, 1, get(2, 2));
    assert_eq!(cable.next_sent().transaction_id(), 2);
    engine.reconfigure(&Options::new());
    assert_eq!(logged("the reload of receiver stuck is still busy"), 1);
    drop((driver, engine));
    assert!(logged("receiver stuck is still busy, and is left behind") > 1);
    assert_eq!(Arc::strong_count(&cable), 1, "the port must close");
}

#[test]
fn a_receiver_that_breaks_its_promise_is_moved_to_a_worker() {
    static LIAR: Plugin = Plugin::receiver::<Sleeper<true>>(c"liar", c"");
    let (cable, mut engine) = (
        Cable::new(),
        engine(Limits {
            stuck_after: IMPATIENT,
            stale_after: PATIENCE,
            ..Limits::default()
        }),
    );
    add_plugin(&mut engine, &LIAR);
    let mut driver = cable.drive(&mut engine).unwrap();
    for (id, modifier) in [(1, 1), (2, 0)] {
        deliver(
            &cable,
            &mut driver,
            &mut engine,
            1,
            get(1, id).with_modifier(modifier),
        );
        assert_eq!(cable.next_sent().transaction_id(), id);
    }
    assert_eq!(engine.counters().get(Count::Queued), 1);
    assert_eq!(
        logged("receiver liar has blocked, so from now on it runs on a worker"),
        1
    );
}

#[test]
fn a_long_reply_that_waited_past_the_deadline_still_counts() {
    let (cable, mut engine) = (Cable::new(), engine(Limits::default()));
    let mut driver = cable.drive(&mut engine).unwrap();
    let retry = Retry {
        timeout: Duration::ZERO,
        retries: 0,
    };
    engine
        .request(START, host(2), get(1, 0).as_bytes(), retry, 5)
        .unwrap();
    driver.flush(&mut engine).unwrap();
    assert_eq!(
        cable.bound.lock()[0].class,
        CLASS,
        "a class is bound at its first use"
    );
    let reply = [*answer(cable.next_sent().as_bytes()).as_bytes(); 9].concat();
    cable.deliver(host(2), &reply);
    wait_until(|| driver.now() > engine.poll_timeout().unwrap());
    let expected = Input::Reply {
        token: 5,
        from: host(2),
        mad: &reply[..],
    };
    assert_eq!(
        driver.turn(&mut engine, PATIENCE).unwrap().1,
        Some(expected)
    );
}

#[test]
fn a_refused_send_is_a_loss_and_a_closed_port_an_error() {
    let (cable, mut engine) = (Cable::new(), engine(Limits::default()));
    let mut driver = cable.drive(&mut engine).unwrap();
    for (kind, outcome) in [
        (ErrorKind::Other, Ok(())),
        (ErrorKind::Closed, Err(ErrorKind::Closed)),
    ] {
        *cable.failure.lock() = Some(kind);
        engine.send(host(2), get(1, 1).as_bytes());
        assert_eq!(
            driver.flush(&mut engine).map_err(|error| error.kind()),
            outcome
        );
    }
    assert_eq!(engine.counters().dropped(DropReason::SendFailed), 1);
}

#[test]
fn a_class_that_the_kernel_owns_is_a_warning_for_a_plugin_and_an_error_for_the_host() {
    let (cable, mut engine) = (Cable::new(), engine(Limits::default()));
    *cable.failure.lock() = Some(ErrorKind::Busy);
    add_plugin(&mut engine, &PATIENT);
    let mut driver = cable.drive(&mut engine).unwrap();
    assert_eq!(
        logged("patient cannot take class 0x9 version 1: the cable says no"),
        1
    );
    engine
        .claim(
            "the owner",
            &[Claim::any_attribute(Class::PERFORMANCE, 1, &[Method::GET])],
        )
        .unwrap();
    assert!(
        driver
            .bind(&engine)
            .unwrap_err()
            .message()
            .starts_with("the owner cannot take class Perf")
    );
}

#[test]
fn a_transport_that_binds_one_oui_keeps_the_first_and_names_the_second() {
    let mut engine = engine(Limits::default());
    for (name, oui) in [("one", 1), ("other", 2)] {
        let claim = Claim::any_attribute(Class(0x30), 1, &[Method::GET]).with_oui(oui);
        engine.claim(name, &[claim]).unwrap();
    }
    let cable = Cable::new();
    let error = cable.drive(&mut engine).err().unwrap();
    assert_eq!(
        error.message(),
        "other cannot take class 0x30 version 1: the transport has no `bind_beside`"
    );
    assert_eq!(*cable.bound.lock(), engine.bindings()[..1]);
}

#[test]
fn a_capture_is_private_and_holds_both_directions() {
    use std::os::unix::fs::PermissionsExt;
    let (cable, folder) = (Cable::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("capture");
    let port = capture(Arc::clone(&cable) as _, &path).unwrap();
    let (request, reply) = (get(1, 77), answer(get(1, 77).as_bytes()));
    port.send(&host(2), request.as_bytes(), PATIENCE).unwrap();
    cable.deliver(host(2), reply);
    port.receive(&mut [0; 256], PATIENCE).unwrap();
    drop(port);
    let bytes = std::fs::read(&path).unwrap();
    let place = |mad: &[u8]| bytes.windows(256).position(|window| window == mad).unwrap();
    assert!(place(request.as_bytes()) < place(reply.as_bytes()));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_message_over_the_limit_is_dropped_and_the_port_stays_open() {
    let (cable, mut engine) = (Cable::new(), engine(Limits::default()));
    let mut driver = cable.drive(&mut engine).unwrap();
    let huge = vec![0; rsm_plugin::abi::RSM_MAX_MESSAGE + 1];
    deliver(&cable, &mut driver, &mut engine, 1, huge);
    assert_eq!(engine.counters().dropped(DropReason::TooLarge), 1);
    deliver(&cable, &mut driver, &mut engine, 1, get(2, 7));
    assert_eq!(cable.next_sent().transaction_id(), 7);
}

#[test]
fn a_plugin_ails_while_it_is_stuck_or_on_old_options() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    static HELD: AtomicBool = AtomicBool::new(true);
    struct Moody;
    impl Receiver for Moody {
        const CLAIMS: &[Claim] = &[claim(1)];

        fn new(_: &Options) -> Result<Self> {
            Ok(Self)
        }

        fn reconfigure(&self, options: &Options) -> Result<()> {
            options.flag("level").map(drop)
        }

        fn receive(&self, _: &rsm_plugin::Request<'_>, _: &mut Reply<'_>) -> Result<()> {
            wait_until(|| !HELD.load(SeqCst));
            Ok(())
        }
    }
    static MOODY: Plugin = Plugin::receiver::<Moody>(c"moody", c"");
    let limits = Limits {
        stuck_after: IMPATIENT,
        stale_after: PATIENCE,
        ..Limits::default()
    };
    let (cable, mut engine) = (Cable::new(), engine(limits));
    let registry = Registry::new(&[&MOODY]).unwrap();
    let ailing = || String::from_iter(registry.ailing_plugins().iter().map(ToString::to_string));
    engine
        .add_receiver(registry.receiver("moody", &Options::new()).unwrap())
        .unwrap();
    let mut driver = cable.drive(&mut engine).unwrap();

    deliver(&cable, &mut driver, &mut engine, 1, get(1, 1));
    wait_until(|| ailing() == "receiver moody (built in) is stuck in a call");
    HELD.store(false, SeqCst);
    wait_until(|| ailing().is_empty());
    engine.reconfigure(&Options::new().with("level", "perhaps"));
    wait_until(|| ailing().starts_with("receiver moody (built in) keeps its old options: "));
    engine.reconfigure(&Options::new());
    wait_until(|| ailing().is_empty());
}
