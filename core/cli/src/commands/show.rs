//! `rsm show`.

use std::process::ExitCode;

use rsm_daemon::api::Request;

use crate::client::Target;
use crate::render;

/// Show a server, a switch or a cable; or the slow and shared links among a job's servers
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A server, a switch, NODE:PORT for a cable, or a hostlist such as gpu[001-064]
    name: String,
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = Request::Show {
        name: args.name,
        json: args.json,
    };
    render::print(&args.target.ask(&request)?, args.json)?;
    Ok(ExitCode::SUCCESS)
}
