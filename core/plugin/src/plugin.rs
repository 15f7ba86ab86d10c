use std::ffi::CStr;
use std::ptr;

use crate::abi::RsmPlugin;
use crate::bridge::{self, export};
use crate::{Listener, Receiver, Router, Service, Transport};

/// A plugin's name and its table of callbacks. Keep it in a `static`, and [`export!`](crate::export) it.
///
/// A name is 1 to 64 letters, digits, `-` and `_`; a description is one line.
#[repr(transparent)]
pub struct Plugin(RsmPlugin);

// SAFETY: every pointer in the table is to immutable static data.
unsafe impl Sync for Plugin {}
// SAFETY: as above.
unsafe impl Send for Plugin {}

impl Plugin {
    /// A plugin that answers requests.
    pub const fn receiver<R: Receiver>(name: &'static CStr, description: &'static CStr) -> Self {
        Self(RsmPlugin {
            create: Some(export::create_receiver::<R>),
            receiver: const { &export::receiver::<R>() },
            ..Self::common::<R>(name, description)
        })
    }

    /// A plugin that reaches local ports, which `--transport NAME` chooses.
    pub const fn transport<T: Transport>(name: &'static CStr, description: &'static CStr) -> Self {
        Self(RsmPlugin {
            create: Some(export::create_transport::<T>),
            transport: const { &export::transport::<T>() },
            ..Self::common::<T>(name, description)
        })
    }

    /// A routing engine, which `-R NAME` chooses.
    pub const fn router<R: Router>(name: &'static CStr, description: &'static CStr) -> Self {
        Self(RsmPlugin {
            create: Some(export::create_router::<R>),
            router: const { &export::router::<R>() },
            ..Self::common::<R>(name, description)
        })
    }

    /// A plugin that hears of events.
    pub const fn listener<L: Listener>(name: &'static CStr, description: &'static CStr) -> Self {
        Self(RsmPlugin {
            create: Some(export::create_listener::<L>),
            listener: const { &export::listener::<L>() },
            ..Self::common::<L>(name, description)
        })
    }

    /// A plugin that works beside the manager, with timers and requests of its own.
    pub const fn service<S: Service>(name: &'static CStr, description: &'static CStr) -> Self {
        Self(RsmPlugin {
            create: Some(export::create_service::<S>),
            service: const { &bridge::service::table::<S>() },
            ..Self::common::<S>(name, description)
        })
    }

    /// Sets the version that `rsm plugins` shows.
    #[must_use]
    pub const fn with_version(mut self, version: &'static CStr) -> Self {
        self.0.version = version.as_ptr();
        self
    }

    /// The table as C sees it.
    pub const fn as_raw(&self) -> &RsmPlugin {
        &self.0
    }

    const fn common<S>(name: &'static CStr, description: &'static CStr) -> RsmPlugin {
        RsmPlugin {
            size: size_of::<RsmPlugin>(),
            layout: bridge::LAYOUT_PIECES.as_ptr(),
            name: name.as_ptr(),
            description: description.as_ptr(),
            version: ptr::null(),
            create: None,
            destroy: Some(export::destroy::<S>),
            transport: ptr::null(),
            receiver: ptr::null(),
            router: ptr::null(),
            listener: ptr::null(),
            service: ptr::null(),
        }
    }
}

/// Exports one or more `static` [`Plugin`]s from a `cdylib`, as the symbol `rsm_plugin_v1`.
///
/// Use it once in a library.
#[macro_export]
macro_rules! export {
    ($($plugin:path),+ $(,)?) => {
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn rsm_plugin_v1(
                host: *const $crate::abi::RsmHost,
                index: u32,
            ) -> *const $crate::abi::RsmPlugin {
                let plugins: &[&'static $crate::Plugin] = &[$(&$plugin),+];
                // SAFETY: the host's table lives as long as the process.
                unsafe { $crate::bridge::enter(host, plugins, index) }
            }
        };
    };
}
