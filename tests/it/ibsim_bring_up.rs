//! Bring-up through the real libibumad on ibsim, judged by programs that share no code with rsm.

use rsm_tests::{Lab, Manager, Run, field, plugin, rsm_path};
use rsm_topology::Topology;
use rsm_wire::{Speed, Width};
use serde_json::Value;

fn bring_up(lab: &Lab, flags: &[&str]) -> Manager {
    let mut manager = lab.rsm("h0", "", flags);
    manager.wait_up();
    let verdict = lab.check(&[]);
    assert!(verdict.sound, "{verdict:?}");
    manager
}

fn tools_get_right_answers(flags: &[&str]) -> String {
    let lab = Lab::new("ft2:4");
    let mut manager = bring_up(&lab, &[flags, &["-p", "7"]].concat());
    let hosts = lab.host_lids();
    let ((own_guid, own_lid), (_, near), (_, far)) = (hosts[0], hosts[1], hosts[7]);

    let info = lab.run("h1", "sminfo");
    let expected = format!("sm lid {own_lid} sm guid {own_guid:#x}");
    assert!(
        info.contains(&expected) && info.contains("priority 7 state 3 SMINFO_MASTER"),
        "{info}"
    );

    let class = lab.run("h1", "saquery -c");
    assert_eq!(
        (
            field(&class, "Base version"),
            field(&class, "Class version")
        ),
        ("1", "2")
    );
    assert_eq!(field(&class, "Response time value"), "0x10");

    let nodes = lab.run("h1", "saquery -N");
    assert_eq!(nodes.matches("NodeRecord dump").count(), 14, "{nodes}");
    for (guid, _) in &hosts {
        assert!(nodes.contains(&format!("{guid:#018x}")), "{nodes}");
    }

    let path = lab.run("h1", &format!("saquery --src-to-dst {near}:{far}"));
    assert_eq!(
        (field(&path, "slid"), field(&path, "dlid")),
        (&*near.to_string(), &*far.to_string())
    );
    // Exactly 2048 bytes, the most that ibsim's ports take, and exactly 100 Gb/s.
    assert_eq!(
        (field(&path, "mtu"), field(&path, "rate")),
        ("0x84", "0x90")
    );

    let trace = lab.run("h1", &format!("ibtracert {near} {far}"));
    let names: Vec<_> = trace
        .lines()
        .filter_map(|line| line.split('"').nth(1))
        .collect();
    assert!(
        matches!(
            names[..],
            ["h1", "leaf0", "spine0" | "spine1", "leaf3", "h7", "h7"]
        ),
        "{trace}"
    );

    // As under OpenSM, ibsim's links keep the width and speed that its file gave them.
    assert_eq!(
        lab.run("h1", "iblinkinfo -l")
            .matches("4X      25.78125 Gbps Active")
            .count(),
        32
    );

    manager.process.terminate().expect(0);
    manager.log()
}

#[test]
#[ignore = "needs ibsim"]
fn the_diagnostic_tools_get_right_answers() {
    tools_get_right_answers(&[]);
}

#[test]
#[ignore = "needs ibsim"]
fn so_they_do_with_the_transport_and_the_receiver_loaded_from_their_libraries() {
    let (umad, receiver) = (plugin("umad"), plugin("class-port-info"));
    let log = tools_get_right_answers(&[
        "--plugin",
        umad.to_str().unwrap(),
        "--plugin",
        receiver.to_str().unwrap(),
    ]);
    for replaced in ["transport umad", "receiver class-port-info"] {
        assert!(
            log.contains(&format!("replaces the built-in {replaced}")),
            "{log}"
        );
    }
}

#[test]
#[ignore = "needs ibsim"]
fn every_shape_comes_up_sound_and_a_second_sweep_writes_nothing() {
    for spec in [
        "ft3:8",
        "ft3:8,cut=0.1,seed=3",
        "torus:4x4x4",
        "dragonfly:4,2,2",
        "random:24,4,2",
    ] {
        let lab = Lab::new(spec);
        let mut manager = bring_up(&lab, &["-s", "0"]);
        let sweep = |manager: &mut Manager| {
            lab.command("", rsm_path())
                .env_remove("LD_PRELOAD")
                .args(["ctl", "sweep"])
                .succeeds();
            manager.counts()
        };
        let (before, after) = (sweep(&mut manager), sweep(&mut manager));
        assert!(
            after.gets > before.gets && after.sets == before.sets,
            "{spec}: {before:?}, {after:?}"
        );
    }
}

#[test]
#[ignore = "needs ibsim"]
fn a_manager_on_a_switch_and_two_hosts_back_to_back_come_up() {
    let lab = Lab::new("ft2:4");
    let mut manager = lab.rsm("spine1", "", &[]);
    manager.wait_up();
    assert!(lab.check(&[]).sound);

    let lab = Lab::from_text("Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n");
    let mut manager = lab.rsm("a", "", &[]);
    manager.wait_up();
    assert_eq!(
        field(&lab.run("b", "smpquery -D portinfo 0 1"), "LinkState"),
        "Active"
    );
    assert_eq!(
        lab.run("b", "saquery -N")
            .matches("NodeRecord dump")
            .count(),
        2
    );
}

#[test]
#[ignore = "needs ibsim"]
fn a_dry_run_beside_opensm_sends_no_set_and_is_not_seen() {
    let lab = Lab::new("ft2:4");
    let mut opensm = lab.opensm("h7", "", &[]);
    opensm.wait_up();
    let mut trial = lab.rsm("h0", "", &["--dry-run", "--json"]);
    let report: Value = serde_json::from_str(&trial.process.wait().expect(0).stdout).unwrap();
    assert!(trial.counts().gets > 0 && trial.counts().sets == 0);
    assert_eq!(report["other_managers"][0]["role"], "master");
    assert_eq!(report["active_links"], 16);
    assert!(
        report["changes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|change| change["kind"] != "lid"),
        "{report}"
    );
    assert!(!opensm.log().contains("Num:144"), "{}", opensm.log());
}

#[test]
#[ignore = "needs ibsim"]
fn status_names_the_one_slow_link_and_no_other() {
    let mut fabric = Topology::generate("ft2:4").unwrap();
    let (end, link) = fabric
        .cables()
        .find(|(end, _)| fabric.nodes[end.node].name == "h5")
        .unwrap();
    fabric.link(end, link.peer, Width::X1, Speed::SDR);
    let lab = Lab::from_topology(&fabric);
    let report = lab
        .rsm("h0", "", &["-o", "--json"])
        .process
        .wait()
        .expect(0)
        .stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let problems = report["problems"].as_array().unwrap();
    assert!(
        problems.len() == 1 && problems[0]["kind"] == "slow_link",
        "{problems:?}"
    );
    let named = problems[0].to_string();
    assert!(
        ["h5", "leaf2", "1x SDR"]
            .iter()
            .all(|word| named.contains(word)),
        "{named}"
    );
}
