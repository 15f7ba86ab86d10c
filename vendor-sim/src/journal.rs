//! A record of what happens to the devices, for a judge that looks at every step.

use rsm_topology::End;
use rsm_wire::PKey;

use crate::{ClientId, Fabric, Fault, Simulator};

/// One thing that happened. What a Set brings about follows its [`Change::Set`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A Set reached the agent of `node`. It is late if its sender no longer waits for the reply.
    Set {
        node: usize,
        sender: ClientId,
        is_late: bool,
    },
    /// A Set took the port to Active.
    Activated(End),
    /// A Set wrote a block of the port's P_Key table, which had lacked the keys in `gained`.
    Keys { port: End, gained: Vec<PKey> },
    /// A Set told the port's clients to register again.
    Reregister(End),
    /// The port went from Armed to Active, as data arrived.
    SawData(End),
    /// The link between these ports went down.
    LinkDown([End; 2]),
    /// A cable was laid between these ports.
    Cabled([End; 2]),
    /// The node forgot what it held.
    Restarted(usize),
    /// The node has a new fault.
    Broke(usize, Fault),
}

impl Fabric {
    pub(crate) fn record(&mut self, change: Change) {
        if let Some(journal) = &mut self.journal {
            journal.push_back(change);
        }
    }
}

impl Simulator {
    /// Records every [`Change`] from now on, until [`Self::poll_change`] takes it.
    pub fn keep_journal(&mut self) {
        self.fabric.journal.get_or_insert_default();
    }

    /// The oldest change that has not been taken.
    pub fn poll_change(&mut self) -> Option<Change> {
        self.fabric.journal.as_mut()?.pop_front()
    }
}
