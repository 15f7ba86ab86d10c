mod cabling;
mod compare;
mod generate;
mod layout;
mod names;
mod read;
mod survey;
mod write;

use rsm_topology::Topology;

/// Two switches, a dual-port adapter, a router, and parallel and loopback cables.
const DUMP: &str = include_str!("small.topo");

fn small() -> Topology {
    Topology::parse(DUMP, "small.topo").unwrap()
}
