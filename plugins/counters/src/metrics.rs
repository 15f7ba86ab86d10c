//! The metrics, named and labelled as infiniband_exporter's are, so that its dashboards work.

use rsm_plugin::wire::{Counter, NodeType};
use rsm_plugin::{Host, Labels, Metrics};

use crate::agent::{Agent, Agents};
use crate::port::Port;

/// What the rounds have come to.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) rounds: u64,
    pub(crate) clears: u64,
    /// Of the last: how long it took, and when it ended, since 1970.
    pub(crate) seconds: f64,
    pub(crate) ended: f64,
    /// Its agents that were silent, and that refused: switches, and then adapters.
    pub(crate) silent: [usize; 2],
    pub(crate) refusing: [usize; 2],
}

pub(crate) const KINDS: [&str; 2] = ["switch", "hca"];

pub(crate) fn write(
    page: &mut Metrics,
    host: &Host,
    agents: &Agents,
    record: &Record,
    shows_absent: bool,
) {
    let none = Labels::default();
    page.family(
        "rsm_counters_round_seconds",
        "How long the last reading of every port took.",
    )
    .sample(&none, record.seconds);
    page.family("rsm_counters_rounds_total", "Readings of every port.")
        .sample(&none, record.rounds as f64);
    page.family(
        "rsm_counters_clears_total",
        "Requests that cleared counters which were about to stick.",
    )
    .sample(&none, record.clears as f64);
    let collectors = KINDS.map(|kind| Labels::new(&[("collector", kind)]));
    for (name, help, values) in [
        (
            "collect_errors",
            "Devices that refused a request in the last round.",
            record.refusing.map(|count| count as f64),
        ),
        (
            "collect_timeouts",
            "Devices that were silent in the last round.",
            record.silent.map(|count| count as f64),
        ),
        (
            "collector_duration_seconds",
            "How long the last round took.",
            [record.seconds; 2],
        ),
        ("last_execution", "When it ended.", [record.ended; 2]),
    ] {
        page.family(&format!("infiniband_exporter_{name}"), help);
        page.sample(&collectors[0], values[0])
            .sample(&collectors[1], values[1]);
    }
    for kind in KINDS {
        let is_shown = |agent: &&Agent| {
            agent.is_switch() == (kind == "switch") && (agent.is_present || shows_absent)
        };
        let shown = Vec::from_iter(agents.0.iter().filter(is_shown));
        write_ports(page, kind, &shown);
        write_names(page, host, kind, &shown);
    }
}

fn write_ports(page: &mut Metrics, kind: &str, agents: &[&Agent]) {
    let mut ports = Vec::<(Labels, &Port)>::new();
    for agent in agents {
        let guid = agent.port_guid.to_string();
        let labels =
            |port: &Port| Labels::new(&[("guid", &guid), ("port", &port.number.to_string())]);
        ports.extend(agent.ports.iter().map(|port| (labels(port), port)));
    }
    let mut family = |name: &str, help: &str, value: &dyn Fn(&Port) -> Option<f64>| {
        page.family(&format!("infiniband_{kind}_port_{name}"), help);
        for (labels, port) in &ports {
            if let Some(value) = value(port) {
                page.sample(labels, value);
            }
        }
    };
    for &counter in Counter::ALL {
        let total = |port: &Port| Some(port.tally(counter)?.total as f64 * counter.scale() as f64);
        family(
            &format!("{}_total", counter.name()),
            "A port's counter, summed over clears and resets.",
            &total,
        );
    }
    if kind == "switch" {
        family("rate_bytes_per_second", "The link's data rate.", &|port| {
            Some(port.link?.rates()[0] / 8.0)
        });
        family(
            "raw_rate_bytes_per_second",
            "The link's rate on the wire.",
            &|port| Some(port.link?.rates()[1] / 8.0),
        );
        family("state", "1 if the port has a link.", &|port| {
            Some(u8::from(port.link.is_some()).into())
        });
    }
}

fn write_names(page: &mut Metrics, host: &Host, kind: &str, agents: &[&Agent]) {
    let names = Vec::from_iter(
        agents
            .iter()
            .map(|agent| [agent.port_guid.to_string(), agent.name.clone()]),
    );
    let all = || agents.iter().zip(&names);
    page.family(
        &format!("infiniband_{kind}_info"),
        "A device's name and LID.",
    );
    for (agent, [guid, name]) in all() {
        page.sample(
            &Labels::new(&[
                ("guid", guid),
                (kind, name),
                ("lid", &agent.lid.0.to_string()),
            ]),
            1.0,
        );
    }
    if kind == "switch" {
        page.family(
            "infiniband_switch_up",
            "1 if the switch answered in the last round.",
        );
        for (agent, [guid, name]) in all() {
            let is_up = agent.is_present && !agent.was_silent;
            page.sample(
                &Labels::new(&[("guid", guid), (kind, name)]),
                u8::from(is_up).into(),
            );
        }
    } else {
        for (which, name) in ["rate", "raw_rate"].into_iter().enumerate() {
            page.family(
                &format!("infiniband_hca_{name}_bytes_per_second"),
                "The link's rate.",
            );
            for (link, guid) in
                all().filter_map(|(agent, [guid, _])| Some((agent.ports.first()?.link?, guid)))
            {
                page.sample(&Labels::new(&[("guid", guid)]), link.rates()[which] / 8.0);
            }
        }
    }
    page.family(
        &format!("infiniband_{kind}_uplink_info"),
        "What a port's cable leads to.",
    );
    let Some(subnet) = host.subnet() else { return };
    // By index: each node's name and type, since most are the far end of many cables.
    let mut peers = Vec::new();
    for node in subnet.nodes() {
        peers.resize(node.index as usize, (String::new(), ""));
        let kind = if node.node_type == NodeType::SWITCH {
            "SW"
        } else {
            "CA"
        };
        peers.push((host.name_of(node.guid).unwrap_or_default(), kind));
    }
    for (agent, [guid, name]) in all() {
        let Some(own) = subnet.port_by_guid(agent.port_guid) else {
            continue;
        };
        for port in &agent.ports {
            let peer = subnet
                .port(own.node, port.number)
                .and_then(|port| port.peer);
            let Some(far) = peer.and_then(|(node, number)| subnet.port(node, number)) else {
                continue;
            };
            let (far_name, far_kind) = &peers[far.node as usize];
            let labels = Labels::new(&[
                ("guid", guid),
                ("port", &port.number.to_string()),
                (kind, name),
                ("uplink", far_name),
                ("uplink_guid", &far.guid.to_string()),
                ("uplink_type", far_kind),
                ("uplink_port", &far.number.to_string()),
                ("uplink_lid", &far.lid.0.to_string()),
            ]);
            page.sample(&labels, 1.0);
        }
    }
}
