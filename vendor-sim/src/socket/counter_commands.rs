//! The commands that move port counters. Each takes its value from the end of the line, since a
//! name may hold spaces.

use rsm_topology::End;
use rsm_wire::{Counter, Printable};

use crate::{CounterModel, Simulator};

type Outcome<T = ()> = Result<T, String>;

fn amount(text: &str) -> Outcome<f64> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..=1e19).contains(number));
    number.ok_or_else(|| format!("`{}` is not a number from 0 up", Printable(text)))
}

pub(super) fn errors(simulator: &mut Simulator, (name, value): (&str, &str)) -> Outcome {
    let end = simulator.fabric().topology().find_end(name.trim());
    let end = end.map_err(|error| error.to_string())?;
    if end.port == 0 {
        return Err("name one of the switch's ports, as NODE:PORT".into());
    }
    let (wanted, value) = value
        .split_once('=')
        .unwrap_or((Counter::SymbolErrors.name(), value));
    let mut counters = Counter::ALL.iter().copied();
    let counter = counters
        .find(|counter| counter.name().eq_ignore_ascii_case(wanted))
        .ok_or_else(|| {
            let names =
                Vec::from_iter(Counter::ALL.iter().map(|counter| counter.name())).join(", ");
            format!(
                "`{}` is no counter; choose among {names}",
                Printable(wanted)
            )
        })?;
    let counts = |text| amount(text).map(|amount| amount / counter.scale() as f64);
    match value.strip_suffix("/s") {
        Some(rate) => simulator.set_count_rate(end, counter, counts(rate)?),
        None => simulator.count(end, counter, counts(value)? as u64),
    }
    Ok(())
}

pub(super) fn traffic(simulator: &mut Simulator, from: &str, (to, gbps): (&str, &str)) -> Outcome {
    let names = simulator.fabric().topology().names();
    let find = |name: &str| names.ports(name.trim()).map_err(|error| error.to_string());
    let (sources, targets, gbps) = (find(from)?, find(to)?, amount(gbps)?);
    const MOST_FLOWS: usize = 16_384;
    if sources.len() * targets.len() > MOST_FLOWS {
        return Err(format!("one command makes at most {MOST_FLOWS} flows"));
    }
    for &from in &sources {
        for &to in targets.iter().filter(|&&to| to != from) {
            let fabric = simulator.fabric();
            simulator.set_flow(fabric.owner(from), fabric.owner(to), gbps);
        }
    }
    Ok(())
}

pub(super) fn ring(simulator: &mut Simulator, (servers, gbps): (&str, &str)) -> Outcome {
    let (topology, gbps) = (simulator.fabric().topology(), amount(gbps)?);
    let ends = topology.names().ports(servers.trim());
    let ends = ends.map_err(|error| error.to_string())?;
    let server = |end: &End| topology.nodes[end.node].server_or_guid();
    let servers = Vec::from_iter(ends.chunk_by(|a, b| server(a) == server(b)));
    for rail in 0..servers.iter().map(|ports| ports.len()).max().unwrap_or(0) {
        let ports = Vec::from_iter(servers.iter().filter_map(|ports| ports.get(rail).copied()));
        for (&from, &to) in ports.iter().zip(ports.iter().cycle().skip(1)) {
            simulator.set_flow(from, to, gbps);
        }
    }
    Ok(())
}

pub(super) fn model(simulator: &mut Simulator, (name, model): (&str, &str)) -> Outcome {
    let model = match &*model.to_ascii_lowercase() {
        "narrow" => CounterModel::Narrow,
        "mixed" => CounterModel::Mixed,
        "wide" => CounterModel::Wide,
        "redirecting" => CounterModel::Redirecting,
        _ => return Err("the model is narrow, mixed, wide or redirecting".into()),
    };
    let nodes = simulator.fabric().topology().names().nodes(name.trim());
    for node in nodes.map_err(|error| error.to_string())? {
        simulator.set_counter_model(node, model);
    }
    Ok(())
}
