//! `rsm doctor`.

use std::path::PathBuf;
use std::process::ExitCode;

use rsm_daemon::api::{Request, Response};
use rsm_topology::Topology;

use crate::client::Target;
use crate::render;

/// List what is wrong with a fabric, worst first; exit 1 if anything needs action, and 2 on trouble
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An ibnetdiscover dump, a net file or a spec [default: the running manager's fabric]
    #[arg(conflicts_with = "control")]
    fabric: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let answer = match args.fabric {
        Some(fabric) => Response::Diagnosis(rsm_daemon::examine(&Topology::load(fabric)?)),
        None => args.target.ask(&Request::Doctor)?,
    };
    let is_sick = matches!(&answer, Response::Diagnosis(diagnosis) if diagnosis.needs_action);
    render::print(&answer, args.json)?;
    Ok(ExitCode::from(u8::from(is_sick)))
}
