//! Managers and hosts on a simulated fabric, on virtual time.
//!
//! Each manager is the daemon's whole stack: engine, manager and SA. The [`World`] jumps from one
//! deadline to the next, so a minute of failover takes milliseconds, and a run replays from its seed.
//! [`World::check`] judges by what the devices hold, not by what a manager believes.
//!
//! Everything here panics on failure, and then prints the end of the log.
#![forbid(unsafe_code)]

mod chaos;
mod check;
mod hosts;
mod logbook;
mod manager;
mod world;

pub use chaos::Chaos;
pub use check::{forwarding_loop, has_credit_loop};
pub use hosts::group;
pub use logbook::logged;
pub use manager::{Manager, policy};
pub use world::{World, ms, secs};
