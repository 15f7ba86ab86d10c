use std::ffi::{c_char, c_void};

use super::{RsmError, RsmStatus};

/// Nothing is cabled to the port.
pub const RSM_PEER_NONE: u8 = 0;
/// A switch is cabled to the port.
pub const RSM_PEER_SWITCH: u8 = 1;
/// An adapter's or a router's port is cabled to the port.
pub const RSM_PEER_HOST: u8 = 2;

/// The port's cable is drained or avoided, and so shows as `RSM_PEER_NONE`.
pub const RSM_ROUTE_DRAINED: u8 = 1;
/// The port's host needs routes, but carries no weight in the balance.
pub const RSM_ROUTE_WEIGHTLESS: u8 = 2;

/// The table entry of a LID with no route.
pub const RSM_NO_ROUTE: u8 = 0xFF;

/// What is cabled to a switch's port.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPeer {
    /// A host's port GUID.
    pub guid: u64,
    /// A switch's index in `RsmFabric.switches`.
    pub switch_index: u32,
    /// A host's base LID; 0 if it got none and needs no route.
    pub lid: u16,
    /// A host answers to 2^LMC LIDs.
    pub lmc: u8,
    /// One of `RSM_PEER_*`.
    pub kind: u8,
    /// The port number on a switch.
    pub port: u8,
    /// The link's rate, coded as in a PathRecord.
    pub rate: u8,
    /// Zero.
    pub reserved: [u8; 6],
}

/// A switch to route.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmSwitch {
    /// Its GUID.
    pub guid: u64,
    /// Its name, safe to print.
    pub name: *const c_char,
    /// What is cabled to each port, by number. Entry 0 is the switch itself, `RSM_PEER_NONE`.
    pub ports: *const RsmPeer,
    /// How many `ports` there are, entry 0 included.
    pub port_count: u32,
    /// Its base LID.
    pub lid: u16,
    /// It answers to 2^LMC LIDs.
    pub lmc: u8,
    /// Zero.
    pub reserved: u8,
}

/// A fabric to route. It and all that it points to live until `route` returns.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmFabric {
    /// The size of this struct.
    pub size: usize,
    /// The switches, in the order of their GUIDs.
    pub switches: *const RsmSwitch,
    /// How many `switches` there are; perhaps none.
    pub switch_count: usize,
    /// The length of each switch's table: above every LID in use.
    pub table_len: usize,
    /// What the switches hold now, laid out as the tables to fill in; `RSM_NO_ROUTE` where nothing
    /// is known. This field and those after it are there only if `size` covers them.
    pub tables_in_use: *const u8,
    /// `port_flags[s][p]` holds the `RSM_ROUTE_*` flags of port `p` of switch `s`.
    pub port_flags: *const *const u8,
    /// The manager's LID, which every switch must reach; 0 if there is none.
    pub manager_lid: u16,
    /// Zero.
    pub reserved: [u8; 6],
}

/// A routing engine, which `-R NAME` chooses.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmRouter {
    /// The size of this struct.
    pub size: usize,
    /// (Any thread, one call at a time; may block.) Fills in `tables`, which starts as all
    /// `RSM_NO_ROUTE`: `tables[s * table_len + lid]` is the port by which switch `s` forwards
    /// `lid`, and 0 for its own. The host verifies the result before it reaches a switch.
    pub route: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            fabric: *const RsmFabric,
            tables: *mut u8,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}
