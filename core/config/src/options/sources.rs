//! Where the options came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where an option was set: a line of the file, or else the command line.
pub(super) type Line = Option<usize>;

/// Which options a line or a flag set, as against those left at their defaults.
#[derive(Clone, Default)]
pub struct Sources {
    pub(super) file: Option<PathBuf>,
    pub(super) stated: BTreeMap<&'static str, Line>,
    /// The lines of options that rsm lacks, by name, which a written file must not lose.
    pub(super) foreign: BTreeMap<String, String>,
}

/// Options are the same wherever they were written.
impl PartialEq for Sources {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Sources {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub(crate) fn states(&self, name: &str) -> bool {
        self.stated.contains_key(name)
    }

    pub(crate) fn is_a_flag(&self, name: &str) -> bool {
        self.stated.get(name) == Some(&None)
    }
}
