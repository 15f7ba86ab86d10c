//! Which LIDs new end ports get. A LID that is in use never moves.

use rsm_config::{Config, Stored};
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Guid, Lid};

use crate::model::Model;

pub(crate) fn lmc_of(model: &Model, config: &Config, port: PortId) -> u8 {
    match model.switch(port.node) {
        Some(switch) if !(config.lmc_esp0 && switch.info.last().enhanced_port0()) => 0,
        _ => config.lmc,
    }
}

/// The first and last LID of a port.
pub(crate) type Range = (Lid, Lid);

#[derive(Default)]
pub(crate) struct Allotment {
    pub(crate) granted: Vec<(PortId, Range)>,
    pub(crate) without: Vec<PortId>,
    /// Absent ports whose stored LIDs have gone to others.
    pub(crate) displaced: Vec<Guid>,
}

struct Applicant {
    port: PortId,
    guid: Guid,
    count: usize,
    held: Lid,
    stored: Option<Lid>,
    is_in_use: bool,
}

impl Applicant {
    fn grant(&self, first: Lid) -> (PortId, Range) {
        (self.port, (first, Lid(first.0 + (self.count - 1) as u16)))
    }
}

/// The LID that a port may keep on one ground.
type Ground<'a> = &'a dyn Fn(&Applicant) -> Option<Lid>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Free,
    /// Stored for a port that is away, or routed to one that cannot be seen.
    Reserved,
    Taken,
}

/// The LIDs below the smallest table size.
struct Space(Vec<Use>);

impl Space {
    fn range(&mut self, base: Lid, count: usize) -> &mut [Use] {
        let (start, limit) = (usize::from(base.0), self.0.len());
        &mut self.0[start.min(limit)..(start + count).min(limit)]
    }

    fn stored(&mut self, (first, last): Range) -> &mut [Use] {
        self.range(first, usize::from(last.0.saturating_sub(first.0)) + 1)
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

pub(crate) struct Terms<'a> {
    pub(crate) config: &'a Config,
    pub(crate) stored: &'a Stored,
    /// The size of the smallest forwarding table.
    pub(crate) limit: usize,
    /// Whether this master has given LIDs out already.
    pub(crate) is_running: bool,
    /// Whether the LIDs that ports hold count for nothing.
    pub(crate) is_afresh: bool,
}

pub(crate) fn allot(model: &Model, ports: &[PortId], terms: &Terms) -> Allotment {
    let Terms {
        config,
        stored,
        limit,
        is_running,
        ..
    } = *terms;
    let mut applicants = applicants(model, ports, terms);
    // A silent host holds its LID until it answers, and applies for it.
    let silent = model
        .absent
        .iter()
        .filter(|&(&near, host)| host.left_at.is_none() && model.peer(near).is_none());
    let silent = Vec::from_iter(silent.map(|(_, host)| host.lid));
    // A port that only returns needs no look at the others.
    let returning = |port: &Applicant| {
        let grant = port.grant(
            port.stored
                .filter(|&lid| [Lid(0), lid].contains(&port.held))?,
        );
        let is_whole = stored.lids.get(&port.guid) == Some(&grant.1);
        let fits = usize::from(grant.1.1.0) < limit && usize::from(grant.1.0.0) % port.count == 0;
        (is_running && is_whole && fits && !silent.contains(&grant.1.0)).then_some(grant)
    };
    if let Some(granted) = applicants.iter().map(returning).collect() {
        return Allotment {
            granted,
            ..Allotment::default()
        };
    }

    let mut space = Space(vec![Use::Free; limit]);
    for &range in stored.lids.values() {
        space.stored(range).fill(Use::Reserved);
    }
    for (id, port) in model.end_ports().filter(|(_, port)| port.lid.0 != 0) {
        space
            .range(port.lid, 1 << lmc_of(model, config, id))
            .fill(Use::Taken);
    }
    for lid in silent {
        space.range(lid, 1 << config.lmc).fill(Use::Taken);
    }
    // A Set that goes astray carries a LID that is on record for another port. So in a running
    // subnet such a LID counts as none, unless a stranger has come with traffic on it.
    for port in applicants.iter_mut().filter(|_| is_running) {
        let is_anothers =
            port.stored != Some(port.held) && space.range(port.held, 1) != [Use::Free];
        if is_anothers && (port.stored.is_some() || !port.is_in_use) {
            port.held = Lid(0);
        }
    }

    for &lid in &model.unseen {
        let uses = space.range(lid, 1).iter_mut();
        uses.for_each(|used| *used = Use::Reserved.max(*used));
    }

    // Where two ports want one LID, the earlier ground wins.
    let grounds: [Ground; 6] = [
        &|port| port.stored.filter(|&stored| stored == port.held),
        &|port| port.stored.filter(|_| config.honor_guid2lid_file),
        &|port| port.is_in_use.then_some(port.held),
        &|port| port.stored.filter(|_| port.held.0 == 0),
        &|port| Some(port.held),
        &|port| port.stored,
    ];
    let mut granted = Vec::new();
    for ground in grounds {
        applicants.retain(|port| {
            let lid = ground(port).filter(|&lid| space.take(lid, port.count, Use::Reserved));
            granted.extend(lid.map(|lid| port.grant(lid)));
            lid.is_none()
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
            let lid = bases.find(|&base| space.take(base, port.count, most));
            granted.extend(lid.map(|lid| port.grant(lid)));
            lid.is_none()
        });
    }

    let mut given = Space(vec![Use::Free; limit]);
    (granted.iter()).for_each(|&(_, range)| given.stored(range).fill(Use::Taken));
    let records = stored.lids.iter();
    let displaced = records.filter(|&(_, &range)| given.stored(range).contains(&Use::Taken));
    Allotment {
        displaced: displaced.map(|(&guid, _)| guid).collect(),
        without: applicants.iter().map(|port| port.port).collect(),
        granted,
    }
}

/// The manager's port, the switches, and then the hosts of each switch together: neighbours then
/// share blocks of the tables.
fn applicants(model: &Model, ports: &[PortId], terms: &Terms) -> Vec<Applicant> {
    let applicant = |&port: &PortId| {
        let guid = model.port(port)?.guid;
        Some(Applicant {
            port,
            guid,
            count: 1 << lmc_of(model, terms.config, port),
            held: if terms.is_afresh {
                Lid(0)
            } else {
                model.info(port).lid()
            },
            stored: terms.stored.lids.get(&guid).map(|&(first, _)| first),
            is_in_use: model.is_in_use(port),
        })
    };
    let mut applicants: Vec<_> = ports.iter().filter_map(applicant).collect();
    applicants.sort_by_cached_key(|each| {
        let switch_port = model.peer(each.port).map(|far| model.key(far));
        (Some(each.port) != model.local, switch_port, each.guid)
    });
    applicants
}

fn table_sizes(model: &Model) -> impl Iterator<Item = (usize, NodeId)> {
    let switches = model.switches().filter(|(_, switch)| switch.is_read);
    switches.map(|(id, switch)| {
        (
            switch
                .info
                .last()
                .linear_fdb_cap()
                .min(Lid::FIRST_MULTICAST.0)
                .into(),
            id,
        )
    })
}

/// Every LID stays below the size of the smallest table.
pub(crate) fn limit(model: &Model) -> usize {
    let sizes = table_sizes(model).map(|(size, _)| size);
    sizes.min().unwrap_or(Lid::FIRST_MULTICAST.0.into())
}

/// The switches whose tables are too small for a subnet that the others could hold, each with its
/// size and the LIDs needed.
pub(crate) fn small_switches(
    model: &Model,
    config: &Config,
    last: Lid,
) -> Vec<(NodeId, usize, usize)> {
    let largest = table_sizes(model).max().map_or(0, |(size, _)| size);
    if largest <= limit(model) {
        return Vec::new();
    }
    let counts = model
        .end_ports()
        .map(|(id, _)| 1 << lmc_of(model, config, id));
    let needed = counts.sum::<usize>().max(last.0.into());
    let own = model
        .local
        .into_iter()
        .flat_map(|local| [Some(local), model.peer(local)]);
    let own: Vec<_> = own.flatten().map(|port| port.node).collect();
    let small = table_sizes(model)
        .filter(|&(size, id)| size <= needed && size < largest && !own.contains(&id));
    small.map(|(size, id)| (id, size, needed)).collect()
}
