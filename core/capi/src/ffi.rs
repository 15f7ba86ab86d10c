//! Arguments, from C's pointers to checked values.
//!
//! Handles and plain outputs are declared as `Option`s of references, which C passes as pointers.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use rsm_plugin::abi::{RSM_ERROR_INVALID, RsmStatus};
use rsm_plugin::bridge::Growable;

use crate::status::{Failure, Outcome, entry, fail};

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Outcome<T> {
    argument.ok_or_else(|| Failure::new(RSM_ERROR_INVALID, format!("`{name}` is NULL")))
}

/// Replaces each named argument by what it points to, or fails with its name.
macro_rules! require {
    ($($name:ident),+) => {
        $(let $name = $crate::ffi::required($name, stringify!($name))?;)+
    };
}
pub(crate) use require;

/// # Safety
/// `pointer` is null, or ends in NUL and lives for `'a`.
unsafe fn bytes_at<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a [u8]> {
    // SAFETY: the caller's promise.
    required(
        (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes()),
        name,
    )
}

/// # Safety
/// `pointer` is null, or ends in NUL and lives for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: the caller's promise.
    str::from_utf8(unsafe { bytes_at(pointer, name) }?)
        .or_else(|_| fail(RSM_ERROR_INVALID, format!("`{name}` is not UTF-8")))
}

/// # Safety
/// `pointer` is null, or ends in NUL and lives for `'a`.
pub(crate) unsafe fn path_at<'a>(pointer: *const c_char) -> Outcome<&'a Path> {
    // SAFETY: the caller's promise.
    Ok(OsStr::from_bytes(unsafe { bytes_at(pointer, "path") }?).as_ref())
}

/// # Safety
/// `mad` is null, or points to `len` bytes that live for `'a`.
pub(crate) unsafe fn mad_at<'a>(mad: *const u8, len: usize) -> Outcome<&'a [u8]> {
    check_length(len)?;
    // SAFETY: the caller's promise.
    required(
        (!mad.is_null()).then(|| unsafe { std::slice::from_raw_parts(mad, len) }),
        "mad",
    )
}

pub(crate) fn check_length(len: usize) -> Outcome {
    match len {
        rsm_wire::Header::SIZE..=rsm_plugin::abi::RSM_MAX_MESSAGE => Ok(()),
        _ => fail(
            RSM_ERROR_INVALID,
            format!("a message has 24 bytes to 64 MiB, not {len} bytes"),
        ),
    }
}

/// A caller's struct that begins with `size`, as an input or an output.
pub(crate) struct Lent<T>(*mut T);

impl<T: Growable> Lent<T> {
    /// # Safety
    /// `pointer` is null, or points to as many bytes as its `size` says while the result lives.
    /// They can be written if [`Self::write`] is called.
    pub(crate) unsafe fn at(pointer: *const T, name: &str) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        match *required(unsafe { pointer.cast::<usize>().as_ref() }, name)? {
            // Anything outside this range is a field that was never set.
            16..=65536 => Ok(Self(pointer.cast_mut())),
            size => fail(
                RSM_ERROR_INVALID,
                format!("`{name}->size` is {size}; set it to the struct's sizeof"),
            ),
        }
    }

    pub(crate) fn read(&self) -> T {
        // SAFETY: the promise made to `at`.
        unsafe { T::read(self.0) }
    }

    pub(crate) fn write(&self, value: T) {
        // SAFETY: the promise made to `at`.
        unsafe { value.write(self.0) }
    }
}

/// A negative wait is for ever.
pub(crate) fn wait_of(milliseconds: i32) -> Duration {
    u64::try_from(milliseconds).map_or(Duration::MAX, Duration::from_millis)
}

/// The body of a `_free` function.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    let _: RsmStatus = entry(|| {
        drop(handle);
        Ok(())
    });
}
