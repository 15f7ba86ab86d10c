//! What a manager says of itself and of its fabric.

use std::sync::Arc;
use std::time::Duration;

use rsm_manager::SweepReport;
use rsm_wire::{Guid, Printable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Healing;
use super::problem::Problem;
use super::steering::Drain;
use super::values::{AsText, Place, Role, seconds};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    pub role: Role,
    /// Whether it is master, and its last sweep set up every port that it found.
    pub is_up: bool,
    #[serde(with = "AsText")]
    pub port_guid: Guid,
    pub lid: u16,
    pub priority: u8,
    pub uptime_seconds: f64,
    pub other_managers: Vec<Manager>,
    /// Only a master follows the fabric. Any other's counts, and problems in the fabric, are as it
    /// found them `fabric_seconds_ago`.
    pub fabric_is_current: bool,
    pub fabric_seconds_ago: Option<f64>,
    pub switches: usize,
    pub host_ports: usize,
    pub links: usize,
    pub active_links: usize,
    pub lids: usize,
    pub routing: Option<Routing>,
    #[serde(default)]
    pub healing: Option<Healing>,
    #[serde(default)]
    pub drains: Vec<Drain>,
    /// How many were announced.
    #[serde(default)]
    pub jobs: usize,
    pub multicast_groups: usize,
    pub last_sweep: Option<Sweep>,
    /// The worst first, and then kind by kind.
    pub problems: Vec<Problem>,
    /// What a dry run would write, kind by kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// They leave the process as metrics.
    #[serde(skip)]
    pub totals: Totals,
}

/// Counts since the start.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub manager: rsm_manager::Counters,
    pub sa: rsm_sa::Counters,
    pub engine: Arc<rsm_engine::Counters>,
    pub reloads: Reloads,
    pub service_problem_kinds: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reloads {
    pub accepted: u64,
    pub refused: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Manager {
    pub role: Role,
    #[serde(with = "AsText")]
    pub port_guid: Guid,
    pub lid: u16,
    pub priority: u8,
    pub place: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    pub engine: String,
    pub why: String,
    pub lanes: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    pub kind: String,
    pub whole: bool,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds_ago: Option<f64>,
    pub gets: u64,
    pub sets: u64,
    pub phases: Vec<Phase>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    pub phase: String,
    pub seconds: f64,
    pub smps: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub kind: String,
    pub place: Place,
    pub text: String,
}

impl Status {
    /// `seen_at` is when a manager that does not follow the fabric last looked at it.
    pub(crate) fn new(
        mut status: rsm_manager::Status,
        now: Duration,
        seen_at: Option<Duration>,
        is_dry_run: bool,
        problems: Vec<Problem>,
        totals: Totals,
    ) -> Self {
        let ago = |then| seconds(now.saturating_sub(then));
        let others = status.other_managers.iter().map(|other| Manager {
            role: other.role.into(),
            port_guid: other.guid,
            lid: other.lid.0,
            priority: other.priority,
            place: (&other.place).into(),
        });
        status.changes.sort_by_key(|change| change.kind);
        let changes = status.changes.into_iter().map(|change| Change {
            kind: change.kind.name().into(),
            place: (&change.place).into(),
            text: change.text,
        });
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            role: status.role.into(),
            is_up: status.is_up,
            port_guid: status.guid,
            lid: status.lid.0,
            priority: status.priority,
            uptime_seconds: seconds(now),
            other_managers: others.collect(),
            fabric_is_current: seen_at.is_none(),
            fabric_seconds_ago: seen_at.map(ago),
            switches: status.census.switches,
            host_ports: status.census.host_ports,
            links: status.census.links,
            active_links: status.census.active_links,
            lids: status.census.lids,
            routing: status.routing.map(|routing| Routing {
                engine: Printable(&routing.engine).to_string(),
                why: Printable(&routing.why).to_string(),
                lanes: routing.lanes,
            }),
            healing: None,
            drains: Vec::new(),
            jobs: 0,
            multicast_groups: totals.sa.groups,
            last_sweep: status.last_sweep.map(|sweep| Sweep {
                seconds_ago: Some(ago(sweep.started + sweep.took)),
                ..Sweep::new(&sweep)
            }),
            problems,
            changes: is_dry_run.then(|| changes.collect()),
            totals,
        }
    }
}

impl Sweep {
    pub(super) fn new(sweep: &SweepReport) -> Self {
        let phases = sweep.phases.iter().map(|phase| Phase {
            phase: phase.phase.name().into(),
            seconds: seconds(phase.took),
            smps: phase.smps,
        });
        Self {
            kind: sweep.kind.name().into(),
            whole: sweep.whole,
            seconds: seconds(sweep.took),
            seconds_ago: None,
            gets: sweep.gets,
            sets: sweep.sets,
            phases: phases.collect(),
        }
    }
}
