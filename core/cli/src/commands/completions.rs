//! `rsm completions`.

use std::io::{self, Write};
use std::process::ExitCode;

/// Print the completion script for a shell
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args, mut program: clap::Command) -> anyhow::Result<ExitCode> {
    // The generator panics on a write error, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "rsm", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
