//! Why the server cannot start.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as {role}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    role: &'static str,
    cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, role: &'static str, cause: impl ToString) -> Self {
        Self {
            path: path.into(),
            role,
            cause: cause.to_string(),
        }
    }
}
