//! Each cable's counters over the last rounds.

use std::collections::{BTreeMap, VecDeque};

use rsm_wire::Guid;
use serde::{Deserialize, Serialize};

use super::board::Table;
use super::chart::Chart;

/// An hour, at the default interval.
const MOST_ROUNDS: usize = 120;
/// Of all rounds together, which is 64 MB. An idle cable has none.
const MOST_SAMPLES: usize = 4 << 20;

/// The answer to `counters rates`.
#[derive(Deserialize)]
pub(super) struct Rates {
    ports: Vec<PortRates>,
}

#[derive(Deserialize)]
struct PortRates {
    node_guid: String,
    port: u8,
    load: f32,
    waits_per_second: f32,
    errors_per_second: f32,
    errors: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Sample {
    /// Both ways together.
    gbps: f32,
    waits_per_second: f32,
    errors_per_second: f32,
}

#[derive(Default)]
pub(super) struct Trend {
    /// The time of each in milliseconds, and its samples in the order of their cables.
    rounds: VecDeque<(u64, Vec<(u32, Sample)>)>,
}

impl Trend {
    /// Gives what colours each cable: the busier way's load in percent, its waits, and its errors.
    pub(super) fn add(&mut self, time: u64, rates: Rates, chart: &Chart) -> Table {
        let mut cables = BTreeMap::<u32, (Sample, f32, u64)>::new();
        for port in rates.ports {
            let node = port.node_guid.parse::<Guid>().ok();
            if let Some((id, gbps)) = node.and_then(|node| chart.cable_at((node, port.port))) {
                let (sample, load, errors) = cables.entry(id).or_default();
                sample.gbps += port.load * gbps as f32;
                sample.waits_per_second += port.waits_per_second;
                sample.errors_per_second += port.errors_per_second;
                (*load, *errors) = (load.max(port.load), errors.saturating_add(port.errors));
            }
        }
        self.rounds
            .push_back((time, cables.iter().map(|(&id, all)| (id, all.0)).collect()));
        while self.rounds.len() > MOST_ROUNDS
            || self.rounds.iter().map(|round| round.1.len()).sum::<usize>() > MOST_SAMPLES
        {
            self.rounds.pop_front();
        }
        // Rounded, so that a steady cable is not sent again.
        let heat = |(id, (sample, load, errors)): (u32, (Sample, f32, u64))| {
            let waits = sample.waits_per_second;
            let step = 10_f32.powf(waits.max(1.0).log10().floor());
            (
                id,
                (
                    (load * 100.0).round() as u32,
                    ((waits / step).round() * step) as u64,
                    errors,
                ),
            )
        };
        cables
            .into_iter()
            .map(heat)
            .filter(|row| row.1 != (0, 0, 0))
            .collect()
    }

    /// The sum over these cables, round by round.
    pub(super) fn of(&self, cables: &[u32]) -> Vec<(u64, Sample)> {
        let sum = |(time, samples): &(u64, Vec<(u32, Sample)>)| {
            let found = cables
                .iter()
                .filter_map(|id| samples.binary_search_by_key(id, |it| it.0).ok());
            let add = |sum: Sample, at: usize| Sample {
                gbps: sum.gbps + samples[at].1.gbps,
                waits_per_second: sum.waits_per_second + samples[at].1.waits_per_second,
                errors_per_second: sum.errors_per_second + samples[at].1.errors_per_second,
            };
            (*time, found.fold(Sample::default(), add))
        };
        self.rounds.iter().map(sum).collect()
    }
}
