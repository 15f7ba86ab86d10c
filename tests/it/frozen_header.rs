//! Today's header keeps every promise of each released one in `tests/frozen`. The layout text is
//! part of the header.

use std::collections::BTreeSet;
use std::fs;

use rsm_tests::checkout;

/// Each constant, function, type and line of the layout text; and each field with all before it.
fn promises(header: &str) -> BTreeSet<String> {
    let mut pieces = header.split("/*");
    let start = pieces.next().unwrap().to_owned();
    let code = pieces.fold(start, |code, piece| {
        code + piece.split_once("*/").unwrap().1
    });
    let (mut promises, mut declarations) = (BTreeSet::new(), String::new());
    for line in code.lines().map(str::trim) {
        if line.starts_with("#define RSM_VERSION")
            || line.contains("extern \"C\"")
            || line == "NULL }"
        {
            continue;
        }
        if line.starts_with("#define") || line.starts_with('"') {
            promises.insert(line.to_owned());
        } else if !line.starts_with('#') {
            declarations.extend([line, " "]);
        }
    }
    let (mut so_far, mut in_struct) = (String::new(), false);
    for part in declarations.split_inclusive(';') {
        so_far.extend(part.split_whitespace().flat_map(|word| [word, " "]));
        let ends_struct = part.contains('}');
        in_struct = (in_struct || part.contains('{')) && !ends_struct;
        let may_grow = ends_struct && so_far.contains("{ size_t size;");
        if !may_grow {
            promises.insert(so_far.clone());
        }
        if !in_struct {
            so_far.clear();
        }
    }
    promises
}

fn broken(released: &str, present: &str) -> Vec<String> {
    promises(released)
        .difference(&promises(present))
        .cloned()
        .collect()
}

fn present() -> String {
    fs::read_to_string(checkout().join("include/rsm.h")).unwrap()
}

#[test]
fn no_released_promise_is_broken() {
    let releases: Vec<_> = fs::read_dir(checkout().join("tests/frozen"))
        .unwrap()
        .collect();
    let this = concat!(
        env!("CARGO_PKG_VERSION_MAJOR"),
        ".",
        env!("CARGO_PKG_VERSION_MINOR")
    );
    assert!(checkout().join("tests/frozen").join(this).exists());
    for release in releases {
        let path = release.unwrap().path().join("rsm.h");
        let broken = broken(&fs::read_to_string(&path).unwrap(), &present());
        assert!(
            broken.is_empty(),
            "include/rsm.h no longer has, from {}: {broken:#?}",
            path.display()
        );
    }
}

#[test]
fn only_additions_pass() {
    let header = present();
    for (old, new, passes) in [
        (
            "} RsmRequest;",
            "uint64_t later;\n} RsmRequest;\nvoid rsm_later(void);\n#define RSM_LATER 1",
            true,
        ),
        ("} RsmAddress;", "uint64_t later;\n} RsmAddress;", false),
        (
            "uint64_t time_ns;",
            "uint64_t later; uint64_t time_ns;",
            false,
        ),
        ("uint8_t notice[80];", "", false),
        ("RSM_ERROR_BUSY 5", "RSM_ERROR_BUSY 50", false),
        ("uint32_t index);", "uint64_t index);", false),
        ("RsmPeer.lid: u16", "RsmPeer.lid: u32", false),
    ] {
        assert!(header.contains(old), "{old}");
        assert_eq!(
            broken(&header, &header.replace(old, new)).is_empty(),
            passes,
            "{new}"
        );
    }
}
