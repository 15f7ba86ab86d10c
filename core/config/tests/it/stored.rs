use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::{env, fs};

use rsm_config::{Key, Stored};
use rsm_wire::{Guid, Lid};

/// State in which every entry shows its generation.
fn generation(number: u16) -> Stored {
    let guids = (1..=500).map(|index| (Guid(index.into()), index + number));
    Stored {
        lids: guids
            .clone()
            .map(|(guid, lid)| (guid, (Lid(lid), Lid(lid))))
            .collect(),
        m_keys: guids
            .map(|(guid, _)| (guid, Key::new(number.into())))
            .collect(),
    }
}

fn loaded(name: &str, text: &str) -> (Stored, Vec<usize>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    let (stored, warnings) = Stored::load(folder.path());
    (
        stored,
        warnings.iter().filter_map(|warning| warning.line).collect(),
    )
}

#[test]
fn saved_state_is_in_opensms_form_and_keys_are_private() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("cache");
    assert_eq!(Stored::load(&folder), (Stored::default(), vec![]));
    let stored = Stored {
        lids: [(Guid(0x10_0003), (Lid(4), Lid(7)))].into(),
        m_keys: [(Guid(0x10_0003), Key::new(0xABC))].into(),
    };
    stored.save(&folder).unwrap();
    let text = |name| fs::read_to_string(folder.join(name)).unwrap();
    assert_eq!(text("guid2lid"), "0x0000000000100003 0x0004 0x0007\n\n");
    assert_eq!(
        text("guid2mkey"),
        "0x0000000000100003 0x0000000000000abc\n\n"
    );
    assert_eq!(
        fs::metadata(folder.join("guid2mkey"))
            .unwrap()
            .permissions()
            .mode()
            & 0o77,
        0
    );
    assert_eq!(Stored::load(&folder), (stored, vec![]));
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_lines_and_no_part_of_one() {
    let lids = "0x0000000000000001 0x0001 0x0001\n\n0x0000000000000002 0x0110 0x0113\n\n";
    for end in 34..lids.len() {
        let (stored, _) = loaded("guid2lid", &lids[..end]);
        assert_eq!(stored.lids.get(&Guid(1)), Some(&(Lid(1), Lid(1))));
        assert_eq!(
            stored.lids.get(&Guid(2)),
            (end >= 66).then_some(&(Lid(0x110), Lid(0x113)))
        );
    }
    let keys = "0x0000000000000001 0x0000000000000007\n\n0x0000000000000002 0x1122334455667788\n\n";
    for end in 39..keys.len() {
        let (stored, _) = loaded("guid2mkey", &keys[..end]);
        assert_eq!(stored.m_keys.get(&Guid(1)), Some(&Key::new(7)));
        assert_eq!(
            stored.m_keys.get(&Guid(2)),
            (end >= 76).then_some(&Key::new(0x1122_3344_5566_7788))
        );
    }
}

#[test]
fn lines_that_clash_or_make_no_sense_are_left_out() {
    let text = "0x1 0x4 0x7\r\n0x2 0x7 0x7\n0x1 0x9 0x9\n0x3 0xc000 0xc000\n0x4 0 0\n\0\0\0\n0X5\t0X000A 0X000A";
    let (stored, lines) = loaded("guid2lid", text);
    assert_eq!(
        stored.lids,
        [(Guid(1), (Lid(4), Lid(7))), (Guid(5), (Lid(10), Lid(10)))].into()
    );
    assert_eq!(lines, [2, 3, 4, 5, 6]);
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    generation(1).save(folder.path()).unwrap();
    fs::create_dir(folder.path().join("guid2lid.rsm-new")).unwrap();
    assert!(generation(2).save(folder.path()).is_err());
    assert_eq!(Stored::load(folder.path()).0.lids, generation(1).lids);
}

#[test]
fn state_is_written_through_links_even_if_their_targets_are_gone() {
    let parent = tempfile::tempdir().unwrap();
    let at = |name| parent.path().join(name);
    symlink("real", at("cache")).unwrap();
    generation(1).save(&at("cache")).unwrap();
    assert!(!generation(1).is_missing_from(&at("cache")));
    for name in ["guid2lid", "guid2mkey"] {
        let link = at("real").join(name);
        fs::remove_file(&link).unwrap();
        symlink(format!("../{name}"), &link).unwrap();
        assert!(generation(1).is_missing_from(&at("cache")));
        generation(2).save(&at("cache")).unwrap();
        assert!(link.is_symlink());
    }
    assert_eq!(Stored::load(parent.path()), (generation(2), vec![]));
}

#[test]
fn state_survives_a_kill_at_any_moment() {
    const FOLDER: &str = "RSM_TEST_SAVE_UNTIL_KILLED";
    if let Some(folder) = env::var_os(FOLDER) {
        let generations = [generation(0), generation(1)];
        // Once the parent has gone, printing fails and ends this process.
        for stored in generations.iter().cycle() {
            stored.save(folder.as_ref()).unwrap();
            println!("saved");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let assert_whole = || {
        let (stored, warnings) = Stored::load(folder.path());
        assert_eq!(warnings, []);
        assert!((0..2).any(|number| stored.lids == generation(number).lids));
        assert!((0..2).any(|number| stored.m_keys == generation(number).m_keys));
    };
    for round in 0..24 {
        let mut child = Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                "stored::state_survives_a_kill_at_any_moment",
                "--nocapture",
            ])
            .env(FOLDER, folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("saved")));
        // Reading meanwhile also moves the kill to another point of the save.
        (0..round % 4).for_each(|_| assert_whole());
        child.kill().unwrap();
        child.wait().unwrap();
        assert_whole();
    }
}
