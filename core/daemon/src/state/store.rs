//! The log's copy in SQLite. It is brought up to date as a standby is: by what it lacks.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rsm_replica::{Delta, Entry, Key, Known, SharedLog, Stamp, Term};
use rusqlite::{Connection, OpenFlags, Row, Transaction, TransactionBehavior};

/// "rsmI", in SQLite's header.
const APPLICATION_ID: i32 = 0x7273_6d49;
/// The steps to each format version from the one before. Add to them, and change none.
///
/// A record with no body is a tombstone, and a lease ends at a Unix time in milliseconds. `terms` has
/// the last write of each term, and with `is_floor` the last whose tombstone was dropped.
const MIGRATIONS: &[&str] = &["CREATE TABLE log (
    term INTEGER NOT NULL, nonce INTEGER NOT NULL, sequence INTEGER NOT NULL,
    key BLOB PRIMARY KEY, body BLOB, ends_at INTEGER,
    origin_term INTEGER NOT NULL, origin_nonce INTEGER NOT NULL, origin_sequence INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE terms (
    term INTEGER, nonce INTEGER, sequence INTEGER NOT NULL, is_floor INTEGER,
    PRIMARY KEY (is_floor, term, nonce)
) STRICT, WITHOUT ROWID"];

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
    #[error("a record's key or number is damaged")]
    Key,
    #[error("another manager's orders arrived meanwhile; give it again")]
    Overtaken,
}

/// Opened for each call, so that a file which was deleted or replaced is never written unseen.
pub(super) struct Store<'a> {
    pub(super) file: &'a Path,
    /// The Unix time in milliseconds at which the log's clock read zero.
    pub(super) epoch: i64,
}

impl Store<'_> {
    /// Merges what the file has and the log lacks, and if it `writes`, stores the reverse.
    pub(super) fn sync(&self, log: &SharedLog, writes: bool) -> Result<(), Cause> {
        if !self.file.exists() && (!writes || *log.lock().known() == Known::default()) {
            return Ok(());
        }
        let mut connection = connect(self.file)?;
        // A reader migrates too, but rolls that back.
        let transaction = connection.transaction_with_behavior(match writes {
            true => TransactionBehavior::Immediate,
            false => TransactionBehavior::Deferred,
        })?;
        migrate(&transaction)?;
        let (known, floor) = (terms(&transaction, false)?, terms(&transaction, true)?);
        if !log.lock().known().covers_all(&known) {
            let stored = Delta {
                entries: self.entries(&transaction, &known)?,
                known: known.clone(),
                floor: Some(floor.clone()),
            };
            log.lock().merge(stored);
        }
        let lacking = Some(log.lock()).filter(|log| writes && *log.known() != known);
        let lacking = lacking.map(|log| match *log.floor() == floor {
            true => log.delta(&known),
            false => log.whole(),
        });
        if let Some(delta) = lacking {
            self.write(&transaction, &delta, &known)?;
            transaction.commit()?;
        }
        Ok(())
    }

    fn entries(&self, from: &Transaction<'_>, known: &Known) -> Result<Vec<(Key, Entry)>, Cause> {
        let mut query = from.prepare("SELECT * FROM log")?;
        let entries = query.query_and_then([], |row| {
            let (key, body, end): (Vec<u8>, Option<Vec<u8>>, Option<i64>) =
                (row.get(3)?, row.get(4)?, row.get(5)?);
            let end = end.map(|end| end.saturating_sub(self.epoch).max(0));
            let entry = Entry {
                stamp: stamp(row, 0)?,
                origin: stamp(row, 6)?,
                body: body.map(Into::into),
                ends_at: end.map(|end| Duration::from_millis(end as u64)),
            };
            let key = Key::read(&key).filter(|_| known.covers(entry.stamp));
            Ok((key.ok_or(Cause::Key)?, entry))
        })?;
        entries.collect()
    }

    fn write(&self, to: &Transaction<'_>, delta: &Delta, stored: &Known) -> Result<(), Cause> {
        if delta.floor.is_some() {
            to.execute("DELETE FROM log", [])?;
        }
        let mut put = to.prepare("REPLACE INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for (key, entry) in &delta.entries {
            let (term, sequence) = (entry.stamp.term, entry.stamp.sequence as i64);
            let end = (entry.ends_at).map(|end| self.epoch.saturating_add(end.as_millis() as i64));
            let (key, body) = (key.as_bytes(), entry.body.as_deref());
            let (first, place) = (entry.origin.term, entry.origin.sequence as i64);
            put.execute((
                term.number,
                term.nonce,
                sequence,
                key,
                body,
                end,
                first.number,
                first.nonce,
                place,
            ))?;
        }
        let mut put = to.prepare("REPLACE INTO terms VALUES (?, ?, ?, ?)")?;
        let moved = delta.known.stamps().filter(|&stamp| !stored.covers(stamp));
        let floor = delta.floor.iter().flat_map(Known::stamps);
        let stamps = (moved.map(|it| (it, false))).chain(floor.map(|it| (it, true)));
        for (Stamp { term, sequence }, is_floor) in stamps {
            put.execute((term.number, term.nonce, sequence as i64, is_floor))?;
        }
        Ok(())
    }
}

fn stamp(row: &Row<'_>, column: usize) -> Result<Stamp, Cause> {
    let (number, nonce) = (row.get(column)?, row.get(column + 1)?);
    let sequence: i64 = row.get(column + 2)?;
    Ok(Stamp {
        term: Term { number, nonce },
        sequence: sequence.try_into().or(Err(Cause::Key))?,
    })
}

fn terms(from: &Transaction<'_>, is_floor: bool) -> Result<Known, Cause> {
    let mut query = from.prepare("SELECT term, nonce, sequence FROM terms WHERE is_floor = ?")?;
    query
        .query_and_then([is_floor], |row| stamp(row, 0))?
        .collect()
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
