//! Tables of rows by key, and what changed in them from each version to the next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use crate::reply::{JSON, Payload, takes_gzip};

/// A page that is further behind than this gets everything again.
const KEPT_PATCHES: usize = 256;
const KEPT_BYTES: usize = 4 << 20;

/// Keys and rows are both JSON text.
#[derive(Default)]
pub(super) struct Table(BTreeMap<String, String>);

impl<K: ToString, V: Serialize> FromIterator<(K, V)> for Table {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(rows: T) -> Self {
        let text = |(key, row): (K, V)| {
            let row = serde_json::to_string(&row).expect("a row has no map with odd keys");
            (json!(key.to_string()).to_string(), row)
        };
        Self(rows.into_iter().map(text).collect())
    }
}

impl Table {
    /// An object in which a row that is gone is null.
    fn changes_since(&self, old: &Self) -> Option<String> {
        let new = self
            .0
            .iter()
            .filter(|&(key, row)| old.0.get(key) != Some(row));
        let gone = old.0.keys().filter(|&key| !self.0.contains_key(key));
        let rows = new.map(|(key, row)| format!("{key}:{row}"));
        let rows = Vec::from_iter(rows.chain(gone.map(|key| format!("{key}:null"))));
        (!rows.is_empty()).then(|| format!("{{{}}}", rows.join(",")))
    }
}

#[derive(Clone, Default)]
struct Tables(BTreeMap<&'static str, Arc<Table>>);

impl Tables {
    fn patch_since(&self, old: &Self) -> Option<String> {
        let changed = self.0.iter().filter_map(|(name, table)| {
            let old = old.0.get(name).cloned().unwrap_or_default();
            let changes = (!Arc::ptr_eq(table, &old)).then(|| table.changes_since(&old))??;
            Some(format!("\"{name}\":{changes}"))
        });
        let changed = Vec::from_iter(changed);
        (!changed.is_empty()).then(|| format!("{{{}}}", changed.join(",")))
    }
}

#[derive(Default)]
pub(super) struct Frame {
    pub(super) version: u64,
    tables: Tables,
    /// The last leads to this version.
    patches: VecDeque<Arc<str>>,
    /// By the number of patches and the coding, since most pages ask for the same.
    answers: Mutex<BTreeMap<(Option<usize>, bool), Payload>>,
}

impl Frame {
    pub(super) fn changes(&self, after: Option<u64>, asked: &HeaderMap) -> Payload {
        let behind = after.and_then(|after| usize::try_from(self.version.checked_sub(after)?).ok());
        let behind = behind.filter(|&behind| behind <= self.patches.len());
        let write = || {
            let patches = match behind {
                Some(count) => {
                    Vec::from_iter(self.patches.range(self.patches.len() - count..).cloned())
                        .join(",")
                }
                None => self
                    .tables
                    .patch_since(&Tables::default())
                    .unwrap_or_default(),
            };
            let start = format!(
                r#"{{"version":{},"is_whole":{},"patches":["#,
                self.version,
                behind.is_none()
            );
            Payload::new(JSON, &[&*start, &patches, "]}"], asked)
        };
        self.answers
            .lock()
            .entry((behind, takes_gzip(asked)))
            .or_insert_with(write)
            .clone()
    }
}

pub(super) struct Board {
    next: Tables,
    pub(super) frame: Arc<Frame>,
}

impl Board {
    /// `version` must be beyond any that an earlier run of the manager reached.
    pub(super) fn new(version: u64) -> Self {
        Self {
            next: Tables::default(),
            frame: Arc::new(Frame {
                version,
                ..Frame::default()
            }),
        }
    }

    pub(super) fn set(&mut self, name: &'static str, table: Table) {
        self.next.0.insert(name, Arc::new(table));
    }

    /// Makes a new frame, if anything was changed.
    pub(super) fn commit(&mut self) -> bool {
        let Some(patch) = self.next.patch_since(&self.frame.tables) else {
            self.next = self.frame.tables.clone();
            return false;
        };
        let mut patches = self.frame.patches.clone();
        patches.push_back(patch.into());
        while patches.len() > KEPT_PATCHES
            || patches.iter().map(|it| it.len()).sum::<usize>() > KEPT_BYTES
        {
            patches.pop_front();
        }
        self.frame = Arc::new(Frame {
            version: self.frame.version + 1,
            tables: self.next.clone(),
            patches,
            answers: Mutex::default(),
        });
        true
    }
}
