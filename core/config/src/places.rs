//! Where OpenSM's files are when nothing names them.

use std::path::{Path, PathBuf};

use crate::finding::{Finding, Report};

pub(crate) const OPTIONS: &str = "opensm.conf";
pub(crate) const PARTITIONS: &str = "partitions.conf";
pub(crate) const QOS_POLICY: &str = "qos-policy.conf";

/// The folders in /etc to search: upstream's, then Red Hat's.
const SEARCHED: [&str; 2] = ["opensm", "rdma"];
/// Those of older builds.
const OTHERS: [&str; 2] = ["ofa", "ofed"];

/// Whether `path` is where some build of OpenSM looks for the file `name`. `opensm -c` writes such
/// paths whether or not the files exist.
pub(crate) fn is_a_default(path: &Path, name: &str) -> bool {
    let mut folders = SEARCHED.iter().chain(&OTHERS);
    folders.any(|folder| path.ends_with(Path::new(folder).join(name)))
}

/// Whether anything is at `path`. A broken link or a closed folder is a fault, and no absence.
pub(crate) fn is_there(path: &Path) -> bool {
    !matches!(path.symlink_metadata(), Err(error) if error.kind() == std::io::ErrorKind::NotFound)
}

/// The system's folders, in the order to search them.
pub(crate) struct Folders([PathBuf; 2]);

impl Folders {
    pub(crate) fn under(etc: &Path) -> Self {
        Self(SEARCHED.map(|folder| etc.join(folder)))
    }

    /// Puts first the folder that holds `file`, since one build's files lie together.
    pub(crate) fn prefer_that_of(&mut self, file: &Path) {
        self.0.sort_by_key(|folder| file.parent() != Some(folder));
    }

    /// The file `name` to read, which may not exist.
    pub(crate) fn find(&self, name: &str, findings: &mut Vec<Finding>) -> PathBuf {
        let [first, second] = self.0.each_ref().map(|folder| folder.join(name));
        match (is_there(&first), is_there(&second)) {
            (false, true) => return second,
            (true, true) if first.canonicalize().ok() != second.canonicalize().ok() => {
                let other = second.display();
                let message = format!("this file is read, and {other} is not; remove one of them");
                Report::on(&first, findings).warn(None, message);
            }
            _ => {}
        }
        first
    }
}
