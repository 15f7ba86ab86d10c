//! The port as workers and plugins reach it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use rsm_plugin::{Binding, Received};
use rsm_wire::{Address, AttributeId, Class, PKey};

use crate::{Error, ErrorKind, Port, PortAttributes, Result};

type Attached = (Option<Arc<dyn Port>>, Option<Instant>);

/// Holds the port for one call at a time, so that a stuck receiver cannot keep it open.
#[derive(Clone, Default)]
pub(crate) struct Link(Arc<RwLock<Attached>>);

impl Link {
    pub(crate) fn attach(&self, port: Arc<dyn Port>, start: Instant) {
        *self.0.write() = (Some(port), Some(start));
    }

    /// Lets go of `port`, unless another has taken its place.
    pub(crate) fn detach(&self, port: &Arc<dyn Port>) {
        self.0
            .write()
            .0
            .take_if(|attached| Arc::ptr_eq(attached, port));
    }

    pub(super) fn now(&self) -> Duration {
        self.0
            .read()
            .1
            .map_or(Duration::ZERO, |start| start.elapsed())
    }

    fn port(&self) -> Result<Arc<dyn Port>> {
        let port = self.0.read().0.clone();
        port.ok_or_else(|| Error::new(ErrorKind::Unavailable, "no port is open"))
    }
}

fn the_hosts<T>(call: &str) -> Result<T> {
    Err(Error::new(
        ErrorKind::Denied,
        format!("only the host may call `{call}` on its port"),
    ))
}

impl Port for Link {
    fn attributes(&self) -> Result<PortAttributes> {
        self.port()?.attributes()
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        self.port()?.pkeys()
    }

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        self.port()?.send(to, mad, reply_within)
    }

    fn read_device(&self, attribute: AttributeId, modifier: u32) -> Result<[u8; 64]> {
        self.port()?.read_device(attribute, modifier)
    }

    fn write_device(&self, attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> Result<()> {
        self.port()?.write_device(attribute, modifier, data)
    }

    fn bind(&self, _: &Binding) -> Result<()> {
        the_hosts("bind")
    }

    fn bind_beside(&self, _: &Binding) -> Result<()> {
        the_hosts("bind_beside")
    }

    fn wake(&self) -> Result<()> {
        self.port()?.wake()
    }

    fn unbind(&self, _: Class, _: u8) -> Result<()> {
        the_hosts("unbind")
    }

    fn set_is_sm(&self, _: bool) -> Result<()> {
        the_hosts("set_is_sm")
    }

    fn receive(&self, _: &mut [u8], _: Duration) -> Result<Received> {
        the_hosts("receive")
    }
}
