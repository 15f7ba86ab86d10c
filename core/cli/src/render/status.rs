//! What `rsm status`, `--once` and `--dry-run` print.

use std::io::{Result, Write};

use rsm_daemon::api::{Change, Healing, HostKind, Problem, Status, Sweep};

/// Text shows this many items of each kind. JSON has them all.
const SHOWN: usize = 20;

pub(super) fn write(out: &mut impl Write, status: &Status) -> Result<()> {
    if let Some(changes) = &status.changes {
        writeln!(out, "Dry run:    nothing was written")?;
        write_fabric(out, status)?;
        write_steering(out, status)?;
        write_problems(out, &status.problems)?;
        return write_changes(out, changes);
    }
    writeln!(
        out,
        "Role:       {}, priority {}, on port {} with LID {}",
        status.role, status.priority, status.port_guid, status.lid
    )?;
    write_fabric(out, status)?;
    write_steering(out, status)?;
    writeln!(out, "Groups:     {} for multicast", status.multicast_groups)?;
    if let Some(sweep) = &status.last_sweep {
        write_sweep(out, sweep)?;
    }
    write_problems(out, &status.problems)
}

fn write_fabric(out: &mut impl Write, status: &Status) -> Result<()> {
    if status.other_managers.is_empty() {
        writeln!(out, "Managers:   no other")?;
    }
    for (index, other) in status.other_managers.iter().enumerate() {
        let heading = if index == 0 { "Managers:" } else { "" };
        writeln!(
            out,
            "{heading:<12}{}, priority {}, on {} with LID {}",
            other.role, other.priority, other.place, other.lid
        )?;
    }
    let counts = format!(
        "switches {}, host ports {}, LIDs {}, active links {} of {}",
        status.switches, status.host_ports, status.lids, status.active_links, status.links
    );
    match status.fabric_seconds_ago {
        None => writeln!(out, "Fabric:     {counts}"),
        Some(_) if status.switches + status.host_ports == 0 => {
            writeln!(out, "Fabric:     not known")
        }
        Some(ago) => writeln!(
            out,
            "Fabric:     not current, as only a master follows it and its problems\n{:12}{ago:.0} s ago: {counts}",
            ""
        ),
    }?;
    let Some(routing) = &status.routing else {
        return Ok(());
    };
    let lanes = (routing.lanes != 1).then(|| format!(" on {} lanes", routing.lanes));
    writeln!(
        out,
        "Routing:    {}{}: {}",
        routing.engine,
        lanes.unwrap_or_default(),
        routing.why
    )
}

/// Only what there is to say.
fn write_steering(out: &mut impl Write, status: &Status) -> Result<()> {
    write_healing(out, status.healing)?;
    for (index, drain) in status.drains.iter().enumerate() {
        let heading = if index == 0 { "Drained:" } else { "" };
        writeln!(out, "{heading:<12}{drain}, since {:.0}", drain.since.0)?;
    }
    match status.jobs {
        0 => Ok(()),
        count => writeln!(out, "Jobs:       {count}, which `rsm job list` shows"),
    }
}

fn write_healing(out: &mut impl Write, healing: Option<Healing>) -> Result<()> {
    match healing {
        Some(healing @ (Healing::Moving { .. } | Healing::Blocked { .. })) => {
            writeln!(out, "Healing:    {healing}")
        }
        _ => Ok(()),
    }
}

fn write_sweep(out: &mut impl Write, sweep: &Sweep) -> Result<()> {
    let outcome = if sweep.whole { "" } else { ", incomplete" };
    let ago = sweep.seconds_ago.unwrap_or_default();
    writeln!(
        out,
        "Last sweep: {}, {:.3} s, {} Gets and {} Sets{outcome}; {ago:.0} s ago",
        sweep.kind, sweep.seconds, sweep.gets, sweep.sets
    )?;
    sweep.phases.iter().try_for_each(|phase| {
        let (name, milliseconds) = (phase.phase.replace('_', " "), phase.seconds * 1e3);
        writeln!(
            out,
            "  {name:<12}{milliseconds:>10.1} ms{:>9} SMPs",
            phase.smps
        )
    })
}

pub(super) fn write_problems(out: &mut impl Write, problems: &[Problem]) -> Result<()> {
    match problems.len() {
        0 => writeln!(out, "Problems:   none"),
        count => writeln!(out, "Problems:   {count}"),
    }?;
    for alike in problems.chunk_by(|a, b| (&a.kind, a.severity) == (&b.kind, b.severity)) {
        let severity = format!(", {}", alike[0].severity);
        write_kind(out, &alike[0].kind, &severity, alike, |problem| {
            // What is missing is not cabled, and its text names the end that is expected.
            let far = problem.far.iter();
            let far = far.filter(|_| problem.kind != HostKind::MISSING.name);
            let far = far.map(|far| format!("; cabled to {far}"));
            let cure = Some(&problem.cure).filter(|cure| !cure.is_empty());
            let cure = cure.map(|cure| format!("\n      cure: {cure}"));
            let more: String = far.chain(cure).collect();
            format!("{problem}\n      since {:.0}{more}", problem.since.0)
        })?;
    }
    Ok(())
}

fn write_changes(out: &mut impl Write, changes: &[Change]) -> Result<()> {
    match changes.len() {
        0 => writeln!(out, "Changes:    none"),
        count => writeln!(out, "Changes:    {count} that rsm would make as master"),
    }?;
    let show = |change: &Change| format!("{}: {}", change.place, change.text);
    let mut kinds = changes.chunk_by(|a, b| a.kind == b.kind);
    kinds.try_for_each(|alike| write_kind(out, &alike[0].kind, "", alike, show))
}

pub(super) fn write_kind<T>(
    out: &mut impl Write,
    kind: &str,
    remark: &str,
    items: &[T],
    show: impl Fn(&T) -> String,
) -> Result<()> {
    writeln!(
        out,
        "  {} ({}){remark}",
        kind.replace('_', " "),
        items.len()
    )?;
    for item in items.iter().take(SHOWN) {
        writeln!(out, "    {}", show(item))?;
    }
    match items.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "    and {more} more, which --json lists"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn healing_is_shown_while_routes_move_or_cannot() {
        for (json, line) in [
            (r#"{"state":"settled"}"#, ""),
            (r#"{"state":"unjudged"}"#, ""),
            (
                r#"{"state":"moving","done":64,"total":612,"share":0.364}"#,
                "Healing:    64 of 612 LIDs done, from 36% of a cold start's bandwidth\n",
            ),
            (
                r#"{"state":"blocked","share":0.94}"#,
                "Healing:    stopped at 94% of a cold start's bandwidth, with no safe step left\n",
            ),
        ] {
            let mut out = Vec::new();
            super::write_healing(&mut out, serde_json::from_str(json).unwrap()).unwrap();
            assert_eq!(String::from_utf8(out).unwrap(), line);
        }
    }
}
