//! Requests, subnets and fabrics for a plugin's own tests.
//!
//! ```
//! use rsm_plugin::testing::{TestRequest, TestSubnet};
//! use rsm_plugin::wire::{AttributeId, Class, Mad, Method};
//! use rsm_plugin::{Claim, Options, Receiver, Reply, Request, Result};
//!
//! struct Census;
//!
//! impl Receiver for Census {
//!     const CLAIMS: &[Claim] = &[Claim::new(Class(0x09), 1, &[Method::GET], AttributeId(0x10))];
//!
//!     fn new(_: &Options) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn receive(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         let nodes = request.subnet().map_or(0, |subnet| subnet.node_count());
//!         reply.set(Mad::join(request.header().with_method(Method::GET_RESPONSE), [nodes as u8]))
//!     }
//! }
//!
//! let mut subnet = TestSubnet::new();
//! let leaf = subnet.add_switch("leaf", 4);
//! subnet.add_host("h0", (leaf, 1));
//!
//! let request = TestRequest::of(&Census::CLAIMS[0], Method::GET, []);
//! assert_eq!(request.in_subnet(&subnet).send_to(&Census)?[24], 2);
//! # Ok::<(), rsm_plugin::Error>(())
//! ```
//!
//! To run a plugin of any kind beside a real manager on the simulator, use the crate `rsm-testkit`
//! from rsm's source.

mod request;
mod subnet;

pub use request::TestRequest;
pub use subnet::TestSubnet;
