//! The MAD-wrapper pool, transactions, the receiver dispatcher and the plugin loader.
//!
//! ```text
//!             the caller's thread                                   worker threads
//! port -> Driver -> Engine -> a reply to us    -> the caller
//!                          -> a request        -> the caller, if it claimed it
//!                                              -> a receiver that never blocks
//!                                              -> a fair queue  ->  a receiver -> port
//! ```
//!
//! [`Engine`] has no socket, thread or clock until a [`Driver`] joins it to a port, so tests run it
//! on virtual time. [`Registry`] holds the plugins. Nothing here knows of a manager or an SA.
#![deny(unsafe_code)]

mod capture;
mod choice;
mod condition;
mod counters;
mod desk;
mod dispatch;
mod driver;
mod engine;
#[allow(unsafe_code, reason = "the host's side of the plugin ABI")]
mod host;
mod intake;
mod listeners;
mod lookout;
mod page;
mod pool;
mod registry;
mod services;
mod threads;
mod transactions;

pub use capture::capture;
pub use choice::{PortChoice, Purpose, choose_port};
pub use condition::{AilingPlugin, Ailment};
pub use counters::{Count, Counters, DropReason, Latencies};
pub use desk::Resolver;
pub use dispatch::{Handler, Limits, Outcome, Request, check_clashes, describe_claim, refusal};
pub use driver::Driver;
pub use engine::{Engine, Input, Transmit};
pub use host::{
    Kind, ListenerPlugin, PluginInfo, ReceiverPlugin, RouterPlugin, ServicePlugin, TransportPlugin,
    name_crashes, subnet_table, with_plugin_view,
};
pub use intake::receive_whole;
pub use listeners::Listeners;
pub use lookout::{Lookout, Waker};
pub use pool::{Handle, Pool, Wrapper};
pub use registry::Registry;
pub use rsm_plugin::{Claim, Error, ErrorKind, Options, Port, PortAttributes, Result};
pub use services::{
    News, Pending, Reach, ServiceTicket, Services, Settings as ServiceSettings, Surroundings,
};
pub use transactions::{Retry, Sent, TransactionId, Transactions};
