//! The commands that break and mend a served fabric.

use std::fmt::Write;
use std::time::Duration;

use rsm_topology::{End, Link, Pick};
use rsm_wire::{PortState, Printable, Speed, Width};

use super::counter_commands::{errors, model, ring, traffic};
use crate::{Conditions, Fault, Simulator};

/// A line for each command.
pub const COMMANDS: &str = "\
pull NODE:PORT            Pull a cable; with no port, all of the node's
restore NODE:PORT         Put it back
connect A:PORT to B:PORT  Lay a cable, in place of those in the two ports
reset NODE                Restart a node: it forgets its LIDs, keys and tables
off NODE                  Switch a node off, until it is reset
silence NODE              Stop its agent answering
heal NODE                 Let its agent answer again
mend                      Put every cable back, switch every node on, and heal them all
errors NODE:PORT COUNT    Add symbol errors: 500, or 20/s from now on, or receive_errors=500 for another counter
traffic A to B GBPS       Offer so many Gb/s from each of A to each of B; `traffic off` ends all
ring SERVERS GBPS         Offer so many Gb/s from each server to the next, rail by rail
counters NODE MODEL       Make its counters narrow, mixed, wide or redirecting
loss SHARE                Lose this share of all packets, such as 0.05 or 5%
duplicate SHARE           Deliver this share twice
delay TIME                Delay every packet, by 200us, 5ms or 1s, say
jitter TIME               Delay each by up to this much more, which reorders them
status                    Count ports, SMPs and losses, and name the Sets that devices refused
quit                      Stop the simulator
";

type Outcome<T = ()> = Result<T, String>;

/// What the command has to say, or `None` if it is `quit`.
pub(crate) fn run(simulator: &mut Simulator, line: &str) -> Outcome<Option<String>> {
    let line = line.trim();
    let (verb, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (verb, rest) = (verb.to_ascii_lowercase(), rest.trim());
    let topology = simulator.fabric().topology();
    let nodes = || {
        let nodes = topology.names().nodes(rest);
        nodes.map(Vec::into_iter).map_err(|error| error.to_string())
    };
    let mut conditions = simulator.conditions();
    match (verb.as_str(), rest) {
        ("quit" | "exit", "") => return Ok(None),
        ("status", "") => return Ok(Some(status(simulator))),
        ("mend", "") => mend(simulator),
        (_, "") => return Err(usage(&verb)),
        // The second names are ibsim's.
        ("pull" | "unlink", _) => change_cables(simulator, rest, Simulator::pull)?,
        ("restore" | "relink", _) => change_cables(simulator, rest, Simulator::restore)?,
        ("connect", _) => connect(
            simulator,
            rest.split_once(" to ").ok_or_else(|| usage(&verb))?,
        )?,
        ("reset", _) => nodes()?.for_each(|node| simulator.reset(node)),
        ("off", _) => nodes()?.for_each(|node| simulator.power_off(node)),
        ("silence", _) => nodes()?.for_each(|node| simulator.inject(node, Fault::Silent)),
        ("heal", _) => nodes()?.for_each(|node| simulator.heal(node)),
        ("errors", _) => errors(simulator, with_value(rest, &verb)?)?,
        ("counters", _) => model(simulator, with_value(rest, &verb)?)?,
        ("traffic", "off") => simulator.end_flows(),
        ("traffic", _) => {
            let (from, rest) = rest.split_once(" to ").ok_or_else(|| usage(&verb))?;
            traffic(simulator, from, with_value(rest, &verb)?)?;
        }
        ("ring", _) => ring(simulator, with_value(rest, &verb)?)?,
        ("loss", _) => conditions.loss = parse_share(rest)?,
        ("duplicate", _) => conditions.duplication = parse_share(rest)?,
        ("delay", _) => conditions.delay = parse_time(rest)?,
        ("jitter", _) => conditions.jitter = parse_time(rest)?,
        _ => return Err(usage(&verb)),
    }
    simulator.set_conditions(conditions);
    Ok(Some(String::new()))
}

/// A name, and the last word.
fn with_value<'a>(text: &'a str, verb: &str) -> Outcome<(&'a str, &'a str)> {
    text.rsplit_once(char::is_whitespace)
        .ok_or_else(|| usage(verb))
}

fn usage(verb: &str) -> String {
    let line = COMMANDS
        .lines()
        .find(|line| line.split(' ').next() == Some(verb));
    match line.and_then(|line| line.split("  ").next()) {
        Some(form) => format!("expected `{form}`"),
        None => format!(
            "`{}` is not a command here; `help` lists them",
            Printable(verb)
        ),
    }
}

fn change_cables(
    simulator: &mut Simulator,
    name: &str,
    change: fn(&mut Simulator, End) -> bool,
) -> Outcome {
    let topology = simulator.fabric().topology();
    let picks = topology.names().select(name);
    let mut ends = Vec::new();
    for Pick { node, port } in picks.map_err(|error| error.to_string())? {
        let ports = port.map_or(1..=topology.nodes[node].port_count(), |port| {
            port.max(1)..=port
        });
        ends.extend(ports.map(|port| End { node, port }));
    }
    match ends
        .into_iter()
        .filter(|&end| change(simulator, end))
        .count()
    {
        0 => Err(format!("{} has no cable", Printable(name))),
        _ => Ok(()),
    }
}

fn mend(simulator: &mut Simulator) {
    let fabric = simulator.fabric();
    let ends = fabric.topology().cables().map(|(end, _)| end);
    for end in Vec::from_iter(ends.filter(|&end| fabric.is_pulled(end))) {
        simulator.restore(end);
    }
    for node in 0..simulator.fabric().nodes.len() {
        simulator.heal(node);
        if !simulator.fabric().nodes[node].powered {
            simulator.reset(node);
        }
    }
}

/// The cable is as fast as one that it replaces.
fn connect(simulator: &mut Simulator, names: (&str, &str)) -> Outcome {
    let topology = simulator.fabric().topology();
    let find = |name: &str| {
        topology
            .find_end(name.trim())
            .map_err(|error| error.to_string())
    };
    let (end, peer) = (find(names.0)?, find(names.1)?);
    if end.port == 0 || peer.port == 0 || end == peer {
        return Err("a cable joins two different ports, each from 1 up".into());
    }
    let earlier = topology.port(end).link.or(topology.port(peer).link);
    let (width, speed) = earlier.map_or((Width::X4, Speed::EDR), |link| (link.width, link.speed));
    simulator.connect(end, Link { peer, width, speed });
    Ok(())
}

fn parse_share(text: &str) -> Outcome<f64> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| {
        format!(
            "`{}` is not a share from 0 to 1, or from 0% to 100%",
            Printable(text)
        )
    })
}

/// Reads a time of up to an hour, such as `200us`, `5ms` or `1.5s`.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let seconds = match (number.trim().parse::<f64>(), unit) {
        (Ok(number), "us" | "µs") => number / 1e6,
        (Ok(number), "ms") => number / 1e3,
        (Ok(number), "s") | (Ok(number @ 0.0), "") => number,
        _ => f64::NAN,
    };
    match seconds {
        0.0..=3600.0 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!(
            "`{}` is not a time of up to an hour, such as 200us, 5ms or 1s",
            Printable(text)
        )),
    }
}

fn status(simulator: &Simulator) -> String {
    let (fabric, counters) = (simulator.fabric(), simulator.counters());
    let ends = fabric
        .topology()
        .cables()
        .flat_map(|(end, link)| [end, link.peer]);
    let states = Vec::from_iter(ends.map(|end| fabric.port(end).info.state()));
    let ports = [
        PortState::ACTIVE,
        PortState::ARMED,
        PortState::INIT,
        PortState::DOWN,
    ]
    .map(|state| {
        format!(
            "{} {state}",
            states.iter().filter(|found| **found == state).count()
        )
    });
    let Conditions {
        loss,
        duplication,
        delay,
        jitter,
        ..
    } = simulator.conditions();
    let mut text = format!(
        "cabled ports: {}\n\
         SMPs: {} Get, {} Set, {} with a wrong M_Key; {} traps\n\
         packets: {} lost, {} discarded\n\
         conditions: loss {loss}, duplicate {duplication}, delay {delay:?}, jitter {jitter:?}\n",
        ports.join(", "),
        counters.all_smps() - counters.all_sets(),
        counters.all_sets(),
        counters.m_key_violations,
        counters.traps,
        counters.lost,
        counters.discarded,
    );
    for (reason, count) in &counters.refusals {
        let _ = writeln!(text, "refused {count} times: {reason}");
    }
    text
}
