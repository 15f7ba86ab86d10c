//! Loading from disk, and loading again.

use std::fs;
use std::path::PathBuf;

use rsm_config::{Config, Policy, Texts};
use rsm_wire::{Guid, PKey};
use tempfile::TempDir;

use crate::options::flags;
use crate::{findings, host};

fn file(text: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file.conf");
    fs::write(&path, text).unwrap();
    (folder, path)
}

#[test]
fn a_bad_or_missing_partition_file_fails_a_start_and_a_reload() {
    let (_folder, path) = file("red=0x10 : 0x1=full;\n");
    let flags = flags(&format!("-P {}", path.display()));
    let running = flags.load().unwrap();
    assert_eq!(running.keys_for(&host(1)), [PKey(0x7FFF), PKey(0x8010)]);

    fs::write(&path, "red=0x10 : 0x1=full;\nblue=0x11 : 0xZZ;\n").unwrap();
    let error = flags.reload(&running).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("{}:2: ", path.display())),
        "{error}"
    );
    assert_eq!(flags.load().unwrap_err(), error);

    fs::remove_file(&path).unwrap();
    assert!(
        flags
            .reload(&running)
            .unwrap_err()
            .to_string()
            .contains("cannot read the partitions")
    );
    assert!(flags.load().is_err());
}

#[test]
fn a_reload_keeps_flags_and_what_needs_a_restart() {
    let (_folder, path) = file("lmc 1\nsweep_interval 5\nsm_priority 2\n");
    let flags = flags(&format!("-F {} -p 9", path.display()));
    let running = flags.load().unwrap();
    fs::write(&path, "lmc 2\nsweep_interval 6\nsm_priority 3\n").unwrap();
    let next = flags.reload(&running).unwrap();
    assert_eq!(
        (
            next.config.lmc,
            next.config.sweep_interval,
            next.config.sm_priority
        ),
        (1, 6, 9)
    );
    assert_eq!(findings(&next), ["a restart is needed to change lmc"]);
}

#[test]
fn one_load_reports_the_faults_of_every_file() {
    let ((_a, options), (_b, partitions)) = (file("lmc 9\n"), file("a=1 : nobody;\n"));
    let error = flags(&format!(
        "-F {} -P {}",
        options.display(),
        partitions.display()
    ))
    .load()
    .unwrap_err();
    assert_eq!(error.findings.len(), 2, "{error}");
}

#[test]
fn a_missing_list_is_only_a_warning() {
    let policy = flags("-Q -Y /nonexistent/qos -a /nonexistent/roots -U /nonexistent/lfts")
        .load()
        .unwrap();
    assert_eq!(policy.findings.len(), 3);
    assert!(
        findings(&policy)
            .iter()
            .all(|said| said.ends_with("going on without it"))
    );
}

#[test]
fn a_file_that_is_no_text_or_too_large_is_refused() {
    let (_folder, path) = file(
        "lmc 2\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let refusal = || {
        flags(&format!("-F {}", path.display()))
            .load()
            .unwrap_err()
            .to_string()
    };
    assert!(refusal().contains("save it as UTF-8"));
    fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
    assert!(refusal().contains("limit of 1 MiB"));
}

#[test]
fn lists_of_nodes_keep_their_good_lines() {
    let texts = Texts {
        node_names: "Our switches\n0x1 \"leaf #1\" # top\n0X2\tspine one # bare\n0x1 \"again\"\n0x3\n",
        root_guids: "0x10 spine0\n0002c90300001234\n0002:c903:0000:1235\n17,\nspine3\n",
        ..Texts::default()
    };
    let policy = Policy::from_texts(Config::default(), &texts).unwrap();
    let names = [
        (Guid(1), "leaf #1".to_owned()),
        (Guid(2), "spine one".to_owned()),
    ];
    assert_eq!(policy.node_names, names.into());
    assert_eq!(
        policy.root_guids,
        [0x10, 0x0002_C903_0000_1234, 0x0002_C903_0000_1235, 17].map(Guid)
    );
    let lines: Vec<_> = policy
        .findings
        .iter()
        .filter_map(|found| found.line)
        .collect();
    assert_eq!(lines, [1, 4, 5, 5]);
}

#[test]
fn a_root_files_line_is_read_whole_or_named() {
    let texts = Texts {
        root_guids: "0x101, 0x102\n0x103,0x104 spines, both\n0x105 0x106\n0107\n",
        ..Texts::default()
    };
    let policy = Policy::from_texts(Config::default(), &texts).unwrap();
    assert_eq!(
        policy.root_guids,
        [0x101, 0x102, 0x103, 0x104, 0x105].map(Guid)
    );
    let said = findings(&policy);
    assert!(
        said.len() == 2
            && said[0].contains(":3: `0x106` is a remark")
            && said[1].contains(":4: `0107` has no 0x"),
        "{said:?}"
    );
}
