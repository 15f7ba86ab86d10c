//! What joins the SDK's types to the C ABI. rsm's own crates use it; it is not part of the API.

mod convert;
pub(crate) mod export;
mod foreign;
mod logger;
mod options;
mod port_calls;
mod reply;
pub(crate) mod service;
mod subnet;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr};

pub use convert::{check_flags, checked_binding, kind_of, status_of, with_raw_event};
pub use export::fabric_from_raw;
pub use foreign::{ForeignPort, list_ports};
pub use logger::enter;
pub use options::{lend_options, offer_transports};
pub use port_calls::port_calls;
pub use reply::check_reply;
pub use subnet::{Snapshot, subnet_table};

use crate::abi::*;
use crate::{Error, ErrorKind, Result};

/// This build's layout text: a line for each field of each boundary type.
pub const LAYOUT: &str = include_str!("../abi/layout.txt");

pub(crate) const LAYOUT_PIECES: &[*const c_char; 2] = &[
    concat!(include_str!("../abi/layout.txt"), "\0")
        .as_ptr()
        .cast(),
    ptr::null(),
];

/// A boundary struct that begins with `size`, and that another release may have made longer.
///
/// # Safety
/// The type is `repr(C)`, begins with a `usize`, and is valid when all zero.
pub unsafe trait Growable: Copy {
    /// All zero but for its size.
    #[inline]
    fn empty() -> Self {
        // SAFETY: the trait's contract.
        unsafe {
            let mut value: Self = mem::zeroed();
            (&raw mut value).cast::<usize>().write(size_of::<Self>());
            value
        }
    }

    /// Copies as much as both sides know, over zeroes.
    ///
    /// # Safety
    /// `from` is aligned, and points to as many bytes as its `size` says.
    #[inline]
    unsafe fn read(from: *const Self) -> Self {
        let mut value = Self::empty();
        // SAFETY: the caller's promise.
        unsafe { copy_shared(from, &raw mut value, from.cast::<usize>().read()) };
        value
    }

    /// Fills in as much of an output as its owner has room for.
    ///
    /// # Safety
    /// `to` is aligned, and has room for as many bytes as its `size` says.
    #[inline]
    unsafe fn write(self, to: *mut Self) {
        // SAFETY: the caller's promise.
        unsafe { copy_shared(&raw const self, to, to.cast::<usize>().read()) }
    }
}

/// Copies what follows `size`, in whole words so that no pointer is cut in two.
#[inline]
unsafe fn copy_shared<T>(from: *const T, to: *mut T, their_size: usize) {
    let copy = |size: usize| {
        let words = (size / size_of::<usize>()).saturating_sub(1);
        // SAFETY: both sides hold `size` bytes.
        unsafe {
            ptr::copy_nonoverlapping(
                from.cast::<usize>().add(1),
                to.cast::<usize>().add(1),
                words,
            )
        }
    };
    // The usual case has a constant length, which compiles to plain moves.
    if their_size >= size_of::<T>() {
        copy(size_of::<T>());
    } else {
        copy(their_size);
    }
}

macro_rules! growable {
    ($($name:ty),*) => {$(
        // SAFETY: it holds only integers, raw pointers and optional function pointers.
        unsafe impl Growable for $name {}
        const _: () = assert!(mem::offset_of!($name, size) == 0);
    )*};
}
growable!(
    RsmBinding,
    RsmCommand,
    RsmEvent,
    RsmFinding,
    RsmMetrics,
    RsmService,
    RsmServiceHost,
    RsmFabric,
    RsmHost,
    RsmListener,
    RsmOptions,
    RsmPlugin,
    RsmPortAttributes,
    RsmPortCalls,
    RsmPortSink,
    RsmReceived,
    RsmReceiver,
    RsmReply,
    RsmRequest,
    RsmRouter,
    RsmSubnet,
    RsmSubnetNode,
    RsmSubnetPath,
    RsmSubnetPort,
    RsmTransport
);

/// The text in a fixed field, which need not end in NUL.
pub fn text_of(field: &[c_char]) -> String {
    let bytes: Vec<u8> = field
        .iter()
        .map(|&byte| byte as u8)
        .take_while(|&byte| byte != 0)
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `text` as a fixed field, cut at a character to leave room for a NUL.
pub fn field_of<const N: usize>(text: &str) -> [c_char; N] {
    let mut field = [0; N];
    let bytes = text[..text.floor_char_boundary(N - 1)].bytes();
    field
        .iter_mut()
        .zip(bytes)
        .for_each(|(to, from)| *to = from as c_char);
    field
}

/// `text` for C, with any NUL escaped.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// The text at a pointer; empty for NULL.
///
/// # Safety
/// `text` is null, or ends in NUL and lives for `'a`.
pub unsafe fn text_at<'a>(text: *const c_char) -> Cow<'a, str> {
    if text.is_null() {
        return Cow::Borrowed("");
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}

/// A C array as a slice; empty for NULL.
///
/// # Safety
/// `items` is null, or points to `count` items that live for `'a`.
pub unsafe fn slice_at<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if items.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(items, count) }
}

/// Makes a call across the boundary, and turns its status into a result.
#[inline]
pub fn call(callback: impl FnOnce(*mut RsmError) -> RsmStatus) -> Result<()> {
    let mut error = RsmError { message: [0; _] };
    match callback(&mut error) {
        RSM_OK => Ok(()),
        status => Err(failure(status, &error)),
    }
}

#[cold]
fn failure(status: RsmStatus, error: &RsmError) -> Error {
    let message = match text_of(&error.message) {
        text if text.is_empty() => format!("failed with status {status}, and gave no reason"),
        text => rsm_wire::Printable(&text).to_string(),
    };
    Error::new(kind_of(status), message)
}

/// Runs `body`, and turns a panic into an error.
#[inline]
pub fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        let message = format!("panicked: {}", text.unwrap_or("no message"));
        Err(Error::new(ErrorKind::Panicked, message))
    })
}

/// The callee's side of [`call`]. No panic gets past it.
///
/// # Safety
/// `error` is null or can be written.
#[inline]
pub unsafe fn answer(error: *mut RsmError, body: impl FnOnce() -> Result<()>) -> RsmStatus {
    let Err(failure) = contain(body) else {
        return RSM_OK;
    };
    // SAFETY: the caller's promise.
    if let Some(error) = unsafe { error.as_mut() } {
        error.message = field_of(failure.message());
    }
    status_of(failure.kind())
}
