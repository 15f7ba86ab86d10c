//! `rsm ctl drain` and `undrain`.

use std::collections::{BTreeMap, HashSet};

use rsm_routing::{
    Fabric, Intent, Peer, Previous, Quality, Routing, Switch, host_names, quality, route,
};
use rsm_topology::{Topology, is_called};
use rsm_wire::{Guid, Printable};

use super::Control;
use super::steering::{refused, rounded};
use crate::api::{Drain, Drained, Error, Place, Response, Result, Time};
use crate::state::orders::{Orders, draining};

impl Control {
    pub(super) fn drain(&self, name: &str, is_dry: bool, seconds: u32) -> Result<Drained> {
        let (topology, routing) = self.routed()?;
        let new = parts(&topology, name)?;
        let weigh = |orders: &Orders| foresee(&topology, &routing, orders, &new);
        let (mut cost, outcome);
        if is_dry {
            let orders = self.orders().clone();
            (cost, outcome) = (weigh(&orders)?, "nothing was changed");
        } else {
            let order;
            (order, cost) = self.amend(|orders| {
                let cost = weigh(orders)?;
                orders.drains.extend(new.clone());
                Ok(cost)
            })?;
            let named = Vec::from_iter(new.values().map(Drain::to_string));
            self.record("drain", format!("draining {}", named.join(", ")))?;
            cost.is_held = seconds > 0;
            outcome = if cost.is_held {
                self.confirm(&*self.await_routes(order, seconds)?, &topology, &new)?;
                "drained: it is safe to unplug"
            } else {
                "the manager has taken the order; it is not yet safe to unplug"
            };
        }
        cost.text += outcome;
        Ok(cost)
    }

    /// Judges the routes that were written, since the fabric may have changed after the forecast.
    fn confirm(&self, routing: &Routing, topology: &Topology, new: &Parts) -> Result<()> {
        let orders = self.orders().clone();
        let checked = check_hosts(topology, &routing.fabric, &orders, new);
        checked
            .and_then(|()| check_idle(routing, new))
            .map_err(|error| {
                refused(format!(
                    "the drain is in force, but it is not safe to unplug: {error}"
                ))
            })?;
        Ok(())
    }

    pub(super) fn undrain(&self, name: &str, seconds: u32) -> Result<Response> {
        // What was drained is often unplugged, so the name need not be in the fabric.
        let topology = self
            .fabric()
            .map(|live| live.topology())
            .unwrap_or_default();
        let picks = topology.names().select(name).unwrap_or_default();
        let picked: HashSet<(Guid, u8)> = (picks.iter())
            .map(|pick| (topology.nodes[pick.node].guid, pick.port.unwrap_or(0)))
            .collect();
        let is_named = |end: &Place| {
            let node = match end.port {
                0 => Some(name),
                port => name.strip_suffix(&format!(":{port}")),
            };
            picked.contains(&(end.node_guid, end.port))
                || node.is_some_and(|node| is_called(&end.name, end.node_guid, node))
        };
        let typed = Printable(name.trim()).to_string();
        let (order, ended) = self.amend(|orders| {
            let ended = orders.drains.extract_if(.., |_, drain| {
                drain.ordered_as.eq_ignore_ascii_case(&typed)
                    || is_named(&drain.place)
                    || drain.far.as_ref().is_some_and(is_named)
            });
            let ended = Vec::from_iter(ended.map(|(_, drain)| drain.to_string()));
            match ended.is_empty() {
                true => Err(Error::Name {
                    cause: format!("{typed} is not drained; `rsm status` lists the drains"),
                }),
                false => Ok(ended.join(", ")),
            }
        })?;
        self.conclude(
            "drain",
            order,
            seconds,
            format!("no longer drained: {ended}"),
        )
    }
}

/// As in [`Orders::drains`].
type Parts = BTreeMap<String, Drain>;

fn parts(topology: &Topology, name: &str) -> Result<Parts> {
    let intent = Intent::draining(topology, &[name.into()])?;
    let (mut parts, since) = (Parts::new(), Time::now());
    let mut add = |place: Place, far| {
        let key = format!("{}:{}", place.node_guid, place.port);
        let ordered_as = Printable(name.trim()).to_string();
        parts.insert(
            key,
            Drain {
                place,
                far,
                ordered_as,
                since,
            },
        );
    };
    for node in topology.nodes.iter().filter(|node| node.is_switch()) {
        let place = |port| Place::new(&node.description, node.guid, port);
        if intent.drained_switches.contains(&node.guid) {
            add(place(0), None);
        }
        for (port, link) in node.links() {
            let far = &topology.nodes[link.peer.node];
            let is_first = !far.is_switch() || (node.guid, port) < (far.guid, link.peer.port);
            if is_first && intent.drained_cables.contains(&(node.guid, port)) {
                let far = Place::new(&far.description, far.guid, link.peer.port);
                add(place(port), Some(far));
            }
        }
    }
    match parts.is_empty() {
        true => Err(Error::Name {
            cause: format!("{} has no cable to a switch", Printable(name)),
        }),
        false => Ok(parts),
    }
}

/// Routes the drain on the side, and refuses it unless that leaves the parts idle.
fn foresee(
    topology: &Topology,
    routing: &Routing,
    orders: &Orders,
    new: &Parts,
) -> Result<Drained> {
    check_hosts(topology, &routing.fabric, orders, new)?;
    let (mut options, all) = (
        routing.options().clone(),
        draining(orders.drains.values().chain(new.values())),
    );
    options.intent.drained_switches.extend(all.drained_switches);
    options.intent.drained_cables = all.drained_cables;
    let fabric = Fabric::clone(&routing.fabric);
    let after = route(fabric, Previous::Own(routing), &options).map_err(refused)?;
    let (among_all, before) = (
        check_idle(&after, new)?,
        routing.quality().map_err(refused)?,
    );
    let weighed = match options.intent.weights.compute_nodes.is_empty() {
        true => among_all,
        false => after.quality().map_err(refused)?,
    };
    let [old, left] = [before, weighed].map(|it| rounded(it.random_bandwidth));
    let blocks = after.waves.iter().map(Vec::len).sum();
    let mut text = String::from_iter(new.values().map(|drain| format!("{drain}\n")));
    text += &format!(
        "cost: {blocks} table blocks; a random flow gets {left:.3} of a link ({old:.3} before)\n"
    );
    let moves_trees = after.trees() != routing.trees();
    if after.pauses_multicast {
        text += "all multicast between switches pauses while the routes move\n";
    } else if moves_trees {
        text += "a multicast group whose tree moves pauses for a moment\n";
    }
    if after.withdrawn > 0 {
        text += &format!(
            "{} table entries are cleared for a moment, which loses packets\n",
            after.withdrawn
        );
    }
    Ok(Drained {
        is_held: false,
        drains: new.values().cloned().collect(),
        blocks,
        withdrawn_entries: after.withdrawn,
        pauses_multicast: after.pauses_multicast || moves_trees,
        random_bandwidth_before: old,
        random_bandwidth: left,
        text,
    })
}

/// Fails if hosts need the new parts, whether or not the other drains are unplugged too.
fn check_hosts(topology: &Topology, fabric: &Fabric, orders: &Orders, new: &Parts) -> Result<()> {
    let others = orders
        .drains
        .iter()
        .filter(|(key, _)| !new.contains_key(*key));
    let cut_off = |intent| HashSet::<Guid>::from_iter(rsm_routing::cut_off(fabric, &intent));
    let lost = [Vec::new(), others.map(|other| other.1).collect()].map(|gone: Vec<&Drain>| {
        let after = cut_off(draining(gone.iter().copied().chain(new.values())));
        &after - &cut_off(draining(gone))
    });
    let hosts = host_names(topology, lost.into_iter().flatten());
    match hosts.is_empty() {
        true => Ok(()),
        false => Err(Error::WouldCutOff { hosts }),
    }
}

/// Fails if a switch that cannot be written may still send into one of the parts. What it holds is
/// not known for sure, so the routes would not show that.
fn check_neighbours(routing: &Routing, parts: &Parts) -> Result<()> {
    let (switches, idle) = (&routing.fabric.switches, &routing.options().intent);
    let going = draining(parts.values());
    let sends_in = |switch: &&Switch| {
        let leads_in = |(port, peer)| match peer {
            Peer::Switch { index, .. } => {
                going.drained_switches.contains(&switches[index].guid)
                    || going.drained_cables.contains(&(switch.guid, port))
            }
            _ => false,
        };
        let has_traffic = switch.weight() > 0 || !idle.drained_switches.contains(&switch.guid);
        switch.is_frozen && has_traffic && switch.peers().any(leads_in)
    };
    let mut staying = (switches.iter()).filter(|it| !going.drained_switches.contains(&it.guid));
    match staying.find(sends_in) {
        Some(switch) => Err(refused(format!(
            "{switch} takes no new routes, and may still send that way"
        ))),
        None => Ok(()),
    }
}

/// Fails if a route between hosts crosses one of the parts.
fn check_idle(routing: &Routing, parts: &Parts) -> Result<Quality> {
    check_neighbours(routing, parts)?;
    let figures = quality(&routing.fabric, &routing.tables).map_err(refused)?;
    let is_busy = |end: &Place| {
        let loads = routing.fabric.find(end.node_guid);
        let loads = loads.into_iter().flat_map(|at| &figures.link_loads[at]);
        (0..=u8::MAX)
            .zip(loads)
            .any(|(port, &load)| load > 0 && (end.port == 0 || end.port == port))
    };
    let mut drains = parts.values();
    match drains.find(|drain| is_busy(&drain.place) || drain.far.as_ref().is_some_and(is_busy)) {
        Some(drain) => Err(refused(format!(
            "routing engine {} cannot move all routes off {drain}",
            Printable(&routing.engine)
        ))),
        None => Ok(figures),
    }
}
