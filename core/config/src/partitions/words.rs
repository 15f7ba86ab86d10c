//! The words of partitions.conf. OpenSM takes any start of one, and only in its own letter case.

use super::Membership;
use crate::text::{Parsed, quoted};

/// Divides `NAME` or `NAME = VALUE`.
pub(super) fn setting(item: &str) -> (&str, Option<&str>) {
    match item.split_once('=') {
        None => (item.trim(), None),
        Some((name, value)) => (name.trim(), Some(value.trim())),
    }
}

/// The first of `words` that starts with `typed`.
pub(super) fn completed(typed: &str, words: &[&'static str]) -> Option<&'static str> {
    words.iter().copied().find(|word| word.starts_with(typed))
}

/// Gives `None` for a word that is no membership at all.
pub(super) fn membership(typed: &str, warnings: &mut Vec<String>) -> Parsed<Option<Membership>> {
    if typed.is_empty() {
        warnings.push(
            "a `=` with nothing after it is taken as full, as in OpenSM; write the word".to_owned(),
        );
    }
    match completed(&typed.to_ascii_lowercase(), &["full", "both", "limited"]) {
        None => Ok(None),
        Some("limited") => Ok(Some(Membership::Limited)),
        Some(word) if !word.starts_with(typed) => Err(format!(
            "OpenSM takes {} as limited; write {word} or limited, in small letters",
            quoted(typed)
        )),
        Some("full") => Ok(Some(Membership::Full)),
        Some(_) => Ok(Some(Membership::Both)),
    }
}
