//! The main command: manage a fabric.
//!
//! ```text
//! signals and events --> main thread;  SIGHUP --> reload thread --.
//! control and HTTP clients ---------------------------------------+--> the daemon's Control
//! every thread -----> log thread;  main thread --> dump thread
//! ```

mod background;
mod dumps;
mod log_setup;
pub(crate) mod logging;
mod other_ports;
mod pid_file;
mod progress;
mod state_folder;
mod supervisor;
mod systemd;
mod web;

use std::env;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use rsm_config::{Config, Flags, Stored};
use rsm_daemon::api::{self, Request};
use rsm_daemon::serve::{self, SocketFile};
use rsm_daemon::{Daemon, Settings, log_findings};
use rsm_engine::{PortAttributes, PortChoice, Purpose};
use rsm_wire::Guid;

use crate::args::address::parse_address;
use crate::args::attach::{AttachArgs, SimulatorAccess};
use crate::args::port_menu;
use crate::render;
use dumps::Dumps;
use pid_file::PidFile;
use state_folder::StateFolder;
use supervisor::{Ending, Signals, Supervisor};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Discover the fabric, report what would change, and exit; sends no Set and leaves IsSM alone
    #[arg(long, conflicts_with_all = ["daemon", "control", "metrics", "http"])]
    dry_run: bool,
    /// Print the report of --once or --dry-run as JSON
    #[arg(long)]
    json: bool,
    /// Take `rsm status`, `rsm topology` and `rsm ctl` on this socket [default: one in /run/rsm]
    #[arg(long, value_name = "SOCKET")]
    control: Option<PathBuf>,
    /// Serve Prometheus metrics at /metrics on this address, such as 127.0.0.1:9315
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    web: web::Args,
    #[command(flatten)]
    attach: AttachArgs,
}

struct ThisProcess {
    link: Option<String>,
    simulator: Option<SimulatorAccess>,
}

impl rsm_daemon::Process for ThisProcess {
    fn reloaded(&self, policy: &rsm_config::Policy) {
        logging::set_level(log_setup::level(&policy.config));
    }

    fn set_log_level(&self, level: log::LevelFilter) {
        logging::force_level(level);
    }

    fn link(&self) -> api::Result<String> {
        self.link.clone().ok_or(api::Error::NoPage)
    }

    fn simulate(&self, command: &str) -> api::Result<String> {
        let simulator = self.simulator.as_ref().ok_or(api::Error::NotSimulated)?;
        simulator
            .run(command)
            .map_err(|cause| api::Error::Simulator { cause })
    }
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.flags.ignore_system_files = args.attach.is_simulated();
    if let Some(path) = &args.flags.create_config {
        return create_config(&args.flags, path);
    }
    let signals = Signals::new()?;
    let policy = Arc::new(args.flags.load()?);
    if args.json && !args.dry_run && !policy.config.once {
        bail!(
            "--json is for the report of --once or --dry-run; ask a running manager with `rsm status --json`"
        );
    }
    // systemd follows the process that it started.
    let is_a_service = env::var_os("NOTIFY_SOCKET").is_some();
    if policy.config.daemon && !args.dry_run && !is_a_service && !background::is_the_copy() {
        return background::start_copy();
    }
    logging::install(policy.config.log_prefix.as_deref());
    logging::set_level(log_setup::level(&policy.config));
    log_findings(&policy.findings);
    args.attach.configure(&policy.config);
    let outcome = manage(args, policy, signals);
    if let Err(error) = &outcome {
        logging::record_failure(&format!("{error:#}"));
    }
    log::logger().flush();
    outcome
}

fn manage(
    args: Args,
    policy: Arc<rsm_config::Policy>,
    signals: Signals,
) -> anyhow::Result<ExitCode> {
    let config = &policy.config;
    let is_simulated = args.attach.is_simulated();
    // A dry run may be beside the real manager, whose files these would be.
    let owns_system_files = !is_simulated && !args.dry_run;
    let pid_path = config.pidfile.as_deref().filter(|_| !args.dry_run);
    let _pid_file = pid_path.map(PidFile::create).transpose()?;
    let metrics_listener = args.metrics.map(listen_for_metrics).transpose()?;
    let web_listener = args.web.listen()?;
    let named_control = args.control.as_deref().map(bind_control).transpose()?;

    let attachment = args
        .attach
        .attach(Purpose::Manager, |ports| choose_port(config, ports))?;
    let log = log_setup::open(config, owns_system_files, args.dry_run)?;
    let port = &attachment.port;
    log::info!(
        "rsm {} starts on {} port {} ({}), through the {} transport",
        env!("CARGO_PKG_VERSION"),
        port.adapter,
        port.number,
        port.port_guid,
        args.attach.transport_name(),
    );
    let stays = !args.dry_run && !config.once;
    let control = named_control.or_else(|| {
        (stays && !args.attach.is_private()).then(|| bind_default_control(port.port_guid))?
    });

    signals.catch_stops()?;
    let asked_for_state = env::var_os("OSM_CACHE_DIR").is_some_and(|folder| !folder.is_empty());
    let ports = attachment.ports()?.into_iter().map(|other| other.port_guid);
    let others = Vec::from_iter(ports.filter(|&other| other != port.port_guid));
    let is_named = config.guid.is_some() || config.port_menu;
    let state = (!is_simulated || asked_for_state).then(|| match args.dry_run {
        true => StateFolder::find(Stored::folder(), port.port_guid),
        false => StateFolder::claim(Stored::folder(), port.port_guid, &others, is_named),
    });
    let state_folder = state.as_ref().map(|state| state.path.clone());
    let web = web_listener.map(|listener| args.web.server(listener, state_folder.as_deref()));
    let web = web.transpose()?;
    let settings = Settings {
        policy: Arc::clone(&policy),
        registry: attachment.registry.clone(),
        dry_run: args.dry_run,
        state_folder,
        flags: args.flags,
        process: Box::new(ThisProcess {
            link: web.as_ref().map(rsm_http::Server::link),
            simulator: args.attach.simulator(),
        }),
    };
    let daemon = Daemon::start(attachment.opener(), settings)?;
    log.begin();
    let _socket_file = match control {
        Some((file, listener)) => {
            log::info!("the control socket is {}", file.path().display());
            serve::serve(listener, daemon.control().clone())?;
            Some(file)
        }
        None => None,
    };
    if let Some(listener) = metrics_listener {
        log::info!("metrics are at http://{}/metrics", listener.local_addr()?);
        rsm_http::serve_metrics(listener, daemon.control().clone())?;
    }
    if let Some(server) = web {
        web::serve(server, daemon.control().clone(), is_simulated)?;
    }
    let dumps = (!args.dry_run).then(|| Dumps::start(daemon.control().clone(), owns_system_files));
    let dumps = dumps.transpose()?;
    if background::is_the_copy() {
        log::logger().flush();
        background::detach().context("cannot leave the terminal")?;
    }

    let ending =
        Supervisor::new(signals, daemon.control(), stays)?.watch(dumps.as_ref(), || {
            if config.guid.is_none() && !config.port_menu && !args.dry_run {
                other_ports::warn_of_unmanaged(&attachment);
            }
        })?;
    let last_status = (ending != Ending::Signal).then(|| daemon.control().answer(Request::Status));
    if let Some(dumps) = dumps.filter(|_| ending != Ending::Signal) {
        dumps.finish();
    }
    daemon.stop()?;
    log::logger().flush();
    match last_status.transpose()? {
        None if stays => return Ok(ExitCode::SUCCESS),
        None => bail!("stopped by a signal before the sweep had ended"),
        Some(status) => render::print(&status, args.json)?,
    }
    if ending == Ending::Incomplete && !args.dry_run {
        bail!("some ports could not be set up; the log names them");
    }
    Ok(ExitCode::SUCCESS)
}

fn choose_port(config: &Config, ports: &[PortAttributes]) -> anyhow::Result<PortChoice> {
    let asked = config
        .port_menu
        .then(|| port_menu::ask(ports))
        .transpose()?;
    Ok(asked
        .or(config.guid)
        .map_or(PortChoice::First, PortChoice::Guid))
}

fn create_config(flags: &Flags, path: &Path) -> anyhow::Result<ExitCode> {
    let config = flags.config()?;
    for finding in &config.findings {
        writeln!(io::stderr(), "rsm: {finding}")?;
    }
    config
        .write(path)
        .with_context(|| format!("cannot write the options to {}", path.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn listen_for_metrics(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).with_context(|| {
        format!("cannot serve metrics on {address}; give --metrics another address")
    })
}

fn bind_control(path: &Path) -> anyhow::Result<(SocketFile, UnixListener)> {
    SocketFile::bind(path)
        .with_context(|| format!("cannot make the control socket {}", path.display()))
}

fn bind_default_control(port: Guid) -> Option<(SocketFile, UnixListener)> {
    SocketFile::bind_default(port)
        .inspect_err(|error| {
            log::warn!(
                "cannot make a control socket in {error}; for `rsm status`, name one with --control"
            );
        })
        .ok()
}
