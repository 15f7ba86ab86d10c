//! `--metrics`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use rsm_tests::{Controlled, Run, Served, checkout, rsm};

/// A master with metrics on a free port, and that port's address.
fn start(command: &mut Command) -> (Controlled, String) {
    let mut manager = Controlled::start(command.args(["--metrics", "127.0.0.1:0"]));
    manager.process.wait_for_output("SUBNET UP");
    manager.process.wait_for_output("/metrics");
    let log = manager.process.stderr();
    let address = log
        .split_once("http://")
        .unwrap()
        .1
        .split_once('/')
        .unwrap()
        .0;
    (manager, address.to_owned())
}

fn request(address: &str, line: &str) -> String {
    let mut server = TcpStream::connect(address).unwrap();
    server
        .write_all(format!("{line} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes())
        .unwrap();
    let mut answer = String::new();
    server.read_to_string(&mut answer).unwrap();
    answer
}

fn page(address: &str) -> String {
    let answer = request(address, "GET /metrics");
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

fn value(page: &str, series: &str) -> f64 {
    let found = page
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    found
        .unwrap_or_else(|| panic!("no {series} in\n{page}"))
        .parse()
        .unwrap()
}

#[test]
fn the_figures_follow_the_fabric() {
    let fabric = Served::new("ft2:4");
    let (mut manager, address) = start(fabric.rsm("h0").args(["-t", "50"]));
    let _silent = TcpStream::connect(&address).unwrap();
    let before = page(&address);
    let expected = [
        (r#"rsm_role{role="master"}"#, 1.0),
        (r#"rsm_role{role="standby"}"#, 0.0),
        (r#"rsm_sweeps_total{kind="heavy"}"#, 1.0),
        ("rsm_active_links", 16.0),
        ("rsm_multicast_groups", 1.0),
        ("rsm_last_reload_successful", 1.0),
    ];
    assert_eq!(
        expected.map(|(series, _)| (series, value(&before, series))),
        expected
    );

    manager.ask("ctl reload").succeeds();
    fabric.order("silence h7");
    manager.ask("ctl sweep --no-wait").succeeds();
    manager.wait_problem("silent");
    let after = page(&address);
    for series in [
        "rsm_smp_timeouts_total",
        r#"rsm_reloads_total{result="accepted"}"#,
        r#"rsm_problems{kind="silent"}"#,
    ] {
        assert!(value(&after, series) > value(&before, series), "{series}");
    }
    assert!(request(&address, "GET /").starts_with("HTTP/1.1 404"));
    assert!(request(&address, "POST /metrics").starts_with("HTTP/1.1 405"));
    assert!(
        fabric
            .rsm("h1")
            .args(["--metrics", &address])
            .fails_with(1)
            .contains("cannot serve metrics")
    );
}

#[test]
fn a_standby_gives_no_old_counts_of_the_fabric() {
    let fabric = Served::new("ft2:4");
    let (mut first, address) = start(&mut fabric.rsm("h0"));
    assert_eq!(value(&page(&address), "rsm_links"), 16.0);
    let _higher = Controlled::start(fabric.rsm("h7").args(["-p", "9"]));
    first.wait_role("standby");
    let page = page(&address);
    assert_eq!(value(&page, r#"rsm_role{role="standby"}"#), 1.0);
    assert!(!page.contains("\nrsm_links"), "{page}");
}

#[test]
fn the_manual_lists_exactly_the_metrics_served() {
    let (_manager, address) = start(rsm().args(["--sim", "ft2:4"]));
    let page = page(&address);
    let mut served: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
        .collect();
    let manual = std::fs::read_to_string(checkout().join("docs/monitoring.md")).unwrap();
    let rows = manual.lines().filter(|line| line.starts_with("| `rsm_"));
    let names = rows
        .flat_map(|row| row.split(['`', '{']))
        .filter(|word| word.starts_with("rsm_"));
    let mut listed: Vec<_> = names.collect();
    served.sort_unstable();
    listed.sort_unstable();
    assert_eq!(served, listed);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_no_fault() {
    let (_manager, address) = start(rsm().args(["--sim", "ft2:4"]));
    let check = |page: String| {
        Command::new("promtool")
            .args(["check", "metrics"])
            .run_with_input(page)
    };
    check(page(&address)).expect(0);
    assert!(!check(page(&address).replace("_total", "")).status.success());
}
