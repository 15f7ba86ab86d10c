//! The way in: choose an engine, keep what can be kept, verify.

use std::sync::Arc;

use crate::engine::{self, Choice, Job, Laid};
use crate::fabric::Target;
use crate::graph::Graph;
use crate::repair::Kept;
use crate::verify::{Findings, Judge, MAX_HOPS};
use crate::{Fabric, Options, Verdict, waves};

/// What the switches hold now.
#[derive(Clone, Copy, Debug)]
pub enum Previous<'a> {
    /// Nothing worth keeping.
    None,
    /// The last result, which is repaired. If the options have changed, routing starts afresh.
    Own(&'a Routing),
    /// The last result, of which nothing need be kept. It only decides the order of the writes.
    Replace(&'a Routing),
    /// Tables of any length read from the switches, in the new fabric's order. They are adopted if
    /// they are sound or need only a little repair. A switch that holds nothing has an empty one.
    Found(&'a [Arc<[u8]>]),
}

/// Verified tables, and how they came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Routing {
    pub fabric: Arc<Fabric>,
    /// The output port by switch and LID, in whole blocks. A table that did not change is the
    /// same `Arc` as before.
    pub tables: Vec<Arc<[u8]>>,
    /// The SL by first switch and destination LID, where several lanes are in use. SL n must map
    /// to lane n.
    pub service_levels: Option<Vec<Arc<[u8]>>>,
    /// How many lanes, from 1 to 8.
    pub lanes: u8,
    /// The blocks that differ from the previous tables. Write a wave only after the one before it
    /// is confirmed. Empty after [`Previous::None`]; a block that is in no wave may go first.
    pub waves: Vec<Vec<Block>>,
    pub engine: String,
    /// Why that engine, and what it did, for the log and the status.
    pub reason: String,
    /// Fallbacks, credit loops and the like. They repeat for as long as they hold.
    pub warnings: Vec<String>,
    /// Whether an engine that was asked for gave way to another.
    pub fell_back: bool,
    /// Whether the routes stem from [`Previous::Found`] rather than from the engine.
    pub adopted: bool,
    pub verdict: Verdict,
    memory: Arc<Memory>,
}

impl Routing {
    /// Whether [`Previous::Replace`] would give much better routes than these, which were adopted
    /// or have grown host by host. A warning says so too.
    pub fn is_improvable(&self) -> bool {
        self.memory
            .kept
            .as_ref()
            .is_some_and(|kept| kept.shortfall.is_some())
    }
}

/// What makes the next repair quick.
#[derive(Debug)]
struct Memory {
    options: Options,
    kept: Option<Kept>,
    findings: Findings,
    /// Those of the engines before the one in use.
    failures: Vec<Failure>,
}

#[derive(Clone, Debug)]
struct Failure {
    text: String,
    /// The fabric's cables between switches and its lanes, at the time.
    means: (usize, u8),
}

/// Tables that the verifier has let through.
struct Judged {
    laid: Laid,
    findings: Findings,
    verdict: Verdict,
}

/// 64 entries of one switch's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block {
    /// An index into [`Fabric::switches`].
    pub switch: usize,
    pub block: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the fabric cannot be routed: {0}")]
    Fabric(String),
    #[error("no routing engine succeeded: {0}")]
    NoEngine(String),
}

/// Routes a fabric. The result depends on the arguments alone.
pub fn route(fabric: Fabric, previous: Previous, options: &Options) -> Result<Routing, Error> {
    let targets = fabric.targets()?;
    let own = match previous {
        Previous::Own(old) => Some(old).filter(|old| old.memory.options.has_same_engines(options)),
        _ => None,
    };
    if let Some(old) = own.filter(|old| *old.fabric == fabric && old.memory.options == *options) {
        return Ok(Routing {
            waves: Vec::new(),
            ..old.clone()
        });
    }
    let fabric = Arc::new(fabric);
    let held = held_tables(&fabric, previous)?;
    let job = Job {
        fabric: &fabric,
        targets: &targets,
        options,
        old: own,
        found: held
            .as_deref()
            .filter(|_| matches!(previous, Previous::Found(_))),
    };
    let means = (fabric.trunk_ends() / 2, options.lanes);
    let mut failures: Vec<Failure> = Vec::new();
    for choice in engine::chain(options) {
        let last = own.and_then(|old| old.memory.failures.get(failures.len()));
        let is_hopeless = |last: &&Failure| {
            choice.is_slow_to_fail() && last.means.0 >= means.0 && last.means.1 >= means.1
        };
        if let Some(last) = last.filter(is_hopeless) {
            failures.push(last.clone());
            continue;
        }
        match attempt(&choice, &job) {
            Ok(judged) => return Ok(conclude(&choice, &job, judged, failures, held.as_deref())),
            Err(problem) => failures.push(Failure {
                text: format!("routing engine {choice} failed: {problem}"),
                means,
            }),
        }
    }
    let texts: Vec<String> = failures.into_iter().map(|each| each.text).collect();
    Err(Error::NoEngine(texts.join("; ")))
}

fn attempt(choice: &Choice, job: &Job) -> Result<Judged, String> {
    let kept = job.old.and_then(|old| old.memory.kept.as_ref());
    match choice.carry_on(job, kept).map(|laid| judge(job, laid)) {
        Some(Ok(judged)) if choice.accepts(&judged.verdict) => Ok(judged),
        _ => judge(job, choice.start(job)?),
    }
}

fn conclude(
    choice: &Choice,
    job: &Job,
    judged: Judged,
    failures: Vec<Failure>,
    held: Option<&[Arc<[u8]>]>,
) -> Routing {
    let Judged {
        mut laid,
        findings,
        verdict,
    } = judged;
    let (engine, fell_back) = (choice.engine_name(), !failures.is_empty());
    let fallback = |failure: &Failure| format!("{}; using {engine} instead", failure.text);
    let mut warnings: Vec<String> = failures.iter().map(fallback).collect();
    warnings.append(&mut laid.warnings);
    warnings.extend(complaints(job.fabric, engine, &verdict));
    let mut reason = choice.reason(fell_back, &laid);
    let waves =
        held.map(|held| order_writes(job.fabric, job.targets, held, &mut laid, &mut reason));
    Routing {
        fabric: Arc::clone(job.fabric),
        tables: laid.tables,
        lanes: laid.levels.as_ref().map_or(1, |levels| levels.lanes),
        service_levels: laid.levels.map(|levels| levels.by_switch),
        waves: waves.unwrap_or_default(),
        engine: engine.to_owned(),
        reason,
        warnings,
        fell_back,
        adopted: laid.adopted,
        verdict,
        memory: Arc::new(Memory {
            options: job.options.clone(),
            kept: laid.kept,
            findings,
            failures,
        }),
    }
}

/// The tables in the switches, in the new fabric's order.
fn held_tables(fabric: &Fabric, previous: Previous) -> Result<Option<Vec<Arc<[u8]>>>, Error> {
    Ok(match previous {
        Previous::None => None,
        Previous::Found(tables) => {
            Judge::new(fabric, tables, None)?;
            Some(tables.to_vec())
        }
        Previous::Own(old) | Previous::Replace(old) => {
            let places = fabric
                .switches
                .iter()
                .map(|each| old.fabric.find(each.guid));
            let tables = places.map(|place| place.map(|index| Arc::clone(&old.tables[index])));
            Some(tables.map(Option::unwrap_or_default).collect())
        }
    })
}

/// Refuses tables that lose packets which the cables could carry.
fn judge(job: &Job, laid: Laid) -> Result<Judged, String> {
    let levels = laid.levels.as_ref().map(|levels| &levels.by_switch[..]);
    let judge = Judge::new(job.fabric, &laid.tables, levels).map_err(|error| error.to_string())?;
    let weigh = |findings: Findings| (findings.verdict(job.fabric), findings);
    let quick = job
        .old
        .and_then(|old| judge.reexamine(job.targets, old, &old.memory.findings));
    let quick = quick.map(weigh).filter(|(verdict, _)| verdict.is_sound());
    let (verdict, findings) = quick.unwrap_or_else(|| weigh(judge.examine(job.targets)));
    match verdict.first_fault {
        None => Ok(Judged {
            laid,
            findings,
            verdict,
        }),
        Some((switch, lid)) => Err(format!(
            "its tables do not lead from {} to LID {lid}",
            job.fabric.switches[switch]
        )),
    }
}

fn complaints(fabric: &Fabric, engine: &str, verdict: &Verdict) -> Vec<String> {
    let mut complaints = Vec::new();
    if verdict.unreachable > 0 {
        complaints.push(format!(
            "{} routes do not arrive: the fabric is in pieces, or they would cross more than \
             {MAX_HOPS} switches",
            verdict.unreachable
        ));
    }
    if !verdict.credit_loop.is_empty() {
        let links: Vec<String> = verdict
            .credit_loop
            .iter()
            .map(|&exit| fabric.describe(exit))
            .collect();
        complaints.push(format!(
            "routing engine {engine} leaves a credit loop, which can hang the fabric under load; \
             the default engine has none. Its links: {}",
            links.join(", ")
        ));
    }
    complaints
}

fn order_writes(
    fabric: &Fabric,
    targets: &[Target],
    held: &[Arc<[u8]>],
    laid: &mut Laid,
    reason: &mut String,
) -> Vec<Vec<Block>> {
    for (table, old) in laid.tables.iter_mut().zip(held) {
        if table == old {
            *table = Arc::clone(old);
        }
    }
    let ranks = laid.kept.as_ref().map(Kept::ranks);
    let (waves, unordered) = waves::order(&Graph::new(fabric), ranks, targets, held, &laid.tables);
    if unordered > 0 {
        *reason += &format!("; no order of {unordered} blocks was found that avoids a brief loop");
    }
    waves
}
