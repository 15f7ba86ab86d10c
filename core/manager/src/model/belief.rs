//! What the manager takes a device to hold, and how sure it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use rsm_routing::BLOCK;
use rsm_wire::{Lid, MulticastBlock, NO_ROUTE};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Trust {
    /// Never read, or a Set may or may not have landed.
    #[default]
    Unknown,
    InFlight,
    Confirmed,
}

/// The value that a device last showed, and whether that still counts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Belief<T> {
    last: T,
    trust: Trust,
}

impl<T> Belief<T> {
    pub(crate) fn confirmed(&self) -> Option<&T> {
        (self.trust == Trust::Confirmed).then_some(&self.last)
    }

    pub(crate) fn last(&self) -> &T {
        &self.last
    }

    pub(crate) fn confirm(&mut self, value: T) {
        (self.last, self.trust) = (value, Trust::Confirmed);
    }
}

/// A belief of any type, as far as sending and failing go.
pub(crate) trait Doubt {
    fn send(&mut self);
    fn doubt(&mut self);
    /// The job that had it in flight has ended without an answer.
    fn abandon(&mut self);
}

impl<T> Doubt for Belief<T> {
    fn send(&mut self) {
        self.trust = Trust::InFlight;
    }

    fn doubt(&mut self) {
        self.trust = Trust::Unknown;
    }

    fn abandon(&mut self) {
        if self.trust == Trust::InFlight {
            self.doubt();
        }
    }
}

/// A linear forwarding table. The entries lie together, so that routing and snapshots share them.
#[derive(Default)]
pub(crate) struct Table {
    entries: Arc<[u8]>,
    blocks: Vec<Belief<()>>,
}

impl Table {
    pub(crate) fn last(&self) -> &Arc<[u8]> {
        &self.entries
    }

    pub(crate) fn confirmed(&self, block: u16) -> Option<&[u8]> {
        self.blocks.get(usize::from(block))?.confirmed()?;
        self.entries.chunks(BLOCK).nth(block.into())
    }

    /// Whether it is known to hold `wanted`, without comparing an entry.
    pub(crate) fn is(&self, wanted: &Arc<[u8]>, blocks: u16) -> bool {
        Arc::ptr_eq(&self.entries, wanted) && (0..blocks).all(|n| self.confirmed(n).is_some())
    }

    pub(crate) fn belief(&mut self, block: u16) -> &mut Belief<()> {
        let length = self.blocks.len().max(usize::from(block) + 1);
        self.blocks.resize(length, Belief::default());
        &mut self.blocks[usize::from(block)]
    }

    pub(crate) fn confirm(&mut self, block: u16, entries: &[u8; BLOCK]) {
        self.belief(block).confirm(());
        let start = usize::from(block) * BLOCK;
        if self.entries.len() <= start {
            // Room for every block in flight, so that a whole table is not copied for each.
            let padded = self
                .entries
                .iter()
                .copied()
                .chain([NO_ROUTE].into_iter().cycle());
            self.entries = padded.take(self.blocks.len() * BLOCK).collect();
        }
        if self.entries[start..][..BLOCK] != *entries {
            Arc::make_mut(&mut self.entries)[start..][..BLOCK].copy_from_slice(entries);
        }
    }

    /// What a lower top has hidden is no route, and must be written before a higher one shows it.
    pub(crate) fn hide_above(&mut self, top: Lid) {
        for lid in usize::from(top.0) + 1..self.entries.len() {
            if self.entries[lid] != NO_ROUTE {
                Arc::make_mut(&mut self.entries)[lid] = NO_ROUTE;
                self.belief((lid / BLOCK) as u16).doubt();
            }
        }
    }

    /// Keeps one copy of two equal tables.
    pub(crate) fn share(&mut self, wanted: &Arc<[u8]>) {
        if !Arc::ptr_eq(&self.entries, wanted) && self.entries == *wanted {
            self.entries = Arc::clone(wanted);
        }
    }
}

/// A block of 32 multicast groups, and a position of 16 ports.
pub(crate) type Cell = (u16, u8);

/// A multicast forwarding table.
#[derive(Default)]
pub(crate) struct Cells {
    /// Those that are not zero.
    masks: Arc<BTreeMap<Cell, MulticastBlock>>,
    beliefs: BTreeMap<Cell, Belief<()>>,
    /// Whether the cells that were never read or written are known to be zero.
    pub(crate) is_blank: bool,
}

impl Cells {
    pub(crate) fn last(&self) -> &Arc<BTreeMap<Cell, MulticastBlock>> {
        &self.masks
    }

    pub(crate) fn confirmed(&self, cell: Cell) -> Option<MulticastBlock> {
        let belief = self.beliefs.get(&cell);
        let is_known = belief.map_or(self.is_blank, |belief| belief.confirmed().is_some());
        is_known.then(|| self.masks.get(&cell).copied().unwrap_or_default())
    }

    /// The cells that were ever read or written.
    pub(crate) fn touched(&self) -> impl Iterator<Item = Cell> {
        self.beliefs.keys().copied()
    }

    pub(crate) fn belief(&mut self, cell: Cell) -> &mut Belief<()> {
        self.beliefs.entry(cell).or_default()
    }

    pub(crate) fn confirm(&mut self, cell: Cell, masks: MulticastBlock) {
        self.belief(cell).confirm(());
        let masks = Some(masks).filter(|masks| *masks != MulticastBlock::default());
        if self.masks.get(&cell) != masks.as_ref() {
            let all = Arc::make_mut(&mut self.masks);
            all.remove(&cell);
            all.extend(masks.map(|masks| (cell, masks)));
        }
    }
}
