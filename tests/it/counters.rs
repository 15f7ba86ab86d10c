//! Port counters and history in a running manager, and infiniband-diags as their judges.

use std::io::Read;
use std::process::Command;

use rsm_tests::{
    Controlled, Lab, Run, Served, field, plugin, rsm_path, sample, scrape, scrape_with, wait_until,
};
use rsm_topology::Topology;
use serde_json::Value;

const FLAGS: [&str; 4] = [
    "--plugin-option",
    "counters.interval=0.2",
    "--metrics",
    "127.0.0.1:0",
];

fn ask(manager: &Controlled, words: &str) -> Value {
    let answer = manager.ask(&format!("{words} --json")).run().stdout;
    serde_json::from_str(&answer).unwrap_or_default()
}

/// Waits for a round that began after this call.
fn next_round(manager: &Controlled) {
    let rounds = || {
        ask(manager, "ctl counters status")["rounds"]
            .as_u64()
            .unwrap_or(0)
    };
    let before = rounds();
    wait_until("a round", || rounds() >= before + 2);
}

fn total(manager: &Controlled, port: &str, counter: &str) -> u64 {
    let shown = ask(manager, &format!("ctl counters show {port}"));
    let total = shown["ports"][0]["counters"][counter]["total"].as_u64();
    total.unwrap_or_else(|| panic!("no {counter} in {shown}"))
}

/// From the metrics.
fn lid(manager: &mut Controlled, switch: &str) -> String {
    let page = scrape(&mut manager.process);
    let rest = page
        .split_once(&format!("switch=\"{switch}\",lid=\""))
        .unwrap()
        .1;
    rest.split_once('"').unwrap().0.to_owned()
}

#[test]
fn a_failing_cable_reaches_the_status_the_metrics_the_log_and_the_history() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("opensm.conf");
    std::fs::write(&file, "perfmgr_xmit_wait_log TRUE").unwrap();
    let start = || {
        let mut command = fabric.rsm("h0");
        command
            .env("OSM_CACHE_DIR", fabric.folder())
            .args(FLAGS)
            .arg("-F")
            .arg(&file);
        Controlled::start(
            command
                .arg("--plugin")
                .arg(plugin("counters"))
                .arg("--plugin")
                .arg(plugin("history")),
        )
    };
    let mut manager = start();
    next_round(&manager);
    assert_eq!(manager.status()["problems"], Value::Array(Vec::new()));
    fabric.order("errors leaf1:3 60000");
    fabric.order("errors h5 transmit_data_bytes=4000");
    fabric.order("errors h5 transmit_wait=70000");
    let problem = manager.wait_problem("failing_link");
    assert_eq!(
        [&problem["place"]["name"], &problem["far"]["name"]],
        ["leaf1", "spine0"]
    );
    manager
        .process
        .wait_for_output("\"leaf1\" port 3: symbol_error +60000");
    manager
        .process
        .wait_for_output("\"h5\" port 1: transmit_wait +70000");

    next_round(&manager);
    let (page, topology) = (
        scrape(&mut manager.process),
        Topology::load("ft2:4").unwrap(),
    );
    let [leaf, spine, host] = ["leaf1", "spine0", "h5"].map(|name| {
        let node = &topology.nodes[topology.find(name).unwrap()];
        node.ports[usize::from(node.management_port())].guid
    });
    let spine_lid = lid(&mut manager, "spine0");
    for (series, value) in [
        (
            format!(r#"infiniband_switch_port_symbol_error_total{{guid="{leaf}",port="3"}}"#),
            60_000.0,
        ),
        (
            format!(r#"infiniband_hca_port_transmit_data_bytes_total{{guid="{host}",port="1"}}"#),
            4000.0,
        ),
        (
            format!(r#"infiniband_switch_port_rate_bytes_per_second{{guid="{leaf}",port="3"}}"#),
            1.25e10,
        ),
        (
            format!(
                r#"infiniband_switch_port_raw_rate_bytes_per_second{{guid="{leaf}",port="3"}}"#
            ),
            1.2890625e10,
        ),
        (
            format!(r#"infiniband_hca_rate_bytes_per_second{{guid="{host}"}}"#),
            1.25e10,
        ),
        (
            format!(
                r#"infiniband_switch_uplink_info{{guid="{leaf}",port="3",switch="leaf1",uplink="spine0",uplink_guid="{spine}",uplink_type="SW",uplink_port="2",uplink_lid="{spine_lid}"}}"#
            ),
            1.0,
        ),
        (
            r#"infiniband_exporter_collect_timeouts{collector="hca"}"#.into(),
            0.0,
        ),
        (r#"rsm_problems{kind="failing_link"}"#.into(), 1.0),
    ] {
        assert_eq!(sample(&page, &series), Some(value), "{series} in\n{page}");
    }
    assert!(sample(&page, "rsm_counters_round_seconds") > Some(0.0));
    let (packed, mut unpacked) = (
        scrape_with(&mut manager.process, "Accept-Encoding: gzip\r\n"),
        String::new(),
    );
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_string(&mut unpacked)
        .unwrap();
    assert!(packed.len() * 4 < page.len() && unpacked.lines().count() == page.lines().count());

    manager.process.terminate().expect(0);
    let manager = start();
    let said = manager.ask("history --since 1h leaf1").succeeds();
    assert!(
        said.contains("problem: \"leaf1\"") && said.contains("symbol_error +60000"),
        "{said}"
    );
    assert!(
        !manager
            .ask("history leaf2")
            .succeeds()
            .contains("symbol_error")
    );
    assert_eq!(
        manager.ask("history --since 2999-01-01").succeeds(),
        "Nothing happened.\n"
    );
    assert_eq!(
        ask(&manager, "ctl history show leaf1:3")["entries"][0]["far"]["name"],
        "spine0"
    );
    manager.ask("history --since lately").run().expect(2);
}

#[test]
#[ignore = "needs infiniband-diags and promtool"]
fn perfquery_and_ibqueryerrors_agree_with_the_simulator_and_the_plugin() {
    let fabric = Served::new("ft2:4");
    fabric.order("counters leaf2 mixed");
    let mut manager = Controlled::start(fabric.rsm("h0").args(FLAGS));
    next_round(&manager);
    let counters = [
        ("symbol_error", "SymbolErrorCounter"),
        ("link_error_recovery", "LinkErrorRecoveryCounter"),
        ("link_downed", "LinkDownedCounter"),
        ("receive_errors", "PortRcvErrors"),
        ("local_link_integrity_errors", "LocalLinkIntegrityErrors"),
        (
            "excessive_buffer_overrun_errors",
            "ExcessiveBufferOverrunErrors",
        ),
        (
            "receive_remote_physical_errors",
            "PortRcvRemotePhysicalErrors",
        ),
        ("receive_switch_relay_errors", "PortRcvSwitchRelayErrors"),
        ("transmit_discards", "PortXmitDiscards"),
        ("transmit_constraint_errors", "PortXmitConstraintErrors"),
        ("receive_constraint_errors", "PortRcvConstraintErrors"),
        ("vl15_dropped", "VL15Dropped"),
        ("qp1_dropped", "QP1Dropped"),
        ("transmit_wait", "PortXmitWait"),
    ];
    for (switch, flags) in [("leaf1", "-x"), ("leaf2", "")] {
        for (count, (ours, _)) in (1..).zip(counters) {
            fabric.order(&format!("errors {switch}:3 {ours}={count}"));
        }
        next_round(&manager);
        let query = format!("perfquery {flags} {} 3", lid(&mut manager, switch));
        let said = fabric.run("h1", &query);
        for (count, (ours, theirs)) in (1..).zip(counters) {
            // libibmad reads PortCounters' QP1Dropped from the bytes of VL15Dropped.
            if flags == "-x" || theirs != "QP1Dropped" {
                assert_eq!(
                    field(&said, theirs),
                    count.to_string(),
                    "{theirs} in {said}"
                );
            }
            assert_eq!(
                total(&manager, &format!("{switch}:3"), ours),
                count,
                "{ours}"
            );
        }
    }
    let report = fabric.command("h1", "ibqueryerrors").run().stdout;
    assert!(
        report.contains("port 3: [SymbolErrorCounter == 1]")
            && report.contains("2 ports have errors"),
        "{report}"
    );

    // Another tool's clear loses nothing, and a clear of ours takes one counter alone.
    let leaf = lid(&mut manager, "leaf2");
    fabric.run("h1", &format!("perfquery -R {leaf} 3"));
    next_round(&manager);
    fabric.order("errors leaf2:3 receive_errors=2");
    fabric.order("errors leaf2:3 60000");
    next_round(&manager);
    assert_eq!(
        [
            total(&manager, "leaf2:3", "receive_errors"),
            total(&manager, "leaf2:3", "symbol_error")
        ],
        [6, 60_001]
    );
    let said = fabric.run("h1", &format!("perfquery {leaf} 3"));
    assert_eq!(
        [
            field(&said, "SymbolErrorCounter"),
            field(&said, "PortRcvErrors")
        ],
        ["0", "2"]
    );

    fabric.order("traffic h4 to h0 50");
    next_round(&manager);
    fabric.order("traffic off");
    next_round(&manager);
    let words: u64 = field(
        &fabric.run("h1", &format!("perfquery -x {leaf} 1")),
        "PortRcvData",
    )
    .parse()
    .unwrap();
    assert!(words > 1 << 20);
    assert_eq!(
        [
            total(&manager, "leaf2:1", "receive_data_bytes"),
            total(&manager, "h0", "receive_data_bytes")
        ],
        [words * 4; 2]
    );

    // libibmad follows the simulator's redirection.
    fabric.order("counters leaf1 redirecting");
    let said = fabric.run("h1", &format!("perfquery {} 3", lid(&mut manager, "leaf1")));
    assert_eq!(field(&said, "PortRcvErrors"), "4");
    let page = scrape(&mut manager.process);
    Command::new("promtool")
        .args(["check", "metrics"])
        .run_with_input(page)
        .expect(0);
}

#[test]
#[ignore = "needs ibsim and infiniband-diags"]
fn the_plugin_reads_and_clears_ibsims_counters() {
    let mut lab = Lab::new("ft2:4");
    let mut command = lab.command("h0", rsm_path());
    command
        .env("OSM_CACHE_DIR", lab.folder())
        .args(["-f", "stdout", "--dump_files_dir"])
        .arg(lab.folder());
    let mut manager = Controlled::start(command.args(FLAGS).args(["-F", "/dev/null"]));
    next_round(&manager);
    assert_eq!(ask(&manager, "ctl counters status")["ports"], 32);
    lab.console(r#"PerformanceSet "leaf1"[3] PortCounters.PortRcvErrors=7"#);
    lab.console(r#"PerformanceSet "leaf1"[3] PortCounters.SymbolErrorCounter=60000"#);
    assert_eq!(
        manager.wait_problem("failing_link")["far"]["name"],
        "spine0"
    );
    next_round(&manager);
    assert_eq!(
        [
            total(&manager, "leaf1:3", "symbol_error"),
            total(&manager, "leaf1:3", "receive_errors")
        ],
        [60_000, 7]
    );
    assert!(total(&manager, "h5", "transmit_data_bytes") > 0);
    let report = lab.command("h1", "ibqueryerrors").run().stdout;
    assert!(report.contains("port 3: [PortRcvErrors == 7]"), "{report}");
    manager.process.terminate().expect(0);
}
