//! Turns that are added one by one, and may never close a cycle.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use crate::usage::Usage;

/// The ranks nearest to `wanted` that make all of the turns legal. `None` if they hold a cycle.
pub(crate) fn sort(wanted: &[u32], turns: &Usage) -> Option<Vec<u32>> {
    let mut waits = vec![0u32; wanted.len()];
    for (_, next, _) in turns.all() {
        waits[next] += 1;
    }
    let entry = |channel: usize| Reverse((wanted[channel], channel));
    let mut ready: BinaryHeap<_> = (0..wanted.len())
        .filter(|&at| waits[at] == 0)
        .map(entry)
        .collect();
    let mut ranks = vec![0; wanted.len()];
    for rank in 0..wanted.len() as u32 {
        let Reverse((_, held)) = ready.pop()?;
        ranks[held] = rank;
        for (next, _) in turns.after(held) {
            waits[next] -= 1;
            ready.extend((waits[next] == 0).then(|| entry(next)));
        }
    }
    Some(ranks)
}

/// A set of turns that is kept free of cycles, with ranks that make all of them legal.
pub(crate) struct Acyclic<'a> {
    turns: Usage<'a>,
    ranks: Vec<u32>,
    /// Turns that were seen to close a cycle.
    refused: HashSet<(usize, usize)>,
    /// Scratch, by channel. All false between searches.
    seen: Vec<bool>,
}

impl<'a> Acyclic<'a> {
    /// `None` if the turns hold a cycle. It works fastest if most turns to come rise in `wanted`.
    pub(crate) fn new(turns: Usage<'a>, wanted: &[u32]) -> Option<Self> {
        let ranks = sort(wanted, &turns)?;
        Some(Self {
            turns,
            seen: vec![false; ranks.len()],
            ranks,
            refused: HashSet::new(),
        })
    }

    /// Takes all of the turns, or none.
    pub(crate) fn admit(&mut self, turns: &[(usize, usize)]) -> bool {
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

/// The same for each lane.
pub(crate) struct Lanes<'a>(Vec<Acyclic<'a>>);

impl<'a> Lanes<'a> {
    pub(crate) fn new(turns: Vec<Usage<'a>>, wanted: &[u32]) -> Option<Self> {
        let lanes = turns.into_iter().map(|turns| Acyclic::new(turns, wanted));
        lanes.collect::<Option<_>>().map(Self)
    }

    /// Takes all of the turns, or none. Each comes with a bit for every lane that it is on.
    pub(crate) fn admit(&mut self, turns: &[(u8, usize, usize)]) -> bool {
        let on = |lane: usize| {
            let turns = turns.iter().filter(move |turn| turn.0 >> lane & 1 != 0);
            turns.map(|turn| (turn.1, turn.2))
        };
        let refuses =
            |(lane, taken): (usize, &mut Acyclic)| !taken.admit(&Vec::from_iter(on(lane)));
        let Some(refusing) = self.0.iter_mut().enumerate().position(refuses) else {
            return true;
        };
        for (lane, taken) in self.0[..refusing].iter_mut().enumerate() {
            on(lane).for_each(|(held, next)| taken.turns.remove(held, next, 1));
        }
        false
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
