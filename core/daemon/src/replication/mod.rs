//! Keeps the log up to date with the manager and the SA, and carries it to other managers.

mod disputes;
mod lids;
mod mirror;
mod problems;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rsm_config::Policy;
use rsm_engine::{Engine, Retry};
use rsm_manager::{Command, Event, Manager, Place};
use rsm_replica::{
    Class, Conflict, Digests, Frame, Known, Replica, SharedLog, Ticket, Trouble, Vouch,
};
use rsm_sa::{Heir, Sa};
use rsm_wire::{Address, Guid, Lid, SmInfo, SmState, Smp, Status};

use self::disputes::Disputes;
use self::mirror::Mirror;

/// How long what was learnt waits for the disk, so that a burst of joins costs one write.
const SAVE_DELAY: Duration = Duration::from_millis(200);

/// What replication asks of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// The log is to be brought to the store.
    Save,
    /// Another manager's orders are in the log. They must be put in force before the next poll.
    Follow,
    /// What waits for the standbys, and the problems, are worth another look.
    Review,
}

/// Whose transaction it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    Frame(Ticket),
    Mirror,
}

/// The rest of a stack.
pub(crate) struct Parts<'a, T> {
    pub(crate) engine: &'a mut Engine<T>,
    pub(crate) manager: &'a mut Manager,
    pub(crate) sa: &'a Sa,
    pub(crate) policy: &'a Policy,
}

pub(crate) struct Replication {
    log: SharedLog,
    replica: Replica,
    mirror: Mirror,
    disputes: Disputes,
    duties: VecDeque<Duty>,
    /// Whether it was master when the manager last spoke of its role.
    is_master: bool,
    /// Whether it has ended a sweep since, and so has told the hosts what it had to.
    has_swept: bool,
    has_unsaved_lids: bool,
    /// The log's edition when it was last given to the store.
    saved: u64,
    save_at: Option<Duration>,
    /// The managers that were consulted, and when each was found gone.
    standbys: BTreeMap<Guid, (Place, Option<Duration>)>,
}

struct Inheritance<'a> {
    manager: &'a mut Manager,
    vouched: Option<Lid>,
}

impl Heir for Inheritance<'_> {
    fn is_in_use(&self, port: Guid) -> bool {
        self.manager.is_in_use(port)
    }

    fn spare(&mut self, port: Guid) -> bool {
        (self.vouched).is_some_and(|last| self.manager.spare(port, last))
    }
}

impl Replication {
    pub(crate) fn new(log: SharedLog, seed: u32, policy: &Policy) -> Self {
        // The host has started from these, and guid2lid stands for the LIDs among them.
        log.lock().take_news();
        let saved = log.lock().edition();
        let mut replication = Self {
            replica: Replica::new(log.clone(), seed),
            log,
            mirror: Mirror::default(),
            disputes: Disputes::default(),
            duties: VecDeque::new(),
            is_master: false,
            has_swept: false,
            has_unsaved_lids: true,
            saved,
            save_at: None,
            standbys: BTreeMap::new(),
        };
        replication.configure(policy, policy.digests(policy.config.sm_key));
        replication
    }

    pub(crate) fn configure(&mut self, policy: &Policy, digests: Digests) {
        let is_private = !policy.config.sm_key.is_public();
        self.replica.configure(digests, is_private);
    }

    pub(crate) fn log(&self) -> &SharedLog {
        &self.log
    }

    pub(crate) fn has_shared(&self, writes: &Known) -> bool {
        self.replica.has_shared(writes)
    }

    /// Whether a master of this kind keeps this manager up to date.
    pub(crate) fn is_fed(&self, now: Duration) -> bool {
        (self.replica.called_at()).is_some_and(|then| now < then + mirror::UNFED)
    }

    pub(crate) fn consult(&mut self, manager: &Manager, peer: Guid) {
        let mut others = manager.other_managers().into_iter();
        let place = others.find(|it| it.guid == peer).map(|it| it.place);
        self.standbys
            .insert(peer, (place.unwrap_or_default(), None));
        self.replica.consult(peer);
        self.has_unsaved_lids = true;
    }

    pub(crate) fn note_stored_lids(&mut self) {
        self.has_unsaved_lids = true;
    }

    /// Call it before the SA hears of the event.
    pub(crate) fn hear(&mut self, now: Duration, event: &Event, manager: &mut Manager, sa: &Sa) {
        match event {
            &Event::Role(role) => {
                self.disputes.answer(sa);
                sa.save(&mut self.log.lock());
                if role == SmState::STANDBY && self.has_swept {
                    let lid = manager.lid();
                    self.replica.vouch(Vouch { lid, at: now });
                }
                // One that steps down hands over. If that was lost, its last calls may have been too.
                let mut others = manager.other_managers();
                others.retain(|it| role == SmState::DISCOVERING && it.role != SmState::MASTER);
                others
                    .iter()
                    .for_each(|it| self.replica.void_vouch_of(it.guid));
                self.replica.age_vouch(now);
                self.replica.part(|_| true);
                self.standbys.clear();
                self.mirror = Mirror::after(role, now);
                (self.is_master, self.has_swept) = (role == SmState::MASTER, false);
                // The store may have been replaced meanwhile.
                self.duties.extend(self.is_master.then_some(Duty::Save));
            }
            Event::Swept(_) if self.is_master && !self.has_swept && sa.is_master() => {
                self.has_swept = true;
                (sa.settle().into_iter()).for_each(|port| manager.recall(port));
            }
            Event::Stopped => {
                self.disputes.answer(sa);
                sa.save(&mut self.log.lock());
                self.replica.part(|_| true);
                self.mirror = Mirror::default();
            }
            _ => {}
        }
    }

    /// Starts the SA from the log.
    pub(crate) fn start_sa(&mut self, manager: &mut Manager, sa: &Sa) {
        let vouched = self.replica.take_vouch();
        sa.take_over(&self.log.lock(), &mut Inheritance { manager, vouched });
    }

    /// Answers a frame, if this is one and its sender is trusted.
    pub(crate) fn answer(&mut self, now: Duration, manager: &Manager, mad: &[u8]) -> Option<Smp> {
        let smp = Smp::read_padded(mad);
        let (frame, (caller, own)) = (Frame::read(&smp)?, manager.admit_fellow(&smp)?);
        let reply = self.replica.handle_frame(now, caller, &frame);
        Some(reply.onto(smp.reply(Status::SUCCESS).with_payload(own)))
    }

    pub(crate) fn handle_reply(
        &mut self,
        now: Duration,
        errand: Errand,
        reply: Option<&[u8]>,
        sa: &Sa,
    ) {
        let Errand::Frame(ticket) = errand else {
            let reply = reply.filter(|_| !self.is_fed(now));
            return self.mirror.handle_reply(reply, sa, &mut self.log.lock());
        };
        let is_the_peers = |smp: &Smp| SmInfo::read_padded(&smp.data()).guid() == ticket.peer;
        let smp = reply.map(Smp::read_padded).filter(is_the_peers);
        let frame = smp.ok_or(Trouble::Silent);
        let frame = frame.and_then(|smp| Frame::read(&smp).ok_or(Trouble::Foreign));
        self.replica.handle_reply(now, ticket, frame);
    }

    /// Passes on what merges have brought. It must come before the manager's next step.
    pub(crate) fn poll_duty(
        &mut self,
        now: Duration,
        manager: &mut Manager,
        sa: &Sa,
    ) -> Option<Duty> {
        let news = self.log.lock().take_news();
        if sa.is_master() {
            self.disputes.add(&news);
        }
        self.has_unsaved_lids |= self.disputes.answer_if_due(now, sa);
        if !news.is_empty() {
            if let Some(learnt) = lids::learnt(&self.log.lock(), &news) {
                manager.command(now, Command::Learn(learnt));
            }
            let mut kinds = news.iter();
            if kinds.any(|key| key.class() == Class::Order || Conflict::KIND.name(key).is_some()) {
                self.duties.extend([Duty::Follow, Duty::Save, Duty::Review]);
            }
        }
        self.duties.pop_front()
    }

    /// Brings the log up to date, and sends what is due. Says whether there is more to poll for.
    pub(crate) fn pump<T: From<Errand>>(&mut self, now: Duration, mut parts: Parts<'_, T>) -> bool {
        let (has_links, is_due) = (
            self.replica.has_links(),
            self.save_at.take_if(|due| *due <= now).is_some(),
        );
        if has_links || self.save_at.is_none() {
            let (mut log, has_unsaved) = (self.log.lock(), parts.sa.has_unsaved());
            if has_unsaved && (has_links || is_due) {
                parts.sa.save(&mut log);
            }
            // Alone, guid2lid is enough.
            if has_links && parts.sa.is_master() && std::mem::take(&mut self.has_unsaved_lids) {
                lids::save(parts.manager.stored(), &mut log);
            }
            if is_due {
                self.saved = log.edition();
                self.duties.push_back(Duty::Save);
            } else if has_unsaved || self.saved != log.edition() {
                self.save_at.get_or_insert(now + SAVE_DELAY);
            }
        }
        let is_fed = self.is_fed(now);
        self.mirror.ask(now, is_fed, &mut parts);
        if has_links {
            self.part_from_the_gone(now, parts.manager);
        }
        let is_whole = self.has_swept && self.disputes.due().is_none();
        let (serving, mut has_told) = (is_whole.then(|| parts.manager.lid()), false);
        while let Some(output) = self.replica.poll_output(now, serving) {
            match output {
                rsm_replica::Output::Send(ticket, frame) => {
                    self.send(now, ticket, &frame, &mut parts)
                }
                rsm_replica::Output::Consulted(peer) => {
                    parts.manager.command(now, Command::Consulted(peer));
                    has_told = true;
                }
                rsm_replica::Output::Progress if self.duties.contains(&Duty::Review) => {}
                rsm_replica::Output::Progress => self.duties.push_back(Duty::Review),
            }
        }
        has_told || !self.duties.is_empty()
    }

    fn part_from_the_gone(&mut self, now: Duration, manager: &Manager) {
        self.standbys.retain(|&peer, (place, gone_at)| {
            if gone_at.is_none() && !manager.has_fellow(peer) {
                log::info!("the manager at {place} has gone, and gets no more state");
                self.replica.part(|other| other == peer);
                self.duties.push_back(Duty::Review);
                *gone_at = Some(now);
            }
            gone_at.is_none_or(|then| now < then + Replica::MEMORY)
        });
    }

    fn send<T: From<Errand>>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        frame: &Frame,
        parts: &mut Parts<'_, T>,
    ) {
        let retry = Retry {
            timeout: Replica::TIMEOUT,
            retries: Replica::RETRIES,
        };
        let sent = parts.manager.address_fellow(ticket.peer).and_then(|smp| {
            let (smp, token) = (frame.onto(smp), Errand::Frame(ticket).into());
            let engine = &mut *parts.engine;
            (engine.request(now, Address::DIRECTED, smp.as_bytes(), retry, token)).ok()
        });
        if sent.is_none() {
            self.replica.handle_reply(now, ticket, Err(Trouble::Silent));
        }
    }

    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        let deadlines = [
            self.replica.poll_timeout(),
            self.save_at,
            self.mirror.due,
            self.disputes.due(),
        ];
        deadlines.into_iter().flatten().min()
    }
}
