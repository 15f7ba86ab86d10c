//! `rsm doctor`, and the cabling that a manager expects.

use std::fs;
use std::process::Command;

use rsm_tests::{Controlled, Run, Served, rsm, wait_until};
use rsm_topology::{Format, Topology};
use rsm_wire::{Speed, Width};
use serde_json::{Value, json};

/// Each finding's severity, kind and servers.
#[track_caller]
fn findings(command: &mut Command, code: i32) -> Vec<String> {
    let diagnosis: Value =
        serde_json::from_str(&command.arg("--json").run().expect(code).stdout).unwrap();
    assert_eq!(diagnosis["needs_action"], code == 1);
    let line = |finding: &Value| {
        let words = [
            &finding["severity"],
            &finding["kind"],
            &finding["servers"]["hostlist"],
        ];
        words
            .map(|word| word.as_str().unwrap())
            .join(" ")
            .trim()
            .to_owned()
    };
    diagnosis["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn missing(manager: &Controlled) -> Vec<String> {
    manager.ask("ctl sweep").succeeds();
    let status = manager.status();
    let problems = status["problems"].as_array().unwrap().iter();
    let line = |problem: &Value| {
        format!(
            "{}: {}",
            problem["place"]["name"].as_str().unwrap(),
            problem["text"].as_str().unwrap()
        )
    };
    problems
        .filter(|problem| problem["kind"] == "missing")
        .map(line)
        .collect()
}

fn with_state(fabric: &Served) -> Controlled {
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .env("OSM_CACHE_DIR", fabric.folder().join("cache")),
    );
    manager.wait_role("master");
    manager
}

const NONE: [&str; 0] = [];

#[test]
fn a_file_exits_0_when_whole_1_when_sick_and_2_on_trouble() {
    assert_eq!(
        rsm().args(["doctor", "ft3:8"]).succeeds(),
        "Switches 80, servers 128: nothing needs action\n"
    );
    let said = rsm()
        .args(["doctor", "ft2:8,cut=0.03"])
        .run()
        .expect(1)
        .stdout;
    for expected in [
        "1 finding needs action",
        "1. warning, few uplinks: leaf",
        "servers: 4: h[",
        "next:    reseat",
    ] {
        assert!(said.contains(expected), "{said}");
    }
    assert!(findings(rsm().args(["doctor", "ft3:4,cut=0.3"]), 1)[0].starts_with("error split"));
    rsm().args(["doctor", "no/such.topo"]).fails_with(2);
    rsm().args(["doctor", "--control", "no/such"]).fails_with(2);
}

#[test]
fn default_keys_and_no_standby_are_advice_that_ends_when_it_is_taken() {
    let fabric = Served::new("ft2:4");
    let options = fabric.folder().join("options");
    let mut manager = fabric.manager("h0", "master");
    assert_eq!(
        findings(&mut manager.ask("doctor"), 0),
        ["advice no_standby", "advice default_keys"]
    );
    manager.process.terminate();

    fs::write(&options, "sm_key 0x5ec2e7\nm_key 0x5ec2e8\n").unwrap();
    let start = |node, role| {
        let mut manager = Controlled::start(fabric.rsm(node).arg("-F").arg(&options));
        manager.wait_role(role);
        manager
    };
    let (mut master, standby) = (start("h0", "master"), start("h7", "standby"));
    master.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    assert_eq!(findings(&mut master.ask("doctor"), 0), NONE);
    assert!(standby.ask("doctor").fails_with(2).contains("not master"));
}

#[test]
fn a_lost_switch_or_cable_is_missing_until_it_returns_though_the_manager_restarts() {
    let fabric = Served::new("ft2:8");
    let mut manager = with_state(&fabric);
    assert_eq!(missing(&manager), NONE);
    for order in ["pull h5:1", "pull leaf2:5", "off leaf7"] {
        fabric.order(order);
    }
    let lost = [
        "leaf7: it is missing, with all its cables",
        "leaf2: its cable to spine0:3 is missing",
    ];
    assert_eq!(missing(&manager), lost);
    manager.process.terminate().expect(0);

    let manager = with_state(&fabric);
    assert_eq!(missing(&manager), lost);
    let found = findings(&mut manager.ask("doctor"), 1);
    assert_eq!(
        found[..3],
        [
            "error missing h[28-31]",
            "warning missing h[8-11]",
            "advice no_standby"
        ]
    );
    fabric.order("reset leaf7");
    fabric.order("restore leaf2:5");
    assert_eq!(missing(&manager), NONE);
    findings(&mut manager.ask("doctor"), 0);
}

#[test]
fn a_loss_is_announced_though_nobody_asks() {
    let fabric = Served::new("ft2:8");
    let manager = with_state(&fabric);
    assert_eq!(missing(&manager), NONE);
    let mut events = manager.ask("ctl events").start();
    events.wait_for_output("following");
    fabric.order("pull leaf2:5");
    events.wait_for_output("its cable to spine0:3 is missing");
}

#[test]
fn expect_accepts_a_change_for_good() {
    let fabric = Served::new("ft2:8");
    let mut manager = with_state(&fabric);
    fabric.order("pull leaf2:5");
    assert_eq!(missing(&manager).len(), 1);
    assert_eq!(
        manager.ask("ctl expect").succeeds(),
        "Expected:   nodes 12, cables 31\nProblems:   none\n"
    );
    manager.process.kill();
    let manager = with_state(&fabric);
    assert_eq!(
        findings(&mut manager.ask("doctor"), 0)[0],
        "advice few_uplinks h[8-11]"
    );
    fabric.order("restore leaf2:5");
    assert_eq!(missing(&manager), NONE);
    fabric.order("pull leaf2:5");
    assert_eq!(missing(&manager).len(), 1);
}

#[test]
fn a_weakness_from_before_the_first_start_needs_action() {
    let fabric = Served::new("ft2:8");
    fabric.order("pull leaf2:5");
    let manager = fabric.manager("h0", "master");
    assert_eq!(
        findings(&mut manager.ask("doctor"), 1)[0],
        "warning few_uplinks h[8-11]"
    );
}

#[test]
fn a_silent_switch_is_one_finding_and_a_cut_off_manager_says_so() {
    let fabric = Served::new("ft2:4");
    let mut manager = Controlled::start(fabric.rsm("h0").args(["-t", "50"]));
    manager.wait_role("master");
    fabric.order("silence leaf3");
    manager.ask("ctl sweep --no-wait").succeeds();
    manager.wait_problem("silent");
    let found = findings(&mut manager.ask("doctor"), 1);
    assert!(
        found[0].starts_with("warning silent")
            && found.iter().all(|line| !line.contains("missing")),
        "{found:?}"
    );
    fabric.order("pull h0:1");
    manager.ask("ctl sweep --no-wait").run();
    manager.wait_problem("local_link_down");
    assert!(findings(&mut manager.ask("doctor"), 1).contains(&"error local_link_down".into()));
}

#[test]
fn a_leaf_that_is_silent_from_the_start_is_named_once_from_memory() {
    let fabric = Served::new("ft2:8");
    let mut manager = with_state(&fabric);
    assert_eq!(missing(&manager), NONE);
    manager.process.terminate().expect(0);
    fabric.order("silence leaf3");

    let mut manager = with_state(&fabric);
    let status = manager.wait_status("one problem", |status| {
        let problems = status["problems"].as_array().unwrap();
        matches!(&problems[..], [only] if only["text"].as_str().unwrap().contains("3 more"))
    });
    let problem = &status["problems"][0];
    assert_eq!(
        (&problem["kind"], &problem["place"]["name"]),
        (&json!("silent"), &json!("leaf3"))
    );
    assert_eq!(
        findings(&mut manager.ask("doctor"), 1),
        [
            "warning silent h[12-15]",
            "advice no_standby",
            "advice default_keys"
        ]
    );
    let said = manager.ask("ctl sweep --timeout 1").fails_with(1);
    assert!(said.contains("leaf3") && !said.contains("spine"), "{said}");
    let said = manager.ask("partition reach h12 h0").fails_with(2);
    assert!(said.contains("cannot tell"), "{said}");
}

#[test]
fn a_server_that_is_silent_or_down_is_still_known_after_a_restart_and_a_plan() {
    let fabric = Served::new("ft2:8");
    let mut manager = with_state(&fabric);
    assert_eq!(missing(&manager), NONE);
    manager.process.terminate().expect(0);
    fabric.order("silence h20");
    fabric.order("off h5");

    let mut manager = with_state(&fabric);
    manager.wait_status("its name", |status| {
        status["problems"][0]["place"]["name"] == "h20"
    });
    let plan = fabric.folder().join("plan");
    std::fs::write(&plan, "leaf0:5 spine0:1\n").unwrap();
    manager.ask("ctl expect").arg(plan).succeeds();
    assert!(manager.ask("show h5").succeeds().contains("leaf1"));
}

#[test]
fn a_silent_leaf_that_was_never_seen_has_no_healthy_server_blamed() {
    let fabric = Served::new("ft2:8");
    fabric.order("silence leaf3");
    let mut manager = with_state(&fabric);
    manager.wait_problem("silent");
    let found = findings(&mut manager.ask("doctor"), 1);
    assert!(found.contains(&"warning silent".into()), "{found:?}");
    assert!(found.iter().all(|line| !line.contains(" h")), "{found:?}");
}

#[test]
fn servers_lack_no_rail_for_a_leaf_that_is_missing() {
    let (mut topology, file) = (
        Topology::load("ft2:8").unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    for host in 0..32 {
        let node = topology.find(&format!("h{host}")).unwrap();
        let (server, rail) = (host / 16 * 4 + host % 4, host / 4 % 4);
        topology.nodes[node].description = format!("gpu{server} mlx5_{rail}");
    }
    fs::write(&file, topology.display(Format::Dump).to_string()).unwrap();
    let fabric = Served::new(file.path().to_str().unwrap());
    let manager = fabric.manager("gpu0/mlx5_0", "master");
    assert_eq!(missing(&manager), NONE);
    fabric.order("off leaf7");
    assert_eq!(missing(&manager).len(), 1);
    assert_eq!(
        findings(&mut manager.ask("doctor"), 1)[..2],
        ["error missing gpu[4-7]", "advice no_standby"]
    );
}

#[test]
fn what_was_drained_is_not_missing_until_the_drain_ends() {
    let fabric = Served::new("ft2:8");
    let mut manager = with_state(&fabric);
    manager.ask("ctl drain leaf2:5,spine3").succeeds();
    fabric.order("pull leaf2:5");
    fabric.order("off spine3");
    assert_eq!(missing(&manager), NONE);
    manager.process.terminate().expect(0);
    let manager = with_state(&fabric);
    assert_eq!(missing(&manager), NONE);
    manager.ask("ctl undrain leaf2:5").succeeds();
    assert_eq!(
        missing(&manager),
        ["leaf2: its cable to spine0:3 is missing"]
    );
}

#[test]
fn a_plan_by_names_is_checked_and_a_bad_one_changes_nothing() {
    let fabric = Served::new("ft2:4");
    let (manager, plan) = (with_state(&fabric), fabric.folder().join("plan"));
    let expect = |text: &str| {
        fs::write(&plan, text).unwrap();
        manager.ask("ctl expect --json").arg(&plan).run()
    };
    let said = expect("leaf0:3 spine0:1\nh2:1 leaf0:2\nleaf9:3 spine1:1\nleaf9:4 leaf8:4")
        .expect(0)
        .stdout;
    let said: Value = serde_json::from_str(&said).unwrap();
    assert_eq!((&said["nodes"], &said["cables"]), (&json!(6), &json!(4)));
    let lacking = missing(&manager);
    assert_eq!(lacking.len(), 3, "{lacking:?}");
    assert!(lacking.contains(&"leaf0: it is cabled to h1:1, but h2:1 is expected".into()));
    let absent = &said["problems"][0]["place"];
    assert_eq!(
        *absent,
        json!({"name": "leaf8", "node_guid": null, "port": 0})
    );
    let text = manager.ask("ctl expect").arg(&plan).succeeds();
    assert!(
        text.contains("\"leaf9\": it is missing") && !text.contains("; cabled to"),
        "{text}"
    );
    for (text, cause) in [
        ("leaf0:3 spine0", "plan:1"),
        ("leaf0:7 spine0:1", "has no port 7"),
        ("lef0:3 x:1", "nearest"),
    ] {
        assert!(expect(text).expect(1).stderr.contains(cause), "{text}");
    }
    let store = fabric.folder().join("cache/intent.db");
    fs::write(store, "no database").unwrap();
    assert!(
        expect("leaf0:3 spine0:1")
            .expect(1)
            .stderr
            .contains("not_stored")
    );
    assert_eq!(missing(&manager), lacking);
}

#[test]
fn a_saved_dump_or_a_spec_is_a_plan_too() {
    let fabric = Served::new("ft2:4");
    let (manager, dump) = (with_state(&fabric), fabric.folder().join("dump"));
    fs::write(&dump, manager.ask("topology").succeeds()).unwrap();
    fabric.order("off leaf3");
    manager.ask("ctl sweep").succeeds();
    for plan in [&*dump, "ft2:4".as_ref()] {
        manager.ask("ctl expect").succeeds();
        assert_eq!(missing(&manager), NONE);
        manager.ask("ctl expect").arg(plan).succeeds();
        assert_eq!(
            findings(&mut manager.ask("doctor"), 1)[0],
            "error missing h[6-7]"
        );
    }
}

#[test]
fn failing_congested_flapping_and_slow_links_come_with_their_servers() {
    let (mut topology, file) = (
        Topology::load("ft2:8").unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let end = topology.find_end("h30").unwrap();
    topology.link(
        end,
        topology.port(end).link.unwrap().peer,
        Width::X1,
        Speed::EDR,
    );
    fs::write(&file, topology.display(Format::Dump).to_string()).unwrap();
    let fabric = Served::new(file.path().to_str().unwrap());
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .args(["--plugin-option", "counters.interval=0.2"]),
    );
    manager.wait_role("master");
    wait_until("a round", || {
        manager
            .ask("show leaf1:5 --json")
            .succeeds()
            .contains("\"per_second\": 0")
    });
    fabric.order("errors leaf1:5 60000");
    manager.wait_problem("failing_link");
    for host in ["h8", "h12", "h16"] {
        fabric.order(&format!("traffic {host} to h21 100"));
    }
    manager.wait_problem("congested_link");
    for order in ["pull leaf6:5", "restore leaf6:5"].repeat(5) {
        fabric.order(order);
        manager.ask("ctl sweep").succeeds();
    }
    manager.wait_problem("flapping");
    let found = findings(&mut manager.ask("doctor"), 1);
    for expected in [
        "failing_link h[4-7]",
        "congested_link h21",
        "flapping h[24-27]",
        "slow_link h30",
    ] {
        let kind = expected.split(' ').next().unwrap();
        let alike = Vec::from_iter(found.iter().filter(|line| line.contains(kind)));
        assert!(
            matches!(*alike, [only] if only.ends_with(expected)),
            "{expected} in {found:?}"
        );
    }
    assert!(
        found
            .iter()
            .all(|line| !line.contains("missing") && !line.contains("few_uplinks")),
        "{found:?}"
    );
}
