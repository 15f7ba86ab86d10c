//! What must hold at every step: at each Set that a manager sends or that lands, and at each answer
//! to a join. A rule is waived only where no manager could know the truth; [`Doubts`] says where.

mod doubts;
mod gate;
mod joins;
mod keys;
mod lease;
mod narration;
mod tables;
mod waits;

use rsm_vendor_sim::Change;

pub(crate) use doubts::Doubts;
pub(crate) use lease::Lease;
pub(crate) use tables::Mended;
pub(crate) use waits::Waits;

use crate::World;

/// How often each rule was applied, and not waived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Judged {
    pub activations: u64,
    pub key_writes: u64,
    pub joins: u64,
    pub table_writes: u64,
}

impl std::ops::AddAssign for Judged {
    fn add_assign(&mut self, other: Self) {
        self.activations += other.activations;
        self.key_writes += other.key_writes;
        self.joins += other.joins;
        self.table_writes += other.table_writes;
    }
}

impl World {
    /// Judges what has happened since the last call, and lets the hosts react to it.
    pub(crate) fn look(&mut self) {
        self.doubts.note_wire(self.sim.conditions());
        let (mut writer, mut written) = (None, 0);
        let changes = Vec::from_iter(std::iter::from_fn(|| self.sim.poll_change()));
        self.mended.note_instant(&changes);
        for change in changes {
            if let Change::Set { sender, node, .. } = change {
                written = node;
                writer = (self.managers.iter()).position(|manager| manager.is_client(sender));
            }
            self.narrate(writer, written, &change);
            self.note_doubts(&change, writer);
            match (&change, writer.filter(|_| self.is_watched)) {
                (Change::Activated(port), Some(writer)) => {
                    self.judged.activations += u64::from(self.judge_activation(writer, *port));
                }
                (Change::Keys { port, gained }, Some(writer)) if !gained.is_empty() => {
                    self.judged.key_writes += u64::from(self.judge_keys(writer, *port, gained));
                }
                _ => {}
            }
            if self.is_watched {
                self.judged.table_writes += u64::from(self.judge_tables(writer, &change));
            }
            self.hosts.notice(&change);
        }
        let terms = self.terms();
        while let Some(answer) = self.hosts.poll_answer(&mut self.sim, terms) {
            self.judged.joins += u64::from(self.is_watched && self.judge_answer(&answer));
        }
        self.hosts.react(&mut self.sim);
    }
}
