//! What replication needs of a manager: the way to the others that it trusts, and a place for what
//! they knew.

use rsm_config::Stored;
use rsm_wire::{Address, AttributeId, Guid, Lid, Method, SmInfo, Smp};

use super::Manager;
use crate::api::{OtherManager, Output};
use crate::election::{Contest, Role, trusts};

impl Manager {
    /// A Get of SMInfo that names this manager and its key, to one that was consulted. `None` if
    /// that one is out of reach.
    pub fn address_fellow(&self, guid: Guid) -> Option<Smp> {
        let target = self.target(self.model.station_of(self.model.find_port(guid)?)?)?;
        let own = SmInfo::default()
            .with_guid(self.identity.0)
            .with_sm_key(self.policy.config.sm_key.expose());
        let smp = Smp::directed(Method::GET, AttributeId::SM_INFO, 0, &target.path?);
        Some(smp.with_m_key(target.m_key).with_payload(own))
    }

    /// Whether a manager that was consulted still runs, as far as is known, and is still trusted.
    pub fn has_fellow(&self, guid: Guid) -> bool {
        self.electorate.is_fellow(guid)
    }

    /// The sender of such a Get, and the start of the reply, if it may do what a Set of SMInfo may.
    pub fn admit_fellow(&self, smp: &Smp) -> Option<(Guid, SmInfo)> {
        let sender = SmInfo::read_padded(&smp.data());
        let is_admitted = (smp.method(), smp.attribute()) == (Method::GET, AttributeId::SM_INFO)
            && self.role != Role::Stopped
            && self.identity.0.0 != 0
            && self.protection_from(smp).is_none()
            && trusts(&self.policy.config, &sender);
        is_admitted.then(|| (sender.guid(), SmInfo::default().with_guid(self.identity.0)))
    }

    /// Asks for each other manager's state, which must be merged before anything is written.
    pub(super) fn consult(&mut self) {
        let due = self.electorate.take_unconsulted();
        self.outputs.extend(due.into_iter().map(Output::Consult));
    }

    /// Whether it is master, and has consulted every manager that there is.
    pub fn is_unopposed(&self) -> bool {
        self.role.is_master() && self.term.may_write
    }

    /// Whether it is giving the subnet to another.
    pub fn is_yielding(&self) -> bool {
        matches!(
            self.role,
            Role::Master(Contest::HandingOver { .. }) | Role::Parting
        )
    }

    /// The master that it stands by for.
    pub fn watched(&self) -> Option<OtherManager> {
        let Role::Standby(watch) = self.role else {
            return None;
        };
        (self.electorate.others().into_iter()).find(|other| other.guid == watch.master)
    }

    /// Where a standby's master has its SA, by what its own port was last told.
    pub fn way_to_master(&self) -> Option<Address> {
        let own = self.model.info(self.model.local?);
        let mut address = Address::gsi(own.master_sm_lid());
        address.sl = own.master_sm_sl();
        (address.lid.is_unicast() && address.lid != own.lid()).then_some(address)
    }

    pub fn other_managers(&self) -> Vec<OtherManager> {
        self.electorate.others()
    }

    pub fn lid(&self) -> Lid {
        self.identity.1
    }

    pub fn stored(&self) -> &Stored {
        &self.records.stored
    }

    pub fn is_in_use(&self, port: Guid) -> bool {
        let end = self.model.find_port(port);
        end.is_some_and(|end| end.number == 0 || self.model.is_active(end))
    }

    /// Does not tell a port to register again, if the master at `last` had all its registrations.
    /// Says whether that is so.
    pub fn spare(&mut self, port: Guid, last: Lid) -> bool {
        // The last master took one whose link had fallen for gone, and told it no more.
        if !self.is_in_use(self.identity.0) {
            return false;
        }
        let model = &mut self.model;
        // This manager's own port has been given its new master already.
        let end = (model.find_port(port))
            .filter(|&end| model.local == Some(end) || model.info(end).master_sm_lid() == last);
        let Some(end) = end.and_then(|end| model.port_mut(end)) else {
            return false;
        };
        (end.is_told, end.spared_from) = (true, Some(last));
        model.members.remove(&port);
        true
    }

    /// Undoes [`Self::spare`].
    pub fn recall(&mut self, port: Guid) {
        if let Some(end) = self.model.find_port(port) {
            (self.model.port_mut(end).into_iter()).for_each(|it| it.is_told = false);
            self.model.stir(end);
            self.is_stirred = true;
        }
    }

    /// Takes the LIDs and keys that another master gave out, but none of those in use under this one.
    pub(super) fn learn(&mut self, mut learnt: Stored) {
        let stored = &mut self.records.stored;
        let before = stored.clone();
        if !(self.role.is_master() && self.term.has_admitted) {
            std::mem::swap(stored, &mut learnt);
        }
        stored.fill_from(&learnt);
        if *stored != before {
            self.configure();
            self.store();
        }
    }
}
