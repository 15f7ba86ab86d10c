//! `rsm job`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rsm_daemon::api::{Request, Traffic};
use rsm_wire::Printable;

use crate::args::wait::Wait;
use crate::client::Target;
use crate::render;

/// So that it fits in a request.
const MOST_FILE_MIB: u64 = 12;

/// Tell a running manager of a job's traffic, so that it lays routes for it
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Lay routes for a job, and leave other jobs' alone; returns when they are in the switches
    Add {
        /// It replaces any job of this name
        name: String,
        /// The servers in the order of their ranks, such as gpu[001-064]
        #[arg(required_unless_present = "flows")]
        hostlist: Option<String>,
        /// How the ranks send to each other
        #[arg(long, default_value = "ring", ignore_case = true)]
        #[arg(value_parser = ["ring", "tree", "all-to-all"])]
        pattern: String,
        /// Take the flows from a file, a sender and a receiver on each line
        #[arg(long, value_name = "FILE", conflicts_with_all = ["hostlist", "pattern"])]
        flows: Option<PathBuf>,
        #[command(flatten)]
        wait: Wait,
    },
    /// Give a job's routes back
    Remove {
        /// As it was added
        name: String,
        #[command(flatten)]
        wait: Wait,
    },
    /// Plan the routes of all jobs again, together
    Replan(Wait),
    /// List the jobs, with the bandwidth that their flows get
    List,
}

fn read_flows(path: &Path) -> Result<Traffic> {
    let (file, mut text) = (path.to_string_lossy().into_owned(), String::new());
    let (shown, most) = (Printable(&file), MOST_FILE_MIB << 20);
    let length = File::open(path)
        .and_then(|opened| opened.take(most + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(length as u64 <= most, "{shown} is over {MOST_FILE_MIB} MiB");
    Ok(Traffic::Flows { file, text })
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let request = match args.order {
        Order::Add {
            name,
            hostlist,
            pattern,
            flows,
            wait,
        } => Request::AddJob {
            name,
            traffic: match flows {
                Some(path) => read_flows(&path)?,
                None => Traffic::Hosts {
                    hostlist: hostlist.unwrap_or_default(),
                    pattern,
                },
            },
            wait_seconds: wait.seconds(),
        },
        Order::Remove { name, wait } => Request::RemoveJob {
            name,
            wait_seconds: wait.seconds(),
        },
        Order::Replan(wait) => Request::ReplanJobs {
            wait_seconds: wait.seconds(),
        },
        Order::List => Request::Jobs,
    };
    render::print(&args.target.ask(&request)?, args.json)?;
    Ok(ExitCode::SUCCESS)
}
