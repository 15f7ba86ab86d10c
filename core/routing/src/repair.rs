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
use crate::quality::rough_bandwidth;
use crate::verify::Judge;
use crate::{Fabric, Peer, Switch};

/// Fresh routes must be this many times better before the operator is told.
const WORTH_TELLING: f64 = 1.1;

#[derive(Clone, Debug)]
pub(crate) struct Kept {
    method: Arc<Method>,
    ideal: Arc<Layout>,
    /// It numbers the switches as the ideal does: a missing switch is one with no cables or LID.
    live: Arc<Layout>,
    /// The live layout's index for each switch that is present.
    places: Vec<usize>,
    /// The number of hosts at which to think again about routes that were laid for fewer.
    review_at: Option<u32>,
    /// A flow's bandwidth on these routes and on fresh ones, if those were far better at the last review.
    pub(crate) shortfall: Option<(f64, f64)>,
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
            shortfall: None,
            note,
            warnings: Vec::new(),
        }
    }

    /// For routes whose order rsm is free to choose. The next review comes with a quarter more hosts.
    pub(crate) fn open_to_review(mut self) -> Self {
        self.review_at = Some(self.ideal.site.graph.all_hosts * 5 / 4 + 1);
        self
    }

    /// Compares the ideal routes with fresh ones in the order `best`.
    pub(crate) fn reviewed(mut self, best: Order) -> Option<Self> {
        let site = &self.ideal.site;
        let bandwidth = |tables: &[Arc<[u8]>]| {
            let judge = Judge::new(&site.fabric, tables, None).ok()?;
            Some(rough_bandwidth(&judge, &site.targets))
        };
        let fresh = site
            .seeded(&Method {
                order: best,
                ..*self.method
            })
            .ok()?;
        let (given, possible) = (
            bandwidth(&self.ideal.routes.tables)?,
            bandwidth(&fresh.tables.finish())?,
        );
        self.shortfall = (possible > WORTH_TELLING * given).then_some((given, possible));
        Some(self.open_to_review())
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

    pub(crate) fn may_hold_credit_loops(&self) -> bool {
        matches!(self.method.order, Order::Free)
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
        let (base, whole) = bases.find_map(|base| Some((base, unite(&base.site, &now)?)))?;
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
            let is_due = self
                .review_at
                .is_some_and(|hosts| site.graph.all_hosts >= hosts);
            let best = is_due.then(|| Order::best(&site.graph).0);
            if let Some(order) = best
                .clone()
                .filter(|best| self.can_change_to(best, base, &site.graph))
            {
                next.method = Arc::new(Method {
                    order,
                    ..*self.method
                });
            }
            next.ideal = Arc::new(base.step(site, &next.method, None).ok()?);
            if let Some(best) = best {
                next = next.reviewed(best)?;
            }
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

    /// A fabric whose hosts boot after its switches shows late which switches are its leaves. An
    /// order that suits `graph` far better is taken up if that moves no host's route.
    fn can_change_to(&self, order: &Order, old: &Layout, graph: &Graph) -> bool {
        let allows_all = |judge: Judge| {
            let findings = judge.examine(&old.site.targets);
            findings
                .turns
                .iter()
                .flatten()
                .all(|turns| order.allows(graph, turns))
        };
        matches!(self.method.order, Order::UpDown(_))
            && self.method.order.loss(graph) > 2.0 * order.loss(graph)
            && Judge::new(&old.site.fabric, &old.routes.tables, None).is_ok_and(allows_all)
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
/// `None` if it has a cable between switches that is new, or that was avoided as slow and no longer is.
fn unite(before: &Site, now: &Fabric) -> Option<Fabric> {
    let mut taken = vec![false; 1 << 16];
    for target in now.targets().ok()? {
        taken[usize::from(target.lid)] = true;
    }
    let is_free =
        |lid: Lid, lmc: u8| lid.0 != 0 && !taken[usize::from(lid.0)..][..1 << lmc].contains(&true);
    let mut whole = now.clone();
    for (at, (switch, old)) in whole
        .switches
        .iter_mut()
        .zip(&before.fabric.switches)
        .enumerate()
    {
        if switch.lid.0 == 0 && is_free(old.lid, old.lmc) {
            (switch.lid, switch.lmc) = (old.lid, old.lmc);
        }
        let is_trunk = |peer| matches!(peer, Peer::Switch { index, .. } if index != at);
        for (peer, &held) in switch.ports.iter_mut().zip(&old.ports) {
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
                (Peer::Host { lid, lmc, .. }, _) if is_vacant && is_free(lid, lmc) => *peer = held,
                _ => {}
            }
        }
    }
    Some(whole)
}
