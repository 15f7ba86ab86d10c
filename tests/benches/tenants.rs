//! Times `rsm partition` against a manager with a state folder, on the simulator.
//!
//! ```text
//! cargo bench -p rsm-tests --bench tenants
//! ```

use std::fs;
use std::time::Instant;

use rsm_tests::{Controlled, Run, Served, build_dir};
use serde_json::Value;

const FABRIC: &str = "ft3:24";
const HOSTS: usize = 3456;
const TENANTS: usize = 4000;
const RUNS: usize = 21;

fn main() {
    // Cargo passes this for `cargo bench`, and not for `cargo test --benches`.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    build_dir();
    let fabric = Served::new(FABRIC);
    let file = fabric.folder().join("partitions");
    fs::write(&file, "Default=0x7fff, ipoib : ALL=limited, SELF=full;").unwrap();
    let start = || {
        let mut command = fabric.rsm("h0");
        command
            .arg("-P")
            .arg(&file)
            .env("OSM_CACHE_DIR", fabric.folder());
        let mut manager = Controlled::start(&mut command);
        manager.wait_role("master");
        manager
    };
    let mut manager = start();
    println!("| Order | Median, ms | Slowest, ms |\n| --- | --- | --- |");
    add_and_remove(&manager, "no other tenant");
    let orders = (0..TENANTS).map(|number| {
        let first = 1 + number * 4 % (HOSTS - 4);
        format!("add t{number} h[{first}-{}]", first + 3)
    });
    row(
        &manager,
        &format!("Add each of {TENANTS} tenants of 4 hosts"),
        orders,
    );
    add_and_remove(&manager, &format!("{TENANTS} others"));
    row(&manager, "List them", (0..RUNS).map(|_| "list".into()));

    manager.process.kill();
    let manager = start();
    let list = manager.ask("partition list --json").succeeds();
    assert_eq!(list.matches("holds_key").count(), 4 * TENANTS);
    assert_eq!(manager.status()["problems"], Value::Array(Vec::new()));
}

fn add_and_remove(manager: &Controlled, beside: &str) {
    let add = |run| format!("add big{run} h[{}-{}]", 100 * run + 1, 100 * run + 64);
    row(
        manager,
        &format!("Add 64 hosts, beside {beside}"),
        (0..RUNS).map(add),
    );
    row(
        manager,
        "Remove them",
        (0..RUNS).map(|run| format!("remove big{run}")),
    );
}

/// Each time is that of the whole command, from its start to its exit.
fn row(manager: &Controlled, name: &str, orders: impl Iterator<Item = String>) {
    let mut times = Vec::from_iter(orders.map(|words| {
        let (mut command, start) = (manager.ask(&format!("partition {words}")), Instant::now());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{words}: {output:?}");
        start.elapsed().as_secs_f64() * 1e3
    }));
    times.sort_by(f64::total_cmp);
    println!(
        "| {name} | {:.0} | {:.0} |",
        times[times.len() / 2],
        times[times.len() - 1]
    );
}
