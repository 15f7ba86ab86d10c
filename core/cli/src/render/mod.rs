//! Reports on a running manager. Each displays as text and serializes as JSON.
//!
//! The JSON's names are released: add to them, and never rename or remove one.

mod dry_run;
mod event;
mod fabric;
mod status;
mod trace;

use std::fmt;

use rsm_wire::{Printable, SmState};
use serde::Serialize;

pub(crate) use dry_run::DryRun;
pub(crate) use event::EventReport;
pub(crate) use fabric::LiveFabric;
pub(crate) use status::{REFUSED_JOIN, REFUSED_RELOAD, StatusReport, problems};
pub(crate) use trace::Trace;

pub(crate) fn render(report: &(impl fmt::Display + Serialize), json: bool) -> String {
    if json {
        serde_json::to_string_pretty(report).expect("a report has no map with odd keys") + "\n"
    } else {
        report.to_string()
    }
}

pub(crate) fn role_name(role: SmState) -> &'static str {
    match role {
        SmState::NOT_ACTIVE => "not_active",
        role => role.name().unwrap_or("unknown"),
    }
}

/// A port, named so that an operator can walk to it.
#[derive(Serialize)]
struct Place {
    name: String,
    node_guid: String,
    port: u8,
}

impl From<&rsm_manager::Place> for Place {
    fn from(place: &rsm_manager::Place) -> Self {
        Self {
            name: Printable(&place.name).to_string(),
            node_guid: place.node.to_string(),
            port: place.port,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "\"{}\" ({}) port {}",
            self.name, self.node_guid, self.port
        )
    }
}

/// A problem, or a change that a dry run would make.
#[derive(Serialize)]
pub(crate) struct Item {
    pub(crate) kind: &'static str,
    place: Option<Place>,
    text: String,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.text)
    }
}

/// Writes items under a heading for each kind. Text shows the first of each; JSON has them all.
fn write_items(f: &mut fmt::Formatter<'_>, items: &[Item]) -> fmt::Result {
    const SHOWN: usize = 20;
    for group in items.chunk_by(|a, b| a.kind == b.kind) {
        writeln!(f, "  {} ({})", group[0].kind.replace('_', " "), group.len())?;
        for item in group.iter().take(SHOWN) {
            writeln!(f, "    {item}")?;
        }
        if group.len() > SHOWN {
            writeln!(
                f,
                "    and {} more, which --json lists",
                group.len() - SHOWN
            )?;
        }
    }
    Ok(())
}
