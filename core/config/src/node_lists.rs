//! The files that list nodes, one a line. As in OpenSM, a bad line costs only itself.

use std::collections::HashMap;

use rsm_wire::Guid;

use crate::finding::Report;
use crate::text::{self, Parsed, quoted};

/// Sixteen digits are hex even without `0x`, since tools print GUIDs so.
fn guid(word: &str) -> Parsed<Guid> {
    let word = text::unquoted(word.trim_end_matches([',', ';']));
    let digits = word.replace(':', "");
    let bare = digits
        .parse()
        .ok()
        .filter(|guid: &Guid| digits.len() == 16 && guid.0 != 0);
    bare.map_or_else(|| text::guid(word), Ok)
        .map_err(|why| format!("{why}, so it has no effect"))
}

/// Reads a list such as root_guid_file. Commas divide GUIDs, and words after the last are a remark.
pub(crate) fn guids(text: &str, report: &mut Report<'_>) -> Vec<Guid> {
    let mut guids = Vec::new();
    for (line, content) in text::lines(text) {
        for item in content
            .split([',', ';'])
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            let (word, remark) = text::first_word(item);
            match guid(word) {
                Ok(guid) => guids.push(guid),
                Err(message) => report.warn(line, message),
            }
            let next = text::first_word(remark).0;
            if next.len() > 4 && guid(next).is_ok() {
                let next = quoted(next);
                report.warn(
                    line,
                    format!("{next} is a remark, as in OpenSM; give each GUID a line of its own"),
                );
            }
            if !remark.is_empty() {
                break;
            }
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
