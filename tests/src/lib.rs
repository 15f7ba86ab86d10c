//! Tests of the whole product, and the lab that they run in.
