use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use rsm_config::{Config, Policy, Texts};
use rsm_daemon::{Output, Stack, as_listeners_hear, plugin_options, routing_engines};
use rsm_engine::{Count, ListenerPlugin, Registry, with_plugin_view};
use rsm_manager::{Event, Setup};
use rsm_plugin::{Binding, Command, Error, ErrorKind, Finding, Plugin, Result, Subnet};
use rsm_subnet::PassiveLock;
use rsm_topology::{End, Topology};
use rsm_vendor_sim::{ClientId, Conditions, Simulator};
use rsm_wire::{Address, Class, Header};
use tempfile::TempDir;

/// How long a bring-up or an answer may take, on virtual time.
const PATIENCE: Duration = Duration::from_secs(60);
/// Virtual time is what counts, but an answer's deadline is by the clock.
const REAL_PATIENCE: Duration = Duration::from_secs(3600);

/// A simulated fabric, with a master on its first adapter that runs the plugins under test.
///
/// Time passes only inside its calls, and every plugin but a router runs on the caller's thread.
/// Receivers get no port.
pub struct Lab {
    sim: Simulator,
    home: End,
    client: ClientId,
    bound: Vec<Binding>,
    stack: Stack,
    pub(crate) subnet: PassiveLock,
    registry: Registry,
    listeners: Vec<ListenerPlugin>,
    listener_failure: Option<Error>,
    has_swept: bool,
    /// Last, since services write there until they end.
    _state_folder: TempDir,
}

fn invalid(error: impl Display) -> Error {
    Error::invalid(error.to_string())
}

impl Lab {
    /// Brings up a fabric: a spec such as `ft2:4`, or a file. `config` is the text of an
    /// opensm.conf, with lines such as `routing_engine tree` and `census.site lab`.
    pub fn start(fabric: &str, plugins: &[&'static Plugin], config: &str) -> Result<Self> {
        let mut registry = Registry::new(rsm_daemon::BUILT_IN)?;
        registry.keep_only("class-port-info");
        for plugin in plugins {
            crate::add(&mut registry, plugin)?;
        }
        Self::with_registry(fabric, registry, config)
    }

    pub(crate) fn with_registry(
        fabric: &str,
        mut registry: Registry,
        config: &str,
    ) -> Result<Self> {
        let (policy, topology) = (policy(config)?, Topology::load(fabric).map_err(invalid)?);
        if let Some(stray) = rsm_daemon::add_configured(&mut registry, &policy.config)?.first() {
            return Err(invalid(stray));
        }
        let home = topology
            .default_end()
            .ok_or(invalid("the fabric has no nodes"))?;
        let (options, subnet) = (plugin_options(&policy.config), PassiveLock::default());
        let setup = Setup {
            policy: Arc::clone(&policy),
            lock: subnet.clone(),
            routers: routing_engines(&registry, &options)?,
            ..Setup::default()
        };
        let (mut stack, folder) = (
            Stack::new(setup, &registry, 0, Duration::ZERO)?,
            TempDir::new()?,
        );
        stack.start_services(&registry, subnet.clone(), Some(folder.path().into()), None)?;
        let mut sim = Simulator::new(topology, 0);
        sim.set_conditions(Conditions {
            delay: Duration::from_micros(20),
            ..sim.conditions()
        });
        let (client, bound) = (sim.attach(home), stack.bindings());
        bound
            .iter()
            .try_for_each(|binding| sim.bind_beside(client, binding))?;
        let mut lab = Self {
            sim,
            home,
            client,
            bound,
            stack,
            subnet,
            listeners: registry.listeners(&options)?,
            registry,
            listener_failure: None,
            has_swept: false,
            _state_folder: folder,
        };
        match lab.run_until(PATIENCE, |lab| lab.has_swept) {
            true => Ok(lab),
            false => Err(Error::new(
                ErrorKind::TimedOut,
                "the fabric has not come up",
            )),
        }
    }

    /// Lets virtual time pass.
    pub fn run(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    /// Gives the simulator a command of `rsm sim`, such as `pull h3` or `errors h1:1 20/s`.
    pub fn order(&mut self, line: &str) -> Result<String> {
        self.sim.command(line).map_err(invalid)
    }

    /// Has a host send a request to the manager's LID, and returns the reply.
    pub fn ask(&mut self, host: &str, request: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        let (request, fabric) = (request.as_ref(), self.sim.fabric());
        let lid = fabric.port(self.home).info().lid();
        let to = match Header::read_padded(request).class() {
            Class::SUBNET_DIRECTED => Address::DIRECTED,
            Class::SUBNET_LID_ROUTED => Address::smp(lid),
            _ => Address::gsi(lid),
        };
        let client = self
            .sim
            .attach(fabric.topology().find_end(host).map_err(invalid)?);
        let sent = (self.sim.bind(client, &Binding::client_for(request)))
            .and_then(|()| self.sim.send(client, &to, request, Duration::from_secs(1)));
        self.run_until(PATIENCE, |lab| {
            sent.is_err() || lab.sim.peek(client).is_some()
        });
        let reply = self.sim.take(client).filter(|reply| !reply.expired);
        self.sim.detach(client);
        sent.and(
            reply
                .ok_or(Error::new(ErrorKind::TimedOut, "no reply came"))
                .map(|reply| reply.bytes),
        )
    }

    /// As `rsm ctl SERVICE WORDS`. Among the words may be `--json`.
    pub fn command(&mut self, service: &str, words: &str) -> Result<String> {
        let (json, words): (Vec<_>, Vec<_>) =
            words.split_whitespace().partition(|word| *word == "--json");
        let command = Command::new(words, !json.is_empty());
        let answer = self
            .stack
            .services()
            .reach()
            .command(service, command, REAL_PATIENCE)?;
        self.run(Duration::ZERO);
        answer.wait()?
    }

    /// The services' part of `/metrics`.
    pub fn metrics(&mut self) -> Result<String> {
        let pages = self.stack.services().reach().scrape(REAL_PATIENCE);
        self.run(Duration::ZERO);
        let pages: Vec<_> = pages
            .into_iter()
            .map(|page| page.wait())
            .collect::<Result<_>>()?;
        String::from_utf8(pages.concat()).map_err(invalid)
    }

    /// The services' problems.
    pub fn problems(&self) -> Vec<Finding> {
        self.stack.services().problems().cloned().collect()
    }

    /// Puts another opensm.conf in force.
    pub fn reload(&mut self, config: &str) -> Result<()> {
        let reload = rsm_manager::Command::Reload(policy(config)?);
        self.stack.command(self.sim.now(), reload);
        self.run(Duration::ZERO);
        Ok(())
    }

    /// Lends `body` the manager's snapshot.
    pub fn with_subnet<T>(&self, body: impl FnOnce(Subnet<'_>) -> T) -> T {
        with_plugin_view(&self.subnet.current(), body)
    }

    /// Fails if a plugin has failed or panicked, if the routing engine that was asked for is not
    /// in use, or if the routes lose a host or have a credit loop.
    pub fn check(&self) -> Result<()> {
        let mut ailing = self
            .registry
            .ailing_plugins()
            .into_iter()
            .chain(self.stack.services().ailing());
        let (failures, routing) = (
            self.stack.engine().counters().get(Count::PluginErrors),
            self.stack.manager().routing(),
        );
        let fault = if let Some(ailing) = ailing.next() {
            ailing.to_string()
        } else if let Some(error) = &self.listener_failure {
            error.to_string()
        } else if failures > 0 {
            format!("{failures} calls of plugins have failed; the log has the causes")
        } else if let Some(routing) =
            routing.filter(|routing| routing.fell_back || !routing.verdict.is_sound())
        {
            format!(
                "the routes are those of {}: {}",
                routing.engine,
                routing.warnings.join("; ")
            )
        } else {
            return Ok(());
        };
        Err(Error::other(fault))
    }

    /// Says whether `holds` came true in time.
    fn run_until(&mut self, time: Duration, holds: impl Fn(&Self) -> bool) -> bool {
        let limit = self.sim.now().saturating_add(time);
        loop {
            self.flush();
            if holds(self) {
                return true;
            }
            let now = self.sim.now();
            match self.sim.take(self.client) {
                Some(mail) if mail.expired => self.stack.handle_expired(now, &mail.bytes),
                Some(mail) => self.stack.handle_mad(now, mail.address, &mail.bytes),
                None => {
                    let due = [self.stack.poll_timeout(), self.sim.poll_timeout()];
                    let due = due.into_iter().flatten().min().filter(|due| *due <= limit);
                    self.sim.advance(due.unwrap_or(limit).max(now));
                    if due.is_none() {
                        return false;
                    }
                    // What has arrived comes before what has timed out.
                    if self.sim.peek(self.client).is_none() {
                        self.stack.advance(self.sim.now());
                    }
                }
            }
        }
    }

    fn flush(&mut self) {
        let now = self.sim.now();
        while let Some(output) = self.stack.poll_output(now) {
            match output {
                Output::Plan(job) => self.stack.handle_planned(now, job.run()),
                Output::Store { serial, .. } => self.stack.handle_stored(now, serial, true),
                Output::SetIsSm(on) => _ = self.sim.set_is_sm(self.client, on),
                Output::Duty(_) => {}
                Output::Event(event) => self.hear(&event),
            }
        }
        // As under a daemon, a message that the port refuses counts as lost.
        while let Some(transmit) = self.stack.poll_transmit() {
            let client = Binding::client_for(transmit.mad);
            if self.bound.iter().all(|bound| bound.class != client.class)
                && self.sim.bind(self.client, &client).is_ok()
            {
                self.bound.push(client);
            }
            let _ = self.sim.send(
                self.client,
                transmit.to,
                transmit.mad,
                transmit.reply_within,
            );
        }
    }

    fn hear(&mut self, event: &Event) {
        self.has_swept |= matches!(event, Event::Swept(_));
        let (Some(event), subnet) = (as_listeners_hear(event), self.subnet.current()) else {
            return;
        };
        for listener in &mut self.listeners {
            if let Err(error) = listener.on_event(&event, Some(&subnet)) {
                let who = format!("listener {} on \"{}\"", listener.info().name, event.text);
                self.listener_failure.get_or_insert(error.context(who));
            }
        }
    }
}

fn policy(config: &str) -> Result<Arc<Policy>> {
    let config = Config::parse(config).map_err(invalid)?;
    Policy::from_texts(config, &Texts::default())
        .map(Arc::new)
        .map_err(invalid)
}
