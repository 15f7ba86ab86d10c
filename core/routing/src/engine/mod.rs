//! The engines, and the names that choose them.

mod foreign;
mod task;

use std::fmt;
use std::sync::Arc;

use rsm_wire::{Guid, Printable};

use self::foreign::{follow_file, from_file, from_plugin, table_file};
pub(crate) use self::task::{Laid, Task};
use crate::adopt::{self, Adopted};
use crate::layout::Site;
use crate::order::Order;
use crate::plan::Detours;
use crate::repair::Kept;
use crate::{External, Fabric, Options, Peer, Verdict};

/// A fabric counts as a fat tree while an average shortest path has fewer forbidden turns.
const TREE_LOSS: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
enum Engine<'a> {
    Auto,
    FatTree,
    UpDown,
    MinHop,
    Lanes,
    File,
    Plugin(&'a Arc<dyn External>),
    Unknown,
}

/// Each engine's own name, then those of other managers' engines that it stands in for.
const NAMES: [(Engine, &[&str]); 6] = [
    (
        Engine::Auto,
        &[
            "auto", "nue", "dor", "ar_dor", "dfp", "dfp2", "kdor-hc", "chain",
        ],
    ),
    (Engine::FatTree, &["ftree", "ar_ftree", "pqft"]),
    (Engine::UpDown, &["updn", "ar_updn", "dnup"]),
    (Engine::MinHop, &["minhop", "ar_minhop", "sssp"]),
    (Engine::Lanes, &["dfsssp", "lash", "torus-2qos", "ar_torus"]),
    (Engine::File, &["file"]),
];

/// An engine, and the name that it was asked for by.
pub(crate) struct Choice<'a> {
    engine: Engine<'a>,
    asked: Option<&'a str>,
}

/// The engines to try, in turn.
pub(crate) fn chain(options: &Options) -> Vec<Choice<'_>> {
    let lists = options.engines.iter();
    let names =
        lists.flat_map(|list| list.split(|letter: char| letter == ',' || letter.is_whitespace()));
    let (stops, names): (Vec<&str>, Vec<&str>) = names
        .filter(|name| !name.is_empty())
        .partition(|name| name.eq_ignore_ascii_case("no_fallback"));
    let choose = |name| {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        let plugin = options.external.iter().find(|plugin| is_it(plugin.name()));
        let built_in = NAMES.iter().find(|each| each.1.iter().copied().any(is_it));
        let engine = plugin.map(Engine::Plugin).or(built_in.map(|each| each.0));
        Choice {
            engine: engine.unwrap_or(Engine::Unknown),
            asked: Some(name),
        }
    };
    let mut chain: Vec<Choice> = names.into_iter().map(choose).collect();
    if stops.is_empty() || chain.is_empty() {
        chain.push(Choice {
            engine: Engine::Auto,
            asked: None,
        });
    }
    chain
}

/// Why each of the chosen engines would fail on any fabric.
pub fn hopeless_engines(options: &Options) -> Vec<String> {
    let why = |choice: Choice| {
        let cause = match choice.engine {
            Engine::Unknown => no_such_engine(options),
            Engine::File => table_file(options).err()?,
            _ => return None,
        };
        Some(format!("routing engine {choice} will fail: {cause}"))
    };
    chain(options).into_iter().filter_map(why).collect()
}

fn no_such_engine(options: &Options) -> String {
    let plugins = options.external.iter().map(|plugin| plugin.name());
    let names: Vec<&str> = NAMES.iter().map(|each| each.1[0]).chain(plugins).collect();
    format!("there is no such engine, only {}", names.join(", "))
}

impl fmt::Display for Choice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(self.asked.unwrap_or(self.engine_name())).fmt(f)
    }
}

impl Choice<'_> {
    pub(crate) fn engine_name(&self) -> &str {
        let built_in = NAMES.iter().find(|each| each.0 == self.engine);
        match self.engine {
            Engine::Plugin(plugin) => plugin.name(),
            _ => built_in.map_or("", |each| each.1[0]),
        }
    }

    pub(crate) fn reason(&self, fell_back: bool, laid: &Laid) -> String {
        let (name, note) = (self.engine_name(), &laid.note);
        match self.asked {
            Some(asked) if !asked.eq_ignore_ascii_case(name) => {
                format!("rsm's nearest engine to {self}: {note}")
            }
            _ if fell_back => format!("a fallback: {note}"),
            Some(_) => format!("as configured: {note}"),
            None => format!("the default: {note}"),
        }
    }

    /// Whether it takes as long to fail as to succeed, and so should not hold up each repair.
    pub(crate) fn is_slow_to_fail(&self) -> bool {
        self.engine == Engine::Lanes
    }

    /// Whether repaired or adopted tables are as sound as this engine's fresh ones would be.
    pub(crate) fn accepts(&self, verdict: &Verdict) -> bool {
        verdict.credit_loop.is_empty() || self.engine == Engine::MinHop
    }

    /// Whether these routes need lanes to be free of credit loops.
    pub(crate) fn needs_lanes(&self, laid: &Laid) -> bool {
        self.engine == Engine::Lanes && laid.kept.as_ref().is_some_and(Kept::may_hold_credit_loops)
    }

    /// Whether rsm may move these routes for a better balance. Another's tables stay as they are given.
    pub(crate) fn may_heal(&self, laid: &Laid) -> bool {
        laid.kept.is_some() && self.engine != Engine::File
    }

    /// Whether they may take any legal path. On lanes, a path must fit the lane that its pair has.
    pub(crate) fn may_move(&self, laid: &Laid) -> bool {
        self.may_heal(laid) && !self.needs_lanes(laid)
    }

    /// Adopts the tables that the switches hold, where that can be done.
    pub(crate) fn adopt(&self, task: &Task) -> Option<Laid> {
        // Whoever asks for a particular shape of routes must get it.
        let is_easy = self.engine == Engine::Auto
            || self.engine == Engine::FatTree && task.options.roots.is_empty();
        let Adopted {
            method,
            layout,
            mended,
        } = is_easy.then(|| adopt::found(task.site, task.held, &task.best_method()))??;
        let note = match mended {
            0 => "kept the sound routes that the switches held".to_owned(),
            _ => {
                format!("kept the routes that the switches held, and mended those to {mended} LIDs")
            }
        };
        Some(Laid {
            adopted: true,
            ..Kept::new(method, layout, note).open_to_review().into()
        })
    }

    /// Repairs the last routes, which were those of `old`. New cables between known switches are taken in
    /// with no route moved, and the result says so; healing then brings them their share.
    pub(crate) fn carry_on(&self, task: &Task, old: &Site, kept: &Kept) -> Option<(Laid, bool)> {
        if self.engine == Engine::File {
            return Some((follow_file(task, old, kept)?.into(), false));
        }
        if let Some(repaired) = kept.repair(task.site) {
            return Some((repaired.into(), false));
        }
        if task
            .site
            .fabric
            .switches
            .iter()
            .any(|switch| old.fabric.find(switch.guid).is_none())
        {
            return None;
        }
        let tables = tables_for(&task.site.fabric, &old.fabric, &kept.tables());
        let wanted = kept
            .is_open_to_review()
            .then(|| kept.method.in_order(Order::best(&task.site.graph).0))?;
        let Adopted { method, layout, .. } = adopt::found(task.site, &tables, &wanted)?;
        Some((kept.replaced(method, layout).into(), true))
    }

    /// The routes that the switches hold, mended in an order that allows all of them. Frozen
    /// switches may leave no other way that is free of credit loops.
    pub(crate) fn mend_in_place(&self, task: &Task, laid: &Laid) -> Option<Laid> {
        let kept = laid.kept.as_ref().filter(|_| self.may_move(laid))?;
        let method = adopt::fitted(task.site, task.held, &kept.present(task.site).0);
        let Adopted { method, layout, .. } =
            adopt::fill_gaps(task.site, method, task.held, adopt::Idle::Left).ok()?;
        Some(kept.replaced(method, layout).into())
    }

    /// Routes afresh. Each later attempt gives routes that fit fewer lanes; `None` if there is no more.
    pub(crate) fn start(&self, task: &Task, attempt: usize) -> Option<Result<Laid, String>> {
        Some(match self.engine {
            Engine::Lanes => return over_lanes(task, attempt),
            _ if attempt > 0 => return None,
            Engine::Auto => auto(task),
            Engine::FatTree => up_down(task, TREE_LOSS),
            Engine::UpDown => up_down(task, f64::INFINITY),
            Engine::MinHop => task
                .lay(Order::Free, Detours::Never, "balanced shortest paths")
                .map(Laid::from),
            Engine::File => from_file(task),
            Engine::Plugin(plugin) => from_plugin(task, &**plugin),
            Engine::Unknown => Err(no_such_engine(task.options)),
        })
    }
}

/// The tables of the fabric `old`, in the order of the switches of `new`.
pub(crate) fn tables_for(new: &Fabric, old: &Fabric, tables: &[Arc<[u8]>]) -> Vec<Arc<[u8]>> {
    let table = |switch: &crate::Switch| {
        old.find(switch.guid)
            .map(|index| Arc::clone(&tables[index]))
    };
    new.switches
        .iter()
        .map(|switch| table(switch).unwrap_or_default())
        .collect()
}

fn auto(task: &Task) -> Result<Laid, String> {
    let (order, loss) = Order::best(&task.site.graph);
    let shape = if loss < TREE_LOSS {
        "a tree"
    } else {
        "a fabric that is no tree"
    };
    let unused = if task.options.roots.is_empty() {
        ""
    } else {
        ", with no use for root_guid_file"
    };
    let note = format!("balanced up/down routes on {shape}{unused}");
    Ok(task
        .lay(order, Detours::Allowed, &note)?
        .open_to_review()
        .into())
}

/// Without roots, this refuses a fabric whose best order has a loss of `most_loss` or more.
fn up_down(task: &Task, most_loss: f64) -> Result<Laid, String> {
    let (site, guids) = (task.site, &task.options.roots);
    let (roots, strangers) = find_roots(task.whole, guids);
    let (order, note) = if guids.is_empty() {
        let (order, loss) = Order::best(&site.graph);
        if loss >= most_loss {
            return Err("the fabric is not a fat tree".to_owned());
        }
        (
            order,
            "shortest up/down routes, from roots that rsm chose".to_owned(),
        )
    } else if roots.is_empty() {
        return Err("no GUID in root_guid_file is in the fabric".to_owned());
    } else {
        let note = format!(
            "shortest up/down routes, from the {} in root_guid_file",
            match roots.len() {
                1 => "root".to_owned(),
                count => format!("{count} roots"),
            }
        );
        (Order::from_roots(&site.graph, &roots), note)
    };
    let mut kept = task.lay(order, Detours::Never, &note)?;
    if guids.is_empty() {
        kept = kept.open_to_review();
    }
    if let Some(first) = strangers.first() {
        let count = strangers.len();
        kept.warnings.push(format!(
            "the fabric lacks {count} of the GUIDs in root_guid_file, such as {first}"
        ));
    }
    Ok(kept.into())
}

/// The switches that these GUIDs stand for, and the GUIDs that stand for none.
fn find_roots(fabric: &Fabric, guids: &[Guid]) -> (Vec<usize>, Vec<Guid>) {
    let mut owners = std::collections::HashMap::new();
    for (index, switch) in fabric.switches.iter().enumerate() {
        owners.insert(switch.guid, index);
        for peer in &switch.ports {
            if let Peer::Host { guid, .. } = *peer {
                owners.insert(guid, index);
            }
        }
    }
    let mut roots: Vec<usize> = guids
        .iter()
        .filter_map(|guid| owners.get(guid).copied())
        .collect();
    roots.sort_unstable();
    roots.dedup();
    let strangers = guids.iter().filter(|guid| !owners.contains_key(guid));
    (roots, strangers.copied().collect())
}

fn over_lanes(task: &Task, attempt: usize) -> Option<Result<Laid, String>> {
    let (order, loss) = Order::best(&task.site.graph);
    // Lanes would gain a tree next to nothing, and jobs that ask for no SL are safe only on one.
    let kept = if loss < TREE_LOSS {
        let note = "balanced up/down routes on a tree, which needs one lane";
        (attempt == 0)
            .then(|| task.lay(order, Detours::Allowed, note))?
            .map(Kept::open_to_review)
    } else {
        let (most, never) = (usize::MAX, Detours::Never);
        let (detours, variety) = *[
            (Detours::Allowed, most),
            (never, most),
            (never, 2),
            (never, 1),
        ]
        .get(attempt)?;
        let note = "balanced routes, on lanes that keep them free of credit loops";
        task.lay(Order::Free, detours, note).map(|mut kept| {
            kept.variety = variety;
            kept
        })
    };
    Some(kept.map(Laid::from))
}
