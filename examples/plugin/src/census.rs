use rsm_plugin::wire::{AttributeId, Class, Mad, Method};
use rsm_plugin::{Claim, Options, Plugin, Receiver, Reply, Request, Result};

pub(crate) static PLUGIN: Plugin =
    Plugin::receiver::<Census>(c"census", c"Counts the subnet's nodes");

pub(crate) struct Census {
    site: String,
}

impl Receiver for Census {
    const CLAIMS: &[Claim] = &[Claim::new(
        Class(0x09),
        1,
        &[Method::GET],
        AttributeId(0x10),
    )];
    const NEVER_BLOCKS: bool = true;

    fn new(options: &Options) -> Result<Self> {
        let site = options.get("site").unwrap_or("here").to_owned();
        Ok(Self { site })
    }

    fn receive(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let nodes = request.subnet().map_or(0, |subnet| subnet.node_count());
        let header = request.header().with_method(Method::GET_RESPONSE);
        reply.set(Mad::join(header, format!("{}: {nodes} nodes", self.site)))
    }
}
