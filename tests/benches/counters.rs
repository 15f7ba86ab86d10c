//! Benchmarks a round of port counters beside ibqueryerrors on ibsim, and a scrape of a large fabric.
//!
//! ```text
//! cargo bench -p rsm-tests --bench counters -- [--runs N]
//! ```

use std::time::{Duration, Instant};

use clap::Parser;
use rsm_tests::{Controlled, Lab, Run, Served, build_dir, rsm_path, scrape_with, wait_until};
use serde_json::Value;

const FLAGS: [&str; 4] = ["--perfmgr_sweep_time_s", "3600", "--sweep", "0"];

#[derive(Parser)]
struct Args {
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Cargo passes this for `cargo bench`, and not for `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    if args.bench {
        build_dir();
        println!("| Figure | Value |\n| --- | --- |");
        rounds(args.runs);
        scrapes(args.runs);
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

fn status(manager: &Controlled) -> Value {
    serde_json::from_str(&manager.ask("ctl counters status --json").succeeds()).unwrap()
}

/// Orders a round, and returns the status after it.
fn round(manager: &Controlled) -> Value {
    wait_until("the first round", || status(manager)["rounds"] != 0);
    let before = status(manager)["rounds"].clone();
    manager.ask("ctl counters read").succeeds();
    wait_until("a round", || {
        // Asking takes a processor from the round.
        std::thread::sleep(Duration::from_secs(1));
        status(manager)["rounds"] != before
    });
    let after = status(manager);
    assert_eq!(
        [&after["silent_devices"], &after["refusing_devices"]],
        [0, 0]
    );
    after
}

fn rounds(runs: u8) {
    let mut lab = Lab::new("ft3:24");
    let mut command = lab.command("h0", rsm_path());
    command
        .env("OSM_CACHE_DIR", lab.folder())
        .args(["-F", "/dev/null", "-f", "stdout"]);
    let manager = Controlled::start(
        command
            .arg("--dump_files_dir")
            .arg(lab.folder())
            .args(FLAGS),
    );
    let compare = |lab: &Lab, state: &str| {
        // Taking turns spreads any drift of the machine over both.
        let run = |_| {
            let ours = round(&manager);
            assert_eq!(ours["ports"], 20_736);
            let (theirs, report) = timed(|| lab.command("h1", "ibqueryerrors").run().stdout);
            assert!(
                report.contains("20736 ports checked") || report.contains("4176 nodes checked"),
                "{report}"
            );
            (ours["round_seconds"].as_f64().unwrap(), theirs)
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..runs).map(run).unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        println!(
            "| A round of 20,736 ports, {state} | {ours:.2} s; ibqueryerrors {theirs:.2} s, {:.1} times as long |",
            theirs / ours
        );
    };
    compare(&lab, "no errors");
    let fabric = rsm_topology::Topology::load("ft3:24").unwrap();
    for switch in fabric.nodes.iter().filter(|node| node.is_switch()) {
        lab.console(&format!(
            "PerformanceSet \"{}\"[1] PortCounters.PortXmitWait=5",
            switch.name
        ));
    }
    compare(&lab, "XmitWait on every switch");
}

fn scrapes(runs: u8) {
    let fabric = Served::new("ft3:36");
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .args(FLAGS)
            .args(["--metrics", "127.0.0.1:0"]),
    );
    round(&manager);
    fabric.order("traffic h[1-11663] to h0 1");
    fabric.order("traffic h0 to h[1-11663] 1");
    std::thread::sleep(Duration::from_secs(1));
    fabric.order("traffic off");
    let ports = round(&manager)["ports"].clone();
    for (form, headers) in [("plain", ""), ("compressed", "Accept-Encoding: gzip\r\n")] {
        let run = |_| timed(|| scrape_with(&mut manager.process, headers).len());
        let (seconds, sizes): (Vec<_>, Vec<_>) = (0..runs).map(run).unzip();
        println!(
            "| A scrape of {ports} ports, {form} | {:.2} s, {:.1} MiB |",
            median(seconds),
            sizes[0] as f64 / f64::from(1 << 20)
        );
    }
    println!(
        "| The manager's peak memory | {} MiB |",
        manager.process.peak_kib() >> 10
    );
}
