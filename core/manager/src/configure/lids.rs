//! Gives each end port its LIDs. A LID that is in use never moves.

use std::ops::Range;

use rsm_config::{Config, Stored};
use rsm_subnet::PortId;
use rsm_wire::{Guid, Lid};

use super::Interrupted;
use crate::context::Context;
use crate::fabric::{Fabric, Trouble};
use crate::{Output, ProblemKind};

pub(crate) fn lmc_of(fabric: &Fabric, config: &Config, port: PortId) -> u8 {
    match &fabric.nodes[port.node].switch {
        Some(switch) if !(config.lmc_esp0 && switch.info.enhanced_port0()) => 0,
        _ => config.lmc,
    }
}

/// An end port that has no LID assigned.
struct Applicant {
    port: PortId,
    guid: Guid,
    count: usize,
    held: Lid,
    stored: Option<Lid>,
    is_in_use: bool,
}

/// The LID that a port may keep on one ground.
type Claim<'a> = &'a dyn Fn(&Applicant) -> Option<Lid>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Free,
    /// Stored for a port that is away.
    Reserved,
    Taken,
}

/// The LIDs below the smallest table size.
struct Space(Vec<Use>);

impl Space {
    fn range(&mut self, base: Lid, count: usize) -> &mut [Use] {
        let Range { start, end } = usize::from(base.0)..usize::from(base.0) + count;
        let limit = self.0.len();
        &mut self.0[start.min(limit)..end.min(limit)]
    }

    /// Takes an aligned range in which no LID's use is above `most`.
    fn take(&mut self, base: Lid, count: usize, most: Use) -> bool {
        let range = self.range(base, count);
        let fits = base.0 != 0
            && usize::from(base.0) % count == 0
            && range.len() == count
            && range.iter().all(|&used| used <= most);
        if fits {
            range.fill(Use::Taken);
        }
        fits
    }
}

pub(super) fn assign(cx: &Context, config: &Config) -> Result<(), Interrupted> {
    let (fabric, stored) = (&mut *cx.fabric.borrow_mut(), &mut *cx.stored.borrow_mut());
    let afresh = config.reassign_lids && !cx.has_assigned_lids.get();
    if afresh {
        stored.lids.clear();
    }
    let limit = bar_small_switches(fabric, config)?;
    let mut applicants = applicants(fabric, config, stored, afresh);
    fabric.misled.clear();
    if applicants.is_empty() {
        return Ok(());
    }
    cx.has_assigned_lids.set(true);
    let mut space = Space(vec![Use::Free; limit]);
    for &(first, last) in stored.lids.values() {
        space
            .range(first, usize::from(last.0.saturating_sub(first.0)) + 1)
            .fill(Use::Reserved);
    }
    for (port, _) in fabric
        .nodes
        .end_ports()
        .filter(|&(port, _)| fabric.notes(port).lid.0 != 0)
    {
        space
            .range(fabric.notes(port).lid, 1 << lmc_of(fabric, config, port))
            .fill(Use::Taken);
    }

    let trusts_stored = config.honor_guid2lid_file || fabric.doubts_held_lids && !fabric.configured;
    // A host that was moved in mid-sweep can have taken the Set that was meant for another.
    let on_record = space.0.clone();
    let holds_anothers = |port: &Applicant| {
        fabric.configured && on_record.get(usize::from(port.held.0)) == Some(&Use::Reserved)
    };
    // Where two ports want one LID, the earlier claim wins.
    let claims: [Claim; 6] = [
        &|port| port.stored.filter(|&stored| stored == port.held),
        &|port| port.stored.filter(|_| trusts_stored),
        &|port| port.is_in_use.then_some(port.held),
        &|port| {
            port.stored
                .filter(|_| port.held.0 == 0 || holds_anothers(port))
        },
        &|port| Some(port.held),
        &|port| port.stored,
    ];
    let mut granted = Vec::new();
    let mut grant = |port: &Applicant, lid: Option<Lid>| {
        granted.extend(lid.map(|lid| {
            (
                port.port,
                port.guid,
                lid,
                Lid(lid.0 + (port.count - 1) as u16),
            )
        }));
        lid.is_some()
    };
    for claim in claims {
        applicants.retain(|port| {
            !grant(
                port,
                claim(port).filter(|&lid| space.take(lid, port.count, Use::Reserved)),
            )
        });
    }
    for most in [Use::Free, Use::Reserved] {
        // One search for each size of range, which goes on from where it stopped.
        let [mut singles, mut ranges] = [1, 1 << config.lmc]
            .map(|count| (0..limit).step_by(count).map(|base| Lid(base as u16)));
        applicants.retain(|port| {
            let bases = if port.count == 1 {
                &mut singles
            } else {
                &mut ranges
            };
            !grant(port, bases.find(|&base| space.take(base, port.count, most)))
        });
    }

    for port in applicants {
        let text = format!(
            "no LID is left for it, as the subnet has room for {}; lower lmc, or split the subnet",
            limit - 1
        );
        fabric
            .troubles
            .insert(port.port, Trouble::new(ProblemKind::OverLimit, text));
    }
    let before = stored.lids.clone();
    for (port, guid, first, last) in granted {
        fabric.notes_mut(port).lid = first;
        fabric.top = fabric.top.max(last);
        stored.lids.insert(guid, (first, last));
    }
    stored.lids.retain(|&guid, &mut (first, last)| {
        let is_assigned = fabric
            .find_port(guid)
            .is_some_and(|port| fabric.notes(port).lid == first);
        is_assigned
            || !space
                .range(first, usize::from(last.0.saturating_sub(first.0)) + 1)
                .contains(&Use::Taken)
    });
    // Before any Set, so that a crash cannot leave a port with a LID that is not on record.
    if stored.lids != before && !cx.dry_run {
        cx.output(Output::Store {
            serial: cx.stores.replace(cx.stores.get() + 1),
            stored: stored.clone(),
        });
    }
    Ok(())
}

/// The manager's port, the switches, and then the hosts of each switch together: neighbours then
/// share blocks of the tables.
fn applicants(fabric: &Fabric, config: &Config, stored: &Stored, afresh: bool) -> Vec<Applicant> {
    let ports = fabric
        .newcomers
        .iter()
        .copied()
        .filter(|&port| fabric.notes(port).lid.0 == 0 && !fabric.troubles.contains_key(&port));
    let applicant = |port: PortId| {
        let guid = fabric.nodes.port(port)?.guid;
        Some(Applicant {
            port,
            guid,
            count: 1 << lmc_of(fabric, config, port),
            held: if afresh || fabric.misled.contains(&guid) {
                Lid(0)
            } else {
                fabric.info(port).lid()
            },
            stored: stored.lids.get(&guid).map(|&(first, _)| first),
            is_in_use: fabric
                .cables(port.node)
                .any(|(near, _)| fabric.end_port_of(near) == port && fabric.is_active(near)),
        })
    };
    let mut applicants: Vec<_> = ports.filter_map(applicant).collect();
    applicants.sort_by_cached_key(|each| {
        (
            Some(each.port) != fabric.local,
            fabric.peer(each.port).map(|far| fabric.key(far)),
            each.guid,
        )
    });
    applicants
}

/// Leaves out any switch whose table is too small for a subnet that the others could hold, and
/// returns the size of the smallest that remains.
fn bar_small_switches(fabric: &mut Fabric, config: &Config) -> Result<usize, Interrupted> {
    let whole = usize::from(Lid::FIRST_MULTICAST.0);
    let sizes: Vec<_> = fabric
        .nodes
        .switches()
        .map(|(id, _, switch)| (whole.min(switch.info.linear_fdb_cap().into()), id))
        .collect();
    let (smallest, largest) = (
        sizes.iter().min().map_or(whole, |size| size.0),
        sizes.iter().max().map_or(whole, |size| size.0),
    );
    if smallest == largest {
        return Ok(smallest);
    }
    let count: usize = fabric
        .nodes
        .end_ports()
        .map(|(port, _)| 1 << lmc_of(fabric, config, port))
        .sum();
    let needed = count.max(fabric.top.0.into());
    let is_own = |id| {
        fabric.local.is_some_and(|local| {
            local.node == id || fabric.peer(local).is_some_and(|far| far.node == id)
        })
    };
    let too_small: Vec<_> = sizes
        .into_iter()
        .filter(|&(size, id)| size <= needed && size < largest && !is_own(id))
        .collect();
    for &(size, id) in &too_small {
        let text = format!(
            "the switch {} cabled here is left out, as its table holds {size} LIDs and the subnet needs more than {needed}",
            fabric.nodes[id].guid()
        );
        fabric.bar(id.port(0), &Trouble::new(ProblemKind::OverLimit, text));
    }
    if too_small.is_empty() {
        Ok(smallest)
    } else {
        Err(Interrupted)
    }
}
