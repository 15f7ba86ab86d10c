//! The outline of qos-policy.conf: sections that hold blocks that hold `NAME: VALUE` lines.

use crate::finding::Report;
use crate::text::{self, quoted};

pub(super) struct Field<'a> {
    pub(super) line: usize,
    /// In lower case.
    pub(super) name: String,
    pub(super) value: &'a str,
}

pub(super) struct Block<'a> {
    pub(super) line: usize,
    pub(super) fields: Vec<Field<'a>>,
}

#[derive(Default)]
pub(super) struct Sections<'a> {
    pub(super) groups: Vec<Block<'a>>,
    pub(super) levels: Vec<Block<'a>>,
    pub(super) rules: Vec<Block<'a>>,
    pub(super) ulps: Vec<Field<'a>>,
}

type Line<'a> = (usize, &'a str);
/// The line at which the outline broke, and how.
type Broken = (usize, String);

/// The lines up to the one that ends `keyword`, which began at `start`.
fn until_end<'a>(
    lines: &mut impl Iterator<Item = Line<'a>>,
    start: usize,
    keyword: &str,
) -> Result<Vec<Line<'a>>, Broken> {
    let end = format!("end-{keyword}");
    let mut inside = Vec::new();
    for (number, line) in lines {
        if line.eq_ignore_ascii_case(&end) {
            return Ok(inside);
        }
        inside.push((number, line));
    }
    Err((start, format!("this {keyword} has no end; add `{end}`")))
}

fn fields<'a>(lines: Vec<Line<'a>>, keyword: &str) -> Result<Vec<Field<'a>>, Broken> {
    let field = |(line, text): Line<'a>| match text.split_once(':') {
        Some((name, value)) => Ok(Field {
            line,
            name: name.trim().to_ascii_lowercase(),
            value: value.trim(),
        }),
        None => Err((
            line,
            format!(
                "expected `NAME: VALUE` or `end-{keyword}`, not {}",
                quoted(text)
            ),
        )),
    };
    lines.into_iter().map(field).collect()
}

/// The blocks of a section, whose name is the plural of theirs.
fn blocks<'a>(lines: Vec<Line<'a>>, section: &str) -> Result<Vec<Block<'a>>, Broken> {
    let keyword = section.trim_end_matches('s');
    let mut lines = lines.into_iter();
    let mut blocks = Vec::new();
    while let Some((line, text)) = lines.next() {
        if !text.eq_ignore_ascii_case(keyword) {
            return Err((
                line,
                format!(
                    "expected `{keyword}` or `end-{section}`, not {}",
                    quoted(text)
                ),
            ));
        }
        blocks.push(Block {
            line,
            fields: fields(until_end(&mut lines, line, keyword)?, keyword)?,
        });
    }
    Ok(blocks)
}

/// The lines of the file, where one that ends in a comma runs on, as OpenSM's grammar allows.
pub(super) fn joined(text: &str) -> Vec<(usize, String)> {
    let mut all: Vec<(usize, String)> = Vec::new();
    for (number, line) in text::lines(text) {
        match all.last_mut() {
            Some((_, open))
                if open.ends_with(',') && !is_remark(open) && continues_a_list(line) =>
            {
                open.push_str(line)
            }
            _ => all.push((number, line.to_owned())),
        }
    }
    all
}

fn is_remark(line: &str) -> bool {
    line.split_once(':')
        .is_some_and(|(name, _)| name.trim().eq_ignore_ascii_case("use"))
}

fn continues_a_list(line: &str) -> bool {
    let ends_a_block = line
        .get(..4)
        .is_some_and(|start| start.eq_ignore_ascii_case("end-"));
    line.starts_with(|c: char| c.is_ascii_digit()) || !(ends_a_block || line.contains(':'))
}

impl<'a> Sections<'a> {
    pub(super) fn parse(
        lines: &'a [(usize, String)],
        report: &mut Report<'_>,
    ) -> Result<Self, Broken> {
        let mut sections = Self::default();
        let mut lines = lines.iter().map(|(number, line)| (*number, line.as_str()));
        while let Some((line, text)) = lines.next() {
            let section = text.to_ascii_lowercase();
            let mut inside = || until_end(&mut lines, line, &section);
            match section.as_str() {
                "port-groups" => sections.groups.extend(blocks(inside()?, &section)?),
                "qos-levels" => sections.levels.extend(blocks(inside()?, &section)?),
                "qos-match-rules" => sections.rules.extend(blocks(inside()?, &section)?),
                "qos-ulps" => sections.ulps.extend(fields(inside()?, &section)?),
                "qos-setup" => {
                    if !inside()?.is_empty() {
                        report.warn(
                            line,
                            "qos-setup has no effect, as in OpenSM; use the qos_* options",
                        );
                    }
                }
                _ => {
                    let sections =
                        "port-groups, qos-setup, qos-levels, qos-match-rules or qos-ulps";
                    return Err((
                        line,
                        format!("{} starts no section; expected {sections}", quoted(text)),
                    ));
                }
            }
        }
        Ok(sections)
    }
}
