//! The C callbacks behind a Rust plugin.
//!
//! Each is sound because the host keeps the contract written in [`crate::abi`]: `state` is what
//! `create` stored for the same type, and every other pointer is valid until the call returns.

use std::ffi::c_void;
use std::slice;

use rsm_wire::{Guid, Lid};

use super::convert::event_from_raw;
use super::options::with_options;
use super::{Growable, answer, contain, port_calls, slice_at, text_at};
use crate::abi::*;
use crate::{
    Fabric, Listener, Receiver, Reply, Request, Router, Service, Subnet, Switch, Tables, Transport,
};

macro_rules! creators {
    ($($name:ident: $kind:ident),*) => {$(
        pub(crate) unsafe extern "C" fn $name<S: $kind>(
            options: *const RsmOptions,
            state: *mut *mut c_void,
            error: *mut RsmError,
        ) -> RsmStatus {
            // SAFETY: the host's contract.
            unsafe {
                answer(error, || {
                    state.write(Box::into_raw(Box::new(with_options(options, S::new)?)).cast());
                    Ok(())
                })
            }
        }
    )*};
}
creators!(create_receiver: Receiver, create_transport: Transport, create_router: Router, create_listener: Listener, create_service: Service);

pub(crate) unsafe extern "C" fn destroy<S>(state: *mut c_void) {
    let dropped = contain(|| {
        // SAFETY: the box came from `create` or `open`, and this is its last use.
        drop(unsafe { Box::from_raw(state.cast::<S>()) });
        Ok(())
    });
    if let Err(error) = dropped {
        log::error!("dropping {}: {error}", std::any::type_name::<S>());
    }
}

pub(crate) const fn receiver<R: Receiver>() -> RsmReceiver {
    RsmReceiver {
        size: size_of::<RsmReceiver>(),
        claims: R::CLAIMS.as_ptr().cast(),
        claim_count: R::CLAIMS.len(),
        flags: if R::NEVER_BLOCKS {
            RSM_RECEIVER_NEVER_BLOCKS
        } else {
            0
        },
        receive: Some(receive::<R>),
        reconfigure: Some(reconfigure::<R>),
    }
}

unsafe extern "C" fn receive<R: Receiver>(
    state: *mut c_void,
    request: *const RsmRequest,
    reply: *const RsmReply,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract.
    unsafe {
        answer(error, || {
            (*state.cast::<R>()).receive(&Request::from_raw(request), &mut Reply::from_raw(reply))
        })
    }
}

unsafe extern "C" fn reconfigure<R: Receiver>(
    state: *mut c_void,
    options: *const RsmOptions,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract.
    unsafe {
        answer(error, || {
            with_options(options, |options| (*state.cast::<R>()).reconfigure(options))
        })
    }
}

pub(crate) const fn transport<T: Transport>() -> RsmTransport {
    RsmTransport {
        size: size_of::<RsmTransport>(),
        ports: Some(ports::<T>),
        open: Some(open::<T>),
        close: Some(destroy::<T::Port>),
        port_calls: port_calls::<T::Port>(),
    }
}

unsafe extern "C" fn ports<T: Transport>(
    state: *mut c_void,
    sink: *const RsmPortSink,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract.
    unsafe {
        answer(error, || {
            let sink = RsmPortSink::read(sink);
            for port in (*state.cast::<T>()).ports()? {
                if let Some(found) = sink.found {
                    found(sink.context, &RsmPortAttributes::from(&port));
                }
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn open<T: Transport>(
    state: *mut c_void,
    attributes: *const RsmPortAttributes,
    port: *mut *mut c_void,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract.
    unsafe {
        answer(error, || {
            let opened = (*state.cast::<T>()).open(&RsmPortAttributes::read(attributes).into())?;
            port.write(Box::into_raw(Box::new(opened)).cast());
            Ok(())
        })
    }
}

pub(crate) const fn router<R: Router>() -> RsmRouter {
    RsmRouter {
        size: size_of::<RsmRouter>(),
        route: Some(route::<R>),
    }
}

/// # Safety
/// Each pointer in `raw` is null, or points to as much as the header says.
pub unsafe fn fabric_from_raw(raw: &RsmFabric) -> Fabric {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = slice_at(raw.port_flags, raw.switch_count);
        let flagged = |index: usize, count: u32, flag: u8| {
            let ports = flags
                .get(index)
                .map_or(&[][..], |&ports| slice_at(ports, count as usize));
            (0..=u8::MAX)
                .zip(ports)
                .filter(|each| each.1 & flag != 0)
                .map(|each| each.0)
                .collect()
        };
        let switches = slice_at(raw.switches, raw.switch_count)
            .iter()
            .enumerate()
            .map(|(index, switch)| Switch {
                guid: Guid(switch.guid),
                name: text_at(switch.name).into_owned(),
                lid: Lid(switch.lid),
                lmc: switch.lmc,
                ports: slice_at(switch.ports, switch.port_count as usize)
                    .iter()
                    .map(|&peer| peer.into())
                    .collect(),
                is_frozen: false,
                weightless_ports: flagged(
                    index,
                    switch.port_count,
                    crate::abi::RSM_ROUTE_WEIGHTLESS,
                ),
                drained_ports: flagged(index, switch.port_count, crate::abi::RSM_ROUTE_DRAINED),
            });
        Fabric::new(switches.collect(), Lid(raw.manager_lid))
    }
}

unsafe extern "C" fn route<R: Router>(
    state: *mut c_void,
    fabric: *const RsmFabric,
    tables: *mut u8,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract, by which calls come one at a time.
    unsafe {
        answer(error, || {
            let raw = RsmFabric::read(fabric);
            let fabric = fabric_from_raw(&raw);
            let mut tables = Tables {
                entries: slice::from_raw_parts_mut(tables, raw.switch_count * raw.table_len),
                in_use: slice_at(raw.tables_in_use, raw.switch_count * raw.table_len),
                table_len: raw.table_len,
            };
            (*state.cast::<R>()).route(&fabric, &mut tables)
        })
    }
}

pub(crate) const fn listener<L: Listener>() -> RsmListener {
    RsmListener {
        size: size_of::<RsmListener>(),
        on_event: Some(on_event::<L>),
    }
}

unsafe extern "C" fn on_event<L: Listener>(
    state: *mut c_void,
    event: *const RsmEvent,
    error: *mut RsmError,
) -> RsmStatus {
    // SAFETY: the host's contract, by which calls come one at a time.
    unsafe {
        answer(error, || {
            let raw = RsmEvent::read(event);
            let event = event_from_raw(&raw);
            (*state.cast::<L>()).on_event(&event, Subnet::from_raw(raw.subnet))
        })
    }
}
