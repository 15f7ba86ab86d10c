//! Plugins that panic. In a library of their own they unwind with another `std` than the host's.

use rsm_plugin::wire::{AttributeId, Class, Method};
use rsm_plugin::*;

struct Panics;

impl Receiver for Panics {
    const CLAIMS: &[Claim] = &[Claim::new(
        Class(0x09),
        1,
        &[Method::GET],
        AttributeId(0x11),
    )];
    const NEVER_BLOCKS: bool = true;

    fn new(options: &Options) -> Result<Self> {
        assert!(!options.flag("at_once")?, "no start");
        Ok(Self)
    }

    fn receive(&self, _: &Request<'_>, _: &mut Reply<'_>) -> Result<()> {
        panic!("no reply")
    }
}

impl Router for Panics {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn route(&mut self, _: &Fabric, _: &mut Tables<'_>) -> Result<()> {
        panic!("no route")
    }
}

impl Listener for Panics {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn on_event(&mut self, _: &Event, _: Option<Subnet<'_>>) -> Result<()> {
        panic!("no ear")
    }
}

static RECEIVER: Plugin = Plugin::receiver::<Panics>(c"panicking-receiver", c"");
static ROUTER: Plugin = Plugin::router::<Panics>(c"panicking-router", c"");
static LISTENER: Plugin = Plugin::listener::<Panics>(c"panicking-listener", c"");
export!(RECEIVER, ROUTER, LISTENER);
