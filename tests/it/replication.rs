//! What real managers keep through a kill, a restart and a split.

use std::fs;
use std::path::Path;

use rsm_tests::{Controlled, Lab, Run, Served, wait_until};
use rsm_wire::{AttributeId, Gid, Guid, Mad, McMemberRecord, Method, PKey, SaHeader, Status};
use serde_json::Value;

/// Each node's manager has a state folder of its own.
fn start(fabric: &Served, node: &str, flags: &[&str]) -> Controlled {
    let mut command = fabric.rsm(node);
    let folder = fabric.folder().join(node);
    Controlled::start(command.env("OSM_CACHE_DIR", folder).args(flags))
}

/// A master on h0, and a standby on h7 that the master knows of.
fn pair(fabric: &Served, standbys_flags: &[&str]) -> (Controlled, Controlled) {
    let mut master = start(fabric, "h0", &["-p", "9"]);
    master.wait_role("master");
    let mut standby = start(fabric, "h7", standbys_flags);
    standby.wait_role("standby");
    master.wait_status("the standby", |it| {
        it["other_managers"][0]["role"] == "standby"
    });
    (master, standby)
}

fn problems(status: &Value, kind: &str) -> usize {
    let all = status["problems"].as_array().unwrap().iter();
    all.filter(|problem| problem["kind"] == kind).count()
}

#[test]
fn orders_outlive_their_master_which_returns_to_the_newer_ones() {
    let fabric = Served::new("ft2:4");
    let (mut first, mut second) = pair(&fabric, &[]);
    first.ask("ctl expect").succeeds();
    first.ask("job add train h[1-4]").succeeds();
    first.ask("ctl drain spine0").succeeds();
    assert_eq!(second.status()["drains"][0]["ordered_as"], "spine0");
    first.process.kill();
    fabric.order("pull leaf1:4");
    assert_eq!(second.wait_role("master")["jobs"], 1);
    assert!(second.wait_problem("missing").to_string().contains("leaf1"));
    fabric.order("restore leaf1:4");
    second.ask("ctl undrain spine0").succeeds();
    second.ask("job remove train").succeeds();
    second.ask("job add serve h[5-6]").succeeds();

    let mut first = start(&fabric, "h0", &["-p", "9"]);
    assert_eq!(first.wait_role("master")["drains"], Value::Array(vec![]));
    let jobs = first.ask("job list").succeeds();
    assert!(jobs.contains("serve") && !jobs.contains("train"), "{jobs}");
}

fn holds(fabric: &Served, node: &str, key: &str) -> bool {
    fabric.run(node, "smpquery -D pkeys 0").contains(key)
}

#[test]
#[ignore = "needs infiniband-diags"]
fn tenants_reach_managers_that_have_no_file_and_a_removed_member_stays_out() {
    let fabric = Served::new("ft2:4");
    let (mut first, mut second) = pair(&fabric, &[]);
    first
        .ask("partition add blue h[1-3] --pkey 0x21")
        .succeeds();
    first.process.kill();
    second.wait_role("master");
    second.ask("partition remove blue h2").succeeds();
    second
        .ask("partition add green h[4-5] --pkey 0x22")
        .succeeds();
    // One returns with old state, and one has none; each outranks the master.
    let mut running = Vec::new();
    for (node, priority) in [("h0", "9"), ("h6", "12")] {
        let mut manager = start(&fabric, node, &["-p", priority]);
        manager.wait_role("master");
        manager.ask("ctl sweep").succeeds();
        let keys = [("h1", "0x8021"), ("h2", "0x8021"), ("h4", "0x8022")];
        assert_eq!(
            keys.map(|(host, key)| holds(&fabric, host, key)),
            [true, false, true]
        );
        running.push(manager);
    }
}

#[test]
fn a_frozen_standby_is_named_and_catches_up() {
    let fabric = Served::new("ft2:4");
    let (mut master, mut standby) = pair(&fabric, &[]);
    master.ask("job add early h[1-2]").succeeds();
    standby.process.signal(libc::SIGSTOP);
    master.ask("ctl drain spine0").succeeds();
    assert_eq!(master.wait_problem("standby_behind")["place"]["name"], "h7");
    standby.process.signal(libc::SIGCONT);
    standby.wait_status("the drain", |it| it["drains"][0]["ordered_as"] == "spine0");
    master.wait_status("no problem", |it| problems(it, "standby_behind") == 0);
}

#[test]
fn a_handover_to_another_policy_must_be_forced() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("partitions.conf");
    fs::write(
        &file,
        "Default=0x7fff, ipoib : ALL=full; blue=0x11 : ALL=full;\n",
    )
    .unwrap();
    let (mut master, mut standby) = pair(&fabric, &["-P", file.to_str().unwrap()]);
    for manager in [&mut master, &mut standby] {
        let problem = manager.wait_problem("policy_differs").to_string();
        assert!(problem.contains("the partitions file"), "{problem}");
    }
    let refusal = master.ask("ctl handover").fails_with(1);
    assert!(
        refusal.contains("the partitions file") && refusal.contains("--force"),
        "{refusal}"
    );
    assert_eq!(master.status()["role"], "master");
    master.ask("ctl handover --force").succeeds();
    standby.wait_role("master");
}

#[test]
fn a_standby_is_judged_by_the_files_that_it_would_read_at_a_takeover() {
    let fabric = Served::new("ft2:4");
    let files = ["own", "other"].map(|name| fabric.folder().join(name));
    (files.iter()).for_each(|file| fs::write(file, "Default=0x7fff : ALL=full;\n").unwrap());
    let mut master = start(
        &fabric,
        "h0",
        &["-p", "9", "-P", files[0].to_str().unwrap()],
    );
    master.wait_role("master");
    let mut standby = start(&fabric, "h7", &["-P", files[1].to_str().unwrap()]);
    standby.wait_role("standby");
    fs::write(&files[1], "Default=0x7fff : ALL=limited;\n").unwrap();
    master.wait_problem("policy_differs");
}

#[test]
fn a_conflict_between_two_halves_is_a_problem_until_it_is_dismissed() {
    let fabric = Served::new("ft2:4");
    let (mut first, mut second) = pair(&fabric, &[]);
    first.ask("job add shared h[0-1]").succeeds();
    (3..=4).for_each(|port| _ = fabric.order(&format!("pull leaf3:{port}")));
    second.wait_role("master");
    first.ask("job add shared h[0-3]").succeeds();
    second.ask("job add shared h[6-7]").succeeds();
    (3..=4).for_each(|port| _ = fabric.order(&format!("restore leaf3:{port}")));
    for manager in [&mut first, &mut second] {
        let problem = manager.wait_problem("conflict").to_string();
        assert!(
            problem.contains("the job shared") && problem.contains("h[0-3]"),
            "{problem}"
        );
    }
    first.wait_role("master");
    assert!(first.ask("job list").succeeds().contains("h[6-7]"));
    first.ask("ctl dismiss").succeeds();
    for manager in [&mut first, &mut second] {
        manager.wait_status("no conflict", |it| problems(it, "conflict") == 0);
    }
}

const MGID: Gid = Gid(0xFF12_0000_0000_0000_0000_0000_BEEF_0007);

/// Has h3 join a group, which it will never do again, and returns what `saquery` then shows of it.
fn join(lab: &Lab) -> String {
    let record = McMemberRecord::default()
        .with_mgid(MGID)
        .with_port_gid(Gid::new(Gid::DEFAULT_PREFIX, Guid(lab.host_lids()[3].0)))
        .with_q_key(0x1234)
        .with_pkey(PKey::DEFAULT)
        .with_join_state(1);
    let header = SaHeader::request(Method::SET, AttributeId::MC_MEMBER_RECORD, 0x130C7);
    let reply = lab.ask("h3", &[Mad::join(header, record).as_bytes()]);
    assert_eq!(
        SaHeader::read_padded(reply[0].as_ref().unwrap()).status(),
        Status::SUCCESS
    );
    let shown = members(lab);
    assert!(
        shown.contains("PortGid") && shown.contains("0x1234"),
        "{shown}"
    );
    shown
}

fn members(lab: &Lab) -> String {
    let words = [
        "-t",
        "500",
        "MCMR",
        "--smkey",
        "1",
        "--mgid",
        &MGID.to_string(),
    ];
    lab.command("h2", "saquery").args(words).run().stdout
}

fn wait_stored(folder: &Path) {
    wait_until("the group in the store", || {
        let bytes = fs::read(folder.join("intent.db")).unwrap_or_default();
        let is_there = bytes.windows(16).any(|it| it == MGID.0.to_be_bytes());
        is_there && !folder.join("intent.db-journal").exists()
    });
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn a_standby_keeps_the_groups_of_an_opensm_master() {
    let lab = Lab::new("ft2:4");
    let mut opensm = lab.opensm("h0", "", &["-p", "9"]);
    opensm.wait_up();
    let mut rsm = lab.rsm("h7", "", &[]);
    let before = join(&lab);
    wait_stored(&lab.cache_dir("h7"));
    opensm.process.kill();
    rsm.wait_up();
    wait_until("the same member", || members(&lab) == before);
}

#[test]
#[ignore = "needs ibsim"]
fn a_group_outlives_a_failover_and_a_restart() {
    let lab = Lab::new("ft2:4");
    let mut first = lab.rsm("h0", "sa_db_dump TRUE", &["-p", "9"]);
    first.wait_up();
    assert!(!first.log().contains("sa_db_dump"));
    let before = join(&lab);
    let mut second = lab.rsm("h7", "", &[]);
    wait_stored(&lab.cache_dir("h7"));
    first.process.kill();
    second.wait_up();
    wait_until("the same member", || members(&lab) == before);

    // Last, since ibsim may take IsSM from the new process when it finds the old one gone.
    second.process.kill();
    let mut again = lab.rsm("h7", "", &[]);
    again.wait_up();
    wait_until("the same member", || members(&lab) == before);
}

#[test]
fn two_halves_join_no_tenants_and_drop_no_order_in_silence() {
    let fabric = Served::new("ft2:4");
    let (mut first, mut second) = pair(&fabric, &[]);
    first.ask("partition add 0x30 h4").succeeds();
    first.ask("partition add pink h[2-3]").succeeds();
    (3..=4).for_each(|port| _ = fabric.order(&format!("pull leaf3:{port}")));
    second.wait_role("master");
    for words in ["remove 0x30", "add 0x30 h1", "remove pink h2"] {
        first
            .ask(&format!("partition {words} --no-wait"))
            .succeeds();
    }
    second.wait_status("its first sweep", |status| status["is_up"] == true);
    // The second changes nothing where it is given.
    for words in ["add 0x30 h6", "add pink 0x100005"] {
        second
            .ask(&format!("partition {words} --no-wait"))
            .succeeds();
    }
    (3..=4).for_each(|port| _ = fabric.order(&format!("restore leaf3:{port}")));
    first.wait_status("both conflicts", |it| {
        it["role"] == "master" && problems(it, "conflict") == 2
    });
    let members = |partition: &str| {
        first
            .ask(&format!("partition show {partition} --json"))
            .succeeds()
    };
    let (unnamed, pink) = (members("0x30"), members("pink"));
    assert!(
        unnamed.contains("10000d") != unnamed.contains("100003"),
        "{unnamed}"
    );
    assert!(
        !unnamed.contains("100009") && !pink.contains("100005"),
        "{unnamed}{pink}"
    );
}

#[test]
#[ignore = "needs opensm"]
fn a_handover_that_would_strip_the_tenants_must_be_forced() {
    let fabric = Served::new("ft2:4");
    let mut master = start(&fabric, "h0", &["-p", "9"]);
    master.wait_status("its first sweep", |status| status["is_up"] == true);
    master.ask("partition add blue h[1-2]").succeeds();
    let _opensm = fabric.opensm("h7", "", &["-p", "1"]);
    master.wait_problem("standby_behind");
    let said = master.ask("ctl handover").fails_with(1);
    assert!(said.contains("tenants' keys"), "{said}");
}
