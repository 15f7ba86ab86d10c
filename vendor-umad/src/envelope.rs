//! The header that stands before each MAD that crosses a umad device.

use std::ffi::c_void;

use rsm_wire::{Address, Gid, GlobalRoute, Lid};

/// `ib_user_mad_t` with the P_Key index. Fields that are byte arrays are big-endian.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub(crate) struct Envelope {
    agent: u32,
    /// An errno on a message of ours that has come back undelivered.
    pub(crate) status: u32,
    timeout_ms: u32,
    retries: u32,
    length: u32,
    qp: [u8; 4],
    q_key: [u8; 4],
    lid: [u8; 2],
    sl: u8,
    path_bits: u8,
    has_grh: u8,
    gid_index: u8,
    hop_limit: u8,
    traffic_class: u8,
    gid: [u8; 16],
    flow_label: [u8; 4],
    pkey_index: u16,
    reserved: [u8; 6],
}

pub(crate) const ENVELOPE_SIZE: usize = 64;
const _: () = assert!(size_of::<Envelope>() == ENVELOPE_SIZE);

impl Envelope {
    pub(crate) fn to(address: &Address, pkey_index: u16) -> Self {
        let global = address.global.unwrap_or_default();
        Self {
            qp: address.qp.to_be_bytes(),
            q_key: address.q_key.to_be_bytes(),
            lid: address.lid.0.to_be_bytes(),
            sl: address.sl,
            path_bits: address.path_bits,
            has_grh: address.global.is_some().into(),
            gid_index: global.gid_index,
            hop_limit: global.hop_limit,
            traffic_class: global.traffic_class,
            gid: global.gid.0.to_be_bytes(),
            flow_label: global.flow_label.to_be_bytes(),
            pkey_index,
            ..Self::default()
        }
    }

    /// The peer. The kernel reports no Q_Key, so this holds the queue pair's well-known one.
    pub(crate) fn address(&self, is_smp: bool) -> Address {
        let lid = Lid(u16::from_be_bytes(self.lid));
        let mut address = if is_smp {
            Address::smp(lid)
        } else {
            Address::gsi(lid)
        };
        address.sl = self.sl;
        address.path_bits = self.path_bits;
        if !is_smp {
            address.qp = u32::from_be_bytes(self.qp);
            address.pkey_index = Some(self.pkey_index);
            address.global = (self.has_grh != 0).then(|| GlobalRoute {
                gid: Gid(u128::from_be_bytes(self.gid)),
                gid_index: self.gid_index,
                hop_limit: self.hop_limit,
                traffic_class: self.traffic_class,
                flow_label: u32::from_be_bytes(self.flow_label),
            });
        }
        address
    }
}

/// An envelope and the room for a message after it, in one piece of memory.
pub(crate) struct Parcel<S>(S);

/// Enough for one packet, with no allocation.
pub(crate) type PacketStorage = [Envelope; 1 + rsm_wire::MAD_SIZE / ENVELOPE_SIZE];

impl Parcel<PacketStorage> {
    pub(crate) fn packet() -> Self {
        Self(Default::default())
    }
}

impl Parcel<Vec<Envelope>> {
    pub(crate) fn with_room(bytes: usize) -> Self {
        Self(vec![Envelope::default(); 1 + bytes.div_ceil(ENVELOPE_SIZE)])
    }
}

impl<S: AsMut<[Envelope]>> Parcel<S> {
    pub(crate) fn parts(&mut self) -> (&mut Envelope, &mut [u8]) {
        let (envelope, room) = self.0.as_mut().split_at_mut(1);
        // SAFETY: an envelope is integers with no padding, so any bytes are valid in either type.
        let room =
            unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) };
        (&mut envelope[0], room)
    }

    /// `mad` must fit.
    pub(crate) fn fill(&mut self, envelope: Envelope, mad: &[u8]) -> *mut c_void {
        let (head, room) = self.parts();
        *head = envelope;
        room[..mad.len()].copy_from_slice(mad);
        self.as_mut_ptr()
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut().as_mut_ptr().cast()
    }
}
