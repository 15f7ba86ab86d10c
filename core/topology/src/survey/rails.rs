//! Servers that lack a rail which their peers have, or sit on the wrong one.
//!
//! A rail is an adapter's name in its server, such as `mlx5_2`. Peers have the same name but for
//! its digits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rsm_wire::Printable;

use super::finding::{Flaw, FlawKind, commonest, counted, grouped, listed, tally};
use super::view::Survey;
use crate::{End, Node};

/// How many of a family's commonest sets of rails may be the one that was meant.
const MOST_MODELS: usize = 8;

struct Server<'a> {
    name: &'a str,
    ports: BTreeMap<String, End>,
}

/// What an adapter's description holds after its server's name.
pub(super) fn device(node: &Node) -> &str {
    let description = node.description.trim();
    description
        .split_once(char::is_whitespace)
        .map_or("", |(_, rest)| rest.trim())
}

pub(super) fn family(server: &str) -> String {
    server
        .replace(|letter: char| letter.is_ascii_digit(), "")
        .to_lowercase()
}

pub(super) fn find(survey: &Survey<'_>) -> Vec<Flaw> {
    let nodes = &survey.fabric.nodes;
    let named = survey
        .host_ports
        .iter()
        .filter_map(|&end| Some((nodes[end.node].server()?, end)));
    let servers = Vec::from_iter(grouped(named).into_iter().filter_map(|(name, ends)| {
        let rail = |end: &End| match (Printable(device(&nodes[end.node])).to_string(), end.port) {
            (device, 1) if !device.is_empty() => (device, *end),
            (device, port) => (format!("{device} port {port}").trim().to_owned(), *end),
        };
        let ports = BTreeMap::from_iter(ends.iter().map(rail));
        // Two adapters of one name are in two servers that share a name.
        (ports.len() == ends.len()).then_some(Server { name, ports })
    }));
    let mut flaws = Vec::new();
    for members in grouped(servers.iter().map(|server| (family(server.name), server))).values() {
        let sets = members
            .iter()
            .map(|&server| (Vec::from_iter(server.ports.keys()), server));
        let mut sets = Vec::from_iter(grouped(sets));
        sets.sort_by_key(|(rails, holders)| Reverse((holders.len(), rails.len())));
        for (rails, holders) in &sets {
            let mut models = sets.iter().take(MOST_MODELS);
            match models
                .find(|model| falls_short((rails, holders.len()), (&model.0, model.1.len())))
            {
                Some((full, models)) => flaws.extend(missing(survey, holders, full, models)),
                None => flaws.extend(misplaced(survey, holders)),
            }
        }
    }
    flaws
}

/// Each is a set of rails, and how many servers have it. The more rails they lack, the rarer they
/// must be, or else they are another kind of server.
fn falls_short((own, count): (&[&String], usize), (full, models): (&[&String], usize)) -> bool {
    let shared = own.iter().filter(|rail| full.binary_search(rail).is_ok());
    let is_rare = match (2 * own.len()).cmp(&full.len()) {
        std::cmp::Ordering::Greater => count <= models,
        std::cmp::Ordering::Equal => 3 * count <= models,
        std::cmp::Ordering::Less => count == 1,
    };
    own.len() < full.len() && models >= 3 && is_rare && 2 * shared.count() > own.len()
}

/// One flaw for the servers that lack the same rails and share a leaf, as the cause may be one.
fn missing(
    survey: &Survey<'_>,
    short: &[&Server<'_>],
    full: &[&String],
    models: &[&Server<'_>],
) -> Vec<Flaw> {
    let own = &short[0].ports;
    let lacking = Vec::from_iter(full.iter().filter(|rail| !own.contains_key(**rail)));
    // Linux numbers adapters as it finds them, so a dead one may rename others.
    let is_renumbered = lacking.len() + own.len() > full.len();
    let Some(&anchor) = full.iter().find(|rail| own.contains_key(**rail)) else {
        return Vec::new();
    };
    let leaf = |server: &Server<'_>, rail: &String| survey.far(server.ports[rail]).node;
    let neighbours = grouped(models.iter().map(|model| (leaf(model, anchor), model)));
    let flaw = |(home, servers): (usize, Vec<&&Server<'_>>)| {
        let names = listed(servers.iter().map(|server| server.name));
        let verb = if servers.len() == 1 { "has" } else { "have" };
        let mut text = format!(
            "{names} {verb} {} of {}",
            own.len(),
            counted(full.len(), "rail")
        );
        let usual = neighbours
            .get(&home)
            .and_then(|models| commonest(models.iter().map(|model| leaf(model, lacking[0]))));
        let mut cure =
            "run ibstat there, and reseat or replace the cable or the adapter".to_owned();
        if !is_renumbered {
            text += &format!(", with no link on {}", listed(&lacking));
            match usual {
                Some((leaf, _)) => {
                    cure += &format!("; {} belongs on {}", lacking[0], survey.name(leaf))
                }
                None if servers.len() > 2 => {
                    cure = format!(
                        "see whether the leaf of that rail is off: no named server on {} has it",
                        survey.name(home)
                    );
                }
                None => {}
            }
        }
        Flaw {
            kind: FlawKind::MissingRail,
            needs_action: true,
            places: servers.iter().map(|server| server.ports[anchor]).collect(),
            servers: servers.iter().map(|server| server.name).collect(),
            text,
            cure,
        }
    };
    let by_leaf = grouped(short.iter().map(|server| (leaf(server, anchor), server)));
    by_leaf.into_iter().map(flaw).collect()
}

/// Among servers with the same rails, and only where most of their leaves keep rails apart.
fn misplaced(survey: &Survey<'_>, servers: &[&Server<'_>]) -> Vec<Flaw> {
    let rail_count = servers[0].ports.len();
    let ports = servers.iter().flat_map(|server| &server.ports);
    let by_leaf = grouped(ports.map(|(rail, &end)| (survey.far(end).node, (rail, end))));
    let (mut ordered, mut carried) = (0, BTreeMap::new());
    for (&leaf, ports) in &by_leaf {
        let mut rails = tally(ports.iter().map(|(rail, _)| *rail));
        let most = rails.values().copied().max().unwrap_or(0);
        rails.retain(|_, count| 3 * *count > most);
        if 2 * rails.len() <= rail_count && 4 * rails.values().sum::<usize>() >= 3 * ports.len() {
            ordered += ports.len();
            carried.insert(leaf, Vec::from_iter(rails.into_keys()));
        }
    }
    if 4 * ordered < 3 * rail_count * servers.len() {
        return Vec::new();
    }
    let flaw = |server: &&Server<'_>| {
        let strays = Vec::from_iter(server.ports.iter().filter_map(|(rail, &end)| {
            let rails = carried.get(&survey.far(end).node)?;
            (!rails.contains(&rail)).then_some((rail, end, rails))
        }));
        let texts = strays.iter().map(|(rail, end, rails)| {
            format!(
                "{rail} on {}, a leaf of {}",
                survey.port_name(survey.far(*end)),
                listed(*rails)
            )
        });
        let is_swap =
            matches!(*strays, [one, other] if one.2.contains(&other.0) && other.2.contains(&one.0));
        (!strays.is_empty()).then(|| Flaw {
            kind: FlawKind::WrongRail,
            needs_action: true,
            text: format!(
                "{} has {}",
                server.name,
                Vec::from_iter(texts).join("; and ")
            ),
            cure: match is_swap {
                true => "swap the two cables at the server".into(),
                false => "move each cable to a leaf of its own rail".into(),
            },
            places: strays.iter().map(|stray| stray.1).collect(),
            servers: [server.name].into_iter().collect(),
        })
    };
    servers.iter().filter_map(flaw).collect()
}
