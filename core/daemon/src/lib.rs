//! The engine, the manager and the SA, joined and running on a port.
//!
//! A [`Stack`] joins them with no I/O, so tests run it on virtual time. A [`Daemon`] gives it a
//! port, a clock and threads:
//!
//! ```text
//! port <-> manager thread (Stack) <-> planner thread     routes
//!            ^        |            -> state thread       guid2lid, guid2mkey
//!            |        |            -> engine's workers   large SA tables, slow plugins
//!          Handle     `-> Events, listener plugins
//! ```
//!
//! It installs no signal handler or logger, and prints nothing.
#![forbid(unsafe_code)]

mod daemon;
mod events;
mod keeper;
mod planner;
mod plugins;
mod runner;
mod stack;
mod status;
mod worker;

pub use daemon::{Daemon, Handle, Settings};
pub use events::{Events, Subscription, describe};
pub use plugins::{BUILT_IN, routing_engines};
pub use stack::{Output, Stack, Token, plugin_options};
pub use status::{Status, Trouble, TroubleKind};
