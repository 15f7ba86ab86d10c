//! The last line of a manager that dies inside a plugin.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rsm_tests::{Run, compile_c, rsm};

#[test]
fn a_crash_names_the_plugin_and_the_callback() {
    let library = compile_c("tests/plugins/fatal.c", &["-shared", "-fPIC"]);
    for (callback, deed, words, signal) in [
        (
            "on_event",
            "pointer",
            "used a bad pointer (SIGSEGV)",
            Some(libc::SIGSEGV),
        ),
        (
            "on_event",
            "overflow",
            "used a bad pointer (SIGSEGV)",
            Some(libc::SIGSEGV),
        ),
        (
            "on_event",
            "abort",
            "aborted (SIGABRT)",
            Some(libc::SIGABRT),
        ),
        ("on_event", "exit", "called exit", None),
        ("create", "abort", "aborted (SIGABRT)", Some(libc::SIGABRT)),
        ("rsm_plugin_v1", "exit", "called exit", None),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = rsm();
        command
            .args(["--sim", "ft2:4", "-f", "log", "--plugin"])
            .arg(&library);
        command
            .env("FATAL", format!("{callback} {deed}"))
            .current_dir(&folder);
        let ended = command.start().wait();
        assert_eq!(
            (ended.status.signal(), ended.status.code()),
            (signal, signal.is_none().then_some(1))
        );
        // A start that fails leaves the log alone.
        let log = match callback {
            "on_event" => fs::read_to_string(folder.path().join("log")).unwrap(),
            _ => ended.stderr,
        };
        let last = log.lines().last().unwrap_or_default();
        assert!(last.contains(library.to_str().unwrap()), "{log}");
        assert!(last.contains(&format!("{words} in `{callback}`")), "{log}");
    }
}
