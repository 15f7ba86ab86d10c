//! The flows of jobs, and the share of a link that each gets.

use std::collections::HashMap;
use std::sync::Arc;

use rsm_wire::Guid;

use crate::fabric::{Target, targets};
use crate::graph::Graph;
use crate::layout::trace;
use crate::{Error, Fabric, Job};

/// What one job sends from one switch to one LID.
pub(super) struct Flow {
    pub(super) job: usize,
    pub(super) source: usize,
    pub(super) target: Target,
    /// In links, if nothing held it up.
    pub(super) demand: f32,
}

/// In the order of their destination's switch and LID. A port is sent to at its base LID.
pub(super) fn flows(targets: &[Target], jobs: &[Job]) -> Vec<Flow> {
    let bases = targets
        .iter()
        .filter(|each| each.is_host() && each.offset == 0);
    let ports: HashMap<Guid, &Target> = bases.map(|target| (target.guid, target)).collect();
    let mut all = Vec::new();
    for (job, Job { flows, .. }) in jobs.iter().enumerate() {
        let present = flows
            .iter()
            .filter_map(|(from, to)| Some((*ports.get(from)?, *ports.get(to)?)));
        let mut counts: HashMap<u16, [u32; 2]> = HashMap::new();
        for (from, to) in present.clone() {
            counts.entry(from.lid).or_default()[0] += 1;
            counts.entry(to.lid).or_default()[1] += 1;
        }
        all.extend(present.map(|(from, to)| Flow {
            job,
            source: from.switch,
            target: *to,
            demand: 1.0 / counts[&from.lid][0].max(counts[&to.lid][1]) as f32,
        }));
    }
    all.sort_by_key(|flow| (flow.target.switch, flow.target.lid, flow.job, flow.source));
    all.dedup_by(|next, kept| {
        let is_same =
            (next.target.lid, next.job, next.source) == (kept.target.lid, kept.job, kept.source);
        kept.demand += if is_same { next.demand } else { 0.0 };
        is_same
    });
    all
}

/// The part of its demand that a flow gets: all, or 1 / the load of its busiest link.
pub(super) fn share(path: &[usize], loads: &[f32]) -> f64 {
    f64::from(
        path.iter()
            .map(|&channel| loads[channel])
            .fold(1.0, f32::max),
    )
    .recip()
}

/// By job: the mean part of its demand that a flow gets while all the jobs send at once, in a model
/// where flows share each link equally. 0 for a job that has no flow in this fabric.
pub fn job_bandwidths(
    fabric: &Fabric,
    tables: &[Arc<[u8]>],
    jobs: &[Job],
) -> Result<Vec<f64>, Error> {
    let (flows, graph) = (flows(&targets(fabric)?, jobs), Graph::new(fabric));
    if tables.len() != graph.switches() {
        return Err(Error::tables(fabric));
    }
    let (mut loads, mut path) = (vec![0.0; graph.channels.len()], Vec::new());
    for flow in &flows {
        if trace(&graph, tables, flow.source, &flow.target, &mut path) {
            path.iter()
                .for_each(|&channel| loads[channel] += flow.demand);
        }
    }
    let mut sums = vec![(0.0, 0.0); jobs.len()];
    for flow in &flows {
        let (given, asked) = &mut sums[flow.job];
        *asked += f64::from(flow.demand);
        if trace(&graph, tables, flow.source, &flow.target, &mut path) {
            *given += f64::from(flow.demand) * share(&path, &loads);
        }
    }
    Ok(sums
        .into_iter()
        .map(|(given, asked)| given / f64::max(asked, f64::EPSILON))
        .collect())
}
