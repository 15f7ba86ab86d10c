//! `rsm ports`.

use rsm_tests::{Lab, Run, rsm, rsm_path};
use serde_json::{Value, json};

fn cells(table: &str) -> Vec<String> {
    table
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

#[test]
fn each_port_has_a_line_and_an_object() {
    let fabric = tempfile::NamedTempFile::new().unwrap();
    let net =
        "caguid=0x2200\nHca 2 \"b\"\n[2] \"a\"[1] # 4xNDR\n\nHca 1 \"a\"\n[1] \"b\"[2] # 4xNDR\n";
    std::fs::write(&fabric, net).unwrap();
    let list = |flags: &[&str]| {
        rsm()
            .args(["ports", "--sim"])
            .arg(fabric.path())
            .args(flags)
            .succeeds()
    };
    assert_eq!(
        cells(&list(&[])),
        [
            "# PORT GUID STATE LINK RATE LID SM LID NOTE",
            "1 sim0:1 0x0000000000002201 Down Polling - - -",
            "2 sim0:2 0x0000000000002202 Init LinkUp 400 Gb/s - -"
        ]
    );
    let ports: Value = serde_json::from_str(&list(&["--json"])).unwrap();
    let some = |port: &Value| {
        json!([
            port["adapter"],
            port["port"],
            port["port_guid"],
            port["rate_mbps"],
            port["allows_manager"]
        ])
    };
    assert_eq!(
        some(&ports[0]),
        json!(["sim0", 1, "0x0000000000002201", null, true])
    );
    assert_eq!(
        some(&ports[1]),
        json!(["sim0", 2, "0x0000000000002202", 400_000, true])
    );
}

#[test]
fn a_transport_that_cannot_start_says_what_is_missing() {
    let said = |flags: &[&str]| rsm().arg("ports").args(flags).fails_with(1);
    let no_library = said(&["--plugin-option", "umad.library=/nonexistent/libibumad.so"]);
    assert!(
        no_library.contains("cannot load libibumad") && no_library.contains("--sim"),
        "{no_library}"
    );
    assert!(
        said(&[
            "--transport",
            "mlx",
            "--plugin-option",
            "mlx.directory=/nonexistent"
        ])
        .contains("libvapi.so")
    );
    assert!(said(&["--transport", "smoke"]).contains("choose among mlx, sim"));
}

#[test]
#[ignore = "needs ibsim"]
fn a_managed_port_is_as_ibstat_shows_it() {
    let lab = Lab::new("ft2:4");
    let mut opensm = lab.opensm("h0", "lmc 1", &[]);
    opensm.wait_up();
    let ibstat = lab.run("h3", "ibstat");
    let theirs = |label: &str| {
        ibstat
            .split_once(&format!("{label}: "))
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
    };
    let lid: u16 = theirs("Base lid").parse().unwrap();
    let expected = format!(
        "1 ibsim0:1 {} Active LinkUp 100 Gb/s {lid}-{} {}",
        theirs("Port GUID"),
        lid + 1,
        theirs("SM lid")
    );
    assert_eq!(
        cells(&lab.command("h3", rsm_path()).arg("ports").succeeds())[1..],
        [expected]
    );
    assert!(
        lab.command("h0", rsm_path())
            .arg("ports")
            .succeeds()
            .contains("a subnet manager runs here")
    );
}
