//! The multicast masks that each switch should hold. A join costs the depth of its tree, and a change
//! of cables costs the groups that used them.
//!
//! A port forwards a group only if a receiver lies beyond it and some member behind it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_routing::{Forest, Routing};
use rsm_wire::{Guid, Lid, MulticastBlock};

use crate::model::{Cell, PortKey};

pub(crate) const GROUPS: u16 = MulticastBlock::ENTRIES as u16;
const PORTS: u8 = 16;

/// The positions of 16 ports that a switch has.
pub(crate) fn positions(port_count: u8) -> std::ops::RangeInclusive<u8> {
    0..=port_count / PORTS
}

#[derive(Clone, Copy)]
pub(crate) struct Seat {
    /// The switch port that leads to the member.
    pub(crate) at: PortKey,
    pub(crate) receives: bool,
}

/// Groups are named by their distance from the first multicast LID.
#[derive(Default)]
pub(crate) struct Trees {
    /// It gives the trees.
    routing: Option<Arc<Routing>>,
    /// Switches that are sent nothing, since their old masks could send it round in a loop.
    walled: BTreeSet<Guid>,
    groups: BTreeMap<u16, Group>,
    switches: BTreeMap<Guid, Branches>,
    /// The blocks whose wanted masks have changed, by switch.
    pub(crate) changed: BTreeSet<(Guid, u16)>,
    /// One more than the highest block that any group has been in.
    pub(crate) blocks: u16,
}

/// The ports that only send, and those that receive.
#[derive(Default)]
struct Group([BTreeMap<Guid, PortKey>; 2]);

#[derive(Default)]
struct Branches {
    /// By group: the members and the receivers at or below this switch.
    tallies: BTreeMap<u16, [usize; 2]>,
    masks: BTreeMap<Cell, MulticastBlock>,
    /// One more than the highest block that it has forwarded.
    blocks: u16,
}

impl Branches {
    /// Whether the switch has left. If it returns, its top must hide the masks that it took along.
    fn is_bygone(&self, switch: Guid, routing: Option<&Routing>) -> bool {
        self.tallies.is_empty() && routing.is_some_and(|it| it.fabric.find(switch).is_none())
    }
}

/// A switch's port towards its parent, and the parent's port.
fn uplink(routing: Option<&Routing>, group: u16, switch: Guid) -> Option<(u8, PortKey)> {
    let routing = routing?;
    let tree = routing.trees().tree(Lid(Lid::FIRST_MULTICAST.0 + group))?;
    let (own, parent, port) = tree.parent(routing.fabric.find(switch)?)?;
    Some((own, (routing.fabric.switches[parent].guid, port)))
}

impl Trees {
    pub(crate) fn masks(&self, switch: Guid, cell: Cell) -> MulticastBlock {
        let masks = self
            .switches
            .get(&switch)
            .and_then(|it| it.masks.get(&cell));
        masks.copied().unwrap_or_default()
    }

    /// The cells of a switch that are not zero.
    pub(crate) fn cells(&self, switch: Guid) -> impl Iterator<Item = Cell> {
        (self.switches.get(&switch).into_iter()).flat_map(|it| it.masks.keys().copied())
    }

    pub(crate) fn blocks_of(&self, switch: Guid) -> u16 {
        let branches = self.switches.get(&switch);
        let branches = branches.filter(|it| !it.is_bygone(switch, self.routing.as_deref()));
        branches.map_or(0, |it| it.blocks)
    }

    /// `None` takes the port out of the group.
    pub(crate) fn seat(&mut self, group: u16, port: Guid, seat: Option<Seat>) {
        self.blocks = self.blocks.max(group / GROUPS + 1);
        let members = self.groups.entry(group).or_default();
        let old = [false, true].into_iter().find_map(|receives| {
            let at = members.0[usize::from(receives)].remove(&port)?;
            Some(Seat { at, receives })
        });
        let had_receivers = !members.0[1].is_empty() || old.is_some_and(|old| old.receives);
        // The only other links that can change are those above all members, or above all receivers.
        let mut concerned = Vec::from_iter(
            members
                .0
                .iter()
                .filter_map(|ports| ports.values().next().copied()),
        );
        if let Some(seat) = seat {
            members.0[usize::from(seat.receives)].insert(port, seat.at);
            // Even a sender that changes no mask must not find an earlier master's tree.
            self.changed.insert((seat.at.0, group / GROUPS));
        }
        if had_receivers == members.0[1].is_empty() {
            concerned.extend(members.0[0].values());
        }
        for (seat, arrives) in [(old, false), (seat, true)] {
            concerned.extend(seat.map(|seat| seat.at));
            seat.into_iter()
                .for_each(|seat| self.count(group, seat, arrives));
        }
        self.refresh(group, concerned);
    }

    /// Moves the groups whose links differ in these routes' trees.
    pub(crate) fn follow(&mut self, routing: &Arc<Routing>, walled: BTreeSet<Guid>) {
        let (old, new) = (self.routing.as_deref(), Some(&**routing));
        self.switches
            .retain(|&switch, it| !it.is_bygone(switch, old));
        // Trees name switches by their places.
        let guids =
            |routing: &Routing| Vec::from_iter(routing.fabric.switches.iter().map(|it| it.guid));
        let is_same = old.is_some_and(|old| {
            Arc::ptr_eq(old.trees(), routing.trees()) && guids(old) == guids(routing)
        });
        let mut moved = BTreeSet::<u16>::new();
        for (&switch, branches) in self.switches.iter().filter(|_| !is_same) {
            let differs: [bool; Forest::TREES] = std::array::from_fn(|tree| {
                uplink(old, tree as u16, switch) != uplink(new, tree as u16, switch)
            });
            let groups = branches
                .tallies
                .keys()
                .take_while(|_| differs.contains(&true));
            moved.extend(groups.filter(|&&group| differs[usize::from(group) % Forest::TREES]));
        }
        let seats = |group: &u16| {
            let kinds = self
                .groups
                .get(group)
                .into_iter()
                .flat_map(|it| it.0.iter().zip([false, true]));
            let seats = kinds
                .flat_map(|(ports, receives)| ports.values().map(move |&at| Seat { at, receives }));
            (*group, Vec::from_iter(seats))
        };
        if walled != self.walled {
            moved.extend(self.groups.keys());
        }
        let moved: Vec<_> = moved.iter().map(seats).collect();
        for arrives in [false, true] {
            if arrives {
                (self.routing, self.walled) = (Some(Arc::clone(routing)), walled.clone());
            }
            for (group, seats) in &moved {
                seats
                    .iter()
                    .for_each(|&seat| self.count(*group, seat, arrives));
                self.refresh(*group, seats.iter().map(|seat| seat.at));
            }
        }
    }

    fn count(&mut self, group: u16, seat: Seat, arrives: bool) {
        if seat.receives {
            self.set(group, seat.at, arrives);
        }
        let mut next = Some(seat.at.0);
        while let Some(switch) = next {
            let tallies = &mut self.switches.entry(switch).or_default().tallies;
            let tally = tallies.entry(group).or_default();
            for count in &mut tally[..=usize::from(seat.receives)] {
                *count = if arrives { *count + 1 } else { *count - 1 };
            }
            if tally[0] == 0 {
                tallies.remove(&group);
            }
            next = uplink(self.routing.as_deref(), group, switch).map(|(_, parent)| parent.0);
        }
    }

    /// Works out both directions of each link above these ports.
    fn refresh(&mut self, group: u16, ports: impl IntoIterator<Item = PortKey>) {
        let [senders, receivers] = self
            .groups
            .get(&group)
            .map_or([0; 2], |it| it.0.each_ref().map(BTreeMap::len));
        let mut seen = BTreeSet::new();
        for (mut switch, _) in ports {
            while seen.insert(switch)
                && let Some((own, parent)) = uplink(self.routing.as_deref(), group, switch)
            {
                let tally = self
                    .switches
                    .get(&switch)
                    .and_then(|it| it.tallies.get(&group));
                let [members, hearers] = tally.copied().unwrap_or_default();
                let goes_up =
                    members > 0 && receivers > hearers && !self.walled.contains(&parent.0);
                let goes_down =
                    hearers > 0 && senders + receivers > members && !self.walled.contains(&switch);
                self.set(group, (switch, own), goes_up);
                self.set(group, parent, goes_down);
                switch = parent.0;
            }
        }
        if senders + receivers == 0 {
            self.groups.remove(&group);
        }
    }

    fn set(&mut self, group: u16, (switch, port): PortKey, forwards: bool) {
        let (cell, bit) = ((group / GROUPS, port / PORTS), 1 << (port % PORTS));
        let mut masks = self.masks(switch, cell);
        if (masks.get(group.into()) & bit != 0) == forwards {
            return;
        }
        masks.set(group.into(), masks.get(group.into()) ^ bit);
        let branches = self.switches.entry(switch).or_default();
        branches.blocks = branches.blocks.max(cell.0 + 1);
        branches.masks.insert(cell, masks);
        if masks == MulticastBlock::default() {
            branches.masks.remove(&cell);
        }
        self.changed.insert((switch, cell.0));
    }
}
