//! Services, each on a thread of its own, or all on virtual time.
//!
//! ```text
//! any thread:         Reach ---- events, commands, scrapes ---> Worker -> the plugin
//! the port's thread:  Services - replies, options ------------>   |
//!                        ^------ requests, problems, advice --- Desk
//! ```
//!
//! The port's thread never waits for a service, and sends its requests a window at a time.

mod reach;
mod worker;

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;
use rsm_plugin::{Finding, LinkEnd};
use rsm_subnet::PassiveLock;
use rsm_wire::{MAD_SIZE, Method, SmState};

pub use reach::{Pending, Reach};

use crate::condition::Condition;
use crate::desk::{Asked, Board, Desk, Resolver};
use crate::threads::{PATIENCE, Thread, Watch, Watchdog};
use crate::{
    AilingPlugin, Counters, Engine, Kind, Limits, Options, Registry, Result, Retry, Waker,
};
use reach::Door;
use worker::{Call, Worker};

/// The requests of one service that are on the wire at once.
const WINDOW: usize = 64;
/// The same while the engine's owner waits for replies of its own.
const YIELDING_WINDOW: usize = 4;
/// A request that has waited this long leaves the window, so that silent devices cannot fill it.
const STRAGGLER: Duration = Duration::from_millis(50);
/// How soon a request that could not be sent is answered.
const SOON: Duration = Duration::from_millis(1);

/// What a reload can change.
pub struct Settings {
    /// Has the services and their own options.
    pub registry: Registry,
    /// The host's options.
    pub options: Options,
    pub retry: Retry,
    pub resolver: Option<Arc<dyn Resolver>>,
}

/// What it cannot.
#[derive(Default)]
pub struct Surroundings {
    /// `None` where no manager runs.
    pub subnet: Option<PassiveLock>,
    pub state_folder: Option<PathBuf>,
    /// When the engine's time began. With `None` no thread is started, and the services run inside
    /// [`Services::exchange`].
    pub start: Option<Instant>,
    /// Of the thread that calls [`Services::exchange`].
    pub waker: Waker,
    pub counters: Arc<Counters>,
}

/// Which service's request a transaction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServiceTicket {
    line: u32,
    serial: u32,
    token: u64,
}

/// What has changed since [`Services::news`] was last called.
#[derive(Default)]
pub struct News {
    pub problems_changed: bool,
    pub cables_changed: bool,
    /// Each after its service's name.
    pub notes: Vec<(String, Finding)>,
}

enum Runner {
    Thread(Thread),
    Inline(Box<Worker>),
}

struct Line {
    runner: Runner,
    calls: Sender<Call>,
    requests: Receiver<Asked>,
    /// The serial numbers in the window, and when each was sent.
    window: VecDeque<(u32, Duration)>,
    serial: u32,
    replies: Vec<(u64, Option<Vec<u8>>)>,
    board: Arc<Mutex<Board>>,
    problems: Vec<Finding>,
    cables: Vec<LinkEnd>,
    condition: Arc<Condition>,
}

/// The running services. Dropping it gives them a second to take what is queued.
#[derive(Default)]
pub struct Services {
    lines: Vec<Line>,
    reach: Reach,
    retry: Option<Retry>,
    has_manager: bool,
    in_flight: usize,
    now: Duration,
    _watchdog: Option<Watchdog>,
}

impl Services {
    /// Starts the services with these names. It waits for none: one that fails is [`Self::ailing`].
    pub fn start(names: &[String], settings: Settings, around: Surroundings) -> Result<Self> {
        let (limits, mut doors, mut services) = (Limits::default(), Vec::new(), Self::default());
        let role = around
            .subnet
            .as_ref()
            .map_or(SmState::NOT_ACTIVE, |_| SmState::DISCOVERING);
        services.reach.role.store(role.0, SeqCst);
        services.has_manager = around.subnet.is_some();
        for name in names {
            let info = Arc::clone(settings.registry.find(name, Some(Kind::Service))?);
            let who = format!("service {name}");
            let ((calls, queue), (asked, requests)) = (unbounded(), unbounded());
            let worker = Worker {
                plugin: None,
                desk: Desk {
                    info: Arc::clone(&info),
                    now: Duration::ZERO,
                    is_simulated: around.start.is_none(),
                    lock: around.subnet.clone(),
                    role: Arc::clone(&services.reach.role),
                    resolver: None,
                    folder: around.state_folder.clone(),
                    requests: asked,
                    waker: around.waker.clone(),
                    unanswered: 0,
                    board: Arc::default(),
                    timers: Default::default(),
                },
                calls: queue,
                missed: Arc::default(),
                condition: Condition::new(format!("{who} ({})", info.origin())),
                watch: Watch::new(who.clone(), "the manager carries on"),
                counters: Arc::clone(&around.counters),
                failures: 0,
            };
            worker.condition.follow(&worker.watch);
            doors.push(Door {
                info,
                calls: calls.clone(),
                missed: Arc::clone(&worker.missed),
            });
            services.lines.push(Line {
                calls,
                requests,
                window: VecDeque::new(),
                serial: 0,
                replies: Vec::new(),
                board: Arc::clone(&worker.desk.board),
                problems: Vec::new(),
                cables: Vec::new(),
                condition: Arc::clone(&worker.condition),
                runner: match around.start {
                    None => Runner::Inline(Box::new(worker)),
                    Some(start) => {
                        let watchdog =
                            || Watchdog::start(limits.stuck_after, Arc::clone(&around.counters));
                        services
                            ._watchdog
                            .get_or_insert_with(watchdog)
                            .watch(&worker.watch);
                        Runner::Thread(Thread::spawn(&who, move || worker.run(start))?)
                    }
                },
            });
        }
        let reach = &mut services.reach;
        (reach.doors, reach.counters, reach.room) = (doors.into(), around.counters, limits.events);
        services.reconfigure(settings);
        Ok(services)
    }

    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    /// Gives each service its new options, and starts again those that had failed to.
    pub fn reconfigure(&mut self, settings: Settings) {
        self.retry = Some(settings.retry);
        let settings = Arc::new(settings);
        for line in &self.lines {
            let _ = line.calls.send(Call::Configure(Arc::clone(&settings)));
        }
    }

    /// Sends no more requests, so that the port can be closed with none on its way.
    pub fn hush(&mut self) {
        self.retry = None;
    }

    /// Takes the end of a transaction that [`Self::exchange`] began.
    pub fn handle_reply(&mut self, ticket: ServiceTicket, reply: Option<&[u8]>) {
        let line = &mut self.lines[ticket.line as usize];
        if let Some(place) = line.window.iter().position(|sent| sent.0 == ticket.serial) {
            line.window.remove(place);
        }
        let mut reply = reply.map(<[u8]>::to_vec);
        if let Some(mad) = &mut reply {
            mad.resize(mad.len().max(MAD_SIZE), 0);
        }
        line.replies.push((ticket.token, reply));
        self.in_flight -= 1;
    }

    /// Hands the services their replies, and the engine their next requests. Call it after each
    /// input or burst of them, and at [`Self::poll_timeout`].
    pub fn exchange<T>(
        &mut self,
        now: Duration,
        engine: &mut Engine<T>,
        token: fn(ServiceTicket) -> T,
    ) {
        self.now = now;
        let owner_waits = engine.waiting() > self.in_flight;
        let width = if owner_waits { YIELDING_WINDOW } else { WINDOW };
        let may_write = !self.has_manager || self.reach.role.load(SeqCst) == SmState::MASTER.0;
        for (index, line) in self.lines.iter_mut().enumerate() {
            if !line.replies.is_empty() {
                let _ = line.calls.send(Call::Replies(mem::take(&mut line.replies)));
            }
            if let Runner::Inline(worker) = &mut line.runner {
                worker.catch_up(now);
            }
            while line
                .window
                .pop_front_if(|sent| sent.1 + STRAGGLER <= now)
                .is_some()
            {}
            while let Some(mut retry) = self.retry
                && line.window.len() < width
                && let Ok(asked) = line.requests.try_recv()
            {
                // What is not a Get may do its work twice.
                let is_get = asked.mad.method() == Method::GET;
                retry.retries *= u32::from(is_get);
                line.serial = line.serial.wrapping_add(1);
                let ticket = token(ServiceTicket {
                    line: index as u32,
                    serial: line.serial,
                    token: asked.token,
                });
                let mad = asked.mad.as_bytes();
                if (is_get || may_write)
                    && engine.request(now, asked.to, mad, retry, ticket).is_ok()
                {
                    line.window.push_back((line.serial, now));
                    self.in_flight += 1;
                } else {
                    line.replies.push((asked.token, None));
                }
            }
        }
    }

    /// When [`Self::exchange`] next has something to do, as far as is known. A thread's request
    /// comes with a wake.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let soon = self.now + SOON;
        let of_line = |line: &Line| {
            let (has_calls, timer) = match &line.runner {
                Runner::Inline(worker) => (!worker.calls.is_empty(), worker.desk.next_timer()),
                Runner::Thread(_) => (false, None),
            };
            let first = line.window.front().filter(|_| !line.requests.is_empty());
            [
                has_calls.then_some(self.now),
                (!line.replies.is_empty()).then_some(soon),
                timer.map(|timer| timer.0),
                first.map(|sent| sent.1 + STRAGGLER),
            ]
        };
        self.lines.iter().flat_map(of_line).flatten().min()
    }

    /// Takes what the services have said.
    pub fn news(&mut self) -> News {
        let mut news = News::default();
        for (line, service) in self.lines.iter_mut().zip(self.reach.services()) {
            let Some(board) = line
                .board
                .try_lock()
                .map(|mut board| mem::take(&mut *board))
            else {
                continue;
            };
            if let Some(problems) = board.problems.filter(|problems| *problems != line.problems) {
                (line.problems, news.problems_changed) = (problems, true);
            }
            if let Some(cables) = board.cables.filter(|cables| *cables != line.cables) {
                (line.cables, news.cables_changed) = (cables, true);
            }
            let notes = board.notes.into_iter();
            news.notes
                .extend(notes.map(|note| (service.name.clone(), note)));
        }
        news
    }

    /// Every service's problems, as of the last [`Self::news`].
    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        self.lines.iter().flat_map(|line| &line.problems)
    }

    /// The cables that any service advises routes to avoid, as of the last [`Self::news`].
    pub fn avoided_cables(&self) -> BTreeSet<LinkEnd> {
        self.lines
            .iter()
            .flat_map(|line| &line.cables)
            .copied()
            .collect()
    }

    /// Those that failed to start, have panicked, are stuck, or refused their new options.
    pub fn ailing(&self) -> impl Iterator<Item = AilingPlugin> {
        self.lines
            .iter()
            .filter_map(|line| line.condition.diagnose())
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.lines
            .iter()
            .for_each(|line| _ = line.calls.send(Call::End));
        let deadline = Instant::now() + PATIENCE;
        for line in self.lines.drain(..) {
            match line.runner {
                Runner::Thread(thread) => thread.join_by(deadline),
                Runner::Inline(mut worker) => worker.catch_up(self.now),
            }
        }
    }
}
