//! Topology in, forwarding tables out, and the verifier.
#![forbid(unsafe_code)]
#![allow(dead_code)]

mod fabric;
mod offline;
mod options;
mod quality;
mod route;
mod turns;
mod verify;

pub use fabric::{BLOCK, Exit, Fabric, Peer, Switch};
pub use options::{External, Options, TableFile};
pub use quality::{Quality, quality};
pub use route::{Block, Error, Previous, Routing, route};
pub use verify::{Verdict, verify};
