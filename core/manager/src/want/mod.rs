//! What devices should hold, as pure functions of the model, the policy and the routes.

mod keys;
pub(crate) mod lids;
mod port_info;
mod qos;
mod trees;

use std::collections::BTreeMap;

use rsm_config::Policy;
use rsm_routing::{BLOCK, Routing};
use rsm_wire::{Guid, GuidInfo, Lid};

pub(crate) use keys::{is_isolating, trimmed};
pub(crate) use trees::{GROUPS, Seat, Trees, positions};

use crate::model::Model;

/// What a master has decided or been told in its term.
#[derive(Default)]
pub(crate) struct Wishes {
    /// The highest LID that was assigned. It never falls, as a host that left may be back soon.
    pub(crate) last_lid: Lid,
    /// The LinearFDBTop for a switch whose own is too low or too high.
    pub(crate) top: Lid,
    pub(crate) trees: Trees,
    /// The groups of the manager's own port, which alone is in the subnet before its switch is.
    pub(crate) unseated: BTreeMap<Lid, bool>,
    /// By port and block.
    pub(crate) aliases: BTreeMap<(Guid, u8), GuidInfo>,
}

#[derive(Clone, Copy)]
pub(crate) struct Want<'a> {
    pub(crate) model: &'a Model,
    pub(crate) policy: &'a Policy,
    pub(crate) wishes: &'a Wishes,
    pub(crate) routing: Option<&'a Routing>,
}

impl Wishes {
    /// The blocks of a forwarding table that lie under the top.
    pub(crate) fn blocks(&self) -> u16 {
        self.last_lid.0 / BLOCK as u16 + 1
    }

    /// After the first LIDs the top grows a block at a time, so that few new hosts move it.
    pub(crate) fn reach(&mut self, lid: Lid, limit: usize) {
        let is_first = self.last_lid.0 == 0;
        self.last_lid = self.last_lid.max(lid);
        if lid > self.top {
            let block_end = (lid.0 | (BLOCK as u16 - 1)).min((limit - 1) as u16);
            self.top = if is_first { lid } else { Lid(block_end) };
        }
    }
}

impl Want<'_> {
    pub(crate) fn top(&self, held: Lid) -> Lid {
        let last = self.wishes.last_lid.0;
        let serves = (last..=last | (BLOCK as u16 - 1)).contains(&held.0);
        if serves { held } else { self.wishes.top }
    }

    fn routing_lanes(&self) -> u8 {
        self.routing.map_or(1, |routing| routing.lanes)
    }
}
