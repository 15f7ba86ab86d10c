//! The thread that writes guid2lid and guid2mkey, so that a slow or full disk delays no MAD.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use rsm_config::Stored;
use rsm_engine::{Result, Waker};

use crate::worker::Worker;

/// How soon a write that failed is tried again, and files that were deleted come back.
const RETRY: Duration = Duration::from_secs(5);
/// A write that takes longer counts as failed until it ends.
const HUNG: Duration = Duration::from_secs(2);

pub(crate) struct Keeper {
    /// Dropped before the worker, which then makes its last write.
    wake: Sender<()>,
    shared: Arc<Mutex<Shared>>,
    folder: PathBuf,
    /// The serials of the newest state that was given, and of the newest that was answered.
    given: Option<u64>,
    answered: Option<u64>,
    _worker: Worker,
}

#[derive(Default)]
struct Shared {
    /// Only the newest state is worth writing.
    newest: Option<(u64, Stored)>,
    writing_since: Option<Instant>,
    /// The serial of the last write that ended, and its error.
    ended: Option<u64>,
    error: Option<String>,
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
    pub(crate) fn start(folder: PathBuf, loaded: Stored, answers: Waker) -> Result<Self> {
        let ((wake, woken), shared) = (bounded(1), Arc::default());
        let (own, place) = (Arc::clone(&shared), folder.clone());
        let worker = Worker::spawn("state", move || {
            work(&own, &place, loaded, &woken, &answers)
        })?;
        Ok(Self {
            wake,
            shared,
            folder,
            given: None,
            answered: None,
            _worker: worker,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn store(&mut self, serial: u64, stored: Stored) {
        self.given = Some(serial);
        self.shared.lock().newest = Some((serial, stored));
        let _ = self.wake.try_send(());
    }

    /// A serial that is newly durable or has failed, and which of the two.
    pub(crate) fn poll(&mut self) -> Option<(u64, bool)> {
        let given = self.given.filter(|_| self.answered < self.given)?;
        let shared = self.shared.lock();
        let answer = match shared.ended {
            Some(ended) if Some(ended) > self.answered => (ended, shared.error.is_none()),
            _ => shared.hangs().then_some((given, false))?,
        };
        self.answered = Some(answer.0);
        Some(answer)
    }

    /// Why the files are out of date, if they are.
    pub(crate) fn failure(&self) -> Option<String> {
        let shared = self.shared.lock();
        let cause = match shared.hangs() {
            true => "the write hangs",
            false => shared.error.as_deref()?,
        };
        Some(format!(
            "cannot store LIDs and keys in {}: {cause}; the fabric is managed all the same",
            self.folder.display()
        ))
    }
}

impl Shared {
    fn hangs(&self) -> bool {
        self.writing_since
            .is_some_and(|since| since.elapsed() > HUNG)
    }
}

fn work(
    shared: &Mutex<Shared>,
    folder: &Path,
    mut stored: Stored,
    woken: &Receiver<()>,
    answers: &Waker,
) {
    let (mut serial, mut is_due) = (None, false);
    loop {
        let is_last = woken.recv_timeout(RETRY) == Err(RecvTimeoutError::Disconnected);
        if let Some(newest) = shared.lock().newest.take() {
            (serial, stored, is_due) = (Some(newest.0), newest.1, true);
        }
        shared.lock().writing_since = Some(Instant::now());
        let saved = (is_due || stored.is_missing_from(folder)).then(|| stored.save(folder));
        let error = saved
            .and_then(|saved| saved.err())
            .map(|error| error.to_string());
        is_due = error.is_some();
        let shared = &mut *shared.lock();
        (shared.writing_since, shared.ended, shared.error) = (None, serial, error);
        answers.wake();
        if is_last {
            return;
        }
    }
}
