//! The engines, and the names that choose them.

use std::fmt;
use std::sync::Arc;

use rsm_wire::{Guid, NO_ROUTE, Printable};

use crate::fabric::{Target, table_length};
use crate::lanes::{self, Levels};
use crate::layout::{Layout, Method, Site};
use crate::order::Order;
use crate::plan::{Detours, Stranded};
use crate::repair::Kept;
use crate::{External, Fabric, Options, Peer, Routing, TableFile, Verdict, adopt, dump};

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

fn table_file(options: &Options) -> Result<&TableFile, String> {
    let cause = || "it needs lfts_file (-U), which is not set, not readable or empty".to_owned();
    options.table_file.as_ref().ok_or_else(cause)
}

pub(crate) struct Job<'a> {
    pub(crate) fabric: &'a Arc<Fabric>,
    pub(crate) targets: &'a [Target],
    pub(crate) options: &'a Options,
    /// The last result, if it had the same engines.
    pub(crate) old: Option<&'a Routing>,
    pub(crate) found: Option<&'a [Arc<[u8]>]>,
}

impl Job<'_> {
    fn site(&self) -> Site {
        Site::new(Arc::clone(self.fabric), self.targets.to_vec())
    }

    fn blank_tables(&self) -> Vec<Vec<u8>> {
        vec![vec![NO_ROUTE; table_length(self.targets)]; self.fabric.switches.len()]
    }
}

/// An engine's tables, not yet verified.
#[derive(Default)]
pub(crate) struct Laid {
    pub(crate) tables: Vec<Arc<[u8]>>,
    pub(crate) levels: Option<Levels>,
    pub(crate) kept: Option<Kept>,
    pub(crate) adopted: bool,
    pub(crate) warnings: Vec<String>,
    note: String,
}

impl From<Kept> for Laid {
    fn from(kept: Kept) -> Self {
        let note = match kept.missing_cables() {
            0 => kept.note.clone(),
            1 => format!("{}; repaired round 1 missing cable", kept.note),
            count => format!("{}; repaired round {count} missing cables", kept.note),
        };
        let shortfall = kept.shortfall.map(|(given, possible)| {
            format!(
                "the routes in use, kept so as not to disturb traffic, give a flow {:.0}% of a link \
                 where fresh ones give {:.0}%; a reload replaces them",
                100.0 * given,
                100.0 * possible
            )
        });
        Self {
            tables: kept.tables(),
            warnings: kept.warnings.iter().cloned().chain(shortfall).collect(),
            kept: Some(kept),
            note,
            ..Self::default()
        }
    }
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

    /// Repairs the last routes or adopts the found ones, where that can be done.
    pub(crate) fn carry_on(&self, job: &Job, kept: Option<&Kept>) -> Option<Laid> {
        if let Some(found) = job.found {
            // Whoever asks for a particular shape of routes must get it.
            let is_easy = self.engine == Engine::Auto
                || self.engine == Engine::FatTree && job.options.roots.is_empty();
            let kept = is_easy.then(|| adopt::found(job.site(), found))??;
            return Some(Laid {
                adopted: true,
                ..kept.into()
            });
        }
        let (old, kept) = (
            job.old.filter(|old| old.engine == self.engine_name())?,
            kept?,
        );
        let laid = Laid {
            adopted: old.adopted,
            ..kept.repair(job.fabric)?.into()
        };
        match self.engine {
            Engine::Lanes if kept.may_hold_credit_loops() => spread_over_lanes(job, laid).ok(),
            _ => Some(laid),
        }
    }

    /// Routes afresh.
    pub(crate) fn start(&self, job: &Job) -> Result<Laid, String> {
        match self.engine {
            Engine::Auto => auto(job),
            Engine::FatTree => up_down(job, TREE_LOSS),
            Engine::UpDown => up_down(job, f64::INFINITY),
            Engine::MinHop => {
                let method = Method {
                    order: Order::Free,
                    detours: Detours::Never,
                };
                Ok(lay(job.site(), method, "balanced shortest paths")?.into())
            }
            Engine::Lanes => over_lanes(job),
            Engine::File => from_file(job),
            Engine::Plugin(plugin) => from_plugin(job, &**plugin),
            Engine::Unknown => Err(no_such_engine(job.options)),
        }
    }
}

fn lay(site: Site, method: Method, note: &str) -> Result<Kept, String> {
    let layout =
        Layout::fresh(site, &method).map_err(|Stranded| "some switch has no legal route")?;
    Ok(Kept::new(method, layout, note.to_owned()))
}

fn auto(job: &Job) -> Result<Laid, String> {
    let site = job.site();
    let (order, loss) = Order::best(&site.graph);
    let shape = if loss < TREE_LOSS {
        "a tree"
    } else {
        "a fabric that is no tree"
    };
    let unused = if job.options.roots.is_empty() {
        ""
    } else {
        ", with no use for root_guid_file"
    };
    let note = format!("balanced up/down routes on {shape}{unused}");
    Ok(lay(
        site,
        Method {
            order,
            detours: Detours::Allowed,
        },
        &note,
    )?
    .open_to_review()
    .into())
}

/// Without roots, this refuses a fabric whose best order has a loss of `most_loss` or more.
fn up_down(job: &Job, most_loss: f64) -> Result<Laid, String> {
    let (site, guids) = (job.site(), &job.options.roots);
    let (roots, strangers) = find_roots(job.fabric, guids);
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
    let mut kept = lay(
        site,
        Method {
            order,
            detours: Detours::Never,
        },
        &note,
    )?;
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

fn over_lanes(job: &Job) -> Result<Laid, String> {
    let site = job.site();
    let (order, loss) = Order::best(&site.graph);
    // Lanes would gain a tree next to nothing, and jobs that ask for no SL are safe only on one.
    if loss < TREE_LOSS {
        let method = Method {
            order,
            detours: Detours::Allowed,
        };
        let kept = lay(
            site,
            method,
            "balanced up/down routes on a tree, which needs one lane",
        )?;
        return Ok(kept.open_to_review().into());
    }
    let attempt = |detours| {
        let method = Method {
            order: Order::Free,
            detours,
        };
        let note = "balanced routes, on lanes that keep them free of credit loops";
        spread_over_lanes(job, lay(job.site(), method, note)?.into())
    };
    attempt(Detours::Allowed).or_else(|_| attempt(Detours::Never))
}

fn spread_over_lanes(job: &Job, laid: Laid) -> Result<Laid, String> {
    let levels = lanes::assign(&job.site(), &laid.tables, job.options.lanes, job.old)?;
    Ok(Laid { levels, ..laid })
}

fn from_file(job: &Job) -> Result<Laid, String> {
    let file = table_file(job.options)?;
    let mut tables = job.blank_tables();
    dump::read(file, job.fabric, job.targets, &mut tables)?;
    let (layout, gaps) = adopt::completed(job.site(), &tidy(job.fabric, tables))?;
    let path = Printable(&file.path);
    let warning =
        format!("{path} lacks working routes to {gaps} LIDs, so rsm has routed those itself");
    Ok(Laid {
        tables: layout.routes.tables,
        note: format!("the tables in {path}"),
        warnings: Vec::from_iter((gaps > 0).then_some(warning)),
        ..Laid::default()
    })
}

fn from_plugin(job: &Job, plugin: &dyn External) -> Result<Laid, String> {
    let mut tables = job.blank_tables();
    let mut rows: Vec<&mut [u8]> = tables.iter_mut().map(Vec::as_mut_slice).collect();
    plugin
        .route(job.fabric, &mut rows)
        .map_err(|problem| Printable(&problem).to_string())?;
    Ok(Laid {
        tables: tidy(job.fabric, tables),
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
