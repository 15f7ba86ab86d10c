//! How a master gives up the subnet: to a rival, on an order, or as it stops.

use std::time::Duration;

use rsm_wire::{Guid, SmState};

use super::Manager;
use super::dispatch::Purpose;
use super::roles::{UNDECIDED, WITHHELD_POLL};
use super::timers::Timer;
use crate::api::{Event, Output, Problem};
use crate::election::{Answer, Contest, Role, Watch, rank};
use crate::jobs::{self, Outcome};
use crate::model::Urgency;

/// How long a lower master gets to hand over. OpenSM finds out in its next sweep.
const YIELD_TIME: Duration = Duration::from_secs(15);
/// The longest that a stop waits for a standby to take over.
const PARTING: Duration = Duration::from_millis(900);

impl Manager {
    /// Settles who may write.
    pub(super) fn contest(&mut self) {
        self.electorate.has_news = false;
        let rival = self.electorate.rival(&self.own_info());
        let trusts_us = |guid| {
            matches!(
                self.electorate.answer(guid),
                Some(Answer::Manager {
                    trusts_us: true,
                    ..
                })
            )
        };
        let lower =
            rival.filter(|rival| rank(rival) < rank(&self.own_info()) && trusts_us(rival.guid()));
        let outwaited = lower.map(|it| it.guid()).or_else(|| {
            self.electorate
                .busy_master(&self.model)
                .filter(|_| rival.is_none())
        });
        if let Some(rival) = outwaited {
            log::warn!(
                "the manager at {} is master too; waiting for it to hand over",
                self.electorate.name(rival)
            );
            self.role = Role::Master(Contest::Outwaiting {
                rival,
                until: self.now + YIELD_TIME,
                nudge_at: self.now,
            });
            self.timers.set(Timer::Election, Some(self.now));
            self.cancel_where(|_, job| matches!(job.purpose, Purpose::Write { .. }));
        } else if let Some(rival) = rival {
            // A higher master is told too, so that it reads again what this one wrote.
            self.hand_over(Some(rival.guid()), vec![rival.guid()]);
        } else if self.electorate.has_undecided() {
            self.timers.at_latest(Timer::Election, self.now + UNDECIDED);
        }
    }

    pub(super) fn hand_over(&mut self, rival: Option<Guid>, heirs: Vec<Guid>) {
        if self.role.is_master() {
            self.role = Role::Master(Contest::HandingOver { rival });
        }
        self.cancel_where(|_, job| matches!(job.purpose, Purpose::Write { .. }));
        let target = |guid| {
            Some((
                guid,
                self.target(self.model.station_of(self.model.find_port(guid)?)?)?,
            ))
        };
        let heirs = Vec::from_iter(heirs.into_iter().filter_map(target));
        let Some(&(_, first)) = heirs.first() else {
            return self.handed_over(None);
        };
        let own = self
            .own_info()
            .with_state(SmState::MASTER)
            .with_sm_key(self.policy.config.sm_key.expose());
        self.spawn(Purpose::HandOver, None, first, async move |line| {
            Outcome::HandedOver(jobs::hand_over(line, heirs, own).await)
        });
    }

    pub(super) fn handed_over(&mut self, heir: Option<Guid>) {
        heir.into_iter().for_each(|heir| {
            log::info!(
                "handed over to the manager at {}",
                self.electorate.name(heir)
            )
        });
        let Role::Master(Contest::HandingOver { rival }) = self.role else {
            return self.end();
        };
        let is_master = |guid: &Guid| self.electorate.state(*guid) == Some(SmState::MASTER);
        if let Some(master) = heir.or(rival.filter(is_master)) {
            return self.assume(Role::Standby(Watch::new(master, self.now)), false);
        }
        match rival {
            Some(rival) => log::warn!(
                "the manager at {} did not take the handover",
                self.electorate.name(rival)
            ),
            None => log::warn!("no standby can take over; this manager stays master"),
        }
        rival
            .into_iter()
            .for_each(|rival| self.electorate.note_declined(rival));
        (
            self.role,
            self.is_deferring,
            self.electorate.has_news,
            self.is_stirred,
        ) = (Role::MASTER, false, true, true);
    }

    pub(super) fn abdicate(&mut self) {
        match self.role {
            Role::MASTER => {
                self.role = Role::Master(Contest::Abdicating);
                self.electorate.canvass(false);
            }
            Role::Master(_) => log::warn!("this master is settling who leads already"),
            _ => log::warn!("only a master can hand over"),
        }
    }

    pub(super) fn stand_again(&mut self) {
        self.is_deferring = false;
        self.stand_by_again();
    }

    /// A standby that outranks its master says so when it has read its own port.
    pub(super) fn stand_by_again(&mut self) {
        if matches!(self.role, Role::Standby(_)) {
            self.read_own_port(Urgency::Idle);
        }
    }

    /// Does not take tenants' keys away for want of a file. A start fails, and a manager that has stood
    /// by waits for a reload or for another master.
    pub(super) fn withhold(&mut self, problem: &Problem) {
        if !self.has_stood_by {
            self.emit(Event::Withheld(format!("{problem}; {}", problem.cure)));
            self.stop();
        } else if self.role.is_master() {
            self.assume(Role::DISCOVERING, true);
        } else {
            self.journal.abort();
            self.timers
                .set(Timer::Election, Some(self.now + WITHHELD_POLL));
        }
    }

    pub(super) fn stop(&mut self) {
        let was = std::mem::replace(&mut self.role, Role::Parting);
        if matches!(was, Role::Parting | Role::Stopped) {
            self.role = was;
            return;
        }
        self.cancel_where(|_, _| true);
        (self.model.agenda, self.term.may_write, self.timers) = Default::default();
        self.timers.set(Timer::Election, Some(self.now + PARTING));
        // With IsSM still set, the successor would wait for this manager or hand back to it.
        self.outputs
            .extend((!self.is_dry).then_some(Output::SetIsSm(false)));
        let heirs = if was.is_master() {
            self.electorate.standbys()
        } else {
            Vec::new()
        };
        self.hand_over(None, heirs);
    }

    pub(super) fn end(&mut self) {
        self.cancel_where(|_, _| true);
        self.link_log.flush();
        self.journal.abort();
        self.role = Role::Stopped;
        self.emit(Event::Stopped);
    }
}
