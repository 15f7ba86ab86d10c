//! A strict simulated fabric, and the transports that reach it.
