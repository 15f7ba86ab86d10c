use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use rsm_engine::Registry;
use rsm_testkit::conformance::{self, Ports, Verdict};
use rsm_wire::Printable;
use serde_json::json;

/// Run the conformance suite of each plugin in a library
///
/// A transport is tried on its own first usable port, with Gets only. Every other kind runs on the
/// simulator. The exit status is 1 if a check fails.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The plugin library
    library: PathBuf,

    /// Check only these of its plugins
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Give a plugin an option
    #[arg(long = "plugin-option", value_name = "NAME.KEY=VALUE")]
    options: Vec<String>,

    /// Nothing needs the transport's ports: set IsSM, and give LIDs and P_Keys to two that are
    /// cabled to each other
    #[arg(long)]
    spare_ports: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut registry = Registry::new(rsm_daemon::BUILT_IN)?;
    let mut names = registry.load(&args.library)?;
    for name in &args.names {
        ensure!(
            names.contains(name),
            "the library has no plugin named `{}`; choose among {}",
            Printable(name),
            names.join(", ")
        );
    }
    names.retain(|name| args.names.is_empty() || args.names.contains(name));
    args.options
        .iter()
        .try_for_each(|option| registry.set_option(option))?;
    let ports = if args.spare_ports {
        Ports::Spare
    } else {
        Ports::InUse
    };

    let mut text: Box<dyn Write> = if args.json {
        Box::new(io::sink())
    } else {
        Box::new(io::stdout())
    };
    let mut results = Vec::new();
    for name in &names {
        let kind = registry.find(name, None)?.kind;
        writeln!(text, "{kind} {name}")?;
        for checked in conformance::check(&registry, name, ports)? {
            let (result, cause) = match checked.verdict {
                Verdict::Passed => ("passed", None),
                Verdict::Skipped(cause) => ("skipped", Some(cause)),
                Verdict::Failed(cause) => ("failed", Some(cause)),
            };
            let shown = cause
                .as_ref()
                .map(|cause| format!(": {}", Printable(cause)));
            writeln!(
                text,
                "  {result:7}  {}{}",
                checked.rule,
                shown.unwrap_or_default()
            )?;
            results.push(json!({"plugin": name, "kind": kind.to_string(), "rule": checked.rule, "result": result, "cause": cause}));
        }
    }
    let [passed, skipped, failed] = ["passed", "skipped", "failed"].map(|wanted| {
        results
            .iter()
            .filter(|each| each["result"] == wanted)
            .count()
    });
    writeln!(text, "{passed} passed, {skipped} skipped, {failed} failed")?;
    if args.json {
        writeln!(io::stdout(), "{:#}", json!(results))?;
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}
