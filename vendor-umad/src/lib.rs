//! The transport over Linux's libibumad.
