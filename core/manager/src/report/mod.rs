//! What a manager tells its operator: counts, problems, the log of links, and a dry run's changes.

mod changes;
mod journal;
mod links;
mod problems;

pub(crate) use changes::changes;
pub(crate) use journal::Journal;
pub(crate) use links::LinkLog;
pub(crate) use problems::{Problems, withheld};

/// The first few of `items` with commas between, and how many more there are.
fn listed(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(most).map(|item| item.to_string()));
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
