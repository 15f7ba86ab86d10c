//! Service plugins beside a manager: what they are given, and what becomes of their findings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rsm_config::{Config, Policy};
use rsm_engine::{
    Error, ErrorKind, Kind, Options, Reach, Registry, Resolver, Result, ServiceSettings, Services,
    Surroundings, Waker,
};
use rsm_plugin::{Command, Finding, LinkEnd};
use rsm_subnet::{NodeId, PassiveLock, Subnet};
use rsm_topology::NameError;
use rsm_wire::{Guid, Printable};

use crate::api::{self, Detail, Place, Problem, Severity, Time};
use crate::bus::tell_services;
use crate::fabric::Live;
use crate::plugins::strays;
use crate::roster::Roster;
use crate::stack::{Stack, Token, plugin_options, retry_of};
use crate::state::cabling::Review;

/// How long a service may take over a command, and over a scrape.
const COMMAND_PATIENCE: Duration = Duration::from_secs(30);
const SCRAPE_PATIENCE: Duration = Duration::from_secs(5);

/// Names as the policy's node-name-map gives them, and those of the adapters that are gone.
pub(crate) struct Naming {
    policy: Arc<Policy>,
    review: Arc<Mutex<Arc<Review>>>,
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

/// What services are told of the manager's options.
pub fn service_options(config: &Config) -> Options {
    plugin_options(config)
        .with("perfmgr", config.perfmgr)
        .with("perfmgr_sweep_time_s", config.perfmgr_sweep_time_s)
        .with(
            "perfmgr_max_outstanding_queries",
            config.perfmgr_max_outstanding_queries,
        )
        .with("perfmgr_redir", config.perfmgr_redir)
        .with("perfmgr_query_cpi", config.perfmgr_query_cpi)
        .with("perfmgr_ignore_cas", config.perfmgr_ignore_cas)
        .with("perfmgr_rm_nodes", config.perfmgr_rm_nodes)
        .with("perfmgr_log_errors", config.perfmgr_log_errors)
        .with("perfmgr_xmit_wait_log", config.perfmgr_xmit_wait_log)
        .with(
            "perfmgr_xmit_wait_threshold",
            config.perfmgr_xmit_wait_threshold,
        )
}

fn settings(registry: &Registry, naming: Naming) -> ServiceSettings {
    let policy = Arc::clone(&naming.policy);
    let (config, mut registry) = (&policy.config, registry.clone());
    registry.set_file_options(&config.plugin_options);
    ServiceSettings {
        registry,
        options: service_options(config),
        retry: retry_of(config),
        resolver: Some(Arc::new(naming)),
    }
}

/// What a [`Stack`] keeps of [`Stack::start_services`].
pub(crate) struct Hosting {
    registry: Registry,
    subnet: PassiveLock,
    is_simulated: bool,
}

impl Stack {
    /// Starts every service of the registry. With no `start` they run on the caller's thread and
    /// time.
    pub fn start_services(
        &mut self,
        registry: &Registry,
        subnet: PassiveLock,
        state_folder: Option<PathBuf>,
        start: Option<(Instant, Waker)>,
    ) -> Result<()> {
        let (start, waker) = start.unzip();
        let names = Vec::from_iter(
            registry
                .of_kind(Kind::Service)
                .map(|info| info.name.clone()),
        );
        self.hosting = Some(Hosting {
            registry: registry.clone(),
            subnet: subnet.clone(),
            is_simulated: start.is_none(),
        });
        let around = Surroundings {
            subnet: Some(subnet),
            state_folder,
            start,
            waker: waker.unwrap_or_default(),
            counters: Arc::clone(self.engine.counters()),
        };
        self.services = Services::start(&names, settings(registry, self.naming()), around)?;
        Ok(())
    }

    pub(crate) fn naming(&self) -> Naming {
        Naming {
            policy: Arc::clone(&self.policy),
            review: Arc::clone(&self.review),
        }
    }

    /// Gives the services the options of the policy in force.
    pub(crate) fn reconfigure_services(&mut self) {
        if let Some(hosting) = &self.hosting {
            let strays = strays(&hosting.registry, &self.policy.config);
            strays.iter().for_each(|warning| log::warn!("{warning}"));
            self.services
                .reconfigure(settings(&hosting.registry, self.naming()));
        }
    }

    /// Sends the services' requests. On virtual time it also stands in for a daemon's bus, and
    /// passes on `event` and their notes.
    pub(crate) fn serve(&mut self, now: Duration, event: Option<&rsm_manager::Event>) {
        self.services
            .exchange(now, &mut self.engine, Token::Service);
        let Some(hosting) = self.hosting.as_ref().filter(|hosting| hosting.is_simulated) else {
            return;
        };
        let (naming, subnet) = (self.naming(), hosting.subnet.current());
        let notes = self.services.news().notes.into_iter();
        let notes = notes.map(|(service, note)| naming.note(&subnet, service, &note));
        for detail in event.and_then(Detail::of).into_iter().chain(notes) {
            let mut event = api::Event::new(0, detail);
            event.time = Time(
                (SystemTime::UNIX_EPOCH + now)
                    .try_into()
                    .unwrap_or_default(),
            );
            tell_services(self.services.reach(), &event);
        }
    }

    pub fn services(&self) -> &Services {
        &self.services
    }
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
