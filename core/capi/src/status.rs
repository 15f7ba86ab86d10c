//! Results, the last error and the version.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use rsm_plugin::Error;
use rsm_plugin::abi::{RSM_OK, RsmStatus};
use rsm_plugin::bridge::{c_string, contain, status_of};

/// The level of librsm's interface that this header declares. It rises when something is added.
pub const RSM_VERSION_LEVEL: u32 = 2;

/// From librsm only: nothing arrived within the wait. This is no failure.
pub const RSM_NOTHING_YET: RsmStatus = 64;
/// From librsm only: the port, or the peer, refused a message.
pub const RSM_ERROR_REJECTED: RsmStatus = 65;
/// From librsm only: the result does not fit the caller's buffer.
pub const RSM_ERROR_OVERRUN: RsmStatus = 66;

/// Why a call did not return `RSM_OK`.
pub(crate) struct Failure {
    pub(crate) status: RsmStatus,
    message: String,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    pub(crate) fn new(status: RsmStatus, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.kind()), error.message())
    }
}

pub(crate) fn fail<T>(status: RsmStatus, message: impl Into<String>) -> Outcome<T> {
    Err(Failure::new(status, message))
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The body of every exported function. No panic gets past it.
pub(crate) fn entry(body: impl FnOnce() -> Outcome) -> RsmStatus {
    let outcome = contain(|| {
        crate::logger::install();
        Ok(body())
    });
    let Err(failure) = outcome.unwrap_or_else(|panic| Err(panic.into())) else {
        return RSM_OK;
    };
    // It is gone already if the caller is an `atexit` handler.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&failure.message)));
    failure.status
}

/// Why this thread's last call that did not return `RSM_OK` did not; empty if there was none.
/// The text lives until this thread's next call into librsm.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// The library's release, such as "1.2.3". The text lives as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The library's `RSM_VERSION_LEVEL`. A program works with any library at its header's level or above.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_version_level() -> u32 {
    RSM_VERSION_LEVEL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(
            entry(|| panic!("a bug")),
            rsm_plugin::abi::RSM_ERROR_PANICKED
        );
        assert_eq!(LAST_ERROR.take().to_str(), Ok("panicked: a bug"));
    }
}
