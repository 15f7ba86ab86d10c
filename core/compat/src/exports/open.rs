//! The C library's `open`, which programs call on the issm path. Every other path is passed on.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use crate::boundary::{Errno, shielded};
use crate::host::host;

/// A port's index follows it.
pub(super) const ISSM_PREFIX: &str = "/dev/infiniband/rsm-issm";

/// # Safety
/// `path` is null or ends in NUL.
unsafe fn open_issm(path: *const c_char, flags: c_int) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let index = path
        .to_str()
        .ok()?
        .strip_prefix(ISSM_PREFIX)?
        .parse()
        .ok()?;
    let opened = shielded(|| {
        let port = host()?.shared(index)?;
        port.is_sm
            .open(&*port.transport, flags & libc::O_NONBLOCK == 0)
    });
    Some(opened.map_or_else(|errno| errno.report(-1), IntoRawFd::into_raw_fd))
}

/// The definition of `name` that ours hides. `name` ends in NUL.
fn hidden(name: &str, cache: &AtomicPtr<c_void>) -> *mut c_void {
    if cache.load(Ordering::Relaxed).is_null() {
        // SAFETY: the name ends in NUL.
        cache.store(
            unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) },
            Ordering::Relaxed,
        );
    }
    cache.load(Ordering::Relaxed)
}

/// Linux's calling conventions pass an optional integer as they do a fixed one, so the mode can be
/// declared always. It is only passed on.
macro_rules! stand_ins {
    ($($name:ident($($folder:ident)?),)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($folder: c_int,)? path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
            type Open = unsafe extern "C-unwind" fn($($folder: c_int,)? *const c_char, c_int, ...) -> c_int;
            static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            // SAFETY: the caller keeps the contract of `open`, and the hidden function is of this type.
            unsafe {
                if let Some(result) = open_issm(path, flags) {
                    return result;
                }
                let real = hidden(concat!(stringify!($name), "\0"), &REAL);
                match mem::transmute::<*mut c_void, Option<Open>>(real) {
                    Some(real) => real($($folder,)? path, flags, mode),
                    None => Errno(libc::ENOSYS).report(-1),
                }
            }
        }
    )*};
}

stand_ins! {
    open(),
    open64(),
    __open_2(),
    __open64_2(),
    openat(folder),
    openat64(folder),
}
