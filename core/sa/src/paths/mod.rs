//! PathRecord and MultiPathRecord: which ports a request names. A pair of ports allocates nothing.

mod pair;

use parking_lot::RwLock;
use rsm_config::Config;
use rsm_wire::{Gid, Guid, Lid, MultiPathRecord, NodeType, PathRecord, Status};

use crate::end_port::EndPort;
use crate::limits::MAX_TABLE_BYTES;
use crate::matcher::Mask;
use crate::registry::Registry;
use crate::reply::{Outcome, Reply};
use crate::request::Request;
use pair::{Demand, Side};

const SERVICE_ID: u64 = 0b11;
const DESTINATION_GID: u64 = 1 << 2;
const SOURCE_GID: u64 = 1 << 3;
const DESTINATION_LID: u64 = 1 << 4;
const SOURCE_LID: u64 = 1 << 5;
const RAW_TRAFFIC: u64 = 1 << 6;
const FLOW_LABEL: u64 = 1 << 8;
const TRAFFIC_CLASS: u64 = 1 << 10;
const REVERSIBLE: u64 = 1 << 11;
const PATH_COUNT: u64 = 1 << 12;
const PKEY: u64 = 1 << 13;
const QOS_CLASS: u64 = 1 << 14;
const SL: u64 = 1 << 15;
const MTU_SELECTOR: u64 = 1 << 16;
const RATE_SELECTOR: u64 = 1 << 18;
const LIFETIME_SELECTOR: u64 = 1 << 20;

const MAX_RECORDS: usize = MAX_TABLE_BYTES / PathRecord::SIZE;

/// Whether a request may try many pairs of LIDs, or has to search for a router.
pub(crate) fn is_large(wanted: &PathRecord, mask: Mask, config: &Config) -> bool {
    let is_one_pair =
        mask.has_any(SOURCE_GID | SOURCE_LID) && mask.has_any(DESTINATION_GID | DESTINATION_LID);
    let has_few_lids = config.lmc <= 3 || mask.has(SOURCE_LID | DESTINATION_LID);
    let is_local = !mask.has(DESTINATION_GID)
        || [config.subnet_prefix, Gid::DEFAULT_PREFIX].contains(&wanted.destination_gid().prefix());
    !(is_one_pair && has_few_lids && is_local)
}

/// Finds the ports that a request names. The registry is locked only for aliases and groups.
struct Finder<'a> {
    request: &'a Request<'a>,
    registry: &'a RwLock<Registry>,
}

impl<'a> Finder<'a> {
    fn side(&self, end: EndPort<'a>, name: Guid) -> Side<'a> {
        Side::new(end, self.request.gid(name))
    }

    fn by_gid(&self, gid: Gid) -> Outcome<Side<'a>> {
        let (subnet, guid) = (self.request.subnet, gid.guid());
        let end = EndPort::by_guid(subnet, guid)
            .or_else(|| self.registry.read().aliases.resolve(subnet, guid))
            .filter(|_| self.request.is_local(gid));
        Ok(self.side(end.ok_or(Status::NO_RECORDS)?, guid))
    }

    /// A GID in another subnet is reached through the router with the lowest GUID.
    fn destination_by_gid(&self, gid: Gid) -> Outcome<Side<'a>> {
        if self.request.is_local(gid) || gid.prefix() == 0 {
            return self.by_gid(gid);
        }
        let routers = self.request.visible_ports();
        let routers = routers.filter(|end| end.node.info.node_type() == NodeType::ROUTER);
        let router = routers.min_by_key(|end| end.guid());
        Ok(Side::new(router.ok_or(Status::NO_RECORDS)?, gid))
    }

    /// The side that a GID, a LID or both name; `None` if neither is given.
    fn named(&self, by_gid: Option<Side<'a>>, lid: Option<Lid>) -> Outcome<Option<Side<'a>>> {
        let Some(lid) = lid else {
            return Ok(by_gid);
        };
        let end = EndPort::by_lid(self.request.subnet, lid).ok_or(Status::NO_RECORDS)?;
        match by_gid.unwrap_or(self.side(end, end.guid())) {
            side if side.end.id == end.id => Ok(Some(side.only(lid))),
            _ => Err(Status::REQUEST_INVALID),
        }
    }

    /// The side that was named, or else every visible port under each of its names.
    fn or_all(&self, named: Option<Side<'a>>) -> Vec<Side<'a>> {
        if let Some(side) = named {
            return vec![side];
        }
        let registry = self.registry.read();
        let sides = self.request.visible_ports().flat_map(|end| {
            let names = [end.guid()]
                .into_iter()
                .chain(registry.aliases.of_port(end.guid()));
            names.map(move |name| self.side(end, name))
        });
        sides.collect()
    }
}

pub(crate) fn paths(
    request: &Request<'_>,
    registry: &RwLock<Registry>,
    reply: &mut Reply<'_>,
) -> Outcome {
    let (wanted, mask) = (request.record::<PathRecord>(), request.mask());
    let mut demand = Demand::new(request, wanted, mask)?;
    let finder = Finder { request, registry };
    let source = mask.given(SOURCE_GID, wanted.source_gid());
    let source = source.map(|gid| finder.by_gid(gid)).transpose()?;
    let source = finder.named(source, mask.given(SOURCE_LID, wanted.source_lid()))?;
    let gid = mask.given(DESTINATION_GID, wanted.destination_gid());
    let lid = mask.given(DESTINATION_LID, wanted.destination_lid());
    if gid.is_some_and(Gid::is_multicast) || lid.is_some_and(Lid::is_multicast) {
        let groups = &registry.read().groups;
        return groups
            .named(gid, lid)
            .filter_map(|group| demand.group_path(source, group))
            .try_for_each(|path| reply.push(path));
    }
    let destination = gid.map(|gid| finder.destination_by_gid(gid)).transpose()?;
    let destination = finder.named(destination, lid)?;

    let per_pair = if reply.is_table() { demand.count() } else { 1 };
    if let (Some(source), Some(destination)) = (source, destination) {
        return demand.paths(source, destination, per_pair, |path| reply.push(path));
    }
    let (sources, destinations) = (finder.or_all(source), finder.or_all(destination));
    let lids = |sides: &[Side<'_>]| sides.iter().map(|side| side.lid_count()).sum::<usize>();
    let by_pairs = (sources.len() * destinations.len()).saturating_mul(per_pair);
    if reply.is_table() && by_pairs.min(lids(&sources) * lids(&destinations)) > MAX_RECORDS {
        return Err(Status::NO_RESOURCES);
    }
    for &destination in &destinations {
        for &source in &sources {
            demand.paths(source, destination, per_pair, |path| reply.push(path))?;
        }
    }
    Ok(())
}

/// Paths between two sets of ports. Those that share no port come first, and a pair's second path
/// only after every pair's first.
pub(crate) fn multipaths(
    request: &Request<'_>,
    registry: &RwLock<Registry>,
    reply: &mut Reply<'_>,
) -> Outcome {
    const COUNTS: u64 = 0b11 << 19;
    let (asked, mask) = (request.record::<MultiPathRecord>(), request.mask());
    let counts = [asked.source_count(), asked.destination_count()].map(usize::from);
    if !mask.has(COUNTS) || counts.contains(&0) {
        return Err(Status::INSUFFICIENT_COMPONENTS);
    }
    let gids = request
        .payload
        .get(MultiPathRecord::SIZE..)
        .unwrap_or_default();
    let gids = gids.as_chunks().0.get(..counts[0] + counts[1]);
    let finder = Finder { request, registry };
    let sides = gids.ok_or(Status::REQUEST_INVALID)?.iter();
    let sides = sides.map(|&gid| finder.by_gid(Gid(u128::from_be_bytes(gid))));
    let sides: Outcome<Vec<_>> = sides.collect();
    let sides = sides.map_err(|_| Status::INVALID_GID)?;
    let (sources, destinations) = sides.split_at(counts[0]);

    let (wanted, mask) = as_path_request(&asked, mask);
    let mut demand = Demand::new(request, wanted, mask)?;
    let count = demand.count();
    let per_pair = count.min(MAX_RECORDS / (sources.len() * destinations.len()));
    let mut found = Vec::new();
    for shift in 0..destinations.len() {
        for (index, &source) in sources.iter().enumerate() {
            let destination = destinations[(index + shift) % destinations.len()];
            let mut rank = 0;
            demand.paths(source, destination, per_pair, |path| {
                found.push((rank, path));
                rank += 1;
                Ok(())
            })?;
        }
    }
    found.sort_by_key(|&(rank, _)| rank);
    found
        .iter()
        .take(count)
        .try_for_each(|(_, path)| reply.push(path))
}

/// A MultiPathRecord begins with the fields of a PathRecord from RawTraffic to PacketLifeTime.
fn as_path_request(asked: &MultiPathRecord, mask: Mask) -> (PathRecord, Mask) {
    let service_id = u64::from(asked.service_id_high()) << 56 | asked.service_id_low();
    let mut wanted = PathRecord::default().with_service_id(service_id);
    wanted.as_bytes_mut()[44..57].copy_from_slice(&asked.as_bytes()[..13]);
    let halves = u64::from(mask.has(1 << 16)) | u64::from(mask.has(1 << 21)) << 1;
    (wanted, Mask(((mask.0 & 0xFFFF) * RAW_TRAFFIC) | halves))
}
