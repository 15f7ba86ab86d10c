//! Counts and timings. A sweep is the time from some news until the manager is at rest again.

use std::sync::Arc;
use std::time::Duration;

use rsm_wire::{AttributeId, Lid, Method, PortInfo, PortState, Smp};

use crate::api::{
    Census, Counters, Phase, PhaseReport, Problem, ProblemKind, SweepKind, SweepReport,
};

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) counters: Counters,
    pub(crate) last_sweep: Option<Arc<SweepReport>>,
    /// Whether links or routes have changed since the log last summed the subnet up.
    pub(crate) is_noteworthy: bool,
    /// Of the last sweep in this role.
    pub(crate) was_whole: bool,
    sweep: Option<SweepReport>,
    /// When each of its phases began. They overlap, as devices go at their own pace.
    began: Vec<Duration>,
    phase: Option<Phase>,
}

fn phase_of(smp: &Smp) -> Phase {
    let info = || PortInfo::from(smp.data());
    match (smp.attribute(), smp.method()) {
        (AttributeId::PKEY_TABLE, _) => Phase::Partitions,
        (AttributeId::LINEAR_FORWARDING_TABLE, Method::GET) => Phase::ReadTables,
        (AttributeId::LINEAR_FORWARDING_TABLE | AttributeId::SWITCH_INFO, Method::SET) => {
            Phase::Tables
        }
        (AttributeId::MULTICAST_FORWARDING_TABLE, _) => Phase::Multicast,
        (AttributeId::NODE_INFO, _) => Phase::Partitions,
        (AttributeId::PORT_INFO, Method::SET)
            if info().lid() != Lid(0) && info().state() == PortState::NO_CHANGE =>
        {
            Phase::Lids
        }
        _ => Phase::Links,
    }
}

impl Journal {
    /// `is_visit` is `None` for an SMP that is no part of a sweep.
    pub(crate) fn count(&mut self, now: Duration, smp: &Smp, is_visit: Option<bool>) {
        let sets = u64::from(smp.method() == Method::SET);
        self.counters.gets += 1 - sets;
        self.counters.sets += sets;
        if smp.attribute() == AttributeId::LINEAR_FORWARDING_TABLE {
            self.counters.table_blocks += sets;
        }
        if let Some((sweep, is_visit)) = self.sweep.as_mut().zip(is_visit) {
            sweep.gets += 1 - sets;
            sweep.sets += sets;
            self.is_noteworthy |=
                sets > 0 && smp.attribute() == AttributeId::LINEAR_FORWARDING_TABLE;
            self.note(
                now,
                if is_visit {
                    Phase::Discover
                } else {
                    phase_of(smp)
                },
                1,
            );
        }
    }

    /// The phase is at work now.
    pub(crate) fn note(&mut self, now: Duration, phase: Phase, smps: u64) {
        let Some(sweep) = &mut self.sweep else { return };
        let index = sweep
            .phases
            .iter()
            .position(|it| it.phase == phase)
            .unwrap_or_else(|| {
                sweep.phases.push(PhaseReport {
                    phase,
                    took: Duration::ZERO,
                    smps: 0,
                });
                self.began.push(now);
                self.began.len() - 1
            });
        let report = &mut sweep.phases[index];
        (report.took, report.smps, self.phase) =
            (now - self.began[index], report.smps + smps, Some(phase));
    }

    /// A sweep that is under way goes on, as the heavier of the two kinds.
    pub(crate) fn begin(&mut self, kind: SweepKind, started: Duration) {
        let sweep = self.sweep.get_or_insert(SweepReport {
            kind,
            started,
            ..SweepReport::default()
        });
        if kind == SweepKind::Heavy || sweep.kind == SweepKind::Repair {
            sweep.kind = kind;
        }
    }

    /// When the sweep in hand began.
    pub(crate) fn started(&self) -> Option<Duration> {
        Some(self.sweep.as_ref()?.started)
    }

    /// The phase that was last at work, and the sweep's SMPs so far.
    pub(crate) fn progress(&self) -> Option<(Phase, u64)> {
        let sweep = self.sweep.as_ref()?;
        Some((
            self.phase.unwrap_or(Phase::Discover),
            sweep.gets + sweep.sets,
        ))
    }

    pub(crate) fn abort(&mut self) -> SweepReport {
        (self.phase, self.began) = (None, Vec::new());
        self.sweep.take().unwrap_or_default()
    }

    /// Ends the sweep. It is whole if the routes are in force and no problem keeps a port from being set up.
    pub(crate) fn finish(
        &mut self,
        now: Duration,
        is_routed: bool,
        problems: &[Problem],
        census: Option<Census>,
    ) -> Arc<SweepReport> {
        let count = |kinds: &[ProblemKind]| {
            problems
                .iter()
                .filter(|it| kinds.contains(&it.kind))
                .count()
        };
        let not_set_up = count(&[ProblemKind::Refused, ProblemKind::OverLimit]);
        let (sweep, whole) = (self.abort(), is_routed && not_set_up == 0);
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
        let is_news = std::mem::replace(&mut self.was_whole, whole) != whole
            || report.kind == SweepKind::Heavy;
        if is_news || report.sets > 0 {
            self.last_sweep = Some(Arc::clone(&report));
        }
        let is_noteworthy = std::mem::take(&mut self.is_noteworthy) || is_news;
        let Some(Census {
            switches,
            host_ports,
            active_links,
            links,
            ..
        }) = census.filter(|_| is_noteworthy)
        else {
            return report;
        };
        let mut summary = format!(
            "{switches} switches, {host_ports} host ports, {active_links} of {links} links active; {} sweep of {} SMPs in {:.3} s",
            report.kind.name(),
            report.gets + report.sets,
            report.took.as_secs_f64(),
        );
        if let troubled @ 1.. = count(&[
            ProblemKind::Silent,
            ProblemKind::Lying,
            ProblemKind::DuplicateGuid,
        ]) {
            summary += &format!("; devices that are silent or left out: {troubled}");
        }
        match (whole, is_routed) {
            (true, _) => log::info!("SUBNET UP: {summary}"),
            (false, true) => log::error!(
                "SUBNET INCOMPLETE, as {not_set_up} devices could not be set up: {summary}"
            ),
            (false, false) => log::error!("SUBNET INCOMPLETE, to be tried again: {summary}"),
        }
        report
    }
}
