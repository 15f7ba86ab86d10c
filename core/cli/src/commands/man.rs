//! `rsm man`.

use std::io::Write;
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
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page)?;
    page.extend(include_bytes!("man.roff"));
    match args.out {
        None => io::stdout().write_all(&page)?,
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .and_then(|()| fs::write(folder.join("rsm.1"), page))
            .with_context(|| format!("cannot write manual pages to {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
