//! The thread that writes the stored state, so that a slow or full disk delays no MAD.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use rsm_config::Stored;
use rsm_engine::Result;

use crate::worker::Worker;

/// How soon a write that failed is tried again, and files that were deleted come back.
const RETRY: Duration = Duration::from_secs(5);

pub(crate) struct Keeper {
    /// Dropped before the worker, which then makes its last write.
    wake: Sender<()>,
    shared: Arc<Shared>,
    folder: PathBuf,
    _worker: Worker,
}

#[derive(Default)]
struct Shared {
    /// Only the newest state is worth writing.
    newest: Mutex<Option<Stored>>,
    failure: Mutex<Option<String>>,
}

/// Reads what can be read, and logs the rest.
pub(crate) fn load(folder: &Path) -> Stored {
    let (stored, findings) = Stored::load(folder);
    for finding in findings {
        log::warn!("{finding}");
    }
    stored
}

impl Keeper {
    pub(crate) fn start(folder: PathBuf, loaded: Stored) -> Result<Self> {
        let ((wake, woken), shared) = (bounded(1), Arc::<Shared>::default());
        let (own, place) = (Arc::clone(&shared), folder.clone());
        let worker = Worker::spawn("state", move || own.work(&place, loaded, &woken))?;
        Ok(Self {
            wake,
            shared,
            folder,
            _worker: worker,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn store(&self, stored: Stored) {
        *self.shared.newest.lock() = Some(stored);
        let _ = self.wake.try_send(());
    }

    /// Why the files are out of date, if they are.
    pub(crate) fn failure(&self) -> Option<String> {
        self.shared.failure.lock().clone()
    }
}

impl Shared {
    fn work(&self, folder: &Path, mut stored: Stored, woken: &Receiver<()>) {
        let mut is_due = false;
        loop {
            let is_last = woken.recv_timeout(RETRY) == Err(RecvTimeoutError::Disconnected);
            let newest = self.newest.lock().take();
            is_due |= newest.is_some();
            stored = newest.unwrap_or(stored);
            is_due = (is_due || stored.is_missing_from(folder)) && !self.write(&stored, folder);
            if is_last {
                return;
            }
        }
    }

    fn write(&self, stored: &Stored, folder: &Path) -> bool {
        let shown = folder.display();
        let failure = stored.save(folder).err().map(|error| {
            format!(
                "cannot store LIDs and keys in {shown}: {error}; the fabric is managed all the same"
            )
        });
        let earlier = std::mem::replace(&mut *self.failure.lock(), failure.clone());
        match &failure {
            _ if failure == earlier => {}
            Some(failure) => log::warn!("{failure}"),
            None => log::info!("LIDs and keys are stored in {shown} again"),
        }
        failure.is_none()
    }
}
