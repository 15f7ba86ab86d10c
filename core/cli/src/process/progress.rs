//! One line on a terminal that shows how far the first sweep has come.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use rsm_manager::{Phase, Progress};

use crate::process::logging;

/// A bring-up that is quicker than this shows nothing.
const DELAY: Duration = Duration::from_millis(300);

/// Clears its line when it is dropped.
pub(super) struct ProgressLine {
    bar: ProgressBar,
    started: Instant,
}

impl ProgressLine {
    /// `None` unless standard error is a terminal.
    pub(super) fn new() -> Option<Self> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").ok()?;
        let bar = ProgressBar::new_spinner().with_style(style);
        (!bar.is_hidden()).then(|| Self {
            bar,
            started: Instant::now(),
        })
    }

    pub(super) fn show(&self, progress: Progress) {
        if self.started.elapsed() < DELAY {
            return;
        }
        if self.bar.message().is_empty() {
            logging::share_terminal_with(self.bar.clone());
        }
        let doing = match progress.phase {
            Phase::Discover => "discovering",
            Phase::ReadTables => "reading forwarding tables",
            Phase::Partitions => "writing partitions",
            Phase::Lids => "assigning LIDs",
            Phase::Route => "routing",
            Phase::Tables => "writing forwarding tables",
            Phase::Links => "activating links",
            Phase::Multicast => "writing multicast tables",
        };
        let (nodes, smps) = (HumanCount(progress.nodes as u64), HumanCount(progress.smps));
        self.bar
            .set_message(format!("{doing}: {nodes} nodes, {smps} SMPs"));
        self.bar.tick();
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
