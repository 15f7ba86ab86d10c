//! Benchmarks `rsm sim` and `rsm exec` beside ibsim, with the same programs on both.
//!
//! ```text
//! cargo bench -p rsm-tests --bench served -- [--runs N] [DUMP]
//! ```

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use rsm_tests::{Lab, Manager, Run, Served, build_dir, checkout, lab_tool};
use rsm_topology::{Format, Topology};

const SMPS: &str = "200000";
const BRING_UP: &str = "ft3:16";

#[derive(Parser)]
struct Args {
    /// The dump to load and discover, from the root of the checkout [default: one of ft3:28]
    dump: Option<PathBuf>,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Cargo passes this for `cargo bench`, and not for `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    if !args.bench {
        return;
    }
    build_dir();
    let scratch = tempfile::tempdir().unwrap();
    let dump = match args.dump {
        Some(dump) => checkout().join(dump),
        None => write_dump(scratch.path()),
    };
    let large = Topology::load(&dump).unwrap_or_else(|error| panic!("{error}"));
    println!("| Figure | ibsim | `rsm sim` |\n| --- | --- | --- |");
    let row = |name: &str, decimals, ibsim: &dyn Fn() -> f64, ours: &dyn Fn() -> f64| {
        // Taking turns spreads any drift of the machine over both.
        let (ibsim, ours) = (0..args.runs).map(|_| (ibsim(), ours())).unzip();
        println!(
            "| {name} | {:.decimals$} | {:.decimals$} |",
            median(ibsim),
            median(ours)
        );
    };

    let (lab, served, flood) = (Lab::new("ft2:4"), Served::new("ft2:4"), lab_tool("floor"));
    for window in ["1", "4", "64"] {
        let rate = |mut flood: Command| {
            flood
                .args(["smps", SMPS, window])
                .succeeds()
                .trim()
                .parse()
                .unwrap()
        };
        row(
            &format!("SMPs a second, {window} in flight"),
            0,
            &|| rate(unwrapped(lab.command("h0", &flood))),
            &|| rate(served.command("h0", &flood)),
        );
    }
    row(
        &format!("OpenSM brings {BRING_UP} up, s"),
        2,
        &|| bring_up(Lab::new(BRING_UP).opensm("h0", "", &[])),
        &|| bring_up(Served::new(BRING_UP).opensm("h0", "", &[])),
    );
    let net = large.display(Format::Net).to_string();
    row(
        &format!("Load {} nodes, s", large.nodes.len()),
        2,
        &|| seconds(|| Lab::from_text(&net)),
        &|| seconds(|| Served::new(dump.to_str().unwrap())),
    );
    let (lab, served) = (Lab::from_text(&net), Served::new(dump.to_str().unwrap()));
    row(
        "`ibnetdiscover` on them, s",
        2,
        &|| seconds(|| unwrapped(lab.command("", "ibnetdiscover")).succeeds()),
        &|| seconds(|| served.run("", "ibnetdiscover")),
    );
}

fn write_dump(folder: &Path) -> PathBuf {
    let (path, fabric) = (folder.join("dump"), Topology::generate("ft3:28").unwrap());
    fs::write(&path, fabric.display(Format::Dump).to_string()).unwrap();
    path
}

/// Leaves ibsim's own library, the last, as the only one preloaded: the lab's would slow it.
fn unwrapped(mut command: Command) -> Command {
    let preload = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
    let own = std::env::split_paths(preload.unwrap().1.unwrap()).last();
    command.env("LD_PRELOAD", own.unwrap());
    command
}

fn bring_up(mut manager: Manager) -> f64 {
    manager.wait_up();
    manager.started.elapsed().as_secs_f64()
}

fn seconds<T>(job: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _kept = job();
    start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
