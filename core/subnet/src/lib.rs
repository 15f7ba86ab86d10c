//! The subnet database and its passive lock.
