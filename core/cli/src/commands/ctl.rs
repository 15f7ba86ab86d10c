//! `rsm ctl`.

use std::process::ExitCode;

use crate::control::{Order, Question, Target};

/// Tell a running manager to sweep, reload or hand over; trace a route; follow events
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    target: Target,
    /// Print JSON; events come one object a line
    #[arg(long, global = true)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.target.print(Question::Order(args.order), args.json)?;
    Ok(ExitCode::SUCCESS)
}
