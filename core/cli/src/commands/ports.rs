//! `rsm ports`.

use std::io::{self, Write};
use std::process::ExitCode;

use rsm_engine::{Error, ErrorKind, PortAttributes};
use rsm_plugin::LinkLayer;
use rsm_wire::Capabilities;
use serde_json::{Value, json};

use crate::args::attach::TransportArgs;
use crate::args::port_menu::{has, obstacle, rate, table};

/// List the local ports, with the GUID that -g takes
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a JSON array, with one object for each port
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    transport: TransportArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (.., ports) = args.transport.start()?;
    if ports.is_empty() {
        let error = Error::new(ErrorKind::NotFound, "there is no InfiniBand adapter");
        return Err(args.transport.explain(error, ErrorKind::NotFound));
    }
    let text = match args.json {
        true => format!("{:#}\n", Value::from_iter(ports.iter().map(as_json))),
        false => table(&ports),
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn as_json(port: &PortAttributes) -> Value {
    let link_layer = match port.link_layer {
        LinkLayer::InfiniBand => "InfiniBand",
        LinkLayer::Ethernet => "Ethernet",
        _ => "other",
    };
    json!({
        "adapter": port.adapter,
        "port": port.number,
        "port_guid": port.port_guid.to_string(),
        "node_guid": port.node_guid.to_string(),
        "node_type": port.node_type.to_string(),
        "link_layer": link_layer,
        "state": port.state.to_string(),
        "physical_state": port.physical_state.to_string(),
        "rate_mbps": rate(port).map(|rate| rate.mbps()),
        "lid": port.lid.0,
        "lmc": port.lmc,
        "sm_lid": port.sm_lid.0,
        "sm_sl": port.sm_sl,
        "gid_prefix": format!("{:#018x}", port.gid_prefix),
        "capability_mask": port.capability_mask,
        "is_sm": has(port, Capabilities::IS_SM),
        "allows_manager": obstacle(port).is_none(),
        "issm_path": Some(&port.issm_path).filter(|path| !path.is_empty()),
    })
}
