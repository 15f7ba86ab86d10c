//! Sweeps and election, without sockets, threads or clocks.
