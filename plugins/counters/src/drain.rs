//! Chooses the failing cables that routes should avoid.

use std::collections::{BTreeSet, HashMap, VecDeque};

use rsm_plugin::LinkEnd;
use rsm_plugin::wire::Guid;

use crate::agent::Agents;

/// A switch's links to other switches.
type Trunks = HashMap<Guid, Vec<Guid>>;

/// Each switch's distance from the nearest host.
fn tiers(agents: &Agents, trunks: &Trunks) -> HashMap<Guid, u32> {
    let hosts_switches = agents.ports().filter_map(|(end, port)| {
        (trunks.contains_key(&end.node) && !trunks.contains_key(&port.link?.far.node))
            .then_some(end.node)
    });
    let mut tiers = HashMap::from_iter(hosts_switches.map(|switch| (switch, 0)));
    let mut queue = VecDeque::from_iter(tiers.keys().copied());
    while let Some(switch) = queue.pop_front() {
        let next = tiers[&switch] + 1;
        for &far in &trunks[&switch] {
            tiers.entry(far).or_insert_with(|| {
                queue.push_back(far);
                next
            });
        }
    }
    tiers
}

/// Of the `failing` cables between switches, as many as leave each switch three quarters of its
/// uplinks. Each is given by its lower end. Those drained `before` stay, so that routes do too.
pub(crate) fn choose(
    agents: &Agents,
    failing: &[(LinkEnd, LinkEnd)],
    before: &BTreeSet<LinkEnd>,
) -> BTreeSet<LinkEnd> {
    if failing.is_empty() {
        return BTreeSet::new();
    }
    let is_switch = |end| {
        agents
            .find(end)
            .is_some_and(|(agent, _)| agent.is_switch() && agent.is_present)
    };
    let switches = agents
        .0
        .iter()
        .filter(|agent| agent.is_switch() && agent.is_present);
    let trunks = Trunks::from_iter(switches.map(|switch| {
        let ends = switch.ports.iter().filter_map(|port| Some(port.link?.far));
        (
            switch.end.node,
            ends.filter(|&far| is_switch(far))
                .map(|far| far.node)
                .collect(),
        )
    }));
    let tiers = tiers(agents, &trunks);
    // A link within a tier is an uplink of both its switches.
    let leads_up = |from: Guid, to: Guid| tiers.get(&to) >= tiers.get(&from);
    let mut cables = Vec::from_iter(
        failing
            .iter()
            .filter(|&&(near, far)| is_switch(near) && is_switch(far)),
    );
    cables.sort_by_key(|(near, far)| !before.contains(near.min(far)));
    let (mut spent, mut chosen) = (HashMap::<Guid, usize>::new(), BTreeSet::new());
    for &(near, far) in cables {
        let lower = [(near.node, far.node), (far.node, near.node)].into_iter();
        let lower = Vec::from_iter(
            lower
                .filter(|&(from, to)| leads_up(from, to))
                .map(|(from, _)| from),
        );
        let has_room = |switch: &Guid| {
            let uplinks = trunks[switch]
                .iter()
                .filter(|&&to| leads_up(*switch, to))
                .count();
            spent.get(switch).copied().unwrap_or(0) < uplinks / 4
        };
        if lower.iter().all(has_room) {
            lower
                .into_iter()
                .for_each(|switch| *spent.entry(switch).or_default() += 1);
            chosen.insert(near.min(far));
        }
    }
    chosen
}
