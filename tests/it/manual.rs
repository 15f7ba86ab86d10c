//! The README and the manual: their commands run, and their links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rsm_tests::{Run, build_dir, checkout, dead_links};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(checkout().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = docs
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect();
    pages.push(checkout().join("README.md"));
    pages.sort();
    pages
}

/// The page with all but its `sh` blocks blanked, so that the shell's line numbers are the page's.
fn script(page: &str) -> String {
    let mut indent = None;
    let lines = page.lines().map(|line| match (indent, line.trim()) {
        (None, "```sh") => {
            indent = line.find('`');
            ""
        }
        (None, _) => "",
        (Some(_), "```") => {
            indent = None;
            ""
        }
        (Some(indent), _) => line.get(indent..).unwrap_or_default(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Runs a script in an empty folder, as an operator with rsm installed to `prefix` would.
fn run(script: &str, prefix: &Path) -> Result<(), String> {
    // Whatever a page leaves running in the background ends with it.
    const SETUP: &str = r#"trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; "#;
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let path = env::var_os("PATH").unwrap();
    let path = std::iter::once(prefix.join("bin")).chain(env::split_paths(&path));
    let finished = Command::new("bash")
        .args(["-e", "-c", &format!("{SETUP}{script}")])
        .current_dir(&folder)
        .env("PATH", env::join_paths(path).unwrap())
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
        .env("LD_LIBRARY_PATH", prefix.join("lib"))
        .env("RSM_RUNTIME_DIR", runtime.path())
        .env("OSM_CACHE_DIR", runtime.path())
        .env_remove("NOTIFY_SOCKET")
        .env_remove("RUST_LOG")
        .run();
    if finished.status.success() {
        Ok(())
    } else {
        Err(finished.stderr)
    }
}

#[test]
fn a_failing_command_fails_its_page_at_its_line() {
    let page = "```console\n$ false\n```\n```sh\nname=bash\n```\n\n- A step:\n  ```sh\n  $name --version\n  $name --no-such-flag\n  true\n  ```\n";
    let said = run(&script(page), checkout()).unwrap_err();
    assert!(said.contains("failed at line 11"), "{said}");
}

#[test]
#[ignore = "needs opensm, infiniband-diags and the other programs that the manual shows"]
fn every_sh_block_runs() {
    let prefix = tempfile::tempdir().unwrap();
    let mut install = Command::new(checkout().join("packaging/install"));
    install
        .arg("--from")
        .args([build_dir(), prefix.path()])
        .env_remove("DESTDIR")
        .succeeds();
    let mut failures = String::new();
    let mut ran = 0;
    for page in pages() {
        let script = script(&fs::read_to_string(&page).unwrap());
        if !script.trim().is_empty() {
            ran += 1;
            if let Err(said) = run(&script, prefix.path()) {
                failures += &format!("\n== {}\n{said}", page.display());
            }
        }
    }
    assert!(ran > 0 && failures.is_empty(), "{failures}");
}

#[test]
fn every_link_leads_somewhere() {
    assert_eq!(dead_links(pages()), [""; 0]);
}
