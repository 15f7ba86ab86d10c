//! The ports that names stand for, and the ports that are in each partition.

use std::collections::{BTreeSet, HashMap};

use rsm_config::{Group, PortFacts, Standing};
use rsm_subnet::{NodeId, PortId};
use rsm_topology::{guid_of, is_aggregation_node, server_name};
use rsm_wire::{Guid, NodeType, PKey, Printable};

use crate::api::{
    Error, HostPort, Member, MemberClass, MemberState, Membership, Partition, PartitionKey, Result,
};
use crate::fabric::Live;
use crate::roster::{Roster, Seen};

impl Live {
    /// A port that is absent is taken for an adapter's.
    pub(crate) fn facts(&self, port_guid: Guid) -> PortFacts {
        let id = self.subnet.port_by_guid(port_guid);
        PortFacts {
            port_guid,
            node_type: id.map_or(NodeType::ADAPTER, |id| {
                self.subnet.nodes()[id.node].info.node_type()
            }),
            is_self: id.is_some() && id == self.subnet.local,
        }
    }

    /// What stands for a port in a hostlist.
    pub(crate) fn server_of(&self, port: Guid) -> String {
        let id = self.subnet.port_by_guid(port);
        let name = id.map(|id| self.name_of(&self.subnet.nodes()[id.node]));
        server(name.as_deref(), port)
    }

    /// Such as `"blue" (0x0011)`.
    pub(crate) fn title(&self, key: PKey) -> String {
        title(self.policy.partition(key).map_or("", |it| &it.name), key)
    }

    /// A GUID that fits nothing is that of a port which is yet to come.
    pub(crate) fn ports_named(&self, seen: &[Seen], names: &[String]) -> Result<BTreeSet<Guid>> {
        let mut ports = BTreeSet::new();
        let roster = std::cell::LazyCell::new(|| Roster::new(self, seen));
        for name in names {
            let selection = roster.select(name)?;
            if selection.present.is_empty()
                && selection.absent.is_empty()
                && selection.strangers.is_empty()
            {
                return Err(roster.unknown(name).into());
            }
            for pick in selection.present {
                let node = &self.subnet.nodes()[NodeId(pick.node as u32)];
                if let Some(number @ 1..) = pick.port.filter(|_| node.is_switch()) {
                    let place = self.place(NodeId(pick.node as u32).port(number));
                    let cause = format!("{place} is a switch's port; name the host on it");
                    return Err(Error::Name { cause });
                }
                let own = node.end_ports();
                let own = own.filter(|(number, _)| pick.port.is_none_or(|port| port == *number));
                ports.extend(own.map(|(_, port)| port.guid));
            }
            ports.extend(selection.absent.iter().map(|(it, _)| Guid(it.port_guid)));
            for stranger in &selection.strangers {
                let guid = guid_of(stranger.trim()).ok_or_else(|| Error::Name {
                    cause: format!(
                        "{}. A host that was never seen needs its port GUID",
                        roster.unknown(stranger)
                    ),
                })?;
                ports.insert(Guid(guid));
            }
        }
        Ok(ports)
    }

    /// One, or all. `is_current` says whether the snapshot is the fabric as it is.
    pub(crate) fn partitions(
        &self,
        seen: &[Seen],
        only: Option<PKey>,
        is_current: bool,
    ) -> Vec<Partition> {
        let (policy, subnet) = (&self.policy, &self.subnet);
        let is_wanted = |key| only.is_none_or(|only| only == key);
        let mut rolls = policy.rolls(is_wanted, |guid| self.facts(guid));
        let remembered = seen
            .iter()
            .map(|(it, _)| (Guid(it.port_guid), &*it.description));
        let remembered: HashMap<Guid, &str> = remembered.collect();
        let broadcasts = policy.groups().iter().filter(|group| group.is_broadcast());
        let broadcasts: HashMap<PKey, &Group> = broadcasts.map(|it| (it.pkey.base(), it)).collect();
        let member = |key: PKey, (port_guid, standing): (Guid, Standing)| {
            let id = subnet.port_by_guid(port_guid);
            let name = id.map(|id| self.name_of(&subnet.nodes()[id.node]));
            let name = name.or_else(|| Some((*remembered.get(&port_guid)?).into()));
            let wanted = if standing.is_full { key.full() } else { key };
            let state = match id.and_then(|id| subnet.port(id)) {
                Some(port) if port.keys().any(|held| held == wanted) => MemberState::HoldsKey,
                Some(_) => MemberState::LacksKey,
                None => MemberState::Absent,
            };
            Member {
                port_guid,
                name: name.map(|name| Printable(&name).to_string()),
                membership: Membership::new(standing.is_full),
                index0: standing.index0,
                is_ordered: standing.is_ordered,
                state: is_current.then_some(state),
            }
        };
        let wanted = policy.partitions().filter(|it| is_wanted(it.key));
        let partitions = wanted.map(|partition| {
            let key = partition.key;
            let (roll, group) = (rolls.remove(&key).unwrap_or_default(), broadcasts.get(&key));
            let ordered = policy.tenants().get(&key).filter(|tenant| tenant.exists());
            let members = Vec::from_iter(roll.ports.into_iter().map(|port| member(key, port)));
            let servers = members
                .iter()
                .map(|it| server(it.name.as_deref(), it.port_guid));
            let classes = roll
                .classes
                .into_iter()
                .map(|(class, is_full)| MemberClass {
                    class: class.into(),
                    membership: Membership::new(is_full),
                });
            Partition {
                name: Printable(&partition.name).to_string(),
                pkey: PartitionKey(key),
                is_in_file: policy.filed_partition(key).is_some(),
                is_ordered: ordered.is_some(),
                ipoib: group.is_some(),
                mtu: (ordered.and_then(|it| it.settings.mtu))
                    .or(group.and_then(|it| it.mtu.bytes()))
                    .unwrap_or(Group::DEFAULT_MTU),
                mbps: (ordered.and_then(|it| it.settings.mbps))
                    .or(group.map(|it| it.rate.mbps()))
                    .unwrap_or(Group::DEFAULT_MBPS),
                sl: partition.sl,
                classes: classes.collect(),
                servers: Vec::from_iter(servers).iter().map(String::as_str).collect(),
                members,
            }
        });
        partitions.collect()
    }

    /// The cabled ports of adapters, without aggregation nodes.
    pub(crate) fn host_ports(&self) -> Vec<HostPort> {
        let nodes = self.subnet.nodes();
        let host = |(id, port): (PortId, &rsm_subnet::Port)| {
            let (node, place) = (&nodes[id.node], self.place(id));
            let is_a_host = node.info.node_type() == NodeType::ADAPTER
                && port.peer.is_some()
                && !is_aggregation_node(&place.name);
            is_a_host.then(|| HostPort {
                server: server(Some(&place.name), port.guid),
                place,
                port_guid: port.guid,
                system_guid: node.info.system_guid(),
                lid: port.info.lid().0,
                state: port.info.state(),
            })
        };
        nodes.end_ports().filter_map(host).collect()
    }
}

pub(super) fn title(name: &str, key: PKey) -> String {
    match name {
        "" => PartitionKey(key).to_string(),
        name => format!("\"{}\" ({})", Printable(name), PartitionKey(key)),
    }
}

fn server(description: Option<&str>, port: Guid) -> String {
    description
        .and_then(server_name)
        .map_or_else(|| port.to_string(), str::to_owned)
}
