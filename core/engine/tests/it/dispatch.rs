//! Who gets a request, and what becomes of a receiver's mistakes.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use rsm_engine::*;
use rsm_plugin::{Plugin, Receiver, Reply};
use rsm_wire::{Address, AttributeId, Class, DirectedPath, Mad, Method, SaHeader, Smp, Status};

use crate::support::*;

/// Answers with `mark` as the modifier.
fn marker(mark: u32) -> Arc<dyn Handler> {
    Arc::new(move |request: &Request<'_>, reply: &mut Wrapper| {
        reply.set(answer(request.mad).with_modifier(mark));
        Outcome::Done
    })
}

#[test]
fn requests_go_by_class_version_method_and_attribute() {
    let mut engine = engine(Limits::default());
    let claims = [
        Claim::any_attribute(CLASS, 1, &[Method::GET]),
        claim(1),
        Claim::new(CLASS, 1, &[Method::SET], AttributeId(1)),
        Claim::new(CLASS, 2, &[Method::GET], AttributeId(1)),
        Claim::new(Class(0x0A), 1, &[Method::GET], AttributeId(1)),
    ];
    for (mark, claim) in (0..).zip(claims) {
        engine
            .add_handler("marker", &[claim], marker(mark))
            .unwrap();
    }
    let one = get(1, 9);
    let requests = [
        get(2, 9),
        one,
        one.with_method(Method::SET),
        one.with_class_version(2),
        one.with_class(Class(0x0A)),
    ];
    assert_eq!(
        requests.map(|request| ask(&mut engine, request).unwrap().modifier()),
        [0, 1, 2, 3, 4]
    );
}

#[test]
fn the_owner_gets_what_it_claimed() {
    let mut engine = engine(Limits::default());
    engine.claim("the owner", &[claim(1)]).unwrap();
    let request = get(1, 9);
    let mad = request.as_bytes();
    assert_eq!(
        engine.handle_mad(START, host(3), mad),
        Some(Input::Request { from: host(3), mad })
    );
    assert_eq!(sent(&mut engine), []);
}

#[test]
fn an_unclaimed_request_gets_the_status_that_says_why() {
    let mut engine = engine(Limits::default());
    engine
        .add_handler("marker", &[claim(1)], marker(1))
        .unwrap();
    let mut status = |request: Mad| ask(&mut engine, request).map(|reply| reply.status());
    assert_eq!(status(get(2, 9)), Some(Status::BAD_ATTRIBUTE));
    assert_eq!(
        status(get(1, 9).with_class_version(3)),
        Some(Status::BAD_VERSION)
    );
    assert_eq!(status(get(1, 9).with_method(Method::TRAP)), None);

    let directed = Smp::directed(Method::SET, AttributeId::LED_INFO, 0, &DirectedPath::LOCAL);
    let reply = Smp::from(ask(&mut engine, directed).unwrap());
    assert!(reply.returning() && reply.method() == Method::GET_RESPONSE);

    let keyed = SaHeader::request(Method::GET, AttributeId(0x77), 0).with_sm_key(5);
    let reply = ask(&mut engine, Mad::join(keyed, [])).unwrap();
    assert_eq!(SaHeader::read_padded(reply.as_bytes()).sm_key(), 0);
}

#[test]
fn a_vendor_class_goes_only_to_its_own_oui() {
    let mut engine = engine(Limits::default());
    let claim = Claim::any_attribute(Class(0x30), 1, &[Method::GET]).with_oui(0x01_0203);
    engine.add_handler("marker", &[claim], marker(1)).unwrap();
    assert_eq!(engine.bindings()[0].oui, 0x01_0203);
    for (oui, status) in [
        ([1, 2, 3], Status::SUCCESS),
        ([1, 2, 4], Status::BAD_ATTRIBUTE),
    ] {
        let mut request = get(1, 9).with_class(Class(0x30));
        request.as_bytes_mut()[37..40].copy_from_slice(&oui);
        assert_eq!(ask(&mut engine, request).unwrap().status(), status);
    }
}

#[test]
fn a_clash_names_both_sides_and_adds_nothing() {
    let mut engine = engine(Limits::default());
    engine.add_handler("first", &[claim(1)], marker(1)).unwrap();
    let error = engine
        .add_handler("second", &[claim(2), claim(1)], marker(2))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(
        error
            .message()
            .starts_with("second and first both claim Get(ClassPortInfo)"),
        "{error}"
    );
    assert_eq!(
        ask(&mut engine, get(2, 9)).unwrap().status(),
        Status::BAD_ATTRIBUTE
    );
}

#[test]
fn a_claim_that_no_port_could_bind_is_refused() {
    let of = |class, method| Claim::any_attribute(Class(class), 1, &[method]);
    for (claim, cause) in [
        (of(0x50, Method::GET), "is no management class"),
        (of(0x09, Method::GET_RESPONSE), "no request method"),
        (of(0x30, Method::GET), "needs a vendor's OUI"),
        (of(0x09, Method::GET).with_oui(1), "only classes 0x30"),
    ] {
        let error = check_clashes([("odd", &[claim][..])]).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_gate_drops_in_silence() {
    let mut engine = engine(Limits::default());
    engine
        .add_handler("marker", &[claim(1)], marker(1))
        .unwrap();
    engine.set_gate(CLASS, |request| {
        Mad::read_padded(request.mad).transaction_id() == 1
    });
    assert!(ask(&mut engine, get(1, 1)).is_some() && ask(&mut engine, get(1, 2)).is_none());
    assert_eq!(engine.counters().dropped(DropReason::Refused), 1);
}

/// The modifier chooses the mistake.
struct Sloppy;

impl Receiver for Sloppy {
    const CLAIMS: &[Claim] = &[claim(1)];

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn receive(&self, request: &rsm_plugin::Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        let good = answer(request.bytes());
        match request.header().modifier() {
            0 => reply.set([1; 10]),
            1 => reply.set(good.with_class(Class::PERFORMANCE)),
            2 => reply.set(good.with_transaction_id(0)),
            3 => reply.set(request.mad()),
            4 => reply.set([*good.as_bytes(); 2].concat()),
            5 => reply.resize(usize::MAX).map(drop),
            6 => request.port().unwrap().set_is_sm(true),
            7 => Err(Error::new(ErrorKind::Unsupported, "not today")),
            _ => reply.set(&good.as_bytes()[..24]),
        }
    }
}

#[test]
fn a_bad_reply_is_logged_and_an_error_status_goes_in_its_place() {
    static SLOPPY: Plugin = Plugin::receiver::<Sloppy>(c"sloppy", c"");
    for (modifier, (cause, status)) in (0..).zip([
        (
            "its reply of 10 bytes is shorter than a MAD's header",
            Status::BUSY,
        ),
        ("its reply of 256 bytes is of another class", Status::BUSY),
        (
            "its reply of 256 bytes has another transaction ID",
            Status::BUSY,
        ),
        (
            "its reply of 256 bytes does not have a response method",
            Status::BUSY,
        ),
        (
            "its reply of 512 bytes is longer than one packet",
            Status::BUSY,
        ),
        (
            "a reply of 18446744073709551615 bytes is over the limit",
            Status::INVALID_VALUE,
        ),
        ("only the host may call `set_is_sm`", Status::BUSY),
        ("not today", Status::BAD_ATTRIBUTE),
    ]) {
        let mut engine = engine(Limits::default());
        add_plugin(&mut engine, &SLOPPY);
        let request = get(1, 9).with_modifier(modifier);
        assert_eq!(
            ask(&mut engine, request),
            Some(answer(request.as_bytes()).with_status(status))
        );
        assert_eq!(
            logged(&format!(
                "receiver sloppy failed on Get(0x0001) from LID 7: {cause}"
            )),
            1,
            "{cause}"
        );
        let request = get(1, 9).with_modifier(99);
        assert_eq!(ask(&mut engine, request), Some(answer(request.as_bytes())));
    }
}

#[test]
fn a_plugin_that_panics_is_not_called_again_and_the_others_go_on() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    struct Fragile;
    impl Receiver for Fragile {
        const CLAIMS: &[Claim] = &[claim(1)];
        const NEVER_BLOCKS: bool = true;

        fn new(_: &Options) -> Result<Self> {
            Ok(Self)
        }

        fn receive(&self, _: &rsm_plugin::Request<'_>, _: &mut Reply<'_>) -> Result<()> {
            CALLS.fetch_add(1, SeqCst);
            panic!("out of cheese")
        }
    }
    static FRAGILE: Plugin = Plugin::receiver::<Fragile>(c"fragile", c"");
    let mut engine = engine(Limits::default());
    add_plugin(&mut engine, &FRAGILE);
    engine
        .add_handler("marker", &[claim(2)], marker(1))
        .unwrap();
    for _ in 0..3 {
        assert_eq!(ask(&mut engine, get(1, 9)).unwrap().status(), Status::BUSY);
        assert_eq!(
            ask(&mut engine, get(2, 9)).unwrap().status(),
            Status::SUCCESS
        );
    }
    assert_eq!(CALLS.load(SeqCst), 1);
    assert_eq!(
        logged("receiver fragile (built in) panicked: out of cheese; it will not be called again"),
        1
    );
}

#[test]
fn random_bytes_never_panic_or_leak_a_wrapper() {
    let (mut random, mut engine) = (fastrand::Rng::with_seed(1), engine(Limits::default()));
    engine
        .add_handler(
            "marker",
            &[Claim::any_attribute(CLASS, 1, &[Method::GET])],
            marker(1),
        )
        .unwrap();
    for _ in 0..20_000 {
        let mut mad: Vec<u8> = (0..300).map(|_| random.u8(..)).collect();
        mad[0] = random.u8(..3);
        mad[1] = random
            .choice([0x01, 0x03, 0x09, 0x30, 0x81, mad[1]])
            .unwrap();
        (mad[2], mad[3]) = (random.u8(..3), random.choice([1, 2, mad[3]]).unwrap());
        mad.truncate(random.usize(..=300));
        engine.handle_mad(START, Address::default(), &mad);
        sent(&mut engine);
    }
    let counters = engine.counters();
    let dropped: u64 = DropReason::ALL
        .iter()
        .map(|&reason| counters.dropped(reason))
        .sum();
    assert_eq!(counters.get(Count::Served) + dropped, 20_000);
    assert!(counters.get(Count::Served) > 0 && engine.pool().in_use() == 0);
}
