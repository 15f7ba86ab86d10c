//! What `rsm ctl counters show` and `errors` print.

use std::collections::BTreeSet;
use std::fmt::Write;

use rsm_plugin::wire::Counter;
use rsm_plugin::{Host, LinkEnd};
use serde_json::{Map, Value, json};

use crate::congestion::{is_waiting, load};
use crate::errors::name;
use crate::port::Port;

pub(crate) const HELP: &str = "\
status       The last round
show NAME    The totals, rates and last changes of a node, a server, a hostlist or NODE:PORT
errors       The same for every port that has counted an error
rates        In JSON, the load, waits and errors of every port that has any
read         Begin a round now";

pub(crate) fn time(second: i64) -> String {
    jiff::Timestamp::from_second(second)
        .unwrap_or_default()
        .to_string()
}

fn place(host: &Host, end: LinkEnd) -> Value {
    json!({ "name": host.name_of(end.node).unwrap_or_default(), "node_guid": end.node.to_string(), "port": end.port })
}

pub(crate) fn as_json(
    host: &Host,
    ports: &[(LinkEnd, &Port)],
    drained: &BTreeSet<LinkEnd>,
) -> String {
    let describe = |&(end, port): &(LinkEnd, &Port)| {
        let counters = Counter::ALL.iter().filter_map(|&counter| {
            let tally = port.tally(counter)?;
            let fields = json!({
                "total": tally.total.saturating_mul(counter.scale()),
                "per_second": port.rate(counter),
                "changed": (tally.changed != 0).then(|| time(tally.changed.into())),
            });
            Some((counter.name().to_owned(), fields))
        });
        let far = port.link.map(|link| link.far);
        json!({
            "place": place(host, end),
            "far": far.map(|far| place(host, far)),
            "read_seconds_ago": port.read_at.map(|then| (host.now() - then).as_secs_f64()),
            "load": load(port),
            "is_failing": port.is_failing,
            "is_waiting": is_waiting(port),
            "is_drained": far.is_some_and(|far| drained.contains(&far.min(end))),
            "counters": Map::from_iter(counters),
        })
    };
    json!({ "ports": Vec::from_iter(ports.iter().map(describe)) }).to_string()
}

/// Brief enough to be asked of a whole fabric after each round.
pub(crate) fn rates<'a>(ports: impl Iterator<Item = (LinkEnd, &'a Port)>) -> String {
    let describe = |(end, port): (LinkEnd, &Port)| {
        let faults = || {
            Counter::ALL
                .iter()
                .copied()
                .filter(|counter| counter.is_error())
        };
        let totals = faults().filter_map(|counter| Some(port.tally(counter)?.total));
        let errors = totals.fold(0, u64::saturating_add);
        let rising: f64 = faults().filter_map(|counter| port.rate(counter)).sum();
        let [load, waits] =
            [load(port), port.rate(Counter::TransmitWait)].map(Option::unwrap_or_default);
        (load > 0.0 || waits > 0.0 || errors > 0).then(|| {
            let LinkEnd { node, port } = end;
            format!(
                r#"{{"node_guid":"{node}","port":{port},"load":{load:.4},"waits_per_second":{waits:.0},"errors_per_second":{rising:.3},"errors":{errors}}}"#
            )
        })
    };
    format!(
        r#"{{"ports":[{}]}}"#,
        Vec::from_iter(ports.filter_map(describe)).join(",")
    )
}

/// Counters that are 0 are left out.
pub(crate) fn as_text(host: &Host, ports: &[(LinkEnd, &Port)]) -> String {
    let mut text = String::new();
    for &(end, port) in ports {
        let far = port.link.map_or("no link".into(), |link| {
            format!("to {}", name(host, link.far))
        });
        let state = match (port.read_at, port.is_failing, is_waiting(port)) {
            (None, ..) => ", not read",
            (_, true, _) => ", failing",
            (_, _, true) => ", waiting",
            _ => "",
        };
        let _ = writeln!(text, "{}, {far}{state}", name(host, end));
        for &counter in Counter::ALL {
            let Some(tally) = port.tally(counter).filter(|tally| tally.total > 0) else {
                continue;
            };
            let total = tally.total.saturating_mul(counter.scale());
            let rate = port
                .rate(counter)
                .map_or(String::new(), |rate| format!("{rate:.1}/s"));
            let changed =
                (tally.changed != 0).then(|| format!("  last rose {}", time(tally.changed.into())));
            let _ = writeln!(
                text,
                "  {:<32}{total:>20}{rate:>20}{}",
                counter.name(),
                changed.unwrap_or_default()
            );
        }
    }
    text
}
