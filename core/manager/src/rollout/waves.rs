//! Which table writes of a routing may go now. A write waits only for those that it depends on.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rsm_routing::{BLOCK, Block};
use rsm_wire::NO_ROUTE;

#[derive(Default)]
pub(super) struct Waves {
    /// By block number.
    chains: BTreeMap<u16, Chain>,
    /// By wave: its writes that are not confirmed.
    open: Vec<usize>,
    /// By switch and block: what it is to hold for now, and whether that is a write which is awaited.
    staged: BTreeMap<(usize, u16), ([u8; BLOCK], bool)>,
}

#[derive(Default)]
struct Chain {
    waiting: VecDeque<(usize, Vec<Block>)>,
    /// The wave in flight, and its writes that are not confirmed.
    in_flight: (usize, usize),
}

impl Waves {
    /// They start from the tables in `origin`.
    pub(super) fn new(origin: &[Arc<[u8]>], all: &[Vec<Block>]) -> Self {
        let mut waves = Self::default();
        for (wave, writes) in all.iter().enumerate() {
            waves.open.push(writes.len());
            for write in writes {
                let mut held = origin[write.switch]
                    .iter()
                    .skip(usize::from(write.block) * BLOCK);
                let held = std::array::from_fn(|_| held.next().copied().unwrap_or(NO_ROUTE));
                waves
                    .staged
                    .insert((write.switch, write.block), (held, false));
                let waiting = &mut waves.chains.entry(write.block).or_default().waiting;
                match waiting.back_mut().filter(|(last, _)| *last == wave) {
                    Some((_, writes)) => writes.push(*write),
                    None => waiting.push_back((wave, vec![*write])),
                }
            }
        }
        waves
    }

    pub(super) fn is_done(&self) -> bool {
        self.chains.is_empty()
    }

    /// What a block should hold now, unless it is in no wave, and whether a wave waits for that.
    pub(super) fn staged(&self, switch: usize, block: u16) -> Option<&([u8; BLOCK], bool)> {
        self.staged.get(&(switch, block))
    }

    /// Says whether that may let more writes go.
    pub(super) fn confirm(
        &mut self,
        switch: usize,
        holds: impl Fn(u16, &[u8; BLOCK]) -> bool,
    ) -> bool {
        let mut has_freed = false;
        for (&(_, block), staged) in self.staged.range_mut((switch, 0)..=(switch, u16::MAX)) {
            if let (entries, is_awaited @ true) = staged
                && holds(block, entries)
                && let Some(Chain {
                    in_flight: (wave, left),
                    ..
                }) = self.chains.get_mut(&block)
            {
                (*is_awaited, *left) = (false, *left - 1);
                self.open[*wave] -= 1;
                has_freed |= *left == 0;
            }
        }
        has_freed
    }

    /// Lets go the writes that wait for nothing, and returns their switches.
    pub(super) fn release(&mut self) -> Vec<usize> {
        let first_open = self.open.iter().position(|&left| left > 0);
        let mut switches = Vec::new();
        self.chains.retain(|&block, chain| {
            let is_free = |(wave, writes): &mut (usize, Vec<Block>)| {
                first_open == Some(*wave) || !writes.iter().any(|write| write.waits_for_all)
            };
            if chain.in_flight.1 == 0
                && let Some((wave, writes)) = chain.waiting.pop_front_if(is_free)
            {
                chain.in_flight = (wave, writes.len());
                for write in writes {
                    self.staged
                        .insert((write.switch, block), (write.entries, true));
                    switches.push(write.switch);
                }
            }
            chain.in_flight.1 > 0 || !chain.waiting.is_empty()
        });
        if self.is_done() {
            *self = Self::default();
        }
        switches
    }
}
