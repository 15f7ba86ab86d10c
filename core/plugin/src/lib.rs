//! The rsm plugin ABI, and the safe SDK for plugin authors.
//!
//! A plugin is a [`Receiver`], a [`Transport`], a [`Router`], a [`Listener`] or a [`Service`].
//! Implement the trait, describe it in a [`Plugin`], and [`export!`] that from a `cdylib` crate.
//!
//! ```
//! use rsm_plugin::wire::{AttributeId, Class, Method};
//! use rsm_plugin::{Claim, Options, Plugin, Receiver, Reply, Request, Result};
//!
//! struct Echo;
//!
//! impl Receiver for Echo {
//!     const CLAIMS: &[Claim] = &[Claim::new(Class(0x09), 1, &[Method::GET], AttributeId(0x10))];
//!     const NEVER_BLOCKS: bool = true;
//!
//!     fn new(_: &Options) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn receive(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         reply.set(request.mad().with_method(Method::GET_RESPONSE))
//!     }
//! }
//!
//! static ECHO: Plugin = Plugin::receiver::<Echo>(c"echo", c"Answers a Get with its own data");
//! rsm_plugin::export!(ECHO);
//! ```
//!
//! The [`log`] macros write to the host's log. A panic is caught inside the plugin: the host logs
//! it, stops calling that plugin and carries on. So do not build with `panic = "abort"`.
//!
//! [`testing`] builds requests, subnets and fabrics for a plain `cargo test`.
#![warn(missing_docs)]

pub mod abi;
#[doc(hidden)]
pub mod bridge;
mod built_in;
mod claim;
mod error;
mod listener;
mod options;
mod plugin;
mod receiver;
mod router;
mod service;
mod subnet;
pub mod testing;
mod transport;

pub use built_in::{BuiltIn, BuiltInPort};
pub use claim::Claim;
pub use error::{Error, ErrorKind, Result};
pub use listener::{Event, EventKind, LinkEnd, Listener};
pub use log;
pub use options::Options;
pub use plugin::Plugin;
pub use receiver::{Receiver, Reply, Request};
pub use router::{Fabric, Peer, Router, Switch, Tables};
pub use rsm_wire as wire;
pub use service::{Command, Finding, Host, Labels, Metrics, Service, Severity};
pub use subnet::{Subnet, SubnetNode, SubnetPath, SubnetPort};
pub use transport::{Binding, LinkLayer, Port, PortAttributes, Received, Transport};
