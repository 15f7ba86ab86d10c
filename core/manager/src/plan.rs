//! Routing as a job for another thread, and what the manager keeps of its results.

use std::sync::Arc;

use rsm_config::Policy;
use rsm_routing::{Error, External, Options, Peer, Previous, Routing, route};
use rsm_subnet::{NodeId, PortId};

use crate::Output;
use crate::configure::{agreed_lanes, lmc_of};
use crate::context::Context;
use crate::fabric::{Fabric, place};

/// The routes of one fabric, to be computed.
#[derive(Debug)]
pub struct Job {
    serial: u64,
    fabric: rsm_routing::Fabric,
    start: Start,
    options: Options,
}

/// A job's result.
#[derive(Debug)]
pub struct Planned {
    serial: u64,
    result: Result<Routing, Error>,
}

/// [`Previous`], owned.
#[derive(Debug)]
enum Start {
    Afresh,
    Own(Arc<Routing>),
    Replace(Arc<Routing>),
    Found(Vec<Arc<[u8]>>),
}

impl Job {
    /// Computes and verifies the routes, on every core.
    pub fn run(self) -> Planned {
        let previous = match &self.start {
            Start::Afresh => Previous::None,
            Start::Own(routing) => Previous::Own(routing),
            Start::Replace(routing) => Previous::Replace(routing),
            Start::Found(tables) => Previous::Found(tables),
        };
        Planned {
            serial: self.serial,
            result: route(self.fabric, previous, &self.options),
        }
    }
}

#[derive(Default)]
pub(crate) struct Planner {
    /// What the switches hold, and so what a repair starts from.
    pub(crate) applied: Option<Arc<Routing>>,
    /// The last result, applied or not, and the options that gave it.
    latest: Option<(Arc<Routing>, Options)>,
    /// Why the last job gave no routes.
    pub(crate) error: Option<String>,
    /// Whether the policy was reloaded since the last job, which replaces routes that could be much better.
    pub(crate) reloaded: bool,
    serial: u64,
    delivered: Option<Result<Routing, Error>>,
}

impl Planner {
    pub(crate) fn deliver(&mut self, planned: Planned) {
        if planned.serial == self.serial {
            self.delivered = Some(planned.result);
        }
    }

    pub(crate) fn forget(&mut self) {
        *self = Self {
            serial: self.serial + 1,
            ..Self::default()
        };
    }
}

/// Routes that are known, or that another thread is computing.
pub(crate) struct Pending {
    known: Option<Arc<Routing>>,
    options: Options,
}

/// Starts routing the model, unless the last result fits it.
pub(crate) fn start(cx: &Context, policy: &Policy) -> Pending {
    let (model, planner) = (&*cx.fabric.borrow(), &mut *cx.planner.borrow_mut());
    let mut switches: Vec<_> = model.nodes.switches().map(|(id, ..)| id).collect();
    switches.sort_by_key(|&id| model.nodes[id].guid());
    let fabric = describe(model, policy, &switches);
    let options = options(cx, model, policy);
    let is_poor = |routing: &Arc<Routing>| rsm_routing::improve(routing, &options, 1).is_some();
    let disown =
        std::mem::take(&mut planner.reloaded) && planner.applied.as_ref().is_some_and(is_poor);
    if let Some((latest, _)) = planner
        .latest
        .as_ref()
        .filter(|(latest, used)| !disown && *latest.fabric == fabric && *used == options)
    {
        return Pending {
            known: Some(Arc::clone(latest)),
            options,
        };
    }
    let start = match &planner.applied {
        Some(applied) if disown => Start::Replace(Arc::clone(applied)),
        Some(applied) => Start::Own(Arc::clone(applied)),
        None => {
            let tables = switches
                .iter()
                .filter_map(|&id| model.nodes[id].switch.as_ref());
            let tables: Vec<_> = tables.map(|switch| Arc::clone(&switch.table)).collect();
            if tables.iter().all(|table| table.is_empty()) {
                Start::Afresh
            } else {
                Start::Found(tables)
            }
        }
    };
    planner.serial += 1;
    (planner.latest, planner.delivered) = (None, None);
    cx.output(Output::Plan(Job {
        serial: planner.serial,
        fabric,
        start,
        options: options.clone(),
    }));
    Pending {
        known: None,
        options,
    }
}

impl Pending {
    /// `None` if there are no sound routes; [`Planner::error`] says why.
    pub(crate) async fn finish(self, cx: &Context) -> Option<Arc<Routing>> {
        if self.known.is_some() {
            return self.known;
        }
        let result = cx
            .wait_for(|| cx.planner.borrow_mut().delivered.take())
            .await;
        let planner = &mut *cx.planner.borrow_mut();
        planner.error = result.as_ref().err().map(Error::to_string);
        let routing = Arc::new(result.ok()?);
        let before = planner.applied.as_ref();
        if routing.fell_back && before.is_none_or(|before| !before.fell_back) {
            cx.journal.borrow_mut().counters.routing_fallbacks += 1;
        }
        let is_news = before.is_none_or(|before| {
            before.engine != routing.engine || before.adopted != routing.adopted
        });
        let level = if is_news {
            log::Level::Info
        } else {
            log::Level::Debug
        };
        log::log!(
            level,
            "routing engine {}: {}",
            routing.engine,
            routing.reason
        );
        // The first routes count at once, so that a setback does not make them be sought in the switches.
        planner.applied.get_or_insert_with(|| Arc::clone(&routing));
        planner.latest = Some((Arc::clone(&routing), self.options));
        Some(routing)
    }
}

/// The model as routing sees it. `switches` is in GUID order.
fn describe(model: &Fabric, policy: &Policy, switches: &[NodeId]) -> rsm_routing::Fabric {
    let mut indexes = vec![0; model.nodes.index_limit()];
    for (index, id) in switches.iter().enumerate() {
        indexes[id.index()] = index;
    }
    let peer = |near: PortId| {
        let Some(far) = model.peer(near) else {
            return Peer::None;
        };
        let rate = model.nodes[near.node].rate(near.number).unwrap_or_default();
        if model.is_switch(far.node) {
            return Peer::Switch {
                index: indexes[far.node.index()],
                port: far.number,
                rate,
            };
        }
        let guid = model
            .nodes
            .port(far)
            .map(|port| port.guid)
            .unwrap_or_default();
        Peer::Host {
            guid,
            lid: model.notes(far).lid,
            lmc: lmc_of(model, &policy.config, far),
            rate,
        }
    };
    let switch = |id: &NodeId| {
        rsm_routing::Switch::new(
            model.nodes[*id].guid(),
            place(&model.nodes, policy, id.port(0)).name,
            model.notes(id.port(0)).lid,
            lmc_of(model, &policy.config, id.port(0)),
            (0..=model.nodes[*id].info.port_count())
                .map(|number| peer(id.port(number)))
                .collect(),
        )
    };
    rsm_routing::Fabric::new(
        switches.iter().map(switch).collect(),
        model
            .local
            .filter(|_| !switches.is_empty())
            .map(|local| model.notes(local).lid)
            .unwrap_or_default(),
    )
}

fn options(cx: &Context, model: &Fabric, policy: &Policy) -> Options {
    let config = &policy.config;
    // The default engine needs one lane, and must not start afresh when the count changes.
    let trunks = model
        .nodes
        .links()
        .take_while(|_| !config.routing_engine.is_empty())
        .filter(|&(near, _)| model.is_trunk(near));
    let lanes = trunks
        .map(|(near, _)| agreed_lanes(model, config, near).count())
        .min();
    Options {
        lanes: lanes.unwrap_or(1),
        ..routing_options(policy, cx.routers.clone())
    }
}

/// What a policy asks of routing. The lanes depend on the fabric, and are for the caller to set.
pub fn routing_options(policy: &Policy, external: Vec<Arc<dyn External>>) -> Options {
    Options {
        external,
        ..Options::from_policy(policy)
    }
}
