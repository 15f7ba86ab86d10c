use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsm_plugin::abi::RsmPortAttributes;
use rsm_plugin::bridge::{ForeignPort, list_ports};
use rsm_plugin::{Binding, Received};
use rsm_wire::{Address, AttributeId, Class, Header, Method, PKey};

use super::Instance;
use crate::{PluginInfo, Port, PortAttributes, PortChoice, Purpose, Result, choose_port};

/// A running transport. Its open ports keep it alive.
#[derive(Clone)]
pub struct TransportPlugin(Arc<Instance>);

impl TransportPlugin {
    pub(crate) fn new(instance: Instance) -> Self {
        Self(Arc::new(instance))
    }

    pub fn info(&self) -> &Arc<PluginInfo> {
        &self.0.info
    }

    /// Every local port, usable or not.
    pub fn ports(&self) -> Result<Vec<PortAttributes>> {
        list_ports(|sink| invoke!(self.0, transport.ports(sink)))
    }

    /// Opens a port that [`Self::ports`] listed. It is closed when the last clone is dropped.
    pub fn open(&self, port: &PortAttributes) -> Result<Arc<dyn Port>> {
        let (tables, mut handle) = (&self.0.info.tables, ptr::null_mut());
        invoke!(
            self.0,
            transport.open(&RsmPortAttributes::from(port), &mut handle)
        )?;
        Ok(Arc::new(OpenPort {
            // SAFETY: the handle is open until `OpenPort` is dropped, and `receiving` guards `receive`.
            port: unsafe { ForeignPort::new(tables.port_calls, handle) },
            transport: Arc::clone(&self.0),
            receiving: Mutex::new(()),
        }))
    }

    /// Lists, chooses and opens.
    pub fn open_chosen(&self, choice: &PortChoice, purpose: Purpose) -> Result<Arc<dyn Port>> {
        self.open(choose_port(&self.ports()?, choice, purpose)?)
    }
}

struct OpenPort {
    port: ForeignPort,
    transport: Arc<Instance>,
    receiving: Mutex<()>,
}

impl Drop for OpenPort {
    fn drop(&mut self) {
        if let Some(close) = self.transport.info.tables.transport.close {
            // SAFETY: every call borrows `self`, so none is running and none will follow.
            self.transport
                .finish("close", || unsafe { close(self.port.handle()) });
        }
    }
}

macro_rules! guarded {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.transport.guard(stringify!($name), || self.port.$name($($argument),*))
        }
    )*};
}

impl Port for OpenPort {
    guarded! {
        attributes() -> PortAttributes;
        pkeys() -> Vec<PKey>;
        bind(binding: &Binding) -> ();
        bind_beside(binding: &Binding) -> ();
        wake() -> ();
        unbind(class: Class, version: u8) -> ();
        set_is_sm(on: bool) -> ();
        read_device(attribute: AttributeId, modifier: u32) -> [u8; 64];
        write_device(attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> ();
    }

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        let mut to = *to;
        // A port's own trap comes from LID 0, to which nothing can be sent.
        if !to.lid.is_unicast() && Header::read_padded(mad).method() == Method::TRAP_REPRESS {
            to.lid = self.attributes()?.lid;
        }
        self.transport
            .guard("send", || self.port.send(&to, mad, reply_within))
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let Some(_alone) = self.receiving.try_lock_for(wait) else {
            return Ok(Received::Nothing);
        };
        self.transport
            .guard("receive", || self.port.receive(buffer, wait))
    }
}
