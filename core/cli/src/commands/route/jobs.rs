//! `--job`: what routes of their own would give some jobs.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rsm_routing::{Fabric, Job, Options, Pattern, Previous, Routing, job_bandwidths, route};
use rsm_topology::Topology;
use rsm_wire::Printable;
use serde::Serialize;

use super::rounded;

#[derive(clap::Args)]
pub(super) struct JobArgs {
    /// Predict what a job on these servers gains from routes of its own; may be repeated
    #[arg(long, value_name = "HOSTLIST")]
    job: Vec<String>,

    /// How those jobs' ranks send to each other: ring, tree or all-to-all
    #[arg(long, default_value = "ring")]
    pattern: Pattern,

    /// The same for a job whose flows are in a file, a sender and a receiver on each line
    #[arg(long, value_name = "FILE")]
    flows: Vec<PathBuf>,
}

/// The mean part of its demand that a flow gets, while all the jobs run.
#[derive(Serialize)]
pub(super) struct Gain {
    name: String,
    flows: usize,
    flow_bandwidth_before: f64,
    flow_bandwidth: f64,
    flow_bandwidth_replanned: f64,
}

impl JobArgs {
    pub(super) fn jobs(&self, topology: &Topology) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for hostlist in &self.job {
            let job = Job::of_hostlist(hostlist.clone(), topology, hostlist, self.pattern);
            jobs.push(job.with_context(|| Printable(hostlist).to_string())?);
        }
        for path in &self.flows {
            let name = super::shown(path);
            let text =
                std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
            jobs.push(Job::of_text(name.clone(), topology, &name, &text)?);
        }
        Ok(jobs)
    }
}

/// Announces the jobs one by one, and returns the routes after the last.
pub(super) fn announce(
    mut routing: Routing,
    mut options: Options,
    jobs: &[Job],
) -> Result<(Routing, Vec<Gain>)> {
    let measure = |routing: &Routing| job_bandwidths(&routing.fabric, &routing.tables, jobs);
    let again = |old: &Routing, options: &Options| {
        route(Fabric::clone(&old.fabric), Previous::Own(old), options)
    };
    let before = measure(&routing)?;
    for job in jobs {
        options.intent.jobs.push(job.clone());
        routing = again(&routing, &options)?;
    }
    options.intent.replans += 1;
    let (after, replanned) = (measure(&routing)?, measure(&again(&routing, &options)?)?);
    let gain = |(at, job): (usize, &Job)| Gain {
        name: Printable(&job.name).to_string(),
        flows: job.flows.len(),
        flow_bandwidth_before: rounded(before[at]),
        flow_bandwidth: rounded(after[at]),
        flow_bandwidth_replanned: rounded(replanned[at]),
    };
    Ok((routing, jobs.iter().enumerate().map(gain).collect()))
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Job        {}: {} flows get {:.3} of what they ask ({:.3} unannounced, {:.3} after a replan)",
            self.name,
            self.flows,
            self.flow_bandwidth,
            self.flow_bandwidth_before,
            self.flow_bandwidth_replanned
        )
    }
}
