//! `rsm status`, `rsm topology`, `rsm ctl` and `--dry-run`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use rsm_tests::{Controlled, Run, Served, rsm};
use rsm_topology::{Changes, Format, Topology};
use rsm_wire::{Speed, Width};
use serde_json::{Value, json};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn status_names_the_roles_the_routing_and_the_phases() {
    let fabric = Served::new("ft2:4");
    let mut master = fabric.manager("h0", "master");
    let standby = fabric.manager("h5", "standby");
    let status = master.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    assert_eq!(status["other_managers"][0]["place"]["name"], "h5");
    assert_eq!(status["last_sweep"]["phases"][0]["phase"], "discover");
    let text = master.ask("status").succeeds();
    for line in [
        "Role:       master",
        "switches 6, host ports 8, LIDs 14, active links 16 of 16",
        "Routing:",
        "Problems:   none",
    ] {
        assert!(text.contains(line), "{text}");
    }
    assert_eq!(standby.status()["other_managers"][0]["role"], "master");
    assert!(
        standby
            .ask("ctl sweep")
            .fails_with(1)
            .contains("not master")
    );
}

#[test]
fn status_leads_to_the_cable_of_a_silent_device() {
    let fabric = Served::new("ft2:4");
    fabric.order("silence h3");
    let mut manager = Controlled::start(fabric.rsm("h0").args(["-t", "50"]));
    let place = &manager.wait_problem("silent")["place"];
    assert_eq!(
        (&place["name"], &place["port"]),
        (&json!("leaf1"), &json!(2))
    );
}

#[test]
fn a_description_stays_text_in_every_report() {
    let folder = tempfile::tempdir().unwrap();
    let mut fabric = Topology::generate("ft2:4").unwrap();
    fabric.nodes[1].description = "evil \u{1b}[2J\u{202e} name".into();
    let file = folder.path().join("fabric");
    fs::write(&file, fabric.display(Format::Dump).to_string()).unwrap();
    let names = folder.path().join("names");
    fs::write(
        &names,
        format!("{} \"mapped \u{1b}[2J\"\n", fabric.nodes[2].guid),
    )
    .unwrap();
    let options = folder.path().join("options");
    fs::write(
        &options,
        format!("node_name_map_name {}\n", names.display()),
    )
    .unwrap();
    let mut manager = Controlled::start(rsm().arg("--sim").arg(file).arg("-F").arg(options));
    manager.wait_role("master");
    let trace = format!(
        "ctl trace {} {}",
        fabric.nodes[1].guid, fabric.nodes[2].guid
    );
    for question in [
        &trace,
        &format!("{trace} --json"),
        "topology",
        "topology --json",
        "topology --format dot",
    ] {
        let answer = manager.ask(question).succeeds();
        assert!(
            answer.contains("evil") && answer.contains("mapped"),
            "{answer}"
        );
        assert!(!answer.contains(['\u{1b}', '\u{202e}']), "{answer}");
    }
}

#[test]
fn the_topology_is_the_fabric_and_a_comparison_lists_what_changed() {
    let fabric = Served::new("ft2:4");
    let mut manager = fabric.manager("h0", "master");
    let dump = manager.ask("topology").succeeds();
    let found = Topology::parse(&dump, "the dump").unwrap();
    assert!(Changes::between(&Topology::generate("ft2:4").unwrap(), &found).is_empty());
    assert!(
        found
            .cables()
            .all(|(_, link)| (link.width, link.speed) == (Width::X4, Speed::EDR))
    );
    assert!(
        manager
            .ask("topology --format slurm")
            .succeeds()
            .contains("SwitchName=")
    );

    let saved = fabric.folder().join("saved");
    fs::write(&saved, dump).unwrap();
    let compare = format!("topology --compare {}", saved.display());
    manager.ask(&compare).succeeds();
    fabric.order("pull leaf2:3");
    manager.wait_status("the loss", |status| status["links"] == 15);
    let listed = manager.ask(&compare).run().expect(1).stdout;
    assert!(
        listed.contains("leaf2") && listed.contains("spine0"),
        "{listed}"
    );
}

#[test]
fn a_trace_follows_the_tables_round_a_pulled_cable() {
    let fabric = Served::new("ft2:4");
    let mut manager = fabric.manager("h0", "master");
    let trace = |manager: &Controlled| json(&manager.ask("ctl trace h1 h7 --json").succeeds());
    let before = trace(&manager);
    let hops = before["hops"].as_array().unwrap();
    assert_eq!((hops.len(), &before["mbps"]), (4, &json!(100_000)));
    assert_eq!(
        (&hops[0]["to"]["name"], &hops[3]["from"]["name"]),
        (&json!("leaf0"), &json!("leaf3"))
    );
    fabric.order(&format!("pull leaf0:{}", hops[1]["from"]["port"]));
    manager.wait_status("the repair", |status| {
        status["last_sweep"]["kind"] == "repair"
    });
    assert_ne!(
        trace(&manager)["hops"][1]["to"]["name"],
        hops[1]["to"]["name"]
    );
    assert!(
        manager
            .ask("ctl trace h1 nobody")
            .fails_with(1)
            .contains("nobody")
    );
}

#[test]
fn a_sweep_of_a_quiet_fabric_writes_nothing_and_events_follow_a_cable() {
    let fabric = Served::new("ft2:4");
    let manager = fabric.manager("h0", "master");
    manager.ask("ctl sweep").succeeds();
    let sweep = json(&manager.ask("ctl sweep --json").succeeds());
    assert_eq!(
        (&sweep["kind"], &sweep["sets"], &sweep["whole"]),
        (&json!("heavy"), &json!(0), &json!(true))
    );

    let mut follower = manager.ask("ctl events --json").start();
    follower.wait_for_output("following");
    fabric.order("pull h7");
    follower.wait_for_output(r#""event":"sweep""#);
    let events: Vec<_> = follower.stdout().lines().map(json).collect();
    let of = |kind: &str| {
        events
            .iter()
            .find(|event| event["event"] == kind)
            .unwrap_or_else(|| panic!("{events:?}"))
    };
    assert_eq!(of("trap")["number"], 128);
    assert_eq!(of("link")["up"], false);
    assert_eq!(of("port")["place"]["name"], "h7");
    drop(manager);
    let said = follower.wait().expect(1).stderr;
    assert!(said.contains("the manager has stopped"), "{said}");
}

#[test]
fn the_log_level_changes_while_it_runs() {
    let mut manager = Controlled::start(rsm().args(["--sim", "ft2:4"]));
    manager.wait_role("master");
    for order in ["log-level error", "sweep", "log-level INFO", "sweep"] {
        manager.ask(&format!("ctl {order}")).succeeds();
    }
    assert_eq!(
        manager
            .process
            .terminate()
            .stderr
            .matches("SUBNET UP")
            .count(),
        2
    );
}

#[test]
fn a_handover_needs_a_standby_and_a_stop_hands_back() {
    let fabric = Served::new("ft2:4");
    let mut first = Controlled::start(fabric.rsm("h0").args(["-p", "9"]));
    first.wait_role("master");
    assert!(
        first
            .ask("ctl handover")
            .fails_with(1)
            .contains("no standby")
    );
    let mut second = fabric.manager("h7", "standby");
    first.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    let before = first.ask("topology").succeeds();
    assert!(first.ask("ctl handover").succeeds().contains("standby"));
    second.wait_role("master");
    second.process.terminate().expect(0);
    first.wait_role("master");
    assert_eq!(first.ask("topology").succeeds(), before);
}

#[test]
fn default_sockets_are_private_and_do_not_collide() {
    let fabric = Served::new("ft2:4");
    let status = || {
        let mut command = rsm();
        command
            .arg("status")
            .env("RSM_RUNTIME_DIR", fabric.folder());
        command
    };
    assert!(status().fails_with(1).contains("no manager"));
    let mut first = fabric.rsm("h0").start();
    first.wait_for_output("SUBNET UP");
    assert!(status().succeeds().contains("master"));
    let mut second = fabric.rsm("h7").start();
    second.wait_for_output("standby");
    let said = status().fails_with(1);
    let sockets: Vec<_> = said.split("--control ").skip(1).map(str::trim).collect();
    assert_eq!(sockets.len(), 2, "{said}");
    assert_eq!(
        fs::metadata(sockets[0]).unwrap().permissions().mode() & 0o777,
        0o600
    );
    second.kill();
    assert!(status().succeeds().contains("master"));
}

#[test]
fn a_default_socket_that_cannot_be_made_is_only_a_warning() {
    let fabric = Served::new("ft2:4");
    let mut manager = fabric
        .rsm("h0")
        .env("RSM_RUNTIME_DIR", fabric.socket().join("below"))
        .start();
    manager.wait_for_output("SUBNET UP");
    assert!(manager.stderr().contains("cannot make a control socket"));
    let file = fabric.folder().join("precious");
    fs::write(&file, "kept").unwrap();
    assert!(
        fabric
            .rsm("h1")
            .arg("--control")
            .arg(&file)
            .fails_with(1)
            .contains("no socket")
    );
    assert_eq!(fs::read_to_string(file).unwrap(), "kept");
}

#[test]
fn a_silent_or_confused_client_harms_nobody() {
    let mut manager = Controlled::start(rsm().args(["--sim", "ft2:4"]));
    let _silent = UnixStream::connect(manager.socket()).unwrap();
    let mut confused = UnixStream::connect(manager.socket()).unwrap();
    confused.write_all(b"GET / HTTP/1.0\n").unwrap();
    let mut answer = String::new();
    confused.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("does not know this request"), "{answer}");
    manager.wait_role("master");
}

#[test]
fn a_dry_run_writes_nothing_and_lists_what_would_change() {
    let fabric = Served::new("ft2:4");
    let dry_run = |flags: &[&str]| {
        json(
            &fabric
                .rsm("h0")
                .args(["--dry-run", "--json"])
                .args(flags)
                .succeeds(),
        )
    };
    let count = |report: &Value, kind: &str| {
        let changes = report["changes"].as_array().unwrap().iter();
        changes.filter(|change| change["kind"] == kind).count()
    };
    let cold = dry_run(&[]);
    assert_eq!(
        (
            count(&cold, "lid"),
            count(&cold, "routes"),
            &cold["active_links"]
        ),
        (14, 6, &json!(0))
    );
    let said = fabric.order("status");
    assert!(said.contains(" 0 Set,"), "{said}");

    // Beside a master, on its very port.
    let master = fabric.manager("h0", "master");
    let beside = dry_run(&[]);
    assert_eq!(beside["changes"], json!([]));
    assert_eq!(beside["other_managers"][0]["role"], "master");
    assert!(count(&dry_run(&["-Q"]), "qos") > 0);
    assert_eq!(master.status()["role"], "master");
}
