//! `libvapi.so`.

use std::ffi::c_char;

use rsm_plugin::PortAttributes;
use rsm_wire::{Gid, Guid};

use crate::{LocalPort, State, enter, text};

const EGEN: i32 = -255;
const EAGAIN: i32 = -253;
const EBUSY: i32 = -251;
const EINVAL_PARAM: i32 = -245;
const EINVAL_HCA_HNDL: i32 = -244;
const EINVAL_HCA_ID: i32 = -243;
const EINVAL_PORT: i32 = -221;

#[repr(C)]
#[derive(Default)]
struct Capabilities {
    queue_limits: [u32; 8],
    max_mr_size: u64,
    max_pd_num: u32,
    page_size_cap: u32,
    phys_port_num: u8,
    max_pkeys: u16,
    node_guid: [u8; 8],
    atomic_limits: [u8; 6],
    atomic_cap: u32,
    other_limits: [u32; 14],
    srq_resize_supported: u8,
}

#[repr(C)]
#[derive(Default)]
struct PortProperties {
    max_mtu: u32,
    max_msg_sz: u32,
    lid: u16,
    lmc: u8,
    state: u32,
    capability_mask: u32,
    max_vl_num: u8,
    bad_pkey_counter: u32,
    qkey_viol_counter: u32,
    sm_lid: u16,
    sm_sl: u8,
    pkey_tbl_len: u16,
    gid_tbl_len: u16,
    subnet_timeout: u8,
    init_type_reply: u8,
}

const _: () = assert!(size_of::<Capabilities>() == 136 && size_of::<PortProperties>() == 44);

impl State {
    fn port(&mut self, hca: u32, number: u8) -> Result<&mut LocalPort, i32> {
        let adapter = self.adapters.get(&hca).ok_or(EINVAL_HCA_HNDL)?;
        let index = self.find_port(adapter, number).ok_or(EINVAL_PORT)?;
        Ok(&mut self.ports[index])
    }

    fn attributes(&mut self, hca: u32, number: u8) -> Result<PortAttributes, i32> {
        self.port(hca, number)?.port.attributes().or(Err(EGEN))
    }
}

/// With too little room, only the count is written.
unsafe fn fill<T: Copy, N: TryFrom<usize> + Into<u32>>(
    entries: &[T],
    room: N,
    count: &mut N,
    table: *mut T,
) -> Result<(), i32> {
    *count = entries.len().try_into().or(Err(EGEN))?;
    if entries.len() > room.into() as usize {
        return Err(EAGAIN);
    }
    for (index, entry) in entries.iter().enumerate() {
        // SAFETY: the caller has room for `room` entries.
        unsafe { table.add(index).write(*entry) };
    }
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn EVAPI_list_hcas(room: u32, count: &mut u32, table: *mut [u8; 32]) -> i32 {
    enter("EVAPI_list_hcas", |state| {
        let id = |port: &LocalPort| {
            std::array::from_fn(|index| *port.listed.adapter.as_bytes().get(index).unwrap_or(&0))
        };
        let mut ids: Vec<_> = state.ports.iter().map(id).collect();
        ids.dedup();
        // SAFETY: the caller has that room.
        unsafe { fill(&ids, room, count, table) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn EVAPI_get_hca_hndl(id: *const c_char, hca: &mut u32) -> i32 {
    enter("EVAPI_get_hca_hndl", |state| {
        // SAFETY: an ID is a C string.
        let adapter = unsafe { text(id) };
        state.find_port(&adapter, 1).ok_or(EINVAL_HCA_ID)?;
        *hca = state.new_handle();
        state.adapters.insert(*hca, adapter);
        Ok(())
    })
}

/// It frees all that the process has of the adapter, so other handles of it stop working.
#[unsafe(no_mangle)]
extern "C" fn EVAPI_release_hca_hndl(hca: u32) -> i32 {
    enter("EVAPI_release_hca_hndl", |state| {
        let adapter = state.adapters.remove(&hca).ok_or(EINVAL_HCA_HNDL)?;
        state
            .adapters
            .values_mut()
            .filter(|other| **other == adapter)
            .for_each(String::clear);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn VAPI_query_hca_cap(
    hca: u32,
    vendor: &mut [u64; 3],
    capabilities: &mut Capabilities,
) -> i32 {
    enter("VAPI_query_hca_cap", |state| {
        *vendor = [0x2C9, 0, 0];
        *capabilities = Capabilities {
            node_guid: state.port(hca, 1)?.listed.node_guid.0.to_be_bytes(),
            phys_port_num: (1..=u8::MAX)
                .take_while(|&number| state.port(hca, number).is_ok())
                .count() as u8,
            ..Capabilities::default()
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn VAPI_query_hca_port_prop(
    hca: u32,
    number: u8,
    properties: &mut PortProperties,
) -> i32 {
    enter("VAPI_query_hca_port_prop", |state| {
        let port = state.attributes(hca, number)?;
        *properties = PortProperties {
            lid: port.lid.0,
            lmc: port.lmc,
            state: port.state.0.into(),
            capability_mask: port.capability_mask,
            sm_lid: port.sm_lid.0,
            sm_sl: port.sm_sl,
            ..PortProperties::default()
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn VAPI_query_hca_gid_tbl(
    hca: u32,
    number: u8,
    room: u16,
    count: &mut u16,
    table: *mut [u8; 16],
) -> i32 {
    enter("VAPI_query_hca_gid_tbl", |state| {
        let port = state.attributes(hca, number)?;
        let gids =
            [port.port_guid, Guid(0)].map(|guid| Gid::new(port.gid_prefix, guid).0.to_be_bytes());
        // SAFETY: the caller has that room.
        unsafe { fill(&gids, room, count, table) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn VAPI_query_hca_pkey_tbl(
    hca: u32,
    number: u8,
    room: u16,
    count: &mut u16,
    table: *mut u16,
) -> i32 {
    enter("VAPI_query_hca_pkey_tbl", |state| {
        let pkeys = state.port(hca, number)?.port.pkeys().or(Err(EGEN))?;
        // SAFETY: the caller has that room.
        unsafe {
            fill(
                &Vec::from_iter(pkeys.iter().map(|pkey| pkey.0)),
                room,
                count,
                table,
            )
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn VAPI_modify_hca_attr(hca: u32, number: u8, attributes: &[u8; 5], mask: &u32) -> i32 {
    enter("VAPI_modify_hca_attr", |state| {
        let (&[0, is_sm @ (0 | 1), 0, 0, 0], 1) = (attributes, *mask) else {
            return Err(EINVAL_PARAM);
        };
        let port = state.port(hca, number)?;
        port.port.set_is_sm(is_sm == 1).or(Err(EBUSY))?;
        port.is_sm = is_sm == 1;
        Ok(())
    })
}
