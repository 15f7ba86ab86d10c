//! VAPI: adapters, their ports, and IsSM.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use rsm_plugin::{Error, ErrorKind as Kind, PortAttributes, Result};
use rsm_wire::{Gid, Guid, Lid, NodeType, PKey, PhysicalState, PortState};

use crate::library::{self, Codes, Folder, functions};

/// An adapter's name, which ends in NUL.
pub(crate) type HcaId = [u8; 32];

functions! {
    Calls in "libvapi.so" {
        EVAPI_list_hcas(u32, *mut u32, *mut HcaId);
        EVAPI_get_hca_hndl(*const u8, *mut u32);
        EVAPI_release_hca_hndl(u32);
        VAPI_query_hca_cap(u32, *mut c_void, *mut c_void);
        VAPI_query_hca_port_prop(u32, u8, *mut c_void);
        VAPI_query_hca_gid_tbl(u32, u8, u16, *mut u16, *mut [u8; 16]);
        VAPI_query_hca_pkey_tbl(u32, u8, u16, *mut u16, *mut u16);
        VAPI_modify_hca_attr(u32, u8, *mut c_void, *mut u32);
    }
}

const EAGAIN: i32 = -253;
const CODES: Codes = &[
    (-255, "VAPI_EGEN", Kind::Other, "the driver failed"),
    (
        -254,
        "VAPI_EFATAL",
        Kind::Closed,
        "the adapter has failed; restart its driver",
    ),
    (
        EAGAIN,
        "VAPI_EAGAIN",
        Kind::Busy,
        "out of resources for now",
    ),
    (-252, "VAPI_ENOMEM", Kind::Other, "out of memory"),
    (-251, "VAPI_EBUSY", Kind::Busy, "the adapter is busy"),
    (
        -250,
        "VAPI_ETIMEOUT",
        Kind::TimedOut,
        "the adapter did not answer",
    ),
    (-249, "VAPI_EINTR", Kind::Other, "interrupted"),
    (
        -248,
        "VAPI_EPERM",
        Kind::Denied,
        "not permitted; run as root",
    ),
    (
        -247,
        "VAPI_ENOSYS",
        Kind::Unsupported,
        "the driver cannot do this",
    ),
    (
        -246,
        "VAPI_ESYSCALL",
        Kind::Unavailable,
        "the driver cannot be reached; load it",
    ),
    (
        -245,
        "VAPI_EINVAL_PARAM",
        Kind::Invalid,
        "an argument is not valid",
    ),
    (
        -244,
        "VAPI_EINVAL_HCA_HNDL",
        Kind::Closed,
        "the adapter is gone",
    ),
    (
        -243,
        "VAPI_EINVAL_HCA_ID",
        Kind::NotFound,
        "the driver has not opened this adapter",
    ),
    (-221, "VAPI_EINVAL_PORT", Kind::NotFound, "no such port"),
    (-213, "VAPI_CQ_EMPTY", Kind::Other, "no completion"),
];

/// More adapters, GIDs or P_Keys than this is a driver's fault.
const MAX_ENTRIES: u32 = u16::MAX as u32;
const IS_SM_MASK: u32 = 1;

/// Zeroed room for a struct, with plenty to spare for releases in which it is larger.
#[repr(C, align(8))]
struct Room([u8; 512]);

impl Room {
    fn new() -> Self {
        Self([0; 512])
    }

    fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }

    fn at<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }
}

pub(crate) struct Vapi {
    calls: Calls,
    /// Each adapter's handle and its users. A release frees all that the process holds of the
    /// adapter, so listing ports must not release one that is in use.
    handles: Mutex<HashMap<HcaId, (u32, usize)>>,
}

impl Vapi {
    pub(crate) fn load(folder: &Folder) -> Result<Self> {
        // If one of these is needed and missing, loading libvapi.so fails and says so.
        for helper in ["libmtl_common.so", "libmosal.so", "libmpga.so"] {
            if let Err(error) = folder.load(helper) {
                log::debug!("{error}");
            }
        }
        Ok(Self {
            calls: Calls::load(folder)?,
            handles: Mutex::default(),
        })
    }

    pub(crate) fn adapter_ids(&self) -> Result<Vec<HcaId>> {
        let mut ids = table("EVAPI_list_hcas", |room, ids| {
            let mut count = 0;
            // SAFETY: `ids` has room for `room` entries.
            (
                unsafe { (self.calls.EVAPI_list_hcas)(room.into(), &mut count, ids) },
                count,
            )
        })?;
        ids.iter_mut().for_each(|id| id[31] = 0);
        Ok(ids)
    }
}

pub(crate) fn name_of(id: &HcaId) -> String {
    CStr::from_bytes_until_nul(id)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Reads a table of unknown size. `query` takes a capacity and that much room, and gives its code
/// and the count. EAGAIN asks for more room, and may come again if the table grows.
fn table<T: Copy + Default>(
    function: &str,
    mut query: impl FnMut(u16, *mut T) -> (i32, u32),
) -> Result<Vec<T>> {
    let mut entries = Vec::new();
    loop {
        let start = if entries.is_empty() {
            ptr::null_mut()
        } else {
            entries.as_mut_ptr()
        };
        let (code, count) = query(entries.len() as u16, start);
        if matches!(code, 0 | EAGAIN) && count as usize > entries.len() {
            if count > MAX_ENTRIES {
                return Err(Error::other(format!(
                    "{function}: the driver claims {count} entries"
                )));
            }
            entries.resize(count as usize, T::default());
            continue;
        }
        // An empty table's size query may also end in EAGAIN.
        if !(code == EAGAIN && count == 0 && entries.is_empty()) {
            library::check(CODES, function, code)?;
        }
        entries.truncate(count as usize);
        return Ok(entries);
    }
}

/// A share in an adapter's handle.
pub(crate) struct Hca {
    vapi: Arc<Vapi>,
    pub(crate) id: HcaId,
    handle: u32,
    index: u32,
}

macro_rules! call {
    ($vapi:expr, $function:ident($($argument:expr),*)) => {
        library::check(CODES, stringify!($function), ($vapi.calls.$function)($($argument),*))
    };
}

impl Hca {
    pub(crate) fn open(vapi: &Arc<Vapi>, id: HcaId, index: u32) -> Result<Self> {
        let mut handles = vapi.handles.lock();
        let (mut handle, users) = handles.get(&id).copied().unwrap_or_default();
        if users == 0 {
            // SAFETY: the ID ends in NUL, and the handle is a live integer.
            unsafe { call!(vapi, EVAPI_get_hca_hndl(id.as_ptr(), &mut handle)) }?;
        }
        handles.insert(id, (handle, users + 1));
        Ok(Self {
            vapi: Arc::clone(vapi),
            id,
            handle,
            index,
        })
    }

    pub(crate) fn ports(&self) -> Result<Vec<PortAttributes>> {
        let (_, port_count) = self.capabilities()?;
        (1..=port_count).map(|number| self.port(number)).collect()
    }

    /// The node's GUID and its number of ports.
    fn capabilities(&self) -> Result<(Guid, u8)> {
        let (mut vendor, mut capabilities) = (Room::new(), Room::new());
        // SAFETY: each has more room than its struct needs.
        unsafe {
            call!(
                self.vapi,
                VAPI_query_hca_cap(self.handle, vendor.as_mut_ptr(), capabilities.as_mut_ptr())
            )
        }?;
        Ok((
            Guid(u64::from_be_bytes(capabilities.at(52))),
            capabilities.0[48],
        ))
    }

    pub(crate) fn port(&self, number: u8) -> Result<PortAttributes> {
        let mut raw = Room::new();
        // SAFETY: there is more room than `VAPI_hca_port_t` needs.
        unsafe {
            call!(
                self.vapi,
                VAPI_query_hca_port_prop(self.handle, number, raw.as_mut_ptr())
            )
        }?;
        let gid = self.gids(number)?.first().copied();
        let gid = gid.ok_or_else(|| Error::other(format!("port {number} has no GID")))?;

        let mut port = PortAttributes::default();
        port.adapter = name_of(&self.id);
        port.adapter_index = self.index;
        port.number = number;
        port.node_type = NodeType::ADAPTER;
        port.node_guid = self.capabilities()?.0;
        port.port_guid = gid.guid();
        port.gid_prefix = gid.prefix();
        port.lid = Lid(u16::from_ne_bytes(raw.at(8)));
        port.lmc = raw.0[10];
        port.state = PortState(u32::from_ne_bytes(raw.at(12)) as u8);
        port.capability_mask = u32::from_ne_bytes(raw.at(16));
        port.sm_lid = Lid(u16::from_ne_bytes(raw.at(32)));
        port.sm_sl = raw.0[34];
        // VAPI has no physical state, but a port leaves Down only when its link is up.
        port.physical_state = if port.state > PortState::DOWN {
            PhysicalState::LINK_UP
        } else {
            PhysicalState::POLLING
        };
        Ok(port)
    }

    pub(crate) fn gids(&self, port: u8) -> Result<Vec<Gid>> {
        let gids = table("VAPI_query_hca_gid_tbl", |room, gids| {
            let mut count = 0;
            // SAFETY: `gids` has room for `room` entries.
            let code = unsafe {
                (self.vapi.calls.VAPI_query_hca_gid_tbl)(self.handle, port, room, &mut count, gids)
            };
            (code, count.into())
        })?;
        Ok(gids
            .into_iter()
            .map(|gid| Gid(u128::from_be_bytes(gid)))
            .collect())
    }

    pub(crate) fn pkeys(&self, port: u8) -> Result<Vec<PKey>> {
        let pkeys = table("VAPI_query_hca_pkey_tbl", |room, pkeys| {
            let mut count = 0;
            // SAFETY: `pkeys` has room for `room` entries.
            let code = unsafe {
                (self.vapi.calls.VAPI_query_hca_pkey_tbl)(
                    self.handle,
                    port,
                    room,
                    &mut count,
                    pkeys,
                )
            };
            (code, count.into())
        })?;
        Ok(pkeys.into_iter().map(PKey).collect())
    }

    pub(crate) fn set_is_sm(&self, port: u8, on: bool) -> Result<()> {
        let (mut attributes, mut mask) = (Room::new(), IS_SM_MASK);
        attributes.0[1] = on.into();
        // SAFETY: there is more room than `VAPI_hca_attr_t` needs, and the mask is a live integer.
        unsafe {
            call!(
                self.vapi,
                VAPI_modify_hca_attr(self.handle, port, attributes.as_mut_ptr(), &mut mask)
            )
        }
    }
}

impl Drop for Hca {
    fn drop(&mut self) {
        let mut handles = self.vapi.handles.lock();
        let Some((_, users)) = handles.get_mut(&self.id) else {
            return;
        };
        *users -= 1;
        if *users == 0 {
            // SAFETY: no memory is passed, and nobody else has the handle.
            library::warn_of(unsafe { call!(self.vapi, EVAPI_release_hca_hndl(self.handle)) });
        }
    }
}
