//! The database. Times are milliseconds since 1970, and GUIDs are stored as signed numbers.

use std::collections::HashMap;
use std::path::Path;

use rsm_plugin::LinkEnd;
use rsm_plugin::wire::Guid;
use rusqlite::{Connection, Row, params};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each leads from the format of its index, which `user_version` holds, to the next.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL, kind TEXT NOT NULL,
        node INTEGER, port INTEGER, far_node INTEGER, far_port INTEGER, text TEXT NOT NULL);
    CREATE INDEX entries_by_time ON entries (time);
    CREATE TABLE names (node INTEGER PRIMARY KEY, name TEXT NOT NULL, seen INTEGER NOT NULL);
    CREATE TABLE drops (
        node INTEGER, port INTEGER, far_node INTEGER, far_port INTEGER,
        drops INTEGER NOT NULL, unexplained INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        PRIMARY KEY (node, port, far_node, far_port)) WITHOUT ROWID;
"];

pub(crate) type Cable = [LinkEnd; 2];

pub(crate) struct Entry {
    pub(crate) time: i64,
    pub(crate) event: String,
    /// A problem's or a note's; otherwise empty.
    pub(crate) kind: String,
    pub(crate) ends: [Option<LinkEnd>; 2],
    pub(crate) text: String,
}

/// How often a cable has gone down.
#[derive(Clone, Copy)]
pub(crate) struct Drops {
    pub(crate) all: u32,
    /// Those that a host's restart would not explain.
    pub(crate) unexplained: u32,
    pub(crate) first: i64,
    pub(crate) last: i64,
}

/// What has yet to be written.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) entries: Vec<Entry>,
    pub(crate) names: HashMap<Guid, String>,
    /// To be added to those stored.
    pub(crate) drops: Vec<(Cable, Drops)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) bytes: i64,
    pub(crate) age: i64,
}

pub(crate) struct Store(Connection);

fn end_at(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<LinkEnd>> {
    let (node, port): (Option<i64>, Option<u8>) = (row.get(column)?, row.get(column + 1)?);
    Ok(node.zip(port).map(|(node, port)| LinkEnd {
        node: Guid(node.cast_unsigned()),
        port,
    }))
}

fn key([near, far]: Cable) -> (i64, u8, i64, u8) {
    (
        near.node.0.cast_signed(),
        near.port,
        far.node.0.cast_signed(),
        far.port,
    )
}

impl Store {
    /// With no file it is kept in memory. A file that cannot be read is left as it is.
    pub(crate) fn open(file: Option<&Path>) -> Result<Self> {
        let mut base = file.map_or_else(Connection::open_in_memory, Connection::open)?;
        let format: u32 = base.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let steps = MIGRATIONS
            .get(format as usize..)
            .ok_or_else(|| format!("a later rsm wrote it, in format {format}"))?;
        // The journal stays a rollback journal, since a write-ahead log does not work on NFS.
        base.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA synchronous = NORMAL")?;
        let change = base.transaction()?;
        steps
            .iter()
            .try_for_each(|step| change.execute_batch(step))?;
        change.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        change.commit()?;
        Ok(Self(base))
    }

    /// Opens a file, and adds all that is here to it.
    pub(crate) fn copy_to(&self, file: &Path, now: i64, bounds: Bounds) -> Result<Self> {
        let mut other = Self::open(Some(file))?;
        let all = Batch {
            entries: self.entries(i64::MIN, usize::MAX, |_| true)?.0,
            names: self.names()?,
            drops: self.drops(0)?,
        };
        other.write(&all, now, bounds).map(|()| other)
    }

    /// Writes all of it or none, and then drops the oldest of what passes the bounds.
    pub(crate) fn write(&mut self, batch: &Batch, now: i64, bounds: Bounds) -> Result<()> {
        let change = self.0.transaction()?;
        {
            let mut insert =
                change.prepare("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            for entry in &batch.entries {
                let [near, far] = entry
                    .ends
                    .map(|end| end.map(|end| (end.node.0.cast_signed(), end.port)).unzip());
                insert.execute(params![
                    entry.time,
                    entry.event,
                    entry.kind,
                    near.0,
                    near.1,
                    far.0,
                    far.1,
                    entry.text
                ])?;
            }
            let mut insert = change.prepare("INSERT OR REPLACE INTO names VALUES (?, ?, ?)")?;
            for (node, name) in &batch.names {
                insert.execute(params![node.0.cast_signed(), name, now])?;
            }
            change.execute("DELETE FROM drops WHERE last < ?", [now - bounds.age])?;
            let mut add = change.prepare(
                "INSERT INTO drops VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                 drops = drops + excluded.drops, unexplained = unexplained + excluded.unexplained, last = excluded.last",
            )?;
            for &(cable, drops) in &batch.drops {
                let key = key(cable);
                add.execute(params![
                    key.0,
                    key.1,
                    key.2,
                    key.3,
                    drops.all,
                    drops.unexplained,
                    drops.first,
                    drops.last
                ])?;
            }
        }
        change.execute("DELETE FROM entries WHERE time < ?", [now - bounds.age])?;
        change.execute("DELETE FROM names WHERE seen < ?", [now - bounds.age])?;
        let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let oldest_tenth = "DELETE FROM entries WHERE id <= (SELECT min(id) + (max(id) - min(id)) / 10 FROM entries)";
        while change.query_row(used, [], |row| row.get::<_, i64>(0))? > bounds.bytes
            && change.execute(oldest_tenth, [])? > 0
        {}
        Ok(change.commit()?)
    }

    /// The newest `most` that are wanted, oldest first, and whether there are more.
    pub(crate) fn entries(
        &self,
        since: i64,
        most: usize,
        is_wanted: impl Fn(&[Option<LinkEnd>; 2]) -> bool,
    ) -> Result<(Vec<Entry>, bool)> {
        let mut query = self.0.prepare(
            "SELECT node, port, far_node, far_port, time, event, kind, text FROM entries WHERE time >= ? ORDER BY time DESC, id DESC",
        )?;
        let (mut rows, mut entries) = (query.query([since])?, Vec::new());
        while entries.len() <= most
            && let Some(row) = rows.next()?
        {
            let ends = [end_at(row, 0)?, end_at(row, 2)?];
            if is_wanted(&ends) {
                entries.push(Entry {
                    time: row.get(4)?,
                    event: row.get(5)?,
                    kind: row.get(6)?,
                    ends,
                    text: row.get(7)?,
                });
            }
        }
        let has_more = entries.len() > most;
        Ok((entries.into_iter().take(most).rev().collect(), has_more))
    }

    pub(crate) fn names(&self) -> Result<HashMap<Guid, String>> {
        let mut query = self.0.prepare("SELECT node, name FROM names")?;
        let names = query.query_map([], |row| {
            Ok((Guid(row.get::<_, i64>(0)?.cast_unsigned()), row.get(1)?))
        })?;
        Ok(names.collect::<rusqlite::Result<_>>()?)
    }

    /// The cables that have dropped so often, the worst first.
    pub(crate) fn drops(&self, least: u32) -> Result<Vec<(Cable, Drops)>> {
        let mut query = self.0.prepare(
            "SELECT * FROM drops WHERE drops >= ? ORDER BY unexplained DESC, drops DESC",
        )?;
        let rows = query.query_map([least], |row| {
            let drops = Drops {
                all: row.get(4)?,
                unexplained: row.get(5)?,
                first: row.get(6)?,
                last: row.get(7)?,
            };
            Ok(end_at(row, 0)?
                .zip(end_at(row, 2)?)
                .map(|ends| (ends.into(), drops)))
        })?;
        Ok(rows
            .filter_map(rusqlite::Result::transpose)
            .collect::<rusqlite::Result<_>>()?)
    }

    pub(crate) fn forget_drops(&mut self, cables: &[Cable]) -> Result<()> {
        let change = self.0.transaction()?;
        for &cable in cables {
            change.execute(
                "DELETE FROM drops WHERE node = ? AND port = ? AND far_node = ? AND far_port = ?",
                key(cable),
            )?;
        }
        Ok(change.commit()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(time: i64) -> Entry {
        Entry {
            time,
            event: "trap".into(),
            kind: String::new(),
            ends: [None; 2],
            text: format!("{time:0100}"),
        }
    }

    #[test]
    fn the_file_stays_within_its_size_and_age_and_keeps_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("history.db");
        let (mut store, bounds) = (
            Store::open(Some(&file)).unwrap(),
            Bounds {
                bytes: 1 << 20,
                age: 1_000_000,
            },
        );
        for thousand in 0..30 {
            let entries = (0..1000)
                .map(|time| entry(thousand * 1000 + time))
                .collect();
            store
                .write(
                    &Batch {
                        entries,
                        ..Batch::default()
                    },
                    30_000,
                    bounds,
                )
                .unwrap();
            assert!(file.metadata().unwrap().len() <= 1 << 20);
        }
        let kept = store.entries(0, 30_000, |_| true).unwrap().0;
        assert!((5000..10_000).contains(&kept.len()), "{}", kept.len());
        assert_eq!(
            (kept[0].time, kept[kept.len() - 1].time),
            (30_000 - kept.len() as i64, 29_999)
        );

        store.write(&Batch::default(), 1_029_990, bounds).unwrap();
        let (kept, has_more) = store.entries(0, 9, |_| true).unwrap();
        assert_eq!(
            (
                kept[0].time,
                has_more,
                store.entries(0, 10, |_| true).unwrap().1
            ),
            (29_991, true, false)
        );
    }

    #[test]
    fn a_later_format_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("history.db");
        Connection::open(&file)
            .unwrap()
            .pragma_update(None, "user_version", 9)
            .unwrap();
        let before = std::fs::read(&file).unwrap();
        assert!(
            Store::open(Some(&file))
                .err()
                .unwrap()
                .to_string()
                .contains("format 9")
        );
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}
