//! The doctor, what it says of one name, and the watch on the cabling.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_topology::Cabling;

use super::{Control, as_master};
use crate::api::{Diagnosis, Error, Expected, HostKind, Problem, Result, Shown};
use crate::runtime::Runner;
use crate::state::cabling::{Memory, Review};
use crate::{doctor, fabric};

/// How long the watch rests before each look, so that a storm costs no more than a drizzle.
const REST: Duration = Duration::from_millis(250);
/// How often what was learnt goes to disk, at most.
const SAVING: Duration = Duration::from_secs(5);

impl Control {
    pub(super) fn doctor(&self) -> Result<Diagnosis> {
        let review = match self.review() {
            // The problems say why.
            Err(Error::CutOff { .. }) => Arc::default(),
            other => other?,
        };
        let (status, policy) = (self.status()?, self.policy()?);
        let subnet = self.subnet();
        Ok(doctor::examine_live(
            &review,
            &status,
            &fabric::Live { subnet, policy },
        ))
    }

    pub(super) fn show(&self, name: &str, json: bool) -> Result<Shown> {
        let (live, sa) = (
            self.fabric()?,
            self.0.calls.call(|runner| runner.stack.sa().clone())?,
        );
        let (findings, review) = (self.doctor()?.findings, self.review()?);
        let (mut shown, known) = live.show(name, &review.seen, &sa, findings)?;
        let ask = |service, name: &str| match self.ask_service(service, &["show", name], json) {
            Ok(text) if json => serde_json::from_str(&text).ok(),
            Ok(text) => Some(text.into()),
            Err(error) => Some(error.to_string().into()),
        };
        // Port by port, since a cable has two ends.
        let ports = shown.nodes.iter().flat_map(|node| {
            let cabled = node.ports.iter().filter(|port| port.far.is_some());
            cabled.map(|port| format!("{}:{}", node.node_guid, port.port))
        });
        let ports = Vec::from_iter(ports).join(",");
        shown.counters = (shown.job.is_none() && !ports.is_empty())
            .then(|| ask("counters", &ports))
            .flatten();
        shown.history = ask("history", &known);
        Ok(shown)
    }

    pub(super) fn expect(&self, plan: Option<Cabling>) -> Result<Expected> {
        let Review { fabric, seen, .. } = &*self.review()?;
        plan.iter().try_for_each(|plan| plan.check(fabric))?;
        // Only accepting the fabric as it is says that an absent server is gone for good.
        let kept = if plan.is_some() { &seen[..] } else { &[] };
        let mut expected = plan.unwrap_or_else(|| Cabling::of(fabric));
        let (nodes, cables) = (expected.nodes().len(), expected.cable_count());
        expected.learn(fabric);
        for (adapter, switch) in kept {
            expected.remember((&switch.name, switch.node_guid), adapter);
        }
        self.replicated(|| Ok(Memory::replace(expected, &self.0.intent)?))?;
        log::info!("{cables} cables among {nodes} nodes are expected from now on");
        self.review()?;
        let is_missing = |problem: &Problem| problem.kind == HostKind::MISSING.name;
        let problems = self
            .0
            .calls
            .call(move |runner| runner.problems(is_missing))?;
        Ok(Expected {
            nodes,
            cables,
            problems,
        })
    }

    /// Brings the `missing` problems up to date. It does not use the disk.
    pub(super) fn review(&self) -> Result<Arc<Review>> {
        // Or an older review could be raised after a newer one.
        let _turn = self.0.reviewing.lock();
        let look = |runner: &mut Runner| {
            as_master(runner)?;
            // Until then, what is absent may only be undiscovered.
            let has_swept = runner.ledger.has_swept_as_master.then_some(());
            has_swept.ok_or(Error::NotReady)?;
            Ok::<_, Error>(Arc::clone(&runner.ledger.policy))
        };
        let (policy, subnet) = (self.0.calls.call(look)??, self.subnet());
        let review = self
            .0
            .cabling
            .review(&fabric::Live { subnet, policy }, &self.0.intent);
        let (newest, failure) = (Arc::clone(&review), self.0.cabling.failure());
        self.0
            .calls
            .call(move |runner| runner.take_review(newest, failure))?;
        Ok(review)
    }

    /// Returns once the daemon has ended, and what was learnt is stored.
    pub(crate) fn watch_cabling(&self) {
        let (memory, intent) = (&self.0.cabling, &self.0.intent);
        let (mut events, mut saved_at) = (self.events(Some(0)), None::<Instant>);
        while let Ok(event) = events.next(SAVING) {
            if event.is_some() {
                events.rest(REST);
            }
            if self.review().is_ok() && saved_at.is_none_or(|then| then.elapsed() >= SAVING) {
                memory.save(intent);
                saved_at = Some(Instant::now());
            }
        }
        memory.save(intent);
    }
}
