//! The subnet manager: election, discovery, configuration and repair.
//!
//! It has no socket, thread or clock. A [`Manager`] takes MADs, commands and the time, and yields
//! [`Output`]s and a deadline. Inside, each procedure is an `async fn` that the manager polls itself:
//!
//! ```text
//! election ── master ── sweep ─┬─ survey     reads what changed into the working model
//!    │           │             └─ configure  LIDs, P_Keys, routes, links; then publishes
//! standby      chores
//! ```
#![forbid(unsafe_code)]

mod api;
mod chores;
mod configure;
mod context;
mod election;
mod fabric;
mod inbox;
mod journal;
mod manager;
mod master;
mod plan;
mod problems;
mod publish;
mod requests;
mod smps;
mod status;
mod survey;
mod sweep;
mod window;

pub use api::{Command, Event, Order, Output, Setup, Ticket};
pub use manager::Manager;
pub use plan::{Job, Planned, routing_options};
pub use status::{
    Census, Change, ChangeKind, Counters, OtherManager, Phase, PhaseReport, Place, Problem,
    ProblemKind, Progress, RoutingInUse, Severity, Status, SweepKind, SweepReport,
};
