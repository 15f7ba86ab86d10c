//! What the manager believes of the fabric, and what it has yet to look at.

mod agenda;
mod belief;
mod damping;
mod device;
mod graph;
mod health;
mod paths;
mod station;
mod unseen;

pub(crate) use belief::{Cell, Doubt};
pub(crate) use damping::{CALM, PortKey, QUIET, TRAP_LIMIT, TRAP_PERIOD, TrapRates};
pub(crate) use device::{Arbitration, Device, Item, Port, Standing, Switch};
pub(crate) use graph::{Absent, Claim, Model, Need, is_up, place};
pub(crate) use health::{Health, Verdict};
pub(crate) use station::{Audit, Depth, JobId, Queue, Urgency};
