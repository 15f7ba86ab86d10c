//! `rsm man`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use anyhow::Context;

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write rsm.1, rsm-status.1 and the rest into this folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub(crate) fn run(args: Args, program: clap::Command) -> anyhow::Result<ExitCode> {
    let command = program.disable_help_subcommand(true);
    match args.out {
        None => clap_mangen::Man::new(command).render(&mut io::stdout().lock())?,
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write manual pages to {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
