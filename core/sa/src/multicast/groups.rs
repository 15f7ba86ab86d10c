//! Who is in which group, and which LID each group has.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rsm_config::Policy;
use rsm_wire::{Gid, Guid, Lid, McMemberRecord, PKey, Selector};

use super::accounts::Accounts;
use super::bounds::Survey;
use super::refusal::Reason;
use super::trees::Trees;
use super::{ALL_MLIDS, FULL, RECEIVING, index_of, signature};
use crate::limits::{MAX_MEMBERSHIPS_PER_NODE, MLID_SHARE};
use crate::selector::{Wish, may_report};

#[derive(Clone, Copy)]
pub(crate) struct Membership {
    /// The physical port, where the member is an alias.
    pub port: Guid,
    pub state: u8,
    /// The node that made the join, and whose allowance it counts against.
    pub payer: Guid,
    pub is_proxy: bool,
    /// A stranger made it, so it is in no tree and no list: the port is not affected.
    pub is_nominal: bool,
    /// It was inherited from a log that may have missed its end, and has not been made again since.
    pub is_doubted: bool,
}

impl Membership {
    /// Whether it gets the group's packets; `None` if it is not in the tree.
    fn receives(self) -> Option<bool> {
        (!self.is_nominal).then_some(self.state & RECEIVING != 0)
    }
}

pub(super) struct Group {
    /// With no port and no join state.
    pub record: McMemberRecord,
    /// The policy names it, so it needs no members.
    pub is_permanent: bool,
    /// By the GUID in the member's GID.
    pub members: BTreeMap<Guid, Membership>,
    full_members: usize,
}

/// A group that was made or deleted.
pub(crate) struct GroupChange {
    pub mgid: Gid,
    pub pkey: PKey,
    pub created: bool,
}

#[derive(Default)]
pub(crate) struct Groups {
    pub(super) by_mgid: BTreeMap<Gid, Group>,
    pub survey: Survey,
    pub trees: Trees,
    /// The groups on each LID, from the first multicast one. Only solicited-node groups share.
    by_mlid: Vec<BTreeSet<Gid>>,
    /// The places in `by_mlid` that are empty.
    free: BTreeSet<usize>,
    /// The LIDs of the policy's groups, which count against no allowance.
    permanent: BTreeSet<Lid>,
    /// Every membership: its physical port, its group and its name.
    by_port: BTreeSet<(Guid, Gid, Guid)>,
    accounts: Accounts,
    changes: Vec<GroupChange>,
    /// Counts the MGIDs that the SA chose.
    pub(super) serial: u32,
    /// The groups, and the members by name, that differ from the log.
    pub unsaved: BTreeSet<(Gid, Option<Guid>)>,
    /// The ports that are joining again, and when each must have finished.
    pub(super) rejoining: VecDeque<(Duration, Guid)>,
}

/// What IPoIB's solicited-node groups of one partition have in common: all but 24 bits.
fn solicited_nodes(mgid: Gid) -> Option<std::ops::RangeInclusive<Gid>> {
    let is_one = signature(mgid) == 0x601B && (mgid.0 >> 24) & 0xFF_FFFF_FFFF_FFFF == 0x1FF;
    is_one.then_some(Gid(mgid.0 & !0xFF_FFFF)..=Gid(mgid.0 | 0xFF_FFFF))
}

impl Groups {
    pub(crate) fn len(&self) -> usize {
        self.by_mgid.len()
    }

    pub(crate) fn member_count(&self) -> usize {
        self.by_port.len()
    }

    pub(crate) fn of_port(&self, port: Guid) -> Vec<(Gid, Lid)> {
        let all = (port, Gid(0), Guid(0))..=(port, Gid(u128::MAX), Guid(u64::MAX));
        let held = self.by_port.range(all);
        let mut groups =
            Vec::from_iter(held.map(|(_, mgid, _)| (*mgid, self.by_mgid[mgid].record.mlid())));
        groups.dedup();
        groups
    }

    pub(super) fn ports(&self) -> BTreeSet<Guid> {
        self.by_port.iter().map(|(port, _, _)| *port).collect()
    }

    /// Each with its group and name.
    pub(super) fn memberships_of(
        &self,
        port: Guid,
    ) -> impl Iterator<Item = (Gid, Guid, Membership)> {
        let all = (port, Gid(0), Guid(0))..=(port, Gid(u128::MAX), Guid(u64::MAX));
        let held = self.by_port.range(all);
        held.map(|&(_, mgid, name)| (mgid, name, self.by_mgid[&mgid].members[&name]))
    }

    /// The groups and names of a port's doubted memberships.
    pub(crate) fn doubted_of(&self, port: Guid) -> Vec<(Gid, Guid)> {
        let doubted = self.memberships_of(port).filter(|it| it.2.is_doubted);
        doubted.map(|(mgid, name, _)| (mgid, name)).collect()
    }

    /// Whether its LID is one, and is free or may be shared.
    pub(super) fn may_have(&self, group: &McMemberRecord) -> bool {
        let (index, siblings) = (index_of(group.mlid()), solicited_nodes(group.mgid()));
        let other = self.by_mlid.get(index).and_then(BTreeSet::first);
        index < ALL_MLIDS && other.is_none_or(|it| siblings.is_some_and(|all| all.contains(it)))
    }

    pub(crate) fn capacity(&self) -> usize {
        self.survey.bounds.mlids
    }

    /// The groups with that MGID and that LID, of which at least one is given.
    pub(crate) fn named(
        &self,
        mgid: Option<Gid>,
        mlid: Option<Lid>,
    ) -> impl Iterator<Item = &McMemberRecord> {
        let sharing = mlid
            .filter(|_| mgid.is_none())
            .and_then(|mlid| self.by_mlid.get(index_of(mlid)));
        let mgids = mgid
            .into_iter()
            .chain(sharing.into_iter().flatten().copied());
        mgids
            .filter_map(|mgid| Some(&self.by_mgid.get(&mgid)?.record))
            .filter(move |record| mlid.is_none_or(|mlid| mlid == record.mlid()))
    }

    /// The lowest free LID, or the one that the group is to share.
    pub(super) fn free_mlid(&self, mgid: Gid, pkey: PKey, policy: &Policy) -> Option<Lid> {
        let siblings = solicited_nodes(mgid).filter(|_| policy.config.consolidate_ipv6_snm_req);
        let mut siblings = siblings
            .into_iter()
            .flat_map(|range| self.by_mgid.range(range));
        if let Some((_, sibling)) =
            siblings.find(|(_, group)| group.record.pkey().base() == pkey.base())
        {
            return Some(sibling.record.mlid());
        }
        let index = self.free.first().copied().unwrap_or(self.by_mlid.len());
        (index < ALL_MLIDS).then(|| Lid(Lid::FIRST_MULTICAST.0 + index as u16))
    }

    pub(super) fn fits_the_switches(&self, mlid: Lid) -> bool {
        index_of(mlid) < self.capacity()
    }

    /// Checks that a node may have one more membership on that LID.
    pub(super) fn check_allowance(&self, payer: Guid, mlid: Lid) -> Result<(), Reason> {
        let Some(account) = self.accounts.of(payer) else {
            return Ok(());
        };
        if account.memberships >= MAX_MEMBERSHIPS_PER_NODE {
            return Err(Reason::Allowance(MAX_MEMBERSHIPS_PER_NODE, "groups"));
        }
        let allowance = self.capacity().div_ceil(MLID_SHARE);
        let counted = account
            .mlids
            .keys()
            .filter(|mlid| !self.permanent.contains(mlid));
        let is_within = account.mlids.len() < allowance
            || account.mlids.contains_key(&mlid)
            || self.permanent.contains(&mlid)
            || counted.count() < allowance;
        is_within
            .then_some(())
            .ok_or(Reason::Allowance(allowance, "multicast LIDs"))
    }

    pub(super) fn create(&mut self, record: McMemberRecord, is_permanent: bool) {
        let (mgid, index) = (record.mgid(), index_of(record.mlid()));
        let record = record
            .with_mtu_selector(Selector::EXACTLY)
            .with_rate_selector(Selector::EXACTLY)
            .with_lifetime_selector(Selector::EXACTLY);
        self.unsaved.insert((mgid, None));
        if let Some(group) = self.by_mgid.get_mut(&mgid) {
            (group.record, group.is_permanent) = (record, is_permanent);
            return;
        }
        self.free.extend(self.by_mlid.len()..index);
        self.by_mlid
            .resize(self.by_mlid.len().max(index + 1), BTreeSet::new());
        self.by_mlid[index].insert(mgid);
        self.free.remove(&index);
        self.by_mgid.insert(
            mgid,
            Group {
                record,
                is_permanent,
                members: BTreeMap::new(),
                full_members: 0,
            },
        );
        self.changes.push(GroupChange {
            mgid,
            pkey: record.pkey(),
            created: true,
        });
    }

    /// Adds, changes or removes a member. The group goes with its last full member.
    pub(super) fn set_member(&mut self, mgid: Gid, name: Guid, new: Option<Membership>) {
        let Some(group) = self.by_mgid.get_mut(&mgid) else {
            return;
        };
        let old = match new {
            Some(new) => group.members.insert(name, new),
            None => group.members.remove(&name),
        };
        let is_full = |member: &Membership| member.state & FULL != 0;
        group.full_members += usize::from(new.as_ref().is_some_and(is_full));
        group.full_members -= usize::from(old.as_ref().is_some_and(is_full));
        let record = group.record;
        self.book(&record, name, old, new);
        self.delete_if_unused(mgid);
    }

    /// Brings the trees, the accounts and the index by port in line with a changed membership.
    fn book(
        &mut self,
        group: &McMemberRecord,
        name: Guid,
        old: Option<Membership>,
        new: Option<Membership>,
    ) {
        let (mgid, mlid) = (group.mgid(), group.mlid());
        self.unsaved.insert((mgid, Some(name)));
        if let Some(old) = old {
            self.accounts.refund(old.payer, mlid);
            self.by_port.remove(&(old.port, mgid, name));
        }
        if let Some(new) = new {
            self.accounts.charge(new.payer, mlid);
            self.by_port.insert((new.port, mgid, name));
        }
        if let Some(Membership { port, .. }) = old.or(new) {
            let [old, new] = [old, new].map(|member| member.and_then(Membership::receives));
            self.trees.change(mlid, port, old, new);
        }
    }

    fn delete_if_unused(&mut self, mgid: Gid) {
        let is_unused = |_: &Gid, group: &mut Group| !group.is_permanent && group.full_members == 0;
        let Some((_, group)) = self.by_mgid.extract_if(mgid..=mgid, is_unused).next() else {
            return;
        };
        for (name, member) in group.members {
            self.book(&group.record, name, Some(member), None);
        }
        self.unsaved.insert((mgid, None));
        let index = index_of(group.record.mlid());
        self.by_mlid[index].remove(&mgid);
        if self.by_mlid[index].is_empty() {
            self.free.insert(index);
        }
        self.changes.push(GroupChange {
            mgid,
            pkey: group.record.pkey(),
            created: false,
        });
    }

    /// Drops those of a port's memberships that `goes(name, the group's P_Key)` picks.
    pub(crate) fn drop_of(&mut self, port: Guid, goes: impl Fn(Guid, PKey) -> bool) {
        let all = (port, Gid(0), Guid(0))..=(port, Gid(u128::MAX), Guid(u64::MAX));
        let held = self.by_port.range(all).copied();
        let gone = held.filter(|(_, mgid, name)| goes(*name, self.by_mgid[mgid].record.pkey()));
        for (_, mgid, name) in Vec::from_iter(gone) {
            self.set_member(mgid, name, None);
        }
    }

    /// Makes the policy's groups. Those that it no longer names last as long as their members.
    pub(crate) fn follow(&mut self, policy: &Policy) {
        let wanted = if policy.config.disable_multicast {
            &[]
        } else {
            policy.groups()
        };
        let named: BTreeSet<_> = wanted.iter().map(|group| group.mgid).collect();
        self.by_mgid
            .iter_mut()
            .for_each(|(mgid, group)| group.is_permanent = named.contains(mgid));
        let mgids: Vec<_> = self.by_mgid.keys().copied().collect();
        mgids
            .into_iter()
            .for_each(|mgid| self.delete_if_unused(mgid));

        self.permanent.clear();
        for group in wanted {
            let existing = self.by_mgid.get(&group.mgid);
            let mlid = existing.map(|group| group.record.mlid());
            let Some(mlid) = mlid.or_else(|| self.free_mlid(group.mgid, group.pkey, policy)) else {
                log::error!(
                    "no multicast LID is left for {}; name fewer groups in the partitions file",
                    group.mgid
                );
                break;
            };
            self.permanent.insert(mlid);
            let rate = Wish::ANY.grant_among(group.rate, |rate| may_report(rate, &policy.config));
            let record = McMemberRecord::default()
                .with_mgid(group.mgid)
                .with_mlid(mlid)
                .with_q_key(group.qkey)
                .with_mtu(group.mtu)
                .with_rate(rate.unwrap_or(group.rate))
                .with_lifetime(policy.config.subnet_timeout)
                .with_traffic_class(group.traffic_class)
                .with_pkey(group.pkey)
                .with_sl(group.sl)
                .with_flow_label(group.flow_label)
                .with_hop_limit(group.hop_limit())
                .with_scope(group.scope);
            let in_use = existing
                .filter(|group| !group.members.is_empty())
                .map(|group| group.record);
            self.create(record, true);
            if in_use.is_some_and(|old| old != self.by_mgid[&group.mgid].record) {
                log::warn!(
                    "multicast group {} has changed; its members keep the old values until they join again",
                    group.mgid
                );
            }
        }
    }

    pub(crate) fn take_changes(&mut self) -> Vec<GroupChange> {
        std::mem::take(&mut self.changes)
    }
}
