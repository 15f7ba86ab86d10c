//! One manager's host: its files, and its process while that runs.

use std::sync::Arc;
use std::time::Duration;

use rsm_config::{Config, Policy, Stored, Texts};
use rsm_daemon::{Duty, Output, Stack};
use rsm_engine::Registry;
use rsm_manager::{Command, Event, Order, Planned, Setup, Status, SweepReport};
use rsm_plugin::Binding;
use rsm_replica::Log;
use rsm_topology::End;
use rsm_vendor_sim::{ClientId, Simulator};
use rsm_wire::{AttributeId, Class, Header, Method, SmState, Smp};

use crate::disk::{Disk, Saves, Writes};
use crate::logbook;
use crate::watch::Lease;

/// A policy from the texts of opensm.conf and partitions.conf. A `;` ends an option, too.
pub fn policy(options: &str, partitions: &str) -> Arc<Policy> {
    let config = Config::parse(&options.replace(';', "\n")).unwrap();
    let texts = Texts {
        partitions,
        ..Texts::default()
    };
    Arc::new(Policy::from_texts(config, &texts).unwrap())
}

/// Whether the MAD changes a device. SMInfo is how managers talk to each other.
pub(crate) fn is_write(mad: &[u8]) -> bool {
    let header = Header::read_padded(mad);
    header.class().is_smp()
        && header.method() == Method::SET
        && header.attribute() != AttributeId::SM_INFO
}

/// The public fields outlast a restart.
pub struct Manager {
    pub end: End,
    pub policy: Arc<Policy>,
    /// What is durable.
    pub stored: Stored,
    pub stored_log: Log,
    pub disk: Disk,
    pub dry_run: bool,
    /// The service plugins that it runs, and where they keep their state.
    pub services: Option<Registry>,
    pub state_folder: Option<std::path::PathBuf>,
    /// How long routing takes.
    pub plan_time: Duration,
    /// Whether the process gets no time, as after SIGSTOP. It keeps IsSM.
    pub is_frozen: bool,
    /// Whether the transport refuses every send.
    pub cannot_send: bool,
    /// All but snapshots and traps.
    pub events: Vec<Event>,
    /// The Sets that it has put on the wire, but for SMInfo.
    pub sets_sent: u64,
    /// The last order that it has called settled.
    pub settled: Order,
    /// How often it has become master or ceased to be.
    pub(crate) terms: u32,
    /// Whether it was told to hand over, and so need not be master whatever its rank.
    pub(crate) has_yielded: bool,
    frozen_since: Option<Duration>,
    process: Option<Process>,
}

struct Process {
    stack: Stack,
    client: ClientId,
    role: SmState,
    plans: Vec<(Duration, Planned)>,
    /// The stack's, as of its last input.
    timeout: Option<Duration>,
    writes: Writes,
    saves: Saves,
    lease: Lease,
    started: Duration,
    reloaded: Duration,
    /// Each that it has had since the last check.
    policies: Vec<Arc<Policy>>,
}

impl Manager {
    pub(crate) fn new(end: End, policy: Arc<Policy>) -> Self {
        Self {
            end,
            policy,
            stored: Stored::default(),
            stored_log: Log::default(),
            disk: Disk::SOUND,
            dry_run: false,
            services: None,
            state_folder: None,
            plan_time: Duration::from_millis(1),
            is_frozen: false,
            cannot_send: false,
            events: Vec::new(),
            settled: Order::default(),
            sets_sent: 0,
            frozen_since: None,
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
    fn process(&self) -> &Process {
        self.process.as_ref().expect("the manager does not run")
    }

    #[track_caller]
    pub fn stack(&self) -> &Stack {
        &self.process().stack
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

    pub(crate) fn is_client(&self, client: ClientId) -> bool {
        (self.process.as_ref()).is_some_and(|process| process.client == client)
    }

    pub(crate) fn started(&self) -> Duration {
        self.process().started
    }

    pub(crate) fn reloaded(&self) -> Duration {
        self.process().reloaded
    }

    pub(crate) fn recent_policies(&self) -> &[Arc<Policy>] {
        &self.process().policies
    }

    pub(crate) fn has_disk_trouble(&self, now: Duration) -> bool {
        self.process().writes.is_troubled(now)
    }

    /// The fabric is sound, so old policies and old trouble with the disk excuse nothing more.
    pub(crate) fn forget_past(&mut self) {
        if let Some(process) = &mut self.process {
            process.policies.drain(..process.policies.len() - 1);
            process.writes.forget_trouble();
        }
    }

    /// Whether it has just thawed, after a pause longer than its lease.
    pub(crate) fn has_overslept(&mut self, now: Duration) -> bool {
        if self.is_frozen {
            self.frozen_since.get_or_insert(now);
            return false;
        }
        let since = self.frozen_since.take();
        since.is_some_and(|since| now > since + Lease::LENGTH && self.is_running())
    }

    pub(crate) fn lease(&mut self) -> Option<&mut Lease> {
        Some(&mut self.process.as_mut()?.lease)
    }

    pub(crate) fn start(&mut self, sim: &mut Simulator, seed: u32, is_watched: bool) {
        assert!(!self.is_running(), "the manager runs already");
        let setup = Setup {
            policy: Arc::clone(&self.policy),
            stored: self.stored.clone(),
            dry_run: self.dry_run,
            ..Setup::default()
        };
        let registry = Registry::new(rsm_daemon::BUILT_IN).unwrap();
        let lock = setup.lock.clone();
        let mut log = Log::new(seed);
        log.merge(self.stored_log.whole());
        let log = Arc::new(log.into());
        let mut stack = Stack::resume(setup, &registry, seed, sim.now(), log).unwrap();
        let client = sim.attach(self.end);
        if let Some(services) = &self.services {
            stack
                .start_services(services, lock, self.state_folder.clone(), None)
                .unwrap();
            sim.bind(client, &Binding::new(Class::PERFORMANCE, 1))
                .unwrap();
        }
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
            timeout: None,
            writes: Writes::default(),
            saves: Saves::default(),
            lease: Lease::new(is_watched),
            started: sim.now(),
            reloaded: sim.now(),
            policies: vec![Arc::clone(&self.policy)],
        });
        self.settled = Order::default();
        self.flush(sim);
    }

    pub(crate) fn kill(&mut self, sim: &mut Simulator) {
        self.terms += u32::from(self.is_master());
        (self.is_frozen, self.has_yielded) = (false, false);
        self.frozen_since = None;
        if let Some(process) = self.process.take() {
            sim.detach(process.client);
        }
    }

    pub(crate) fn command(&mut self, sim: &mut Simulator, command: Command) -> Order {
        if let Command::Reload(policy) | Command::Repartition(policy) = &command {
            self.policy = Arc::clone(policy);
        }
        let Some(process) = &mut self.process else {
            return Order::default();
        };
        match &command {
            Command::HandOver => self.has_yielded = true,
            Command::TakeOver => self.has_yielded = false,
            Command::Reload(policy) | Command::Repartition(policy) => {
                process.policies.push(Arc::clone(policy));
                process.reloaded = sim.now();
            }
            _ => {}
        }
        let order = process.stack.command(sim.now(), command);
        self.flush(sim);
        order
    }

    /// Stores the log at once, as an order does.
    pub(crate) fn save(&mut self, sim: &mut Simulator) {
        if let Some(process) = &mut self.process {
            (process.saves).ask(sim.now(), &process.stack.log().lock(), &self.stored_log);
        }
        self.flush(sim);
    }

    pub fn has_mail(&self, sim: &Simulator) -> bool {
        sim.peek(self.process().client).is_some()
    }

    pub(crate) fn next_due(&self, sim: &Simulator) -> Option<Duration> {
        let process = self.process.as_ref().filter(|_| !self.is_frozen)?;
        let mail = sim.peek(process.client).map(|_| sim.now());
        let plan = process.plans.first().map(|(due, _)| *due);
        let write = process.writes.next_due(self.disk);
        let services = process.stack.services().poll_timeout();
        [
            mail,
            plan,
            write,
            process.saves.next_due(self.disk),
            services,
            process.timeout,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Takes one input. As in the daemon, what has arrived comes before what has timed out.
    pub(crate) fn step(&mut self, sim: &mut Simulator) {
        let (now, Some(process)) = (sim.now(), &mut self.process) else {
            return;
        };
        if (process.writes.next_due(self.disk)).is_some_and(|due| due <= now) {
            self.finish_write(now);
            return self.flush(sim);
        }
        if (process.saves.next_due(self.disk)).is_some_and(|due| due <= now) {
            let log = process.stack.log().lock();
            return (process.saves).finish(now, self.disk, &log, &mut self.stored_log);
        }
        let mail = sim.take(process.client);
        if let Some(mail) = &mail {
            if !mail.expired {
                process.lease.hear(now, &mail.bytes);
            }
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

    /// Says whether there was one.
    fn finish_write(&mut self, now: Duration) -> bool {
        let Some(process) = &mut self.process else {
            return false;
        };
        let Some((serial, durable)) = process.writes.finish(now, self.disk) else {
            return false;
        };
        process.stack.handle_stored(now, serial, durable.is_some());
        if let Some(stored) = durable {
            self.stored = stored;
        }
        true
    }

    fn flush(&mut self, sim: &mut Simulator) {
        let (now, Some(process)) = (sim.now(), &mut self.process) else {
            return;
        };
        let mut has_stopped = false;
        while let Some(output) = process.stack.poll_output(now) {
            match output {
                Output::Plan(job) => process.plans.push((now + self.plan_time, job.run())),
                Output::Store { serial, stored } => process.writes.ask(now, serial, stored),
                Output::Duty(Duty::Save) => {
                    (process.saves).ask(now, &process.stack.log().lock(), &self.stored_log)
                }
                Output::Duty(Duty::Follow | Duty::Review) => {}
                Output::SetIsSm(on) => sim.set_is_sm(process.client, on).unwrap(),
                Output::Event(Event::Published(_) | Event::Trap(_) | Event::ProblemsChanged) => {}
                Output::Event(Event::Settled(order)) => self.settled = order,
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
                process.lease.judge(now, transmit.mad);
                self.sets_sent += u64::from(is_write(transmit.mad));
                let sent = sim.send(
                    process.client,
                    transmit.to,
                    transmit.mad,
                    transmit.reply_within,
                );
                sent.expect("the kernel refuses a MAD of the manager's");
            }
        }
        process.timeout = process.stack.poll_timeout();
        if has_stopped {
            // A clean exit waits for the disk.
            if matches!(self.disk, Disk::Takes(_)) {
                self.stored_log.merge(process.stack.log().lock().whole());
            }
            while self.disk != Disk::Hangs && self.finish_write(now) {}
            self.kill(sim);
        }
    }
}
