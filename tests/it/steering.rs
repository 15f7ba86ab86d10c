//! Drains, jobs, healing and services' advice, in a running manager.

use std::fs;

use rsm_tests::{Controlled, Run, Served, rsm, wait_until};
use rsm_topology::{Format, Topology};
use serde_json::{Value, json};

fn answer(manager: &Controlled, words: &str) -> Value {
    serde_json::from_str(&manager.ask(words).arg("--json").succeeds()).unwrap()
}

/// A master that keeps its state in the fabric's folder.
fn start(fabric: &Served, flags: &[&str]) -> Controlled {
    let mut command = fabric.rsm("h0");
    command.env("OSM_CACHE_DIR", fabric.folder()).args(flags);
    let mut manager = Controlled::start(&mut command);
    manager.wait_role("master");
    manager
}

/// The ports, as `NAME:PORT`, by which the routes between these hosts leave switches.
fn exits(manager: &Controlled, pairs: impl IntoIterator<Item = (u32, u32)>) -> Vec<String> {
    let mut exits = Vec::new();
    for (from, to) in pairs {
        let trace = answer(manager, &format!("ctl trace h{from} h{to}"));
        for hop in &trace["hops"].as_array().unwrap()[1..] {
            let from = &hop["from"];
            exits.push(format!(
                "{}:{}",
                from["name"].as_str().unwrap(),
                from["port"]
            ));
        }
    }
    exits
}

/// Whether a route in ft2:4 from one leaf to another leaves by a port that begins so.
fn uses(manager: &Controlled, port: &str) -> bool {
    let exits = exits(manager, (0..8).map(|host| (host, (host + 2) % 8)));
    exits.iter().any(|exit| exit.starts_with(port))
}

#[test]
fn a_drain_holds_through_a_reload_a_restart_and_its_switchs_absence() {
    let fabric = Served::new("ft2:4");
    let mut manager = start(&fabric, &[]);
    let cost = answer(&manager, "ctl drain spine0 --dry-run");
    assert!(
        cost["is_held"] == false && cost["blocks"].as_u64() > Some(0),
        "{cost}"
    );
    assert!(cost["random_bandwidth"].as_f64() < cost["random_bandwidth_before"].as_f64());
    assert!(uses(&manager, "spine0") && manager.status()["drains"] == json!([]));

    assert_eq!(answer(&manager, "ctl drain spine0")["is_held"], true);
    assert!(!uses(&manager, "spine0"));
    manager.ask("ctl reload").succeeds();
    assert!(!uses(&manager, "spine0"));
    manager.process.kill();
    let mut manager = start(&fabric, &[]);
    assert!(!uses(&manager, "spine0"));
    let status = manager.ask("status").succeeds();
    assert!(
        status.contains("Drained:    the switch \"spine0\""),
        "{status}"
    );

    manager.ask("ctl undrain spine0").succeeds();
    manager.ask("ctl reroute").succeeds();
    assert_eq!(manager.status()["healing"]["state"], "settled");
    assert!(uses(&manager, "spine0"));

    let guid = answer(&manager, "ctl drain spine1")["drains"][0]["place"]["node_guid"].take();
    fabric.order("pull spine1");
    manager.wait_status("a switch less", |status| status["switches"] == 5);
    manager
        .ask("ctl undrain")
        .arg(guid.as_str().unwrap())
        .succeeds();
    manager.process.kill();
    assert_eq!(start(&fabric, &[]).status()["drains"], json!([]));
}

#[test]
fn a_drain_that_would_cut_hosts_off_is_refused_with_their_names() {
    let fabric = Served::new("ft2:4");
    let mut manager = start(&fabric, &[]);
    let refuses = |manager: &Controlled, name: &str, hosts: &str| {
        let said = manager.ask("ctl drain").arg(name).fails_with(1);
        assert!(
            said.trim_end().ends_with(&format!("cut off: {hosts}")),
            "{said}"
        );
    };
    refuses(&manager, "leaf1", "h2, h3");
    refuses(&manager, "h5", "h5");
    assert!(uses(&manager, "leaf1:3"));
    manager.ask("ctl drain leaf1:3").succeeds();
    assert!(!uses(&manager, "leaf1:3") && !uses(&manager, "spine0:2"));
    refuses(&manager, "leaf1:4", "h2, h3");
    refuses(&manager, "spine1", "h2, h3");

    // The drained cable is now the only way, so it is no longer safe to unplug.
    fabric.order("pull leaf1:4");
    manager.wait_status("a cable less", |status| status["links"] == 15);
    manager.ask("ctl sweep").succeeds();
    refuses(&manager, "leaf1:3", "h2, h3");
    assert!(
        manager
            .ask("ctl undrain leaf1:4")
            .fails_with(1)
            .contains("not drained")
    );
    manager.ask("ctl undrain spine0:2").succeeds();
    assert_eq!(manager.status()["drains"], json!([]));
}

#[test]
fn a_silent_host_does_not_hold_up_a_drain() {
    let fabric = Served::new("ft2:4");
    fabric.order("silence h3");
    let manager = start(&fabric, &["-t", "50"]);
    assert_eq!(answer(&manager, "ctl drain spine0")["is_held"], true);
}

#[test]
fn a_drain_is_not_called_safe_while_a_switch_keeps_its_old_table() {
    let fabric = Served::new("ft2:4");
    let manager = start(&fabric, &["-t", "50"]);
    fabric.order("silence leaf2");
    let said = manager.ask("ctl drain spine0 --timeout 3").fails_with(1);
    assert!(said.contains("leaf2"), "{said}");
    let said = manager.ask("ctl reroute").succeeds();
    assert!(said.contains("cannot be changed: \"leaf2\""), "{said}");
    manager.ask("ctl undrain spine0").succeeds();
    let said = manager.ask("ctl drain spine1 --dry-run").fails_with(1);
    assert!(said.contains("leaf2"), "{said}");
}

#[test]
fn the_files_of_weights_reach_the_manager_and_rsm_route_alike() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("hosts");
    let path = file.to_str().unwrap();
    let port = |host: u32| format!("{:#x}\n", 0x10_0001 + 2 * host);
    fs::write(&file, [0, 2, 4].map(port).concat()).unwrap();
    let offline = |flags: &[&str]| -> Value {
        let said = rsm()
            .args(["route", "ft2:4", "--json", "--rank"])
            .args(flags)
            .succeeds();
        serde_json::from_str(&said).unwrap()
    };
    let (plain, weighed) = (offline(&[]), offline(&["-u", path]));
    // One host on each leaf shares no link.
    assert!(
        weighed["random_bandwidth"] == 1.0 && plain["random_bandwidth"] != 1.0,
        "{weighed}"
    );
    let cut_off = |report: &Value| {
        let switches = report["rank"].as_array().unwrap().iter();
        switches
            .map(|it| it["hosts_cut_off"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!([&plain, &weighed].map(cut_off), [8, 8]);

    let manager = start(&fabric, &["-u", path, "-G", path, "-X", path]);
    assert_eq!(
        answer(&manager, "ctl drain spine0 --dry-run")["random_bandwidth_before"],
        1.0
    );
    assert_eq!(manager.status()["problems"], json!([]));
    fs::write(&file, "0x100000\n").unwrap();
    manager.ask("ctl reload").succeeds();
    let problems = manager.status()["problems"].to_string();
    for file in ["cn_guid_file", "io_guid_file", "guid_routing_order_file"] {
        assert!(
            problems.contains(&format!("{file} names no host")),
            "{problems}"
        );
    }
}

#[test]
fn an_order_that_cannot_be_stored_is_not_taken() {
    let fabric = Served::new("ft2:4");
    let manager = start(&fabric, &[]);
    manager.ask("ctl expect").succeeds();
    fs::write(fabric.folder().join("intent.db"), "damaged ".repeat(100)).unwrap();
    for order in ["ctl drain spine0", "job add a h[1-4]"] {
        assert!(
            manager
                .ask(order)
                .fails_with(1)
                .contains("cannot be stored")
        );
    }
    let status = manager.status();
    assert!(status["drains"] == json!([]) && status["jobs"] == 0 && uses(&manager, "spine0"));
}

#[test]
fn routes_avoid_a_cable_that_a_service_finds_failing_and_keep_the_drains() {
    let fabric = Served::new("ft2:8");
    let options = ["counters.interval=0.2", "counters.drain=TRUE"];
    let manager = start(&fabric, &options.map(|it| ["--plugin-option", it]).concat());
    manager.ask("ctl drain spine3").succeeds();
    let uses = |port: &str| {
        let exits = exits(&manager, (8..20).map(|to| (4, to)));
        exits.iter().any(|exit| exit == port)
    };
    wait_until("two rounds", || {
        answer(&manager, "ctl counters status")["rounds"].as_u64() > Some(1)
    });
    assert!(uses("leaf1:5"));
    fabric.order("errors leaf1:5 60000");
    wait_until("routes that avoid it", || !uses("leaf1:5"));
    assert!(!uses("leaf1:8"));
}

#[test]
fn a_job_gets_links_of_its_own_through_a_restart_and_gives_them_back() {
    let fabric = Served::new("ft2:8");
    let mut manager = start(&fabric, &[]);
    // The hosts of one leaf send to hosts that have the same place on theirs.
    let ring = [0, 4, 1, 8, 2, 12];
    let routes =
        |manager: &Controlled| exits(manager, (0..6).map(|at| (ring[at], ring[(at + 1) % 6])));
    let shares_a_link =
        |exits: &[String]| (1..exits.len()).any(|at| exits[..at].contains(&exits[at]));
    let before = routes(&manager);
    assert!(shares_a_link(&before), "{before:?}");

    let added = answer(&manager, "job add train h[0,4,1,8,2,12]");
    let job = &added["jobs"][0];
    assert!(job["flows"] == 6 && job["flow_bandwidth"] == 1.0, "{job}");
    let laid = routes(&manager);
    assert!(!shares_a_link(&laid), "{laid:?}");
    manager
        .ask("job add other h[16-31] --pattern tree")
        .succeeds();
    assert_eq!(routes(&manager), laid);
    manager.ask("job remove other").succeeds();
    manager.ask("job remove train").succeeds();
    assert_eq!(routes(&manager), before);

    manager.ask("job add train h[0,4,1,8,2,12]").succeeds();
    let jobs = answer(&manager, "job replan");
    manager.process.kill();
    let manager = start(&fabric, &[]);
    assert_eq!(answer(&manager, "job list"), jobs);
    assert!(!shares_a_link(&routes(&manager)));
}

#[test]
fn a_job_takes_a_file_of_flows_and_names_what_is_wrong() {
    let fabric = Served::new("ft2:4");
    let (manager, file) = (start(&fabric, &[]), fabric.folder().join("flows"));
    let add = |text: &str| {
        fs::write(&file, text).unwrap();
        manager.ask("job add a").arg("--flows").arg(&file).run()
    };
    assert!(
        add("# two\r\nh0 h2\r\n\r\nh1,h4\r\n")
            .expect(0)
            .stdout
            .contains("2 flows")
    );
    assert!(
        add("h0 h2\nh1\n")
            .expect(1)
            .stderr
            .contains("flows:2: expected a sender")
    );
    assert!(
        add(&"#".repeat(13 << 20))
            .expect(1)
            .stderr
            .contains("over 12 MiB")
    );
    for (words, cause) in [
        ("job add b h[1-9]", "no node"),
        ("job add b h1,leaf0", "is a switch"),
        ("job add b h1", "no flow"),
        ("job add \x1b[2J h[1-2]", "plain text"),
        ("job remove b", "no job is called b"),
    ] {
        let said = manager.ask(words).fails_with(1);
        assert!(said.contains(cause), "{said}");
    }
    manager
        .ask("job add a h[0-3] --pattern all-to-all")
        .succeeds();
    let jobs = answer(&manager, "job list")["jobs"].take();
    assert!(jobs[0]["flows"] == 12 && jobs[1].is_null(), "{jobs}");
}

#[test]
fn a_switch_that_no_longer_answers_can_be_drained() {
    let fabric = Served::new("ft2:4");
    let manager = start(&fabric, &["-t", "50"]);
    fabric.order("silence spine0");
    assert_eq!(answer(&manager, "ctl drain spine0")["is_held"], true);
    assert!(!uses(&manager, "spine0"));
}

#[test]
fn a_standby_takes_no_order_and_keeps_the_masters_drains() {
    let (fabric, folder) = (Served::new("ft2:4"), tempfile::tempdir().unwrap());
    let mut first = start(&fabric, &["-p", "9"]);
    let mut second = Controlled::start(fabric.rsm("h7").env("OSM_CACHE_DIR", folder.path()));
    first.wait_status("the standby", |status| {
        status["other_managers"][0]["role"] == "standby"
    });
    assert!(
        second
            .ask("ctl drain spine0")
            .fails_with(1)
            .contains("not master")
    );
    first.ask("ctl drain spine0").succeeds();
    let refusal = second.ask("ctl undrain spine0").fails_with(1);
    assert!(refusal.contains("not master"), "{refusal}");
    first.ask("ctl handover").succeeds();
    second.wait_status("the drain", |status| {
        status["drains"][0]["ordered_as"] == "spine0"
    });
    second.ask("ctl sweep").succeeds();
    assert!(!uses(&second, "spine0"));
}

#[test]
fn reroute_heals_adopted_routes_that_would_else_stay() {
    let fabric = Served::new("ft2:4");
    let mut first = start(&fabric, &[]);
    first.ask("ctl drain spine0").succeeds();
    first.process.kill();
    let options = fabric.folder().join("options");
    fs::write(&options, "rebalance FALSE\n").unwrap();
    // With no state folder, it knows nothing of the drain.
    let mut second = Controlled::start(fabric.rsm("h0").arg("-F").arg(options));
    assert_eq!(second.wait_role("master")["healing"]["state"], "unjudged");
    assert!(!uses(&second, "spine0"));
    second.ask("ctl reroute").succeeds();
    assert!(uses(&second, "spine0"));
    assert_eq!(second.status()["healing"]["state"], "settled");
}

#[test]
fn an_engine_that_cannot_lay_routes_for_a_job_refuses_it() {
    let fabric = Served::new("torus:5x5");
    let tables = fabric.folder().join("tables");
    let mut offline = rsm();
    offline
        .args(["route", "torus:5x5", "--dump"])
        .arg(&tables)
        .succeeds();
    for (flags, cause) in [
        (
            &["-R", "file", "-U", tables.to_str().unwrap()][..],
            "as they are given",
        ),
        (&["-R", "dfsssp", "-Q"], "must fit a lane"),
    ] {
        let mut manager = start(&fabric, flags);
        for order in ["job add a h[1-4]", "job replan"] {
            let said = manager.ask(order).fails_with(1);
            assert!(said.contains(flags[1]) && said.contains(cause), "{said}");
        }
        assert_eq!(manager.status()["jobs"], 0);
        manager.process.kill();
    }
}

#[test]
fn jobs_past_the_limits_are_refused_and_the_others_stay() {
    let fabric = Served::new("ft2:36");
    let manager = start(&fabric, &[]);
    let add = |name: &str, hosts: &str| {
        let words = format!("job add {name} {hosts} --pattern all-to-all --no-wait");
        manager.ask(&words).run()
    };
    assert!(
        add("a", "h[0-512]")
            .expect(1)
            .stderr
            .contains("more than 262144 flows")
    );
    assert!(
        add(&"n".repeat(129), "h[0-1]")
            .expect(1)
            .stderr
            .contains("1 to 128 bytes")
    );
    for name in ["a", "b", "c", &"n".repeat(128)] {
        add(name, "h[0-511]").expect(0);
    }
    assert!(
        add("e", "h[0-63]")
            .expect(1)
            .stderr
            .contains("1048576 flows in all")
    );
    assert_eq!(manager.status()["jobs"], 4);
}

#[test]
fn a_chassis_is_drained_whole() {
    let mut plan = Topology::generate("ft2:8").unwrap();
    for (name, slot) in [("spine0", "S01"), ("spine2", "S02")] {
        let node = plan.find_end(name).unwrap().node;
        plan.nodes[node].description = format!("MF0;core1:CS8500/{slot}/U1");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, plan.display(Format::Dump).to_string()).unwrap();
    let fabric = Served::new(file.path().to_str().unwrap());
    let manager = start(&fabric, &[]);
    let chips_in_use = || {
        let exits = exits(&manager, (4..8).map(|to| (0, to)));
        exits.iter().filter(|exit| exit.contains("core1")).count()
    };
    assert_eq!(chips_in_use(), 2);
    let drained = answer(&manager, "ctl drain core1");
    assert!(drained["is_held"] == true && drained["withdrawn_entries"] == 0);
    assert_eq!(
        (drained["drains"].as_array().unwrap().len(), chips_in_use()),
        (2, 0)
    );
    manager.ask("ctl undrain core1").succeeds();
    assert_eq!(chips_in_use(), 2);
}
