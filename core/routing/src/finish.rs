//! From an engine's tables to a result: jobs, frozen switches, trees, lanes, the verdict and the waves.

use std::sync::{Arc, OnceLock};

use crate::acyclic::Acyclic;
use crate::course::Course;
use crate::engine::{Choice, Laid, Task};
use crate::fabric::{has_frozen, table_length};
use crate::frozen::Hindrance;
use crate::graph::Graph;
use crate::jobs::{self, Orders};
use crate::lanes::{self, Former, Levels};
use crate::layout::Layout;
use crate::multicast::Ground;
use crate::order::Order;
use crate::result::{Failure, Memory};
use crate::tables::Tables;
use crate::turns::Turns;
use crate::usage::Usage;
use crate::verify::{Findings, Judge, MAX_HOPS};
use crate::waves::{self, Ends, Rule, Schedule, Traffic};
use crate::{Exit, Fabric, Forest, Peer, Routing, Verdict, adopt, frozen};

/// What is known of the tables that the switches hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Held {
    Nothing,
    /// They are those of the last result.
    Last,
    Others,
}

type Overlaid = (Vec<Arc<[u8]>>, Hindrance);

#[derive(Clone, Copy)]
pub(crate) struct Finisher<'a> {
    pub(crate) task: &'a Task<'a>,
    pub(crate) choice: &'a Choice<'a>,
    pub(crate) last: Option<&'a Routing>,
    pub(crate) held: Held,
}

/// Tables that the verifier has let through.
pub(crate) struct Judged {
    pub(crate) laid: Laid,
    pub(crate) verdict: Verdict,
    tables: Vec<Arc<[u8]>>,
    levels: Option<Levels>,
    trees: Forest,
    heights: Vec<usize>,
    is_orderly: bool,
    strands: bool,
    findings: Findings,
}

impl Finisher<'_> {
    /// Refuses tables that lose packets which the cables could carry.
    pub(crate) fn judge(&self, laid: Laid) -> Result<Judged, String> {
        let (site, needs_lanes) = (self.task.site, self.choice.needs_lanes(&laid));
        // Drains wait too, so the trees need not move either.
        let cabled = laid.is_put_off.then(|| Graph::new(self.task.whole));
        let graph = cabled.as_ref().unwrap_or(&site.graph);
        let kept = laid.kept.as_ref().filter(|_| !laid.is_put_off);
        let own_heights = kept.and_then(|kept| kept.heights());
        let is_up_down = own_heights.is_some();
        let heights = own_heights.unwrap_or_else(|| self.heights_for_trees(graph));
        let ranks = || Order::of_heights(&heights).ranks(graph);
        let ground = self.ground(graph, &heights);
        let mut trees = Forest::grow(&ground, needs_lanes);
        let mut is_strict = false;
        loop {
            let (tables, Hindrance { strays, strands }) = self.overlay(&laid, is_strict)?;
            let levels = match needs_lanes {
                true => lanes::assign(
                    site,
                    &tables,
                    (&trees, &ranks()),
                    self.task.options.lanes,
                    self.former(),
                )?,
                false => None,
            };
            let by_switch = levels.as_ref().map(|levels| &levels.by_switch[..]);
            let judge = Judge::new(self.task.whole, &tables, by_switch)
                .map_err(|error| error.to_string())?;
            let (mut verdict, findings) = self.reexamine(&judge, &trees).unwrap_or_else(|| {
                let unicast = judge.examine(&site.targets);
                let with = |trees: &Forest| {
                    let mut findings = unicast.clone();
                    findings.add_trees(judge.fabric, trees, None);
                    (findings.verdict(judge.fabric, None), findings)
                };
                let judged = with(&trees);
                let turns =
                    || Acyclic::new(Usage::of_turns(graph, unicast.turns[0].as_ref()), &ranks());
                if !is_up_down
                    && !judged.0.credit_loop.is_empty()
                    && let Some(fitted) =
                        turns().and_then(|mut turns| Forest::fit(&ground, &mut turns))
                {
                    trees = fitted;
                    return with(&trees);
                }
                judged
            });
            refuse_faults(self.task.whole, &verdict)?;
            if verdict.stalled > 0 && !laid.is_put_off {
                self.refuse_own_faults(&laid.tables)?;
            }
            if has_frozen(self.task.whole) && !needs_lanes && verdict.credit_loop.is_empty() {
                verdict.credit_loop = self.stalled_loop(&tables, &trees);
            }
            if has_frozen(self.task.whole) && !is_strict && !self.choice.accepts(&verdict) {
                is_strict = true;
                trees = trees.without(|at| frozen::is_walled_in(self.task.whole, graph, at));
                continue;
            }
            let is_orderly = is_up_down && !strays;
            return Ok(Judged {
                laid,
                verdict,
                tables,
                levels,
                trees,
                heights,
                is_orderly,
                strands,
                findings,
            });
        }
    }

    /// Once frozen switches excuse lost routes, an engine's own faults would not show.
    fn refuse_own_faults(&self, tables: &[Arc<[u8]>]) -> Result<(), String> {
        let site = self.task.site;
        let judge = Judge::new(&site.fabric, tables, None).map_err(|error| error.to_string())?;
        let verdict = judge.examine(&site.targets).verdict(&site.fabric, None);
        refuse_faults(self.task.whole, &verdict)
    }

    /// A packet that a frozen switch leads astray holds links too, until it is dropped.
    fn stalled_loop(&self, tables: &[Arc<[u8]>], trees: &Forest) -> Vec<Exit> {
        let (whole, graph) = (self.task.whole, Graph::new(self.task.whole));
        let mut all = Traffic::new(whole, &graph, &self.task.site.targets).turns(tables);
        trees.add_turns(&mut all);
        let mut turns = Turns::new(whole);
        for (held, next, _) in all.all() {
            turns.insert(graph.channels[held].exit(), graph.channels[next].port);
        }
        turns.find_loop(whole)
    }

    fn former(&self) -> Option<Former<'_>> {
        let last = self.last?;
        Some((&last.fabric, last.service_levels.as_deref()))
    }

    fn ground<'a>(&'a self, graph: &'a Graph, heights: &'a [usize]) -> Ground<'a> {
        let old = self.last.map(|last| (&*last.fabric, &**last.trees()));
        Ground {
            fabric: self.task.whole,
            graph,
            heights,
            old,
        }
    }

    /// By switch: its place in the last order. A new one is at the bottom.
    fn old_heights(&self) -> Option<Vec<usize>> {
        let (last, switches) = (self.last?, self.task.whole.switches.iter());
        let places = switches.map(|switch| last.fabric.find(switch.guid));
        Some(
            places
                .map(|at| at.map_or(0, |at| last.memory.heights[at] + 1))
                .collect(),
        )
    }

    /// For routes that have no up/down order of their own.
    fn heights_for_trees(&self, graph: &Graph) -> Vec<usize> {
        let order = match self.old_heights() {
            Some(heights) => Order::of_heights(&heights),
            None => Order::best(graph).0,
        };
        order.heights(graph).unwrap_or_default()
    }

    /// The engine's tables with those for jobs and frozen switches laid over them.
    fn overlay(&self, laid: &Laid, is_strict: bool) -> Result<Overlaid, String> {
        let Task {
            whole, site, held, ..
        } = *self.task;
        if laid.is_put_off {
            let tables = Tables::from_old(held, table_length(&site.targets)).finish();
            let keep = |at: usize| {
                if whole.switches[at].is_frozen {
                    &held[at]
                } else {
                    &tables[at]
                }
            };
            let (strays, strands) = (true, true);
            return Ok((
                (0..held.len()).map(keep).cloned().collect(),
                Hindrance { strays, strands },
            ));
        }
        let is_frozen = |&at: &usize| whole.switches[at].is_frozen;
        let (mut tables, mut hindrance) = (laid.tables.clone(), Hindrance::default());
        if let Some(kept) = laid.kept.as_ref().filter(|_| self.choice.needs_lanes(laid)) {
            tables = lanes::follow_hosts(site, &tables, kept.variety);
        }
        let has_jobs = !self.task.options.intent.jobs.is_empty() && self.choice.may_move(laid);
        if has_jobs || has_frozen(whole) {
            let (method, mut layout) = match &laid.kept {
                Some(kept) => kept.present(site),
                None => {
                    self.refuse_own_faults(&tables)?;
                    let method = adopt::fitted(site, &tables, &self.task.best_method());
                    let routes = site.plan(&method, &tables).into();
                    (
                        method,
                        Layout {
                            site: Arc::clone(site),
                            routes,
                        },
                    )
                }
            };
            layout.routes.tables = tables;
            if has_jobs {
                layout.routes.tables = jobs::lay(&layout, &method, &self.orders());
            }
            let mut plan = layout.reopen(&method);
            hindrance = frozen::go_round(&mut plan, &site.targets, whole, held, is_strict);
            tables = plan.tables.finish();
        }
        for (at, (table, held)) in tables.iter_mut().zip(held).enumerate() {
            if !Arc::ptr_eq(table, held) && (is_frozen(&at) || table == held) {
                *table = Arc::clone(held);
            }
        }
        Ok((tables, hindrance))
    }

    fn orders(&self) -> Orders<'_> {
        let Task {
            site,
            options,
            held,
            ..
        } = *self.task;
        let (jobs, last) = (&options.intent.jobs[..], self.last.map(|last| &last.memory));
        Orders {
            jobs,
            // Tables that were found were written for the jobs that are stored.
            running: last.map_or(jobs, |last| &last.options.intent.jobs),
            held,
            may_gain: last
                .is_some_and(|last| site.graph.channels.len() > last.site.graph.channels.len()),
            is_replan: match last {
                Some(last) => last.options.intent.replans != options.intent.replans,
                None => held.iter().all(|table| table.is_empty()),
            },
        }
    }

    /// A sound verdict, if walking the routes that have changed is enough for one.
    fn reexamine(&self, judge: &Judge, trees: &Forest) -> Option<(Verdict, Findings)> {
        let last = self.last.filter(|last| last.verdict.is_sound())?;
        let known = &last.memory.findings;
        let mut findings =
            judge.reexamine(&self.task.site.targets, (&last.fabric, &last.tables), known)?;
        findings.add_trees(judge.fabric, trees, Some(last.trees()));
        let is_cabled_alike = last.memory.site.graph.channels == self.task.site.graph.channels;
        let verdict = findings.verdict(
            judge.fabric,
            known.turns[0].as_ref().filter(|_| is_cabled_alike),
        );
        verdict.is_sound().then_some((verdict, findings))
    }

    /// `warnings` are those that no engine caused.
    pub(crate) fn conclude(
        &self,
        judged: Judged,
        failures: Vec<Failure>,
        warnings: &[String],
        course: Course,
    ) -> Routing {
        let Task {
            whole,
            site,
            options,
            ..
        } = *self.task;
        let origin = waves::origin(whole, self.task.closed, self.task.held, &judged.tables);
        let (schedule, is_reordered) = self.order_writes(&origin, &judged);
        let Judged {
            mut laid,
            verdict,
            levels,
            trees,
            ..
        } = judged;
        let (engine, fell_back) = (self.choice.engine_name(), !failures.is_empty());
        let fallback = |failure: &Failure| format!("{}; using {engine} instead", failure.text);
        let mut all_warnings: Vec<String> = failures.iter().map(fallback).collect();
        all_warnings.append(&mut laid.warnings);
        all_warnings.extend_from_slice(warnings);
        all_warnings.extend(complaints(whole, engine, &verdict));
        if !options.intent.jobs.is_empty() && !self.choice.may_move(&laid) {
            all_warnings.push(format!(
                "jobs get no routes of their own from routing engine {engine}"
            ));
        }
        let same_trees = self
            .last
            .map(Routing::trees)
            .filter(|last| ***last == trees);
        Routing {
            fabric: Arc::clone(whole),
            tables: judged.tables,
            lanes: levels.as_ref().map_or(1, |levels| levels.lanes),
            service_levels: levels.map(|levels| levels.by_switch),
            origin,
            waves: schedule.waves,
            is_reordered,
            pauses_multicast: schedule.pauses_multicast,
            withdrawn: schedule.withdrawn,
            in_the_way: frozen::in_the_way(whole, &trees, judged.strands),
            engine: engine.to_owned(),
            reason: self.choice.reason(fell_back, &laid),
            warnings: all_warnings,
            fell_back,
            adopted: laid.adopted,
            verdict,
            memory: Arc::new(Memory {
                options: options.clone(),
                site: Arc::clone(site),
                may_move: self.choice.may_move(&laid),
                course: if self.choice.may_heal(&laid) {
                    course
                } else {
                    Course::Settled
                },
                kept: laid.kept,
                trees: same_trees.map_or_else(|| Arc::new(trees), Arc::clone),
                heights: judged.heights,
                is_orderly: judged.is_orderly,
                findings: judged.findings,
                failures,
                end: OnceLock::new(),
            }),
        }
    }

    fn order_writes(&self, origin: &[Arc<[u8]>], judged: &Judged) -> (Schedule, bool) {
        if self.held == Held::Nothing {
            return (Schedule::default(), false);
        }
        let Task {
            whole,
            site,
            closed,
            ..
        } = *self.task;
        let cabled = (!Arc::ptr_eq(whole, &site.fabric)).then(|| Graph::new(whole));
        let (graph, heights) = (cabled.as_ref().unwrap_or(&site.graph), &judged.heights);
        let is_in_order =
            |last: &Routing| last.memory.is_orderly && has_same_slopes(last, whole, heights);
        let holds = self.last.is_some_and(is_in_order);
        let is_guarded = judged.verdict.credit_loop.is_empty();
        let is_mixed = (closed.iter()).any(|end| waves::is_apart(whole, closed, end.switch));
        let ends = || {
            (!has_frozen(whole)).then(|| Ends {
                old_heights: self.old_heights().unwrap_or_else(|| heights.clone()),
                usable: &site.fabric,
            })
        };
        let rule = Rule {
            heights,
            holds_after: judged.is_orderly,
            holds_already: holds && self.held == Held::Last && !is_mixed,
            // Tables that were found may loop only once the closed cables open.
            may_loop_already: self.last.map_or(closed.is_empty(), |last| {
                !last.verdict.credit_loop.is_empty() || last.lanes > 1
            }),
            trees: &|| judged.trees.lasting(&self.ground(graph, heights)),
            ends: &ends,
        };
        let mut traffic = Traffic::new(whole, graph, &site.targets);
        let levels = judged.levels.as_ref().map(|levels| &levels.by_switch[..]);
        if levels.is_some() || self.last.is_some_and(|last| last.lanes > 1) {
            traffic.lanes = Some(lanes::lasting(site, levels, self.former()));
        }
        let schedule = waves::order(&traffic, is_guarded.then_some(rule), origin, &judged.tables);
        let is_reordered =
            schedule.leaves_order || self.last.is_some() && !(holds && judged.is_orderly);
        (schedule, is_reordered)
    }
}

/// Whether each cable that the last routes could use leads to the same switch, and up if it did.
fn has_same_slopes(last: &Routing, fabric: &Fabric, heights: &[usize]) -> bool {
    let (old, old_heights) = (&last.memory.site.fabric, &last.memory.heights);
    let places: Vec<Option<usize>> = fabric
        .switches
        .iter()
        .map(|each| old.find(each.guid))
        .collect();
    fabric.switches.iter().enumerate().all(|(at, switch)| {
        let Some(was) = places[at] else { return true };
        switch
            .peers()
            .all(|(port, peer)| match (peer, old.switches[was].peer(port)) {
                (Peer::Switch { index, .. }, Peer::Switch { index: before, .. }) => {
                    places[index] == Some(before)
                        && (heights[index] > heights[at])
                            == (old_heights[before] > old_heights[was])
                }
                // An entry that led nowhere, as a frozen switch's may, comes to life with its cable.
                (Peer::Switch { .. }, _) => !last.tables[was].contains(&port),
                _ => true,
            })
    })
}

fn refuse_faults(fabric: &Fabric, verdict: &Verdict) -> Result<(), String> {
    match verdict.first_fault {
        None => Ok(()),
        Some((switch, lid)) => Err(format!(
            "its tables do not lead from {} to LID {lid}",
            fabric.switches[switch]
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
            .map(|&exit| exit.describe(fabric))
            .collect();
        complaints.push(format!(
            "routing engine {engine} leaves a credit loop, which can hang the fabric under load; \
             the default engine has none. Its links: {}",
            links.join(", ")
        ));
    }
    complaints
}
