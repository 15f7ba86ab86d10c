//! `rsm status`.

use std::process::ExitCode;

use crate::control::{Question, Target};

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
    args.target.print(Question::Status, args.json)?;
    Ok(ExitCode::SUCCESS)
}
