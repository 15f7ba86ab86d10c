//! The engine, the manager and the SA, joined and running on a port, and their one control plane.
//!
//! A [`Stack`] joins them with no I/O, so tests run it on virtual time. A [`Daemon`] gives it a
//! port, a clock and threads. Whoever asks it anything gives its [`Control`] an [`api::Request`]:
//!
//! ```text
//! socket --.                                       port
//! HTTP ----+-> Control --- calls --> manager thread (Stack) <-> planner thread    routes
//! librsm --'    |   ^                         |             <-> state thread      guid2lid, guid2mkey
//!            Intent `------- events -------- bus             -> log thread        intent.db
//!                                             |              -> engine's workers  large SA tables
//!                                             `-> listener plugins
//! ```
//!
//! It installs no signal handler or logger, and prints nothing.
#![forbid(unsafe_code)]

pub mod api;
mod bus;
mod control;
mod daemon;
mod doctor;
mod fabric;
mod grants;
mod hosting;
pub mod metrics;
mod options;
mod plugins;
mod replication;
mod roster;
mod runtime;
pub mod serve;
mod services;
mod show;
mod stack;
mod state;
mod tenants;
mod worker;

pub use bus::{Subscription, as_listeners_hear};
pub use control::{Control, Process, log_findings};
pub use daemon::{Daemon, Settings};
pub use doctor::examine;
pub use options::{plugin_options, service_options};
pub use plugins::{BUILT_IN, add_configured, routing_engines};
pub use replication::{Duty, Errand};
pub use stack::{Output, Stack, Token};
pub use state::intent;
