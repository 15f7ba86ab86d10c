use std::ffi::{c_char, c_void};

use super::{RsmAddress, RsmError, RsmEvent, RsmOption, RsmOptions, RsmStatus, RsmSubnet};

/// The most requests that one service may have unanswered.
pub const RSM_SERVICE_BUDGET: u32 = 4096;

/// Severity: nothing is broken.
pub const RSM_SEVERITY_ADVICE: u32 = 0;
/// Severity: it needs an operator's eye.
pub const RSM_SEVERITY_WARNING: u32 = 1;
/// Severity: it needs action.
pub const RSM_SEVERITY_ERROR: u32 = 2;

/// A port, or with port 0 a whole node.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPlace {
    /// The node's GUID, or 0 for no place.
    pub guid: u64,
    /// The port's number.
    pub port: u8,
    /// Zero.
    pub reserved: [u8; 7],
}

/// Something that a service has found: a problem, or a note.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmFinding {
    /// The size of this struct.
    pub size: usize,
    /// Lower-case letters, digits and `_`. A problem's is one of `RsmService.problem_kinds`.
    pub kind: *const c_char,
    /// What was found, in one line. The host puts the place before it.
    pub text: *const c_char,
    /// The next step; or NULL.
    pub cure: *const c_char,
    /// The port concerned. A problem keeps its start while its kind and place stay.
    pub place: RsmPlace,
    /// The other end of its cable.
    pub far_end: RsmPlace,
    /// One of `RSM_SEVERITY_*`.
    pub severity: u32,
    /// Zero.
    pub reserved: u32,
}

/// What the host does for a service. It is lent to one callback, and its calls are for that
/// callback's thread. None blocks but `state_folder`, and none calls the service back.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmServiceHost {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of the calls.
    pub context: *mut c_void,
    /// A clock that never runs backwards. In a simulation it is virtual.
    pub time_ns: u64,
    /// The time since 1970.
    pub wall_time_ns: u64,
    /// The newest snapshot, which only a master keeps up to date; NULL where no manager runs.
    pub subnet: *const RsmSubnet,
    /// 0 not active or no manager, 1 discovering, 2 standby, 3 master.
    pub role: u8,
    /// Zero.
    pub reserved: [u8; 7],
    /// Has `on_timer` called once, at least 1 ms from now. It replaces the timer of that number.
    /// A service may have 65,536.
    pub set_timer: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            timer: u64,
            after_ns: u64,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Forgets a timer, if it is set.
    pub cancel_timer: Option<unsafe extern "C" fn(context: *mut c_void, timer: u64)>,
    /// Sends a request of 24 to 256 bytes, and later calls `on_reply` once with `token`. The host
    /// writes the transaction ID, and a LID-routed SMP's M_Key. It sends a Get again if need be,
    /// and any other method once, and only while no other manager may be master.
    /// `RSM_ERROR_BUSY` means that `RSM_SERVICE_BUDGET` is spent, and `RSM_ERROR_DENIED` an SMP
    /// that is no Get.
    pub request: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            token: u64,
            to: *const RsmAddress,
            mad: *const u8,
            len: usize,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Replaces all of this service's problems, with up to 4,096. With none, `problems` may be NULL.
    pub set_problems: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            problems: *const RsmFinding,
            count: usize,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Publishes an event, which the other services hear as `RSM_EVENT_NOTE`. `RSM_ERROR_BUSY`
    /// means that 1,024 wait already.
    pub note: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            note: *const RsmFinding,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Replaces the cables that this service advises routes to avoid. Each is a switch's port.
    /// With none, `cables` may be NULL.
    pub avoid_cables:
        Option<unsafe extern "C" fn(context: *mut c_void, cables: *const RsmPlace, count: usize)>,
    /// The nodes and ports that a name means in rsm's commands. They live until the next call.
    pub select: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            name: *const c_char,
            places: *mut *const RsmPlace,
            count: *mut usize,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// The name by which rsm shows a node, safe to print; NULL if the snapshot lacks it. It lives
    /// until the next call.
    pub name_of: Option<unsafe extern "C" fn(context: *mut c_void, guid: u64) -> *const c_char>,
    /// Makes this service's own folder, and gives its path, which lives until the next call.
    /// `RSM_ERROR_NOT_FOUND` means that the host keeps no state.
    pub state_folder: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            path: *mut *const c_char,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}

/// What follows `rsm ctl NAME`.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmCommand {
    /// The size of this struct.
    pub size: usize,
    /// The words.
    pub words: *const *const c_char,
    /// How many there are.
    pub count: usize,
    /// 1 if the answer must be one JSON value.
    pub json: u8,
    /// Zero.
    pub reserved: [u8; 7],
    /// The first argument of `print`.
    pub context: *mut c_void,
    /// (The callback's thread; never blocks.) Adds to the answer.
    pub print: Option<unsafe extern "C" fn(context: *mut c_void, text: *const c_char)>,
}

/// A page of Prometheus metrics. Its calls are for the callback's thread, and never block. A name
/// that Prometheus would refuse fails this service's part of the page.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmMetrics {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of the calls.
    pub context: *mut c_void,
    /// Begins a metric. A name that ends in `_total` is a counter's, and any other a gauge's.
    pub family: Option<
        unsafe extern "C" fn(context: *mut c_void, name: *const c_char, help: *const c_char),
    >,
    /// Adds a series to it. The host escapes the labels' values. With none, `labels` may be NULL.
    pub sample: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            labels: *const RsmOption,
            count: usize,
            value: f64,
        ),
    >,
}

/// Works beside the manager. Every callback is optional, may block, and runs on a thread of this
/// service's own, as `create` does. Its arguments live until it returns.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmService {
    /// The size of this struct.
    pub size: usize,
    /// The kinds of problem that it can raise, divided by spaces; or NULL.
    pub problem_kinds: *const c_char,
    /// The first call after `create`. If either fails, both are tried again at the next reload.
    pub start: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// A timer has run out.
    pub on_timer: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            timer: u64,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// A request has ended. `mad` is NULL if no reply came, and otherwise has at least 256 bytes.
    pub on_reply: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            token: u64,
            mad: *const u8,
            len: usize,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Something has happened.
    pub on_event: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            event: *const RsmEvent,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Answers `rsm ctl NAME ...`. `RSM_ERROR_INVALID` means wrong usage.
    pub on_command: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            command: *const RsmCommand,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Writes its metrics.
    pub on_scrape: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            metrics: *const RsmMetrics,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// Takes the options after a reload. If it fails, it must keep the old ones.
    pub reconfigure: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            host: *const RsmServiceHost,
            options: *const RsmOptions,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}
