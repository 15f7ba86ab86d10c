//! Routes reach every LID, hold no credit loop, and spread the load.

use std::collections::HashMap;
use std::sync::Arc;

use rsm_routing::{Options, Previous, quality, route};
use rsm_topology::End;
use rsm_vendor_sim::Fabric;
use rsm_wire::{Lid, PortState};

use super::Island;
use crate::World;

/// The switch that a packet for `lid` goes to next, and the port by which it leaves this one.
fn next_switch(fabric: &Fabric, node: usize, lid: Lid) -> Option<(End, usize)> {
    let exit = End {
        node,
        port: fabric.nodes()[node].route(lid)?,
    };
    let next = fabric.peer(exit)?.node;
    fabric.nodes()[next].is_switch().then_some((exit, next))
}

/// A LID, and a switch from which packets for it circle for ever.
pub fn forwarding_loop(world: &World) -> Option<(Lid, usize)> {
    let fabric = world.sim.fabric();
    let switches: Vec<_> = fabric.topology().switches().map(|(node, _)| node).collect();
    let mut starts = world
        .lids()
        .into_values()
        .flat_map(|lid| switches.iter().map(move |&node| (lid, node)));
    starts.find(|&(lid, start)| {
        let mut way =
            std::iter::successors(Some(start), |&node| Some(next_switch(fabric, node, lid)?.1));
        way.nth(switches.len()).is_some()
    })
}

/// Whether the routes between these hosts, all on one lane, can wait for each other in a ring.
pub fn has_credit_loop(world: &World, hosts: &[End]) -> bool {
    has_ring(world, hosts, |_, _| true)
}

/// The same, for the routes from a switch to a LID that are on the lane.
fn has_ring(world: &World, hosts: &[End], is_on_lane: impl Fn(usize, Lid) -> bool) -> bool {
    let fabric = world.sim.fabric();
    let mut leaves: Vec<_> = hosts
        .iter()
        .filter_map(|&host| Some(fabric.peer(host)?.node))
        .collect();
    leaves.sort_unstable();
    leaves.dedup();
    // By switch and port: the ports of the next switch that its packets leave by.
    let mut turns: Vec<_> = fabric
        .topology()
        .nodes
        .iter()
        .map(|node| vec![Vec::new(); node.ports.len()])
        .collect();
    let mut passed = vec![Lid(0); turns.len()];
    for info in hosts.iter().map(|&host| fabric.port(host).info()) {
        for lid in (info.lid().0..).take(1 << info.lmc()).map(Lid) {
            for mut node in leaves.iter().copied().filter(|&leaf| is_on_lane(leaf, lid)) {
                while std::mem::replace(&mut passed[node], lid) != lid
                    && let Some((exit, next)) = next_switch(fabric, node, lid)
                    && let Some((onward, _)) = next_switch(fabric, next, lid)
                {
                    let known: &mut Vec<End> = &mut turns[node][usize::from(exit.port)];
                    if !known.contains(&onward) {
                        known.push(onward);
                    }
                    node = next;
                }
            }
        }
    }
    // Take away the links that nothing waits for, until only rings are left.
    let mut waiters = HashMap::<End, usize>::new();
    turns
        .iter()
        .flatten()
        .flatten()
        .for_each(|&link| *waiters.entry(link).or_default() += 1);
    let links = fabric
        .topology()
        .cables()
        .flat_map(|(end, link)| [end, link.peer]);
    let mut free: Vec<_> = links.filter(|link| !waiters.contains_key(link)).collect();
    while let Some(link) = free.pop() {
        for onward in &turns[link.node][usize::from(link.port)] {
            let count = waiters.get_mut(onward).unwrap();
            *count -= 1;
            free.extend((*count == 0).then_some(*onward));
        }
    }
    waiters.values().any(|&count| count > 0)
}

impl Island<'_> {
    /// A switch whose agent is silent still forwards on its active links.
    fn next_hop(&self, near: End) -> Option<End> {
        let is_active = |_: &End| self.fabric.port(near).info().state() == PortState::ACTIVE;
        (self.world.peer(near)).or_else(|| self.fabric.peer(near).filter(is_active))
    }

    pub(super) fn check_routes(&self) {
        let has_hosts = |end| {
            self.world
                .cables(end)
                .any(|(_, far)| self.fabric.owner(far).port != 0)
        };
        let switches = self.ends.iter().filter(|end| end.port == 0);
        let switches: Vec<_> = switches.map(|&end| (end.node, has_hosts(end))).collect();
        let mut leads_to = vec![Lid(0); self.fabric.nodes().len()];
        let mut way = Vec::new();
        for (end, lid) in self
            .ends
            .iter()
            .flat_map(|&end| self.lids(end).map(move |lid| (end, lid)))
        {
            // A switch with no hosts has only to answer hosts and the master.
            let is_asked_by_all = end.port != 0 || end == self.master.end;
            for &(start, _) in switches.iter().filter(|it| is_asked_by_all || it.1) {
                let mut at = End {
                    node: start,
                    port: 0,
                };
                while leads_to[at.node] != lid {
                    way.push(at.node);
                    let port = self.fabric.nodes()[at.node].route(lid);
                    let next = port.and_then(|port| {
                        if port == 0 {
                            Some(at)
                        } else {
                            self.next_hop(End { port, ..at })
                        }
                    });
                    match next.map(|next| self.fabric.owner(next)) {
                        Some(next) if next == end && (end.port != 0 || port == Some(0)) => break,
                        Some(next) if next.port == 0 && way.len() <= leads_to.len() => at = next,
                        _ => panic!(
                            "the route to LID {lid} of {} ends at {}, by port {port:?}",
                            self.name(end),
                            self.name(at)
                        ),
                    }
                }
                way.drain(..).for_each(|node| leads_to[node] = lid);
            }
        }
        assert!(!self.has_credit_loop(), "the routes hold a credit loop");
    }

    /// A route's lane is what its first switch makes of the SL that the master gives it.
    fn has_credit_loop(&self) -> bool {
        let hosts = Vec::from_iter(self.hosts());
        let routing = self.master.stack().manager().routing();
        let levels = routing
            .as_ref()
            .and_then(|it| Some((&it.fabric, it.service_levels.as_ref()?)));
        let Some((plan, levels)) = levels else {
            return has_credit_loop(self.world, &hosts);
        };
        let lane_of = |leaf: usize, lid: Lid| {
            let switch = plan.find(self.fabric.topology().nodes[leaf].guid)?;
            let (exit, _) = next_switch(self.fabric, leaf, lid)?;
            let level = levels[switch][usize::from(lid.0)];
            Some(self.fabric.port(exit).lane(1, level))
        };
        (0..15).any(|lane| {
            has_ring(self.world, &hosts, |leaf, lid| {
                lane_of(leaf, lid) == Some(lane)
            })
        })
    }
}

impl World {
    /// The random bandwidth of the routes in the switches, over that of a fresh start on the same cables.
    #[track_caller]
    pub fn balance(&self, master: usize) -> f64 {
        let Some(routing) = self.managers[master].stack().manager().routing() else {
            return 1.0;
        };
        let (plan, hardware) = (&*routing.fabric, self.sim.fabric());
        let by_guid: HashMap<_, _> = hardware
            .topology()
            .switches()
            .map(|(index, node)| (node.guid, index))
            .collect();
        let held = plan
            .switches
            .iter()
            .map(|switch| Arc::from(hardware.nodes()[by_guid[&switch.guid]].unicast_table()));
        let fresh = route(plan.clone(), Previous::None, &Options::default()).unwrap();
        let [held, fresh] = [held.collect(), fresh.tables]
            .map(|tables: Vec<_>| quality(plan, &tables).unwrap().random_bandwidth);
        if fresh > 0.0 { held / fresh } else { 1.0 }
    }
}
