//! The port's P_Key table. Reading it costs a file for each entry, so a copy is kept.

use std::mem::MaybeUninit;

use rsm_engine::Port;
use rsm_plugin::abi::{RSM_ERROR_DENIED, RSM_ERROR_NOT_FOUND, RsmStatus};
use rsm_wire::{Lid, PKey};

use crate::ffi::{require, required};
use crate::port::{OpenPort, RsmPort};
use crate::send::lid_of;
use crate::status::{Outcome, RSM_ERROR_OVERRUN, entry, fail};

impl OpenPort {
    fn with_pkeys<T>(&self, read: impl FnOnce(&[PKey]) -> T) -> Outcome<T> {
        Ok(match &mut *self.pkeys.lock() {
            Some(pkeys) => read(pkeys),
            none => read(none.insert(self.port.pkeys()?)),
        })
    }

    /// Membership counts only in the default partition, where it decides who may manage.
    pub(crate) fn find_pkey(&self, wanted: PKey) -> Outcome<Option<u16>> {
        self.with_pkeys(|pkeys| {
            let alike =
                |key: &PKey| key.base() == wanted.base() && wanted.base() != PKey::DEFAULT.base();
            let index = pkeys
                .iter()
                .position(|key| *key == wanted)
                .or_else(|| pkeys.iter().position(alike));
            index
                .filter(|_| wanted.is_valid())
                .map(|index| index as u16)
        })
    }
}

/// Reads the P_Key table again. The calls that take or give a P_Key use a copy, made at the first
/// of them, so call this after a manager may have changed the table.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_refresh_pkeys(port: Option<&RsmPort>) -> RsmStatus {
    entry(|| {
        require!(port);
        *port.0.pkeys.lock() = Some(port.0.port.pkeys()?);
        Ok(())
    })
}

/// Copies the P_Key table, and stores its length. If that is above `capacity`, the result is
/// `RSM_ERROR_OVERRUN`, and only `count` is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_pkeys(
    port: Option<&RsmPort>,
    pkeys: *mut u16,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> RsmStatus {
    entry(|| {
        require!(port, count);
        let pkeys = required(std::ptr::NonNull::new(pkeys), "pkeys")?;
        port.0.with_pkeys(|table| {
            if *count.write(table.len()) > capacity {
                return fail(
                    RSM_ERROR_OVERRUN,
                    format!("the P_Key table has {} entries", table.len()),
                );
            }
            for (index, key) in table.iter().enumerate() {
                // SAFETY: the caller has room for `capacity` entries.
                unsafe { pkeys.add(index).write(key.0) }
            }
            Ok(())
        })?
    })
}

/// Where a P_Key is in the table. 0xFFFF and 0x7FFF match only themselves; another key also matches
/// the same partition with the other membership.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_find_pkey(
    port: Option<&RsmPort>,
    pkey: u16,
    index: Option<&mut MaybeUninit<u16>>,
) -> RsmStatus {
    entry(|| {
        require!(port, index);
        let Some(found) = port.0.find_pkey(PKey(pkey))? else {
            return fail(
                RSM_ERROR_NOT_FOUND,
                format!("the port does not hold P_Key {}", PKey(pkey)),
            );
        };
        index.write(found);
        Ok(())
    })
}

/// The P_Key with which to manage `lid`, which is `hops` directed hops away: 0xFFFF if the port
/// holds it, or else 0x7FFF for the port itself. Anything else is `RSM_ERROR_DENIED`.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_management_pkey(
    port: Option<&RsmPort>,
    lid: u32,
    hops: u8,
    pkey: Option<&mut MaybeUninit<u16>>,
) -> RsmStatus {
    entry(|| {
        require!(port, pkey);
        let (port, lid) = (&port.0, lid_of(lid)?);
        let (full, limited) = (PKey::DEFAULT, PKey::DEFAULT.base());
        if port.find_pkey(full)?.is_some() {
            pkey.write(full.0);
        } else if hops == 0
            && port.find_pkey(limited)?.is_some()
            && [Lid::PERMISSIVE, port.port.attributes()?.lid].contains(&lid)
        {
            pkey.write(limited.0);
        } else {
            return fail(
                RSM_ERROR_DENIED,
                "the port is no full member of the default partition, so it may manage only itself",
            );
        }
        Ok(())
    })
}
