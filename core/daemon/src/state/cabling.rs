//! The cabling that was seen or planned, and the `missing` problems that follow from it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rsm_config::Policy;
use rsm_manager::ProblemKind;
use rsm_replica::Stamp;
use rsm_routing::Intent as Routes;
use rsm_topology::{Cabling, End, Gap, GapKind, Topology};
use rsm_wire::Guid;
use serde::{Deserialize, Serialize};

use super::intent::{self, Intent, Record};
use crate::api::{HostKind, Place, Problem, Severity, Time};
use crate::fabric::Live;
use crate::roster::Seen;

/// There is one record of each kind.
const NAME: &str = "expected";
/// How the manager begins to speak of a device that it could not take in.
const NAMELESS: &str = "the device cabled here ";

/// What `rsm ctl expect` was given.
#[derive(Serialize, Deserialize)]
struct Ordered {
    since: Time,
    cabling: Cabling,
}

impl Record for Ordered {
    const KIND: &str = "cabling";
}

/// The order of that time, if there was one, with all that has been seen since. It is a record of
/// its own, so that no merge can drop an order for it.
#[derive(Serialize, Deserialize)]
struct Learnt {
    basis: Option<Time>,
    cabling: Cabling,
}

impl Record for Learnt {
    const KIND: &str = "cabling";
    const IS_ORDER: bool = false;
}

pub(crate) struct Memory {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    expected: Cabling,
    basis: Option<Time>,
    stamps: Stamps,
    is_unsaved: bool,
    is_saving: bool,
    failure: Option<String>,
    /// With the snapshot's generation, and the policy that named its nodes.
    last: Option<(u64, Arc<Policy>, Arc<Review>)>,
}

/// A fabric, held against what is expected of it.
#[derive(Default)]
pub(crate) struct Review {
    pub(crate) fabric: Topology,
    pub(crate) gaps: Vec<Gap>,
    /// The nodes whose cables an operator has accepted.
    pub(crate) accepted: HashSet<usize>,
    /// Every adapter that is remembered, present or not.
    pub(crate) seen: Vec<Seen>,
}

/// The stamps of the two records.
type Stamps = [Option<Stamp>; 2];

impl State {
    fn stamps(intent: &Intent) -> Stamps {
        [intent.stamp::<Ordered>(NAME), intent.stamp::<Learnt>(NAME)]
    }

    fn load(intent: &Intent) -> Result<Self, intent::Error> {
        let (stamps, ordered) = (Self::stamps(intent), intent.list::<Ordered>()?.remove(NAME));
        let (basis, learnt) = (
            ordered.as_ref().map(|it| it.since),
            intent.list::<Learnt>()?.remove(NAME),
        );
        let learnt = learnt.filter(|it| it.basis == basis).map(|it| it.cabling);
        Ok(Self {
            expected: learnt.or(ordered.map(|it| it.cabling)).unwrap_or_default(),
            basis,
            stamps,
            ..Self::default()
        })
    }
}

impl Memory {
    pub(crate) fn open(intent: &Intent) -> Result<Self, intent::Error> {
        let state = Mutex::new(State::load(intent)?);
        Ok(Self { state })
    }

    /// Stores what was learnt, if anything was.
    pub(crate) fn save(&self, intent: &Intent) {
        let mut state = self.state.lock();
        if std::mem::take(&mut state.is_unsaved) && state.stamps == State::stamps(intent) {
            let (basis, cabling) = (state.basis, state.expected.clone());
            state.is_saving = true;
            drop(state);
            let stored = intent.change(|change| change.put(NAME, &Learnt { basis, cabling }));
            let mut state = self.state.lock();
            (state.stamps[1], state.is_saving) = (State::stamps(intent)[1], false);
            state.is_unsaved |= stored.is_err();
            state.failure =
                (stored.err()).map(|error| format!("cannot store the cabling in {error}"));
        }
    }

    /// Changes nothing unless it is on disk.
    pub(crate) fn replace(cabling: Cabling, intent: &Intent) -> Result<(), intent::Error> {
        let since = Time::now();
        intent.change(|change| change.put(NAME, &Ordered { since, cabling }))
    }

    /// Learns from a master's snapshot.
    pub(crate) fn review(&self, live: &Live, intent: &Intent) -> Arc<Review> {
        let (state, stamps) = (&mut *self.state.lock(), State::stamps(intent));
        // An order or another manager has written it.
        if state.stamps[0] != stamps[0] || state.stamps[1] != stamps[1] && !state.is_saving {
            state.stamps = stamps;
            match State::load(intent) {
                Ok(stored) => *state = stored,
                Err(error) => log::warn!("cannot read the expected cabling again from {error}"),
            }
        }
        if let Some((generation, policy, review)) = &state.last
            && *generation == live.subnet.generation
            && Arc::ptr_eq(policy, &live.policy)
        {
            return Arc::clone(review);
        }
        let fabric = live.topology();
        state.is_unsaved |= state.expected.learn(&fabric);
        let seen = state.expected.nodes().iter().flat_map(|switch| {
            let place = |port| Place::new(&switch.name, Guid(switch.guid.unwrap_or(0)), port);
            let adapters = switch.adapters.iter();
            adapters.map(move |adapter| (adapter.clone(), place(adapter.switch_port)))
        });
        let review = Arc::new(Review {
            seen: seen.collect(),
            gaps: state.expected.gaps(&fabric),
            accepted: state.expected.accepted_in(&fabric),
            fabric,
        });
        state.last = Some((
            live.subnet.generation,
            Arc::clone(&live.policy),
            Arc::clone(&review),
        ));
        review
    }

    pub(crate) fn failure(&self) -> Option<Problem> {
        let failure = self.state.lock().failure.clone();
        failure.map(|text| HostKind::STATE_NOT_STORED.problem(NAME, &text))
    }
}

fn subject_of(name: &str, guid: Guid, port: u8) -> String {
    match guid {
        Guid(0) => format!("{name}:{port}"),
        _ => format!("{guid}:{port}"),
    }
}

impl Review {
    pub(crate) fn subject(gap: &Gap) -> String {
        let (name, guid, port) = &gap.places[0];
        subject_of(name, *guid, *port)
    }

    /// Each node that is gone, by the ports of the fabric that should lead to it.
    pub(crate) fn lost_behind(&self) -> HashMap<(Guid, u8), &Gap> {
        let lost = self.gaps.iter().filter(|gap| gap.kind == GapKind::Node);
        let port = |end: &End| (self.fabric.nodes[end.node].guid, end.port);
        lost.flat_map(|gap| gap.ports.iter().map(move |end| (port(end), gap)))
            .collect()
    }

    /// By the ports of the fabric that led to them: the switches and adapters that are remembered,
    /// and that the manager does not have.
    fn remembered_behind(&self) -> HashMap<(Guid, u8), Place> {
        let cabled = self
            .fabric
            .cables()
            .flat_map(|(end, link)| [end, link.peer]);
        let cabled: HashSet<_> = cabled
            .map(|end| (self.fabric.nodes[end.node].guid, end.port))
            .collect();
        let adapters = self.seen.iter().map(|(it, near)| {
            (
                (near.node_guid, near.port),
                Place::new(&it.description, Guid(it.guid), it.port),
            )
        });
        let nodes = self.lost_behind().into_iter().map(|(near, gap)| {
            let (name, guid, _) = &gap.places[0];
            (near, Place::new(name, *guid, 0))
        });
        nodes
            .chain(adapters.filter(|(near, _)| !cabled.contains(near)))
            .collect()
    }

    /// Puts each device that is remembered in place of the ports that lead to it.
    pub(crate) fn name_places(&self, places: &mut Vec<Place>) {
        let (behind, mut named) = (self.remembered_behind(), HashSet::new());
        for place in places.iter_mut() {
            *place = behind
                .get(&(place.node_guid, place.port))
                .unwrap_or(place)
                .clone();
        }
        places.retain(|place| named.insert(place.clone()));
    }

    /// A manager that has never read a device can only blame each port that leads to it. Where the
    /// device is remembered, those problems become one that names it.
    pub(crate) fn name_devices(&self, problems: impl Iterator<Item = Problem>) -> Vec<Problem> {
        let (lost, mut all) = (
            std::cell::LazyCell::new(|| self.remembered_behind()),
            Vec::new(),
        );
        let mut devices = BTreeMap::<_, (Problem, Vec<String>)>::new();
        for problem in problems {
            let near = problem
                .place
                .as_ref()
                .filter(|_| problem.text.starts_with(NAMELESS));
            match near.and_then(|near| Some((near, lost.get(&(near.node_guid, near.port))?))) {
                Some((near, device)) if problem.far.is_none() => {
                    let port = format!("\"{}\" port {}", near.name, near.port);
                    let key = (device, problem.kind.clone());
                    devices
                        .entry(key)
                        .or_insert((problem, Vec::new()))
                        .1
                        .push(port);
                }
                _ => all.push(problem),
            }
        }
        all.extend(devices.into_iter().map(|((device, _), (first, ports))| {
            let fault = &first.text[NAMELESS.len()..];
            let others = match ports.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            Problem {
                place: Some(device.clone()),
                text: format!(
                    "{fault}; it is known by its cables, on {}{others}",
                    ports[0]
                ),
                subject: subject_of(&device.name, device.node_guid, device.port),
                ..first
            }
        }));
        all
    }

    /// Leaves out what one of the manager's own problems explains, such as a silent switch, and
    /// what was drained so that it could be unplugged.
    pub(crate) fn problems(&self, others: &[Problem], intent: &Routes) -> Vec<Problem> {
        use ProblemKind::{DuplicateGuid, Flapping, Lying, OverLimit, Silent};
        let causes = [Silent, Lying, DuplicateGuid, Flapping, OverLimit].map(ProblemKind::name);
        let causes = others.iter().filter(|other| causes.contains(&&*other.kind));
        let named: HashSet<&str> = causes.clone().map(|cause| &*cause.subject).collect();
        let is_drained = |gap: &Gap| {
            let has_a_cable = |end: &End| {
                let port = self.fabric.nodes[end.node].ports.get(usize::from(end.port));
                port.is_some_and(|port| port.link.is_some())
            };
            let is_idle = |&(_, guid, port): &(String, Guid, u8)| {
                intent.drained_switches.contains(&guid)
                    || intent.drained_cables.contains(&(guid, port))
                    || intent.avoided_cables.contains(&(guid, port))
            };
            gap.kind != GapKind::Replaced
                && gap.places.iter().any(is_idle)
                && !gap.ports.iter().any(has_a_cable)
        };
        let places = causes.flat_map(|cause| cause.place.iter().chain(&cause.far));
        let explained: HashSet<_> = places.map(|place| (place.node_guid, place.port)).collect();
        let is_explained = |gap: &&Gap| {
            let ports = gap
                .ports
                .iter()
                .map(|end| (self.fabric.nodes[end.node].guid, end.port));
            let places = gap.places.iter().map(|&(_, guid, port)| (guid, port));
            ports
                .chain(places)
                .any(|port| port.0 != Guid(0) && explained.contains(&port))
                || named.contains(&*Self::subject(gap))
                || is_drained(gap)
        };
        let problem = |gap: &Gap| {
            let mut places = gap
                .places
                .iter()
                .map(|(name, guid, port)| Place::new(name, *guid, *port));
            let (severity, step) = match gap.kind {
                GapKind::Node => (
                    Severity::Error,
                    "see that it has power; if it is gone for good, run",
                ),
                GapKind::Cable => (
                    Severity::Warning,
                    "reseat or replace the cable; if the change is meant, run",
                ),
                GapKind::Replaced => (Severity::Advice, "to accept it, run"),
            };
            Problem {
                severity,
                place: places.next(),
                far: places.next(),
                text: gap.text.clone(),
                cure: format!("{step} `rsm ctl expect`"),
                ..HostKind::MISSING.problem(&Self::subject(gap), "")
            }
        };
        self.gaps
            .iter()
            .filter(|gap| !is_explained(gap))
            .map(problem)
            .collect()
    }
}
