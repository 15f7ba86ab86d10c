//! What only a lab shows: vendors that share a class, a wrapper, and the lab's own verdict.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rsm_plugin::testing::TestRequest;
use rsm_plugin::wire::{Address, Class, Mad, Method, Status};
use rsm_plugin::*;
use rsm_testkit::{Lab, assert_conforms};

/// Signs its reply with its OUI's last byte.
struct Vendor<const OUI: u32>;

impl<const OUI: u32> Receiver for Vendor<OUI> {
    const CLAIMS: &[Claim] = &[Claim::any_attribute(Class(0x30), 1, &[Method::GET]).with_oui(OUI)];

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        if request.bytes()[40] != 0 {
            return Err(Error::other("it wants no data"));
        }
        reply.set(
            request
                .mad()
                .with_method(Method::GET_RESPONSE)
                .with_modifier(OUI),
        )
    }
}

static FIRST: Plugin = Plugin::receiver::<Vendor<1>>(c"first", c"");
static SECOND: Plugin = Plugin::receiver::<Vendor<2>>(c"second", c"");

fn ask(lab: &mut Lab, oui: u32, data: u8) -> Mad {
    let request = TestRequest::of(&Vendor::<1>::CLAIMS[0].with_oui(oui), Method::GET, [data]);
    Mad::read_padded(&lab.ask("h5", request).unwrap())
}

#[test]
fn each_vendor_of_a_class_gets_its_own_requests() {
    let mut lab = Lab::start("ft2:4", &[&FIRST, &SECOND], "").unwrap();
    assert_eq!([1, 2].map(|oui| ask(&mut lab, oui, 0).modifier()), [1, 2]);
    assert_eq!(ask(&mut lab, 3, 0).status(), Status::BAD_ATTRIBUTE);
    lab.check().unwrap();
}

struct Idle;

impl Router for Idle {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn route(&mut self, _: &Fabric, _: &mut Tables<'_>) -> Result<()> {
        Ok(())
    }
}

static IDLE: Plugin = Plugin::router::<Idle>(c"idle", c"");

#[test]
fn a_lab_reports_a_failed_call_and_a_router_that_was_passed_over() {
    let mut lab = Lab::start("ft2:4", &[&FIRST], "").unwrap();
    assert_eq!(ask(&mut lab, 1, 1).status(), Status::BUSY);
    assert!(lab.check().unwrap_err().message().starts_with("1 calls"));
    let error = Lab::start("ft2:4", &[&IDLE], "routing_engine idle")
        .unwrap()
        .check()
        .unwrap_err();
    assert!(
        error.message().contains("its tables do not lead"),
        "{error}"
    );
}

#[test]
#[should_panic = "its tables do not lead from"]
fn a_router_with_no_routes_does_not_conform() {
    assert_conforms(&IDLE, &[]);
}

static SENT: AtomicUsize = AtomicUsize::new(0);

struct Counting(BuiltIn);
struct CountingPort(BuiltInPort);

impl Transport for Counting {
    type Port = CountingPort;

    fn new(options: &Options) -> Result<Self> {
        BuiltIn::start("sim", options).map(Self)
    }

    fn ports(&self) -> Result<Vec<PortAttributes>> {
        self.0.ports()
    }

    fn open(&self, port: &PortAttributes) -> Result<CountingPort> {
        self.0.open(port).map(CountingPort)
    }
}

impl Port for CountingPort {
    delegate!(0: attributes, pkeys, bind, bind_beside, unbind, set_is_sm, receive, wake);

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        SENT.fetch_add(1, SeqCst);
        self.0.send(to, mad, reply_within)
    }
}

#[test]
fn a_transport_wraps_the_built_in_one_that_it_replaces() {
    static COUNTING: Plugin = Plugin::transport::<Counting>(c"sim", c"");
    assert_conforms(&COUNTING, &["sim.fabric=ft2:4"]);
    assert!(SENT.load(SeqCst) > 100);
}
