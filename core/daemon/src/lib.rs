//! The engine, the manager and the SA, joined and running on a port.

mod plugins;

pub use plugins::{BUILT_IN, routing_engines};
