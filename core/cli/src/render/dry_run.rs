//! What `--dry-run` prints.

use std::fmt;

use serde::Serialize;

use super::status::{Fabric, problems, write_problems};
use super::{Item, write_items};
use crate::process::Status;

#[derive(Serialize)]
pub(crate) struct DryRun {
    #[serde(flatten)]
    fabric: Fabric,
    problems: Vec<Item>,
    changes: Vec<Item>,
}

impl DryRun {
    pub(crate) fn new(status: &Status) -> Self {
        let manager = &status.daemon.manager;
        let mut changes: Vec<_> = manager.changes.iter().collect();
        changes.sort_by_key(|change| (change.kind, &change.place));
        let changes = changes.into_iter().map(|change| Item {
            kind: change.kind.name(),
            place: Some((&change.place).into()),
            text: change.text.clone(),
        });
        Self {
            fabric: manager.into(),
            problems: problems(status),
            changes: changes.collect(),
        }
    }
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Dry run:    nothing was written")?;
        self.fabric.fmt(f)?;
        write_problems(f, &self.problems)?;
        match self.changes.len() {
            0 => writeln!(f, "Changes:    none"),
            count => writeln!(f, "Changes:    {count} that rsm would make as master"),
        }?;
        write_items(f, &self.changes)
    }
}
