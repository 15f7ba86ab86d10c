//! Reads every port of a fabric and fills every forwarding table, through the `sim` transport.
//!
//! `cargo bench -p rsm-vendor-sim --bench smps -- [FABRIC]`

use std::error::Error;
use std::time::{Duration, Instant};

use rsm_plugin::{Binding, Port, Received};
use rsm_topology::{End, Topology};
use rsm_vendor_sim::{SharedSimulator, Simulator};
use rsm_wire::{Address, AttributeId, Class, DirectedPath, Lid, Method, Smp, Status, SwitchInfo};

fn main() -> Result<(), Box<dyn Error>> {
    let fabric = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let topology = Topology::load(fabric.as_deref().unwrap_or("ft3:48"))?;
    let origin = topology.default_end().ok_or("the fabric is empty")?;
    let nodes = reachable(&topology, origin);
    let top = Lid(nodes.len().min(Lid::LAST_UNICAST.0.into()) as u16);

    let port = SharedSimulator::new(Simulator::new(topology, 0)).open(origin);
    port.bind(&Binding::new(Class::SUBNET_DIRECTED, 1))?;
    let (start, mut sent) = (Instant::now(), 0u32);
    let mut ask = |smp: Smp| -> Result<(), Box<dyn Error>> {
        let mut reply = Smp::default();
        port.send(&Address::DIRECTED, smp.as_ref(), Duration::from_secs(1))?;
        sent += 1;
        match port.receive(reply.as_bytes_mut(), Duration::ZERO)? {
            Received::Mad { .. } if reply.status() == Status::SUCCESS => Ok(()),
            other => Err(format!("{other:?} with status {}", reply.status()).into()),
        }
    };
    for (path, ports, is_switch) in &nodes {
        for number in 1..=*ports {
            ask(Smp::directed(
                Method::GET,
                AttributeId::PORT_INFO,
                number.into(),
                path,
            ))?;
        }
        if *is_switch {
            let set = |attribute, modifier| Smp::directed(Method::SET, attribute, modifier, path);
            let info = SwitchInfo::default().with_linear_fdb_top(top);
            ask(set(AttributeId::SWITCH_INFO, 0).with_payload(info))?;
            for block in 0..=u32::from(top.0) / 64 {
                ask(set(AttributeId::LINEAR_FORWARDING_TABLE, block).with_data([1; 64]))?;
            }
        }
    }
    let rate = f64::from(sent) / start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak = peak.unwrap_or_default().trim();
    println!("{top} LIDs, {sent} SMPs, {rate:.0} a second, peak memory {peak}");
    Ok(())
}

/// The shortest path to each node, its port count, and whether it is a switch.
fn reachable(topology: &Topology, origin: End) -> Vec<(DirectedPath, u8, bool)> {
    let mut seen = vec![false; topology.nodes.len()];
    seen[origin.node] = true;
    let mut queue = std::collections::VecDeque::from([(origin.node, DirectedPath::LOCAL)]);
    let mut found = Vec::new();
    while let Some((index, path)) = queue.pop_front() {
        let node = &topology.nodes[index];
        found.push((path, node.port_count(), node.is_switch()));
        for (port, link) in node.links() {
            let forwards = node.is_switch() || origin == End { node: index, port };
            if forwards && !std::mem::replace(&mut seen[link.peer.node], true) {
                queue.extend(path.then(port).map(|path| (link.peer.node, path)));
            }
        }
    }
    found
}
