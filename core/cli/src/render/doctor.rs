//! What `rsm doctor` prints.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use rsm_daemon::api::{Diagnosis, Finding, Severity};

/// Text shows this many findings of each kind. JSON has them all.
const SHOWN: usize = 50;
/// Text cuts a hostlist after this many bytes.
const LONGEST_LIST: usize = 120;

pub(super) fn write(out: &mut impl Write, diagnosis: &Diagnosis) -> Result<()> {
    let findings = &diagnosis.findings;
    let advice = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Advice)
        .count();
    let verdict = match findings.len() - advice {
        0 => "nothing needs action".into(),
        1 => "1 finding needs action".into(),
        count => format!("{count} findings need action"),
    };
    write!(
        out,
        "Switches {}, servers {}",
        diagnosis.switches, diagnosis.servers
    )?;
    match diagnosis.unnamed_adapters {
        0 => writeln!(out, ": {verdict}"),
        count => writeln!(out, ", unnamed adapters {count}: {verdict}"),
    }?;
    write_findings(out, findings)
}

pub(super) fn write_findings(out: &mut impl Write, findings: &[Finding]) -> Result<()> {
    let mut counts = BTreeMap::<_, usize>::new();
    for (number, finding) in (1..).zip(findings) {
        let kind = finding.kind.replace('_', " ");
        let count = counts
            .entry(format!("{}, {kind}", finding.severity))
            .or_default();
        *count += 1;
        if *count > SHOWN {
            continue;
        }
        writeln!(
            out,
            "\n{number:>3}. {}, {kind}: {}",
            finding.severity, finding.text
        )?;
        if let Some(since) = finding.since {
            writeln!(out, "     since:   {:.0}", since.0)?;
        }
        if finding.servers.count > 0 {
            writeln!(
                out,
                "     servers: {}: {}",
                finding.servers.count,
                cut(&finding.servers.hostlist)
            )?;
        }
        if !finding.cure.is_empty() {
            writeln!(out, "     next:    {}", finding.cure)?;
        }
    }
    let mut hidden = counts.into_iter().filter(|(_, count)| *count > SHOWN);
    hidden.try_for_each(|(kind, count)| {
        writeln!(
            out,
            "\nand {} more ({kind}), which --json lists",
            count - SHOWN
        )
    })
}

fn cut(hostlist: &str) -> String {
    let shown = hostlist
        .get(..LONGEST_LIST)
        .and_then(|head| head.rsplit_once(','));
    shown.map_or_else(|| hostlist.into(), |(head, _)| format!("{head},..."))
}
