mod check;

use std::io::{self, Write};
use std::process::ExitCode;

use rsm_engine::{Kind, PluginInfo, check_clashes, describe_claim};
use serde_json::json;

use crate::args::plugins::PluginArgs;

/// List the plugins, built in and loaded, and the requests that each claims.
///
/// It fails if a library is refused, or if two loaded receivers claim the same requests.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Print JSON.
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plugins: PluginArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    Check(check::Args),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(Command::Check(args)) = args.command {
        return check::run(args);
    }
    let registry = args.plugins.registry()?;
    let mut out = io::stdout().lock();
    if args.json {
        serde_json::to_writer_pretty(&mut out, &registry.iter().map(as_json).collect::<Vec<_>>())?;
        writeln!(out)?;
    } else {
        let width = registry
            .iter()
            .map(|plugin| plugin.name.len())
            .max()
            .unwrap_or(0);
        for plugin in registry.iter() {
            let origin = [plugin.version.clone(), plugin.origin()].join(" ");
            writeln!(
                out,
                "{:width$}  {:9}  {} ({})",
                plugin.name,
                plugin.kind,
                plugin.description,
                origin.trim_start()
            )?;
            for claim in &plugin.claims {
                writeln!(
                    out,
                    "{:width$}  {:9}  {}",
                    "",
                    "  claims",
                    describe_claim(claim)
                )?;
            }
        }
    }
    // The manager runs class-port-info beside whatever is loaded; the SMA runs only in an agent.
    let together = registry
        .of_kind(Kind::Receiver)
        .filter(|plugin| plugin.path.is_some() || plugin.name == "class-port-info");
    check_clashes(together.map(|plugin| (&*plugin.name, &*plugin.claims)))?;
    Ok(ExitCode::SUCCESS)
}

fn as_json(plugin: &PluginInfo) -> serde_json::Value {
    let claims = plugin.claims.iter().map(|claim| {
        json!({
            "class": claim.class().0,
            "class_version": claim.version(),
            "oui": claim.class().has_oui().then_some(claim.oui()),
            "methods": (0..128).filter(|method| claim.methods() >> method & 1 != 0).collect::<Vec<u8>>(),
            "attribute": claim.attribute().map(|attribute| attribute.0),
            "text": describe_claim(claim),
        })
    });
    json!({
        "name": plugin.name,
        "kind": plugin.kind.to_string(),
        "description": plugin.description,
        "version": Some(&plugin.version).filter(|version| !version.is_empty()),
        "path": plugin.path.as_ref().map(|path| path.to_string_lossy()),
        "claims": claims.collect::<Vec<_>>(),
    })
}
