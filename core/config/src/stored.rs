//! What a manager keeps between runs, in OpenSM's files guid2lid and guid2mkey.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rsm_wire::{Guid, Lid};

use crate::finding::{Finding, Report};
use crate::key::Key;
use crate::save::{self, Readers};
use crate::text::{self, FILE_LIMIT_MIB};

const LIDS: &str = "guid2lid";
const M_KEYS: &str = "guid2mkey";

/// The LIDs and M_Keys that ports were given, by port GUID.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// Each port's first and last LID. As loaded, the ranges are unicast and do not overlap.
    pub lids: BTreeMap<Guid, (Lid, Lid)>,
    /// Each port's M_Key.
    pub m_keys: BTreeMap<Guid, Key>,
}

/// A line's GUID and the `N` numbers after it.
fn row<const N: usize>(line: &str) -> Option<(Guid, [u64; N])> {
    let mut words = line.split_whitespace().map(text::number);
    let guid = words.next()?.filter(|&guid| guid != 0)?;
    Some((
        Guid(guid),
        words.collect::<Option<Vec<_>>>()?.try_into().ok()?,
    ))
}

fn lid_range(line: &str) -> Option<(Guid, Lid, Lid)> {
    let (guid, [first, last]) = row(line)?;
    let (first, last) = (Lid(first.try_into().ok()?), Lid(last.try_into().ok()?));
    is_range(first, last).then_some((guid, first, last))
}

fn is_range(first: Lid, last: Lid) -> bool {
    first.is_unicast() && last.is_unicast() && first <= last && last.0 - first.0 < 128
}

impl Stored {
    /// The folder of the files: `OSM_CACHE_DIR`, or else OpenSM's default.
    pub fn folder() -> PathBuf {
        let named = env::var_os("OSM_CACHE_DIR").filter(|folder| !folder.is_empty());
        named.map_or_else(|| "/var/cache/opensm".into(), PathBuf::from)
    }

    /// Reads what can be read, and warns of the rest. A file that is absent is empty.
    pub fn load(folder: &Path) -> (Self, Vec<Finding>) {
        let (mut stored, mut findings) = (Self::default(), Vec::new());
        for (name, parse) in [
            (
                LIDS,
                Self::read_lids as fn(&mut Self, &str, &mut Report<'_>),
            ),
            (M_KEYS, Self::read_m_keys),
        ] {
            let path = folder.join(name);
            let mut report = Report::on(&path, &mut findings);
            match text::read(&path, FILE_LIMIT_MIB) {
                Ok(text) => parse(&mut stored, &text, &mut report),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => report.warn(
                    None,
                    format!("cannot read it: {error}; going on without it"),
                ),
            }
        }
        (stored, findings)
    }

    fn read_lids(&mut self, text: &str, report: &mut Report<'_>) {
        let mut taken = vec![false; usize::from(Lid::LAST_UNICAST.0) + 1];
        for (number, line) in text::lines(text) {
            let Some((guid, first, last)) = lid_range(line) else {
                report.warn(
                    number,
                    "this line is not a GUID with its first and last LID, and is left out",
                );
                continue;
            };
            let range = &mut taken[first.0.into()..=last.0.into()];
            if self.lids.contains_key(&guid) || range.contains(&true) {
                report.warn(
                    number,
                    format!("a line above has {guid} or its LID {first}, so this one is left out"),
                );
                continue;
            }
            range.fill(true);
            self.lids.insert(guid, (first, last));
        }
    }

    fn read_m_keys(&mut self, text: &str, report: &mut Report<'_>) {
        // What is left of a key that was cut short is still a number, but has fewer than 16 digits.
        let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_cut = (1..18).contains(&last_word.len());
        let mut lines = text::lines(text).peekable();
        while let Some((number, line)) = lines.next() {
            match row(line).filter(|_| !is_cut || lines.peek().is_some()) {
                Some((guid, [key])) => drop(self.m_keys.insert(guid, Key::new(key))),
                None => report.warn(
                    number,
                    "this line is not a GUID with a whole M_Key, and is left out",
                ),
            }
        }
    }

    /// Adds the other's records for ports that have none here, where their LIDs are free.
    pub fn fill_from(&mut self, other: &Self) {
        let mut taken = vec![false; 1 << u16::BITS];
        for (first, last) in self.lids.values() {
            (first.0..=last.0).for_each(|lid| taken[usize::from(lid)] = true);
        }
        for (&guid, &(first, last)) in &other.lids {
            let range = first.0.into()..=last.0.into();
            if is_range(first, last)
                && guid.0 != 0
                && !self.lids.contains_key(&guid)
                && !taken[range.clone()].contains(&true)
            {
                taken[range].fill(true);
                self.lids.insert(guid, (first, last));
            }
        }
        for (&guid, &key) in &other.m_keys {
            self.m_keys.entry(guid).or_insert(key);
        }
    }

    /// Replaces the files. Whenever it is interrupted, each is either wholly old or wholly new.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        // To OpenSM an entry ends only at an empty line.
        let lids = self
            .lids
            .iter()
            .map(|(guid, (first, last))| format!("{guid} {:#06x} {:#06x}\n\n", first.0, last.0));
        let m_keys = self
            .m_keys
            .iter()
            .map(|(guid, key)| format!("{guid} {:#018x}\n\n", key.expose()));

        fs::create_dir_all(save::link_target(folder))?;
        let handle = File::open(folder)?;
        // Managers on one host may share the folder, and so the temporary names. Some network file
        // systems cannot lock a folder, which is no reason to keep nothing.
        let _ = handle.lock();
        save::replace(
            &folder.join(M_KEYS),
            &m_keys.collect::<String>(),
            Readers::Owner,
        )?;
        save::replace(
            &folder.join(LIDS),
            &lids.collect::<String>(),
            Readers::AsBefore,
        )
    }

    /// Whether a file that holds part of this state has been deleted or emptied.
    pub fn is_missing_from(&self, folder: &Path) -> bool {
        let is_gone = |name| {
            !fs::metadata(folder.join(name)).is_ok_and(|file| !file.is_file() || file.len() > 0)
        };
        (!self.lids.is_empty() && is_gone(LIDS)) || (!self.m_keys.is_empty() && is_gone(M_KEYS))
    }
}
