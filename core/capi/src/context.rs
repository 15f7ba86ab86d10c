//! Plugins, their options, and the local ports of the chosen transport.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use parking_lot::Mutex;
use rsm_engine::{
    Options, PluginInfo, PortAttributes, PortChoice, Purpose, Registry, TransportPlugin,
    choose_port,
};
use rsm_plugin::abi::{RSM_ERROR_NOT_FOUND, RsmPlugin, RsmPortAttributes, RsmStatus};
use rsm_wire::Printable;

use crate::ffi::{Lent, free, path_at, require, text};
use crate::status::{Outcome, entry, fail};

/// The plugins, their options and one transport. It may be freed before what was made from it.
pub struct RsmContext {
    pub(crate) registry: Mutex<Registry>,
    transport: Mutex<Option<TransportPlugin>>,
}

impl RsmContext {
    fn start(&self, name: &str) -> Outcome<TransportPlugin> {
        Ok(self.registry.lock().transport(name, &Options::new())?)
    }

    pub(crate) fn transport(&self) -> Outcome<TransportPlugin> {
        Ok(match &mut *self.transport.lock() {
            Some(transport) => transport.clone(),
            none => none.insert(self.start("umad")?).clone(),
        })
    }

    /// Every port, with its adapter's number. Those count from 1 with no gaps.
    fn numbered_ports(&self) -> Outcome<Vec<(u32, PortAttributes)>> {
        let ports = self.transport()?.ports()?;
        let adapters = (1..).zip(ports.chunk_by(|one, other| one.adapter == other.adapter));
        Ok(adapters
            .flat_map(|(number, ports)| ports.iter().map(move |port| (number, port.clone())))
            .collect())
    }

    fn ports_of(&self, adapter: u32) -> Outcome<Vec<PortAttributes>> {
        let ports = self.numbered_ports()?;
        let count = adapter_count(&ports);
        if adapter > count {
            return fail(
                RSM_ERROR_NOT_FOUND,
                format!("there is no adapter {adapter}: the system has {count}"),
            );
        }
        let wanted = ports
            .into_iter()
            .filter(|(number, _)| adapter == 0 || adapter == *number);
        Ok(wanted.map(|(_, port)| port).collect())
    }

    pub(crate) fn port_by_number(&self, adapter: u32, number: u32) -> Outcome<PortAttributes> {
        let ports = self.ports_of(adapter)?;
        let Some(index) = number.checked_sub(1) else {
            return Ok(choose_port(&ports, &PortChoice::First, Purpose::Other)?.clone());
        };
        let owner = if adapter == 0 {
            "the system"
        } else {
            "the adapter"
        };
        match ports.get(index as usize) {
            Some(port) => Ok(port.clone()),
            None => fail(
                RSM_ERROR_NOT_FOUND,
                format!("there is no port {number}: {owner} has {}", ports.len()),
            ),
        }
    }
}

fn adapter_count(ports: &[(u32, PortAttributes)]) -> u32 {
    ports.last().map_or(0, |(adapter, _)| *adapter)
}

/// Makes a context that holds rsm's built-in plugins.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_context_new(context: Option<&mut MaybeUninit<Box<RsmContext>>>) -> RsmStatus {
    entry(|| {
        require!(context);
        let registry = Mutex::new(Registry::new(rsm_daemon::BUILT_IN)?);
        context.write(Box::new(RsmContext {
            registry,
            transport: Mutex::default(),
        }));
        Ok(())
    })
}

/// Frees a context. NULL is ignored, as by every call that frees or closes.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_context_free(context: Option<Box<RsmContext>>) {
    free(context);
}

/// Loads a plugin library, or each .so file in a folder. One in a folder that cannot be loaded is
/// skipped with a warning. A loaded plugin replaces the built-in one of its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_load(
    context: Option<&RsmContext>,
    path: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(context);
        // SAFETY: the header's rules for pointers.
        let path = unsafe { path_at(path) }?;
        let mut registry = context.registry.lock();
        Ok(if path.is_dir() {
            registry.load_folder(path).map(drop)
        } else {
            registry.load(path).map(drop)
        }?)
    })
}

/// Adds a plugin that is linked into the caller, as if it had been loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_add(
    context: Option<&RsmContext>,
    plugin: *const RsmPlugin,
) -> RsmStatus {
    entry(|| {
        require!(context);
        // SAFETY: the header's rules for pointers, and the contract of `RsmPlugin`.
        let plugin = unsafe {
            Lent::at(plugin, "plugin")?;
            PluginInfo::from_raw(plugin, Some("the calling program".as_ref()))?
        };
        Ok(context.registry.lock().add(plugin)?)
    })
}

/// Gives a plugin an option, as "NAME.KEY=VALUE". It holds for instances that start later.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_set_option(
    context: Option<&RsmContext>,
    option: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(context);
        // SAFETY: the header's rules for pointers.
        let option = unsafe { text(option, "option") }?;
        Ok(context.registry.lock().set_option(option)?)
    })
}

/// Starts a transport, such as "sim" or "socket", for the ports that are listed or opened from now
/// on. Without this call they are those of "umad".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_use_transport(
    context: Option<&RsmContext>,
    name: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(context);
        // SAFETY: the header's rules for pointers.
        let transport = context.start(unsafe { text(name, "name") }?)?;
        *context.transport.lock() = Some(transport);
        Ok(())
    })
}

/// How many adapters the system has. They are numbered from 1.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_context_adapter_count(
    context: Option<&RsmContext>,
    count: Option<&mut MaybeUninit<u32>>,
) -> RsmStatus {
    entry(|| {
        require!(context, count);
        count.write(adapter_count(&context.numbered_ports()?));
        Ok(())
    })
}

/// The number of the adapter with a name, such as "mlx5_0".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_adapter_number(
    context: Option<&RsmContext>,
    name: *const c_char,
    adapter: Option<&mut MaybeUninit<u32>>,
) -> RsmStatus {
    entry(|| {
        require!(context, adapter);
        // SAFETY: the header's rules for pointers.
        let name = unsafe { text(name, "name") }?;
        let ports = context.numbered_ports()?;
        let Some((number, _)) = ports.iter().find(|(_, port)| port.adapter == name) else {
            return fail(
                RSM_ERROR_NOT_FOUND,
                format!("there is no adapter named {}", Printable(name)),
            );
        };
        adapter.write(*number);
        Ok(())
    })
}

/// How many ports an adapter has, usable or not; or the whole system, if `adapter` is 0.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_context_port_count(
    context: Option<&RsmContext>,
    adapter: u32,
    count: Option<&mut MaybeUninit<u32>>,
) -> RsmStatus {
    entry(|| {
        require!(context, count);
        count.write(context.ports_of(adapter)?.len() as u32);
        Ok(())
    })
}

/// Describes a port without opening it. `number` counts from 1 within the adapter, or within the
/// system if `adapter` is 0. Number 0 is the first InfiniBand port, preferring one with a link.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_context_port(
    context: Option<&RsmContext>,
    adapter: u32,
    number: u32,
    attributes: *mut RsmPortAttributes,
) -> RsmStatus {
    entry(|| {
        require!(context);
        // SAFETY: the header's rules for pointers.
        let attributes = unsafe { Lent::at(attributes, "attributes") }?;
        attributes.write((&context.port_by_number(adapter, number)?).into());
        Ok(())
    })
}
