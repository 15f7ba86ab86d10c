//! The routes of one state of a fabric, and the step to the next state.

use std::sync::Arc;

use crate::Fabric;
use crate::fabric::{Target, table_length};
use crate::graph::Graph;
use crate::intent::Precedence;
use crate::order::Order;
use crate::plan::{Detours, Loads, Plan, Stranded};
use crate::tables::{Entries, Tables, mark_changes, mark_users};
use crate::tree::Tree;

/// What tells the built-in engines apart.
#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) order: Order,
    pub(crate) detours: Detours,
    pub(crate) precedence: Arc<Precedence>,
}

impl Method {
    pub(crate) fn in_order(&self, order: Order) -> Self {
        Self {
            order,
            detours: self.detours,
            precedence: Arc::clone(&self.precedence),
        }
    }
}

/// A fabric in the forms that planning needs.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) targets: Vec<Target>,
    pub(crate) graph: Graph,
}

impl Site {
    pub(crate) fn new(fabric: Arc<Fabric>, targets: Vec<Target>) -> Self {
        let graph = Graph::new(&fabric);
        Self {
            fabric,
            targets,
            graph,
        }
    }

    /// A plan that starts from `tables`, with no load counted.
    pub(crate) fn plan(&self, method: &Method, tables: &[Arc<[u8]>]) -> Plan<'_> {
        let tables = Tables::from_old(tables, table_length(&self.targets));
        let ranks = method.order.ranks(&self.graph);
        Plan::new(&self.graph, ranks, tables, &self.targets, method.detours)
    }

    fn seeded(&self, method: &Method) -> Result<Plan<'_>, Stranded> {
        let mut plan = self.plan(method, &vec![Arc::default(); self.graph.switches()]);
        plan.seed(&self.targets, &method.precedence)?;
        Ok(plan)
    }

    /// By switch: the LIDs that end there.
    pub(crate) fn residents(&self) -> Vec<Vec<&Target>> {
        let mut residents = vec![Vec::new(); self.graph.switches()];
        for target in &self.targets {
            residents[target.switch].push(target);
        }
        residents
    }

    pub(crate) fn target(&self, lid: u16) -> Option<&Target> {
        let place = self.targets.binary_search_by_key(&lid, |each| each.lid);
        self.targets.get(place.ok()?)
    }

    pub(crate) fn has(&self, target: &Target) -> bool {
        self.target(target.lid) == Some(target)
    }
}

/// A finished [`Plan`].
#[derive(Debug)]
pub(crate) struct Routes {
    pub(crate) tables: Vec<Arc<[u8]>>,
    pub(crate) ranks: Vec<u32>,
    pub(crate) loads: Loads,
}

impl From<Plan<'_>> for Routes {
    fn from(plan: Plan) -> Self {
        Self {
            tables: plan.tables.finish(),
            ranks: plan.ranks,
            loads: plan.loads,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) site: Arc<Site>,
    pub(crate) routes: Routes,
}

impl Layout {
    pub(crate) fn fresh(site: Arc<Site>, method: &Method) -> Result<Self, Stranded> {
        let mut plan = site.seeded(method)?;
        plan.refine(&site.targets);
        let routes = plan.into();
        Ok(Self { site, routes })
    }

    /// A plan that starts from these routes and their loads.
    pub(crate) fn reopen(&self, method: &Method) -> Plan<'_> {
        let mut plan = self.site.plan(method, &self.routes.tables);
        plan.loads.clone_from(&self.routes.loads);
        plan
    }

    /// The routes for the same switches with other cables or hosts. A route moves only if it is
    /// broken, or if a cable on it has slowed.
    ///
    /// `ideal` has all of the new site's cables and LIDs. A LID that returns takes its routes from
    /// there, and so do all that have strayed from it when a cable returns or recovers.
    pub(crate) fn step(
        &self,
        site: Arc<Site>,
        method: &Method,
        ideal: Option<&Self>,
    ) -> Result<Self, Stranded> {
        let graph = &site.graph;
        let mut plan = site.plan(method, &self.routes.tables);
        let heirs = self.site.graph.counterparts(graph);
        for (loads, carried) in plan.loads.iter_mut().zip(self.loads_from(&graph.hosts)) {
            for (heir, load) in heirs.iter().zip(carried) {
                if let Some(heir) = *heir {
                    loads[heir] = load;
                }
            }
        }
        let mut suspect = self.harmed(&plan, &method.order, &heirs);
        let restored = ideal.filter(|_| !graph.slower_in(&self.site.graph).is_empty());
        if let Some(ideal) = restored {
            for (wanted, held) in ideal.routes.tables.iter().zip(&self.routes.tables) {
                mark_changes(wanted, held, &mut suspect);
            }
        }
        let mut slowed = Vec::new();
        if let Some(ideal) = ideal {
            let heirs = ideal.site.graph.counterparts(graph);
            slowed.extend(
                ideal
                    .site
                    .graph
                    .slower_in(graph)
                    .iter()
                    .filter_map(|&at| heirs[at]),
            );
        }

        let mut tree = Tree::new(graph);
        let unload = |plan: &mut Plan, tree: &mut Tree, target: &Target| {
            let loads = plan.loads.get_mut(usize::from(target.offset));
            if let Some(loads) = loads.filter(|_| target.is_weighty) {
                tree.read_flows(&self.site.graph, &self.routes.tables, target, &graph.hosts);
                for (channel, flow) in tree.flows() {
                    if let Some(heir) = heirs[channel] {
                        loads[heir] -= flow;
                    }
                }
            }
        };
        let old_targets = self.site.targets.iter();
        let (staying, gone): (Vec<Target>, Vec<_>) = old_targets.partition(|each| site.has(each));
        for target in &gone {
            unload(&mut plan, &mut tree, target);
            plan.tables.erase(target.lid);
        }
        let start = &restored.unwrap_or(self).routes.tables;
        for target in staying.iter().filter(|each| suspect[usize::from(each.lid)]) {
            unload(&mut plan, &mut tree, target);
            plan.mend(target, start, &slowed, &mut tree)?;
        }
        let mut new = site.targets.clone();
        new.retain(|target| !self.site.has(target));
        if let Some(ideal) = ideal {
            for target in &new {
                plan.mend(target, &ideal.routes.tables, &slowed, &mut tree)?;
            }
        } else {
            // Refining would fit them to the hosts that are here now, and so to none that come later.
            plan.seed(&new, &method.precedence)?;
        }
        let routes = plan.into();
        Ok(Self { site, routes })
    }

    /// By LID: whether its routes cross a channel that in `plan` is gone, slower or turned over.
    fn harmed(&self, plan: &Plan, order: &Order, heirs: &[Option<usize>]) -> Vec<bool> {
        let old = &self.site.graph;
        let is_turned = |&at: &usize| {
            let descended = order.descends(&self.routes.ranks, at);
            heirs[at].is_some_and(|heir| order.descends(&plan.ranks, heir) != descended)
        };
        let mut marks = vec![false; table_length(&self.site.targets)];
        for at in (0..heirs.len())
            .filter(is_turned)
            .chain(old.slower_in(plan.graph))
        {
            let exit = old.channels[at].exit();
            mark_users(&self.routes.tables[exit.switch], exit.port, &mut marks);
        }
        marks
    }

    /// The loads of these routes if the switches had other numbers of hosts.
    fn loads_from(&self, hosts: &[u32]) -> Loads {
        let (graph, tables) = (&self.site.graph, &self.routes.tables[..]);
        let (mut loads, mut path) = (self.routes.loads.clone(), Vec::new());
        for source in (0..hosts.len()).filter(|&at| hosts[at] != graph.hosts[at]) {
            for target in self.site.targets.iter().filter(|each| each.is_weighty) {
                if trace(graph, tables, source, target, &mut path) {
                    let loads = &mut loads[usize::from(target.offset)];
                    for &channel in &path {
                        loads[channel] = loads[channel] + hosts[source] - graph.hosts[source];
                    }
                }
            }
        }
        loads
    }
}

/// Fills `path` with the channels from `source` to the target's switch. False if it gets lost.
pub(crate) fn trace(
    graph: &Graph,
    tables: &[Arc<[u8]>],
    source: usize,
    target: &Target,
    path: &mut Vec<usize>,
) -> bool {
    path.clear();
    let mut at = source;
    while at != target.switch {
        let index = graph.behind(at, tables.port(at, target.lid)) as usize;
        match graph.channels.get(index) {
            Some(channel) if path.len() < graph.switches() => at = channel.to(),
            _ => return false,
        }
        path.push(index);
    }
    true
}
