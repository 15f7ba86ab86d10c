//! `rsm ctl`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use log::LevelFilter;
use rsm_daemon::api::{self, Request};
use rsm_topology::Cabling;

use crate::args::wait::Wait;
use crate::client::Target;
use crate::render;

/// Tell a running manager to sweep, reload, drain or hand over; trace a route; follow events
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
    Handover {
        /// Even if the standby's files or options differ
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// End a handover, and be master again unless the present one outranks this manager
    #[command(alias = "take-over")]
    Takeover(Wait),
    /// Move all traffic off a switch, chassis or cable; returns when it is safe to unplug
    Drain {
        /// A switch, a chassis, or NODE:PORT for a cable
        #[arg(value_name = "NAME[:PORT]")]
        name: String,
        /// Tell the cost, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// End a drain
    Undrain {
        /// As it was drained, or another name for it
        #[arg(value_name = "NAME[:PORT]")]
        name: String,
        #[command(flatten)]
        wait: Wait,
    },
    /// Heal the routes now, without pauses; where no safe step is left, packets are lost briefly
    Reroute(Wait),
    /// Take the present cables between switches, or a plan, as the expected ones
    Expect {
        /// A list of cables, NODE:PORT NODE:PORT on each line; or a dump, a net file or a spec
        file: Option<PathBuf>,
    },
    /// Clear the conflicts that are left when two managers took different orders while apart
    Dismiss,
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
    /// Print the link that signs a browser in to the page of --http
    Url,
    #[command(external_subcommand)]
    Service(Vec<String>),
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
        Order::Dismiss => Request::Dismiss,
        Order::Handover { force, wait } => Request::Handover {
            force,
            wait_seconds: wait.seconds(),
        },
        Order::Takeover(wait) => Request::Takeover {
            wait_seconds: wait.seconds(),
        },
        Order::Drain {
            name,
            dry_run,
            wait,
        } => Request::Drain {
            name,
            dry_run,
            wait_seconds: wait.seconds(),
        },
        Order::Undrain { name, wait } => Request::Undrain {
            name,
            wait_seconds: wait.seconds(),
        },
        Order::Reroute(wait) => Request::Reroute {
            wait_seconds: wait.seconds(),
        },
        Order::Expect { file } => Request::Expect {
            plan: file.as_deref().map(Cabling::load).transpose()?,
        },
        Order::LogLevel { level } => Request::LogLevel { level },
        Order::Trace { from, to } => Request::Trace { from, to },
        Order::Events => Request::Events,
        Order::Url => Request::Url,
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
