//! The files that list nodes, one a line. As in OpenSM, a bad line costs only itself.

use std::collections::HashMap;

use rsm_wire::Guid;

use crate::finding::Report;
use crate::text::{self, Parsed, quoted};

/// Sixteen digits are hex even without `0x`, since tools print GUIDs so.
fn guid(word: &str) -> Parsed<Guid> {
    let word = text::unquoted(word.trim_end_matches([',', ';']));
    let digits = word.replace(':', "");
    let guid = if digits.len() == 16 {
        digits.parse().ok()
    } else {
        text::number(word).map(Guid)
    };
    guid.filter(|guid| guid.0 != 0).ok_or_else(|| {
        format!(
            "{} is not a GUID such as 0x0002c90300001234, so this line has no effect",
            quoted(word)
        )
    })
}

/// Reads root_guid_file. Words after a line's GUID are a remark.
pub(crate) fn guids(text: &str, report: &mut Report<'_>) -> Vec<Guid> {
    let mut guids = Vec::new();
    for (line, content) in text::lines(text) {
        match guid(text::first_word(content).0) {
            Ok(guid) => guids.push(guid),
            Err(message) => report.warn(line, message),
        }
    }
    guids
}

/// Reads a node-name-map: `GUID "name"`.
pub(crate) fn names(text: &str, report: &mut Report<'_>) -> HashMap<Guid, String> {
    let mut names = HashMap::new();
    for (line, content) in text::raw_lines(text) {
        let (word, rest) = text::first_word(content);
        // Between quotes, `#` is part of the name.
        let name = match rest.strip_prefix('"') {
            Some(rest) => rest.split('"').next(),
            None => rest.split('#').next().map(str::trim_end),
        };
        match (guid(word), name.filter(|name| !name.is_empty())) {
            (Err(message), _) => report.warn(line, message),
            (Ok(guid), None) => report.warn(
                line,
                format!("{guid} has no name; write it after the GUID, in quotes"),
            ),
            (Ok(guid), Some(name)) => {
                if names.entry(guid).or_insert_with(|| name.to_owned()) != name {
                    report.warn(
                        line,
                        format!("{guid} has another name above, and that one holds"),
                    );
                }
            }
        }
    }
    names
}
