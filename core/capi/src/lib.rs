//! librsm.so, the C interface.
