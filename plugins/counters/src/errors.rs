//! Judges errors by their rate, against what the link's speed allows.
//!
//! Each port has a bucket that errors fill and its allowance empties. So a burst and a steady trickle
//! are both found, and the problem ends within an hour of the last error.

use std::time::Duration;

use rsm_plugin::wire::Counter;
use rsm_plugin::{Finding, Host, LinkEnd, Severity, log};

use crate::agent::Agents;
use crate::port::Port;
use crate::settings::Settings;

/// A port is failing once it is this many seconds of its allowance ahead, and this many errors.
const FAILING_SECONDS: f64 = 600.0;
const FEWEST_ERRORS: f64 = 10.0;
/// Errors of unknown age are a warning from here on, where a 16-bit counter is about to stick.
const MANY_OLD_ERRORS: u64 = 0xC000;
const HOUR: Duration = Duration::from_secs(3600);
/// The ports whose rises are told in one round.
const MOST_NOTES: usize = 100;

/// A port as people name it.
pub(crate) fn name(host: &Host, end: LinkEnd) -> String {
    let name = host
        .name_of(end.node)
        .unwrap_or_else(|| end.node.to_string());
    format!("\"{name}\" port {}", end.port)
}

/// What the cable did to the signal. One fault shows in each of the first three, and errors that
/// came from an earlier link count in none.
fn damage(count: impl Fn(Counter) -> u64) -> u64 {
    let seen = [
        Counter::SymbolErrors,
        Counter::ReceiveErrors,
        Counter::FecUncorrectable,
    ];
    let seen = seen.map(&count).into_iter().max().unwrap_or(0);
    [Counter::LinkRecoveries, Counter::IntegrityErrors]
        .map(count)
        .into_iter()
        .fold(seen, u64::saturating_add)
}

/// The errors in a second that a port is forgiven.
pub(crate) fn allowance(port: &Port, settings: &Settings) -> f64 {
    let bits = port.link.map_or(0.0, |link| link.rates()[0]);
    (bits * settings.error_rate).max(FEWEST_ERRORS / FAILING_SECONDS)
}

pub(crate) fn judge(port: &mut Port, settings: &Settings, now: Duration) {
    port.old_errors.take_if(|(_, since)| now > *since + HOUR);
    if !port.is_fresh {
        return;
    }
    let has_retrained =
        std::mem::take(&mut port.has_retrained) || port.rise(Counter::LinkDowns) > 0;
    let limit = allowance(port, settings) * FAILING_SECONDS;
    let most = limit * HOUR.as_secs_f64() / FAILING_SECONDS;
    if port.seconds == 0.0 {
        let old = damage(|counter| port.tally(counter).map_or(0, |tally| tally.total));
        port.old_errors = (old as f64 > most).then_some((old, now));
    } else if has_retrained || port.link.is_none() {
        (port.excess, port.is_failing, port.old_errors) = (0.0, false, None);
    } else {
        let allowed = allowance(port, settings) * port.seconds;
        port.excess =
            (port.excess + damage(|counter| port.rise(counter)) as f64 - allowed).clamp(0.0, most);
        port.is_failing = port.excess > if port.is_failing { 0.0 } else { limit };
    }
}

/// The end of each failing cable at which more errors arrive, worst first.
pub(crate) fn failing_cables(agents: &Agents) -> Vec<(LinkEnd, LinkEnd)> {
    let mut failing = Vec::from_iter(agents.ports().filter_map(|(end, port)| {
        let far = port.link.filter(|_| port.is_failing)?.far;
        let other = agents
            .find(far)
            .map(|(_, other)| other)
            .filter(|other| other.is_failing);
        other
            .is_none_or(|other| (other.excess, end) < (port.excess, far))
            .then_some((port.excess, end, far))
    }));
    failing.sort_by(|a, b| b.0.total_cmp(&a.0));
    failing
        .into_iter()
        .map(|(_, end, far)| (end, far))
        .collect()
}

pub(crate) fn problem(
    agents: &Agents,
    host: &Host,
    settings: &Settings,
    (end, far): (LinkEnd, LinkEnd),
    fate: &str,
) -> Option<Finding> {
    let port = agents.find(end)?.1;
    let link = port.link?;
    let text = format!(
        "the cable to {} is failing: {} errors in all, {} of them in the last {:.0} s, where {}{} allows {:.0} an hour{fate}",
        name(host, far),
        damage(|counter| port.tally(counter).map_or(0, |tally| tally.total)),
        damage(|counter| port.rise(counter)),
        port.seconds.max(1.0),
        link.width,
        link.speed,
        link.rates()[0] * settings.error_rate * HOUR.as_secs_f64(),
    );
    let found = Finding::new("failing_link", Severity::Error, text).at(end, Some(far));
    Some(
        found.with_cure(
            "clean and reseat both ends of the cable, and replace it if the errors go on",
        ),
    )
}

pub(crate) fn old_errors<'a>(agents: &'a Agents, host: &'a Host) -> impl Iterator<Item = Finding> {
    agents
        .ports()
        .filter(|(_, port)| !port.is_failing)
        .filter_map(move |(end, port)| {
            let ((count, _), far) = (port.old_errors?, port.link?.far);
            let text = format!(
                "the cable to {} had {count} errors of unknown age when it was first read",
                name(host, far)
            );
            let severity = if count >= MANY_OLD_ERRORS {
                Severity::Warning
            } else {
                Severity::Advice
            };
            let found = Finding::new("old_errors", severity, text).at(end, Some(far));
            Some(
                found.with_cure(
                    "look at the cable; if more errors come, it is named as a failing link",
                ),
            )
        })
}

/// Tells the log and the other services which error counters rose in this round.
pub(crate) fn tell_rises(agents: &Agents, host: &Host, settings: &Settings) {
    let (mut told, mut waits_told) = (0, 0);
    for (end, port) in agents.ports().filter(|(_, port)| port.is_fresh) {
        let far = port.link.map(|link| link.far);
        let cable = || {
            far.map_or(String::new(), |far| {
                format!(", on the cable to {}", name(host, far))
            })
        };
        let wait = port.rise(Counter::TransmitWait);
        if settings.logged_wait.is_some_and(|limit| wait > limit) && waits_told < MOST_NOTES {
            waits_told += 1;
            log::warn!("{}: transmit_wait +{wait}{}", name(host, end), cable());
        }
        let errors = Counter::ALL
            .iter()
            .filter(|counter| counter.is_error() && port.rise(**counter) > 0);
        let rises = Vec::from_iter(
            errors.map(|&counter| format!("{} +{}", counter.name(), port.rise(counter))),
        );
        told += usize::from(!rises.is_empty());
        if rises.is_empty() || told > MOST_NOTES {
            continue;
        }
        let text = format!(
            "{} in {:.0} s{}",
            rises.join(", "),
            port.seconds.max(1.0),
            cable()
        );
        if settings.logs_errors {
            log::info!("{}: {text}", name(host, end));
        }
        // A note that finds no room is lost, and the totals still hold its errors.
        let _ = host.note(&Finding::new("counters", Severity::Advice, text).at(end, far));
    }
    if told > MOST_NOTES {
        let text = format!(
            "error counters rose on {} more ports; see `rsm ctl counters errors`",
            told - MOST_NOTES
        );
        let _ = host.note(&Finding::new("counters", Severity::Advice, text));
    }
}
