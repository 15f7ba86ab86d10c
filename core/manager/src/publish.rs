//! Makes the next snapshot from the nodes that have changed, and tells what differs from the last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_routing::Routing;
use rsm_subnet::{KnownManager, Node, NodeId, PassiveLock, Port, PortId, Subnet, Switch};

use crate::api::{Census, Event, Place};
use crate::model::{self, Model, PortKey, Standing};
use crate::want::lids::lmc_of;

#[derive(Default)]
pub(crate) struct Publisher {
    pub(crate) lock: PassiveLock,
    pub(crate) census: Census,
    /// Whether the last snapshot was of this model, and in this role.
    pub(crate) is_current: bool,
    pub(crate) published_at: Duration,
}

pub(crate) struct View<'a> {
    pub(crate) model: &'a Model,
    pub(crate) policy: &'a Policy,
    pub(crate) routing: Option<&'a Routing>,
    /// A master's snapshot holds what is set up; any other's holds all that was found.
    pub(crate) is_masters: bool,
}

impl Publisher {
    /// The first event is the snapshot. A role's first snapshot has no other.
    pub(crate) fn publish(
        &mut self,
        view: &View,
        changed: &BTreeSet<NodeId>,
        managers: Vec<KnownManager>,
    ) -> Vec<Event> {
        let last = self.lock.current();
        let goes_on = std::mem::replace(&mut self.is_current, true);
        let old = if goes_on {
            Arc::clone(&last)
        } else {
            Arc::default()
        };
        let mut new = Subnet::clone(&old);
        changed.iter().for_each(|&id| new.put(id, view.node(id)));
        (new.local, new.prefix) = (view.model.local, view.policy.config.subnet_prefix);
        (new.managers, new.generation) = (managers, last.generation + 1);
        let new = Arc::new(new);
        self.lock.publish(Arc::clone(&new));

        let [before, after] = [&old, &new].map(|subnet| Part::of(subnet, changed));
        let census = if goes_on {
            self.census
        } else {
            Census::default()
        };
        self.census = after.add_to(census, &before);
        let mut events = vec![Event::Published(Arc::clone(&new))];
        if goes_on {
            events.extend(before.beyond(&after, view.policy, false));
            events.extend(after.beyond(&before, view.policy, true));
        }
        events
    }
}

impl View<'_> {
    fn shows(&self, id: PortId) -> bool {
        let model = self.model;
        model.port(id).is_some()
            && (model.local == Some(model.end_port_of(id))
                || model.standing(id) == Standing::Serving
                || !self.is_masters && model.switch(id.node).is_none_or(|switch| switch.is_read))
    }

    fn node(&self, id: NodeId) -> Option<Node> {
        let device = self.model.get(id)?;
        let port = |number: u8| {
            let port = device
                .port(number)
                .filter(|_| self.shows(id.port(number)))?;
            let aliases = port
                .aliases
                .iter()
                .filter_map(|(&block, held)| Some((block, *held.confirmed()?)));
            // A LID that is held by mistake is another port's, which must not lose it here.
            let mut info = *port.info.last();
            if self.is_masters && port.lid.is_unicast() {
                info.set_lid(port.lid);
                info.set_lmc(lmc_of(self.model, &self.policy.config, id.port(number)));
            }
            Some(Port {
                guid: port.guid,
                info,
                peer: port.peer.filter(|&far| self.shows(far)),
                pkeys: port.keys.last().clone(),
                guid_blocks: aliases.collect(),
                sl_to_vl: *port.lane_map.last(),
                vl_arbitration: port.arbitration.last().clone(),
            })
        };
        let ports = Vec::from_iter((0..=device.info.port_count()).map(port));
        let levels = |routing: &Routing| {
            Some(Arc::clone(
                &routing.service_levels.as_ref()?[routing.fabric.find(device.guid())?],
            ))
        };
        let switch = device.switch.as_ref().map(|switch| Switch {
            info: *switch.info.last(),
            table: Arc::clone(switch.table.last()),
            service_levels: self.routing.and_then(levels),
            multicast: Arc::clone(switch.cells.last()),
        });
        let (info, description) = (device.info, device.description);
        ports.iter().any(Option::is_some).then_some(Node {
            info,
            description,
            ports,
            switch,
        })
    }
}

/// What some nodes of a snapshot have.
struct Part<'a> {
    subnet: &'a Subnet,
    /// The Active ones, with the lower end first.
    links: BTreeMap<[PortKey; 2], [PortId; 2]>,
    end_ports: Vec<PortId>,
    census: Census,
}

impl<'a> Part<'a> {
    fn of(subnet: &'a Subnet, ids: &BTreeSet<NodeId>) -> Self {
        let nodes = subnet.nodes();
        let (mut links, mut end_ports, mut census) = (Vec::new(), Vec::new(), Census::default());
        for (id, node) in ids.iter().filter_map(|&id| Some((id, nodes.get(id)?))) {
            census.switches += usize::from(node.is_switch());
            for (number, port) in node.end_ports() {
                census.host_ports += usize::from(number != 0);
                census.lids += port.lids().count();
                end_ports.push(id.port(number));
            }
            for (number, port) in node.known_ports() {
                let near = id.port(number);
                let Some(far) = port
                    .peer
                    .filter(|&far| near < far || !ids.contains(&far.node))
                else {
                    continue;
                };
                census.links += 1;
                if port.is_active() && nodes.port(far).is_some_and(Port::is_active) {
                    let mut keys = [near, far].map(|end| (nodes[end.node].guid(), end.number));
                    keys.sort();
                    links.push((keys, [near.min(far), near.max(far)]));
                }
            }
        }
        census.active_links = links.len();
        Self {
            subnet,
            links: links.into_iter().collect(),
            end_ports,
            census,
        }
    }

    /// The totals, where this part takes the place of `old`.
    fn add_to(&self, total: Census, old: &Self) -> Census {
        let count = |of: fn(&Census) -> usize| of(&total) + of(&self.census) - of(&old.census);
        Census {
            switches: count(|it| it.switches),
            host_ports: count(|it| it.host_ports),
            links: count(|it| it.links),
            active_links: count(|it| it.active_links),
            lids: count(|it| it.lids),
        }
    }

    /// An event for each link and end port that this part has in use and the other has not.
    fn beyond(&self, other: &Self, policy: &Policy, up: bool) -> impl Iterator<Item = Event> {
        let place = move |end: PortId| -> Place {
            let node = &self.subnet.nodes()[end.node];
            model::place(policy, (node.guid(), end.number), &node.description)
        };
        let links = self
            .links
            .iter()
            .filter(|(keys, _)| !other.links.contains_key(*keys));
        let ports = self
            .end_ports
            .iter()
            .filter_map(|&end| Some((end, self.subnet.port(end)?)));
        let ports = ports.filter(|(_, port)| other.subnet.port_by_guid(port.guid).is_none());
        (links.map(move |(_, ends)| Event::Link {
            ends: ends.map(place),
            up,
        }))
        .chain(ports.map(move |(end, port)| Event::Port {
            place: place(end),
            guid: port.guid,
            lid: port.info.lid(),
            up,
        }))
    }
}
