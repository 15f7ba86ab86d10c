//! Lists what is wrong now, and logs what is newly wrong.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use rsm_config::Config;
use rsm_subnet::PortId;
use rsm_wire::{Rate, Width};

use crate::context::Context;
use crate::fabric::{CALM, Fabric, place};
use crate::inbox::{TRAP_LIMIT, TRAP_PERIOD};
use crate::{Event, Problem, ProblemKind};

/// The most new problems of one kind that a sweep names in the log.
const MOST_LOGGED: usize = 10;

/// Replaces the list, and says whether anything in it is new.
pub(crate) fn record(cx: &Context, mut problems: Vec<Problem>) -> bool {
    problems.sort();
    problems.dedup();
    let journal = &mut *cx.journal.borrow_mut();
    let new: Vec<_> = problems
        .iter()
        .filter(|problem| journal.problems.binary_search(problem).is_err())
        .collect();
    for alike in new.chunk_by(|a, b| a.kind == b.kind) {
        let level = match alike[0].kind {
            ProblemKind::Refused | ProblemKind::OverLimit => log::Level::Error,
            ProblemKind::SlowLink => log::Level::Info,
            _ => log::Level::Warn,
        };
        for problem in alike.iter().take(MOST_LOGGED) {
            log::log!(level, "{problem}");
        }
        if let more @ 1.. = alike.len().saturating_sub(MOST_LOGGED) {
            log::log!(
                level,
                "{more} more problems of that kind; `rsm status` lists them"
            );
        }
    }
    let any_new = !new.is_empty();
    if journal.problems != problems {
        cx.emit(Event::ProblemsChanged);
    }
    journal.problems = problems;
    any_new
}

pub(crate) fn cut_off() -> Problem {
    Problem {
        kind: ProblemKind::LocalLinkDown,
        place: None,
        far: None,
        cure: String::new(),
        text: "the manager's own port has no link, or does not answer; check its cable".to_owned(),
    }
}

/// All that the model shows, apart from babbling.
pub(crate) fn gather(cx: &Context) -> Vec<Problem> {
    let (fabric, policy, planner) = (cx.fabric.borrow(), cx.policy(), cx.planner.borrow());
    let at = |port, kind, text| Problem {
        kind,
        place: Some(place(&fabric.nodes, &policy, port)),
        far: fabric.nodes[port.node]
            .known_ports()
            .find(|(number, _)| *number == port.number)
            .and_then(|(_, port)| port.peer)
            .map(|far| place(&fabric.nodes, &policy, far)),
        cure: String::new(),
        text,
    };
    let mut problems: Vec<_> = cx.electorate.borrow().problems().collect();
    problems.extend(
        fabric
            .troubles
            .iter()
            .map(|(&port, trouble)| at(port, trouble.kind, trouble.text.clone())),
    );
    for port in fabric
        .damper
        .damped()
        .filter_map(|(guid, number)| Some(fabric.find(guid)?.port(number)))
    {
        let text = format!(
            "the link flaps; it stays out of use until it has been calm for {} s",
            CALM.as_secs()
        );
        problems.push(at(port, ProblemKind::Flapping, text));
    }
    let usual = LazyCell::new(|| usual_mbps(&fabric));
    for (id, node) in fabric.nodes.iter() {
        for (number, port) in node.known_ports() {
            let near = id.port(number);
            if let left_out @ 1.. = fabric.notes(near).keys_left_out {
                let text = format!(
                    "the P_Key table has no room for {left_out} of its keys; put the port in fewer partitions"
                );
                problems.push(at(near, ProblemKind::OverLimit, text));
            }
            if let Some(far) = port.peer.filter(|&far| near < far)
                && !(is_restricted(&fabric, [near, far]) && mbps(&fabric, near) >= *usual)
                && let Some(text) = slowness(&fabric, &policy.config, near, far)
            {
                let far = place(&fabric.nodes, &policy, far);
                problems.push(at(
                    near,
                    ProblemKind::SlowLink,
                    format!("the link to {far} {text}"),
                ));
            }
        }
    }
    let warnings = planner.applied.iter().flat_map(|routing| &routing.warnings);
    let routing = warnings.chain(&planner.error).cloned();
    problems.extend(routing.map(|text| Problem {
        kind: ProblemKind::Routing,
        place: None,
        far: None,
        cure: String::new(),
        text,
    }));
    problems
}

/// Whether an end keeps some width or speed disabled. That is no fault, unless it leaves the link
/// slower than most.
fn is_restricted(fabric: &Fabric, ends: [PortId; 2]) -> bool {
    ends.map(|end| fabric.info(end)).iter().any(|info| {
        (
            info.width_enabled(),
            info.speed_enabled(),
            info.speed_ext_enabled(),
        ) != (
            info.width_supported(),
            info.speed_supported(),
            info.speed_ext_supported(),
        )
    })
}

fn mbps(fabric: &Fabric, port: PortId) -> u32 {
    fabric.nodes[port.node]
        .rate(port.number)
        .map_or(0, Rate::mbps)
}

/// The rate that most links have.
fn usual_mbps(fabric: &Fabric) -> u32 {
    let mut counts = BTreeMap::<u32, usize>::new();
    for (near, _) in fabric.nodes.links() {
        *counts.entry(mbps(fabric, near)).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
    commonest.map_or(0, |(mbps, _)| mbps)
}

fn slowness(fabric: &Fabric, config: &Config, near: PortId, far: PortId) -> Option<String> {
    let top_speed = |port| {
        fabric
            .info(port)
            .top_speed(&fabric.info(fabric.end_port_of(port)))
    };
    let (width, speed) = (
        fabric.info(near).width_active(),
        fabric.nodes[near.node].speed(near.number)?,
    );
    // Ports that could join their neighbours in an 8x or 12x link seldom do.
    let widths = [
        fabric.info(near).top_width(),
        fabric.info(far).top_width(),
        Width::X4,
    ];
    let best_width = widths.into_iter().min_by_key(|width| width.lanes())?;
    let best_speed = top_speed(near).min(top_speed(far));
    let is_narrow =
        width.lanes() < best_width.lanes() && matches!(config.force_link_width, 0 | 255);
    let is_slow = speed < best_speed
        && matches!(
            (config.force_link_speed, config.force_link_speed_ext),
            (0 | 15, 0 | 31)
        );
    (is_narrow || is_slow).then(|| {
        format!("runs at {width} {speed}, though both ends support {best_width} {best_speed}")
    })
}

pub(crate) fn babblers(cx: &Context) -> impl Iterator<Item = Problem> {
    let (subnet, policy) = (cx.lock.current(), cx.policy());
    let sources = cx.inbox.borrow_mut().traps.babblers(cx.now());
    sources.into_iter().map(move |lid| Problem {
        kind: ProblemKind::Babbling,
        far: None,
        cure: String::new(),
        place: subnet.port_by_lid(lid).map(|port| place(subnet.nodes(), &policy, port)),
        text: format!("LID {lid} sends more than {TRAP_LIMIT} traps in {} s; they are repressed, and wait their turn", TRAP_PERIOD.as_secs()),
    })
}
