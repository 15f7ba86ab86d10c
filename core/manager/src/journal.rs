//! Counts and timings, for the status.

use std::sync::Arc;
use std::time::Duration;

use rsm_wire::{AttributeId, Method, Smp};

use crate::{Census, Change, Counters, Phase, PhaseReport, Problem, SweepKind, SweepReport};

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) counters: Counters,
    pub(crate) last_sweep: Option<Arc<SweepReport>>,
    /// As of the last sweep, sorted.
    pub(crate) problems: Vec<Problem>,
    pub(crate) changes: Vec<Change>,
    /// Of the last snapshot.
    pub(crate) census: Census,
    /// Whether the last snapshot was this master's.
    pub(crate) has_published: bool,
    /// Whether links or routes have changed since the log last summed the subnet up.
    pub(crate) is_noteworthy: bool,
    /// Of the last sweep in this role.
    pub(crate) was_whole: bool,
    sweep: Option<SweepReport>,
    /// The phase in hand, its start, and the sweep's SMPs before it.
    phase: Option<(Phase, Duration, u64)>,
}

impl Journal {
    pub(crate) fn count(&mut self, smp: &Smp) {
        let sets = u64::from(smp.method() == Method::SET);
        self.counters.gets += 1 - sets;
        self.counters.sets += sets;
        if smp.attribute() == AttributeId::LINEAR_FORWARDING_TABLE {
            self.counters.table_blocks += sets;
        }
        if let Some(sweep) = &mut self.sweep {
            sweep.gets += 1 - sets;
            sweep.sets += sets;
        }
    }

    pub(crate) fn begin_term(&mut self) {
        (self.has_published, self.was_whole) = (false, false);
    }

    /// Starts a sweep's report, unless the discovery before an election has started it.
    pub(crate) fn begin(&mut self, kind: SweepKind, started: Duration) {
        self.sweep.get_or_insert(SweepReport {
            kind,
            started,
            ..SweepReport::default()
        });
    }

    pub(crate) fn enter(&mut self, phase: Phase, now: Duration) {
        self.leave_phase(now);
        self.phase = self
            .sweep
            .as_ref()
            .map(|sweep| (phase, now, sweep.gets + sweep.sets));
    }

    fn leave_phase(&mut self, now: Duration) {
        let (Some((phase, started, before)), Some(sweep)) = (self.phase.take(), &mut self.sweep)
        else {
            return;
        };
        let (took, smps) = (
            now.saturating_sub(started),
            sweep.gets + sweep.sets - before,
        );
        if let Some(report) = sweep.phases.iter_mut().find(|report| report.phase == phase) {
            report.took += took;
            report.smps += smps;
        } else if smps > 0 || phase == Phase::Route {
            sweep.phases.push(PhaseReport { phase, took, smps });
        }
    }

    /// The phase in hand, and the sweep's SMPs so far.
    pub(crate) fn progress(&self) -> Option<(Phase, u64)> {
        let sweep = self.sweep.as_ref()?;
        Some((self.phase?.0, sweep.gets + sweep.sets))
    }

    pub(crate) fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    pub(crate) fn abort(&mut self) {
        (self.sweep, self.phase) = (None, None);
    }

    pub(crate) fn finish(&mut self, now: Duration, whole: bool) -> Arc<SweepReport> {
        self.leave_phase(now);
        let sweep = self.sweep.take().unwrap_or_default();
        *match sweep.kind {
            SweepKind::Heavy => &mut self.counters.heavy_sweeps,
            SweepKind::Light => &mut self.counters.light_sweeps,
            SweepKind::Repair => &mut self.counters.repair_sweeps,
        } += 1;
        let report = Arc::new(SweepReport {
            took: now.saturating_sub(sweep.started),
            whole,
            ..sweep
        });
        if report.kind == SweepKind::Heavy || report.sets > 0 || whole != self.was_whole {
            self.last_sweep = Some(Arc::clone(&report));
        }
        report
    }
}
