//! The fabric as the engines see it: drained cables are gone, weights are set, and nothing is frozen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_wire::Guid;

use crate::fabric::{has_frozen, islands};
use crate::{Exit, Fabric, Intent, Peer, Switch, Weights};

/// Why a cable should carry nothing, the weakest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Avoided,
    Drained,
    AtDrainedSwitch,
    BetweenDrainedSwitches,
}

pub(crate) struct Usable {
    pub(crate) fabric: Arc<Fabric>,
    /// The drains that cannot be kept, and the lists of hosts that have no effect.
    pub(crate) warnings: Vec<String>,
}

impl Usable {
    pub(crate) fn new(whole: &Arc<Fabric>, intent: &Intent) -> Self {
        let mut usable = Self {
            fabric: Arc::clone(whole),
            warnings: idle_lists(whole, &intent.weights),
        };
        if has_frozen(whole) {
            for switch in &mut Arc::make_mut(&mut usable.fabric).switches {
                switch.is_frozen = false;
            }
        }
        if !intent.weights.compute_nodes.is_empty() {
            weigh(Arc::make_mut(&mut usable.fabric), &intent.weights);
        }
        let unwanted = unwanted_cables(whole, intent);
        if !unwanted.is_empty() {
            usable.leave_out(whole, intent, &unwanted);
        }
        usable
    }

    /// Takes all of these cables out, and puts back the fewest that join the fabric again. So a
    /// drained switch hangs on one cable, and no route passes through it.
    fn leave_out(&mut self, whole: &Fabric, intent: &Intent, unwanted: &[(Reason, [Exit; 2])]) {
        let fabric = Arc::make_mut(&mut self.fabric);
        for end in unwanted.iter().flat_map(|cable| cable.1) {
            fabric.switches[end.switch].ports[usize::from(end.port)] = Peer::None;
        }
        let mut island = islands(fabric);
        // By island: whether it has hosts that are in service.
        let mut serves = vec![false; island.len()];
        let is_drained = |switch: &Switch| intent.drained_switches.contains(&switch.guid);
        for (switch, &island) in whole.switches.iter().zip(&island) {
            serves[island] |= switch.weight() > 0 && !is_drained(switch);
        }
        for &(reason, ends) in unwanted {
            let [kept, joined] = ends.map(|end| island[end.switch]);
            if kept == joined {
                continue;
            }
            // A silent switch is drained with no order, and has a problem of its own.
            let is_silent = |end: &Exit| {
                let switch = &whole.switches[end.switch];
                switch.is_frozen && is_drained(switch)
            };
            let is_ordered = reason > Reason::Avoided && !ends.iter().any(is_silent);
            if is_ordered && serves[kept] && serves[joined] {
                let cable = ends[0].describe(whole);
                self.warnings.push(format!(
                    "{cable} is drained but carries traffic, since no other way is left"
                ));
            }
            serves[kept] |= serves[joined];
            for member in island.iter_mut().filter(|member| **member == joined) {
                *member = kept;
            }
            for end in ends {
                fabric.switches[end.switch].ports[usize::from(end.port)] =
                    whole.switches[end.switch].peer(end.port);
            }
        }
    }
}

fn idle_lists(fabric: &Fabric, weights: &Weights) -> Vec<String> {
    let order = BTreeSet::from_iter(weights.order.iter().copied());
    let lists = [
        ("cn_guid_file", &weights.compute_nodes),
        ("io_guid_file", &weights.io_nodes),
        ("guid_routing_order_file", &order),
    ];
    let is_idle = |list: &BTreeSet<Guid>| !list.is_empty() && !has_any(fabric, list);
    let idle = lists.into_iter().filter(|(_, list)| is_idle(list));
    idle.map(|(file, _)| format!("{file} names no host of this fabric; it takes port GUIDs"))
        .collect()
}

fn has_any(fabric: &Fabric, hosts: &BTreeSet<Guid>) -> bool {
    let mut peers = fabric.switches.iter().flat_map(|switch| &switch.ports);
    peers.any(|peer| matches!(peer, Peer::Host { guid, .. } if hosts.contains(guid)))
}

fn unwanted_cables(fabric: &Fabric, intent: &Intent) -> Vec<(Reason, [Exit; 2])> {
    let mut exits = Vec::new();
    for (cables, reason) in [
        (&intent.avoided_cables, Reason::Avoided),
        (&intent.drained_cables, Reason::Drained),
    ] {
        let found = cables.iter().filter_map(|&(guid, port)| {
            Some(Exit {
                switch: fabric.find(guid)?,
                port,
            })
        });
        exits.extend(found.map(|exit| (reason, exit)));
    }
    let is_drained = |exit: Exit| {
        intent
            .drained_switches
            .contains(&fabric.switches[exit.switch].guid)
    };
    for switch in intent
        .drained_switches
        .iter()
        .filter_map(|&guid| fabric.find(guid))
    {
        for (port, _) in fabric.switches[switch].peers() {
            let exit = Exit { switch, port };
            exits.push(match exit.far_end(fabric).is_some_and(is_drained) {
                true => (Reason::BetweenDrainedSwitches, exit),
                false => (Reason::AtDrainedSwitch, exit),
            });
        }
    }
    // A cable that is named twice goes by the stronger reason.
    exits.sort_unstable();
    let by_cable: BTreeMap<[Exit; 2], Reason> = exits
        .into_iter()
        .filter_map(|(reason, near)| {
            let far = near.far_end(fabric)?;
            Some(([near.min(far), near.max(far)], reason))
        })
        .collect();
    let mut cables: Vec<_> = by_cable
        .into_iter()
        .map(|(ends, reason)| (reason, ends))
        .collect();
    cables.sort_unstable();
    cables
}

/// Marks the hosts that `weights` leaves out as weightless, as routing does. [`crate::quality`]
/// then measures among the others.
pub(crate) fn weigh(fabric: &mut Fabric, weights: &Weights) {
    if !has_any(fabric, &weights.compute_nodes) {
        return;
    }
    let is_listed =
        |guid| weights.compute_nodes.contains(&guid) || weights.io_nodes.contains(&guid);
    for switch in &mut fabric.switches {
        let is_weightless =
            |&(_, peer): &(u8, Peer)| matches!(peer, Peer::Host { guid, .. } if !is_listed(guid));
        switch.weightless_ports = switch
            .peers()
            .filter(is_weightless)
            .map(|each| each.0)
            .collect();
    }
}

/// The hosts, by port GUID, that unplugging all that `intent` drains would cut off from the
/// manager. A drain that adds to them should be refused. An aggregation node, or any other host
/// that `fabric` has as weightless, goes with its switch and is listed only if its own cable is drained.
pub fn cut_off(fabric: &Fabric, intent: &Intent) -> Vec<Guid> {
    let mut rest = fabric.clone();
    for (reason, ends) in unwanted_cables(fabric, intent) {
        for end in ends.into_iter().filter(|_| reason > Reason::Avoided) {
            rest.switches[end.switch].ports[usize::from(end.port)] = Peer::None;
        }
    }
    let island = islands(&rest);
    let is_drained = |at: usize| intent.drained_switches.contains(&fabric.switches[at].guid);
    // The manager's side remains. Without a manager, the side with the most hosts does.
    let mut merits = vec![(false, 0); island.len()];
    for (at, switch) in fabric
        .switches
        .iter()
        .enumerate()
        .filter(|each| !is_drained(each.0))
    {
        merits[island[at]].0 |= switch.lids().any(|(lid, _)| lid == fabric.manager);
        merits[island[at]].1 += switch.hosts();
    }
    let main = (0..merits.len()).max_by_key(|&at| merits[at]);
    let mut hosts = Vec::new();
    for (at, switch) in fabric.switches.iter().enumerate() {
        let is_apart = is_drained(at) || Some(island[at]) != main;
        for (port, peer) in switch.peers() {
            if let Peer::Host { guid, .. } = peer
                && (is_apart && !switch.weightless_ports.contains(&port)
                    || intent.drained_cables.contains(&(switch.guid, port)))
            {
                hosts.push(guid);
            }
        }
    }
    hosts
}
