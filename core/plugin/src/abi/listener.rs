use std::ffi::{c_char, c_void};

use super::{RsmError, RsmStatus, RsmSubnet};

/// An event that only its text describes. Treat unknown kinds alike.
pub const RSM_EVENT_OTHER: u32 = 0;
/// A sweep has brought the subnet up.
pub const RSM_EVENT_SUBNET_UP: u32 = 1;
/// A link appeared between `guid` and `peer_guid`, which are node GUIDs.
pub const RSM_EVENT_LINK_UP: u32 = 2;
/// The link between `guid` and `peer_guid`, which are node GUIDs, was lost.
pub const RSM_EVENT_LINK_DOWN: u32 = 3;
/// The end port with the port GUID `guid` came into service.
pub const RSM_EVENT_PORT_UP: u32 = 4;
/// The end port with the port GUID `guid` left.
pub const RSM_EVENT_PORT_DOWN: u32 = 5;
/// A trap arrived; see `notice`.
pub const RSM_EVENT_TRAP: u32 = 6;
/// The manager's role changed; see `role`.
pub const RSM_EVENT_ROLE: u32 = 7;
/// This listener fell behind, and `missed` events before this one were dropped.
pub const RSM_EVENT_MISSED: u32 = 8;
/// A problem of the kind `topic` began, at the node `guid` unless that is 0. Only services hear it.
pub const RSM_EVENT_PROBLEM: u32 = 9;
/// Such a problem ended. Only services hear it.
pub const RSM_EVENT_PROBLEM_ENDED: u32 = 10;
/// Another service's note of the kind `topic`, placed as a problem is. Only services hear it.
pub const RSM_EVENT_NOTE: u32 = 11;

/// Something that happened. Fields that its kind does not use are zero.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmEvent {
    /// The size of this struct.
    pub size: usize,
    /// The event in one line, safe to print.
    pub text: *const c_char,
    /// The subnet as it is now, which may be later than the event; or NULL.
    pub subnet: *const RsmSubnet,
    /// The node or port concerned.
    pub guid: u64,
    /// The node at a link's other end.
    pub peer_guid: u64,
    /// How many events were dropped.
    pub missed: u64,
    /// One of `RSM_EVENT_*`.
    pub kind: u32,
    /// The LID concerned.
    pub lid: u16,
    /// The number of the port concerned.
    pub port: u8,
    /// The port number at a link's other end.
    pub peer_port: u8,
    /// 0 not active, 1 discovering, 2 standby, 3 master.
    pub role: u8,
    /// Zero.
    pub reserved: [u8; 7],
    /// A trap's Notice, in wire order.
    pub notice: [u8; 80],
    /// When it happened, since 1970.
    pub wall_time_ns: u64,
    /// A problem's or note's kind; or else `role`, `sweep`, `trap`, `link`, `port` or `missed`.
    pub topic: *const c_char,
}

/// Hears of events.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmListener {
    /// The size of this struct.
    pub size: usize,
    /// (A thread of this listener's own, events in order; may block.) Takes one event, which
    /// lives until the call returns.
    pub on_event: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            event: *const RsmEvent,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}
