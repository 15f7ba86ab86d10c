//! Being a guest in a C process: errno, panics, signals and thread cancellation.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, mem, ptr, thread};

use rsm_plugin::ErrorKind;

/// A positive `errno` value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) c_int);

pub(crate) type Result<T = ()> = std::result::Result<T, Errno>;

pub(crate) const INVALID: Errno = Errno(libc::EINVAL);
pub(crate) const NO_DEVICE: Errno = Errno(libc::ENODEV);

impl Errno {
    /// Sets `errno`, and gives back what the function returns.
    pub(crate) fn report(self, result: c_int) -> c_int {
        // SAFETY: the location is this thread's own.
        unsafe { *libc::__errno_location() = self.0 };
        result
    }

    /// Sets `errno`, and gives back its negative.
    pub(crate) fn negated(self) -> c_int {
        self.report(-self.0)
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

impl From<rsm_plugin::Error> for Errno {
    fn from(error: rsm_plugin::Error) -> Self {
        log::debug!("{error}");
        Self(match error.kind() {
            ErrorKind::Invalid | ErrorKind::Busy => libc::EINVAL,
            ErrorKind::NotFound | ErrorKind::Unavailable => libc::ENODEV,
            ErrorKind::Denied => libc::EACCES,
            ErrorKind::Unsupported => libc::EPROTONOSUPPORT,
            _ => libc::EIO,
        })
    }
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
}

const CANCEL_DISABLE: c_int = 1;

/// Runs `body` so that no panic leaves it and no cancellation unwinds it. OpenSM stops its
/// receiver with `pthread_cancel`.
pub(crate) fn shielded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut earlier = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut earlier) };
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Errno(libc::EIO)));
    // SAFETY: as above. Deferred cancellation waits for the next cancellation point.
    unsafe { pthread_setcancelstate(earlier, &mut earlier) };
    outcome
}

/// Runs `body` with signals blocked, so that threads started in it never take the program's.
pub(crate) fn without_signals<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: zeroes are a valid signal set, and both sets outlive the calls.
    let earlier = unsafe {
        let (mut all, mut earlier) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut earlier);
        earlier
    };
    let result = body();
    // SAFETY: the set is the one that the first call filled in.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, ptr::null_mut()) };
    result
}

pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<thread::Thread> {
    let started = without_signals(|| thread::Builder::new().name(name.into()).spawn(body));
    Ok(started?.thread().clone())
}
