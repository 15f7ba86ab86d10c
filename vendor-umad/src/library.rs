//! libibumad, opened at run time, behind safe calls.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::{io, mem, slice};

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use rsm_plugin::{Binding, Error, ErrorKind, LinkLayer, PortAttributes, Result};
use rsm_wire::{Guid, Lid, NodeType, PKey, PhysicalState, PortState, Printable, Rate};

const SONAME: &str = "libibumad.so.3";
const NAME_SIZE: usize = 20;
/// A host with many virtual functions has more than libibumad's own `UMAD_MAX_DEVICES`.
const MAX_ADAPTERS: usize = 1024;

/// `umad_port_t`.
#[repr(C)]
struct RawPort {
    adapter: [u8; NAME_SIZE],
    number: c_int,
    lid: c_uint,
    lmc: c_uint,
    sm_lid: c_uint,
    sm_sl: c_uint,
    state: c_uint,
    physical_state: c_uint,
    whole_gbps: c_uint,
    capability_mask_be: u32,
    gid_prefix_be: u64,
    guid_be: u64,
    pkey_count: c_uint,
    pkeys: *const u16,
    link_layer: [u8; NAME_SIZE],
}

/// `umad_ca_t`.
#[repr(C)]
struct RawAdapter {
    name: [u8; NAME_SIZE],
    node_type: c_uint,
    port_count: c_int,
    versions: [u8; 80],
    node_guid_be: u64,
    system_guid_be: u64,
    ports: [*const RawPort; 10],
}

/// `struct umad_reg_attr`.
#[repr(C)]
struct Registration {
    class: u8,
    version: u8,
    flags: u32,
    methods: [u64; 2],
    oui: u32,
    rmpp_version: u8,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        pub(crate) struct Library {
            $(pub(crate) $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _mapping: unix::Library,
        }

        impl Library {
            fn load(path: Option<&str>) -> Result<Self, libloading::Error> {
                // SAFETY: libibumad runs no code on loading, the types are those of `umad.h`, and
                // the pointers are kept beside the mapping that they point into.
                unsafe {
                    // The system's library is used as if linked, so that LD_PRELOAD goes before it.
                    let scope = if path.is_some() { RTLD_LOCAL } else { RTLD_GLOBAL };
                    let mapping = unix::Library::open(path.or(Some(SONAME)), RTLD_NOW | scope)?;
                    let process = unix::Library::this();
                    let symbols = if path.is_some() { &mapping } else { &process };
                    Ok(Self {
                        $($name: *symbols.get(stringify!($name).as_bytes())?,)*
                        _mapping: mapping,
                    })
                }
            }
        }
    };
}

functions! {
    umad_init() -> c_int;
    umad_size() -> usize;
    umad_get_cas_names(*mut [u8; NAME_SIZE], c_int) -> c_int;
    umad_get_ca(*const c_char, *mut c_void) -> c_int;
    umad_release_ca(*mut c_void) -> c_int;
    umad_get_port(*const c_char, c_int, *mut c_void) -> c_int;
    umad_release_port(*mut c_void) -> c_int;
    umad_get_issm_path(*const c_char, c_int, *mut u8, c_int) -> c_int;
    umad_open_port(*const c_char, c_int) -> c_int;
    umad_close_port(c_int) -> c_int;
    umad_get_fd(c_int) -> c_int;
    umad_register2(c_int, *mut c_void, *mut u32) -> c_int;
    umad_unregister(c_int, c_int) -> c_int;
    umad_send(c_int, c_int, *mut c_void, c_int, c_int, c_int) -> c_int;
    umad_recv(c_int, *mut c_void, *mut c_int, c_int) -> c_int;
}

impl Library {
    pub(crate) fn open(path: Option<&str>) -> Result<Self> {
        let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
        let library = Self::load(path).map_err(|cause| {
            unavailable(format!(
                "cannot load libibumad ({}); install rdma-core's libibumad (Debian: libibumad3)",
                Printable(&cause.to_string())
            ))
        })?;
        // SAFETY: it takes no arguments, and may be called any number of times.
        if unsafe { (library.umad_init)() } < 0 {
            return Err(unavailable(NO_DRIVER.into()));
        }
        Ok(library)
    }

    pub(crate) fn adapter_names(&self) -> Vec<String> {
        let mut names = vec![[0; NAME_SIZE]; MAX_ADAPTERS];
        // SAFETY: there is room for as many names as it is told.
        let count = unsafe { (self.umad_get_cas_names)(names.as_mut_ptr(), MAX_ADAPTERS as c_int) };
        names.truncate(count.try_into().unwrap_or(0));
        names.iter().map(|name| text(name)).collect()
    }

    /// The adapter's ports, with no issm path yet.
    pub(crate) fn ports(&self, adapter: &str) -> io::Result<Vec<PortAttributes>> {
        let name = CString::new(adapter)?;
        // SAFETY: all zeroes are a valid `umad_ca_t`. After a success its port pointers are null or
        // valid until the release.
        unsafe {
            let mut raw: RawAdapter = mem::zeroed();
            checked(|| (self.umad_get_ca)(name.as_ptr(), (&raw mut raw).cast()))?;
            let ports = raw.ports.iter().filter_map(|port| port.as_ref());
            let ports = ports.map(|port| attributes(&raw, port)).collect();
            (self.umad_release_ca)((&raw mut raw).cast());
            Ok(ports)
        }
    }

    pub(crate) fn pkeys(&self, port: &PortAttributes) -> io::Result<Vec<PKey>> {
        let name = CString::new(&*port.adapter)?;
        // SAFETY: all zeroes are a valid `umad_port_t`. After a success its table is null or holds
        // `pkey_count` entries until the release.
        unsafe {
            let mut raw: RawPort = mem::zeroed();
            checked(|| {
                (self.umad_get_port)(name.as_ptr(), port.number.into(), (&raw mut raw).cast())
            })?;
            let table = match raw.pkeys.is_null() {
                true => &[],
                false => slice::from_raw_parts(raw.pkeys, raw.pkey_count as usize),
            };
            let pkeys = table.iter().copied().map(PKey).collect();
            (self.umad_release_port)((&raw mut raw).cast());
            Ok(pkeys)
        }
    }

    pub(crate) fn issm_path(&self, port: &PortAttributes) -> io::Result<String> {
        let name = CString::new(&*port.adapter)?;
        let mut path = [0; 256];
        // SAFETY: the name ends in NUL, and the path has the room that it is told.
        checked(|| unsafe {
            (self.umad_get_issm_path)(name.as_ptr(), port.number.into(), path.as_mut_ptr(), 256)
        })?;
        Ok(text(&path))
    }

    /// Returns the agent's number.
    pub(crate) fn register(&self, handle: c_int, binding: &Binding) -> io::Result<c_int> {
        let mut registration = Registration {
            class: binding.class.0,
            version: binding.version,
            flags: 0,
            methods: [binding.methods as u64, (binding.methods >> 64) as u64],
            oui: binding.oui,
            rmpp_version: binding.rmpp.into(),
        };
        let mut agent = 0;
        // SAFETY: both pointers are to live values of the types in `umad.h`.
        match unsafe { (self.umad_register2)(handle, (&raw mut registration).cast(), &mut agent) } {
            0 => Ok(agent as c_int),
            errno => Err(io::Error::from_raw_os_error(errno.abs())),
        }
    }
}

pub(crate) const NO_DRIVER: &str =
    "the kernel's ib_umad module is not loaded; run `modprobe ib_umad`";

/// Makes a call that returns a negative errno. libibumad returns -EIO for most of the kernel's
/// refusals, and leaves their cause in `errno`.
pub(crate) fn checked(call: impl FnOnce() -> c_int) -> io::Result<c_int> {
    // SAFETY: the location is this thread's own, and lives as long as the thread.
    unsafe { *libc::__errno_location() = 0 };
    let result = call();
    if result >= 0 {
        return Ok(result);
    }
    let cause = io::Error::last_os_error();
    Err(if result == -libc::EIO && cause.raw_os_error() != Some(0) {
        cause
    } else {
        io::Error::from_raw_os_error(result.saturating_neg())
    })
}

fn attributes(adapter: &RawAdapter, raw: &RawPort) -> PortAttributes {
    let mut port = PortAttributes::default();
    port.adapter = text(&raw.adapter);
    port.number = raw.number as u8;
    port.node_guid = Guid(u64::from_be(adapter.node_guid_be));
    port.port_guid = Guid(u64::from_be(raw.guid_be));
    port.node_type = NodeType(adapter.node_type as u8);
    port.link_layer = match &*text(&raw.link_layer) {
        "InfiniBand" | "IB" => LinkLayer::InfiniBand,
        "Ethernet" => LinkLayer::Ethernet,
        _ => LinkLayer::Other,
    };
    port.state = PortState(raw.state as u8);
    port.physical_state = PhysicalState(raw.physical_state as u8);
    port.lid = Lid(raw.lid as u16);
    port.lmc = raw.lmc as u8;
    port.sm_lid = Lid(raw.sm_lid as u16);
    port.sm_sl = raw.sm_sl as u8;
    port.capability_mask = u32::from_be(raw.capability_mask_be);
    port.gid_prefix = u64::from_be(raw.gid_prefix_be);
    if raw.whole_gbps != 0 {
        port.rate = Rate::at_most(raw.whole_gbps.saturating_mul(1000));
    }
    port
}

fn text(bytes: &[u8]) -> String {
    let bytes = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(bytes).into_owned()
}
