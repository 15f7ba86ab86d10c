//! The subnet management agent of an end port.
