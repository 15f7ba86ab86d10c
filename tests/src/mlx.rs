//! The stand-in for Mellanox's libraries, under the names that the `mlx` transport looks for.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::{build_dir, library};

/// A folder that holds `libvapi.so` and `libib_mgt.so`. `tests/mlx-stand-in` lists their options.
pub fn mlx_libraries() -> PathBuf {
    let folder = build_dir().join("mellanox");
    fs::create_dir_all(&folder).unwrap();
    let stand_in = PathBuf::from("..").join(library("mlx_stand_in").file_name().unwrap());
    for name in ["libvapi.so", "libib_mgt.so"] {
        if let Err(error) = symlink(&stand_in, folder.join(name)) {
            assert_eq!(error.kind(), ErrorKind::AlreadyExists, "{error}");
        }
    }
    folder
}
