//! `rsm ctl`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use log::LevelFilter;
use rsm_daemon::api::{self, MOST_WAIT_SECONDS, Request, WAIT_SECONDS};
use rsm_topology::Cabling;

use crate::client::Target;
use crate::render;

/// Tell a running manager to sweep, reload or hand over; trace a route; follow events
///
/// `rsm ctl NAME WORD...` gives a command to the service plugin NAME, as `rsm ctl counters help` does.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    target: Target,
    /// Print JSON; events come one object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Read the whole fabric again and mend it; returns when every device holds what it should
    Sweep(Wait),
    /// Read the configuration files again; returns when the fabric holds the change
    Reload(Wait),
    /// Make the best standby master, and stand by
    #[command(alias = "hand-over")]
    Handover(Wait),
    /// End a handover, and be master again unless the present one outranks this manager
    #[command(alias = "take-over")]
    Takeover(Wait),
    /// Take the present cables between switches, or a plan, as the expected ones
    Expect {
        /// A list of cables, NODE:PORT NODE:PORT on each line; or a dump, a net file or a spec
        file: Option<PathBuf>,
    },
    /// Set the log level, until the next reload
    LogLevel {
        #[arg(ignore_case = true, value_parser = levels())]
        level: LevelFilter,
    },
    /// Show the route from one node to another, cable by cable
    Trace {
        /// A node's name or GUID, NODE:PORT, or a LID
        from: String,
        /// The same for the other end
        to: String,
    },
    /// Print events as they happen
    Events,
    #[command(external_subcommand)]
    Service(Vec<String>),
}

#[derive(clap::Args)]
struct Wait {
    /// Exit 1 if the order has not taken effect after this long
    #[arg(long, value_name = "SECONDS", default_value_t = WAIT_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_WAIT_SECONDS)))]
    timeout: u32,
    /// Return as soon as the manager has taken the order
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl Wait {
    fn seconds(self) -> u32 {
        if self.no_wait { 0 } else { self.timeout }
    }
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"])
        .try_map(|level| level.parse())
}

/// The name and words of a service's command. clap leaves it all that follows, our own flags too.
fn for_service(words: Vec<String>, target: &mut Target, json: &mut bool) -> api::Result<Request> {
    let (mut words, mut own) = (words.into_iter(), Vec::new());
    let name = words.next().unwrap_or_default();
    while let Some(word) = words.next() {
        match word
            .split_once('=')
            .map_or((&*word, None), |(flag, value)| (flag, Some(value)))
        {
            ("--json", None) => *json = true,
            ("--control", Some(path)) => target.control = Some(path.into()),
            ("--control", None) => target.control = words.next().map(Into::into),
            _ => own.push(word),
        }
    }
    if own.is_empty() {
        let name = rsm_wire::Printable(&name);
        let cause = format!(
            "`{name}` is no order; `rsm ctl --help` lists them, and `rsm ctl NAME help` a service's"
        );
        return Err(api::Error::ServiceUsage { cause });
    }
    Ok(Request::Service {
        name,
        words: own,
        json: *json,
    })
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let request = match args.order {
        Order::Sweep(wait) => Request::Sweep {
            audits: true,
            wait_seconds: wait.seconds(),
        },
        Order::Reload(wait) => Request::Reload {
            wait_seconds: wait.seconds(),
        },
        Order::Handover(wait) => Request::Handover {
            wait_seconds: wait.seconds(),
        },
        Order::Takeover(wait) => Request::Takeover {
            wait_seconds: wait.seconds(),
        },
        Order::Expect { file } => Request::Expect {
            plan: file.as_deref().map(Cabling::load).transpose()?,
        },
        Order::LogLevel { level } => Request::LogLevel { level },
        Order::Trace { from, to } => Request::Trace { from, to },
        Order::Events => Request::Events,
        Order::Service(words) => for_service(words, &mut args.target, &mut args.json)?,
    };
    let mut answers = args.target.send(&request)?;
    loop {
        render::print(&answers.next()?, args.json)?;
        if !matches!(request, Request::Events) {
            return Ok(ExitCode::SUCCESS);
        }
    }
}
