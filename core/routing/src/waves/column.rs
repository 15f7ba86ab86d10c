//! The change of one block number on all switches. A mask has a bit for each LID of the block.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use super::Block;
use super::traffic::Traffic;
use crate::BLOCK;
use crate::acyclic::Lanes;
use crate::fabric::Target;
use crate::graph::NONE;
use crate::tables::{Entries, block_of};

/// For this many waves a block goes whole or waits, unless none can go. That takes fewer writes.
const WHOLE_WAVES: usize = 8;

/// What decides whether packets may take a turn.
pub(super) enum Guard<'a, 'b> {
    None,
    /// By switch: no packet may climb once it has descended.
    Heights(&'a [usize]),
    /// Any turn that closes no cycle, or of those only the ones that rise in these ranks.
    Turns(&'a mut Lanes<'b>, Option<&'a [u32]>),
}

pub(super) struct Column<'a> {
    traffic: &'a Traffic<'a>,
    pub(super) block: usize,
    old: &'a [Arc<[u8]>],
    new: &'a [Arc<[u8]>],
    targets: [Option<&'a Target>; BLOCK],
    /// The switches that have entries yet to be sent, and which.
    waiting: Vec<(usize, u64)>,
    /// Whether entries change for LIDs that exist, for LIDs that have gone, and where they were in use.
    adds: bool,
    erases: bool,
    moves: bool,
    /// By switch: the entries that have been sent, and those of them that are confirmed.
    sent: Vec<u64>,
    done: Vec<u64>,
    /// By switch and LID: the lanes on which packets may come by. Only [`Guard::Turns`] keeps this.
    reached: Vec<[u8; BLOCK]>,
    /// What the entries on trial would add on some lanes: turns, and switches that a LID reaches.
    turns: Vec<(u8, usize, usize)>,
    reaches: Vec<(u8, usize, usize)>,
    /// By switch: the last search that came by.
    seen: Vec<u32>,
    search: u32,
    stack: Vec<(usize, u32)>,
}

/// The worst that can befall a packet.
#[derive(PartialEq)]
enum Fate {
    Arrives,
    Lost,
    Forbidden,
}

fn bits(mask: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

impl<'a> Column<'a> {
    pub(super) fn new(
        traffic: &'a Traffic,
        block: usize,
        switches: &[usize],
        old: &'a [Arc<[u8]>],
        new: &'a [Arc<[u8]>],
    ) -> Self {
        let (mut targets, [mut adds, mut erases, mut moves]) = ([None; BLOCK], [false; 3]);
        let first = |block: usize| {
            traffic
                .targets
                .partition_point(|each| usize::from(each.lid) < block * BLOCK)
        };
        for target in &traffic.targets[first(block)..first(block + 1)] {
            targets[usize::from(target.lid) % BLOCK] = Some(target);
        }
        let differences = |&switch: &usize| {
            let (held, wanted) = (block_of(&old[switch], block), block_of(&new[switch], block));
            let mask =
                (0..BLOCK).fold(0, |mask, at| mask | u64::from(held[at] != wanted[at]) << at);
            for at in bits(mask) {
                let is_gone = targets[at].is_none();
                (adds, erases) = (adds || !is_gone, erases || is_gone);
                moves |= !is_gone && held[at] != NO_ROUTE;
            }
            (switch, mask)
        };
        let waiting = switches.iter().map(differences).collect();
        Self {
            traffic,
            block,
            old,
            new,
            targets,
            waiting,
            adds,
            erases,
            moves,
            sent: vec![0; old.len()],
            done: vec![0; old.len()],
            reached: Vec::new(),
            turns: Vec::new(),
            reaches: Vec::new(),
            seen: vec![0; old.len()],
            search: 0,
            stack: Vec::new(),
        }
    }

    /// Whether these only fill empty entries, or only erase LIDs that are gone. Any mix then holds a
    /// part of the new routes, or of the old, and nothing else.
    pub(super) fn are_harmless(columns: &[Self]) -> bool {
        let any = |does: fn(&Self) -> bool| columns.iter().any(does);
        !(any(|it| it.moves) || any(|it| it.adds) && any(|it| it.erases))
    }

    pub(super) fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// As many waves as are safe.
    pub(super) fn run(&mut self, guard: Guard) -> Vec<Vec<Block>> {
        self.run_some(guard, u64::MAX)
    }

    /// The same for the LIDs in `only`.
    pub(super) fn run_some(&mut self, mut guard: Guard, only: u64) -> Vec<Vec<Block>> {
        let is_free = !self.moves && !matches!(guard, Guard::Turns(..));
        let mut waves = Vec::new();
        while self.waiting.iter().any(|each| each.1 & only != 0) {
            if matches!(guard, Guard::Turns(..)) {
                self.find_reached();
            }
            let moving = if is_free { 0 } else { self.moving() };
            let mut waiting = std::mem::take(&mut self.waiting);
            let mut is_sent = false;
            for (switch, mask) in &mut waiting {
                if *mask & only != 0
                    && (is_free || self.admits(*switch, *mask & only, moving, &mut guard))
                {
                    self.sent[*switch] |= *mask & only;
                    *mask &= !only;
                    is_sent = true;
                }
            }
            if !is_sent || waves.len() >= WHOLE_WAVES {
                for (switch, mask) in &mut waiting {
                    for bit in bits(*mask & only).map(|at| 1 << at) {
                        if self.admits(*switch, bit, moving, &mut guard) {
                            self.sent[*switch] |= bit;
                            *mask &= !bit;
                        }
                    }
                }
            }
            let wave: Vec<Block> = waiting
                .iter()
                .filter_map(|each| self.confirm(each.0))
                .collect();
            waiting.retain(|each| each.1 != 0);
            self.waiting = waiting;
            if wave.is_empty() {
                break;
            }
            waves.push(wave);
        }
        waves
    }

    /// The write that carries what has been sent to a switch, if that is news.
    fn confirm(&mut self, switch: usize) -> Option<Block> {
        let sent = self.sent[switch];
        if std::mem::replace(&mut self.done[switch], sent) == sent {
            return None;
        }
        let (mut entries, wanted) = (
            block_of(&self.old[switch], self.block),
            block_of(&self.new[switch], self.block),
        );
        bits(sent).for_each(|at| entries[at] = wanted[at]);
        Some(Block {
            switch,
            block: self.block as u16,
            entries,
            waits_for_all: false,
        })
    }

    /// The LIDs for which some switch has yet to get a route.
    fn moving(&self) -> u64 {
        let lid = |at: usize| (self.block * BLOCK + at) as u16;
        self.waiting.iter().fold(0, |moving, &(switch, mask)| {
            let routed =
                bits(mask & !moving).filter(|&at| self.new.port(switch, lid(at)) != NO_ROUTE);
            routed.fold(moving, |moving, at| moving | 1 << at)
        })
    }

    fn find_reached(&mut self) {
        let mut reached = vec![[0; BLOCK]; self.old.len()];
        let changing = self.waiting.iter().fold(0, |all, each| all | each.1);
        for at in bits(changing) {
            let lid = (self.block * BLOCK + at) as u16;
            self.traffic.follow(
                lid,
                |switch| self.ports(switch, lid)[0],
                |switch, lane, _| {
                    let is_new = lane & !reached[switch][at] != 0;
                    reached[switch][at] |= lane;
                    is_new
                },
            );
        }
        self.reached = reached;
    }

    /// The ports that a switch may be using.
    #[inline]
    fn ports(&self, switch: usize, lid: u16) -> [u8; 2] {
        [self.done[switch], self.sent[switch]].map(|mask| {
            match mask >> (usize::from(lid) % BLOCK) & 1 {
                0 => self.old.port(switch, lid),
                _ => self.new.port(switch, lid),
            }
        })
    }

    /// Whether these entries can join the wave in flight. If so, the guard has taken their turns.
    fn admits(&mut self, switch: usize, mask: u64, moving: u64, guard: &mut Guard) -> bool {
        self.turns.clear();
        self.reaches.clear();
        let is_safe = bits(mask).all(|at| match self.targets[at] {
            Some(target) => self.is_safe(switch, target, moving >> at & 1 != 0, guard),
            None => true,
        });
        let Guard::Turns(taken, ranks) = guard else {
            return is_safe;
        };
        let falls = |ranks: &[u32]| self.turns.iter().any(|turn| ranks[turn.1] > ranks[turn.2]);
        if !is_safe || ranks.is_some_and(falls) || !taken.admit(&self.turns) {
            return false;
        }
        for &(lanes, switch, at) in &self.reaches {
            self.reached[switch][at] |= lanes;
        }
        true
    }

    fn is_safe(&mut self, switch: usize, target: &Target, is_moving: bool, guard: &Guard) -> bool {
        let (graph, lid) = (self.traffic.graph, target.lid);
        let channel = graph.behind(switch, self.new.port(switch, lid));
        let works = |column: &mut Self| {
            column.explore((switch, NONE), usize::MAX, target, &Guard::None) == Fate::Arrives
        };
        let Some(far) = graph
            .channels
            .get(channel as usize)
            .map(|channel| channel.to())
        else {
            // A route that must end does so only once the others have left it.
            return switch == target.switch || !is_moving || !works(self);
        };
        let at = usize::from(lid) % BLOCK;
        let guard = match guard {
            Guard::Turns(..) if self.reached[switch][at] == 0 => &Guard::None,
            guard => guard,
        };
        let feeds = |column: &Self, held: usize| {
            let before = graph.channels[held];
            column.ports(before.from(), lid).contains(&before.port)
        };
        match guard {
            Guard::None => {}
            Guard::Heights(heights) => {
                let is_above = |other: usize| heights[other] > heights[switch];
                let old = graph
                    .channels
                    .get(graph.behind(switch, self.old.port(switch, lid)) as usize);
                let descends_here =
                    |held: usize| is_above(graph.channels[held].from()) && feeds(self, held);
                if is_above(far)
                    && !old.is_some_and(|old| is_above(old.to()))
                    && graph.entering(switch).any(descends_here)
                {
                    return false;
                }
            }
            Guard::Turns(..) => {
                for held in graph.entering(switch) {
                    let lanes = self.reached[graph.channels[held].from()][at];
                    if lanes != 0 && feeds(self, held) {
                        self.turns.push((lanes, held, channel as usize));
                    }
                }
            }
        }
        match self.explore((far, channel), switch, target, guard) {
            Fate::Arrives => true,
            Fate::Lost => !works(self),
            Fate::Forbidden => false,
        }
    }

    /// Follows every way from a switch and the channel into it. Meeting `origin` closes a loop.
    fn explore(
        &mut self,
        start: (usize, u32),
        origin: usize,
        target: &Target,
        guard: &Guard,
    ) -> Fate {
        let (graph, place) = (self.traffic.graph, usize::from(target.lid) % BLOCK);
        let lanes = self.reached.get(origin).map_or(0, |lanes| lanes[place]);
        self.search += 1;
        self.stack.clear();
        self.stack.push(start);
        let (mut is_lost, mut arrives) = (false, false);
        while let Some((at, held)) = self.stack.pop() {
            if at == origin {
                return Fate::Forbidden;
            }
            let is_new = std::mem::replace(&mut self.seen[at], self.search) != self.search;
            if is_new && matches!(guard, Guard::Turns(..)) {
                self.reaches.push((lanes, at, place));
            }
            let ports = self.ports(at, target.lid);
            for &port in &ports[usize::from(ports[0] == ports[1])..] {
                let next = graph.behind(at, port);
                let Some(channel) = graph.channels.get(next as usize) else {
                    let is_home = (at, port) == (target.switch, target.port);
                    (arrives, is_lost) = (arrives || is_home, is_lost || !is_home);
                    continue;
                };
                match guard {
                    Guard::None => {}
                    Guard::Heights(heights) => {
                        let from = graph.channels[held as usize].from();
                        if heights[at] < heights[from].min(heights[channel.to()]) {
                            return Fate::Forbidden;
                        }
                    }
                    Guard::Turns(..) => self.turns.push((lanes, held as usize, next as usize)),
                }
                self.stack.extend(is_new.then_some((channel.to(), next)));
            }
        }
        match (arrives, is_lost) {
            (_, true) => Fate::Lost,
            (true, false) => Fate::Arrives,
            // It circles among entries that no packet has reached so far.
            (false, false) => Fate::Forbidden,
        }
    }
}
