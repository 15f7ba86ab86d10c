//! `rsm plugins check`: every plugin of ours passes it, and plugins that break a rule do not.

use std::fs;
use std::path::Path;
use std::process::Command;

use rsm_tests::{Lab, Run, Served, compile_c, library, mlx_libraries, plugin, rsm, rsm_path};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::plugin_abi::{probe, unruly};

/// Two hosts back to back.
const PAIR: &str = "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n";

fn pair_file() -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, PAIR).unwrap();
    file
}

/// What the checks of one plugin came to.
#[derive(Debug)]
struct Report(Vec<Value>);

impl Report {
    /// `command` ends with the program rsm. `options` are the plugin's own.
    fn of(mut command: Command, library: &Path, name: &str, options: &[&str]) -> Self {
        command.args(["plugins", "check", "--json", "--spare-ports"]);
        command.arg(library).arg(name);
        for option in options {
            command.args(["--plugin-option", &format!("{name}.{option}")]);
        }
        let ran = command.run();
        let report = Self(serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}")));
        ran.expect((!report.with("failed").is_empty()).into());
        report
    }

    fn with(&self, result: &str) -> Vec<String> {
        let checks = self.0.iter().filter(|check| check["result"] == result);
        checks
            .map(|check| format!("{}: {}", check["rule"], check["cause"]))
            .collect()
    }

    #[track_caller]
    fn passes_all_but(&self, skipped: usize) {
        assert!(self.0.len() > skipped + 1, "{self:#?}");
        assert_eq!(self.with("failed"), [""; 0]);
        assert_eq!(
            self.with("skipped").len(),
            skipped,
            "{:#?}",
            self.with("skipped")
        );
    }
}

#[test]
fn sim() {
    let fabric = pair_file();
    let fabric = format!("fabric={}", fabric.path().display());
    Report::of(rsm(), &plugin("sim"), "sim", &[&fabric, "node=a,b"]).passes_all_but(0);
}

#[test]
fn socket() {
    let fabric = pair_file();
    let served = Served::new(fabric.path().to_str().unwrap());
    let path = format!("path={}", served.socket().display());
    Report::of(rsm(), &plugin("sim"), "socket", &[&path, "node=a,b"]).passes_all_but(0);
}

#[test]
fn mlx() {
    let (fabric, mut command) = (pair_file(), rsm());
    command.env(
        "MLX_STAND_IN",
        format!("fabric={} node=a,b", fabric.path().display()),
    );
    let directory = format!("directory={}", mlx_libraries().display());
    Report::of(command, &plugin("mlx"), "mlx", &[&directory]).passes_all_but(0);
}

#[test]
fn umad_on_our_libibumad() {
    let (fabric, mut command) = (pair_file(), rsm());
    command
        .args([
            "exec",
            "--transport",
            "sim",
            "--plugin-option",
            "sim.node=a,b",
            "--plugin-option",
        ])
        .arg(format!("sim.fabric={}", fabric.path().display()));
    command.arg("--").arg(rsm_path());
    let library = format!("library={}", library("rsm_umad").display());
    Report::of(command, &plugin("umad"), "umad", &[&library]).passes_all_but(0);
}

/// ibsim gives a process one port, and nothing can end a wait on it.
#[test]
#[ignore = "needs ibsim"]
fn umad_on_ibsim() {
    let lab = Lab::from_text(PAIR);
    Report::of(lab.command("a", rsm_path()), &plugin("umad"), "umad", &[]).passes_all_but(9);
}

#[test]
fn a_transport_in_c_wraps_a_built_in_one() {
    let (fabric, wrapper) = (
        pair_file(),
        compile_c("c-examples/wrapper.c", &["-shared", "-fPIC"]),
    );
    let fabric = format!("fabric={}", fabric.path().display());
    Report::of(
        rsm(),
        &wrapper,
        "traced",
        &["inner=sim", &fabric, "node=a,b"],
    )
    .passes_all_but(0);
}

#[test]
fn a_fabric_in_use_gets_no_set_and_no_manager() {
    let fabric = Served::new("ft2:4");
    let before = fabric.order("status");
    let mut command = rsm();
    command
        .args(["plugins", "check"])
        .arg(plugin("sim"))
        .args(["socket", "--plugin-option"]);
    let said = command
        .arg(format!("socket.path={}", fabric.socket().display()))
        .succeeds();
    assert!(
        said.starts_with("transport socket\n") && said.ends_with("9 passed, 0 skipped, 0 failed\n"),
        "{said}"
    );
    assert!(!said.contains("is sm"), "{said}");
    let after = fabric.order("status");
    assert!(after != before && after.contains(" 0 Set,"), "{after}");
}

#[test]
fn our_receivers_and_services_conform() {
    for (name, skipped) in [
        ("class-port-info", 0),
        ("sma", 1),
        ("counters", 0),
        ("history", 0),
    ] {
        Report::of(rsm(), &plugin(name), name, &[]).passes_all_but(skipped);
    }
}

#[test]
fn the_c_examples_conform() {
    for (source, name) in [
        ("receiver", "greeter"),
        ("router", "tree"),
        ("service", "pulse"),
    ] {
        let library = compile_c(&format!("c-examples/{source}.c"), &["-shared", "-fPIC"]);
        Report::of(rsm(), &library, name, &[]).passes_all_but(0);
    }
}

#[test]
fn a_plugin_that_breaks_a_rule_fails_with_the_cause() {
    let panicking = library("panicking_plugins");
    let sloppy = compile_c("tests/plugins/sloppy.c", &["-shared", "-fPIC"]);
    let loopback = compile_c("c-examples/transport.c", &["-shared", "-fPIC", "-pthread"]);
    for (library, name, cause) in [
        (&panicking, "panicking-receiver", "panicked: no reply"),
        (&panicking, "panicking-router", "panicked: no route"),
        (&panicking, "panicking-listener", "panicked: no ear"),
        (&unruly(), "circles", "its tables do not lead from"),
        (
            &probe("claim.mgmt_class = 0x30; claim.oui = 0x1405"),
            "probe",
            "lacks the request's OUI",
        ),
        (&sloppy, "dawdler", "while the whole port waits"),
        (&sloppy, "balker", "each plain request ends in an error"),
        (&sloppy, "shirker", "it refuses all"),
        (&sloppy, "mumbler", "is not JSON"),
        (&sloppy, "mumbler", "prometheus would take its metrics"),
        (&sloppy, "mumbler", "calls of plugins have failed"),
        (&loopback, "loopback", "a Get came in place of the reply"),
        (&plugin("sim"), "sim", "the option `fabric` is needed"),
    ] {
        let failures = Report::of(rsm(), library, name, &[]).with("failed");
        assert!(
            failures.iter().any(|failure| failure.contains(cause)),
            "{name}: {failures:#?}"
        );
    }
}

#[test]
fn a_name_that_the_library_lacks_is_refused() {
    let said = rsm()
        .args(["plugins", "check"])
        .arg(plugin("sim"))
        .arg("umad")
        .fails_with(1);
    assert!(
        said.contains("no plugin named `umad`; choose among sim, socket"),
        "{said}"
    );
}
