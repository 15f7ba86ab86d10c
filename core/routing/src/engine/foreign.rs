//! The engines whose tables are another's: a file's, or a plugin's.

use std::collections::BTreeMap;
use std::sync::Arc;

use rsm_wire::{NO_ROUTE, Printable};

use super::task::{Laid, Task};
use crate::adopt::{self, Adopted};
use crate::layout::{Layout, Site};
use crate::plan::{Plan, Stranded};
use crate::repair::Kept;
use crate::tables::Entries;
use crate::tree::Tree;
use crate::{Exit, External, Fabric, Options, Peer, TableFile, dump};

pub(super) fn table_file(options: &Options) -> Result<&TableFile, String> {
    let cause = || "it needs lfts_file (-U), which is not set, not readable or empty".to_owned();
    options.table_file.as_ref().ok_or_else(cause)
}

pub(super) fn from_file(task: &Task) -> Result<Laid, String> {
    let (file, site) = (table_file(task.options)?, task.site);
    let mut tables = task.blank_tables();
    dump::read(file, &site.fabric, &site.targets, |switch, lid, port| {
        tables[switch][usize::from(lid)] = port
    })?;
    let tables = tidy(&site.fabric, tables);
    let method = adopt::fitted(site, &tables, &task.best_method());
    let Adopted {
        method,
        layout,
        mended,
    } = adopt::fill_gaps(site, method, &tables, adopt::Idle::Left)
        .map_err(|Stranded| "its gaps cannot be filled without a credit loop")?;
    let path = Printable(&file.path);
    let mut kept = Kept::new(method, layout, format!("the tables in {path}"));
    let warning =
        format!("{path} lacks working routes to {mended} LIDs, so rsm has routed those itself");
    kept.warnings.extend((mended > 0).then_some(warning));
    Ok(kept.into())
}

/// The routes of a file after hosts have come or gone. `None` if more has changed, or the file's
/// routes to a new host do not fit in as they are.
pub(super) fn follow_file(task: &Task, old: &Site, kept: &Kept) -> Option<Kept> {
    let site = task.site;
    if site.graph.channels != old.graph.channels || !kept.warnings.is_empty() {
        return None;
    }
    let (kept, mut new) = (kept.repair(site)?, site.targets.clone());
    new.retain(|target| !old.has(target));
    if new.is_empty() {
        return Some(kept);
    }
    let mut entries: BTreeMap<u16, Vec<Exit>> = BTreeMap::new();
    let take = |switch, lid, port| entries.entry(lid).or_default().push(Exit { switch, port });
    dump::read(task.options.table_file.as_ref()?, &site.fabric, &new, take).ok()?;
    let (method, layout) = kept.present(site);
    let (mut plan, mut tree, mut is_changed) =
        (layout.reopen(&method), Tree::new(&site.graph), false);
    for target in &new {
        let pins = entries.get(&target.lid)?;
        let is_followed = |plan: &Plan| {
            pins.iter()
                .all(|pin| plan.tables.port(pin.switch, target.lid) == pin.port)
        };
        if !is_followed(&plan) {
            plan.pin(target, pins, &mut tree)
                .ok()
                .filter(|()| is_followed(&plan))?;
            is_changed = true;
        }
    }
    let (routes, site) = (plan.into(), Arc::clone(site));
    Some(if is_changed {
        kept.replaced(method, Layout { site, routes })
    } else {
        kept
    })
}

pub(super) fn from_plugin(task: &Task, plugin: &dyn External) -> Result<Laid, String> {
    let (mut fabric, mut tables) = (Fabric::clone(&task.site.fabric), task.blank_tables());
    for (switch, whole) in fabric.switches.iter_mut().zip(&task.whole.switches) {
        let left_out = whole
            .peers()
            .filter(|&(port, peer)| switch.peer(port) != peer);
        switch.drained_ports = left_out.map(|each| each.0).collect();
    }
    let mut rows: Vec<&mut [u8]> = tables.iter_mut().map(Vec::as_mut_slice).collect();
    plugin
        .route(&fabric, task.held, &mut rows)
        .map_err(|problem| Printable(&problem).to_string())?;
    Ok(Laid {
        tables: tidy(&fabric, tables),
        note: "a plugin's tables".to_owned(),
        ..Laid::default()
    })
}

/// Clears the entries that name a port with no cable, or one that the switch lacks and would refuse.
fn tidy(fabric: &Fabric, tables: Vec<Vec<u8>>) -> Vec<Arc<[u8]>> {
    let tidy_table = |(switch, table): (&crate::Switch, Vec<u8>)| {
        let is_live = |port: u8| port == 0 || switch.peer(port) != Peer::None;
        table
            .into_iter()
            .map(|port| if is_live(port) { port } else { NO_ROUTE })
            .collect()
    };
    fabric.switches.iter().zip(tables).map(tidy_table).collect()
}
