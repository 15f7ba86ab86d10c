//! Routing as work for another thread.

use std::sync::Arc;

use rsm_config::Policy;
use rsm_routing::{
    Error, Exit, External, Fabric, Options, Previous, Routing, improve, route, route_opening,
};

/// The routes of one fabric, to be computed.
#[derive(Debug)]
pub struct Job {
    pub(crate) serial: u64,
    pub(crate) start: Start,
    pub(crate) options: Options,
}

/// A job's result.
#[derive(Debug)]
pub struct Planned {
    pub(crate) serial: u64,
    /// `None` if there is nothing to improve.
    pub(crate) result: Result<Option<Routing>, Error>,
}

#[derive(Debug)]
pub(crate) enum Start {
    Route {
        fabric: Fabric,
        /// Its cables that carry no packets yet.
        closed: Vec<Exit>,
        last: Option<Arc<Routing>>,
        /// The tables in the switches, where those are not the last routes'.
        held: Option<Vec<Arc<[u8]>>>,
    },
    /// A step of so many blocks.
    Improve(Arc<Routing>, usize),
    Replace(Arc<Routing>),
}

impl Job {
    /// Computes and verifies the routes, on every core.
    pub fn run(self) -> Planned {
        let options = &self.options;
        let result = match self.start {
            Start::Improve(last, budget) => Ok(improve(&last, options, budget)),
            Start::Replace(last) => {
                route((*last.fabric).clone(), Previous::Replace(&last), options).map(Some)
            }
            Start::Route {
                fabric,
                closed,
                last,
                held,
            } => {
                let previous = match (&last, &held) {
                    (None, None) => Previous::None,
                    (None, Some(held)) => Previous::Found(held),
                    (Some(last), None) => Previous::Own(last),
                    (Some(last), Some(held)) => Previous::Partial(last, held),
                };
                route_opening(fabric, &closed, previous, options).map(Some)
            }
        };
        Planned {
            serial: self.serial,
            result,
        }
    }

    /// Whether it only makes sound routes better, so that no other job should wait for it.
    pub fn is_improvement(&self) -> bool {
        !matches!(self.start, Start::Route { .. })
    }
}

/// What a policy asks of routing. The lanes depend on the fabric, and are for the caller to set.
pub fn routing_options(policy: &Policy, external: Vec<Arc<dyn External>>) -> Options {
    Options {
        external,
        ..Options::from_policy(policy)
    }
}
