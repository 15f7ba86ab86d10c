//! Get and GetTable of MCMemberRecord.

use rsm_wire::{Gid, Guid, McMemberRecord};

use super::groups::Groups;
use super::{
    JOIN_STATE, LIFETIME_SELECTOR, MGID, MTU_SELECTOR, PKEY, PORT_GID, PROXY_JOIN, RATE_SELECTOR,
};
use crate::end_port::EndPort;
use crate::reply::{Outcome, Reply};
use crate::request::Request;
use crate::selector::wishes;

/// Each selector, and the value that follows it.
const SELECTED: u64 = (MTU_SELECTOR | RATE_SELECTOR | LIFETIME_SELECTOR) * 0b11;

impl Groups {
    /// A request with the SA_Key gets a record for each member. Others get one for each group,
    /// which names no member (IBA vol. 1, 15.4.1.2).
    pub(crate) fn query(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
        let (wanted, mask) = (request.record::<McMemberRecord>(), request.mask());
        let wishes = wishes!(
            &wanted,
            mask,
            MTU_SELECTOR,
            RATE_SELECTOR,
            LIFETIME_SELECTOR
        );
        let of_members = PORT_GID | JOIN_STATE | PROXY_JOIN;
        let group_matcher = request.matcher(SELECTED | PKEY | of_members);
        let member_matcher = request.matcher(!(JOIN_STATE | PROXY_JOIN));
        let mgids = match mask.given(MGID, wanted.mgid()) {
            Some(mgid) => mgid..=mgid,
            None => Gid(0)..=Gid(u128::MAX),
        };
        let names = match mask.given(PORT_GID, wanted.port_gid().guid()) {
            Some(name) => name..=name,
            None => Guid(0)..=Guid(u64::MAX),
        };
        let is_visible = |port| {
            EndPort::by_guid(request.subnet, port).is_some_and(|end| request.requester.sees(end))
        };
        for (_, group) in self.by_mgid.range(mgids) {
            let record = &group.record;
            let matches = group_matcher.matches(record)
                && request.requester.holds(record.pkey())
                && (!mask.has(PKEY) || wanted.pkey().base() == record.pkey().base())
                && wishes.mtu.admits(record.mtu())
                && wishes.rate.admits(record.rate())
                && wishes.lifetime.admits(record.lifetime());
            if !matches {
                continue;
            }
            let mut members = group
                .members
                .range(names.clone())
                .filter(|(_, member)| !member.is_nominal && is_visible(member.port))
                .map(|(&name, member)| member.record(record, request.gid(name)))
                .filter(|member| member_matcher.matches(member));
            if request.has_key {
                members.try_for_each(|member| reply.push(member))?;
            } else if !mask.has(PORT_GID) || members.next().is_some() {
                reply.push(record)?;
            }
        }
        Ok(())
    }
}
