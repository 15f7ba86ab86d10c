//! What a manager's answers promise: orders, problems, events, errors and names.

use std::fs::{self, File};
use std::process::Command;

use rsm_tests::{Controlled, Run, Served, rsm};
use rsm_topology::{Format, Topology};
use serde_json::{Value, json};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// The error of a command that fails under `--json`.
#[track_caller]
fn error_of(command: &mut Command, code: i32) -> Value {
    let run = command.arg("--json").run().expect(code);
    assert_eq!(run.stdout, "");
    json(&run.stderr)["error"].take()
}

fn simulated(flags: &[&str]) -> Controlled {
    let mut manager = Controlled::start(rsm().args(["--sim", "ft2:4"]).args(flags));
    manager.wait_role("master");
    manager
}

/// A master of priority 9 that knows its standby, and the standby.
fn pair(fabric: &Served, standby: &[&str]) -> (Controlled, Controlled) {
    let mut first = Controlled::start(fabric.rsm("h0").args(["-p", "9"]));
    first.wait_role("master");
    let mut second = Controlled::start(fabric.rsm("h7").args(standby));
    second.wait_role("standby");
    first.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    (first, second)
}

#[test]
fn a_reload_succeeds_only_once_a_revoked_key_is_gone() {
    let (fabric, topology) = (Served::new("ft2:4"), Topology::generate("ft2:4").unwrap());
    let file = fabric.folder().join("partitions");
    let admit = |hosts: &[&str]| {
        let member = |host| {
            format!(
                "{}=full",
                topology.port(topology.find_end(host).unwrap()).guid
            )
        };
        let members = Vec::from_iter(hosts.iter().copied().map(member)).join(",");
        let text = format!("Default=0x7fff:ALL=limited,SELF=full;\nblue=0x11:{members};\n");
        fs::write(&file, text).unwrap();
    };
    admit(&["h1", "h3"]);
    let mut manager = Controlled::start(fabric.rsm("h0").args(["-t", "50", "-P"]).arg(&file));
    manager.wait_role("master");
    manager.ask("ctl trace h1 h3").succeeds();

    fabric.order("silence h3");
    admit(&["h1"]);
    for order in ["ctl reload --timeout 3", "ctl sweep --timeout 3"] {
        let error = error_of(&mut manager.ask(order), 1);
        assert_eq!(error["kind"], "not_held", "{error}");
        // The host, or the port that leads to it.
        let devices = error["devices"].as_array().unwrap();
        let is_its_cable =
            |place: &Value| place["name"] == "h3" || place["name"] == "leaf1" && place["port"] == 2;
        assert!(
            !devices.is_empty() && devices.iter().all(is_its_cable),
            "{error}"
        );
        let name = devices[0]["name"].as_str().unwrap();
        assert!(error["text"].as_str().unwrap().contains(name), "{error}");
    }
    let reload = |flags| {
        json(
            &manager
                .ask(&format!("ctl reload --json {flags}"))
                .succeeds(),
        )
    };
    assert_eq!(reload("--no-wait")["is_held"], false);
    manager.ask("ctl sweep --no-wait").succeeds();

    fabric.order("heal h3");
    assert_eq!(reload("")["is_held"], true);
    let said = manager.ask("ctl trace h1 h3").fails_with(1);
    assert!(said.contains("share no partition"), "{said}");
}

#[test]
fn a_handover_outlasts_a_reload_and_ends_with_a_takeover() {
    let fabric = Served::new("ft2:4");
    let (first, mut second) = pair(&fabric, &[]);
    let said = second.ask("ctl takeover").succeeds();
    assert!(said.contains("outranks"), "{said}");
    first.ask("ctl handover").succeeds();
    second.wait_role("master");
    let said = first.ask("ctl reload").succeeds();
    assert!(said.contains("has not changed the fabric"), "{said}");
    // Long enough for a manager that stood for election to win it.
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(second.status()["role"], "master");
    assert_eq!(
        json(&first.ask("ctl takeover --json").succeeds())["role"],
        "master"
    );
    second.wait_role("standby");
}

#[test]
fn readers_of_events_lock_out_neither_status_nor_handover() {
    let fabric = Served::new("ft2:4");
    let (first, _second) = pair(&fabric, &[]);
    let mut readers = Vec::from_iter((0..32).map(|_| first.ask("ctl events").start()));
    for reader in &mut readers {
        reader.wait_for_output("following");
    }
    assert_eq!(error_of(&mut first.ask("ctl events"), 1)["kind"], "busy");
    assert_eq!(first.status()["role"], "master");
    first.ask("ctl handover").succeeds();
    readers[31].wait_for_output("the role is standby");
}

#[test]
fn a_file_that_hangs_holds_up_neither_a_later_reload_nor_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("options");
    let hang = || {
        fs::remove_file(&file).unwrap();
        Command::new("mkfifo").arg(&file).succeeds();
    };
    fs::write(&file, "sm_priority 3\n").unwrap();
    let mut manager = simulated(&["-F", file.to_str().unwrap()]);
    hang();
    let said = manager.ask("ctl reload --timeout 1").fails_with(1);
    assert!(said.contains("could not be read within 1 s"), "{said}");
    manager.wait_problem("refused_reload");
    fs::remove_file(&file).unwrap();
    fs::write(&file, "sm_priority 4\n").unwrap();
    manager.ask("ctl reload").succeeds();

    hang();
    manager.process.signal(libc::SIGHUP);
    // This opens once the manager has, whose read then waits for ever.
    let _writer = File::options().write(true).open(&file).unwrap();
    assert_eq!(manager.status()["priority"], 4);
    manager.process.terminate().expect(0);
}

#[test]
fn a_frozen_manager_is_not_answering_but_a_slow_order_is_waited_for() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("partitions");
    fs::write(&file, "Default=0x7fff:ALL=full;\n").unwrap();
    let mut manager = Controlled::start(fabric.rsm("h0").args(["-t", "50", "-P"]).arg(&file));
    manager.wait_role("master");
    manager.wait_status("every link", |status| status["active_links"] == 16);
    fabric.order("silence h3");
    fs::write(&file, "Default=0x7fff:ALL=full;\nblue=0x11:ALL=full;\n").unwrap();
    manager.ask("ctl reload --no-wait").succeeds();
    let mut waiting = manager.ask("ctl sweep --timeout 600").start();
    let slow = error_of(&mut manager.ask("ctl sweep --timeout 6"), 1);
    assert_eq!(slow["kind"], "not_held");
    manager.process.signal(libc::SIGSTOP);
    let error = error_of(&mut manager.ask("status"), 1);
    assert_eq!(
        (&error["kind"], &error["seconds"]),
        (&json!("not_answering"), &json!(4))
    );
    assert!(waiting.wait().expect(1).stderr.contains("not answering"));
}

#[test]
fn errors_are_json_too_and_trouble_in_a_comparison_exits_2() {
    let manager = simulated(&[]);
    for (words, code, kind, text) in [
        ("ctl trace h1 h9", 1, "name", "the nearest: h0"),
        ("ctl handover", 1, "no_standby", "no standby"),
        ("ctl sweep --timeout 0", 2, "usage", "--timeout"),
        (
            "topology --compare no-such-dump",
            2,
            "failed",
            "no-such-dump",
        ),
    ] {
        let error = error_of(&mut manager.ask(words), code);
        assert!(
            error["kind"] == kind && error["text"].as_str().unwrap().contains(text),
            "{error}"
        );
    }
    let mut compare = manager.ask("topology --compare ft2:4");
    compare.succeeds();
    drop(manager);
    assert!(compare.fails_with(2).contains("no manager"));
}

#[test]
fn a_standby_that_takes_over_does_not_give_a_revoked_key_back() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("partitions");
    let base = "Default=0x7fff:ALL=limited,SELF=full;\n";
    fs::write(&file, format!("{base}blue=0x11:ALL=full;\n")).unwrap();
    let start = |node, priority, role| {
        let mut manager =
            Controlled::start(fabric.rsm(node).args(["-p", priority, "-P"]).arg(&file));
        manager.wait_role(role);
        manager
    };
    let (mut master, mut standby) = (start("h0", "9", "master"), start("h7", "1", "standby"));
    master.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    master.ask("ctl trace h1 h3").succeeds();
    fs::write(&file, base).unwrap();
    master.ask("ctl reload").succeeds();
    master.ask("ctl handover").succeeds();
    standby.wait_role("master");
    standby.ask("ctl sweep").succeeds();
    standby.ask("ctl trace h7 h3").succeeds();
    standby.ask("ctl trace h1 h3").run().expect(1);
}

#[test]
fn a_standby_says_that_its_fabric_is_not_current() {
    let fabric = Served::new("ft2:4");
    let (master, standby) = pair(&fabric, &[]);
    let (own, old) = (master.status(), standby.status());
    assert!(
        own["fabric_is_current"] == true && own["fabric_seconds_ago"].is_null(),
        "{own}"
    );
    assert!(
        old["fabric_is_current"] == false && old["fabric_seconds_ago"].as_f64() > Some(0.0),
        "{old}"
    );
    assert!(
        standby
            .ask("status")
            .succeeds()
            .contains("Fabric:     not current")
    );
    for question in ["topology", "ctl trace h1 h2"] {
        assert_eq!(
            error_of(&mut standby.ask(question), 1)["kind"],
            "not_master"
        );
    }
}

#[test]
fn a_dry_run_leaves_the_log_of_its_options_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (log, options) = (folder.path().join("log"), folder.path().join("options"));
    fs::write(&log, "the master's line\n").unwrap();
    fs::write(&options, format!("log_file {}\n", log.display())).unwrap();
    for (flag, file) in [("-F", &options), ("-f", &log)] {
        let run = rsm()
            .args(["--sim", "ft2:4", "--dry-run", flag])
            .arg(file)
            .run()
            .expect(0);
        assert!(run.stderr.contains("starts on"), "{}", run.stderr);
        assert_eq!(fs::read_to_string(&log).unwrap(), "the master's line\n");
    }
}

#[test]
fn an_option_that_waits_for_a_restart_is_a_problem_with_a_start_and_an_end() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("options");
    fs::write(&file, "sm_priority 3\n").unwrap();
    let manager = simulated(&["-F", file.to_str().unwrap()]);
    let mut reader = manager.ask("ctl events --json").start();
    reader.wait_for_output("following");
    let problems_after = |options| {
        fs::write(&file, options).unwrap();
        manager.ask("ctl reload").succeeds();
        manager.status()["problems"].take()
    };
    let raised = problems_after("lmc 2\n");
    let (problem, text) = (&raised[0], manager.ask("status").succeeds());
    assert!(
        problem["kind"] == "restart_needed" && problem["severity"] == "warning",
        "{raised}"
    );
    assert!(
        text.contains("lmc was changed") && text.contains("cure: restart"),
        "{text}"
    );
    assert_eq!(problems_after("lmc 2\nsm_priority 4\n"), raised);
    assert_eq!(problems_after("lmc 0\n"), json!([]));

    reader.wait_for_output("no longer a problem");
    reader.kill();
    let events = Vec::from_iter(reader.stdout().lines().map(json));
    for pair in events.windows(2) {
        assert_eq!(
            pair[1]["sequence"],
            pair[0]["sequence"].as_u64().unwrap() + 1
        );
        assert!(pair[1]["time"].as_str() >= pair[0]["time"].as_str());
    }
    let of_problems = events.iter().filter(|event| event["event"] == "problem");
    let heard = Vec::from_iter(of_problems.map(|event| (&event["raised"], &event["problem"])));
    assert_eq!(heard, [(&json!(true), problem), (&json!(false), problem)]);
}

#[test]
fn a_slow_link_is_named_by_both_its_ends() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut fabric) = (
        folder.path().join("fabric"),
        Topology::generate("ft2:4").unwrap(),
    );
    let [host, leaf] = ["h3", "leaf1:2"].map(|name| fabric.find_end(name).unwrap());
    fabric.link(host, leaf, rsm_wire::Width::X1, rsm_wire::Speed::EDR);
    fs::write(&file, fabric.display(Format::Dump).to_string()).unwrap();
    let problem = Controlled::start(rsm().arg("--sim").arg(file)).wait_problem("slow_link");
    let mut ends =
        ["place", "far"].map(|end| format!("{}:{}", problem[end]["name"], problem[end]["port"]));
    ends.sort();
    assert_eq!(ends, [r#""h3":1"#, r#""leaf1":2"#]);
}

#[test]
fn a_store_that_hangs_is_a_problem_and_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // A writer waits for the lock on its folder.
    let lock = File::open(folder.path()).unwrap();
    lock.lock().unwrap();
    let mut manager = Controlled::start(
        rsm()
            .args(["--sim", "ft2:4"])
            .env("OSM_CACHE_DIR", folder.path()),
    );
    let problem = manager.wait_problem("state_not_stored");
    assert!(
        problem["text"].as_str().unwrap().contains("hangs"),
        "{problem}"
    );
    assert_eq!(manager.wait_role("master")["active_links"], 16);
    lock.unlock().unwrap();
    manager.wait_status("no problem", |status| status["problems"] == json!([]));
    assert!(folder.path().join("guid2lid").exists());
}

#[test]
fn a_manager_does_not_start_without_the_orders_that_it_stored() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("intent.db"), "damaged ".repeat(100)).unwrap();
    let said = rsm()
        .args(["--sim", "ft2:4", "-o"])
        .env("OSM_CACHE_DIR", folder.path())
        .fails_with(1);
    assert!(
        said.contains("cannot read the stored orders") && said.contains("intent.db"),
        "{said}"
    );
}

#[test]
fn short_names_servers_and_hostlists_work_live_and_in_the_simulator() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut topology) = (
        folder.path().join("fabric"),
        Topology::generate("ft2:4").unwrap(),
    );
    for host in 0..8 {
        let node = topology.find(&format!("h{host}")).unwrap();
        topology.nodes[node].description = format!("gpu{:02} mlx5_{}", host / 2, host % 2);
    }
    let leaf = topology.find("leaf3").unwrap();
    topology.nodes[leaf].description = "MF0;LG01-04:MQM8700/U1".into();
    fs::write(&file, topology.display(Format::Dump).to_string()).unwrap();
    let fabric = Served::new(file.to_str().unwrap());
    let mut manager = fabric.manager("gpu00/mlx5_0", "master");

    let trace = json(
        &manager
            .ask("ctl trace gpu01/mlx5_1 lg01-04 --json")
            .succeeds(),
    );
    assert!(
        trace["from"]["name"] == "gpu01 mlx5_1" && trace["to"]["name"] == "MF0;LG01-04:MQM8700/U1",
        "{trace}"
    );
    let by_lids = format!("ctl trace {} {} --json", trace["from_lid"], trace["to_lid"]);
    assert_eq!(json(&manager.ask(&by_lids).succeeds()), trace);
    let said = manager.ask("ctl trace gpu01 LG01-04").fails_with(1);
    assert!(said.contains("gpu01/mlx5_0, gpu01/mlx5_1"), "{said}");
    fabric.order("pull gpu[01-02],LG01-04:1");
    manager.wait_status("five hosts less", |status| status["host_ports"] == 3);
}

#[test]
fn the_log_lists_the_plugins_that_were_loaded() {
    let library = rsm_tests::plugin("class-port-info");
    let run = rsm()
        .args(["--sim", "ft2:4", "-o", "--plugin"])
        .arg(&library)
        .run()
        .expect(0);
    let lines = run
        .stderr
        .lines()
        .filter(|line| line.contains("loaded the"));
    let [line] = Vec::from_iter(lines)[..] else {
        panic!("{}", run.stderr);
    };
    assert!(
        line.contains("receiver plugin class-port-info")
            && line.ends_with(library.to_str().unwrap()),
        "{line}"
    );
}
