//! All that hosts have registered. It is apart from the snapshot, so a sweep never undoes a join.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_subnet::Subnet;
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

/// After trees with n members have been handed out, further changes gather for n times this. So
/// when a whole cluster joins one group, the work grows with the hosts and not with their square.
const PAUSE_PER_MEMBER: Duration = Duration::from_micros(10);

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
    trees: VecDeque<Output>,
    trees_due: Duration,
}

impl Registry {
    /// Forgets everything but the counts.
    pub(crate) fn reset(&mut self) {
        let old = std::mem::take(self);
        self.refusals.total = old.refusals.total;
        self.subscriptions.queued = old.subscriptions.queued;
        self.subscriptions.dropped = old.subscriptions.dropped;
    }

    pub(crate) fn follow_policy(&mut self, policy: &Policy) {
        self.groups.follow(policy);
        self.announce_groups();
    }

    /// Drops what ports that left had registered, and reports who came and went.
    pub(crate) fn follow_subnet(&mut self, subnet: Arc<Subnet>) {
        let old = std::mem::replace(&mut self.subnet, Arc::clone(&subnet));
        let (mut gone, mut keys_changed) = (HashSet::new(), false);
        for before in changed_ports(&old, &subnet) {
            let after = EndPort::by_guid(&subnet, before.guid());
            keys_changed |= after.is_some_and(|after| after.port.pkeys != before.port.pkeys);
            let went_out = before.is_in_service() && !after.is_some_and(EndPort::is_in_service);
            if went_out {
                let names: Vec<_> = self.aliases.of_port(before.guid()).collect();
                for name in [before.guid()].into_iter().chain(names) {
                    self.announce_port(TrapNumber::GID_OUT_OF_SERVICE, name, before);
                }
            }
            if went_out || after.is_none() {
                gone.insert(before.guid());
            }
        }
        let mut alias_clashes = false;
        for after in changed_ports(&subnet, &old) {
            alias_clashes |= self.aliases.owner(after.guid()).is_some();
            let before = EndPort::by_guid(&old, after.guid());
            if after.is_in_service() && !before.is_some_and(EndPort::is_in_service) {
                self.announce_port(TrapNumber::GID_IN_SERVICE, after.guid(), after);
            }
        }
        if !gone.is_empty() || keys_changed || alias_clashes {
            self.aliases.retain(|port, alias| {
                !gone.contains(&port) && subnet.port_by_guid(alias).is_none()
            });
            self.subscriptions.retain(|port| !gone.contains(&port));
            self.services.forget_absent(&subnet, &self.aliases);
            self.groups.retain(|port, name, pkey| {
                let end = self.aliases.resolve(&subnet, name);
                !gone.contains(&port)
                    && end.is_some_and(|end| end.guid() == port && end.holds(pkey))
            });
            self.announce_groups();
        }
        self.groups.measure(&subnet);
    }

    fn announce_port(&mut self, trap: TrapNumber, name: Guid, end: EndPort<'_>) {
        let gid = Gid::new(self.subnet.prefix, name);
        self.subscriptions
            .announce(&self.subnet, trap, gid, Subject::Port(end));
    }

    fn announce_groups(&mut self) {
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
            self.refusals.note(request, &reason);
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
                self.groups.drop_member(change.alias);
            }
        }
        self.announce_groups();
        reply.push(record)
    }

    /// When [`Self::poll_output`] next has work.
    pub(crate) fn next_due(&self) -> Option<Duration> {
        if !self.trees.is_empty()
            || self.aliases.has_unwritten()
            || self.subscriptions.has_reports()
        {
            return Some(Duration::ZERO);
        }
        let trees = self.groups.has_stale_trees().then_some(self.trees_due);
        [trees, self.services.next_purge()]
            .into_iter()
            .flatten()
            .min()
    }

    pub(crate) fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.services.purge(now);
        if self.trees.is_empty() && now >= self.trees_due {
            self.trees_due = now;
            for (mlid, members) in self.groups.take_stale_trees() {
                self.trees_due += PAUSE_PER_MEMBER * members.len() as u32;
                self.trees.push_back(Output::Group { mlid, members });
            }
        }
        if let Some(tree) = self.trees.pop_front() {
            return Some(tree);
        }
        if let Some((port, block)) = self.aliases.next_unwritten() {
            let guids = self.aliases.block(port, block);
            return Some(Output::AliasGuids { port, block, guids });
        }
        let (to, mad) = self.subscriptions.next_report()?;
        Some(Output::Report { to, mad })
    }
}

/// The end ports of `subnet` on nodes that it does not share with `other`.
fn changed_ports<'a>(subnet: &'a Subnet, other: &'a Subnet) -> impl Iterator<Item = EndPort<'a>> {
    let nodes = subnet.nodes().iter();
    nodes
        .filter(|&(id, node)| {
            !other
                .nodes()
                .get(id)
                .is_some_and(|same| std::ptr::eq(node, same))
        })
        .flat_map(|(id, node)| node.end_ports().map(move |(number, _)| id.port(number)))
        .filter_map(|id| EndPort::of(subnet, id))
}
