//! The ways to install rsm. Each reuses what the tests have built, and runs outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use rsm_tests::{PATIENCE, Run, build_dir, checkout};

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

fn packaging(script: &str) -> Command {
    let mut command = Command::new(checkout().join("packaging").join(script));
    command.arg("--from").arg(build_dir()).env_remove("DESTDIR");
    command
}

#[test]
#[ignore = "needs dpkg-dev, pkg-config, man-db and infiniband-diags"]
fn the_debian_package_works_wherever_it_is_unpacked() {
    let folder = tempfile::tempdir().unwrap();
    let package = packaging("deb")
        .arg(folder.path())
        .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
        .succeeds();
    let fields = Command::new("dpkg-deb")
        .args(["--field", package.trim()])
        .succeeds();
    assert!(
        fields.contains(concat!("Version: ", env!("CARGO_PKG_VERSION")))
            && fields.contains("Depends: libc6"),
        "{fields}"
    );
    Command::new("dpkg-deb")
        .args(["--extract", package.trim()])
        .arg(folder.path())
        .succeeds();
    let prefix = &folder.path().join("usr");
    brings_a_fabric_up(
        prefix,
        &[
            "--plugin",
            "lib/rsm/librsm_plugin_sim.so",
            "--plugin",
            "lib/rsm/librsm_plugin_class_port_info.so",
        ],
    );

    let script = r#"
        export PKG_CONFIG_PATH=lib/pkgconfig PATH=$PWD/bin:$PATH
        cc "$1/embed.c" -o embed $(pkg-config --cflags --libs rsm)
        LD_LIBRARY_PATH=lib ./embed sim sim.fabric=ft2:4
        cc -shared -fPIC "$1/receiver.c" -o "$(pkg-config --variable=plugindir rsm)/greeter.so" $(pkg-config --cflags rsm)
        rsm plugins
        MANPATH=$PWD/share/man man rsm
        rsm sim ft2:4 --socket fabric.sock &
        until [ -S fabric.sock ]; do sleep 0.1; done
        rsm exec --socket fabric.sock -- ibnetdiscover
    "#;
    let said = in_folder(prefix, "sh")
        .args(["-ec", script, "sh"])
        .arg(checkout().join("c-examples"))
        .succeeds();
    for expected in [
        "14 nodes, 16 active links",
        "Greets whoever asks",
        "SYNOPSIS",
        "\"spine1\"",
    ] {
        assert!(said.contains(expected), "no {expected} in {said}");
    }
    for file in [
        "bash-completion/completions/rsm",
        "zsh/vendor-completions/_rsm",
        "fish/vendor_completions.d/rsm.fish",
        "doc/rsm/copyright",
        "rsm/alerts.yml",
        "rsm/dashboard.json",
    ] {
        assert!(
            fs::metadata(prefix.join("share").join(file)).unwrap().len() > 0,
            "{file}"
        );
    }
    let unit = fs::read_to_string(prefix.join("lib/systemd/system/rsm.service")).unwrap();
    assert!(
        unit.contains("ExecStart=\"/usr/bin/rsm\" $RSM_FLAGS"),
        "{unit}"
    );
}

#[test]
#[ignore = "needs systemd-analyze"]
fn a_prefix_gets_units_that_systemd_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = &folder.path().join("with space");
    packaging("install").arg(prefix).succeeds();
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
    brings_a_fabric_up(root.path(), &[]);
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
