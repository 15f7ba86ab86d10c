//! The engine, the manager and the SA, joined and running on a port.
