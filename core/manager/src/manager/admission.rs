//! Gives new end ports their LIDs, and lets them be written once those are on record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rsm_config::{Key, Stored};
use rsm_subnet::PortId;
use rsm_wire::{Guid, Lid};

use super::Manager;
use super::dispatch::Purpose;
use super::timers::Timer;
use crate::api::{Output, ProblemKind, SweepKind};
use crate::jobs::Keyring;
use crate::model::{Absent, Need, Queue, Standing, Verdict};
use crate::rollout::Rollout;
use crate::want::lids::{self, Terms};

/// A store that takes longer counts as hanging, and the fabric goes on without it.
const STORE_PATIENCE: Duration = Duration::from_secs(1);
const MOST_UNANSWERED: usize = 1024;

/// What the next run should start from.
pub(super) struct Records {
    pub(super) stored: Stored,
    /// Whether `reassign_lids` has had its one effect.
    has_assigned: bool,
    serial: u64,
    /// The writes that have had no answer, and when each began.
    unanswered: VecDeque<(u64, Duration)>,
    /// The ports whose LIDs are in no write that has succeeded, and the last that had them.
    unstored: BTreeMap<Guid, u64>,
    /// The ports that have been given LIDs, and wait for admission.
    waiting: Vec<Guid>,
    /// The write that was awaited and how many waited, when that was last looked at.
    reviewed: (Option<(u64, Duration)>, usize),
}

impl Records {
    pub(super) fn new(stored: Stored) -> Self {
        let (unanswered, unstored, waiting, reviewed) = Default::default();
        Self {
            stored,
            has_assigned: false,
            serial: 0,
            unanswered,
            unstored,
            waiting,
            reviewed,
        }
    }

    pub(super) fn note_answer(&mut self, serial: u64, is_stored: bool) {
        self.unanswered.retain(|&(other, _)| other > serial);
        self.unstored
            .retain(|_, other| *other > serial || !is_stored);
    }

    pub(super) fn is_awaited(&self) -> bool {
        !self.waiting.is_empty()
    }
}

impl Manager {
    pub(super) fn store(&mut self) {
        let records = &mut self.records;
        if !self.is_dry {
            records.serial += 1;
            // Where the store hangs, the oldest says so and the newest covers the rest.
            records.unanswered.truncate(MOST_UNANSWERED);
            records.unanswered.push_back((records.serial, self.now));
            self.outputs.push_back(Output::Store {
                serial: records.serial,
                stored: records.stored.clone(),
            });
        }
    }

    /// Whether every device that holds a LID or a tenant's key has had its chance to say so.
    pub(super) fn has_seen_all(&self) -> bool {
        let is_reading = |job: &super::Running| {
            matches!(job.purpose, Purpose::Write { .. }) && !self.term.has_admitted
        };
        (self.term.has_admitted || self.model.agenda.is_empty(Queue::Writes))
            && !self
                .jobs
                .iter()
                .any(|(_, job)| job.hides_until > self.now || is_reading(job))
    }

    /// The ports that wait for a LID, and can be given one.
    pub(super) fn applicants(&self) -> Vec<PortId> {
        let model = &self.model;
        let is_ready = |&end: &PortId| {
            let station = model
                .station_of(end)
                .filter(|&station| model.path(station).is_some());
            station.is_some() && model.switch(end.node).is_none_or(|switch| switch.is_read)
        };
        model.applicants.iter().copied().filter(is_ready).collect()
    }

    pub(super) fn admit(&mut self) {
        let mut ports = self.applicants();
        let model = &self.model;
        let is_answering = |end: PortId| {
            model.station_of(end).is_some_and(|it| {
                model
                    .health(it)
                    .is_none_or(|it| !it.is_silent() && it.blames().next().is_none())
            })
        };
        let is_unread = |&end: &PortId| {
            let routes = self.term.rollout.unread_routes(model, end);
            (Rollout::awaits_keys(&self.want(), end) || routes.is_some_and(|it| !it.is_empty()))
                && is_answering(end)
        };
        if !self.term.has_admitted && ports.iter().any(is_unread) {
            return;
        }
        ports.retain(|end| !is_unread(end));
        if ports.is_empty()
            || !self.term.has_admitted && !self.inherit(&ports)
            || self.bar_small_switches()
        {
            return;
        }
        self.journal.begin(SweepKind::Repair, self.now);
        let (config, records) = (&self.policy.config, &mut self.records);
        let is_afresh = config.reassign_lids && !std::mem::replace(&mut records.has_assigned, true);
        if is_afresh {
            records.stored.lids.clear();
            self.model.absent.clear();
            self.model.unseen.clear();
        }
        let (limit, is_running) = (lids::limit(&self.model), self.term.has_admitted);
        let terms = Terms {
            config,
            stored: &records.stored,
            limit,
            is_running,
            is_afresh,
        };
        let allotment = lids::allot(&self.model, &ports, &terms);
        self.term.has_admitted = true;

        let mut has_changed = false;
        allotment
            .displaced
            .iter()
            .for_each(|guid| _ = records.stored.lids.remove(guid));
        for &(end, range) in &allotment.granted {
            self.model.applicants.remove(&end);
            if let Some(port) = self.model.port_mut(end) {
                (port.lid, port.standing) = (range.0, Standing::Assigned);
                let has_failed = |serial: &u64| {
                    records
                        .unanswered
                        .front()
                        .is_none_or(|(first, _)| serial < first)
                };
                if records.stored.lids.insert(port.guid, range) != Some(range)
                    || records.unstored.get(&port.guid).is_some_and(has_failed)
                {
                    records.unstored.insert(port.guid, records.serial + 1);
                    has_changed = true;
                }
                records.waiting.push(port.guid);
            }
        }
        if has_changed {
            self.store();
        }
        // Their keys can be read while the store is written.
        allotment
            .granted
            .iter()
            .for_each(|&(end, _)| self.stir_with_cables(end));
        for end in allotment.without {
            let verdict = Verdict {
                kind: ProblemKind::OverLimit,
                text: format!("gets no LID, as the subnet has room for {}", limit - 1),
                cure: "lower lmc, or split the subnet",
            };
            self.bar(end, &verdict);
        }
    }

    fn bar(&mut self, end: PortId, verdict: &Verdict) {
        let station = self
            .model
            .port(end)
            .and_then(|_| self.model.station_of(end));
        if let Some(station) = station.filter(|&it| Some(it) != self.model.own_station()) {
            self.merge().bar(station, verdict);
            self.is_stirred = true;
        }
    }

    fn stir_with_cables(&mut self, end: PortId) {
        let model = &mut self.model;
        let cables = Vec::from_iter(
            model
                .cables(end.node)
                .filter(|&(near, _)| model.end_port_of(near) == end),
        );
        (cables
            .into_iter()
            .flat_map(<[PortId; 2]>::from)
            .chain([end]))
        .for_each(|port| model.stir(port));
    }

    fn bar_small_switches(&mut self) -> bool {
        let small =
            lids::small_switches(&self.model, &self.policy.config, self.term.wishes.last_lid);
        for &(id, size, needed) in &small {
            let verdict = Verdict {
                kind: ProblemKind::OverLimit,
                text: format!(
                    "is left out, as its table holds {size} LIDs and the subnet needs more than {needed}"
                ),
                cure: "replace the switch, or lower lmc",
            };
            self.bar(id.port(0), &verdict);
        }
        !small.is_empty()
    }

    /// Admits the ports whose LIDs are stored, or cannot be.
    pub(super) fn follow_store(&mut self) {
        let oldest = self.records.unanswered.front().copied();
        let awaited = oldest.filter(|&(_, began)| self.now < began + STORE_PATIENCE);
        let Records {
            unstored,
            waiting,
            reviewed,
            ..
        } = &mut self.records;
        if std::mem::replace(reviewed, (awaited, waiting.len())) == (awaited, waiting.len())
            && let Some((_, began)) = awaited
        {
            // The timer keeps only its earliest deadline.
            return self.timers.at_latest(Timer::Turn, began + STORE_PATIENCE);
        }
        let is_free = |guid: &mut Guid| {
            awaited
                .zip(unstored.get(guid))
                .is_none_or(|((awaited, _), &serial)| serial < awaited)
        };
        let guids = Vec::from_iter(waiting.extract_if(.., is_free));
        reviewed.1 = waiting.len();
        if let Some((_, began)) = awaited.filter(|_| self.records.is_awaited()) {
            self.timers.at_latest(Timer::Turn, began + STORE_PATIENCE);
        }
        let (model, config) = (&mut self.model, &self.policy.config);
        let ends = guids.into_iter().filter_map(|guid| model.find_port(guid));
        let ends = Vec::from_iter(ends.filter(|&end| model.standing(end) == Standing::Assigned));
        if ends.is_empty() {
            return;
        }
        let mut last = Lid(0);
        for &end in &ends {
            model
                .port_mut(end)
                .into_iter()
                .for_each(|port| port.standing = Standing::Admitted);
            last = last.max(Lid(model.lid(end).0
                + (1 << lids::lmc_of(model, config, end))
                - 1));
            self.term.rollout.expect(end);
            // A host that is back where it was still has its routes.
            let near = model.peer(end).filter(|near| model.is_switch(near.node));
            let before = near
                .and_then(|near| model.absent.remove(&near))
                .map(|host| Absent {
                    left_at: None,
                    ..host
                });
            if before.is_none() || before != near.and_then(|near| model.resident(near)) {
                model.need_routes(if end.number == 0 {
                    Need::Switches
                } else {
                    Need::Hosts
                });
            }
        }
        let given = BTreeSet::from_iter(ends.iter().map(|&end| model.lid(end)));
        let stored = &self.records.stored.lids;
        let is_displaced = |host: &Absent| {
            let has_moved = model
                .find_port(host.guid)
                .is_some_and(|end| model.standing(end) >= Standing::Admitted);
            has_moved
                || given.contains(&host.lid)
                || host.left_at.is_some()
                    && stored.get(&host.guid).is_none_or(|it| it.0 != host.lid)
        };
        for near in Vec::from_iter(
            model
                .absent
                .iter()
                .filter(|(_, host)| is_displaced(host))
                .map(|(&near, _)| near),
        ) {
            model.absent.remove(&near);
        }
        let last = model
            .absent
            .values()
            .map(|host| Lid(host.lid.0 + (1 << config.lmc) - 1))
            .chain(model.unseen.last().copied())
            .fold(last, Lid::max);
        let before = (self.term.wishes.top, self.term.wishes.blocks());
        self.term.wishes.reach(last, lids::limit(model));
        if before != (self.term.wishes.top, self.term.wishes.blocks()) {
            model
                .switch_ids()
                .into_iter()
                .for_each(|id| model.stir_station(id.port(0)));
        }
        ends.into_iter().for_each(|end| self.stir_with_cables(end));
    }

    /// After the Sets: until then the old keys must stay on record, and the new one is in the options.
    pub(super) fn store_keys(&mut self) {
        let (stored, mut has_changed) = (&mut self.records.stored, false);
        for guid in std::mem::take(&mut self.model.news.m_keys) {
            let end = self
                .model
                .find_port(guid)
                .filter(|&end| self.model.standing(end) >= Standing::Admitted);
            has_changed |= match end.map(|end| self.model.info(end).m_key()) {
                None => false,
                Some(0) => stored.m_keys.remove(&guid).is_some(),
                Some(key) => stored.m_keys.insert(guid, Key::new(key)) != Some(Key::new(key)),
            };
        }
        if has_changed {
            stored
                .m_keys
                .retain(|guid, _| stored.lids.contains_key(guid));
            self.keyring = Keyring::new(&self.policy.config, stored);
            self.store();
        }
    }
}
