//! The pid file. Its lock, not its content, shows whether its owner still runs.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process;

use anyhow::bail;

/// Removes the file when it is dropped.
pub(super) struct PidFile {
    path: PathBuf,
    _lock: File,
}

impl PidFile {
    /// Fails only if a running manager holds the file: the fabric matters more than the file.
    pub(super) fn create(path: &Path) -> anyhow::Result<Option<Self>> {
        let mut options = File::options();
        let opened = options.create(true).write(true).truncate(false).open(path);
        if let Ok(Err(TryLockError::WouldBlock)) = opened.as_ref().map(File::try_lock) {
            let owner = fs::read_to_string(path).unwrap_or_default();
            bail!(
                "process {} holds the pid file {}; stop it, or name another file",
                owner.trim(),
                path.display()
            );
        }
        let written = opened.and_then(|mut file| {
            file.set_len(0)?;
            writeln!(file, "{}", process::id())?;
            Ok(file)
        });
        Ok(written
            .inspect_err(|error| {
                log::warn!("cannot write the pid file {}: {error}", path.display())
            })
            .ok()
            .map(|file| Self {
                path: path.to_owned(),
                _lock: file,
            }))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
