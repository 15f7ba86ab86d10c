//! All that hosts have registered. It is apart from the snapshot, so a sweep never undoes a join.

use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_subnet::{NodeId, Subnet};
use rsm_wire::{Gid, Guid, InformInfo, McMemberRecord, TrapNumber};

use crate::Output;
use crate::aliases::Aliases;
use crate::end_port::EndPort;
use crate::multicast::{Groups, Refusals};
use crate::repeats::Repeats;
use crate::reply::{Outcome, Reply};
use crate::request::Request;
use crate::services::Services;
use crate::subscriptions::{Subject, Subscriptions};

#[derive(Default)]
pub(crate) struct Registry {
    pub groups: Groups,
    pub services: Services,
    pub subscriptions: Subscriptions,
    pub aliases: Aliases,
    pub refusals: Refusals,
    repeats: Repeats,
    /// The snapshot that the registrations were last checked against.
    subnet: Arc<Subnet>,
}

impl Registry {
    /// Forgets everything but the counts, and the Reports that are under way.
    pub(crate) fn reset(&mut self) {
        let old = std::mem::take(self);
        self.refusals.total = old.refusals.total;
        self.subscriptions.queued = old.subscriptions.queued;
        self.subscriptions.dropped = old.subscriptions.dropped;
        self.subscriptions.outbox = old.subscriptions.outbox.emptied();
    }

    pub(crate) fn follow_policy(&mut self, policy: &Policy) {
        self.groups.follow(policy);
        self.announce_groups();
    }

    /// Drops what ports that left had registered, and reports who came and went.
    pub(crate) fn follow_subnet(&mut self, subnet: Arc<Subnet>) {
        let old = std::mem::replace(&mut self.subnet, Arc::clone(&subnet));
        let changed = Vec::from_iter(subnet.nodes().unshared(old.nodes()));
        for before in end_ports(&old, &changed) {
            let (port, after) = (before.guid(), EndPort::by_guid(&subnet, before.guid()));
            let went_out = before.is_in_service() && !after.is_some_and(EndPort::is_in_service);
            if went_out {
                let names: Vec<_> = self.aliases.of_port(port).collect();
                for name in [port].into_iter().chain(names) {
                    self.announce_port(TrapNumber::GID_OUT_OF_SERVICE, name, before);
                }
            }
            match after.filter(|_| !went_out) {
                Some(after) if after.port.pkeys == before.port.pkeys => {}
                Some(after) => self.groups.drop_of(port, |_, pkey| !after.holds(pkey)),
                None => {
                    self.aliases.drop_of(port, |_| true);
                    self.subscriptions.drop_port(port);
                    self.groups.drop_of(port, |_, _| true);
                }
            }
        }
        for after in end_ports(&subnet, &changed) {
            let name = after.guid();
            if let Some(owner) = self.aliases.owner(name) {
                self.aliases.drop_of(owner, |alias| alias == name);
                self.groups.drop_of(owner, |alias, _| alias == name);
            }
            let before = EndPort::by_guid(&old, name);
            if after.is_in_service() && !before.is_some_and(EndPort::is_in_service) {
                self.announce_port(TrapNumber::GID_IN_SERVICE, name, after);
            }
        }
        if changed.iter().any(|&id| subnet.nodes().get(id).is_none()) {
            self.services.forget_absent(&subnet, &self.aliases);
        }
        self.announce_groups();
        self.groups.survey.follow(&subnet, &changed);
    }

    fn announce_port(&mut self, trap: TrapNumber, name: Guid, end: EndPort<'_>) {
        let gid = Gid::new(self.subnet.prefix, name);
        self.subscriptions
            .announce(&self.subnet, trap, gid, Subject::Port(end));
    }

    pub(crate) fn announce_groups(&mut self) {
        for change in self.groups.take_changes() {
            let trap = if change.created {
                TrapNumber::GROUP_CREATED
            } else {
                TrapNumber::GROUP_DELETED
            };
            self.subscriptions.announce(
                &self.subnet,
                trap,
                change.mgid,
                Subject::Group(change.pkey),
            );
        }
    }

    pub(crate) fn join(&mut self, request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
        let is_unnamed = request.record::<McMemberRecord>().mgid() == Gid(0);
        let earlier = is_unnamed.then(|| self.repeats.recall(request)).flatten();
        if let Some(record) = earlier.map(McMemberRecord::read_padded)
            && self.groups.still_holds(&record)
        {
            return reply.push(record);
        }
        let record = self.groups.join(request, &self.aliases).map_err(|reason| {
            if !request.may_wait {
                self.refusals.note(request, &reason);
            }
            reason.status()
        })?;
        self.refusals.settle(request);
        if is_unnamed {
            self.repeats.remember(request, record.as_bytes());
        }
        self.announce_groups();
        reply.push(record)
    }

    pub(crate) fn leave(&mut self, request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
        let outcome = self.groups.leave(request);
        self.announce_groups();
        self.finish_removal(request, outcome, reply)
    }

    pub(crate) fn register_service(
        &mut self,
        request: &Request<'_>,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        reply.push(self.services.register(request, &self.aliases)?)
    }

    pub(crate) fn delete_service(
        &mut self,
        request: &Request<'_>,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        let outcome = self.services.delete(request, &self.aliases);
        self.finish_removal(request, outcome, reply)
    }

    pub(crate) fn subscribe(&mut self, request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
        let outcome = self.subscriptions.set(request);
        match request.record::<InformInfo>().subscribe() {
            0 => self.finish_removal(request, outcome, reply),
            _ => reply.push(outcome?),
        }
    }

    /// A removal fails when it is repeated, so it then gets the first one's reply.
    fn finish_removal(
        &mut self,
        request: &Request<'_>,
        outcome: Outcome<impl AsRef<[u8]>>,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        match outcome {
            Ok(record) => {
                self.repeats.remember(request, record.as_ref());
                reply.push(record)
            }
            Err(status) => reply.push(self.repeats.recall(request).ok_or(status)?),
        }
    }

    pub(crate) fn write_aliases(
        &mut self,
        request: &Request<'_>,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        let mut changes = Vec::new();
        let record = self.aliases.write(request, &mut changes)?;
        for change in &changes {
            let trap = if change.added {
                TrapNumber::GID_IN_SERVICE
            } else {
                TrapNumber::GID_OUT_OF_SERVICE
            };
            if let Some(end) = EndPort::by_guid(request.subnet, change.port) {
                self.announce_port(trap, change.alias, end);
            }
            if !change.added {
                self.groups
                    .drop_of(change.port, |name, _| name == change.alias);
            }
        }
        self.announce_groups();
        reply.push(record)
    }

    /// When [`Self::poll_output`] next has work.
    pub(crate) fn next_due(&self) -> Option<Duration> {
        let has_work = self.groups.trees.has_news()
            || self.aliases.has_unwritten()
            || self.subscriptions.outbox.can_send();
        let timers = [self.services.next_purge(), self.groups.next_rejoined()];
        has_work
            .then_some(Duration::ZERO)
            .or(timers.into_iter().flatten().min())
    }

    pub(crate) fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.services.purge(now);
        self.groups.drop_not_rejoined(now);
        self.announce_groups();
        if let Some((mlid, port, receives)) = self.groups.trees.next_news() {
            return Some(Output::Member {
                mlid,
                port,
                receives,
            });
        }
        if let Some((port, block)) = self.aliases.next_unwritten() {
            let guids = self.aliases.block(port, block);
            return Some(Output::AliasGuids { port, block, guids });
        }
        let (port, to, mad) = self.subscriptions.next_report()?;
        Some(Output::Report { port, to, mad })
    }
}

fn end_ports<'a>(subnet: &'a Subnet, nodes: &'a [NodeId]) -> impl Iterator<Item = EndPort<'a>> {
    let nodes = nodes
        .iter()
        .filter_map(|&id| Some((id, subnet.nodes().get(id)?)));
    nodes
        .flat_map(|(id, node)| node.end_ports().map(move |(number, _)| id.port(number)))
        .filter_map(|id| EndPort::of(subnet, id))
}
