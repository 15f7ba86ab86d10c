//! The threads of a running daemon.

mod calls;
mod ledger;
mod planner;
mod port;
mod runner;

pub(crate) use calls::Calls;
pub(crate) use port::OpenPort;
pub(crate) use runner::Runner;
