//! What one service has asked of the host: its timers, requests, problems and advice.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, SystemTime};

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rsm_plugin::{Finding, Host, LinkEnd};
use rsm_subnet::{PassiveLock, Subnet};
use rsm_wire::{Address, Class, Guid, Header, MAD_SIZE, Mad, Method, Printable, SmState, Smp};

use crate::{Error, ErrorKind, PluginInfo, Result, Waker};

const MOST_TIMERS: usize = 1 << 16;
const MOST_PROBLEMS: usize = 4096;
const MOST_NOTES: usize = 1024;
/// So that virtual time passes between a timer and the one that it sets.
const SHORTEST_TIMER: Duration = Duration::from_millis(1);

/// What names mean, which only the owner of the policy knows.
pub trait Resolver: Send + Sync {
    /// Port 0 stands for a whole node.
    fn select(&self, subnet: &Arc<Subnet>, name: &str) -> Result<Vec<LinkEnd>>;
    /// Safe to print.
    fn name_of(&self, subnet: &Subnet, node: Guid) -> Option<String>;
}

/// What a service has to say, until the host takes it.
#[derive(Default)]
pub(crate) struct Board {
    pub(crate) problems: Option<Vec<Finding>>,
    pub(crate) cables: Option<Vec<LinkEnd>>,
    pub(crate) notes: Vec<Finding>,
}

pub(crate) struct Asked {
    pub(crate) token: u64,
    pub(crate) to: Address,
    pub(crate) mad: Mad,
}

pub(crate) struct Desk {
    pub(crate) info: Arc<PluginInfo>,
    pub(crate) now: Duration,
    pub(crate) is_simulated: bool,
    pub(crate) lock: Option<PassiveLock>,
    pub(crate) role: Arc<AtomicU8>,
    pub(crate) resolver: Option<Arc<dyn Resolver>>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) requests: Sender<Asked>,
    pub(crate) waker: Waker,
    pub(crate) unanswered: usize,
    pub(crate) board: Arc<Mutex<Board>>,
    pub(crate) timers: Timers,
}

#[derive(Default)]
pub(crate) struct Timers {
    due: HashMap<u64, Duration>,
    order: BTreeSet<(Duration, u64)>,
}

fn is_kind(kind: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    (1..=64).contains(&kind.len()) && kind.bytes().all(fits)
}

pub(crate) fn check_kind(kind: &str) -> Result<()> {
    is_kind(kind).then_some(()).ok_or_else(|| {
        let kind = Printable(kind);
        Error::invalid(format!(
            "a kind is 1 to 64 lower-case letters, digits and `_`, and `{kind}` is not"
        ))
    })
}

impl Desk {
    pub(crate) fn subnet(&self) -> Option<Arc<Subnet>> {
        self.lock.as_ref().map(PassiveLock::current)
    }

    pub(crate) fn role(&self) -> SmState {
        SmState(self.role.load(Ordering::Relaxed))
    }

    /// A simulation begins in 1970, so that it replays.
    pub(crate) fn wall_time(&self) -> Duration {
        match self.is_simulated {
            true => self.now,
            false => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    pub(crate) fn set_timer(&mut self, timer: u64, after: Duration) -> Result<()> {
        self.cancel_timer(timer);
        if self.timers.due.len() >= MOST_TIMERS {
            let cause = format!("{MOST_TIMERS} timers are set already");
            return Err(Error::new(ErrorKind::Busy, cause));
        }
        let due = self.now + after.max(SHORTEST_TIMER);
        self.timers.due.insert(timer, due);
        self.timers.order.insert((due, timer));
        Ok(())
    }

    pub(crate) fn cancel_timer(&mut self, timer: u64) {
        if let Some(due) = self.timers.due.remove(&timer) {
            self.timers.order.remove(&(due, timer));
        }
    }

    pub(crate) fn next_timer(&self) -> Option<(Duration, u64)> {
        self.timers.order.first().copied()
    }

    pub(crate) fn request(
        &mut self,
        token: u64,
        to: Address,
        bytes: &[u8],
        subnet: Option<&Subnet>,
    ) -> Result<()> {
        let mut mad = Mad::read_padded(bytes);
        if !(Header::SIZE..=MAD_SIZE).contains(&bytes.len()) || mad.method().is_response() {
            let cause = "a request has 24 to 256 bytes, and its method is no response";
            return Err(Error::invalid(cause));
        }
        if (mad.class().is_smp() || to.qp == 0) && mad.method() != Method::GET {
            let cause = "a service may send no SMP but a Get";
            return Err(Error::new(ErrorKind::Denied, cause));
        }
        if self.unanswered >= Host::BUDGET {
            let cause = format!("{} requests are unanswered already", Host::BUDGET);
            return Err(Error::new(ErrorKind::Busy, cause));
        }
        if mad.class() == Class::SUBNET_LID_ROUTED
            && let Some(port) = subnet.and_then(|subnet| subnet.port(subnet.port_by_lid(to.lid)?))
        {
            mad = Mad::read_padded(Smp::from(mad).with_m_key(port.info.m_key()).as_bytes());
        }
        self.unanswered += 1;
        let _ = self.requests.send(Asked { token, to, mad });
        self.waker.wake();
        Ok(())
    }

    pub(crate) fn set_problems(
        &mut self,
        problems: impl ExactSizeIterator<Item = Finding>,
    ) -> Result<()> {
        if problems.len() > MOST_PROBLEMS {
            let cause = format!("a service may have {MOST_PROBLEMS} problems");
            return Err(Error::invalid(cause));
        }
        let problems = Vec::from_iter(problems);
        let mut kinds = problems.iter().map(|problem| &problem.kind);
        if let Some(kind) = kinds.find(|kind| !self.info.problem_kinds.contains(kind)) {
            let cause = format!("`{}` is not among its problem kinds", Printable(kind));
            return Err(Error::invalid(cause));
        }
        let _old = self.board.lock().problems.replace(problems);
        Ok(())
    }

    pub(crate) fn note(&mut self, note: Finding) -> Result<()> {
        check_kind(&note.kind)?;
        let notes = &mut self.board.lock().notes;
        if notes.len() >= MOST_NOTES {
            let cause = format!("{MOST_NOTES} notes wait already");
            return Err(Error::new(ErrorKind::Busy, cause));
        }
        notes.push(note);
        Ok(())
    }

    pub(crate) fn avoid_cables(&mut self, cables: Vec<LinkEnd>) {
        let _old = self.board.lock().cables.replace(cables);
    }

    /// Takes back all that a service which has ended had asked for.
    pub(crate) fn clear(&mut self) {
        self.timers = Timers::default();
        let mut board = self.board.lock();
        (board.problems, board.cables) = (Some(Vec::new()), Some(Vec::new()));
    }

    pub(crate) fn select(&self, name: &str) -> Result<Vec<LinkEnd>> {
        let cause = "no manager runs here, so no name is known";
        let known = self.resolver.as_ref().zip(self.subnet());
        let (resolver, subnet) = known.ok_or(Error::new(ErrorKind::NotFound, cause))?;
        resolver.select(&subnet, name)
    }

    pub(crate) fn name_of(&self, subnet: Option<&Subnet>, node: Guid) -> Option<String> {
        self.resolver.as_ref()?.name_of(subnet?, node)
    }

    pub(crate) fn state_folder(&self) -> Result<PathBuf> {
        let none = Error::new(ErrorKind::NotFound, "this host keeps no state");
        let folder = self.folder.as_ref().ok_or(none)?;
        let folder = folder.join("services").join(&self.info.name);
        std::fs::create_dir_all(&folder)
            .map_err(|error| Error::from(error).context(folder.display()))?;
        Ok(folder)
    }
}
