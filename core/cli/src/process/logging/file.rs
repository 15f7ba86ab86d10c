//! The log file, with its size limit.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) struct LogFile {
    path: PathBuf,
    writer: BufWriter<File>,
    size: u64,
}

impl LogFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self {
            path: path.to_owned(),
            size: file.metadata()?.len(),
            writer: BufWriter::new(file),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the path again, after another program moved the file away.
    pub(super) fn reopen(&mut self) -> io::Result<()> {
        let _ = self.writer.flush();
        *self = Self::open(&self.path)?;
        Ok(())
    }

    fn has_moved(&self) -> bool {
        let identity =
            |file: io::Result<fs::Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
        identity(fs::metadata(&self.path)) != identity(self.writer.get_ref().metadata())
    }

    pub(crate) fn erase(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        if self.writer.get_ref().metadata()?.is_file() {
            self.writer.get_ref().set_len(0)?;
        }
        self.size = 0;
        Ok(())
    }

    pub(super) fn append(&mut self, line: &[u8], limit: Option<u64>) -> io::Result<()> {
        // logrotate's rule for this path signals only opensm. Until a new file can be made, the
        // moved one serves.
        if self.writer.buffer().is_empty() && self.has_moved() {
            let _ = self.reopen();
        }
        let overflows = |size: u64| limit.is_some_and(|limit| size + line.len() as u64 > limit);
        if overflows(self.size) {
            // Another program may have emptied the file meanwhile, and a device has no size.
            self.writer.flush()?;
            self.size = self.writer.get_ref().metadata()?.len();
            if self.size > 0 && overflows(self.size) {
                self.rotate()?;
            }
        }
        self.writer.write_all(line)?;
        self.size += line.len() as u64;
        Ok(())
    }

    /// Keeps the full file as `FILE.1`. Where the folder forbids that, the limit still holds.
    fn rotate(&mut self) -> io::Result<()> {
        match fs::rename(&self.path, self.path.with_added_extension("1")) {
            Ok(()) => self.reopen(),
            Err(_) => self.erase(),
        }
    }

    /// Returns whether there was anything to write.
    pub(super) fn flush(&mut self) -> io::Result<bool> {
        let waiting = !self.writer.buffer().is_empty();
        self.writer.flush().map(|()| waiting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_moves_aside_between_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sm.log");
        let mut file = LogFile::open(&path).unwrap();
        for number in 0..8 {
            let line = format!("line {number}\n");
            file.append(line.as_bytes(), Some(21)).unwrap();
        }
        file.flush().unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(read("sm.log.1"), "line 3\nline 4\nline 5\n");
        assert_eq!(read("sm.log"), "line 6\nline 7\n");
    }
}
