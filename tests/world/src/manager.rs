//! One manager's host: its files, and its process while that runs.

use std::sync::Arc;
use std::time::Duration;

use rsm_config::{Config, Policy, Stored, Texts};
use rsm_daemon::{Output, Stack};
use rsm_engine::Registry;
use rsm_manager::{Command, Event, Planned, Setup, Status, SweepReport};
use rsm_plugin::Binding;
use rsm_topology::End;

use crate::logbook;
use rsm_vendor_sim::{ClientId, Simulator};
use rsm_wire::{Class, SmState, Smp};

/// A policy from the texts of opensm.conf and partitions.conf. A `;` ends an option, too.
pub fn policy(options: &str, partitions: &str) -> Arc<Policy> {
    let config = Config::parse(&options.replace(';', "\n")).unwrap();
    let texts = Texts {
        partitions,
        ..Texts::default()
    };
    Arc::new(Policy::from_texts(config, &texts).unwrap())
}

/// The public fields outlast a restart.
pub struct Manager {
    pub end: End,
    pub policy: Arc<Policy>,
    pub stored: Stored,
    pub dry_run: bool,
    /// How long routing takes.
    pub plan_time: Duration,
    /// Whether the process gets no time, as after SIGSTOP. It keeps IsSM.
    pub is_frozen: bool,
    /// Whether the transport refuses every send.
    pub cannot_send: bool,
    /// All but snapshots and traps.
    pub events: Vec<Event>,
    /// How often it has become master or ceased to be.
    pub(crate) terms: u32,
    /// Whether it was told to hand over, and so need not be master whatever its rank.
    pub(crate) has_yielded: bool,
    process: Option<Process>,
}

struct Process {
    stack: Stack,
    client: ClientId,
    role: SmState,
    plans: Vec<(Duration, Planned)>,
}

impl Manager {
    pub(crate) fn new(end: End, policy: Arc<Policy>) -> Self {
        Self {
            end,
            policy,
            stored: Stored::default(),
            dry_run: false,
            plan_time: Duration::from_millis(1),
            is_frozen: false,
            cannot_send: false,
            events: Vec::new(),
            terms: 0,
            has_yielded: false,
            process: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// `None` if it does not run.
    pub fn role(&self) -> Option<SmState> {
        Some(self.process.as_ref()?.role)
    }

    pub fn is_master(&self) -> bool {
        self.role() == Some(SmState::MASTER)
    }

    #[track_caller]
    pub fn stack(&self) -> &Stack {
        &self
            .process
            .as_ref()
            .expect("the manager does not run")
            .stack
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.stack().manager().status()
    }

    pub fn sweeps(&self) -> impl DoubleEndedIterator<Item = &SweepReport> {
        self.events.iter().filter_map(|event| match event {
            Event::Swept(report) => Some(&**report),
            _ => None,
        })
    }

    /// Whether it is in no sweep, and holds no MAD wrapper.
    pub(crate) fn is_idle(&self) -> bool {
        self.process.as_ref().is_none_or(|Process { stack, .. }| {
            stack.manager().progress().is_none() && stack.engine().pool().in_use() == 0
        })
    }

    pub(crate) fn start(&mut self, sim: &mut Simulator, seed: u32) {
        assert!(!self.is_running(), "the manager runs already");
        let setup = Setup {
            policy: Arc::clone(&self.policy),
            stored: self.stored.clone(),
            dry_run: self.dry_run,
            ..Setup::default()
        };
        let registry = Registry::new(rsm_daemon::BUILT_IN).unwrap();
        let stack = Stack::new(setup, &registry, seed, sim.now()).unwrap();
        let client = sim.attach(self.end);
        // A dry run claims no class, and still sends.
        let sender = Binding::new(Class::SUBNET_DIRECTED, Smp::VERSION);
        for binding in [sender].into_iter().chain(stack.bindings()) {
            sim.bind(client, &binding).unwrap();
        }
        self.process = Some(Process {
            stack,
            client,
            role: SmState::DISCOVERING,
            plans: Vec::new(),
        });
        self.flush(sim);
    }

    pub(crate) fn kill(&mut self, sim: &mut Simulator) {
        self.terms += u32::from(self.is_master());
        (self.is_frozen, self.has_yielded) = (false, false);
        if let Some(process) = self.process.take() {
            sim.detach(process.client);
        }
    }

    pub(crate) fn command(&mut self, sim: &mut Simulator, command: Command) {
        self.has_yielded |= self.is_running() && matches!(command, Command::HandOver);
        if let Command::Reload(policy) = &command {
            self.policy = Arc::clone(policy);
        }
        if let Some(process) = &mut self.process {
            process.stack.command(sim.now(), command);
            self.flush(sim);
        }
    }

    pub(crate) fn next_due(&self, sim: &Simulator) -> Option<Duration> {
        let process = self.process.as_ref().filter(|_| !self.is_frozen)?;
        let mail = sim.peek(process.client).map(|_| sim.now());
        let plan = process.plans.first().map(|(due, _)| *due);
        [mail, plan, process.stack.poll_timeout()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Takes one input. As in the daemon, what has arrived comes before what has timed out.
    pub(crate) fn step(&mut self, sim: &mut Simulator) {
        let (now, Some(process)) = (sim.now(), &mut self.process) else {
            return;
        };
        let mail = sim.take(process.client);
        if let Some(mail) = &mail {
            logbook::trace(
                if mail.expired { "no reply to" } else { "gets" },
                &mail.bytes,
            );
        }
        match mail {
            Some(mail) if mail.expired => process.stack.handle_expired(now, &mail.bytes),
            Some(mail) => process.stack.handle_mad(now, mail.address, &mail.bytes),
            None if process.plans.first().is_some_and(|(due, _)| *due <= now) => {
                process.stack.handle_planned(now, process.plans.remove(0).1);
            }
            None => process.stack.advance(now),
        }
        self.flush(sim);
    }

    fn flush(&mut self, sim: &mut Simulator) {
        let (now, Some(process)) = (sim.now(), &mut self.process) else {
            return;
        };
        let mut has_stopped = false;
        while let Some(output) = process.stack.poll_output(now) {
            match output {
                Output::Plan(job) => process.plans.push((now + self.plan_time, job.run())),
                Output::Store { serial, stored } => {
                    self.stored = stored;
                    process.stack.handle_stored(now, serial, true);
                }
                Output::SetIsSm(on) => sim.set_is_sm(process.client, on).unwrap(),
                Output::Event(
                    Event::Published(_)
                    | Event::Trap(_)
                    | Event::ProblemsChanged
                    | Event::Settled(_),
                ) => {}
                Output::Event(event) => {
                    if let Event::Role(role) = event {
                        self.terms += u32::from([role, process.role].contains(&SmState::MASTER));
                        process.role = role;
                    }
                    has_stopped |= matches!(event, Event::Stopped);
                    self.events.push(event);
                }
            }
        }
        while let Some(transmit) = process.stack.poll_transmit() {
            if !self.cannot_send {
                logbook::trace("sends", transmit.mad);
                let sent = sim.send(
                    process.client,
                    transmit.to,
                    transmit.mad,
                    transmit.reply_within,
                );
                sent.expect("the kernel refuses a MAD of the manager's");
            }
        }
        if has_stopped {
            self.kill(sim);
        }
    }
}
