//! The binary and the libraries. `cargo test` builds neither for another package's tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// The root of the workspace.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The profile's folder, such as `target/debug`, whether or not all of it is built yet.
pub(crate) fn profile_dir() -> PathBuf {
    let program = env::current_exe().unwrap();
    let folder = program.parent().unwrap();
    if folder.ends_with("deps") || folder.ends_with("examples") {
        folder.parent().unwrap().to_owned()
    } else {
        folder.to_owned()
    }
}

/// The folder that holds `rsm` and the libraries, which the first call brings up to date.
pub fn build_dir() -> &'static Path {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    match BUILT.get_or_init(build) {
        Ok(folder) => folder,
        Err(errors) => panic!("the workspace does not build:\n{errors}"),
    }
}

fn build() -> Result<PathBuf, String> {
    let folder = profile_dir();
    let profile = match folder.file_name().unwrap().to_str().unwrap() {
        "debug" => "dev",
        other => other,
    };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--profile", profile, "--target-dir"]);
    cargo.arg(folder.parent().unwrap()).current_dir(checkout());
    // Build scripts that watch these would run again, now and at the next `cargo test`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(folder)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// The `rsm` binary.
pub fn rsm_path() -> PathBuf {
    build_dir().join("rsm")
}

/// A command that runs `rsm`, untouched by the caller's settings.
pub fn rsm() -> Command {
    let mut command = Command::new(rsm_path());
    for setting in ["RUST_LOG", "NOTIFY_SOCKET", "OSM_CACHE_DIR", "OSM_TMP_DIR"] {
        command.env_remove(setting);
    }
    command.env("RSM_RUNTIME_DIR", build_dir().join("run"));
    command
}

/// A shared library by its name: `library("rsm")` is `librsm.so`.
#[track_caller]
pub fn library(name: &str) -> PathBuf {
    let path = build_dir().join(format!("lib{name}.so"));
    assert!(path.exists(), "the build left no {}", path.display());
    path
}

/// One of our loadable plugins: `umad`, `mlx`, `sim`, `sma` or `class-port-info`.
#[track_caller]
pub fn plugin(name: &str) -> PathBuf {
    library(&format!("rsm_plugin_{}", name.replace('-', "_")))
}
