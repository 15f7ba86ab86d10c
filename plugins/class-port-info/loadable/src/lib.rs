//! The class-port-info plugin as a loadable library.
