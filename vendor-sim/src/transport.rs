//! The `sim` transport: a fabric of its own, in the caller's process.

use std::time::Duration;

use rsm_plugin::{Error, ErrorKind, Options, PortAttributes, Result, Transport};
use rsm_topology::{End, Topology};

use crate::socket::commands;
use crate::{Conditions, SharedSimulator, SimPort, Simulator};

/// Each node that the option `node` names is a local adapter: `sim0`, `sim1` and so on.
pub struct SimTransport {
    simulator: SharedSimulator,
    /// Each local port, with its adapter's index.
    ports: Vec<(u32, End)>,
    is_bare: bool,
}

impl SimTransport {
    /// The fabric behind the ports, for a caller that wants to break or inspect it.
    pub fn simulator(&self) -> &SharedSimulator {
        &self.simulator
    }
}

/// Gives one of [`crate::socket::COMMANDS`] to the fabric of the `sim` transport that was started last.
pub fn command_newest(line: &str) -> Result<String, String> {
    let simulator = SharedSimulator::newest().ok_or("no simulator runs in this process")?;
    simulator.with(|simulator| simulator.command(line))
}

impl Simulator {
    /// Obeys one of [`crate::socket::COMMANDS`], and returns what that has to say.
    pub fn command(&mut self, line: &str) -> Result<String, String> {
        commands::run(self, line)?.ok_or_else(|| "this simulator ends only with its manager".into())
    }
}

impl Transport for SimTransport {
    type Port = SimPort;

    fn new(options: &Options) -> Result<Self> {
        let topology = Topology::load(options.require("fabric")?).map_err(invalid)?;
        let ports = local_ports(&topology, options.get("node"))?;
        let agentless = options.get("no_agent").map(|names| find(&topology, names));
        let mut simulator = Simulator::new(topology, options.number("seed")?.unwrap_or(0));
        simulator.set_conditions(conditions(options)?);
        for end in agentless.transpose()?.unwrap_or_default() {
            simulator.remove_agent(end);
        }
        Ok(Self {
            simulator: SharedSimulator::new(simulator),
            ports,
            is_bare: options.flag("bare")?,
        })
    }

    fn ports(&self) -> Result<Vec<PortAttributes>> {
        let describe = |&(index, end): &(u32, End)| {
            let mut attributes = self.simulator.with(|sim| sim.attributes(end));
            attributes.adapter_index = index;
            attributes.adapter = format!("sim{index}");
            attributes
        };
        Ok(self.ports.iter().map(describe).collect())
    }

    fn open(&self, wanted: &PortAttributes) -> Result<SimPort> {
        let is_wanted = |(index, end): &&(u32, End)| {
            format!("sim{index}") == wanted.adapter && end.port == wanted.number
        };
        let Some(&(index, end)) = self.ports.iter().find(is_wanted) else {
            let adapter = rsm_wire::Printable(&wanted.adapter);
            let message = format!("the simulator has no port {} on {adapter}", wanted.number);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let mut port = match self.is_bare {
            true => self.simulator.open_bare(end),
            false => self.simulator.open(end),
        };
        port.adapter = Some((index, wanted.adapter.clone()));
        Ok(port)
    }
}

fn invalid(error: impl std::error::Error) -> Error {
    Error::invalid(error.to_string())
}

fn find(topology: &Topology, names: &str) -> Result<Vec<End>> {
    topology.names().ports(names).map_err(invalid)
}

/// Every port of each named node, or only the port where one is named.
pub(crate) fn local_ports(topology: &Topology, names: Option<&str>) -> Result<Vec<(u32, End)>> {
    let ends = match names {
        Some(names) => find(topology, names)?,
        None => Vec::from_iter(topology.default_end()),
    };
    let mut ports = Vec::new();
    for (index, end) in (0..).zip(ends) {
        let node = &topology.nodes[end.node];
        let numbers = if node.is_switch() {
            0..=0
        } else if end.port == node.management_port() {
            1..=node.port_count()
        } else {
            end.port..=end.port
        };
        ports.extend(numbers.map(|port| (index, End { port, ..end })));
    }
    Ok(ports)
}

fn conditions(options: &Options) -> Result<Conditions> {
    let share = |key: &str| match options.parse::<f64>(key)?.unwrap_or(0.0) {
        share @ 0.0..=1.0 => Ok(share),
        _ => Err(Error::invalid(format!(
            "option {key}: expected a share from 0 to 1, such as 0.01"
        ))),
    };
    let time = |key: &str| -> Result<Duration> {
        let microseconds: u32 = options.number(key)?.unwrap_or(0);
        Ok(Duration::from_micros(microseconds.into()))
    };
    Ok(Conditions {
        loss: share("loss")?,
        duplication: share("duplication")?,
        delay: time("delay_us")?,
        jitter: time("jitter_us")?,
        agent_time: time("agent_time_us")?,
    })
}
