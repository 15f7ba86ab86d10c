//! `rsm`: with no command it manages a fabric; each command is a module of [`commands`].

mod args;
mod client;
mod commands;
mod process;
mod render;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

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
    if let Err(error) = rsm_engine::name_crashes() {
        eprintln!("rsm: a crash in a plugin will not be named: {error}");
    }
    // Read here, so that wrong usage is reported in JSON too.
    let mut flags = std::env::args_os().take_while(|word| word != "--");
    let json = flags.any(|word| word == "--json");
    let (outcome, trouble) =
        match Cli::try_parse_from(rsm_config::with_double_dashes(std::env::args_os())) {
            Ok(Cli {
                command: Some(command),
                ..
            }) => {
                env_logger::init_from_env(env_logger::Env::new().default_filter_or("warn"));
                let trouble = command.trouble_status();
                (command.run(Cli::command), trouble)
            }
            Ok(Cli { manage, .. }) => (process::run(manage), 1),
            Err(error) if json && error.use_stderr() => (Err(error.into()), 2),
            Err(error) => error.exit(),
        };
    match outcome {
        Ok(code) => code,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            render::print_error(&error, json);
            // That a fabric cannot be routed is a finding.
            let is_finding = error.is::<rsm_routing::Error>();
            let of_a_service = error.downcast_ref();
            if matches!(
                of_a_service,
                Some(rsm_daemon::api::Error::ServiceUsage { .. })
            ) {
                return ExitCode::from(2);
            }
            ExitCode::from(if is_finding { 1 } else { trouble })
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
