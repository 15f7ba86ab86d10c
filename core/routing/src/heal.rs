//! Healing: small safe steps from the routes in use to ones as good as a cold start's.
//!
//! Routes that are a little worse are polished where they stand. If that is not enough, LID after
//! LID takes the routes of the one cold start that the fabric has.

use std::collections::HashSet;
use std::sync::Arc;

use crate::course::Course;
use crate::engine::{self, Laid, Task};
use crate::fabric::Target;
use crate::finish::{Finisher, Held};
use crate::layout::Layout;
use crate::plan::{Plan, Stranded};
use crate::quality::bandwidths;
use crate::repair::Kept;
use crate::tables::Entries;
use crate::tree::Tree;
use crate::usable::Usable;
use crate::verify::Judge;
use crate::waves::Traffic;
use crate::{BLOCK, Options, Routing, adopt, lanes};

/// Routes with this share of a cold start's bandwidth are left alone.
const GOOD_ENOUGH: f64 = 0.97;

/// Where that is out of reach, the least gain in that share for which they are moved.
const WORTHWHILE: f64 = 0.01;

/// The next step towards better routes, with its waves, or `None`; [`Routing::healing`] then says
/// why. `options` must be those that gave `routing`, and its waves must all be confirmed.
///
/// A step ends once it has changed `budget` blocks, but finishes the 64 LIDs that it has begun, and
/// a change of the up/down order is one step. `usize::MAX` does in a few steps what there is to do.
/// The first call after a change takes as long as a cold start.
pub fn improve(routing: &Routing, options: &Options, budget: usize) -> Option<Routing> {
    let memory = &routing.memory;
    let kept = memory
        .kept
        .as_ref()
        .filter(|_| memory.options == *options)?;
    let task = Task {
        whole: &routing.fabric,
        site: &memory.site,
        options,
        held: &routing.tables,
        closed: &[],
    };
    let chain = engine::chain(options);
    let healer = Healer {
        finisher: Finisher {
            task: &task,
            choice: chain.get(memory.failures.len())?,
            last: Some(routing),
            held: Held::Last,
        },
        routing,
        kept,
        budget,
    };
    let mut course = memory.course().clone();
    loop {
        let outcome = match course {
            Course::Settled | Course::Blocked { .. } => {
                memory.end.get_or_init(|| course);
                return None;
            }
            Course::Unjudged => healer.review(true),
            Course::Polished => healer.review(false),
            Course::Polishing { queue, done, share } => healer.polish(queue, done, share),
            Course::Moving {
                goal,
                done,
                total,
                share,
                after,
            } => healer.approach(goal, [done, total], share, after),
        };
        match outcome {
            Ok(step) => return Some(step),
            Err(next) => course = next,
        }
    }
}

/// A step, or the course to go on with where there is nothing to write.
type Outcome = Result<Routing, Course>;

struct Healer<'a> {
    finisher: Finisher<'a>,
    routing: &'a Routing,
    kept: &'a Kept,
    budget: usize,
}

impl Healer<'_> {
    /// Compares the routes with a cold start's, and chooses the course.
    fn review(&self, may_polish: bool) -> Outcome {
        let site = self.finisher.task.site;
        let cold = self.cold_start().ok_or(Course::Settled)?;
        let measure = |kept: &Kept| {
            let tables = match kept.variety {
                usize::MAX => kept.tables(),
                variety => lanes::follow_hosts(site, &kept.tables(), variety),
            };
            let judge = Judge::new(&site.fabric, &tables, None).map_err(|_| Course::Settled)?;
            let figures = bandwidths(&judge, &site.targets);
            Ok((
                figures.random_bandwidth.max(f64::EPSILON),
                figures.shift_bandwidth,
                figures.worst_shift_load,
            ))
        };
        let (given, best) = (measure(self.kept)?, measure(&cold)?);
        // Shifts tell only on a whole tree, where a cold start carries each with no link shared.
        let has_shifts =
            best.2 == 1 && self.kept.is_whole() && !self.kept.was_good && self.routing.lanes == 1;
        let share_of = |(random, shift, _): (f64, f64, u32)| {
            (random / best.0).min(if has_shifts { shift } else { 1.0 })
        };
        let share = share_of(given);
        if share >= GOOD_ENOUGH {
            return Err(Course::Settled);
        }
        if may_polish && !has_shifts {
            return Err(Course::polishing(site, &[], Some(share)));
        }
        // A cold start has other lanes, and connections that are open would not follow.
        if self.routing.lanes > 1 {
            return Err(Course::Blocked { share });
        }
        let towards = |goal: Kept, after: Course| Course::Moving {
            goal: Arc::new(goal),
            done: 0,
            total: site.targets.len(),
            share,
            after: Box::new(after),
        };
        let (method, _) = self.kept.present(site);
        if method.order.agrees_with(&cold.method.order, &site.graph) {
            return Err(towards(cold, Course::Settled));
        }
        let reordered = adopt::fill_gaps(
            site,
            (*cold.method).clone(),
            &self.kept.tables(),
            adopt::Idle::Mended,
        )
        .ok();
        let reordered = reordered.map(|adopted| self.kept.replaced(adopted.method, adopted.layout));
        if let Some(step) =
            reordered.and_then(|kept| self.step(kept, towards(cold.clone(), Course::Settled)))
        {
            return Ok(step);
        }
        if let Some(step) = self.step(cold, Course::Settled) {
            return Ok(step);
        }
        // The order cannot change safely, so the goal is the best that this one allows.
        let layout = Layout::fresh(Arc::clone(site), &method)
            .map_err(|Stranded| Course::Blocked { share })?;
        let goal = self.kept.replaced(method, layout);
        Err(match share_of(measure(&goal)?) {
            within if within >= GOOD_ENOUGH => towards(goal, Course::Settled),
            within if within > share + WORTHWHILE => {
                towards(goal, Course::Blocked { share: within })
            }
            _ => Course::Blocked { share },
        })
    }

    /// The engine's first routes that fit the lanes.
    fn cold_start(&self) -> Option<Kept> {
        let (Finisher { task, choice, .. }, held) = (self.finisher, Held::Nothing);
        let cold = Finisher {
            task,
            choice,
            last: None,
            held,
        };
        let mut attempts = (0..).map_while(|attempt| choice.start(task, attempt)?.ok());
        attempts.find_map(|laid| match choice.needs_lanes(&laid) {
            true => cold.judge(laid).ok()?.laid.kept,
            false => laid.kept,
        })
    }

    /// For routes on lanes: says whether those to one more LID fit the lanes that their pairs have.
    fn lane_keeper(&self) -> Option<impl FnMut(&Plan, &Target) -> bool> {
        let (routing, site) = (self.routing, self.finisher.task.site);
        let levels = routing.service_levels.as_deref()?;
        let mut traffic = Traffic::new(&site.fabric, &site.graph, &site.targets);
        traffic.lanes = Some(lanes::lasting(site, Some(levels), None));
        let ranks = vec![0; site.graph.channels.len()];
        let mut taken = traffic.guard(&routing.tables, routing.trees(), &ranks)?;
        Some(move |plan: &Plan, target: &Target| {
            let (mut turns, lid) = (Vec::new(), [target.lid].into_iter());
            traffic.for_each_turn(&plan.tables, lid, |_, turn| turns.push(turn));
            taken.admit(&turns)
        })
    }

    fn polish(&self, queue: Arc<[Target]>, done: usize, share: Option<f64>) -> Outcome {
        let (site, graph) = (self.finisher.task.site, &self.finisher.task.site.graph);
        let mut trees = [Tree::new(graph), Tree::new(graph)];
        let after = if share.is_some() {
            Course::Polished
        } else {
            Course::Unjudged
        };
        let (mut fits, old) = (self.lane_keeper(), self.kept.tables());
        let edited = self.edit(&queue[done..], |plan, target| {
            let has_moved = site.has(target) && plan.polish(target, &mut trees)?;
            if has_moved && fits.as_mut().is_some_and(|fits| !fits(plan, target)) {
                plan.remove_load(target, &mut trees[0]);
                plan.mend(target, &old, &[], &mut trees[0])?;
            }
            Ok(has_moved)
        });
        let Ok((Some(kept), count)) = edited else {
            return Err(after);
        };
        let course = match done + count {
            done if done < queue.len() => Course::Polishing { queue, done, share },
            _ => after,
        };
        self.step(kept, course.clone()).ok_or(course)
    }

    fn approach(
        &self,
        goal: Arc<Kept>,
        [done, total]: [usize; 2],
        share: f64,
        after: Box<Course>,
    ) -> Outcome {
        let site = self.finisher.task.site;
        let (mut tree, tables) = (Tree::new(&site.graph), goal.tables());
        let edited = self.edit(&site.targets[done..], |plan, target| {
            plan.remove_load(target, &mut tree);
            plan.mend(target, &tables, &[], &mut tree).map(|()| true)
        });
        let step = match edited {
            Ok((Some(kept), count)) if done + count < total => self.step(
                kept,
                Course::Moving {
                    goal,
                    done: done + count,
                    total,
                    share,
                    after,
                },
            ),
            Ok(_) => self.step(Arc::unwrap_or_clone(goal), *after),
            Err(Stranded) => None,
        };
        step.ok_or(Course::Blocked { share })
    }

    /// Lets `change` at one LID after another until the budget is spent. Returns the new routes if
    /// any entry changed, and how many LIDs had their turn.
    fn edit(
        &self,
        targets: &[Target],
        mut change: impl FnMut(&mut Plan, &Target) -> Result<bool, Stranded>,
    ) -> Result<(Option<Kept>, usize), Stranded> {
        let site = self.finisher.task.site;
        let (method, layout) = self.kept.present(site);
        let (mut plan, old) = (layout.reopen(&method), &layout.routes.tables[..]);
        let (mut blocks, mut count) = (HashSet::new(), 0);
        let block = |target: &Target| usize::from(target.lid) / BLOCK;
        for group in targets.chunk_by(|a, b| block(a) == block(b)) {
            for target in group {
                if change(&mut plan, target)? {
                    let differs =
                        |&at: &usize| plan.tables.port(at, target.lid) != old.port(at, target.lid);
                    blocks.extend((0..old.len()).filter(differs).map(|at| (at, block(target))));
                }
            }
            count += group.len();
            if blocks.len() >= self.budget.max(1) {
                break;
            }
        }
        let (routes, site) = (plan.into(), Arc::clone(site));
        Ok((
            (!blocks.is_empty()).then(|| self.kept.replaced(method, Layout { site, routes })),
            count,
        ))
    }

    /// `None` if these routes, or the way to them, are worse in any but balance.
    fn step(&self, kept: Kept, course: Course) -> Option<Routing> {
        let (old, task) = (self.routing, self.finisher.task);
        let mut laid = Laid::from(kept);
        laid.adopted = old.adopted && !matches!(course, Course::Settled);
        let judged = self.finisher.judge(laid).ok()?;
        let verdict = &judged.verdict;
        if !self.finisher.choice.accepts(verdict)
            || verdict.unreachable + verdict.stalled > old.verdict.unreachable + old.verdict.stalled
        {
            return None;
        }
        let warnings = Usable::new(task.whole, &task.options.intent).warnings;
        let step = self
            .finisher
            .conclude(judged, old.memory.failures.clone(), &warnings, course);
        (step.withdrawn == 0 && step.service_levels == old.service_levels).then_some(step)
    }
}
