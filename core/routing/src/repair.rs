//! Repair without drift.
//!
//! Beside the routes in use we keep the *ideal* ones: those for the fabric with every cable, switch
//! and host that it has had since it was last routed afresh. Routes leave the ideal only where
//! something is missing, and go back when that returns.

use std::sync::Arc;

use rsm_wire::Lid;

use crate::graph::Graph;
use crate::layout::{Layout, Method, Site};
use crate::order::Order;
use crate::verify::Judge;
use crate::{Fabric, Peer, Switch};

#[derive(Clone, Debug)]
pub(crate) struct Kept {
    method: Arc<Method>,
    ideal: Arc<Layout>,
    /// It numbers the switches as the ideal does: a missing switch is one with no cables or LID.
    live: Arc<Layout>,
    /// The live layout's index for each switch that is present.
    places: Vec<usize>,
    /// The number of hosts at which to think again about an order that was chosen to suit fewer.
    review_at: Option<u32>,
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
            note,
            warnings: Vec::new(),
        }
    }

    /// For an order that [`Order::best`] chose.
    pub(crate) fn open_to_review(mut self) -> Self {
        self.review_at = Some(2 * self.ideal.site.graph.all_hosts + 1);
        self
    }

    pub(crate) fn tables(&self) -> Vec<Arc<[u8]>> {
        let tables = &self.live.routes.tables;
        self.places
            .iter()
            .map(|&place| Arc::clone(&tables[place]))
            .collect()
    }

    /// By channel. Missing switches have none, so the numbers are those of the real fabric.
    pub(crate) fn ranks(&self) -> &[u32] {
        &self.live.routes.ranks
    }

    /// How many cables between switches the routes are making up for.
    pub(crate) fn missing_cables(&self) -> usize {
        (self.ideal.site.graph.channels.len() - self.live.site.graph.channels.len()) / 2
    }

    /// `None` if the fabric has a switch or a cable that is new, and so needs routing afresh.
    pub(crate) fn repair(&self, fabric: &Fabric) -> Option<Self> {
        let (now, places) = renumber(fabric, &self.ideal.site.fabric)?;
        // A host in the place of a lost cable ends the wait for that cable.
        let mut bases = [&self.ideal, &self.live].into_iter();
        let (base, whole) = bases.find_map(|base| Some((base, unite(&base.site.fabric, &now)?)))?;
        let site = |fabric: Fabric| {
            let targets = fabric.targets().ok()?;
            Some(Site::new(Arc::new(fabric), targets))
        };
        let is_whole = whole == now;
        let mut next = Self {
            ideal: Arc::clone(base),
            places,
            ..self.clone()
        };
        if whole != *base.site.fabric {
            let site = site(whole)?;
            if let Some(hosts) = self.review_at
                && site.graph.all_hosts >= hosts
            {
                next.review_at = Some(2 * site.graph.all_hosts);
                if let Some(order) = self.better_order(base, &site.graph) {
                    next.method = Arc::new(Method {
                        order,
                        ..*self.method
                    });
                }
            }
            next.ideal = Arc::new(base.step(site, &next.method, None).ok()?);
        }
        next.live = if is_whole {
            Arc::clone(&next.ideal)
        } else {
            Arc::new(
                self.live
                    .step(site(now)?, &next.method, Some(&next.ideal))
                    .ok()?,
            )
        };
        Some(next)
    }

    /// A fabric whose hosts boot after its switches shows late which switches are its leaves. This
    /// gives the order that suits `graph`, if it is far better and moves no host's route.
    fn better_order(&self, old: &Layout, graph: &Graph) -> Option<Order> {
        let (order, loss) = Order::best(graph);
        if self.method.order.loss(graph) <= 2.0 * loss {
            return None;
        }
        let judge = Judge::new(&old.site.fabric, &old.routes.tables, None).ok()?;
        let findings = judge.examine(&old.site.targets);
        let mut turns = findings.turns.iter().flatten();
        turns
            .all(|turns| order.allows(graph, turns))
            .then_some(order)
    }
}

/// `fabric` with the switches of `model`, and each of its own switches' index there.
fn renumber(fabric: &Fabric, model: &Fabric) -> Option<(Fabric, Vec<usize>)> {
    let place = |switch: &Switch| {
        let place = model.find(switch.guid)?;
        (model.switches[place].ports.len() == switch.ports.len()).then_some(place)
    };
    let places: Vec<usize> = fabric.switches.iter().map(place).collect::<Option<_>>()?;
    let missing = |switch: &Switch| Switch {
        guid: switch.guid,
        ports: vec![Peer::None; switch.ports.len()],
        ..Switch::default()
    };
    let mut switches: Vec<Switch> = model.switches.iter().map(missing).collect();
    for (switch, &place) in fabric.switches.iter().zip(&places) {
        switches[place].clone_from(switch);
        for peer in &mut switches[place].ports {
            if let Peer::Switch { index, .. } = peer {
                *index = places[*index];
            }
        }
    }
    Some((
        Fabric {
            switches,
            manager: fabric.manager,
        },
        places,
    ))
}

/// `now`, with all that it lacks of `before` put back, but for LIDs that have gone to others.
/// `None` if it has a cable between two switches that `before` has not.
fn unite(before: &Fabric, now: &Fabric) -> Option<Fabric> {
    let mut taken = vec![false; 1 << 16];
    for target in now.targets().ok()? {
        taken[usize::from(target.lid)] = true;
    }
    let is_free =
        |lid: Lid, lmc: u8| lid.0 != 0 && !taken[usize::from(lid.0)..][..1 << lmc].contains(&true);
    let mut whole = now.clone();
    for (at, (switch, old)) in whole.switches.iter_mut().zip(&before.switches).enumerate() {
        if switch.lid.0 == 0 && is_free(old.lid, old.lmc) {
            (switch.lid, switch.lmc) = (old.lid, old.lmc);
        }
        let is_trunk = |peer| matches!(peer, Peer::Switch { index, .. } if index != at);
        for (peer, &held) in switch.ports.iter_mut().zip(&old.ports) {
            let is_vacant = matches!(peer, Peer::None | Peer::Host { lid: Lid(0), .. });
            match held {
                _ if is_trunk(held) && is_vacant => *peer = held,
                _ if (is_trunk(held) || is_trunk(*peer)) && *peer != held => return None,
                Peer::Host { lid, lmc, .. } if is_vacant && is_free(lid, lmc) => *peer = held,
                _ => {}
            }
        }
    }
    Some(whole)
}
