//! Keeps apart the state of managers on several ports of one host.
//!
//! Two subnets give out the same LIDs, so one guid2lid cannot hold both. The port that uses the
//! folder itself leaves `PORT_GUID.port` there, which its manager locks. Any other port of the
//! host gets a folder inside, named by its GUID.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rsm_config::Stored;
use rsm_wire::Guid;

const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct StateFolder {
    pub(super) path: PathBuf,
    _mark: Option<File>,
}

impl StateFolder {
    /// Where a port's state is, for a run that stores nothing.
    pub(super) fn find(shared: PathBuf, port: Guid) -> Self {
        let own = Some(shared.join(port.to_string())).filter(|own| own.is_dir());
        Self {
            path: own.unwrap_or(shared),
            _mark: None,
        }
    }

    /// `others` are the host's other ports. A manager whose port was not named is the host's only
    /// one, so it takes the folder from a port whose manager does not run.
    pub(super) fn claim(shared: PathBuf, port: Guid, others: &[Guid], is_named: bool) -> Self {
        let mut folder = Self::find(shared.clone(), port);
        // If nothing can be written there, the daemon says so, and nothing is overwritten either.
        if folder.path == shared
            && let Err(error) = folder.settle(&shared, port, others, is_named)
        {
            log::debug!("cannot mark {}: {error}", shared.display());
        }
        if folder.path != shared {
            let (shared, own) = (shared.display(), folder.path.display());
            log::info!(
                "another port of this host has its state in {shared}, so this one's is in {own}"
            );
        }
        folder
    }

    fn settle(
        &mut self,
        shared: &Path,
        port: Guid,
        others: &[Guid],
        is_named: bool,
    ) -> io::Result<()> {
        fs::create_dir_all(shared)?;
        // Managers that start together decide one at a time, but a write that hangs stops no start.
        let (turn, deadline) = (File::open(shared)?, Instant::now() + PATIENCE);
        while is_locked(&turn) && Instant::now() < deadline {
            thread::sleep(PATIENCE / 100);
        }
        let mark = |port: Guid| shared.join(format!("{port}.port"));
        let is_user =
            |&other: &Guid| File::open(mark(other)).is_ok_and(|mark| is_named || is_locked(&mark));
        if others.iter().any(is_user) {
            self.path = shared.join(port.to_string());
            // This port's keys may be there, from a time when it was alone.
            return Stored::load(shared).0.save(&self.path);
        }
        others
            .iter()
            .for_each(|&other| _ = fs::remove_file(mark(other)));
        let _ = self._mark.insert(File::create(mark(port))?).try_lock();
        Ok(())
    }
}

/// Takes the lock if nobody else has it.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}
