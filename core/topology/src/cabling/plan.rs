//! Reads a plan: a list of cables by names, or any fabric.

use std::collections::HashMap;
use std::path::Path;

use super::expected::{Cabling, Known};
use crate::error::quoted;
use crate::names::split_port;
use crate::read::{has_node_lines, shown, text_of};
use crate::{End, Error, MAX_PORTS, Topology};

/// What people write between the two ends.
const JOINS: [&str; 6] = ["to", "-", "--", "->", "<->", "="];
const FORM: &str = "write a cable as NODE:PORT NODE:PORT, with quotes round a name that has spaces";

impl Cabling {
    /// Of a dump, a net file or a spec, only the cables between switches count.
    pub fn load(file_or_spec: &Path) -> Result<Self, Error> {
        if file_or_spec.exists() {
            let text = text_of(file_or_spec)?;
            if !has_node_lines(&text) {
                return Self::parse(&text, &shown(file_or_spec));
            } else if !file_or_spec.is_file() {
                // A pipe can be read only once.
                return Ok(Self::planned_as(&Topology::parse(
                    &text,
                    &shown(file_or_spec),
                )?));
            }
        }
        Ok(Self::planned_as(&Topology::load(file_or_spec)?))
    }

    /// Only a dump has real GUIDs, and it names each node by its own.
    fn planned_as(fabric: &Topology) -> Self {
        let mut cabling = Self::of(fabric);
        let dumped = fabric
            .nodes
            .iter()
            .map(|node| (node.guid.0, node.is_named_by_guid()));
        let is_dumped: HashMap<u64, bool> = dumped.collect();
        for known in &mut cabling.nodes {
            known.guid = known.guid.filter(|guid| is_dumped[guid]);
        }
        cabling
    }

    /// Reads a list of cables, one a line. `file` names it in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self, Error> {
        let (mut cabling, mut indexes, mut used) =
            (Self::default(), HashMap::new(), HashMap::new());
        let lines = text.lines().flat_map(|line| line.trim_end().split('\r'));
        for (line, text) in (1..).zip(lines) {
            let fault = |problem| Error::Line {
                file: file.into(),
                line,
                problem,
            };
            let cells = split(text, |letter| ",;\t".contains(letter));
            let words = split(text, |letter| {
                ",;".contains(letter) || letter.is_whitespace()
            });
            // A spreadsheet's cells may hold spaces, and more columns may follow.
            let Some(ends) = cells.get(..4).and_then(ends).or_else(|| ends(&words)) else {
                let is_a_port = |word: &String| split_port(word).is_some();
                let numbers = words.iter().filter(|word| word.parse::<f64>().is_ok());
                let is_a_title = cabling.cables.is_empty()
                    && !words.iter().any(is_a_port)
                    && numbers.count() < 2
                    && !(cells.len() >= 4 && cells.iter().any(|cell| cell.parse::<f64>().is_ok()))
                    && text.matches('"').count() % 2 == 0;
                if words.is_empty() || is_a_title {
                    continue;
                }
                return Err(fault(format!(
                    "{} is no cable; {FORM}",
                    quoted(text.trim())
                )));
            };
            let mut cable = [End { node: 0, port: 0 }; 2];
            for (end, (name, port)) in cable.iter_mut().zip(ends) {
                let number = u8::try_from(port)
                    .ok()
                    .filter(|port| (1..=MAX_PORTS).contains(port));
                end.port = number
                    .ok_or_else(|| fault(format!("ports are 1 to {MAX_PORTS}, not {port}")))?;
                end.node = *indexes.entry(name.to_lowercase()).or_insert_with(|| {
                    cabling.nodes.push(Known {
                        name: name.into(),
                        is_accepted: true,
                        ..Known::default()
                    });
                    cabling.nodes.len() - 1
                });
            }
            let [a, b] = cable;
            // A list may give each cable from both its ends.
            if used.get(&a).is_some_and(|&(far, _)| far == b) {
                continue;
            }
            for (near, far) in [(a, b), (b, a)] {
                if let Some((_, earlier)) = used.insert(near, (far, line)) {
                    let name = quoted(&cabling.nodes[near.node].name);
                    return Err(fault(format!(
                        "port {} of {name} has a cable already, on line {earlier}",
                        near.port
                    )));
                }
            }
            cabling.cables.push(cable);
        }
        match cabling.cables.is_empty() {
            true => Err(Error::File {
                file: file.into(),
                problem: format!("it lists no cable; {FORM}"),
            }),
            false => Ok(cabling),
        }
    }
}

/// Splits outside quotes, up to any comment.
fn split(line: &str, divides: fn(char) -> bool) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    for letter in line.chars() {
        match letter {
            '"' | '\'' | '“' | '”' => is_quoted = !is_quoted,
            '#' if !is_quoted && word.chars().last().is_none_or(char::is_whitespace) => break,
            _ if !is_quoted && divides(letter) => {
                words.push(std::mem::take(&mut word));
            }
            _ => word.push(letter),
        }
    }
    words.push(word);
    let is_a_word = |word: &&str| !word.is_empty() && !JOINS.contains(&&*word.to_lowercase());
    words
        .iter()
        .map(|word| word.trim())
        .filter(is_a_word)
        .map(str::to_owned)
        .collect()
}

fn ends(words: &[String]) -> Option<[(&str, u32); 2]> {
    let number = |cell: &str| cell.strip_suffix(".0").unwrap_or(cell).parse().ok();
    let ends = match words {
        [a, b] => [split_port(a)?, split_port(b)?],
        [a, a_port, b, b_port] => [(&**a, number(a_port)?), (&**b, number(b_port)?)],
        _ => return None,
    };
    Some(ends).filter(|ends| ends.iter().all(|(name, _)| !name.is_empty()))
}
