//! Traces congestion to the port where it starts.
//!
//! A port waits because the switch beyond it cannot pass its packets on. So its waiting is put down
//! to any port of that switch which its routes lead to, and which waits too or sends all the time.
//! A port with no such excuse is where a queue begins.

use std::collections::{BTreeMap, BTreeSet};

use rsm_plugin::wire::{Counter, Lid};
use rsm_plugin::{Finding, Host, LinkEnd, Severity, Subnet};

use crate::agent::Agents;
use crate::errors::name;
use crate::port::Port;
use crate::settings::Settings;

/// A burst is normal, so a port must wait for this many rounds in a row.
const ROUNDS: u8 = 3;
/// The share of its speed from which a link is full.
const FULL: f64 = 0.85;
const MOST_ROOTS: usize = 100;

pub(crate) fn judge(port: &mut Port, settings: &Settings) {
    let waits = port.is_fresh && port.rate(Counter::TransmitWait) >= Some(settings.wait_rate);
    port.waiting_rounds = if waits {
        port.waiting_rounds.saturating_add(1)
    } else {
        0
    };
}

pub(crate) fn is_waiting(port: &Port) -> bool {
    port.waiting_rounds >= ROUNDS && port.link.is_some()
}

pub(crate) fn load(port: &Port) -> Option<f64> {
    Some(port.rate(Counter::TransmitData)? * 8.0 / port.link?.rates()[0])
}

/// For each port, those that wait because of it.
fn blame(agents: &Agents, subnet: &Subnet<'_>) -> BTreeMap<LinkEnd, BTreeSet<LinkEnd>> {
    let present = || agents.0.iter().filter(|agent| agent.is_present);
    let lids = Vec::from_iter(present().map(|agent| agent.lid));
    let index_of = |lid: Lid| subnet.port_by_lid(lid).map(|port| port.node);
    let mut victims = BTreeMap::<_, BTreeSet<_>>::new();
    for agent in present().filter(|agent| agent.ports.iter().any(is_waiting)) {
        // The LIDs that leave by each port. An adapter sends them all.
        let mut routed = vec![Vec::new(); 256];
        if let Some(node) = index_of(agent.lid).filter(|_| agent.is_switch()) {
            let exits = lids
                .iter()
                .filter_map(|&lid| Some((lid, subnet.forward(node, lid)?)));
            exits.for_each(|(lid, exit)| routed[usize::from(exit)].push(lid));
        }
        for port in agent.ports.iter().filter(|port| is_waiting(port)) {
            let next = port
                .link
                .and_then(|link| Some((link.far, agents.find(link.far)?.0)));
            let Some((far, next)) = next.filter(|(_, next)| next.is_switch()) else {
                continue;
            };
            let is_blocked = |exit: &&Port| {
                exit.number != far.port && (is_waiting(exit) || load(exit) >= Some(FULL))
            };
            let mut blocked =
                BTreeSet::from_iter(next.ports.iter().filter(is_blocked).map(|exit| exit.number));
            let lids = if agent.is_switch() {
                &routed[usize::from(port.number)]
            } else {
                &lids
            };
            let Some(node) = index_of(next.lid) else {
                continue;
            };
            for exit in lids.iter().filter_map(|&lid| subnet.forward(node, lid)) {
                if blocked.remove(&exit) {
                    victims
                        .entry(LinkEnd { port: exit, ..far })
                        .or_default()
                        .insert(agent.end_of(port));
                }
                if blocked.is_empty() {
                    break;
                }
            }
        }
    }
    victims
}

/// Each port where congestion starts, with the number that wait behind it; the widest first.
fn roots(agents: &Agents, subnet: &Subnet<'_>) -> Vec<(LinkEnd, usize)> {
    let victims = blame(agents, subnet);
    let excused = BTreeSet::from_iter(victims.values().flatten().copied());
    let suspects = agents
        .ports()
        .filter(|(end, port)| is_waiting(port) || victims.contains_key(end));
    // Those with an excuse come last, and are roots only if they wait in a circle.
    let mut suspects = Vec::from_iter(suspects.map(|(end, _)| end));
    suspects.sort_by_key(|end| excused.contains(end));
    let (mut explained, mut roots) = (BTreeSet::new(), Vec::new());
    for root in suspects {
        if explained.contains(&root) {
            continue;
        }
        let (mut behind, mut unseen) = (BTreeSet::from([root]), vec![root]);
        while let Some(end) = unseen.pop() {
            unseen.extend(
                victims
                    .get(&end)
                    .into_iter()
                    .flatten()
                    .filter(|&&victim| behind.insert(victim)),
            );
        }
        roots.push((root, behind.len() - 1));
        explained.extend(behind);
        if roots.len() == MOST_ROOTS {
            break;
        }
    }
    roots.sort_by_key(|&(_, behind)| std::cmp::Reverse(behind));
    roots
}

pub(crate) fn problems(agents: &Agents, host: &Host) -> Vec<Finding> {
    let roots = host
        .subnet()
        .map(|subnet| roots(agents, &subnet))
        .unwrap_or_default();
    let problem = |(end, behind)| {
        let port = agents.find(end)?.1;
        let far = port.link?.far;
        let (cause, cure) = match is_waiting(port) {
            true => (
                "takes packets too slowly",
                "look at that node's load, its PCIe link and its firmware",
            ),
            false => (
                "is sent more than the link carries",
                "spread the senders or their targets, or add a cable beside this one",
            ),
        };
        let text = format!(
            "congestion starts here: {} {cause}; the link is {:.0}% full, and {behind} more ports wait behind it",
            name(host, far),
            load(port)? * 100.0,
        );
        Some(
            Finding::new("congested_link", Severity::Warning, text)
                .at(end, Some(far))
                .with_cure(cure),
        )
    };
    roots.into_iter().filter_map(problem).collect()
}
