//! Lanes for routes that would form credit loops on one.
//!
//! A connection uses one SL both ways, so all routes between two switches share a lane.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use crate::Routing;
use crate::fabric::{Target, table_length};
use crate::graph::Graph;
use crate::layout::{Site, trace};
use crate::order::Order;
use crate::usage::Usage;
use crate::verify::MAX_LANES;

pub(crate) struct Levels {
    /// The SL by first switch and destination LID.
    pub(crate) by_switch: Vec<Arc<[u8]>>,
    pub(crate) lanes: u8,
}

/// A set of turns that is kept free of cycles, with ranks that make all of them legal.
struct Lane<'a> {
    turns: Usage<'a>,
    ranks: Vec<u32>,
    /// Turns that were seen to close a cycle.
    refused: HashSet<(usize, usize)>,
    /// Scratch, by channel. All false between searches.
    seen: Vec<bool>,
}

impl Lane<'_> {
    /// Takes all of the turns, or none.
    fn admit(&mut self, turns: &[(usize, usize)]) -> bool {
        let is_refused = |turn: &(usize, usize)| {
            self.ranks[turn.0] > self.ranks[turn.1] && self.refused.contains(turn)
        };
        if turns.iter().any(is_refused) {
            return false;
        }
        for (done, &(held, next)) in turns.iter().enumerate() {
            if self.ranks[held] > self.ranks[next] && !self.reorder(held, next) {
                self.refused.insert((held, next));
                for &(held, next) in &turns[..done] {
                    self.turns.remove(held, next, 1);
                }
                return false;
            }
            self.turns.add(held, next, 1);
        }
        true
    }

    /// Puts `held` and what leads to it below `next` and what follows that, among the ranks that
    /// they hold. False if `next` leads to `held`.
    fn reorder(&mut self, held: usize, next: usize) -> bool {
        let (turns, ranks, graph) = (&self.turns, &self.ranks, self.turns.graph);
        let mut later = reach(&mut self.seen, next, held, |at| {
            let after = turns.after(at).map(|turn| turn.0);
            after.filter(|&other| ranks[other] <= ranks[held])
        });
        if later.contains(&held) {
            return false;
        }
        let mut earlier = reach(&mut self.seen, held, next, |at| {
            let entering = graph.entering(graph.channels[at].from());
            entering.filter(move |&other| ranks[other] > ranks[next] && turns.get(other, at) > 0)
        });
        earlier.sort_unstable_by_key(|&channel| ranks[channel]);
        later.sort_unstable_by_key(|&channel| ranks[channel]);
        earlier.append(&mut later);
        let mut places: Vec<u32> = earlier.iter().map(|&channel| ranks[channel]).collect();
        places.sort_unstable();
        for (channel, place) in earlier.into_iter().zip(places) {
            self.ranks[channel] = place;
        }
        true
    }
}

/// All that `start` leads to, or only some of it once `goal` is among it.
fn reach<I: Iterator<Item = usize>>(
    seen: &mut [bool],
    start: usize,
    goal: usize,
    onward: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut reached, mut done) = (vec![start], 0);
    while let Some(&at) = reached.get(done).filter(|_| !seen[goal]) {
        done += 1;
        reached.extend(onward(at).filter(|&next| !std::mem::replace(&mut seen[next], true)));
    }
    for &channel in &reached {
        seen[channel] = false;
    }
    reached
}

/// Two switches with hosts, the lower first.
struct Pair {
    ends: [usize; 2],
    lane: Option<u8>,
}

/// `None` if one lane is enough. A pair keeps the lane that it had in `old` where it can, since
/// its connections go on using that.
pub(crate) fn assign(
    site: &Site,
    tables: &[Arc<[u8]>],
    allowed: u8,
    old: Option<&Routing>,
) -> Result<Option<Levels>, String> {
    let graph = &site.graph;
    let mut hosts: Vec<Vec<&Target>> = vec![Vec::new(); graph.switches()];
    for target in site.targets.iter().filter(|each| each.is_host()) {
        hosts[target.switch].push(target);
    }
    let (mut turns, mut path) = (Vec::new(), Vec::new());
    let mut list_turns = |[a, b]: [usize; 2], turns: &mut Vec<(usize, usize)>| {
        turns.clear();
        for (source, home) in [(a, b), (b, a)] {
            for target in &hosts[home] {
                trace(graph, tables, source, target, &mut path);
                turns.extend(path.windows(2).map(|turn| (turn[0], turn[1])));
            }
        }
    };

    let allowed = usize::from(allowed).clamp(1, MAX_LANES);
    let ranks = Order::best(graph).0.ranks(graph);
    let new_lane = |_| Lane {
        turns: Usage::new(graph),
        ranks: ranks.clone(),
        refused: HashSet::new(),
        seen: vec![false; ranks.len()],
    };
    let mut lanes: Vec<Lane> = (0..allowed).map(new_lane).collect();
    let mut pairs = farthest_first(graph);
    if let Some(old) = old {
        let lane_of = old_lanes(site, old);
        for pair in &mut pairs {
            list_turns(pair.ends, &mut turns);
            let fits = |&lane: &u8| {
                lanes
                    .get_mut(usize::from(lane))
                    .is_some_and(|lane| lane.admit(&turns))
            };
            pair.lane = lane_of(pair.ends).filter(fits);
        }
    }
    for pair in pairs.iter_mut().filter(|pair| pair.lane.is_none()) {
        list_turns(pair.ends, &mut turns);
        let lane = lanes.iter_mut().position(|lane| lane.admit(&turns));
        pair.lane =
            Some(lane.ok_or_else(|| {
                format!("its routes need more lanes than the {allowed} it may use")
            })? as u8);
    }

    let Some(top @ 1..) = pairs.iter().filter_map(|pair| pair.lane).max() else {
        return Ok(None);
    };
    let mut by_switch = vec![vec![0; table_length(&site.targets)]; graph.switches()];
    for Pair { ends: [a, b], lane } in pairs {
        for (source, home) in [(a, b), (b, a)] {
            for target in &hosts[home] {
                by_switch[source][usize::from(target.lid)] = lane.unwrap_or(0);
            }
        }
    }
    let by_switch = by_switch.into_iter().map(Arc::from).collect();
    Ok(Some(Levels {
        by_switch,
        lanes: top + 1,
    }))
}

/// Long routes are the hardest to fit.
fn farthest_first(graph: &Graph) -> Vec<Pair> {
    let sources: Vec<usize> = (0..graph.switches())
        .filter(|&at| graph.hosts[at] > 0)
        .collect();
    let mut pairs = Vec::new();
    for (place, &a) in sources.iter().enumerate() {
        let distances = graph.distances(&[a]);
        pairs.extend(
            sources[place + 1..]
                .iter()
                .map(|&b| (Reverse(distances[b]), [a, b])),
        );
    }
    pairs.sort_unstable();
    pairs
        .into_iter()
        .map(|(_, ends)| Pair { ends, lane: None })
        .collect()
}

/// Looks up the lane that a pair had, if both of its switches had hosts.
fn old_lanes(site: &Site, old: &Routing) -> impl Fn([usize; 2]) -> Option<u8> {
    let was = |switch: &crate::Switch| {
        let index = old.fabric.find(switch.guid)?;
        let lid = old.fabric.switches[index]
            .ports
            .iter()
            .find_map(|peer| match peer {
                crate::Peer::Host { lid, .. } if lid.0 != 0 => Some(usize::from(lid.0)),
                _ => None,
            });
        Some((index, lid?))
    };
    let places: Vec<_> = site.fabric.switches.iter().map(was).collect();
    move |[a, b]| {
        let ((source, _), (_, lid)) = (places[a]?, places[b]?);
        Some(
            old.service_levels
                .as_ref()
                .map_or(0, |levels| levels[source][lid]),
        )
    }
}
