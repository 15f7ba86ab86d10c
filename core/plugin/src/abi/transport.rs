use std::ffi::{c_char, c_void};

use super::{RsmError, RsmStatus};

/// The other end of a MAD. Reply to the address that a request came from, unchanged.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmAddress {
    /// The peer's GID, if `has_grh`.
    pub gid: [u8; 16],
    /// The peer's queue pair: 0 for SMPs, and usually 1 otherwise.
    pub qp: u32,
    /// The peer's Q_Key: 0 for SMPs, and 0x80010000 otherwise.
    pub q_key: u32,
    /// The GRH's flow label.
    pub flow_label: u32,
    /// The peer's LID, or 0xFFFF for a directed route.
    pub lid: u16,
    /// An index into the local port's P_Key table, if `has_pkey_index`.
    pub pkey_index: u16,
    /// The service level.
    pub sl: u8,
    /// Which of the local port's LIDs is used.
    pub path_bits: u8,
    /// 1 if `pkey_index` holds; 0 asks for the default partition.
    pub has_pkey_index: u8,
    /// 1 if the packet has a global route header, else 0.
    pub has_grh: u8,
    /// Which of the local port's GIDs is used.
    pub gid_index: u8,
    /// The GRH's hop limit.
    pub hop_limit: u8,
    /// The GRH's traffic class.
    pub traffic_class: u8,
    /// Zero.
    pub reserved: [u8; 9],
}

/// Link layer: InfiniBand.
pub const RSM_LINK_INFINIBAND: u8 = 0;
/// Link layer: Ethernet, which has no subnet management.
pub const RSM_LINK_ETHERNET: u8 = 1;
/// Link layer: something else.
pub const RSM_LINK_OTHER: u8 = 2;

/// A local port.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPortAttributes {
    /// The size of this struct.
    pub size: usize,
    /// The adapter's GUID.
    pub node_guid: u64,
    /// The port's GUID.
    pub port_guid: u64,
    /// The subnet prefix.
    pub gid_prefix: u64,
    /// The adapter's place in the system, from 0.
    pub adapter_index: u32,
    /// PortInfo's CapabilityMask.
    pub capability_mask: u32,
    /// The base LID, or 0 before a manager gives one.
    pub lid: u16,
    /// The master subnet manager's LID.
    pub sm_lid: u16,
    /// The port's number within the adapter: from 1, or 0 on a switch.
    pub number: u8,
    /// 1 adapter, 2 switch, 3 router.
    pub node_type: u8,
    /// One of `RSM_LINK_*`.
    pub link_layer: u8,
    /// 1 Down, 2 Init, 3 Armed, 4 Active.
    pub state: u8,
    /// 2 Polling, 3 Disabled, 5 LinkUp.
    pub physical_state: u8,
    /// The port answers to 2^LMC LIDs.
    pub lmc: u8,
    /// The service level on which to reach the master.
    pub sm_sl: u8,
    /// The link's rate, coded as in a PathRecord.
    pub rate: u8,
    /// Zero.
    pub reserved: [u8; 4],
    /// The adapter's name.
    pub adapter: [c_char; 64],
    /// The device file that sets IsSM, or empty.
    pub issm_path: [c_char; 256],
}

/// Binding flag: the transport segments and reassembles this class's long messages.
pub const RSM_BIND_RMPP: u16 = 1;

/// A management class that a port sends, and the requests of it that the port takes.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmBinding {
    /// The size of this struct.
    pub size: usize,
    /// Incoming requests: method n is bit n % 64 of word n / 64. Zero makes a pure client.
    pub methods: [u64; 2],
    /// The vendor's OUI for classes 0x30 to 0x4F, and zero otherwise.
    pub oui: u32,
    /// The management class.
    pub mgmt_class: u8,
    /// The class version.
    pub class_version: u8,
    /// `RSM_BIND_*`. An unknown bit is `RSM_ERROR_UNSUPPORTED`.
    pub flags: u16,
}

/// Nothing arrived in time.
pub const RSM_RECEIVED_NOTHING: u32 = 0;
/// A message is in the buffer.
pub const RSM_RECEIVED_MAD: u32 = 1;
/// A request of ours got no reply; at least its 24-byte header is in the buffer. Optional.
pub const RSM_RECEIVED_EXPIRED: u32 = 2;
/// The next message needs `len` bytes, and stays queued.
pub const RSM_RECEIVED_TOO_LARGE: u32 = 3;

/// What a port's `receive` found.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmReceived {
    /// The size of this struct.
    pub size: usize,
    /// The message's length in bytes.
    pub len: usize,
    /// The sender, or where an expired request was sent.
    pub address: RsmAddress,
    /// One of `RSM_RECEIVED_*`.
    pub kind: u32,
    /// Zero.
    pub reserved: u32,
}

/// The calls on an open port. One thread is in `receive`, while any thread may make the others.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPortCalls {
    /// The size of this struct.
    pub size: usize,
    /// (Any thread; may block briefly.) Fills in the port as it is now.
    pub attributes: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            attributes: *mut RsmPortAttributes,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Writes up to `capacity` entries of the P_Key table, and
    /// stores the whole table's length in `count`.
    pub pkeys: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            pkeys: *mut u16,
            capacity: usize,
            count: *mut usize,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Binds a class and version, replacing an earlier binding.
    /// A method that somebody else holds is `RSM_ERROR_BUSY`.
    pub bind: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            binding: *const RsmBinding,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Undoes `bind`.
    pub unbind: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            mgmt_class: u8,
            class_version: u8,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Sets IsSM if `on` is 1, and clears it if 0.
    pub set_is_sm:
        Option<unsafe extern "C" fn(port: *mut c_void, on: u8, error: *mut RsmError) -> RsmStatus>,
    /// (Any thread; must not wait for the peer.) Sends a whole message, once. `reply_within_us` is
    /// 0 when no reply is expected. A request's upper 32 transaction ID bits may be replaced.
    pub send: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            to: *const RsmAddress,
            mad: *const u8,
            len: usize,
            reply_within_us: u64,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (One thread at a time; blocks up to `wait_us`.) Takes the next whole message. `capacity` is
    /// at least 256. An empty queue is `RSM_OK` with `RSM_RECEIVED_NOTHING`.
    pub receive: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            buffer: *mut u8,
            capacity: usize,
            wait_us: u64,
            received: *mut RsmReceived,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Writes the 64 bytes of an SMP attribute as the device
    /// itself knows it, for an agent in software. Optional.
    pub read_device: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            attribute: u16,
            modifier: u32,
            data: *mut u8,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block briefly.) Tells the device the 64 bytes of an SMP attribute after
    /// its agent accepted a Set. Optional.
    pub write_device: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            attribute: u16,
            modifier: u32,
            data: *const u8,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; must not wait for `receive`.) Ends the wait of the `receive` that is under way,
    /// or else of the next one that waits. Optional: without it, or if it fails as the port is
    /// opened, the host leaves long waits to a thread of their own.
    pub wake: Option<unsafe extern "C" fn(port: *mut c_void, error: *mut RsmError) -> RsmStatus>,
    /// (Any thread; may block briefly.) As `bind`, but it replaces only a binding with the same
    /// OUI, so that vendors can share a class. `bind` and `unbind` end them all. Optional.
    pub bind_beside: Option<
        unsafe extern "C" fn(
            port: *mut c_void,
            binding: *const RsmBinding,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}

/// A way to reach local ports.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmTransport {
    /// The size of this struct.
    pub size: usize,
    /// (Any thread; may block.) Calls `sink->found` for each local port, adapter by
    /// adapter, on this thread and before it returns.
    pub ports: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            sink: *const RsmPortSink,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread; may block.) Opens a port that `ports` listed, and stores its handle in `port`.
    pub open: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            attributes: *const RsmPortAttributes,
            port: *mut *mut c_void,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread, after every other call on the port has returned; may block.) Gives up the
    /// port's bindings and IsSM, and frees it. Every port is closed before `destroy`.
    pub close: Option<unsafe extern "C" fn(port: *mut c_void)>,
    /// The calls on an open port.
    pub port_calls: *const RsmPortCalls,
}

/// Takes the list of a transport's ports.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmPortSink {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of `found`.
    pub context: *mut c_void,
    /// (The calling thread; never blocks.) Adds a copy of one port to the list.
    pub found: Option<unsafe extern "C" fn(context: *mut c_void, port: *const RsmPortAttributes)>,
}
