//! Who is in which group, and which LID each group has.

use std::collections::{BTreeMap, BTreeSet};

use rsm_config::Policy;
use rsm_subnet::{Member, Subnet};
use rsm_wire::{Gid, Guid, Lid, McMemberRecord, Mtu, NodeType, PKey, Rate, Selector};

use super::{FULL, RECEIVING, signature};
use crate::end_port::EndPort;
use crate::limits::MLID_SHARE;

const ALL_MLIDS: usize = (Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0) as usize;

#[derive(Clone, Copy)]
pub(super) struct Membership {
    /// The physical port, where the member is an alias.
    pub port: Guid,
    pub state: u8,
    /// The node that made the join, and whose allowance it counts against.
    pub payer: Guid,
    pub is_proxy: bool,
}

pub(super) struct Group {
    /// With no port and no join state.
    pub record: McMemberRecord,
    /// The policy names it, so it needs no members.
    pub is_permanent: bool,
    /// By the GUID in the member's GID.
    pub members: BTreeMap<Guid, Membership>,
}

/// A group that was made or deleted.
pub(crate) struct GroupChange {
    pub mgid: Gid,
    pub pkey: PKey,
    pub created: bool,
}

/// What the subnet allows.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The multicast LIDs that every switch has room for.
    pub mlids: usize,
    /// What every adapter can carry.
    pub mtu: Mtu,
    pub rate: Rate,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            mlids: ALL_MLIDS,
            mtu: Mtu::B4096,
            rate: Rate::at_most(u32::MAX),
        }
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    pub(super) by_mgid: BTreeMap<Gid, Group>,
    pub(super) bounds: Bounds,
    /// The groups on each LID, from the first multicast one. Only solicited-node groups share.
    by_mlid: Vec<BTreeSet<Gid>>,
    /// How many members each node pays for in each group.
    paid: BTreeMap<(Guid, Gid), usize>,
    /// LIDs whose trees are out of date.
    stale: BTreeSet<Lid>,
    changes: Vec<GroupChange>,
    /// Counts the MGIDs that the SA chose.
    pub(super) serial: u32,
}

fn index_of(mlid: Lid) -> usize {
    mlid.0.wrapping_sub(Lid::FIRST_MULTICAST.0).into()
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
        self.by_mgid.values().map(|group| group.members.len()).sum()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.bounds.mlids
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
        let index = self
            .by_mlid
            .iter()
            .position(BTreeSet::is_empty)
            .unwrap_or(self.by_mlid.len());
        (index < ALL_MLIDS).then(|| Lid(Lid::FIRST_MULTICAST.0 + index as u16))
    }

    pub(super) fn fits_the_switches(&self, mlid: Lid) -> bool {
        index_of(mlid) < self.bounds.mlids
    }

    /// The most groups that one node may be in, apart from permanent ones.
    pub(super) fn allowance(&self) -> usize {
        self.bounds.mlids.div_ceil(MLID_SHARE)
    }

    pub(super) fn can_pay(&self, payer: Guid, mgid: Gid) -> bool {
        let is_permanent = |mgid| {
            self.by_mgid
                .get(&mgid)
                .is_some_and(|group| group.is_permanent)
        };
        let paid = self.paid.range((payer, Gid(0))..=(payer, Gid(u128::MAX)));
        is_permanent(mgid)
            || self.paid.contains_key(&(payer, mgid))
            || paid.filter(|((_, mgid), _)| !is_permanent(*mgid)).count() < self.allowance()
    }

    pub(super) fn create(&mut self, record: McMemberRecord, is_permanent: bool) {
        let (mgid, index) = (record.mgid(), index_of(record.mlid()));
        let record = record
            .with_mtu_selector(Selector::EXACTLY)
            .with_rate_selector(Selector::EXACTLY)
            .with_lifetime_selector(Selector::EXACTLY);
        if let Some(group) = self.by_mgid.get_mut(&mgid) {
            (group.record, group.is_permanent) = (record, is_permanent);
            return;
        }
        self.by_mlid
            .resize(self.by_mlid.len().max(index + 1), BTreeSet::new());
        self.by_mlid[index].insert(mgid);
        let members = BTreeMap::new();
        self.by_mgid.insert(
            mgid,
            Group {
                record,
                is_permanent,
                members,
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
        let receives =
            |member: Option<Membership>| member.map(|member| member.state & RECEIVING != 0);
        if receives(old) != receives(new) {
            self.stale.insert(group.record.mlid());
        }
        if let Some(new) = new {
            *self.paid.entry((new.payer, mgid)).or_default() += 1;
        }
        if let Some(old) = old {
            self.refund(old.payer, mgid);
            self.delete_if_unused(mgid);
        }
    }

    fn refund(&mut self, payer: Guid, mgid: Gid) {
        if let Some(count) = self.paid.remove(&(payer, mgid)).filter(|&count| count > 1) {
            self.paid.insert((payer, mgid), count - 1);
        }
    }

    fn delete_if_unused(&mut self, mgid: Gid) {
        let is_unused = |_: &Gid, group: &mut Group| {
            !group.is_permanent
                && group
                    .members
                    .values()
                    .all(|member| member.state & FULL == 0)
        };
        let Some((_, group)) = self.by_mgid.extract_if(mgid..=mgid, is_unused).next() else {
            return;
        };
        group
            .members
            .values()
            .for_each(|member| self.refund(member.payer, mgid));
        self.by_mlid[index_of(group.record.mlid())].remove(&mgid);
        self.stale.insert(group.record.mlid());
        self.changes.push(GroupChange {
            mgid,
            pkey: group.record.pkey(),
            created: false,
        });
    }

    /// Drops the members that `keep(port, name, the group's P_Key)` rejects.
    pub(crate) fn retain(&mut self, keep: impl Fn(Guid, Guid, PKey) -> bool) {
        let mut gone = Vec::new();
        for (&mgid, group) in &self.by_mgid {
            let members = group.members.iter();
            let members =
                members.filter(|(name, member)| !keep(member.port, **name, group.record.pkey()));
            gone.extend(members.map(|(&name, _)| (mgid, name)));
        }
        gone.into_iter()
            .for_each(|(mgid, name)| self.set_member(mgid, name, None));
    }

    /// Takes a port or an alias out of every group.
    pub(crate) fn drop_member(&mut self, name: Guid) {
        let groups = self
            .by_mgid
            .iter()
            .filter(|(_, group)| group.members.contains_key(&name));
        let mgids: Vec<_> = groups.map(|(&mgid, _)| mgid).collect();
        mgids
            .into_iter()
            .for_each(|mgid| self.set_member(mgid, name, None));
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
            let record = McMemberRecord::default()
                .with_mgid(group.mgid)
                .with_mlid(mlid)
                .with_q_key(group.qkey)
                .with_mtu(group.mtu)
                .with_rate(group.rate)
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

    /// Takes the bounds from a new snapshot.
    pub(crate) fn measure(&mut self, subnet: &Subnet) {
        let capacities = subnet
            .nodes()
            .switches()
            .map(|(_, _, switch)| switch.info.multicast_fdb_cap());
        // A switch with no multicast table forwards by default ports, or not at all: it is no bound.
        let mlids = capacities.filter(|&entries| entries != 0).map(usize::from);
        let mut bounds = Bounds {
            mlids: mlids.fold(ALL_MLIDS, Ord::min),
            ..Bounds::default()
        };
        for end in EndPort::all(subnet).filter(|end| end.node.info.node_type() == NodeType::ADAPTER)
        {
            let (mtu, rate) = end.capacity(subnet);
            (bounds.mtu, bounds.rate) = (bounds.mtu.min(mtu), bounds.rate.min(rate));
        }
        self.bounds = bounds;
    }

    pub(crate) fn take_changes(&mut self) -> Vec<GroupChange> {
        std::mem::take(&mut self.changes)
    }

    pub(crate) fn has_stale_trees(&self) -> bool {
        !self.stale.is_empty()
    }

    /// The members of each LID whose members have changed, each port once and in order.
    pub(crate) fn take_stale_trees(&mut self) -> Vec<(Lid, Vec<Member>)> {
        let tree = |mlid| {
            let groups = self.by_mlid[index_of(mlid)]
                .iter()
                .map(|mgid| &self.by_mgid[mgid]);
            let mut members: Vec<_> = groups
                .flat_map(|group| group.members.values())
                .map(|member| Member {
                    port: member.port,
                    receives: member.state & RECEIVING != 0,
                })
                .collect();
            members.sort_by_key(|member| (member.port, !member.receives));
            members.dedup_by_key(|member| member.port);
            (mlid, members)
        };
        std::mem::take(&mut self.stale)
            .into_iter()
            .map(tree)
            .collect()
    }
}
