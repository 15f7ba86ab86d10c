use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use rsm_wire::{Address, AttributeId, Header, Lid, MAD_SIZE, Mad, Method};

use super::TestSubnet;
use crate::abi::{RSM_MAX_MESSAGE, RsmAddress, RsmPortCalls, RsmReply, RsmRequest};
use crate::bridge::{Growable, check_reply, port_calls, subnet_table};
use crate::{Claim, Error, Port, Receiver, Reply, Request, Result};

/// A request as the host would give it to a receiver: from LID 1, with no subnet and no port.
#[derive(Clone)]
#[must_use]
pub struct TestRequest<'a> {
    message: Vec<u8>,
    from: Address,
    time: Duration,
    subnet: Option<&'a TestSubnet>,
    port: Option<(&'a RsmPortCalls, *mut c_void)>,
}

impl<'a> TestRequest<'a> {
    /// A request of these bytes.
    pub fn new(message: impl AsRef<[u8]>) -> Self {
        let message = message.as_ref().to_vec();
        let is_smp = Header::read_padded(&message).class().is_smp();
        Self {
            from: if is_smp {
                Address::smp(Lid(1))
            } else {
                Address::gsi(Lid(1))
            },
            message,
            time: Duration::ZERO,
            subnet: None,
            port: None,
        }
    }

    /// A request of one packet that `claim` covers, with `data` after its class's headers.
    pub fn of(claim: &Claim, method: Method, data: impl AsRef<[u8]>) -> Self {
        let headers = Mad::default()
            .with_base_version(1)
            .with_class(claim.class())
            .with_class_version(claim.version())
            .with_method(method)
            .with_transaction_id(0x0123_4567_89AB_CDEF)
            .with_attribute(claim.attribute().unwrap_or(AttributeId(1)))
            .with_oui(claim.oui());
        Self::new(Mad::join(
            &headers.as_bytes()[..claim.class().data_offset()],
            data,
        ))
    }

    /// Sets the sender.
    pub fn sent_by(self, from: Address) -> Self {
        Self { from, ..self }
    }

    /// Sets when it arrived.
    pub fn at(self, time: Duration) -> Self {
        Self { time, ..self }
    }

    /// Gives it a snapshot.
    pub fn in_subnet(self, subnet: &'a TestSubnet) -> Self {
        let subnet = Some(subnet);
        Self { subnet, ..self }
    }

    /// Gives it the port that it came in on.
    pub fn on_port<P: Port>(self, port: &'a P) -> Self {
        let port = Some((port_calls::<P>(), ptr::from_ref(port).cast_mut().cast()));
        Self { port, ..self }
    }

    /// The reply as the host would send it, which is empty if the receiver stays silent.
    ///
    /// It fails if the receiver does, if no claim covers the request, or if the host would refuse
    /// the reply.
    pub fn send_to<R: Receiver>(&self, receiver: &R) -> Result<Vec<u8>> {
        Header::read(&self.message).map_err(|error| Error::invalid(error.to_string()))?;
        if !R::CLAIMS.iter().any(|claim| claim.covers(&self.message)) {
            return Err(Error::invalid(
                "none of the receiver's claims covers the request",
            ));
        }
        let (mut padded, mut bytes) = (self.message.clone(), Vec::<u8>::new());
        padded.resize(padded.len().max(MAD_SIZE), 0);
        let (from, subnet) = (RsmAddress::from(self.from), self.subnet.map(subnet_table));
        let request = RsmRequest {
            mad: padded.as_ptr(),
            len: self.message.len(),
            from: &from,
            time_ns: self.time.as_nanos() as u64,
            subnet: subnet.as_ref().map_or(ptr::null(), ptr::from_ref),
            port_calls: self.port.map_or(ptr::null(), |port| port.0),
            port: self.port.map_or(ptr::null_mut(), |port| port.1),
            ..Growable::empty()
        };
        let reply = RsmReply {
            context: (&raw mut bytes).cast(),
            resize: Some(resize),
            ..Growable::empty()
        };
        // SAFETY: all that the two tables point to outlives the call.
        unsafe { receiver.receive(&Request::from_raw(&request), &mut Reply::from_raw(&reply)) }?;
        bytes.resize(check_reply(&self.message, &bytes)?, 0);
        Ok(bytes)
    }
}

/// The message, as for a simulated host to send.
impl AsRef<[u8]> for TestRequest<'_> {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

unsafe extern "C" fn resize(context: *mut c_void, len: usize) -> *mut u8 {
    if len > RSM_MAX_MESSAGE {
        return ptr::null_mut();
    }
    // SAFETY: `send_to` made the context from a vector that it does not touch during the call.
    let bytes = unsafe { &mut *context.cast::<Vec<u8>>() };
    bytes.resize(len, 0);
    bytes.as_mut_ptr()
}
