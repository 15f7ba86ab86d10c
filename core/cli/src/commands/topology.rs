//! `rsm topology`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use rsm_daemon::api::{Request, Response};
use rsm_topology::{Changes, Format, Topology};

use crate::client::Target;

/// Print a running manager's fabric, or compare it with a saved one
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// dump (as ibnetdiscover prints), net (for ibsim), json, dot (Graphviz) or slurm
    #[arg(long, default_value = "dump", conflicts_with_all = ["json", "compare"])]
    format: Format,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List the cables that are missing, new, moved or slower since this dump; exit 1 if any is, and 2 on trouble
    #[arg(long, value_name = "FABRIC")]
    pub(super) compare: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let saved = args.compare.map(Topology::load).transpose()?;
    let Response::Topology(live) = args.target.ask(&Request::Topology)? else {
        bail!("the manager's answer is no topology");
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let changes = saved.map(|saved| Changes::between(&saved, &live));
    match &changes {
        Some(changes) if args.json => writeln!(out, "{}", serde_json::to_string_pretty(changes)?)?,
        Some(changes) if changes.is_empty() => writeln!(out, "no cable has changed")?,
        Some(changes) => write!(out, "{changes}")?,
        None if args.json => write!(out, "{}", live.display(Format::Json))?,
        None => write!(out, "{}", live.display(args.format))?,
    }
    out.flush()?;
    Ok(match changes {
        Some(changes) if !changes.is_empty() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    })
}
