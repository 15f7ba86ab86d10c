//! Replacing a file whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// As many symbolic links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// Who may read a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    Owner,
    AsBefore,
}

/// Where `path` leads, even if nothing is there yet.
pub(crate) fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    path
}

/// Writes through any symbolic link. Whenever it is interrupted, the file is wholly old or wholly
/// new, and whoever has the old one open never sees the new text.
pub(crate) fn replace(path: &Path, text: &str, readers: Readers) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A device such as /dev/stdout is not ours to replace.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, text);
    }
    let path = std::path::absolute(link_target(path))?;
    let temporary = path.with_added_extension("rsm-new");
    // One that an interrupted run left may have another mode.
    let _ = fs::remove_file(&temporary);
    let write = || {
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(if readers == Readers::Owner {
                0o600
            } else {
                0o644
            })
            .open(&temporary)?;
        if let Some(old) = &old {
            // Only root may give a file away.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            if readers == Readers::AsBefore {
                file.set_permissions(fs::Permissions::from_mode(old.mode() & 0o777))?;
            }
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&temporary, &path)?;
        path.parent()
            .map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
