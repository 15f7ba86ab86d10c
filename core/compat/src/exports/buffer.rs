//! The header that precedes a MAD in a program's buffer.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use rsm_wire::{Address, Gid, GlobalRoute, Lid};

/// `ib_mad_addr_t`. It is packed here since programs need not align their buffers.
#[repr(C, packed)]
#[derive(Clone, Copy, Default)]
pub(super) struct RawAddress {
    qp_be: u32,
    q_key_be: u32,
    lid_be: u16,
    sl: u8,
    path_bits: u8,
    has_grh: u8,
    gid_index: u8,
    hop_limit: u8,
    traffic_class: u8,
    gid: [u8; 16],
    flow_label_be: u32,
    pkey_index: u16,
    reserved: [u8; 6],
}

/// `ib_user_mad_t`.
#[repr(C, packed)]
#[derive(Clone, Copy, Default)]
pub(super) struct Envelope {
    pub(super) agent: u32,
    pub(super) status: u32,
    pub(super) timeout_ms: u32,
    pub(super) retries: u32,
    pub(super) length: u32,
    pub(super) address: RawAddress,
}

const _: () = assert!(size_of::<Envelope>() == 64);

/// As in libibumad, the header has no P_Key index until a port is opened.
static ENVELOPE_SIZE: AtomicUsize = AtomicUsize::new(56);

pub(super) fn enable_pkey_index() {
    ENVELOPE_SIZE.store(size_of::<Envelope>(), Ordering::Relaxed);
}

fn has_pkey_index() -> bool {
    umad_size() == size_of::<Envelope>()
}

impl From<RawAddress> for Address {
    fn from(raw: RawAddress) -> Self {
        let mut address = Self::smp(Lid(u16::from_be(raw.lid_be)));
        address.qp = u32::from_be(raw.qp_be);
        // The kernel ignores the program's Q_Key.
        address.q_key = if address.qp == 0 { 0 } else { Self::GSI_Q_KEY };
        address.sl = raw.sl;
        address.path_bits = raw.path_bits;
        address.pkey_index = Some(raw.pkey_index);
        address.global = (raw.has_grh != 0).then_some(GlobalRoute {
            gid: Gid(u128::from_be_bytes(raw.gid)),
            gid_index: raw.gid_index,
            hop_limit: raw.hop_limit,
            traffic_class: raw.traffic_class,
            flow_label: u32::from_be(raw.flow_label_be),
        });
        address
    }
}

impl From<Address> for RawAddress {
    fn from(address: Address) -> Self {
        let global = address.global.unwrap_or_default();
        Self {
            qp_be: address.qp.to_be(),
            lid_be: address.lid.0.to_be(),
            sl: address.sl,
            path_bits: address.path_bits,
            has_grh: address.global.is_some().into(),
            gid_index: global.gid_index,
            hop_limit: global.hop_limit,
            traffic_class: global.traffic_class,
            gid: global.gid.0.to_be_bytes(),
            flow_label_be: global.flow_label.to_be(),
            pkey_index: address.pkey_index.unwrap_or(0),
            ..Self::default()
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn umad_size() -> usize {
    ENVELOPE_SIZE.load(Ordering::Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_mad(umad: *mut c_void) -> *mut c_void {
    umad.wrapping_byte_add(umad_size())
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_mad_addr(umad: *mut Envelope) -> *mut RawAddress {
    umad.wrapping_byte_add(std::mem::offset_of!(Envelope, address))
        .cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_status(umad: *const Envelope) -> c_int {
    // SAFETY: the field is within a header of either size.
    unsafe { (*umad).status as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_set_addr_net(
    umad: *mut Envelope,
    lid_be: u16,
    qp_be: u32,
    sl: c_int,
    q_key_be: u32,
) -> c_int {
    // SAFETY: the fields are within a header of either size.
    unsafe {
        (*umad).address.lid_be = lid_be;
        (*umad).address.qp_be = qp_be;
        (*umad).address.sl = sl as u8;
        (*umad).address.q_key_be = q_key_be;
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_set_addr(
    umad: *mut Envelope,
    lid: c_int,
    qp: c_int,
    sl: c_int,
    q_key: c_int,
) -> c_int {
    let [qp_be, q_key_be] = [qp, q_key].map(|word| (word as u32).to_be());
    // SAFETY: the same contract.
    unsafe { umad_set_addr_net(umad, (lid as u16).to_be(), qp_be, sl, q_key_be) }
}

/// Takes the flow label in host order, and leaves the GID index alone.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_set_grh(umad: *mut Envelope, route: *const RawAddress) -> c_int {
    // SAFETY: the fields are within a header of either size, and `route` is null or an address.
    unsafe {
        let address = &raw mut (*umad).address;
        (*address).has_grh = (!route.is_null()).into();
        if !route.is_null() {
            (*address).gid = (*route).gid;
            (*address).flow_label_be = (*route).flow_label_be.to_be();
            (*address).hop_limit = (*route).hop_limit;
            (*address).traffic_class = (*route).traffic_class;
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_set_pkey(umad: *mut Envelope, index: c_int) -> c_int {
    if has_pkey_index() {
        // SAFETY: the header is of the size that has the field.
        unsafe { (*umad).address.pkey_index = index as u16 };
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_pkey(umad: *const Envelope) -> c_int {
    // SAFETY: the field is read only where the header is of the size that has it.
    unsafe {
        if has_pkey_index() {
            (*umad).address.pkey_index.into()
        } else {
            0
        }
    }
}
