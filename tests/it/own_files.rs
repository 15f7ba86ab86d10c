//! The manager's log and state, beside the programs and people that also touch them.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;

use rsm_tests::{Controlled, Run, Served, build_dir, checkout, rsm};

/// A host whose second port is on `second`, which is `left` or `right`, and whose third has no link.
fn two_ports(second: &str) -> String {
    let (left, right) = match second {
        "left" => ("[2] \"host\"[2]\n", ""),
        _ => ("", "[2] \"host\"[2]\n"),
    };
    format!(
        "caguid=0x100\nCa 3 \"host\"\n[1] \"left\"[1]\n[2] \"{second}\"[2]\n\
         Switch 4 \"left\"\n[1] \"host\"[1]\n{left}Switch 4 \"right\"\n{right}"
    )
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

#[test]
fn the_log_follows_a_rotation_that_sends_no_signal() {
    let folder = tempfile::tempdir().unwrap();
    let (log, moved) = (folder.path().join("log"), folder.path().join("log.1"));
    let mut manager = Controlled::start(rsm().args(["--sim", "ft2:4", "-f"]).arg(&log));
    manager.process.wait_until("SUBNET UP", |_| read(&log).contains("SUBNET UP"));
    // logrotate makes the new file only if its rule says `create`.
    for creates in [false, true] {
        fs::rename(&log, &moved).unwrap();
        let old = read(&moved).matches("reloaded").count();
        if creates {
            fs::write(&log, "").unwrap();
        }
        manager.ask("ctl reload").succeeds();
        manager.process.wait_until("a new log", |_| read(&log).contains("reloaded"));
        assert_eq!(read(&moved).matches("reloaded").count(), old);
    }
}

#[test]
fn a_refused_start_leaves_the_running_managers_log_alone() {
    let fabric = Served::new("ft2:4");
    let log = fabric.folder().join("log");
    fs::write(&log, "an earlier run\n").unwrap();
    let command = || {
        let mut command = fabric.rsm("h0");
        command.args(["-e", "-f"]).arg(&log);
        command
    };
    let mut first = Controlled::start(&mut command());
    first.process.wait_until("SUBNET UP", |_| read(&log).contains("SUBNET UP"));
    let before = read(&log);
    assert!(before.contains("starts on") && !before.contains("earlier"), "{before}");
    assert!(command().fails_with(1).contains("another subnet manager"));
    let after = read(&log);
    assert!(after.starts_with(&before) && after.matches("starts on").count() == 1, "{after}");
}

#[test]
fn a_deleted_state_folder_comes_back_though_nothing_has_changed() {
    let fabric = Served::new("ft2:4");
    let cache = fabric.folder().join("cache");
    fabric.rsm("h0").arg("-o").env("OSM_CACHE_DIR", &cache).succeeds();
    let stored = read(cache.join("guid2lid"));
    assert_eq!(stored.split_whitespace().count(), 3 * 14);
    let mut manager = Controlled::start(fabric.rsm("h0").env("OSM_CACHE_DIR", &cache));
    manager.process.wait_for_output("SUBNET UP");
    fs::rename(&cache, fabric.folder().join("gone")).unwrap();
    manager.process.wait_until("the state", |_| read(cache.join("guid2lid")) == stored);
}

#[test]
fn under_systemd_the_daemon_option_does_not_fork() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("notify");
    let _systemd = UnixDatagram::bind(&socket).unwrap();
    let mut command = rsm();
    command.args(["--sim", "ft2:4", "-B", "-o"]).env("NOTIFY_SOCKET", &socket);
    // A copy in the background would have left the terminal before it had a report to print.
    assert!(command.succeeds().contains("Routing:"));
}

#[test]
fn a_port_left_without_a_manager_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let said = |second, flags: &[&str]| {
        let file = folder.path().join("fabric.net");
        fs::write(&file, two_ports(second)).unwrap();
        let log = rsm().arg("-o").args(flags).arg("--sim").arg(file).run().expect(0).stderr;
        log.lines().filter(|line| line.contains("no subnet manager")).collect::<String>()
    };
    let warning = said("right", &[]);
    assert!(warning.contains("port 2 (0x0000000000000102)") && !warning.contains("port 3"), "{warning}");
    assert_eq!(said("left", &[]), "");
    assert_eq!(said("right", &["-g", "0x101"]), "");
}

#[test]
fn the_systemd_target_starts_a_service_for_each_port() {
    let prefix = tempfile::tempdir().unwrap();
    let at = |name| prefix.path().join(name);
    for folder in ["bin", "lib/rsm"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    symlink(build_dir().join("rsm"), at("bin/rsm")).unwrap();
    symlink("/bin/echo", at("bin/systemctl")).unwrap();
    let script = checkout().join("packaging/start-on-all-ports");
    fs::copy(script, at("lib/rsm/start")).unwrap();
    fs::write(at("fabric.net"), two_ports("right")).unwrap();
    let ordered = Command::new("sh")
        .arg(at("lib/rsm/start"))
        .arg("--sim")
        .arg(at("fabric.net"))
        .env("PATH", format!("{}:/usr/bin:/bin", at("bin").display()))
        .succeeds();
    let units = [1, 2, 3].map(|port| format!(" rsm@0x000000000000010{port}.service")).concat();
    assert_eq!(ordered, format!("start --no-block{units}\n"));
}
