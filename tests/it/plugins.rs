//! Plugins under the real commands: listing them, their misdeeds, the agent and the examples.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use rsm_engine::{Driver, Engine, Input, Limits, Options, PortChoice, Purpose, Registry, Retry};
use rsm_tests::*;
use rsm_wire::{Address, AttributeId, Class, Mad, Status};
use serde_json::{Value, json};

use crate::plugin_abi::{get, probe, probe_with, unruly};

/// A program on host `h1` that asks the manager's port.
pub(crate) struct Client(Driver, Engine<()>);

impl Client {
    pub(crate) fn new(fabric: &Served) -> Self {
        let options = Options::new()
            .with("path", fabric.socket().display())
            .with("node", "h1");
        let socket = Registry::new(rsm_daemon::BUILT_IN)
            .unwrap()
            .transport("socket", &options)
            .unwrap();
        let port = socket
            .open_chosen(&PortChoice::First, Purpose::Other)
            .unwrap();
        let mut engine = Engine::new(Limits::default(), 0, None);
        Self(
            Driver::new(port, &mut engine, Instant::now()).unwrap(),
            engine,
        )
    }

    fn send(&mut self, request: Mad) {
        let manager = Address::gsi(self.0.port().attributes().unwrap().sm_lid);
        let retry = Retry {
            timeout: PATIENCE,
            retries: 0,
        };
        self.1
            .request(self.0.now(), manager, request.as_bytes(), retry, ())
            .unwrap();
        self.0.flush(&mut self.1).unwrap();
    }

    pub(crate) fn ask(&mut self, request: Mad) -> Mad {
        self.send(request);
        loop {
            match self
                .0
                .turn(&mut self.1, std::time::Duration::MAX)
                .unwrap()
                .1
            {
                Some(Input::Reply { mad, .. }) => return Mad::read_padded(mad),
                other => assert_eq!(other, None),
            }
        }
    }
}

fn master(fabric: &Served, libraries: &[&Path], flags: &[&str]) -> Controlled {
    let mut command = fabric.rsm("h0");
    for library in libraries {
        command.arg("--plugin").arg(library);
    }
    let mut manager = Controlled::start(command.args(flags));
    manager.process.wait_for_output("SUBNET UP");
    manager
}

fn listed(command: &mut Command, name: &str) -> Value {
    let all: Vec<Value> = serde_json::from_str(&command.arg("--json").succeeds()).unwrap();
    all.into_iter()
        .find(|plugin| plugin["name"] == name)
        .unwrap_or_default()
}

#[test]
fn each_plugin_is_listed_with_its_claims() {
    let text = rsm().arg("plugins").succeeds();
    assert!(
        text.contains("Get/Set(PortInfo) in class SubnDirected version 1"),
        "{text}"
    );
    let library = probe(r#"plugin.table.description = "two\nlines""#);
    let found = listed(rsm().args(["plugins", "--plugin"]).arg(&library), "probe");
    assert_eq!(
        (&found["kind"], &found["path"]),
        (&json!("receiver"), &json!(library))
    );
    assert_eq!(
        (
            &found["claims"][0]["methods"],
            &found["claims"][0]["attribute"]
        ),
        (&json!([1]), &json!(0x10))
    );
    assert!(!found["description"].as_str().unwrap().contains('\n'));
}

#[test]
fn each_of_our_libraries_replaces_the_built_in_plugin_of_its_name() {
    for name in ["umad", "mlx", "sim", "sma", "class-port-info"] {
        assert_eq!(
            listed(rsm().arg("plugins"), name).get("path"),
            Some(&Value::Null)
        );
        assert_eq!(
            listed(rsm().args(["plugins", "--plugin"]).arg(plugin(name)), name)["path"],
            json!(plugin(name))
        );
    }
}

#[test]
fn a_bad_library_is_skipped_in_a_folder_and_fatal_when_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.so"), "text").unwrap();
    fs::write(folder.path().join("README"), "text").unwrap();
    fs::copy(probe(""), folder.path().join("b.so")).unwrap();
    let ran = rsm()
        .args(["plugins", "--plugin-dir"])
        .arg(folder.path())
        .run()
        .expect(0);
    assert!(
        ran.stdout.contains("probe") && ran.stderr.contains("a.so: it is no shared library"),
        "{ran:?}"
    );
    assert_eq!(ran.stderr.lines().count(), 1);
    let said = rsm()
        .args(["plugins", "--plugin", "a.so"])
        .current_dir(&folder)
        .fails_with(1);
    assert!(said.contains("a.so: it is no shared library"), "{said}");
    let twice = rsm()
        .args(["plugins", "--plugin-dir", ".", "--plugin"])
        .arg(probe(""))
        .current_dir(&folder)
        .run();
    assert!(
        twice
            .stderr
            .contains("there is a receiver named probe already"),
        "{twice:?}"
    );
}

#[test]
fn the_plugin_folder_is_found_from_the_program() {
    let prefix = tempfile::tempdir_in(build_dir()).unwrap();
    let (program, folder) = (
        prefix.path().join("bin/rsm"),
        prefix.path().join("lib/rsm/plugins"),
    );
    fs::create_dir(program.parent().unwrap()).unwrap();
    fs::create_dir_all(&folder).unwrap();
    fs::hard_link(rsm_path(), &program).unwrap();
    fs::copy(probe(""), folder.join("probe.so")).unwrap();
    assert_eq!(
        listed(Command::new(program).arg("plugins"), "probe")["kind"],
        "receiver"
    );
}

#[test]
fn clashing_claims_are_refused_by_name() {
    let twin = probe(r#"plugin.table.name = "twin""#);
    for command in [
        &["plugins"][..],
        &["--sim", "ft2:4", "--once"],
        &["agent", "--sim", "ft2:4"],
    ] {
        let said = rsm()
            .args(command)
            .arg("--plugin")
            .arg(probe(""))
            .arg("--plugin")
            .arg(&twin)
            .fails_with(1);
        assert!(
            said.contains("twin and probe both claim Get(0x0010) in class 0x9"),
            "{said}"
        );
    }
    let paths = probe("claim.mgmt_class = 3; claim.class_version = 2; claim.attribute = 0x35");
    let said = rsm()
        .args(["--sim", "ft2:4", "--once", "--plugin"])
        .arg(paths)
        .fails_with(1);
    assert!(
        said.contains("probe and ") && said.contains("both claim Get(PathRecord)"),
        "{said}"
    );
}

#[test]
fn two_vendors_share_a_class_under_one_manager() {
    let vendor = |oui| {
        probe(&format!(
            r#"plugin.table.name = "v{oui}"; claim.mgmt_class = 0x30; claim.oui = {oui}"#
        ))
    };
    let fabric = Served::new("ft2:4");
    let _manager = master(&fabric, &[&vendor(1), &vendor(2)], &[]);
    let mut client = Client::new(&fabric);
    let statuses = [1, 2, 3].map(|oui| {
        client
            .ask(get(0x10).with_class(Class(0x30)).with_oui(oui))
            .status()
    });
    assert_eq!(
        statuses,
        [Status::SUCCESS, Status::SUCCESS, Status::BAD_ATTRIBUTE]
    );
}

#[test]
fn a_callback_has_a_mebibyte_of_stack_on_a_worker_and_on_the_ports_thread() {
    for flags in ["0", "RSM_RECEIVER_NEVER_BLOCKS"] {
        let change = format!("-DCHANGE=receiver.table.flags = {flags}");
        let fabric = Served::new("ft2:4");
        let _manager = master(&fabric, &[&probe_with(&["-DSTACK=1048576", &change])], &[]);
        assert_eq!(
            Client::new(&fabric).ask(get(0x10)).status(),
            Status::SUCCESS
        );
    }
}

#[test]
fn a_panic_at_the_start_is_an_error_with_its_message() {
    let mut command = rsm();
    command.args([
        "--sim",
        "ft2:4",
        "--once",
        "--plugin-option",
        "panicking-receiver.at_once=yes",
        "--plugin",
    ]);
    let said = command.arg(library("panicking_plugins")).fails_with(1);
    assert!(
        said.contains("receiver panicking-receiver: panicked: no start"),
        "{said}"
    );
}

#[test]
fn the_manager_outlives_plugins_that_panic_block_and_return_nonsense() {
    let fabric = Served::new("ft2:4");
    let flags = [
        "-R",
        "panicking-router,circles,never",
        "--plugin-option",
        "never.time_limit=0.2",
    ];
    let mut manager = master(
        &fabric,
        &[&library("panicking_plugins"), &unruly(), &probe("")],
        &flags,
    );
    let mut client = Client::new(&fabric);
    for request in [get(0x11), get(0x11), get(0x12), get(0x12).with_modifier(1)] {
        assert_eq!(client.ask(request).status(), Status::BUSY);
    }
    client.send(get(0x12).with_modifier(2));
    for said in [
        "panicked: no reply; it will not be called again",
        "panicked: no ear; it will not be called again",
        "routing engine panicking-router failed: panicked: no route",
        "routing engine circles failed: its tables do not lead from",
        "routing engine never failed: it gave no tables within 200ms",
        "its reply of 256 bytes is of another class than the request",
        "receiver rude has been stuck in one call",
        "listener deaf has been stuck in one call",
        ": no end",
    ] {
        manager.process.wait_for_output(said);
    }
    assert!(!manager.process.output().contains('\x1b'));
    let problems = manager.status()["problems"].clone();
    for (plugin, ailment) in [
        ("receiver panicking", "panicked: no reply"),
        ("listener panicking", "panicked: no ear"),
        ("router panicking", "panicked: no route"),
        ("receiver rude", "is stuck in a call"),
        ("listener deaf", "is stuck in a call"),
        ("router never", "is stuck in a call"),
    ] {
        let names_it = |problem: &Value| {
            let text = problem["text"].as_str().unwrap();
            problem["kind"] == "plugin" && text.starts_with(plugin) && text.contains(ailment)
        };
        assert!(
            problems.as_array().unwrap().iter().any(names_it),
            "{plugin}: {problems}"
        );
    }

    assert_eq!(client.ask(get(0x10)).status(), Status::SUCCESS);
    let links = manager.status()["active_links"].as_u64().unwrap();
    fabric.order("pull h7");
    manager.wait_status("the repair", |status| status["active_links"] == links - 1);
    manager.process.terminate().expect(0);
}

#[test]
fn the_manager_brings_up_a_port_whose_only_agent_is_the_loaded_sma() {
    let folder = tempfile::tempdir().unwrap();
    let on_fabric = |words: &str| {
        let mut command = rsm();
        command
            .args(words.split(' '))
            .args(["--socket", "sim"])
            .current_dir(&folder);
        command
    };
    let mut server = on_fabric("sim ft2:4 --no-agent h5").start();
    server.wait_for_output("Serving");
    let host_ports =
        |ran: Finished| serde_json::from_str::<Value>(&ran.stdout).unwrap()["host_ports"].clone();
    assert_eq!(host_ports(on_fabric("--once --json -t 20").run()), 7);

    let mut agent = on_fabric("agent --node h5 --plugin-option sma.description=by-plugin");
    let mut agent = agent.arg("--plugin").arg(plugin("sma")).start();
    agent.wait_for_output("Running sma on");
    let said = on_fabric("agent --node h5").fails_with(1);
    assert!(said.contains("gives none of its requests to sma"), "{said}");

    assert_eq!(
        host_ports(
            on_fabric("--once --json --dump_files_dir .")
                .run()
                .expect(0)
        ),
        8
    );
    let links = fs::read_to_string(folder.path().join("opensm-subnet.lst")).unwrap();
    let ours: Vec<_> = links
        .lines()
        .filter(|line| line.contains("{by-plugin}"))
        .collect();
    assert!(
        ours.len() == 2 && ours.iter().all(|line| line.contains("LOG=ACT")),
        "{links}"
    );
    assert!(!agent.terminate().expect(0).stderr.contains("Served 0 "));
}

#[test]
fn the_agent_runs_the_receivers_that_are_named_and_ends_with_its_port() {
    let fabric = Served::new("ft2:4");
    let agent = |name: &str| {
        let mut command = rsm();
        command
            .args(["agent", "--receiver", name, "--plugin"])
            .arg(probe(""))
            .arg("--socket")
            .arg(fabric.socket());
        command
    };
    assert!(
        agent("prob")
            .fails_with(1)
            .contains("choose among class-port-info, probe, sma")
    );
    let mut running = agent("probe").start();
    running.wait_for_output("Running probe on");
    drop(fabric);
    assert!(running.wait().expect(1).stderr.contains("has failed"));
}

/// Builds a copy of `examples/plugin`, in a folder that no workspace owns.
fn build_example() -> PathBuf {
    let (original, copy) = (
        checkout().join("examples/plugin"),
        tempfile::tempdir().unwrap(),
    );
    Command::new("cp")
        .arg("-pR")
        .arg(original.join("src"))
        .arg(copy.path())
        .succeeds();
    let manifest = fs::read_to_string(original.join("Cargo.toml")).unwrap();
    fs::write(
        copy.path().join("Cargo.toml"),
        manifest.replace("../..", checkout().to_str().unwrap()),
    )
    .unwrap();
    // With the same versions as the workspace, nothing needs fetching.
    fs::copy(
        checkout().join("Cargo.lock"),
        copy.path().join("Cargo.lock"),
    )
    .unwrap();
    let target = build_dir().join("outside");
    Command::new(env!("CARGO"))
        .args(["build", "--offline", "--target-dir"])
        .arg(&target)
        .env("RUSTFLAGS", "-D warnings")
        .current_dir(&copy)
        .succeeds();
    target.join("debug/librsm_example_plugin.so")
}

#[test]
fn the_rust_example_builds_outside_the_workspace_and_its_three_plugins_work() {
    let (library, fabric) = (build_example(), Served::new("torus:3x3"));
    let journal = fabric.folder().join("journal");
    let file = format!("journal.file={}", journal.display());
    let mut manager = master(
        &fabric,
        &[&library],
        &[
            "-R",
            "tree",
            "--plugin-option",
            &file,
            "--plugin-option",
            "census.site=lab",
        ],
    );
    let status = manager.wait_role("master");
    assert_eq!(status["routing"]["engine"], "tree");
    assert!(!manager.process.output().contains("credit loop"));

    let reply = Client::new(&fabric).ask(get(0x10));
    let expected = format!(
        "lab: {} nodes\0",
        9 + status["host_ports"].as_u64().unwrap()
    );
    assert!(
        reply.as_bytes()[24..].starts_with(expected.as_bytes()),
        "{reply:?}"
    );

    fabric.order("pull h3");
    for line in [
        "the role is master",
        "up, with 9 switches",
        "trap 128",
        "link down",
        "port down",
    ] {
        manager.process.wait_until(line, |_| {
            fs::read_to_string(&journal).unwrap().contains(line)
        });
    }
}

fn code_in_the_manual(language: &str) -> String {
    let page = fs::read_to_string(checkout().join("docs/plugins.md")).unwrap();
    let blocks: Vec<_> = page
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect();
    assert_eq!(blocks.len(), 1, "one {language} block is tested");
    blocks[0].to_owned()
}

#[test]
fn the_manuals_rust_receiver_is_the_examples() {
    let example = fs::read_to_string(checkout().join("examples/plugin/src/census.rs")).unwrap();
    assert_eq!(code_in_the_manual("rust"), example);
}

#[test]
fn the_manuals_c_receiver_answers() {
    let fabric = Served::new("ft2:4");
    let source = fabric.folder().join("echo.c");
    fs::write(&source, code_in_the_manual("c")).unwrap();
    let library = compile_c(
        source.to_str().unwrap(),
        &["-std=c99", "-pedantic", "-shared", "-fPIC"],
    );
    let _manager = master(&fabric, &[&library], &[]);
    let reply = Client::new(&fabric).ask(Mad::join(&get(0x10).as_bytes()[..24], b"hello"));
    assert_eq!(
        (reply.attribute(), &reply.as_bytes()[24..29]),
        (AttributeId(0x10), &b"hello"[..])
    );
}
