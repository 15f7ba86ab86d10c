//! Compiling the tests' C code.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use crate::artefacts::{checkout, profile_dir};
use crate::process::Run;

/// Compiles `source`, a path from the root of the checkout, with warnings as errors and with
/// `include/` on the search path. `flags` follow the source: `-shared -fPIC` make a library.
///
/// The result is kept, and made again when the flags, the source, a C file beside it or a file
/// in `include/` changes.
#[track_caller]
pub fn compile_c(source: &str, flags: &[&str]) -> PathBuf {
    let (source, include) = (checkout().join(source), checkout().join("include"));
    let mut inputs: Vec<PathBuf> = [source.parent().unwrap(), &include]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).into_iter().flatten())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "c" || end == "h"))
        .collect();
    inputs.sort();
    let mut hasher = DefaultHasher::new();
    (&source, flags).hash(&mut hasher);
    for input in inputs {
        fs::read(input).unwrap().hash(&mut hasher);
    }

    let folder = profile_dir().join(format!("c-tests/{:016x}", hasher.finish()));
    let mut built = folder.join(source.file_stem().unwrap());
    if flags.contains(&"-shared") {
        built.set_extension("so");
    }
    if !built.exists() {
        fs::create_dir_all(&folder).unwrap();
        // Tests that compile at the same moment must not see each other's half-written file.
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        let output = scratch.path().join("output");
        Command::new("cc")
            .args(["-O2", "-Wall", "-Wextra", "-Werror", "-I"])
            .args([&include, &source])
            .arg("-o")
            .arg(&output)
            .args(flags)
            .succeeds();
        fs::rename(output, &built).unwrap();
    }
    built
}
