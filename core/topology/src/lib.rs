//! Fabrics as files and specs: read, generate, write and compare.
//!
//! ```
//! let fabric = rsm_topology::Topology::load("ft2:4")?;
//! assert_eq!(fabric.switches().count(), 6);
//! # Ok::<(), rsm_topology::Error>(())
//! ```

#![forbid(unsafe_code)]

mod compare;
mod error;
mod generate;
mod model;
mod names;
mod read;
mod sample;
mod write;

pub use compare::{Changes, Moved, Plug, Slower};
pub use error::Error;
pub use model::{End, Link, MAX_NODES, MAX_PORTS, MAX_PORTS_IN_ALL, Node, Port, Topology};
pub use names::{
    Card, EndPort, NameError, Names, Pick, expand_hostlist, is_aggregation_node, server_name,
};
pub use write::Format;
