//! librsm.so, the C interface. The comments on its public items are those of `include/rsm.h`.
#![allow(unreachable_pub, reason = "cbindgen declares what is `pub`")]
#![allow(
    clippy::missing_safety_doc,
    reason = "the header states the rules for pointers once"
)]

mod alarm;
mod context;
mod engine;
mod exchange;
mod ffi;
mod logger;
mod logging;
mod mads;
mod manager;
mod pkeys;
mod port;
mod receiver;
mod routes;
mod send;
mod smps;
mod snapshot;
mod status;
mod table;
