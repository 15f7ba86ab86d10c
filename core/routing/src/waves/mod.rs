//! The order of writes. The blocks of one wave land in any order, so while it is in flight each of
//! its switches may act on either table. An entry joins the first wave in which that is safe.
//!
//! While old and new routes keep to one up/down order, such a wave always exists. Otherwise the
//! turns are weighed one by one, or else the order changes in stages. What still finds no safe wave
//! is withdrawn before it is laid anew.

mod column;
mod origin;
mod stages;
mod traffic;

use std::sync::Arc;

use rayon::prelude::*;
use rsm_wire::NO_ROUTE;

use self::column::{Column, Guard};
pub(crate) use self::origin::{is_apart, origin};
pub(crate) use self::stages::Ends;
pub(crate) use self::traffic::Traffic;
use crate::order::Order;
use crate::tables::{Tables, block_of, changed_blocks};
use crate::{BLOCK, Forest};

/// How often the turns that have fallen out of use are struck off, to make room for more.
const MOST_ROUNDS: usize = 32;

/// One write of 64 entries of one switch's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block {
    /// An index into [`crate::Fabric::switches`].
    pub switch: usize,
    pub block: u16,
    /// The block's last write has the final table's entries. Earlier ones have others.
    pub entries: [u8; BLOCK],
    /// Whether it also depends on the earlier waves' blocks of other numbers, which is rare.
    pub waits_for_all: bool,
}

#[derive(Default)]
pub(crate) struct Schedule {
    pub(crate) waves: Vec<Vec<Block>>,
    /// Whether some turns on the way may break the new order.
    pub(crate) leaves_order: bool,
    /// Whether even the multicast links that stay must rest meanwhile.
    pub(crate) pauses_multicast: bool,
    /// The entries that drop their packets for a while.
    pub(crate) withdrawn: usize,
}

/// What keeps the mixes of old and new tables free of credit loops.
pub(crate) struct Rule<'a> {
    /// By switch: the new up/down order.
    pub(crate) heights: &'a [usize],
    /// Whether the old routes are known to keep to it.
    pub(crate) holds_already: bool,
    /// Whether they may have carried traffic round a credit loop all along.
    pub(crate) may_loop_already: bool,
    /// Whether the new ones are known to keep to it.
    pub(crate) holds_after: bool,
    /// The multicast links that carry packets throughout.
    pub(crate) trees: &'a dyn Fn() -> Forest,
    /// `None` where the switches cannot be given other tables on the way.
    pub(crate) ends: &'a dyn Fn() -> Option<Ends<'a>>,
}

/// Without a rule, only forwarding loops and lost routes are kept out.
pub(crate) fn order(
    traffic: &Traffic,
    rule: Option<Rule>,
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
) -> Schedule {
    let mut columns = columns(traffic, old, new);
    let Some(rule) = rule.filter(|_| !Column::are_harmless(&columns)) else {
        return unguarded(traffic, old, new, columns);
    };
    let heights = rule.heights;
    let ranks = || Order::of_heights(heights).ranks(traffic.graph);
    let holds = |tables| traffic.turns(tables).forbidden(&ranks()) == 0.0;
    let has_one_lane = traffic.lanes.is_none();
    let holds_after = has_one_lane && (rule.holds_after || holds(new));
    if holds_after
        && (rule.holds_already || holds(old))
        && let Some(waves) = in_order(&mut columns, heights)
    {
        return Schedule {
            waves,
            ..Schedule::default()
        };
    }
    let (ranks, trees) = (ranks(), (rule.trees)());
    // Routes that were cut short left tables of one order, and trees of another.
    if traffic.guard(old, &trees, &ranks).is_some() {
        return reorder(traffic, &rule, holds_after, &trees, old, new);
    }
    let mut schedule = Schedule::default();
    if traffic.guard(old, &Forest::default(), &ranks).is_some() {
        schedule = reorder(traffic, &rule, holds_after, &Forest::default(), old, new);
    } else if rule.may_loop_already {
        // The sooner they go the better.
        schedule = unguarded(traffic, old, new, self::columns(traffic, old, new));
    } else {
        // Switches that could not be seen or written have left turns that a write could join up.
        schedule.withdraw(traffic, old, new);
    }
    Schedule {
        leaves_order: true,
        pauses_multicast: true,
        ..schedule
    }
}

/// The waves between routes that keep to no one order, beside these multicast links.
fn reorder(
    traffic: &Traffic,
    rule: &Rule,
    holds_after: bool,
    trees: &Forest,
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
) -> Schedule {
    let (heights, has_one_lane) = (rule.heights, traffic.lanes.is_none());
    let ranks = Order::of_heights(heights).ranks(traffic.graph);
    let first = turn_by_turn(traffic, (&ranks, trees), old, new, !has_one_lane);
    if first.withdrawn == 0 || !has_one_lane {
        return first;
    }
    let second = turn_by_turn(traffic, (&ranks, trees), old, new, true);
    let best = std::cmp::min_by_key(first, second, |schedule| schedule.withdrawn);
    let ends = (best.withdrawn > 0 && holds_after)
        .then(rule.ends)
        .flatten();
    let staged = ends.and_then(|ends| stages::lead(traffic, (&ends, heights, trees), old, new));
    staged.unwrap_or(best)
}

/// The waves between routes that both keep to these heights.
fn in_order(columns: &mut [Column], heights: &[usize]) -> Option<Vec<Vec<Block>>> {
    let run = |column: &mut Column| column.run(Guard::Heights(heights));
    let waves = side_by_side(columns.par_iter_mut().map(run).collect());
    columns.iter().all(Column::is_done).then_some(waves)
}

fn unguarded(
    traffic: &Traffic,
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
    mut columns: Vec<Column>,
) -> Schedule {
    let waves = side_by_side(
        columns
            .par_iter_mut()
            .map(|column| column.run(Guard::None))
            .collect(),
    );
    let mut schedule = Schedule {
        waves,
        ..Schedule::default()
    };
    if !columns.iter().all(Column::is_done) {
        let now = applied(old, new, &schedule.waves);
        schedule.withdraw(traffic, &now, new);
    }
    schedule
}

/// With `at_once`, every LID moves as soon as it can. Otherwise the routes that break the new order
/// go first, before new turns can bar their way.
fn turn_by_turn(
    traffic: &Traffic,
    (ranks, trees): (&[u32], &Forest),
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
    at_once: bool,
) -> Schedule {
    let mut schedule = Schedule {
        leaves_order: true,
        ..Schedule::default()
    };
    let mut now = old.to_vec();
    for _ in 0..MOST_ROUNDS {
        let mut columns = columns(traffic, &now, new);
        let urgent = if at_once {
            Default::default()
        } else {
            traffic.out_of_order(&now, ranks)
        };
        let Some(mut turns) = traffic.guard(&now, trees, ranks) else {
            break;
        };
        // A turn that breaks the new order may bar the way of one that must come, so it is a last resort.
        let mut run = |ranks, only: Option<u64>, column: &mut Column| {
            column.run_some(Guard::Turns(&mut turns, ranks), only.unwrap_or(u64::MAX))
        };
        let mut waves = Vec::new();
        let ranks = Some(ranks).filter(|_| traffic.lanes.is_none());
        for (ranks, only) in [(ranks, Some(&urgent)), (ranks, None), (None, None)] {
            let mask =
                |column: &Column| only.map(|masks| masks.get(&column.block).copied().unwrap_or(0));
            if waves.is_empty() {
                waves = side_by_side(
                    columns
                        .iter_mut()
                        .map(|column| run(ranks, mask(column), column))
                        .collect(),
                );
            }
        }
        if columns.iter().all(Column::is_done) {
            schedule.follow(waves);
            return schedule;
        }
        if waves.is_empty() {
            break;
        }
        now = applied(&now, new, &waves);
        schedule.follow(waves);
    }
    schedule.withdraw(traffic, &now, new);
    schedule
}

impl Schedule {
    /// Adds waves that wait for all so far.
    fn follow(&mut self, mut waves: Vec<Vec<Block>>) {
        for block in waves.iter_mut().take(1).flatten() {
            block.waits_for_all = !self.waves.is_empty();
        }
        self.waves.append(&mut waves);
    }

    /// Clears every entry that has yet to change, and then fills them. The first wave leaves a part
    /// of the present routes and the second a part of the new ones, so neither can close a loop.
    fn withdraw(&mut self, traffic: &Traffic, now: &[Arc<[u8]>], new: &[Arc<[u8]>]) {
        let (mut clearing, mut filling) = (Vec::new(), Vec::new());
        for (switch, (now, new)) in now.iter().zip(new).enumerate() {
            for block in changed_blocks(now, new) {
                let (held, wanted) = (block_of(now, block), block_of(new, block));
                let common = std::array::from_fn(|at| {
                    if held[at] == wanted[at] {
                        held[at]
                    } else {
                        NO_ROUTE
                    }
                });
                let is_live = |&at: &usize| {
                    common[at] != held[at]
                        && traffic.graph.behind(switch, held[at]) != crate::graph::NONE
                };
                self.withdrawn += (0..BLOCK).filter(is_live).count();
                let write = |entries| Block {
                    switch,
                    block: block as u16,
                    entries,
                    waits_for_all: false,
                };
                clearing.extend((common != held).then(|| write(common)));
                filling.extend((common != wanted).then(|| write(wanted)));
            }
        }
        for wave in [clearing, filling]
            .into_iter()
            .filter(|wave| !wave.is_empty())
        {
            self.follow(vec![wave]);
        }
    }
}

/// Blocks of different numbers share no LID, so each number has waves of its own.
fn columns<'a>(
    traffic: &'a Traffic,
    old: &'a [Arc<[u8]>],
    new: &'a [Arc<[u8]>],
) -> Vec<Column<'a>> {
    let mut changed = vec![Vec::new(); length(new) / BLOCK];
    for (switch, (old, new)) in old.iter().zip(new).enumerate() {
        changed_blocks(old, new).for_each(|block| changed[block].push(switch));
    }
    let changed = changed.iter().enumerate().filter(|each| !each.1.is_empty());
    changed
        .map(|(block, switches)| Column::new(traffic, block, switches, old, new))
        .collect()
}

fn length(tables: &[Arc<[u8]>]) -> usize {
    tables.iter().map(|table| table.len()).max().unwrap_or(0)
}

fn side_by_side(columns: Vec<Vec<Vec<Block>>>) -> Vec<Vec<Block>> {
    let mut all = Vec::new();
    for waves in columns {
        all.resize(all.len().max(waves.len()), Vec::new());
        for (all, mut wave) in all.iter_mut().zip(waves) {
            all.append(&mut wave);
        }
    }
    all
}

/// `old` after these waves on the way to `new`.
fn applied(old: &[Arc<[u8]>], new: &[Arc<[u8]>], waves: &[Vec<Block>]) -> Vec<Arc<[u8]>> {
    let mut tables = Tables::from_old(old, length(new));
    for block in waves.iter().flatten() {
        for (lid, port) in (usize::from(block.block) * BLOCK..).zip(block.entries) {
            tables.set(block.switch, lid as u16, port);
        }
    }
    tables.finish()
}
