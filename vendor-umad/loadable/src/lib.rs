//! The vendor-umad plugin as a loadable library.
