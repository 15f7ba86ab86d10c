//! Subnet administration: records, multicast groups and subscriptions.
//!
//! ```text
//! request -> key and sender -> handlers -> devices, paths     read the snapshot
//!                                       -> registry           groups, services, aliases, subscriptions
//!                                             `-> Output      trees, GUID blocks, Reports
//! ```
//!
//! It has no threads and no clock: the host brings the requests and the time.
#![forbid(unsafe_code)]

mod administrator;
mod aliases;
mod counters;
mod devices;
mod end_port;
mod handlers;
mod limits;
mod matcher;
mod multicast;
mod outbox;
mod paths;
mod registry;
mod repeats;
mod reply;
mod request;
mod saved;
mod selector;
mod services;
mod subscriptions;
mod waiting;

pub use administrator::{Output, Sa};
pub use counters::Counters;
pub use multicast::RefusedJoin;
pub use saved::Heir;
pub use waiting::LateReply;
