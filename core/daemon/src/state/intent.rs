//! Intent: what was ordered at run time, such as drains and jobs, kept in SQLite.
//!
//! A record is JSON under a kind and a name, so a new kind needs no new format. A change is whole
//! and on disk when it returns; after a crash it is whole or absent.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The file's name in the state folder.
pub const FILE: &str = "intent.db";
/// "rsmI", in SQLite's header.
const APPLICATION_ID: i32 = 0x7273_6d49;
/// The steps to each format version from the one before. Add to them, and change none.
const MIGRATIONS: &[&str] = &["CREATE TABLE records (
    kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID"];

/// One kind of intent. Its JSON is stored, so a field that is added later needs a default.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: &str;
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct Error {
    pub file: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(
        "a later release wrote it, in format {0}; run that release, or move the file away to forget its orders"
    )]
    Newer(usize),
    #[error("it is another program's database; move it away")]
    Foreign,
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    File(#[from] std::io::Error),
    #[error("a record is damaged: {0}")]
    Record(#[from] serde_json::Error),
}

/// The store. Its calls wait for the disk, so the port's thread makes none.
pub struct Intent(Place);

enum Place {
    /// Opened for each call, so that a file which was deleted or replaced is never written unseen.
    File(PathBuf),
    Memory(Mutex<Connection>),
}

/// The reads and writes of one change.
pub struct Change<'a>(&'a Transaction<'a>);

impl Intent {
    /// Checks the folder's file, which the first change makes. With no folder, intent lasts as long
    /// as the process.
    pub fn open(folder: Option<&Path>) -> Result<Self, Error> {
        let intent = Self(match folder {
            Some(folder) => Place::File(folder.join(FILE)),
            None => Place::Memory(Mutex::new(Connection::open_in_memory().map_err(
                |error| Error {
                    file: FILE.into(),
                    cause: error.into(),
                },
            )?)),
        });
        intent.read(|_| Ok(())).map(|()| intent)
    }

    /// Every record of a kind, by name.
    pub fn list<R: Record>(&self) -> Result<BTreeMap<String, R>, Error> {
        self.read(|change| change.list())
    }

    /// Stores all that `make` does, or none of it if that fails.
    pub fn change<T>(
        &self,
        make: impl FnOnce(&Change<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        self.transact(true, make)
    }

    fn read<T: Default>(
        &self,
        look: impl FnOnce(&Change<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        match &self.0 {
            Place::File(file) if !file.exists() => Ok(T::default()),
            _ => self.transact(false, look),
        }
    }

    fn transact<T>(
        &self,
        writes: bool,
        work: impl FnOnce(&Change<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        let run = |connection: &mut Connection| {
            // A reader migrates too, but rolls that back.
            let behaviour = if writes {
                TransactionBehavior::Immediate
            } else {
                TransactionBehavior::Deferred
            };
            let transaction = connection.transaction_with_behavior(behaviour)?;
            migrate(&transaction)?;
            let value = work(&Change(&transaction))?;
            if writes {
                transaction.commit()?;
            }
            Ok(value)
        };
        let (file, outcome) = match &self.0 {
            Place::Memory(connection) => (Path::new(FILE), run(&mut connection.lock())),
            Place::File(file) => (
                &**file,
                connect(file).and_then(|mut opened| run(&mut opened)),
            ),
        };
        outcome.map_err(|cause| Error {
            file: file.to_owned(),
            cause,
        })
    }
}

fn connect(file: &Path) -> Result<Connection, Cause> {
    // Never opened while it exists: closing it would drop the locks that SQLite holds on it.
    if !file.exists() {
        fs::create_dir_all(file.parent().unwrap_or(file))?;
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(file)?;
    }
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // A commit is the removal of the journal, so the folder must reach the disk too.
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    Ok(connection)
}

fn migrate(transaction: &Transaction<'_>) -> Result<(), Cause> {
    let number = |name| transaction.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    if number("application_id")? != APPLICATION_ID && number("schema_version")? != 0 {
        return Err(Cause::Foreign);
    }
    let version = number("user_version")? as usize;
    for step in MIGRATIONS.get(version..).ok_or(Cause::Newer(version))? {
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i32)?;
    }
    Ok(())
}

impl Change<'_> {
    /// Adds a record, or replaces that of its name.
    pub fn put<R: Record>(&self, name: &str, record: &R) -> Result<(), Cause> {
        let row = (R::KIND, name, serde_json::to_string(record)?);
        self.0
            .execute("REPLACE INTO records VALUES (?, ?, ?)", row)?;
        Ok(())
    }

    /// Says whether there was one.
    pub fn remove<R: Record>(&self, name: &str) -> Result<bool, Cause> {
        let sql = "DELETE FROM records WHERE kind = ? AND name = ?";
        Ok(self.0.execute(sql, (R::KIND, name))? > 0)
    }

    pub fn list<R: Record>(&self) -> Result<BTreeMap<String, R>, Cause> {
        let mut query = self
            .0
            .prepare("SELECT name, body FROM records WHERE kind = ?")?;
        let records = query.query_and_then([R::KIND], |row| {
            let body: String = row.get(1)?;
            Ok((row.get(0)?, serde_json::from_str(&body)?))
        })?;
        records.collect()
    }
}
