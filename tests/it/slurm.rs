//! The hook that Slurm runs before and after each job.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rsm_tests::{Run, Served, checkout, rsm_path, wait_until};

fn script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// As slurmctld runs it, but with `folder` first in its path, and its syslog in a file there.
fn hook(folder: &Path, context: &str) -> Command {
    if !folder.join("logger").exists() {
        script(&folder.join("logger"), r#"echo "$@" >>"${0%/*}/syslog""#);
    }
    let mut command = Command::new(checkout().join("packaging/slurm-hook"));
    command.env_clear().env("PATH", folder).envs([
        ("SLURM_SCRIPT_CONTEXT", context),
        ("SLURM_JOB_ID", "71"),
        ("SLURM_JOB_NODELIST", "h[1-4]"),
    ]);
    command
}

#[test]
fn the_prolog_adds_a_job_and_the_epilog_removes_it() {
    let fabric = Served::new("ft2:4");
    let mut manager = fabric.manager("h0", "master");
    let flags = format!("--control {}", manager.socket().display());
    let run = |context| {
        let mut hook = hook(fabric.folder(), context);
        hook.env("RSM", rsm_path())
            .env("RSM_FLAGS", &flags)
            .succeeds()
    };
    run("prolog_slurmctld");
    manager.wait_status("the job", |status| status["jobs"] == 1);
    let listed = manager.ask("job list").succeeds();
    assert!(
        listed.starts_with("slurm-71: ring on h[1-4]; 4 flows"),
        "{listed}"
    );
    run("epilog_slurmctld");
    manager.wait_status("no job", |status| status["jobs"] == 0);
}

#[test]
fn an_rsm_that_hangs_and_then_fails_neither_holds_up_a_job_nor_fails_it() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, gate) = (folder.path(), folder.path().join("gate"));
    let body = r#"until [ -e "${0%/*}/gate" ]; do sleep 0.05; done; echo no manager; exit 1"#;
    script(&folder.join("rsm"), body);
    assert_eq!(hook(folder, "prolog_slurmctld").succeeds(), "");
    fs::write(gate, "").unwrap();
    wait_until("the failure in the log", || {
        let log = fs::read_to_string(folder.join("syslog")).unwrap_or_default();
        log.contains("job add slurm-71 failed: no manager")
    });
}
