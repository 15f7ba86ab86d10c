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

/// A dry run may share its options with the real manager, so it never empties or rotates the file.
pub(super) fn open(config: &Config, has_default_file: bool, dry_run: bool) -> anyhow::Result<()> {
    let open = |path: &Path| {
        let mut file = LogFile::open(path)?;
        if !config.accum_log_file && !dry_run {
            file.erase()?;
        }
        std::io::Result::Ok(Destination::File(file))
    };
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
    logging::send_to(destination, (limit > 0 && !dry_run).then_some(limit));
    Ok(())
}

/// A disk with many errors is often made read-only.
fn is_a_full_disk(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem
    )
}
