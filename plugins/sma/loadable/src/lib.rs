//! The sma plugin as a loadable library.
