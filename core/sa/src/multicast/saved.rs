//! Groups and members in the log, and what becomes of those that a new master inherits.

use std::time::Duration;

use rsm_replica::{Class, Key, Kind, Log};
use rsm_subnet::Subnet;
use rsm_wire::{Gid, Guid, McMemberRecord};

use super::groups::{Groups, Membership};
use crate::end_port::EndPort;

/// By MGID: the group's record.
pub(crate) const GROUP: Kind = Kind(Class::Learnt, "group");
/// By MGID and name.
pub(crate) const MEMBER: Kind = Kind(Class::Learnt, "member");
/// The port, the payer, the join state, and whether it is a proxy's and unconfirmed.
type Member = (u64, u64, u8, bool, bool);

/// How long a host that has begun to join again gets for the rest. IPoIB backs off for 16 s at most.
const REJOINING: Duration = Duration::from_secs(20);

impl Groups {
    pub(crate) fn save(&mut self, log: &mut Log) {
        for (mgid, name) in std::mem::take(&mut self.unsaved) {
            let group = self.by_mgid.get(&mgid);
            let Some(name) = name else {
                let record = group.map(|group| &group.record.as_bytes()[..]);
                log.note(GROUP.key_of(&mgid.0), record, None);
                continue;
            };
            let member = group.and_then(|group| group.members.get(&name));
            let member = member.filter(|it| !it.is_nominal).map(|it| -> Member {
                (it.port.0, it.payer.0, it.state, it.is_proxy, it.is_doubted)
            });
            log.note(MEMBER.key_of(&(mgid.0, name.0)), member, None);
        }
    }

    pub(crate) fn restate(&mut self, key: &Key) {
        let group = GROUP.name_of(key).map(|mgid| (Gid(mgid), None));
        let member = MEMBER.name_of(key);
        let member = member.map(|(mgid, name)| (Gid(mgid), Some(Guid(name))));
        self.unsaved.extend(group.or(member));
    }

    /// The members in a log: the group, the name and the membership.
    pub(crate) fn saved(log: &Log) -> impl Iterator<Item = (Gid, Guid, Membership)> {
        log.notes(MEMBER).map(|((mgid, name), member)| {
            let (port, payer, state, is_proxy, is_doubted): Member = member;
            let member = Membership {
                port: Guid(port),
                payer: Guid(payer),
                state: state & 0xF,
                is_proxy,
                is_nominal: false,
                is_doubted,
            };
            (Gid(mgid), Guid(name), member)
        })
    }

    /// Every group counts as permanent until [`Self::follow`], since its full members may come last.
    pub(crate) fn restore(
        &mut self,
        log: &Log,
        members: impl Iterator<Item = (Gid, Guid, Membership)>,
    ) {
        for (mgid, bytes) in log.notes::<u128, Vec<u8>>(GROUP) {
            let record = McMemberRecord::read_padded(&bytes).with_mgid(Gid(mgid));
            // Two halves of a fabric may have given out one LID.
            if self.may_have(&record) {
                self.create(record, true);
            }
        }
        for (mgid, name, member) in members.filter(|it| it.2.state != 0) {
            self.set_member(mgid, name, Some(member));
        }
    }

    /// Puts another manager's table of members in place of the log's groups.
    pub(crate) fn mirror(log: &mut Log, table: &[McMemberRecord], subnet: &Subnet) {
        let mut groups = Self::default();
        for record in table.iter().filter(|it| it.mlid().is_multicast()) {
            let (mgid, port) = (record.mgid(), record.port_gid().guid());
            let group = record.with_port_gid(Gid(0)).with_join_state(0);
            groups.create(group.with_proxy_join(false), true);
            let node = subnet.port_by_guid(port).map(|id| &subnet.nodes()[id.node]);
            let member = Membership {
                port,
                payer: node.map_or(port, |node| node.guid()),
                state: record.join_state(),
                is_proxy: record.proxy_join(),
                is_nominal: false,
                is_doubted: true,
            };
            groups.set_member(mgid, port, (port.0 != 0).then_some(member));
        }
        (log.list(GROUP).chain(log.list(MEMBER))).for_each(|(key, _)| groups.restate(key));
        groups.save(log);
    }

    pub(crate) fn doubt(&mut self, port: Guid) {
        for (mgid, name, member) in Vec::from_iter(self.memberships_of(port)) {
            let is_doubted = true;
            self.set_member(
                mgid,
                name,
                Some(Membership {
                    is_doubted,
                    ..member
                }),
            );
        }
    }

    /// A host that joins an inherited group again is registering afresh, so what it leaves out it has left.
    pub(super) fn note_rejoin(&mut self, port: Guid, now: Duration) {
        if self.rejoining.back().is_none_or(|last| last.1 != port) {
            self.rejoining.push_back((now + REJOINING, port));
        }
    }

    pub(crate) fn next_rejoined(&self) -> Option<Duration> {
        self.rejoining.front().map(|(due, _)| *due)
    }

    pub(crate) fn drop_not_rejoined(&mut self, now: Duration) {
        while let Some((_, port)) = self.rejoining.pop_front_if(|(due, _)| *due <= now) {
            for (mgid, name) in self.doubted_of(port) {
                self.set_member(mgid, name, None);
            }
        }
    }

    /// Drops the inherited members whose ports have turned out to be gone, or to lack the key.
    /// Returns the ports that are gone.
    pub(crate) fn drop_unfit(&mut self, subnet: &Subnet) -> Vec<Guid> {
        let mut gone = Vec::new();
        for port in self.ports() {
            let end = EndPort::by_guid(subnet, port).filter(|end| end.is_in_service());
            self.drop_of(port, |_, pkey| !end.is_some_and(|end| end.holds(pkey)));
            gone.extend(end.is_none().then_some(port));
        }
        gone
    }

    /// Ends a group that only the log speaks for. Its values may be those of an earlier policy.
    pub(super) fn end_if_doubted(&mut self, mgid: Gid, joiner: EndPort<'_>) {
        let group = self.by_mgid.get(&mgid).filter(|group| {
            !group.is_permanent
                && joiner.holds(group.record.pkey())
                && group.members.values().all(|member| member.is_doubted)
        });
        let names = Vec::from_iter(group.into_iter().flat_map(|it| it.members.keys().copied()));
        (names.iter()).for_each(|&name| self.set_member(mgid, name, None));
    }
}
