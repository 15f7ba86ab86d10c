//! Switches with fewer uplinks than their peers: those of the same tier and model.

use std::collections::BTreeMap;

use super::finding::{Flaw, FlawKind, commonest, counted, grouped, listed, tally};
use super::view::{Survey, whole};

struct Switch {
    id: usize,
    /// Each uplink's port, and where it leads.
    ports: Vec<u8>,
    far: Vec<usize>,
}

/// A count of uplinks that was meant.
struct Design<'a> {
    count: usize,
    holders: Vec<&'a Switch>,
    /// The commonest ports, and how many use just those.
    ports: (&'a [u8], usize),
    most_trunks: usize,
    /// The commonest count of other cables.
    load: usize,
}

/// Leaves first, since their servers lose the most.
pub(super) fn find(survey: &Survey<'_>, is_explained: &[bool]) -> Vec<Flaw> {
    let peers = survey.switches.iter().map(|&id| {
        let node = &survey.fabric.nodes[id];
        ((survey.tier[id], node.device_id, node.port_count()), id)
    });
    let mut flaws = Vec::new();
    for ((tier, ..), ids) in grouped(peers) {
        let rises = |&&id: &&usize| survey.trunks[id].iter().any(|&far| survey.tier[far] > tier);
        // At the top of a dragonfly, or in a torus, the cables that lead on are level.
        let is_level = 2 * ids.iter().filter(rises).count() <= ids.len();
        let switch = |&id: &usize| {
            let links = survey.fabric.nodes[id]
                .links()
                .map(|(port, link)| (port, link.peer.node));
            let leads_on = |&(_, far): &(u8, usize)| {
                far != id && survey.tier[far] >= tier + usize::from(!is_level)
            };
            let (ports, far) = links.filter(leads_on).unzip();
            Switch { id, ports, far }
        };
        let switches = Vec::from_iter(ids.iter().map(switch));
        let designs = designs(survey, &switches);
        let mut short = Vec::from_iter(switches.iter().filter_map(|switch| {
            let design = designs
                .iter()
                .rfind(|design| design.count >= switch.ports.len())?;
            (!is_explained[switch.id] && falls_short(survey, switch, design))
                .then_some((switch, design))
        }));
        short.sort_by_key(|(switch, design)| 1000 * switch.ports.len() / design.count);
        let by_id = BTreeMap::from_iter(switches.iter().map(|switch| (switch.id, switch)));
        // The rim of a mesh is long, and along it neighbours lack the same ports.
        let is_on_a_rim = |(switch, _): &&(&Switch, _)| {
            let mut neighbours = switch.far.iter().filter_map(|far| by_id.get(far));
            neighbours.any(|neighbour| neighbour.ports == switch.ports)
        };
        let is_a_mesh = 2 * short.iter().filter(is_on_a_rim).count() > short.len()
            && short.len().pow(2) >= 8 * switches.len();
        flaws.extend(short.into_iter().map(|(switch, design)| {
            let noun = if is_level {
                "links to other switches"
            } else {
                "uplinks"
            };
            Flaw {
                kind: FlawKind::FewUplinks,
                // A chain or a handful of switches has too little pattern to judge by.
                needs_action: !is_level || !is_a_mesh && design.count > 3 && switches.len() > 5,
                text: format!(
                    "{} has {} of the {} {noun} that its peers have",
                    survey.name(switch.id),
                    switch.ports.len(),
                    design.count
                ),
                cure: cure(survey, switch, design, &by_id),
                places: vec![whole(switch.id)],
                servers: survey.servers_below([switch.id]),
            }
        }));
    }
    flaws
}

/// Whether the gap is too wide for a few failed cables to be the likeliest cause.
fn is_far_below(count: usize, other: usize) -> bool {
    count + 2 <= other && 4 * count <= 3 * other
}

fn load(survey: &Survey<'_>, switch: &Switch) -> usize {
    survey.hosts[switch.id].len() + survey.trunks[switch.id].len() - switch.ports.len()
}

/// The highest first. Cables fail one by one, which leaves a slope of counts below each design.
fn designs<'a>(survey: &Survey<'_>, switches: &'a [Switch]) -> Vec<Design<'a>> {
    let by_count = grouped(switches.iter().map(|switch| (switch.ports.len(), switch)));
    let mut designs = Vec::<Design<'_>>::new();
    for (&count, holders) in by_count.iter().rev() {
        let one_more = by_count.get(&(count + 1)).map_or(0, Vec::len);
        let ports = commonest(holders.iter().map(|switch| &*switch.ports)).unwrap_or_default();
        let stands_apart = designs.last().is_none_or(|higher| {
            let is_planned = is_far_below(count, higher.count) && ports.1 > 1;
            4 * one_more <= holders.len() && (holders.len() >= higher.holders.len() || is_planned)
        });
        if holders.len() > 1 && stands_apart {
            let trunks = holders.iter().map(|switch| survey.trunks[switch.id].len());
            let loads = holders.iter().map(|switch| load(survey, switch));
            designs.push(Design {
                count,
                ports,
                most_trunks: trunks.max().unwrap_or(0),
                load: commonest(loads).unwrap_or_default().0,
                holders: holders.clone(),
            });
        }
    }
    designs
}

fn falls_short(survey: &Survey<'_>, switch: &Switch, design: &Design<'_>) -> bool {
    let (node, count) = (&survey.fabric.nodes[switch.id], switch.ports.len());
    let free = usize::from(node.port_count()) - node.links().count();
    let bundles = tally(&switch.far);
    let model = tally(&design.holders[0].far).len();
    let is_evenly_thinner = bundles.len() == model
        && model > 1
        && bundles.values().all(|cables| cables * model == count);
    let is_lightly_loaded = load(survey, switch) * design.count <= design.load * count;
    let is_a_design = is_far_below(count, design.count) && (is_evenly_thinner || is_lightly_loaded);
    // A neighbour that holds servers too, as a director's line card may, is in the same tier.
    let leads_on = |&&far: &&usize| survey.tier[far] >= survey.tier[switch.id];
    survey.trunks[switch.id].iter().filter(leads_on).count() < design.count
        && count + free >= design.count
        && survey.trunks[switch.id].len() < design.most_trunks
        && !is_a_design
}

/// Names the empty ports and where they should lead, as far as the peers agree.
fn cure(
    survey: &Survey<'_>,
    switch: &Switch,
    design: &Design<'_>,
    peers: &BTreeMap<usize, &Switch>,
) -> String {
    let (node, lacking) = (
        &survey.fabric.nodes[switch.id],
        design.count - switch.ports.len(),
    );
    let is_empty = |port: &&u8| node.ports[usize::from(**port)].link.is_none();
    let empty = Vec::from_iter(design.ports.0.iter().filter(is_empty));
    let own = tally(&switch.far);
    let neighbours = switch
        .far
        .first()
        .map_or(&[][..], |&far| &survey.trunks[far]);
    let twins = neighbours.iter().filter_map(|id| peers.get(id));
    let twins =
        twins.filter(|twin| twin.ports.len() == design.count && !switch.far.contains(&twin.id));
    let targets = twins.take(4).find_map(|twin| {
        let theirs = tally(&twin.far);
        let mut lacked = twin.far.clone();
        lacked.retain(|far| own.get(far) < theirs.get(far));
        lacked.dedup();
        let covers = own
            .iter()
            .all(|(far, cables)| theirs.get(far) >= Some(cables));
        covers.then(|| listed(lacked.into_iter().map(|far| survey.name(far))))
    });
    let mut cure = format!("reseat or replace {}", counted(lacking, "cable"));
    if empty.len() == lacking && 2 * design.ports.1 > design.holders.len() {
        cure += &format!(
            ", in port{} {}",
            if lacking == 1 { "" } else { "s" },
            listed(empty)
        );
    }
    targets.map_or(cure.clone(), |targets| format!("{cure}, to {targets}"))
}
