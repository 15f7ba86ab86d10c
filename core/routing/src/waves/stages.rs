//! A way from one up/down order to any other that loses no packet.
//!
//! Routes that keep off the cables whose slope is about to turn are legal both before and after. So
//! each stage moves routes off some cables, within its order, and then turns those cables over.

use std::collections::VecDeque;
use std::sync::Arc;

use super::traffic::{self, Traffic};
use super::{Schedule, columns, in_order, length};
use crate::graph::{Graph, NONE};
use crate::order::Order;
use crate::plan::{Detours, Plan};
use crate::tables::Tables;
use crate::tree::{BARRED, Tree};
use crate::usage::Usage;
use crate::{Exit, Fabric, Forest, Peer};

/// What the stages lead from and to. Heights are by switch.
pub(crate) struct Ends<'a> {
    /// Those that the old routes are likely to keep to.
    pub(crate) old_heights: Vec<usize>,
    /// With the cables that the new routes may use.
    pub(crate) usable: &'a Fabric,
}

/// `None` if the old routes are in no up/down order.
pub(super) fn lead(
    traffic: &Traffic,
    (ends, goal, trees): (&Ends, &[usize], &Forest),
    old: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
) -> Option<Schedule> {
    let graph = &Graph::new(&in_service(traffic.fabric, ends.usable, old));
    if graph.islands.iter().any(|&it| it != graph.islands[0]) {
        return None;
    }
    let mut traffic = traffic.clone();
    traffic.graph = graph;
    let first = Order::of_heights(&ends.old_heights).bent_to(&traffic.turns(old))?;
    let (mut heights, mut now) = (first.heights(graph)?, old.to_vec());
    let mut multicast = Usage::new(graph);
    trees.add_turns(&mut multicast);
    let mut schedule = Schedule {
        leaves_order: true,
        ..Schedule::default()
    };
    loop {
        let order = Order::of_heights(&heights);
        let stage = (!order.agrees_with(&Order::of_heights(goal), graph))
            .then(|| toward(graph, &heights, goal));
        let tables = match &stage {
            Some((_, turning)) => vacated(&traffic, &order, turning, &now, length(new))?,
            None => new.to_vec(),
        };
        schedule.follow(in_order(&mut columns(&traffic, &now, &tables), &heights)?);
        schedule.pauses_multicast |= !order.allows(&multicast);
        let Some((next, _)) = stage else {
            return Some(schedule);
        };
        (heights, now) = (next, tables);
    }
}

/// `whole` without the cables that were drained before and stay so.
fn in_service(whole: &Fabric, usable: &Fabric, old: &[Arc<[u8]>]) -> Fabric {
    let mut fabric = whole.clone();
    for (switch, owner) in fabric.switches.iter_mut().enumerate() {
        for (port, peer) in (0..=u8::MAX).zip(&mut owner.ports) {
            let near = Exit { switch, port };
            let is_idle = |end: Exit| !old[end.switch].contains(&end.port);
            if usable.switches[switch].peer(port) == Peer::None
                && near
                    .far_end(whole)
                    .is_some_and(|far| is_idle(near) && is_idle(far))
            {
                *peer = Peer::None;
            }
        }
    }
    fabric
}

/// The next order, and the channels that routes must leave first. Each switch but the top keeps a
/// way up that is not among those.
fn toward(graph: &Graph, heights: &[usize], goal: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let falling = |heights: &[usize]| {
        let mut switches = Vec::from_iter(0..heights.len());
        switches.sort_by_key(|&switch| std::cmp::Reverse(heights[switch]));
        switches
    };
    let (now, wanted) = (falling(heights), falling(goal));
    let has_its_top = now[0] == wanted[0];
    let mut is_raised = vec![false; now.len()];
    let mut next = match has_its_top {
        true => vec![now[0]],
        false => climb(graph, heights, wanted[0], now[0]),
    };
    next.iter().for_each(|&switch| is_raised[switch] = true);
    // No route turns on the way from the old top to the new, so they may stay on it.
    let spine = next.clone();
    for &switch in wanted[1..].iter().filter(|_| has_its_top) {
        let stays_above =
            |&other: &usize| heights[other] > heights[switch] && goal[other] > goal[switch];
        let mut above = graph.neighbours(switch).filter(stays_above).peekable();
        if above.peek().is_some() && above.all(|other| is_raised[other]) {
            is_raised[switch] = true;
            next.push(switch);
        }
    }
    next.extend(now.iter().filter(|&&switch| !is_raised[switch]));
    let mut after = vec![0; next.len()];
    for (height, &switch) in next.iter().rev().enumerate() {
        after[switch] = height;
    }
    let must_be_left = |&at: &usize| {
        let (from, to) = (graph.channels[at].from(), graph.channels[at].to());
        (heights[from] < heights[to]) != (after[from] < after[to])
            && !spine
                .windows(2)
                .any(|pair| pair == [from, to] || pair == [to, from])
    };
    let turning = (0..graph.channels.len()).filter(must_be_left).collect();
    (after, turning)
}

/// The switches of a shortest way up from `start` to `top`.
fn climb(graph: &Graph, heights: &[usize], start: usize, top: usize) -> Vec<usize> {
    let (mut above, mut queue) = (vec![NONE; heights.len()], VecDeque::from([top]));
    while let Some(at) = queue.pop_front() {
        for next in graph.neighbours(at) {
            if heights[next] < heights[at] && above[next] == NONE {
                above[next] = at as u32;
                queue.push_back(next);
            }
        }
    }
    std::iter::successors(Some(start), |&at| (at != top).then(|| above[at] as usize)).collect()
}

/// `tables` with no route on the `turning` channels, and none to a LID that has gone.
fn vacated(
    traffic: &Traffic,
    order: &Order,
    turning: &[usize],
    tables: &[Arc<[u8]>],
    length: usize,
) -> Option<Vec<Arc<[u8]>>> {
    let (graph, mut edited) = (traffic.graph, Tables::from_old(tables, length));
    let gone = traffic::lids(tables).filter(|&lid| traffic.target(lid).is_none());
    gone.for_each(|lid| edited.erase(lid));
    let mut ranks = order.ranks(graph);
    turning.iter().for_each(|&channel| ranks[channel] = BARRED);
    let mut plan = Plan::new(graph, ranks, edited, traffic.targets, Detours::Allowed);
    let mut tree = Tree::new(graph);
    for target in traffic.targets {
        plan.mend(target, tables, &[], &mut tree).ok()?;
    }
    Some(plan.tables.finish())
}
