//! How a [`Stack`] starts, reconfigures and drives its service plugins.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rsm_engine::{Kind, Registry, Result, ServiceSettings, Services, Surroundings, Waker};
use rsm_subnet::PassiveLock;

use crate::api::{self, Detail, Time};
use crate::bus::tell_services;
use crate::options::{retry_of, service_options};
use crate::plugins::strays;
use crate::services::{Hosting, Naming};
use crate::stack::{Stack, Token};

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
