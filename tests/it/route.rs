//! `rsm route`.

use std::fs;

use rsm_tests::{Run, checkout, rsm};
use serde_json::Value;

fn report(arguments: &[&str]) -> Value {
    let printed = rsm().arg("route").args(arguments).arg("--json").succeeds();
    serde_json::from_str(&printed).unwrap()
}

#[test]
fn a_whole_fat_tree_is_sound_and_optimal() {
    let report = report(&["ft2:8"]);
    for (name, value) in [
        ("switches", 12),
        ("hosts", 32),
        ("cables", 32),
        ("lanes", 1),
        ("max_hops", 3),
        ("busiest_link", 28),
        ("worst_shift_load", 1),
    ] {
        assert_eq!(report[name], value, "{name}");
    }
    assert!(report["sound"] == true && report["repair"].is_null());
    assert!(
        rsm()
            .args(["route", "ft2:8"])
            .succeeds()
            .contains("Sound      yes")
    );
}

#[test]
fn cables_switches_and_hosts_can_be_removed() {
    let report = report(&[
        "ft2:8", "--remove", "leaf1:5", "--remove", "leaf2", "--remove", "h0",
    ]);
    let lost = ["lost_switches", "lost_hosts", "lost_cables"].map(|name| &report["repair"][name]);
    assert_eq!(lost, [1, 5, 5]);
    assert!(report["sound"] == true && report["hosts"] == 27 && report["repair"]["blocks"] == 11);

    let remove = |name| {
        rsm()
            .args(["route", "ft2:8", "--remove", name])
            .fails_with(2)
    };
    assert!(remove("leaf9").contains("no node"));
    assert!(remove("leaf1:9").contains("no port 9"));
    assert!(remove("leaf1:0").contains("no cable"));
}

#[test]
fn unsound_routes_fail_and_say_why() {
    let said = rsm()
        .args(["route", "torus:5", "-R", "minhop"])
        .fails_with(1);
    assert!(
        said.contains("credit loop") && said.contains("\"sw3\""),
        "{said}"
    );
    let arguments = ["route", "torus:6", "--remove", "sw0", "--remove", "sw3"];
    assert!(rsm().args(arguments).fails_with(1).contains("in pieces"));
}

#[test]
fn a_dump_comes_back_through_the_file_engine() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["first", "second", "roots"].map(|name| folder.path().join(name));
    let [first, second, roots] = paths.each_ref().map(|path| path.to_str().unwrap());
    let said = rsm()
        .args(["route", "torus:4x4", "-a", roots])
        .fails_with(2);
    assert!(said.contains("cannot read"), "{said}");

    fs::write(roots, "0x200005\r\n").unwrap();
    let made = report(&["torus:4x4", "-R", "updn", "-a", roots, "--dump", first]);
    assert!(made["reason"].as_str().unwrap().contains("root_guid_file"));
    assert_eq!(
        report(&["torus:4x4", "-U", first, "--dump", second])["engine"],
        "file"
    );
    assert_eq!(fs::read(first).unwrap(), fs::read(second).unwrap());
}

fn picture(arguments: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    rsm()
        .arg("route")
        .args(arguments)
        .arg("--svg")
        .arg(file.path())
        .succeeds();
    fs::read_to_string(file.path()).unwrap()
}

#[test]
fn the_manuals_picture_is_current() {
    let drawn = picture(&["ft3:8", "--remove", "leaf1_1:6", "--remove", "core2_1"]);
    let kept = fs::read_to_string(checkout().join("docs/images/routes.svg")).unwrap();
    assert!(
        drawn == kept,
        "draw it again with the command in docs/routing.md"
    );
    assert_eq!(drawn.matches("<title>").count(), 80 + 256);
    assert!(drawn.contains("<title>spine1_1:2 to leaf1_1:6, removed</title>"));
}

#[test]
fn names_stay_text_in_the_picture() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let net = "Switch 4 \"s\" # \"<b>&\u{1b}[2J\"\n[1] \"h\"[1]\n\nHca 1 \"h\"\n[1] \"s\"[1]\n";
    fs::write(file.path(), net).unwrap();
    let drawn = picture(&[file.path().to_str().unwrap()]);
    assert!(drawn.contains("&lt;b&gt;&amp;\\u{1b}[2J"), "{drawn}");
    assert!(!drawn.contains("<b>") && !drawn.contains('\u{1b}'));
}

#[test]
fn the_hosts_that_a_loss_or_a_drain_cuts_off_are_named() {
    let lost = report(&["ft2:4", "--remove", "leaf2"]);
    assert_eq!(
        lost["repair"]["hosts_cut_off"],
        serde_json::json!(["h4", "h5"])
    );
    let refusal = rsm()
        .args(["route", "ft2:4", "--drain", "leaf2"])
        .fails_with(2);
    assert!(
        refusal.contains("would cut off 2 hosts: h4, h5"),
        "{refusal}"
    );
    let drained = report(&["ft2:8", "--drain", "spine[0-1]"]);
    let before = drained["repair"]["random_bandwidth_before"].as_f64();
    assert!(drained["sound"] == true && drained["random_bandwidth"].as_f64() < before);
}

#[test]
fn switches_are_ranked_and_jobs_are_predicted() {
    let rank = &report(&["ft2:4", "--rank"])["rank"];
    assert!(rank[0]["hosts_cut_off"] == 2 && rank[5]["hosts_cut_off"] == 0);
    assert!(rank[5]["bandwidth_kept"].as_f64() < Some(1.0));

    // Both flows leave one leaf for hosts that share a spine.
    let folder = tempfile::tempdir().unwrap();
    let flows = folder.path().join("flows");
    fs::write(&flows, "# from, to\r\nh0 h4\r\nh1,\th8\r\n").unwrap();
    let job = &report(&["ft2:8", "--flows", flows.to_str().unwrap()])["jobs"][0];
    assert!(job["flow_bandwidth_before"] == 0.5 && job["flow_bandwidth"] == 1.0);
    let job = &report(&["ft2:8", "--job", "h[0,4,1,8]"])["jobs"][0];
    assert!(
        job["flows"] == 4 && job["flow_bandwidth"] == 1.0 && job["flow_bandwidth_before"] != 1.0
    );
}
