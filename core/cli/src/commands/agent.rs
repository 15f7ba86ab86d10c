use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rsm_engine::{Count, Driver, Engine, Limits, Options, PortChoice, Purpose};
use rsm_wire::Printable;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::args::attach::AttachArgs;

/// How long a signal may go unnoticed.
const TICK: Duration = Duration::from_millis(100);

/// Run receivers on a port, with no manager
///
/// By default it runs the subnet management agent (sma) and every receiver that is loaded. It stops
/// on SIGINT or SIGTERM.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port: a GUID, a number, or a name such as mlx5_0:1 [default: the first usable one]
    #[arg(short = 'g', long, value_name = "PORT")]
    port: Option<PortChoice>,

    /// Run only this receiver; may be repeated
    #[arg(long = "receiver", value_name = "NAME")]
    receivers: Vec<String>,

    #[command(flatten)]
    attach: AttachArgs,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let attachment = args
        .attach
        .attach(Purpose::Other, |_| Ok(args.port.unwrap_or_default()))?;
    let (registry, options) = (&attachment.registry, Options::new());
    args.receivers.sort();
    args.receivers.dedup();
    let receivers = if args.receivers.is_empty() {
        registry.receivers(&["sma"], &options)?
    } else {
        let named = args
            .receivers
            .iter()
            .map(|name| registry.receiver(name, &options));
        named.collect::<Result<_, _>>()?
    };
    let names: Vec<_> = receivers
        .iter()
        .map(|receiver| &*receiver.info().name)
        .collect();
    let names = names.join(", ");
    let mut engine = Engine::<()>::new(Limits::default(), 0, None);
    for receiver in receivers {
        engine.add_receiver(receiver)?;
    }

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends the process, even inside a receiver that is stuck.
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let port = &attachment.port;
    let place = format!(
        "{} port {} ({})",
        Printable(&port.adapter),
        port.number,
        port.port_guid
    );
    let mut driver = Driver::new(attachment.opener()()?, &mut engine, Instant::now())?;
    ensure!(
        driver.takes_requests(),
        "{place} gives none of its requests to {names}; another program may have them"
    );
    writeln!(io::stderr(), "Running {names} on {place}")?;
    while !stop.load(Ordering::Relaxed) {
        let until = driver.now() + TICK;
        driver
            .turn(&mut engine, until)
            .with_context(|| format!("{place} has failed"))?;
    }
    writeln!(
        io::stderr(),
        "Served {} requests",
        engine.counters().get(Count::Served)
    )?;
    Ok(ExitCode::SUCCESS)
}
