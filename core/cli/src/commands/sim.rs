//! `rsm sim`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rsm_plugin::ErrorKind;
use rsm_topology::Topology;
use rsm_vendor_sim::Simulator;
use rsm_vendor_sim::socket::{COMMANDS, Console, Server, parse_time};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const WAIT_HELP: &str = "wait TIME                 Pause before the next command\n";

/// Serve a simulated fabric to other processes, or give commands to one that is served
///
/// Reach it with `rsm --socket PATH` and `rsm exec --socket PATH`. Commands come from --do, or else
/// from standard input, one to a line. A NODE is a name, a description, a GUID, a server, a
/// chassis, or a hostlist such as gpu[001-064].
#[derive(clap::Args)]
#[command(after_help = format!("Commands:\n{COMMANDS}{WAIT_HELP}"))]
pub(crate) struct Args {
    /// An ibnetdiscover dump, an ibsim net file, or a spec such as ft2:8; leave it out to command a running simulator
    fabric: Option<PathBuf>,

    /// The Unix socket, which only its owner can use
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,

    /// Run a command, such as "pull leaf0:3"; may be repeated
    #[arg(long = "do", value_name = "COMMAND")]
    commands: Vec<String>,

    /// Leave this port's SMPs to a program such as `rsm agent`; may be repeated
    #[arg(long, value_name = "NODE", requires = "fabric")]
    no_agent: Vec<String>,

    /// Decides which packets are lost or delayed
    #[arg(long, default_value_t = 0, requires = "fabric")]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match &args.fabric {
        Some(fabric) => serve(fabric, &args)?,
        None => obey(&Console::open(&args.socket)?, &args.commands)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(fabric: &Path, args: &Args) -> Result<()> {
    // First, so that clients can connect while a large fabric loads.
    let server = Server::bind(&args.socket)?;
    let topology = Topology::load(fabric)?;
    let agentless = args
        .no_agent
        .iter()
        .map(|name| topology.names().ports(name));
    let agentless = agentless.collect::<Result<Vec<_>, _>>()?.concat();
    let (switches, hosts) = (topology.switches().count(), topology.hosts().count());
    let mut simulator = Simulator::new(topology, args.seed);
    agentless
        .into_iter()
        .for_each(|end| simulator.remove_agent(end));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, server.stopper()?)?;
    }
    eprintln!(
        "Serving {switches} switches and {hosts} hosts at {}",
        args.socket.display()
    );

    // The console is one more client. A script's mistake stops the server, and its end does not.
    let (socket, commands, mut stopper) = (
        args.socket.clone(),
        args.commands.clone(),
        server.stopper()?,
    );
    let (report, failure) = mpsc::channel();
    thread::spawn(move || {
        let console = Console::open(&socket).map_err(Into::into);
        if let Err(error) = console.and_then(|console| obey(&console, &commands)) {
            let _ = report.send(error);
            let _ = stopper.write(&[0]);
        }
    });
    server.run(simulator)?;
    // A console that was cut off by the stop has not failed.
    let failure = failure.try_recv().ok().filter(|error| !is_closed(error));
    failure.map_or(Ok(()), Err)
}

fn is_closed(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(rsm_plugin::Error::kind);
    matches!(kind, Some(ErrorKind::Closed | ErrorKind::Unavailable))
}

fn obey(console: &Console, commands: &[String]) -> Result<()> {
    if !commands.is_empty() {
        return commands
            .iter()
            .try_for_each(|line| obey_line(console, line));
    }
    let is_terminal = io::stdin().is_terminal();
    for number in 1.. {
        if is_terminal {
            wait_for_foreground();
            eprint!("sim> ");
        }
        let mut line = String::new();
        if io::stdin()
            .read_line(&mut line)
            .with_context(|| format!("stdin:{number}"))?
            == 0
        {
            break;
        }
        match obey_line(console, &line) {
            Err(error) if is_terminal && !is_closed(&error) => eprintln!("{error:#}"),
            outcome => outcome.with_context(|| format!("stdin:{number}"))?,
        }
        if matches!(&*line.trim().to_ascii_lowercase(), "quit" | "exit") {
            break;
        }
    }
    Ok(())
}

/// Reading the terminal from the background, after `rsm sim ... &`, would stop the whole process.
fn wait_for_foreground() {
    while rustix::termios::tcgetpgrp(io::stdin())
        .is_ok_and(|group| group != rustix::process::getpgrp())
    {
        thread::sleep(Duration::from_millis(250));
    }
}

fn obey_line(console: &Console, line: &str) -> Result<()> {
    let line = line.trim_start_matches('\u{FEFF}').trim();
    let (verb, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if verb.eq_ignore_ascii_case("wait") {
        thread::sleep(parse_time(rest).map_err(anyhow::Error::msg)?);
    } else if verb.eq_ignore_ascii_case("help") {
        write!(io::stdout(), "{COMMANDS}{WAIT_HELP}")?;
    } else if !line.is_empty() && !line.starts_with('#') {
        write!(io::stdout(), "{}", console.run(line)?)?;
    }
    Ok(())
}
