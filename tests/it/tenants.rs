//! `rsm partition`.

use std::fs;

use rsm_tests::{Controlled, Run, Served, wait_until};
use serde_json::{Value, json};

pub(crate) const CLOSED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full;";

/// With a state folder of its own, and the fabric's partitions file if there is one.
fn start(fabric: &Served, node: &str, role: &str) -> Controlled {
    let (mut command, file) = (fabric.rsm(node), fabric.folder().join("partitions"));
    if file.exists() {
        command.arg("-P").arg(file);
    }
    let mut manager = Controlled::start(command.env("OSM_CACHE_DIR", fabric.folder().join(node)));
    manager.wait_role(role);
    manager
}

/// Starts h0's manager on what it has stored, but with no partitions file.
fn assert_restart_misses_its_file(fabric: &Served) {
    let mut command = fabric.rsm("h0");
    command.env("OSM_CACHE_DIR", fabric.folder().join("h0"));
    let mut manager = Controlled::start(&mut command);
    (manager.process).wait_for_output("no partitions file states a policy");
}

fn write(fabric: &Served, partitions: &str) {
    fs::write(fabric.folder().join("partitions"), partitions).unwrap();
}

fn managed(partitions: &str) -> (Served, Controlled) {
    let fabric = Served::new("ft2:4");
    if !partitions.is_empty() {
        write(&fabric, partitions);
    }
    let manager = start(&fabric, "h0", "master");
    (fabric, manager)
}

#[track_caller]
fn ask(manager: &Controlled, words: &str) -> Value {
    serde_json::from_str(&manager.ask(&format!("{words} --json")).succeeds()).unwrap()
}

#[track_caller]
fn order(manager: &Controlled, words: &str) -> String {
    manager.ask(&format!("partition {words}")).succeeds()
}

/// Those that the port has confirmed, from index 0 on.
#[track_caller]
pub(crate) fn keys(manager: &Controlled, port: &str) -> String {
    let shown = ask(manager, &format!("show {port}"));
    let keys = shown["nodes"][0]["ports"][0]["keys"].as_array().unwrap();
    Vec::from_iter(keys.iter().map(|key| key.as_str().unwrap())).join(" ")
}

fn can_talk(manager: &Controlled, hosts: &str) -> bool {
    let answer = manager.ask(&format!("partition reach {hosts}")).run();
    assert!(answer.stdout.contains(" talk\n"), "{}", answer.stderr);
    answer.status.success()
}

#[test]
fn members_hold_their_keys_when_add_returns_and_have_lost_them_when_remove_does() {
    let (_fabric, manager) = managed(CLOSED);
    assert_eq!(
        order(&manager, "add blue h[1-3] --pkey 0x11"),
        "partition \"blue\" (0x0011): made, 3 ports added (h[1-3])\n"
    );
    order(&manager, "add BLUE h3 0x100009 --limited --index0");
    assert_eq!(
        ["h1", "leaf0:2", "h3", "h4", "h5"].map(|port| keys(&manager, port)),
        [
            "0x7fff 0x8011",
            "0x7fff 0x8011",
            "0x0011 0x7fff",
            "0x0011 0x7fff",
            "0x7fff"
        ]
    );
    assert!(order(&manager, "add 0x11 h[1-4]").ends_with("no change\n"));
    assert_eq!(keys(&manager, "h3"), "0x0011 0x7fff");

    let shown = ask(&manager, "partition show blue");
    assert_eq!(shown["servers"]["hostlist"], "h[1-4]");
    assert_eq!(
        shown["members"][2],
        json!({"port_guid": "0x0000000000100007", "name": "h3", "membership": "limited",
            "index0": true, "is_ordered": true, "state": "holds_key"})
    );
    let list = order(&manager, "list");
    assert!(
        list.contains("0x0011  blue     order  no         4  h[1-4]"),
        "{list}"
    );

    order(&manager, "remove blue h1 h4");
    assert_eq!(
        ["h1", "leaf0:2", "h4"].map(|port| keys(&manager, port)),
        ["0x7fff"; 3]
    );
    for _ in 0..2 {
        order(&manager, "remove blue");
        assert_eq!(keys(&manager, "h3"), "0x7fff");
    }
    assert!(
        manager
            .ask("partition show blue")
            .fails_with(1)
            .contains("no partition")
    );
    order(&manager, "add blue h5 --pkey 0x11");
    assert_eq!(
        ask(&manager, "partition show blue")["servers"]["hostlist"],
        "h5"
    );
    wait_until("the history", || {
        let history = manager.ask("history").succeeds();
        history.contains("made, 3 ports added (h[1-3]); ordered by user ")
    });
}

#[test]
fn the_latest_claim_on_index_0_wins_and_the_one_before_gets_it_back() {
    let (_fabric, manager) = managed(CLOSED);
    let first = || keys(&manager, "h1")[..6].to_owned();
    for (words, key) in [
        ("add 0x22 h1 --index0", "0x8022"),
        ("add 0x11 h1 --index0", "0x8011"),
        ("add 0x22 h1 --index0", "0x8022"),
        ("remove 0x22", "0x8011"),
        ("add 0x11 h1 --no-index0", "0x7fff"),
    ] {
        order(&manager, words);
        assert_eq!(first(), key, "{words}");
    }
}

#[test]
fn absent_hosts_get_their_keys_when_they_come() {
    let (fabric, manager) = managed(CLOSED);
    manager.status();
    fabric.order("off h5");
    manager.ask("ctl sweep").succeeds();
    let added = ask(
        &manager,
        "partition add blue h[4-5],0x0200000000000001 --pkey 0x11",
    );
    assert_eq!((&added["added"], &added["absent"]), (&json!(3), &json!(2)));
    assert!(order(&manager, "show blue").contains("\"h5\": full, absent"));
    assert!(!can_talk(&manager, "h4 h5"));
    assert_eq!(manager.status()["problems"], json!([]));
    fabric.order("reset h5");
    wait_until("its return", || can_talk(&manager, "h4 h5"));
    assert_eq!(keys(&manager, "h5"), "0x7fff 0x8011");
}

#[test]
fn a_device_that_does_not_hold_its_keys_is_named_and_delays_no_other_tenant() {
    let (fabric, manager) = managed(CLOSED);
    order(&manager, "add blue h[2-5]");
    for node in ["h2", "leaf2"] {
        fabric.order(&format!("silence {node}"));
    }
    for (words, device) in [
        ("add red h[1-2]", "\"h2\""),
        ("remove blue h2", "\"h2\""),
        ("remove blue h2", "\"h2\""),
        ("remove blue h4", "\"leaf2\""),
        ("remove blue", "\"leaf2\""),
        ("remove blue", "\"leaf2\""),
    ] {
        let said = manager
            .ask(&format!("partition {words} --timeout 1"))
            .fails_with(1);
        assert!(
            said.contains(device) && !said.contains("\"h1\""),
            "{words}: {said}"
        );
    }
    order(&manager, "add green h[6-7]");
}

#[test]
fn orders_count_as_the_last_lines_of_the_file_and_take_nothing_out_of_it() {
    let (fabric, manager) = managed(&format!(
        "{CLOSED} blue=0x11 : 0x100003=full, 0x100005=full;"
    ));
    order(&manager, "add blue h2 h3 --limited");
    let held = || {
        ["h1", "h2", "h3"].map(|host| keys(&manager, host).replace("0x7fff", "").trim().to_owned())
    };
    assert_eq!(held(), ["0x8011", "0x0011", "0x0011"]);
    for words in ["remove blue h1", "remove blue h[2-3]", "remove blue"] {
        let said = manager.ask(&format!("partition {words}")).fails_with(1);
        assert!(said.contains("partitions file"), "{said}");
    }
    write(&fabric, &format!("{CLOSED} blue=0x11 : NONE;"));
    manager.ask("ctl reload").succeeds();
    assert_eq!(held(), ["", "0x0011", "0x0011"]);
}

#[test]
fn tenants_outlast_a_kill_even_with_no_file_but_do_not_stand_in_for_a_lost_one() {
    let (fabric, mut manager) = managed("");
    order(&manager, "add blue h[1-2] --pkey 0x11");
    order(&manager, "add red h3 --pkey 0x22");
    fabric.order("silence h3");
    order(&manager, "remove red --no-wait");
    manager.process.kill();
    fabric.order("heal h3");
    let mut manager = start(&fabric, "h0", "master");
    assert_eq!(
        ["h1", "h3"].map(|host| keys(&manager, host)),
        ["0xffff 0x8011", "0xffff"]
    );
    manager.process.kill();

    write(&fabric, CLOSED);
    start(&fabric, "h0", "master").process.kill();
    assert_restart_misses_its_file(&fabric);
}

#[test]
fn an_open_default_partition_is_named_with_cures_that_work() {
    let (fabric, mut manager) = managed("");
    let is_found = |manager: &Controlled| {
        let said = manager.ask("doctor").run();
        assert_eq!(
            said.status.success(),
            !said.stdout.contains("warning, open default")
        );
        said.stdout.contains("open default")
    };
    assert!(!is_found(&manager));
    order(&manager, "add blue h[1-2]");
    let said = order(&manager, "add red h[3-4]");
    assert!(
        said.contains("warning: tenants are not isolated") && said.contains(CLOSED),
        "{said}"
    );
    assert!(
        manager
            .ask("doctor")
            .run()
            .expect(1)
            .stdout
            .contains("servers: 4: h[1-4]")
    );
    assert!(order(&manager, "reach h1 h3").contains("\"Default\" (0x7fff): both are full members"));

    assert!(!order(&manager, "add default --limited h[1-4]").contains("warning"));
    assert!(!is_found(&manager) && !can_talk(&manager, "h1 h3") && can_talk(&manager, "h1 h2"));
    order(&manager, "remove default h[1-4]");
    assert!(is_found(&manager));

    manager.process.terminate().expect(0);
    write(&fabric, CLOSED);
    let manager = start(&fabric, "h0", "master");
    assert!(!is_found(&manager) && !can_talk(&manager, "h1 h3"));
}

#[test]
fn reach_gives_its_reasons() {
    let (_fabric, manager) = managed(CLOSED);
    order(&manager, "add blue h[1-2] --limited --pkey 0x11");
    order(&manager, "add blue h3");
    order(&manager, "add red h4 --pkey 0x22");
    assert!(order(&manager, "reach h1 h3").contains("h1 is a limited member, and h3 a full one"));
    assert!(!can_talk(&manager, "h1 h2"));
    assert_eq!(
        manager.ask("partition reach h3 h4").run().expect(1).stdout,
        "h3 and h4 cannot talk
  \"Default\" (0x7fff): both are limited members, but those can talk only to full ones
  only h3 is in \"blue\" (0x0011)
  only h4 is in \"red\" (0x0022)
"
    );
    assert_eq!(
        ask(&manager, "partition reach h0 h4")["through"],
        json!(["0x7fff"])
    );
    assert!(
        manager
            .ask("partition reach h1 h99")
            .fails_with(2)
            .contains("nearest")
    );
}

#[test]
fn a_bad_order_names_its_cause_and_changes_nothing() {
    let (_fabric, manager) = managed(CLOSED);
    order(&manager, "add blue h1 --pkey 0x11");
    let before = ask(&manager, "partition list");
    for (words, cause) in [
        ("add red h[1-8]", "needs its port GUID"),
        ("add red leaf0:1", "switch's port"),
        ("add red 0x0", "GUID 0"),
        ("add red h1 --pkey 0x8011", "that of \"blue\""),
        ("add blue h2 --pkey 0x12", "has the key 0x0011"),
        ("add 0x8000 h1", "from 0x0001"),
        ("add 17 h1", "digits alone"),
        ("add r\x1b[2Jd h1", "letters, digits"),
        ("add red h1 --mtu 1500", "no MTU"),
        ("add red h1 --rate 33", "no rate"),
        ("add red h1 --sl 16", "0 to 15"),
        ("add red h1 --sl 3", "qos TRUE"),
        ("remove red", "no partition"),
        ("remove default", "every port"),
        ("remove default h1", "every port"),
    ] {
        let said = manager.ask(&format!("partition {words}")).fails_with(1);
        assert!(
            said.contains(cause) && !said.contains('\x1b'),
            "{words}: {said}"
        );
    }
    manager.ask("partition remove blue").arg("").fails_with(2);
    assert_eq!(ask(&manager, "partition list"), before);
}

#[test]
fn a_key_that_would_push_another_out_is_refused() {
    let others = (1..128).map(|key| {
        let h3 = if key < 32 { "0x100007" } else { "NONE" };
        format!("t{key}={key}, defmember=full : 0x100003, {h3};\n")
    });
    let (_fabric, manager) = managed(&format!("{CLOSED} {}", String::from_iter(others)));
    for (hosts, table) in [("h[1-2]", "\"h1\""), ("h[2-3]", "\"leaf1\"")] {
        let said = manager.ask("partition add blue").arg(hosts).fails_with(1);
        assert!(said.contains("is full") && said.contains(table), "{said}");
    }
    assert_eq!(keys(&manager, "h2"), "0x7fff");
}

#[test]
fn a_standby_refuses_orders_and_names_the_master() {
    let (fabric, _master) = managed(CLOSED);
    let standby = start(&fabric, "h7", "standby");
    for words in ["add blue h1", "remove blue", "reach h1 h2"] {
        let said = standby.ask(&format!("partition {words}")).run().stderr;
        assert!(said.contains("the master, which is on \"h0\""), "{said}");
    }
    assert!(order(&standby, "list").contains("ALL=limited"));
}

#[test]
fn a_standby_takes_the_tenants_over_and_an_old_master_brings_no_member_back() {
    for partitions in ["", CLOSED] {
        let (fabric, mut first) = managed(partitions);
        order(&first, "add blue h[1-3] --pkey 0x11");
        // With no file, it must learn that the keys on the ports were ordered.
        let mut second = start(&fabric, "h7", "standby");
        first.wait_status("the standby", |status| {
            status["other_managers"][0]["role"] == "standby"
        });
        order(&first, "remove blue h3");
        first.process.kill();
        second.wait_role("master");
        order(&second, "remove blue h2");

        let first = start(&fabric, "h0", "master");
        order(&first, "add blue h4");
        assert_eq!(
            ask(&first, "partition show blue")["servers"]["hostlist"],
            "h[1,4]"
        );
        let holds = |host| keys(&first, host).contains("0x8011");
        assert_eq!(
            ["h1", "h2", "h3", "h4"].map(holds),
            [true, false, false, true]
        );
    }
}

#[test]
#[ignore = "needs infiniband-diags"]
fn the_usual_tools_see_the_keys_the_group_and_the_sl() {
    let fabric = Served::new("ft2:4");
    let mut manager = Controlled::start(fabric.rsm("h0").arg("-Q"));
    manager.wait_role("master");
    order(
        &manager,
        "add blue h[0-2] --pkey 0x11 --index0 --ipoib --mtu 4096 --rate 100 --sl 3",
    );
    let lid =
        |host| ask(&manager, &format!("show {host}"))["nodes"][0]["ports"][0]["lid"].to_string();
    let table = fabric.run("h0", &format!("smpquery pkeys {}", lid("h1")));
    assert!(table.contains("0: 0x8011 0xffff"), "{table}");
    let squeezed = |words: &str| fabric.run("h0", words).replace('.', "").to_lowercase();
    let group = squeezed("saquery MCMR --mgid ff12:401b:8011::ffff:ffff");
    for field in ["mtu0x85", "rate0x90", "sl0x3"] {
        assert!(group.contains(field), "{field} in {group}");
    }
    let path = squeezed(&format!(
        "saquery PR --slid {} --dlid {} --pkey 0x8011",
        lid("h1"),
        lid("h2")
    ));
    assert!(path.contains("sl0x3"), "{path}");
    order(&manager, "remove blue");
    assert!(!fabric.run("h0", "saquery -g").contains("8011"));
}

#[test]
fn past_orders_on_a_files_partition_do_not_stand_in_for_the_file() {
    let open = "Default=0x7fff : ALL=full; blue=0x10 : 0x100003=full, 0x100005=full;";
    for (file, partition) in [(CLOSED, "default"), (open, "blue")] {
        let (fabric, mut manager) = managed(file);
        order(&manager, &format!("add {partition} h6 --limited"));
        order(&manager, &format!("remove {partition} h6"));
        manager.process.kill();
        assert_restart_misses_its_file(&fabric);
    }
}

#[test]
fn a_file_that_takes_a_tenants_key_joins_nobody() {
    let (fabric, mut manager) = managed(CLOSED);
    order(&manager, "add red h1 --pkey 0x22");
    write(&fabric, &format!("{CLOSED} storage=0x22 : 0x100009=full;"));
    let said = manager.ask("ctl reload").fails_with(1);
    assert!(said.contains("storage") && said.contains("red"), "{said}");
    assert!(!can_talk(&manager, "h1 h4"));

    manager.process.kill();
    let mut manager = start(&fabric, "h0", "master");
    assert!(
        manager
            .wait_problem("conflict")
            .to_string()
            .contains("storage")
    );
    manager.ask("ctl sweep").succeeds();
    assert!(!can_talk(&manager, "h1 h4"));
    order(&manager, "remove red");
    manager.wait_status("no problem", |status| {
        status["problems"] == serde_json::json!([])
    });
}
