//! The way in: choose an engine, keep what can be kept, verify.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::course::{Course, Healing};
use crate::engine::{self, Laid, Task, tables_for};
use crate::fabric::{has_frozen, targets};
use crate::finish::{Finisher, Held, Judged};
use crate::layout::Site;
use crate::result::Failure;
use crate::usable::Usable;
use crate::{Error, Exit, Fabric, Options, Routing};

/// What the switches hold now.
#[derive(Clone, Copy, Debug)]
pub enum Previous<'a> {
    /// Nothing worth keeping.
    None,
    /// The last result, which is repaired. If the engines or weights have changed, routing starts afresh.
    Own(&'a Routing),
    /// The same, where the switches hold other tables than the last result's: its waves were not
    /// all written, or a switch was reset. The tables are as for [`Previous::Found`]. The waves
    /// lead from them, and a frozen switch keeps the one given here.
    Partial(&'a Routing, &'a [Arc<[u8]>]),
    /// The last result, of which nothing need be kept but the multicast trees and the jobs' routes.
    Replace(&'a Routing),
    /// Tables of any length read from the switches, in the new fabric's order. They are adopted if
    /// they are sound or need only a little repair. A switch that holds nothing has an empty one.
    Found(&'a [Arc<[u8]>]),
}

/// Routes a fabric. The result depends on the arguments alone.
pub fn route(fabric: Fabric, previous: Previous, options: &Options) -> Result<Routing, Error> {
    route_opening(fabric, &[], previous, options)
}

/// The same, where the cables at `closed` carry no packets yet. Each may open once both of its
/// switches hold their [`Routing::origin`], and the waves follow when all have.
pub fn route_opening(
    fabric: Fabric,
    closed: &[Exit],
    previous: Previous,
    options: &Options,
) -> Result<Routing, Error> {
    if let Previous::Own(old) = previous
        && *old.fabric == fabric
        && old.memory.options == *options
    {
        return Ok(Routing {
            origin: Vec::new(),
            waves: Vec::new(),
            is_reordered: false,
            pauses_multicast: false,
            withdrawn: 0,
            ..old.clone()
        });
    }
    let (mut lids, whole) = (targets(&fabric)?, Arc::new(fabric));
    let usable = Usable::new(&whole, &options.intent);
    if !options.intent.weights.compute_nodes.is_empty() {
        lids = targets(&usable.fabric)?;
    }
    let site = Arc::new(Site::new(usable.fabric, lids));
    let count = whole.switches.len();
    let (last, known, held) = match previous {
        Previous::None => (None, Held::Nothing, vec![Arc::default(); count]),
        Previous::Own(old) | Previous::Replace(old) => (
            Some(old),
            Held::Last,
            tables_for(&whole, &old.fabric, &old.tables),
        ),
        Previous::Partial(old, tables) => (Some(old), Held::Others, tables.to_vec()),
        Previous::Found(tables) => (None, Held::Others, tables.to_vec()),
    };
    if held.len() != count {
        return Err(Error::tables(&whole));
    }
    let own = last.filter(|old| {
        !matches!(previous, Previous::Replace(_)) && old.memory.options.has_same_engines(options)
    });
    let ends = closed
        .iter()
        .flat_map(|&near| [Some(near), near.far_end(&whole)]);
    let closed = Vec::from_iter(BTreeSet::from_iter(ends.flatten()));
    let task = Task {
        whole: &whole,
        site: &site,
        options,
        held: &held,
        closed: &closed,
    };
    let means = (site.graph.channels.len() / 2, options.lanes);
    let mut failures: Vec<Failure> = Vec::new();
    for choice in engine::chain(options) {
        let failed = own.and_then(|old| old.memory.failures.get(failures.len()));
        let is_hopeless = |last: &&Failure| {
            choice.is_slow_to_fail() && last.means.0 >= means.0 && last.means.1 >= means.1
        };
        if let Some(failed) = failed.filter(is_hopeless) {
            failures.push(failed.clone());
            continue;
        }
        let finisher = Finisher {
            task: &task,
            choice: &choice,
            last,
            held: known,
        };
        let carried = match previous {
            Previous::Found(_) => choice.adopt(&task).map(|laid| (laid, Course::Unjudged)),
            _ => own.and_then(|old| carry_on(&finisher, old)),
        };
        match attempt(&finisher, carried) {
            Ok((judged, course)) => {
                return Ok(finisher.conclude(judged, failures, &usable.warnings, course));
            }
            Err(problem) => failures.push(Failure {
                text: format!("routing engine {choice} failed: {problem}"),
                means,
            }),
        }
    }
    let texts: Vec<String> = failures.into_iter().map(|each| each.text).collect();
    Err(Error::NoEngine(texts.join("; ")))
}

/// The last routes repaired, and what healing has left to do.
fn carry_on(finisher: &Finisher, old: &Routing) -> Option<(Laid, Course)> {
    let (memory, site) = (&old.memory, finisher.task.site);
    let kept = memory
        .kept
        .as_ref()
        .filter(|_| old.engine == finisher.choice.engine_name())?;
    let (mut laid, is_extended) = finisher
        .choice
        .carry_on(finisher.task, &memory.site, kept)?;
    laid.adopted = old.adopted;
    if let Some(new) = laid.kept.as_mut().filter(|_| is_extended) {
        new.was_good = (kept.was_good || old.healing() == Healing::Settled)
            && site.graph.all_hosts == memory.site.graph.all_hosts;
    }
    let course = match memory.course() {
        _ if is_extended => {
            Course::polishing(site, &recabled(&site.fabric, &memory.site.fabric), None)
        }
        course if site.fabric == memory.site.fabric => course.clone(),
        course @ Course::Polishing { share: None, .. } => course.clone(),
        _ => Course::Unjudged,
    };
    Some((laid, course))
}

/// The switches that have a cable to another which they lacked, or had at another rate, in `old`.
fn recabled(fabric: &Fabric, old: &Fabric) -> Vec<usize> {
    let rate = |peer| match peer {
        crate::Peer::Switch { rate, .. } => Some(rate),
        _ => None,
    };
    let has_new_cable = |&at: &usize| {
        let switch = &fabric.switches[at];
        old.find(switch.guid).is_none_or(|was| {
            switch.peers().any(|(port, peer)| {
                rate(peer).is_some() && rate(peer) != rate(old.switches[was].peer(port))
            })
        })
    };
    (0..fabric.switches.len()).filter(has_new_cable).collect()
}

fn attempt(
    finisher: &Finisher,
    carried: Option<(Laid, Course)>,
) -> Result<(Judged, Course), String> {
    if let Some((laid, course)) = carried
        && let Ok(judged) = finisher.judge(laid)
        && finisher.choice.accepts(&judged.verdict)
    {
        return Ok((judged, course));
    }
    let mut problem = String::new();
    for laid in (0..).map_while(|attempt| finisher.choice.start(finisher.task, attempt)) {
        match finisher.judge(laid?) {
            Ok(judged) => {
                let accepts = |judged: &Judged| finisher.choice.accepts(&judged.verdict);
                let (choice, task) = (finisher.choice, finisher.task);
                let sound = |laid: Laid| finisher.judge(laid).ok().filter(accepts);
                // A repair that waits loses packets, which is better than a loop.
                let put_off = || {
                    let mut laid = Laid::from(
                        judged
                            .laid
                            .kept
                            .clone()
                            .filter(|_| choice.may_move(&judged.laid))?,
                    );
                    laid.is_put_off = true;
                    finisher.judge(laid).ok()
                };
                if has_frozen(task.whole)
                    && !accepts(&judged)
                    && let Some(mended) = choice
                        .mend_in_place(task, &judged.laid)
                        .and_then(sound)
                        .or_else(put_off)
                {
                    return Ok((mended, Course::Unjudged));
                }
                return Ok((judged, Course::Settled));
            }
            Err(cause) => problem = cause,
        }
    }
    Err(problem)
}
