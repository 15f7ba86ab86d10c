//! Opening a port, and binding its classes.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use rsm_engine::{Driver, Lookout, Port, PortAttributes, PortChoice, Purpose, Waker, choose_port};
use rsm_plugin::Binding;
use rsm_plugin::abi::*;
use rsm_wire::{Class, Guid, Method, PKey};

use crate::alarm::Alarm;
use crate::context::RsmContext;
use crate::exchange::Exchange;
use crate::ffi::{Lent, free, require, text};
use crate::status::{Outcome, entry, fail};

/// Role: take Get and Set; in the SA's class also GetTable, GetTraceTable and Delete.
pub const RSM_ROLE_RESPONDER: u32 = 1;
/// Role: take Trap and TrapRepress.
pub const RSM_ROLE_TRAPS: u32 = 2;
/// Role: take Report.
pub const RSM_ROLE_REPORTS: u32 = 4;

/// An open port.
pub struct RsmPort(pub(crate) Arc<OpenPort>);

/// What a port's handle shares with an engine.
pub(crate) struct OpenPort {
    pub(crate) port: Arc<Lookout>,
    pub(crate) waker: Waker,
    pub(crate) alarm: Alarm,
    pub(crate) pkeys: Mutex<Option<Vec<PKey>>>,
    pub(crate) exchange: Exchange,
    bound: Mutex<Vec<(Class, u8)>>,
    has_engine: AtomicBool,
}

impl OpenPort {
    /// Refuses the calls that would disturb an engine.
    pub(crate) fn without_engine(&self) -> Outcome<&Self> {
        match self.has_engine.load(SeqCst) {
            true => fail(
                RSM_ERROR_BUSY,
                "an engine runs on this port; use its calls, or open the port again",
            ),
            false => Ok(self),
        }
    }

    /// Leaves the port with no bindings, for an engine to use.
    pub(crate) fn lend(&self) -> Outcome {
        let mut bound = self.bound.lock();
        self.without_engine()?;
        while let Some((class, version)) = bound.pop() {
            self.port.unbind(class, version)?;
        }
        self.exchange.clear();
        self.has_engine.store(true, SeqCst);
        Ok(())
    }

    pub(crate) fn take_back(&self, bindings: &[Binding]) {
        // The port may be gone, and then so are they.
        let _ = self.port.set_is_sm(false);
        for binding in bindings {
            let _ = self.port.unbind(binding.class, binding.version);
        }
        self.exchange.clear();
        self.has_engine.store(false, SeqCst);
    }

    fn bind(&self, binding: &Binding, replace: bool) -> Outcome {
        let (mut bound, key) = (self.bound.lock(), (binding.class, binding.version));
        let is_new = !bound.contains(&key);
        if is_new || replace {
            self.port.bind(binding)?;
        }
        bound.extend(is_new.then_some(key));
        Ok(())
    }

    /// Binds a class for sending, unless it is bound.
    pub(crate) fn bind_client(&self, client: &Binding) -> Outcome {
        self.bind(client, false)
    }
}

fn open(
    context: &RsmContext,
    chosen: &PortAttributes,
    port: &mut MaybeUninit<Box<RsmPort>>,
) -> Outcome {
    let (waker, alarm) = (Waker::default(), Alarm::default());
    let opened = Lookout::new(context.transport()?.open(chosen)?, waker.clone());
    port.write(Box::new(RsmPort(Arc::new(OpenPort {
        exchange: Exchange::new(Arc::clone(&opened) as _, waker.clone(), alarm.clone()),
        port: opened,
        waker,
        alarm,
        pkeys: Mutex::default(),
        bound: Mutex::default(),
        has_engine: AtomicBool::new(false),
    }))));
    Ok(())
}

fn choose(context: &RsmContext, choice: &PortChoice) -> Outcome<PortAttributes> {
    Ok(choose_port(&context.transport()?.ports()?, choice, Purpose::Other)?.clone())
}

/// Opens a port by name: "mlx5_0:1", "mlx5_0" for an adapter's first usable port, a GUID such as
/// "0x2c90300001234", a number within the system, or "" for the first usable port of all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_open(
    context: Option<&RsmContext>,
    name: *const c_char,
    port: Option<&mut MaybeUninit<Box<RsmPort>>>,
) -> RsmStatus {
    entry(|| {
        require!(context, port);
        // SAFETY: the header's rules for pointers.
        let choice = match unsafe { text(name, "name") }?.trim() {
            "" => PortChoice::First,
            name => name.parse()?,
        };
        open(context, &choose(context, &choice)?, port)
    })
}

/// Opens the port with a GUID.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_open_by_guid(
    context: Option<&RsmContext>,
    guid: u64,
    port: Option<&mut MaybeUninit<Box<RsmPort>>>,
) -> RsmStatus {
    entry(|| {
        require!(context, port);
        open(
            context,
            &choose(context, &PortChoice::Guid(Guid(guid)))?,
            port,
        )
    })
}

/// Opens the port that `rsm_context_port` describes for the same numbers.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_open_by_number(
    context: Option<&RsmContext>,
    adapter: u32,
    number: u32,
    port: Option<&mut MaybeUninit<Box<RsmPort>>>,
) -> RsmStatus {
    entry(|| {
        require!(context, port);
        let numbered = [context.port_by_number(adapter, number)?];
        open(
            context,
            choose_port(&numbered, &PortChoice::First, Purpose::Other)?,
            port,
        )
    })
}

/// Closes a port, which gives up its bindings and IsSM. An engine keeps it open until it is freed.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_close(port: Option<Box<RsmPort>>) {
    free(port);
}

/// The port as it is now: its LID, LMC, state and node type, the SM's LID and SL, the issm path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_attributes(
    port: Option<&RsmPort>,
    attributes: *mut RsmPortAttributes,
) -> RsmStatus {
    entry(|| {
        require!(port);
        // SAFETY: the header's rules for pointers.
        let attributes = unsafe { Lent::at(attributes, "attributes") }?;
        attributes.write((&port.0.port.attributes()?).into());
        Ok(())
    })
}

/// Binds a class and version, replacing an earlier binding. The port then takes the requests in
/// `binding->methods` and those of `roles`, a set of `RSM_ROLE_*`. A class that is only sent needs
/// no call: it is bound at its first use, with RMPP if it has that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_bind(
    port: Option<&RsmPort>,
    binding: *const RsmBinding,
    roles: u32,
) -> RsmStatus {
    entry(|| {
        require!(port);
        // SAFETY: the header's rules for pointers.
        let raw = unsafe { Lent::at(binding, "binding") }?.read();
        if roles & !(RSM_ROLE_RESPONDER | RSM_ROLE_TRAPS | RSM_ROLE_REPORTS) != 0 {
            return fail(
                RSM_ERROR_UNSUPPORTED,
                format!("roles {roles:#x} hold an unknown bit"),
            );
        }
        let is_sa = Class(raw.mgmt_class) == Class::SUBNET_ADMINISTRATION;
        let methods: [(u32, &[Method]); _] = [
            (RSM_ROLE_RESPONDER, &[Method::GET, Method::SET]),
            (
                RSM_ROLE_RESPONDER * u32::from(is_sa),
                &[Method::GET_TABLE, Method::GET_TRACE_TABLE, Method::DELETE],
            ),
            (RSM_ROLE_TRAPS, &[Method::TRAP, Method::TRAP_REPRESS]),
            (RSM_ROLE_REPORTS, &[Method::REPORT]),
        ];
        let taken = methods.iter().filter(|(role, _)| roles & role != 0);
        let binding = taken.fold(
            rsm_plugin::bridge::checked_binding(raw)?,
            |binding, (_, methods)| binding.with_methods(methods),
        );
        port.0.without_engine()?.bind(&binding, true)
    })
}

/// Undoes `rsm_port_bind`.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_unbind(
    port: Option<&RsmPort>,
    mgmt_class: u8,
    class_version: u8,
) -> RsmStatus {
    entry(|| {
        require!(port);
        let mut bound = port.0.without_engine()?.bound.lock();
        port.0.port.unbind(Class(mgmt_class), class_version)?;
        bound.retain(|key| *key != (Class(mgmt_class), class_version));
        Ok(())
    })
}

/// Sets IsSM if `on` is not 0, and else clears it. Bind SMInfo's classes first: other managers ask
/// at once. `RSM_ERROR_BUSY` means that another manager runs on this port.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_port_set_is_sm(port: Option<&RsmPort>, on: u8) -> RsmStatus {
    entry(|| {
        require!(port);
        let port = port.0.without_engine()?;
        if on != 0 {
            (Driver::BEFORE_IS_SM.iter()).try_for_each(|client| port.bind_client(client))?;
        }
        Ok(port.port.set_is_sm(on != 0)?)
    })
}
