//! One manager's end of the stream. Only a master calls, since only it keeps its paths up to date.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rsm_wire::{Guid, Lid};

use crate::frame::{Assembly, EXCHANGES, Frame, VERSION, Verb};
use crate::known::Known;
use crate::link::{Call, Link, Ticket, Trouble};
use crate::log::{Delta, SharedLog};
use crate::message::{Digests, Message, Refusal, Vouch, checksum};
use crate::record::{Class, encode};

/// How often an idle master calls.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often it tries a manager that cannot take the log at all.
const SLOW_RETRY: Duration = Duration::from_secs(30);
/// After so long a silence, a manager is left alone this long between tries.
const BACK_OFF: (Duration, Duration) = (Duration::from_secs(60), Duration::from_secs(4));
/// How many pulls may fail before a master goes on without.
const PULLS: u8 = 3;
/// How long a vouch holds, and how long after a lost frame none is given.
const VOUCH_LIFE: Duration = Duration::from_secs(10);
/// The callers that are remembered.
const MOST_CALLERS: usize = 16;
/// For this long, frames of this many earlier exchanges are taken for late copies.
const LATE: (Duration, u32) = (Duration::from_secs(2), 4096);

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    /// To send with [`Replica::TIMEOUT`] and [`Replica::RETRIES`].
    Send(Ticket, Frame),
    /// Answers [`Replica::consult`]: its log is merged, or is not to be had.
    Consulted(Guid),
    /// [`Replica::has_shared`], the troubles or the differences may have changed.
    Progress,
}

/// Call [`Self::poll_output`] until it is empty after each input and each write to the log, and at
/// [`Self::poll_timeout`].
pub struct Replica {
    log: SharedLog,
    policy: Digests,
    shares_secrets: bool,
    links: BTreeMap<Guid, Link>,
    desks: BTreeMap<Guid, Desk>,
    /// Each other manager's policy, and when it was last heard.
    policies: BTreeMap<Guid, (Digests, Duration)>,
    /// With the edition that it speaks of, and the master that may take it back.
    vouch: Option<(Vouch, u64, Option<Guid>)>,
    exchange: u32,
    outputs: VecDeque<Output>,
}

/// One caller's last exchange.
#[derive(Default)]
struct Desk {
    exchange: u32,
    call: Assembly,
    answer: Option<Vec<u8>>,
    heard_at: Duration,
}

fn basis(known: &Known, caller: &Digests, callee: &Digests) -> u32 {
    checksum(&encode(&(known, caller, callee)))
}

impl Replica {
    pub const TIMEOUT: Duration = Duration::from_millis(250);
    pub const RETRIES: u32 = 3;
    /// How long the policy of a manager that has gone is remembered.
    pub const MEMORY: Duration = Duration::from_secs(300);

    /// `seed` varies the numbers of exchanges.
    pub fn new(log: SharedLog, seed: u32) -> Self {
        Self {
            log,
            policy: Digests::new(),
            shares_secrets: false,
            links: BTreeMap::new(),
            desks: BTreeMap::new(),
            policies: BTreeMap::new(),
            vouch: None,
            exchange: seed % EXCHANGES,
            outputs: VecDeque::new(),
        }
    }

    pub fn configure(&mut self, policy: Digests, shares_secrets: bool) {
        if shares_secrets && !self.shares_secrets {
            self.log.lock().restate_secrets();
        }
        if self.policy != policy {
            (self.links.values_mut()).for_each(|link| link.edition = None);
        }
        (self.policy, self.shares_secrets) = (policy, shares_secrets);
    }

    /// Has a master pull from a manager that it trusts, and keep it up to date from then on.
    pub fn consult(&mut self, peer: Guid) {
        let link = Link {
            consulting: Some(0),
            ..Link::default()
        };
        self.links.insert(peer, link);
    }

    /// Ends the calls to the managers that `goes` picks.
    pub fn part(&mut self, mut goes: impl FnMut(Guid) -> bool) {
        self.links.retain(|&peer, _| !goes(peer));
        self.outputs.retain(|output| match output {
            Output::Send(Ticket { peer, .. }, _) | Output::Consulted(peer) => {
                self.links.contains_key(peer)
            }
            Output::Progress => true,
        });
    }

    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// When a master last called.
    pub fn called_at(&self) -> Option<Duration> {
        self.desks.values().map(|desk| desk.heard_at).max()
    }

    /// Whether every manager holds these writes, but for those in [`Self::troubles`].
    pub fn has_shared(&self, writes: &Known) -> bool {
        self.links.values().all(|link| {
            link.trouble.is_some() || (link.theirs.as_ref()).is_some_and(|it| it.covers_all(writes))
        })
    }

    pub fn troubles(&self) -> impl Iterator<Item = (Guid, Trouble)> {
        (self.links.iter()).filter_map(|(&peer, link)| Some((peer, link.trouble?)))
    }

    /// Each manager whose policy differs, with the names of the parts that do.
    pub fn differences(&self, now: Duration) -> impl Iterator<Item = (Guid, Vec<&str>)> {
        let recent = (self.policies.iter()).filter(move |(_, (_, at))| now < *at + Self::MEMORY);
        recent.filter_map(|(&peer, (theirs, _))| {
            let own = &self.policy;
            let theirs_alone = theirs.keys().filter(|&name| !own.contains_key(name));
            let names = own.keys().chain(theirs_alone);
            let names = names.filter(|&name| own.get(name) != theirs.get(name));
            let names = Vec::from_iter(names.map(String::as_str));
            (!names.is_empty()).then_some((peer, names))
        })
    }

    /// A master that has handed over gives its word for the log as it is now.
    pub fn vouch(&mut self, vouch: Vouch) {
        self.vouch = Some((vouch, self.log.lock().edition(), None));
    }

    /// A manager that becomes master cannot count on an old vouch.
    pub fn age_vouch(&mut self, now: Duration) {
        self.vouch.take_if(|it| now > it.0.at + VOUCH_LIFE);
    }

    /// That master may have had more to say.
    pub fn void_vouch_of(&mut self, master: Guid) {
        self.vouch.take_if(|it| it.2 == Some(master));
    }

    /// The LID of the last master, if the log holds all that hosts registered with it.
    pub fn take_vouch(&mut self) -> Option<Lid> {
        let (vouch, edition, _) = self.vouch.take()?;
        (edition == self.log.lock().edition()).then_some(vouch.lid)
    }

    /// Secrets cross as tombstones where the key is one that everyone knows.
    fn delta(&self, theirs: &Known) -> Delta {
        let mut delta = self.log.lock().delta(theirs);
        for (key, entry) in &mut delta.entries {
            (entry.body).take_if(|_| key.class() == Class::Secret && !self.shares_secrets);
        }
        delta
    }

    fn note_policy(&mut self, now: Duration, peer: Guid, policy: Digests) {
        (self.policies).retain(|_, (_, at)| now < *at + Self::MEMORY);
        let is_known = self.links.contains_key(&peer) || self.policies.contains_key(&peer);
        if is_known || self.policies.len() < MOST_CALLERS {
            self.policies.insert(peer, (policy, now));
        }
        self.outputs.push_back(Output::Progress);
    }

    /// Answers a frame from a manager that is trusted.
    pub fn handle_frame(&mut self, now: Duration, caller: Guid, frame: &Frame) -> Frame {
        let (exchange, old) = (frame.exchange, self.desks.get(&caller));
        let is_late = old.is_some_and(|desk| {
            let behind = desk.exchange.wrapping_sub(exchange) % EXCHANGES;
            now < desk.heard_at + LATE.0 && (1..LATE.1).contains(&behind)
        });
        if is_late || frame.version != VERSION {
            return Frame::new(exchange, Verb::Taken, 0, &[]);
        }
        let desk = self.desks.remove(&caller);
        let mut desk = desk
            .filter(|it| it.exchange == exchange)
            .unwrap_or_else(|| {
                // This call may bring changes, and its sender may die before it ends.
                self.void_vouch_of(caller);
                Desk::default()
            });
        (desk.exchange, desk.heard_at) = (exchange, now);
        if frame.verb == Verb::Give
            && desk.answer.is_none()
            && let Some(call) = desk.call.add(frame).transpose()
        {
            let call = call.and_then(|bytes| Message::decode(&bytes, now));
            let answer = call.map_or(Message::Refused, |call| self.answer(now, caller, call));
            desk.call = Assembly::default();
            desk.answer = answer
                .encode(now)
                .or_else(|_| Message::Refused.encode(now))
                .ok();
        }
        let reply = match (&desk.answer, frame.verb) {
            (Some(answer), Verb::Fetch) => Frame::new(exchange, Verb::Answer, frame.index, answer),
            (Some(answer), _) => Frame::new(exchange, Verb::Answer, 0, answer),
            (None, _) => Frame::new(exchange, Verb::Taken, 0, &[]),
        };
        let oldest = self.desks.iter().min_by_key(|(_, desk)| desk.heard_at);
        if let Some((&oldest, _)) = oldest.filter(|_| self.desks.len() >= MOST_CALLERS) {
            self.desks.remove(&oldest);
        }
        self.desks.insert(caller, desk);
        reply
    }

    fn answer(&mut self, now: Duration, caller: Guid, call: Message) -> Message {
        match call {
            Message::Pull { known, policy } => {
                self.note_policy(now, caller, policy);
                self.age_vouch(now);
                let edition = self.log.lock().edition();
                Message::Offer {
                    delta: self.delta(&known),
                    policy: self.policy.clone(),
                    vouch: self.vouch.filter(|it| it.1 == edition).map(|it| it.0),
                }
            }
            Message::Push {
                basis: assumed,
                mut delta,
                vouch,
            } => {
                let mut log = self.log.lock();
                match self.policies.get_mut(&caller) {
                    Some((theirs, at)) if basis(log.known(), theirs, &self.policy) == assumed => {
                        // A push may have waited for a process that was frozen, but was sent when it was due.
                        let due = std::mem::replace(at, now) + HEARTBEAT;
                        let vouch = vouch.map(|it| Vouch {
                            at: it.at.min(due),
                            ..it
                        });
                        delta.known.extend(log.known().stamps());
                        log.merge(delta);
                        self.vouch = vouch.map(|vouch| (vouch, log.edition(), Some(caller)));
                        Message::Held
                    }
                    _ => Message::Lost,
                }
            }
            _ => Message::Refused,
        }
    }

    /// Takes the reply to a frame, or why there is none.
    pub fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Result<Frame, Trouble>) {
        let Some(link) = self.links.get_mut(&ticket.peer) else {
            return;
        };
        let call = link.call.as_mut();
        let Some(call) = call.filter(|call| call.exchange == ticket.exchange) else {
            return;
        };
        if (call.land(ticket.serial)).is_none_or(|sent| now >= sent + Self::TIMEOUT) {
            link.lossy_until = now + VOUCH_LIFE;
        }
        let Some(answer) = reply.and_then(|reply| call.take(&reply)).transpose() else {
            return;
        };
        let brings = link.call.take().and_then(|call| call.brings);
        let answer = answer.and_then(|it| Message::decode(&it, now).map_err(Trouble::Refused));
        let peer = ticket.peer;
        match (answer, brings) {
            (Ok(Message::Held), Some(known)) => {
                let is_news = link.theirs.as_ref() != Some(&known);
                // A push that brought something is followed by one that vouches for it.
                link.due = if is_news { now } else { now + HEARTBEAT };
                link.theirs = Some(known);
                self.policies.entry(peer).and_modify(|it| it.1 = now);
                if link.trouble.take().is_some() || is_news {
                    self.outputs.push_back(Output::Progress);
                }
            }
            (Ok(Message::Lost), Some(_)) => (link.theirs, link.due) = (None, now),
            (
                Ok(Message::Offer {
                    delta,
                    policy,
                    vouch,
                }),
                None,
            ) => {
                (link.theirs, link.edition) = (Some(delta.known.clone()), None);
                let consulted = link.consulting.take().map(|_| Output::Consulted(peer));
                self.outputs.extend(consulted);
                self.note_policy(now, peer, policy);
                let mut log = self.log.lock();
                let is_all = delta.known.covers_all(log.known());
                log.merge(delta);
                if let Some(vouch) = vouch.filter(|_| is_all) {
                    self.vouch = Some((vouch, log.edition(), None));
                }
            }
            (Ok(_), _) => self.fail(now, peer, Trouble::Refused(Refusal::Damaged)),
            (Err(trouble), _) => self.fail(now, peer, trouble),
        }
    }

    fn fail(&mut self, now: Duration, peer: Guid, trouble: Trouble) {
        let Some(link) = self.links.get_mut(&peer) else {
            return;
        };
        let may_pass = matches!(
            trouble,
            Trouble::Silent | Trouble::Refused(Refusal::Damaged)
        );
        if link.trouble.is_none() {
            link.troubled_at = now;
        }
        link.due = match may_pass {
            false => now + SLOW_RETRY,
            true if now > link.troubled_at + BACK_OFF.0 => now + BACK_OFF.1,
            true => now + Self::TIMEOUT,
        };
        (link.theirs, link.trouble) = (None, Some(trouble));
        link.lossy_until = now + VOUCH_LIFE;
        let is_enough = |failures: &mut u8| {
            *failures += 1;
            *failures >= PULLS || !may_pass
        };
        let consulted = link.consulting.take_if(is_enough);
        (self.outputs).extend(consulted.map(|_| Output::Consulted(peer)));
        self.outputs.push_back(Output::Progress);
    }

    /// `serving` is this master's LID, if the log holds all that hosts have registered with it.
    pub fn poll_output(&mut self, now: Duration, serving: Option<Lid>) -> Option<Output> {
        if let Some(output) = self.outputs.pop_front() {
            return Some(output);
        }
        let edition = self.has_links().then(|| self.log.lock().edition())?;
        let is_due = |link: &Link| {
            let is_behind = link.theirs.is_some() && link.edition != Some(edition);
            match &link.call {
                // A heartbeat gives way, or it would vouch for a log that has changed.
                Some(call) => is_behind && call.brings == link.theirs,
                None => is_behind || now >= link.due,
            }
        };
        while let Some((&peer, _)) = self.links.iter().find(|(_, link)| is_due(link)) {
            if let Err(refusal) = self.call(now, peer, serving, edition) {
                self.fail(now, peer, Trouble::Refused(refusal));
            }
        }
        let sending = self.links.iter_mut().find_map(|(&peer, link)| {
            let call = link.call.as_mut()?;
            let (serial, frame) = call.next_frame(now)?;
            let ticket = Ticket {
                peer,
                exchange: call.exchange,
                serial,
            };
            Some(Output::Send(ticket, frame))
        });
        sending.or_else(|| self.outputs.pop_front())
    }

    fn call(
        &mut self,
        now: Duration,
        peer: Guid,
        serving: Option<Lid>,
        edition: u64,
    ) -> Result<(), Refusal> {
        let link = &self.links[&peer];
        let (message, brings) = match link.theirs.as_ref().zip(self.policies.get(&peer)) {
            None => {
                let (known, policy) = (self.log.lock().known().clone(), self.policy.clone());
                (Message::Pull { known, policy }, None)
            }
            Some((theirs, (policy, _))) => {
                let mut delta = self.delta(theirs);
                let ahead = delta.known.beyond(theirs);
                let is_settled = ahead == Known::default() && now >= link.lossy_until;
                let brings = std::mem::replace(&mut delta.known, ahead);
                if delta.floor.is_some() {
                    delta.known = brings.clone();
                }
                let push = Message::Push {
                    basis: basis(theirs, &self.policy, policy),
                    delta,
                    vouch: serving
                        .filter(|_| is_settled)
                        .map(|lid| Vouch { lid, at: now }),
                };
                (push, Some(brings))
            }
        };
        self.exchange = (self.exchange + 1) % EXCHANGES;
        let link = self.links.entry(peer).or_default();
        (link.call, link.edition) = (None, Some(edition));
        link.call = Some(Call::new(self.exchange, message.encode(now)?, brings));
        Ok(())
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        let idle = self.links.values().filter(|link| link.call.is_none());
        idle.map(|link| link.due).min()
    }
}
