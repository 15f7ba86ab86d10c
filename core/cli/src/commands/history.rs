//! `rsm history`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::bail;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use rsm_daemon::api::{Request, Response, Time};
use serde::Deserialize;

use crate::client::Target;

/// Show what happened: events, problems, and error counters that rose
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only what concerns this node, server, hostlist or NODE:PORT, even if it is gone
    name: Option<String>,
    /// A local time such as 03:00 or "2030-01-31 03:00", or a length such as 2h or 3d
    #[arg(long, value_name = "TIME", value_parser = |text: &str| since(text, &ZonedDateTime::now()))]
    since: Option<Timestamp>,
    /// Show only the newest so many
    #[arg(long, value_name = "COUNT", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Answer {
    entries: Vec<Entry>,
    has_more: bool,
}

#[derive(Deserialize)]
struct Entry {
    time: Time,
    text: String,
}

/// A time of day means the last time that the clock showed it.
fn since(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let time_of_day = || {
        let time = format!("{text:0>5}")
            .parse::<civil::Time>()
            .ok()
            .filter(|_| text.contains(':'))?;
        let day = if time > now.time() {
            now.yesterday().ok()?
        } else {
            now.clone()
        };
        day.with().time(time).build().ok()
    };
    let local = || {
        text.parse::<civil::DateTime>()
            .ok()?
            .to_zoned_datetime(now.time_zone().clone())
            .ok()
    };
    let ago = || now.checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let exact = text.parse::<Timestamp>().ok();
    let found = exact.or_else(|| Some(local().or_else(time_of_day).or_else(ago)?.timestamp()));
    found.ok_or("write a time such as 03:00 or \"2030-01-31 03:00\", or a length such as 2h or 3d")
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut words = vec!["list".to_owned(), format!("limit={}", args.limit)];
    words.extend(args.since.map(|since| format!("since={since}")));
    words.extend(args.name);
    let name = "history".into();
    let Response::Service(json) = args.target.ask(&Request::Service {
        name,
        words,
        json: true,
    })?
    else {
        bail!("the answer cannot be read; the manager may be another version of rsm");
    };
    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        writeln!(out, "{json}")?;
    } else {
        let (answer, zone): (Answer, _) =
            (serde_json::from_str(&json)?, jiff::tz::TimeZone::system());
        if answer.has_more {
            writeln!(
                out,
                "These are the newest {}; --limit gives more.",
                args.limit
            )?;
        } else if answer.entries.is_empty() {
            writeln!(out, "Nothing happened.")?;
        }
        for Entry { time, text } in answer.entries {
            writeln!(
                out,
                "{} {text}",
                time.0.to_zoned_datetime(zone.clone()).strftime("%F %T")
            )?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_are_local_and_in_the_past() {
        let now = "2030-01-31T09:00+02:00[+02:00]".parse().unwrap();
        for (text, meant) in [
            ("03:00", "2030-01-31T01:00:00Z"),
            (" 3:00 ", "2030-01-31T01:00:00Z"),
            ("22:30:15", "2030-01-30T20:30:15Z"),
            ("2h", "2030-01-31T05:00:00Z"),
            ("3 days ago", "2030-01-28T07:00:00Z"),
            ("2030-01-29", "2030-01-28T22:00:00Z"),
            ("2030-01-29 03:00", "2030-01-29T01:00:00Z"),
            ("2030-01-29T03:00:00Z", "2030-01-29T03:00:00Z"),
        ] {
            assert_eq!(
                super::since(text, &now).unwrap().to_string(),
                meant,
                "{text}"
            );
        }
        for text in ["", "12", "25:00", "lately"] {
            assert!(super::since(text, &now).is_err(), "{text}");
        }
    }
}
