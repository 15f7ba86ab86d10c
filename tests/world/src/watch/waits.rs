//! Which link between switches waits for which, on one lane, for the packets that hosts can send now.
//!
//! Turns are only added, so a write costs the LIDs that it moved. A cycle may then rest on turns that
//! are gone, and counts once a fresh count has it too.

use std::collections::BTreeSet;

use rsm_topology::End;
use rsm_vendor_sim::Fabric;
use rsm_wire::{Lid, PortState};

#[derive(Default)]
pub(crate) struct Waits {
    /// Every multicast LID that a switch has had ports for.
    pub(super) mlids: BTreeSet<Lid>,
    /// Whether the rest holds all turns, and no cycle.
    is_counted: bool,
    /// The switches that have a host.
    sources: Vec<usize>,
    /// By switch and port: the ports of the next switch that its packets leave by.
    turns: Vec<Vec<Vec<End>>>,
    /// By switch: the last walk that came by.
    passed: Vec<u64>,
    walk: u64,
}

/// The port that data reaches from this one.
pub(super) fn beyond(fabric: &Fabric, exit: End) -> Option<End> {
    let is_active = |_: &End| fabric.port(exit).info().state() == PortState::ACTIVE;
    fabric.peer(exit).filter(is_active)
}

fn is_switch(fabric: &Fabric, end: End) -> bool {
    fabric.nodes()[end.node].is_switch()
}

/// The link by which a switch sends a LID to another switch.
pub(super) fn hop(fabric: &Fabric, node: usize, lid: Lid) -> Option<(End, usize)> {
    let port = fabric.nodes()[node].route(lid)?;
    let far = beyond(fabric, End { node, port }).filter(|&far| is_switch(fabric, far))?;
    Some((End { node, port }, far.node))
}

impl Waits {
    pub(super) fn forget(&mut self) {
        self.is_counted = false;
    }

    /// The port has become Active.
    pub(super) fn note_link(&mut self, fabric: &Fabric, near: End) {
        let is_known =
            |far: End| !is_switch(fabric, far) && self.sources.binary_search(&near.node).is_ok();
        self.is_counted &= !is_switch(fabric, near) || fabric.peer(near).is_none_or(is_known);
    }

    /// The links of a credit loop, now that these LIDs have moved.
    pub(super) fn find_loop(&mut self, fabric: &Fabric, lids: &[Lid]) -> Option<Vec<End>> {
        let is_new = lids.iter().fold(false, |is_new, &lid| {
            is_new | (self.is_counted && self.add(fabric, lid))
        });
        if self.is_counted && (!is_new || self.cycle().is_none()) {
            return None;
        }
        self.count(fabric);
        let cycle = self.cycle();
        self.is_counted = cycle.is_none();
        cycle
    }

    fn count(&mut self, fabric: &Fabric) {
        let nodes = &fabric.topology().nodes;
        self.passed.resize(nodes.len(), 0);
        self.turns.resize(nodes.len(), Vec::new());
        for (turns, node) in self.turns.iter_mut().zip(nodes) {
            turns.resize(
                if node.is_switch() {
                    node.ports.len()
                } else {
                    0
                },
                Vec::new(),
            );
            turns.iter_mut().for_each(Vec::clear);
        }
        self.sources = sources(fabric).collect();
        let table = |&node: &usize| fabric.nodes()[node].unicast_table().len() as u16;
        let unicast = (1..self.sources.iter().map(table).max().unwrap_or(0)).map(Lid);
        for lid in unicast.chain(self.mlids.clone()) {
            self.add(fabric, lid);
        }
    }

    /// Says whether a turn is new.
    fn add(&mut self, fabric: &Fabric, lid: Lid) -> bool {
        let mut is_new = false;
        let mut turn = |held: End, next: End| {
            let known = &mut self.turns[held.node][usize::from(held.port)];
            if !known.contains(&next) {
                known.push(next);
                is_new = true;
            }
        };
        if lid.is_multicast() {
            let exits = |node: usize| {
                let ports = fabric.nodes()[node].multicast_ports(lid);
                ports.filter_map(move |port| {
                    let far = beyond(fabric, End { node, port })?;
                    is_switch(fabric, far).then_some((End { node, port }, far))
                })
            };
            let mut links = Vec::from_iter(self.sources.iter().flat_map(|&node| exits(node)));
            let mut seen = BTreeSet::new();
            while let Some((held, entry)) = links.pop() {
                if seen.insert(held) {
                    for link in exits(entry.node).filter(|&(next, _)| next != entry) {
                        turn(held, link.0);
                        links.push(link);
                    }
                }
            }
            return is_new;
        }
        self.walk += 1;
        for &source in &self.sources {
            let mut link = hop(fabric, source, lid);
            while let Some((held, node)) = link
                && std::mem::replace(&mut self.passed[held.node], self.walk) != self.walk
            {
                link = hop(fabric, node, lid);
                link.into_iter().for_each(|(next, _)| turn(held, next));
            }
        }
        is_new
    }

    fn cycle(&self) -> Option<Vec<End>> {
        // By switch: a bit for each port whose link leads to no cycle.
        let mut cleared = vec![[0u64; 4]; self.turns.len()];
        let mut way = Vec::new();
        let mut links = self.turns.iter().enumerate().flat_map(|(node, turns)| {
            (0..turns.len()).map(move |port| End {
                node,
                port: port as u8,
            })
        });
        links
            .any(|link| self.circles(link, &mut way, &mut cleared))
            .then_some(way)
    }

    fn circles(&self, link: End, way: &mut Vec<End>, cleared: &mut [[u64; 4]]) -> bool {
        let (word, bit) = (usize::from(link.port / 64), 1 << (link.port % 64));
        let onward = &self.turns[link.node][usize::from(link.port)];
        if onward.is_empty() || cleared[link.node][word] & bit != 0 {
            return false;
        }
        if let Some(start) = way.iter().position(|&held| held == link) {
            way.drain(..start);
            return true;
        }
        way.push(link);
        if onward.iter().any(|&next| self.circles(next, way, cleared)) {
            return true;
        }
        way.pop();
        cleared[link.node][word] |= bit;
        false
    }
}

/// The switches that have a host whose link is Active.
pub(super) fn sources(fabric: &Fabric) -> impl Iterator<Item = usize> {
    let switches = fabric.topology().switches();
    switches.filter_map(move |(node, plan)| {
        let mut peers =
            (1..=plan.port_count()).filter_map(|port| beyond(fabric, End { node, port }));
        peers.any(|far| !is_switch(fabric, far)).then_some(node)
    })
}
