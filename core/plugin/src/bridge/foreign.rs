//! A table of C calls as a Rust [`Port`].

use std::ffi::c_void;
use std::time::Duration;

use rsm_wire::{Address, AttributeId, Class, Header, PKey};

use super::{Growable, call};
use crate::abi::*;
use crate::transport::{lacks, no_device};
use crate::{Binding, Error, Port, PortAttributes, Received, Result};

/// A port on the other side of the boundary. It checks what comes back, and never closes the port.
pub struct ForeignPort {
    calls: RsmPortCalls,
    handle: *mut c_void,
}

// SAFETY: the contract of `RsmPortCalls` lets any thread make the calls.
unsafe impl Send for ForeignPort {}
// SAFETY: as above; whoever makes one keeps `receive` to one thread at a time.
unsafe impl Sync for ForeignPort {}

impl ForeignPort {
    /// # Safety
    /// `calls` keeps its contract for `handle` while the result is in use, and unless `calls`
    /// allows it, two threads are never in `receive` at once.
    pub unsafe fn new(calls: RsmPortCalls, handle: *mut c_void) -> Self {
        Self { calls, handle }
    }

    /// The first argument of the calls.
    pub fn handle(&self) -> *mut c_void {
        self.handle
    }
}

/// The ports that `body` gives to the sink that it is lent.
pub fn list_ports(body: impl FnOnce(&RsmPortSink) -> Result<()>) -> Result<Vec<PortAttributes>> {
    unsafe extern "C" fn found(context: *mut c_void, port: *const RsmPortAttributes) {
        if !port.is_null() {
            // SAFETY: the context is the list, and the plugin passes a struct with its size set.
            unsafe {
                (*context.cast::<Vec<PortAttributes>>()).push(RsmPortAttributes::read(port).into())
            }
        }
    }
    let mut list = Vec::<PortAttributes>::new();
    body(&RsmPortSink {
        context: (&raw mut list).cast(),
        found: Some(found),
        ..RsmPortSink::empty()
    })?;
    Ok(list)
}

macro_rules! forward {
    ($port:ident.$name:ident($($argument:expr),*)) => {
        match $port.calls.$name {
            // SAFETY: the promise made to `new`; every pointer is valid for the length given.
            Some(function) => call(|error| unsafe { function($port.handle, $($argument,)* error) }),
            None => Err(lacks(stringify!($name))),
        }
    };
}

/// Rounds up, so that a short wait does not become none.
#[inline]
fn micros(time: Duration) -> u64 {
    let fraction = time.subsec_nanos().div_ceil(1000);
    time.as_secs()
        .saturating_mul(1_000_000)
        .saturating_add(fraction.into())
}

impl Port for ForeignPort {
    fn attributes(&self) -> Result<PortAttributes> {
        let mut attributes = RsmPortAttributes::empty();
        forward!(self.attributes(&mut attributes))?;
        Ok(attributes.into())
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        // NodeInfo's PartitionCap has 16 bits, so every table fits.
        let (mut keys, mut count) = (vec![0; 1 << 16], 0);
        forward!(self.pkeys(keys.as_mut_ptr(), keys.len(), &mut count))?;
        let keys = keys.get(..count).ok_or_else(|| {
            Error::invalid(format!(
                "the transport reported a P_Key table of {count} entries"
            ))
        })?;
        Ok(keys.iter().copied().map(PKey).collect())
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        forward!(self.bind(&RsmBinding::from(binding)))
    }

    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        forward!(self.bind_beside(&RsmBinding::from(binding)))
    }

    fn wake(&self) -> Result<()> {
        forward!(self.wake())
    }

    fn unbind(&self, class: Class, version: u8) -> Result<()> {
        forward!(self.unbind(class.0, version))
    }

    fn set_is_sm(&self, on: bool) -> Result<()> {
        forward!(self.set_is_sm(on.into()))
    }

    #[inline]
    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        forward!(self.send(
            &RsmAddress::from(*to),
            mad.as_ptr(),
            mad.len(),
            micros(reply_within)
        ))
    }

    #[inline]
    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let (mut received, capacity) = (RsmReceived::empty(), buffer.len());
        if capacity < rsm_wire::MAD_SIZE {
            return Err(Error::invalid("a receive buffer needs at least 256 bytes"));
        }
        forward!(self.receive(buffer.as_mut_ptr(), capacity, micros(wait), &mut received))?;
        let RsmReceived {
            kind, len, address, ..
        } = received;
        match kind {
            RSM_RECEIVED_NOTHING => Ok(Received::Nothing),
            RSM_RECEIVED_MAD if len <= capacity => Ok(Received::Mad {
                from: address.into(),
                len,
            }),
            RSM_RECEIVED_EXPIRED if (Header::SIZE..=capacity).contains(&len) => {
                Ok(Received::Expired {
                    to: address.into(),
                    len,
                })
            }
            RSM_RECEIVED_TOO_LARGE if len > capacity => Ok(Received::TooLarge { len }),
            _ => Err(Error::invalid(format!(
                "the transport's `receive` returned nonsense: kind {kind}, {len} bytes in a buffer of {capacity}"
            ))),
        }
    }

    fn read_device(&self, attribute: AttributeId, modifier: u32) -> Result<[u8; 64]> {
        self.calls.read_device.ok_or_else(no_device)?;
        let mut data = [0; 64];
        forward!(self.read_device(attribute.0, modifier, data.as_mut_ptr()))?;
        Ok(data)
    }

    fn write_device(&self, attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> Result<()> {
        self.calls.write_device.ok_or_else(no_device)?;
        forward!(self.write_device(attribute.0, modifier, data.as_ptr()))
    }
}
