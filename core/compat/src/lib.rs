//! `librsm_umad.so`: libibumad's functions, and the kernel's MAD layer behind them, over any
//! transport plugin. `rsm exec` preloads it.
//!
//! ```text
//! program -> exports -> descriptor (queue, eventfd) <- port -> transport
//!                                                       |  agents:   who takes which request
//!            open() of the issm path -> issm ---------> |  requests: TIDs, timeouts, retries
//! ```
//!
//! An open port has two threads: one receives, and one resends and expires requests. A third waits
//! while the issm descriptor is open.

mod agents;
mod boundary;
mod descriptor;
mod exports;
mod host;
mod issm;
mod port;
mod requests;
