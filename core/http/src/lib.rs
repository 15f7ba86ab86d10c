//! A running manager's HTTP server. Its runtime stays on one thread, and only `rsm` links it.
//!
//! ```text
//! connections (seats, TLS) -> guard (Host, Origin, token, rate, size) -> routes -> Backend -> Control
//! ```
#![forbid(unsafe_code)]

mod api;
mod backend;
mod connections;
mod error;
mod guard;
mod live;
mod metrics;
mod page;
mod rate;
mod reply;
mod server;
mod session;
mod tls;
mod token;
mod ufm;

pub use error::Error;
pub use server::{Server, serve_metrics};
pub use tls::Tls;
pub use token::Token;
