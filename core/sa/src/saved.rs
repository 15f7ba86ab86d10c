//! The registry in the log, from which another master, or this one after a restart, takes it.

use std::collections::BTreeSet;

use rsm_config::Policy;
use rsm_replica::{Key, Kind, Log};
use rsm_subnet::Subnet;
use rsm_wire::Guid;

use crate::end_port::EndPort;
use crate::multicast::{self, Groups};
use crate::registry::Registry;
use crate::{aliases, services, subscriptions};

const KINDS: [Kind; 7] = [
    multicast::GROUP,
    multicast::MEMBER,
    aliases::ALIAS,
    services::SERVICE,
    services::SERVICE_KEY,
    subscriptions::SUBSCRIPTION,
    subscriptions::TRUST,
];

/// What a new master knows of the ports that have registered something.
pub trait Heir {
    /// Whether the port is there and Active.
    fn is_in_use(&self, port: Guid) -> bool;
    /// Asks that the port is not told to register again, and says whether that is granted.
    fn spare(&mut self, port: Guid) -> bool;
}

impl Registry {
    pub(crate) fn has_unsaved(&self) -> bool {
        !(self.groups.unsaved.is_empty()
            && self.aliases.unsaved.is_empty()
            && self.services.unsaved.is_empty()
            && self.subscriptions.unsaved.is_empty())
    }

    pub(crate) fn save(&mut self, log: &mut Log, policy: &Policy) {
        self.groups.save(log);
        self.aliases.save(log);
        self.services.save(log);
        self.subscriptions.save(log, policy.config.sa_key);
    }

    /// Has the next save write what the registry holds under that key, or that it holds nothing.
    pub(crate) fn restate(&mut self, key: &Key) {
        self.groups.restate(key);
        self.aliases.restate(key);
        self.services.restate(key);
        self.subscriptions.restate(key);
    }

    /// All but the subscriptions, which must not hear of it as news.
    pub(crate) fn restore(&mut self, log: &Log, heir: &mut dyn Heir) {
        self.aliases.restore(log, |port| heir.is_in_use(port));
        self.services.restore(log);
        let mut members = Vec::from_iter(Groups::saved(log).filter(|(_, name, member)| {
            heir.is_in_use(member.port)
                && (*name == member.port || self.aliases.owner(*name) == Some(member.port))
        }));
        // A port whose memberships are all in doubt has yet to answer an earlier call to register.
        let sure = members.iter().filter(|(_, _, member)| !member.is_doubted);
        let mut spared = BTreeSet::from_iter(sure.map(|(_, _, member)| member.port));
        spared.retain(|&port| heir.spare(port));
        for (_, _, member) in &mut members {
            member.is_doubted |= !spared.contains(&member.port);
        }
        self.groups.restore(log, members.into_iter());
        for (key, _) in KINDS.into_iter().flat_map(|kind| log.list(kind)) {
            self.restate(key);
        }
    }

    /// Drops what was inherited for ports that the first sweep has not brought into service.
    pub(crate) fn settle(&mut self, subnet: &Subnet) -> Vec<Guid> {
        let is_gone = |port| !EndPort::by_guid(subnet, port).is_some_and(EndPort::is_in_service);
        for port in self.aliases.ports().into_iter().filter(|&it| is_gone(it)) {
            self.aliases.drop_of(port, |_| true);
        }
        for port in (self.subscriptions.ports().into_iter()).filter(|&it| is_gone(it)) {
            self.subscriptions.drop_port(port);
        }
        let gone = self.groups.drop_unfit(subnet);
        self.announce_groups();
        gone
    }
}
