//! `rsm ctl`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use log::LevelFilter;
use rsm_daemon::api::{MOST_WAIT_SECONDS, Request, WAIT_SECONDS};
use rsm_topology::Cabling;

use crate::client::Target;
use crate::render;

/// Tell a running manager to sweep, reload or hand over; trace a route; follow events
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

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = match args.order {
        Order::Sweep(wait) => Request::Sweep {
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
    };
    let mut answers = args.target.send(&request)?;
    loop {
        render::print(&answers.next()?, args.json)?;
        if !matches!(request, Request::Events) {
            return Ok(ExitCode::SUCCESS);
        }
    }
}
