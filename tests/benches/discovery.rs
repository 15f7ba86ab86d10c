//! Benchmarks librsm's discovery beside ibnetdiscover on ibsim. Each is a whole process that prints
//! what it found. The floor is a program that sends as many SMPs as librsm, and does nothing else.
//!
//! ```text
//! cargo bench -p rsm-tests --bench discovery -- [FABRIC...]
//! ```

use std::fs;
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use rsm_tests::{Lab, Run, compile_c, lab_tool, library};

const RUNS: usize = 9;

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["ft3:12", "ft3:26"])]
    fabrics: Vec<String>,
    /// Cargo passes this for `cargo bench`, and not for `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

/// The median of each in milliseconds. They take turns, so that other load falls on all alike.
fn times<const N: usize>(mut commands: [Command; N]) -> [f64; N] {
    let time = |command: &mut Command| {
        let start = Instant::now();
        command.succeeds();
        1e3 * start.elapsed().as_secs_f64()
    };
    let rounds = [(); RUNS].map(|()| commands.each_mut().map(time));
    std::array::from_fn(|index| {
        let mut times = rounds.map(|round| round[index]);
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    })
}

fn count_gets(lab: &Lab, mut command: Command) -> u64 {
    let preloaded = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
    let preload = [
        lab_tool("madcount").as_os_str(),
        preloaded.unwrap().1.unwrap(),
    ]
    .join(":".as_ref());
    let counter = lab.folder().join("madcount");
    fs::write(&counter, [0; 32]).unwrap();
    command
        .env("LD_PRELOAD", preload)
        .env("MADCOUNT", &counter)
        .succeeds();
    u64::from_ne_bytes(fs::read(counter).unwrap().as_chunks().0[0])
}

fn main() {
    let args = Args::parse();
    if !args.bench {
        return;
    }
    let program = compile_c("c-examples/discover.c", &[library("rsm").to_str().unwrap()]);
    println!("| Fabric | `ibnetdiscover` | librsm | Gain | Floor | SMPs of each |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for spec in args.fabrics {
        let lab = Lab::new(&spec);
        std::os::unix::fs::symlink(library("rsm"), lab.folder().join("librsm.so.1")).unwrap();
        for state in ["cold", "up"] {
            if state == "up" {
                lab.rsm("h0", "", &["--once"]).process.wait().expect(0);
            }
            let theirs = || lab.command("h0", "ibnetdiscover");
            let ours = || {
                let mut command = lab.command("h0", &program);
                command.arg("umad").env("LD_LIBRARY_PATH", lab.folder());
                command
            };
            let [their_smps, our_smps] =
                [theirs(), ours()].map(|command| count_gets(&lab, command));
            let mut floor = lab.command("h0", lab_tool("floor"));
            floor.args(["smps", &our_smps.to_string(), "64"]);
            let [theirs, ours, floor] = times([theirs(), ours(), floor]);
            let gain = theirs / ours;
            println!(
                "| `{spec}`, {state} | {theirs:.0} ms | {ours:.0} ms | {gain:.1}× | {floor:.0} ms | {their_smps}, {our_smps} |"
            );
        }
    }
}
