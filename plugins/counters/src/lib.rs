//! The service that reads every port's counters, and judges them.
//!
//! ```text
//! timer -> round: snapshot -> agents -> requests -> tallies -> errors, congestion -> problems
//!                                                      |           `-> drain -> advice on cables
//!                                                      `-> metrics, commands, notes
//! ```
#![forbid(unsafe_code)]

mod agent;
mod commands;
mod congestion;
mod drain;
mod errors;
mod memory;
mod metrics;
mod port;
mod round;
mod service;
mod settings;

use rsm_plugin::Plugin;

/// The `counters` service.
pub static PLUGIN: Plugin = Plugin::service::<service::Counters>(
    c"counters",
    c"Reads port counters, and finds failing and congested links",
);
