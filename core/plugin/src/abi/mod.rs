//! The C ABI between the host and its plugins. Rust authors need none of it: see [`crate::Plugin`].
//!
//! - A struct that begins with `size` may grow, only at its end. Whoever fills it in sets `size`
//!   to its own `sizeof`; whoever reads it copies the shorter length over zeroes. For an output,
//!   the caller sets `size` and the callee writes no more than that. All other structs are frozen.
//! - Integers are in host byte order, and MADs in wire order. Text is UTF-8, ended by a NUL.
//! - Nobody frees the other's memory. A pointer argument is never NULL unless its comment says so,
//!   and is borrowed until the call returns.

mod common;
#[cfg(test)]
mod layout;
mod listener;
mod receiver;
mod router;
mod service;
mod subnet;
mod transport;

pub use common::*;
pub use listener::*;
pub use receiver::*;
pub use router::*;
pub use service::*;
pub use subnet::*;
pub use transport::*;
