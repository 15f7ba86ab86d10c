//! The control socket.
//!
//! A client sends one line, a [`crate::api::Request`] in JSON. The manager answers with a line
//! that holds a `Result` of a [`crate::api::Response`], and for events with one more for each. While
//! it works it sends an empty line twice a second, so silence means that it is frozen.

mod place;
mod server;

pub use place::{PATIENCE, SocketFile, connect, folder, live_defaults};
pub use server::serve;
