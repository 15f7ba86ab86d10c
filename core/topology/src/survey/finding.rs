//! One thing that a survey finds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::End;
use crate::names::fold_hostlist;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub kind: FlawKind,
    /// False where it may well be the design.
    pub needs_action: bool,
    /// The ports concerned. Port 0 stands for a whole switch.
    pub places: Vec<End>,
    pub servers: Servers,
    /// Safe to print, as is the cure.
    pub text: String,
    pub cure: String,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FlawKind {
    Split,
    SinglePoint,
    MissingRail,
    SlowLink,
    WrongRail,
    FewUplinks,
    Unnamed,
}

impl FlawKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::SinglePoint => "single_point",
            Self::FewUplinks => "few_uplinks",
            Self::MissingRail => "missing_rail",
            Self::WrongRail => "wrong_rail",
            Self::SlowLink => "slow_link",
            Self::Unnamed => "unnamed",
        }
    }
}

/// A set of servers. An adapter that is in no named server counts as one, under its GUID.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Servers {
    pub count: usize,
    /// As Slurm and the resolver take it.
    pub hostlist: String,
}

impl<'a> FromIterator<&'a str> for Servers {
    fn from_iter<T: IntoIterator<Item = &'a str>>(names: T) -> Self {
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names.dedup();
        Self {
            count: names.len(),
            hostlist: fold_hostlist(names),
        }
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("ch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// The first few, in a sentence.
pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 6;
    let mut items = items.into_iter();
    let mut shown = Vec::from_iter(items.by_ref().take(SHOWN).map(|item| item.to_string()));
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    match shown.is_empty() {
        true => last,
        false => format!("{} and {last}", shown.join(", ")),
    }
}

pub(super) fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}

pub(super) fn tally<K: Ord>(keys: impl IntoIterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// The commonest, and how often it comes. Of equals, the greatest.
pub(super) fn commonest<K: Ord>(keys: impl IntoIterator<Item = K>) -> Option<(K, usize)> {
    tally(keys).into_iter().max_by_key(|(_, count)| *count)
}
