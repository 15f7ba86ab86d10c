//! A record of what happens to the devices, for a judge that looks at every step.

use rsm_topology::End;
use rsm_wire::{Lid, PKey};

use crate::{ClientId, Fabric, Fault, Node, Simulator};

/// One thing that happened. What a Set brings about follows its [`Change::Set`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A Set reached the agent of `node`. It is late if its sender no longer waits for the reply.
    Set {
        node: usize,
        sender: ClientId,
        transaction: u32,
        is_late: bool,
    },
    /// A Set took the port to Active.
    Activated(End),
    /// A Set wrote a block of the port's P_Key table, which had lacked the keys in `gained`.
    Keys { port: End, gained: Vec<PKey> },
    /// A Set changed where the switch sends these LIDs, each given with the port that it had.
    Routes {
        node: usize,
        moved: Vec<(Lid, Option<u8>)>,
    },
    /// A Set changed where a switch copies these multicast LIDs.
    Masks(Vec<Lid>),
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
    /// Makes a write that can change how a switch forwards `lids`, and records what it did change.
    pub(crate) fn reroute<T>(
        &mut self,
        node: usize,
        lids: impl Iterator<Item = u16> + Clone,
        write: impl FnOnce(&mut Node) -> T,
    ) -> T {
        let switch = &mut self.nodes[node];
        let Some(journal) = &mut self.journal else {
            return write(switch);
        };
        let unicast = lids.clone().map(Lid).filter(|lid| lid.is_unicast());
        let mut moved = Vec::from_iter(unicast.map(|lid| (lid, switch.route(lid))));
        let multicast = lids.map(Lid).filter(|lid| lid.is_multicast());
        let masks = Vec::from_iter(multicast.map(|mlid| (mlid, switch.masks(mlid).to_vec())));
        let result = write(switch);
        moved.retain(|&(lid, port)| switch.route(lid) != port);
        journal.extend((!moved.is_empty()).then_some(Change::Routes { node, moved }));
        let regrown = masks
            .iter()
            .filter(|(mlid, old)| switch.masks(*mlid) != old);
        let regrown = Vec::from_iter(regrown.map(|(mlid, _)| *mlid));
        journal.extend((!regrown.is_empty()).then_some(Change::Masks(regrown)));
        result
    }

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
