//! `rsm route`.

mod jobs;
mod picture;
mod placement;
mod ranking;
mod report;
mod what_if;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rsm_config::{Config, Policy};
use rsm_routing::{Intent, Options, Previous, fabric_of, route};
use rsm_topology::Topology;
use rsm_wire::Printable;

use self::ranking::Ranking;
use self::report::{Repair, Report, some_of};
use crate::args::plugins::PluginArgs;
use crate::render::render;

/// Route a fabric offline, and report soundness, hops, link load and bandwidth
///
/// It exits with status 1 if the routes are not sound.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An ibnetdiscover dump, an ibsim net file, or a spec such as ft3:8 or torus:4x4x4
    fabric: PathBuf,

    /// The engines to try, divided by commas: auto, ftree, updn, minhop, dfsssp, file, or a plugin
    #[arg(
        short = 'R',
        long = "routing_engine",
        alias = "routing-engine",
        value_name = "ENGINES"
    )]
    engines: Vec<String>,

    /// The top switches for updn and ftree, a GUID a line
    #[arg(
        short = 'a',
        long = "root_guid_file",
        alias = "root-guid-file",
        value_name = "FILE"
    )]
    root_guid_file: Option<PathBuf>,

    /// The tables for the file engine, in OpenSM's dump format
    #[arg(
        short = 'U',
        long = "lfts_file",
        alias = "lfts-file",
        value_name = "FILE"
    )]
    lfts_file: Option<PathBuf>,

    /// The compute nodes, a port GUID a line; other hosts then carry no weight
    #[arg(
        short = 'u',
        long = "cn_guid_file",
        alias = "cn-guid-file",
        value_name = "FILE"
    )]
    cn_guid_file: Option<PathBuf>,

    /// The I/O nodes, which choose their routes last
    #[arg(
        short = 'G',
        long = "io_guid_file",
        alias = "io-guid-file",
        value_name = "FILE"
    )]
    io_guid_file: Option<PathBuf>,

    /// The order in which ports choose their routes
    #[arg(
        short = 'X',
        long = "guid_routing_order_file",
        alias = "guid-routing-order-file",
        value_name = "FILE"
    )]
    guid_routing_order_file: Option<PathBuf>,

    /// Give each host 2 to this power of LIDs
    #[arg(short, long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=7))]
    lmc: u8,

    /// The most lanes that dfsssp may use
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=8))]
    lanes: u8,

    /// Report on the repair after this cable, or this whole node, fails; may be repeated
    #[arg(long, value_name = "NODE[:PORT]")]
    remove: Vec<String>,

    /// Report on the cost of moving all traffic off this cable, switch or chassis; may be repeated
    #[arg(long, value_name = "NODE[:PORT]")]
    drain: Vec<String>,

    /// List the switches by the cost of losing each
    #[arg(long)]
    rank: bool,

    #[command(flatten)]
    jobs: jobs::JobArgs,

    /// Write the tables in OpenSM's dump format
    #[arg(long, value_name = "FILE")]
    dump: Option<PathBuf>,

    /// Draw the switches by tier, with the cables coloured by load
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plugins: PluginArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut options = options(&args)?;
    let topology = Topology::load(&args.fabric)?;
    let whole = fabric_of(&topology, args.lmc)?;
    let (removed, drained) = (
        Intent::draining(&topology, &args.remove)?,
        Intent::draining(&topology, &args.drain)?,
    );
    if !args.drain.is_empty()
        && let hosts @ [_, ..] =
            &what_if::cut_off(&what_if::remove(&whole, &removed), &topology, &drained)[..]
    {
        bail!("that drain would cut off {}", some_of(hosts));
    }
    let cut_off = if args.remove.is_empty() {
        Vec::new()
    } else {
        what_if::cut_off(&whole, &topology, &removed)
    };
    let jobs = args.jobs.jobs(&topology)?;
    let picture = args
        .svg
        .as_ref()
        .map(|path| (path, placement::place(&topology, &whole)));
    drop(topology);

    let mut routing = route(whole, Previous::None, &options)?;
    let mut figures = routing.quality()?;
    let (whole, mut repair, mut gains) = (routing.fabric.clone(), None, Vec::new());
    if !args.remove.is_empty() || !args.drain.is_empty() {
        options.intent.drained_switches = drained.drained_switches;
        options.intent.drained_cables = drained.drained_cables;
        let after = route(
            what_if::remove(&whole, &removed),
            Previous::Own(&routing),
            &options,
        )?;
        repair = Some(Repair::new(&routing, &figures, &after, cut_off));
        figures = after.quality()?;
        routing = after;
    }
    if !jobs.is_empty() {
        (routing, gains) = jobs::announce(routing, options, &jobs)?;
        figures = routing.quality()?;
    }

    for warning in &routing.warnings {
        eprintln!("rsm: warning: {warning}");
    }
    let name = args
        .fabric
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let mut report = Report::new(&name, &routing, &figures, repair);
    (report.jobs, report.rank) = (gains, args.rank.then(|| Ranking::new(&routing)));
    if let Some(path) = &args.dump {
        write_file(path, |file| rsm_routing::dump(&routing, file))?;
        if routing.lanes > 1 {
            eprintln!(
                "rsm: warning: a dump holds no lanes, and without them these routes may form a credit loop"
            );
        }
    }
    if let Some((path, placement)) = &picture {
        write_file(path, |file| {
            picture::draw(file, &report, placement, &whole, &routing.fabric, &figures)
        })?;
    }
    io::stdout().write_all(render(&report, args.json).as_bytes())?;
    Ok(ExitCode::from(u8::from(!routing.verdict.is_sound())))
}

fn options(args: &Args) -> Result<Options> {
    // The manager goes on without a file that it cannot read. Here, that would answer another question.
    let files = [
        &args.root_guid_file,
        &args.lfts_file,
        &args.cn_guid_file,
        &args.io_guid_file,
        &args.guid_routing_order_file,
    ];
    for path in files.into_iter().flatten() {
        path.metadata()
            .with_context(|| format!("cannot read {}", shown(path)))?;
    }
    let policy = Policy::load(Config {
        root_guid_file: args.root_guid_file.clone(),
        lfts_file: args.lfts_file.clone(),
        cn_guid_file: args.cn_guid_file.clone(),
        io_guid_file: args.io_guid_file.clone(),
        guid_routing_order_file: args.guid_routing_order_file.clone(),
        partition_config_file: None,
        ..Config::default()
    })?;
    for finding in &policy.findings {
        eprintln!("{finding}");
    }
    let mut engines = args.engines.clone();
    if engines.is_empty() && args.lfts_file.is_some() {
        engines.push("file".to_owned());
    }
    Ok(Options {
        engines,
        lanes: args.lanes,
        ..args.plugins.routing_options(&policy)?
    })
}

fn shown(path: &Path) -> String {
    Printable(&path.to_string_lossy()).to_string()
}

fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
        write(&mut file)?;
        file.flush()
    });
    written.with_context(|| format!("cannot write {}", shown(path)))
}

fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}
