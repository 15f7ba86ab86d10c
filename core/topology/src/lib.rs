//! Fabrics as files and specs: read, generate, write, compare and survey.
//!
//! ```
//! let fabric = rsm_topology::Topology::load("ft2:4")?;
//! assert_eq!(fabric.switches().count(), 6);
//! # Ok::<(), rsm_topology::Error>(())
//! ```

#![forbid(unsafe_code)]

mod cabling;
mod compare;
mod error;
mod generate;
mod model;
mod names;
mod read;
mod sample;
mod survey;
mod write;

pub use cabling::{Adapter, Cabling, Gap, GapKind, Known};
pub use compare::{Changes, Moved, Plug, Replaced, Slower};
pub use error::Error;
pub use model::{End, Link, MAX_NODES, MAX_PORTS, MAX_PORTS_IN_ALL, Node, Port, Topology};
pub use names::{
    Card, EndPort, NameError, Names, Pick, expand_hostlist, fold_hostlist, guid_of,
    is_aggregation_node, is_called, server_name,
};
pub use survey::{Flaw, FlawKind, Layout, Servers, Shape, Spot, Survey};
pub use write::{FabricJson, Format};
