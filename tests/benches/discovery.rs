//! Benchmarks librsm's discovery beside ibnetdiscover on ibsim. Each is a whole process that prints
//! what it found.
//!
//! ```text
//! cargo bench -p rsm-tests --bench discovery -- [FABRIC...]
//! ```

use std::process::Command;
use std::time::Instant;

use clap::Parser;
use rsm_tests::{Lab, Run, compile_c, library};

const RUNS: usize = 5;

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["ft3:12", "ft3:26"])]
    fabrics: Vec<String>,
    /// Cargo passes this for `cargo bench`, and not for `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

/// The median, in milliseconds.
fn time(command: &mut Command) -> f64 {
    let mut times = [0.0; RUNS].map(|_| {
        let start = Instant::now();
        command.succeeds();
        1e3 * start.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn main() {
    let args = Args::parse();
    if !args.bench {
        return;
    }
    let program = compile_c("c-examples/discover.c", &[library("rsm").to_str().unwrap()]);
    println!("| Fabric | `ibnetdiscover` | librsm | Gain |\n| --- | ---: | ---: | ---: |");
    for spec in args.fabrics {
        let lab = Lab::new(&spec);
        std::os::unix::fs::symlink(library("rsm"), lab.folder().join("librsm.so.1")).unwrap();
        for state in ["cold", "up"] {
            if state == "up" {
                lab.rsm("h0", "", &["--once"]).process.wait().expect(0);
            }
            let theirs = time(&mut lab.command("h0", "ibnetdiscover"));
            let mut ours = lab.command("h0", &program);
            let ours = time(ours.arg("umad").env("LD_LIBRARY_PATH", lab.folder()));
            let gain = theirs / ours;
            println!("| `{spec}`, {state} | {theirs:.0} ms | {ours:.0} ms | {gain:.1}× |");
        }
    }
}
