//! A manager's answers and this program's errors, as text or JSON.

mod doctor;
mod partition;
mod show;
mod status;

use std::fmt;
use std::io::{self, BufWriter, Write};

use rsm_daemon::api::{self, Cable, Response, Trace};
use rsm_topology::Format;
use serde::Serialize;
use serde_json::json;

pub(crate) fn render(report: &(impl fmt::Display + Serialize), json: bool) -> String {
    if json {
        serde_json::to_string_pretty(report).expect("a report has no map with odd keys") + "\n"
    } else {
        report.to_string()
    }
}

pub(crate) fn print(response: &Response, json: bool) -> io::Result<()> {
    use serde_json::{to_string as line, to_string_pretty as page};
    let mut out = BufWriter::new(io::stdout().lock());
    match response {
        Response::Status(status) if json => writeln!(out, "{}", page(status)?),
        Response::Status(status) => status::write(&mut out, status),
        Response::Topology(fabric) if json => write!(out, "{}", fabric.display(Format::Json)),
        Response::Topology(fabric) => write!(out, "{}", fabric.display(Format::Dump)),
        Response::Diagnosis(diagnosis) if json => writeln!(out, "{}", page(diagnosis)?),
        Response::Diagnosis(diagnosis) => doctor::write(&mut out, diagnosis),
        Response::Shown(shown) if json => writeln!(out, "{}", page(shown)?),
        Response::Shown(shown) => show::write(&mut out, shown),
        Response::Expected(expected) if json => writeln!(out, "{}", line(expected)?),
        Response::Expected(expected) => {
            writeln!(
                out,
                "Expected:   nodes {}, cables {}",
                expected.nodes, expected.cables
            )?;
            status::write_problems(&mut out, &expected.problems)
        }
        Response::Trace(trace) if json => writeln!(out, "{}", page(trace)?),
        Response::Trace(trace) => write_trace(&mut out, trace),
        Response::Event(event) if json => writeln!(out, "{}", line(event)?),
        Response::Event(event) => writeln!(out, "{} {}", event.time, event.text),
        Response::Reloaded(reloaded) if json => writeln!(out, "{}", line(reloaded)?),
        Response::Reloaded(reloaded) => writeln!(out, "{}", reloaded.text),
        Response::Drained(drained) if json => writeln!(out, "{}", line(drained)?),
        Response::Drained(drained) => writeln!(out, "{}", drained.text),
        Response::Jobs(jobs) if json => writeln!(out, "{}", json!({ "jobs": jobs })),
        Response::Jobs(jobs) if jobs.is_empty() => writeln!(out, "There are no jobs."),
        Response::Jobs(jobs) => jobs.iter().try_for_each(|job| writeln!(out, "{job}")),
        Response::Repartitioned(done) if json => writeln!(out, "{}", line(done)?),
        Response::Repartitioned(done) => writeln!(out, "{}", done.text),
        Response::Partitions(all) if json => writeln!(out, "{}", json!({ "partitions": all })),
        Response::Partitions(all) => partition::write_list(&mut out, all),
        Response::Partition(one) if json => writeln!(out, "{}", page(one)?),
        Response::Partition(one) => partition::write(&mut out, one),
        Response::Reach(reach) if json => writeln!(out, "{}", line(reach)?),
        Response::Reach(reach) => writeln!(out, "{}", reach.text),
        Response::Service(text) if text.is_empty() => Ok(()),
        Response::Service(text) => writeln!(out, "{}", text.trim_end()),
        Response::Done(done) if json => writeln!(out, "{}", line(done)?),
        Response::Done(done) => writeln!(out, "{}", done.text),
    }?;
    out.flush()
}

/// In JSON it is one line, with the fields of the manager's error if it is one.
pub(crate) fn print_error(error: &anyhow::Error, json: bool) {
    let text = format!("{error:#}");
    let mut fields = match error.downcast_ref::<api::Error>() {
        Some(error) => json!(error),
        None if error.is::<clap::Error>() => json!({ "kind": "usage" }),
        None => json!({ "kind": "failed" }),
    };
    fields["text"] = text.trim().into();
    let _ = match json {
        true => writeln!(io::stderr(), "{}", json!({ "error": fields })),
        false => writeln!(io::stderr(), "rsm: {text}"),
    };
}

fn write_trace(out: &mut impl Write, trace: &Trace) -> io::Result<()> {
    writeln!(
        out,
        "From \"{}\" (LID {}) to \"{}\" (LID {}): hops {}, {} Gb/s, MTU {}",
        trace.from.name,
        trace.from_lid,
        trace.to.name,
        trace.to_lid,
        trace.hops.len(),
        f64::from(trace.mbps) / 1000.0,
        trace.mtu.unwrap_or_default(),
    )?;
    let mut hops = trace.hops.iter();
    hops.try_for_each(|Cable { from, to, link }| writeln!(out, "  {from} -> {to}, {link}"))
}
