//! Descriptors and their agents.

use std::ffi::{c_char, c_int, c_ulong};

use rsm_plugin::Binding;
use rsm_wire::Class;

use super::{adapter_name, buffer};
use crate::boundary::{Errno, INVALID, Result, shielded};
use crate::host::host;

/// What `umad_register` uses for a vendor's class.
const OPENIB_OUI: u32 = 0x00_1405;

type MethodMask = [c_ulong; 16 / size_of::<c_ulong>()];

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

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_open_port(adapter: *const c_char, port: c_int) -> c_int {
    // SAFETY: the name is null or a string.
    let adapter = unsafe { adapter_name(adapter) };
    let opened = shielded(|| host()?.open(host()?.choose(adapter.as_deref(), port)?));
    opened
        .inspect(|_| buffer::enable_pkey_index())
        .unwrap_or_else(Errno::negated)
}

/// A transport's port has both queue pairs.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_open_smi_port(adapter: *const c_char, port: c_int) -> c_int {
    // SAFETY: the same contract.
    unsafe { umad_open_port(adapter, port) }
}

#[unsafe(no_mangle)]
extern "C" fn umad_close_port(descriptor: c_int) -> c_int {
    shielded(|| host()?.close(descriptor)).map_or_else(Errno::negated, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_fd(descriptor: c_int) -> c_int {
    descriptor
}

fn register(descriptor: c_int, registration: &Registration) -> Result<u32> {
    let mut binding = Binding::new(Class(registration.class), registration.version);
    binding.methods =
        u128::from(registration.methods[1]) << 64 | u128::from(registration.methods[0]);
    binding.oui = if binding.class.has_oui() {
        registration.oui
    } else {
        0
    };
    binding.rmpp = match registration.rmpp_version {
        version @ (0 | 1) => version == 1,
        _ => return Err(INVALID),
    };
    shielded(|| {
        let (port, descriptor) = host()?.descriptor(descriptor)?;
        port.register(&descriptor, binding)
    })
}

/// The older calls return -EPERM for every refusal, and leave the cause in `errno`.
fn register_by_mask(
    descriptor: c_int,
    [class, version, rmpp_version]: [u8; 3],
    oui: u32,
    mask: Option<&MethodMask>,
) -> c_int {
    let words = mask.into_iter().flatten().rev();
    let methods = words.fold(0, |all, &word| all << c_ulong::BITS | u128::from(word));
    let methods = [methods as u64, (methods >> 64) as u64];
    match register(
        descriptor,
        &Registration {
            class,
            version,
            flags: 0,
            methods,
            oui,
            rmpp_version,
        },
    ) {
        Ok(agent) => agent as c_int,
        Err(errno) => errno.report(-libc::EPERM),
    }
}

#[unsafe(no_mangle)]
extern "C" fn umad_register(
    descriptor: c_int,
    class: c_int,
    version: c_int,
    rmpp_version: u8,
    mask: Option<&MethodMask>,
) -> c_int {
    register_by_mask(
        descriptor,
        [class as u8, version as u8, rmpp_version],
        OPENIB_OUI,
        mask,
    )
}

#[unsafe(no_mangle)]
extern "C" fn umad_register_oui(
    descriptor: c_int,
    class: c_int,
    rmpp_version: u8,
    oui: Option<&[u8; 3]>,
    mask: Option<&MethodMask>,
) -> c_int {
    match (u8::try_from(class), oui) {
        (Ok(class), Some(&[a, b, c])) if Class(class).has_oui() => register_by_mask(
            descriptor,
            [class, 1, rmpp_version],
            u32::from_be_bytes([0, a, b, c]),
            mask,
        ),
        _ => INVALID.negated(),
    }
}

/// Returns a positive errno.
#[unsafe(no_mangle)]
extern "C" fn umad_register2(
    descriptor: c_int,
    registration: Option<&mut Registration>,
    agent: Option<&mut u32>,
) -> c_int {
    let (Some(registration), Some(agent)) = (registration, agent) else {
        return libc::EINVAL;
    };
    // Transports carry whole messages, so UMAD_USER_RMPP is refused. The flags come back as those
    // that are supported.
    if std::mem::take(&mut registration.flags) != 0 {
        return libc::EINVAL;
    }
    match register(descriptor, registration) {
        Ok(id) => {
            *agent = id;
            0
        }
        Err(errno) => errno.report(errno.0),
    }
}

#[unsafe(no_mangle)]
extern "C" fn umad_unregister(descriptor: c_int, agent: c_int) -> c_int {
    let outcome = shielded(|| {
        let (port, descriptor) = host()?.descriptor(descriptor)?;
        port.unregister(&descriptor, Some(agent as u32))
    });
    outcome.map_or_else(|errno| errno.report(-1), |()| 0)
}
