//! Reads `ibnetdiscover` dumps and ibsim net files, which share one format.

mod assemble;
mod line;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use self::assemble::{Assembly, Place};
use self::line::Line;
use crate::generate::{FORMS, is_spec};
use crate::{Error, Topology};

/// The most text in a file and all that it includes. The largest subnet's dump is about 60 MiB.
const MAX_MEBIBYTES: u64 = 256;
const MAX_INCLUDE_DEPTH: usize = 8;
const MAX_FILES: usize = 4096;

impl Topology {
    /// Reads a dump or net file or, if no file has that name, generates a spec such as `ft2:36`.
    pub fn load(file_or_spec: impl AsRef<Path>) -> Result<Self, Error> {
        let path = file_or_spec.as_ref();
        if !path.exists() {
            let text = path.to_string_lossy();
            if is_spec(&text) {
                return Self::generate(&text);
            }
            if !text.contains(['/', '.']) {
                return Err(Error::File {
                    file: shown(path),
                    problem: format!("no such file, and not a spec ({FORMS})"),
                });
            }
        }
        let mut reader = Reader::new();
        reader.read_file(path, 0)?;
        reader.assembly.finish()
    }

    /// Reads the text of a dump or net file. `file` names it in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self, Error> {
        let mut reader = Reader::new();
        reader.read_text(text, Path::new(file), 0)?;
        reader.assembly.finish()
    }
}

/// A file's text, within the limit of size.
pub(crate) fn text_of(path: &Path) -> Result<String, Error> {
    Reader::new().text_of(path)
}

/// Whether it is a dump or a net file.
pub(crate) fn has_node_lines(text: &str) -> bool {
    let mut lines = text.split(['\n', '\r']);
    lines.any(|text| matches!(line::parse(text), Ok(Line::Node(_) | Line::Include(_))))
}

pub(crate) fn shown(path: &Path) -> String {
    rsm_wire::Printable(&path.to_string_lossy()).to_string()
}

struct Reader {
    assembly: Assembly,
    bytes_left: u64,
}

impl Reader {
    fn new() -> Self {
        Self {
            assembly: Assembly::default(),
            bytes_left: MAX_MEBIBYTES << 20,
        }
    }

    fn read_file(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        let text = self.text_of(path)?;
        self.read_text(&text, path, depth)
    }

    fn text_of(&mut self, path: &Path) -> Result<String, Error> {
        let bytes = self.bytes_of(path).map_err(|cause| Error::Unreadable {
            file: shown(path),
            cause,
        })?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn bytes_of(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let too_large = || io::Error::other(format!("larger than {MAX_MEBIBYTES} MiB"));
        let file = File::open(path)?;
        if file.metadata()?.len() > self.bytes_left {
            return Err(too_large());
        }
        // A pipe has no length to check in advance.
        let mut bytes = Vec::new();
        let length = file.take(self.bytes_left + 1).read_to_end(&mut bytes)?;
        self.bytes_left = self
            .bytes_left
            .checked_sub(length as u64)
            .ok_or_else(too_large)?;
        Ok(bytes)
    }

    fn read_text(&mut self, text: &str, path: &Path, depth: usize) -> Result<(), Error> {
        let file = self.assembly.add_file(shown(path));
        let lines = text.lines().flat_map(|line| line.trim_end().split('\r'));
        for (line, text) in (1..).zip(lines) {
            let place = Place { file, line };
            let outcome = match line::parse(text) {
                Ok(Line::Include(_)) if depth == MAX_INCLUDE_DEPTH => Err(format!(
                    "includes are nested more than {MAX_INCLUDE_DEPTH} deep"
                )),
                Ok(Line::Include(_)) if self.assembly.file_count() == MAX_FILES => {
                    Err(format!("more than {MAX_FILES} files are included"))
                }
                Ok(Line::Include(name)) => {
                    let folder = path.parent().unwrap_or(Path::new(""));
                    match self.read_file(&folder.join(name), depth + 1) {
                        Err(error @ Error::Unreadable { .. }) => Err(error.to_string()),
                        other => Ok(other?),
                    }
                }
                Ok(Line::Other) if line::names_a_cable(text) => {
                    self.assembly.note_unread_cable(place);
                    Ok(())
                }
                Ok(line) => self.assembly.add(line, place),
                Err(problem) => Err(problem),
            };
            outcome.map_err(|problem| self.assembly.fault(place, problem))?;
        }
        Ok(())
    }
}
