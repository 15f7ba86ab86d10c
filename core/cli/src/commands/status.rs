//! `rsm status`.

use std::process::ExitCode;

use rsm_daemon::api::Request;

use crate::client::Target;
use crate::render;

/// Show a running manager's role, its fabric, its last sweep and what is wrong now
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    render::print(&args.target.ask(&Request::Status)?, args.json)?;
    Ok(ExitCode::SUCCESS)
}
