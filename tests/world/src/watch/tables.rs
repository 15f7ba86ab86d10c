//! No write to a table closes a forwarding loop or a credit loop, or drops a route that worked.

use std::collections::HashSet;
use std::sync::Arc;

use rsm_routing::{Peer, Routing, Switch};
use rsm_topology::End;
use rsm_vendor_sim::{Change, Fabric};
use rsm_wire::{Lid, NO_ROUTE};

use super::waits::{beyond, hop, sources};
use crate::World;

/// The entries, by switch and LID, that have only come to work while these routes were written.
#[derive(Default)]
pub(crate) struct Mended {
    routing: Option<Arc<Routing>>,
    entries: HashSet<(usize, Lid)>,
    /// Those that have changed at this instant, and may not have been judged yet.
    latest: Vec<(usize, Lid)>,
}

impl Mended {
    pub(super) fn note_instant(&mut self, changes: &[Change]) {
        self.latest.clear();
        for change in changes {
            if let Change::Routes { node, moved } = change {
                self.latest
                    .extend(moved.iter().map(|&(lid, _)| (*node, lid)));
            }
        }
    }
}

/// The switches that a packet passes, which are more than there are if it circles.
fn way(fabric: &Fabric, start: usize, lid: Lid) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(start), move |&node| Some(hop(fabric, node, lid)?.1))
        .take(fabric.nodes().len() + 1)
}

/// The port that has the LID, if a packet that leaves a switch by this port arrives there.
fn arrival(fabric: &Fabric, mut node: usize, mut port: Option<u8>, lid: Lid) -> Option<End> {
    for _ in fabric.nodes() {
        let exit = End { node, port: port? };
        let far = if exit.port == 0 {
            exit
        } else {
            beyond(fabric, exit)?
        };
        if far.port == 0 || !fabric.nodes()[far.node].is_switch() {
            return fabric.port(far).owns(lid).then_some(far);
        }
        (node, port) = (far.node, fabric.nodes()[far.node].route(lid));
    }
    None
}

impl World {
    /// Says whether the rule applied.
    pub(super) fn judge_tables(&mut self, writer: Option<usize>, change: &Change) -> bool {
        let lids = match change {
            Change::Routes { moved, .. } => Vec::from_iter(moved.iter().map(|&(lid, _)| lid)),
            Change::Masks(mlids) => {
                self.waits.mlids.extend(mlids);
                mlids.clone()
            }
            Change::Activated(port) | Change::SawData(port) => {
                self.waits.note_link(self.sim.fabric(), *port);
                return false;
            }
            _ => return false,
        };
        let Some(writer) = writer.filter(|&writer| self.knows_tables(writer)) else {
            self.waits.forget();
            return false;
        };
        let Some(routing) = self.managers[writer].stack().manager().routing() else {
            self.waits.forget();
            return false;
        };
        if (self.mended.routing.replace(Arc::clone(&routing)))
            .is_none_or(|old| !Arc::ptr_eq(&old, &routing))
        {
            self.mended.entries.clear();
        }
        if let Change::Routes { node, moved } = change {
            moved
                .iter()
                .for_each(|&(lid, old)| self.judge_route(&routing, *node, lid, old));
        }
        // Another engine may need several lanes, or be allowed its loops.
        let policies = self.managers[writer].recent_policies();
        if policies
            .iter()
            .any(|it| !it.config.routing_engine.is_empty())
        {
            self.waits.forget();
        } else if let Some(links) = self.waits.find_loop(self.sim.fabric(), &lids) {
            if !self.commands_all(&routing) {
                self.doubts.note_false_tables();
                return false;
            }
            self.narrate_loop(&links);
            let links = Vec::from_iter(links.into_iter().map(|link| self.name(link)));
            panic!("a credit loop is closed through {}", links.join(", "));
        }
        true
    }

    fn judge_route(&mut self, routing: &Routing, node: usize, lid: Lid, old: Option<u8>) {
        let fabric = self.sim.fabric();
        let (before, now) = (old, fabric.nodes()[node].route(lid));
        let [before, now] = [before, now].map(|port| arrival(fabric, node, port, lid));
        // It may come to work only when the host's link does.
        if before.is_none() {
            self.mended.entries.insert((node, lid));
        }
        if now.is_some() {
            let next = old.and_then(|port| beyond(fabric, End { node, port }));
            let mut onward = next.into_iter().flat_map(|far| way(fabric, far.node, lid));
            if onward.any(|at| self.mended.entries.contains(&(at, lid))) {
                self.mended.entries.insert((node, lid));
            }
            return;
        }
        let name = || self.name(End { node, port: 0 });
        let is_reached =
            || sources(fabric).any(|source| way(fabric, source, lid).any(|at| at == node));
        let circles = way(fabric, node, lid).skip(1).any(|next| next == node);
        assert!(
            !(circles && is_reached() && self.commands_all(routing)),
            "a forwarding loop for LID {lid} is closed at {}",
            name()
        );
        // The manager owns up to these losses.
        let is_counted = routing.withdrawn > 0 || routing.verdict.stalled > 0;
        let (Some(owner), Some(port)) = (before.filter(|_| !is_counted), old) else {
            return;
        };
        let is_old = |at: usize| {
            !self.mended.entries.contains(&(at, lid))
                && (at == node || !self.mended.latest.contains(&(at, lid)))
        };
        let next = beyond(fabric, End { node, port }).map(|far| far.node);
        let has_worked = |source: usize| {
            let mut start = way(fabric, source, lid);
            start.find(|&at| at == node || !is_old(at)) == Some(node)
                && is_old(node)
                && next.is_none_or(|next| way(fabric, next, lid).all(is_old))
        };
        assert!(
            !(sources(fabric).any(has_worked)
                && self.bears_out(routing, owner, lid)
                && self.commands_all(routing)),
            "the route to LID {lid} worked, and is dropped at {}",
            name()
        );
    }

    /// Whether these routes know of all that sends or forwards on their Active links. A switch that
    /// cannot be written may have taken a Set unheard, or hold a tree that cannot be felled.
    fn commands_all(&self, routing: &Routing) -> bool {
        let fabric = self.sim.fabric();
        let mut switches = routing.fabric.switches.iter().zip(&routing.tables);
        switches.all(|(switch, table)| {
            let is_as_believed = |node: usize| {
                let (device, count) = (
                    &fabric.nodes()[node],
                    fabric.nodes()[node].unicast_table().len(),
                );
                let believed =
                    |lid: usize| table.get(lid).copied().filter(|&port| port != NO_ROUTE);
                (1..count.max(table.len()))
                    .all(|lid| device.route(Lid(lid as u16)) == believed(lid))
                    && self
                        .waits
                        .mlids
                        .iter()
                        .all(|&mlid| device.multicast_ports(mlid).next().is_none())
            };
            let knows = |node: usize| {
                let mut unknown = switch
                    .peers()
                    .filter(|&(port, peer)| port != 0 && peer == Peer::None);
                unknown.all(|(port, _)| beyond(fabric, End { node, port }).is_none())
            };
            (self.node_of(switch))
                .is_some_and(|node| knows(node) && (!switch.is_frozen || is_as_believed(node)))
        })
    }

    fn node_of(&self, switch: &Switch) -> Option<usize> {
        let mut switches = self.sim.fabric().topology().switches();
        Some(switches.find(|(_, it)| it.guid == switch.guid)?.0)
    }

    /// Whether the routes are for this port too, and every cable that they count on still works.
    fn bears_out(&self, routing: &Routing, owner: End, lid: Lid) -> bool {
        let (fabric, switches) = (self.sim.fabric(), &routing.fabric.switches);
        let mut is_routed = false;
        let works = switches.iter().all(|switch| {
            let Some(node) = self.node_of(switch) else {
                return false;
            };
            let has = |base: Lid, lmc: u8| base.0 >> lmc == lid.0 >> lmc;
            is_routed |= node == owner.node && has(switch.lid, switch.lmc);
            switch.peers().all(|(port, peer)| {
                let far = beyond(fabric, End { node, port });
                match peer {
                    Peer::Switch { .. } => far.is_some(),
                    Peer::Host { lid, lmc, .. } => {
                        is_routed |= far == Some(owner) && has(lid, lmc);
                        true
                    }
                    _ => true,
                }
            })
        });
        works && is_routed
    }
}
