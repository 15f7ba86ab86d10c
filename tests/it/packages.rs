//! The ways to install rsm. Each reuses what the tests have built, and runs outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rsm_tests::{Controlled, PATIENCE, Run, Web, build_dir, checkout, dead_links, rsm, wait_until};

const SLOW: Duration = PATIENCE.saturating_mul(5);

fn in_folder(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env("RSM_RUNTIME_DIR", folder);
    for setting in [
        "LD_LIBRARY_PATH",
        "RUST_LOG",
        "NOTIFY_SOCKET",
        "OSM_CACHE_DIR",
    ] {
        command.env_remove(setting);
    }
    command
}

fn brings_a_fabric_up(prefix: &Path, flags: &[&str]) {
    let mut rsm = in_folder(prefix, prefix.join("bin/rsm"));
    let log = rsm
        .args(["--sim", "ft2:8", "--once"])
        .args(flags)
        .run()
        .expect(0)
        .stderr;
    assert!(log.contains("SUBNET UP"), "{log}");
}

fn serves_its_page_and_counters(prefix: &Path) {
    let mut rsm = in_folder(prefix, prefix.join("bin/rsm"));
    rsm.args(["--sim", "ft2:4", "--plugin-option", "counters.interval=0.1"]);
    let web = Web::start(&mut rsm);
    let page = web.call("GET /", "").body;
    let (_, script) = page.split_once(" src=\"").expect(&page);
    let script = script.split('"').next().unwrap().trim_start_matches('/');
    let script = web.call(&format!("GET /{script}"), "");
    assert!(script.body.contains("import "), "{script:?}");
    wait_until("the ports' counters", || {
        let metrics = web.call("GET /metrics", "").body;
        metrics.contains("infiniband_switch_port_symbol_error_total{")
    });
}

/// Uses all that is installed, as its users would.
fn works(prefix: &Path, libdir: &str) {
    brings_a_fabric_up(
        prefix,
        &[
            "--plugin",
            "lib/rsm/librsm_plugin_sim.so",
            "--plugin",
            "lib/rsm/librsm_plugin_class_port_info.so",
        ],
    );
    serves_its_page_and_counters(prefix);
    let manual = prefix.join("share/doc/rsm/README.md");
    assert_eq!(dead_links(vec![manual]), [""; 0]);

    fs::write(
        prefix.join("CMakeLists.txt"),
        "cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(rsm 999 QUIET PATHS ${LIBDIR}/cmake NO_DEFAULT_PATH)
        if(rsm_FOUND)
          message(FATAL_ERROR \"a later release was asked for\")
        endif()
        find_package(rsm 0.2 REQUIRED PATHS ${LIBDIR}/cmake NO_DEFAULT_PATH)
        add_executable(embed ${EXAMPLES}/embed.c)
        target_link_libraries(embed rsm::rsm)
        add_library(greeter MODULE ${EXAMPLES}/receiver.c)
        target_link_libraries(greeter rsm::headers)
        install(TARGETS greeter DESTINATION ${rsm_PLUGIN_DIR})",
    )
    .unwrap();
    let script = r#"
        export PKG_CONFIG_PATH=$1/pkgconfig PATH=$PWD/bin:$PATH
        examples=$PWD/share/doc/rsm/c-examples
        cc "$examples/embed.c" -o embed $(pkg-config --cflags --libs rsm)
        LD_LIBRARY_PATH=$1 ./embed sim sim.fabric=ft2:4
        cmake -B user -D EXAMPLES="$examples" -D LIBDIR="$PWD/$1"
        cmake --build user --target install
        user/embed sim sim.fabric=ft2:6
        test -f "$(pkg-config --variable=plugindir rsm)/libgreeter.so"
        rsm plugins
        MANPATH=$PWD/share/man man rsm
        rsm sim ft2:4 --socket fabric.sock &
        until [ -S fabric.sock ]; do sleep 0.1; done
        rsm exec --socket fabric.sock -- ibnetdiscover
    "#;
    let mut shell = in_folder(prefix, "sh");
    let said = shell.args(["-ec", script, "sh", libdir]).succeeds();
    for expected in [
        "14 nodes, 16 active links",
        "27 nodes, 36 active links",
        "Greets whoever asks",
        "EXIT STATUS",
        "\"spine1\"",
    ] {
        assert!(said.contains(expected), "no {expected} in {said}");
    }
    for file in [
        "bash-completion/completions/rsm",
        "fish/vendor_completions.d/rsm.fish",
        "rsm/alerts.yml",
        "rsm/dashboard.json",
    ] {
        let size = fs::metadata(prefix.join("share").join(file)).map(|it| it.len());
        assert!(size.unwrap_or(0) > 0, "{file}");
    }
    let unit = fs::read_to_string(prefix.join("lib/systemd/system/rsm.service")).unwrap();
    assert!(
        unit.contains("ExecStart=\"/usr/bin/rsm\" $RSM_FLAGS"),
        "{unit}"
    );
}

fn packaging(script: &str) -> Command {
    let mut command = Command::new(checkout().join("packaging").join(script));
    command.arg("--from").arg(build_dir()).env_remove("DESTDIR");
    command
}

/// Runs a shell script in `folder`, and gives its output.
fn shell(folder: &Path, script: &str) -> String {
    let mut shell = in_folder(folder, "sh");
    let finished = shell.args(["-ec", script]).start().wait_within(SLOW);
    finished.expect(0).stdout
}

fn names_the_crates_licences(text: &str) {
    for expected in ["\n==== tokio ", "Tokio Contributors", "\n==== ring "] {
        assert!(text.contains(expected), "no {expected}");
    }
    assert!(!text.contains("==== proptest"));
}

#[test]
#[ignore = "needs debhelper, lintian, jq, cmake, pkg-config, man-db and infiniband-diags"]
fn the_debian_packages_pass_lintian_and_work_wherever_they_are_unpacked() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut deb = packaging("deb");
    deb.arg(folder)
        .env("DPKG_DEB_COMPRESSOR_TYPE", "gzip")
        .env("DPKG_DEB_COMPRESSOR_LEVEL", "1");
    deb.start().wait_within(SLOW).expect(0);
    shell(
        folder,
        "lintian --no-cfg --no-override --fail-on error *.deb",
    );

    let depends = |name: &str| shell(folder, &format!("dpkg-deb --field {name}_* Depends"));
    for name in ["rsm", "librsm1"] {
        let all = depends(name);
        assert!(all.contains("libc6") && all.contains("libibumad3"), "{all}");
    }
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(depends("librsm-dev"), format!("librsm1 (= {version}-1)\n"));

    shell(folder, "for it in *.deb; do dpkg-deb --extract $it .; done");
    let multiarch = shell(folder, "dpkg-architecture --query DEB_HOST_MULTIARCH");
    works(&folder.join("usr"), &format!("lib/{}", multiarch.trim()));
    assert!(
        folder
            .join("usr/share/zsh/vendor-completions/_rsm")
            .exists()
    );
    assert!(folder.join("etc/logrotate.d/rsm").exists());
    for name in ["rsm", "librsm1"] {
        let script = format!("zcat usr/share/doc/{name}/crate-licences.gz");
        names_the_crates_licences(&shell(folder, &script));
    }
}

#[test]
#[ignore = "needs rpm, cpio, jq, cmake, pkg-config, man-db and infiniband-diags"]
fn the_rpm_packages_work_wherever_they_are_unpacked() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut rpm = packaging("rpm");
    rpm.arg(folder).start().wait_within(SLOW).expect(0);
    let query = "rpm --dbpath \"$PWD/db\" --query --package";
    let needs = shell(folder, &format!("{query} --requires rsm-[0-9]*"));
    assert!(needs.contains("libc.so") && needs.contains("libibumad.so.3"));
    let gives = shell(folder, &format!("{query} --provides *.rpm"));
    assert!(gives.contains(concat!("rsm = ", env!("CARGO_PKG_VERSION"), "-1")));
    assert!(gives.contains("librsm.so.1") && !gives.contains("librsm_"));

    shell(folder, "for it in *.rpm; do rpm2cpio $it | cpio -id; done");
    let libdir = shell(folder, "rpm --eval %_lib");
    works(&folder.join("usr"), libdir.trim());
    assert!(folder.join("etc/logrotate.d/rsm").exists());
    let script = "cat usr/share/licenses/rsm-libs/crate-licences";
    names_the_crates_licences(&shell(folder, script));
}

#[test]
#[ignore = "needs logrotate"]
fn the_log_is_rotated_beside_a_rule_for_opensm() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, log) = (folder.path(), folder.path().join("opensm.log"));
    let ours = fs::read_to_string(checkout().join("packaging/logrotate")).unwrap();
    // Without the signal, which is for OpenSM.
    let ours = ours.split("postrotate").next().unwrap();
    let rules = format!("/var/log/opensm*.log {{\nweekly\nmissingok\n}}\n{ours}}}\n");
    let rules = rules.replace("/var/log", folder.to_str().unwrap());
    fs::write(folder.join("rules"), rules).unwrap();

    fs::File::create(&log).unwrap().set_len(17 << 20).unwrap();
    let mut manager = Controlled::start(rsm().args(["--sim", "ft2:4", "-f"]).arg(&log));
    manager.wait_role("master");
    shell(folder, "chmod 700 . rules; logrotate --state state rules");
    manager.ask("ctl drain spine0").succeeds();
    wait_until("a line in a new log", || {
        fs::read_to_string(&log).is_ok_and(|new| new.contains("draining"))
    });
    assert!(fs::metadata(&log).unwrap().len() < 1 << 20);
    shell(folder, "test -s opensm.log-*");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn a_prefix_gets_units_that_systemd_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = &folder.path().join("with space");
    let mut install = packaging("install");
    install.arg("--libdir").arg(prefix.join("lib64/"));
    install.arg(prefix).succeeds();
    assert!(prefix.join("lib64/librsm.so").exists());
    brings_a_fabric_up(prefix, &[]);
    let units = prefix.join("lib/systemd/system");
    for unit in [
        "rsm.service",
        "rsm@0x2c90300001234.service",
        "rsm.target",
        "rsm-ports.service",
    ] {
        let verdict = Command::new("systemd-analyze")
            .args(["verify", "--man=no", "--recursive-errors=no"])
            .arg(units.join(unit))
            .run()
            .expect(0);
        assert!(!verdict.stderr.contains("with space"), "{}", verdict.stderr);
    }
    // Exposure runs from 0 to 100, and a service with no hardening has 96.
    Command::new("systemd-analyze")
        .args(["security", "--offline=yes", "--threshold=25"])
        .arg(units.join("rsm.service"))
        .succeeds();
}

#[test]
fn a_folder_that_was_not_built_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let said = in_folder(folder.path(), checkout().join("packaging/install"))
        .args(["--from", "nowhere", "prefix"])
        .fails_with(1);
    assert!(said.contains("nowhere has no rsm"), "{said}");
    assert!(!folder.path().join("prefix/bin/rsm").exists());
    let mut install = packaging("install");
    let outside = install.args(["--libdir", "../lib"]).arg(folder.path());
    assert!(outside.fails_with(2).contains("must lie within"));
}

#[test]
#[ignore = "needs git, and compiles rsm again"]
fn cargo_installs_it_from_a_git_url() {
    // The files as they are now, in a commit that stays the same while they do. So cargo keeps one
    // copy, and a second run compiles nothing.
    let repository = build_dir().join("install-test.git");
    let _ = fs::remove_dir_all(&repository);
    let commit =
        "git init -q; git add -A; git -c commit.gpgsign=false commit -q --no-verify -m Snapshot";
    let mut git = in_folder(checkout(), "sh");
    git.env("GIT_DIR", &repository)
        .env("GIT_WORK_TREE", checkout())
        .env_remove("GIT_INDEX_FILE");
    for role in ["AUTHOR", "COMMITTER"] {
        git.envs(
            [
                ("NAME", "rsm"),
                ("EMAIL", "root@localhost"),
                ("DATE", "2000-01-01T00:00:00Z"),
            ]
            .map(|(key, value)| (format!("GIT_{role}_{key}"), value)),
        );
    }
    git.args(["-ec", commit]).succeeds();

    let root = tempfile::tempdir().unwrap();
    let mut cargo = in_folder(root.path(), env!("CARGO"));
    cargo.args([
        "install",
        "--locked",
        "--debug",
        "--git",
        &format!("file://{}", repository.display()),
        "rsm",
        "--root",
        ".",
    ]);
    // It shares the dependencies that are built, and leaves the other tests' binary alone.
    cargo
        .env("CARGO_BUILD_BUILD_DIR", build_dir().parent().unwrap())
        .env("CARGO_TARGET_DIR", root.path().join("target"));
    cargo.start().wait_within(PATIENCE * 10).expect(0);
    serves_its_page_and_counters(root.path());
}

#[test]
#[ignore = "needs the crates' registry"]
fn the_sdk_builds_from_its_packages() {
    let folder = tempfile::tempdir().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["package", "--locked", "--allow-dirty", "--target-dir"])
        .arg(folder.path())
        .args(["-p", "rsm-wire", "-p", "rsm-plugin"])
        .current_dir(checkout());
    cargo.start().wait_within(PATIENCE * 5).expect(0);
    for name in ["rsm-wire", "rsm-plugin"] {
        let unpacked = format!("package/{name}-{}", env!("CARGO_PKG_VERSION"));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(folder.path().join(&unpacked).join(file).is_file());
        }
    }
}
