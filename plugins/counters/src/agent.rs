//! The performance agents: one for each switch, and one for each port of any other node.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_plugin::wire::{Address, Capabilities2, CounterSupport, Guid, Lid, NodeType, PortState};
use rsm_plugin::{Host, LinkEnd, Subnet, SubnetPort};

use crate::port::{Link, Port};
use crate::settings::Settings;

/// How long the totals of a node that has left are kept, so that they outlast its restart.
const ABSENCE: Duration = Duration::from_secs(3600);

pub(crate) struct Agent {
    /// The node, and the port that has the LID.
    pub(crate) end: LinkEnd,
    pub(crate) name: String,
    pub(crate) port_guid: Guid,
    pub(crate) lid: Lid,
    pub(crate) has_fec_modes: bool,
    pub(crate) support: Option<CounterSupport>,
    pub(crate) redirection: Option<Address>,
    pub(crate) ports: Vec<Port>,
    pub(crate) is_present: bool,
    pub(crate) seen_at: Duration,
    /// In its last round.
    pub(crate) was_silent: bool,
    pub(crate) has_refused: bool,
}

impl Agent {
    pub(crate) fn is_switch(&self) -> bool {
        self.end.port == 0
    }

    pub(crate) fn end_of(&self, port: &Port) -> LinkEnd {
        LinkEnd {
            port: port.number,
            ..self.end
        }
    }
}

/// In the order of their ends.
#[derive(Default)]
pub(crate) struct Agents(pub(crate) Vec<Agent>);

fn link_of(guids: &[Guid], port: &SubnetPort, owner: &SubnetPort) -> Option<Link> {
    let (node, number) = port.peer.filter(|_| port.state >= PortState::INIT)?;
    Some(Link {
        far: LinkEnd {
            node: *guids.get(node as usize)?,
            port: number,
        },
        width: port.info.width_active(),
        speed: port.info.speed(&owner.info),
    })
}

impl Agents {
    /// Takes up the nodes, LIDs and cables of a snapshot.
    pub(crate) fn follow(&mut self, host: &Host, subnet: &Subnet<'_>, settings: &Settings) {
        let now = host.now();
        let absent = |agent: Agent| {
            (
                agent.end,
                Agent {
                    is_present: false,
                    ..agent
                },
            )
        };
        let mut agents = BTreeMap::from_iter(self.0.drain(..).map(absent));
        let nodes = Vec::from_iter(subnet.nodes());
        let mut guids = vec![Guid(0); nodes.last().map_or(0, |node| node.index as usize + 1)];
        nodes
            .iter()
            .for_each(|node| guids[node.index as usize] = node.guid);
        for node in &nodes {
            let is_switch = node.node_type == NodeType::SWITCH;
            let owners = if is_switch {
                0..=0
            } else {
                1..=node.port_count
            };
            let owners = owners.filter_map(|number| subnet.port(node.index, number));
            let is_wanted = |owner: &SubnetPort| {
                is_switch || !settings.skips_adapters && owner.state == PortState::ACTIVE
            };
            for owner in owners.filter(|owner| owner.lid.is_unicast() && is_wanted(owner)) {
                let end = LinkEnd {
                    node: node.guid,
                    port: owner.number,
                };
                let numbers = if is_switch {
                    1..=node.port_count.min(254)
                } else {
                    owner.number..=owner.number
                };
                let agent = agents.entry(end).or_insert_with(|| Agent {
                    end,
                    name: String::new(),
                    port_guid: owner.guid,
                    lid: owner.lid,
                    has_fec_modes: false,
                    support: None,
                    redirection: None,
                    ports: numbers.map(Port::new).collect(),
                    is_present: true,
                    seen_at: now,
                    was_silent: false,
                    has_refused: false,
                });
                agent
                    .redirection
                    .take_if(|_| agent.lid != owner.lid || !settings.follows_redirection);
                agent.has_fec_modes = owner
                    .info
                    .valid_capabilities2()
                    .contains(Capabilities2::PORT_INFO_EXTENDED);
                agent.name = host.name_of(node.guid).unwrap_or_default();
                (agent.lid, agent.is_present, agent.seen_at) = (owner.lid, true, now);
                for port in &mut agent.ports {
                    let link = subnet
                        .port(node.index, port.number)
                        .and_then(|found| link_of(&guids, &found, &owner));
                    if std::mem::replace(&mut port.link, link) != link {
                        port.retrain();
                    }
                }
            }
        }
        let is_kept = |agent: &Agent| !settings.forgets_nodes || now < agent.seen_at + ABSENCE;
        self.0 = agents.into_values().filter(is_kept).collect();
    }

    fn position(&self, end: LinkEnd) -> Option<(usize, usize)> {
        let find = |end| self.0.binary_search_by_key(&end, |agent| agent.end).ok();
        let agent = find(LinkEnd { port: 0, ..end }).or_else(|| find(end))?;
        let ports = &self.0[agent].ports;
        Some((
            agent,
            ports
                .binary_search_by_key(&end.port, |port| port.number)
                .ok()?,
        ))
    }

    pub(crate) fn find(&self, end: LinkEnd) -> Option<(&Agent, &Port)> {
        self.position(end)
            .map(|(agent, port)| (&self.0[agent], &self.0[agent].ports[port]))
    }

    pub(crate) fn port_mut(&mut self, end: LinkEnd) -> Option<&mut Port> {
        self.position(end)
            .map(|(agent, port)| &mut self.0[agent].ports[port])
    }

    /// The ports of the agents that are in the subnet.
    pub(crate) fn ports(&self) -> impl Iterator<Item = (LinkEnd, &Port)> {
        let present = self.0.iter().filter(|agent| agent.is_present);
        present.flat_map(|agent| {
            agent
                .ports
                .iter()
                .map(move |port| (agent.end_of(port), port))
        })
    }
}
