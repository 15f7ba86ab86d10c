//! An InfiniBand subnet manager.
