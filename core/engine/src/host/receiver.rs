use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use rsm_plugin::abi::{RSM_MAX_MESSAGE, RsmAddress, RsmReply, RsmRequest};
use rsm_plugin::bridge::port_calls;
use rsm_subnet::Subnet;
use rsm_wire::{MAD_SIZE, Mad};

use super::{Instance, subnet_table};
use crate::condition::Condition;
use crate::dispatch::Link;
use crate::{Options, PluginInfo, Port, Request, Result, Wrapper};

/// A running receiver, for [`Engine::add_receiver`](crate::Engine::add_receiver).
pub struct ReceiverPlugin(Instance);

unsafe extern "C" fn resize(context: *mut c_void, len: usize) -> *mut u8 {
    if len > RSM_MAX_MESSAGE {
        return ptr::null_mut();
    }
    // SAFETY: `receive` made the context from a wrapper that it does not touch during the call.
    unsafe { &mut *context.cast::<Wrapper>() }
        .resize(len)
        .as_mut_ptr()
}

impl ReceiverPlugin {
    pub(crate) fn new(instance: Instance) -> Self {
        Self(instance)
    }

    pub fn info(&self) -> &Arc<PluginInfo> {
        &self.0.info
    }

    pub(crate) fn condition(&self) -> &Arc<Condition> {
        &self.0.condition
    }

    #[inline]
    pub(crate) fn receive(
        &self,
        request: &Request<'_>,
        subnet: Option<&Subnet>,
        port: &Link,
        reply: &mut Wrapper,
    ) -> Result<()> {
        let padded;
        let mad = if request.mad.len() < MAD_SIZE {
            padded = Mad::read_padded(request.mad);
            padded.as_ref()
        } else {
            request.mad
        };
        let (from, subnet) = (RsmAddress::from(request.from), subnet.map(subnet_table));
        let request = RsmRequest {
            size: size_of::<RsmRequest>(),
            mad: mad.as_ptr(),
            len: request.mad.len(),
            from: &from,
            time_ns: request.now.as_nanos() as u64,
            subnet: subnet.as_ref().map_or(ptr::null(), ptr::from_ref),
            port_calls: port_calls::<Link>(),
            port: ptr::from_ref(port).cast_mut().cast(),
        };
        let reply = RsmReply {
            size: size_of::<RsmReply>(),
            context: ptr::from_mut(reply).cast(),
            resize: Some(resize),
        };
        invoke!(self.0, receiver.receive(&request, &reply))
    }

    /// What it answers to one request, unchecked, with no dispatcher in between.
    pub fn answer(
        &self,
        request: &Request<'_>,
        subnet: Option<&Subnet>,
        port: Arc<dyn Port>,
    ) -> Result<Vec<u8>> {
        let (link, mut reply) = (Link::default(), Wrapper::new(request.from));
        link.attach(port, Instant::now());
        self.receive(request, subnet, &link, &mut reply)?;
        Ok(reply.bytes().to_vec())
    }

    pub fn reconfigure(&self, host: &Options) -> Result<()> {
        let result = self.0.with_options(host, |options| {
            invoke!(self.0, receiver.reconfigure(options))
        });
        *self.0.condition.refused_options.lock() = result.clone().err();
        result
    }
}
