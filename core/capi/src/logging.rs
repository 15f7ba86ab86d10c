//! Where the log goes. There is one log for the whole process.

use std::ffi::{c_char, c_void};
use std::fs::File;

use env_logger::{Builder, Target};
use log::{Level, LevelFilter, Log, Record};
use rsm_plugin::Error;
use rsm_plugin::abi::{RSM_ERROR_INVALID, RsmStatus};
use rsm_plugin::bridge::c_string;
use rsm_wire::Printable;

use crate::ffi::{self, path_at, require};
use crate::logger::switch_to;
use crate::status::{Outcome, entry, fail};

/// Takes a line of the log, without its newline. It is called on any thread, perhaps on several at
/// once, and must not call librsm. `text` lives until it returns.
pub type RsmLogCallback =
    Option<unsafe extern "C" fn(user: *mut c_void, level: u32, text: *const c_char)>;

fn filter_of(level: u32) -> Outcome<LevelFilter> {
    match LevelFilter::iter().nth(level as usize) {
        Some(filter) => Ok(filter),
        None => fail(
            RSM_ERROR_INVALID,
            format!("{level} is not 0 or one of RSM_LOG_*"),
        ),
    }
}

/// Appends the log to a file from now on, up to `level`: one of `RSM_LOG_*`, or 0 for nothing.
/// The path "stderr" is standard error. Call it again to reopen the file. Until an `rsm_log_to_*`
/// call is made, standard error gets warnings and errors, or what the variable RUST_LOG asks for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_log_to_file(path: *const c_char, level: u32) -> RsmStatus {
    entry(|| {
        // SAFETY: the header's rules for pointers.
        let (path, level) = (unsafe { path_at(path) }?, filter_of(level)?);
        let target = if path == "stderr" {
            Target::Stderr
        } else {
            let file = File::options().create(true).append(true).open(path);
            Target::Pipe(Box::new(
                file.map_err(|error| Error::from(error).context(path.display()))?,
            ))
        };
        let logger = Builder::new()
            .filter_level(level)
            .format_target(false)
            .format_timestamp_millis()
            .target(target)
            .build();
        switch_to(level, Box::new(move |record| logger.log(record)));
        Ok(())
    })
}

/// Sends the log to syslog from now on, under the name and facility that the caller gave `openlog`.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_log_to_syslog(level: u32) -> RsmStatus {
    let sink = |record: &Record<'_>| {
        let priority = match record.level() {
            Level::Error => libc::LOG_ERR,
            Level::Warn => libc::LOG_WARNING,
            Level::Info => libc::LOG_INFO,
            Level::Debug | Level::Trace => libc::LOG_DEBUG,
        };
        let text = c_string(&record.args().to_string());
        // SAFETY: the format takes one string, which outlives the call.
        unsafe { libc::syslog(priority, c"%s".as_ptr(), text.as_ptr()) }
    };
    entry(|| filter_of(level).map(|level| switch_to(level, Box::new(sink))))
}

/// Gives the log to `callback` from now on. `user` may be NULL. Once a later `rsm_log_to_*` call
/// has returned, the callback is no longer running and is not called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_log_to_callback(
    callback: RsmLogCallback,
    user: *mut c_void,
    level: u32,
) -> RsmStatus {
    entry(|| {
        require!(callback);
        let user = user.expose_provenance();
        let sink = move |record: &Record<'_>| {
            let text = c_string(&record.args().to_string());
            // SAFETY: the contract of `RsmLogCallback`; the text outlives the call.
            unsafe {
                callback(
                    std::ptr::with_exposed_provenance_mut(user),
                    record.level() as u32,
                    text.as_ptr(),
                )
            }
        };
        switch_to(filter_of(level)?, Box::new(sink));
        Ok(())
    })
}

/// Writes a line of the caller's own to the log, with control characters escaped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_log(level: u32, text: *const c_char) -> RsmStatus {
    entry(|| {
        // SAFETY: the header's rules for pointers.
        let text = unsafe { ffi::text(text, "text") }?;
        if let Some(level) = filter_of(level)?.to_level() {
            log::log!(level, "{}", Printable(text));
        }
        Ok(())
    })
}
