//! The host's side of the plugin ABI, and all of the engine's `unsafe`.
//!
//! Every call into a plugin rests on the plugin keeping the contract in [`rsm_plugin::abi`]. What
//! can be checked is checked when it is added, and whatever a call returns is checked again.

mod info;
mod instance;
mod layout;
mod library;
mod listener;
mod receiver;
mod router;
mod subnet;
mod transport;

pub use info::{Kind, PluginInfo};
pub(crate) use instance::Instance;
pub(crate) use library::load_library;
pub use listener::ListenerPlugin;
pub use receiver::ReceiverPlugin;
pub use router::RouterPlugin;
pub use subnet::subnet_table;
pub use transport::TransportPlugin;
