//! Repair without drift.
//!
//! Beside the routes in use we keep the *ideal* ones: those for the fabric with every cable, switch
//! and host that it has had since it was last routed afresh. Routes leave the ideal only where
//! something is missing, and go back when that returns.

use std::sync::Arc;

use rsm_wire::Lid;

use crate::fabric::targets;
use crate::graph::Graph;
use crate::layout::{Layout, Method, Routes, Site};
use crate::order::Order;
use crate::usage::Usage;
use crate::verify::Judge;
use crate::{Fabric, Peer, Switch};

#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub(crate) method: Arc<Method>,
    ideal: Arc<Layout>,
    /// It numbers the switches as the ideal does: a missing switch is one with no cables or LID.
    live: Arc<Layout>,
    /// The live layout's index for each switch that is present.
    places: Vec<usize>,
    /// The number of hosts at which to think again about an order that was chosen for fewer.
    review_at: Option<u32>,
    /// Whether the routes were good, and have only been given new cables since. Their shifts are
    /// then no reason to move them all.
    pub(crate) was_good: bool,
    /// With lanes: how many of a switch's LIDs have routes of their own.
    pub(crate) variety: usize,
    /// What the engine had to say when it laid the ideal routes.
    pub(crate) note: String,
    pub(crate) warnings: Vec<String>,
}

impl Kept {
    pub(crate) fn new(method: Method, layout: Layout, note: String) -> Self {
        let layout = Arc::new(layout);
        Self {
            method: Arc::new(method),
            places: (0..layout.site.graph.switches()).collect(),
            ideal: Arc::clone(&layout),
            live: layout,
            review_at: None,
            was_good: false,
            variety: usize::MAX,
            note,
            warnings: Vec::new(),
        }
    }

    /// For routes whose order rsm is free to choose. The next review comes with a quarter more hosts.
    pub(crate) fn open_to_review(mut self) -> Self {
        self.review_at = Some(self.ideal.site.graph.all_hosts * 5 / 4 + 1);
        self
    }

    pub(crate) fn is_open_to_review(&self) -> bool {
        self.review_at.is_some()
    }

    /// Other routes from the same engine, which become the ideal ones.
    pub(crate) fn replaced(&self, method: Method, layout: Layout) -> Self {
        Self {
            review_at: self.review_at,
            was_good: self.was_good,
            warnings: self.warnings.clone(),
            ..Self::new(method, layout, self.note.clone())
        }
    }

    /// The routes in use and their order, in the numbering of `site`, which is the real fabric.
    /// Missing switches have no channels, so those have the same numbers in both.
    pub(crate) fn present(&self, site: &Arc<Site>) -> (Method, Layout) {
        let order = match &self.method.order {
            Order::UpDown(_) => Order::of_heights(&self.heights().unwrap_or_default()),
            Order::Fixed(ranks) => {
                Order::Fixed(self.places.iter().map(|&at| ranks[at].clone()).collect())
            }
            Order::Free => Order::Free,
        };
        let routes = Routes {
            tables: self.tables(),
            ranks: self.live.routes.ranks.clone(),
            loads: self.live.routes.loads.clone(),
        };
        let site = Arc::clone(site);
        (self.method.in_order(order), Layout { site, routes })
    }

    pub(crate) fn tables(&self) -> Vec<Arc<[u8]>> {
        let tables = &self.live.routes.tables;
        self.places
            .iter()
            .map(|&place| Arc::clone(&tables[place]))
            .collect()
    }

    /// By switch, if the routes are in an up/down order.
    pub(crate) fn heights(&self) -> Option<Vec<usize>> {
        let heights = self.method.order.heights(&self.live.site.graph)?;
        Some(self.places.iter().map(|&place| heights[place]).collect())
    }

    /// Whether no cable, switch or host is awaited back.
    pub(crate) fn is_whole(&self) -> bool {
        Arc::ptr_eq(&self.ideal, &self.live)
    }

    pub(crate) fn may_hold_credit_loops(&self) -> bool {
        matches!(self.method.order, Order::Free)
    }

    /// How many cables between switches the routes are making up for.
    pub(crate) fn missing_cables(&self) -> usize {
        (self.ideal.site.graph.channels.len() - self.live.site.graph.channels.len()) / 2
    }

    /// `None` if the fabric has a switch or a cable that is new.
    pub(crate) fn repair(&self, real: &Arc<Site>) -> Option<Self> {
        let site = |fabric: Fabric| {
            let targets = targets(&fabric).ok()?;
            Some(Arc::new(Site::new(Arc::new(fabric), targets)))
        };
        let places = places(&real.fabric, &self.ideal.site.fabric)?;
        let now = match places.len() == self.ideal.site.graph.switches() {
            true => Arc::clone(real),
            false => site(renumber(&real.fabric, &places, &self.ideal.site.fabric))?,
        };
        if now.fabric == self.live.site.fabric {
            return Some(Self {
                places,
                ..self.clone()
            });
        }
        // A host in the place of a lost cable ends the wait for that cable.
        let mut bases = [&self.ideal, &self.live].into_iter();
        let (base, whole) = bases.find_map(|base| Some((base, unite(&base.site, &now)?)))?;
        let is_whole = whole == *now.fabric;
        let mut next = Self {
            ideal: Arc::clone(base),
            places,
            ..self.clone()
        };
        if whole != *base.site.fabric {
            let site = if is_whole {
                Arc::clone(&now)
            } else {
                site(whole)?
            };
            let is_due = self
                .review_at
                .is_some_and(|hosts| site.graph.all_hosts >= hosts);
            let best = is_due.then(|| Order::best(&site.graph).0);
            if let Some(order) = best.filter(|best| self.can_change_to(best, base, &site.graph)) {
                next.method = Arc::new(self.method.in_order(order));
            }
            next.ideal = Arc::new(base.step(site, &next.method, None).ok()?);
            next.was_good = false;
            if is_due {
                next = next.open_to_review();
            }
        }
        next.live = if is_whole {
            Arc::clone(&next.ideal)
        } else {
            Arc::new(self.live.step(now, &next.method, Some(&next.ideal)).ok()?)
        };
        Some(next)
    }

    /// A fabric whose hosts boot after its switches shows late which switches are its leaves. An
    /// order that suits `graph` far better is taken up if that moves no host's route.
    fn can_change_to(&self, order: &Order, old: &Layout, graph: &Graph) -> bool {
        let allows_all = |judge: Judge| {
            order.allows(&Usage::of_turns(
                graph,
                judge.between_hosts(&old.site.targets).as_ref(),
            ))
        };
        matches!(self.method.order, Order::UpDown(_))
            && self.method.order.loss(graph) > 2.0 * order.loss(graph)
            && Judge::new(&old.site.fabric, &old.routes.tables, None).is_ok_and(allows_all)
    }
}

/// Each switch's index in `model`, if that has them all.
fn places(fabric: &Fabric, model: &Fabric) -> Option<Vec<usize>> {
    let place = |switch: &Switch| {
        let place = model.find(switch.guid)?;
        (model.switches[place].ports.len() == switch.ports.len()).then_some(place)
    };
    fabric.switches.iter().map(place).collect()
}

/// `fabric` with the switches of `model`, where its own have these places.
fn renumber(fabric: &Fabric, places: &[usize], model: &Fabric) -> Fabric {
    let missing = |switch: &Switch| {
        Switch::new(
            switch.guid,
            String::new(),
            Lid(0),
            0,
            vec![Peer::None; switch.ports.len()],
        )
    };
    let mut switches: Vec<Switch> = model.switches.iter().map(missing).collect();
    for (switch, &place) in fabric.switches.iter().zip(places) {
        switches[place].clone_from(switch);
        for peer in &mut switches[place].ports {
            if let Peer::Switch { index, .. } = peer {
                *index = places[*index];
            }
        }
    }
    Fabric::new(switches, fabric.manager)
}

/// `now`, with all that it lacks of `before` put back, but for LIDs that have gone to others.
/// `None` if it has a cable between switches that is new, or that was avoided as slow and no longer is.
fn unite(before: &Site, now: &Site) -> Option<Fabric> {
    let mut taken = vec![false; 1 << 16];
    for target in &now.targets {
        taken[usize::from(target.lid)] = true;
    }
    let is_free =
        |lid: Lid, lmc: u8| lid.0 != 0 && !taken[usize::from(lid.0)..][..1 << lmc].contains(&true);
    let mut whole = Fabric::clone(&now.fabric);
    for (at, (switch, old)) in whole
        .switches
        .iter_mut()
        .zip(&before.fabric.switches)
        .enumerate()
    {
        if switch.lid.0 == 0 && is_free(old.lid, old.lmc) {
            (switch.lid, switch.lmc) = (old.lid, old.lmc);
        }
        if switch.ports == old.ports {
            continue;
        }
        let is_trunk = |peer| matches!(peer, Peer::Switch { index, .. } if index != at);
        for (peer, (number, held)) in switch.ports.iter_mut().zip(old.peers()) {
            let is_vacant = matches!(peer, Peer::None | Peer::Host { lid: Lid(0), .. });
            match (held, *peer) {
                (
                    Peer::Switch {
                        index,
                        port,
                        rate: was,
                    },
                    Peer::Switch {
                        index: far,
                        port: end,
                        rate,
                    },
                ) if (index, port) == (far, end) => {
                    if was.mbps() < rate.mbps().min(before.graph.usual_mbps) {
                        return None;
                    }
                    *peer = held;
                }
                _ if is_trunk(held) && is_vacant => *peer = held,
                _ if is_trunk(held) || is_trunk(*peer) => return None,
                (Peer::Host { lid, lmc, .. }, _) if is_vacant && is_free(lid, lmc) => {
                    *peer = held;
                    switch.weightless_ports.retain(|&port| port != number);
                    switch
                        .weightless_ports
                        .extend(old.weightless_ports.iter().filter(|&&port| port == number));
                    switch.weightless_ports.sort_unstable();
                }
                _ => {}
            }
        }
    }
    Some(whole)
}
