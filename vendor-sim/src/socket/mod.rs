//! The simulator served to other processes over a Unix socket, and the `socket` transport that
//! reaches it.
//!
//! Each open port is one connection, which the server attaches to the fabric as one program. So
//! whatever ends the connection frees its bindings and IsSM.

mod codec;
pub(crate) mod commands;
mod connection;
mod counter_commands;
mod protocol;
mod server;
mod session;
mod transport;

pub use commands::{COMMANDS, parse_time};
pub use server::Server;
pub use transport::{Console, SocketPort, SocketTransport};

/// The `socket` transport. Its options are `path`, and `node` and `bare` as for the `sim` transport.
pub static PLUGIN: rsm_plugin::Plugin = rsm_plugin::Plugin::transport::<SocketTransport>(
    c"socket",
    c"A simulated fabric that `rsm sim` serves",
);
