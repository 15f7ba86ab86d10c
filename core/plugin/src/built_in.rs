use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use crate::abi::{RSM_ERROR_UNSUPPORTED, RSM_OK, RsmPlugin, RsmPortAttributes, RsmTransport};
use crate::bridge::{ForeignPort, Growable, call, lend_options, list_ports, text_at};
use crate::{Error, ErrorKind, Options, Port, PortAttributes, Result};

/// One of the host's own transports, for a transport that wraps it.
///
/// ```
/// use std::time::Duration;
///
/// use rsm_plugin::wire::Address;
/// use rsm_plugin::{BuiltIn, BuiltInPort, Options, Port, PortAttributes, Result, Transport, log};
///
/// struct Noisy(BuiltIn);
/// struct NoisyPort(BuiltInPort);
///
/// impl Transport for Noisy {
///     type Port = NoisyPort;
///
///     fn new(options: &Options) -> Result<Self> {
///         BuiltIn::start("umad", options).map(Self)
///     }
///
///     fn ports(&self) -> Result<Vec<PortAttributes>> {
///         self.0.ports()
///     }
///
///     fn open(&self, port: &PortAttributes) -> Result<NoisyPort> {
///         self.0.open(port).map(NoisyPort)
///     }
/// }
///
/// impl Port for NoisyPort {
///     rsm_plugin::delegate!(0: attributes, pkeys, bind, bind_beside, unbind, set_is_sm, receive, wake);
///
///     fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
///         log::info!("{} bytes to LID {}", mad.len(), to.lid);
///         self.0.send(to, mad, reply_within)
///     }
/// }
/// ```
pub struct BuiltIn(Arc<Instance>);

/// An open port of a [`BuiltIn`], which it keeps alive.
pub struct BuiltInPort {
    port: ForeignPort,
    instance: Arc<Instance>,
}

struct Instance {
    plugin: RsmPlugin,
    table: RsmTransport,
    state: *mut c_void,
}

// SAFETY: the contract of `RsmTransport` lets any thread make the calls.
unsafe impl Send for Instance {}
// SAFETY: as above.
unsafe impl Sync for Instance {}

impl BuiltIn {
    /// Starts `umad`, `mlx`, `sim` or `socket`. `options` are those that the host gave to
    /// [`Transport::new`](crate::Transport::new), or a changed clone of them.
    pub fn start(name: &str, options: &Options) -> Result<Self> {
        // SAFETY: the host's tables keep their contracts, and live as long as the process.
        unsafe {
            let tables = options.transports.iter();
            let mut plugins = tables.map(|plugin| RsmPlugin::read(plugin.as_raw()));
            let plugin = plugins.find(|plugin| text_at(plugin.name) == name);
            let plugin = plugin.ok_or_else(|| {
                let message = format!("this host offers no built-in transport named `{name}`");
                Error::new(ErrorKind::NotFound, message)
            })?;
            let mut state = ptr::null_mut();
            lend_options(options, |options| {
                call(|error| {
                    (plugin.create).map_or(RSM_OK, |create| create(options, &mut state, error))
                })
            })?;
            let table = RsmTransport::read(plugin.transport);
            Ok(Self(Arc::new(Instance {
                plugin,
                table,
                state,
            })))
        }
    }

    /// As [`Transport::ports`](crate::Transport::ports).
    pub fn ports(&self) -> Result<Vec<PortAttributes>> {
        list_ports(|sink| {
            call(|error| match self.0.table.ports {
                // SAFETY: the state is live, and the other arguments outlive the call.
                Some(ports) => unsafe { ports(self.0.state, sink, error) },
                None => RSM_ERROR_UNSUPPORTED,
            })
        })
    }

    /// As [`Transport::open`](crate::Transport::open).
    pub fn open(&self, port: &PortAttributes) -> Result<BuiltInPort> {
        let (port, mut handle) = (RsmPortAttributes::from(port), ptr::null_mut());
        call(|error| match self.0.table.open {
            // SAFETY: the state is live, and the other arguments outlive the call.
            Some(open) => unsafe { open(self.0.state, &port, &mut handle, error) },
            None => RSM_ERROR_UNSUPPORTED,
        })?;
        Ok(BuiltInPort {
            // SAFETY: the handle is open until the port is dropped. A built-in transport is safe
            // Rust behind its table, so two threads in `receive` do no harm.
            port: unsafe { ForeignPort::new(Growable::read(self.0.table.port_calls), handle) },
            instance: Arc::clone(&self.0),
        })
    }
}

impl Port for BuiltInPort {
    crate::delegate!(port: attributes, pkeys, bind, bind_beside, unbind, set_is_sm);
    crate::delegate!(port: send, receive, wake, read_device, write_device);
}

impl Drop for BuiltInPort {
    fn drop(&mut self) {
        if let Some(close) = self.instance.table.close {
            // SAFETY: every call borrows `self`, so none is running and none will follow.
            unsafe { close(self.port.handle()) }
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.plugin.destroy {
            // SAFETY: each open port holds the instance, so all are closed.
            unsafe { destroy(self.state) }
        }
    }
}
