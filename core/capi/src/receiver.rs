//! A C receiver that is no plugin. It is dressed as one, and so passes the same checks.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr;

use rsm_engine::{Options, PluginInfo, Registry};
use rsm_plugin::abi::{RSM_OK, RsmError, RsmOptions, RsmPlugin, RsmReceiver, RsmStatus};
use rsm_plugin::bridge::{Growable, LAYOUT, c_string};

use crate::engine::RsmEngine;
use crate::ffi::{Lent, require, text};
use crate::status::entry;

thread_local! {
    /// The caller's state on its way to `create`, which has no argument for it.
    static STATE: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

unsafe extern "C" fn create(
    _: *const RsmOptions,
    state: *mut *mut c_void,
    _: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host passes a place for the state.
    unsafe { state.write(STATE.get()) };
    RSM_OK
}

/// Registers a receiver of the caller's own with the dispatcher, and binds what it claims. `name`
/// is as a plugin's. The table and its claims are copied. `state` may be NULL; `receive` gets it
/// until the engine is freed. A receiver may call the engine unless it has
/// `RSM_RECEIVER_NEVER_BLOCKS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_register(
    engine: Option<&RsmEngine>,
    name: *const c_char,
    receiver: *const RsmReceiver,
    state: *mut c_void,
) -> RsmStatus {
    entry(|| {
        require!(engine);
        let layout = c_string(LAYOUT);
        let pieces = [layout.as_ptr(), ptr::null()];
        let plugin = RsmPlugin {
            layout: pieces.as_ptr(),
            name,
            create: Some(create),
            receiver,
            ..Growable::empty()
        };
        // SAFETY: the header's rules for pointers. `from_raw` copies the tables, texts and claims.
        let (name, plugin) = unsafe {
            Lent::at(receiver, "receiver")?;
            (text(name, "name")?, PluginInfo::from_raw(&plugin, None)?)
        };
        let mut registry = Registry::default();
        registry.add(plugin)?;
        STATE.set(state);
        engine.add(registry.receiver(name, &Options::new())?)
    })
}
