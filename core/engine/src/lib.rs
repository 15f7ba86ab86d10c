//! MAD-wrapper pool, transactions, receiver dispatcher and plugin loader.
