//! Drains and jobs, from the names that people give to nodes and ports.

use rsm_topology::{End, NameError, Topology};
use rsm_wire::{Guid, Printable};

use crate::{Intent, Job, JobError, Pattern};

/// Its text is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum NamedError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Job(#[from] JobError),
    #[error("{} has no cable to remove", Printable(.0))]
    NoCable(String),
    #[error("{} is a switch, and a job runs on hosts", Printable(.0))]
    NotAHost(String),
    #[error("expected a sender and a receiver, as in \"node01/mlx5_0 node02/mlx5_0\"")]
    NotAFlow,
    #[error("{}: {cause}", Printable(file))]
    OfFile { file: String, cause: JobError },
    #[error("{}:{line}: {cause}", Printable(file))]
    InFile {
        file: String,
        line: usize,
        cause: Box<NamedError>,
    },
}

impl Intent {
    /// Drains the switches and cables that these names stand for. A host stands for its cables.
    pub fn draining(topology: &Topology, names: &[String]) -> Result<Self, NamedError> {
        let (resolver, mut intent) = (topology.names(), Self::default());
        for name in names {
            for pick in resolver.select(name)? {
                let owner = &topology.nodes[pick.node];
                let ports = match pick.port {
                    None if owner.is_switch() => {
                        intent.drained_switches.insert(owner.guid);
                        continue;
                    }
                    None => owner.links().map(|(port, _)| port).collect(),
                    Some(port) => vec![port],
                };
                for port in ports {
                    let near = End {
                        node: pick.node,
                        port,
                    };
                    let link = topology.port(near).link;
                    let link = link.ok_or_else(|| NamedError::NoCable(name.clone()))?;
                    let ends = [near, link.peer].map(|end| (&topology.nodes[end.node], end.port));
                    let ends = ends.into_iter().filter(|end| end.0.is_switch());
                    intent
                        .drained_cables
                        .extend(ends.map(|(switch, port)| (switch.guid, port)));
                }
            }
        }
        Ok(intent)
    }
}

impl Job {
    /// The ranks follow the hostlist, and a server's rails the names of its adapters.
    pub fn of_hostlist(
        name: String,
        topology: &Topology,
        hostlist: &str,
        pattern: Pattern,
    ) -> Result<Self, NamedError> {
        let mut ends = topology.names().ports(hostlist)?;
        let node = |end: &End| &topology.nodes[end.node];
        if let Some(switch) = ends.iter().map(node).find(|node| node.is_switch()) {
            return Err(NamedError::NotAHost(switch.description.clone()));
        }
        let share_a_server =
            |a: &End, b: &End| node(a).server().is_some() && node(a).server() == node(b).server();
        let rails = |ends: &mut [End]| {
            ends.sort_by_key(|end| (node(end).description.len(), &node(end).description));
            ends.iter().map(|&end| topology.port(end).guid).collect()
        };
        let servers: Vec<Vec<Guid>> = ends.chunk_by_mut(share_a_server).map(rails).collect();
        Ok(Self::new(name, &servers, pattern)?)
    }

    /// `text` has a sender and a receiver on each line. `file` is for messages.
    pub fn of_text(
        name: String,
        topology: &Topology,
        file: &str,
        text: &str,
    ) -> Result<Self, NamedError> {
        let names = topology.names();
        let guid = |word| names.port(word).map(|end| topology.port(end).guid);
        let mut flows = Vec::new();
        for (line, text) in (1..).zip(text.trim_start_matches('\u{FEFF}').lines()) {
            let text = text.split('#').next().unwrap_or_default();
            let words = text.split(|c: char| c == ',' || c.is_whitespace());
            let flow = match Vec::from_iter(words.filter(|word| !word.is_empty()))[..] {
                [] => continue,
                [from, to] => guid(from)
                    .and_then(|from| Ok((from, guid(to)?)))
                    .map_err(NamedError::from),
                _ => Err(NamedError::NotAFlow),
            };
            flows.push(flow.map_err(|cause| NamedError::InFile {
                file: file.into(),
                line,
                cause: cause.into(),
            })?);
        }
        let file = file.into();
        Self::of_flows(name, flows).map_err(|cause| NamedError::OfFile { file, cause })
    }
}

/// The hosts that have any of these ports, in order and safe to print.
pub fn host_names(topology: &Topology, ports: impl IntoIterator<Item = Guid>) -> Vec<String> {
    let ports = std::collections::HashSet::<Guid>::from_iter(ports);
    let hosts = topology.hosts().map(|(_, node)| node);
    let hosts = hosts.filter(|node| node.ports.iter().any(|port| ports.contains(&port.guid)));
    let mut names = Vec::from_iter(hosts.map(|node| Printable(&node.description).to_string()));
    names.sort_unstable();
    names
}
