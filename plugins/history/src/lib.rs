//! The service that remembers events, problems and counter summaries, and finds cables that drop
//! again and again.
#![forbid(unsafe_code)]

mod commands;
mod names;
mod service;
mod store;

use rsm_plugin::Plugin;

/// The `history` service.
pub static PLUGIN: Plugin = Plugin::service::<service::History>(
    c"history",
    c"Remembers what happened, and finds cables that keep dropping",
);
