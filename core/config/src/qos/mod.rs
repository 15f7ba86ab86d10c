//! Quality of service: the tables that ports get, and the rules that give each path a level.

mod parse;
mod rules;
mod sections;
mod tables;
mod ulps;

pub(crate) use rules::QosPolicy;
pub use rules::{PathEnd, PathQuery, QosLevel};
pub use tables::{LaneWeight, PortKind, QosTables};
