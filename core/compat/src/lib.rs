//! A stand-in for libibumad over any transport plugin.
