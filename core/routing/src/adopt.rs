//! Tables that were made elsewhere: by the manager before us, for a file, or for a smaller fabric.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::{Target, table_length};
use crate::layout::{Layout, Method, Site};
use crate::order::Order;
use crate::plan::{Detours, Stranded};
use crate::tables::Entries;
use crate::tree::Tree;
use crate::usage::Usage;
use crate::verify::Judge;

/// Found tables are mended if no more than this share of their routes is broken.
const MOST_BROKEN: f64 = 0.1;

/// What becomes of illegal routes that no packet takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Idle {
    Mended,
    Left,
}

/// Foreign tables made whole.
pub(crate) struct Adopted {
    pub(crate) method: Method,
    pub(crate) layout: Layout,
    /// The LIDs whose routes had gaps.
    pub(crate) mended: usize,
}

/// Takes over the tables that the switches hold, if they are sound or nearly so. The order is the
/// nearest to that of `wanted` which moves no route between hosts.
pub(crate) fn found(site: &Arc<Site>, tables: &[Arc<[u8]>], wanted: &Method) -> Option<Adopted> {
    let judge = Judge::new(&site.fabric, tables, None).ok()?;
    let hosts: u32 = judge.sources.iter().map(|source| source.1).sum();
    let routes = f64::from(hosts) * site.targets.len() as f64;
    let findings = judge.examine(&site.targets);
    if findings.unreachable as f64 >= MOST_BROKEN * routes {
        return None;
    }
    let all = Usage::of_turns(&site.graph, findings.turns[0].as_ref());
    let order = match wanted.order.clone().bent_to(&all) {
        Some(order @ Order::UpDown(_)) => order,
        _ => {
            let turns = judge.between_hosts(&site.targets);
            wanted
                .order
                .clone()
                .bent_to(&Usage::of_turns(&site.graph, turns.as_ref()))?
        }
    };
    fill_gaps(site, wanted.in_order(order), tables, Idle::Mended).ok()
}

/// A method under which all of these routes that arrive are legal.
pub(crate) fn fitted(site: &Site, tables: &[Arc<[u8]>], wanted: &Method) -> Method {
    let judge = Judge::new(&site.fabric, tables, None).ok();
    let turns = judge.and_then(|judge| judge.examine(&site.targets).turns.swap_remove(0));
    match wanted
        .order
        .clone()
        .bent_to(&Usage::of_turns(&site.graph, turns.as_ref()))
    {
        Some(order) => wanted.in_order(order),
        None => Method {
            detours: Detours::Never,
            ..wanted.in_order(Order::Free)
        },
    }
}

/// Mends the LIDs that some switch must reach, and does not by a legal route.
pub(crate) fn fill_gaps(
    site: &Arc<Site>,
    method: Method,
    tables: &[Arc<[u8]>],
    idle: Idle,
) -> Result<Adopted, Stranded> {
    let graph = &site.graph;
    let (mut plan, mut tree) = (site.plan(&method, tables), Tree::new(graph));
    // Routes to a LID that has gone would keep to no later order.
    let lids = (1..table_length(&site.targets)).map(|lid| lid as u16);
    (lids.filter(|&lid| site.target(lid).is_none())).for_each(|lid| plan.tables.erase(lid));
    let has_hosts: Vec<bool> = site
        .fabric
        .switches
        .iter()
        .map(|switch| switch.hosts() > 0)
        .collect();
    let mut broken: Vec<Target> = Vec::new();
    for target in &site.targets {
        let is_lost = |tree: &Tree, must_all: bool| {
            let is_lost = |at: usize| {
                !tree.is_attached(at)
                    && (must_all || has_hosts[at])
                    && graph.islands[at] == graph.islands[target.switch]
            };
            tree.stranded(graph, 0).is_some() && (0..graph.switches()).any(is_lost)
        };
        tree.read(graph, &plan.ranks, tables, target);
        let mut is_broken = tables.port(target.switch, target.lid) != target.port
            || is_lost(&tree, target.lid == site.fabric.manager.0);
        if !is_broken && is_lost(&tree, true) {
            let legal = tree.order.len();
            tree.read(graph, &plan.free, tables, target);
            // Every switch has to answer hosts. An illegal route that is idle would come into use
            // with its switch's first host.
            // So would one that leads nowhere, or in a circle.
            let strays =
                |at: usize| !tree.is_attached(at) && tables.port(at, target.lid) != NO_ROUTE;
            is_broken = target.is_host() && is_lost(&tree, true)
                || (0..graph.switches()).any(strays)
                || idle == Idle::Mended && tree.order.len() > legal;
        }
        if is_broken {
            broken.push(*target);
        } else {
            tree.count_flows(graph);
            plan.add_load(target, &tree);
        }
    }
    let is_new =
        |target: &&Target| (0..graph.switches()).all(|at| tables.port(at, target.lid) == NO_ROUTE);
    let (new, damaged): (Vec<Target>, Vec<Target>) = broken.iter().partition(is_new);
    for target in &damaged {
        plan.mend(target, tables, &[], &mut tree)?;
    }
    plan.seed(&new, &method.precedence)?;
    let (routes, site) = (plan.into(), Arc::clone(site));
    Ok(Adopted {
        method,
        layout: Layout { site, routes },
        mended: broken.len(),
    })
}
