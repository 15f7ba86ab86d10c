//! The vendor-sim plugin as a loadable library.
