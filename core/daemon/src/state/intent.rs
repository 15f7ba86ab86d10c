//! Intent: what was ordered at run time, such as drains and jobs, as records of the replicated log.
//!
//! A record is JSON under a kind and a name, so a new kind needs no new format. A change is whole
//! and on disk when it returns; after a crash it is whole or absent.
//!
//! Two managers' orders are merged record by record, and a removal wins. So whatever can be ordered
//! or removed alone, such as one member of a tenant, must be a record of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rsm_replica::{Class, Key, Kind, Log, SharedLog, Stamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use super::store::Cause;
use super::store::Store;

/// The file's name in the state folder.
pub const FILE: &str = "intent.db";

/// One kind of intent. Its JSON is stored, so a field that is added later needs a default.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: &str;
    /// False for what the manager finds out by itself, of which a merge may drop one in silence.
    const IS_ORDER: bool = true;
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct Error {
    pub file: PathBuf,
    pub cause: Cause,
}

/// The log and its store. Clones share them. A change or a save waits for the disk, so the port's
/// thread makes none.
#[derive(Clone)]
pub struct Intent {
    log: SharedLog,
    file: Option<PathBuf>,
    epoch: i64,
    /// Held while the disk is used.
    turn: Arc<Mutex<()>>,
}

type Edits = BTreeMap<Key, Option<Arc<[u8]>>>;

/// The reads and writes of one change.
pub struct Change<'a> {
    log: &'a SharedLog,
    edits: RefCell<Edits>,
    restated: RefCell<Vec<Key>>,
}

fn kind<R: Record>() -> Kind {
    let class = match R::IS_ORDER {
        true => Class::Order,
        false => Class::Learnt,
    };
    Kind(class, R::KIND)
}

impl Intent {
    /// Reads the folder's file, which the first change makes. With no folder, intent lasts as long
    /// as the process.
    pub fn open(folder: Option<&Path>) -> Result<Self, Error> {
        let intent = Self {
            log: Arc::new(Log::new(RandomState::new().hash_one(()) as u32).into()),
            file: folder.map(|folder| folder.join(FILE)),
            epoch: jiff::Timestamp::now().as_millisecond(),
            turn: Arc::default(),
        };
        intent.sync(false).map(|()| intent)
    }

    pub(crate) fn log(&self) -> &SharedLog {
        &self.log
    }

    /// Rises whenever another manager's orders come in.
    pub(crate) fn merges(&self) -> u64 {
        self.log.lock().merges()
    }

    /// It changes with each write of that record.
    pub(crate) fn stamp<R: Record>(&self, name: &str) -> Option<Stamp> {
        let key = kind::<R>().key(name.as_bytes());
        self.log.lock().get(&key).map(|entry| entry.stamp)
    }

    /// Every record of a kind, by name. It does not use the disk.
    pub fn list<R: Record>(&self) -> Result<BTreeMap<String, R>, Error> {
        self.begin().list().map_err(|cause| self.error(cause))
    }

    /// Stores all that `make` does, or none of it if that fails.
    pub fn change<T>(
        &self,
        make: impl FnOnce(&Change<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        self.change_since(self.merges(), make)
    }

    /// As [`Self::change`], for one that was worked out when [`Self::merges`] stood at `merges`.
    pub(crate) fn change_since<T>(
        &self,
        merges: u64,
        make: impl FnOnce(&Change<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        let (_turn, change) = (self.turn.lock(), self.begin());
        let value = make(&change).map_err(|cause| self.error(cause))?;
        let mut log = self.log.lock();
        if log.merges() != merges {
            return Err(self.error(Cause::Overtaken));
        }
        let edits = change.edits.into_inner();
        for key in change
            .restated
            .into_inner()
            .into_iter()
            .filter(|key| !edits.contains_key(key))
        {
            log.restate(key);
        }
        let undo = apply(&mut log, edits);
        drop(log);
        // A standby may have the change by now, so to take it back is a change too.
        let stored = self.sync(true).map(|()| value);
        stored.inspect_err(|_| _ = apply(&mut self.log.lock(), undo))
    }

    /// Stores all that the log holds.
    pub(crate) fn save(&self) -> Result<(), Error> {
        let _turn = self.turn.lock();
        self.sync(true)
    }

    fn begin(&self) -> Change<'_> {
        Change {
            log: &self.log,
            edits: RefCell::default(),
            restated: RefCell::default(),
        }
    }

    fn sync(&self, writes: bool) -> Result<(), Error> {
        let epoch = self.epoch;
        let store = self.file.as_deref().map(|file| Store { file, epoch });
        (store.map_or(Ok(()), |store| store.sync(&self.log, writes)))
            .map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: Cause) -> Error {
        let file = self.file.clone().unwrap_or(FILE.into());
        Error { file, cause }
    }
}

/// Returns the edits that would take these back.
fn apply(log: &mut Log, mut edits: Edits) -> Edits {
    for (key, body) in &mut edits {
        let old = log.get(key).and_then(|entry| entry.body.clone());
        log.put(key.clone(), std::mem::replace(body, old), None);
    }
    edits
}

impl Change<'_> {
    /// Adds a record, or replaces that of its name.
    pub fn put<R: Record>(&self, name: &str, record: &R) -> Result<(), Cause> {
        let key = Key::read(kind::<R>().key(name.as_bytes()).as_bytes()).ok_or(Cause::Key)?;
        let body = serde_json::to_vec(record)?;
        self.edits.borrow_mut().insert(key, Some(body.into()));
        Ok(())
    }

    /// Counts a record as ordered again, if there is one. An order that changes nothing here may yet
    /// be at odds with one that another master has taken.
    pub(crate) fn restate<R: Record>(&self, name: &str) {
        self.restated
            .borrow_mut()
            .push(kind::<R>().key(name.as_bytes()));
    }

    /// Says whether there was one.
    pub fn remove<R: Record>(&self, name: &str) -> Result<bool, Cause> {
        Ok(self.remove_key(kind::<R>().key(name.as_bytes())))
    }

    pub(crate) fn remove_key(&self, key: Key) -> bool {
        let is_held = self.log.lock().get(&key).is_some();
        let edited = self.edits.borrow_mut().insert(key, None);
        edited.map_or(is_held, |body| body.is_some())
    }

    pub fn list<R: Record>(&self) -> Result<BTreeMap<String, R>, Cause> {
        let (kind, log) = (kind::<R>(), self.log.lock());
        let held = log.list(kind);
        let mut bodies = Edits::from_iter(held.map(|(key, it)| (key.clone(), it.body.clone())));
        drop(log);
        bodies.extend(self.edits.borrow().clone());
        let named = (bodies.iter()).filter_map(|(key, body)| kind.name(key).zip(body.as_ref()));
        let read = |(name, body): (&[u8], &Arc<[u8]>)| {
            let name = str::from_utf8(name).or(Err(Cause::Key))?;
            Ok((name.to_owned(), serde_json::from_slice(body)?))
        };
        named.map(read).collect()
    }
}
