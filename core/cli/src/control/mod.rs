//! The control socket of a running manager.
//!
//! A client sends one line, a [`Request`] in JSON. The manager answers with one line, a JSON
//! `Result` that holds any error's message, and then with the text to print, until it hangs up.

mod client;
mod place;
mod server;

use serde::{Deserialize, Serialize};

pub(crate) use client::Target;
pub(crate) use place::SocketFile;
pub(crate) use server::serve;

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) question: Question,
    /// Whether the answer is JSON, not text.
    pub(crate) json: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Status,
    /// Answered with an `ibnetdiscover` dump.
    Topology,
    Order(Order),
}

/// What `rsm ctl` can ask for.
#[derive(Serialize, Deserialize, clap::Subcommand)]
pub(crate) enum Order {
    /// Read the whole fabric again and mend it; returns when the sweep has ended
    Sweep,
    /// Read the configuration files again, as SIGHUP does; fails if they are refused
    Reload,
    /// Make the best standby master, and stand by
    #[command(alias = "hand-over")]
    Handover,
    /// Set the log level, until the next reload
    LogLevel {
        #[arg(ignore_case = true, value_parser = ["error", "warn", "info", "debug", "trace"])]
        level: String,
    },
    /// Show the route from one node to another, cable by cable
    Trace {
        /// A node's name or GUID, NODE:PORT, or a LID
        from: String,
        /// The same for the other end
        to: String,
    },
    /// Print events as they happen
    Events,
}
