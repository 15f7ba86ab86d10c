//! What `rsm show` prints.

use std::io::{Result, Write};

use rsm_daemon::api::{Job, JobLink, Shown, ShownNode};

use super::doctor::write_findings;
use super::status::write_kind;

/// Text shows this many of a port's keys and groups.
const SHOWN: usize = 8;

pub(super) fn write(out: &mut impl Write, shown: &Shown) -> Result<()> {
    match &shown.job {
        Some(job) => write_job(out, job),
        None => shown
            .nodes
            .iter()
            .try_for_each(|node| write_node(out, node)),
    }?;
    if !shown.absent.is_empty() {
        writeln!(out, "Absent:     {}", shown.absent.len())?;
        write_kind(
            out,
            "not in the fabric",
            "",
            &shown.absent,
            |absent| match &absent.last_seen_on {
                Some(place) => format!("{}: last seen on {place}", absent.name),
                None => format!("{}: never seen under this name", absent.name),
            },
        )?;
    }
    for (heading, report) in [("Counters:", &shown.counters), ("Changes:", &shown.history)] {
        match report.as_ref().and_then(|report| report.as_str()) {
            Some("") => writeln!(out, "{heading:<12}none")?,
            Some(text) => writeln!(
                out,
                "{heading}\n  {}",
                text.trim_end().replace('\n', "\n  ")
            )?,
            None => {}
        }
    }
    match shown.findings.len() {
        0 => writeln!(out, "Findings:   none"),
        count => writeln!(out, "Findings:   {count}"),
    }?;
    write_findings(out, &shown.findings)
}

fn write_node(out: &mut impl Write, node: &ShownNode) -> Result<()> {
    let kind = if node.is_switch {
        "Switch:"
    } else {
        "Adapter:"
    };
    writeln!(out, "{kind:<12}\"{}\" ({})", node.name, node.node_guid)?;
    for port in &node.ports {
        let lid = port.lid.map(|lid| format!("LID {lid}"));
        let cable = port
            .link
            .iter()
            .zip(&port.far)
            .map(|(link, far)| format!("{link} to {far}"));
        let facts = [port.state.clone()].into_iter().chain(lid).chain(cable);
        write!(
            out,
            "  port {:<5}{}",
            port.port,
            Vec::from_iter(facts).join(", ")
        )?;
        if !port.keys.is_empty() {
            write!(out, "; keys {}", some_of(&port.keys))?;
        }
        let groups = port
            .groups
            .iter()
            .map(|group| format!("{} ({:#06x})", group.mgid, group.mlid));
        if !port.groups.is_empty() {
            write!(
                out,
                "\n{:12}groups {}",
                "",
                some_of(&Vec::from_iter(groups))
            )?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn some_of(items: &[String]) -> String {
    match items.split_at_checked(SHOWN) {
        Some((shown, more)) if !more.is_empty() => {
            format!("{} and {} more", shown.join(" "), more.len())
        }
        _ => items.join(" "),
    }
}

fn write_job(out: &mut impl Write, job: &Job) -> Result<()> {
    writeln!(
        out,
        "Job:        servers {}, cables on their routes {}",
        job.servers, job.cables
    )?;
    let cable = |link: &JobLink| format!("{} -> {}, {}", link.from, link.to, link.link);
    write_kind(out, "slow", "", &job.slow, cable)?;
    let remark = ", by a ring through the servers in this order";
    write_kind(out, "shared", remark, &job.shared, |link| {
        format!("{} flows: {}", link.flows, cable(link))
    })?;
    if job.unrouted.is_empty() {
        return Ok(());
    }
    write_kind(out, "no route", "", &job.unrouted, |[from, to]| {
        format!("{from} -> {to}")
    })
}
