//! The main command as a process: its exits, files and signals.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;

use rsm_tests::{Controlled, PATIENCE, Run, Served, rsm, rsm_path, wait_for, wait_until};
use serde_json::{Value, json};

fn simulated(fabric: &str) -> Command {
    let mut command = rsm();
    command.args(["--sim", fabric]);
    command
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

#[test]
fn a_simulated_fabric_comes_up_and_no_file_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = simulated("ft2:8");
    command
        .args(["--once", "--json"])
        .current_dir(&folder)
        .env("RSM_RUNTIME_DIR", folder.path());
    let run = command.run().expect(0);
    assert!(
        run.stderr.contains("SUBNET UP: 12 switches, 32 host ports"),
        "{}",
        run.stderr
    );
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let figures = ["role", "links", "active_links", "lids", "problems"].map(|name| &report[name]);
    assert_eq!(json!(figures), json!(["master", 64, 64, 44, []]));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn without_libibumad_it_suggests_the_simulator() {
    let folder = tempfile::tempdir().unwrap();
    let option = format!("umad.library={}/libibumad.so.3", folder.path().display());
    let said = rsm()
        .args(["-F", "/dev/null", "--plugin-option", &option])
        .fails_with(1);
    assert!(
        said.contains("libibumad") && said.contains("--sim"),
        "{said}"
    );
}

#[test]
fn wrong_usage_and_bad_input_name_their_cause() {
    let cases: [(&[&str], i32, &str); 7] = [
        (&["-p", "16"], 2, "15"),
        (&["--socket", "elsewhere"], 2, "cannot be used with"),
        (&["--metrics", "127.0.0.1"], 2, "such as"),
        (&["--json"], 1, "--once"),
        (&["-g", "0x1234"], 1, "choose among"),
        (&["--node", "nobody"], 1, "nobody"),
        (&["-P", "no-such-partitions"], 1, "no-such-partitions"),
    ];
    for (flags, code, cause) in cases {
        let said = simulated("ft2:4").args(flags).fails_with(code);
        assert!(said.contains(cause), "{flags:?}: {said}");
    }
}

#[test]
fn once_fails_when_the_local_link_is_down() {
    let fabric = Served::new("ft2:4");
    fabric.order("pull h0");
    let said = fabric.rsm("h0").arg("-o").fails_with(1);
    assert!(said.contains("no link"), "{said}");
}

#[test]
fn a_second_manager_on_one_port_does_not_start() {
    let fabric = Served::new("ft2:4");
    let first = fabric.manager("h0", "master");
    let said = fabric.rsm("h0").fails_with(1);
    assert!(said.contains("another subnet manager"), "{said}");
    assert_eq!(first.status()["role"], "master");
}

#[test]
fn written_options_are_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("opensm.conf");
    simulated("ft2:4")
        .args(["-p", "9", "-lmc", "1", "-c"])
        .arg(&file)
        .succeeds();
    let report = simulated("ft2:4")
        .args(["-o", "--json", "-F"])
        .arg(&file)
        .succeeds();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        (&report["priority"], &report["lids"]),
        (&json!(9), &json!(6 + 2 * 8))
    );
}

#[test]
fn dump_files_list_every_cable_and_table() {
    let folder = tempfile::tempdir().unwrap();
    simulated("ft2:4")
        .args(["-o", "-D", "0x43", "--dump_files_dir"])
        .arg(folder.path())
        .succeeds();
    let links = read(folder.path().join("opensm-subnet.lst"));
    assert_eq!(links.matches("LOG=ACT").count(), 2 * 16, "{links}");
    let tables = folder.path().join("opensm-lfts.dump");
    assert_eq!(read(&tables).matches("Unicast lids").count(), 6);
    let report = simulated("ft2:4")
        .args(["-o", "-R", "file", "-U"])
        .arg(tables)
        .succeeds();
    assert!(report.contains("Routing:    file"), "{report}");
}

#[test]
fn stored_lids_go_back_to_a_fabric_that_forgot_them() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("guid2lid");
    let run = || {
        simulated("ft2:4")
            .args(["-o", "--json"])
            .env("OSM_CACHE_DIR", folder.path())
            .run()
            .expect(0)
    };
    let first: Value = serde_json::from_str(&run().stdout).unwrap();
    assert_eq!(read(&file).split_whitespace().count(), 3 * 14);
    let own = first["port_guid"].as_str().unwrap();
    fs::write(&file, format!("{own} 0x0123 0x0123\n\n0x00")).unwrap();
    let second = run();
    assert_eq!(
        serde_json::from_str::<Value>(&second.stdout).unwrap()["lid"],
        0x123
    );
    assert!(second.stderr.contains("guid2lid:3"), "{}", second.stderr);
}

#[test]
fn state_that_cannot_be_stored_is_reported_and_stored_later() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    fs::write(&cache, "a file in the folder's place").unwrap();
    let mut manager = Controlled::start(simulated("ft2:4").env("OSM_CACHE_DIR", &cache));
    manager.wait_problem("state_not_stored");
    assert_eq!(manager.wait_role("master")["active_links"], 16);
    fs::remove_file(&cache).unwrap();
    manager.wait_status("no problem", |status| status["problems"] == json!([]));
    assert_eq!(
        read(cache.join("guid2lid")).split_whitespace().count(),
        3 * 14
    );
}

#[test]
fn a_log_on_a_full_disk_goes_to_standard_error() {
    let run = simulated("ft2:4")
        .args(["-o", "-f", "/dev/full"])
        .run()
        .expect(0);
    assert!(
        run.stderr.contains("cannot write the log") && run.stderr.contains("SUBNET UP"),
        "{}",
        run.stderr
    );
}

#[test]
fn sigusr1_reopens_the_log_and_sigterm_ends_it() {
    let folder = tempfile::tempdir().unwrap();
    let (log, moved) = (folder.path().join("log"), folder.path().join("moved"));
    let mut process = simulated("ft2:4").arg("-f").arg(&log).start();
    process.wait_until("SUBNET UP", |_| read(&log).contains("SUBNET UP"));
    fs::rename(&log, &moved).unwrap();
    process.signal(libc::SIGUSR1);
    process.wait_until("a new log", |_| read(&log).contains("reopened"));
    process.terminate().expect(0);
    assert!(read(&log).contains("stopping on SIGTERM") && !read(&moved).contains("stopping"));
}

#[test]
fn the_log_keeps_to_its_size_limit() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    fs::write(&log, "old line\n".repeat((1 << 20) / 9)).unwrap();
    simulated("ft2:4")
        .args(["-o", "-L", "1", "-f"])
        .arg(&log)
        .succeeds();
    assert!(read(&log).contains("SUBNET UP") && !read(&log).contains("old line"));
    assert!(read(folder.path().join("log.1")).starts_with("old line"));
}

#[test]
fn keys_appear_in_no_log_and_no_report() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("opensm.conf");
    fs::write(
        &file,
        "m_key 0x5ec4e7aa01\nsm_key 0x5ec4e7aa02\nsa_key 0x5ec4e7aa03\n",
    )
    .unwrap();
    let run = simulated("ft2:4")
        .args(["-o", "-V", "--json", "-F"])
        .arg(file)
        .run()
        .expect(0);
    let said = (run.stdout + &run.stderr).to_lowercase();
    let decimal = (0x5e_c4e7_aa01_u64 / 100).to_string();
    assert!(
        said.contains("subnet up") && !said.contains("5ec4e7aa") && !said.contains(&decimal),
        "{said}"
    );
}

#[test]
fn sighup_reloads_and_a_bad_file_keeps_the_last_good_policy() {
    let folder = tempfile::tempdir().unwrap();
    let (options, partitions) = (
        folder.path().join("options"),
        folder.path().join("partitions"),
    );
    fs::write(&options, "sm_priority 3\n").unwrap();
    fs::write(&partitions, "Default=0x7fff,ipoib:ALL=full;\n").unwrap();
    let mut manager = Controlled::start(
        simulated("ft2:4")
            .arg("-F")
            .arg(&options)
            .arg("-P")
            .arg(&partitions),
    );
    assert_eq!(manager.wait_role("master")["priority"], 3);

    fs::write(&options, "sm_priority 5\nlmc 2\n").unwrap();
    manager.process.signal(libc::SIGHUP);
    manager.wait_status("the new priority", |status| status["priority"] == 5);
    manager
        .process
        .wait_for_output("a restart is needed to change lmc");

    fs::write(&options, "sm_priority 7\n").unwrap();
    fs::write(
        &partitions,
        "Default=0x7fff,ipoib:ALL=full;\nblue=0x11 : 0xZZ;\n",
    )
    .unwrap();
    assert!(
        manager
            .ask("ctl reload")
            .fails_with(1)
            .contains("partitions:2:")
    );
    manager.wait_problem("refused_reload");
    assert_eq!(manager.status()["priority"], 5);

    fs::write(&partitions, "Default=0x7fff,ipoib:ALL=full;\n").unwrap();
    manager.ask("ctl reload").succeeds();
    let status = manager.status();
    assert_eq!(
        (&status["priority"], &status["problems"]),
        (&json!(7), &json!([]))
    );
}

#[test]
fn sigterm_ends_a_sweep_that_would_take_an_hour() {
    let slow = ["--plugin-option", "sim.delay_us=100000000", "-t", "1000000"];
    let mut manager = Controlled::start(simulated("ft3:8").args(slow));
    manager.wait_role("discovering");
    manager.process.terminate().expect(0);
    assert!(!manager.socket().exists());
}

/// Ends a process that left its process group.
struct Detached(i32);

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: no memory is passed.
        unsafe { libc::kill(self.0, libc::SIGTERM) };
    }
}

#[test]
fn in_the_background_it_reports_a_failed_start_and_keeps_a_pid_file() {
    let folder = tempfile::tempdir().unwrap();
    let (log, pid_file) = (folder.path().join("log"), folder.path().join("pid"));
    let start = |fabric| {
        simulated(fabric)
            .args(["-B", "-f"])
            .arg(&log)
            .arg("-J")
            .arg(&pid_file)
            .run()
    };
    assert!(start("ft2:none").expect(1).stderr.contains("ft2:none"));
    start("ft2:4").expect(0);
    let manager = Detached(read(&pid_file).trim().parse().unwrap());
    wait_until("SUBNET UP", || read(&log).contains("SUBNET UP"));
    assert!(
        start("ft2:4")
            .expect(1)
            .stderr
            .contains(&format!("process {} holds", manager.0))
    );
    drop(manager);
    wait_until("the pid file to go", || !pid_file.exists());
}

#[test]
fn systemd_hears_of_readiness_role_life_and_the_stop() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = |wanted: &str| {
        wait_for(wanted, || {
            let mut message = [0; 256];
            let len = socket.recv(&mut message).unwrap();
            String::from_utf8_lossy(&message[..len])
                .contains(wanted)
                .then_some(())
        });
    };
    let mut process = simulated("ft2:4")
        .env("NOTIFY_SOCKET", &path)
        .env("WATCHDOG_USEC", "600000")
        .start();
    for message in ["READY=1", "STATUS=master", "WATCHDOG=1", "WATCHDOG=1"] {
        hear(message);
    }
    process.signal(libc::SIGTERM);
    hear("STOPPING=1");
    process.wait().expect(0);
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_long_bring_up_shows_progress_on_a_terminal() {
    let line = format!(
        "{} --sim ft2:4 -o --plugin-option sim.delay_us=40000",
        rsm_path().display()
    );
    let shown = Command::new("script")
        .args(["-qec", &line, "/dev/null"])
        .env("TERM", "xterm")
        .succeeds();
    assert!(
        shown.contains(" nodes, ") && shown.contains("SUBNET UP"),
        "{shown}"
    );
}
