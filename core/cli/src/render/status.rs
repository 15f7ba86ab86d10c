//! What `rsm status` and `--once` print.

use std::fmt;
use std::time::Duration;

use rsm_manager::{OtherManager, SweepReport};
use rsm_wire::Printable;
use serde::Serialize;

use super::{Item, Place, role_name, write_items};
use crate::process::Status;

/// The kinds of problem that neither the manager nor the daemon names.
pub(crate) const REFUSED_JOIN: &str = "refused_join";
pub(crate) const REFUSED_RELOAD: &str = "refused_reload";

#[derive(Serialize)]
pub(crate) struct StatusReport {
    version: &'static str,
    role: &'static str,
    port_guid: String,
    lid: u16,
    priority: u8,
    uptime_seconds: f64,
    #[serde(flatten)]
    fabric: Fabric,
    multicast_groups: usize,
    last_sweep: Option<Sweep>,
    problems: Vec<Item>,
}

/// What a dry run reports too.
#[derive(Serialize)]
pub(super) struct Fabric {
    other_managers: Vec<Manager>,
    switches: usize,
    host_ports: usize,
    links: usize,
    active_links: usize,
    lids: usize,
    routing: Option<Routing>,
}

#[derive(Serialize)]
struct Manager {
    role: &'static str,
    port_guid: String,
    lid: u16,
    priority: u8,
    place: Place,
}

#[derive(Serialize)]
struct Routing {
    engine: String,
    why: String,
    lanes: u8,
}

#[derive(Serialize)]
pub(super) struct Sweep {
    kind: &'static str,
    whole: bool,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds_ago: Option<f64>,
    gets: u64,
    sets: u64,
    phases: Vec<Phase>,
}

#[derive(Serialize)]
struct Phase {
    phase: &'static str,
    seconds: f64,
    smps: u64,
}

impl StatusReport {
    pub(crate) fn new(status: &Status) -> Self {
        let (daemon, manager) = (&status.daemon, &status.daemon.manager);
        let sweep = |sweep: &SweepReport| Sweep {
            seconds_ago: Some(seconds(
                daemon.uptime.saturating_sub(sweep.started + sweep.took),
            )),
            ..sweep.into()
        };
        Self {
            version: env!("CARGO_PKG_VERSION"),
            role: role_name(manager.role),
            port_guid: manager.guid.to_string(),
            lid: manager.lid.0,
            priority: manager.priority,
            uptime_seconds: seconds(daemon.uptime),
            fabric: manager.into(),
            multicast_groups: daemon.sa.groups,
            last_sweep: manager.last_sweep.as_deref().map(sweep),
            problems: problems(status),
        }
    }
}

/// Everything that is wrong now, kind by kind.
pub(crate) fn problems(status: &Status) -> Vec<Item> {
    let daemon = &status.daemon;
    let mut found: Vec<_> = daemon.manager.problems.iter().collect();
    found.sort();
    let in_fabric = found.into_iter().map(|problem| Item {
        kind: problem.kind.name(),
        place: problem.place.as_ref().map(Place::from),
        text: problem.text.clone(),
    });
    let joins = daemon
        .refused_joins
        .iter()
        .map(|join| (REFUSED_JOIN, join.to_string()));
    let troubles = daemon
        .troubles
        .iter()
        .map(|trouble| (trouble.kind.name(), trouble.text.clone()));
    let reload = status
        .reloads
        .error
        .clone()
        .map(|error| (REFUSED_RELOAD, error));
    let others = joins
        .chain(troubles)
        .chain(reload)
        .map(|(kind, text)| Item {
            kind,
            place: None,
            text: Printable(&text).to_string(),
        });
    in_fabric.chain(others).collect()
}

/// To the microsecond, which keeps the JSON short.
fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

impl From<&rsm_manager::Status> for Fabric {
    fn from(status: &rsm_manager::Status) -> Self {
        let manager = |other: &OtherManager| Manager {
            role: role_name(other.role),
            port_guid: other.guid.to_string(),
            lid: other.lid.0,
            priority: other.priority,
            place: (&other.place).into(),
        };
        let census = status.census;
        Self {
            other_managers: status.other_managers.iter().map(manager).collect(),
            switches: census.switches,
            host_ports: census.host_ports,
            links: census.links,
            active_links: census.active_links,
            lids: census.lids,
            routing: status.routing.as_ref().map(|routing| Routing {
                engine: Printable(&routing.engine).to_string(),
                why: Printable(&routing.why).to_string(),
                lanes: routing.lanes,
            }),
        }
    }
}

impl From<&SweepReport> for Sweep {
    fn from(sweep: &SweepReport) -> Self {
        let phases = sweep.phases.iter().map(|phase| Phase {
            phase: phase.phase.name(),
            seconds: seconds(phase.took),
            smps: phase.smps,
        });
        Self {
            kind: sweep.kind.name(),
            whole: sweep.whole,
            seconds: seconds(sweep.took),
            seconds_ago: None,
            gets: sweep.gets,
            sets: sweep.sets,
            phases: phases.collect(),
        }
    }
}

impl fmt::Display for StatusReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Role:       {}, priority {}, on port {} with LID {}",
            self.role.replace('_', " "),
            self.priority,
            self.port_guid,
            self.lid
        )?;
        self.fabric.fmt(f)?;
        writeln!(f, "Groups:     {} for multicast", self.multicast_groups)?;
        if let Some(sweep) = &self.last_sweep {
            let ago = sweep.seconds_ago.unwrap_or_default();
            writeln!(f, "Last sweep: {sweep}; {ago:.0} s ago")?;
            for Phase {
                phase,
                seconds,
                smps,
            } in &sweep.phases
            {
                let (phase, milliseconds) = (phase.replace('_', " "), seconds * 1e3);
                writeln!(f, "  {phase:<12}{milliseconds:>10.1} ms{smps:>9} SMPs")?;
            }
        }
        write_problems(f, &self.problems)
    }
}

pub(super) fn write_problems(f: &mut fmt::Formatter<'_>, problems: &[Item]) -> fmt::Result {
    match problems.len() {
        0 => writeln!(f, "Problems:   none"),
        count => writeln!(f, "Problems:   {count}"),
    }?;
    write_items(f, problems)
}

impl fmt::Display for Fabric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.other_managers.is_empty() {
            writeln!(f, "Managers:   no other")?;
        }
        for (index, other) in self.other_managers.iter().enumerate() {
            let heading = if index == 0 { "Managers:" } else { "" };
            writeln!(
                f,
                "{heading:<12}{}, priority {}, on {} with LID {}",
                other.role.replace('_', " "),
                other.priority,
                other.place,
                other.lid
            )?;
        }
        writeln!(
            f,
            "Fabric:     switches {}, host ports {}, LIDs {}, active links {} of {}",
            self.switches, self.host_ports, self.lids, self.active_links, self.links
        )?;
        match &self.routing {
            Some(Routing {
                engine,
                why,
                lanes: 1,
            }) => writeln!(f, "Routing:    {engine}: {why}"),
            Some(Routing { engine, why, lanes }) => {
                writeln!(f, "Routing:    {engine} on {lanes} lanes: {why}")
            }
            None => Ok(()),
        }
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.whole { "" } else { ", incomplete" };
        let Self {
            kind,
            seconds,
            gets,
            sets,
            ..
        } = self;
        write!(
            f,
            "{kind}, {seconds:.3} s, {gets} Gets and {sets} Sets{outcome}"
        )
    }
}
