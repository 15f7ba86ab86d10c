use std::ffi::{c_char, c_void};

/// A node of the subnet.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmSubnetNode {
    /// The size of this struct.
    pub size: usize,
    /// The node's GUID.
    pub guid: u64,
    /// The GUID of the chassis.
    pub system_guid: u64,
    /// 1 adapter, 2 switch, 3 router.
    pub node_type: u8,
    /// Its highest port number.
    pub port_count: u8,
    /// Zero.
    pub reserved: [u8; 6],
    /// Its description, made safe to print.
    pub description: [c_char; 264],
}

/// `RsmSubnetPort.peer_node` of a port with no link.
pub const RSM_NO_NODE: u32 = 0xFFFFFFFF;

/// A port of the subnet.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmSubnetPort {
    /// The size of this struct.
    pub size: usize,
    /// The port's GUID; on a switch, that of port 0.
    pub guid: u64,
    /// Its node's index.
    pub node: u32,
    /// The index of the node at the other end of its cable, or `RSM_NO_NODE`.
    pub peer_node: u32,
    /// Its base LID; on a switch, that of port 0.
    pub lid: u16,
    /// Its number.
    pub number: u8,
    /// The port number at the other end of its cable.
    pub peer_number: u8,
    /// It answers to 2^LMC LIDs.
    pub lmc: u8,
    /// 1 Down, 2 Init, 3 Armed, 4 Active.
    pub state: u8,
    /// The link's rate, coded as in a PathRecord.
    pub rate: u8,
    /// Zero.
    pub reserved: u8,
    /// Its PortInfo in wire order, with the M_Key zeroed.
    pub port_info: [u8; 64],
}

/// The way from one LID to another, along the tables that the switches have confirmed.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmSubnetPath {
    /// The size of this struct.
    pub size: usize,
    /// How many cables it crosses.
    pub hops: u32,
    /// The smallest MTU, coded as in a PathRecord.
    pub mtu: u8,
    /// The slowest rate, coded as in a PathRecord.
    pub rate: u8,
    /// Zero.
    pub reserved: [u8; 2],
}

/// One snapshot of the subnet, which does not change while the callback that got it runs.
///
/// Its calls are for that callback's thread, and never block. Each look-up returns 1 after it has
/// filled in its output, and 0 if there is no such thing. Indexes hold for this snapshot only.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmSubnet {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of the calls.
    pub context: *const c_void,
    /// How many nodes there are.
    pub node_count: Option<unsafe extern "C" fn(context: *const c_void) -> u32>,
    /// Every node's index is below this. Some indexes below it may be unused.
    pub index_limit: Option<unsafe extern "C" fn(context: *const c_void) -> u32>,
    /// The node at an index.
    pub node: Option<
        unsafe extern "C" fn(context: *const c_void, index: u32, node: *mut RsmSubnetNode) -> u8,
    >,
    /// A node's port.
    pub port: Option<
        unsafe extern "C" fn(
            context: *const c_void,
            node: u32,
            number: u8,
            port: *mut RsmSubnetPort,
        ) -> u8,
    >,
    /// The port that answers to a LID.
    pub port_by_lid: Option<
        unsafe extern "C" fn(context: *const c_void, lid: u16, port: *mut RsmSubnetPort) -> u8,
    >,
    /// The port with a GUID.
    pub port_by_guid: Option<
        unsafe extern "C" fn(context: *const c_void, guid: u64, port: *mut RsmSubnetPort) -> u8,
    >,
    /// The port by which a switch forwards a LID.
    pub forward: Option<
        unsafe extern "C" fn(context: *const c_void, node: u32, lid: u16, number: *mut u8) -> u8,
    >,
    /// The way between two LIDs.
    pub path: Option<
        unsafe extern "C" fn(
            context: *const c_void,
            from: u16,
            to: u16,
            path: *mut RsmSubnetPath,
        ) -> u8,
    >,
}
