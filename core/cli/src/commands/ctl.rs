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
    let is_endless = matches!(args.order, Order::Events);
    args.target.print(Question::Order(args.order), args.json)?;
    anyhow::ensure!(!is_endless, "the manager has stopped");
    Ok(ExitCode::SUCCESS)
}
