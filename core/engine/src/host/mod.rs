//! The host's side of the plugin ABI, and all of the engine's `unsafe`.
//!
//! Every call into a plugin rests on the plugin keeping the contract in [`rsm_plugin::abi`]. What
//! can be checked is checked when it is added, and whatever a call returns is checked again.

/// Calls one of an instance's callbacks with its state first and an error last; a NULL one succeeds.
macro_rules! invoke {
    ($instance:expr, $table:ident.$callback:ident($($argument:expr),*)) => {
        $instance.call(stringify!($callback), |state, error| match $instance.info.tables.$table.$callback {
            // SAFETY: the callback's contract. Every argument is borrowed for the whole call, and
            // each kind's wrapper keeps its rule for how many calls may run at once.
            Some(callback) => unsafe { callback(state, $($argument,)* error) },
            None => rsm_plugin::abi::RSM_OK,
        })
    };
}

mod crash;
mod info;
mod instance;
mod layout;
mod library;
mod listener;
mod receiver;
mod router;
mod service;
mod subnet;
mod transport;

pub use crash::name_crashes;
pub use info::{Kind, PluginInfo};
pub(crate) use instance::Instance;
pub(crate) use library::load_library;
pub use listener::ListenerPlugin;
pub use receiver::ReceiverPlugin;
pub use router::RouterPlugin;
pub use service::ServicePlugin;
pub use subnet::{subnet_table, with_plugin_view};
pub use transport::TransportPlugin;
