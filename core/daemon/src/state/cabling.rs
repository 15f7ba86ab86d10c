//! The cabling that was seen or planned, and the `missing` problems that follow from it.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rsm_config::Policy;
use rsm_manager::ProblemKind;
use rsm_topology::{Cabling, Gap, GapKind, Topology};
use rsm_wire::Guid;

use super::intent::{self, Intent, Record};
use crate::api::{HostKind, Place, Problem, Severity};
use crate::fabric::Live;

/// There is one record.
const NAME: &str = "expected";

impl Record for Cabling {
    const KIND: &str = "cabling";
}

pub(crate) struct Memory {
    state: Mutex<State>,
    /// Held while the disk is used, so that writes land in order and delay no review.
    disk: Mutex<()>,
}

#[derive(Default)]
struct State {
    expected: Cabling,
    is_unsaved: bool,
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
}

impl Memory {
    pub(crate) fn open(intent: &Intent) -> Result<Self, intent::Error> {
        let memory = Self {
            state: Mutex::default(),
            disk: Mutex::default(),
        };
        memory.load(intent).map(|()| memory)
    }

    /// Takes what another manager may have stored since.
    pub(crate) fn load(&self, intent: &Intent) -> Result<(), intent::Error> {
        let _turn = self.disk.lock();
        let stored = intent.list::<Cabling>()?.remove(NAME);
        let mut state = self.state.lock();
        if let Some(expected) = stored.filter(|_| !state.is_unsaved) {
            *state = State {
                expected,
                ..State::default()
            };
        }
        Ok(())
    }

    /// Stores what was learnt, if anything was.
    pub(crate) fn save(&self, intent: &Intent) {
        let _turn = self.disk.lock();
        let mut state = self.state.lock();
        if std::mem::take(&mut state.is_unsaved) {
            let expected = state.expected.clone();
            drop(state);
            let failure = intent.change(|change| change.put(NAME, &expected)).err();
            let mut state = self.state.lock();
            state.is_unsaved |= failure.is_some();
            state.failure = failure.map(|error| format!("cannot store the cabling in {error}"));
        }
    }

    /// Changes nothing unless it is on disk.
    pub(crate) fn replace(&self, expected: Cabling, intent: &Intent) -> Result<(), intent::Error> {
        let _turn = self.disk.lock();
        intent.change(|change| change.put(NAME, &expected))?;
        *self.state.lock() = State {
            expected,
            ..State::default()
        };
        Ok(())
    }

    /// Learns from a master's snapshot.
    pub(crate) fn review(&self, live: &Live) -> Arc<Review> {
        let state = &mut *self.state.lock();
        if let Some((generation, policy, review)) = &state.last
            && *generation == live.subnet.generation
            && Arc::ptr_eq(policy, &live.policy)
        {
            return Arc::clone(review);
        }
        let fabric = live.topology();
        state.is_unsaved |= state.expected.learn(&fabric);
        let review = Arc::new(Review {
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

impl Review {
    pub(crate) fn subject(gap: &Gap) -> String {
        match &gap.places[0] {
            (name, Guid(0), port) => format!("{name}:{port}"),
            (_, guid, port) => format!("{guid}:{port}"),
        }
    }

    /// Leaves out what one of the manager's own problems explains, such as a silent switch.
    pub(crate) fn problems(&self, others: &[Problem]) -> Vec<Problem> {
        use ProblemKind::{DuplicateGuid, Flapping, Lying, OverLimit, Silent};
        let causes = [Silent, Lying, DuplicateGuid, Flapping, OverLimit].map(ProblemKind::name);
        let causes = others.iter().filter(|other| causes.contains(&&*other.kind));
        let places = causes.flat_map(|cause| cause.place.iter().chain(&cause.far));
        let explained: HashSet<_> = places.map(|place| (place.node_guid, place.port)).collect();
        let is_explained = |gap: &&Gap| {
            let ports = gap
                .ports
                .iter()
                .map(|end| (self.fabric.nodes[end.node].guid, end.port));
            let places = gap.places.iter().map(|&(_, guid, port)| (guid, port));
            ports.chain(places).any(|port| explained.contains(&port))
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
