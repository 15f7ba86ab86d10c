//! Joins and leaves (IBA vol. 1, 15.2.5.17). All is checked before anything changes.

use rsm_wire::{Capabilities, Gid, Guid, McMemberRecord, Status};

use super::groups::{Group, Groups, Membership};
use super::refusal::Reason;
use super::{
    FLOW_LABEL, FULL, HOP_LIMIT, JOIN_STATE, LIFETIME_SELECTOR, MGID, MTU_SELECTOR, PKEY, PORT_GID,
    Q_KEY, RATE_SELECTOR, SCOPE, SL, TRAFFIC_CLASS, signature,
};
use crate::aliases::Aliases;
use crate::end_port::EndPort;
use crate::matcher::Mask;
use crate::reply::Outcome;
use crate::request::Request;
use crate::selector::{Scale, Wish, Wishes, may_report, wishes};

const TO_JOIN: u64 = PORT_GID | JOIN_STATE;
const TO_CREATE: u64 = Q_KEY | TRAFFIC_CLASS | PKEY | SL | FLOW_LABEL;
/// The signature of the MGIDs that the SA chooses.
const CHOSEN_BY_THE_SA: u16 = 0xA01B;
const LINK_LOCAL: u8 = 2;

struct Join<'a> {
    request: &'a Request<'a>,
    asked: McMemberRecord,
    mask: Mask,
    wishes: Wishes,
    member: EndPort<'a>,
}

fn scope_of(mgid: Gid) -> u8 {
    (mgid.0 >> 112) as u8 & 0xF
}

/// The broadcast group that an IPoIB group belongs with (RFC 4391, 4).
fn broadcast_of(mgid: Gid) -> Option<Gid> {
    let scope_and_pkey = mgid.0 & (0xF << 112 | 0xFFFF << 80);
    matches!(signature(mgid), 0x401B | 0x601B)
        .then_some(Gid(0xFF10_401B << 96 | scope_and_pkey | 0xFFFF_FFFF))
}

/// Whether the requester, without trust, may name `member` in a new group whose MGID the SA chooses.
/// osmtest requires that, so the membership is granted in name only. A private SA_Key ends this.
fn may_nominate(request: &Request<'_>, member: EndPort<'_>) -> bool {
    request.policy.config.sa_key.is_public() && request.requester.sees(member)
}

impl Groups {
    pub(crate) fn join(
        &mut self,
        request: &Request<'_>,
        aliases: &Aliases,
    ) -> Result<McMemberRecord, Reason> {
        let (mut asked, mask) = (request.record::<McMemberRecord>(), request.mask());
        if request.policy.config.disable_multicast {
            return Err(Reason::Disabled);
        }
        if !mask.has(TO_JOIN) {
            return Err(Reason::Incomplete);
        }
        if !mask.has(MGID) {
            asked.set_mgid(Gid(0));
        }
        let name = asked.port_gid().guid();
        let member = aliases
            .resolve(request.subnet, name)
            .ok_or(Reason::UnknownPort(name))?;
        let is_nominal = !request.may_act_for(member);
        if is_nominal && !(asked.mgid() == Gid(0) && may_nominate(request, member)) {
            return Err(Reason::Untrusted(name));
        }
        let wishes = wishes!(&asked, mask, MTU_SELECTOR, RATE_SELECTOR, LIFETIME_SELECTOR);
        if asked.join_state() == 0 || !wishes.are_valid() {
            return Err(Reason::Malformed(
                "its JoinState, MTU or rate is no valid code",
            ));
        }
        let join = Join {
            request,
            asked,
            mask,
            wishes,
            member,
        };
        let is_at_odds = |group: &Group| join.agree_with(&group.record).is_err();
        if self.by_mgid.get(&asked.mgid()).is_some_and(is_at_odds) && self.design(&join).is_ok() {
            self.end_if_doubted(asked.mgid(), member);
        }
        let existing = self.by_mgid.get(&asked.mgid());
        let group = match existing {
            Some(group) => join.agree_with(&group.record).map(|()| group.record)?,
            None => self.design(&join)?,
        };
        join.check_port(&group)?;
        if !self.fits_the_switches(group.mlid()) {
            return Err(Reason::NoMlid(self.capacity()));
        }
        let held = existing.and_then(|group| group.members.get(&name));
        let held = held.filter(|held| !held.is_nominal);
        let mut membership = held.copied().unwrap_or(Membership {
            port: member.guid(),
            state: 0,
            payer: request.requester.node.guid(),
            is_proxy: member.id != request.requester.id,
            is_nominal,
            is_doubted: false,
        });
        if held.is_none() {
            self.check_allowance(membership.payer, group.mlid())?;
        }

        if existing.is_none() {
            self.serial = self.serial.wrapping_add(1);
            self.create(group, false);
        }
        if std::mem::take(&mut membership.is_doubted) {
            membership.state = 0;
            let capabilities = member.port.info.capabilities();
            if capabilities.contains(Capabilities::CLIENT_REREGISTER)
                && !request.policy.config.no_clients_rereg
            {
                self.note_rejoin(member.guid(), request.now);
            }
        }
        membership.state |= asked.join_state();
        self.set_member(group.mgid(), name, Some(membership));
        // The group is gone if this took the place of a nominal member that alone kept it.
        let group = self.by_mgid.get(&group.mgid()).ok_or(Reason::NoGroup)?;
        Ok(membership.record(&group.record, asked.port_gid()))
    }

    /// The group that a join would create.
    fn design(&self, join: &Join<'_>) -> Result<McMemberRecord, Reason> {
        let (asked, mask, policy) = (&join.asked, join.mask, join.request.policy);
        if asked.join_state() & FULL == 0 {
            return Err(Reason::NoGroup);
        }
        let broadcast = broadcast_of(asked.mgid());
        if !mask.has(TO_CREATE) {
            return Err(match broadcast {
                Some(mgid) if mgid == asked.mgid() => Reason::NoBroadcastGroup,
                _ => Reason::CannotCreate,
            });
        }
        let scope = mask.given(SCOPE, asked.scope());
        let mgid = match asked.mgid() {
            Gid(0) => self.unused_mgid(scope.unwrap_or(LINK_LOCAL), join.request.subnet.prefix),
            mgid if !mgid.is_multicast() || (mgid.0 >> 116) & 0xF > 1 => {
                return Err(Reason::Malformed("an MGID begins with ff0 or ff1"));
            }
            mgid if signature(mgid) == CHOSEN_BY_THE_SA && scope_of(mgid) == LINK_LOCAL => {
                return Err(Reason::Malformed(
                    "only the SA makes link-local MGIDs with the signature a01b",
                ));
            }
            mgid => mgid,
        };
        let broadcast = broadcast.and_then(|mgid| self.by_mgid.get(&mgid));
        let (mtu, rate) =
            match broadcast.filter(|_| policy.config.ipoib_mcgroup_creation_validation) {
                Some(broadcast) => {
                    join.compare(&broadcast.record, Q_KEY | PKEY, "its broadcast group")?;
                    (broadcast.record.mtu(), broadcast.record.rate())
                }
                None => {
                    let bounds = self.survey.bounds;
                    let is_known = |rate| may_report(rate, &policy.config);
                    let (mtu, rate) = join.member.capacity(join.request.subnet);
                    let mtu = choose(join.wishes.mtu, bounds.mtu, mtu, |_| true)
                        .ok_or(Reason::Unreachable("MTU", mtu.to_string()))?;
                    let rate = choose(join.wishes.rate, bounds.rate, rate, is_known)
                        .ok_or(Reason::Unreachable("rate", rate.to_string()))?;
                    (mtu, rate)
                }
            };
        let lifetime = choose(
            join.wishes.lifetime,
            policy.config.subnet_timeout,
            63,
            |_| true,
        );
        let mlid = self.free_mlid(mgid, asked.pkey(), policy);
        Ok(McMemberRecord::default()
            .with_mgid(mgid)
            .with_mlid(mlid.ok_or(Reason::NoMlid(self.capacity()))?)
            .with_q_key(asked.q_key())
            .with_mtu(mtu)
            .with_rate(rate)
            .with_lifetime(lifetime.ok_or(Reason::Malformed("no packet lifetime is as it asks"))?)
            .with_traffic_class(asked.traffic_class())
            .with_pkey(asked.pkey())
            .with_sl(asked.sl())
            .with_flow_label(asked.flow_label())
            .with_hop_limit(mask.given(HOP_LIMIT, asked.hop_limit()).unwrap_or(0))
            .with_scope(scope.unwrap_or(scope_of(mgid))))
    }

    fn unused_mgid(&self, scope: u8, prefix: u64) -> Gid {
        let start =
            u128::from(0xFF10 | u16::from(scope)) << 112 | u128::from(CHOSEN_BY_THE_SA) << 96;
        let mut serial = self.serial;
        loop {
            let mgid = Gid(start | u128::from(prefix) << 32 | u128::from(serial));
            if !self.by_mgid.contains_key(&mgid) {
                return mgid;
            }
            serial = serial.wrapping_add(1);
        }
    }

    /// Drops the join states that the request names. The reply has those that are left.
    pub(crate) fn leave(&mut self, request: &Request<'_>) -> Outcome<McMemberRecord> {
        let asked = request.record::<McMemberRecord>();
        if !request.mask().has(MGID | TO_JOIN) {
            return Err(Status::INSUFFICIENT_COMPONENTS);
        }
        let name = asked.port_gid().guid();
        let (group, held) = self
            .membership(asked.mgid(), name)
            .ok_or(Status::REQUEST_INVALID)?;
        let member = EndPort::by_guid(request.subnet, held.port).ok_or(Status::REQUEST_INVALID)?;
        let made_it = held.is_nominal && held.payer == request.requester.node.guid();
        if !(request.may_act_for(member) || made_it) {
            return Err(Status::DENIED);
        }
        if asked.join_state() == 0 || asked.join_state() & !held.state != 0 {
            return Err(Status::REQUEST_INVALID);
        }
        let state = held.state & !asked.join_state();
        let left = Membership { state, ..held };
        self.set_member(asked.mgid(), name, (state != 0).then_some(left));
        Ok(left.record(&group, asked.port_gid()))
    }

    fn membership(&self, mgid: Gid, name: Guid) -> Option<(McMemberRecord, Membership)> {
        let group = self.by_mgid.get(&mgid)?;
        Some((group.record, *group.members.get(&name)?))
    }

    /// Whether the join that got `reply` still holds.
    pub(crate) fn still_holds(&self, reply: &McMemberRecord) -> bool {
        self.membership(reply.mgid(), reply.port_gid().guid())
            .is_some()
    }
}

impl Membership {
    pub(super) fn record(&self, group: &McMemberRecord, gid: Gid) -> McMemberRecord {
        group
            .with_port_gid(gid)
            .with_join_state(self.state)
            .with_proxy_join(self.is_proxy)
    }
}

/// A value that suits everybody if the wish allows that, and else one that suits the creator.
fn choose<T: Scale>(
    wish: Wish<T>,
    everybody: T,
    creator: T,
    usable: impl Fn(T) -> bool,
) -> Option<T> {
    let mut limits = [everybody.min(creator), creator].into_iter();
    limits.find_map(|limit| wish.grant_among(limit, &usable))
}

impl Join<'_> {
    fn agree_with(&self, group: &McMemberRecord) -> Result<(), Reason> {
        let validated = match self.request.policy.config.mcgroup_join_validation {
            true => TO_CREATE | HOP_LIMIT | SCOPE,
            false => 0,
        };
        self.compare(group, validated, "the group")
    }

    /// Checks the MTU, the rate, and those of `components` that the request gives.
    fn compare(
        &self,
        group: &McMemberRecord,
        components: u64,
        whose: &'static str,
    ) -> Result<(), Reason> {
        let asked = &self.asked;
        let differs = |field, asked: String, found: String| {
            Err(Reason::Differs {
                field,
                asked,
                whose,
                found,
            })
        };
        if !self.wishes.mtu.admits(group.mtu()) {
            return differs(
                "MTU",
                format!("{} {}", asked.mtu_selector(), asked.mtu()),
                group.mtu().to_string(),
            );
        }
        if !self.wishes.rate.admits(group.rate()) {
            return differs(
                "rate",
                format!("{} {}", asked.rate_selector(), asked.rate()),
                group.rate().to_string(),
            );
        }
        let values = |record: &McMemberRecord| {
            [
                (Q_KEY, "Q_Key", record.q_key()),
                (PKEY, "P_Key", record.pkey().full().0.into()),
                (TRAFFIC_CLASS, "TClass", record.traffic_class().into()),
                (SL, "SL", record.sl().into()),
                (FLOW_LABEL, "FlowLabel", record.flow_label()),
                (HOP_LIMIT, "HopLimit", record.hop_limit().into()),
                (SCOPE, "scope", record.scope().into()),
            ]
        };
        for ((component, field, asked), (_, _, found)) in
            values(asked).into_iter().zip(values(group))
        {
            if self.mask.has_any(component & components) && asked != found {
                return differs(field, format!("{asked:#x}"), format!("{found:#x}"));
            }
        }
        Ok(())
    }

    fn check_port(&self, group: &McMemberRecord) -> Result<(), Reason> {
        let pkey = group.pkey();
        if !self.member.holds(pkey) || !self.request.requester.holds(pkey) {
            return Err(Reason::NotInPartition(pkey.base()));
        }
        let (mtu, rate) = self.member.capacity(self.request.subnet);
        if mtu < group.mtu() {
            return Err(Reason::Mtu {
                port: mtu,
                group: group.mtu(),
                pkey: pkey.base(),
            });
        }
        if rate < group.rate() {
            return Err(Reason::Rate {
                port: rate,
                group: group.rate(),
                pkey: pkey.base(),
            });
        }
        Ok(())
    }
}
