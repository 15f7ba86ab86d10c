//! The metrics. Their names and labels are released: add to them, and never rename or remove one.
//!
//! Every label that can occur is there from the start, and none holds a user's text.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use rsm_engine::{Count, DropReason};
use rsm_manager::{Phase, ProblemKind, SweepKind};

use crate::api::{HostKind, Role, Status};

/// What [`page`] is.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The status in Prometheus's text format.
pub fn page(status: Status) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("rsm"), String::new());
    registry.register_collector(Box::new(Scrape(status)));
    prometheus_text::encode(&mut page, &registry).expect("a string takes any text");
    page
}

#[derive(Debug)]
struct Scrape(Status);

impl Collector for Scrape {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        unlabelled(&mut page, &self.0)?;
        labelled(&mut page, &self.0)?;
        let latencies = self.0.totals.engine.latencies();
        let bound = |bound| {
            if bound == f64::MAX {
                f64::INFINITY
            } else {
                bound
            }
        };
        let buckets = Vec::from_iter(
            latencies
                .buckets
                .iter()
                .map(|&(top, count)| (bound(top), count)),
        );
        let count = buckets.iter().map(|(_, count)| count).sum();
        let help = "From reading a request for the SA or a plugin to sending its reply.";
        page.encode_descriptor(
            "request_duration_seconds",
            help,
            None,
            MetricType::Histogram,
        )?
        .encode_histogram::<NoLabelSet>(
            latencies.sum.as_secs_f64(),
            count,
            &buckets,
            None,
        )
    }
}

/// A name that ends in `_total` is a counter's, and any other a gauge's.
fn family(
    page: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    label: &str,
    samples: &[(&str, f64)],
) -> fmt::Result {
    let counter = name.strip_suffix("_total");
    let kind = counter.map_or(MetricType::Gauge, |_| MetricType::Counter);
    let mut family = page.encode_descriptor(counter.unwrap_or(name), help, None, kind)?;
    for &(text, value) in samples {
        let labels = Vec::from_iter((!label.is_empty()).then_some((label, text)));
        let mut sample = family.encode_family(&labels)?;
        match counter {
            Some(_) => sample.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None),
            None if value.fract() == 0.0 => sample.encode_gauge(&(value as i64)),
            None => sample.encode_gauge(&value),
        }?;
    }
    Ok(())
}

fn count_of(status: &Status, kind: &str) -> f64 {
    status
        .problems
        .iter()
        .filter(|problem| problem.kind == kind)
        .count() as f64
}

#[rustfmt::skip]
fn unlabelled(page: &mut DescriptorEncoder<'_>, status: &Status) -> fmt::Result {
    let (manager, sa, engine) = (&status.totals.manager, &status.totals.sa, &status.totals.engine);
    let (last, flag) = (status.last_sweep.as_ref(), |is_so: bool| f64::from(u8::from(is_so)));
    let is_reloaded = count_of(status, HostKind::REFUSED_RELOAD.name) == 0.0;
    for (name, help, value) in [
        ("switches", "Switches in the subnet.", status.switches),
        ("host_ports", "Ports of adapters and routers in the subnet.", status.host_ports),
        ("links", "Cables in the subnet.", status.links),
        ("active_links", "Cables that are Active at both ends.", status.active_links),
        ("lids", "Unicast LIDs in use.", status.lids),
    ] {
        // A graph would show an old count as today's.
        let sample = status.fabric_is_current.then_some(("", value as f64));
        family(page, name, help, "", sample.as_slice())?;
    }
    [
        ("uptime_seconds", "Time since the start.", status.uptime_seconds),
        ("other_managers", "Other subnet managers known.", status.other_managers.len() as f64),
        ("last_reload_successful", "0 while the last reload stands refused.", flag(is_reloaded)),
        ("plugin_errors_total", "Failures, panics and stalls of plugins.", engine.get(Count::PluginErrors) as f64),
        ("last_sweep_whole", "1 if the last sweep with work to do set up every port.", flag(last.is_some_and(|sweep| sweep.whole))),
        ("last_sweep_seconds", "How long that sweep took.", last.map_or(0.0, |sweep| sweep.seconds)),
        ("routing_fallbacks_total", "Times that a chosen routing engine gave way to another.", manager.routing_fallbacks as f64),
        ("routes_withdrawn_total", "Table entries that a repair cleared for a moment, in place of a loop.", manager.routes_withdrawn as f64),
        ("table_blocks_written_total", "Blocks of unicast forwarding tables written.", manager.table_blocks as f64),
        ("smp_timeouts_total", "SMPs with no reply after every retry.", manager.timeouts as f64),
        ("retries_total", "Requests sent again.", engine.get(Count::Retries) as f64),
        ("traps_total", "Traps received.", manager.traps as f64),
        ("traps_ignored_total", "Traps from babbling devices.", manager.traps_ignored as f64),
        ("mads_received_total", "Messages of any kind received.", engine.get(Count::Received) as f64),
        ("sa_requests_total", "SA requests answered, with any status.", sa.answered as f64),
        ("sa_errors_total", "SA answers with an error status.", sa.errors as f64),
        ("sa_over_limit_total", "SA requests refused for passing a limit.", sa.over_limit as f64),
        ("sa_services", "Services registered.", sa.services as f64),
        ("sa_subscriptions", "Subscriptions to traps.", sa.subscriptions as f64),
        ("sa_alias_guids", "Alias GUIDs registered.", sa.alias_guids as f64),
        ("multicast_groups", "Multicast groups.", sa.groups as f64),
        ("multicast_group_capacity", "Multicast LIDs that every switch has room for.", sa.group_capacity as f64),
        ("multicast_members", "Memberships of multicast groups.", sa.members as f64),
        ("multicast_joins_refused_total", "Joins refused.", sa.joins_refused as f64),
    ]
    .into_iter()
    .try_for_each(|(name, help, value)| family(page, name, help, "", &[("", value)]))
}

#[rustfmt::skip]
fn labelled(page: &mut DescriptorEncoder<'_>, status: &Status) -> fmt::Result {
    let (manager, sa, reloads) = (&status.totals.manager, &status.totals.sa, status.totals.reloads);
    let counts = |counts: &[(&'static str, u64)]| Vec::from_iter(counts.iter().map(|&(text, count)| (text, count as f64)));
    let roles = [("discovering", Role::Discovering), ("standby", Role::Standby), ("master", Role::Master), ("not_active", Role::NotActive)];
    let roles = roles.map(|(text, role)| (text, u64::from(role == status.role)));
    let kinds = ProblemKind::ALL.iter().map(|kind| kind.name()).chain(HostKind::ALL.iter().map(|kind| kind.name));
    let mut kinds: Vec<&str> = kinds.collect();
    for kind in &status.totals.service_problem_kinds {
        if !kinds.contains(&&**kind) {
            kinds.push(kind);
        }
    }
    let sweeps = [(SweepKind::Heavy, manager.heavy_sweeps), (SweepKind::Light, manager.light_sweeps), (SweepKind::Repair, manager.repair_sweeps)];
    let phases = Phase::ALL.iter().map(|phase| {
        let mut reports = status.last_sweep.iter().flat_map(|sweep| &sweep.phases);
        (phase.name(), reports.find(|report| report.phase == phase.name()).map_or(0.0, |report| report.seconds))
    });
    let drops = DropReason::ALL.iter().map(|&reason| (reason.label(), status.totals.engine.dropped(reason) as f64));
    [
        ("build_info", "The version of rsm.", "version", vec![(&*status.version, 1.0)]),
        ("role", "1 for the role that this manager has.", "role", counts(&roles)),
        ("reloads_total", "Reloads of the configuration.", "result", counts(&[("accepted", reloads.accepted), ("refused", reloads.refused)])),
        ("problems", "What is wrong now; rsm status names each.", "kind", kinds.into_iter().map(|kind| (kind, count_of(status, kind))).collect()),
        ("sweeps_total", "Sweeps ended.", "kind", counts(&sweeps.map(|(kind, count)| (kind.name(), count)))),
        ("last_sweep_phase_seconds", "How long each phase of the last sweep took.", "phase", phases.collect()),
        ("smps_total", "SMP requests sent.", "method", counts(&[("get", manager.gets), ("set", manager.sets)])),
        ("dropped_total", "Messages and events not acted on, shed SA requests among them.", "reason", drops.collect()),
        ("sa_dropped_total", "SA requests that are due no answer.", "reason", counts(&[("bad_key", sa.dropped_bad_key), ("not_master", sa.dropped_not_master), ("unknown_lid", sa.dropped_unknown_lid)])),
        ("sa_reports_total", "Reports to subscribers.", "result", counts(&[("sent", sa.reports_sent), ("dropped", sa.reports_dropped)])),
    ]
    .into_iter()
    .try_for_each(|(name, help, label, samples)| family(page, name, help, label, &samples))
}
