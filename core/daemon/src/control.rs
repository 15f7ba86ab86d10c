//! Answers every request, whoever carried it here.

mod drains;
mod health;
mod jobs;
mod standbys;
mod steering;
mod tenants;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::bounded;
use parking_lot::{Mutex, MutexGuard};
use rsm_config::{Finding, Flags, Policy, Severity};
use rsm_manager::{Command, Order, ProblemKind, Progress};
use rsm_routing::Routing;
use rsm_subnet::{PassiveLock, Subnet};

use crate::api::{
    Detail, Done, Error, Event, MOST_WAIT_SECONDS, Place, Problem, Reloaded, Request, Response,
    Result, Role, Status, WAIT_SECONDS,
};
use crate::bus::{Recent, Subscription};
use crate::runtime::{Calls, Runner};
use crate::state::cabling::Memory;
use crate::state::intent::Intent;
use crate::state::orders::Orders;
use crate::{fabric, services, worker};

/// What only the program round a daemon can do, since the log, the page and the transport are its own.
pub trait Process: Send + Sync {
    /// A new policy is about to take effect.
    fn reloaded(&self, policy: &Policy);
    fn set_log_level(&self, level: log::LevelFilter);

    /// See [`Request::Url`].
    fn link(&self) -> Result<String> {
        Err(Error::NoPage)
    }

    /// See [`Request::Simulate`].
    fn simulate(&self, _command: &str) -> Result<String> {
        Err(Error::NotSimulated)
    }
}

/// Reaches a daemon from any thread. Once that has ended, calls fail with [`Error::Stopped`].
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    calls: Calls,
    lock: PassiveLock,
    recent: Arc<Recent>,
    intent: Intent,
    cabling: Memory,
    /// Read through [`Control::orders`].
    orders: Mutex<Orders>,
    reviewing: Mutex<()>,
    flags: Mutex<Flags>,
    /// Held from reading the files until they are in force, so that reloads take effect in order.
    reloading: Mutex<()>,
    process: Box<dyn Process>,
}

pub fn log_findings(findings: &[Finding]) {
    for finding in findings {
        match finding.severity {
            Severity::Advice => log::info!("{finding}"),
            Severity::Warning => log::warn!("{finding}"),
            Severity::Error => log::error!("{finding}"),
        }
    }
}

impl Control {
    pub(crate) fn new(
        calls: Calls,
        lock: PassiveLock,
        recent: Arc<Recent>,
        (intent, cabling, orders): (Intent, Memory, Orders),
        flags: Flags,
        process: Box<dyn Process>,
    ) -> Self {
        Self(Arc::new(Shared {
            calls,
            lock,
            recent,
            intent,
            cabling,
            orders: Mutex::new(orders),
            reviewing: Mutex::default(),
            flags: Mutex::new(flags),
            reloading: Mutex::default(),
            process,
        }))
    }

    pub fn answer(&self, request: Request) -> Result<Response> {
        self.answer_from("the manager's own program", request)
    }

    /// `source` says who asks, for the history of orders.
    pub fn answer_from(&self, source: &str, request: Request) -> Result<Response> {
        let mut answer = self.dispatch(source, request);
        if let Err(Error::NotHeld { devices, .. }) = &mut answer
            && let Ok(review) = self.review()
        {
            review.name_places(devices);
        }
        answer
    }

    fn dispatch(&self, source: &str, request: Request) -> Result<Response> {
        match request {
            Request::Status => {
                let mut status = self.status()?;
                // Afterwards, so that the problems are no older than the counts.
                match self.review() {
                    Ok(_) => status.problems = self.0.calls.call(|it| it.problems(|_| true))?,
                    Err(error @ Error::NotAnswering { .. }) => return Err(error),
                    Err(_) => {}
                }
                Ok(Response::Status(Box::new(status)))
            }
            Request::Doctor => self.doctor().map(Response::Diagnosis),
            Request::Show { name, json } => self.show(&name, json).map(Response::Shown),
            Request::Expect { plan } => self.expect(plan).map(Response::Expected),
            Request::Topology => Ok(Response::Topology(self.fabric()?.topology())),
            Request::Trace { from, to } => self.fabric()?.trace(&from, &to).map(Response::Trace),
            Request::Events => Ok(Response::Event(self.events(None).greeting())),
            Request::Sweep {
                wait_seconds,
                audits,
            } => self.sweep(wait_seconds, audits),
            Request::Reload { wait_seconds } => self.reload(wait_seconds).map(Response::Reloaded),
            Request::Handover {
                wait_seconds,
                force,
            } => self.hand_over(wait_seconds, force),
            Request::Dismiss => self.dismiss(),
            Request::Takeover { wait_seconds } => self.take_over(wait_seconds),
            Request::Drain {
                name,
                dry_run,
                wait_seconds,
            } => self
                .drain(&name, dry_run, wait_seconds)
                .map(Response::Drained),
            Request::Undrain { name, wait_seconds } => self.undrain(&name, wait_seconds),
            Request::Reroute { wait_seconds } => self.reroute(wait_seconds),
            Request::AddJob {
                name,
                traffic,
                wait_seconds,
            } => self.add_job(name, traffic, wait_seconds),
            Request::RemoveJob { name, wait_seconds } => self.remove_job(&name, wait_seconds),
            Request::ReplanJobs { wait_seconds } => self.replan_jobs(wait_seconds),
            Request::Jobs => Ok(Response::Jobs(
                self.describe_jobs(self.routing()?.as_deref()),
            )),
            Request::AddPartition {
                admission,
                wait_seconds,
            } => (self.admit(&admission, source, wait_seconds)).map(Response::Repartitioned),
            Request::RemovePartition {
                removal,
                wait_seconds,
            } => (self.remove(&removal, source, wait_seconds)).map(Response::Repartitioned),
            Request::Partitions => self.partitions(None).map(Response::Partitions),
            Request::Partition { name } => self.partition(&name).map(Response::Partition),
            Request::Reach { from, to } => self.reach(&from, &to).map(Response::Reach),
            Request::Service { name, words, json } => {
                self.ask_service(&name, &words, json).map(Response::Service)
            }
            Request::Url => self.0.process.link().map(done),
            Request::Simulate { command } => self.0.process.simulate(&command).map(done),
            Request::LogLevel { level } => {
                self.0.process.set_log_level(level);
                Ok(done(format!(
                    "the log level is {}",
                    level.as_str().to_lowercase()
                )))
            }
        }
    }

    pub fn status(&self) -> Result<Status> {
        self.0.calls.call(Runner::status)
    }

    /// The answer to `rsm ctl NAME WORDS`: lines of text, or with `json` one JSON value.
    pub fn ask_service(&self, name: &str, words: &[impl AsRef<str>], json: bool) -> Result<String> {
        let command = rsm_plugin::Command::new(words.iter().map(AsRef::as_ref), json);
        services::command(&self.services()?, name, command)
    }

    /// What follows [`crate::metrics::page`], in pieces. The services' own threads write them.
    pub fn service_metrics(&self) -> Result<Vec<Vec<u8>>> {
        Ok(services::metrics(&self.services()?))
    }

    fn services(&self) -> Result<rsm_engine::Reach> {
        self.0
            .calls
            .call(|runner| runner.stack.services.reach().clone())
    }

    /// The events after the one with this sequence number, or else from now on. A number that is not
    /// of this run, such as 0, gives all of this run.
    pub fn events(&self, after: Option<u64>) -> Subscription {
        self.0.recent.subscribe(after)
    }

    /// The newest snapshot, however old a standby's is.
    pub fn subnet(&self) -> Arc<Subnet> {
        self.0.lock.current()
    }

    pub fn intent(&self) -> &Intent {
        &self.0.intent
    }

    pub fn policy(&self) -> Result<Arc<Policy>> {
        self.0
            .calls
            .call(|runner| Arc::clone(&runner.ledger.policy))
    }

    /// The routes in use.
    pub fn routing(&self) -> Result<Option<Arc<Routing>>> {
        self.0.calls.call(|runner| runner.stack.manager().routing())
    }

    /// How far the sweep in hand has come. It fails with [`Error::CutOff`] while none can end.
    pub fn progress(&self) -> Result<Option<Progress>> {
        let progress = |runner: &mut Runner| {
            runner
                .check_reach()
                .map(|()| runner.stack.manager().progress())
        };
        self.0.calls.call(progress)?
    }

    /// Replaces what the next reload reads.
    pub fn set_flags(&self, flags: Flags) {
        *self.0.flags.lock() = flags;
    }

    /// A number that rises for as long as the port's thread works.
    pub(crate) fn pulse(&self) -> u64 {
        self.0.calls.turns()
    }

    /// Only the master keeps its picture of the fabric up to date.
    fn fabric(&self) -> Result<fabric::Live> {
        let policy =
            |runner: &mut Runner| as_master(runner).map(|()| Arc::clone(&runner.ledger.policy));
        let (policy, subnet) = (self.0.calls.call(policy)??, self.subnet());
        match subnet.nodes().is_empty() {
            true => Err(Error::NotReady),
            false => Ok(fabric::Live { subnet, policy }),
        }
    }

    /// Notes an order in the log, among the events, and so in the history.
    fn record(&self, kind: &'static str, note: String) -> Result<()> {
        log::info!("{note}");
        self.0.calls.call(|runner| {
            runner.ledger.announce(Detail::Note {
                service: "rsm".into(),
                kind: kind.into(),
                place: None,
                far: None,
                note,
            })
        })
    }

    /// Waits as [`Calls::until`] does.
    fn wait<T: Send + 'static>(
        &self,
        seconds: u32,
        probe: impl FnMut(&mut Runner, bool) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        self.0.calls.until(limit(seconds), probe)
    }

    fn sweep(&self, seconds: u32, audits: bool) -> Result<Response> {
        let command = if audits {
            Command::Audit
        } else {
            Command::Sweep
        };
        let (order, before) = self.0.calls.call(|runner| {
            as_master(runner)?;
            let before = runner
                .ledger
                .last_heavy_sweep
                .as_ref()
                .map(|sweep| sweep.sequence);
            Ok::<_, Error>((runner.command(command), before))
        })??;
        if seconds == 0 {
            return Ok(done("a sweep will follow"));
        }
        self.wait(seconds, move |runner, is_late| {
            let sweep = runner.ledger.last_heavy_sweep.clone();
            let sweep = sweep.filter(|sweep| Some(sweep.sequence) > before);
            let sweep = sweep.as_deref().map(event);
            once_held(runner, order, is_late.then_some(seconds), sweep)
        })
    }

    fn reload(&self, seconds: u32) -> Result<Reloaded> {
        let (order, policy, was_master) =
            self.load(if seconds == 0 { WAIT_SECONDS } else { seconds })?;
        let (role, problems) = self.wait(seconds, move |runner, is_late| {
            let role = runner.ledger.role;
            // One that is still discovering may be about to write the policy.
            let writes = was_master || matches!(role, Role::Master | Role::Discovering);
            if seconds == 0 || !writes {
                return Ok(Some((role, Vec::new())));
            } else if !was_master && role == Role::Discovering && !is_late {
                return runner.check_reach().map(|()| None);
            }
            let is_unmatched =
                |problem: &Problem| problem.kind == ProblemKind::UnmatchedMember.name();
            let late = is_late.then_some(seconds);
            Ok(once_held(runner, order, late, Some(()))?
                .map(|()| (role, runner.problems(is_unmatched))))
        })?;
        let findings = Vec::from_iter(policy.findings.iter().map(Finding::to_string));
        let outcome = match role {
            Role::Master | Role::Discovering => "reloaded the configuration".into(),
            _ => format!(
                "reloaded the configuration; this manager is {role}, and has not changed the fabric"
            ),
        };
        let lines = findings
            .iter()
            .cloned()
            .chain(problems.iter().map(Problem::to_string));
        Ok(Reloaded {
            is_held: seconds > 0 && role == Role::Master,
            text: Vec::from_iter(lines.chain([outcome])).join("\n"),
            findings,
            problems,
        })
    }

    /// Reads the files and puts them in force, or else keeps the last good policy.
    fn load(&self, seconds: u32) -> Result<(Order, Arc<Policy>, bool)> {
        let (_turn, read) = self.read_files(self.policy()?, limit(seconds));
        self.0.calls.call(move |runner| {
            let (order, policy) = runner.take_reload(read)?;
            Ok((order, policy, runner.ledger.role == Role::Master))
        })?
    }

    /// The policy that the files give now, or why there is none. Reloads wait for the guard.
    pub(crate) fn read_files(
        &self,
        running: Arc<Policy>,
        patience: Duration,
    ) -> (Option<MutexGuard<'_, ()>>, Result<Policy, String>) {
        let deadline = Instant::now() + patience;
        let turn = self.0.reloading.try_lock_until(deadline);
        let (flags, (sender, read)) = (self.0.flags.lock().clone(), bounded(1));
        // On a thread that is left behind if a file hangs, as one on a dead NFS server does.
        let reader = turn.as_ref().map(|_| {
            worker::spawn("reload", move || {
                sender.send(flags.reload(&running)).is_ok()
            })
        });
        let read = match (reader, read.recv_deadline(deadline)) {
            (_, Ok(Ok(policy))) => {
                self.0.process.reloaded(&policy);
                log_findings(&policy.findings);
                Ok(policy)
            }
            (_, Ok(Err(error))) => Err(error.to_string()),
            (Some(Err(error)), _) => Err(error.to_string()),
            _ => Err(format!(
                "the files could not be read within {} s; see whether their disk or server answers",
                patience.as_secs_f32()
            )),
        };
        (turn, read)
    }

    fn hand_over(&self, seconds: u32, force: bool) -> Result<Response> {
        if !force {
            self.check_policies()?;
        }
        self.0.calls.call(|runner| {
            as_master(runner)?;
            let mut others = runner.status().other_managers.into_iter();
            others
                .find(|other| other.role == Role::Standby)
                .ok_or(Error::NoStandby)?;
            Ok::<_, Error>(runner.command(Command::HandOver))
        })??;
        self.await_role(seconds, |role| role != Role::Master)
    }

    fn take_over(&self, seconds: u32) -> Result<Response> {
        let status = self.0.calls.call(|runner| {
            runner.command(Command::TakeOver);
            runner.status()
        })?;
        let mut masters = status
            .other_managers
            .iter()
            .filter(|other| other.role == Role::Master);
        // The higher priority wins, and then the lower GUID.
        match masters
            .find(|other| (other.priority, status.port_guid) > (status.priority, other.port_guid))
        {
            Some(higher) => Ok(done(format!(
                "this manager stands for election; the one at {} outranks it, and stays master",
                higher.place
            ))),
            None => self.await_role(seconds, |role| role == Role::Master),
        }
    }

    fn await_role(&self, seconds: u32, is_wanted: fn(Role) -> bool) -> Result<Response> {
        if seconds == 0 {
            return Ok(done("the manager has taken the order"));
        }
        self.wait(seconds, move |runner, is_late| match runner.ledger.role {
            role if is_wanted(role) && runner.ledger.last_role.is_some() => {
                Ok(runner.ledger.last_role.as_deref().map(event))
            }
            role if is_late => Err(Error::RoleKept { seconds, role }),
            _ => Ok(None),
        })
    }
}

fn as_master(runner: &mut Runner) -> Result<()> {
    runner.check_reach()?;
    match runner.ledger.role {
        Role::Master => Ok(()),
        role => Err(Error::NotMaster { role }),
    }
}

/// Gives `answer` if there is one and the fabric holds what `order` asked for. `late` is the time
/// allowed, once that has passed.
fn once_held<T>(
    runner: &mut Runner,
    order: Order,
    late: Option<u32>,
    answer: Option<T>,
) -> Result<Option<T>> {
    runner.check_reach()?;
    let (role, manager) = (runner.ledger.role, runner.stack.manager());
    let answer = answer.filter(|_| runner.ledger.settled >= order && manager.lagging().is_empty());
    match (role, answer, late) {
        (Role::Master, None, None) => Ok(None),
        (Role::Master, Some(answer), _) => Ok(Some(answer)),
        (Role::Master | Role::Discovering, _, Some(seconds)) => Err(Error::NotHeld {
            seconds,
            devices: manager.lagging().iter().map(Place::from).collect(),
        }),
        _ => Err(Error::RoleChanged { role }),
    }
}

fn limit(seconds: u32) -> Duration {
    Duration::from_secs(seconds.min(MOST_WAIT_SECONDS).into())
}

fn done(text: impl Into<String>) -> Response {
    Response::Done(Done { text: text.into() })
}

fn event(event: &Event) -> Response {
    Response::Event(event.clone())
}
