//! Time, blocks and memory for routing and repair: `cargo bench -p rsm-routing [-- FABRIC...]`.

use std::error::Error;
use std::time::{Duration, Instant};

use rsm_routing::{Fabric, Options, Peer, Previous, Routing, quality, route};
use rsm_topology::{End, Topology};

/// In rising size, since the peak of memory only grows.
const FABRICS: [&str; 5] = ["ft3:24", "ft3:24,cut=0.02", "ft3:36", "ft3:48", "ft3:56"];

fn main() -> Result<(), Box<dyn Error>> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    names.retain(|name| !name.starts_with("--"));
    if names.is_empty() {
        names = FABRICS.map(String::from).into();
    }
    println!("| Fabric | Event | Time | Blocks | Waves | Bandwidth | Peak memory |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for name in names {
        let mut topology = Topology::load(&name)?;
        let whole = rsm_routing::fabric_of(&topology, 0)?;
        let mut routing = measure(&name, "fresh", &whole, Previous::None)?;

        let mut fewer = whole.clone();
        let mut ports = fewer
            .switches
            .iter_mut()
            .rev()
            .flat_map(|switch| &mut switch.ports);
        if let Some(host) = ports.find(|peer| matches!(peer, Peer::Host { .. })) {
            *host = Peer::None;
            let left = measure(&name, "a host leaves", &fewer, Previous::Own(&routing))?;
            measure(&name, "it returns", &whole, Previous::Own(&left))?;
        }

        let is_switch = |end: End| topology.nodes[end.node].is_switch();
        let trunks = topology
            .cables()
            .filter(|(near, link)| is_switch(*near) && is_switch(link.peer));
        let trunks: Vec<End> = trunks.map(|cable| cable.0).collect();
        if let Some(&end) = trunks.get(trunks.len() / 2 + 1) {
            topology.unlink(end);
            let cut = rsm_routing::fabric_of(&topology, 0)?;
            routing = measure(&name, "a cable fails", &cut, Previous::Own(&routing))?;
            measure(&name, "it returns", &whole, Previous::Own(&routing))?;
        }
    }
    Ok(())
}

/// Prints the best time of as many runs as start within a second.
fn measure(
    name: &str,
    event: &str,
    fabric: &Fabric,
    previous: Previous,
) -> Result<Routing, Box<dyn Error>> {
    let (first, mut best) = (Instant::now(), Duration::MAX);
    let routing = loop {
        let (fabric, start) = (fabric.clone(), Instant::now());
        let routing = route(fabric, previous, &Options::default())?;
        best = best.min(start.elapsed());
        if first.elapsed() > Duration::from_secs(1) {
            break routing;
        }
    };
    assert!(routing.verdict.is_sound(), "{name}: {:?}", routing.warnings);
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak: u64 = peak
        .ok_or("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    println!(
        "| `{name}` | {event} | {:.4} s | {} | {} | {:.3} | {} MiB |",
        best.as_secs_f64(),
        routing.waves.iter().map(Vec::len).sum::<usize>(),
        routing.waves.len(),
        quality(fabric, &routing.tables)?.random_bandwidth,
        peak / 1024,
    );
    Ok(routing)
}
