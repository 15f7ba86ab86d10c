//! `rsm check`.

use std::io::{self, Write};
use std::process::ExitCode;

use rsm_config::{Finding, Flags, Policy, Severity};
use rsm_routing::hopeless_engines;
use rsm_wire::Printable;

use crate::args::plugins::PluginArgs;

/// Check options, partitions and the QoS policy without touching a fabric
///
/// It takes the manager's flags and reads the files that the manager would. The exit status is 1
/// if the manager would refuse to start.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    plugins: PluginArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let loaded = args.flags.load();
    let findings = &match &loaded {
        Ok(policy) => [
            policy.findings.clone(),
            judge_plugins(policy, &args.plugins)?,
        ]
        .concat(),
        Err(error) => error.findings.clone(),
    };
    let count = |severity| {
        findings
            .iter()
            .filter(|found| found.severity == severity)
            .count()
    };
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    let passed = errors == 0 && !(args.strict && warnings > 0);
    let policy = loaded.as_ref().ok();

    let mut out = io::stdout().lock();
    if args.json {
        let report = serde_json::json!({
            "passed": passed,
            "findings": findings,
            "policy": policy.map(as_json),
        });
        writeln!(out, "{report:#}")?;
    } else {
        for finding in findings {
            writeln!(io::stderr(), "{}", labelled(finding))?;
        }
        if let Some(policy) = policy {
            describe(policy, &mut out)?;
        }
        let verdict = if passed { "Passed" } else { "Failed" };
        writeln!(
            out,
            "{verdict}: {}, {}.",
            counted(errors, "error"),
            counted(warnings, "warning")
        )?;
    }
    if let (Some(path), Some(policy)) = (&args.flags.create_config, policy) {
        let written = policy.config.write(path);
        written.map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))?;
    }
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn judge_plugins(policy: &Policy, plugins: &PluginArgs) -> anyhow::Result<Vec<Finding>> {
    let options = plugins.routing_options(policy)?;
    let (registry, strays) = plugins.registry_with(&policy.config)?;
    let refusals = registry.refusing_services(&rsm_daemon::service_options(&policy.config));
    let finding = |severity, message| Finding {
        severity,
        file: None,
        line: None,
        message,
    };
    let warnings = hopeless_engines(&options).into_iter().chain(strays);
    let errors = refusals
        .iter()
        .map(|error| finding(Severity::Error, error.to_string()));
    Ok(warnings
        .map(|text| finding(Severity::Warning, text))
        .chain(errors)
        .collect())
}

fn labelled(finding: &Finding) -> Finding {
    let message = format!("{}: {}", finding.severity, finding.message);
    Finding {
        message,
        ..finding.clone()
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Says what the files were taken to mean.
fn describe(policy: &Policy, out: &mut impl Write) -> io::Result<()> {
    for (name, value) in policy.config.changed_options() {
        writeln!(out, "Option     {name} {}", Printable(&value))?;
    }
    for partition in policy.partitions() {
        writeln!(
            out,
            "Partition  {} {}",
            partition.key,
            Printable(&partition.name)
        )?;
    }
    for group in policy.groups() {
        writeln!(
            out,
            "Group      {}: MTU {}, {}, SL {}",
            group.mgid, group.mtu, group.rate, group.sl
        )?;
    }
    let lists = [
        ("QoS", policy.qos_rule_count(), "rule"),
        ("Names", policy.node_names.len(), "node"),
        ("Roots", policy.root_guids.len(), "GUID"),
    ];
    for (label, count, noun) in lists.into_iter().filter(|list| list.1 > 0) {
        writeln!(out, "{label:11}{}", counted(count, noun))?;
    }
    Ok(())
}

fn as_json(policy: &Policy) -> serde_json::Value {
    let options = policy
        .config
        .changed_options()
        .map(|(name, value)| (name.to_owned(), value.into()));
    let partitions = policy.partitions().map(|partition| {
        serde_json::json!({
            "name": partition.name,
            "pkey": partition.key.to_string(),
            "sl": partition.sl,
        })
    });
    let groups = policy.groups().iter().map(|group| {
        serde_json::json!({
            "mgid": group.mgid.to_string(),
            "pkey": group.pkey.to_string(),
            "mtu_bytes": group.mtu.bytes(),
            "rate_mbps": group.rate.mbps(),
            "sl": group.sl,
        })
    });
    serde_json::json!({
        "options": options.collect::<serde_json::Map<_, _>>(),
        "partitions": partitions.collect::<Vec<_>>(),
        "groups": groups.collect::<Vec<_>>(),
        "qos_rules": policy.qos_rule_count(),
        "node_names": policy.node_names.len(),
        "root_guids": policy.root_guids.len(),
    })
}
