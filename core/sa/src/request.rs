//! A request whose key and sender have been checked.

use std::time::Duration;

use rsm_config::Policy;
use rsm_subnet::Subnet;
use rsm_wire::{Address, Gid, Guid, Record, SaHeader};

use crate::end_port::EndPort;
use crate::matcher::{Mask, Matcher};

pub(crate) struct Request<'a> {
    pub now: Duration,
    pub from: &'a Address,
    pub header: SaHeader,
    /// Everything after the header.
    pub payload: &'a [u8],
    pub requester: EndPort<'a>,
    /// It carries the SA_Key. That alone opens nothing secret, since everyone may know the key.
    pub has_key: bool,
    /// If it is refused, it is tried again, so a refusal is not final.
    pub may_wait: bool,
    pub subnet: &'a Subnet,
    pub policy: &'a Policy,
}

impl<'a> Request<'a> {
    /// Whether it may read keys and act for other ports.
    pub(crate) fn is_trusted(&self) -> bool {
        self.has_key && !self.policy.config.sa_key.is_public()
    }

    pub(crate) fn mask(&self) -> Mask {
        Mask(self.header.component_mask())
    }

    pub(crate) fn record<R: Record>(&self) -> R {
        R::read(self.payload)
    }

    /// Matches every component but those that the caller judges itself.
    pub(crate) fn matcher<R: Record>(&self, except: u64) -> Matcher<R> {
        Matcher::new(self.record(), self.mask().without(except))
    }

    pub(crate) fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.subnet.prefix, guid)
    }

    /// Whether `gid` can name a port of this subnet. The link-local prefix always does.
    pub(crate) fn is_local(&self, gid: Gid) -> bool {
        [self.subnet.prefix, Gid::DEFAULT_PREFIX].contains(&gid.prefix())
    }

    /// Whether the requester may change what is registered for `owner`.
    pub(crate) fn may_act_for(&self, owner: EndPort<'_>) -> bool {
        owner.id == self.requester.id || self.is_trusted() && self.requester.sees(owner)
    }

    pub(crate) fn visible_ports(&self) -> impl Iterator<Item = EndPort<'a>> {
        EndPort::all(self.subnet).filter(|&end| self.requester.sees(end))
    }
}
