//! The words of `rsm ctl history`, and its answers.

use jiff::Timestamp;
use rsm_plugin::wire::Printable;
use rsm_plugin::{Error, LinkEnd, Result};
use serde_json::{Value, json};

use crate::names::Names;
use crate::store::{Cable, Drops, Entry};

pub(crate) const HELP: &str = "\
list [since=TIME] [limit=COUNT] [NAME]   What happened, up to the newest 1000; TIME is as in RFC 3339
show NAME                                The last 10 changes, and how often each cable has dropped
forget NAME                              Count a cable's drops from 0 again, as after a repair";

const MOST_ENTRIES: usize = 1_000_000;

pub(crate) struct Question<'a> {
    pub(crate) since: i64,
    pub(crate) most: usize,
    pub(crate) name: Option<&'a str>,
}

impl<'a> Question<'a> {
    pub(crate) fn parse(words: &[&'a str]) -> Result<Self> {
        let mut question = Self {
            since: i64::MIN,
            most: 1000,
            name: None,
        };
        for &word in words {
            let refuse = |what: &str| Error::invalid(format!("`{}`: {what}", Printable(word)));
            match word.split_once('=') {
                Some(("since", time)) => {
                    let time = time
                        .parse::<Timestamp>()
                        .map_err(|_| refuse("write a time as 2030-01-31T03:00:00Z"));
                    question.since = time?.as_millisecond();
                }
                Some(("limit", count)) => {
                    let count = count
                        .parse()
                        .ok()
                        .filter(|count| (1..=MOST_ENTRIES).contains(count));
                    question.most =
                        count.ok_or_else(|| refuse("the limit is from 1 to 1000000"))?;
                }
                _ if question.name.replace(word).is_some() => {
                    return Err(refuse("give one name, in quotes if it has spaces"));
                }
                _ => {}
            }
        }
        Ok(question)
    }
}

pub(crate) fn time(millisecond: i64) -> String {
    format!(
        "{:.3}",
        Timestamp::from_millisecond(millisecond).unwrap_or_default()
    )
}

pub(crate) struct Answer {
    pub(crate) entries: Vec<Entry>,
    pub(crate) has_more: bool,
    pub(crate) cables: Vec<(Cable, Drops)>,
}

impl Answer {
    pub(crate) fn json(&self, names: &Names) -> String {
        let place = |end: LinkEnd| json!({ "name": names.of(end.node), "node_guid": end.node.to_string(), "port": end.port });
        let entries = self.entries.iter().map(|entry| {
            json!({
                "time": time(entry.time),
                "event": entry.event,
                "kind": Some(&entry.kind).filter(|kind| !kind.is_empty()),
                "place": entry.ends[0].map(place),
                "far": entry.ends[1].map(place),
                "text": entry.text,
            })
        });
        let cables = self.cables.iter().map(|(cable, drops)| {
            json!({ "place": place(cable[0]), "far": place(cable[1]), "drops": drops.all, "first": time(drops.first), "last": time(drops.last) })
        });
        json!({ "entries": Value::from_iter(entries), "has_more": self.has_more, "cables": Value::from_iter(cables) }).to_string()
    }

    pub(crate) fn text(&self, names: &Names) -> String {
        let more = self
            .has_more
            .then(|| "(earlier entries are left out)".to_owned());
        let entries = self
            .entries
            .iter()
            .map(|entry| format!("{} {}", time(entry.time), entry.text));
        let cables = self.cables.iter().map(|(cable, drops)| {
            let [near, far] =
                cable.map(|end| format!("\"{}\" port {}", names.of(end.node), end.port));
            format!(
                "Drops of {near} to {far}: {}, the last at {}",
                drops.all,
                time(drops.last)
            )
        });
        Vec::from_iter(more.into_iter().chain(entries).chain(cables)).join("\n")
    }
}
