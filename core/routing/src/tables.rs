//! Forwarding tables under edit. A switch's table is copied only when an entry changes.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::BLOCK;

#[derive(Clone, Debug)]
enum Row {
    Shared(Arc<[u8]>),
    Changed(Box<[u8]>),
}

#[derive(Debug)]
pub(crate) struct Tables(Vec<Row>);

impl Tables {
    /// Starts from these tables, cut or padded to `length`.
    pub(crate) fn from_old(old: &[Arc<[u8]>], length: usize) -> Self {
        let row = |table: &Arc<[u8]>| {
            if table.len() == length {
                return Row::Shared(Arc::clone(table));
            }
            let (mut entries, common) = (vec![NO_ROUTE; length], length.min(table.len()));
            entries[..common].copy_from_slice(&table[..common]);
            Row::Changed(entries.into())
        };
        Self(old.iter().map(row).collect())
    }

    #[inline]
    fn row(&self, switch: usize) -> &[u8] {
        match &self.0[switch] {
            Row::Shared(entries) => entries,
            Row::Changed(entries) => entries,
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, switch: usize, lid: u16, port: u8) {
        let lid = usize::from(lid);
        match &mut self.0[switch] {
            Row::Changed(entries) => entries[lid] = port,
            Row::Shared(entries) if entries[lid] == port => {}
            Row::Shared(entries) => {
                let mut entries = Box::<[u8]>::from(&entries[..]);
                entries[lid] = port;
                self.0[switch] = Row::Changed(entries);
            }
        }
    }

    /// Removes a LID from every table that is long enough to hold it.
    pub(crate) fn erase(&mut self, lid: u16) {
        for switch in 0..self.0.len() {
            if usize::from(lid) < self.row(switch).len() {
                self.set(switch, lid, NO_ROUTE);
            }
        }
    }

    pub(crate) fn finish(self) -> Vec<Arc<[u8]>> {
        let share = |row| match row {
            Row::Shared(entries) => entries,
            Row::Changed(entries) => Arc::from(entries),
        };
        self.0.into_iter().map(share).collect()
    }
}

/// Tables of any length, as far as reading goes.
pub(crate) trait Entries {
    fn port(&self, switch: usize, lid: u16) -> u8;
}

impl Entries for Tables {
    #[inline]
    fn port(&self, switch: usize, lid: u16) -> u8 {
        self.row(switch)[usize::from(lid)]
    }
}

impl Entries for [Arc<[u8]>] {
    #[inline]
    fn port(&self, switch: usize, lid: u16) -> u8 {
        let entry = self[switch].get(usize::from(lid));
        entry.copied().unwrap_or(NO_ROUTE)
    }
}

/// The blocks in which `new` differs from `old`, which may have another length.
pub(crate) fn changed_blocks<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let blocks = if std::ptr::eq(old, new) {
        0
    } else {
        new.len() / BLOCK
    };
    let (held, wanted) = (old.as_chunks::<BLOCK>().0, new.as_chunks::<BLOCK>().0);
    (0..blocks).filter(move |&block| {
        let held = held
            .get(block)
            .copied()
            .unwrap_or_else(|| block_of(old, block));
        held.iter()
            .zip(&wanted[block])
            .fold(0, |bits, (old, new)| bits | (old ^ new))
            != 0
    })
}

/// One block of a table of any length.
#[inline]
pub(crate) fn block_of(table: &[u8], block: usize) -> [u8; BLOCK] {
    let (mut entries, held) = ([NO_ROUTE; BLOCK], table.get(block * BLOCK..).unwrap_or(&[]));
    let common = held.len().min(BLOCK);
    entries[..common].copy_from_slice(&held[..common]);
    entries
}

/// Sets `marks[lid]` where two tables differ, for the LIDs that `marks` has room for.
pub(crate) fn mark_changes(old: &[u8], new: &[u8], marks: &mut [bool]) {
    for block in changed_blocks(old, new) {
        let entries = block_of(old, block).into_iter().zip(block_of(new, block));
        for (mark, (old, new)) in marks.iter_mut().skip(block * BLOCK).zip(entries) {
            *mark |= old != new;
        }
    }
}

/// Sets `marks[lid]` where a table names this port.
pub(crate) fn mark_users(table: &[u8], port: u8, marks: &mut [bool]) {
    for (mark, &entry) in marks.iter_mut().zip(table) {
        *mark |= entry == port;
    }
}
