//! librsm as C programs meet it. The cases themselves are in `tests/capi`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rsm_tests::{Lab, PATIENCE, Run, build_dir, checkout, compile_c, library};
use tempfile::TempDir;

/// A folder to run in, which holds the library under its soname.
fn folder_with_librsm() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(library("rsm"), folder.path().join("librsm.so.1")).unwrap();
    folder
}

fn in_folder(folder: &TempDir, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .current_dir(folder)
        .env("LD_LIBRARY_PATH", folder.path());
    command.env_remove("RUST_LOG").env_remove("OSM_CACHE_DIR");
    command
}

fn compile(source: &str) -> PathBuf {
    compile_c(
        source,
        &["-pthread", "-ldl", library("rsm").to_str().unwrap()],
    )
}

fn run_cases(name: &str, wrapper: &[&str]) {
    let program = compile(&format!("tests/capi/{name}.c"));
    let folder = folder_with_librsm();
    let service = compile_c("c-examples/service.c", &["-shared", "-fPIC"]);
    fs::copy(service, folder.path().join("service.so")).unwrap();
    let mut cases = in_folder(&folder, "env").args(wrapper).arg(program).start();
    assert_eq!(cases.wait_within(PATIENCE * 3).expect(0).stdout, "passed\n");
}

#[test]
fn ports() {
    run_cases("ports", &[]);
}

#[test]
fn mads() {
    run_cases("mads", &[]);
}

#[test]
fn engine() {
    run_cases("engine", &[]);
}

#[test]
fn events() {
    run_cases("events", &[]);
}

#[test]
fn a_transport_built_with_the_header_of_any_release_carries_an_engine() {
    let receiver = compile_c("c-examples/receiver.c", &["-shared", "-fPIC"]);
    for release in fs::read_dir(checkout().join("tests/frozen")).unwrap() {
        let header = release.unwrap().path().join("rsm.h");
        let flags = [
            "-shared",
            "-fPIC",
            "-pthread",
            "-include",
            header.to_str().unwrap(),
        ];
        let (transport, folder) = (
            compile_c("c-examples/transport.c", &flags),
            folder_with_librsm(),
        );
        let mut greet = in_folder(&folder, compile("c-examples/greet.c"));
        let said = greet
            .arg("loopback")
            .args([&transport, &receiver])
            .succeeds();
        assert!(said.contains("welcome, LID 1"), "{said}");
    }
}

#[test]
fn toolkit() {
    run_cases("toolkit", &[]);
}

#[test]
#[ignore = "needs libibmad and OpenSM's headers"]
fn the_fields_are_those_of_libibmad_and_opensm() {
    let flags = ["-libmad", "-I/usr/include/infiniband"];
    let said = Command::new(compile_c("tests/capi/fields.c", &flags)).succeeds();
    assert_eq!(said, "passed\n");
}

#[test]
fn manager() {
    run_cases("manager", &[]);
}

#[test]
#[ignore = "needs make and valgrind"]
fn the_examples_pass_under_valgrind() {
    let out = tempfile::tempdir().unwrap();
    let mut make = in_folder(&out, "make");
    make.arg("-C")
        .arg(checkout().join("c-examples"))
        .arg("valgrind");
    make.arg(format!("BUILT={}", build_dir().display()))
        .arg(format!("OUT={}", out.path().display()));
    let said = make.start().wait_within(PATIENCE * 5).expect(0).stdout;
    assert!(said.contains("ok: ./sa_query"), "{said}");
}

#[test]
#[ignore = "needs valgrind"]
fn messages_and_wrappers_pass_under_valgrind() {
    let valgrind = [
        "valgrind",
        "-q",
        "--error-exitcode=99",
        "--fair-sched=yes",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
    ];
    run_cases("mads", &valgrind);
    run_cases("engine", &valgrind);
    run_cases("toolkit", &valgrind);
}

/// The header's functions, each with its result type and its parameters.
fn declared() -> Vec<(String, String, Vec<String>)> {
    let header = fs::read_to_string(checkout().join("include/rsm.h")).unwrap();
    let block = header
        .split_once("extern \"C\" {")
        .unwrap()
        .1
        .split_once("}  // extern")
        .unwrap()
        .0;
    let declarations = block
        .split("*/")
        .skip(1)
        .map(|piece| piece.split_once(");").unwrap().0);
    let parse = |declaration: &str| {
        let (head, parameters) = declaration.trim().split_once('(').unwrap();
        let (result, name) = head.split_at(head.find("rsm_").unwrap());
        let parameters = parameters
            .split(',')
            .map(str::trim)
            .filter(|parameter| *parameter != "void");
        (
            result.trim().to_owned(),
            name.to_owned(),
            parameters.map(str::to_owned).collect(),
        )
    };
    declarations.map(parse).collect()
}

#[test]
fn the_library_has_its_soname_and_exports_what_the_header_declares() {
    let symbols = Command::new("nm")
        .args(["-D", "--defined-only", "-j"])
        .arg(library("rsm"))
        .succeeds();
    let declared: BTreeSet<_> = declared().into_iter().map(|(_, name, _)| name).collect();
    assert_eq!(
        symbols.lines().map(str::to_owned).collect::<BTreeSet<_>>(),
        declared
    );
    let dynamic = Command::new("readelf")
        .arg("-d")
        .arg(library("rsm"))
        .succeeds();
    assert!(
        dynamic.contains("[librsm.so.1]") && dynamic.contains("NODELETE"),
        "{dynamic}"
    );
}

/// Calls each function once for each of its pointers, with that one NULL and the others good.
#[test]
fn every_null_is_an_error_that_names_the_argument() {
    let mut calls = String::new();
    for (result, name, parameters) in declared() {
        let argument = |parameter: &String| {
            let words: Vec<_> = parameter.split([' ', '*']).collect();
            let (stars, name) = (parameter.matches('*').count(), words[words.len() - 1]);
            let good = match (stars, name) {
                (0, "len" | "capacity") => "256",
                (0, "callback" | "completed") => "(void *)abort",
                (0, _) => "0",
                (1, "context" | "port" | "engine" | "manager") => name,
                _ if parameter.contains("char") => "\"1\"",
                _ => "room",
            };
            (
                name.to_owned(),
                good.to_owned(),
                (stars > 0 && name != "user") || name == "callback",
            )
        };
        let arguments: Vec<_> = parameters.iter().map(argument).collect();
        for (null, ..) in arguments.iter().filter(|(_, _, is_pointer)| *is_pointer) {
            let list: Vec<_> = arguments
                .iter()
                .map(|(name, good, _)| if name == null { "NULL" } else { good })
                .collect();
            let call = format!("{name}({})", list.join(", "));
            calls += &match (&*result, &*name, &**null) {
                ("void", ..) => format!("{call};\n"),
                (_, "rsm_engine_register", "state") => continue,
                _ => format!("FAILS({call}, RSM_ERROR_INVALID, \"`{null}` is NULL\");\n"),
            };
        }
    }
    assert!(calls.lines().count() > 100, "{calls}");
    let folder = folder_with_librsm();
    fs::write(folder.path().join("calls.h"), calls).unwrap();
    let mut cc = in_folder(&folder, "cc");
    cc.arg(checkout().join("tests/capi/nulls.c"))
        .arg("-I")
        .arg(checkout().join("include"));
    cc.args(["-I.", "librsm.so.1", "-o", "nulls"]).succeeds();
    in_folder(&folder, folder.path().join("nulls")).succeeds();
}

fn version_through(compiler: &str, flags: &[&str]) {
    let folder = folder_with_librsm();
    let source = "#include <rsm.h>\n#include <rsm.h>\n#include <rsm_mad.h>\n#include <stdio.h>\n\
        static const char *const layout[] = RSM_LAYOUT;\n\
        int main(void) { puts(rsm_version()); return rsm_version_level() != RSM_VERSION_LEVEL || !layout[0]; }\n";
    let mut compile = in_folder(&folder, compiler);
    compile
        .args(flags)
        .args(["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-I"])
        .arg(checkout().join("include"));
    compile
        .args(["-", "-x", "none", "librsm.so.1", "-o", "version"])
        .run_with_input(source)
        .expect(0);
    let version = in_folder(&folder, folder.path().join("version")).succeeds();
    assert_eq!(version.trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_header_is_strict_c99() {
    version_through("cc", &["-std=c99", "-x", "c"]);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_header_is_cplusplus() {
    version_through("c++", &["-std=c++11", "-x", "c++"]);
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn the_examples_work_through_libibumad_and_against_opensm() {
    let (lab, folder) = (Lab::new("ft2:4"), folder_with_librsm());
    let run = |host, example: &str| {
        let mut command = lab.command(host, compile(&format!("c-examples/{example}.c")));
        command
            .env("LD_LIBRARY_PATH", folder.path())
            .arg("umad")
            .succeeds()
    };
    let found = run("h0", "discover");
    assert!(
        found.ends_with("6 switches, 8 hosts, 0 left out\n"),
        "{found}"
    );
    assert!(run("h0", "manager").contains("the subnet is up"));
    assert!(lab.check(&[]).sound);
    let mut opensm = lab.opensm("h0", "", &[]);
    opensm.wait_up();
    let answers = run("h5", "sa_query");
    assert!(answers.ends_with("14 records, 14 paths\n"), "{answers}");
}
