//! Why a join was refused, and what cures it.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use rsm_wire::{Gid, Guid, McMemberRecord, Mtu, PKey, Printable, Rate, Status};

use crate::request::Request;

/// How many refusals are kept for the status.
const KEPT: usize = 64;
/// Hosts try again every few seconds. A refusal is logged again, or forgotten, after this long.
const QUIET: Duration = Duration::from_secs(300);
const LINES_A_SECOND: u32 = 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Reason {
    #[error("multicast is off; remove `disable_multicast TRUE` from the options and restart")]
    Disabled,
    #[error("the request lacks PortGID or JoinState; mend the program that sent it")]
    Incomplete,
    #[error("{0}; mend the program that sent it")]
    Malformed(&'static str),
    #[error("no port has the GUID {0}; if it is an alias, register it first")]
    UnknownPort(Guid),
    #[error(
        "it is on behalf of the port {0}; send it from there, or set a private `sa_key` and send that from a port that shares a partition"
    )]
    Untrusted(Guid),
    #[error(
        "the group does not exist, and a non-member cannot create it; let a full member join first, or add an `mgid=` line to the partitions file"
    )]
    NoGroup,
    #[error(
        "the partition has no broadcast group; add the flag `ipoib` to it in the partitions file"
    )]
    NoBroadcastGroup,
    #[error(
        "the group does not exist, and the request lacks the Q_Key, TClass, P_Key, SL or FlowLabel to create it; add an `mgid=` line to the partitions file"
    )]
    CannotCreate,
    #[error(
        "it asks for {field} {asked}, and {whose} has {found}; make the program, or the group in the partitions file, agree"
    )]
    Differs {
        field: &'static str,
        asked: String,
        whose: &'static str,
        found: String,
    },
    #[error("the port's {0} is {1}, and no {0} up to that is as it asks; ask for less")]
    Unreachable(&'static str, String),
    #[error("the port is not in partition {0}; add it there in the partitions file")]
    NotInPartition(PKey),
    #[error("the port's MTU is {port} and the group's is {group}; set `mtu={}` on partition {pkey} in the partitions file", port.0)]
    Mtu { port: Mtu, group: Mtu, pkey: PKey },
    #[error("the port's rate is {port} and the group's is {group}; mend the link, or set `rate={}` on partition {pkey} in the partitions file", port.0)]
    Rate { port: Rate, group: Rate, pkey: PKey },
    #[error(
        "all {0} multicast LIDs that the switches hold are in use; leave groups, or set `consolidate_ipv6_snm_req TRUE`"
    )]
    NoMlid(usize),
    #[error(
        "its node has joined {0} {1}, the most for one node; leave some, or name them in the partitions file"
    )]
    Allowance(usize, &'static str),
}

impl Reason {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Incomplete | Self::CannotCreate | Self::NoBroadcastGroup => {
                Status::INSUFFICIENT_COMPONENTS
            }
            Self::Untrusted(_) => Status::DENIED,
            Self::NoMlid(_) | Self::Allowance(..) => Status::NO_RESOURCES,
            _ => Status::REQUEST_INVALID,
        }
    }
}

/// A join that was refused, and has not succeeded since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedJoin {
    /// The name of the node that asked, safe to print.
    pub node: String,
    pub port: u8,
    pub port_guid: Guid,
    pub mgid: Gid,
    /// The reason and the cure.
    pub reason: String,
    /// How often it was refused.
    pub count: u64,
    last: Duration,
    logged: Option<Duration>,
}

impl fmt::Display for RefusedJoin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            node,
            port,
            port_guid,
            mgid,
            reason,
            ..
        } = self;
        write!(
            f,
            "refused the join of \"{node}\" port {port} ({port_guid}) to "
        )?;
        match mgid {
            Gid(0) => write!(f, "a new group: {reason}"),
            _ => write!(f, "{mgid}: {reason}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Refusals {
    /// The newest is last.
    recent: VecDeque<RefusedJoin>,
    /// A second, and the lines logged in it.
    lines: (u64, u32),
    pub total: u64,
}

impl Refusals {
    pub(crate) fn note(&mut self, request: &Request<'_>, reason: &Reason) {
        let (end, now, reason) = (request.requester, request.now, reason.to_string());
        let earlier = self
            .settle(request)
            .filter(|earlier| earlier.reason == reason);
        let name = request.policy.node_names.get(&end.node.guid());
        let mut refusal = earlier.unwrap_or_else(|| RefusedJoin {
            node: name.map_or(end.node.description.to_string(), |name| {
                Printable(name).to_string()
            }),
            port: end.id.number,
            port_guid: end.guid(),
            mgid: request.record::<McMemberRecord>().mgid(),
            reason,
            count: 0,
            last: now,
            logged: None,
        });
        (refusal.count, refusal.last) = (refusal.count + 1, now);
        self.total += 1;
        if self.lines.0 != now.as_secs() {
            self.lines = (now.as_secs(), 0);
        }
        if refusal.logged.is_none_or(|logged| now >= logged + QUIET)
            && self.lines.1 < LINES_A_SECOND
        {
            log::warn!("{refusal}");
            refusal.logged = Some(now);
            self.lines.1 += 1;
        }
        if self.recent.len() == KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back(refusal);
    }

    /// Forgets that this join was refused before.
    pub(crate) fn settle(&mut self, request: &Request<'_>) -> Option<RefusedJoin> {
        let join = (
            request.requester.guid(),
            request.record::<McMemberRecord>().mgid(),
        );
        let index = self
            .recent
            .iter()
            .position(|refusal| (refusal.port_guid, refusal.mgid) == join)?;
        self.recent.remove(index)
    }

    pub(crate) fn recent(&self, now: Duration) -> Vec<RefusedJoin> {
        self.recent
            .iter()
            .filter(|refusal| now < refusal.last + QUIET)
            .cloned()
            .collect()
    }
}
