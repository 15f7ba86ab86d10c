//! A Rust plugin under hosts of other releases, whose structs are shorter or longer than ours.

mod testing;

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;

use rsm_plugin::abi::*;
use rsm_plugin::bridge::{Growable, call, port_calls};
use rsm_plugin::wire::{Address, Class, Guid, Lid, Method, PKey};
use rsm_plugin::*;

/// A struct as a later release might have it.
#[repr(C)]
struct Longer<T>(T, [u64; 2]);

const UNTOUCHED: u64 = 0x5A5A_5A5A_5A5A_5A5A;

/// Says which of the request's later fields it was given.
struct Probe;

impl Receiver for Probe {
    const CLAIMS: &[Claim] = &[Claim::any_attribute(Class(9), 1, &[Method::GET])];

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        reply.set([
            request.from().lid.0 as u8,
            request.time().as_nanos() as u8,
            request.port().is_some().into(),
        ])
    }
}

struct Dummy;

impl Port for Dummy {
    fn attributes(&self) -> Result<PortAttributes> {
        let mut port = PortAttributes::default();
        (port.node_guid, port.port_guid, port.adapter) = (Guid(1), Guid(2), "å".repeat(40));
        Ok(port)
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        Ok(vec![PKey(1), PKey(2), PKey(3)])
    }

    fn bind(&self, _: &Binding) -> Result<()> {
        panic!("{}", "é".repeat(2_000))
    }

    fn unbind(&self, _: Class, _: u8) -> Result<()> {
        unreachable!()
    }

    fn set_is_sm(&self, _: bool) -> Result<()> {
        unreachable!()
    }

    fn send(&self, _: &Address, _: &[u8], _: std::time::Duration) -> Result<()> {
        unreachable!()
    }

    fn receive(&self, _: &mut [u8], _: std::time::Duration) -> Result<Received> {
        unreachable!()
    }
}

/// A valid handle of a type with no size.
const HANDLE: *mut c_void = ptr::dangling_mut();

fn probe(request_size: usize) -> Vec<u8> {
    static PROBE: Plugin = Plugin::receiver::<Probe>(c"probe", c"");
    unsafe extern "C" fn resize(context: *mut c_void, len: usize) -> *mut u8 {
        // SAFETY: the context is `bytes`, below.
        let bytes = unsafe { &mut *context.cast::<Vec<u8>>() };
        bytes.resize(len, 0);
        bytes.as_mut_ptr()
    }
    let (mad, from, mut bytes) = ([0; 256], RsmAddress::from(Address::gsi(Lid(7))), Vec::new());
    let request = RsmRequest {
        size: request_size,
        mad: mad.as_ptr(),
        len: 256,
        from: &from,
        time_ns: 9,
        subnet: ptr::null(),
        port_calls: port_calls::<Dummy>(),
        port: HANDLE,
    };
    let request = Longer(request, [UNTOUCHED; 2]);
    let reply = RsmReply {
        context: (&raw mut bytes).cast(),
        resize: Some(resize),
        ..Growable::empty()
    };
    // SAFETY: the table is static, and every argument keeps its contract.
    call(|error| unsafe {
        (*PROBE.as_raw().receiver).receive.unwrap()(
            HANDLE,
            (&raw const request).cast(),
            &reply,
            error,
        )
    })
    .unwrap();
    bytes
}

#[test]
fn what_an_older_host_does_not_send_is_absent() {
    assert_eq!(probe(offset_of!(RsmRequest, time_ns)), [7, 0, 0]);
    assert_eq!(probe(offset_of!(RsmRequest, port_calls)), [7, 9, 0]);
}

#[test]
fn what_a_newer_host_adds_is_ignored() {
    assert_eq!(probe(size_of::<Longer<RsmRequest>>()), [7, 9, 1]);
}

fn attributes(size: usize) -> Longer<RsmPortAttributes> {
    let mut output = Longer(
        RsmPortAttributes {
            size,
            port_guid: UNTOUCHED,
            ..Growable::empty()
        },
        [UNTOUCHED; 2],
    );
    // SAFETY: the output has room for `size` bytes.
    call(|error| unsafe {
        port_calls::<Dummy>().attributes.unwrap()(HANDLE, (&raw mut output).cast(), error)
    })
    .unwrap();
    assert_eq!((output.0.size, output.1), (size, [UNTOUCHED; 2]));
    output
}

#[test]
fn an_output_is_filled_only_as_far_as_both_sides_know() {
    let Longer(older, _) = attributes(offset_of!(RsmPortAttributes, port_guid));
    assert_eq!((older.node_guid, older.port_guid), (1, UNTOUCHED));
    let newer = PortAttributes::from(attributes(size_of::<Longer<RsmPortAttributes>>()).0);
    assert_eq!((newer.port_guid, newer.adapter), (Guid(2), "å".repeat(31)));
}

#[test]
fn a_table_is_cut_to_its_room_and_its_length_is_reported() {
    let (mut keys, mut count) = ([0; 3], 0);
    // SAFETY: there is room for two keys.
    call(|error| unsafe {
        port_calls::<Dummy>().pkeys.unwrap()(HANDLE, keys.as_mut_ptr(), 2, &mut count, error)
    })
    .unwrap();
    assert_eq!((keys, count), ([1, 2, 0], 3));
}

#[test]
fn a_panic_becomes_a_status_and_its_message_is_cut_at_a_character() {
    // SAFETY: the binding has its size set.
    let error = call(|error| unsafe {
        port_calls::<Dummy>().bind.unwrap()(HANDLE, &RsmBinding::empty(), error)
    })
    .unwrap_err();
    assert_eq!(
        error,
        Error::new(
            ErrorKind::Panicked,
            format!("panicked: {}", "é".repeat(506))
        )
    );
}

#[test]
fn a_binding_with_an_unknown_flag_never_reaches_the_port() {
    let binding = RsmBinding {
        flags: 3,
        ..Growable::empty()
    };
    // SAFETY: the binding has its size set.
    let bound =
        call(|error| unsafe { port_calls::<Dummy>().bind.unwrap()(HANDLE, &binding, error) });
    assert_eq!(bound.unwrap_err().kind(), ErrorKind::Unsupported);
}
