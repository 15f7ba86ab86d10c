use std::marker::PhantomData;
use std::slice;
use std::time::Duration;

use rsm_wire::{Address, Header, MAD_SIZE, Mad};

use crate::abi::{RSM_MAX_MESSAGE, RsmReply, RsmRequest};
use crate::bridge::{ForeignPort, Growable};
use crate::{Claim, Error, Options, Port, Result, Subnet};

/// Answers requests that arrive at the host's port.
pub trait Receiver: Send + Sync + Sized + 'static {
    /// The requests that it answers.
    const CLAIMS: &'static [Claim];

    /// A promise that [`Receiver::receive`] never waits. It then runs on the thread that reads the
    /// port, which is faster, but holds up everything else for as long as it takes.
    const NEVER_BLOCKS: bool = false;

    /// Makes the receiver, or says what is wrong with its options.
    fn new(options: &Options) -> Result<Self>;

    /// Answers one request, or leaves `reply` empty to stay silent.
    ///
    /// Several threads may be in here at once, but one requester's requests come in order. After
    /// an error the host logs it and answers with an error status.
    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()>;

    /// Takes the options again after the host has reloaded its configuration. It must not wait.
    fn reconfigure(&self, options: &Options) -> Result<()> {
        let _ = options;
        Ok(())
    }
}

/// A request, and what a receiver may consult to answer it.
pub struct Request<'a> {
    raw: RsmRequest,
    port: std::cell::OnceCell<Option<ForeignPort>>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// # Safety
    /// `raw` keeps the contract of [`RsmRequest`] for `'a`.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: *const RsmRequest) -> Self {
        Self {
            // SAFETY: the caller's promise.
            raw: unsafe { RsmRequest::read(raw) },
            port: Default::default(),
            borrowed: PhantomData,
        }
    }

    /// The whole message, which RMPP may have made longer or shorter than one packet.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        // SAFETY: the host keeps `len` bytes alive for `'a`.
        unsafe { slice::from_raw_parts(self.raw.mad, self.raw.len) }
    }

    /// The first 256 bytes, padded with zeroes.
    #[inline]
    pub fn mad(&self) -> Mad {
        // SAFETY: the host pads every request to one packet.
        unsafe { self.raw.mad.cast::<[u8; MAD_SIZE]>().read() }.into()
    }

    /// The common header.
    #[inline]
    pub fn header(&self) -> Header {
        Header::read_padded(self.bytes())
    }

    /// The sender.
    pub fn from(&self) -> Address {
        // SAFETY: the host keeps the address alive for `'a`.
        unsafe { *self.raw.from }.into()
    }

    /// When it arrived, on a steady clock with an arbitrary start.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.raw.time_ns)
    }

    /// The subnet, where a manager runs.
    pub fn subnet(&self) -> Option<Subnet<'a>> {
        // SAFETY: the snapshot is null, or lives for `'a`.
        unsafe { Subnet::from_raw(self.raw.subnet) }
    }

    /// The port that it came in on, where the host has one.
    ///
    /// `receive`, `set_is_sm` and the calls that bind and unbind belong to the host, and are refused.
    pub fn port(&self) -> Option<&dyn Port> {
        let port = self.port.get_or_init(|| {
            let calls = self.raw.port_calls;
            // SAFETY: the calls and their handle live for `'a`, and are lent only through `self`.
            (!calls.is_null())
                .then(|| unsafe { ForeignPort::new(Growable::read(calls), self.raw.port) })
        });
        port.as_ref().map(|port| port as _)
    }
}

/// Where a receiver writes its reply: a response with the request's class and transaction ID.
///
/// In classes 0x30 to 0x4F it also needs the request's OUI ([`Mad::with_oui`]), and its data begins
/// at byte 40. Leave the RMPP header zero in a reply of one packet, and set its Active flag in a
/// longer one.
pub struct Reply<'a> {
    raw: RsmReply,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl Reply<'_> {
    /// # Safety
    /// `raw` keeps the contract of [`RsmReply`] while the result lives.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: *const RsmReply) -> Self {
        Self {
            // SAFETY: the caller's promise.
            raw: unsafe { RsmReply::read(raw) },
            borrowed: PhantomData,
        }
    }

    /// Makes `message` the reply.
    #[inline]
    pub fn set(&mut self, message: impl AsRef<[u8]>) -> Result<()> {
        let message = message.as_ref();
        self.resize(message.len())?.copy_from_slice(message);
        Ok(())
    }

    /// Makes the reply `len` bytes long, keeping its start and adding zeroes, to be written in place.
    ///
    /// Only a class with RMPP can carry more than 256 bytes, and none more than 64 MiB.
    #[inline]
    pub fn resize(&mut self, len: usize) -> Result<&mut [u8]> {
        // SAFETY: the callback gets its own context, on the thread that it was lent to.
        let bytes = self
            .raw
            .resize
            .map(|resize| unsafe { resize(self.raw.context, len) });
        match bytes {
            // SAFETY: the host keeps `len` initialised bytes until the next call, which needs `&mut self`.
            Some(bytes) if !bytes.is_null() => Ok(unsafe { slice::from_raw_parts_mut(bytes, len) }),
            _ => Err(Error::invalid(format!(
                "a reply of {len} bytes is over the limit of {RSM_MAX_MESSAGE}"
            ))),
        }
    }
}
