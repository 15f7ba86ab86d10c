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
    manager
        .process
        .wait_until("SUBNET UP", |_| read(&log).contains("SUBNET UP"));
    // logrotate makes the new file only if its rule says `create`.
    for creates in [false, true] {
        fs::rename(&log, &moved).unwrap();
        let old = read(&moved).matches("reloaded").count();
        if creates {
            fs::write(&log, "").unwrap();
        }
        manager.ask("ctl reload").succeeds();
        manager
            .process
            .wait_until("a new log", |_| read(&log).contains("reloaded"));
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
    first
        .process
        .wait_until("SUBNET UP", |_| read(&log).contains("SUBNET UP"));
    let before = read(&log);
    assert!(
        before.contains("starts on") && !before.contains("earlier"),
        "{before}"
    );
    assert!(command().fails_with(1).contains("another subnet manager"));
    let after = read(&log);
    assert!(
        after.starts_with(&before) && after.matches("starts on").count() == 1,
        "{after}"
    );
}

#[test]
fn a_deleted_state_folder_comes_back_though_nothing_has_changed() {
    let fabric = Served::new("ft2:4");
    let cache = fabric.folder().join("cache");
    fabric
        .rsm("h0")
        .arg("-o")
        .env("OSM_CACHE_DIR", &cache)
        .succeeds();
    let stored = read(cache.join("guid2lid"));
    assert_eq!(stored.split_whitespace().count(), 3 * 14);
    let mut manager = Controlled::start(fabric.rsm("h0").env("OSM_CACHE_DIR", &cache));
    manager.process.wait_for_output("SUBNET UP");
    fs::rename(&cache, fabric.folder().join("gone")).unwrap();
    manager
        .process
        .wait_until("the state", |_| read(cache.join("guid2lid")) == stored);
}

#[test]
fn under_systemd_the_daemon_option_does_not_fork() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("notify");
    let _systemd = UnixDatagram::bind(&socket).unwrap();
    let mut command = rsm();
    command
        .args(["--sim", "ft2:4", "-B", "-o"])
        .env("NOTIFY_SOCKET", &socket);
    // A copy in the background would have left the terminal before it had a report to print.
    assert!(command.succeeds().contains("Routing:"));
}

#[test]
fn a_port_left_without_a_manager_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let said = |second, flags: &[&str]| {
        let file = folder.path().join("fabric.net");
        fs::write(&file, two_ports(second)).unwrap();
        let log = rsm()
            .arg("-o")
            .args(flags)
            .arg("--sim")
            .arg(file)
            .run()
            .expect(0)
            .stderr;
        log.lines()
            .filter(|line| line.contains("no subnet manager"))
            .collect::<String>()
    };
    let warning = said("right", &[]);
    assert!(
        warning.contains("port 2 (0x0000000000000102)") && !warning.contains("port 3"),
        "{warning}"
    );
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
    let units = [1, 2, 3]
        .map(|port| format!(" rsm@0x000000000000010{port}.service"))
        .concat();
    assert_eq!(ordered, format!("start --no-block{units}\n"));
}

#[test]
fn a_refused_start_leaves_the_running_managers_capture_alone() {
    let fabric = Served::new("ft2:4");
    let file = fabric.folder().join("mads.pcap");
    let command = || {
        let mut command = fabric.rsm("h0");
        command.arg("--capture").arg(&file);
        command
    };
    let mut first = Controlled::start(&mut command());
    first.process.wait_for_output("SUBNET UP");
    let before = fs::read(&file).unwrap();
    assert!(
        command()
            .fails_with(1)
            .contains("another rsm is writing the capture")
    );
    assert!(before.len() > 10_000 && fs::read(&file).unwrap().starts_with(&before));
    first.process.terminate().expect(0);
    command().arg("-o").succeeds();
    assert!(!fs::read(&file).unwrap().starts_with(&before));
}

/// A host with a port on each of two subnets, whose managers share a state folder.
struct TwoSubnets(tempfile::TempDir);

impl TwoSubnets {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let far = |side| format!("[3] \"{side}2\"[1]\nSwitch 4 \"{side}2\"\n[1] \"{side}\"[3]\n");
        let left = far("left") + "Switch 4 \"right\"";
        let text = two_ports("right").replace("Switch 4 \"right\"", &left) + &far("right");
        fs::write(folder.path().join("net"), text).unwrap();
        fs::write(folder.path().join("conf"), "m_key 0x1234\n").unwrap();
        Self(folder)
    }

    fn rsm(&self, flags: &str) -> Command {
        let mut command = rsm();
        command
            .args(["--sim", "net", "-F", "conf"])
            .args(flags.split_whitespace());
        command.current_dir(&self.0).env("OSM_CACHE_DIR", "cache");
        command
    }

    fn stored(&self, folder: &str) -> [String; 2] {
        ["guid2lid", "guid2mkey"]
            .map(|name| read(self.0.path().join("cache").join(folder).join(name)))
    }
}

#[test]
fn managers_on_two_ports_keep_their_state_apart_in_any_order() {
    const FIRST: &str = "0x0000000000000101";
    const SECOND: &str = "0x0000000000000102";
    let host = TwoSubnets::new();
    let mut first = Controlled::start(&mut host.rsm("-g 0x101"));
    first.process.wait_for_output("SUBNET UP");
    let mut second = Controlled::start(&mut host.rsm("-g 0x102"));
    second.process.wait_for_output("SUBNET UP");
    for manager in [&mut first, &mut second] {
        manager.ask("ctl expect").succeeds();
        manager.process.terminate().expect(0);
    }
    let (own, other) = (host.stored(""), host.stored(SECOND));
    assert!(
        own.iter()
            .all(|file| file.contains(FIRST) && !file.contains(SECOND)),
        "{own:?}"
    );
    assert!(other.iter().all(|file| file.contains(SECOND)), "{other:?}");
    for port in [SECOND, FIRST] {
        let status = host.rsm(&format!("-o -g {port}")).succeeds();
        assert!(status.contains("Problems:   none"), "{status}");
        assert_eq!((&host.stored(""), &host.stored(SECOND)), (&own, &other));
    }
}

#[test]
fn a_lone_manager_keeps_opensms_place_unless_it_is_sent_to_another_port() {
    let host = TwoSubnets::new();
    host.rsm("-o -g 0x102").succeeds();
    let second = host.stored("");
    assert!(second[0].contains("0x0000000000000102"));
    host.rsm("--dry-run -g 0x101").succeeds();
    assert!(!host.0.path().join("cache/0x0000000000000101").exists());
    host.rsm("-o -g 0x101").succeeds();
    assert_eq!(host.stored(""), second);

    let host = TwoSubnets::new();
    host.rsm("-o -g 0x102").succeeds();
    host.rsm("-o").succeeds();
    assert!(host.stored("")[0].contains("0x0000000000000101"));
}
