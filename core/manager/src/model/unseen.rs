//! Inherited routes to LIDs that may lie behind a silent device.

use rsm_routing::BLOCK;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Lid, NO_ROUTE};

use super::graph::Model;

impl Model {
    /// A block of a switch's table as it is to be written: `wanted`, with the unseen LIDs left alone.
    pub(crate) fn sparing(&self, id: NodeId, block: u16, wanted: &[u8; BLOCK]) -> [u8; BLOCK] {
        let (mut entries, first) = (*wanted, block * BLOCK as u16);
        for &lid in self.unseen.range(Lid(first)..Lid(first + BLOCK as u16)) {
            let exit = self.exit(id, lid).filter(|&it| self.may_arrive(it, lid));
            entries[usize::from(lid.0 - first)] = exit.map_or(NO_ROUTE, |it| it.number);
        }
        entries
    }

    /// Whether a packet that leaves here passes out of sight. A route that is known to end sooner
    /// must go: it keeps to no new order, and a closed link may open on another cable.
    fn may_arrive(&self, mut exit: PortId, lid: Lid) -> bool {
        for _ in 0..self.devices.len() {
            if !self.is_active(exit) {
                return false;
            }
            let is_read = |far: &PortId| {
                (self.switch(far.node)).is_some_and(|it| it.blocks_read > lid.0 / BLOCK as u16)
            };
            let Some(far) = self.peer(exit).filter(is_read) else {
                return true;
            };
            match self.exit(far.node, lid) {
                Some(next) => exit = next,
                None => return false,
            }
        }
        false
    }
}
