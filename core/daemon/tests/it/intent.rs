//! The store for intent.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rsm_daemon::intent::{Cause, FILE, Intent, Record};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Job {
    round: u32,
    hosts: String,
}

impl Record for Job {
    const KIND: &str = "job";
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Drain;

impl Record for Drain {
    const KIND: &str = "drain";
}

fn job(round: u32) -> Job {
    let hosts = "gpu001,'\"\0".repeat(500);
    Job { round, hosts }
}

#[test]
fn a_change_is_kept_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("state");
    for place in [None, Some(&*folder)] {
        let intent = Intent::open(place).unwrap();
        assert!(intent.list::<Job>().unwrap().is_empty() && !folder.exists());
        intent
            .change(|change| change.put("a", &job(1)).and(change.put("a", &Drain)))
            .unwrap();
        let failed = intent.change(|change| {
            assert!(change.remove::<Job>("a")? && !change.remove::<Job>("b")?);
            Err::<(), _>(Cause::Foreign)
        });
        assert!(failed.is_err());
        assert_eq!(intent.list().unwrap(), [("a".into(), job(1))].into());
    }
    let again = Intent::open(Some(&folder)).unwrap();
    assert_eq!(again.list().unwrap(), [("a".into(), Drain)].into());
    let mode = fs::metadata(folder.join(FILE))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn format_1_opens_and_no_file_of_another_kind_is_touched() {
    let folder = tempfile::tempdir().unwrap();
    let (file, open) = (folder.path().join(FILE), || {
        Intent::open(Some(folder.path()))
    });
    let run = |sql| Connection::open(&file).unwrap().execute_batch(sql).unwrap();
    let refusal = || {
        let before = fs::read(&file).unwrap();
        let error = open().err().unwrap();
        assert_eq!(fs::read(&file).unwrap(), before);
        error.cause
    };
    run(
        "CREATE TABLE log (term INTEGER NOT NULL, nonce INTEGER NOT NULL, sequence INTEGER NOT NULL,
             key BLOB PRIMARY KEY, body BLOB, ends_at INTEGER, origin_term INTEGER NOT NULL,
             origin_nonce INTEGER NOT NULL, origin_sequence INTEGER NOT NULL) STRICT, WITHOUT ROWID;
         CREATE TABLE terms (term INTEGER, nonce INTEGER, sequence INTEGER NOT NULL, is_floor INTEGER,
             PRIMARY KEY (is_floor, term, nonce)) STRICT, WITHOUT ROWID;
         INSERT INTO terms VALUES (1, 77, 2, 0);
         INSERT INTO log VALUES (1, 77, 1, x'00647261696e007370696e6530', CAST('null' AS BLOB), NULL, 1, 77, 1),
             (1, 77, 2, x'00647261696e007370696e6531', NULL, NULL, 1, 77, 2);",
    );
    assert!(matches!(refusal(), Cause::Foreign));
    run("PRAGMA application_id = 0x72736d49; PRAGMA user_version = 1");
    assert_eq!(
        open().unwrap().list().unwrap(),
        [("spine0".into(), Drain)].into()
    );
    run("PRAGMA user_version = 99");
    assert!(matches!(refusal(), Cause::Newer(99)));
    fs::write(&file, "spine0\n".repeat(100)).unwrap();
    assert!(matches!(refusal(), Cause::Database(_)));
}

/// The test runs itself as the writer. Each change rewrites every record.
#[test]
fn kill_9_loses_no_change_that_returned_and_leaves_no_half() {
    const WRITE_TO: &str = "RSM_TEST_WRITE_INTENT_TO";
    const RECORDS: usize = 40;
    if let Some(folder) = env::var_os(WRITE_TO) {
        let intent = Intent::open(Some(Path::new(&folder))).unwrap();
        for round in 0..u32::MAX {
            let mut names = (0..RECORDS).map(|number| number.to_string());
            intent
                .change(|change| names.try_for_each(|name| change.put(&name, &job(round))))
                .unwrap();
            println!("\nstored {round}");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    for delay in 0..30 {
        let mut writer = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "kill_9_loses"])
            .env(WRITE_TO, folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut rounds =
            lines.filter_map(|line| line.ok()?.strip_prefix("stored ")?.parse::<u32>().ok());
        let first = rounds.next().unwrap();
        thread::sleep(Duration::from_micros(delay * 700));
        writer.kill().unwrap();
        writer.wait().unwrap();
        let returned = rounds.last().unwrap_or(first);

        let jobs = Intent::open(Some(folder.path()))
            .unwrap()
            .list::<Job>()
            .unwrap();
        let round = jobs["0"].round;
        assert!(
            [returned, returned + 1].contains(&round),
            "{round} after {returned}"
        );
        assert!(jobs.len() == RECORDS && jobs.values().all(|found| *found == job(round)));
    }
}
