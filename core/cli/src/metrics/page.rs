//! The metrics. Their names and labels are released: add to them, and never rename or remove one.
//!
//! Every label that can occur is there from the start, and none holds a user's text.

use std::fmt::Display;

use rsm_daemon::TroubleKind;
use rsm_engine::{Count, DropReason, Latencies};
use rsm_manager::{Phase, ProblemKind, SweepKind};
use rsm_wire::SmState;

use crate::process::Status;
use crate::render::{REFUSED_JOIN, REFUSED_RELOAD, problems, role_name};

#[derive(Default)]
struct Page(String);

impl Page {
    /// A name that ends in `_total` is a counter, and any other a gauge.
    fn heading(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.0 += &format!("# HELP rsm_{name} {help}\n# TYPE rsm_{name} {kind}\n");
    }

    fn plain(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help);
        self.0 += &format!("rsm_{name} {value}\n");
    }

    fn labelled<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (&'static str, V)>,
    ) {
        self.heading(name, help);
        for (text, value) in values {
            self.0 += &format!("rsm_{name}{{{label}=\"{text}\"}} {value}\n");
        }
    }

    fn histogram(&mut self, name: &str, help: &str, latencies: &Latencies) {
        self.0 += &format!("# HELP rsm_{name} {help}\n# TYPE rsm_{name} histogram\n");
        let mut total = 0;
        for &(bound, count) in &latencies.buckets {
            total += count;
            let bound = if bound == f64::MAX {
                "+Inf".into()
            } else {
                bound.to_string()
            };
            self.0 += &format!("rsm_{name}_bucket{{le=\"{bound}\"}} {total}\n");
        }
        let sum = latencies.sum.as_secs_f64();
        self.0 += &format!("rsm_{name}_sum {sum}\nrsm_{name}_count {total}\n");
    }
}

pub(super) fn render(status: &Status) -> String {
    let mut page = Page::default();
    for section in [process, fabric, sweeps, traffic, sa] {
        section(&mut page, status);
    }
    page.0
}

fn process(page: &mut Page, status: &Status) {
    let (daemon, reloads) = (&status.daemon, &status.reloads);
    page.labelled(
        "build_info",
        "The version of rsm.",
        "version",
        [(env!("CARGO_PKG_VERSION"), 1)],
    );
    page.plain(
        "uptime_seconds",
        "Time since the start.",
        daemon.uptime.as_secs_f64(),
    );
    let roles = [
        SmState::DISCOVERING,
        SmState::STANDBY,
        SmState::MASTER,
        SmState::NOT_ACTIVE,
    ];
    let roles = roles.map(|role| (role_name(role), u8::from(role == daemon.manager.role)));
    page.labelled(
        "role",
        "1 for the role that this manager has.",
        "role",
        roles,
    );
    page.plain(
        "other_managers",
        "Other subnet managers known.",
        daemon.manager.other_managers.len(),
    );
    let results = [("accepted", reloads.accepted), ("refused", reloads.refused)];
    page.labelled(
        "reloads_total",
        "Reloads of the configuration.",
        "result",
        results,
    );
    page.plain(
        "last_reload_successful",
        "0 while the last reload stands refused.",
        u8::from(reloads.error.is_none()),
    );
    page.plain(
        "plugin_errors_total",
        "Failures, panics and stalls of plugins.",
        daemon.engine.get(Count::PluginErrors),
    );
}

fn fabric(page: &mut Page, status: &Status) {
    let census = status.daemon.manager.census;
    page.plain("switches", "Switches in the subnet.", census.switches);
    page.plain(
        "host_ports",
        "Ports of adapters and routers in the subnet.",
        census.host_ports,
    );
    page.plain("links", "Cables in the subnet.", census.links);
    page.plain(
        "active_links",
        "Cables that are Active at both ends.",
        census.active_links,
    );
    page.plain("lids", "Unicast LIDs in use.", census.lids);
    let found = problems(status);
    let kinds = (ProblemKind::ALL.iter().map(|kind| kind.name()))
        .chain(TroubleKind::ALL.iter().map(|kind| kind.name()))
        .chain([REFUSED_JOIN, REFUSED_RELOAD]);
    let counts = kinds.map(|kind| (kind, found.iter().filter(|item| item.kind == kind).count()));
    page.labelled(
        "problems",
        "What is wrong now; rsm status names each.",
        "kind",
        counts,
    );
}

fn sweeps(page: &mut Page, status: &Status) {
    let manager = &status.daemon.manager;
    let counters = manager.counters;
    let kinds = [
        (SweepKind::Heavy.name(), counters.heavy_sweeps),
        (SweepKind::Light.name(), counters.light_sweeps),
        (SweepKind::Repair.name(), counters.repair_sweeps),
    ];
    page.labelled("sweeps_total", "Sweeps ended.", "kind", kinds);
    let last = manager.last_sweep.clone().unwrap_or_default();
    page.plain(
        "last_sweep_whole",
        "1 if the last sweep with work to do set up every port.",
        u8::from(last.whole),
    );
    page.plain(
        "last_sweep_seconds",
        "How long that sweep took.",
        last.took.as_secs_f64(),
    );
    let phases = Phase::ALL.iter().map(|&phase| {
        let report = last.phases.iter().find(|report| report.phase == phase);
        (
            phase.name(),
            report.map_or(0.0, |report| report.took.as_secs_f64()),
        )
    });
    page.labelled(
        "last_sweep_phase_seconds",
        "How long each of its phases took.",
        "phase",
        phases,
    );
    page.plain(
        "routing_fallbacks_total",
        "Times that a chosen routing engine gave way to another.",
        counters.routing_fallbacks,
    );
    page.plain(
        "table_blocks_written_total",
        "Blocks of unicast forwarding tables written.",
        counters.table_blocks,
    );
}

fn traffic(page: &mut Page, status: &Status) {
    let (counters, engine) = (status.daemon.manager.counters, &status.daemon.engine);
    page.labelled(
        "smps_total",
        "SMP requests sent.",
        "method",
        [("get", counters.gets), ("set", counters.sets)],
    );
    page.plain(
        "smp_timeouts_total",
        "SMPs with no reply after every retry.",
        counters.timeouts,
    );
    page.plain(
        "retries_total",
        "Requests sent again.",
        engine.get(Count::Retries),
    );
    page.plain("traps_total", "Traps received.", counters.traps);
    page.plain(
        "traps_ignored_total",
        "Traps from babbling devices.",
        counters.traps_ignored,
    );
    page.plain(
        "mads_received_total",
        "Messages of any kind received.",
        engine.get(Count::Received),
    );
    let drops = DropReason::ALL
        .iter()
        .map(|&reason| (reason.label(), engine.dropped(reason)));
    page.labelled(
        "dropped_total",
        "Messages and events not acted on, shed SA requests among them.",
        "reason",
        drops,
    );
    page.histogram(
        "request_duration_seconds",
        "From reading a request for the SA or a plugin to sending its reply.",
        &engine.latencies(),
    );
}

fn sa(page: &mut Page, status: &Status) {
    let sa = &status.daemon.sa;
    page.plain(
        "sa_requests_total",
        "SA requests answered, with any status.",
        sa.answered,
    );
    page.plain(
        "sa_errors_total",
        "SA answers with an error status.",
        sa.errors,
    );
    page.plain(
        "sa_over_limit_total",
        "SA requests refused for passing a limit.",
        sa.over_limit,
    );
    let drops = [
        ("bad_key", sa.dropped_bad_key),
        ("not_master", sa.dropped_not_master),
    ];
    page.labelled(
        "sa_dropped_total",
        "SA requests that are due no answer.",
        "reason",
        drops,
    );
    let reports = [("sent", sa.reports_sent), ("dropped", sa.reports_dropped)];
    page.labelled(
        "sa_reports_total",
        "Reports to subscribers.",
        "result",
        reports,
    );
    page.plain("sa_services", "Services registered.", sa.services);
    page.plain(
        "sa_subscriptions",
        "Subscriptions to traps.",
        sa.subscriptions,
    );
    page.plain("sa_alias_guids", "Alias GUIDs registered.", sa.alias_guids);
    page.plain("multicast_groups", "Multicast groups.", sa.groups);
    page.plain(
        "multicast_group_capacity",
        "Multicast LIDs that every switch has room for.",
        sa.group_capacity,
    );
    page.plain(
        "multicast_members",
        "Memberships of multicast groups.",
        sa.members,
    );
    page.plain(
        "multicast_joins_refused_total",
        "Joins refused.",
        sa.joins_refused,
    );
}
