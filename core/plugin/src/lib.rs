//! The rsm plugin ABI, and the safe SDK for plugin authors.
