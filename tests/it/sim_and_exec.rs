//! `rsm sim` and `rsm exec` as commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rsm_tests::{Run, Served, library, mlx_libraries, plugin, rsm, rsm_path};

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}

fn sim(socket: &Path) -> Command {
    let mut command = rsm();
    command.args(["sim", "--socket"]).arg(socket);
    command
}

/// `rsm ports` is a libibumad program that every machine has.
fn list_ports(mut exec: Command) -> String {
    exec.arg("--").arg(rsm_path()).arg("ports").succeeds()
}

#[test]
fn the_socket_is_private_and_goes_with_its_server() {
    let mut fabric = Served::new("ft2:4");
    let mode = fs::metadata(fabric.socket()).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_has(
        &sim(&fabric.socket()).arg("ft2:4").fails_with(1),
        "another server",
    );
    fabric.process.terminate().expect(0);
    assert!(!fabric.socket().exists());
}

#[test]
fn a_dead_servers_socket_is_replaced_and_a_file_is_not() {
    let mut fabric = Served::new("ft2:4");
    fabric.process.kill();
    sim(&fabric.socket())
        .args(["ft2:4", "--do", "quit"])
        .succeeds();
    fs::write(fabric.socket(), "notes").unwrap();
    assert_has(
        &sim(&fabric.socket()).arg("ft2:4").fails_with(1),
        "not a socket",
    );
    assert_eq!(fs::read_to_string(fabric.socket()).unwrap(), "notes");
}

#[test]
fn a_script_is_obeyed_however_it_was_saved() {
    let mut fabric = Served::new("ft2:4");
    let script = "\u{FEFF}# Two cables\r\n\r\nPULL  leaf0:3\r\nUnlink \"leaf1\"[3]\r\nwait 1ms\r\nloss 5 %\r\nstatus\r\n";
    let said = sim(&fabric.socket())
        .run_with_input(script)
        .expect(0)
        .stdout;
    assert_has(&said, "28 Init, 4 Down");
    assert_has(&said, "loss 0.05");
    fabric
        .process
        .write("restore leaf0:3\ndelay 2ms\nstatus\nquit\n");
    let said = fabric.process.wait().expect(0).stdout;
    assert_has(&said, "30 Init, 2 Down");
    assert_has(&said, "delay 2ms");
}

#[test]
fn a_wrong_command_is_named_and_the_fabric_stays() {
    let fabric = Served::new("ft2:4");
    for (line, cause) in [
        ("pul leaf0:3", "`pul` is not a command"),
        ("pull", "expected `pull NODE:PORT`"),
        ("pull leaf0:9", "no port 9"),
        ("reset leaf9", "no node \"leaf9\""),
        ("connect h0:1 to h0:1", "two different ports"),
        ("loss 5", "from 0 to 1"),
        ("delay 5", "such as 200us"),
        ("wait -1s", "such as 200us"),
    ] {
        let said = sim(&fabric.socket()).run_with_input(format!("\n{line}\npull h0\n"));
        let said = said.expect(1).stderr;
        assert_has(&said, "stdin:2: ");
        assert_has(&said, cause);
    }
    assert_has(&fabric.order("status"), "32 Init");
}

#[test]
#[ignore = "needs libibumad"]
fn a_program_sits_on_the_first_adapter_or_the_named_node() {
    let fabric = Served::new("ft2:4");
    for (node, guid) in [("", "100001"), ("h2", "100005"), ("leaf0", "200000")] {
        assert_has(&list_ports(fabric.attached(&["exec"], node)), guid);
    }
}

#[test]
#[ignore = "needs libibumad"]
fn a_program_runs_on_a_loaded_transport() {
    let mut exec = rsm();
    exec.args(["exec", "--transport", "sim", "--plugin"])
        .arg(plugin("sim"));
    exec.args([
        "--plugin-option",
        "sim.fabric=ft2:4",
        "--plugin-option",
        "sim.node=h2",
    ]);
    assert_has(&list_ports(exec), "100005");
}

#[test]
fn the_programs_status_and_files_are_its_own() {
    let fabric = Served::new("ft2:4");
    let script = "umask 027; echo kept > file; cat file >&2; exit 7";
    assert_eq!(
        fabric.command("", "sh").args(["-c", script]).fails_with(7),
        "kept\n"
    );
    let file = fs::metadata(fabric.folder().join("file")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o640);
}

#[test]
fn exec_names_what_is_missing() {
    let mut fabric = Served::new("ft2:4");
    assert_has(
        &fabric.command("h99", "true").fails_with(1),
        "no node \"h99\"",
    );
    assert_has(
        &fabric.command("", "./absent").fails_with(1),
        "cannot run ./absent",
    );
    assert_has(&rsm().args(["exec", "true"]).fails_with(2), "--socket");
    fabric.process.terminate();
    assert_has(
        &fabric.command("", "true").fails_with(1),
        "start one with `rsm sim",
    );
}

#[test]
fn the_stand_in_is_found_in_the_install_prefix() {
    let fabric = Served::new("ft2:4");
    let scratch = tempfile::tempdir_in(rsm_tests::build_dir()).unwrap();
    let prefix = scratch.path().join("a prefix");
    let install = |source: &Path, folder: &str| {
        let target = prefix.join(folder).join(source.file_name().unwrap());
        fs::create_dir_all(prefix.join(folder)).unwrap();
        fs::hard_link(source, &target).unwrap();
        target
    };
    let mut exec = Command::new(install(&rsm_path(), "bin"));
    exec.args(["exec", "--socket"]).arg(fabric.socket());
    exec.args(["cat", "/proc/self/maps"]);
    let said = exec.fails_with(1);
    assert_has(
        &said,
        "librsm_umad.so, the stand-in for libibumad, is in neither",
    );
    let installed = install(&library("rsm_umad"), "lib/rsm");
    assert_has(&exec.succeeds(), installed.to_str().unwrap());
}

#[test]
fn an_exit_clears_is_sm_on_a_transport_that_has_no_kernel() {
    let mut exec = rsm();
    exec.env("MLX_STAND_IN", "fabric=ft2:4");
    exec.args(["exec", "--transport", "mlx", "--plugin-option"]);
    exec.arg(format!("mlx.directory={}", mlx_libraries().display()));
    exec.args(["bash", "-c", "exec 3< /dev/infiniband/rsm-issm0"]);
    // Only handles are left, which end with the process. IsSM would make four.
    assert_has(&exec.run().expect(0).stderr, "stand-in: 3 outstanding");
}
