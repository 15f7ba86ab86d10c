use std::ffi::{c_char, c_void};

use super::{RsmListener, RsmReceiver, RsmRouter, RsmService, RsmTransport};

/// `RSM_OK` or one of `RSM_ERROR_*`. An unknown code counts as `RSM_ERROR_OTHER`.
pub type RsmStatus = i32;

/// Success.
pub const RSM_OK: RsmStatus = 0;
/// A failure of none of the other kinds.
pub const RSM_ERROR_OTHER: RsmStatus = 1;
/// An argument, an option or a MAD is not valid.
pub const RSM_ERROR_INVALID: RsmStatus = 2;
/// No such adapter, port, plugin or P_Key.
pub const RSM_ERROR_NOT_FOUND: RsmStatus = 3;
/// A library, driver or server that is needed is missing.
pub const RSM_ERROR_UNAVAILABLE: RsmStatus = 4;
/// Somebody else holds it: a class and method, IsSM, or a transaction ID.
pub const RSM_ERROR_BUSY: RsmStatus = 5;
/// The caller lacks the privilege.
pub const RSM_ERROR_DENIED: RsmStatus = 6;
/// The plugin or the device cannot do this.
pub const RSM_ERROR_UNSUPPORTED: RsmStatus = 7;
/// No answer came in time.
pub const RSM_ERROR_TIMED_OUT: RsmStatus = 8;
/// The port is gone for good, and must be opened again.
pub const RSM_ERROR_CLOSED: RsmStatus = 9;
/// The callee panicked. A plugin that returns this is not called again.
pub const RSM_ERROR_PANICKED: RsmStatus = 10;

/// Log level: something failed.
pub const RSM_LOG_ERROR: u32 = 1;
/// Log level: something needs an operator's eye.
pub const RSM_LOG_WARN: u32 = 2;
/// Log level: a normal event.
pub const RSM_LOG_INFO: u32 = 3;
/// Log level: detail for finding a fault.
pub const RSM_LOG_DEBUG: u32 = 4;
/// Log level: every MAD.
pub const RSM_LOG_TRACE: u32 = 5;

/// Where a callback that fails writes why. The caller owns it, and has zeroed it.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmError {
    /// The cause, for a person to read.
    pub message: [c_char; 1024],
}

/// What the host does for every plugin. It lives as long as the process.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmHost {
    /// The size of this struct.
    pub size: usize,
    /// (Any thread; may block briefly.) Writes a line to the host's log. `level` is one of
    /// `RSM_LOG_*`, and `source` names the plugin.
    pub log: Option<unsafe extern "C" fn(level: u32, source: *const c_char, text: *const c_char)>,
    /// (Any thread; never blocks.) The most detailed level that is logged now, or 0 for none.
    pub log_level: Option<unsafe extern "C" fn() -> u32>,
}

/// One setting.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmOption {
    /// Its name.
    pub key: *const c_char,
    /// Its value.
    pub value: *const c_char,
}

/// A plugin's own settings over the host's. It and its strings live until the call returns.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmOptions {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of `get`.
    pub context: *const c_void,
    /// (The calling thread; never blocks.) The value of `key`, or NULL. The host warns of each of
    /// the plugin's own options that `create` did not ask for in this way.
    pub get:
        Option<unsafe extern "C" fn(context: *const c_void, key: *const c_char) -> *const c_char>,
    /// Every setting.
    pub items: *const RsmOption,
    /// How many `items` there are.
    pub count: usize,
    /// The host's built-in transports, for a transport that wraps one: find it by its `name`, and
    /// call its `create` with these options. The tables live as long as the process. This field
    /// and the next are there only if `size` covers them.
    pub transports: *const *const RsmPlugin,
    /// How many `transports` there are.
    pub transport_count: usize,
}

/// One plugin. It and all that it points to live as long as the process, and never change.
///
/// A library exports `const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)`. The
/// host calls it with 0, 1, 2 and so on until it returns NULL, and never unloads the library.
/// Exactly one of `transport`, `receiver`, `router`, `listener` and `service` is not NULL.
///
/// A callback may use 1 MiB of stack. In librsm, one that runs on the caller's thread has what the
/// caller left.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPlugin {
    /// The size of this struct.
    pub size: usize,
    /// The layout text that the plugin was built with, as pieces of whole lines and then NULL.
    pub layout: *const *const c_char,
    /// 1 to 64 letters, digits, `-` and `_`. A loaded plugin replaces a built-in one of its name.
    pub name: *const c_char,
    /// What it does, in one line; or NULL.
    pub description: *const c_char,
    /// The plugin's own version; or NULL.
    pub version: *const c_char,
    /// (Any thread; may block.) Makes an instance, and stores what the other callbacks get as
    /// `state`. If this is NULL, so is `state`. There may be several instances at once.
    pub create: Option<
        unsafe extern "C" fn(
            options: *const RsmOptions,
            state: *mut *mut c_void,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread, after every other call has returned; may block.) Frees an instance. Optional.
    pub destroy: Option<unsafe extern "C" fn(state: *mut c_void)>,
    /// Set in a transport.
    pub transport: *const RsmTransport,
    /// Set in a receiver.
    pub receiver: *const RsmReceiver,
    /// Set in a routing engine.
    pub router: *const RsmRouter,
    /// Set in an event listener.
    pub listener: *const RsmListener,
    /// Set in a service.
    pub service: *const RsmService,
}
