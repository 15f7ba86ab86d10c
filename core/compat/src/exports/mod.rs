//! The functions of `<infiniband/umad.h>`. Their contracts are those of libibumad's manual pages:
//! a pointer is valid for what the header says that it points to.
//!
//! The functions that only format or sort, such as `umad_dump`, stay the real library's.

mod adapters;
mod buffer;
mod open;
mod registration;
mod traffic;

use std::ffi::{CStr, c_char};

/// An adapter's name; NULL asks for the default.
///
/// # Safety
/// `name` is null, or ends in NUL and lives for `'a`.
unsafe fn adapter_name<'a>(name: *const c_char) -> Option<std::borrow::Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy())
}
