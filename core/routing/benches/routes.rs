//! Time, blocks and memory for routing and repair: `cargo bench -p rsm-routing [-- FABRIC...]`.

use std::error::Error;
use std::time::{Duration, Instant};

use rsm_routing::{
    Fabric, Job, Options, Pattern, Peer, Previous, Routing, job_bandwidths, quality, rank, route,
};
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

        show_orders(&name, &routing)?;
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

/// A ring job of 512 hosts from all over the fabric, and the ranking of the switches.
fn show_orders(name: &str, routing: &Routing) -> Result<(), Box<dyn Error>> {
    let mut servers = Vec::new();
    for switch in &routing.fabric.switches {
        for (port, peer) in switch.peers() {
            if let Peer::Host { guid, .. } = peer
                && !switch.weightless_ports.contains(&port)
            {
                servers.push(vec![guid]);
            }
        }
    }
    fastrand::Rng::with_seed(1).shuffle(&mut servers);
    let mut options = Options::default();
    options.intent.jobs.push(Job::new(
        String::new(),
        &servers[..servers.len().min(512)],
        Pattern::Ring,
    )?);
    let (fabric, start) = (Fabric::clone(&routing.fabric), Instant::now());
    let added = route(fabric, Previous::Own(routing), &options)?;
    let time = start.elapsed().as_secs_f64();
    let share = |of: &Routing| {
        job_bandwidths(&of.fabric, &of.tables, &options.intent.jobs).map(|jobs| jobs[0])
    };
    let (blocks, waves) = (
        added.waves.iter().map(Vec::len).sum::<usize>(),
        added.waves.len(),
    );
    println!(
        "| `{name}` | a ring job starts | {time:.4} s | {blocks} | {waves} | {:.3}, from {:.3} | |",
        share(&added)?,
        share(routing)?
    );
    if routing.tables.len() < 1000 {
        let start = Instant::now();
        let count = rank(routing).len();
        println!(
            "| `{name}` | {count} switches are ranked | {:.4} s | | | | |",
            start.elapsed().as_secs_f64()
        );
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
