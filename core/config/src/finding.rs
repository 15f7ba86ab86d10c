//! What is wrong with a file, and where.

use std::fmt;
use std::path::Path;

use rsm_wire::Printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The findings of one severity that are reported for one file. The rest are only counted.
const MOST_REPORTED: usize = 50;

/// How much a finding in a file, or a problem in a fabric, matters.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Nothing is broken, but something else would serve better.
    Advice,
    /// Something does not work as one may expect.
    Warning,
    /// Something does not work. A configuration with one is not used.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Advice => "advice",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One remark on the configuration. It displays as `FILE:LINE: MESSAGE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The file, unless it is about the command line or about several settings.
    pub file: Option<String>,
    /// The line, counted from 1.
    pub line: Option<usize>,
    /// The cause and the next step.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", Printable(file))?,
            (Some(file), None) => write!(f, "{}: ", Printable(file))?,
            (None, _) => {}
        }
        Printable(&self.message).fmt(f)
    }
}

/// A configuration that cannot be used. It displays each error on a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Everything that was found, warnings and advice included.
    pub findings: Vec<Finding>,
}

impl Error {
    /// Gives the findings back if none is an error.
    pub(crate) fn check(findings: Vec<Finding>) -> Result<Vec<Finding>, Self> {
        match findings.iter().any(|f| f.severity == Severity::Error) {
            true => Err(Self { findings }),
            false => Ok(findings),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self
            .findings
            .iter()
            .filter(|f| f.severity == Severity::Error);
        let lines: Vec<_> = errors.map(Finding::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

/// Adds the findings of one file to a list.
pub(crate) struct Report<'a> {
    file: Option<String>,
    findings: &'a mut Vec<Finding>,
    counts: [usize; 3],
}

impl<'a> Report<'a> {
    pub(crate) fn on(file: &Path, findings: &'a mut Vec<Finding>) -> Self {
        let file = Some(file.display().to_string());
        Self {
            file,
            findings,
            counts: [0; 3],
        }
    }

    /// For findings that belong to no file.
    pub(crate) fn general(findings: &'a mut Vec<Finding>) -> Self {
        Self {
            file: None,
            findings,
            counts: [0; 3],
        }
    }

    pub(crate) fn add(
        &mut self,
        severity: Severity,
        line: impl Into<Option<usize>>,
        message: impl Into<String>,
    ) {
        let count = &mut self.counts[severity as usize];
        *count += 1;
        if *count <= MOST_REPORTED {
            let (file, line, message) = (self.file.clone(), line.into(), message.into());
            self.findings.push(Finding {
                severity,
                file,
                line,
                message,
            });
        }
    }

    pub(crate) fn error(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>) {
        self.add(Severity::Error, line, message);
    }

    pub(crate) fn warn(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>) {
        self.add(Severity::Warning, line, message);
    }
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        for severity in [Severity::Error, Severity::Warning, Severity::Advice] {
            let hidden = self.counts[severity as usize].saturating_sub(MOST_REPORTED);
            if hidden > 0 {
                let message = format!("and {hidden} more; mend those above to see them");
                self.findings.push(Finding {
                    severity,
                    file: self.file.clone(),
                    line: None,
                    message,
                });
            }
        }
    }
}
