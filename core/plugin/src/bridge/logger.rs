//! A loaded library has a `log` and a `std` of its own; this joins them to the host's log.

use std::sync::OnceLock;
use std::{panic, ptr};

use log::{LevelFilter, Log, Metadata, Record};

use super::{Growable, c_string};
use crate::Plugin;
use crate::abi::{RsmHost, RsmPlugin};

struct HostLogger(RsmHost);

impl Log for HostLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // SAFETY: the host's calls last as long as the process, and suit any thread.
        self.0
            .log_level
            .is_some_and(|level| metadata.level() as u32 <= unsafe { level() })
    }

    fn log(&self, record: &Record<'_>) {
        if let Some(log) = self.0.log
            && self.enabled(record.metadata())
        {
            let (source, text) = (
                c_string(record.target()),
                c_string(&record.args().to_string()),
            );
            // SAFETY: as above, and both strings outlive the call.
            unsafe { log(record.level() as u32, source.as_ptr(), text.as_ptr()) }
        }
    }

    fn flush(&self) {}
}

/// The body of `rsm_plugin_v1`.
///
/// # Safety
/// `host` is null, or keeps the contract of [`RsmHost`].
pub unsafe fn enter(
    host: *const RsmHost,
    plugins: &[&'static Plugin],
    index: u32,
) -> *const RsmPlugin {
    static LOGGER: OnceLock<HostLogger> = OnceLock::new();
    if !host.is_null() {
        // SAFETY: the caller's promise.
        let logger = LOGGER.get_or_init(|| HostLogger(unsafe { RsmHost::read(host) }));
        if log::set_logger(logger).is_ok() {
            // The host's level can change at any time, so `enabled` asks it.
            log::set_max_level(LevelFilter::Trace);
            panic::set_hook(Box::new(|panic| log::error!(target: "plugin", "{panic}")));
        }
    }
    plugins
        .get(index as usize)
        .map_or(ptr::null(), |plugin| plugin.as_raw())
}
