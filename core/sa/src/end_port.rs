//! A port that has a LID, and what its partitions let it see.

use rsm_subnet::{Node, Port, PortId, Subnet};
use rsm_wire::{Guid, Lid, Mtu, PKey, Rate};

#[derive(Clone, Copy)]
pub(crate) struct EndPort<'a> {
    pub id: PortId,
    pub node: &'a Node,
    pub port: &'a Port,
}

impl<'a> EndPort<'a> {
    /// The end port that `id` belongs to, if it has a LID.
    pub(crate) fn of(subnet: &'a Subnet, id: PortId) -> Option<Self> {
        let node = subnet.nodes().get(id.node)?;
        let id = id.node.port(node.end_port_of(id.number));
        let port = node.port(id.number)?;
        let end = Self { id, node, port };
        end.lid().is_unicast().then_some(end)
    }

    pub(crate) fn by_lid(subnet: &'a Subnet, lid: Lid) -> Option<Self> {
        Self::of(subnet, subnet.port_by_lid(lid)?)
    }

    pub(crate) fn by_guid(subnet: &'a Subnet, guid: Guid) -> Option<Self> {
        Self::of(subnet, subnet.port_by_guid(guid)?)
    }

    /// In the order of their LIDs.
    pub(crate) fn all(subnet: &'a Subnet) -> impl Iterator<Item = Self> {
        let lids = (1..=subnet.top_lid().0).map(Lid);
        lids.filter_map(|lid| Self::by_lid(subnet, lid).filter(|end| end.lid() == lid))
    }

    pub(crate) fn lid(self) -> Lid {
        self.port.info.lid()
    }

    pub(crate) fn guid(self) -> Guid {
        self.port.guid
    }

    /// The ports that go by this LID: all of a switch's, or else this one.
    pub(crate) fn physical_ports(self) -> impl Iterator<Item = (u8, &'a Port)> {
        let ports = self.node.known_ports();
        ports.filter(move |&(number, _)| self.node.end_port_of(number) == self.id.number)
    }

    /// A switch's port 0 needs no link to be in service.
    pub(crate) fn is_in_service(self) -> bool {
        self.node.is_switch() || self.port.is_active()
    }

    /// Whether it is in that partition, as a full or a limited member.
    pub(crate) fn holds(self, key: PKey) -> bool {
        self.port.keys().any(|held| held.base() == key.base())
    }

    /// Its keys with which it can talk to `other`. Even a limited member has a path to itself.
    pub(crate) fn keys_towards(self, other: Self) -> impl Iterator<Item = PKey> {
        let keys = self.port.keys();
        keys.filter(move |key| {
            self.id == other.id || other.port.keys().any(|theirs| key.admits(theirs))
        })
    }

    /// Whether it may learn of `other` (IBA vol. 1, 15.4.1).
    pub(crate) fn sees(self, other: Self) -> bool {
        self.guid() == other.guid() || self.keys_towards(other).next().is_some()
    }

    /// What its link carries.
    pub(crate) fn capacity(self, subnet: &Subnet) -> (Mtu, Rate) {
        let peer = self.port.peer.and_then(|peer| subnet.port(peer));
        let mtus = [Some(self.port), peer].into_iter().flatten();
        let mtu = mtus
            .map(|port| port.info.mtu_cap())
            .filter(|mtu| mtu.bytes().is_some())
            .min();
        let rate = self.node.rate(self.id.number);
        (mtu.unwrap_or(Mtu::B256), rate.unwrap_or(Rate::at_most(0)))
    }
}
