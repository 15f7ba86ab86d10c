//! The drains, jobs and tenants that were ordered, as they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use rsm_config::Tenants;
use rsm_routing::Job;
use rsm_wire::{Guid, PKey};
use serde::{Deserialize, Serialize};
use serde_with::{As, FromInto};

use super::intent::{self, Intent, Record};
use super::tenants;
use crate::api::{Drain, Time};

impl Record for Drain {
    const KIND: &str = "drain";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredJob {
    pub(crate) traffic: String,
    pub(crate) since: Time,
    /// By port GUID, so that a job outlasts a host's absence and a change of its name.
    #[serde(with = "As::<FromInto<Numbers>>")]
    pub(crate) flows: Flows,
}

impl Record for StoredJob {
    const KIND: &str = "job";
}

type Flows = Arc<[(Guid, Guid)]>;

#[derive(Serialize, Deserialize)]
struct Numbers(Vec<(u64, u64)>);

impl From<Flows> for Numbers {
    fn from(flows: Flows) -> Self {
        Self(flows.iter().map(|(from, to)| (from.0, to.0)).collect())
    }
}

impl From<Numbers> for Flows {
    fn from(numbers: Numbers) -> Self {
        let flows = numbers.0.into_iter();
        flows.map(|(from, to)| (Guid(from), Guid(to))).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Orders {
    /// By GUID and port.
    pub(crate) drains: BTreeMap<String, Drain>,
    pub(crate) jobs: BTreeMap<String, StoredJob>,
    pub(crate) tenants: Tenants,
    /// The tenant and the ports that the order in hand admits, until it is stored.
    pub(crate) admitted: Option<(PKey, Vec<Guid>)>,
    /// Not stored, since only a change of it means anything.
    pub(crate) replans: u64,
    /// [`Intent::merges`], as it stood when these were read.
    merges: u64,
}

impl Orders {
    pub(crate) fn load(store: &Intent) -> Result<Self, intent::Error> {
        Ok(Self {
            merges: store.merges(),
            drains: store.list()?,
            jobs: store.list()?,
            tenants: tenants::load(store)?,
            admitted: None,
            replans: 0,
        })
    }

    /// Reads them again if another manager's have come in.
    pub(crate) fn refresh(&mut self, store: &Intent) {
        let replans = self.replans;
        match (self.merges != store.merges()).then(|| Self::load(store)) {
            Some(Ok(stored)) => *self = Self { replans, ..stored },
            Some(Err(error)) => log::error!("cannot read another manager's orders from {error}"),
            None => {}
        }
    }

    /// Stores how these differ from `old`.
    pub(crate) fn save(&mut self, old: &Self, store: &Intent) -> Result<(), intent::Error> {
        let admitted = self.admitted.take();
        store.change_since(old.merges, |change| {
            admitted
                .iter()
                .for_each(|(key, ports)| tenants::restate(change, *key, ports));
            tenants::save(change, &old.tenants, &self.tenants)?;
            save_kind(change, &old.drains, &self.drains)?;
            save_kind(change, &old.jobs, &self.jobs)
        })
    }

    /// Whether both ask the same of the routes.
    pub(crate) fn steers_as(&self, other: &Self) -> bool {
        (&self.drains, &self.jobs, self.replans) == (&other.drains, &other.jobs, other.replans)
    }

    pub(crate) fn intent(&self) -> rsm_routing::Intent {
        let job = |(name, job): (&String, &StoredJob)| Job {
            name: name.clone(),
            flows: Arc::clone(&job.flows),
        };
        rsm_routing::Intent {
            jobs: self.jobs.iter().map(job).collect(),
            replans: self.replans,
            ..draining(self.drains.values())
        }
    }
}

pub(crate) fn draining<'a>(drains: impl IntoIterator<Item = &'a Drain>) -> rsm_routing::Intent {
    let mut intent = rsm_routing::Intent::default();
    for Drain { place, far, .. } in drains {
        match far {
            Some(far) => intent
                .drained_cables
                .extend([place, far].map(|end| (end.node_guid, end.port))),
            None => intent.drained_switches.extend([place.node_guid]),
        }
    }
    intent
}

fn save_kind<R: Record + PartialEq>(
    change: &intent::Change<'_>,
    old: &BTreeMap<String, R>,
    new: &BTreeMap<String, R>,
) -> Result<(), intent::Cause> {
    for name in old.keys().filter(|&name| !new.contains_key(name)) {
        change.remove::<R>(name)?;
    }
    new.iter()
        .filter(|&(name, record)| old.get(name) != Some(record))
        .try_for_each(|(name, record)| change.put(name, record))
}
