//! `rsm job`.

use rsm_routing::{Job, NamedError, Routing, job_bandwidths};
use rsm_wire::Printable;

use super::steering::{refused, rounded};
use super::{Control, as_master};
use crate::api::{AnnouncedJob, Error, Response, Result, Time, Traffic};
use crate::state::orders::StoredJob;

const MOST_JOBS: usize = 4096;
/// Of all jobs together.
const MOST_FLOWS: usize = 1 << 20;
const LONGEST_NAME: usize = 128;

impl Control {
    /// It replaces any job of that name.
    pub(super) fn add_job(&self, name: String, traffic: Traffic, seconds: u32) -> Result<Response> {
        if !(1..=LONGEST_NAME).contains(&name.len()) || Printable(&name).to_string() != name {
            let cause = format!("a job's name must be 1 to {LONGEST_NAME} bytes of plain text");
            return Err(Error::Name { cause });
        }
        let (topology, routing) = self.routed()?;
        check_engine(&routing)?;
        let (job, traffic) = match traffic {
            Traffic::Hosts { hostlist, pattern } => {
                let parsed = pattern.parse().map_err(NamedError::from)?;
                let job = Job::of_hostlist(name.clone(), &topology, &hostlist, parsed)?;
                (job, format!("{pattern} on {hostlist}"))
            }
            Traffic::Flows { file, text } => {
                let job = Job::of_text(name.clone(), &topology, &file, &text)?;
                (job, format!("as in {file}"))
            }
        };
        let job = StoredJob {
            traffic: Printable(&traffic).to_string(),
            since: Time::now(),
            flows: job.flows,
        };
        let (order, ()) = self.amend(|orders| {
            orders.jobs.insert(name.clone(), job);
            let flows: usize = orders.jobs.values().map(|job| job.flows.len()).sum();
            if orders.jobs.len() > MOST_JOBS || flows > MOST_FLOWS {
                return Err(refused(format!(
                    "a manager holds at most {MOST_JOBS} jobs, with {MOST_FLOWS} flows in all; remove some that `rsm job list` shows"
                )));
            }
            Ok(())
        })?;
        self.record("job", format!("added the job {name}"))?;
        let routing = (seconds > 0).then(|| self.await_routes(order, seconds));
        let mut jobs = self.describe_jobs(routing.transpose()?.as_deref());
        jobs.retain(|job| job.name == name);
        Ok(Response::Jobs(jobs))
    }

    pub(super) fn remove_job(&self, name: &str, seconds: u32) -> Result<Response> {
        let shown = Printable(name);
        let (order, _) = self.amend(|orders| {
            orders.jobs.remove(name).ok_or_else(|| Error::Name {
                cause: format!("no job is called {shown}; `rsm job list` shows them"),
            })
        })?;
        self.conclude("job", order, seconds, format!("removed the job {shown}"))
    }

    pub(super) fn replan_jobs(&self, seconds: u32) -> Result<Response> {
        self.0.calls.call(as_master)??;
        self.routing()?.as_deref().map_or(Ok(()), check_engine)?;
        let (order, ()) = self.amend(|orders| {
            orders.replans += 1;
            Ok(())
        })?;
        let routing = (seconds > 0).then(|| self.await_routes(order, seconds));
        let jobs = self.describe_jobs(routing.transpose()?.as_deref());
        Ok(Response::Jobs(jobs))
    }

    pub(super) fn describe_jobs(&self, routing: Option<&Routing>) -> Vec<AnnouncedJob> {
        let orders = self.orders().clone();
        let measure =
            |it: &Routing| job_bandwidths(&it.fabric, &it.tables, &orders.intent().jobs).ok();
        let shares = routing.and_then(measure).unwrap_or_default();
        let jobs = orders.jobs.into_iter().enumerate();
        jobs.map(|(at, (name, job))| AnnouncedJob {
            name,
            traffic: job.traffic,
            flows: job.flows.len(),
            since: job.since,
            flow_bandwidth: shares.get(at).copied().map(rounded),
        })
        .collect()
    }
}

fn check_engine(routing: &Routing) -> Result<()> {
    let cause = match routing.lanes {
        _ if routing.serves_jobs() => return Ok(()),
        1 if routing.engine != "dfsssp" => "its tables are written as they are given",
        _ => "each of its routes must fit a lane",
    };
    Err(refused(format!(
        "routing engine {} cannot lay routes for a job, since {cause}; the default engine can",
        Printable(&routing.engine)
    )))
}
