//! The thread that keeps the board up to date.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rsm_daemon::api::{
    Detail, Event, Finding, HostKind, Problem, Request, Response, Result, Status, Time,
};
use rsm_daemon::{Control, Subscription};
use rsm_routing::Routing;
use rsm_subnet::Subnet;
use rsm_wire::Guid;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::board::{Board, Frame, Table};
use super::chart::{Chart, Plug};
use super::rounds;
use super::trend::{Rates, Trend};

/// How often the status is read while nothing happens.
const TICK: Duration = Duration::from_millis(500);
/// How long news waits for the repair that follows it, which needs the processor more.
const GRACE: Duration = Duration::from_millis(120);
/// The time between looks while no page is open, and how long a page counts as open.
const UNWATCHED: Duration = Duration::from_secs(5);
const MOST_EVENTS: usize = 20;
/// The worst ones.
const MOST_FINDINGS: usize = 2000;

pub(super) fn now_ms() -> u64 {
    Time::now().0.as_millisecond().unsigned_abs()
}

pub(super) struct Shared {
    pub(super) frames: watch::Sender<Arc<Frame>>,
    pub(super) trend: Mutex<Trend>,
    /// When the manager last answered, and when a page last asked.
    pub(super) heard_at: AtomicU64,
    pub(super) viewed_at: AtomicU64,
}

pub(super) struct Watcher {
    control: Control,
    shared: Arc<Shared>,
    board: Board,
    chart: Chart,
    is_simulated: bool,
    news: VecDeque<Arc<Event>>,
    swept_at: Option<Time>,
    /// What the last full look saw: the snapshot's generation, and the status.
    seen: Option<(u64, Value)>,
    routing: Weak<Routing>,
    /// The places of all findings and drains.
    named: HashSet<Plug>,
    rounds: Receiver<Rates>,
}

impl Shared {
    fn is_viewed(&self) -> bool {
        now_ms() < self.viewed_at.load(Ordering::Relaxed) + UNWATCHED.as_millis() as u64
    }
}

impl Watcher {
    pub(super) fn start(control: Control) -> io::Result<Arc<Shared>> {
        // It fits in the 53 bits of a browser's numbers.
        let board = Board::new(now_ms() * 1000);
        let shared = Arc::new(Shared {
            frames: watch::Sender::new(Arc::clone(&board.frame)),
            trend: Mutex::default(),
            heard_at: now_ms().into(),
            viewed_at: 0.into(),
        });
        let command = "status".into();
        let is_simulated = control.answer(Request::Simulate { command }).is_ok();
        // Whoever plays with a simulator should not wait half a minute to see traffic.
        let pages = Arc::clone(&shared);
        let rounds = rounds::follow(control.clone(), move || is_simulated && pages.is_viewed())?;
        let mut watcher = Self {
            control,
            shared: Arc::clone(&shared),
            board,
            chart: Chart::default(),
            is_simulated,
            news: VecDeque::new(),
            swept_at: None,
            seen: None,
            routing: Weak::new(),
            named: HashSet::new(),
            rounds,
        };
        std::thread::Builder::new()
            .name("http-page".into())
            .spawn(move || watcher.run())?;
        Ok(shared)
    }

    /// Ends with the daemon.
    fn run(&mut self) -> Result<()> {
        let mut events = self.control.events(Some(0));
        loop {
            let began = Instant::now();
            // A manager that does not answer shows in `heard_at`.
            let _ = self.look();
            self.publish();
            // However stormy the fabric, this takes at most a third of a processor.
            std::thread::sleep((2 * began.elapsed()).min(Duration::from_secs(2)));
            self.await_news(&mut events)?;
            while !self.shared.is_viewed() && !self.chart.is_empty() && began.elapsed() < UNWATCHED
            {
                std::thread::sleep(GRACE);
            }
        }
    }

    fn await_news(&mut self, events: &mut Subscription) -> Result<()> {
        let mut deadline = Instant::now() + TICK;
        let latest = deadline + GRACE;
        while Instant::now() < latest
            && let Some(event) = events.next(deadline.saturating_duration_since(Instant::now()))?
        {
            let is_sweep = matches!(event.detail, Detail::Sweep(_));
            deadline = deadline.min(Instant::now() + if is_sweep { Duration::ZERO } else { GRACE });
            self.swept_at = is_sweep.then_some(event.time).or(self.swept_at);
            match &event.detail {
                Detail::Sweep(sweep) if sweep.sets == 0 => {}
                // Too many to show, but the timeline has them.
                Detail::Note { .. } => self
                    .board
                    .set("notes", Table::from_iter([("last", event.sequence)])),
                Detail::Trap { .. } | Detail::Port { .. } | Detail::Missed { .. } => {}
                _ => self.news.push_back(event),
            }
        }
        self.news
            .drain(..self.news.len().saturating_sub(MOST_EVENTS));
        Ok(())
    }

    fn publish(&mut self) {
        if self.board.commit() {
            self.shared
                .frames
                .send_replace(Arc::clone(&self.board.frame));
        }
    }

    fn look(&mut self) -> Result<()> {
        let status = self.control.status()?;
        self.shared.heard_at.store(now_ms(), Ordering::Relaxed);
        let (subnet, mut steady) = (self.control.subnet(), steady_part(&status));
        let present = Some((subnet.generation, steady.clone()));
        steady["problems"].take();
        steady["is_simulated"] = self.is_simulated.into();
        steady["swept_at"] = json!(self.swept_at);
        steady["name"] = json!(
            subnet
                .local
                .and_then(|id| Some(subnet.nodes().get(id.node)?.description.to_string()))
        );
        self.board
            .set("status", steady.as_object().into_iter().flatten().collect());
        self.board.set(
            "events",
            self.news
                .iter()
                .map(|event| (event.sequence, &**event))
                .collect(),
        );

        if self.seen != present {
            if self
                .seen
                .as_ref()
                .is_none_or(|seen| seen.0 != subnet.generation || seen.1["role"] != steady["role"])
                && let Ok(Response::Topology(fabric)) = self.control.answer(Request::Topology)
            {
                self.chart.learn(fabric, Instant::now());
                self.chart.draw(&mut self.board);
                self.board.set(
                    "tenants",
                    self.chart.tenants(&subnet, &*self.control.policy()?),
                );
                // The map need not wait for the doctor.
                self.publish();
            }
            self.examine(&status);
            self.seen = present;
        }
        self.list_jobs(&subnet)?;
        if status.fabric_is_current {
            self.chart.forget(&self.named, Instant::now());
        }
        if self.chart.is_reshaped {
            self.chart.draw(&mut self.board);
        }
        if let Ok(rates) = self.rounds.try_recv() {
            let heat = self.shared.trend.lock().add(now_ms(), rates, &self.chart);
            self.board.set("heat", heat);
            self.board
                .set("counters", Table::from_iter([("read_at", now_ms())]));
        }
        Ok(())
    }

    fn list_jobs(&mut self, subnet: &Subnet) -> Result<()> {
        let routing = self.control.routing()?;
        if let Some(routing) = routing.filter(|it| self.routing.as_ptr() != Arc::as_ptr(it)) {
            let jobs = routing.options().intent.jobs.iter().map(|job| {
                let ports =
                    HashSet::<Guid>::from_iter(job.flows.iter().flat_map(|flow| [flow.0, flow.1]));
                let members = ports
                    .into_iter()
                    .filter_map(|port| self.chart.id_of_port(subnet, port));
                (&job.name, BTreeSet::from_iter(members))
            });
            self.board.set("jobs", jobs.collect());
            self.routing = Arc::downgrade(&routing);
        }
        Ok(())
    }

    fn examine(&mut self, status: &Status) {
        let (mut findings, census) = match self.control.answer(Request::Doctor) {
            Ok(Response::Diagnosis(it)) => {
                let census = json!({ "findings": it.findings.len(), "servers": it.servers, "servers_lacking_rails": it.servers_lacking_rails });
                (it.findings, census)
            }
            // Only a master that has swept has a doctor.
            _ => (
                status.problems.iter().map(as_finding).collect(),
                Value::Null,
            ),
        };
        let drained = status.drains.iter().map(|drain| &drain.place);
        let places = findings
            .iter()
            .flat_map(|finding| &finding.places)
            .chain(drained);
        self.named = places.map(|place| (place.node_guid, place.port)).collect();
        for finding in findings
            .iter()
            .filter(|finding| finding.kind == HostKind::MISSING.name)
        {
            if let [near, far] = &*finding.places {
                self.chart.recall([near, far], Instant::now());
            }
        }
        findings.truncate(MOST_FINDINGS);
        // Keyed by what they say, so that a new one does not move the others.
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let keys = Vec::from_iter(
            findings
                .iter()
                .map(|it| hasher.hash_one((&it.kind, &it.text, &it.places)) as u32),
        );
        self.board
            .set("findings", keys.iter().zip(&findings).collect());
        self.board.set(
            "doctor",
            Table::from_iter([("order", json!(keys)), ("census", census)]),
        );
    }
}

/// Without what changes merely because time passes.
fn steady_part(status: &Status) -> Value {
    let mut fields = json!(status);
    for name in [
        "uptime_seconds",
        "fabric_seconds_ago",
        "last_sweep",
        "healing",
    ] {
        fields[name] = Value::Null;
    }
    fields["has_swept"] = status.last_sweep.is_some().into();
    fields
}

fn as_finding(problem: &Problem) -> Finding {
    Finding {
        kind: problem.kind.clone(),
        severity: problem.severity,
        since: Some(problem.since),
        places: problem.place.iter().chain(&problem.far).cloned().collect(),
        servers: Default::default(),
        text: problem.to_string(),
        cure: problem.cure.clone(),
    }
}
