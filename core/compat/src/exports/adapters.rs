//! Adapters and ports, as they are at the time of the call.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::{ptr, slice};

use rsm_plugin::bridge::field_of;
use rsm_plugin::{LinkLayer, PortAttributes};

use super::adapter_name;
use super::open::ISSM_PREFIX;
use crate::boundary::{Errno, INVALID, Result, shielded};
use crate::host::host;

type Name = [c_char; 20];

/// `umad_port_t`.
#[repr(C)]
struct RawPort {
    adapter: Name,
    number: c_int,
    lid: c_uint,
    lmc: c_uint,
    sm_lid: c_uint,
    sm_sl: c_uint,
    state: c_uint,
    physical_state: c_uint,
    whole_gbps: c_uint,
    capabilities_be: u32,
    gid_prefix_be: u64,
    guid_be: u64,
    pkey_count: c_uint,
    pkeys: *mut u16,
    link_layer: Name,
}

/// `umad_ca_t`.
#[repr(C)]
struct RawAdapter {
    name: Name,
    node_type: c_uint,
    last_port: c_int,
    firmware: [c_char; 20],
    model: [c_char; 40],
    hardware: [c_char; 20],
    node_guid_be: u64,
    system_guid_be: u64,
    ports: [*mut RawPort; 10],
}

/// `struct umad_device_node`.
#[repr(C)]
struct DeviceNode {
    next: *mut DeviceNode,
    name: *mut c_char,
}

/// `struct umad_ca_pair`: where an adapter's QP0 and QP1 are. A transport's port has both.
#[repr(C)]
struct Pair {
    smi_adapter: Name,
    smi_port: u32,
    gsi_adapter: Name,
    gsi_port: u32,
}

fn pair(adapter: Option<&str>, number: u8) -> Result<Pair> {
    let port = host()?.attributes(host()?.choose(adapter, number.into())?);
    let (name, number) = (field_of(&port.adapter), port.number.into());
    Ok(Pair {
        smi_adapter: name,
        smi_port: number,
        gsi_adapter: name,
        gsi_port: number,
    })
}

fn outcome(body: impl FnOnce() -> Result<c_int>) -> c_int {
    shielded(body).unwrap_or_else(Errno::negated)
}

fn raw_port(index: usize) -> Result<RawPort> {
    let port: PortAttributes = host()?.attributes(index);
    // A port that cannot be opened, such as an Ethernet one, is still listed.
    let pkeys = host()?
        .shared(index)
        .and_then(|shared| Ok(shared.transport.pkeys()?));
    let pkeys: Box<[u16]> = pkeys.unwrap_or_default().iter().map(|key| key.0).collect();
    Ok(RawPort {
        adapter: field_of(&port.adapter),
        number: port.number.into(),
        lid: port.lid.0.into(),
        lmc: port.lmc.into(),
        sm_lid: port.sm_lid.0.into(),
        sm_sl: port.sm_sl.into(),
        state: port.state.0.into(),
        physical_state: port.physical_state.0.into(),
        whole_gbps: port.rate.mbps() / 1000,
        capabilities_be: port.capability_mask.to_be(),
        gid_prefix_be: port.gid_prefix.to_be(),
        guid_be: port.port_guid.0.to_be(),
        pkey_count: pkeys.len() as c_uint,
        pkeys: Box::into_raw(pkeys).cast(),
        link_layer: field_of(match port.link_layer {
            LinkLayer::InfiniBand => "InfiniBand",
            LinkLayer::Ethernet => "Ethernet",
            _ => "Unknown",
        }),
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_init() -> c_int {
    shielded(host).map_or_else(|errno| errno.report(-1), |_| 0)
}

#[unsafe(no_mangle)]
extern "C" fn umad_done() -> c_int {
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_port(
    adapter: *const c_char,
    number: c_int,
    port: *mut RawPort,
) -> c_int {
    outcome(|| {
        // SAFETY: the name is null or a string.
        let index = host()?.choose(unsafe { adapter_name(adapter) }.as_deref(), number)?;
        let port = ptr::NonNull::new(port).ok_or(INVALID)?;
        // SAFETY: it points to room for a port.
        unsafe { port.write(raw_port(index)?) };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_release_port(port: *mut RawPort) -> c_int {
    // SAFETY: it is null, or a port that `raw_port` filled in.
    let Some(port) = (unsafe { port.as_mut() }) else {
        return -libc::ENODEV;
    };
    let pkeys = std::mem::take(&mut port.pkeys);
    if !pkeys.is_null() {
        // SAFETY: `raw_port` made it from a box of this length.
        drop(unsafe {
            Box::from_raw(ptr::slice_from_raw_parts_mut(
                pkeys,
                port.pkey_count as usize,
            ))
        });
    }
    port.pkey_count = 0;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_ca(name: *const c_char, adapter: *mut RawAdapter) -> c_int {
    outcome(|| {
        let host = host()?;
        // SAFETY: the name is null or a string.
        let chosen = host.choose(unsafe { adapter_name(name) }.as_deref(), 0)?;
        let adapter = ptr::NonNull::new(adapter).ok_or(INVALID)?;
        let port = host.attributes(chosen);
        let mut raw = RawAdapter {
            name: field_of(&port.adapter),
            node_type: port.node_type.0.into(),
            last_port: 0,
            firmware: field_of(env!("CARGO_PKG_VERSION")),
            model: field_of(&format!("rsm {}", host.transport_name)),
            hardware: field_of("0"),
            node_guid_be: port.node_guid.0.to_be(),
            // A transport does not tell the system image GUID.
            system_guid_be: port.node_guid.0.to_be(),
            ports: [ptr::null_mut(); _],
        };
        for (index, sibling) in host.siblings(chosen) {
            if let Some(place) = raw.ports.get_mut(usize::from(sibling.number)) {
                *place = Box::into_raw(Box::new(raw_port(index)?));
                raw.last_port = raw.last_port.max(sibling.number.into());
            }
        }
        // SAFETY: it points to room for an adapter.
        unsafe { adapter.write(raw) };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_release_ca(adapter: *mut RawAdapter) -> c_int {
    // SAFETY: it is null, or an adapter that `umad_get_ca` filled in with boxed ports.
    unsafe {
        let Some(adapter) = adapter.as_mut() else {
            return -libc::ENODEV;
        };
        for port in adapter
            .ports
            .iter_mut()
            .map(std::mem::take)
            .filter(|port| !port.is_null())
        {
            umad_release_port(port);
            drop(Box::from_raw(port));
        }
    }
    0
}

/// Entry n is port n, so an adapter's first entry is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_ca_portguids(
    name: *const c_char,
    guids_be: *mut u64,
    room: c_int,
) -> c_int {
    outcome(|| {
        // SAFETY: the name is null or a string.
        let chosen = host()?.choose(unsafe { adapter_name(name) }.as_deref(), 0)?;
        let ports = host()?.siblings(chosen).map(|(_, port)| port);
        let count = 1 + ports
            .clone()
            .map(|port| c_int::from(port.number))
            .max()
            .unwrap_or(0);
        if guids_be.is_null() {
            return Ok(0);
        } else if count > room {
            return Err(Errno(libc::ENOMEM));
        }
        // SAFETY: there is room for `count` entries, which are zeroed before they are used.
        let guids_be = unsafe {
            guids_be.write_bytes(0, count as usize);
            slice::from_raw_parts_mut(guids_be, count as usize)
        };
        ports.for_each(|port| guids_be[usize::from(port.number)] = port.port_guid.0.to_be());
        Ok(count)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_cas_names(names: *mut Name, room: c_int) -> c_int {
    outcome(|| {
        let mut count = 0;
        for name in host()?.adapters().take(room.try_into().unwrap_or(0)) {
            // SAFETY: there is room for this many names.
            unsafe { names.add(count).write(field_of(name)) };
            count += 1;
        }
        Ok(count as c_int)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_smi_gsi_pairs(pairs: *mut Pair, room: usize) -> c_int {
    outcome(|| {
        let (pairs, mut count) = (ptr::NonNull::new(pairs).ok_or(INVALID)?, 0);
        for name in host()?.adapters().take(room) {
            // SAFETY: there is room for this many pairs.
            unsafe { pairs.add(count).write(pair(Some(name), 0)?) };
            count += 1;
        }
        Ok(count as c_int)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_smi_gsi_pair_by_ca_name(
    adapter: *const c_char,
    number: u8,
    found: *mut Pair,
    _needs_smi: c_uint,
) -> c_int {
    outcome(|| {
        let found = ptr::NonNull::new(found).ok_or(INVALID)?;
        // SAFETY: the name is null or a string, and there is room for a pair.
        unsafe { found.write(pair(adapter_name(adapter).as_deref(), number)?) };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_ca_device_list() -> *mut DeviceNode {
    let list = shielded(|| {
        Ok(host()?.adapters().rfold(ptr::null_mut(), |next, name| {
            let name = CString::new(name).unwrap_or_default().into_raw();
            Box::into_raw(Box::new(DeviceNode { next, name }))
        }))
    });
    // An empty list and a failure are told apart by `errno`.
    list.err().unwrap_or(Errno(0)).report(0);
    list.unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_free_ca_device_list(mut list: *mut DeviceNode) {
    while !list.is_null() {
        // SAFETY: `umad_get_ca_device_list` made each node and its name.
        unsafe {
            let node = Box::from_raw(list);
            drop(CString::from_raw(node.name));
            list = node.next;
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_issm_path(
    adapter: *const c_char,
    number: c_int,
    path: *mut u8,
    room: c_int,
) -> c_int {
    outcome(|| {
        // SAFETY: the name is null or a string.
        let index = host()?.choose(unsafe { adapter_name(adapter) }.as_deref(), number)?;
        let text = format!("{ISSM_PREFIX}{index}\0");
        if path.is_null() || text.len() as c_int > room {
            return Err(INVALID);
        }
        // SAFETY: the room was checked.
        unsafe { path.copy_from(text.as_ptr(), text.len()) };
        Ok(0)
    })
}
