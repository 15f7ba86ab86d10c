//! Opening a plugin's library.

use std::ffi::c_char;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use log::Level;
use rsm_plugin::abi::{RsmHost, RsmPlugin};
use rsm_plugin::bridge::text_at;
use rsm_wire::Printable;

use super::crash::inside;
use crate::{Error, PluginInfo, Result};

const MOST_PLUGINS: u32 = 64;

static HOST: RsmHost = RsmHost {
    size: size_of::<RsmHost>(),
    log: Some(log),
    log_level: Some(log_level),
};

unsafe extern "C" fn log(level: u32, source: *const c_char, text: *const c_char) {
    let level = Level::iter()
        .find(|known| *known as u32 >= level)
        .unwrap_or(Level::Trace);
    // SAFETY: by the contract of `RsmHost` both are strings that outlive the call.
    let (source, text) = unsafe { (text_at(source), text_at(text)) };
    let source = Printable(&source).to_string();
    log::log!(target: &source, level, "{source}: {}", Printable(&text));
}

extern "C" fn log_level() -> u32 {
    log::max_level() as u32
}

/// The dynamic linker maps a half-copied library without a word, and the process dies of SIGBUS.
/// A whole ELF file ends with its section headers.
fn check_whole(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path)?;
    let mut header = [0; 64];
    if !metadata.is_file()
        || File::open(path)?.read_exact(&mut header).is_err()
        || !header.starts_with(b"\x7fELF")
    {
        return Err(Error::invalid(
            "it is no shared library; a plugin is a .so file that exports rsm_plugin_v1",
        ));
    }
    let number = |at: usize, len: usize| {
        header[at..at + len]
            .iter()
            .rfold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let is_64_bit_little_endian = header[4..6] == [2, 1];
    let end = number(0x28, 8).saturating_add(number(0x3A, 2) * number(0x3C, 2));
    if is_64_bit_little_endian && end > metadata.len() {
        return Err(Error::invalid(format!(
            "it is cut short, at {} of {end} bytes; copy it again",
            metadata.len()
        )));
    }
    Ok(())
}

pub(crate) fn load_library(path: &Path) -> Result<Vec<PluginInfo>> {
    // Without a folder in the path, the linker would search its own.
    let path = std::path::absolute(path)?;
    check_whole(&path)?;
    let name = format!("the plugin {}", Printable(&path.to_string_lossy()));
    // SAFETY: whoever names a library trusts its initialisers.
    let open = || unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
    let library = inside(&name, "dlopen", open);
    let library = library.map_err(|error| {
        Error::invalid(format!(
            "it cannot be loaded: {}",
            Printable(&error.to_string())
        ))
    })?;
    // Never unloaded: it may have started threads, or left destructors for ours.
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: the symbol's name is the promise of this signature.
    let entry = unsafe {
        library.get::<unsafe extern "C" fn(*const RsmHost, u32) -> *const RsmPlugin>(
            b"rsm_plugin_v1\0",
        )
    };
    let entry = entry.map_err(|_| {
        Error::invalid("it is no rsm plugin, since it does not export rsm_plugin_v1")
    })?;
    let mut plugins = Vec::new();
    for index in 0..=MOST_PLUGINS {
        // SAFETY: the contract of `rsm_plugin_v1`; the host's table is static.
        let table = inside(&name, "rsm_plugin_v1", || unsafe { entry(&HOST, index) });
        match (table.is_null(), index) {
            (true, 0) => return Err(Error::invalid("its rsm_plugin_v1 offers no plugin")),
            (true, _) => return Ok(plugins),
            // SAFETY: as above, and the library stays loaded.
            (false, _) => plugins.push(unsafe { PluginInfo::from_raw(table, Some(&path)) }?),
        }
    }
    Err(Error::invalid(format!(
        "its rsm_plugin_v1 offers over {MOST_PLUGINS} plugins; it must return NULL after the last"
    )))
}
