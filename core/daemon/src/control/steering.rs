//! What drains and jobs share: an order is stored, given to the manager, and waited for.

use std::sync::Arc;

use parking_lot::MutexGuard;
use rsm_manager::{Command, Order};
use rsm_routing::Routing;
use rsm_topology::Topology;

use super::{Control, as_master, done};
use crate::api::{Error, Healing, Place, Response, Result, Role};
use crate::runtime::Runner;
use crate::state::orders::Orders;

impl Control {
    /// The master's fabric, and its routes.
    pub(super) fn routed(&self) -> Result<(Topology, Arc<Routing>)> {
        let topology = self.fabric()?.topology();
        Ok((topology, self.routing()?.ok_or(Error::NotReady)?))
    }

    /// With those that have come from other managers.
    pub(super) fn orders(&self) -> MutexGuard<'_, Orders> {
        let mut orders = self.0.orders.lock();
        orders.refresh(&self.0.intent);
        orders
    }

    /// Changes the orders, first on disk, and returns once the standbys have them. No other change
    /// comes between `edit` and its effect.
    pub(super) fn amend<T>(
        &self,
        edit: impl FnOnce(&mut Orders) -> Result<T>,
    ) -> Result<(Order, T)> {
        self.replicated(|| {
            let mut orders = self.orders();
            let mut new = orders.clone();
            let value = edit(&mut new)?;
            new.save(&orders, &self.0.intent)?;
            orders.clone_from(&new);
            Ok((self.0.calls.call(|runner| runner.follow(new))?, value))
        })
    }

    /// The routes, once the switches hold them. Unlike a reload, it waits for no host, and for no
    /// switch that is drained.
    pub(super) fn await_routes(&self, order: Order, seconds: u32) -> Result<Arc<Routing>> {
        self.wait(seconds, move |runner, is_late| {
            runner.check_reach()?;
            let (role, manager) = (runner.ledger.role, runner.stack.manager());
            if role != Role::Master {
                return Err(Error::RoleChanged { role });
            }
            let wanted = runner.orders().intent();
            let matters = |place: &Place| {
                place.port == 0 && !wanted.drained_switches.contains(&place.node_guid)
            };
            let lagging = manager.lagging();
            let devices = Vec::from_iter(lagging.iter().map(Place::from).filter(matters));
            // The manager also comes to rest when it has found no new routes.
            let obeys = |routing: &Arc<Routing>| {
                let intent = &routing.options().intent;
                intent
                    .drained_switches
                    .is_superset(&wanted.drained_switches)
                    && intent.drained_cables == wanted.drained_cables
                    && (&intent.jobs, intent.replans) == (&wanted.jobs, wanted.replans)
            };
            let is_written = runner.ledger.settled >= order && devices.is_empty();
            match manager.routing().filter(|it| is_written && obeys(it)) {
                None if is_late => Err(Error::NotHeld { seconds, devices }),
                routing => Ok(routing),
            }
        })
    }

    /// Ends an order that a standby takes too, though it has no routes to wait for.
    pub(super) fn conclude(
        &self,
        kind: &'static str,
        order: Order,
        seconds: u32,
        text: String,
    ) -> Result<Response> {
        self.record(kind, text.clone())?;
        if seconds > 0 && self.0.calls.call(|runner| runner.ledger.role)? == Role::Master {
            self.await_routes(order, seconds)?;
        }
        Ok(done(text))
    }

    pub(super) fn reroute(&self, seconds: u32) -> Result<Response> {
        let order =
            |runner: &mut Runner| as_master(runner).map(|()| runner.command(Command::Reroute));
        let order = self.0.calls.call(order)??;
        if seconds == 0 {
            return Ok(done("healing will follow"));
        }
        let routing = self.await_routes(order, seconds)?;
        let frozen = routing.fabric.switches.iter().filter(|it| it.is_frozen);
        let frozen = Vec::from_iter(frozen.map(ToString::to_string)).join(", ");
        let healing = routing.healing();
        match healing {
            Healing::Settled if !frozen.is_empty() => Ok(done(format!(
                "the routes are healed, but for the tables that cannot be changed: {frozen}"
            ))),
            Healing::Settled => Ok(done(format!("the routes are healed: {healing}"))),
            _ => Err(refused(format!("the routes are not healed: {healing}"))),
        }
    }
}

pub(super) fn refused(cause: impl ToString) -> Error {
    let cause = cause.to_string();
    Error::Routing { cause }
}

/// To three places, which is all that a model is good for.
pub(super) fn rounded(share: f64) -> f64 {
    (share * 1e3).round() / 1e3
}
