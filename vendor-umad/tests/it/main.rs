//! The transport against a mock of libibumad and the kernel's MAD layer.

mod mock;
mod ports;
mod traffic;
