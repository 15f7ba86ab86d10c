//! Options, on both sides of the boundary.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use super::{Growable, c_string, slice_at, text_at};
use crate::abi::{RsmOption, RsmOptions};
use crate::{Options, Plugin, Result};

struct Setting {
    key: CString,
    value: CString,
    asked_for: Cell<bool>,
}

unsafe extern "C" fn get(context: *const c_void, key: *const c_char) -> *const c_char {
    if key.is_null() {
        return ptr::null();
    }
    // SAFETY: `lend_options` made the context, and the plugin passes a string.
    let (settings, key) = unsafe { (&*context.cast::<Vec<Setting>>(), CStr::from_ptr(key)) };
    settings
        .iter()
        .find(|setting| *setting.key == *key)
        .map_or(ptr::null(), |setting| {
            setting.asked_for.set(true);
            setting.value.as_ptr()
        })
}

/// Lends `body` the options, and marks those that it asks for as read.
pub fn lend_options(options: &Options, body: impl FnOnce(&RsmOptions) -> Result<()>) -> Result<()> {
    let setting = |(key, value)| Setting {
        key: c_string(key),
        value: c_string(value),
        asked_for: Cell::new(false),
    };
    let settings: Vec<_> = options.iter().map(setting).collect();
    let items: Vec<_> = settings
        .iter()
        .map(|setting| RsmOption {
            key: setting.key.as_ptr(),
            value: setting.value.as_ptr(),
        })
        .collect();
    body(&RsmOptions {
        context: (&raw const settings).cast(),
        get: Some(get),
        items: items.as_ptr(),
        count: items.len(),
        transports: options.transports.as_ptr().cast(),
        transport_count: options.transports.len(),
        ..RsmOptions::empty()
    })?;
    for setting in settings.iter().filter(|setting| setting.asked_for.get()) {
        options.get(&setting.key.to_string_lossy());
    }
    Ok(())
}

/// Lets the plugin that gets `options` wrap these transports.
pub fn offer_transports(options: &mut Options, transports: &[&'static Plugin]) {
    options.transports = transports.to_vec();
}

/// Lends `body` the options, then tells the host which of them it read.
pub(super) unsafe fn with_options<T>(
    raw: *const RsmOptions,
    body: impl FnOnce(&Options) -> Result<T>,
) -> Result<T> {
    // SAFETY: the host's contract.
    unsafe {
        let raw = RsmOptions::read(raw);
        let items = slice_at(raw.items, raw.count).iter();
        let mut options: Options = items
            .map(|item| (text_at(item.key), text_at(item.value)))
            .collect();
        options.transports = slice_at(raw.transports.cast(), raw.transport_count).to_vec();
        let result = body(&options);
        for (key, _) in options.iter().filter(|(key, _)| options.was_read(key)) {
            if let Some(get) = raw.get {
                get(raw.context, c_string(key).as_ptr());
            }
        }
        result
    }
}
