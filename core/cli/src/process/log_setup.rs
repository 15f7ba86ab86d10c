//! The log that the options ask for.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Context;
use log::LevelFilter;
use rsm_config::Config;

use crate::process::logging::{self, Destination, LogFile};

/// OpenSM's, so that logrotate and whatever reads the log need no change.
const DEFAULT_FILE: &str = "/var/log/opensm.log";

/// The bits of `log_flags` that choose a level, from the most talkative down.
const LEVELS: [(u8, LevelFilter); 4] = [
    (0x38, LevelFilter::Trace),
    (0x04, LevelFilter::Debug),
    (0x02, LevelFilter::Info),
    (0x01, LevelFilter::Warn),
];

pub(super) fn level(config: &Config) -> LevelFilter {
    let chosen = LEVELS.iter().find(|(bits, _)| config.log_flags & bits != 0);
    chosen.map_or(LevelFilter::Error, |&(_, level)| level)
}

/// A log file that is open, but may still be another manager's.
#[must_use]
pub(super) struct Opened {
    file: Option<LogFile>,
    erases: bool,
    limit: Option<u64>,
}

impl Opened {
    /// Starts to write the file, the lines so far included. To be called once the port is ours, so
    /// that a start which is refused leaves the running manager's log alone.
    pub(super) fn begin(self) {
        let Some(mut file) = self.file else { return };
        if self.erases
            && let Err(error) = file.erase()
        {
            log::warn!("cannot empty the log: {error}");
        }
        logging::send_to(Destination::File(file), self.limit);
    }
}

/// A dry run may share its options with the real manager, so it writes to no file.
pub(super) fn open(
    config: &Config,
    has_default_file: bool,
    dry_run: bool,
) -> anyhow::Result<Opened> {
    let open = |path: &Path| LogFile::open(path).map(Destination::File);
    let go_without = |path: &Path, error| {
        log::warn!(
            "cannot open the log {}: {error}; logging to standard error",
            path.display()
        );
        Destination::StandardError
    };
    let destination = match config.log_file.as_deref() {
        Some(path) if path == "stdout" || path == "-" => Destination::StandardOutput,
        Some(path) if path == "stderr" => Destination::StandardError,
        _ if dry_run => Destination::StandardError,
        Some(path) => match open(path) {
            Err(error) if is_a_full_disk(error.kind()) => go_without(path, error),
            opened => opened.with_context(|| {
                format!(
                    "cannot open the log {}; name another with -f",
                    path.display()
                )
            })?,
        },
        None if has_default_file => {
            let path = Path::new(DEFAULT_FILE);
            open(path).unwrap_or_else(|error| go_without(path, error))
        }
        None => Destination::StandardError,
    };
    let limit = u64::from(config.log_max_size) << 20;
    let file = match destination {
        Destination::File(file) => Some(file),
        stream => {
            logging::send_to(stream, None);
            None
        }
    };
    Ok(Opened {
        file,
        erases: !config.accum_log_file,
        limit: (limit > 0).then_some(limit),
    })
}

/// A disk with many errors is often made read-only.
fn is_a_full_disk(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem
    )
}
