//! Managers and hosts on a simulated fabric, on virtual time.
//!
//! Each manager is the daemon's whole stack: engine, manager and SA. The [`World`] jumps from one
//! deadline to the next, so a minute of failover takes milliseconds, and a run replays from its seed.
//! [`World::check`] judges by what the devices hold, not by what a manager believes. Other rules are
//! judged at every Set and at every answer to a join.
//!
//! Everything here panics on failure, and then prints the end of the log.
#![forbid(unsafe_code)]

mod chaos;
mod check;
mod disk;
mod hosts;
mod logbook;
mod manager;
mod orders;
mod schism;
mod services;
mod watch;
mod world;

pub use chaos::Chaos;
pub use check::{forwarding_loop, has_credit_loop};
pub use disk::Disk;
pub use hosts::{attach_to_sa, broadcast, group};
pub use logbook::{logged, quietly, warnings};
pub use manager::{Manager, policy};
pub use schism::{Schism, Trials};
pub use watch::Judged;
pub use world::{World, ms, secs};
