use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rsm_engine::{
    Count, Driver, Engine, Input, Kind, Limits, Lookout, Options, PortChoice, Purpose, Retry,
    ServiceSettings, ServiceTicket, Services, Surroundings, Waker,
};
use rsm_wire::Printable;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::args::attach::AttachArgs;

/// How long a signal, or a service's note, may go unnoticed.
const TICK: Duration = Duration::from_millis(100);
const RETRY: Retry = Retry {
    timeout: Duration::from_millis(200),
    retries: 3,
};

/// Run receivers and services on a port, with no manager
///
/// By default it runs the subnet management agent (sma) and every receiver and service that is
/// loaded. It stops on SIGINT or SIGTERM.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port: a GUID, a number, or a name such as mlx5_0:1 [default: the first usable one]
    #[arg(short = 'g', long, value_name = "PORT")]
    port: Option<PortChoice>,

    /// Run only this receiver; may be repeated
    #[arg(long = "receiver", value_name = "NAME")]
    receivers: Vec<String>,

    /// Run only this service; may be repeated
    #[arg(long = "service", value_name = "NAME")]
    services: Vec<String>,

    /// Where services keep their state [default: they keep none]
    #[arg(long, value_name = "FOLDER")]
    state_folder: Option<std::path::PathBuf>,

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
    args.services.sort();
    args.services.dedup();
    let receivers = if args.receivers.is_empty() && args.services.is_empty() {
        let loaded = registry
            .of_kind(Kind::Service)
            .filter(|info| info.path.is_some());
        args.services.extend(loaded.map(|info| info.name.clone()));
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
        .chain(args.services.iter().map(String::as_str))
        .collect();
    let names = names.join(", ");
    let mut engine = Engine::<ServiceTicket>::new(Limits::default(), 0, None);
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
    let start = Instant::now();
    let waker = Waker::default();
    let port = Lookout::new(attachment.opener()()?, waker.clone());
    let mut driver = Driver::new(port, &mut engine, start)?;
    ensure!(
        driver.takes_requests() || !args.services.is_empty(),
        "{place} gives none of its requests to {names}; another program may have them"
    );
    let settings = ServiceSettings {
        registry: registry.clone(),
        options,
        retry: RETRY,
        resolver: None,
    };
    let around = Surroundings {
        subnet: None,
        state_folder: args.state_folder,
        start: Some(start),
        waker,
        counters: Arc::clone(engine.counters()),
    };
    let mut services = Services::start(&args.services, settings, around)?;
    writeln!(io::stderr(), "Running {names} on {place}")?;
    // ibsim crashes a process that gets a reply after it has closed its port.
    while !stop.load(Ordering::Relaxed) || engine.poll_timeout().is_some() {
        if stop.load(Ordering::Relaxed) {
            services.hush();
        }
        services.exchange(driver.now(), &mut engine, |ticket| ticket);
        report(&mut services)?;
        let until = driver.now() + TICK;
        let until = services.poll_timeout().map_or(until, |due| due.min(until));
        let turn = driver.turn(&mut engine, until);
        match turn.with_context(|| format!("{place} has failed"))?.1 {
            Some(Input::Reply { token, mad, .. }) => services.handle_reply(token, Some(mad)),
            Some(Input::TimedOut { token }) => services.handle_reply(token, None),
            _ => {}
        }
    }
    writeln!(
        io::stderr(),
        "Served {} requests",
        engine.counters().get(Count::Served)
    )?;
    Ok(ExitCode::SUCCESS)
}

/// With no manager to keep them, the services' notes and problems are printed.
fn report(services: &mut Services) -> io::Result<()> {
    let news = services.news();
    for (service, note) in news.notes {
        writeln!(io::stderr(), "{service}: {}", Printable(&note.text))?;
    }
    for problem in services.problems().filter(|_| news.problems_changed) {
        writeln!(io::stderr(), "Problem: {}", Printable(&problem.text))?;
    }
    Ok(())
}
