//! `rsm`: with no command it manages a fabric; each command is a module of [`commands`].

mod args;
mod commands;
mod control;
mod metrics;
mod process;
mod render;
mod serve;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// An InfiniBand subnet manager.
///
/// With no command, rsm manages the fabric on the first usable port. It takes OpenSM's flags and
/// files. Without hardware, try `rsm --sim ft2:8 --once`.
#[derive(Parser)]
#[command(name = "rsm", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<commands::Command>,
    #[command(flatten)]
    manage: process::Args,
}

fn main() -> ExitCode {
    let cli = Cli::parse_from(rsm_config::with_double_dashes(std::env::args_os()));
    let outcome = match cli.command {
        Some(command) => {
            env_logger::init_from_env(env_logger::Env::new().default_filter_or("warn"));
            command.run()
        }
        None => process::run(cli.manage),
    };
    match outcome {
        Ok(code) => code,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "rsm: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Whether the output went to a program such as `head`, which has seen enough.
fn reader_left(error: &anyhow::Error) -> bool {
    let kind = match error.downcast_ref::<serde_json::Error>() {
        Some(error) => error.io_error_kind(),
        None => error.downcast_ref::<io::Error>().map(io::Error::kind),
    };
    kind == Some(io::ErrorKind::BrokenPipe)
}
