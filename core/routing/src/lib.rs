//! Topology in, forwarding tables out, and the verifier.
//!
//! ```
//! use rsm_routing::{Options, Previous, fabric_of, route};
//!
//! let topology = rsm_topology::Topology::load("ft2:8")?;
//! let routing = route(fabric_of(&topology, 0)?, Previous::None, &Options::default())?;
//! assert!(routing.verdict.is_sound());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The built-in engines are one method with different settings. `order` ranks the links so that
//! routes of rising rank cannot form a credit loop, `plan` lays balanced routes of that kind, and
//! `repair` carries them from one state of the fabric to the next.

#![forbid(unsafe_code)]

mod acyclic;
mod adopt;
mod course;
mod dump;
mod engine;
mod error;
mod fabric;
mod finish;
mod frozen;
mod graph;
mod heal;
mod intent;
mod jobs;
mod lanes;
mod layout;
mod multicast;
mod named;
mod offline;
mod options;
mod order;
mod plan;
mod quality;
mod rank;
mod repair;
mod result;
mod route;
mod shortest;
mod tables;
mod tree;
mod turns;
mod usable;
mod usage;
mod verify;
mod waves;

pub use course::Healing;
pub use dump::dump;
pub use engine::hopeless_engines;
pub use error::Error;
pub use fabric::{BLOCK, Exit};
pub use heal::improve;
pub use intent::{Intent, Job, JobError, Pattern, Weights};
pub use jobs::job_bandwidths;
pub use multicast::{Forest, Tree};
pub use named::{NamedError, host_names};
pub use offline::fabric_of;
pub use options::{External, Options, TableFile};
pub use quality::{Quality, quality};
pub use rank::{Loss, rank};
pub use result::Routing;
pub use route::{Previous, route, route_opening};
pub use rsm_plugin::{Fabric, Peer, Switch};
pub use rsm_topology::is_aggregation_node;
pub use usable::cut_off;
pub use verify::{Verdict, verify};
pub use waves::Block;
