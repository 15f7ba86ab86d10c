//! The process's one transport, its ports, and the open descriptors.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{Arc, OnceLock};
use std::{env, process};

use parking_lot::{Mutex, RwLock};
use rsm_engine::{Registry, TransportPlugin};
use rsm_plugin::{Error, LinkLayer, Options, PortAttributes};
use rsm_wire::PortState;

use crate::boundary::{Errno, INVALID, NO_DEVICE, Result, without_signals};
use crate::descriptor::Descriptor;
use crate::port::SharedPort;

pub(crate) struct Host {
    pub(crate) transport_name: String,
    transport: TransportPlugin,
    process: u32,
    /// As they were at the start. A port is known by its index here.
    ports: Vec<PortAttributes>,
    opened: Mutex<HashMap<usize, &'static SharedPort>>,
    descriptors: RwLock<HashMap<c_int, Open>>,
}

type Open = (&'static SharedPort, Arc<Descriptor>);

static HOST: OnceLock<Option<Host>> = OnceLock::new();

/// Starts the transport on the first call, so that a shell between `rsm exec` and the program pays nothing.
pub(crate) fn host() -> Result<&'static Host> {
    let start = || {
        let _ = env_logger::try_init_from_env(env_logger::Env::new().default_filter_or("warn"));
        without_signals(Host::from_environment)
            .inspect_err(|error| log::error!("{error}"))
            .ok()
    };
    HOST.get_or_init(start).as_ref().ok_or(NO_DEVICE)
}

/// With no kernel between it and the adapter, a transport may leave IsSM set after the process.
extern "C" fn at_exit() {
    let host = HOST.get().and_then(Option::as_ref);
    // A forked child must leave its parent's ports alone.
    let host = host.filter(|host| host.process == process::id());
    if let Some(opened) = host.and_then(|host| host.opened.try_lock()) {
        opened
            .values()
            .for_each(|port| port.is_sm.give_up(&*port.transport));
    }
}

impl Host {
    fn from_environment() -> rsm_plugin::Result<Self> {
        let transport_name = env::var("RSM_UMAD_TRANSPORT").map_err(|_| {
            Error::invalid("RSM_UMAD_TRANSPORT is not set; start the program with `rsm exec`")
        })?;
        let built_in = [
            &rsm_vendor_sim::socket::PLUGIN,
            &rsm_vendor_sim::PLUGIN,
            &rsm_vendor_mlx::PLUGIN,
        ];
        let mut registry = Registry::new(&built_in)?;
        if let Some(library) = env::var_os("RSM_UMAD_PLUGIN") {
            registry.load(library.as_ref())?;
        }
        for option in env::var("RSM_UMAD_OPTIONS").unwrap_or_default().lines() {
            registry.set_option(option)?;
        }
        let transport = registry.transport(&transport_name, &Options::new())?;
        let ports = transport.ports()?;
        // Last, so that it runs before any clean-up that the transport's libraries have registered.
        // SAFETY: the function lives as long as this library, which is what `atexit` is tied to.
        unsafe { libc::atexit(at_exit) };
        Ok(Self {
            transport_name,
            process: process::id(),
            ports,
            transport,
            opened: Mutex::default(),
            descriptors: RwLock::default(),
        })
    }

    pub(crate) fn adapters(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.ports
            .chunk_by(|a, b| a.adapter == b.adapter)
            .map(|ports| &*ports[0].adapter)
    }

    /// The ports of the adapter that port `index` belongs to.
    pub(crate) fn siblings(
        &self,
        index: usize,
    ) -> impl Iterator<Item = (usize, &PortAttributes)> + Clone {
        let ports = self.ports.iter().enumerate();
        ports.filter(move |(_, port)| port.adapter == self.ports[index].adapter)
    }

    /// No name means any adapter, and number 0 any port. As in libibumad an Active port is best,
    /// and then one with a link.
    pub(crate) fn choose(&self, adapter: Option<&str>, number: c_int) -> Result<usize> {
        let ports = self.ports.iter().enumerate();
        let mut named = ports
            .filter(|(_, port)| adapter.is_none_or(|name| name == port.adapter))
            .peekable();
        named.peek().ok_or(NO_DEVICE)?;
        let fitting = named.filter(|(_, port)| number == 0 || number == c_int::from(port.number));
        let best = fitting.map(|(index, _)| index).min_by_key(|&index| {
            let port = if self.ports.len() > 1 {
                self.attributes(index)
            } else {
                self.ports[0].clone()
            };
            (
                port.link_layer != LinkLayer::InfiniBand,
                port.state != PortState::ACTIVE,
                port.state <= PortState::DOWN,
            )
        });
        best.ok_or(INVALID)
    }

    /// The port as it is now or, if it cannot be asked, as it was.
    pub(crate) fn attributes(&self, index: usize) -> PortAttributes {
        let live = self.shared(index).ok().and_then(|port| {
            port.is_sm.notice_close(&*port.transport);
            port.transport.attributes().ok()
        });
        live.unwrap_or_else(|| self.ports[index].clone())
    }

    pub(crate) fn shared(&self, index: usize) -> Result<&'static SharedPort> {
        let mut opened = self.opened.lock();
        if let Some(port) = opened.get(&index) {
            return Ok(port);
        }
        let port = self.ports.get(index).ok_or(NO_DEVICE)?;
        let port = without_signals(|| self.transport.open(port))?;
        Ok(opened
            .entry(index)
            .or_insert(Box::leak(Box::new(SharedPort::new(port)))))
    }

    pub(crate) fn open(&self, index: usize) -> Result<c_int> {
        let (port, descriptor) = (self.shared(index)?, Descriptor::new()?);
        port.start()?;
        let number = descriptor.number();
        self.descriptors
            .write()
            .insert(number, (port, Arc::new(descriptor)));
        Ok(number)
    }

    pub(crate) fn descriptor(&self, number: c_int) -> Result<Open> {
        self.descriptors
            .read()
            .get(&number)
            .cloned()
            .ok_or(Errno(libc::EBADF))
    }

    pub(crate) fn close(&self, number: c_int) -> Result {
        let (port, descriptor) = self
            .descriptors
            .write()
            .remove(&number)
            .ok_or(Errno(libc::EBADF))?;
        port.unregister(&descriptor, None)
    }
}
