//! Benchmarks rsm beside OpenSM on ibsim. It prints a Markdown table and writes an SVG chart.
//!
//! ```text
//! cargo bench -p rsm-tests --bench opensm -- [--runs N] [--svg FILE] [FABRIC...]
//! cargo bench -p rsm-tests --bench opensm -- [--runs N] --living[=TRIAL,...] [FABRIC...]
//! cargo bench -p rsm-tests --bench opensm -- --routes [--svg FILE]
//! ```
//!
//! Each fabric is brought up; the first also serves path queries and loses a cable. `--living`
//! measures what changes cost instead, on the built-in simulator, and `--routes` jobs and healing.

mod living;
mod report;
mod trials;

use std::path::PathBuf;
use std::{array, fs};

use clap::{Parser, ValueEnum};
use rsm_tests::{build_dir, checkout, rsm_path};
use rsm_topology::Topology;

use living::Living;
use report::{Better, Row};
use trials::{BringUp, Contender, Floor, InService, Trial};

#[derive(Parser)]
struct Args {
    /// Fat trees, as specs [default: ft3:24 ft3:36, or with --living ft3:12 ft3:26]
    fabrics: Vec<String>,
    /// Measure what changes cost in a fabric that is up: these trials, or all
    #[arg(long, num_args = 0.., require_equals = true, value_delimiter = ',')]
    living: Option<Vec<Living>>,
    /// Measure the bandwidth of jobs, and healing after a takeover
    #[arg(long, conflicts_with_all = ["living", "fabrics"])]
    routes: bool,
    /// Runs on the first fabric; each figure is their median. Other fabrics get one run
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Where the chart goes, from the root of the checkout [default: opensm.svg beside the binary]
    #[arg(long)]
    svg: Option<PathBuf>,
    /// Cargo passes this for `cargo bench`, and not for `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

/// One value for OpenSM and one for rsm.
type Pair<T> = [T; 2];

fn main() {
    let args = Args::parse();
    if !args.bench {
        return;
    }
    let contenders = [
        Contender {
            program: "opensm".into(),
            flags: &["-R", "ftree"],
            has_ctl: false,
        },
        Contender {
            program: rsm_path().into(),
            flags: &[],
            has_ctl: true,
        },
    ];
    match args.living.as_deref() {
        Some([]) => living(&args, Living::value_variants(), &contenders),
        Some(trials) => living(&args, trials, &contenders),
        None if args.routes => {
            let (text, picture) = living::routes::run(&contenders);
            print!("{text}");
            args.save(&picture);
        }
        None => from_cold(&args, &contenders),
    }
}

impl Args {
    fn save(&self, picture: &str) {
        let usual = || build_dir().join("opensm.svg");
        let svg = checkout().join(self.svg.clone().unwrap_or_else(usual));
        fs::write(&svg, picture).unwrap();
        eprintln!("wrote {}", svg.display());
    }

    fn fabrics_or<'a>(&'a self, usual: [&'a str; 2]) -> Vec<&'a str> {
        match self.fabrics.is_empty() {
            true => usual.into(),
            false => self.fabrics.iter().map(String::as_str).collect(),
        }
    }
}

fn living(args: &Args, trials: &[Living], contenders: &Pair<Contender>) {
    let mut rows = Vec::new();
    for trial in trials {
        for (index, spec) in args.fabrics_or(["ft3:12", "ft3:26"]).iter().enumerate() {
            let fabric = Topology::generate(spec).unwrap_or_else(|error| panic!("{error}"));
            let mut runs = Pair::<Vec<_>>::default();
            for run in 1..=if index == 0 { args.runs } else { 1 } {
                for (side, contender) in contenders.iter().enumerate() {
                    eprintln!(
                        "{trial:?}, {spec}, run {run}: {}",
                        contender.program.display()
                    );
                    runs[side].push(trial.run(&fabric, contender));
                }
            }
            let title = format!("{}, {spec}", trial.title());
            for (place, &(figure, unit, _)) in runs[0][0].iter().enumerate() {
                let values = medians(&runs, |figures| figures[place].2);
                rows.push(Row::new(&title, figure, unit, Better::Less, values));
            }
        }
    }
    print!("{}", report::table(&rows));
}

fn from_cold(args: &Args, contenders: &Pair<Contender>) {
    let (mut rows, mut floors) = (Vec::new(), Vec::new());
    for (index, spec) in args.fabrics_or(["ft3:24", "ft3:36"]).iter().enumerate() {
        let fabric = Topology::generate(spec).unwrap_or_else(|error| panic!("{error}"));
        let is_first = index == 0;
        let mut bring_ups = Pair::<Vec<BringUp>>::default();
        let mut services = Pair::<Vec<InService>>::default();
        for run in 1..=if is_first { args.runs } else { 1 } {
            // Taking turns spreads any drift of the machine over both.
            for (side, contender) in contenders.iter().enumerate() {
                eprintln!("{spec}, run {run}: {}", contender.program.display());
                let mut trial = Trial::bring_up(&fabric, contender);
                if is_first {
                    services[side].push(trial.in_service());
                }
                if is_first && side == 1 {
                    floors.push(trial.floor());
                }
                bring_ups[side].push(trial.bring_up);
            }
        }
        let hosts = fabric.hosts().count();
        let smp_rate = median(&floors, |floor| floor.smps_per_second);
        rows.extend(bring_up_rows(spec, hosts, &bring_ups, smp_rate));
        if is_first {
            rows.extend(service_rows(spec, &services, &floors, smp_rate));
        }
    }
    print!("{}", report::table(&rows));
    let smp_rate = median(&floors, |floor| floor.smps_per_second);
    println!(
        "\nibsim alone answered {} SMPs a second, with 64 in flight.",
        report::rounded(smp_rate)
    );
    args.save(&report::chart(&rows));
}

fn median<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut values: Vec<f64> = runs.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

fn medians<T>(runs: &Pair<Vec<T>>, figure: impl Fn(&T) -> f64) -> Pair<f64> {
    array::from_fn(|side| median(&runs[side], &figure))
}

fn bring_up_rows(spec: &str, hosts: usize, runs: &Pair<Vec<BringUp>>, smp_rate: f64) -> Vec<Row> {
    let trial = format!("Bring-up, {spec} ({} hosts)", report::rounded(hosts as f64));
    let row = |name, unit, better, figure: fn(&BringUp) -> f64| {
        Row::new(&trial, name, unit, better, medians(runs, figure))
    };
    let floor = median(&runs[1], |run| run.smps) / smp_rate;
    vec![
        row("time", "s", Better::Less, |run| run.seconds)
            .with_floor(floor)
            .charted(),
        row("processor time", "s", Better::Less, |run| run.cpu_seconds),
        row("peak memory", "MiB", Better::Less, |run| run.peak_mib).charted(),
        row("SMPs", "", Better::Less, |run| run.smps),
        row("random bandwidth", "", Better::More, |run| run.bandwidth),
    ]
}

fn service_rows(
    spec: &str,
    runs: &Pair<Vec<InService>>,
    floors: &[Floor],
    smp_rate: f64,
) -> Vec<Row> {
    let row = |trial, name, unit, better, figure: fn(&InService) -> f64| {
        let trial = format!("{trial}, {spec}");
        Row::new(&trial, name, unit, better, medians(runs, figure))
    };
    let (cable, rest, sweep) = (
        "One cable pulled",
        "Path queries at rest",
        "Path queries in a sweep",
    );
    vec![
        row(cable, "time", "ms", Better::Less, |run| {
            1e3 * run.reroute.seconds
        })
        .with_floor(1e3 * median(&runs[1], |run| run.reroute.smps) / smp_rate)
        .charted(),
        row(cable, "SMPs", "", Better::Less, |run| run.reroute.smps),
        row(cable, "table blocks", "", Better::Less, |run| {
            run.reroute.blocks
        }),
        row(cable, "random bandwidth", "", Better::More, |run| {
            run.reroute.bandwidth
        }),
        row(rest, "answers a second", "", Better::More, |run| {
            run.at_rest.per_second
        })
        .with_floor(median(floors, |floor| floor.sa.per_second))
        .charted(),
        row(sweep, "slowest answer", "ms", Better::Less, |run| {
            run.in_sweep.slowest_ms
        })
        .with_floor(median(floors, |floor| floor.sa.slowest_ms))
        .charted(),
        // A median would hide a failure.
        Row::new(
            &format!("{sweep}, {spec}"),
            "failed, in all runs",
            "",
            Better::Less,
            array::from_fn(|side| runs[side].iter().map(|run| run.in_sweep.failed).sum()),
        ),
    ]
}
