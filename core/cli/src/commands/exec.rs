//! `rsm exec`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use rsm_plugin::Options;

use crate::args::plugins::PluginArgs;

const STAND_IN: &str = "librsm_umad.so";

/// Run a libibumad program, such as opensm or ibnetdiscover, on a simulated fabric or any other transport
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("fabric").required(true))]
pub(crate) struct Args {
    /// The socket that `rsm sim` serves
    #[arg(long, value_name = "PATH", group = "fabric")]
    socket: Option<PathBuf>,

    /// The node or NODE:PORT that the program sits on [default: the fabric's first adapter]
    #[arg(long, value_name = "NAME", conflicts_with = "transport")]
    node: Option<String>,

    /// Another transport, such as mlx or one that --plugin loads
    #[arg(long, value_name = "NAME", group = "fabric")]
    transport: Option<String>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    plugins: PluginArgs,
}

pub(crate) fn run(mut args: Args) -> Result<ExitCode> {
    let name = args.transport.as_deref().unwrap_or("socket");
    ensure!(
        name != "umad",
        "the umad transport is libibumad itself; run the program without `rsm exec`"
    );
    let mut command = Command::new(&args.command[0]);
    preload(&mut command, &find_stand_in()?)?;

    let options = &mut args.plugins.options;
    if let Some(socket) = &args.socket {
        options.push(format!("socket.path={}", path::absolute(socket)?.display()));
    }
    options.extend(args.node.map(|node| format!("socket.node={node}")));
    // A program has poor words for a wrong socket or node, so those are found out here.
    let transport = args.plugins.registry()?.transport(name, &Options::new())?;
    transport.ports()?;
    match &transport.info().path {
        Some(library) => command.env("RSM_UMAD_PLUGIN", path::absolute(library)?),
        None => command.env_remove("RSM_UMAD_PLUGIN"),
    };
    drop(transport);

    let mut options = args.plugins.options;
    options.retain(|option| option.trim().split('.').next() == Some(name));
    ensure!(
        !options.concat().contains('\n'),
        "a path, name or option cannot hold a line break"
    );
    command
        .env("RSM_UMAD_TRANSPORT", name)
        .env("RSM_UMAD_OPTIONS", options.join("\n"));
    let failure = command.args(&args.command[1..]).exec();
    Err(failure).with_context(|| format!("cannot run {}", args.command[0].display()))
}

fn find_stand_in() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot tell where rsm is installed")?;
    let beside = program.parent().unwrap_or(&program);
    let installed = beside.parent().unwrap_or(beside).join("lib/rsm");
    let mut places = [beside, &installed]
        .map(|folder| folder.join(STAND_IN))
        .into_iter();
    places.find(|path| path.is_file()).with_context(|| {
        format!(
            "{STAND_IN}, the stand-in for libibumad, is in neither {} nor {}. `cargo install` copies no libraries: \
             run `cargo build --release -p rsm-compat` in rsm's source, and copy target/release/{STAND_IN} to one of these",
            beside.display(),
            installed.display()
        )
    })
}

/// Ours goes last, so that libraries which wrap libibumad's functions still find it behind them.
fn preload(command: &mut Command, library: &Path) -> Result<()> {
    let earlier = |variable| env::var_os(variable).filter(|list| !list.is_empty());
    let join = |items: [Option<OsString>; 2]| {
        Vec::from_iter(items.into_iter().flatten()).join(OsStr::new(":"))
    };
    let mut name = library.as_os_str();
    let text = library.to_string_lossy();
    if text.contains([':', ';']) {
        bail!(
            "the dynamic linker cannot preload {text}; install rsm in a folder with no `:` or `;` in its path"
        );
    }
    if text.contains(' ') {
        // A space ends a name in LD_PRELOAD, but not in the search path.
        let folder = library.parent().map(OsString::from);
        command.env(
            "LD_LIBRARY_PATH",
            join([folder, earlier("LD_LIBRARY_PATH")]),
        );
        name = STAND_IN.as_ref();
    }
    command.env(
        "LD_PRELOAD",
        join([earlier("LD_PRELOAD"), Some(name.into())]),
    );
    Ok(())
}
