//! Topology in, forwarding tables out, and the verifier.
//!
//! ```
//! use rsm_routing::{Fabric, Options, Previous, route};
//!
//! let topology = rsm_topology::Topology::load("ft2:8")?;
//! let routing = route(Fabric::from_topology(&topology, 0)?, Previous::None, &Options::default())?;
//! assert!(routing.verdict.is_sound());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The built-in engines are one method with different settings. `order` ranks the links so that
//! routes of rising rank cannot form a credit loop, `plan` lays balanced routes of that kind, and
//! `repair` carries them from one state of the fabric to the next.

#![forbid(unsafe_code)]

mod adopt;
mod dump;
mod engine;
mod fabric;
mod graph;
mod lanes;
mod layout;
mod offline;
mod options;
mod order;
mod plan;
mod quality;
mod repair;
mod route;
mod shortest;
mod tables;
mod tree;
mod turns;
mod usage;
mod verify;
mod waves;

pub use dump::dump;
pub use engine::hopeless_engines;
pub use fabric::{BLOCK, Exit, Fabric, Peer, Switch};
pub use options::{External, Options, TableFile};
pub use quality::{Quality, quality};
pub use route::{Block, Error, Previous, Routing, route};
pub use verify::{Verdict, verify};
