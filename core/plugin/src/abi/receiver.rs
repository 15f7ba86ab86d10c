use std::ffi::c_void;

use super::{RsmAddress, RsmError, RsmOptions, RsmPortCalls, RsmStatus, RsmSubnet};

/// Claim flag: every attribute that nobody else claims, and not only `attribute`.
pub const RSM_CLAIM_ANY_ATTRIBUTE: u64 = 1;

/// A set of requests that one receiver answers.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmClaim {
    /// Method n is bit n % 64 of word n / 64: Get is `{1 << 1, 0}`.
    pub methods: [u64; 2],
    /// The vendor's OUI for classes 0x30 to 0x4F, and zero otherwise.
    pub oui: u32,
    /// The attribute ID.
    pub attribute: u16,
    /// The management class.
    pub mgmt_class: u8,
    /// The class version.
    pub class_version: u8,
    /// `RSM_CLAIM_*`. The host refuses an unknown bit.
    pub flags: u64,
}

/// The longest message that is sent or received: 64 MiB.
pub const RSM_MAX_MESSAGE: usize = 67108864;

/// A request for a receiver. It and all that it points to live until `receive` returns.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmRequest {
    /// The size of this struct.
    pub size: usize,
    /// The whole message.
    pub mad: *const u8,
    /// Its length: at least the 24-byte header. 256 bytes can always be read, padded with zeroes.
    pub len: usize,
    /// The sender.
    pub from: *const RsmAddress,
    /// When it arrived, in nanoseconds on a steady clock with an arbitrary start.
    pub time_ns: u64,
    /// The subnet; or NULL where no manager runs.
    pub subnet: *const RsmSubnet,
    /// The calls on the port that it came in on; or NULL. `receive`, `set_is_sm` and the calls
    /// that bind and unbind belong to the host, and are refused.
    pub port_calls: *const RsmPortCalls,
    /// The first argument of those calls.
    pub port: *mut c_void,
}

/// Where a receiver writes its reply. It starts empty, and an empty reply sends nothing.
///
/// In classes 0x30 to 0x4F, bytes 24 to 35 are the RMPP header, 37 to 39 the request's OUI, and the
/// data begins at 40. Leave the RMPP header zero in a reply of one packet. In a longer one, set the
/// Active flag, which is bit 0 of byte 26; the transport writes the rest.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmReply {
    /// The size of this struct.
    pub size: usize,
    /// The first argument of `resize`.
    pub context: *mut c_void,
    /// (The calling thread; never blocks.) Makes the reply `len` bytes long, keeping its start and
    /// adding zeroes, and returns those bytes. They live until the next `resize`, or until
    /// `receive` returns. Past `RSM_MAX_MESSAGE` it returns NULL and changes nothing.
    pub resize: Option<unsafe extern "C" fn(context: *mut c_void, len: usize) -> *mut u8>,
}

/// Receiver flag: `receive` never blocks, so it may run on the thread that reads the port.
pub const RSM_RECEIVER_NEVER_BLOCKS: u64 = 1;

/// Answers requests.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(abi_stable::StableAbi))]
pub struct RsmReceiver {
    /// The size of this struct.
    pub size: usize,
    /// The requests that it answers.
    pub claims: *const RsmClaim,
    /// How many `claims` there are: 1 to 1,024.
    pub claim_count: usize,
    /// `RSM_RECEIVER_*`. The host refuses an unknown bit.
    pub flags: u64,
    /// (Several threads at once, but one requester's requests in order; may block unless
    /// `RSM_RECEIVER_NEVER_BLOCKS`.) Answers one request. The reply must be a response with the
    /// request's class and transaction ID. After a failure the host answers with an error status.
    pub receive: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            request: *const RsmRequest,
            reply: *const RsmReply,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
    /// (Any thread, perhaps during `receive`; must not block.) Takes the options again after the
    /// host has reloaded its configuration. Optional.
    pub reconfigure: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            options: *const RsmOptions,
            error: *mut RsmError,
        ) -> RsmStatus,
    >,
}
