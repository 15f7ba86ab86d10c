//! Why a fabric could not be read.

use std::io;

/// Its text is ready to print: whatever came from a file is escaped already.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{file}: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    #[error("{file}:{line}: {problem}")]
    Line {
        file: String,
        line: usize,
        problem: String,
    },
    #[error("{spec}: {problem}")]
    Spec { spec: String, problem: String },
}

/// Somebody else's text for a message: quoted, escaped, and cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
