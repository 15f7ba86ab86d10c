//! Where a message goes, and how long its reply is awaited.

use std::time::Duration;

use rsm_engine::{Port, Retry};
use rsm_plugin::abi::*;
use rsm_plugin::bridge::Growable;
use rsm_wire::{Address, Header, Lid, Method, PKey};

use crate::ffi::Lent;
use crate::port::OpenPort;
use crate::status::{Outcome, fail};

/// Send flag: go to the master subnet manager's LID on its SL, whatever `lid` and `sl` are.
pub const RSM_SEND_TO_SM: u32 = 1;
/// Send flag: Omni-Path's 16B packets. It is always refused, with `RSM_ERROR_UNSUPPORTED`.
pub const RSM_SEND_16B: u32 = 2;
/// Send flag: expect no reply, as for a response or a Send.
pub const RSM_SEND_NO_REPLY: u32 = 4;

const DEFAULT_TIMEOUT_MS: u64 = 1000;
const OMNI_PATH_BASE_VERSION: u8 = 0x80;

/// Where a message goes, and how long its reply is awaited. Zero is the default for each field.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmSend {
    /// The size of this struct.
    pub size: usize,
    /// A whole address, such as that of the request being answered; or NULL. It replaces `lid`,
    /// `qp`, `q_key`, `pkey` and `sl`.
    pub address: *const RsmAddress,
    /// The peer's LID; 0 is the permissive one, for a directed route. A 32-bit LID is refused.
    pub lid: u32,
    /// The peer's queue pair. By default 0 for an SMP, and 1 otherwise.
    pub qp: u32,
    /// The peer's Q_Key. By default 0 for an SMP, and 0x80010000 otherwise.
    pub q_key: u32,
    /// `RSM_SEND_*`.
    pub flags: u32,
    /// How long each try waits for the reply; 1,000 ms unless it is above 0.
    pub timeout_ms: i32,
    /// How many more tries follow the first.
    pub retries: u32,
    /// The partition. 0 and 0xFFFF are the default one, with whatever membership the port has.
    /// Any other key that the port does not hold is `RSM_ERROR_DENIED`.
    pub pkey: u16,
    /// The service level.
    pub sl: u8,
    /// Zero.
    pub reserved: [u8; 5],
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers and a raw pointer.
unsafe impl Growable for RsmSend {}

/// An [`RsmSend`], checked and resolved.
pub(crate) struct Delivery {
    pub(crate) to: Address,
    /// `None` if no reply is expected.
    pub(crate) retry: Option<Retry>,
}

fn omni_path<T>(feature: &str) -> Outcome<T> {
    fail(
        RSM_ERROR_UNSUPPORTED,
        format!("{feature} is Omni-Path's, and librsm speaks only InfiniBand"),
    )
}

pub(crate) fn lid_of(lid: u32) -> Outcome<Lid> {
    match lid {
        0 | u32::MAX => Ok(Lid::PERMISSIVE),
        _ => u16::try_from(lid)
            .map(Lid)
            .or_else(|_| omni_path(&format!("a 32-bit LID such as {lid:#x}"))),
    }
}

impl Delivery {
    /// # Safety
    /// `how` and its `address` keep the header's rules for pointers.
    pub(crate) unsafe fn new(port: &OpenPort, mad: &[u8], how: *const RsmSend) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let (how, address) = unsafe {
            let how = Lent::at(how, "how")?.read();
            (how, how.address.as_ref().copied())
        };
        let header = Header::read_padded(mad);
        if how.flags & RSM_SEND_16B != 0 {
            return omni_path("the 16B packet format");
        } else if header.base_version() == OMNI_PATH_BASE_VERSION {
            return omni_path("base version 0x80");
        } else if how.flags & !(RSM_SEND_TO_SM | RSM_SEND_NO_REPLY) != 0 {
            return fail(
                RSM_ERROR_UNSUPPORTED,
                format!("send flags {:#x} hold an unknown bit", how.flags),
            );
        }
        let mut to =
            address.map_or_else(|| address_of(port, &header, &how), |raw| Ok(raw.into()))?;
        if how.flags & RSM_SEND_TO_SM != 0 {
            let local = port.port.attributes()?;
            if !local.sm_lid.is_unicast() {
                return fail(
                    RSM_ERROR_UNAVAILABLE,
                    "the port knows of no subnet manager; start one",
                );
            }
            (to.lid, to.sl) = (
                local.sm_lid,
                if header.class().is_smp() {
                    0
                } else {
                    local.sm_sl
                },
            );
        }
        let is_one_way = header.method().is_response()
            || header.method() == Method::SEND
            || how.flags & RSM_SEND_NO_REPLY != 0;
        let timeout = u64::try_from(how.timeout_ms)
            .ok()
            .filter(|&timeout| timeout > 0);
        let retry = Retry {
            timeout: Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS)),
            retries: how.retries,
        };
        Ok(Self {
            to,
            retry: (!is_one_way).then_some(retry),
        })
    }
}

fn address_of(port: &OpenPort, header: &Header, how: &RsmSend) -> Outcome<Address> {
    let lid = lid_of(if how.flags & RSM_SEND_TO_SM == 0 {
        how.lid
    } else {
        0
    })?;
    if how.sl > 15 || how.qp >= 1 << 24 {
        return fail(
            RSM_ERROR_INVALID,
            "an SL is 0 to 15, and a queue pair's number has 24 bits",
        );
    }
    let mut to = if header.class().is_smp() {
        Address::smp(lid)
    } else {
        Address::gsi(lid)
    };
    to.sl = how.sl;
    if how.qp != 0 {
        to.qp = how.qp;
    }
    if how.q_key != 0 {
        to.q_key = how.q_key;
    }
    let pkey = PKey(how.pkey);
    if pkey != PKey(0) && pkey != PKey::DEFAULT {
        to.pkey_index = port.find_pkey(pkey)?;
        if to.pkey_index.is_none() {
            return fail(
                RSM_ERROR_DENIED,
                format!(
                    "the port does not hold P_Key {pkey}; if it has been given since, call rsm_port_refresh_pkeys"
                ),
            );
        }
    }
    Ok(to)
}
