//! Service plugins in C, under the manager and under `rsm agent`.

use std::fs;
use std::path::PathBuf;

use rsm_tests::{Controlled, Run, Served, compile_c, rsm, sample, scrape, wait_until};
use serde_json::Value;

fn library(source: &str) -> PathBuf {
    compile_c(source, &["-shared", "-fPIC"])
}

fn pulse() -> PathBuf {
    library("c-examples/service.c")
}

fn wayward() -> PathBuf {
    library("tests/plugins/wayward.c")
}

fn count(manager: &Controlled) -> Value {
    serde_json::from_str(&manager.ask("ctl pulse count --json").succeeds()).unwrap()
}

#[test]
fn the_config_file_loads_a_service_and_a_reload_changes_its_options() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("opensm.conf");
    let write = |interval: &str| {
        let text = format!(
            "plugin {}\r\npulse.interval_ms\t{interval}\r\nnobody.key 1\n",
            pulse().display()
        );
        fs::write(&file, text).unwrap();
    };
    write("20");
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .args(["--metrics", "127.0.0.1:0", "-F"])
            .arg(&file),
    );
    wait_until("three answers", || {
        count(&manager)["answers"].as_u64() >= Some(3)
    });
    assert_eq!(count(&manager)["interval_ms"], 20);
    manager
        .process
        .wait_for_output("`nobody.key` has no effect");
    let page = scrape(&mut manager.process);
    assert!(sample(&page, "pulse_answers_total") >= Some(3.0), "{page}");
    assert_eq!(sample(&page, r#"rsm_problems{kind="no_pulse"}"#), Some(0.0));

    write("30");
    manager.ask("ctl reload").succeeds();
    assert!(
        manager
            .ask("ctl pulse count")
            .succeeds()
            .ends_with("30 ms apart\n")
    );

    write("soon");
    let check = rsm().args(["check", "-F"]).arg(&file).run().expect(1);
    assert!(
        check
            .stderr
            .contains("service pulse: interval_ms is from 1"),
        "{}",
        check.stderr
    );
    manager.ask("ctl reload").succeeds();
    let text = manager.wait_problem("plugin")["text"].to_string();
    assert!(
        text.contains("keeps its old options: interval_ms"),
        "{text}"
    );
    assert_eq!(count(&manager)["interval_ms"], 30);

    fabric.order("silence leaf0");
    assert_eq!(
        manager.wait_problem("no_pulse")["cure"],
        "check the local port's cable"
    );
    fabric.order("heal leaf0");
    manager.wait_status("a pulse", |status| {
        !status["problems"].to_string().contains("no_pulse")
    });
    for wrong in ["ctl pulse dance", "ctl nobody count", "ctl swep"] {
        manager.ask(wrong).run().expect(2);
    }
}

#[test]
fn a_service_that_fails_to_start_is_a_problem_until_a_reload_mends_it() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("opensm.conf");
    fs::write(&file, "pulse.interval_ms 0").unwrap();
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .arg("--plugin")
            .arg(pulse())
            .arg("-F")
            .arg(&file),
    );
    manager.wait_role("master");
    assert!(
        manager.wait_problem("plugin")["text"]
            .to_string()
            .contains("did not start")
    );
    manager.ask("ctl pulse count").run().expect(1);
    fs::write(&file, "pulse.interval_ms 5").unwrap();
    manager.ask("ctl reload").succeeds();
    assert_eq!(count(&manager)["interval_ms"], 5);
    assert!(!manager.status()["problems"].to_string().contains("pulse"));
}

#[test]
fn a_service_that_hangs_delays_neither_the_manager_nor_another_service() {
    let fabric = Served::new("ft2:4");
    let mut command = fabric.rsm("h0");
    command
        .arg("--plugin")
        .arg(wayward())
        .arg("--plugin")
        .arg(pulse());
    let mut manager = Controlled::start(command.args(["--plugin-option", "wayward.hang=1"]));
    let links = manager.wait_role("master")["links"].as_u64().unwrap();
    assert!(
        manager.wait_problem("plugin")["text"]
            .to_string()
            .contains("is stuck")
    );
    fabric.order("pull leaf1:3");
    manager.wait_status("the repair", |status| status["links"] == links - 1);
    wait_until("an answer", || count(&manager)["answers"] != 0);
    manager.process.terminate().expect(0);
}

#[test]
fn the_host_refuses_what_a_service_may_not_do_and_keeps_its_text_harmless() {
    let fabric = Served::new("ft2:4");
    let mut command = fabric.rsm("h0");
    command.env("OSM_CACHE_DIR", fabric.folder());
    command
        .args(["--metrics", "127.0.0.1:0", "--plugin"])
        .arg(wayward());
    let mut manager = Controlled::start(&mut command);
    manager.wait_role("master");
    for (words, code, cause) in [
        ("set", 1, "no SMP but a Get"),
        ("flood", 1, "4096 requests are unanswered"),
        ("undeclared leaf0", 2, "not among its problem kinds"),
        ("declared nowhere", 1, "nowhere"),
        ("escape --json", 1, "not JSON"),
    ] {
        let said = manager
            .ask(&format!("ctl wayward {words}"))
            .run()
            .expect(code)
            .stderr;
        assert!(said.contains(cause), "{words}: {said}");
    }
    assert_eq!(
        manager.ask("ctl wayward escape").succeeds(),
        "\u{FFFD}[2Jplain\n"
    );
    let folder = fabric.folder().join("services/wayward");
    assert_eq!(
        manager.ask("ctl wayward folder").succeeds().trim(),
        folder.to_str().unwrap()
    );
    assert!(folder.is_dir());

    assert_eq!(
        manager.ask("ctl wayward declared leaf1:2").succeeds(),
        "leaf1\n"
    );
    let problem = manager.wait_problem("declared");
    assert_eq!(
        (&problem["place"]["name"], &problem["place"]["port"]),
        (&"leaf1".into(), &2.into())
    );
    assert_eq!(problem["text"], r"a \u{1b}[2J finding");
    let mut events = manager.ask("ctl events --json").start();
    events.wait_for_output("following");
    manager.ask("ctl wayward remark leaf1:2").succeeds();
    events.wait_for_output(r#""event":"note","service":"wayward","kind":"remark""#);
    let expected = "# HELP wayward Two\\nlines.\n# TYPE wayward gauge\nwayward{name=\"a\\\"b\\\\c\\nd\"} 0.5\n";
    assert!(scrape(&mut manager.process).contains(expected));
}

#[test]
fn a_service_runs_under_the_agent() {
    let fabric = Served::new("ft2:4");
    let mut command = fabric.attached(&["agent"], "h1");
    command.args([
        "--service",
        "pulse",
        "--plugin-option",
        "pulse.interval_ms=5",
        "--plugin",
    ]);
    let mut agent = command.arg(pulse()).start();
    agent.wait_for_output("Running pulse");
    wait_until("its Gets", || {
        !fabric.order("status").contains("SMPs: 0 Get")
    });
    assert!(!agent.stderr().contains("Problem"));
    fabric.order("silence leaf0");
    agent.wait_for_output("Problem: the neighbour does not answer");
    agent.terminate().expect(0);
}
