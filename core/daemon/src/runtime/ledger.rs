//! What the port's thread remembers of the manager's events, for those who ask.

use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_manager::{Order, SweepKind};

use crate::api::{Detail, Event, HostKind, Problem, Reloads, Role};
use crate::bus::Bus;
use crate::state::problems::{Problems, Source};

pub(crate) struct Ledger {
    pub(crate) policy: Arc<Policy>,
    pub(crate) role: Role,
    /// The events that answer orders.
    pub(crate) last_role: Option<Arc<Event>>,
    pub(crate) last_heavy_sweep: Option<Arc<Event>>,
    pub(crate) settled: Order,
    pub(crate) has_swept_as_master: bool,
    pub(super) problems: Problems,
    pub(super) reloads: Reloads,
    /// When the manager last knew the fabric as it was.
    pub(super) seen_at: Duration,
    /// Why the manager will not be master.
    pub(super) withheld: Option<String>,
    bus: Bus,
}

impl Ledger {
    pub(super) fn new(policy: Arc<Policy>, bus: Bus) -> Self {
        Self {
            policy,
            role: Role::Discovering,
            last_role: None,
            last_heavy_sweep: None,
            settled: Order::default(),
            has_swept_as_master: false,
            problems: Problems::default(),
            reloads: Reloads::default(),
            seen_at: Duration::ZERO,
            withheld: None,
            bus,
        }
    }

    pub(super) fn record(&mut self, now: Duration, event: &rsm_manager::Event) {
        use rsm_manager::Event;
        let published = Detail::of(event).map(|detail| self.bus.publish(detail));
        if self.role == Role::Master || matches!(event, Event::Published(_)) {
            self.seen_at = now;
        }
        match event {
            Event::Role(_) => self.has_swept_as_master = false,
            Event::Swept(_) => self.has_swept_as_master = self.role == Role::Master,
            _ => {}
        }
        match event {
            Event::Role(role) => (self.role, self.last_role) = ((*role).into(), published),
            Event::Swept(sweep) if sweep.kind == SweepKind::Heavy => {
                self.last_heavy_sweep = published
            }
            Event::Settled(order) => self.settled = *order,
            Event::Withheld(why) => self.withheld = Some(why.clone()),
            _ => {}
        }
    }

    pub(crate) fn raise(&mut self, source: Source, found: impl IntoIterator<Item = Problem>) {
        self.problems.replace(source, found, &self.bus);
    }

    pub(crate) fn announce(&self, detail: Detail) {
        self.bus.publish(detail);
    }

    pub(crate) fn accept_reload(&mut self, policy: Arc<Policy>) {
        self.policy = policy;
        self.reloads.accepted += 1;
        self.raise(Source::Reload, self.awaiting_restart());
    }

    pub(crate) fn refuse_reload(&mut self, cause: &str) {
        self.reloads.refused += 1;
        let mut problems = self.awaiting_restart();
        problems.push(HostKind::REFUSED_RELOAD.problem("", &cause.replace('\n', "; ")));
        self.raise(Source::Reload, problems);
    }

    fn awaiting_restart(&self) -> Vec<Problem> {
        let problem = |option: &&str| {
            let text = format!("{option} was changed, and keeps its old value until a restart");
            HostKind::RESTART_NEEDED.problem(option, &text)
        };
        self.policy.awaiting_restart.iter().map(problem).collect()
    }
}
