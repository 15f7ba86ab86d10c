//! What a daemon remembers: on disk, and in its set of problems.

pub(crate) mod cabling;
pub mod intent;
pub(crate) mod keeper;
pub(crate) mod orders;
pub(crate) mod problems;
pub(crate) mod saver;
mod store;
mod tenants;
