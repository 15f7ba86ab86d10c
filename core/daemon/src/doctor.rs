//! One ranked list of all that is wrong: problems, flaws of the cabling, and weak options.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use rsm_config::{Config, Key};
use rsm_manager::ProblemKind;
use rsm_topology::{End, Flaw, FlawKind, GapKind, Servers, Survey, Topology, expand_hostlist};
use rsm_wire::Guid;

use crate::api::{Diagnosis, Finding, HostKind, Place, Problem, Role, Severity, Status};
use crate::fabric::Live;
use crate::state::cabling::Review;
use crate::tenants::Exposure;

/// What a fabric's cabling alone can show.
pub fn examine(fabric: &Topology) -> Diagnosis {
    let survey = fabric.survey();
    let flaws = survey.flaws().into_iter();
    ranked(
        fabric,
        &survey,
        flaws.map(|flaw| of_flaw(fabric, flaw)).collect(),
    )
}

pub(crate) fn examine_live(review: &Review, status: &Status, live: &Live) -> Diagnosis {
    let config = &live.policy.config;
    let (fabric, survey) = (&review.fabric, review.fabric.survey());
    let nodes = fabric.nodes.iter().enumerate();
    let nodes: HashMap<Guid, usize> = nodes.map(|(id, node)| (node.guid, id)).collect();
    let end = |place: &Place| {
        Some(End {
            node: *nodes.get(&place.node_guid)?,
            port: place.port,
        })
    };
    // One fault is one finding.
    let bereft = review.gaps.iter().flat_map(|gap| &gap.ports);
    let bereft: HashSet<usize> = bereft.map(|end| end.node).collect();
    let mut flaws = survey.flaws();
    flaws
        .retain(|flaw| flaw.kind != FlawKind::FewUplinks || !bereft.contains(&flaw.places[0].node));
    let lost = review.gaps.iter().filter(|gap| gap.kind == GapKind::Node);
    let hosts = |servers: &Servers| expand_hostlist(&servers.hostlist).unwrap_or_default();
    let stranded: HashSet<String> = lost.clone().flat_map(|gap| hosts(&gap.servers)).collect();
    flaws.retain(|flaw| {
        flaw.kind != FlawKind::MissingRail
            || stranded.is_empty()
            || !hosts(&flaw.servers)
                .iter()
                .all(|host| stranded.contains(host))
    });
    let slow = flaws
        .iter()
        .filter(|flaw| flaw.kind == FlawKind::SlowLink && flaw.needs_action);
    let slow: HashSet<End> = slow.flat_map(|flaw| flaw.places.clone()).collect();
    let is_told = |problem: &&Problem| {
        let place = problem.place.as_ref().and_then(end);
        problem.kind == ProblemKind::SlowLink.name() && place.is_some_and(|end| slow.contains(&end))
    };

    let behind = review.lost_behind();
    let lost: HashMap<String, &Servers> = lost
        .map(|gap| (Review::subject(gap), &gap.servers))
        .collect();
    // A cable that is out of use is in no snapshot, but its other end is remembered.
    let absent = review.gaps.iter().filter(|gap| gap.kind == GapKind::Cable);
    let absent =
        absent.flat_map(|gap| [(gap.ports[0], gap.ports[1]), (gap.ports[1], gap.ports[0])]);
    let absent: HashMap<End, End> = absent.collect();
    let is_cabled = |end: End| {
        let port = fabric.nodes[end.node].ports.get(usize::from(end.port));
        port.is_some_and(|port| port.link.is_some())
    };
    let of_problem = |problem: &Problem| {
        let remembered = problem
            .place
            .as_ref()
            .and_then(|near| absent.get(&end(near)?));
        let far = problem
            .far
            .clone()
            .or(remembered.map(|far| place(fabric, far)));
        let places = Vec::from_iter(problem.place.iter().chain(&far).cloned());
        let servers = match *Vec::from_iter(places.iter().filter_map(end)) {
            _ if lost.contains_key(&problem.subject) => lost[&problem.subject].clone(),
            // What hangs on a device that cannot be read is known only if it is remembered.
            [only] if only.port != 0 && !is_cabled(only) => {
                let gap = behind.get(&(fabric.nodes[only.node].guid, only.port));
                gap.map(|gap| gap.servers.clone()).unwrap_or_default()
            }
            [only] => survey.servers_behind(only),
            ref ends => survey.servers_below(ends.iter().map(|end| end.node)),
        };
        let far = far.filter(|_| problem.kind != HostKind::MISSING.name);
        let far = far.filter(|far| !problem.text.contains(&far.name));
        Finding {
            kind: problem.kind.clone(),
            severity: problem.severity,
            since: Some(problem.since),
            text: far.map_or(problem.to_string(), |far| {
                format!("{problem}; cabled to {far}")
            }),
            cure: problem.cure.clone(),
            places,
            servers,
        }
    };
    let problems = status.problems.iter().filter(|problem| !is_told(problem));
    let mut findings = Vec::from_iter(problems.map(of_problem));
    // A cable may have been reported from both its ends.
    let mut told = HashSet::new();
    findings.retain(|finding| match &*finding.places {
        [near, far] => {
            told.insert((finding.kind.clone(), near.clone(), far.clone()));
            !told.contains(&(finding.kind.clone(), far.clone(), near.clone()))
        }
        _ => true,
    });
    findings.sort_by_key(|finding| Reverse(finding.servers.count));
    for mut flaw in flaws {
        let is_accepted =
            |end: &End| review.accepted.contains(&end.node) && !bereft.contains(&end.node);
        let is_of_trunks = matches!(flaw.kind, FlawKind::SinglePoint | FlawKind::FewUplinks);
        if is_of_trunks && flaw.needs_action && flaw.places.iter().all(is_accepted) {
            flaw.needs_action = false;
            flaw.text += "; `rsm ctl expect` has accepted that";
        }
        findings.push(of_flaw(fabric, flaw));
    }
    findings.extend(live.exposure(None).map(open_default));
    findings.extend(no_standby(status).into_iter().chain(default_keys(config)));
    ranked(fabric, &survey, findings)
}

/// Keeps the order within each severity.
fn ranked(fabric: &Topology, survey: &Survey<'_>, mut findings: Vec<Finding>) -> Diagnosis {
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let lacking = findings
        .iter()
        .filter(|finding| finding.kind == FlawKind::MissingRail.name());
    let (servers, unnamed_adapters) = survey.census();
    Diagnosis {
        needs_action: findings
            .iter()
            .any(|finding| finding.severity > Severity::Advice),
        switches: fabric.switches().count(),
        servers,
        unnamed_adapters,
        servers_lacking_rails: lacking.map(|finding| finding.servers.count).sum(),
        findings,
    }
}

fn place(fabric: &Topology, end: &End) -> Place {
    let node = &fabric.nodes[end.node];
    Place::new(node.label(), node.guid, end.port)
}

fn of_flaw(fabric: &Topology, flaw: Flaw) -> Finding {
    Finding {
        kind: flaw.kind.name().into(),
        severity: match (flaw.needs_action, flaw.kind) {
            (false, _) => Severity::Advice,
            (true, FlawKind::Split) => Severity::Error,
            (true, _) => Severity::Warning,
        },
        since: None,
        places: flaw.places.iter().map(|end| place(fabric, end)).collect(),
        servers: flaw.servers,
        text: flaw.text,
        cure: flaw.cure,
    }
}

fn advice(kind: &str, text: String, cure: String) -> Finding {
    Finding {
        kind: kind.into(),
        severity: Severity::Advice,
        since: None,
        places: Vec::new(),
        servers: Servers::default(),
        text,
        cure,
    }
}

fn open_default(exposure: Exposure) -> Finding {
    Finding {
        severity: match exposure.needs_action {
            true => Severity::Warning,
            false => Severity::Advice,
        },
        servers: exposure.servers,
        ..advice("open_default", exposure.text, exposure.cure)
    }
}

fn no_standby(status: &Status) -> Option<Finding> {
    // One that has handed over shows as not active, and still takes over after a failure.
    let stands_by = |role| matches!(role, Role::Standby | Role::NotActive);
    let is_alone = !status
        .other_managers
        .iter()
        .any(|other| stands_by(other.role));
    is_alone.then(|| {
        advice(
            "no_standby",
            "no other manager stands by, so if this one stops, no fault is repaired and no host can join".into(),
            "start rsm on a second server, with the same files and a lower priority".into(),
        )
    })
}

fn default_keys(config: &Config) -> Option<Finding> {
    let keys = [
        (
            "sm_key",
            config.sm_key.is_public() && config.allowed_sm_guids.is_none(),
            "become master",
        ),
        (
            "m_key",
            config.m_key.unwrap_or(Key::NONE).is_public(),
            "configure any port",
        ),
    ];
    let weak = keys.into_iter().filter(|(_, is_weak, _)| *is_weak);
    let (names, risks): (Vec<_>, Vec<_>) = weak.map(|(name, _, risk)| (name, risk)).unzip();
    let (names, risks) = (names.join(" and "), risks.join(", or "));
    (!names.is_empty()).then(|| {
        advice(
            "default_keys",
            format!("with the default {names}, root on any server can {risks}"),
            format!("set a private {names} in the options of every manager"),
        )
    })
}
