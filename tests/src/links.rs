//! The links of Markdown pages.

use std::fs;
use std::path::{Path, PathBuf};

/// The links that lead nowhere, in these pages and in all that they lead to.
pub fn dead_links(mut pages: Vec<PathBuf>) -> Vec<String> {
    let (mut dead, mut read) = (Vec::new(), Vec::new());
    while let Some(page) = pages.pop() {
        let page = page.canonicalize().unwrap();
        if read.contains(&page) {
            continue;
        }
        let text = fs::read_to_string(&page).unwrap();
        let prose = text
            .split("```")
            .step_by(2)
            .flat_map(|part| part.split('`').step_by(2));
        let targets = prose
            .flat_map(|part| part.split("](").skip(1))
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = match target.split_once('#').unwrap_or((target, "")) {
                ("", heading) => (page.clone(), heading),
                (file, heading) => (page.with_file_name(file), heading),
            };
            if !file.exists() || !(heading.is_empty() || has_heading(&file, heading)) {
                dead.push(format!("{}: {target}", page.display()));
            } else if file.extension().is_some_and(|end| end == "md") {
                pages.push(file);
            }
        }
        read.push(page);
    }
    dead
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap_or_default();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|line| {
        let words = line.trim_start_matches('#').trim().to_lowercase();
        let is_dropped = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
        words.replace(' ', "-").replace(is_dropped, "") == anchor
    })
}
