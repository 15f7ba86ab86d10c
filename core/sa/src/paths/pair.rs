//! The paths between two ports, and each one's P_Key, SL, MTU, rate and lifetime.

use rsm_config::{PathEnd, PathQuery, PortFacts, QosLevel};
use rsm_subnet::Path;
use rsm_wire::{Capabilities2, Gid, Lid, McMemberRecord, PKey, PathRecord, Rate, Selector, Status};

use super::{
    FLOW_LABEL, LIFETIME_SELECTOR, MAX_RECORDS, MTU_SELECTOR, PATH_COUNT, PKEY, QOS_CLASS,
    RATE_SELECTOR, RAW_TRAFFIC, REVERSIBLE, SERVICE_ID, SL, TRAFFIC_CLASS,
};
use crate::end_port::EndPort;
use crate::matcher::Mask;
use crate::reply::Outcome;
use crate::request::Request;
use crate::selector::{LAST_ORIGINAL_RATE, Wishes, may_report, wishes};

/// The preference of a path that may share links with a better one.
const OVERLAPPING: u8 = 2;
/// How many routes one request may have traced, whether or not they suit it.
const MAX_ATTEMPTS: usize = 4 * MAX_RECORDS;

/// One end of a path: a port, the name that it was asked for by, and the LIDs to try.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub end: EndPort<'a>,
    gid: Gid,
    first_lid: Lid,
    lid_count: u16,
}

impl<'a> Side<'a> {
    pub(super) fn new(end: EndPort<'a>, gid: Gid) -> Self {
        let lid_count = end.port.lids().count() as u16;
        Self {
            end,
            gid,
            first_lid: end.lid(),
            lid_count,
        }
    }

    pub(super) fn only(self, first_lid: Lid) -> Self {
        Self {
            first_lid,
            lid_count: 1,
            ..self
        }
    }

    pub(super) fn lid_count(self) -> usize {
        self.lid_count.into()
    }

    fn lid(self, offset: u16) -> Lid {
        Lid(self.first_lid.0 + offset)
    }
}

/// What a request asks of every path.
pub(super) struct Demand<'a> {
    request: &'a Request<'a>,
    wanted: PathRecord,
    mask: Mask,
    wishes: Wishes,
    attempts: usize,
}

/// What all the paths between two ports have in common.
struct Pair<'a> {
    source: Side<'a>,
    destination: Side<'a>,
    level: Option<&'a QosLevel>,
    pkey: PKey,
}

impl<'a> Demand<'a> {
    pub(super) fn new(request: &'a Request<'a>, wanted: PathRecord, mask: Mask) -> Outcome<Self> {
        if mask.has_any(SERVICE_ID) && !mask.has(SERVICE_ID) {
            return Err(Status::INSUFFICIENT_COMPONENTS);
        }
        let wishes = wishes!(
            &wanted,
            mask,
            MTU_SELECTOR,
            RATE_SELECTOR,
            LIFETIME_SELECTOR
        );
        if !wishes.are_valid() {
            return Err(Status::REQUEST_INVALID);
        }
        Ok(Self {
            request,
            wanted,
            mask,
            wishes,
            attempts: 0,
        })
    }

    /// The most paths that were asked for.
    pub(super) fn count(&self) -> usize {
        match self.mask.given(PATH_COUNT, self.wanted.path_count()) {
            None | Some(0) => usize::MAX,
            Some(count) => count.into(),
        }
    }

    /// Gives `found` up to `limit` paths. LIDs at equal offsets come first, since routing keeps
    /// those paths apart.
    pub(super) fn paths(
        &mut self,
        source: Side<'a>,
        destination: Side<'a>,
        limit: usize,
        mut found: impl FnMut(PathRecord) -> Outcome,
    ) -> Outcome {
        self.attempt()?;
        let Some(pair) = self.pair(source, destination) else {
            return Ok(());
        };
        let apart = (0..source.lid_count.min(destination.lid_count)).map(|offset| (offset, offset));
        let all = (0..source.lid_count)
            .flat_map(|from| (0..destination.lid_count).map(move |to| (from, to)));
        let mut count = 0;
        for (from, to) in apart.chain(all.filter(|(from, to)| from != to)) {
            if count == limit {
                break;
            }
            self.attempt()?;
            if let Some(path) = self.path(&pair, source.lid(from), destination.lid(to)) {
                found(path.with_preference(if from == to { 0 } else { OVERLAPPING }))?;
                count += 1;
            }
        }
        Ok(())
    }

    fn attempt(&mut self) -> Outcome {
        self.attempts += 1;
        if self.attempts > MAX_ATTEMPTS {
            return Err(Status::NO_RESOURCES);
        }
        Ok(())
    }

    fn pair(&self, source: Side<'a>, destination: Side<'a>) -> Option<Pair<'a>> {
        let (request, from, to) = (self.request, source.end, destination.end);
        if !request.requester.sees(from) || !request.requester.sees(to) {
            return None;
        }
        let asked = self.mask.given(PKEY, self.wanted.pkey());
        let level = request.policy.qos_level(&PathQuery {
            source: self.path_end(from),
            destination: self.path_end(to),
            pkey: asked,
            service_id: self.mask.given(SERVICE_ID, self.wanted.service_id()),
            qos_class: self.mask.given(QOS_CLASS, self.wanted.qos_class()),
        });
        let shared = from
            .keys_towards(to)
            .filter(|key| asked.is_none_or(|asked| asked.base() == key.base()))
            .filter(|&key| level.is_none_or(|level| level.allows(key)))
            // OpenSM's order, in which the default partition comes last. A limited key loops back
            // no packets, so it is a port's last choice for a path to itself.
            .min_by_key(|key| {
                let is_last = from.id == to.id && !key.is_full();
                (is_last, key.base().0.swap_bytes(), !key.is_full())
            })?;
        Some(Pair {
            source,
            destination,
            level,
            pkey: asked.unwrap_or(shared),
        })
    }

    fn path_end(&self, end: EndPort<'a>) -> PathEnd<'a> {
        PathEnd {
            facts: PortFacts {
                port_guid: end.guid(),
                node_type: end.node.info.node_type(),
                is_self: self.request.subnet.local == Some(end.id),
            },
            description: &end.node.description,
            port: end.id.number,
        }
    }

    fn path(&self, pair: &Pair<'_>, source_lid: Lid, destination_lid: Lid) -> Option<PathRecord> {
        let (subnet, config) = (self.request.subnet, &self.request.policy.config);
        let (from, to) = (pair.source.end, pair.destination.end);
        let route = subnet.path(from.id, destination_lid)?;
        let sl = self.service_level(pair, &route)?;
        let back = subnet
            .path(to.id, source_lid)
            .filter(|back| back.usable_levels >> sl & 1 == 1);
        if back.is_none() && self.mask.has(REVERSIBLE) && self.wanted.reversible() {
            return None;
        }

        // A connection uses one MTU in both directions.
        let mtus = [
            back.map(|back| back.mtu),
            pair.level.and_then(|level| level.mtu_limit),
        ];
        let mtu = mtus.into_iter().flatten().fold(route.mtu, Ord::min);
        let rates = [
            management_rate(from),
            management_rate(to),
            pair.level.and_then(|level| level.rate_limit),
        ];
        let rate = rates.into_iter().flatten().fold(route.rate, Ord::min);
        let is_known = |rate| {
            may_report(rate, config) && knows(from, rate) && (back.is_none() || knows(to, rate))
        };
        let lifetime = match pair.level.and_then(|level| level.packet_life) {
            _ if from.id == to.id => 0,
            lifetime => lifetime.unwrap_or(config.subnet_timeout),
        };
        let is_raw = self.mask.has(RAW_TRAFFIC) && self.wanted.raw_traffic();
        let is_routed = !self.request.is_local(pair.destination.gid);
        let record = self
            .echo()
            .with_source_gid(pair.source.gid)
            .with_source_lid(source_lid)
            .with_destination_gid(pair.destination.gid)
            .with_destination_lid(destination_lid)
            .with_raw_traffic(is_raw)
            // Any other hop limit makes a host add a global route header.
            .with_hop_limit(if is_routed { u8::MAX } else { 0 })
            .with_reversible(back.is_some())
            .with_pkey(if is_raw { PKey(0) } else { pair.pkey })
            .with_sl(sl)
            .with_mtu(self.wishes.mtu.grant(mtu)?)
            .with_rate(self.wishes.rate.grant_among(rate, is_known)?)
            .with_lifetime(self.wishes.lifetime.grant(lifetime)?);
        Some(record)
    }

    /// Routing's lane goes before the QoS policy's, since any other could close a credit loop.
    fn service_level(&self, pair: &Pair<'_>, route: &Path) -> Option<u8> {
        let asked = self.mask.given(SL, self.wanted.sl());
        let fixed = route
            .service_level
            .or(pair.level.and_then(|level| level.sl));
        let usual = || {
            self.request
                .policy
                .partition(pair.pkey)
                .map_or(0, |partition| partition.sl)
        };
        let sl = fixed.or(asked).unwrap_or_else(usual) & 0xF;
        (asked.is_none_or(|asked| asked == sl) && route.usable_levels >> sl & 1 == 1).then_some(sl)
    }

    /// A record with the components that every path can meet.
    fn echo(&self) -> PathRecord {
        let (wanted, mask) = (&self.wanted, self.mask);
        PathRecord::default()
            .with_service_id(mask.given(SERVICE_ID, wanted.service_id()).unwrap_or(0))
            .with_flow_label(mask.given(FLOW_LABEL, wanted.flow_label()).unwrap_or(0))
            .with_traffic_class(
                mask.given(TRAFFIC_CLASS, wanted.traffic_class())
                    .unwrap_or(0),
            )
            .with_qos_class(mask.given(QOS_CLASS, wanted.qos_class()).unwrap_or(0))
            .with_mtu_selector(Selector::EXACTLY)
            .with_rate_selector(Selector::EXACTLY)
            .with_lifetime_selector(Selector::EXACTLY)
    }

    /// The path to a multicast group, whose values are the group's own.
    pub(super) fn group_path(
        &self,
        source: Option<Side<'_>>,
        group: &McMemberRecord,
    ) -> Option<PathRecord> {
        let (requester, wanted, mask) = (self.request.requester, &self.wanted, self.mask);
        let source = source.unwrap_or(Side::new(requester, self.request.gid(requester.guid())));
        let suits = requester.holds(group.pkey())
            && requester.sees(source.end)
            && source.end.holds(group.pkey())
            && (!mask.has(PKEY) || wanted.pkey().base() == group.pkey().base())
            && (!mask.has(SL) || wanted.sl() == group.sl())
            && self.wishes.mtu.admits(group.mtu())
            && self.wishes.rate.admits(group.rate());
        let record = self
            .echo()
            .with_source_gid(source.gid)
            .with_source_lid(source.first_lid)
            .with_destination_gid(group.mgid())
            .with_destination_lid(group.mlid())
            .with_flow_label(group.flow_label())
            .with_hop_limit(group.hop_limit())
            .with_traffic_class(group.traffic_class())
            .with_reversible(true)
            .with_pkey(group.pkey())
            .with_sl(group.sl())
            .with_mtu(group.mtu())
            .with_rate(group.rate())
            .with_lifetime(group.lifetime());
        suits.then_some(record)
    }
}

/// The rate of a switch's port 0, where it reports one.
fn management_rate(end: EndPort<'_>) -> Option<Rate> {
    let reports = end.node.is_switch() && end.port.info.width_active().name().is_some();
    end.node.rate(0).filter(|_| reports)
}

/// Whether the port's driver can be given that code.
fn knows(end: EndPort<'_>, rate: Rate) -> bool {
    let from_ndr = Capabilities2::NDR | Capabilities2::XDR;
    let from_hdr = from_ndr | Capabilities2::HDR;
    let any_of = match rate.mbps() {
        _ if rate.0 <= LAST_ORIGINAL_RATE => return true,
        ..=50_000 => from_hdr | Capabilities2::WIDTH_2X,
        50_001..=600_000 => from_hdr,
        _ => from_ndr,
    };
    end.port.info.valid_capabilities2().intersects(any_of)
}
