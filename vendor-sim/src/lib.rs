//! A simulated InfiniBand fabric that is as strict as hardware, and the transports that reach it.
//!
//! [`Simulator`] has no threads or clocks, so tests run it on virtual time and replay it from a seed.
//!
//! ```text
//! send -> kernel -> travel (loss, delay) -> forwarding or directed -> arrival -> firmware -> reply
//!                                                                             -> kernel -> take
//! ```
#![forbid(unsafe_code)]

mod arrival;
mod clients;
mod directed;
mod fabric;
mod faults;
mod firmware;
mod forwarding;
mod journal;
mod kernel;
mod node;
mod performance;
mod power_on;
mod rmpp;
mod shared;
mod simulator;
pub mod socket;
mod traffic;
mod transport;
mod traps;
mod under_way;

pub use fabric::Fabric;
pub use faults::{Conditions, Fault, Lie};
pub use forwarding::{Discard, Hop};
pub use journal::Change;
pub use kernel::{ClientId, Delivery};
pub use node::{Node, Port};
pub use performance::CounterModel;
pub use shared::{SharedSimulator, SimPort};
pub use simulator::{Counters, Simulator};
pub use transport::{SimTransport, command_newest};

/// The `sim` transport.
pub static PLUGIN: rsm_plugin::Plugin =
    rsm_plugin::Plugin::transport::<SimTransport>(c"sim", c"A simulated fabric in this process");
