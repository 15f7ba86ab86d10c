//! Sending and receiving, into the caller's buffer or an allocated one.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use rsm_plugin::Binding;
use rsm_plugin::abi::*;
use rsm_plugin::bridge::Growable;

use crate::exchange::{Fate, Message};
use crate::ffi::{Lent, mad_at, require, required, wait_of};
use crate::port::{OpenPort, RsmPort};
use crate::send::{Delivery, RsmSend};
use crate::status::{Outcome, RSM_ERROR_OVERRUN, RSM_ERROR_REJECTED, RSM_NOTHING_YET, entry, fail};

enum Room<'a> {
    Given(NonNull<u8>, usize),
    Allocated(&'a mut MaybeUninit<*mut u8>),
}

impl<'a> Room<'a> {
    fn given(buffer: *mut u8, capacity: usize) -> Outcome<Self> {
        Ok(Self::Given(
            required(NonNull::new(buffer), "buffer")?,
            capacity,
        ))
    }

    /// The caller's pointer is NULL until there is a message, so it can always be freed.
    fn allocated(buffer: Option<&'a mut MaybeUninit<*mut u8>>) -> Outcome<Self> {
        require!(buffer);
        buffer.write(std::ptr::null_mut());
        Ok(Self::Allocated(buffer))
    }
}

/// Gives the caller the message that `fetch` brings.
///
/// # Safety
/// `room` and `received` keep the header's rules for pointers.
unsafe fn hand_over(
    port: Option<&RsmPort>,
    room: Room<'_>,
    received: *mut RsmReceived,
    fetch: impl FnOnce(&OpenPort) -> Outcome<Message>,
) -> Outcome {
    require!(port);
    // SAFETY: the caller's promise.
    let received = unsafe { Lent::at(received, "received") }?;
    let message = fetch(port.0.without_engine()?)?;
    let (len, lid) = (message.mad.len(), message.address.lid);
    let (buffer, capacity) = match room {
        Room::Given(buffer, capacity) => (buffer, capacity),
        Room::Allocated(pointer) => {
            // SAFETY: `malloc` takes any size.
            let allocated = unsafe { libc::malloc(len.max(1)) };
            match NonNull::new(*pointer.write(allocated.cast())) {
                Some(buffer) => (buffer, len),
                None => {
                    port.0.exchange.put_back(message);
                    return fail(
                        RSM_ERROR_OTHER,
                        format!("there is no memory for a message of {len} bytes"),
                    );
                }
            }
        }
    };
    // SAFETY: the buffer has `capacity` bytes, and the message is ours.
    unsafe {
        buffer
            .as_ptr()
            .copy_from_nonoverlapping(message.mad.as_ptr(), len.min(capacity))
    };
    let address = message.address.into();
    let (kind, len, outcome) = match &message.fate {
        Fate::Arrived if len > capacity => {
            port.0.exchange.put_back(message);
            let why = format!(
                "the message has {len} bytes and the buffer {capacity}; receive it with a larger one"
            );
            (RSM_RECEIVED_TOO_LARGE, len, fail(RSM_ERROR_OVERRUN, why))
        }
        Fate::Arrived => (RSM_RECEIVED_MAD, len, Ok(())),
        Fate::TimedOut => (
            RSM_RECEIVED_EXPIRED,
            len.min(capacity),
            fail(RSM_ERROR_TIMED_OUT, format!("no reply came from LID {lid}")),
        ),
        Fate::Refused(error) => (
            RSM_RECEIVED_EXPIRED,
            len.min(capacity),
            fail(
                RSM_ERROR_REJECTED,
                format!("the port refused a repeat of the request: {error}"),
            ),
        ),
        Fate::NotTaken => (
            RSM_RECEIVED_EXPIRED,
            len.min(capacity),
            fail(RSM_ERROR_REJECTED, "the peer did not take a response"),
        ),
    };
    received.write(RsmReceived {
        kind,
        len,
        address,
        ..Growable::empty()
    });
    outcome
}

/// Checks a message and its address, and binds its class if need be.
///
/// # Safety
/// `mad` and `how` keep the header's rules for pointers.
unsafe fn prepare<'a>(
    port: &OpenPort,
    how: *const RsmSend,
    mad: *const u8,
    len: usize,
) -> Outcome<(Delivery, &'a [u8])> {
    // SAFETY: the caller's promise.
    let (delivery, mad) = unsafe {
        let mad = mad_at(mad, len)?;
        (Delivery::new(port, mad, how)?, mad)
    };
    port.bind_client(&Binding::client_for(mad))?;
    Ok((delivery, mad))
}

/// # Safety
/// `mad` and `how` keep the header's rules for pointers.
unsafe fn request(
    port: &OpenPort,
    how: *const RsmSend,
    mad: *const u8,
    len: usize,
) -> Outcome<Message> {
    // SAFETY: the caller's promise.
    match unsafe { prepare(port, how, mad, len) }? {
        (
            Delivery {
                to,
                retry: Some(retry),
            },
            mad,
        ) => port.exchange.request(to, mad, retry),
        _ => fail(
            RSM_ERROR_INVALID,
            "this message gets no reply; use rsm_port_send",
        ),
    }
}

fn receive(port: &OpenPort, wait_ms: i32) -> Outcome<Message> {
    match port.exchange.receive(wait_of(wait_ms))? {
        Some(message) => Ok(message),
        None => fail(RSM_NOTHING_YET, "nothing has arrived"),
    }
}

/// Sends a whole message, and does not wait. A request's reply, or its timeout, comes through
/// `rsm_port_receive`: know it by the lower 32 bits of its transaction ID. If those are 0, the
/// library chooses them. Retries are sent while some thread is in a receive or request call.
/// A message that the port refuses is `RSM_ERROR_REJECTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_send(
    port: Option<&RsmPort>,
    how: *const RsmSend,
    mad: *const u8,
    len: usize,
) -> RsmStatus {
    entry(|| {
        require!(port);
        let port = port.0.without_engine()?;
        // SAFETY: the header's rules for pointers.
        let (delivery, mad) = unsafe { prepare(port, how, mad, len) }?;
        port.exchange.send(delivery.to, mad, delivery.retry)
    })
}

/// Waits up to `wait_ms` for a message: not at all if it is 0, and for ever if it is negative.
///
/// - `RSM_OK`: a request or a reply is in `buffer`. A reply's own status may be an error.
/// - `RSM_NOTHING_YET`: nothing arrived in time or before `rsm_port_wake`, and nothing is written.
/// - `RSM_ERROR_TIMED_OUT`: a request from `rsm_port_send` used up its tries, and is in `buffer`.
/// - `RSM_ERROR_REJECTED`: a retry was refused, or a response was not taken. It is in `buffer`.
/// - `RSM_ERROR_OVERRUN`: `buffer` holds only the start of a message of `received->len` bytes.
///   That stays queued, so receive it with a larger buffer or an allocated one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_receive(
    port: Option<&RsmPort>,
    wait_ms: i32,
    buffer: *mut u8,
    capacity: usize,
    received: *mut RsmReceived,
) -> RsmStatus {
    // SAFETY: the header's rules for pointers.
    entry(|| unsafe {
        hand_over(port, Room::given(buffer, capacity)?, received, |port| {
            receive(port, wait_ms)
        })
    })
}

/// As `rsm_port_receive`, into a buffer of the right size. Whatever the result, `*buffer` is that
/// or NULL; give it to `rsm_mad_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_receive_alloc(
    port: Option<&RsmPort>,
    wait_ms: i32,
    buffer: Option<&mut MaybeUninit<*mut u8>>,
    received: *mut RsmReceived,
) -> RsmStatus {
    // SAFETY: the header's rules for pointers.
    entry(|| unsafe {
        hand_over(port, Room::allocated(buffer)?, received, |port| {
            receive(port, wait_ms)
        })
    })
}

/// Sends a request and waits for its own reply, for `timeout_ms` x (`retries` + 1) at most. Other
/// messages stay queued. The results are those of `rsm_port_send` and `rsm_port_receive`.
/// `buffer` may be `mad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_request(
    port: Option<&RsmPort>,
    how: *const RsmSend,
    mad: *const u8,
    len: usize,
    buffer: *mut u8,
    capacity: usize,
    received: *mut RsmReceived,
) -> RsmStatus {
    // SAFETY: the header's rules for pointers.
    entry(|| unsafe {
        hand_over(port, Room::given(buffer, capacity)?, received, |port| {
            request(port, how, mad, len)
        })
    })
}

/// As `rsm_port_request`, into a buffer as that of `rsm_port_receive_alloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_request_alloc(
    port: Option<&RsmPort>,
    how: *const RsmSend,
    mad: *const u8,
    len: usize,
    buffer: Option<&mut MaybeUninit<*mut u8>>,
    received: *mut RsmReceived,
) -> RsmStatus {
    // SAFETY: the header's rules for pointers.
    entry(|| unsafe {
        hand_over(port, Room::allocated(buffer)?, received, |port| {
            request(port, how, mad, len)
        })
    })
}

/// Frees the buffer of an `_alloc` call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_mad_free(buffer: *mut u8) {
    // SAFETY: it is NULL, or came from `malloc` in `hand_over`.
    unsafe { libc::free(buffer.cast()) }
}

/// Makes one `rsm_port_receive` return `RSM_NOTHING_YET` at once: one that waits now, or else the
/// next that finds nothing. It is not for a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_wake(port: Option<&RsmPort>) -> RsmStatus {
    entry(|| {
        require!(port);
        port.0.without_engine()?.exchange.wake();
        Ok(())
    })
}

/// A descriptor for the caller's own `poll`, `select` or `epoll`. It is readable while
/// `rsm_port_receive` may have work: a message, a retry or a timeout. Call that with no wait until
/// it returns `RSM_NOTHING_YET`. The descriptor is the port's: do not read or close it.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_descriptor(
    port: Option<&RsmPort>,
    descriptor: Option<&mut MaybeUninit<c_int>>,
) -> RsmStatus {
    entry(|| {
        require!(port, descriptor);
        let port = port.0.without_engine()?;
        descriptor.write(port.alarm.descriptor(&port.port)?);
        Ok(())
    })
}
