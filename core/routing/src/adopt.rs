//! Tables that were made elsewhere: by the manager before us, or for a file.

use std::sync::Arc;

use crate::fabric::Target;
use crate::layout::{Layout, Method, Site};
use crate::order::Order;
use crate::plan::{Detours, Stranded};

use crate::repair::Kept;
use crate::tables::Entries;
use crate::tree::Tree;
use crate::verify::{Findings, Judge};

/// Found tables are mended if no more than this share of their routes is broken.
const MOST_BROKEN: f64 = 0.1;

/// Takes over the tables that the switches hold, if they are sound or nearly so.
pub(crate) fn found(site: Site, tables: &[Arc<[u8]>]) -> Option<Kept> {
    let judge = Judge::new(&site.fabric, tables, None).ok()?;
    let findings = judge.examine(&site.targets);
    let routes = f64::from(site.graph.all_hosts) * site.targets.len() as f64;
    let has_loop = !findings.verdict(&site.fabric).credit_loop.is_empty();
    if has_loop || findings.unreachable as f64 >= MOST_BROKEN * routes {
        return None;
    }
    let best = Order::best(&site.graph).0;
    let method = bend(best.clone(), &site, &findings);
    let (layout, mended) = fill_gaps(site, &method, tables).ok()?;
    let note = match mended {
        0 => "kept the sound routes that the switches held".to_owned(),
        _ => format!("kept the routes that the switches held, and mended those to {mended} LIDs"),
    };
    Kept::new(method, layout, note).reviewed(best)
}

/// The tables of a file with its gaps filled, and the number of LIDs that had gaps.
pub(crate) fn completed(site: Site, tables: &[Arc<[u8]>]) -> Result<(Layout, usize), String> {
    let judge = Judge::new(&site.fabric, tables, None).map_err(|error| error.to_string())?;
    let findings = judge.examine(&site.targets);
    let method = if findings.verdict(&site.fabric).credit_loop.is_empty() {
        bend(Order::best(&site.graph).0, &site, &findings)
    } else {
        Method {
            order: Order::Free,
            detours: Detours::Never,
        }
    };
    let filled = fill_gaps(site, &method, tables);
    filled.map_err(|Stranded| "its gaps cannot be filled without a credit loop".to_owned())
}

fn bend(order: Order, site: &Site, findings: &Findings) -> Method {
    let order = match &findings.turns[0] {
        Some(turns) => order.bent_to(&site.graph, turns),
        None => order,
    };
    Method {
        order,
        detours: Detours::Allowed,
    }
}

/// Mends the LIDs that some switch must reach and does not, and counts them.
fn fill_gaps(
    site: Site,
    method: &Method,
    tables: &[Arc<[u8]>],
) -> Result<(Layout, usize), Stranded> {
    let graph = &site.graph;
    let mut plan = site.plan(method, tables);
    let (mut tree, free) = (Tree::new(graph), Order::Free.ranks(graph));
    let mut broken: Vec<&Target> = Vec::new();
    for target in &site.targets {
        tree.read(graph, &free, tables, target);
        // Every switch has to answer hosts and the manager.
        let is_asker = target.is_host() || target.lid == site.fabric.manager.0;
        let is_lost = |at: usize| {
            !tree.is_attached(at)
                && (is_asker || graph.hosts[at] > 0)
                && graph.islands[at] == graph.islands[target.switch]
        };
        if tables.port(target.switch, target.lid) != target.port
            || (0..graph.switches()).any(is_lost)
        {
            broken.push(target);
        } else {
            tree.count_flows(graph);
            plan.add_load(target, &tree);
        }
    }
    for target in &broken {
        plan.mend(target, tables, &[], &mut tree)?;
    }
    let (routes, mended) = (plan.into(), broken.len());
    Ok((Layout { site, routes }, mended))
}
