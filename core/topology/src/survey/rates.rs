//! Links that are slower than their peers: those between the same models, in the same role.

use rsm_wire::{Rate, Speed};

use super::finding::{Flaw, FlawKind, commonest, grouped, tally};
use super::rails::{device, family};
use super::view::Survey;
use crate::{End, Link};

/// So many alike may be a design.
const SEVERAL: usize = 3;

pub(super) fn find(survey: &Survey<'_>) -> Vec<Flaw> {
    let nodes = &survey.fabric.nodes;
    let role = |end: End| {
        let node = &nodes[end.node];
        let kind = node.server().map(|server| (family(server), device(node)));
        (survey.tier[end.node], node.device_id, kind)
    };
    let is_real = |(end, link): &(End, Link)| {
        let mut ends = [end.node, link.peer.node].into_iter();
        end.node != link.peer.node && !ends.any(|id| nodes[id].is_aggregation_node())
    };
    // Each from its lower end.
    let cables = survey.fabric.cables().filter(is_real).map(|(end, link)| {
        match survey.tier[end.node] <= survey.tier[link.peer.node] {
            true => (end, link),
            false => (link.peer, Link { peer: end, ..link }),
        }
    });
    let cables = Vec::from_iter(cables);
    let rate = |link: &Link| Rate::of_link(link.width, link.speed);
    let usual_speed = commonest(cables.iter().map(|(_, link)| link.speed.mbps()));
    let is_past_sdr = usual_speed.is_some_and(|(mbps, _)| mbps >= Speed::QDR.mbps());
    let is_wide = cables.iter().any(|(_, link)| link.width.lanes() > 1);
    let peers = cables.iter().map(|cable| {
        let mut roles = [role(cable.0), role(cable.1.peer)];
        roles.sort();
        (roles, cable)
    });
    let mut flaws = Vec::new();
    for peers in grouped(peers).values() {
        let counts = tally(peers.iter().map(|(_, link)| rate(link)));
        let (usual, most) = commonest(peers.iter().map(|(_, link)| rate(link))).unwrap_or_default();
        let model = peers.iter().find(|(_, link)| rate(link) == usual);
        let model = model.map(|(_, link)| link.rate_name()).unwrap_or_default();
        // The switch is an adapter's far end, and a trunk's lower one.
        let switch = |(end, link): &(End, Link)| {
            if nodes[end.node].is_switch() {
                end.node
            } else {
                link.peer.node
            }
        };
        let alike = grouped(
            peers
                .iter()
                .map(|&cable| ((switch(cable), rate(&cable.1)), cable)),
        );
        for ((switch, own), alike) in alike {
            let (count, link) = (counts[&own], alike[0].1);
            // What a link falls back to when it cannot train.
            let is_fallback = (link.width.lanes() == 1 && is_wide
                || link.speed == Speed::SDR && is_past_sdr)
                && (own < usual || count < SEVERAL);
            let why = match own < usual && SEVERAL * count <= most {
                true => format!("where {most} like it run at {model}"),
                false if is_fallback => "as a link does that failed to train".into(),
                false => continue,
            };
            let flaw = |cables: &[&(End, Link)], needs_action, what: String, cure: &str| Flaw {
                kind: FlawKind::SlowLink,
                needs_action,
                text: format!("{what} at {}, {why}", link.rate_name()),
                cure: cure.into(),
                places: cables
                    .iter()
                    .flat_map(|(end, link)| [*end, link.peer])
                    .collect(),
                servers: survey.servers_below(
                    cables
                        .iter()
                        .flat_map(|(end, link)| [end.node, link.peer.node]),
                ),
            };
            if alike.len() >= SEVERAL && !is_fallback {
                let what = format!("{} links of {} run", alike.len(), survey.name(switch));
                let cure =
                    "unless that is the design, look at the cables and the ports' enabled speeds";
                flaws.push(flaw(&alike, false, what, cure));
                continue;
            }
            flaws.extend(alike.iter().map(|&cable| {
                let [near, far] = [cable.0, cable.1.peer].map(|end| survey.port_name(end));
                flaw(
                    &[cable],
                    // One chip is sold at several speeds, so a large minority was bought that way.
                    is_fallback || count < SEVERAL || 10 * count <= most,
                    format!("the link from {near} to {far} runs"),
                    "reseat or replace the cable",
                )
            }));
        }
    }
    flaws
}
