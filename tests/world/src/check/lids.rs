//! LIDs are unique, and change only where they must.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsm_topology::End;
use rsm_wire::Lid;

use super::Island;

/// Each port's LID when it was last checked.
#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<End, Entry>);

struct Entry {
    lid: Lid,
    /// The master's port, and all managers' terms so far.
    rule: (End, u32),
    was_reset: bool,
    /// Whether another port has shown its GUID, and so may have taken over its record.
    was_mimicked: bool,
    /// Whether a manager had its LID on record for another port.
    was_claimed: bool,
    /// Whether a cable between switches has moved, so that it may have taken another port's Set.
    was_recabled: bool,
}

impl Ledger {
    pub(crate) fn note_reset(&mut self, node: usize) {
        let [first, last] = [0, u8::MAX].map(|port| End { node, port });
        self.0
            .range_mut(first..=last)
            .for_each(|(_, entry)| entry.was_reset = true);
    }

    pub(crate) fn note_recabling(&mut self) {
        self.0.values_mut().for_each(|it| it.was_recabled = true);
    }

    pub(crate) fn note_mimicry(&mut self, end: End) {
        self.0.entry(end).and_modify(|it| it.was_mimicked = true);
    }
}

impl Island<'_> {
    /// Every LID that the port answers to.
    pub(super) fn lids(&self, end: End) -> impl Iterator<Item = Lid> + use<> {
        let info = self.fabric.port(end).info();
        (info.lid().0..).take(1 << info.lmc()).map(Lid)
    }

    pub(super) fn check_lids(&self, ledger: &mut Ledger) {
        let mut owners = HashMap::new();
        for &end in &self.ends {
            let lmc = if end.port == 0 {
                0
            } else {
                self.policy().config.lmc
            };
            assert_eq!(
                self.fabric.port(end).info().lmc(),
                lmc,
                "the LMC of {}",
                self.name(end)
            );
            for lid in self.lids(end) {
                assert!(lid.is_unicast(), "{} has LID {lid}", self.name(end));
                if let Some(other) = owners.insert(lid, end) {
                    panic!(
                        "{} and {} share LID {lid}",
                        self.name(end),
                        self.name(other)
                    );
                }
            }
        }
        let rule = (self.master.end, self.world.terms());
        let former = BTreeSet::from_iter(ledger.0.values().map(|it| it.lid));
        for &end in &self.ends {
            let lid = self.world.lid(end);
            let range = |first: Lid| (first.0..).take(self.lids(end).count()).map(Lid);
            let is_claimed = |first: Lid| {
                let records = self.world.managers.iter().flat_map(|it| &it.stored.lids);
                let mut others = records.filter(|(guid, _)| **guid != self.world.guid(end));
                others.any(|(_, it)| range(first).any(|lid| (it.0..=it.1).contains(&lid)))
            };
            let entry = Entry {
                lid,
                rule,
                was_reset: false,
                was_mimicked: false,
                was_claimed: is_claimed(lid),
                was_recabled: false,
            };
            let Some(old) = ledger.0.insert(end, entry).filter(|old| old.lid != lid) else {
                continue;
            };
            // Another master cannot know a LID that the port has forgotten, and may have given away
            // that of a port which it could not see.
            let ports = self.world.end_ports();
            let is_held = |lid| (ports.iter()).any(|&port| self.fabric.port(port).owns(lid));
            let is_taken = old.was_claimed || is_claimed(old.lid) || range(old.lid).any(is_held);
            // Nor can it tell the LID of a stray Set from one that the last master meant.
            let is_stray = old.was_recabled && former.contains(&lid);
            // A part that another master has ruled may bring the LID with it, in use.
            let has_lost_it =
                old.was_reset && (old.was_mimicked || is_taken && self.world.terms() > 1);
            assert!(
                has_lost_it
                    || old.rule != rule
                        && (old.was_reset
                            || is_taken
                            || is_stray
                            || self.policy().config.reassign_lids),
                "the LID of {} changed from {} to {lid}",
                self.name(end),
                old.lid
            );
        }
    }
}
