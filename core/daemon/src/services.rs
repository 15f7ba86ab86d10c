//! Service plugins beside a manager: what they are given, and what becomes of their findings.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsm_config::Policy;
use rsm_engine::{Error, ErrorKind, Reach, Registry, Resolver, Result};
use rsm_plugin::{Command, Finding, LinkEnd};
use rsm_subnet::{NodeId, PassiveLock, Subnet};
use rsm_topology::NameError;
use rsm_wire::{Guid, Printable};

use crate::api::{self, Detail, Place, Problem, Severity, Time};
use crate::fabric::Live;
use crate::roster::Roster;
use crate::state::cabling::Review;

/// How long a service may take over a command, and over a scrape.
const COMMAND_PATIENCE: Duration = Duration::from_secs(30);
const SCRAPE_PATIENCE: Duration = Duration::from_secs(5);

/// Names as the policy's node-name-map gives them, and those of the adapters that are gone.
pub(crate) struct Naming {
    pub(crate) policy: Arc<Policy>,
    pub(crate) review: Arc<Mutex<Arc<Review>>>,
}

impl Resolver for Naming {
    fn select(&self, subnet: &Arc<Subnet>, name: &str) -> Result<Vec<LinkEnd>> {
        let live = Live {
            subnet: Arc::clone(subnet),
            policy: Arc::clone(&self.policy),
        };
        let review = Arc::clone(&self.review.lock());
        let roster = Roster::new(&live, &review.seen);
        let not_found = |error: NameError| Error::new(ErrorKind::NotFound, error.to_string());
        let selection = roster.select(name).map_err(not_found)?;
        if let Some(stranger) = selection.strangers.first() {
            return Err(not_found(roster.unknown(stranger)));
        }
        let present = selection.present.iter().map(|pick| LinkEnd {
            node: subnet.nodes()[NodeId(pick.node as u32)].guid(),
            port: pick.port.unwrap_or(0),
        });
        let absent = selection.absent.iter().map(|(adapter, _)| LinkEnd {
            node: Guid(adapter.guid),
            port: adapter.port,
        });
        Ok(present.chain(absent).collect())
    }

    fn name_of(&self, subnet: &Subnet, node: Guid) -> Option<String> {
        let description = &subnet.nodes()[subnet.node_by_guid(node)?].description;
        Some(match self.policy.node_names.get(&node) {
            Some(name) => Printable(name).to_string(),
            None => description.to_string(),
        })
    }
}

impl Naming {
    fn place(&self, subnet: &Subnet, end: Option<LinkEnd>) -> Option<Place> {
        end.map(|end| Place {
            name: self.name_of(subnet, end.node).unwrap_or_default(),
            node_guid: end.node,
            port: end.port,
        })
    }

    pub(crate) fn problem(&self, subnet: &Subnet, found: &Finding) -> Problem {
        Problem {
            kind: found.kind.clone(),
            severity: match found.severity {
                rsm_plugin::Severity::Advice => Severity::Advice,
                rsm_plugin::Severity::Warning => Severity::Warning,
                rsm_plugin::Severity::Error => Severity::Error,
            },
            since: Time::now(),
            place: self.place(subnet, found.place),
            far: self.place(subnet, found.far),
            text: Printable(&found.text).to_string(),
            cure: Printable(&found.cure).to_string(),
            subject: (found.place)
                .map_or(String::new(), |end| format!("{}:{}", end.node, end.port)),
        }
    }

    pub(crate) fn note(&self, subnet: &Subnet, service: String, found: &Finding) -> Detail {
        Detail::Note {
            service,
            kind: found.kind.clone(),
            place: self.place(subnet, found.place),
            far: self.place(subnet, found.far),
            note: Printable(&found.text).to_string(),
        }
    }
}

/// What is kept of the services' start, for reloads and virtual time.
pub(crate) struct Hosting {
    pub(crate) registry: Registry,
    pub(crate) subnet: PassiveLock,
    pub(crate) is_simulated: bool,
}

/// The answer to `rsm ctl NAME ...`.
pub(crate) fn command(services: &Reach, name: &str, command: Command) -> api::Result<String> {
    let wants_json = command.json;
    let usage = |cause| api::Error::ServiceUsage { cause };
    let failure = |cause| api::Error::Service { cause };
    let pending = services.command(name, command, COMMAND_PATIENCE);
    let answer = pending.map_err(|error| usage(error.to_string()))?.wait();
    match answer.map_err(|error| failure(error.to_string()))? {
        Ok(text) if wants_json && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_err() => {
            Err(failure(format!(
                "{name}: its answer is not JSON; ask without --json"
            )))
        }
        Ok(text) => Ok(text),
        Err(error) if error.kind() == ErrorKind::Invalid => Err(usage(format!("{name}: {error}"))),
        Err(error) => Err(failure(format!("{name}: {error}"))),
    }
}

/// The metrics of those that answer in time.
pub(crate) fn metrics(services: &Reach) -> Vec<Vec<u8>> {
    let pages = services.scrape(SCRAPE_PATIENCE).into_iter();
    pages.filter_map(|page| page.wait().ok()).collect()
}
