//! A Rust [`Port`] as a table of C calls.

use std::ffi::c_void;
use std::slice;
use std::time::Duration;

use rsm_wire::{AttributeId, Class};

use super::{Growable, answer};
use crate::abi::*;
use crate::{Port, Received};

/// The calls whose handle is a pointer to a `P`.
pub const fn port_calls<P: Port>() -> &'static RsmPortCalls {
    const {
        &RsmPortCalls {
            size: size_of::<RsmPortCalls>(),
            attributes: Some(attributes::<P>),
            pkeys: Some(pkeys::<P>),
            bind: Some(bind::<P>),
            unbind: Some(unbind::<P>),
            set_is_sm: Some(set_is_sm::<P>),
            send: Some(send::<P>),
            receive: Some(receive::<P>),
            read_device: Some(read_device::<P>),
            write_device: Some(write_device::<P>),
            wake: Some(wake::<P>),
            bind_beside: Some(bind_beside::<P>),
        }
    }
}

macro_rules! calls {
    ($(fn $name:ident($port:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        unsafe extern "C" fn $name<P: Port>(port: *mut c_void, $($argument: $type,)* error: *mut RsmError) -> RsmStatus {
            // SAFETY: by the contract of `RsmPortCalls` the handle is an open `P`, and every other
            // pointer is valid for its stated length until the call returns.
            unsafe {
                let $port = &*port.cast::<P>();
                answer(error, || $body)
            }
        }
    )*};
}

calls! {
    fn attributes(port, output: *mut RsmPortAttributes) {
        RsmPortAttributes::from(&port.attributes()?).write(output);
        Ok(())
    }

    fn pkeys(port, output: *mut u16, capacity: usize, count: *mut usize) {
        let table = port.pkeys()?;
        for (index, key) in table.iter().take(capacity).enumerate() {
            output.add(index).write(key.0);
        }
        count.write(table.len());
        Ok(())
    }

    fn bind(port, binding: *const RsmBinding) {
        port.bind(&super::checked_binding(RsmBinding::read(binding))?)
    }

    fn bind_beside(port, binding: *const RsmBinding) {
        port.bind_beside(&super::checked_binding(RsmBinding::read(binding))?)
    }

    fn wake(port) {
        port.wake()
    }

    fn unbind(port, class: u8, version: u8) {
        port.unbind(Class(class), version)
    }

    fn set_is_sm(port, on: u8) {
        port.set_is_sm(on != 0)
    }

    fn send(port, to: *const RsmAddress, mad: *const u8, len: usize, reply_within_us: u64) {
        let reply_within = Duration::from_micros(reply_within_us);
        port.send(&(*to).into(), slice::from_raw_parts(mad, len), reply_within)
    }

    fn receive(port, buffer: *mut u8, capacity: usize, wait_us: u64, output: *mut RsmReceived) {
        let buffer = slice::from_raw_parts_mut(buffer, capacity);
        let (kind, len, address) = match port.receive(buffer, Duration::from_micros(wait_us))? {
            Received::Mad { from, len } => (RSM_RECEIVED_MAD, len, from),
            Received::Expired { to, len } => (RSM_RECEIVED_EXPIRED, len, to),
            Received::TooLarge { len } => (RSM_RECEIVED_TOO_LARGE, len, Default::default()),
            Received::Nothing => (RSM_RECEIVED_NOTHING, 0, Default::default()),
        };
        let address = address.into();
        RsmReceived { kind, len, address, ..RsmReceived::empty() }.write(output);
        Ok(())
    }

    fn read_device(port, attribute: u16, modifier: u32, data: *mut u8) {
        data.cast::<[u8; 64]>().write(port.read_device(AttributeId(attribute), modifier)?);
        Ok(())
    }

    fn write_device(port, attribute: u16, modifier: u32, data: *const u8) {
        port.write_device(AttributeId(attribute), modifier, &*data.cast())
    }
}
