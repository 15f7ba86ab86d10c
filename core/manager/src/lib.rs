//! The subnet manager: election, discovery, configuration and repair.
//!
//! It has no socket, thread or clock. A [`Manager`] takes MADs, commands and the time, and yields
//! [`Output`]s and a deadline.
//!
//! ```text
//! replies, traps, orders, time -> model -> want -> diff -> gates -> device jobs -> merge -> model -> publish
//! ```
//!
//! Each module imports only those that are declared before it.
#![forbid(unsafe_code)]

mod api;

mod model;

mod want;

mod diff;

mod smp;

mod jobs;

mod merge;

mod rollout;

mod publish;

mod election;

mod report;

mod manager;

pub use api::{
    Census, Change, ChangeKind, Command, Counters, Event, Job, Order, OtherManager, Output, Phase,
    PhaseReport, Place, Planned, Problem, ProblemKind, Progress, RoutingInUse, Setup, Severity,
    Status, SweepKind, SweepReport, Ticket, routing_options,
};
pub use manager::Manager;
pub use smp::{BadSmp, Courier};
