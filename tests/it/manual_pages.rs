//! The manual pages and shell completions that packages install.

use std::process::Command;

use rsm_tests::{Run, rsm};

#[test]
fn each_command_gets_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    rsm().args(["man", "--out"]).arg(folder.path()).succeeds();
    let page = std::fs::read_to_string(folder.path().join("rsm.1")).unwrap();
    assert_eq!(page, rsm().arg("man").succeeds());
    assert!(page.contains("InfiniBand subnet manager"), "{page}");
    assert!(folder.path().join("rsm-completions.1").exists());
    for section in ["FILES", "\"EXIT STATUS\"", "EXAMPLES"] {
        assert!(page.contains(&format!("\n.SH {section}\n")), "{section}");
    }
}

#[test]
fn the_examples_that_need_no_fabric_run() {
    let page = rsm().arg("man").succeeds().replace("\\-", "-");
    let examples = page.lines().filter_map(|line| line.strip_prefix(".B rsm "));
    let simulated = Vec::from_iter(examples.filter(|words| words.contains(" ft")));
    assert!(!simulated.is_empty());
    for words in simulated {
        rsm().args(words.split(' ')).succeeds();
    }
}

#[test]
fn bash_completes_a_command() {
    let script = rsm().args(["completions", "bash"]).succeeds();
    let ask = "COMP_WORDS=(rsm comp); COMP_CWORD=1; _rsm rsm comp rsm; echo \"${COMPREPLY[@]}\"";
    let answer = Command::new("bash").run_with_input(format!("{script}\n{ask}\n"));
    assert_eq!(answer.expect(0).stdout, "completions\n");
}
