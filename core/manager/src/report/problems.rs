//! Lists what is wrong now, and logs what is newly wrong. One fault is one problem.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rsm_config::{Config, NO_VIRTUAL_PORTS};
use rsm_routing::Healing;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Capabilities2, Guid, Lid, PKey, Printable, Width};

use super::listed;
use crate::api::{Place, Problem, ProblemKind, Severity};
use crate::model::{self, CALM, Health, Item, Model, QUIET, Standing, TRAP_LIMIT, TRAP_PERIOD};
use crate::want::Want;

/// The most new problems of one kind that are named in the log at once, and the most things in a list.
const MOST_NAMED: usize = 10;
/// The bit of CapabilityMask2 by which a port says that it supports virtual ports.
const VIRTUALIZATION: Capabilities2 = Capabilities2::from_bits_retain(0x0004);

#[derive(Default)]
pub(crate) struct Problems {
    /// Sorted.
    pub(crate) list: Vec<Problem>,
    /// The ports that have something to be said of them, so that no others need a look.
    notable: BTreeSet<PortId>,
    /// The policy's members that were not seen when it came; `None` until they are sought.
    pub(crate) unmatched: Option<Vec<(Guid, String)>>,
}

impl Problems {
    /// Looks at the ports of nodes that have changed.
    pub(crate) fn follow(&mut self, want: &Want, changed: &BTreeSet<NodeId>) -> bool {
        let (model, mut has_news) = (want.model, false);
        let may_overflow = |id| {
            want.policy.partitions().len() * (1 + usize::from(want.policy.config.allow_both_pkeys))
                > want.key_capacity(id)
        };
        for &node in changed {
            has_news |= self
                .notable
                .extract_if(node.port(0)..=node.port(u8::MAX), |_| true)
                .count()
                > 0;
            for (number, port) in model.get(node).into_iter().flat_map(|it| it.known_ports()) {
                let id = node.port(number);
                if port
                    .peer
                    .is_some_and(|far| slowness(model, &want.policy.config, id, far).is_some())
                    || is_virtual(model, id)
                    || port.keeps_keys
                    || may_overflow(id) && dropped_keys(want, id).is_some()
                {
                    has_news |= self.notable.insert(id);
                }
            }
        }
        has_news
    }

    pub(crate) fn clear(&mut self) {
        (self.notable, self.unmatched) = Default::default();
    }

    /// What the model shows.
    pub(crate) fn of_fabric(&self, want: &Want) -> Vec<Problem> {
        let (model, mut problems) = (want.model, of_devices(want));
        for near in model.damper.damped().filter_map(|key| model.find_key(key)) {
            let former = model.formerly.get(&near).filter(|it| {
                model
                    .find_key(it.port)
                    .is_some_and(|far| model.station(far).is_some())
            });
            if model.station(near).is_some()
                && former.is_none_or(|far| {
                    model.key(near) < far.port || !model.damper.is_damped(far.port)
                })
            {
                let text = format!(
                    "the link flaps; it stays out of use until it has been calm for {} s",
                    CALM.as_secs()
                );
                problems.push(at(
                    want,
                    ProblemKind::Flapping,
                    near,
                    text,
                    "reseat or replace the cable",
                ));
            }
        }
        for near in model.damper.failing().filter_map(|key| model.find_key(key)) {
            let text = format!(
                "the port keeps reporting errors; where another way exists, routes keep off its link until it has been quiet for {} s",
                QUIET.as_secs()
            );
            let cure = "reseat or replace the cable";
            problems.push(at(want, ProblemKind::FailingLink, near, text, cure));
        }
        let usual = LazyCell::new(|| usual_mbps(model));
        let notable = || {
            self.notable
                .iter()
                .copied()
                .filter(|&id| model.port(id).is_some())
        };
        for near in notable() {
            problems.extend(dropped_keys(want, near));
            if let Some(far) = model
                .peer(near)
                .filter(|&far| near < far || !self.notable.contains(&far))
                && let Some(text) = slowness(model, &want.policy.config, near, far)
                && !([near, far].iter().any(|&end| is_restricted(model, end))
                    && model.rate(near).mbps() >= *usual)
            {
                let text = format!("the link to {} {text}", model.place(want.policy, far));
                problems.push(at(
                    want,
                    ProblemKind::SlowLink,
                    near,
                    text,
                    "reseat or replace the cable",
                ));
            }
        }
        let virtuals = Vec::from_iter(
            notable()
                .filter(|&id| is_virtual(model, id))
                .map(|id| model.place(want.policy, id)),
        );
        if !virtuals.is_empty() && want.policy.config.virt_enabled != Some(false) {
            let text = format!(
                "{NO_VIRTUAL_PORTS}; these ports support them: {}",
                listed(virtuals, 3)
            );
            problems.push(Problem::new(
                ProblemKind::VirtualPorts,
                None,
                text,
                "if no host uses them, say so with `virt_enabled 1`",
            ));
        }
        problems.extend(withheld(want, notable()));
        problems
    }

    /// Members that have matched no port since the policy came.
    pub(crate) fn of_members(&mut self, want: &Want) -> Vec<Problem> {
        let is_seen = |guid: &Guid| want.model.find_port(*guid).is_some();
        let unmatched = self.unmatched.get_or_insert_with(|| {
            let named = want.policy.named_ports().filter(|(guid, _)| !is_seen(guid));
            named
                .map(|(guid, it)| {
                    (
                        guid,
                        format!("{guid} in \"{}\" ({})", Printable(&it.name), it.key),
                    )
                })
                .collect()
        });
        unmatched.retain(|(guid, _)| !is_seen(guid));
        let (nodes, unknown): (Vec<_>, Vec<_>) = unmatched
            .iter()
            .partition(|(guid, _)| want.model.find(*guid).is_some());
        let problem = |members: Vec<&(Guid, String)>, what, cure| {
            let text = format!(
                "these partition members {what}: {}",
                listed(members.iter().map(|it| &it.1), MOST_NAMED)
            );
            (!members.is_empty())
                .then(|| Problem::new(ProblemKind::UnmatchedMember, None, text, cure))
        };
        let nodes = problem(
            nodes,
            "are node GUIDs, and so match no port",
            "name the port GUIDs, which `ibstat` shows",
        );
        let unknown = problem(
            unknown,
            "match no port",
            "check the GUIDs; a host that is absent gets its keys when it comes",
        );
        nodes.into_iter().chain(unknown).collect()
    }

    pub(crate) fn of_routes(want: &Want, error: Option<&String>) -> Vec<Problem> {
        let warnings = want
            .routing
            .iter()
            .flat_map(|routing| &routing.warnings)
            .chain(error);
        let problem = |text: &String| {
            Problem::new(
                ProblemKind::Routing,
                None,
                text,
                "check the routing options; `rsm route` tries them on a dump",
            )
        };
        let mut problems = Vec::from_iter(warnings.map(problem));
        if want.routing.is_some_and(|it| it.verdict.stalled > 0) {
            let text = "some routes wait for a switch whose table cannot be changed";
            problems.push(Problem::new(
                ProblemKind::Routing,
                None,
                text,
                "restart that switch",
            ));
        }
        if let Some(Healing::Blocked { share }) = want.routing.map(|routing| routing.healing()) {
            let text = format!(
                "the routes give {:.0}% of the bandwidth of fresh ones, and no step towards those is safe",
                100.0 * share
            );
            problems.push(Problem::new(
                ProblemKind::Routing,
                None,
                text,
                "`rsm ctl reroute` replaces them, and loses a few packets",
            ));
        }
        problems
    }

    pub(crate) fn babbler(place: Option<Place>, lid: Lid) -> Problem {
        let text = format!(
            "LID {lid} sends more than {TRAP_LIMIT} traps in {} s; they are repressed, and wait their turn",
            TRAP_PERIOD.as_secs()
        );
        Problem::new(
            ProblemKind::Babbling,
            place,
            text,
            "look for a failing cable on it, or restart it",
        )
    }

    pub(crate) fn cut_off() -> Problem {
        Problem::new(
            ProblemKind::LocalLinkDown,
            None,
            "the manager's own port has no link, or does not answer",
            "check its cable",
        )
    }

    /// Replaces the list, and says whether it differs.
    pub(crate) fn record(&mut self, mut problems: Vec<Problem>) -> bool {
        problems.sort();
        problems.dedup();
        let new = Vec::from_iter(
            problems
                .iter()
                .filter(|it| self.list.binary_search(it).is_err()),
        );
        for alike in new.chunk_by(|a, b| a.kind == b.kind) {
            let level = match alike[0].kind.severity() {
                Severity::Error => log::Level::Error,
                Severity::Advice if alike[0].kind == ProblemKind::SlowLink => log::Level::Info,
                _ => log::Level::Warn,
            };
            for problem in alike.iter().take(MOST_NAMED) {
                log::log!(level, "{problem}; {}", problem.cure);
            }
            if let more @ 1.. = alike.len().saturating_sub(MOST_NAMED) {
                log::log!(
                    level,
                    "{more} more problems of that kind; `rsm status` lists them"
                );
            }
        }
        std::mem::replace(&mut self.list, problems) != self.list
    }
}

/// A problem at a port, with the far end of its cable, or of the one that it had.
fn at(want: &Want, kind: ProblemKind, id: PortId, text: String, cure: &str) -> Problem {
    let (model, policy) = (want.model, want.policy);
    let former = model
        .formerly
        .get(&id)
        .map(|it| model::place(policy, it.port, &it.description));
    let far = model
        .peer(id)
        .map(|far| model.place(policy, far))
        .or(former);
    Problem {
        far,
        ..Problem::new(kind, Some(model.place(policy, id)), text, cure)
    }
}

/// The keys that no policy speaks of, if any of these ports came with some.
pub(crate) fn withheld(want: &Want, ports: impl Iterator<Item = PortId>) -> Option<Problem> {
    let ports = ports
        .filter_map(|id| want.model.port(id))
        .filter(|it| it.keeps_keys && !want.policy.states_partitions());
    let tables = Vec::from_iter(ports.filter_map(|port| port.keys.last().as_deref()));
    let keys = tables
        .iter()
        .copied()
        .flatten()
        .filter(|key| key.is_valid() && **key != PKey::DEFAULT);
    let text = format!(
        "{} Active ports hold the P_Keys {}, but no partitions file states a policy; rsm will not take them away",
        tables.len(),
        listed(BTreeSet::from_iter(keys), 4 * MOST_NAMED),
    );
    let cure = "give the last manager's partitions file with -P, or to open the fabric to all, one with `Default=0x7fff, ipoib : ALL=full ;`";
    (!tables.is_empty()).then(|| Problem::new(ProblemKind::KeysWithheld, None, text, cure))
}

fn of_devices(want: &Want) -> Vec<Problem> {
    const SILENT: &str = "restart it; if it holds another M_Key, put that in guid2mkey";
    let (model, mut problems, mut named) = (want.model, Vec::new(), BTreeSet::new());
    for (&station, health) in model
        .health
        .iter()
        .filter(|(station, _)| !is_behind_silence(model, **station))
    {
        let agent = model.agent(station);
        let former = model.formerly.get(&station).filter(|_| agent.is_none());
        let left_out = match (&health.verdict, agent) {
            (Some(verdict), _) => Some((verdict.kind, verdict.text.as_str(), verdict.cure)),
            (None, Some(end)) if health.is_silent() => {
                let traffic = if model.is_in_use(end) {
                    "its traffic goes on, but nothing can be changed in it"
                } else {
                    "it is left out"
                };
                problems.push(at(
                    want,
                    ProblemKind::Silent,
                    end,
                    format!("does not answer; {traffic}"),
                    SILENT,
                ));
                continue;
            }
            (None, None) if health.is_silent() && model.is_active(station) => Some((
                ProblemKind::Silent,
                "does not answer; its link is still Active",
                SILENT,
            )),
            (None, _) => health.is_silent().then_some((
                ProblemKind::Silent,
                "does not answer; it is left out",
                SILENT,
            )),
        };
        // Each cable that led to one device has the same record.
        if let Some((kind, text, cure)) = left_out
            && former.is_none_or(|former| named.insert((former.port.0, kind)))
        {
            problems.push(at(
                want,
                kind,
                station,
                format!("the device cabled here {text}"),
                cure,
            ));
        }
        problems.extend(agent.and_then(|end| refusal(want, end, health)));
    }
    problems
}

/// Whether the only way to a station is through a silent switch, which is then the fault.
fn is_behind_silence(model: &Model, station: PortId) -> bool {
    let mut before = std::iter::successors(model.before(station), |id| model.before(id.port(0)));
    before.any(|id| model.health(id.port(0)).is_some_and(Health::is_silent))
}

fn refusal(want: &Want, end: PortId, health: &Health) -> Option<Problem> {
    let (item, text) = health.blames().next()?;
    let cure = match item {
        _ if text.starts_with("does not answer") => {
            "if it holds another M_Key, put that in guid2mkey; else restart it"
        }
        Item::MulticastTop => "set `use_mfttop FALSE`",
        Item::LaneMap(_) if end.number == 0 && want.policy.config.use_optimized_slvl => {
            "set `use_optimized_slvl FALSE`, or `qos FALSE`"
        }
        Item::LaneMap(_) | Item::Arbitration(_) => {
            "set `qos FALSE`, or update the device's firmware"
        }
        _ => "restart the device, or update its firmware",
    };
    let number = item
        .port()
        .filter(|_| item.class() != Item::LaneMap(0) && item.class() != Item::Arbitration(0));
    let text = match health.blames().count() - 1 {
        0 => text.to_owned(),
        more => format!("{text}, and {more} more"),
    };
    Some(at(
        want,
        ProblemKind::Refused,
        end.node.port(number.unwrap_or(end.number)),
        text,
        cure,
    ))
}

/// A switch's own port needs few keys, and keeps those that fit.
fn dropped_keys(want: &Want, id: PortId) -> Option<Problem> {
    let matters = (id.number != 0 || want.model.local == Some(id))
        && want.model.standing(id) >= Standing::Admitted;
    let keys = want
        .keys(id)
        .filter(|keys| matters && !keys.dropped.is_empty())?;
    let (dropped, capacity) = (listed(&keys.dropped, 4 * MOST_NAMED), keys.capacity);
    if want.model.end_port_of(id) == id {
        let text = format!("its P_Key table holds {capacity} keys, and has no room for {dropped}");
        return Some(at(
            want,
            ProblemKind::OverLimit,
            id,
            text,
            "put the port in fewer partitions",
        ));
    }
    let wanted = want.port_info(id, want.model.info(id));
    let text = format!(
        "the switch port lists {capacity} keys, so it drops its host's traffic in {dropped}"
    );
    let cure = "put the host in fewer partitions or in all of them, or set `part_enforce off`";
    (wanted.enforce_inbound() || wanted.enforce_outbound())
        .then(|| at(want, ProblemKind::KeysDropped, id, text, cure))
}

fn is_virtual(model: &Model, id: PortId) -> bool {
    !model.is_switch(id.node)
        && model
            .info(id)
            .valid_capabilities2()
            .contains(VIRTUALIZATION)
}

/// Whether a port keeps some width or speed disabled. That is no fault, unless it leaves the link
/// slower than most.
fn is_restricted(model: &Model, id: PortId) -> bool {
    let info = model.info(id);
    (
        info.width_enabled(),
        info.speed_enabled(),
        info.speed_ext_enabled(),
    ) != (
        info.width_supported(),
        info.speed_supported(),
        info.speed_ext_supported(),
    )
}

/// The rate that most links have.
fn usual_mbps(model: &Model) -> u32 {
    let mut counts = BTreeMap::<u32, usize>::new();
    for (near, _) in model.devices().flat_map(|(id, _)| model.cables(id)) {
        *counts.entry(model.rate(near).mbps()).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
    commonest.map_or(0, |(mbps, _)| mbps)
}

fn slowness(model: &Model, config: &Config, near: PortId, far: PortId) -> Option<String> {
    let [(info, owner), (other, other_owner)] =
        [near, far].map(|id| (model.info(id), model.info(model.end_port_of(id))));
    let (width, speed) = (
        info.width_active(),
        info.speed(&owner).max(other.speed(&other_owner)),
    );
    // Ports that could join their neighbours in an 8x or 12x link seldom do.
    let best_width = [info.top_width(), other.top_width(), Width::X4]
        .into_iter()
        .min_by_key(|width| width.lanes())?;
    let best_speed = info.top_speed(&owner).min(other.top_speed(&other_owner));
    let is_narrow =
        width.lanes() < best_width.lanes() && matches!(config.force_link_width, 0 | 255);
    let is_slow = speed < best_speed
        && matches!(
            (config.force_link_speed, config.force_link_speed_ext),
            (0 | 15, 0 | 31)
        );
    (model::is_up(&info) && (is_narrow || is_slow)).then(|| {
        format!("runs at {width} {speed}, though both ends support {best_width} {best_speed}")
    })
}
