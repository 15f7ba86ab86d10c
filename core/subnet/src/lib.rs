//! The subnet database and its passive lock.
//!
//! A [`Subnet`] is an immutable snapshot of what devices have confirmed. The manager publishes one
//! through the [`PassiveLock`]; nodes and tables that did not change are shared with the last.
#![forbid(unsafe_code)]

mod lock;
mod node;
mod path;
mod shared;
mod snapshot;

pub use lock::PassiveLock;
pub use node::{Member, Node, NodeId, Nodes, Port, PortId, Switch};
pub use path::{Hop, Path};
pub use snapshot::{KnownManager, Subnet};
