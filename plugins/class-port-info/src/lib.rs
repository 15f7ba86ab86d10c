//! The receiver for the SA's ClassPortInfo.
